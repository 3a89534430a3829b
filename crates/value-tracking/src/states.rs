//! Sets of holdings that share the parts in which they agree, so that each block can have one.
//!
//! A state is a radix tree over the storages' numbers. Its leaves list what one storage holds.
//! Making a state costs what it changes, and comparing or meeting two costs what they differ in.
//! So a value that rests in a spill slot costs nothing in the blocks that it is live through.
//!
//! Invariant: nodes and leaves are interned, so two states are equal only if their ids are.

use std::hash::Hash;

use cranelift_entity::entity_impl;
use ir_core::{IdSet, PrimaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::program::Holding;

/// Each level of the tree consumes this many bits of a storage's number.
const FANOUT_BITS: u32 = 4;
const FANOUT: usize = 1 << FANOUT_BITS;
/// The id of the empty leaf, and of the empty node at every height.
const EMPTY: u32 = 0;

/// What one storage holds.
pub(crate) type Contents = SmallVec<[Holding; 2]>;

/// A set of holdings, as the id of its root node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct State(u32);

impl State {
    pub(crate) const EMPTY: Self = Self(EMPTY);
}

/// New contents for one storage.
pub(crate) struct Update {
    storage: usize,
    leaf: u32,
}

/// The nodes and leaves of all the states of one function.
pub(crate) struct States {
    height: u32,
    /// The lowest nodes hold the ids of leaves, and the others those of nodes.
    nodes: Interner<[u32; FANOUT]>,
    /// Each is sorted.
    leaves: Interner<Contents>,
    /// The meet of two nodes at a height. Neighbouring blocks ask for nearly the same ones.
    meets: FxHashMap<(u32, u32, u32), u32>,
}

impl States {
    pub(crate) fn new(storage_count: usize, block_count: usize) -> Self {
        // A block usually adds a few nodes and leaves.
        let capacity = 3 * block_count;
        Self {
            height: (storage_count.max(2) - 1).ilog2() / FANOUT_BITS + 1,
            nodes: Interner::new([EMPTY; FANOUT], capacity),
            leaves: Interner::new(Contents::new(), capacity),
            meets: FxHashMap::default(),
        }
    }

    /// What a storage holds, sorted.
    pub(crate) fn contents(&self, state: State, storage: usize) -> &[Holding] {
        let mut id = state.0;
        for height in (1..=self.height).rev() {
            id = self.nodes.get(id)[branch(storage, height)];
        }
        self.leaves.get(id)
    }

    pub(crate) fn update(&mut self, storage: usize, contents: &[Holding]) -> Update {
        let leaf = self.leaf(Contents::from_slice(contents));
        Update { storage, leaf }
    }

    fn leaf(&mut self, mut contents: Contents) -> u32 {
        if contents.is_empty() {
            return EMPTY;
        }
        contents.sort_unstable();
        self.leaves.intern(contents)
    }

    /// The state that is `base` but for some updates, which are sorted by storage.
    pub(crate) fn with(&mut self, base: State, updates: &[Update]) -> State {
        State(self.rebuild(base.0, self.height, updates))
    }

    fn rebuild(&mut self, id: u32, height: u32, updates: &[Update]) -> u32 {
        if height == 0 {
            return updates[0].leaf;
        }
        let mut children = *self.nodes.get(id);
        let branch_of = |update: &Update| branch(update.storage, height);
        for below in updates.chunk_by(|a, b| branch_of(a) == branch_of(b)) {
            let child = &mut children[branch_of(&below[0])];
            *child = self.rebuild(*child, height - 1, below);
        }
        if children == *self.nodes.get(id) {
            return id;
        }
        self.nodes.intern(children)
    }

    /// The holdings that both states have. Of two widths, the narrower stays.
    pub(crate) fn meet(&mut self, a: State, b: State) -> State {
        State(self.meet_below(a.0, b.0, self.height))
    }

    fn meet_below(&mut self, a: u32, b: u32, height: u32) -> u32 {
        if a == b {
            return a;
        }
        if a == EMPTY || b == EMPTY {
            return EMPTY;
        }
        if height == 0 {
            return self.leaf(intersection(self.leaves.get(a), self.leaves.get(b)));
        }
        if let Some(&known) = self.meets.get(&(a, b, height)) {
            return known;
        }
        let mut children = *self.nodes.get(a);
        let others = *self.nodes.get(b);
        for (child, other) in children.iter_mut().zip(others) {
            *child = self.meet_below(*child, other, height - 1);
        }
        let met = self.nodes.intern(children);
        self.meets.insert((a, b, height), met);
        met
    }

    /// Visits each storage whose contents differ between two states.
    pub(crate) fn differences(&self, a: State, b: State, visit: &mut impl FnMut(usize)) {
        self.compare(a.0, b.0, self.height, 0, visit);
    }

    /// Compares two subtrees. The numbers of their storages all begin with the digits `prefix`.
    fn compare(&self, a: u32, b: u32, height: u32, prefix: usize, visit: &mut impl FnMut(usize)) {
        if height == 0 {
            visit(prefix);
            return;
        }
        let pairs = self.nodes.get(a).iter().zip(self.nodes.get(b));
        for (branch, (&a, &b)) in pairs.enumerate() {
            if a != b {
                self.compare(a, b, height - 1, prefix * FANOUT + branch, visit);
            }
        }
    }
}

/// Which child of a node at `height` leads to a storage.
fn branch(storage: usize, height: u32) -> usize {
    let shift = FANOUT_BITS * (height - 1);
    (storage >> shift) % FANOUT
}

fn intersection(a: &[Holding], b: &[Holding]) -> Contents {
    let mut both = Contents::new();
    for &(mut holding) in a {
        if let Some(other) = b.iter().find(|it| it.is_same_but_for_width(holding)) {
            holding.place.bits = holding.place.bits.min(other.place.bits);
            both.push(holding);
        }
    }
    both
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct ItemId(u32);
entity_impl!(ItemId);

/// Gives equal items the same id.
struct Interner<T> {
    items: PrimaryMap<ItemId, T>,
    ids: IdSet<ItemId>,
}

impl<T: Eq + Hash> Interner<T> {
    /// The first item gets the id [`EMPTY`].
    fn new(empty: T, capacity: usize) -> Self {
        let mut interner = Self {
            items: PrimaryMap::with_capacity(capacity),
            ids: IdSet::with_capacity(capacity),
        };
        interner.intern(empty);
        interner
    }

    fn get(&self, id: u32) -> &T {
        &self.items[ItemId(id)]
    }

    fn intern(&mut self, item: T) -> u32 {
        self.ids.intern(&mut self.items, item).0
    }
}
