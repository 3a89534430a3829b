//! Wasm keeps its frames on a shadow stack in linear memory, whose pointer is a global.
//!
//! The prologue subtracts the frame's size from that global and keeps the result, the frame's
//! lowest address, in a local. The local is never written again, so it stays right even after an
//! epilogue.

use ir_core::Storage;
use ir_core::finished::{self, Effect};
use ir_core::ssa::{self, Intrinsic, Opcode};

use crate::{BaseLocation, FrameBase};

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

/// The local that points at the frame, from the instruction that sets it. A function without a
/// frame names the stack pointer, as LLVM's do, and nothing is described relative to that.
pub(super) fn dwarf_frame_base(function: &finished::Function) -> FrameBase {
    let depth = function.frame.stack_depth;
    let Some(local) = function.frame.base_local else {
        return FrameBase::from_offset(BaseLocation::WasmStackPointer, depth, None);
    };
    let sets_base = |effect: &Effect| match effect {
        Effect::Copy { to: place, .. } | Effect::Define { place, .. } => {
            place.storage == Storage::Local(local)
        }
        _ => false,
    };
    let mut steps = function.steps.iter();
    let setter = steps.find(|step| function.effects_of(step).iter().any(sets_base));
    let start = setter.map(|step| step.code.end);
    FrameBase::from_offset(BaseLocation::WasmLocal(local), depth, start)
}
