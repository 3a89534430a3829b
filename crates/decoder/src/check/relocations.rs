//! Checks that a relocation's field lies in one instruction, and leaves its opcode alone.

use std::collections::BTreeSet;

use ir_core::{Error, RelocationKind};

use super::Subject;
use crate::machine::Machine;

/// The size in bytes of the fields that are checked. On AArch64 that is a whole instruction.
const FIELD_SIZE: u64 = 4;

pub(super) fn check(subject: &Subject) -> Result<(), Error> {
    let relocations = subject.outline.function.code.relocations.iter();
    let checked = relocations.filter(|relocation| has_four_bytes(relocation.kind));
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
    )
}
