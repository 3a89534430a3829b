//! What the two builders that take a client's machine code share: the properties of a whole
//! function, relocations and frame depths.

use frame_lowering::UnwindRow;
use ir_core::finished::Chunk;
use ir_core::target::Target;
use ir_core::{ExceptionTable, Exceptions, Frame, Relocation, RelocationKind, RelocationTarget};

use super::wasm::GivenBase;
use crate::{CodeBuilder, Place, RangeBuilder, Symbol};

/// Gives a builder the methods that set the properties of a whole function.
macro_rules! function_properties {
    ($builder:ty) => {
        /// # Alignment, unwinding and the frame base
        impl $builder {
            /// Aligns the function's first byte to `bytes`, which is a power of two. The default is
            /// 16. Only [`write_object`](crate::Module::write_object) places code: with the other
            /// writers, you do.
            pub fn set_alignment(&mut self, bytes: u32) {
                self.draft.header.align = bytes;
            }

            /// Names the function that an unwinder calls when an exception reaches this one, such
            /// as `__gxx_personality_v0`.
            ///
            /// `table` is the data that the personality reads, if it needs any: the function's
            /// *language-specific data area* (LSDA), with its landing pads. You encode it. For
            /// [`write_object`](crate::Module::write_object) the module has to
            /// [define](crate::Module::define_data) it, and with the other writers you store it.
            pub fn set_personality(&mut self, personality: Symbol, table: Option<Symbol>) {
                self.draft.header.exceptions = Some(own_exceptions(personality, table));
            }

            /// Says that the function has no caller to return to, like the entry point of a program
            /// or of a coroutine. Backtraces end with it, and so does the search for a handler.
            pub fn set_outermost(&mut self) {
                self.draft.header.is_outermost = true;
            }

            /// Names the `I32` [local](Place::wasm_local) or [global](Place::wasm_global) that
            /// points at a Wasm function's frame, `depth` bytes below the CFA. The function needs
            /// this if it has variables in its frame. With a `depth` of 0, offsets in the frame
            /// count from the base itself. Other targets take their base from the unwind rows.
            ///
            /// In a `CodeBuilder`, one instruction of the entry block must write a local, unless it
            /// is a parameter and `depth` is 0. Each instruction that writes a global must say how
            /// far it [moves the stack](crate::Instruction::move_stack). A `RangeBuilder` trusts
            /// that the base is right in each range that uses the frame.
            ///
            /// Prefer a local. A callee may move a global, so a frame that is based on one is not
            /// shown during calls.
            pub fn set_frame_base(&mut self, place: Place, depth: u32) {
                self.draft.frame_base = Some(GivenBase { place, depth });
            }
        }
    };
}
function_properties!(CodeBuilder);
function_properties!(RangeBuilder);

fn own_exceptions(personality: Symbol, table: Option<Symbol>) -> Box<Exceptions> {
    let mut exceptions = Exceptions::new(personality.0);
    exceptions.table = match table {
        Some(Symbol(table)) => ExceptionTable::At(table),
        None => ExceptionTable::Absent,
    };
    Box::new(exceptions)
}

/// A relocation whose type a client gave as the container's number for it.
pub(super) fn numbered_relocation(
    offset: u64,
    number: u32,
    symbol: Symbol,
    addend: i64,
) -> Relocation {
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
    // A client that names a frame base has given its depth too.
    if frame.base_local.is_some() || frame.base_global.is_some() {
        return;
    }
    let greatest_depth = |register| {
        let rows = rows.iter().filter(|row| row.cfa_register == register);
        rows.map(|row| row.cfa_offset.max(0) as u32).max()
    };
    frame.stack_depth = greatest_depth(target.stack_pointer).unwrap_or(0);
    frame.pointer_depth = target.frame_pointer.and_then(greatest_depth);
}
