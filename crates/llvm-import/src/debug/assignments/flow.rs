//! A forward dataflow analysis that follows each part of a variable through its events.
//!
//! The state of a part is its binding, the value that the source last assigned, and the ids of a
//! store and a marker that still wait for their partners. The meet keeps each of these only if
//! both sides agree on it. The state at a join is met with its own earlier state, so it only ever
//! loses fields, and the iteration ends.
//!
//! The analysis is sparse. A *run* is the events of one part in one block, and SSA construction
//! says which run, or which join of runs, reaches each other one.
//!
//! Invariant: a binding is made only at an event, and is correct on all paths that lead there.
//! Where paths meet with different bindings, value tracking decides what is left.

use ir_core::graph::{Assignment, Cfg, Dominators, Lists, Reach, Reaching};
use ir_core::ssa::Function;
use ir_core::{Binding, BlockId, Bound, EntityRef, ValueId, Withheld};

use super::events::{Change, Event};
use crate::debug::insertions::Insertions;
use crate::debug::notes::AssignId;

/// A part that is not always in its storage.
pub(super) struct MovingPart {
    /// Names the variable and the fragment. What it is bound to is filled in for each event.
    pub binding: Binding,
    /// The events, in the order of their points.
    pub events: Vec<Event>,
}

/// What holds of a part on every path to a point. A field is `None` if there is no such thing, or
/// if the paths disagree.
#[derive(Clone, Copy, PartialEq, Eq)]
struct State {
    /// What the part is bound to.
    bound: Option<Bound>,
    /// The value that the source last assigned.
    value: Bound,
    /// The store that has run before its marker was reached.
    early_store: Option<AssignId>,
    /// The last marker, if its store has not run yet.
    pending_store: Option<AssignId>,
}

/// The meet for one field of a [`State`].
fn if_equal<T: PartialEq>(a: Option<T>, b: Option<T>) -> Option<T> {
    if a == b { a } else { None }
}

impl State {
    const UNKNOWN: Self = Self::settled(Bound::Unknown, Bound::Unknown);
    /// The meet of all states.
    const DISPUTED: Self = Self {
        bound: None,
        ..Self::UNKNOWN
    };

    /// A state in which no store or marker waits for its partner.
    const fn settled(bound: Bound, value: Bound) -> Self {
        Self {
            bound: Some(bound),
            value,
            early_store: None,
            pending_store: None,
        }
    }

    /// The state of a part whose storage is up to date.
    const fn in_storage(storage: ValueId, value: Bound) -> Self {
        Self::settled(Bound::Memory(storage), value)
    }

    fn meet(self, other: Self) -> Self {
        let value = if_equal(Some(self.value), Some(other.value));
        Self {
            bound: if_equal(self.bound, other.bound),
            value: value.unwrap_or(Bound::Unknown),
            early_store: if_equal(self.early_store, other.early_store),
            pending_store: if_equal(self.pending_store, other.pending_store),
        }
    }

    /// The transfer function.
    fn after(self, change: Change) -> Self {
        use Change::*;
        match change {
            Allocated { storage } => Self::in_storage(storage, Bound::Unknown),
            Assigned { value, storage } => Self::in_storage(storage, value),
            Described(Bound::Memory(address)) => Self::in_storage(address, Bound::Unknown),
            Described(value) => Self {
                early_store: self.early_store,
                ..Self::settled(value, value)
            },
            Marked { id, value, storage } => match storage {
                // The source has caught up with a store that was moved up.
                Some(storage) if self.early_store == Some(id) => Self::in_storage(storage, value),
                // The storage is stale until the store runs.
                _ => Self {
                    bound: Some(value),
                    value,
                    pending_store: Some(id),
                    ..self
                },
            },
            Stored { id, storage } => match storage {
                // The storage has caught up with the source.
                Some(storage) if self.pending_store == Some(id) => {
                    Self::in_storage(storage, self.value)
                }
                // The storage is ahead of the source, so only the last assigned value is correct.
                _ => Self {
                    bound: Some(self.value),
                    early_store: Some(id),
                    ..self
                },
            },
            Overwritten { storage } if self.early_store.is_none() => {
                Self::in_storage(storage, Bound::Unknown)
            }
            Overwritten { .. } | Clobbered => {
                // A binding to memory follows the write, but a binding to a value may be stale.
                let bound = match self.bound {
                    Some(Bound::Value(_)) => Bound::Withheld(Withheld::Stale),
                    Some(other) => other,
                    None => Bound::Unknown,
                };
                Self {
                    bound: Some(bound),
                    value: Bound::Unknown,
                    ..self
                }
            }
        }
    }
}

/// Identifies a run. The first id stands for the function's start, where every part is unknown.
#[derive(Clone, Copy, PartialEq, Eq)]
struct RunId(u32);
cranelift_entity::entity_impl!(RunId);

