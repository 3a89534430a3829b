//! Architectures, their registers, and calling conventions.

mod architecture;
mod convention;

pub use architecture::{Architecture, FrameBase};
pub use convention::{Convention, ConventionId};
use ir_core::Storage;
use ir_core::target::Reg;

use crate::{Error, ErrorKind};

/// An architecture and its object format: a built-in one, or one that an [`Architecture`] describes.
#[derive(Clone, Debug)]
pub struct Target(pub(crate) ir_core::target::Target);

impl Target {
    /// The built-in target that a triple names.
    ///
    /// ```
    /// let target = dwarfsmith::Target::from_triple("aarch64-unknown-linux-gnu")?;
    /// assert_eq!(target.register("x19")?, target.dwarf_register(19)?);
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn from_triple(triple: &str) -> Result<Self, Error> {
        ir_core::target::Target::from_triple(triple)
            .map(Self)
            .map_err(Error::of(ErrorKind::Target))
    }

    /// The register with this name, which is that of the whole register: `rax`, and not `eax`.
    pub fn register(&self, name: &str) -> Result<Register, Error> {
        self.find(|register| register.name == name)
            .ok_or_else(|| self.lacks(&format!("`{name}`")))
    }

    /// The register with this number in DWARF.
    pub fn dwarf_register(&self, number: u16) -> Result<Register, Error> {
        self.find(|register| register.dwarf == number)
            .ok_or_else(|| self.lacks(&format!("of DWARF number {number}")))
    }

    /// Adds a calling convention, for functions and calls to name in place of the target's usual one.
    pub fn add_convention(&mut self, convention: Convention) -> ConventionId {
        ConventionId(self.0.conventions.push(convention.finish()))
    }

    fn find(&self, is_wanted: impl Fn(&ir_core::target::Register) -> bool) -> Option<Register> {
        let (id, register) = self
            .0
            .registers
            .iter()
            .find(|(_, register)| is_wanted(register))?;
        Some(Register {
            id,
            bits: register.bits,
        })
    }

    fn lacks(&self, what: &str) -> Error {
        Error::new(
            ErrorKind::Target,
            format!("target `{}` has no register {what}", self.0.name),
        )
    }
}

/// A register of a [`Target`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    pub(crate) id: Reg,
    bits: u16,
}

impl Register {
    /// Its low `bits`: `eax` is `rax.low(32)`.
    pub fn low(self, bits: u16) -> Place {
        Place::from(self).part(0, bits)
    }
}

/// A run of bits in a register or a frame slot. Places may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place(pub(crate) ir_core::Place);

impl Place {
    /// So many `bits` of this place, from bit `offset` on: `ah` is `Place::from(rax).part(8, 8)`.
    pub fn part(self, offset: u16, bits: u16) -> Self {
        Self(ir_core::Place {
            offset: self.0.offset.saturating_add(offset),
            bits,
            ..self.0
        })
    }
}

impl From<Register> for Place {
    fn from(register: Register) -> Self {
        Self(ir_core::Place::low(
            Storage::Register(register.id),
            register.bits.into(),
        ))
    }
}
