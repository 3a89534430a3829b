//! The text itself: tokens, names, top-level items and the spelling of metadata.
//!
//! Nothing here builds IR, so every other module can use it.

pub(crate) mod attachment;
mod cursor;
mod names;
mod outline;
pub(crate) mod record;

pub(crate) use cursor::Cursor;
pub(crate) use names::{Name, NameMap};
pub(crate) use outline::{Global, GlobalKind, Item, Outline};
