//! Wasm keeps its frames on a shadow stack in linear memory, whose pointer is a global.
//!
//! The prologue subtracts the frame's size from that global and keeps the result, the frame's
//! lowest address, in a local. The local is never written again, so it stays right even after an
//! epilogue. A client's own code may also address its frame by a global.

use ir_core::finished::{self, Effect, Step};
use ir_core::ssa::{self, Intrinsic, Opcode};
use ir_core::{Storage, SymbolId};

use crate::{BaseLocation, FrameBase, UnwindRow};

/// The prologue and epilogue of a Wasm function. The code generator selects their instructions
/// like any others, so that they share the operand stack with the body.
///
/// The prologue is `base = __stack_pointer - depth`. If `moves_stack_pointer`, it goes on with
/// `__stack_pointer = base`, and each return is preceded by `__stack_pointer = base + depth`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WasmPrologue {
    pub depth: u32,
    /// False for a function that neither calls nor allocates. Nothing else can use the stack while
    /// that runs, so its frame may lie below the stack pointer.
    pub moves_stack_pointer: bool,
}

impl WasmPrologue {
    /// The prologue of a function whose frame is laid out, or `None` if it needs no frame.
    pub fn of(function: &ssa::Function) -> Option<Self> {
        let mut allocates = false;
        let mut takes_frame_address = false;
        let mut makes_calls = false;
        for inst in function.blocks.values().flat_map(|block| &block.insts) {
            match inst.opcode {
                Opcode::Intrinsic(Intrinsic::Allocate) => allocates = true,
                Opcode::Intrinsic(Intrinsic::FrameAddress) => takes_frame_address = true,
                Opcode::Call(_) => makes_calls = true,
                _ => {}
            }
        }
        let has_slots = !function.frame.slots.is_empty();
        if !(has_slots || allocates || takes_frame_address) {
            return None;
        }
        Some(Self {
            depth: function.frame.stack_depth,
            moves_stack_pointer: allocates || makes_calls,
        })
    }
}

/// The local or global that points at the frame. A function without a frame names the stack
/// pointer, as LLVM's do, and nothing is described relative to that.
pub(super) fn dwarf_frame_base(function: &finished::Function, rows: &[UnwindRow]) -> FrameBase {
    let frame = &function.frame;
    match (frame.base_local, frame.base_global) {
        (Some(local), _) => base_in_local(local, function, rows),
        (None, Some(global)) => base_in_global(global, function, rows),
        (None, None) => {
            FrameBase::from_offset(BaseLocation::WasmStackPointer, frame.stack_depth, None)
        }
    }
}

/// A local holds from the instruction that sets it, or from the start if the frame is there on
/// entry.
fn base_in_local(local: u32, function: &finished::Function, rows: &[UnwindRow]) -> FrameBase {
    let depth = function.frame.stack_depth;
    let mut steps = function.steps.iter();
    let start = match steps.find(|step| function.writes(step, Storage::Local(local))) {
        Some(setter) => Some(setter.code.end),
        None => is_at_depth(rows, 0, depth).then_some(0),
    };
    FrameBase::from_offset(BaseLocation::WasmLocal(local), depth, start)
}

/// A global holds where the stack has been moved by the frame's size. It does not hold at a call,
/// since a debugger would read an outer frame through the value that the callee gave it.
fn base_in_global(
    global: SymbolId,
    function: &finished::Function,
    rows: &[UnwindRow],
) -> FrameBase {
    let depth = function.frame.stack_depth;
    let is_call = |effect: &Effect| matches!(effect, Effect::Call(call) if !call.is_tail);
    let holds = |step: &&Step| {
        is_at_depth(rows, step.code.start, depth) && !function.effects_of(step).iter().any(is_call)
    };
    let steps = function.steps.iter().filter(holds);
    let ranges = steps.map(|step| step.code.clone());
    FrameBase::in_ranges(BaseLocation::WasmGlobal(global), depth, ranges)
}

/// Whether the stack pointer lies `depth` bytes below the CFA at an offset in the code.
fn is_at_depth(rows: &[UnwindRow], offset: u32, depth: u32) -> bool {
    let row = rows[..rows.partition_point(|row| row.offset <= offset)].last();
    row.is_some_and(|row| i64::from(row.cfa_offset) == i64::from(depth))
}
