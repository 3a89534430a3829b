//! Windows with the GNU tools: its calling conventions, and the relocations of its COFF objects.

use target_lexicon::{Environment, OperatingSystem, Triple};

use super::x86_64::{RAX, RBP, RBX, RCX, RDI, RDX, RSI, r, xmm};
use super::{Container, Convention, ConventionId, Isa, RelocationNumbers, Target, aarch64};
use crate::{RelocationKind as Kind, TlsRelocation as Tls};

/// What a COFF object says of its target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coff {
    pub relocations: RelocationNumbers,
    fields: &'static [(u32, CoffField)],
}

/// What a type of relocation patches. COFF keeps the addend there too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CoffField {
    /// An integer of this many bytes.
    Integer(u8),
    /// A distance of four bytes, which the linker counts from this far past the field's start.
    Distance(u8),
    /// The number of the target's section, in two bytes. It takes no addend.
    SectionIndex,
    /// The 21 bits of an `adr` or an `adrp`.
    Address21,
    /// The 12 bits of an `add`.
    Add12,
    /// The 12 bits of a load or a store, which count in units of its size.
    Access12,
    /// The `bits` of an instruction from `shift` up, which take no addend.
    Operand { shift: u8, bits: u8 },
}

impl CoffField {
    /// How many bytes the field lies in.
    pub fn size(self) -> u8 {
        match self {
            Self::Integer(size) => size,
            Self::SectionIndex => 2,
            Self::Distance(_)
            | Self::Address21
            | Self::Add12
            | Self::Access12
            | Self::Operand { .. } => 4,
        }
    }
}

impl Coff {
    /// What the relocation with this number patches, or `None` if we write no such relocation.
    pub fn field(&self, number: u32) -> Option<CoffField> {
        let &(_, field) = self.fields.iter().find(|&&(known, _)| known == number)?;
        Some(field)
    }
}

const AMD64_ADDR64: u32 = 0x1;
const AMD64_ADDR32: u32 = 0x2;
const AMD64_ADDR32NB: u32 = 0x3;
const AMD64_REL32: u32 = 0x4;
const AMD64_SECTION: u32 = 0xa;
const AMD64_SECREL: u32 = 0xb;

const X86_64: Coff = Coff {
    relocations: &[
        (Kind::Address, AMD64_ADDR64),
        (Kind::Absolute32, AMD64_ADDR32),
        (Kind::ImageOffset32, AMD64_ADDR32NB),
        (Kind::Relative32, AMD64_REL32),
        (Kind::SectionOffset32, AMD64_SECREL),
        // A module's thread-local block is a copy of its `.tls` section.
        (Kind::ThreadLocal(Tls::ModuleOffset), AMD64_SECREL),
    ],
    fields: &[
        (AMD64_ADDR64, CoffField::Integer(8)),
        (AMD64_ADDR32, CoffField::Integer(4)),
        (AMD64_ADDR32NB, CoffField::Integer(4)),
        (AMD64_REL32, CoffField::Distance(4)),
        // `REL32_1` to `REL32_5` are for an instruction with that many bytes after the field.
        (AMD64_REL32 + 1, CoffField::Distance(5)),
        (AMD64_REL32 + 2, CoffField::Distance(6)),
        (AMD64_REL32 + 3, CoffField::Distance(7)),
        (AMD64_REL32 + 4, CoffField::Distance(8)),
        (AMD64_REL32 + 5, CoffField::Distance(9)),
        (AMD64_SECTION, CoffField::SectionIndex),
        (AMD64_SECREL, CoffField::Integer(4)),
    ],
};

