//! What the two builders that take a client's machine code share: relocations and frame depths.

use frame_lowering::UnwindRow;
use ir_core::finished::Chunk;
use ir_core::target::Target;
use ir_core::{Frame, Relocation, RelocationKind, RelocationTarget};

use crate::Symbol;

/// A relocation whose type a client gave as an ELF number.
pub(super) fn elf_relocation(offset: u64, number: u32, symbol: Symbol, addend: i64) -> Relocation {
    Relocation {
        offset,
        kind: RelocationKind::Numbered(number),
        target: RelocationTarget::Symbol(symbol.0),
        addend,
    }
}

/// Replaces each relocation number that a client gave with its meaning, where the target knows it.
pub(super) fn name_relocations(code: &mut Chunk, target: &Target) {
    for relocation in &mut code.relocations {
        if let RelocationKind::Numbered(number) = relocation.kind {
            relocation.kind = target.container.relocation_kind(number);
        }
    }
}

/// Sets how far the stack and frame pointers lie below the CFA, from the deepest unwind rows.
pub(super) fn measure_frame(rows: &[UnwindRow], frame: &mut Frame, target: &Target) {
    let greatest_depth = |register| {
        let rows = rows.iter().filter(|row| row.cfa_register == register);
        rows.map(|row| row.cfa_offset.max(0) as u32).max()
    };
    frame.stack_depth = greatest_depth(target.stack_pointer).unwrap_or(0);
    frame.pointer_depth = target.frame_pointer.and_then(greatest_depth);
}
