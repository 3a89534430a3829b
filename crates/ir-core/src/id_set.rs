//! Hash-consing: a set of ids that is searched by the items that they stand for.
//!
//! The items stay in their own table, so the set takes only nine bytes for each.
//!
//! Invariant: an item that has changed is no longer found. Each id keeps the hash that it was added
//! with, so this does not depend on when the set grows, which debug information has a say in.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::{EntityRef, PrimaryMap};

/// Ids of one table, of which no two have equal items.
#[derive(Clone, Debug)]
pub struct IdSet<K>(HashTable<Entry<K>>);

#[derive(Clone, Debug)]
struct Entry<K> {
    id: K,
    hash: ShortHash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct ShortHash(u32);

impl ShortHash {
    #[inline]
    fn of(item: &impl Hash) -> Self {
        Self(FxBuildHasher.hash_one(item) as u32)
    }

    /// The table takes a bucket from a hash's lowest bits, and a tag from its highest.
    #[inline]
    fn widened(self) -> u64 {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        u64::from(self.0).wrapping_mul(GOLDEN_RATIO)
    }
}

impl<K> Default for IdSet<K> {
    fn default() -> Self {
        Self(HashTable::new())
    }
}

impl<K: EntityRef> IdSet<K> {
    pub fn with_capacity(count: usize) -> Self {
        Self(HashTable::with_capacity(count))
    }

    /// The id in the set whose item equals this one.
    #[inline]
    pub fn find<T: Eq + Hash>(&self, table: &PrimaryMap<K, T>, item: &T) -> Option<K> {
        let hash = ShortHash::of(item);
        let is_match = |entry: &Entry<K>| entry.hash == hash && table[entry.id] == *item;
        Some(self.0.find(hash.widened(), is_match)?.id)
    }

    /// Adds an id, unless the set has one with an equal item.
    pub fn insert<T: Eq + Hash>(&mut self, table: &PrimaryMap<K, T>, id: K) {
        if self.find(table, &table[id]).is_none() {
            self.insert_new(table, id);
        }
    }

    /// Returns the id of an item, after adding it to the table and the set if it is new.
    #[inline]
    pub fn intern<T: Eq + Hash>(&mut self, table: &mut PrimaryMap<K, T>, item: T) -> K {
        if let Some(id) = self.find(table, &item) {
            return id;
        }
        let id = table.push(item);
        self.insert_new(table, id);
        id
    }

    fn insert_new<T: Hash>(&mut self, table: &PrimaryMap<K, T>, id: K) {
        let hash = ShortHash::of(&table[id]);
        let entry = Entry { id, hash };
        self.0
            .insert_unique(hash.widened(), entry, |it| it.hash.widened());
    }
}

#[cfg(test)]
mod tests {
    use crate::{Recipe, Type, Values};

    #[test]
    fn a_changed_item_is_not_found_after_growth() {
        let mut values = Values::default();
        let changed = values.constant(Type::Int(32), 1);
        values.set_recipe(changed, Recipe::Const(2));
        for number in 3..1000 {
            values.constant(Type::Int(32), number);
        }
        assert!(!values.is_shared(changed));
        assert_ne!(values.constant(Type::Int(32), 1), changed);
        assert_ne!(values.constant(Type::Int(32), 2), changed);
    }
}
