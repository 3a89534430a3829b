//! Encodes entries, expressions and lists (DWARF 5, chapter 7).
//!
//! gimli encodes everything else. For these three it keeps a few heap blocks for each entry and for
//! each expression until the whole unit is written, which takes more time and memory than all the
//! rest of the writer. Here an expression is bytes from the start, a list goes straight into its
//! section, and the entries lie in two arrays.
//!
//! | Module | Its part |
//! |---|---|
//! | `snippet` | Bytes with fields that are filled in later |
//! | `expression` | The operations of an expression |
//! | `list` | Range lists and location lists |
//! | `tree` | A unit's entries and their attributes, while they may still change |
//! | `unit` | A finished tree, in `.debug_info` and `.debug_abbrev` |
//!
//! Invariant: the bytes are those that gimli would write. The benchmark compares the two.

mod expression;
mod list;
mod snippet;
mod tree;
mod unit;

pub(crate) use self::expression::{Expression, Jump};
pub(crate) use self::list::{Bounds, List, ListKind, ListTable};
pub(crate) use self::tree::{AttributeValue, EntryId, Tree};
pub(crate) use self::unit::write_unit;
