//! What inline assembly asks of a target: the meaning of its constraints, and how operands are
//! written. Both follow LLVM's language reference, under "Inline Assembler Expressions".

use std::fmt;

use ir_core::Type;
use ir_core::target::{Reg, RegSet};

pub(crate) trait Syntax {
    /// The register that has this name at any width, unless it is one that our code never uses.
    fn register(&self, name: &str) -> Option<Reg>;

    /// The registers that a code allows for a value of this type, best first. It is empty for a
    /// code that we do not know.
    fn class(&self, code: &str, ty: Type) -> Vec<Reg>;

    /// The registers that selection cannot put a value in. An operand gets to one of them, and back,
    /// by a [`copy`](Self::copy).
    fn unallocated(&self) -> RegSet;

    /// The register that a call overwrites with the return address, if there is one.
    fn link_register(&self) -> Option<Reg>;

    /// The words of which a text has one if it moves the stack pointer.
    fn stack_words(&self) -> &'static [&'static str];

    fn frame_pointer_names(&self) -> &'static [&'static str];

    /// The number to write for a constant of type `ty`, if a code takes it. Unless `is_only_code`,
    /// this must be sure that the instruction will take it too.
    fn immediate(&self, code: &str, bits: u64, ty: Type, is_only_code: bool) -> Option<i64>;

    /// Whether a memory operand may be a symbol or a number, and may have an offset.
    fn has_displacements(&self) -> bool;

    /// Writes an operand, or returns `None` if the modifier does not suit it.
    fn operand(&self, operand: &Operand, modifier: &str, is_intel: bool) -> Option<String>;

    /// The instruction that copies a whole register to another of its class.
    fn copy(&self, to: Reg, from: Reg) -> String;

    /// The code that sets a register to 1 if a condition of the flags holds, and otherwise to 0,
    /// without changing the flags.
    fn set_if(&self, condition: &str, to: Reg) -> String;

    /// What begins a comment.
    fn comment(&self) -> &'static str;

    /// The directive that selects a dialect.
    fn dialect(&self, is_intel: bool) -> &'static str;

    /// If the assembler may put something after a statement's last instruction, the code that jumps
    /// over that to `label`, and makes the assembler put it there now.
    fn skip_trailer(&self, text: &str, label: &str) -> Option<String>;
}

/// An operand as the text will name it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    /// A register that holds a value of this many bits.
    Register(Reg, u32),
    Number(i64),
    Symbol(SymbolAddress),
    /// The memory at an offset from a register, or from zero.
    Memory(Option<Reg>, i64),
    MemoryAt(SymbolAddress),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SymbolAddress {
    pub(crate) name: String,
    pub(crate) offset: i64,
}

impl fmt::Display for SymbolAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Name(&self.name))?;
        if self.offset != 0 {
            write!(f, "{:+}", self.offset)?;
        }
        Ok(())
    }
}

/// A symbol's name, which is written in quotes if it needs them.
pub(crate) struct Name<'a>(pub(crate) &'a str);

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.');
        let begins_as_number = self.0.starts_with(|c: char| c.is_ascii_digit());
        if self.0.chars().all(is_plain) && !begins_as_number {
            return f.write_str(self.0);
        }
        let escaped = self.0.replace('\\', "\\\\").replace('"', "\\\"");
        write!(f, "\"{}\"", escaped.replace('\n', "\\n"))
    }
}