impl RunId {
    const FUNCTION_START: Self = Self(0);

    /// The id of the run at this index in the list of runs.
    fn at(index: usize) -> Self {
        Self::new(index + 1)
    }
}

/// The events of one part in one block.
struct Run<'a> {
    /// An index into the list of parts.
    part: usize,
    block: BlockId,
    events: &'a [Event],
}

/// Adds a binding wherever an event changes what a part is bound to.
pub(super) fn solve(function: &Function, parts: &[MovingPart], insertions: &mut Insertions) {
    if parts.is_empty() {
        return;
    }
    let cfg = function.cfg();
    let runs = reachable_runs(&cfg, parts);
    let reaching = reaching_runs(&cfg, parts.len(), &runs);
    let input_of = |run: &Run<'_>| reaching.at_entry(run.block, run.part);
    let inputs: Vec<Reach<RunId>> = runs.iter().map(input_of).collect();
    let states = fixed_point(&cfg, &reaching, &runs, &inputs);

    for (run, &input) in runs.iter().zip(&inputs) {
        let binding = parts[run.part].binding;
        let mut state = states.get(input).unwrap_or(State::UNKNOWN);
        for event in run.events {
            let next = state.after(event.change);
            if next.bound != state.bound
                && let Some(to) = next.bound
            {
                insertions.bind(event.point, Binding { to, ..binding });
            }
            state = next;
        }
    }
}

/// The runs in reachable blocks, in the reverse postorder of those blocks.
fn reachable_runs<'a>(cfg: &Cfg, parts: &'a [MovingPart]) -> Vec<Run<'a>> {
    let mut runs = Vec::new();
    for (part, MovingPart { events, .. }) in parts.iter().enumerate() {
        for events in events.chunk_by(|a, b| a.point.block == b.point.block) {
            let block = events[0].point.block;
            if cfg.is_reachable(block) {
                runs.push(Run {
                    part,
                    block,
                    events,
                });
            }
        }
    }
    runs.sort_by_key(|run| cfg.rank(run.block));
    runs
}

/// Runs SSA construction, in which each part is a variable and each run assigns its id to it.
fn reaching_runs(cfg: &Cfg, part_count: usize, runs: &[Run<'_>]) -> Reaching<RunId> {
    let assign = |block: BlockId, part, id| {
        let assignment = Assignment {
            key: part,
            value: Some(id),
        };
        (block.index(), assignment)
    };
    let at_start = (0..part_count).map(|part| assign(BlockId::ENTRY, part, RunId::FUNCTION_START));
    let numbered = runs.iter().enumerate();
    let in_blocks = numbered.map(|(index, run)| assign(run.block, run.part, RunId::at(index)));
    let assignments = Lists::grouped(cfg.block_count(), at_start.chain(in_blocks));
    Reaching::bounded(cfg, &Dominators::new(cfg), part_count, &assignments)
}

/// Sweeps over the blocks until no join changes. `inputs` says what reaches each run.
fn fixed_point(
    cfg: &Cfg,
    reaching: &Reaching<RunId>,
    runs: &[Run<'_>],
    inputs: &[Reach<RunId>],
) -> States {
    let mut states = States {
        after_runs: vec![None; runs.len() + 1],
        at_joins: vec![None; reaching.join_limit()],
    };
    states.after_runs[RunId::FUNCTION_START.index()] = Some(State::UNKNOWN);
    loop {
        let mut changed = false;
        // Joins and runs are both listed in reverse postorder.
        let mut joins = reaching.joins().peekable();
        let mut runs = runs.iter().enumerate().peekable();
        for &block in cfg.reverse_postorder() {
            while let Some((id, join)) = joins.next_if(|(_, join)| join.block == block) {
                let earlier = states.at_joins[id.index()];
                let incoming = join.incoming.iter().filter_map(|&reach| states.get(reach));
                let met = incoming.chain(earlier).reduce(State::meet);
                changed |= met != earlier;
                states.at_joins[id.index()] = met;
            }
            while let Some((index, run)) = runs.next_if(|(_, run)| run.block == block) {
                let changes = run.events.iter().map(|event| event.change);
                let before = states.get(inputs[index]);
                let after = before.map(|state| changes.fold(state, State::after));
                states.after_runs[RunId::at(index).index()] = after;
            }
        }
        if !changed {
            return states;
        }
    }
}

/// The state after each run and at each join, which is `None` until some path has reached it.
struct States {
    after_runs: Vec<Option<State>>,
    at_joins: Vec<Option<State>>,
}

impl States {
    fn get(&self, reach: Reach<RunId>) -> Option<State> {
        match reach {
            // Each part is assigned at the function's start, so this one was abandoned.
            Reach::Nothing => Some(State::DISPUTED),
            Reach::Value(run) => self.after_runs[run.index()],
            Reach::Join(join) => self.at_joins[join.index()],
        }
    }
}
