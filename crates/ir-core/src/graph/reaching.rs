//! Reaching definitions for many keys at once: the heart of SSA construction.
//!
//! A *key* is something that gets assigned, such as a variable or a slot, and keys are numbered
//! from zero. A *join* is a phi: a block that different values of a key reach.
//!
//! This is a forward analysis. The state of a key is a [`Reach`]. The meet of equal states is that
//! state, the meet with `Nothing` is `Nothing`, and any other meet is a join.
//!
//! 1. `placement` puts a *candidate* join wherever a key's assignments may meet.
//! 2. Each candidate is assumed to be redundant until two of its predecessors disagree. That
//!    ends, because a candidate only ever goes from redundant to a join to `Nothing`.

use std::marker::PhantomData;

use super::placement::place_joins;
use super::shared_vec::{SharedVec, Version};
use super::{BlockId, Cfg, Dominators, Lists};
use crate::{EntityRef, PrimaryMap, SecondaryMap};

index!(JoinId, "join");

/// What a key can be assigned. It is stored as a number below 2³¹.
pub trait Assignable: Copy + Eq {
    fn to_number(self) -> u32;
    fn from_number(number: u32) -> Self;
}

impl<T: EntityRef> Assignable for T {
    fn to_number(self) -> u32 {
        self.index() as u32
    }

    fn from_number(number: u32) -> Self {
        Self::new(number as usize)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment<T> {
    pub key: usize,
    /// `None` makes the key unknown.
    pub value: Option<T>,
}

/// What reaches a point for one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach<T> {
    /// On some path the key was never assigned, or was last made unknown.
    Nothing,
    /// Every path assigned this value last.
    Value(T),
    Join(JoinId),
}

impl<T: Assignable> Reach<T> {
    /// Zero is `Nothing`, odd numbers are values, and the other even numbers are joins.
    fn pack(self) -> u32 {
        match self {
            Self::Nothing => 0,
            Self::Value(value) => 2 * value.to_number() + 1,
            Self::Join(join) => 2 * join.as_u32() + 2,
        }
    }

    fn unpack(packed: u32) -> Self {
        match packed {
            0 => Self::Nothing,
            _ if packed % 2 == 1 => Self::Value(T::from_number(packed / 2)),
            _ => Self::Join(JoinId(packed / 2 - 1)),
        }
    }
}

pub struct Join<T> {
    pub block: BlockId,
    pub key: usize,
    /// What each of [`Cfg::predecessors`] brings. It is never [`Reach::Nothing`].
    pub incoming: Vec<Reach<T>>,
}

pub struct Reaching<T> {
    states: States<T>,
    /// The keys whose joins would have cost too much, in order.
    abandoned: Vec<usize>,
    /// The states of those keys, which start afresh in each block that has several predecessors.
    short_states: States<T>,
    /// The candidate joins, in reverse postorder.
    candidates: PrimaryMap<JoinId, Join<T>>,
    /// What each candidate comes to, which is itself if it is a true join.
    outcomes: PrimaryMap<JoinId, Reach<T>>,
}

/// The state of every key at both ends of every block, in terms of candidates.
struct States<T> {
    packed: SharedVec,
    at_entry: Vec<Version>,
    at_exit: Vec<Version>,
    values: PhantomData<T>,
}

impl<T: Assignable> States<T> {
    fn new(cfg: &Cfg, key_count: usize) -> Self {
        Self {
            packed: SharedVec::new(key_count),
            at_entry: vec![Version::ZEROS; cfg.block_count()],
            at_exit: vec![Version::ZEROS; cfg.block_count()],
            values: PhantomData,
        }
    }

    fn assign<'a>(&mut self, block: BlockId, assignments: impl Iterator<Item = &'a Assignment<T>>)
    where
        T: 'a,
    {
        let changes = assignments.map(|assignment| {
            let reach = assignment.value.map_or(Reach::Nothing, Reach::Value);
            (assignment.key, reach.pack())
        });
        let at_entry = self.at_entry[block.index()];
        self.at_exit[block.index()] = self.packed.with(at_entry, changes);
    }

    fn get(&self, version: Version, key: usize) -> Reach<T> {
        Reach::unpack(self.packed.get(version, key))
    }

    fn on_exit(&self, block: BlockId, key: usize) -> Reach<T> {
        self.get(self.at_exit[block.index()], key)
    }
}

impl<T: Assignable> Reaching<T> {
    /// `assignments` has each block's, in the order in which they run.
    pub fn new(
        cfg: &Cfg,
        dominators: &Dominators,
        key_count: usize,
        assignments: &Lists<Assignment<T>>,
    ) -> Self {
        Self::solve(cfg, dominators, key_count, assignments, false)
    }

    /// Like [`Self::new`], but in linear time and space. For that it may *abandon* some keys of an
    /// extreme function. Nothing reaches a block with several predecessors for such a key.
    pub fn bounded(
        cfg: &Cfg,
        dominators: &Dominators,
        key_count: usize,
        assignments: &Lists<Assignment<T>>,
    ) -> Self {
        Self::solve(cfg, dominators, key_count, assignments, true)
    }

    fn solve(
        cfg: &Cfg,
        dominators: &Dominators,
        key_count: usize,
        assignments: &Lists<Assignment<T>>,
        is_bounded: bool,
    ) -> Self {
        let placement = place_joins(cfg, dominators, key_count, assignments, is_bounded);
        let mut reaching = Self {
            states: States::new(cfg, key_count),
            abandoned: placement.abandoned,
            short_states: States::new(cfg, key_count),
            candidates: PrimaryMap::new(),
            outcomes: PrimaryMap::new(),
        };
        for &block in cfg.reverse_postorder() {
            reaching.enter(block, &placement.contested[block.index()], cfg, dominators);
            reaching.assign(block, &assignments[block.index()]);
        }
        for join in reaching.candidates.values_mut() {
            let predecessors = cfg.predecessors(join.block).iter();
            let brought = predecessors.map(|&from| reaching.states.on_exit(from, join.key));
            join.incoming = brought.collect();
        }
        reaching.settle();
        reaching
    }

