//! The steps of a function as a debugger meets them: which have a line, and in what order.
//!
//! One small forward analysis finds each block's *exit line*: the line that was begun last when
//! the block ends. Its state is that line, or `None` if it is not known. The meet keeps a line
//! only if all predecessors agree. It visits each block once, in reverse postorder, and a
//! predecessor that comes later counts as unknown.

use ir_core::finished::{Function, Step};
use ir_core::graph::Cfg;
use ir_core::source::{FileId, Position, Source};
use ir_core::{BlockId, SecondaryMap};

/// A line of a file. The number 0 means that code belongs to no line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Line {
    /// `None` stands for the unit's own file.
    pub file: Option<FileId>,
    pub number: u32,
}

impl Line {
    pub(super) fn of(position: &Position) -> Self {
        Self {
            file: Some(position.file),
            number: position.line,
        }
    }
}

/// A step that may begin a statement: it has bytes, and a position of its own on some line.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    /// Its index among the function's steps.
    pub index: usize,
    pub position: &'a Position,
}

/// A function's steps, with its control flow and the exit line of each block.
pub(super) struct Steps<'a> {
    pub source: &'a Source,
    pub function: &'a Function,
    /// The line on which the function's body opens.
    pub opening_line: Line,
    cfg: Cfg,
    exit_lines: SecondaryMap<BlockId, Option<Line>>,
}

impl<'a> Steps<'a> {
    pub(super) fn new(source: &'a Source, function: &'a Function, opening_line: Line) -> Self {
        let mut steps = Self {
            source,
            function,
            opening_line,
            cfg: function.cfg(),
            exit_lines: SecondaryMap::new(),
        };
        for &block in steps.cfg.reverse_postorder() {
            steps.exit_lines[block] = steps.exit_line(block);
        }
        steps
    }

    /// The transfer function: a block's own last line, or else the meet of its predecessors'.
    fn exit_line(&self, block: BlockId) -> Option<Line> {
        if let Some(last) = self.candidates(block).next_back() {
            return Some(Line::of(last.position));
        }
        let Some(&first) = self.cfg.predecessors(block).first() else {
            return Some(self.opening_line);
        };
        let line = self.exit_lines[first]?;
        (!self.is_reached_from_other_line(block, line)).then_some(line)
    }

    /// The steps of a block that have bytes, each with its index among the function's steps.
    pub(super) fn instructions(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a Step)> + use<'a> {
        let indices = self.function.blocks[block].steps.clone();
        let steps = indices.zip(self.function.steps_of(block));
        steps.filter(|(_, step)| !step.code.is_empty())
    }

    /// The steps of a block that may begin a statement, in order.
    pub(super) fn candidates(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = Candidate<'a>> + use<'a> {
        let positions = &self.source.positions;
        self.instructions(block).filter_map(move |(index, step)| {
            let position = &positions[step.position?];
            (position.line != 0).then_some(Candidate { index, position })
        })
    }

    /// Whether some edge may lead to a block while the debugger is on a line other than `line`.
    pub(super) fn is_reached_from_other_line(&self, block: BlockId, line: Line) -> bool {
        let mut predecessors = self.cfg.predecessors(block).iter();
        predecessors.any(|&before| self.exit_lines[before] != Some(line))
    }

    /// The index of the step at which a breakpoint on the function is to stop. That is the first
    /// step with a line or a statement in the code that runs exactly once on entry.
    pub(super) fn prologue_end(&self, is_statement: &[bool]) -> Option<usize> {
        // This ends: a block on a cycle that the entry leads to would have a second predecessor.
        let mut block = BlockId::ENTRY;
        loop {
            let with_line = self.candidates(block).next().map(|first| first.index);
            let mut indices = self.function.blocks[block].steps.clone();
            let first = indices.find(|&index| is_statement[index] || with_line == Some(index));
            if first.is_some() {
                return first;
            }
            block = match *self.cfg.successors(block) {
                [next] if self.cfg.predecessors(next).len() == 1 => next,
                _ => return None,
            };
        }
    }
}
