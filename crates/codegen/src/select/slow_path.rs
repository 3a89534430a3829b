//! Helps the register allocator to leave a function's fast path without a frame.
//!
//! The allocator puts a value that lives across a call in a preserved register from its very definition,
//! which for an argument means a prologue in the entry block. So where the calls lie behind some later save
//! point, code after a call reads a copy that is made at that point.

use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::target::Reg;
use ir_core::{BlockId, EntityRef, SecondaryMap, ValueId};

use super::facts::has_effect;
use crate::order::Order;

pub(super) struct SlowPath {
    pub(super) start: BlockId,
    /// For each block on the slow path, the first epoch at which a call may have been made.
    calls_end: Vec<Option<u32>>,
    is_member: Vec<bool>,
    copies: SecondaryMap<ValueId, Option<Reg>>,
    /// The values that have copies, in the order that they got them.
    pub(super) copied: Vec<(ValueId, Reg)>,
}

impl SlowPath {
    pub(super) fn of(
        function: &Function,
        order: &Order,
        is_tail_call: impl Fn(BlockId, usize) -> bool,
    ) -> Option<Self> {
        let first_call = |block: BlockId| {
            let insts = &function.blocks[block].insts;
            let index = insts
                .iter()
                .position(|inst: &Inst| matches!(inst.opcode, Opcode::Call(_)))?;
            (!is_tail_call(block, index)).then(|| {
                insts[..=index]
                    .iter()
                    .filter(|inst| has_effect(inst))
                    .count() as u32
            })
        };
        let mut calls_end: Vec<_> = function.blocks.keys().map(first_call).collect();
        let callers = order
            .blocks
            .iter()
            .copied()
            .filter(|block| calls_end[block.index()].is_some());
        let start = frame_lowering::save_point(&order.cfg, &order.dominators, callers)
            .filter(|&start| start != BlockId::ENTRY)?;
        let is_member: Vec<_> = function
            .blocks
            .keys()
            .map(|block| order.dominators.dominates(start, block))
            .collect();
        for &block in order.blocks.iter().filter(|block| is_member[block.index()]) {
            let follows_call = |from: &BlockId| {
                calls_end[from.index()].is_some() || order.loops.innermost(block) == Some(block)
            };
            if order.cfg.predecessors(block).iter().any(follows_call) {
                calls_end[block.index()] = Some(0);
            }
        }
        Some(Self {
            start,
            calls_end,
            is_member,
            copies: SecondaryMap::new(),
            copied: Vec::new(),
        })
    }

    /// The register from which an instruction should read a value defined in `home`, if not its own.
    pub(super) fn copy(
        &mut self,
        value: ValueId,
        home: BlockId,
        (block, epoch): (BlockId, u32),
        new: impl FnOnce() -> Reg,
    ) -> Option<Reg> {
        if !self.is_member[block.index()] || self.is_member[home.index()] {
            return None;
        }
        if self.copies[value].is_none()
            && self.calls_end[block.index()].is_some_and(|end| epoch >= end)
        {
            let register = new();
            self.copies[value] = Some(register);
            self.copied.push((value, register));
        }
        self.copies[value]
    }
}