    /// A block starts with its dominator's state, and a candidate for each contested key.
    fn enter(&mut self, block: BlockId, contested: &[usize], cfg: &Cfg, dominators: &Dominators) {
        let states = &mut self.states;
        let inherited = states.at_exit[dominators.parent(block).index()];
        let mut changes = Vec::new();
        for &key in contested {
            let is_unknown_on_the_way_in = cfg.predecessors(block).iter().any(|&from| {
                cfg.rank(from) < cfg.rank(block) && states.on_exit(from, key) == Reach::Nothing
            });
            if !is_unknown_on_the_way_in {
                let candidate = self.candidates.push(Join {
                    block,
                    key,
                    incoming: Vec::new(),
                });
                changes.push((key, Reach::<T>::Join(candidate).pack()));
            } else if states.get(inherited, key) != Reach::Nothing {
                changes.push((key, Reach::<T>::Nothing.pack()));
            }
        }
        states.at_entry[block.index()] = states.packed.with(inherited, changes.into_iter());

        if let [only] = cfg.predecessors(block) {
            self.short_states.at_entry[block.index()] = self.short_states.at_exit[only.index()];
        }
    }

    fn assign(&mut self, block: BlockId, assignments: &[Assignment<T>]) {
        let is_abandoned = |it: &&Assignment<T>| self.abandoned.binary_search(&it.key).is_ok();
        let followed = assignments.iter().filter(|it| !is_abandoned(it));
        self.states.assign(block, followed);
        let abandoned = assignments.iter().filter(is_abandoned);
        self.short_states.assign(block, abandoned);
    }

    /// Finds each candidate's outcome, and then states the joins' inputs in terms of outcomes.
    fn settle(&mut self) {
        // `None` while a candidate is still assumed to be whatever its first predecessor brings.
        let mut verdicts = SecondaryMap::<JoinId, Option<Reach<T>>>::new();
        loop {
            // This pass knows the outcomes of earlier candidates only, so it ignores back edges.
            self.outcomes.clear();
            for (id, join) in &self.candidates {
                verdicts[id] = self.judge(id, verdicts[id]);
                let assumed = self.outcome(join.incoming[0]);
                self.outcomes.push(verdicts[id].unwrap_or(assumed));
            }
            // This one checks what the back edges bring. It goes backwards, so that a join in the
            // innermost of a nest of loops leads to all those around it in one round.
            let mut has_changed = false;
            for id in self.candidates.keys().rev() {
                let verdict = self.judge(id, verdicts[id]);
                has_changed |= verdict != verdicts[id];
                verdicts[id] = verdict;
                self.outcomes[id] = verdict.unwrap_or(self.outcomes[id]);
            }
            if !has_changed {
                break;
            }
        }
        let inputs = self.candidates.values_mut();
        for reach in inputs.flat_map(|join| &mut join.incoming) {
            if let Reach::Join(candidate) = *reach {
                *reach = self.outcomes[candidate];
            }
        }
    }

    /// Meets the inputs of a candidate whose outcomes are known so far.
    fn judge(&self, id: JoinId, verdict: Option<Reach<T>>) -> Option<Reach<T>> {
        let incoming = &self.candidates[id].incoming;
        let first = self.outcome(incoming[0]);
        let mut inputs_differ = false;
        for &reach in incoming {
            if matches!(reach, Reach::Join(other) if !self.outcomes.is_valid(other)) {
                continue;
            }
            let brought = self.outcome(reach);
            if brought == Reach::Nothing {
                return Some(Reach::Nothing);
            }
            inputs_differ |= brought != first;
        }
        match verdict {
            None if inputs_differ => Some(Reach::Join(id)),
            _ => verdict,
        }
    }

    fn outcome(&self, reach: Reach<T>) -> Reach<T> {
        match reach {
            Reach::Join(candidate) => self.outcomes[candidate],
            Reach::Nothing | Reach::Value(_) => reach,
        }
    }

    pub fn at_entry(&self, block: BlockId, key: usize) -> Reach<T> {
        let states = match self.abandoned.binary_search(&key) {
            Ok(_) => &self.short_states,
            Err(_) => &self.states,
        };
        self.outcome(states.get(states.at_entry[block.index()], key))
    }

    /// The keys that [`Self::bounded`] gave up on, in order.
    pub fn abandoned(&self) -> &[usize] {
        &self.abandoned
    }

    /// Visits the keys that may differ between the end of `from` and the start of `to`, with what
    /// reaches `to`.
    pub fn changes(&self, from: BlockId, to: BlockId, mut visit: impl FnMut(usize, Reach<T>)) {
        let mut visit_packed = |key, packed| visit(key, self.outcome(Reach::unpack(packed)));
        for states in [&self.states, &self.short_states] {
            let old = states.at_exit[from.index()];
            let new = states.at_entry[to.index()];
            states.packed.differences(old, new, &mut visit_packed);
        }
    }

    /// The true joins, in reverse postorder.
    pub fn joins(&self) -> impl Iterator<Item = (JoinId, &Join<T>)> {
        let candidates = self.candidates.iter();
        candidates.filter(|&(id, _)| self.outcomes[id] == Reach::Join(id))
    }

    pub fn join(&self, id: JoinId) -> &Join<T> {
        &self.candidates[id]
    }

    /// Every [`JoinId`] has an index below this.
    pub fn join_limit(&self) -> usize {
        self.candidates.len()
    }
}
