//! Finds how far the source visibly has no room for a deleted assignment.
//!
//! Memory is right just after it was last used. It stays so while each line of code is *complete*,
//! and is followed by the very next line. A line is complete if it has a store or a call without a
//! result: that is what the statement was for. A line that only computes something may have
//! assigned it.
//!
//! This is evidence and not proof, since one statement can have two effects.

use ir_core::BlockId;
use ir_core::source::{Attr, FileId, Position, PositionId, Source};
use ir_core::ssa::{Function, Inst, Opcode, Terminator};

use crate::debug::notes::Point;

/// If a line's code begins to the right of this column, a statement may have stood before it.
const MAX_FIRST_COLUMN: u32 = 12;

/// How many instructions are looked at.
const MAX_INSTRUCTIONS: usize = 64;

/// A line of the source, up to which the memory is known to be right.
pub(super) struct Line {
    file: FileId,
    inlined_at: Option<PositionId>,
    number: u32,
    /// The column of its latest effect. One further to the right is of another statement.
    column: Option<u32>,
    is_complete: bool,
}

impl Line {
    fn new(position: &Position, is_complete: bool) -> Self {
        Self {
            file: position.file,
            inlined_at: position.inlined_at,
            number: position.line,
            column: Some(position.column),
            is_complete,
        }
    }

    /// How many lines further on a position is, in the same copy of the same function.
    fn distance_to(&self, position: &Position) -> Option<u32> {
        let is_comparable = position.file == self.file && position.inlined_at == self.inlined_at;
        position
            .line
            .checked_sub(self.number)
            .filter(|_| is_comparable)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    pub function: &'a Function,
    pub source: &'a Source,
}

impl<'a> Lines<'a> {
    /// The line on which the function's body opens.
    pub(super) fn at_entry(self) -> Option<Line> {
        let entity = &self.source.entities[self.function.header.entity?];
        Some(Line {
            file: entity.file()?,
            inlined_at: None,
            number: entity.unsigned(Attr::BodyLine)?.try_into().ok()?,
            column: None,
            is_complete: true,
        })
    }

    /// The line of the instruction before a point.
    pub(super) fn before(self, point: Point) -> Option<Line> {
        let index = point.index.checked_sub(1)?;
        let inst = &self.function.blocks[point.block].insts[index as usize];
        Some(Line::new(
            self.position(inst.position)?,
            completes_line(inst),
        ))
    }

    /// The line of a block's terminator.
    pub(super) fn at_exit(self, block: BlockId) -> Option<Line> {
        let position = self.position(self.function.blocks[block].terminator_position)?;
        Some(Line::new(position, true))
    }

    /// The point in the same block at which an assignment may first be missing, for memory that is
    /// right at `start`. There is none if the function ends before that.
    pub(super) fn first_doubt(self, start: Point, line: Option<Line>) -> Option<Point> {
        let Some(mut line) = line else {
            return Some(start);
        };
        let block = &self.function.blocks[start.block];
        let mut point = start;
        let mut rest = &block.insts[start.index as usize..];
        while let [inst, later @ ..] = rest {
            let is_too_far = (point.index - start.index) as usize == MAX_INSTRUCTIONS;
            if is_too_far || !self.pass(&mut line, inst, later) {
                return Some(point);
            }
            point.index += 1;
            rest = later;
        }
        let is_exit = matches!(
            block.terminator,
            Terminator::Return(_) | Terminator::Unreachable
        );
        let position = self.position(block.terminator_position);
        let is_right = is_exit && position.is_none_or(|it| self.reach(&mut line, it, &[]));
        (!is_right).then_some(point)
    }

    /// Moves `line` past an instruction. Returns whether the memory is still right there.
    fn pass(self, line: &mut Line, inst: &Inst, later: &[Inst]) -> bool {
        let Some(position) = self.position(inst.position) else {
            return true;
        };
        if !self.reach(line, position, later) {
            return false;
        }
        if !matches!(inst.opcode, Opcode::Call(_) | Opcode::Store(_)) {
            return true;
        }
        let is_same_statement = line.column.is_none_or(|column| position.column <= column);
        *line = Line::new(position, completes_line(inst));
        is_same_statement
    }

    /// Moves `line` to that of a position, if no statement can lie between them.
    fn reach(self, line: &mut Line, position: &Position, later: &[Inst]) -> bool {
        match line.distance_to(position) {
            Some(0) => true,
            Some(1) if line.is_complete => {
                line.number += 1;
                line.column = None;
                line.is_complete = false;
                let later = later.iter().take(MAX_INSTRUCTIONS);
                let positions = later.filter_map(|inst| self.position(inst.position));
                let mut on_line = positions.filter(|it| line.distance_to(it) == Some(0));
                let is_leftmost = |it: &Position| it.column <= MAX_FIRST_COLUMN;
                is_leftmost(position) || on_line.any(is_leftmost)
            }
            _ => false,
        }
    }

    /// The position, unless it belongs to no line.
    fn position(self, id: Option<PositionId>) -> Option<&'a Position> {
        Some(&self.source.positions[id?]).filter(|position| position.line != 0)
    }
}

fn completes_line(inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::Call(_) | Opcode::Store(_)) && inst.results().is_empty()
}
