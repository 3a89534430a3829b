//! The lines of code that only serve debug information: bindings of variables, and source labels.

use ir_core::{Binding, Bound, Fragment, Instance, Withheld};

use super::places::BitRange;
use crate::parser::Parser;
use crate::printer::BodyPrinter;
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads what follows the word `bind`.
    pub(super) fn binding(&mut self) -> Parsed<Binding> {
        let variable = self.instance()?;
        let fragment = self.fragment()?;
        let to = if self.input.eat("=") {
            Bound::Value(self.operand()?)
        } else if self.input.eat("at") {
            Bound::Memory(self.operand()?)
        } else if self.input.eat("unknown") {
            let mut reasons = Withheld::ALL.iter();
            match reasons.find(|reason| self.input.eat(reason.name())) {
                Some(&reason) => Bound::Withheld(reason),
                None => Bound::Unknown,
            }
        } else {
            return Err(self.input.expected("`=`, `at` or `unknown`"));
        };
        Ok(Binding {
            variable,
            fragment,
            to,
        })
    }

    /// Reads the bits that may follow a variable. Without them, the whole variable is meant.
    pub(super) fn fragment(&mut self) -> Parsed<Option<Fragment>> {
        let range = self.bit_range()?;
        Ok(range.map(|BitRange { offset, bits }| Fragment { offset, bits }))
    }
}

impl BodyPrinter<'_, '_> {
    pub(super) fn binding(&mut self, binding: &Binding) -> String {
        let to = match binding.to {
            Bound::Value(value) => format!("= {}", self.operand(value)),
            Bound::Memory(address) => format!("at {}", self.operand(address)),
            Bound::Unknown => "unknown".into(),
            Bound::Withheld(reason) => format!("unknown {reason}"),
        };
        let variable = self.printer.instance(binding.variable);
        let fragment = format_fragment(binding.fragment);
        format!("bind {variable}{fragment} {to}")
    }

    pub(super) fn label(&mut self, label: Instance) -> String {
        format!("label {}", self.printer.instance(label))
    }
}

pub(super) fn format_fragment(fragment: Option<Fragment>) -> String {
    match fragment {
        Some(Fragment { offset, bits }) => format!("[{offset}, {bits}]"),
        None => String::new(),
    }
}
