//! Collects selected instructions, and lists the virtual registers that each mentions.
//!
//! Selection runs backwards, but emits the instructions for one SSA instruction, a *group*,
//! forwards. Invariant: each finished group has been reversed, so the whole list is in reverse
//! order until [`Output::finish`] turns it around.

use std::ops::Range;

use ir_core::allocated::{Inst, Opcode, Operand};
use ir_core::source::PositionId;
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, MemoryEffect, PrimaryMap, SecondaryMap, Type, ssa};
use smallvec::SmallVec;

use crate::machine::{ConstrainedOperand, Constraint, SCRATCH};
use crate::register_class::RegisterClass;
use crate::selected::{Mention, Selected, SelectedBlock, SelectedInst, Virtual};

pub(super) struct Output {
    selected: Selected,
    /// The index of the current group's first instruction.
    group_start: usize,
    /// The index of the first instruction that was emitted for the current block.
    block_start: usize,
    /// The effect of a load that the current group has taken in as an operand.
    pub(super) folded_load: Option<MemoryEffect>,
}

impl Output {
    pub(super) fn for_function(function: &ssa::Function) -> Self {
        // The tables seldom outgrow these sizes, which spares copying them.
        let blocks = function.blocks.values();
        let inst_count: usize = blocks.map(|block| block.insts.len() + 2).sum();
        let selected = Selected {
            insts: Vec::with_capacity(inst_count),
            blocks: SecondaryMap::with_capacity(function.blocks.len()),
            operands: Vec::with_capacity(2 * inst_count),
            mentions: Vec::with_capacity(inst_count),
            classes: PrimaryMap::with_capacity(inst_count),
            save_point: BlockId::ENTRY,
            widest_float: Type::F64,
        };
        Self {
            selected,
            group_start: 0,
            block_start: 0,
            folded_load: None,
        }
    }

    /// Makes a virtual register for a value of this type.
    pub(super) fn new_register(&mut self, ty: Type) -> Reg {
        if ty == Type::F128 {
            self.selected.widest_float = ty;
        }
        self.selected.classes.push(RegisterClass::of(ty)).name()
    }

    pub(super) fn set_save_point(&mut self, block: BlockId) {
        self.selected.save_point = block;
    }

    pub(super) fn block_mut(&mut self, block: BlockId) -> &mut SelectedBlock {
        &mut self.selected.blocks[block]
    }

    /// Appends an instruction, which overwrites `clobbers` besides its results.
    pub(super) fn push(
        &mut self,
        opcode: Opcode,
        ty: Type,
        position: Option<PositionId>,
        operands: &[ConstrainedOperand],
        clobbers: RegSet,
    ) {
        let first_operand = self.selected.operands.len() as u32;
        let mentions = self.push_operands(operands);
        let inst = Inst {
            opcode,
            ty,
            position,
            operands: first_operand..self.selected.operands.len() as u32,
            memory: None,
        };
        self.selected.insts.push(SelectedInst {
            inst,
            mentions,
            clobbers,
            is_hidden: false,
        });
    }

    /// Appends an instruction that the register allocator does not see.
    pub(super) fn push_hidden(
        &mut self,
        opcode: Opcode,
        ty: Type,
        position: Option<PositionId>,
        operands: &[Operand],
    ) {
        let first_operand = self.selected.operands.len() as u32;
        self.selected.operands.extend_from_slice(operands);
        let inst = Inst {
            opcode,
            ty,
            position,
            operands: first_operand..self.selected.operands.len() as u32,
            memory: None,
        };
        self.selected.insts.push(SelectedInst {
            inst,
            mentions: 0..0,
            clobbers: RegSet::EMPTY,
            is_hidden: true,
        });
    }

    /// Appends an instruction's operands and their mentions. Returns the range of the latter.
    fn push_operands(&mut self, operands: &[ConstrainedOperand]) -> Range<u32> {
        let first = self.selected.mentions.len();
        // The index of each operand's first mention. A memory operand may have none or two.
        let mut mention_indices = SmallVec::<[usize; 8]>::new();
        for &constrained in operands {
            let mut operand = constrained.operand;
            if operand == SCRATCH {
                operand = Operand::Result(self.new_register(Type::I64), None);
            }
            let constraint = match (constrained.constraint, operand) {
                // The registers that make up an address cannot themselves be in memory.
                (Constraint::RegisterOrSlot, Operand::Memory(_)) => Constraint::Register,
                (constraint, _) => constraint,
            };
            let is_result = matches!(operand, Operand::Result(..));
            let mentions = &mut self.selected.mentions;
            mention_indices.push(mentions.len() - first);
            operand.for_each_register(|&mut register| {
                mentions.extend(Virtual::named(register).map(|register| Mention {
                    register,
                    constraint,
                    is_result,
                    is_last: false,
                }));
            });
            self.selected.operands.push(operand);
        }
        for mention in &mut self.selected.mentions[first..] {
            if let Constraint::TiedTo(input) = &mut mention.constraint {
                *input = mention_indices[*input];
            }
        }
        first as u32..self.selected.mentions.len() as u32
    }

    /// Gives an effect to the current group's last instruction, unless that has one.
    pub(super) fn add_memory_effect(&mut self, effect: Option<MemoryEffect>) {
        if let Some(last) = self.selected.insts[self.group_start..].last_mut() {
            last.inst.memory = last.inst.memory.or(effect);
        }
    }

    pub(super) fn end_group(&mut self) {
        if let Some(effect) = self.folded_load.take() {
            self.add_memory_effect(Some(effect));
        }
        self.selected.insts[self.group_start..].reverse();
        self.group_start = self.selected.insts.len();
    }

    pub(super) fn begin_block(&mut self) {
        self.block_start = self.selected.insts.len();
    }

    pub(super) fn end_block(&mut self, block: BlockId) {
        self.selected.blocks[block].insts = self.block_start..self.selected.insts.len();
    }

    /// Puts the instructions in execution order.
    pub(super) fn finish(self) -> Selected {
        let mut selected = self.selected;
        selected.insts.reverse();
        let count = selected.insts.len();
        for block in selected.blocks.values_mut() {
            block.insts = count - block.insts.end..count - block.insts.start;
        }
        selected
    }
}
