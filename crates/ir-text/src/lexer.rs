//! Splits text into tokens, and spells names and strings so that they read back.

use std::fmt::Write;
use std::ops::Range;

use logos::Logos;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Logos)]
#[logos(skip r"[ \t\r\x0c\u{a0}\u{feff}]+")]
#[logos(skip(r";[^\n]*", allow_greedy = true))]
#[logos(subpattern letter = r"[A-Za-z_\u{a1}-\u{fefe}\u{ff00}-\u{10ffff}]")]
#[logos(subpattern string = r#""([^"\\\r\n]|\\[^\r\n])*""#)]
#[logos(subpattern name = r"(((?&letter)|[0-9.])+|(?&string))")]
pub(crate) enum Kind {
    #[regex(r"(?&letter)((?&letter)|[0-9.])*")]
    Word,
    #[regex(r"[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?|0x[0-9a-fA-F]+")]
    Number,
    #[regex(r"(?&string)")]
    String,
    #[regex(r"<[0-9A-Za-z \t]*>")]
    Bytes,
    #[regex(r"%(?&name)")]
    Value,
    #[regex(r"@(?&name)")]
    Symbol,
    #[regex(r"!(?&name)")]
    Entity,
    #[regex(r"\^(?&name)")]
    Site,
    #[regex(r"\$(?&name)")]
    Storage,
    #[regex(r"[=,:(){}\[\]+*-]|<-|->|\.\.\.")]
    Punctuation,
    #[token("\n")]
    Newline,
    /// Left for the parser to report, so that a newer version is refused for its version and not for its tokens.
    Invalid,
    End,
}

impl Kind {
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Word => "a word",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Bytes => "bytes, as in `<48 89 e5>`",
            Self::Value => "a value, as in `%x`",
            Self::Symbol => "a symbol, as in `@main`",
            Self::Entity => "an entity, as in `!x`",
            Self::Site => "an inline site, as in `^call`",
            Self::Storage => "a register or slot, as in `$rax` or `$slot0`",
            Self::Punctuation => "punctuation",
            Self::Newline => "the end of the line",
            Self::Invalid => "something else",
            Self::End => "the end of the text",
        }
    }
}

pub(crate) struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
}

/// Gives one [`Kind::Newline`] after each line that has tokens, and then [`Kind::End`]. Within round or
/// square brackets, a line goes on.
pub(crate) fn tokenize(text: &str) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut depth = 0usize;
    let is_mid_line =
        |tokens: &[Token]| tokens.last().is_some_and(|last| last.kind != Kind::Newline);
    for (kind, span) in Kind::lexer(text).spanned() {
        let kind = kind.unwrap_or(Kind::Invalid);
        match &text[span.clone()] {
            "(" | "[" => depth += 1,
            ")" | "]" => depth = depth.saturating_sub(1),
            // No bracket holds a brace, so one that was left open must not swallow the items after it.
            "{" | "}" => depth = 0,
            "\n" if depth > 0 || !is_mid_line(&tokens) => continue,
            _ => {}
        }
        tokens.push(Token { kind, span });
    }
    let end = text.len()..text.len();
    if is_mid_line(&tokens) {
        tokens.push(Token {
            kind: Kind::Newline,
            span: end.clone(),
        });
    }
    tokens.push(Token {
        kind: Kind::End,
        span: end,
    });
    tokens
}

/// The bytes that a string token stands for. `None` if it has a bad escape.
pub(crate) fn unquote(token: &str) -> Option<Vec<u8>> {
    let mut rest = token[1..token.len() - 1].bytes();
    let mut bytes = Vec::with_capacity(token.len());
    while let Some(byte) = rest.next() {
        bytes.push(match byte {
            b'\\' => match rest.next()? {
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'x' => hex_byte(rest.next()?, rest.next()?)?,
                escaped @ (b'\\' | b'"') => escaped,
                _ => return None,
            },
            _ => byte,
        });
    }
    Some(bytes)
}

pub(crate) fn quote(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::from('"');
    let escape = |text: &mut String, bytes: &[u8]| {
        bytes
            .iter()
            .for_each(|byte| _ = write!(text, "\\x{byte:02x}"))
    };
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\n' | '\r' | '\t' | '\\' | '"' => text.extend(character.escape_default()),
                _ if character.is_control() => {
                    escape(&mut text, character.encode_utf8(&mut [0; 4]).as_bytes())
                }
                _ => text.push(character),
            }
        }
        escape(&mut text, chunk.invalid());
    }
    text + "\""
}

/// The bytes that a [`Kind::Bytes`] token stands for. `None` unless its digits come in pairs.
pub(crate) fn from_hex(token: &str) -> Option<Vec<u8>> {
    let pairs = token[1..token.len() - 1]
        .split_ascii_whitespace()
        .flat_map(|group| group.as_bytes().chunks(2));
    pairs.map(|pair| hex_byte(pair[0], *pair.get(1)?)).collect()
}

pub(crate) fn to_hex(bytes: &[u8], separator: &str) -> String {
    format!(
        "<{}>",
        bytes
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<Vec<_>>()
            .join(separator)
    )
}

fn hex_byte(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}

/// A name after its sigil, in quotes if it needs them.
pub(crate) fn spell(sigil: char, name: &str) -> String {
    let is_plain = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || c == '_' || c == '.');
    if is_plain {
        format!("{sigil}{name}")
    } else {
        format!("{sigil}{}", quote(name))
    }
}
