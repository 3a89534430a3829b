//! Names, and a table that is keyed by them.

use std::borrow::Cow;
use std::fmt;

use rustc_hash::FxHashMap;

/// What follows a `%`, `@`, `!`, `#` or `$`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name<'a> {
    Number(u32),
    Text(Cow<'a, str>),
}

impl Name<'_> {
    /// For a name that LLVM reserves, what follows its `llvm.`.
    pub(crate) fn reserved(&self) -> Option<&str> {
        match self {
            Self::Text(text) => text.strip_prefix("llvm."),
            Self::Number(_) => None,
        }
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// A table in which numbered names, which are most names, cost no hashing.
pub(crate) struct NameMap<'a, T> {
    dense: Vec<Option<T>>,
    /// Numbers from here on are hashed, so that a huge number does not allocate a huge vector.
    dense_limit: u32,
    sparse: FxHashMap<Name<'a>, T>,
}

impl<'a, T> NameMap<'a, T> {
    /// Makes a table for the names that `text_size` bytes of text define.
    pub(crate) fn new(text_size: usize) -> Self {
        const MIN_BYTES_PER_DEFINITION: usize = 8;
        Self {
            dense: Vec::new(),
            dense_limit: (text_size / MIN_BYTES_PER_DEFINITION) as u32,
            sparse: FxHashMap::default(),
        }
    }

    /// Makes a table for the names in a function whose body has `text_size` bytes.
    pub(crate) fn for_body(text_size: usize) -> Self {
        // The parameters are numbered too, but are not in the body.
        const PROTOTYPE_BYTES: usize = 256;
        Self::new(text_size + PROTOTYPE_BYTES)
    }

    /// Makes room for the numbers below `count`.
    pub(crate) fn reserve_numbers(&mut self, count: usize) {
        self.dense.reserve(count);
    }

    #[inline]
    pub(crate) fn get(&self, name: &Name<'a>) -> Option<&T> {
        match self.dense_index(name) {
            Some(index) => self.dense.get(index)?.as_ref(),
            None => self.sparse.get(name),
        }
    }

    /// Returns what the name stood for before, if anything.
    pub(crate) fn insert(&mut self, name: Name<'a>, item: T) -> Option<T> {
        let Some(index) = self.dense_index(&name) else {
            return self.sparse.insert(name, item);
        };
        if self.dense.len() <= index {
            self.dense.resize_with(index + 1, || None);
        }
        self.dense[index].replace(item)
    }

    fn dense_index(&self, name: &Name<'a>) -> Option<usize> {
        match *name {
            Name::Number(number) if number < self.dense_limit => Some(number as usize),
            _ => None,
        }
    }
}
