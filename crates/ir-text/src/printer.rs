//! The printer's state, and the pieces that all lines are made of.
//!
//! The grammar is under `syntax`. A method there that returns a `String` formats part of a line,
//! and one that returns nothing prints whole lines.
//!
//! Invariant: the text of an attribute is either empty or begins with a space, so attributes can be
//! concatenated without a separator.

use std::fmt::Display;

use ir_core::source::{EntityId, PositionId};
use ir_core::{Frame, Header, Module, PrimaryMap, SecondaryMap, SymbolId, ValueId, Values};
use rustc_hash::FxHashMap;

/// One level of indentation.
pub(crate) const INDENT: &str = "  ";

/// Prints a module.
pub(crate) struct Printer<'a> {
    pub module: &'a Module,
    pub output: String,
    pub entity_names: PrimaryMap<EntityId, String>,
    /// The symbols that the output refers to so far, which therefore need declaring.
    pub is_mentioned: SecondaryMap<SymbolId, bool>,
    /// The inline sites that the output refers to so far. Element `n` is printed as `^n`.
    pub inline_sites: Vec<PositionId>,
    /// The index of each site in `inline_sites`.
    pub inline_site_numbers: FxHashMap<PositionId, usize>,
}

impl<'a> Printer<'a> {
    pub(crate) fn new(module: &'a Module, entity_names: PrimaryMap<EntityId, String>) -> Self {
        Self {
            module,
            output: String::new(),
            entity_names,
            is_mentioned: SecondaryMap::new(),
            inline_sites: Vec::new(),
            inline_site_numbers: FxHashMap::default(),
        }
    }

    /// Prints a line, without any trailing spaces.
    pub(crate) fn line(&mut self, text: impl AsRef<str>) {
        self.output.push_str(text.as_ref().trim_end_matches(' '));
        self.output.push('\n');
    }

    pub(crate) fn indented(&mut self, text: impl AsRef<str>) {
        self.output.push_str(INDENT);
        self.line(text);
    }
}

/// Prints one function, whatever its stage.
pub(crate) struct BodyPrinter<'p, 'a> {
    pub printer: &'p mut Printer<'a>,
    pub header: &'p Header,
    pub values: &'p Values,
    pub frame: &'p Frame,
    pub printed: SecondaryMap<ValueId, PrintedValue>,
    /// How many values have been given a name. They are numbered in the order of the text.
    pub name_count: u32,
}

impl<'p, 'a> BodyPrinter<'p, 'a> {
    pub(crate) fn new(
        printer: &'p mut Printer<'a>,
        header: &'p Header,
        values: &'p Values,
        frame: &'p Frame,
    ) -> Self {
        Self {
            printer,
            header,
            values,
            frame,
            printed: SecondaryMap::new(),
            name_count: 0,
        }
    }
}

/// What the printer knows about a value.
#[derive(Clone, Copy, Default)]
pub(crate) struct PrintedValue {
    /// The number in its name, once it has one.
    pub number: Option<u32>,
    pub role: Role,
    /// Whether the `let` lines that it and its operands need have been printed.
    pub has_lets: bool,
}

/// How a function's code defines a value, which decides where the text gives the value's type.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Role {
    /// No line of code defines the value, so it is written in place or needs a `let`.
    #[default]
    Undefined,
    /// The value is a parameter, or the result of an instruction that shows no recipe.
    Defined,
    /// The value is the result of an instruction that shows its recipe.
    Computed,
    /// Code puts the value in a place, and the first line to do so has yet to give its type.
    Placed,
}

/// Joins elements with commas.
pub(crate) fn commas(elements: impl IntoIterator<Item = impl ToString>) -> String {
    let texts = elements.into_iter().map(|element| element.to_string());
    texts.collect::<Vec<_>>().join(", ")
}

/// Puts `text` between `before` and `after`, unless it is empty.
pub(crate) fn wrap(before: &str, text: String, after: &str) -> String {
    if text.is_empty() {
        text
    } else {
        format!("{before}{text}{after}")
    }
}

/// An attribute that has no value, and is left out unless it is set.
pub(crate) fn flag(name: impl Display, is_set: bool) -> String {
    if is_set {
        format!(" {name}")
    } else {
        String::new()
    }
}

/// An attribute that is left out if its value is `None`.
pub(crate) fn optional(name: &str, value: Option<impl Display>) -> String {
    match value {
        Some(value) => format!(" {name}={value}"),
        None => String::new(),
    }
}

/// An attribute that is left out if it has its default value.
pub(crate) fn defaulted<T: Display + PartialEq>(name: &str, value: T, default: T) -> String {
    optional(name, (value != default).then_some(value))
}

/// The `+8` or `-8` after an address, which is left out if it is zero.
pub(crate) fn addend(number: i64) -> String {
    if number == 0 {
        String::new()
    } else {
        format!("{number:+}")
    }
}
