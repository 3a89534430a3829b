//! Layouts of code that a client stores, in an object of its own or in memory.
//!
//! We do not know how far one function lies from another, so each has a section to itself.

use ir_core::{EntityRef, Error, Module, SymbolId, finished};

use super::{Definition, Layout, PlacedFunction};
use crate::section::{Section, SectionId, SectionKind, Site};

impl Layout {
    /// A layout that holds no bytes, in which each of the symbols starts an imaginary section.
    /// [`Layout::external_symbol`] leads back from such a section to its symbol.
    pub fn external(
        module: &Module,
        functions: impl Iterator<Item = SymbolId>,
        data: impl Iterator<Item = SymbolId>,
    ) -> Self {
        let mut layout = Self::empty(module);
        for _ in module.symbols.keys() {
            let section = Section::new(SectionKind::Other, Vec::new());
            layout.sections.push(section);
        }
        for symbol in functions {
            let start = layout.define_external(symbol);
            layout.functions.push(PlacedFunction::at(start));
        }
        for symbol in data {
            layout.define_external(symbol);
        }
        layout
    }

    fn define_external(&mut self, symbol: SymbolId) -> Site {
        let site = Site::start_of(SectionId::new(symbol.index()));
        self.symbols[symbol] = Definition::Placed { site, size: 0 };
        site
    }

    /// The symbol at the start of a section of an [external](Layout::external) layout.
    pub fn external_symbol(section: SectionId) -> SymbolId {
        SymbolId::new(section.index())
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
