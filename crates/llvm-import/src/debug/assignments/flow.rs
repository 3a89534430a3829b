//! Follows each part of a variable through its events, along every path.
//!
//! A binding is made only at an event, and is right on all paths that lead there. Where paths meet with
//! different bindings, whoever reads them decides what is left.

use ir_core::graph::{Assignment, Dominators, Lists, Reach, Reaching};
use ir_core::ssa::{Function, Opcode};
use ir_core::{Binding, Bound, EntityRef, ValueId};

use crate::debug::records::Point;

#[derive(Clone, Copy, PartialEq, Eq)]
struct RunId(u32);
cranelift_entity::entity_impl!(RunId);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    /// The variable comes into being, with whatever its home holds.
    Allocated(ValueId),
    /// A store and its marker, together.
    Assigned { value: Bound, home: ValueId },
    /// A marker away from its store.
    Marked {
        id: u32,
        value: Bound,
        home: Option<ValueId>,
    },
    /// A store away from its marker.
    Stored { id: u32, home: Option<ValueId> },
    /// A `#dbg_value`.
    Described(Bound),
    /// The home got the variable's next value, from something that has no marker.
    Written(ValueId),
    /// The home may have been written.
    Disturbed,
}

use Change::*;

impl Change {
    pub(super) fn home(self) -> Option<ValueId> {
        match self {
            Allocated(home) | Assigned { home, .. } | Written(home) => Some(home),
            Marked { home, .. } | Stored { home, .. } => home,
            Described(_) | Disturbed => None,
        }
    }

    /// Whether the part may be shown by a value that this gives it. One that is also stored is shown only if
    /// some later store runs ahead of its marker, which `is_recalled` says.
    pub(super) fn gives_value(self, is_recalled: bool) -> bool {
        match self {
            Marked { value, .. } | Described(value) => value != Bound::Unknown,
            Assigned { .. } => is_recalled,
            _ => false,
        }
    }

