//! Finds the instruction that computes a branch's condition. What stands between the two is
//! suspect, because that is where LLVM puts what it hoists above the branch.

use ir_core::ValueId;
use ir_core::source::{Position, PositionId, Source};
use ir_core::ssa::{Block, Terminator};

/// How many of a block's last instructions are searched.
const MAX_DISTANCE: usize = 8;

/// A condition that is computed shortly before its branch, on the branch's line.
pub(super) struct Condition<'a> {
    /// The index of its instruction in the block.
    pub index: usize,
    pub value: ValueId,
    pub position: &'a Position,
    pub branch: &'a Position,
}

impl<'a> Condition<'a> {
    pub(super) fn of(block: &Block, source: &'a Source) -> Option<Self> {
        let Terminator::Branch(value) = block.terminator else {
            return None;
        };
        let mut last_few = block.insts.iter().enumerate().rev().take(MAX_DISTANCE);
        let (index, inst) = last_few.find(|(_, inst)| inst.results() == [value])?;
        let on_a_line = |id: PositionId| Some(&source.positions[id]).filter(|it| it.line != 0);
        let position = on_a_line(inst.position?)?;
        let branch = on_a_line(block.terminator_position?)?;
        let line = |it: &Position| (it.file, it.line, it.inlined_at);
        (line(position) == line(branch)).then_some(Self {
            index,
            value,
            position,
            branch,
        })
    }
}
