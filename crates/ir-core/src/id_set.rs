//! Hash-consing: a set of ids that is searched by the items that they stand for.
//!
//! The items stay in their own table, so the set takes only five bytes for each.
//!
//! Invariant: an item does not change while its id is in the set.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::{EntityRef, PrimaryMap};

/// Ids of one table, of which no two have equal items.
#[derive(Clone, Debug)]
pub struct IdSet<K>(HashTable<K>);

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
        let found = self.0.find(hash(item), |&id| table[id] == *item);
        found.copied()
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
        let hash_of = |&id: &K| hash(&table[id]);
        self.0.insert_unique(hash_of(&id), id, hash_of);
    }
}

#[inline]
fn hash(item: &impl Hash) -> u64 {
    FxBuildHasher.hash_one(item)
}
