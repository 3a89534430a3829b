//! Lists the *events* of each block: the points that show a line to be running.
//!
//! Most are *runs*, which are consecutive instructions of one line. The others have no code: an
//! operation that we deleted or folded, and some bindings. Those of an inlined call's parameters
//! show where that call begins, and a variable's first one is all that is left of `int count = 0;`.

use std::num::NonZeroU32;
use std::ops::Range;

use ir_core::finished::{Effect, Function, Step};
use ir_core::graph::Cfg;
use ir_core::source::{Attr, Position, Source, Tag};
use ir_core::{Binding, BlockId, Bound, Instance, MemoryEffect, SecondaryMap};

use super::lines::{LineId, Lines, are_on_one_line};
use crate::lines::is_source_call;

/// How well an instruction stands for its statement: its atom's rank, of which a lower is better.
pub(super) type Rank = u8;
pub(super) const CALL_RANK: Rank = 0;
pub(super) const FIRST_RANK: Rank = 1;
pub(super) const NO_RANK: Rank = Rank::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Run,
    /// A run that is not trusted to show its own line.
    Stray,
    /// An operation that has an atom and no instruction.
    Deleted,
    /// The binding of an inlined call's parameter. The event's line is that of the call.
    Call,
    /// The binding of a variable. The event's line is that of the declaration.
    Declaration,
    /// The same for a variable that is declared on its block's first line, as in a `for`.
    Counter,
}

/// Identifies the first instruction of a run that has a rank.
#[derive(Clone, Copy)]
pub(super) struct Signature {
    line: LineId,
    column: u32,
    /// LLVM gives each copy of a statement new atoms. A call may have none.
    group: Option<NonZeroU32>,
    step: usize,
}

impl Signature {
    /// Whether two instructions are copies of one, and not just pieces of it.
    pub(super) fn are_copies(a: Option<Self>, b: Option<Self>) -> bool {
        let Some((a, b)) = a.zip(b) else {
            return false;
        };
        let is_same_atom = a.group.is_some() && a.group == b.group;
        a.line == b.line && a.column == b.column && a.step != b.step && !is_same_atom
    }
}

pub(super) struct Event {
    pub kind: Kind,
    pub line: LineId,
    /// The innermost line that the event is trusted to show: `line`, or one that contains it.
    pub shown: LineId,
    pub position: Position,
    /// The index of its first step.
    pub step: usize,
    /// The best of its instructions' ranks.
    pub rank: Rank,
    /// The atom group of the instruction with that rank.
    pub group: Option<NonZeroU32>,
    /// An event without a rank gets that of the next run in its block.
    pub signature: Option<Signature>,
    /// The run has a store or a call.
    pub has_effect: bool,
}

impl Event {
    pub(super) fn has_code(&self) -> bool {
        matches!(self.kind, Kind::Run | Kind::Stray)
    }

    /// Adds an instruction to a run.
    fn extend(&mut self, function: &Function, index: usize, position: &Position) {
        let step = &function.steps[index];
        let is_call = is_source_call(function, step);
        let rank = match position.atom {
            _ if is_call => CALL_RANK,
            Some(atom) => atom.rank,
            None => NO_RANK,
        };
        let group = position.atom.map(|atom| atom.group);
        if self.signature.is_none() && rank != NO_RANK {
            self.signature = Some(Signature {
                line: self.line,
                column: position.column,
                group,
                step: index,
            });
        }
        if rank < self.rank {
            self.rank = rank;
            self.group = group;
        }
        self.has_effect |= is_call || writes_memory(function.effects_of(step));
    }
}

pub(super) struct Events {
    pub list: Vec<Event>,
    /// Says for each line whether it has a run that is trusted. `trust` fills this in.
    pub has_run: Vec<bool>,
    by_block: SecondaryMap<BlockId, Range<usize>>,
}

impl Events {
    pub(super) fn of(function: &Function, cfg: &Cfg, lines: &mut Lines) -> Self {
        let mut events = Self {
            list: Vec::with_capacity(function.steps.len() / 2),
            has_run: Vec::new(),
            by_block: SecondaryMap::with_capacity(function.blocks.len()),
        };
        for &block in cfg.reverse_postorder() {
            let first = events.list.len();
            events.by_block[block] = first..first;
            events.add_block(function, block, lines);
            events.by_block[block].end = events.list.len();
        }
        events
    }

