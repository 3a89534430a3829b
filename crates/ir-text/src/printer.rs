//! The printer's state, and the pieces that all lines are made of. What it prints is under `syntax`.

use std::fmt::Display;

use ir_core::source::{EntityId, PositionId};
use ir_core::{Module, PrimaryMap, SecondaryMap, SymbolId};
use rustc_hash::FxHashMap;

pub(crate) struct Printer<'a> {
    pub module: &'a Module,
    pub output: String,
    pub entity_names: PrimaryMap<EntityId, String>,
    /// The symbols and inline sites that the output refers to so far, which therefore need declaring.
    pub is_mentioned: SecondaryMap<SymbolId, bool>,
    pub sites: Vec<PositionId>,
    pub site_numbers: FxHashMap<PositionId, usize>,
}

impl Printer<'_> {
    pub(crate) fn line(&mut self, text: impl AsRef<str>) {
        self.output
            .extend([text.as_ref().trim_end_matches(' '), "\n"]);
    }

    pub(crate) fn indented(&mut self, text: impl AsRef<str>) {
        self.output.push_str("  ");
        self.line(text);
    }
}

pub(crate) fn commas(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// `text` between `before` and `after`, or nothing if it is empty.
pub(crate) fn wrap(before: &str, text: String, after: &str) -> String {
    if text.is_empty() {
        text
    } else {
        format!("{before}{text}{after}")
    }
}

pub(crate) fn flag(name: impl Display, is_set: bool) -> String {
    if is_set {
        format!(" {name}")
    } else {
        String::new()
    }
}

pub(crate) fn optional(name: &str, value: Option<impl Display>) -> String {
    value.map_or(String::new(), |value| format!(" {name}={value}"))
}

/// An attribute that is left out when it has its default.
pub(crate) fn defaulted<T: Display + PartialEq>(name: &str, value: T, default: T) -> String {
    optional(name, (value != default).then_some(value))
}

pub(crate) fn addend(number: i64) -> String {
    if number == 0 {
        String::new()
    } else {
        format!("{number:+}")
    }
}
