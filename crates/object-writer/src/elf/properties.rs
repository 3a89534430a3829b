//! `.note.gnu.property`, by which an object claims that its code is protected.

use ir_core::target::Elf;
use ir_core::{Module, ProtectionClaims};
use object::elf;

use crate::layout::Layout;
use crate::section::{Section, SectionKind};

const NT_GNU_PROPERTY_TYPE_0: u32 = 5;
const OWNER: [u8; 4] = *b"GNU\0";
const WORD_SIZE: u32 = 4;
/// A property of a 64-bit object is padded to this alignment.
const ALIGN: u64 = 8;

const GNU_PROPERTY_X86_FEATURE_1_AND: u32 = 0xc000_0002;
const X86_IBT: u32 = 1 << 0;
const X86_SHSTK: u32 = 1 << 1;

const GNU_PROPERTY_AARCH64_FEATURE_1_AND: u32 = 0xc000_0000;
const AARCH64_BTI: u32 = 1 << 0;
const AARCH64_PAC: u32 = 1 << 1;
const AARCH64_GCS: u32 = 1 << 2;

/// Adds the note, if the module claims anything.
pub(super) fn add_note(module: &Module, numbers: &Elf, layout: &mut Layout) {
    if module.claims == ProtectionClaims::default() {
        return;
    }
    let (kind, features) = property(module.claims, numbers);
    let padding = 0;
    let descriptor = [kind, WORD_SIZE, features, padding];
    let header = [
        OWNER.len() as u32,
        WORD_SIZE * descriptor.len() as u32,
        NT_GNU_PROPERTY_TYPE_0,
        u32::from_le_bytes(OWNER),
    ];
    let words = header.into_iter().chain(descriptor);
    let bytes = words.flat_map(u32::to_le_bytes).collect();
    layout.sections.push(Section {
        align: ALIGN,
        ..Section::named(SectionKind::Note, ".note.gnu.property".into(), bytes)
    });
}

/// The type of the machine's property, and its bits for these claims.
fn property(claims: ProtectionClaims, numbers: &Elf) -> (u32, u32) {
    let bit_if = |is_claimed: bool, bit: u32| if is_claimed { bit } else { 0 };
    match elf::Machine(numbers.machine) {
        elf::EM_X86_64 => (
            GNU_PROPERTY_X86_FEATURE_1_AND,
            bit_if(claims.marks_targets, X86_IBT) | bit_if(claims.allows_shadow_stack, X86_SHSTK),
        ),
        elf::EM_AARCH64 => (
            GNU_PROPERTY_AARCH64_FEATURE_1_AND,
            bit_if(claims.marks_targets, AARCH64_BTI)
                | bit_if(claims.signs_returns, AARCH64_PAC)
                | bit_if(claims.allows_shadow_stack, AARCH64_GCS),
        ),
        _ => unreachable!("the verifier allows no claims on another machine"),
    }
}
