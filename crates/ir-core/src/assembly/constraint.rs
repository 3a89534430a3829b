//! The constraints of a statement's operands, which are spelled as in LLVM: `=&r,ri,0,*m,~{rax}`.

use std::fmt;

use crate::target::Isa;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input,
    Output,
    /// An output that may be written before the last input has been read.
    EarlyOutput,
    Clobber,
}

/// What one operand may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint {
    pub role: Role,
    /// The operand is in memory, and the statement's argument is its address.
    pub is_indirect: bool,
    /// Any one of these will do. A *code* is a letter, a register's name in braces, or the number
    /// of the output that an input is tied to.
    pub codes: Vec<String>,
}

/// What a code asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeKind {
    Register,
    Memory,
    Constant,
    /// Whatever the operand happens to be.
    Any,
    /// The same register as the output with this number.
    Tied(usize),
}

impl CodeKind {
    pub fn of(code: &str, isa: Isa) -> Self {
        if let Ok(output) = code.parse() {
            return Self::Tied(output);
        }
        match (code, isa) {
            ("X" | "g", _) => Self::Any,
            ("m" | "o" | "V" | "<" | ">", _) | ("Q", Isa::Aarch64) => Self::Memory,
            ("i" | "n" | "s" | "E" | "F" | "I" | "J" | "K" | "L" | "M" | "N" | "Z", _)
            | ("O" | "e" | "C" | "G" | "^Ws", Isa::X86_64)
            | ("S" | "Y" | "z", Isa::Aarch64) => Self::Constant,
            _ => Self::Register,
        }
    }
}

impl Constraint {
    /// Reads a list of constraints. Of those that have alternatives, which `|` divides, it takes
    /// the one with this index, or else the last. Returns `None` if the text is malformed.
    pub fn parse_list(text: &str, alternative: usize) -> Option<Vec<Self>> {
        let items = text.split(',').filter(|item| !item.is_empty());
        items.map(|item| Self::parse(item, alternative)).collect()
    }

    fn parse(text: &str, alternative: usize) -> Option<Self> {
        let alternatives = text.trim_start_matches(['~', '=', '*', '&', '%']);
        let prefix = &text[..text.len() - alternatives.len()];
        let role = if prefix.contains('~') {
            Role::Clobber
        } else if !prefix.contains('=') {
            Role::Input
        } else if text.contains('&') {
            Role::EarlyOutput
        } else {
            Role::Output
        };
        let chosen = alternatives.split('|').take(alternative + 1).last()?;
        let mut rest = chosen.trim_start_matches('&');
        let mut codes = Vec::new();
        while !rest.is_empty() {
            let (code, after) = rest.split_at_checked(code_length(rest)?)?;
            codes.push(code.to_owned());
            rest = after;
        }
        (!codes.is_empty()).then_some(Self {
            role,
            is_indirect: prefix.contains('*'),
            codes,
        })
    }

    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Output | Role::EarlyOutput)
    }

    /// Whether the operand is one of the statement's results.
    pub fn has_result(&self) -> bool {
        self.is_output() && !self.is_indirect
    }

    /// Whether the operand is one of the statement's arguments.
    pub fn has_argument(&self) -> bool {
        self.role == Role::Input || (self.is_output() && self.is_indirect)
    }

    pub fn kinds(&self, isa: Isa) -> impl Iterator<Item = CodeKind> {
        self.codes.iter().map(move |code| CodeKind::of(code, isa))
    }

    /// The number of the output that this input is tied to.
    pub fn tied_to(&self) -> Option<usize> {
        self.codes.iter().find_map(|code| code.parse().ok())
    }
}

/// The length of the code that a text begins with. One of two letters has `^` before it, and a
/// longer one `@` and its length.
fn code_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'{', ..] => Some(text.find('}')? + 1),
        [b'^', ..] => Some(3),
        [b'@', length @ b'1'..=b'9', ..] => Some(2 + usize::from(length - b'0')),
        [b'0'..=b'9', ..] => Some(text.bytes().take_while(u8::is_ascii_digit).count()),
        [letter, ..] if letter.is_ascii_alphabetic() || b"<>".contains(letter) => Some(1),
        _ => None,
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = match self.role {
            Role::Input => "",
            Role::Output => "=",
            Role::EarlyOutput => "=&",
            Role::Clobber => "~",
        };
        let indirect = if self.is_indirect { "*" } else { "" };
        write!(f, "{role}{indirect}{}", self.codes.concat())
    }
}
