//! Selected instructions, with their operands in the register allocator's terms too.

use std::ops::Range;

use ir_core::allocated::{Inst, Opcode, Operand};
use ir_core::source::PositionId;
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, SecondaryMap, Type};
use regalloc2::{OperandConstraint, OperandKind, OperandPos, RegClass, VReg};
use smallvec::SmallVec;

use crate::machine::{Constraint, SCRATCH};
use crate::registers::physical;

/// Virtual registers are numbered above the real ones, with their class in the lowest bit.
const FIRST_VIRTUAL: u32 = RegSet::CAPACITY as u32;

pub(crate) fn is_virtual(register: Reg) -> bool {
    register.as_u32() >= FIRST_VIRTUAL
}

fn vreg(register: Reg) -> VReg {
    let number = register.as_u32() - FIRST_VIRTUAL;
    VReg::new(
        number as usize / 2,
        if number.is_multiple_of(2) {
            RegClass::Int
        } else {
            RegClass::Float
        },
    )
}

pub(crate) struct SelectedInst {
    pub(crate) inst: Inst,
    /// In [`Selected::constraints`]: one for each virtual register among the operands, in order.
    pub(crate) constraints: Range<u32>,
    /// What it overwrites besides its results. `None` if the allocator is not to see it: a binding, or a
    /// constant that goes straight into an argument register.
    pub(crate) clobbers: Option<RegSet>,
}

#[derive(Clone, Default)]
pub(crate) struct SelectedBlock {
    pub(crate) insts: Range<usize>,
    pub(super) params: Vec<Reg>,
    /// What its jump passes.
    pub(super) args: Vec<Reg>,
    /// Its branch tests the opposite of the SSA block's condition.
    pub(crate) swaps_edges: bool,
}

impl SelectedBlock {
    pub(crate) fn params(&self) -> impl Iterator<Item = VReg> {
        self.params.iter().copied().map(vreg)
    }

    pub(crate) fn args(&self) -> impl Iterator<Item = VReg> {
        self.args.iter().copied().map(vreg)
    }
}

/// While it is being made, `insts` is in reverse: each group is emitted forwards and then turned around.
pub(crate) struct Selected {
    pub(crate) insts: Vec<SelectedInst>,
    pub(crate) blocks: SecondaryMap<BlockId, SelectedBlock>,
    pub(crate) operands: Vec<Operand>,
    pub(crate) constraints: Vec<regalloc2::Operand>,
    pub(crate) register_count: usize,
    /// The type at which float registers have to be spilled.
    pub(crate) widest_float: Type,
    group_start: usize,
    block_start: usize,
}

impl Selected {
    pub(super) fn new(block_count: usize) -> Self {
        let (insts, operands, constraints, register_count, group_start, block_start) =
            Default::default();
        let (blocks, widest_float) = (SecondaryMap::with_capacity(block_count), Type::F64);
        Self {
            insts,
            blocks,
            operands,
            constraints,
            register_count,
            widest_float,
            group_start,
            block_start,
        }
    }

    pub(super) fn new_register(&mut self, ty: Type) -> Reg {
        if ty == Type::F128 {
            self.widest_float = ty;
        }
        self.register_count += 1;
        Reg::number(FIRST_VIRTUAL + 2 * (self.register_count as u32 - 1) + u32::from(ty.is_float()))
    }

    pub(super) fn push(
        &mut self,
        opcode: Opcode,
        ty: Type,
        position: Option<PositionId>,
        operands: &[(Operand, Constraint)],
        clobbers: Option<RegSet>,
    ) {
        let (first_operand, first_constraint) =
            (self.operands.len() as u32, self.constraints.len());
        // The allocator counts registers, and a memory operand may have none or two.
        let mut register_indices = SmallVec::<[usize; 8]>::new();
        let mut overwrites = None;
        for &(mut operand, constraint) in operands {
            if operand == SCRATCH {
                operand = Operand::Result(self.new_register(Type::I64), None);
            }
            register_indices.push(self.constraints.len() - first_constraint);
            let is_memory = matches!(operand, Operand::Memory(_));
            let kind = if matches!(operand, Operand::Result(..)) {
                OperandKind::Def
            } else {
                OperandKind::Use
            };
            let is_early = (kind == OperandKind::Use) != (constraint == Constraint::Apart);
            let time = if is_early {
                OperandPos::Early
            } else {
                OperandPos::Late
            };
            operand.for_each_register(|&mut register| {
                if !is_virtual(register) {
                    return;
                }
                let place = match constraint {
                    Constraint::Anywhere if !is_memory => OperandConstraint::Any,
                    Constraint::Fixed(real) => {
                        OperandConstraint::FixedReg(physical(real, vreg(register).class()))
                    }
                    _ => OperandConstraint::Reg,
                };
                if let Constraint::Overwrites(input) = constraint {
                    overwrites = Some((self.constraints.len(), input));
                }
                self.constraints
                    .push(regalloc2::Operand::new(vreg(register), place, kind, time));
            });
            self.operands.push(operand);
        }
        if let Some((index, input)) = overwrites {
            self.constraints[index] = regalloc2::Operand::reg_reuse_def(
                self.constraints[index].vreg(),
                register_indices[input],
            );
        }
        let inst = Inst {
            opcode,
            ty,
            position,
            operands: first_operand..self.operands.len() as u32,
        };
        self.insts.push(SelectedInst {
            inst,
            constraints: first_constraint as u32..self.constraints.len() as u32,
            clobbers,
        });
    }

    pub(super) fn end_group(&mut self) {
        self.insts[self.group_start..].reverse();
        self.group_start = self.insts.len();
    }

    pub(super) fn begin_block(&mut self) {
        self.block_start = self.insts.len();
    }

    pub(super) fn end_block(&mut self, block: BlockId) {
        self.blocks[block].insts = self.block_start..self.insts.len();
    }

    pub(super) fn finish(mut self) -> Self {
        self.insts.reverse();
        for block in self.blocks.values_mut() {
            block.insts = self.insts.len() - block.insts.end..self.insts.len() - block.insts.start;
        }
        self
    }
}
