//! The allocator's answer: a location for each mention, and the moves between instructions.

use ir_core::target::Reg;

use super::hoist::EdgeBlock;
use crate::register_class::RegisterClass;
use crate::selected::Virtual;

pub(super) struct Allocation {
    /// One for each of `Selected::mentions`.
    pub(super) locations: Vec<Location>,
    /// In the order of the code. None goes from a slot to a slot.
    pub(super) moves: Vec<Move>,
    /// At most one for each branch.
    pub(super) edge_blocks: Vec<EdgeBlock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Location {
    Register(Reg),
    /// The spill slot of the web with this leader.
    Slot(Virtual),
    /// A slot that holds a value while a cycle of moves is carried out.
    CycleSlot(RegisterClass),
    /// A slot that holds a register while a move between two slots borrows it.
    BorrowSlot(RegisterClass),
}

impl Location {
    pub(super) fn register(self) -> Option<Reg> {
        match self {
            Self::Register(register) => Some(register),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    /// The instruction that the move comes before.
    pub(super) before: u32,
    pub(super) phase: Phase,
    pub(super) class: RegisterClass,
    pub(super) to: Location,
    pub(super) from: Location,
}

/// The kinds of move that come between two instructions, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// Spills a value that has just been defined.
    Spill,
    /// Takes a value that has just been defined to its home.
    Homing,
    /// Prepares for the instruction that follows.
    Operands,
}
