//! Native instructions: those of one processor, each described by an entry of its target's table.
//!
//! An entry is plain data. Verification, selection, register constraints and effects are derived
//! from it once for all targets, and only [`Native::encoding`] and [`NativeOperand::field`] are left
//! to the target's encoder.

/// Declares a constant for each entry of a table, and `ALL`, which lists them.
macro_rules! natives {
    ($($(#[$doc:meta])* $name:ident = $entry:expr;)*) => {
        $($(#[$doc])* pub const $name: &$crate::native::Native = &$entry;)*

        pub const ALL: &[&$crate::native::Native] = &[$($name,)*];
    };
}

pub mod aarch64;
pub mod wasm32;
pub mod x86_64;

use std::fmt;

use crate::Type;
use crate::target::{Extension, Extensions, Isa, Reg};

/// One entry of a table.
pub struct Native {
    /// The mnemonic, and after a dot whatever tells it from the other forms with that mnemonic.
    pub name: &'static str,
    pub results: &'static [NativeOperand],
    pub args: &'static [NativeOperand],
    /// The integer registers that it overwrites besides its results.
    pub clobbers: &'static [Reg],
    pub effect: NativeEffect,
    /// Its first two arguments may be swapped.
    pub is_commutative: bool,
    /// The extension that has it, unless the target's baseline does.
    pub extension: Option<Extension>,
    /// The bits that do not depend on the operands, in a format of the target's own.
    pub encoding: u32,
}

/// What a native instruction does besides computing its results from its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeEffect {
    /// Nothing, so it can be removed if it has one result, which is not used.
    Pure,
    /// It reads memory, or uses the state of the processor. It is never moved or removed.
    Ordered,
    /// It is ordered, and writes memory.
    Store,
}

/// A result or an argument of a native instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NativeOperand {
    pub kind: Kind,
    pub placement: Placement,
    /// Where in the instruction the operand is encoded, in a format of the target's own.
    pub field: u8,
}

/// The values that an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The 128 bits of a vector register. Where floats live in those registers too, it may be an
    /// `f32`, an `f64` or a vector of 64 bits, at the low end. The other bits then hold anything.
    Vector,
    /// A value of just this type.
    Scalar(Type),
    /// An integer of at most 32 bits. The bits above it in its register may be anything.
    Narrow,
    /// An integer constant of any type, from zero to this maximum, that is part of the encoding.
    Immediate(u64),
    /// An address, which becomes a memory operand.
    Address,
}

/// Where an operand may be, on a target with registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Register,
    Fixed(Reg),
    /// An argument in the register that the first result overwrites.
    Tied,
    /// An argument in a register or in memory.
    Memory,
    /// An argument in a register, or in memory that is aligned to its size.
    AlignedMemory,
    /// A result that shares its register with no argument.
    EarlyClobber,
}

impl NativeOperand {
    /// An operand that may be in any register of its class.
    pub const fn new(kind: Kind, field: u8) -> Self {
        Self {
            kind,
            placement: Placement::Register,
            field,
        }
    }

    pub const fn placed(self, placement: Placement) -> Self {
        Self { placement, ..self }
    }
}

impl Native {
    /// Gives the 128 bits of its two arguments, the low half first. Every target with vectors has
    /// it. On one with registers, selection treats its result like any other constant.
    pub const CONSTANT: &Self = &Self::new(
        "constant",
        &[NativeOperand::new(Kind::Vector, 0)],
        &[NativeOperand::new(Kind::Immediate(u64::MAX), 0); 2],
        0,
    );

    /// Gives the register of its argument another type, and takes no code. Only a target whose
    /// floats live in vector registers has it.
    pub const REINTERPRET: &Self = &Self::new(
        "reinterpret",
        &[NativeOperand::new(Kind::Vector, 0)],
        &[NativeOperand::new(Kind::Vector, 0)],
        0,
    );

    /// A pure instruction of the target's baseline.
    pub const fn new(
        name: &'static str,
        results: &'static [NativeOperand],
        args: &'static [NativeOperand],
        encoding: u32,
    ) -> Self {
        Self {
            name,
            results,
            args,
            clobbers: &[],
            effect: NativeEffect::Pure,
            is_commutative: false,
            extension: None,
            encoding,
        }
    }

    pub const fn commutative(mut self) -> Self {
        self.is_commutative = true;
        self
    }

    pub const fn with_effect(mut self, effect: NativeEffect) -> Self {
        self.effect = effect;
        self
    }

    pub const fn clobbering(mut self, clobbers: &'static [Reg]) -> Self {
        self.clobbers = clobbers;
        self
    }

    pub const fn of(mut self, extension: Extension) -> Self {
        self.extension = Some(extension);
        self
    }

    /// A target's table.
    pub fn table(isa: Isa) -> &'static [&'static Self] {
        match isa {
            Isa::X86_64 => x86_64::ALL,
            Isa::Aarch64 => aarch64::table(),
            Isa::Wasm32 => wasm32::ALL,
            Isa::Nvptx => &[],
        }
    }

    pub fn from_name(isa: Isa, name: &str) -> Option<&'static Self> {
        let shared: &[&Self] = match isa {
            Isa::X86_64 | Isa::Aarch64 => &[Self::CONSTANT, Self::REINTERPRET],
            Isa::Wasm32 => &[Self::CONSTANT],
            Isa::Nvptx => &[],
        };
        let mut entries = shared.iter().chain(Self::table(isa)).copied();
        entries.find(|native| native.name == name)
    }

    /// Whether a function with these extensions may use it.
    pub fn is_available(&self, extensions: Extensions) -> bool {
        self.extension.is_none_or(|it| extensions.contains(it))
    }

    /// Whether it can be deleted when nothing uses its result.
    pub fn is_removable(&self) -> bool {
        self.effect == NativeEffect::Pure && self.results.len() == 1
    }

    /// Its results and then its arguments, which is their order in allocated code.
    pub fn operands(&self) -> impl Iterator<Item = &'static NativeOperand> + use<> {
        self.results.iter().chain(self.args)
    }
}

/// No two entries of a table have the same name.
impl PartialEq for Native {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Native {}

impl fmt::Debug for Native {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
