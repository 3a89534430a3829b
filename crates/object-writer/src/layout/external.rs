//! Layouts of code that a client stores, in an object of its own or in memory.
//!
//! We do not know how far one function lies from another, so each has a section to itself.

use ir_core::{EntityRef, Error, Module, SymbolId, finished};

use super::builder::Builder;
use super::{Definition, Function, Layout, PlacedFunction, SeparateSections};
use crate::section::{Anchor, Section, SectionId, SectionKind, Site};

impl Layout {
    /// A layout whose only real sections are those that unwinding needs. After these, each of the
    /// functions and of the `data` starts an imaginary section. [`Layout::external_symbol`] leads
    /// back from such a section to its symbol.
    pub fn external(
        module: &Module,
        functions: &[Function],
        data: impl Iterator<Item = SymbolId>,
    ) -> Result<Self, Error> {
        let mut builder = Builder::new(module, SeparateSections::default());
        let mut exceptions = Vec::with_capacity(functions.len());
        for function in functions {
            let header = &function.code.header;
            let name = &module.symbols[header.symbol].name;
            let sites = builder.add_unwinding(function, Anchor::Symbol(header.symbol));
            exceptions.push(sites.map_err(|error| error.in_function(name, header.text_offset))?);
        }
        let mut layout = builder.layout;
        layout.is_external = true;
        layout.functions.reserve_exact(functions.len());
        for (function, exceptions) in functions.iter().zip(exceptions) {
            let start = layout.define_external(function.code.header.symbol);
            let mut placed = PlacedFunction::at(start);
            placed.exceptions = exceptions;
            layout.functions.push(placed);
        }
        for symbol in data {
            layout.define_external(symbol);
        }
        Ok(layout)
    }

    /// Whether [`Layout::external`] made the layout.
    pub fn is_external(&self) -> bool {
        self.is_external
    }

    fn define_external(&mut self, symbol: SymbolId) -> Site {
        let site = Site::start_of(SectionId::new(self.sections.len() + symbol.index()));
        self.symbols[symbol] = Definition::Placed { site, size: 0 };
        site
    }

    /// The symbol at the start of a section of an [external](Layout::external) layout, unless that
    /// section is real.
    pub fn external_symbol(&self, section: SectionId) -> Option<SymbolId> {
        let index = section.index().checked_sub(self.sections.len())?;
        Some(SymbolId::new(index))
    }

    /// The real sections of an [external](Layout::external) layout, in the order of their ids.
    pub fn stored_sections(&self) -> impl Iterator<Item = &Section> {
        self.sections.values()
    }

    /// A layout with a copy of each function, in a section that has the function's address.
    pub(crate) fn loaded(
        module: &Module,
        functions: &[&finished::Function],
        address_of: impl Fn(SymbolId) -> Result<u64, Error>,
    ) -> Result<Self, Error> {
        let mut layout = Self::empty(module);
        let kind = SectionKind::Text;
        for function in functions {
            let symbol = function.header.symbol;
            let name = format!("{}.{}", kind.standard_name(), module.symbols[symbol].name);
            let section = Section {
                is_code: true,
                address: address_of(symbol)?,
                ..Section::named(kind, name, function.code.bytes.clone())
            };
            let size = section.size;
            let site = Site::start_of(layout.sections.push(section));
            layout.symbols[symbol] = Definition::Placed { site, size };
            layout.functions.push(PlacedFunction::at(site));
        }
        Ok(layout)
    }
}
