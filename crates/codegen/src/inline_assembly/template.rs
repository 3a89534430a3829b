//! Writes a statement's operands into its template, as LLVM's `EmitInlineAsmStr` does.

use ir_core::Error;
use ir_core::assembly::{PieceId, Statement};

use super::syntax::{Operand, Syntax};

/// The text of a statement. `piece` tells it from every other copy of it.
pub(super) fn expand(
    statement: &Statement,
    operands: &[Option<Operand>],
    piece: PieceId,
    syntax: &dyn Syntax,
) -> Result<String, Error> {
    // `$(a$|b$)` has one alternative for each dialect.
    let own_alternative = usize::from(statement.is_intel);
    let mut alternative = None;
    let mut text = String::new();
    let mut rest = statement.template.as_str();
    while !rest.is_empty() {
        let is_wanted = alternative.is_none_or(|index| index == own_alternative);
        let (token, after) = rest.split_at(token_length(rest)?);
        rest = after;
        let written = match (token, alternative) {
            ("$(", None) => {
                alternative = Some(0);
                continue;
            }
            ("$|", Some(index)) => {
                alternative = Some(index + 1);
                continue;
            }
            ("$)", Some(_)) => {
                alternative = None;
                continue;
            }
            _ if !is_wanted => continue,
            ("$|", None) => "|".into(),
            ("$)", None) => "}".into(),
            ("$$", _) if statement.is_intel => continue,
            ("$$", _) => "$".into(),
            ("${:uid}", _) => piece.as_u32().to_string(),
            ("${:comment}", _) => syntax.comment().into(),
            ("${:private}", _) => ".L".into(),
            _ if !token.starts_with('$') => token.into(),
            _ => operand(token, operands, statement.is_intel, syntax)?,
        };
        text += &written;
    }
    Ok(text)
}

/// The length of the plain text, or of the escape, that a template begins with.
fn token_length(template: &str) -> Result<usize, Error> {
    let length = match template.as_bytes() {
        [b'$', b'$' | b'(' | b'|' | b')', ..] => Some(2),
        [b'$', b'{', ..] => template.find('}').map(|end| end + 1),
        [b'$', after @ ..] => Some(1 + after.iter().take_while(|it| it.is_ascii_digit()).count()),
        _ => Some(template.find('$').unwrap_or(template.len())),
    };
    length.ok_or_else(|| Error::new("a `${` in this inline assembly is never closed"))
}

/// Writes the operand that `$1` or `${1:w}` names.
fn operand(
    token: &str,
    operands: &[Option<Operand>],
    is_intel: bool,
    syntax: &dyn Syntax,
) -> Result<String, Error> {
    let inside = token.trim_matches(['$', '{', '}']);
    let (number, modifier) = inside.split_once(':').unwrap_or((inside, ""));
    let Some(operand) = number.parse().ok().and_then(|it: usize| operands.get(it)) else {
        return Err(Error::new(format!(
            "`{token}` names no operand of this inline assembly"
        )));
    };
    let Some(operand) = operand else {
        return Err(Error::new(format!(
            "the register of operand {number} of this inline assembly is not supported"
        )));
    };
    let written = match (operand, modifier) {
        (Operand::Number(number), "c") => Some(number.to_string()),
        (Operand::Number(number), "n") => Some(number.wrapping_neg().to_string()),
        (Operand::Symbol(address), "c") => Some(address.to_string()),
        _ => syntax.operand(operand, modifier, is_intel),
    };
    written.ok_or_else(|| {
        Error::new(format!(
            "the modifier `{modifier}` is not supported for operand {number} of this inline assembly"
        ))
    })
}
