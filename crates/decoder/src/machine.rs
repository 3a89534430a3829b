//! The architectures that have a decoder, and the few facts about them that a target lacks.

use ir_core::target::{self, Isa, Reg, RegSet, Target};
use ir_core::{Relocation, RelocationKind};

use crate::instruction::Instruction;
use crate::{aarch64, x86_64};

const R_X86_64_GOTPCREL: u32 = 9;

#[derive(Clone, Copy)]
pub(crate) enum Machine {
    X86_64,
    Aarch64,
}

impl Machine {
    pub(crate) fn of(target: &Target) -> Option<Self> {
        match target.isa? {
            Isa::X86_64 => Some(Self::X86_64),
            Isa::Aarch64 => Some(Self::Aarch64),
            Isa::Nvptx | Isa::Wasm32 => None,
        }
    }

    /// Decodes the instruction at an offset in a function's code.
    pub(crate) fn decode(self, code: &[u8], offset: u32) -> Option<Instruction> {
        let bytes = &code[offset as usize..];
        match self {
            Self::X86_64 => x86_64::decode(bytes, offset),
            Self::Aarch64 => aarch64::decode(bytes, offset),
        }
    }

    /// The register in which a call leaves the return address, if there is one.
    pub(crate) fn link_register(self) -> Option<Reg> {
        match self {
            Self::X86_64 => None,
            Self::Aarch64 => Some(target::aarch64::LR),
        }
    }

    /// The registers that the ABI sets aside for a value that the next few instructions use.
    pub(crate) fn scratch_registers(self) -> RegSet {
        match self {
            Self::X86_64 => RegSet::EMPTY,
            Self::Aarch64 => [16, 17].map(target::aarch64::x).into_iter().collect(),
        }
    }

    /// How far past its target a relative relocation makes an instruction point.
    pub(crate) fn displacement(self, relocation: &Relocation, instruction: &Instruction) -> i64 {
        let after_field = match self {
            // The processor counts from the instruction's end, and the linker from the field.
            Self::X86_64 => i64::from(instruction.code.end) - relocation.offset as i64,
            Self::Aarch64 => 0,
        };
        relocation.addend.wrapping_add(after_field)
    }

    /// Whether an indirect call with this relocation goes through the global offset table.
    pub(crate) fn is_through_got(self, kind: RelocationKind) -> bool {
        match self {
            Self::X86_64 => matches!(
                kind,
                RelocationKind::GotCall32
                    | RelocationKind::GotRelative32
                    | RelocationKind::Numbered(R_X86_64_GOTPCREL)
            ),
            Self::Aarch64 => false,
        }
    }
}
