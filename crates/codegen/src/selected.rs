//! Machine instructions over virtual registers: the output of selection and the input of register
//! allocation.
//!
//! An instruction has its operands twice: as [`Operand`]s, and in regalloc2's terms. Invariant:
//! the second list has one entry for each virtual register that the first names, in the same order.

use std::ops::Range;

use ir_core::allocated::{Inst, Operand};
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, EntityRef, SecondaryMap, Type};
use regalloc2::{PReg, RegClass, VReg};

use crate::register_class::RegisterClass;

/// A function's selected instructions.
pub(crate) struct Selected {
    /// The instructions of all blocks, in the order of `Order::blocks`.
    pub(crate) insts: Vec<SelectedInst>,
    pub(crate) blocks: SecondaryMap<BlockId, SelectedBlock>,
    /// The operands of all instructions.
    pub(crate) operands: Vec<Operand>,
    /// The virtual registers among the operands, with their constraints.
    pub(crate) constraints: Vec<regalloc2::Operand>,
    /// How many virtual registers there are.
    pub(crate) register_count: usize,
    /// The type at which float registers have to be moved and spilled.
    pub(crate) widest_float: Type,
}

impl Selected {
    pub(crate) fn insts_of(&self, block: BlockId) -> &[SelectedInst] {
        &self.insts[self.blocks[block].insts.clone()]
    }

    pub(crate) fn constraints_of(&self, inst: &SelectedInst) -> &[regalloc2::Operand] {
        &self.constraints[inst.constraints.start as usize..inst.constraints.end as usize]
    }
}

pub(crate) struct SelectedInst {
    pub(crate) inst: Inst,
    /// Its range of [`Selected::constraints`].
    pub(crate) constraints: Range<u32>,
    /// The physical registers that it overwrites besides its results.
    pub(crate) clobbers: RegSet,
    /// The allocator does not see it. That is so for bindings, for labels, and for constants that
    /// go straight into an argument register.
    pub(crate) is_hidden: bool,
}

#[derive(Clone, Default)]
pub(crate) struct SelectedBlock {
    /// Its range of [`Selected::insts`].
    pub(crate) insts: Range<usize>,
    /// The virtual registers of its parameters.
    pub(crate) params: Vec<Reg>,
    /// The virtual registers that its jump passes to its successor.
    pub(crate) args: Vec<Reg>,
    /// Its branch tests the opposite of the SSA block's condition.
    pub(crate) swaps_edges: bool,
}

/// Virtual registers are numbered above the physical ones, with their class in the lowest bit.
const FIRST_VIRTUAL: u32 = RegSet::CAPACITY as u32;

/// The virtual register with this index, which counts the registers of both classes.
pub(crate) fn virtual_register(index: usize, class: RegisterClass) -> Reg {
    let class_bit = u32::from(class == RegisterClass::Float);
    Reg::number(FIRST_VIRTUAL + 2 * index as u32 + class_bit)
}

pub(crate) fn is_virtual(register: Reg) -> bool {
    register.as_u32() >= FIRST_VIRTUAL
}

/// regalloc2's name for a virtual register.
pub(crate) fn to_vreg(register: Reg) -> VReg {
    let number = register.as_u32() - FIRST_VIRTUAL;
    let class = if number.is_multiple_of(2) {
        RegClass::Int
    } else {
        RegClass::Float
    };
    VReg::new(number as usize / 2, class)
}

/// regalloc2's name for a physical register.
pub(crate) fn to_preg(register: Reg, class: RegClass) -> PReg {
    PReg::new(register.index(), class)
}

/// The inverse of [`to_preg`].
pub(crate) fn from_preg(register: PReg) -> Reg {
    Reg::new(register.hw_enc())
}

/// regalloc2's name for a set of physical registers that are all of one class.
pub(crate) fn to_preg_set(registers: RegSet, class: RegisterClass) -> regalloc2::PRegSet {
    let to_preg = |register| to_preg(register, class.into());
    registers.iter().map(to_preg).collect()
}
