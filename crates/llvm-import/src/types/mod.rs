//! LLVM's types: their layout in memory, and the scalars that a value of each is split into.

mod layout;
mod parse;
mod ty;
mod typed_pointers;

pub(crate) use parse::{MAX_NESTING, Types};
pub(crate) use ty::{Indexer, Leaf, Leaves, Scalars, Shape, Ty, part_types, scalar_types};
