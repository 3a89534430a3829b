//! Splits live ranges so that shrink-wrapping can leave a function's fast path without a frame.
//!
//! The allocator puts a value that lives across a call in a callee-saved register from its
//! definition on. For an argument, that forces the prologue into the entry block. So if all calls
//! lie behind some later save point, code after a call reads a copy that is made at that point.
//! The *slow path* is the set of blocks that the save point dominates.
//!
//! Invariant: a copy is read only on the slow path, where its definition dominates the read.

use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::target::Reg;
use ir_core::{BlockId, EntityRef, SecondaryMap, ValueId};

use super::facts::Epoch;
use crate::order::Order;

pub(super) struct SlowPath {
    /// The save point: the block that will hold the prologue.
    pub(super) start: BlockId,
    /// For each block, by index, whether it is on the slow path.
    contains: Vec<bool>,
    /// For each block, by index, the first epoch at which a call may have been made.
    after_call: Vec<Option<Epoch>>,
    /// The register of each value's copy.
    registers: SecondaryMap<ValueId, Option<Reg>>,
    /// The copies, in the order that they were asked for.
    copies: Vec<ValueCopy>,
}

/// A copy of a value, to be made at the start of the slow path.
pub(super) struct ValueCopy {
    pub(super) value: ValueId,
    pub(super) register: Reg,
}

impl SlowPath {
    /// Returns `None` if the function makes no calls, or needs its frame from the entry block on.
    pub(super) fn of(
        function: &Function,
        order: &Order,
        is_tail_call: impl Fn(BlockId, usize) -> bool,
    ) -> Option<Self> {
        let after_first_call = |block: BlockId| {
            let insts = &function.blocks[block].insts;
            let is_call = |inst: &Inst| matches!(inst.opcode, Opcode::Call(_));
            let index = insts.iter().position(is_call)?;
            (!is_tail_call(block, index)).then(|| Epoch::after(&insts[..=index]))
        };
        let after_call: Vec<_> = function.blocks.keys().map(after_first_call).collect();

        let makes_call = |block: &BlockId| after_call[block.index()].is_some();
        let callers = order.blocks.iter().copied().filter(makes_call);
        let start = frame_lowering::save_point(&order.cfg, &order.dominators, callers)?;
        if start == BlockId::ENTRY {
            return None;
        }
        let is_dominated = |block| order.dominators.dominates(start, block);
        let mut path = Self {
            start,
            contains: function.blocks.keys().map(is_dominated).collect(),
            after_call,
            registers: SecondaryMap::new(),
            copies: Vec::new(),
        };
        path.mark_blocks_after_calls(order);
        Some(path)
    }

    /// Marks the blocks that may be entered after a call. One forward pass is enough, because a
    /// loop header is assumed to be one of them.
    fn mark_blocks_after_calls(&mut self, order: &Order) {
        for &block in &order.blocks {
            if !self.contains[block.index()] {
                continue;
            }
            let is_loop_header = order.loops.innermost(block) == Some(block);
            let mut predecessors = order.cfg.predecessors(block).iter();
            if is_loop_header || predecessors.any(|from| self.after_call[from.index()].is_some()) {
                self.after_call[block.index()] = Some(Epoch::FIRST);
            }
        }
    }

    /// The copy of `value` that an instruction in `block` at `epoch` should read, if any.
    ///
    /// A value from outside the slow path gets a copy at its first use after a call, in selection's
    /// backward order. All uses on the slow path that are selected later read that copy too.
    pub(super) fn copy_to_read(
        &mut self,
        value: ValueId,
        defined_in: BlockId,
        block: BlockId,
        epoch: Epoch,
        new_register: impl FnOnce() -> Reg,
    ) -> Option<Reg> {
        if !self.contains[block.index()] || self.contains[defined_in.index()] {
            return None;
        }
        let is_after_call = self.after_call[block.index()].is_some_and(|first| epoch >= first);
        if is_after_call && self.registers[value].is_none() {
            let register = new_register();
            self.registers[value] = Some(register);
            self.copies.push(ValueCopy { value, register });
        }
        self.registers[value]
    }

    pub(super) fn into_copies(self) -> Vec<ValueCopy> {
        self.copies
    }
}
