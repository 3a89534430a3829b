//! Targets, their registers, and the places within registers.

mod architecture;
mod convention;

pub use architecture::{Architecture, FrameBase};
pub use convention::{Convention, ConventionId};
use ir_core::Storage;
use ir_core::target::{self, Reg};

use crate::{Error, ErrorKind};

/// An architecture and its object format. It is either built in, or made from an [`Architecture`].
#[derive(Clone, Debug)]
pub struct Target(pub(crate) target::Target);

impl Target {
    /// Returns the built-in target that a triple names.
    ///
    /// ```
    /// let target = dwarfsmith::Target::from_triple("aarch64-unknown-linux-gnu")?;
    /// assert_eq!(target.register("x19")?, target.dwarf_register(19)?);
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn from_triple(triple: &str) -> Result<Self, Error> {
        let target = target::Target::from_triple(triple);
        target.map(Self).map_err(Error::of(ErrorKind::Target))
    }

    /// Returns the target of the machine that this program runs on. This fails unless that is
    /// x86-64 or AArch64, with Linux, macOS or Windows.
    ///
    /// On Windows the target is always `windows-gnu`, whose calling convention is also MSVC's.
    pub fn host() -> Result<Self, Error> {
        use std::env::consts::{ARCH, OS};
        let system = match OS {
            "linux" => "unknown-linux-gnu",
            "macos" => "apple-darwin",
            "windows" => "pc-windows-gnu",
            _ => {
                let message = format!("there is no built-in target for `{OS}`");
                return Err(Error::new(ErrorKind::Target, message));
            }
        };
        Self::from_triple(&format!("{ARCH}-{system}"))
    }

    /// Returns the target's triple, or the name of its [`Architecture`].
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Returns the integer type of an address.
    pub fn address_type(&self) -> crate::Type {
        crate::Type(self.0.address_type())
    }

    /// Looks up a register by the name of the whole register: `rax`, and not `eax`.
    pub fn register(&self, name: &str) -> Result<Register, Error> {
        let register = self.find_register(|register| register.name == name);
        register.ok_or_else(|| {
            let description = format!("`{name}`. For a part of a register, use `Register::low`");
            self.no_such_register(&description)
        })
    }

    /// Looks up a register by its number in DWARF.
    pub fn dwarf_register(&self, number: u16) -> Result<Register, Error> {
        let register = self.find_register(|register| register.dwarf == number);
        register.ok_or_else(|| self.no_such_register(&format!("of DWARF number {number}")))
    }

    /// Adds a calling convention, which functions and calls can use in place of the default one.
    pub fn add_convention(&mut self, convention: Convention) -> ConventionId {
        ConventionId(self.0.conventions.push(convention.finish()))
    }

    fn find_register(&self, is_wanted: impl Fn(&target::Register) -> bool) -> Option<Register> {
        let registers = &self.0.registers;
        let id = registers.keys().find(|&id| is_wanted(&registers[id]))?;
        let bits = registers[id].bits;
        Some(Register { id, bits })
    }

    fn no_such_register(&self, description: &str) -> Error {
        let message = format!("target `{}` has no register {description}", self.0.name);
        Error::new(ErrorKind::Target, message)
    }
}

/// A register of a [`Target`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    pub(crate) id: Reg,
    bits: u16,
}

impl Register {
    /// Returns the place that is the register's low `bits`. For example, `eax` is `rax.low(32)`.
    pub fn low(self, bits: u16) -> Place {
        Place::from(self).part(0, bits)
    }
}

/// A run of bits in a register, in a frame slot, or in a local, operand or global of Wasm. Places may
/// overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place(pub(crate) ir_core::Place);

impl Place {
    /// Returns the part of this place that starts at bit `offset` and has this many `bits`. For
    /// example, `ah` is `Place::from(rax).part(8, 8)`.
    pub fn part(self, offset: u16, bits: u16) -> Self {
        Self(ir_core::Place {
            storage: self.0.storage,
            offset: self.0.offset.saturating_add(offset),
            bits,
        })
    }
}

impl From<Register> for Place {
    fn from(register: Register) -> Self {
        let storage = Storage::Register(register.id);
        Self(ir_core::Place::low(storage, register.bits.into()))
    }
}
