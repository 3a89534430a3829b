//! Collects selected instructions, and translates their constraints for regalloc2.
//!
//! Selection runs backwards, but emits the instructions for one SSA instruction, a *group*,
//! forwards. Invariant: each finished group has been reversed, so the whole list is in reverse
//! order until [`Output::finish`] turns it around.

use std::ops::Range;

use ir_core::allocated::{Inst, Opcode, Operand};
use ir_core::source::PositionId;
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, MemoryEffect, SecondaryMap, Type};
use regalloc2::{OperandConstraint, OperandKind, OperandPos, VReg};
use smallvec::SmallVec;

use crate::machine::{ConstrainedOperand, Constraint, SCRATCH};
use crate::register_class::RegisterClass;
use crate::selected::{
    Selected, SelectedBlock, SelectedInst, is_virtual, to_preg, to_vreg, virtual_register,
};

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
    pub(super) fn new(block_count: usize) -> Self {
        let selected = Selected {
            insts: Vec::new(),
            blocks: SecondaryMap::with_capacity(block_count),
            operands: Vec::new(),
            constraints: Vec::new(),
            register_count: 0,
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
        let index = self.selected.register_count;
        self.selected.register_count += 1;
        virtual_register(index, RegisterClass::of(ty))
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
        let constraints = self.push_operands(operands);
        let inst = Inst {
            opcode,
            ty,
            position,
            operands: first_operand..self.selected.operands.len() as u32,
            memory: None,
        };
        self.selected.insts.push(SelectedInst {
            inst,
            constraints,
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
            constraints: 0..0,
            clobbers: RegSet::EMPTY,
            is_hidden: true,
        });
    }

    /// Appends an instruction's operands and their constraints. Returns the range of the latter.
    fn push_operands(&mut self, operands: &[ConstrainedOperand]) -> Range<u32> {
        let first = self.selected.constraints.len();
        // The index of each operand as regalloc2 counts, which is by virtual registers. A memory
        // operand may have none or two.
        let mut regalloc_indices = SmallVec::<[usize; 8]>::new();
        let mut tie = None;
        for &constrained in operands {
            let mut operand = constrained.operand;
            if operand == SCRATCH {
                operand = Operand::Result(self.new_register(Type::I64), None);
            }
            let constraints = &mut self.selected.constraints;
            regalloc_indices.push(constraints.len() - first);
            operand.for_each_register(|&mut register| {
                if !is_virtual(register) {
                    return;
                }
                if let Constraint::TiedTo(input) = constrained.constraint {
                    let result = constraints.len();
                    tie = Some(Tie { result, input });
                }
                constraints.push(regalloc_operand(to_vreg(register), constrained));
            });
            self.selected.operands.push(operand);
        }
        if let Some(tie) = tie {
            let result = &mut self.selected.constraints[tie.result];
            *result = regalloc2::Operand::reg_reuse_def(result.vreg(), regalloc_indices[tie.input]);
        }
        first as u32..self.selected.constraints.len() as u32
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

/// A [`Constraint::TiedTo`] that is waiting for its input to be numbered.
struct Tie {
    /// An index into [`Selected::constraints`].
    result: usize,
    /// An index into the instruction's operands.
    input: usize,
}

/// Describes one virtual register of an operand to regalloc2. The caller deals with ties.
fn regalloc_operand(register: VReg, constrained: ConstrainedOperand) -> regalloc2::Operand {
    let ConstrainedOperand {
        operand,
        constraint,
    } = constrained;
    let kind = match operand {
        Operand::Result(..) => OperandKind::Def,
        _ => OperandKind::Use,
    };
    let timing = match (constraint, kind) {
        (Constraint::EarlyClobber, _) => OperandPos::Early,
        (Constraint::LateUse, _) => OperandPos::Late,
        (_, OperandKind::Use) => OperandPos::Early,
        (_, OperandKind::Def) => OperandPos::Late,
    };
    // The registers that make up an address cannot themselves be in memory.
    let is_address = matches!(operand, Operand::Memory(_));
    let allowed = match constraint {
        Constraint::RegisterOrSlot if !is_address => OperandConstraint::Any,
        Constraint::Fixed(physical) => {
            OperandConstraint::FixedReg(to_preg(physical, register.class()))
        }
        _ => OperandConstraint::Reg,
    };
    regalloc2::Operand::new(register, allowed, kind, timing)
}
