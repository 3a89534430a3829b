//! What inlining a function would cost, and whether it can be done at all.

use ir_core::ssa::{Function, Inst, Intrinsic, Opcode, TailCall, Terminator};
use ir_core::{PrimaryMap, Recipe, SlotRole, Symbol, SymbolId};

use super::unwinding;

/// What a call counts for, beside its arguments.
const CALL_SIZE: usize = 3;

#[derive(Clone, Copy, Default)]
pub(super) struct Profile {
    /// About how many machine instructions it takes, apart from those for the debugger.
    pub(super) size: usize,
    /// How many instructions there are to copy.
    pub(super) weight: usize,
    pub(super) frame_size: u64,
    pub(super) has_statements: bool,
    /// It allocates as it runs or asks about its frame, which inlining would change.
    pub(super) needs_own_frame: bool,
}

impl Profile {
    /// `None` for a function that cannot be inlined.
    pub(super) fn of(function: &Function, symbols: &PrimaryMap<SymbolId, Symbol>) -> Option<Self> {
        let mut profile = Self::default();
        for slot in function.frame.slots.values() {
            match slot.role {
                SlotRole::Local => profile.frame_size += slot.size,
                SlotRole::Mirror => {}
                _ => return None,
            }
        }
        for block in function.blocks.values() {
            if block.label.is_some() {
                return None;
            }
            for inst in block.insts.iter().filter(|inst| !inst.is_debug()) {
                profile.add(inst, function)?;
            }
            profile.weight += 1;
            if !matches!(block.terminator, Terminator::Jump | Terminator::Invoke) {
                profile.size += block.edges.len().saturating_sub(1);
            }
        }
        unwinding::is_transparent(function, symbols).then_some(profile)
    }

    fn add(&mut self, inst: &Inst, function: &Function) -> Option<()> {
        self.weight += 1;
        self.size += match &inst.opcode {
            Opcode::Call(call) if call.returns_twice || call.tail == TailCall::Required => {
                return None;
            }
            Opcode::Call(_) => CALL_SIZE + inst.args().len() - 1,
            Opcode::Intrinsic(Intrinsic::Statement) => {
                self.has_statements = true;
                0
            }
            Opcode::Intrinsic(
                Intrinsic::Allocate | Intrinsic::FrameAddress | Intrinsic::ReturnAddress,
            ) => {
                self.needs_own_frame = true;
                1
            }
            Opcode::Store(_) => match function.values.recipe(inst.args()[1]) {
                Recipe::Slot(slot, _) if function.frame.slots[slot].role == SlotRole::Mirror => 0,
                _ => 1,
            },
            _ => 1,
        };
        Some(())
    }
}
