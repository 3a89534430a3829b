//! Names, and tables keyed by them.

use std::borrow::Cow;
use std::fmt;

use rustc_hash::FxHashMap;

/// What follows a `%`, `@`, `!` or `#`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name<'a> {
    Number(u32),
    Text(Cow<'a, str>),
}

impl Name<'_> {
    /// What follows `llvm.`, in a name that LLVM reserves.
    pub(crate) fn reserved(&self) -> Option<&str> {
        if let Self::Text(text) = self {
            text.strip_prefix("llvm.")
        } else {
            None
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

/// A table in which numbered names cost no hashing.
pub(crate) struct NameMap<'a, T> {
    dense: Vec<Option<T>>,
    /// Numbers from here on are hashed, so that a huge one allocates nothing.
    dense_limit: u32,
    sparse: FxHashMap<Name<'a>, T>,
}

impl<'a, T> NameMap<'a, T> {
    /// A table for the names defined in so many bytes of text.
    pub(crate) fn new(text_size: usize) -> Self {
        Self {
            dense: Vec::new(),
            dense_limit: (text_size / 8) as u32,
            sparse: FxHashMap::default(),
        }
    }

    /// Makes a table for the names in a function's body of `text_size` bytes.
    pub(crate) fn for_body(text_size: usize) -> Self {
        Self::new(text_size + 256)
    }

    pub(crate) fn get(&self, name: &Name<'a>) -> Option<&T> {
        match *name {
            Name::Number(number) if number < self.dense_limit => {
                self.dense.get(number as usize)?.as_ref()
            }
            _ => self.sparse.get(name),
        }
    }

    /// Gives what the name stood for before.
    pub(crate) fn insert(&mut self, name: Name<'a>, item: T) -> Option<T> {
        match name {
            Name::Number(number) if number < self.dense_limit => {
                if self.dense.len() <= number as usize {
                    self.dense.resize_with(number as usize + 1, || None);
                }
                self.dense[number as usize].replace(item)
            }
            _ => self.sparse.insert(name, item),
        }
    }
}
