//! Checks that a relocation's field lies in one instruction and leaves its opcode alone, and that
//! its type suits that instruction.

use std::collections::{BTreeMap, BTreeSet};

use ir_core::target::{CoffField, Container};
use ir_core::{Error, RelocationKind, TlsRelocation};

use super::Subject;
use crate::machine::Machine;

/// The size in bytes of the fields that are checked. On AArch64 that is a whole instruction.
const FIELD_SIZE: u64 = 4;

pub(super) fn check_fields(subject: &Subject) -> Result<(), Error> {
    let relocations = subject.outline.function.code.relocations.iter();
    let is_checked = |kind| match coff_field(kind, &subject.target.container) {
        Some(field) => u64::from(field.size()) == FIELD_SIZE,
        None => has_four_bytes(kind),
    };
    let checked = relocations.filter(|relocation| is_checked(relocation.kind));
    let fields: BTreeSet<u64> = checked.map(|relocation| relocation.offset).collect();
    for (_, instruction, _) in subject.frames.reached(subject.listing) {
        let start = u64::from(instruction.code.start);
        let end = u64::from(instruction.code.end);
        let begins_with_opcode = match subject.machine {
            Machine::X86_64 => instruction.fault.is_none(),
            Machine::Aarch64 => false,
        };
        for &field in fields.range(start..end) {
            let mistake = if field + FIELD_SIZE > end {
                "runs past the instruction's end"
            } else if field == start && begins_with_opcode {
                "overwrites the instruction's opcode"
            } else {
                continue;
            };
            let message = format!("the relocation at {field:#x} {mistake}");
            return Err(subject.outline.error(instruction.code.start, message));
        }
    }
    Ok(())
}

/// A linker rewrites the instruction that it expects, whichever is there.
pub(super) fn check_types(subject: &Subject) -> Result<(), Error> {
    let code = &subject.outline.function.code;
    let relocations = code.relocations.iter();
    let kinds: BTreeMap<_, _> = relocations.map(|it| (it.offset, it.kind)).collect();
    for (_, instruction, _) in subject.frames.reached(subject.listing) {
        let start = instruction.code.start;
        for (&field, &kind) in kinds.range(u64::from(start)..instruction.code.end.into()) {
            let wanted = match subject.machine {
                Machine::X86_64 => {
                    let opcode = &code.bytes[start as usize..field as usize];
                    lacked_on_x86_64(kind, opcode, &subject.target.container)
                }
                Machine::Aarch64 => {
                    let bytes = code.bytes[start as usize..].first_chunk();
                    let field = coff_field(kind, &subject.target.container);
                    let bits = bytes.map(|&bytes| u32::from_le_bytes(bytes));
                    bits.and_then(|bits| lacked_on_aarch64(kind, field, bits))
                }
            };
            if let Some(wanted) = wanted {
                let message = format!("the type of the relocation at {field:#x} is for {wanted}");
                return Err(subject.outline.error(start, message));
            }
        }
    }
    Ok(())
}

/// What a relocation patches, if it is one of COFF's.
fn coff_field(kind: RelocationKind, container: &Container) -> Option<CoffField> {
    let Container::Coff(coff) = container else {
        return None;
    };
    coff.field(container.relocation_number(kind)?)
}

/// The instruction that a relocation is for, unless that is the one with these bytes before its
/// field.
fn lacked_on_x86_64(
    kind: RelocationKind,
    opcode: &[u8],
    container: &Container,
) -> Option<&'static str> {
    use RelocationKind::{GotRelative32, ThreadLocal};
    // A Mach-O linker turns such a `mov` into a `lea`. An ELF linker looks at the opcode first.
    let is_for_load = matches!(container, Container::MachO(_))
        && matches!(
            kind,
            GotRelative32 | ThreadLocal(TlsRelocation::DescriptorRelative32)
        );
    let is_load = matches!(opcode, [0x48..=0x4f, 0x8b, _]);
    (is_for_load && !is_load).then_some("a `mov` that loads 64 bits")
}

/// The instruction that a relocation is for, unless that is the one with these bits.
fn lacked_on_aarch64(
    kind: RelocationKind,
    field: Option<CoffField>,
    bits: u32,
) -> Option<&'static str> {
    use RelocationKind::{Call, GotPage, GotPageOffset, Jump, Page, PageOffset, ThreadLocal};
    let is_branch = bits & 0x7c00_0000 == 0x1400_0000;
    let is_adrp = bits & 0x9f00_0000 == 0x9000_0000;
    let is_addition = bits & 0x5fc0_0000 == 0x1100_0000;
    let is_load_or_store = bits & 0x3b00_0000 == 0x3900_0000;
    let is_word_load = bits & 0xffc0_0000 == 0xf940_0000;
    let (is_suitable, wanted) = match kind {
        Call | Jump => (is_branch, "`b` or `bl`"),
        Page | GotPage | ThreadLocal(TlsRelocation::DescriptorPage) => (is_adrp, "`adrp`"),
        // COFF has one type for an addition, and another for a load or a store.
        _ if field == Some(CoffField::Add12) => (is_addition, "an `add` of an immediate"),
        _ if field == Some(CoffField::Access12) => (is_load_or_store, "a load or a store"),
        _ if field == Some(CoffField::Address21) => (bits & 0x9f00_0000 == 0x1000_0000, "`adr`"),
        PageOffset => (
            is_addition || is_load_or_store,
            "an instruction that adds an immediate",
        ),
        GotPageOffset | ThreadLocal(TlsRelocation::DescriptorLoad) => {
            (is_word_load, "an `ldr` of 64 bits")
        }
        _ => return None,
    };
    (!is_suitable).then_some(wanted)
}

fn has_four_bytes(kind: RelocationKind) -> bool {
    use RelocationKind::*;
    matches!(
        kind,
        Absolute32
            | Relative32
            | StubRelative32
            | Call
            | Jump
            | GotRelative32
            | GotCall32
            | Page
            | PageOffset
            | GotPage
            | GotPageOffset
            | ThreadLocal(TlsRelocation::DescriptorRelative32)
    )
}
