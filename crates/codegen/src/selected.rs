//! Machine instructions over virtual registers: the output of selection and the input of register
//! allocation.
//!
//! An instruction has its operands twice: as [`Operand`]s, and as the [`Mention`]s that the
//! allocator reads. Invariant: there is one mention for each virtual register that the operands
//! name, in the same order.

use std::ops::Range;

use ir_core::allocated::{Inst, Operand};
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, PrimaryMap, SecondaryMap, Type};

use crate::machine::Constraint;
use crate::register_class::RegisterClass;

/// A function's selected instructions.
pub(crate) struct Selected {
    /// The instructions of all blocks, in the order of `Order::blocks`.
    pub(crate) insts: Vec<SelectedInst>,
    pub(crate) blocks: SecondaryMap<BlockId, SelectedBlock>,
    /// The operands of all instructions.
    pub(crate) operands: Vec<Operand>,
    /// The virtual registers among the operands, with their constraints.
    pub(crate) mentions: Vec<Mention>,
    pub(crate) classes: PrimaryMap<Virtual, RegisterClass>,
    /// The block that dominates all calls, and so will hold the prologue.
    pub(crate) save_point: BlockId,
    /// The type at which float registers have to be moved and spilled.
    pub(crate) widest_float: Type,
}

impl Selected {
    pub(crate) fn insts_of(&self, block: BlockId) -> &[SelectedInst] {
        &self.insts[self.blocks[block].insts.clone()]
    }
}

pub(crate) struct SelectedInst {
    pub(crate) inst: Inst,
    /// Its range of [`Selected::mentions`].
    pub(crate) mentions: Range<u32>,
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

/// One occurrence of a virtual register among an instruction's operands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mention {
    pub(crate) register: Virtual,
    /// A tie counts the instruction's mentions, and not its operands.
    pub(crate) constraint: Constraint,
    pub(crate) is_result: bool,
    /// The register is dead after the instruction. Liveness analysis sets this.
    pub(crate) is_last: bool,
}

/// A virtual register. It is written by one instruction, or is the parameter of one block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Virtual(u32);
cranelift_entity::entity_impl!(Virtual, "v");

impl Virtual {
    /// Operands number the virtual registers above the physical ones.
    const FIRST: u32 = RegSet::CAPACITY as u32;

    /// The virtual register that an operand names, or `None` if it names a physical one.
    pub(crate) fn named(register: Reg) -> Option<Self> {
        register.as_u32().checked_sub(Self::FIRST).map(Self)
    }

    /// The name by which operands refer to it.
    pub(crate) fn name(self) -> Reg {
        Reg::number(Self::FIRST + self.0)
    }
}