const ARM64_ADDR32: u32 = 0x1;
const ARM64_ADDR32NB: u32 = 0x2;
const ARM64_BRANCH26: u32 = 0x3;
const ARM64_PAGEBASE_REL21: u32 = 0x4;
const ARM64_REL21: u32 = 0x5;
const ARM64_PAGEOFFSET_12A: u32 = 0x6;
const ARM64_PAGEOFFSET_12L: u32 = 0x7;
const ARM64_SECREL: u32 = 0x8;
const ARM64_SECREL_LOW12A: u32 = 0x9;
const ARM64_SECREL_HIGH12A: u32 = 0xa;
const ARM64_SECREL_LOW12L: u32 = 0xb;
const ARM64_SECTION: u32 = 0xd;
const ARM64_ADDR64: u32 = 0xe;
const ARM64_BRANCH19: u32 = 0xf;
const ARM64_BRANCH14: u32 = 0x10;
const ARM64_REL32: u32 = 0x11;

const fn operand(shift: u8, bits: u8) -> CoffField {
    CoffField::Operand { shift, bits }
}

const AARCH64: Coff = Coff {
    relocations: &[
        (Kind::Address, ARM64_ADDR64),
        (Kind::Absolute32, ARM64_ADDR32),
        (Kind::ImageOffset32, ARM64_ADDR32NB),
        (Kind::Relative32, ARM64_REL32),
        (Kind::Call, ARM64_BRANCH26),
        (Kind::Page, ARM64_PAGEBASE_REL21),
        (Kind::PageOffset, ARM64_PAGEOFFSET_12A),
        (Kind::SectionOffset32, ARM64_SECREL),
        (Kind::ThreadLocal(Tls::ModuleOffset), ARM64_SECREL),
    ],
    fields: &[
        (ARM64_ADDR32, CoffField::Integer(4)),
        (ARM64_ADDR32NB, CoffField::Integer(4)),
        (ARM64_BRANCH26, operand(0, 26)),
        (ARM64_PAGEBASE_REL21, CoffField::Address21),
        (ARM64_REL21, CoffField::Address21),
        (ARM64_PAGEOFFSET_12A, CoffField::Add12),
        (ARM64_PAGEOFFSET_12L, CoffField::Access12),
        (ARM64_SECREL, CoffField::Integer(4)),
        // A linker would carry no addend from the low half of a section offset into the high one.
        (ARM64_SECREL_LOW12A, operand(10, 12)),
        (ARM64_SECREL_HIGH12A, operand(10, 12)),
        (ARM64_SECREL_LOW12L, operand(10, 12)),
        (ARM64_SECTION, CoffField::SectionIndex),
        (ARM64_ADDR64, CoffField::Integer(8)),
        (ARM64_BRANCH19, operand(5, 19)),
        (ARM64_BRANCH14, operand(5, 14)),
        (ARM64_REL32, CoffField::Distance(4)),
    ],
};

/// Makes a target for ELF into that of Windows, or says why the triple is not one that we take.
pub(super) fn adapt(target: &mut Target, triple: &Triple) -> Result<(), &'static str> {
    let is_gnu = matches!(triple.environment, Environment::Gnu | Environment::GnuLlvm);
    if triple.operating_system != OperatingSystem::Windows || !is_gnu {
        return Err(
            "we write COFF for `windows-gnu` and `windows-gnullvm`, whose tools read DWARF. \
             Microsoft's want CodeView",
        );
    }
    let convention = &mut target.conventions[ConventionId::DEFAULT];
    if target.isa == Some(Isa::X86_64) {
        *convention = x64_convention();
        target.abi.red_zone = 0;
        target.abi.home_area = 32;
        target.container = Container::Coff(X86_64);
    } else {
        // It points to the thread's environment block, and no function changes it.
        convention.preserved.insert(aarch64::x(18));
        target.abi.reserved_register = Some(aarch64::x(18));
        target.container = Container::Coff(AARCH64);
    }
    Ok(())
}

/// Each of the first four arguments takes the register of its position, in one list or the other.
fn x64_convention() -> Convention {
    let general = [RBX, RBP, RSI, RDI, r(12), r(13), r(14), r(15)];
    Convention {
        name: "c".into(),
        integer_arguments: vec![RCX, RDX, r(8), r(9)],
        float_arguments: (0..4).map(xmm).collect(),
        integer_results: vec![RAX],
        float_results: vec![xmm(0)],
        preserved: general.into_iter().chain((6..16).map(xmm)).collect(),
        ..Convention::default()
    }
}
