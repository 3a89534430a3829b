//! What a front end promises about memory. A promise changes no code: it only lets a debugger read
//! a value from memory for longer.
//!
//! Invariant: a pass that builds an instruction anew leaves its promise behind, which is always
//! safe. So a promise about a call's arguments never outlives their order.

use crate::ValueId;

/// What is known about the memory that one instruction reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Promise {
    #[default]
    None,
    /// The memory of this load does not change until it is freed.
    Invariant,
    /// The memory of this load never changes, and is never freed.
    Immutable,
    Call(CallPromise),
}

/// What a callee does not do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallPromise {
    /// The arguments of which it keeps no copy that could be written through.
    pub borrowed: ArgumentSet,
    /// The arguments through which it neither writes nor frees.
    pub unwritten: ArgumentSet,
    /// It writes and frees only through its arguments, and does not synchronise with other threads.
    pub is_confined: bool,
}

/// Some of a call's first arguments, by their indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArgumentSet(u16);

impl ArgumentSet {
    pub const CAPACITY: usize = u16::BITS as usize;

    /// Adds an argument, unless it comes too late in the list to be promised anything.
    pub fn insert(&mut self, index: usize) {
        if index < Self::CAPACITY {
            self.0 |= 1 << index;
        }
    }

    pub fn contains(self, index: usize) -> bool {
        index < Self::CAPACITY && self.0 & (1 << index) != 0
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..Self::CAPACITY).filter(move |&index| self.contains(index))
    }
}

/// A parameter like C's `restrict` pointers: until the function returns, the memory that is reached
/// through it is written only through addresses that are computed from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unaliased {
    pub parameter: ValueId,
    /// Nothing writes through those addresses either.
    pub is_read_only: bool,
    /// Nor is the memory freed through any other address.
    pub is_lasting: bool,
}
