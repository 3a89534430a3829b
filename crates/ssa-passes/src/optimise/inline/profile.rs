//! What inlining a function would cost, and whether it can be done at all.

use ir_core::ssa::{Function, Inst, Intrinsic, Opcode, Passing, TailCall, Terminator};
use ir_core::{PrimaryMap, Recipe, SlotRole, Symbol, SymbolId, ValueId};

use super::unwinding;

/// What a call counts for, beside its arguments.
const CALL_SIZE: usize = 3;

/// A mirror of up to this many bytes does not count towards the frame's size, so that keeping
/// values seldom costs an inlined call.
const MAX_FREE_MIRROR_SIZE: u64 = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Profile {
    /// About how many machine instructions it takes, apart from those for the debugger.
    pub(super) size: usize,
    /// How many instructions there are to copy.
    pub(super) weight: usize,
    /// How many bytes it adds to its caller's frame.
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
                SlotRole::Mirror if slot.size <= MAX_FREE_MIRROR_SIZE => {}
                SlotRole::Local | SlotRole::Mirror => profile.add_slot(slot.size),
                _ => return None,
            }
        }
        for &(_, passing) in &function.signature.passing {
            if let Passing::ByValue { size, .. } = passing {
                profile.add_slot(size.into());
            }
        }
        for block in function.blocks.values() {
            let mut used = block.uses(&function.values);
            if block.label.is_some() || used.any(|it| is_local_to_comdat(it, function, symbols)) {
                return None;
            }
            for inst in block.insts.iter().filter(|inst| !inst.is_debug()) {
                profile.add_inst(inst, function)?;
            }
            profile.weight += 1;
            if !matches!(block.terminator, Terminator::Jump | Terminator::Invoke) {
                profile.size += block.edges.len().saturating_sub(1);
            }
        }
        unwinding::is_transparent(function, symbols).then_some(profile)
    }

    fn add_slot(&mut self, size: u64) {
        self.frame_size = self.frame_size.saturating_add(size);
    }

    /// Counts an instruction, or returns `None` for one that cannot be inlined.
    fn add_inst(&mut self, inst: &Inst, function: &Function) -> Option<()> {
        self.weight += 1;
        self.size += match &inst.opcode {
            Opcode::Call(call) if call.returns_twice || call.tail == TailCall::Required => {
                return None;
            }
            Opcode::Call(_) => CALL_SIZE + inst.args().len() - 1,
            Opcode::Assembly(statement) if !statement.may_be_copied() => return None,
            Opcode::Assembly(statement) => statement.instruction_count(),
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

/// Whether a value is the address of something that only its own COMDAT group may refer to, such as
/// a function's coverage counters. The linker drops it if it takes the group from another object.
fn is_local_to_comdat(
    value: ValueId,
    function: &Function,
    symbols: &PrimaryMap<SymbolId, Symbol>,
) -> bool {
    let Recipe::Symbol(symbol, _) = function.values.recipe(value) else {
        return false;
    };
    let symbol = &symbols[symbol];
    symbol.comdat.is_some() && symbol.linkage.is_local()
}
