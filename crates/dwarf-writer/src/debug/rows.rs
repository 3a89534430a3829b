//! One function's rows of the line table, and which of them are *statements*: the places where a debugger
//! stops when it steps or breaks on a line.
//!
//! Invariant: only a step with a position of its own, on a line other than 0, begins a statement. So spills
//! and the moves on edges never make `next` jump about.

use std::collections::hash_map::Entry;

use ir_core::finished::{Effect, Function, Step};
use ir_core::graph::Cfg;
use ir_core::source::{Attr, EntityId, FileId, Position, Source, Tag};
use ir_core::{BlockId, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Line {
    /// `None` for the unit's own file.
    pub file: Option<FileId>,
    pub number: u32,
}

impl Line {
    fn of(position: &Position) -> Self {
        Self {
            file: Some(position.file),
            number: position.line,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub offset: u32,
    pub line: Line,
    pub column: u32,
    pub is_statement: bool,
    pub is_prologue_end: bool,
}

/// A function without debug information has none.
pub(crate) fn line_rows(source: &Source, function: &crate::Function) -> Vec<Row> {
    let (Some(debug), Some(entity)) = (&function.debug, function.code.header.entity) else {
        return Vec::new();
    };
    let (function, entity) = (&function.code, &source.entities[entity]);
    let number = entity
        .unsigned(Attr::BodyLine)
        .or(entity.unsigned(Attr::Line))
        .unwrap_or(0) as u32;
    let opening = Line {
        file: entity.file(),
        number,
    };
    let stepping = Stepping {
        source,
        function,
        cfg: function.cfg(),
    };
    let exits = stepping.exit_lines(opening);
    let mut statements = vec![false; function.steps.len()];
    stepping.mark_line_changes(opening, &exits, &mut statements);
    stepping.mark_key_steps(&mut statements);
    let prologue_end = stepping.prologue_end();

    let (is_statement, is_prologue_end) = (number != 0, prologue_end.is_none());
    let mut rows = vec![Row {
        offset: 0,
        line: opening,
        column: 0,
        is_statement,
        is_prologue_end,
    }];
    for block in function.blocks.keys() {
        for (count, (index, step)) in stepping.instructions(block).enumerate() {
            let position = debug.scopes.positions[index].map(|id| &source.positions[id]);
            let (line, column) = position.map_or((opening, 0), |position| {
                (Line::of(position), position.column)
            });
            let is_prologue_end = prologue_end == Some(index);
            let is_statement = statements[index] || is_prologue_end;
            let last = rows[rows.len() - 1];
            let is_same = if line.number == 0 {
                last.line.number == 0
            } else {
                (last.line, last.column) == (line, column)
            };
            // Landing in the middle of a row, gdb takes its line as begun, and would step over its statement.
            let is_landing = count == 0
                && line.number != 0
                && stepping.is_reached_from_another(block, line, &exits);
            if is_statement || !is_same || is_landing {
                let column = if line.number == 0 { 0 } else { column };
                rows.push(Row {
                    offset: step.code.start,
                    line,
                    column,
                    is_statement,
                    is_prologue_end,
                });
            }
        }
    }
    rows
}

/// For each block, the line that was last begun when it ends, if all paths agree.
type ExitLines = SecondaryMap<BlockId, Option<Line>>;

struct Stepping<'a> {
    source: &'a Source,
    function: &'a Function,
    cfg: Cfg,
}

impl<'a> Stepping<'a> {
    /// The steps of a block that take bytes, with their indices.
    fn instructions(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a Step)> + use<'a> {
        let steps = self.function.blocks[block]
            .steps
            .clone()
            .zip(self.function.steps_of(block));
        steps.filter(|(_, step)| !step.code.is_empty())
    }

    /// Those that may begin a statement, with their positions.
    fn candidates(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a Position)> + use<'a> {
        let positions = &self.source.positions;
        let own = self
            .instructions(block)
            .filter_map(move |(index, step)| Some((index, &positions[step.position?])));
        own.filter(|(_, position)| position.line != 0)
    }

    fn exit_lines(&self, opening: Line) -> ExitLines {
        let mut exits = ExitLines::new();
        for &block in self.cfg.reverse_postorder() {
            exits[block] = match (
                self.candidates(block).next_back(),
                self.cfg.predecessors(block),
            ) {
                (Some((_, position)), _) => Some(Line::of(position)),
                (None, []) => Some(opening),
                (None, [first, rest @ ..]) => {
                    exits[*first].filter(|_| rest.iter().all(|&b| exits[b] == exits[*first]))
                }
            };
        }
        exits
    }

    fn is_reached_from_another(&self, block: BlockId, line: Line, exits: &ExitLines) -> bool {
        self.cfg
            .predecessors(block)
            .iter()
            .any(|&before| exits[before] != Some(line))
    }

    /// Gives a test of whether a position's own function marks its statements with atoms.
    fn atom_test(&self) -> impl FnMut(&Position) -> bool + use<'a> {
        let entities = &self.source.entities;
        let mut latest: Option<(EntityId, bool)> = None;
        move |position| {
            let known = latest.filter(|&(scope, _)| scope == position.scope);
            let (_, has_atoms) = *latest.insert(known.unwrap_or_else(|| {
                let mut outwards =
                    std::iter::successors(Some(position.scope), |&scope| entities[scope].parent);
                let function = outwards.find(|&scope| entities[scope].tag != Tag::Block);
                (
                    position.scope,
                    function.is_some_and(|function| entities[function].has(Attr::HasAtoms)),
                )
            }));
            has_atoms
        }
    }

    /// Without atoms, a statement begins wherever the line changes, in the code's order or along an edge.
    fn mark_line_changes(&self, opening: Line, exits: &ExitLines, statements: &mut [bool]) {
        let (mut latest, mut has_atoms) = (opening, self.atom_test());
        for block in self.function.blocks.keys() {
            for (count, (index, position)) in self.candidates(block).enumerate() {
                let line = Line::of(position);
                let is_new = line != latest
                    || count == 0 && self.is_reached_from_another(block, line, exits);
                statements[index] = is_new && !has_atoms(position);
                latest = line;
            }
        }
    }

    /// With atoms, each call and each group's best steps are *key*. A key step's statement begins with the run
    /// of its line that leads up to it, so that a stop comes before its operands are computed.
    fn mark_key_steps(&self, statements: &mut [bool]) {
        let (is_best, mut has_atoms) = (self.best_of_groups(), self.atom_test());
        for block in self.function.blocks.keys() {
            let (mut run, mut latest_key): (Option<(usize, Line)>, _) = (None, None);
            for (index, position) in self.candidates(block) {
                let step = &self.function.steps[index];
                let is_call = self.is_call(step);
                // The steps that finish a key instruction, such as by moving a call's result, begin nothing new.
                if latest_key == step.position && !is_call {
                    continue;
                }
                let line = Line::of(position);
                let (start, _) = *run.insert(
                    run.filter(|&(_, other)| other == line)
                        .unwrap_or((index, line)),
                );
                latest_key = None;
                if (is_call || is_best[index]) && has_atoms(position) {
                    statements[start] = true;
                    (run, latest_key) = (None, step.position);
                }
            }
        }
    }

    /// Marks the steps of each group's best rank: the last of them in each block.
    fn best_of_groups(&self) -> Vec<bool> {
        let mut groups = FxHashMap::<_, (u8, SmallVec<[(BlockId, usize); 1]>)>::default();
        for block in self.function.blocks.keys() {
            for (index, position) in self.candidates(block) {
                let Some(atom) = position.atom else { continue };
                let (rank, steps) = match groups.entry((position.inlined_at, atom.group)) {
                    Entry::Occupied(entry) if entry.get().0 < atom.rank => continue,
                    entry => entry.or_insert((atom.rank, SmallVec::new())),
                };
                if atom.rank < std::mem::replace(rank, atom.rank) {
                    steps.clear();
                } else if steps.last().is_some_and(|&(other, _)| other == block) {
                    steps.pop();
                }
                steps.push((block, index));
            }
        }
        let mut is_best = vec![false; self.function.steps.len()];
        groups
            .values()
            .flat_map(|(_, steps)| steps)
            .for_each(|&(_, index)| is_best[index] = true);
        is_best
    }

    fn is_call(&self, step: &Step) -> bool {
        self.function
            .effects_of(step)
            .iter()
            .any(|effect| matches!(effect, Effect::Call(call) if !call.is_frame_setup))
    }

    /// The first step with a line in the code that runs exactly once on entry.
    fn prologue_end(&self) -> Option<usize> {
        let mut straight = std::iter::successors(Some(BlockId::ENTRY), |&block| {
            match *self.cfg.successors(block) {
                [next] if self.cfg.predecessors(next).len() == 1 => Some(next),
                _ => None,
            }
        });
        straight
            .find_map(|block| self.candidates(block).next())
            .map(|(index, _)| index)
    }
}
