//! Reaching definitions for many keys at once: the heart of SSA construction.
//!
//! A *key* is something that gets assigned, such as a variable or a slot, and keys are numbered
//! from zero. A *join* is a phi: a block that different values of a key reach.
//!
//! This is a forward analysis. The state of a key is a [`Reach`]. The meet of equal states is that
//! state, the meet with `Nothing` is `Nothing`, and any other meet is a join.
//!
//! 1. A *candidate* join is placed at the iterated dominance frontier of each key's assignments.
//! 2. Each candidate is assumed to be redundant until two of its predecessors disagree. That
//!    ends, because a candidate only ever goes from redundant to a join to `Nothing`.

use std::marker::PhantomData;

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
        let mut reaching = Self {
            states: States {
                packed: SharedVec::new(key_count),
                at_entry: vec![Version::ZEROS; cfg.block_count()],
                at_exit: vec![Version::ZEROS; cfg.block_count()],
                values: PhantomData,
            },
            candidates: PrimaryMap::new(),
            outcomes: PrimaryMap::new(),
        };
        let contested = contested_keys(cfg, dominators, key_count, assignments);
        for &block in cfg.reverse_postorder() {
            reaching.enter(block, &contested[block.index()], cfg, dominators);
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
    }

    fn assign(&mut self, block: BlockId, assignments: &[Assignment<T>]) {
        let states = &mut self.states;
        let changes = assignments.iter().map(|assignment| {
            let reach = assignment.value.map_or(Reach::Nothing, Reach::Value);
            (assignment.key, reach.pack())
        });
        let at_entry = states.at_entry[block.index()];
        states.at_exit[block.index()] = states.packed.with(at_entry, changes);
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
            // This one checks what the back edges bring.
            let mut has_changed = false;
            for id in self.candidates.keys() {
                let verdict = self.judge(id, verdicts[id]);
                has_changed |= verdict != verdicts[id];
                verdicts[id] = verdict;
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
        let version = self.states.at_entry[block.index()];
        self.outcome(self.states.get(version, key))
    }

    /// Visits the keys that may differ between the end of `from` and the start of `to`, with what
    /// reaches `to`.
    pub fn changes(&self, from: BlockId, to: BlockId, mut visit: impl FnMut(usize, Reach<T>)) {
        let old = self.states.at_exit[from.index()];
        let new = self.states.at_entry[to.index()];
        let mut visit_packed = |key, packed| visit(key, self.outcome(Reach::unpack(packed)));
        self.states.packed.differences(old, new, &mut visit_packed);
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

/// For each block, the keys whose assignments have it in their iterated dominance frontier.
fn contested_keys<T>(
    cfg: &Cfg,
    dominators: &Dominators,
    key_count: usize,
    assignments: &Lists<Assignment<T>>,
) -> Lists<usize> {
    let frontiers = dominators.frontiers(cfg);
    let sites = cfg.reverse_postorder().iter().flat_map(|&block| {
        let in_block = assignments[block.index()].iter();
        in_block.map(move |assignment| (assignment.key, block))
    });
    let assigning_blocks = Lists::grouped(key_count, sites);

    // The key that each block was last contested for, so that no block is listed twice.
    let mut last_key = vec![usize::MAX; cfg.block_count()];
    let mut contested = Vec::new();
    let mut pending: Vec<BlockId> = Vec::new();
    for key in 0..key_count {
        pending.extend(&assigning_blocks[key]);
        pending.dedup();
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block.index()] {
                if last_key[join.index()] != key {
                    last_key[join.index()] = key;
                    contested.push((join.index(), key));
                    pending.push(join);
                }
            }
        }
    }
    Lists::grouped(cfg.block_count(), contested.iter().copied())
}
