//! The text itself: tokens, names and top-level items. Nothing here knows what they mean.

mod cursor;
mod names;
mod outline;

pub(crate) use cursor::Cursor;
pub(crate) use names::{Name, NameMap};
pub(crate) use outline::{Global, GlobalKind, Outline};
