//! Debug information: metadata becomes the module's `Source`, and debug records become bindings.
//!
//! Invariant: a function's code is complete before its records are read, so they cannot change it.

mod assignments;
mod conditions;
mod declarations;
mod entities;
mod evaluate;
mod expression;
mod globals;
mod in_place;
mod insertions;
mod macros;
mod metadata;
mod module_flags;
mod nesting;
mod nodes;
mod notes;
mod operands;
mod outdated;
mod positions;
mod records;
mod speculation;
mod stack_guard;
mod vocabulary;

pub(crate) use metadata::Metadata;
pub(crate) use notes::{AssignId, Notes, Point};
pub(crate) use records::bind;
