//! The file format that a target's code goes into, and that format's numbers for relocations.

use super::{Coff, MachO, nvptx, wasm32};
use crate::RelocationKind;

/// Pairs each kind of relocation that a target has with the container's number for it.
pub type RelocationNumbers = &'static [(RelocationKind, u32)];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Container {
    Elf(Elf),
    MachO(MachO),
    Coff(Coff),
    Ptx(nvptx::Ptx),
    Wasm,
}

/// The numbers that an ELF object for the target needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elf {
    pub machine: u16,
    pub flags: u32,
    /// Relocations are RELA rather than REL.
    pub has_addends: bool,
    /// The number of [`RelocationKind::Address`].
    pub address: u32,
    /// The number of [`RelocationKind::Absolute32`].
    pub absolute32: u32,
    /// The number of [`RelocationKind::Relative32`].
    pub relative32: u32,
    /// The other relocations that our code generator uses. A client's target lists none.
    pub other_relocations: RelocationNumbers,
}

impl Container {
    /// The format's name, for messages.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Elf(_) => "ELF",
            Self::MachO(_) => "Mach-O",
            Self::Coff(_) => "COFF",
            Self::Ptx(_) => "PTX",
            Self::Wasm => "Wasm",
        }
    }

    /// Whether it holds a processor's own code, which is unwound by tables, and not that of a
    /// virtual machine.
    pub fn is_native(&self) -> bool {
        match self {
            Self::Elf(_) | Self::MachO(_) | Self::Coff(_) => true,
            Self::Ptx(_) | Self::Wasm => false,
        }
    }

    /// Whether a debugger looks up a caller at the byte before the return address. A Wasm engine
    /// gives the address of the call itself.
    pub fn has_return_addresses(&self) -> bool {
        match self {
            Self::Elf(_) | Self::MachO(_) | Self::Coff(_) | Self::Ptx(_) => true,
            Self::Wasm => false,
        }
    }

    /// The container's number for a kind of relocation, or `None` if it has no such relocation.
    pub fn relocation_number(&self, kind: RelocationKind) -> Option<u32> {
        if let RelocationKind::Numbered(number) = kind {
            return Some(number);
        }
        let (_, number) = self.relocations().find(|&(known, _)| known == kind)?;
        Some(number)
    }

    /// What a number means that a client gives. Where two kinds share a number, as `Address` and
    /// `Absolute32` do on a 32-bit target, it means the first.
    pub fn relocation_kind(&self, number: u32) -> RelocationKind {
        match self.relocations().find(|&(_, known)| known == number) {
            Some((kind, _)) => kind,
            None => RelocationKind::Numbered(number),
        }
    }

    fn relocations(&self) -> impl Iterator<Item = (RelocationKind, u32)> {
        let (of_data, others) = match self {
            Self::Elf(elf) => (Some(elf.data_relocations()), elf.other_relocations),
            Self::MachO(macho) => (None, macho.relocations),
            Self::Coff(coff) => (None, coff.relocations),
            Self::Ptx(_) => (None, nvptx::RELOCATIONS),
            Self::Wasm => (None, wasm32::RELOCATIONS),
        };
        of_data.into_iter().flatten().chain(others.iter().copied())
    }
}

impl Elf {
    /// The section that records how the compiler was run. It is not loaded.
    pub const COMMAND_LINE_SECTION: &str = ".GCC.command.line";

    /// The name of a relocation type that lets the linker delete bytes of code, if this is one.
    pub(crate) fn relaxation_name(&self, number: u32) -> Option<&'static str> {
        const EM_RISCV: u16 = 243;
        const EM_LOONGARCH: u16 = 258;
        match (self.machine, number) {
            (EM_RISCV, 43) => Some("R_RISCV_ALIGN"),
            (EM_RISCV, 51) => Some("R_RISCV_RELAX"),
            (EM_LOONGARCH, 100) => Some("R_LARCH_RELAX"),
            (EM_LOONGARCH, 102) => Some("R_LARCH_ALIGN"),
            _ => None,
        }
    }

    fn data_relocations(&self) -> [(RelocationKind, u32); 3] {
        [
            (RelocationKind::Address, self.address),
            (RelocationKind::Absolute32, self.absolute32),
            (RelocationKind::Relative32, self.relative32),
        ]
    }
}