    pub(super) fn replaces_value(self) -> bool {
        !matches!(self, Stored { .. })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Event {
    pub point: Point,
    pub change: Change,
}

/// Sorts a part's events, joins each store with a marker right after it, and drops what adds nothing.
pub(super) fn order(events: &mut Vec<Event>) {
    // What an instruction did comes before the records that follow it.
    events.sort_by_key(|event| {
        (
            event.point,
            !matches!(event.change, Stored { .. } | Written(_) | Disturbed),
        )
    });
    events.dedup();
    events.dedup_by(|next, kept| match (kept.change, next.change) {
        (
            Stored { id: stored, .. },
            Marked {
                id,
                value,
                home: Some(home),
            },
        ) if stored == id && kept.point == next.point => {
            kept.change = Assigned { value, home };
            true
        }
        (Disturbed | Written(_), Disturbed) => kept.point.block == next.point.block,
        _ => false,
    });
}

/// What holds on every path. An `Option` is `None` if there is no such thing or the paths disagree.
#[derive(Clone, Copy, PartialEq, Eq)]
struct State {
    bound: Option<Bound>,
    /// The value that the source last assigned.
    value: Bound,
    /// The store that has run ahead of its marker.
    early_store: Option<u32>,
    /// The last marker, if its store has not run yet.
    owed_store: Option<u32>,
}

impl State {
    const UNKNOWN: Self = Self::just(Bound::Unknown, Bound::Unknown);

    const fn just(bound: Bound, value: Bound) -> Self {
        Self {
            bound: Some(bound),
            value,
            early_store: None,
            owed_store: None,
        }
    }

    fn meet(self, other: Self) -> Self {
        Self {
            bound: self.bound.filter(|_| self.bound == other.bound),
            value: if self.value == other.value {
                self.value
            } else {
                Bound::Unknown
            },
            early_store: self
                .early_store
                .filter(|_| self.early_store == other.early_store),
            owed_store: self
                .owed_store
                .filter(|_| self.owed_store == other.owed_store),
        }
    }

    fn after(self, change: Change) -> Self {
        match change {
            Allocated(home) => Self::just(Bound::Memory(home), Bound::Unknown),
            Assigned { value, home } => Self::just(Bound::Memory(home), value),
            Described(memory @ Bound::Memory(_)) => Self::just(memory, Bound::Unknown),
            Described(value) => Self {
                early_store: self.early_store,
                ..Self::just(value, value)
            },
            Marked {
                id,
                value,
                home: Some(home),
            } if self.early_store == Some(id) => Self::just(Bound::Memory(home), value),
            Marked { id, value, .. } => Self {
                bound: Some(value),
                value,
                owed_store: Some(id),
                ..self
            },
            Stored {
                id,
                home: Some(home),
            } if self.owed_store == Some(id) => Self::just(Bound::Memory(home), self.value),
            Stored { id, .. } => Self {
                bound: Some(self.value),
                early_store: Some(id),
                ..self
            },
            Written(home) if self.early_store.is_none() => {
                Self::just(Bound::Memory(home), Bound::Unknown)
            }
            Written(_) | Disturbed => {
                let at_home = self.bound.filter(|bound| matches!(bound, Bound::Memory(_)));
                Self {
                    bound: at_home.or(Some(Bound::Unknown)),
                    value: Bound::Unknown,
                    ..self
                }
            }
        }
    }
}

/// Adds a binding wherever an event changes what a part is. Each part comes as a binding to fill in.
pub(super) fn solve(
    function: &Function,
    parts: &[(Binding, Vec<Event>)],
    added: &mut Vec<(Point, Opcode)>,
) {
    if parts.is_empty() {
        return;
    }
    let cfg = function.cfg();
    // A *run* is the events of one part in one block. Runs are numbered from 1, and 0 is the function's start.
    let runs = parts.iter().enumerate().flat_map(|(part, (_, events))| {
        events
            .chunk_by(|a, b| a.point.block == b.point.block)
            .map(move |run| (part, run[0].point.block, run))
    });
    let mut runs: Vec<_> = runs
        .filter(|&(_, block, _)| cfg.is_reachable(block))
        .collect();
    runs.sort_by_key(|&(_, block, _)| cfg.rank(block));
    let assignment = |key, run| Assignment {
        key,
        value: Some(RunId(run)),
    };
    let starts = (0..parts.len()).map(|part| (0, assignment(part, 0)));
    let numbered = (1..)
        .zip(&runs)
        .map(|(number, &(part, block, _))| (block.index(), assignment(part, number)));
    let assignments = Lists::grouped(cfg.block_count(), starts.chain(numbered));
    let reaching = Reaching::new(&cfg, &Dominators::new(&cfg), parts.len(), &assignments);
    let inputs: Vec<Reach<RunId>> = runs
        .iter()
        .map(|&(part, block, _)| reaching.at_entry(block, part))
        .collect();

    let mut states = States {
        runs: vec![None; runs.len() + 1],
        joins: vec![None; reaching.join_limit()],
    };
    states.runs[0] = Some(State::UNKNOWN);
    // A join only ever loses knowledge, so this ends.
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let (mut joins, mut next) = (reaching.joins().peekable(), 0);
        for &block in cfg.reverse_postorder() {
            while let Some((index, join)) = joins.next_if(|(_, join)| join.block == block) {
                let brought = join.incoming.iter().filter_map(|&reach| states.get(reach));
                let met = brought
                    .chain(states.joins[index.index()])
                    .reduce(State::meet);
                changed |= std::mem::replace(&mut states.joins[index.index()], met) != met;
            }
            while let Some(&(_, _, events)) = runs.get(next).filter(|run| run.1 == block) {
                let through = |state| {
                    events
                        .iter()
                        .fold(state, |state: State, event| state.after(event.change))
                };
                states.runs[next + 1] = states.get(inputs[next]).map(through);
                next += 1;
            }
        }
    }

    for (&(part, _, events), &input) in runs.iter().zip(&inputs) {
        let mut state = states.get(input).unwrap_or(State::UNKNOWN);
        for event in events {
            let before = state;
            state = before.after(event.change);
            if let Some(to) = state.bound.filter(|_| state.bound != before.bound) {
                added.push((
                    event.point,
                    Opcode::Bind(Binding {
                        to,
                        ..parts[part].0
                    }),
                ));
            }
        }
    }
}

/// `None` until some path has reached it.
struct States {
    runs: Vec<Option<State>>,
    joins: Vec<Option<State>>,
}

impl States {
    fn get(&self, reach: Reach<RunId>) -> Option<State> {
        match reach {
            Reach::Nothing => Some(State::UNKNOWN),
            Reach::Value(run) => self.runs[run.index()],
            Reach::Join(join) => self.joins[join.index()],
        }
    }
}
