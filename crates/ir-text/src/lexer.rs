//! Splits text into tokens, and spells names and strings so that they read back.

use std::fmt::Write;
use std::ops::Range;

use logos::Logos;

/// The classes of token. Keywords are not among them: the parser compares a `Word`'s text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Logos)]
#[logos(skip r"[ \t\r\x0c\u{a0}\u{feff}]+")]
#[logos(skip(r";[^\n]*", allow_greedy = true))]
#[logos(subpattern letter = r"[A-Za-z_\u{a1}-\u{fefe}\u{ff00}-\u{10ffff}]")]
#[logos(subpattern string = r#""([^"\\\r\n]|\\[^\r\n])*""#)]
#[logos(subpattern name = r"(((?&letter)|[0-9.])+|(?&string))")]
pub(crate) enum TokenKind {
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
    /// Text that is no token. The parser reports it when it gets there, so that a file of a newer
    /// version is refused for its version and not for its tokens.
    Invalid,
    End,
}

impl TokenKind {
    /// What an error message calls a token of this kind.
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

/// A token and the bytes of the text that it covers.
pub(crate) struct Token {
    pub kind: TokenKind,
    pub span: Range<usize>,
}

/// Splits `text` into tokens, with one [`TokenKind::Newline`] after each line that has any, and
/// [`TokenKind::End`] last. Within round or square brackets, a line break does not end the line.
pub(crate) fn tokenize(text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut open_brackets = 0usize;
    for (kind, span) in TokenKind::lexer(text).spanned() {
        let kind = kind.unwrap_or(TokenKind::Invalid);
        match &text[span.clone()] {
            "(" | "[" => open_brackets += 1,
            ")" | "]" => open_brackets = open_brackets.saturating_sub(1),
            // A brace never stands within brackets. Starting afresh here keeps a bracket that was
            // left open from swallowing the items after it.
            "{" | "}" => open_brackets = 0,
            "\n" if open_brackets > 0 || !is_mid_line(&tokens) => continue,
            _ => {}
        }
        tokens.push(Token { kind, span });
    }
    let at_end = |kind| Token {
        kind,
        span: text.len()..text.len(),
    };
    if is_mid_line(&tokens) {
        tokens.push(at_end(TokenKind::Newline));
    }
    tokens.push(at_end(TokenKind::End));
    tokens
}

fn is_mid_line(tokens: &[Token]) -> bool {
    tokens
        .last()
        .is_some_and(|last| last.kind != TokenKind::Newline)
}

/// A token without the quotes or angle brackets around it.
fn without_delimiters(token: &str) -> &str {
    &token[1..token.len() - 1]
}

/// The bytes that a string token stands for, or `None` if it has a bad escape.
pub(crate) fn unquote(token: &str) -> Option<Vec<u8>> {
    let mut rest = without_delimiters(token).bytes();
    let mut bytes = Vec::with_capacity(token.len());
    while let Some(byte) = rest.next() {
        if byte != b'\\' {
            bytes.push(byte);
            continue;
        }
        let escaped = match rest.next()? {
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'x' => {
                let high = rest.next()?;
                let low = rest.next()?;
                hex_byte(high, low)?
            }
            literal @ (b'\\' | b'"') => literal,
            _ => return None,
        };
        bytes.push(escaped);
    }
    Some(bytes)
}

/// The string token that stands for `bytes`, which need not be UTF-8.
pub(crate) fn quote(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::from('"');
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\n' | '\r' | '\t' | '\\' | '"' => text.extend(character.escape_default()),
                _ if character.is_control() => {
                    let mut buffer = [0; 4];
                    let encoded = character.encode_utf8(&mut buffer);
                    push_hex_escapes(&mut text, encoded.as_bytes());
                }
                _ => text.push(character),
            }
        }
        push_hex_escapes(&mut text, chunk.invalid());
    }
    text.push('"');
    text
}

fn push_hex_escapes(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        write!(text, "\\x{byte:02x}").expect("writing to a string cannot fail");
    }
}

/// The bytes that a [`TokenKind::Bytes`] token stands for, or `None` if its digits are not paired.
pub(crate) fn from_hex(token: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for group in without_delimiters(token).split_ascii_whitespace() {
        for pair in group.as_bytes().chunks(2) {
            let &[high, low] = pair else { return None };
            bytes.push(hex_byte(high, low)?);
        }
    }
    Some(bytes)
}

/// The [`TokenKind::Bytes`] token that stands for `bytes`, with `separator` between them.
pub(crate) fn to_hex(bytes: &[u8], separator: &str) -> String {
    let pairs: Vec<String> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("<{}>", pairs.join(separator))
}

fn hex_byte(high: u8, low: u8) -> Option<u8> {
    let high = char::from(high).to_digit(16)?;
    let low = char::from(low).to_digit(16)?;
    Some((high << 4 | low) as u8)
}

/// Spells a name after its sigil, in quotes if it needs them.
pub(crate) fn spell(sigil: char, name: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
    if !name.is_empty() && name.chars().all(is_plain) {
        format!("{sigil}{name}")
    } else {
        format!("{sigil}{}", quote(name))
    }
}

/// The number in a word such as `slot3`, or `None` if the word is not `prefix` and a number.
pub(crate) fn numbered(word: &str, prefix: &str) -> Option<usize> {
    word.strip_prefix(prefix)?.parse().ok()
}
