//! Puts each definition into the comdat that it names.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::data::Defined;
use crate::symbols::Symbols;
use crate::syntax::{Cursor, Outline};

/// Skips what follows the word `comdat` on a definition, and says where that begins.
pub(crate) fn skip<'a>(cursor: &mut Cursor<'a>) -> Result<Cursor<'a>> {
    let start = *cursor;
    if cursor.peek() == b'(' {
        cursor.skip_group(b'(')?;
    }
    Ok(start)
}

pub(crate) fn assign<'a>(
    outline: &Outline<'a>,
    variables: &[Defined<'a>],
    symbols: &mut Symbols<'a>,
) -> Result<()> {
    let mut merges = FxHashMap::default();
    for (name, text) in &outline.comdats {
        let mut cursor = *text;
        cursor.expect_word("comdat")?;
        let kind = cursor.peek_word();
        if !matches!(kind, "any" | "nodeduplicate") {
            return Err(cursor.unsupported(format_args!("a comdat of kind `{kind}`")));
        }
        merges.insert(name.to_string(), kind == "any");
    }
    let functions = symbols
        .definitions
        .iter()
        .map(|function| (function.symbol, function.prototype.comdat));
    for (symbol, comdat) in functions.chain(
        variables
            .iter()
            .map(|variable| (variable.data.symbol, variable.comdat)),
    ) {
        let (Some(place), symbol) = (comdat, &mut symbols.table[symbol]) else {
            continue;
        };
        let mut cursor = place;
        let (name, merges) = if cursor.eat(b'(') {
            let name = cursor.name(b'$')?.to_string();
            let &merges = merges
                .get(&name)
                .ok_or_else(|| place.error(format!("comdat `${name}` is not defined")))?;
            (name.trim_start_matches('\u{1}').to_owned(), merges)
        } else {
            (
                symbol.name.clone(),
                merges.get(&symbol.name) != Some(&false),
            )
        };
        symbol.comdat = merges.then_some(name);
    }
    Ok(())
}