    /// The indices of a block's events.
    pub(super) fn of_block(&self, block: BlockId) -> Range<usize> {
        self.by_block[block].clone()
    }

    fn add_block(&mut self, function: &Function, block: BlockId, lines: &mut Lines) {
        let first_event = self.list.len();
        let source = lines.source;
        for index in function.blocks[block].steps.clone() {
            let step = &function.steps[index];
            let previous = self.list[first_event..].last();
            if step.code.is_empty() {
                if let Some((kind, position)) = shown_by(function, step, source)
                    && previous.is_none_or(|previous| is_news(kind, &position, previous))
                {
                    self.add(kind, position, index, lines);
                }
                continue;
            }
            let position = step.position.map(|id| &source.positions[id]);
            let Some(position) = position.filter(|position| position.line != 0) else {
                continue;
            };
            let continues = previous
                .is_some_and(|it| it.kind == Kind::Run && are_on_one_line(&it.position, position));
            if !continues {
                self.add(Kind::Run, *position, index, lines);
            }
            let run = self.list.last_mut().expect("there is a run by now");
            run.extend(function, index, position);
        }
    }

    fn add(&mut self, kind: Kind, position: Position, step: usize, lines: &mut Lines) {
        let line = lines.add(&position);
        self.list.push(Event {
            kind,
            line,
            shown: line,
            position,
            step,
            signature: None,
            has_effect: false,
            rank: NO_RANK,
            group: None,
        });
    }
}

/// The index of the step that ends a block in the source.
pub(super) fn last_positioned_step(function: &Function, block: BlockId) -> Option<usize> {
    let mut steps = function.blocks[block].steps.clone();
    steps.rfind(|&index| function.steps[index].position.is_some())
}

pub(super) fn writes_memory(effects: &[Effect]) -> bool {
    let writes = |effect: &Effect| match effect {
        Effect::Memory(effect) => !matches!(effect, MemoryEffect::Load(_)),
        _ => matches!(effect, Effect::Store | Effect::Assembly(_)),
    };
    effects.iter().any(writes)
}

/// The line that a step without bytes shows to be running, if any.
fn shown_by(function: &Function, step: &Step, source: &Source) -> Option<(Kind, Position)> {
    let (kind, position) = match (step.position, function.effects_of(step)) {
        (Some(id), []) if source.positions[id].atom.is_some() => {
            (Kind::Deleted, source.positions[id])
        }
        (_, [Effect::Bind(binding)]) => shown_by_binding(binding, source)?,
        _ => return None,
    };
    (position.line != 0).then_some((kind, position))
}

fn shown_by_binding(binding: &Binding, source: &Source) -> Option<(Kind, Position)> {
    // The other bindings may stand anywhere, such as at the function's start.
    if !matches!(binding.to, Bound::Value(_) | Bound::Withheld(_)) {
        return None;
    }
    let Instance { entity, inlined_at } = binding.variable;
    let variable = &source.entities[entity];
    if variable.tag == Tag::Parameter {
        return Some((Kind::Call, source.positions[inlined_at?]));
    }
    let line = variable.unsigned(Attr::Line)?;
    let position = Position {
        file: variable.file()?,
        line: u32::try_from(line).ok()?,
        column: 0,
        scope: variable.parent?,
        inlined_at,
        atom: None,
        discriminator: 0,
    };
    let scope = &source.entities[position.scope];
    if scope.tag == Tag::Block && scope.unsigned(Attr::Line) == Some(line) {
        return Some((Kind::Counter, position));
    }
    Some((Kind::Declaration, position))
}

/// Weeds out most events without code cheaply: those that the event before makes pointless.
fn is_news(kind: Kind, position: &Position, previous: &Event) -> bool {
    let previous = &previous.position;
    let is_behind = previous.inlined_at == position.inlined_at && previous.line > position.line;
    !are_on_one_line(previous, position) && (kind == Kind::Counter || !is_behind)
}
