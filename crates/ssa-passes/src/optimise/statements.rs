//! Marks where each statement of the user's code begins.
//!
//! A statement begins wherever unoptimised code passes from one line to another, which is where a
//! debugger stops in it. The mark is an instruction with an effect, so no pass moves or drops it,
//! and code generation gives it an address of its own.

use ir_core::graph::Cfg;
use ir_core::source::{FileId, PositionId, Source, SystemCode};
use ir_core::ssa::{Block, Function, Inst, Intrinsic, Opcode, Terminator};
use ir_core::{BlockId, EntityRef, SecondaryMap};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Line {
    file: FileId,
    number: u32,
    inlined_at: Option<PositionId>,
}

struct Marker<'a> {
    source: &'a Source,
    system: &'a SystemCode,
    /// The front end has said which instructions a user would stop at.
    has_atoms: bool,
}

pub(super) fn mark_statements(function: &mut Function, source: &Source, system: &SystemCode) {
    let mut insts = function.blocks.values().flat_map(|block| &block.insts);
    if function.header.entity.is_none() || insts.any(Inst::is_statement) {
        return;
    }
    let mut terminators = function.blocks.values().map(|it| it.terminator_position);
    let has_atom = |position: PositionId| source.positions[position].atom.is_some();
    let marker = Marker {
        source,
        system,
        has_atoms: terminators.any(|position| position.is_some_and(has_atom)),
    };
    let cfg = function.cfg();
    let mut terminator_lines = SecondaryMap::new();
    for &block in cfg.reverse_postorder() {
        terminator_lines[block] = marker.terminator_line(function, block);
    }
    let last_lines = marker.last_lines(function, &cfg, &terminator_lines);
    for &id in cfg.reverse_postorder() {
        let line = line_on_entry(id, &cfg, &last_lines);
        marker.mark_block(&mut function.blocks[id], line, terminator_lines[id]);
    }
}

/// The line that is running when a block begins, if all of its predecessors agree.
fn line_on_entry(
    block: BlockId,
    cfg: &Cfg,
    last_lines: &SecondaryMap<BlockId, Option<Line>>,
) -> Option<Line> {
    let (&first, others) = cfg.predecessors(block).split_first()?;
    let line = last_lines[first]?;
    let all_agree = others.iter().all(|&other| last_lines[other] == Some(line));
    all_agree.then_some(line)
}

impl Marker<'_> {
    /// The line of the user's that a position is on, if any.
    fn line(&self, position: Option<PositionId>) -> Option<Line> {
        let position = &self.source.positions[position?];
        if position.line == 0 || self.system.has_file(position.file) {
            return None;
        }
        Some(Line {
            file: position.file,
            number: position.line,
            inlined_at: position.inlined_at,
        })
    }

    fn lines<'b>(&'b self, block: &'b Block) -> impl DoubleEndedIterator<Item = Line> + 'b {
        let code = block.insts.iter().filter(|inst| !inst.is_debug());
        code.filter_map(|inst| self.line(inst.position))
    }

    /// The line of a block's terminator, if that is something to stop at.
    fn terminator_line(&self, function: &Function, id: BlockId) -> Option<Line> {
        let block = &function.blocks[id];
        let line = self.line(block.terminator_position)?;
        match block.terminator {
            Terminator::Unreachable | Terminator::Invoke => None,
            Terminator::Jump => {
                // A jump to the test of a loop leaves the stop to that test.
                let target = &function.blocks[block.edges[0].target];
                let target_line = self.lines(target).next();
                let is_own_line = target_line != Some(line);
                (is_own_line && self.is_written_jump(id, block)).then_some(line)
            }
            _ => Some(line),
        }
    }

    /// Whether a jump is one such as `break`, rather than the end of a branch of an `if`. Without
    /// atoms to tell, it counts wherever unoptimised code would have an instruction for it.
    fn is_written_jump(&self, id: BlockId, block: &Block) -> bool {
        if self.has_atoms {
            let position = block.terminator_position;
            return position.is_some_and(|at| self.source.positions[at].atom.is_some());
        }
        let falls_through = block.edges[0].target.index() == id.index() + 1;
        !falls_through || block.insts.iter().all(Inst::is_debug)
    }

    /// The line that is running when each block ends.
    fn last_lines(
        &self,
        function: &Function,
        cfg: &Cfg,
        terminator_lines: &SecondaryMap<BlockId, Option<Line>>,
    ) -> SecondaryMap<BlockId, Option<Line>> {
        let mut last_lines = SecondaryMap::new();
        for &id in cfg.reverse_postorder() {
            let last_in_code = self.lines(&function.blocks[id]).next_back();
            last_lines[id] = terminator_lines[id].or(last_in_code);
        }
        for &id in cfg.reverse_postorder() {
            if last_lines[id].is_none() {
                last_lines[id] = line_on_entry(id, cfg, &last_lines);
            }
        }
        last_lines
    }

    fn mark_block(&self, block: &mut Block, mut running: Option<Line>, last: Option<Line>) {
        let mark =
            |position| Inst::new(Opcode::Intrinsic(Intrinsic::Statement), &[], &[], position);
        let insts = std::mem::take(&mut block.insts);
        block.insts.reserve(insts.len() + 4);
        for inst in insts {
            let line = self.line(inst.position);
            if line.is_some() && line != running && !inst.is_debug() {
                block.insts.push(mark(inst.position));
                running = line;
            }
            block.insts.push(inst);
        }
        if last.is_some() && last != running && !block.insts.iter().any(Inst::is_required_tail_call)
        {
            block.insts.push(mark(block.terminator_position));
        }
    }
}
