//! Describes laid-out code in DWARF, as named sections with relocations. It knows no container or architecture.
//!
//! `rows`, `variables` and `expression` work on one function at a time. `function`, `calls`, `entities` and
//! `lines` then add their results to a unit, which `unit` arranges.

mod address_table;
mod attributes;
mod calls;
mod catalog;
mod code;
mod dialect;
mod entities;
mod expression;
mod frame;
mod function;
mod lengths;
mod lines;
mod rows;
mod unit;
mod variables;

pub use dialect::Expressions;
pub(crate) use dialect::{AddressClasses, Dialect};
pub use expression::can_encode;
use gimli::write::{Dwarf, Sections, Unit};
use ir_core::target::Container;
use ir_core::{Error, Linkage, Module, SecondaryMap, SymbolId, SymbolKind, Visibility};
pub(crate) use lines::file_number;
pub(crate) use rows::line_rows;

use self::catalog::Catalog;
use self::code::UnitCode;
use crate::Function;
use crate::layout::{Definition, Layout, SeparateSections, is_named};
use crate::section::{Recorder, Section, Site, symbol_address};

/// What every unit and function shares.
struct Context<'a> {
    module: &'a Module,
    symbols: &'a SecondaryMap<SymbolId, Definition>,
    sections: &'a [Section],
    frames: &'a SecondaryMap<SymbolId, Option<Site>>,
    apart: SeparateSections,
    dialect: Dialect,
    catalog: Catalog<'a>,
}

impl Context<'_> {
    /// Whether the linker will put a symbol's address into a debug section. For one in another library it
    /// puts zero, and one that only we refer to must not change what is linked.
    fn has_address(&self, id: SymbolId) -> bool {
        let symbol = &self.module.symbols[id];
        match self.symbols[id] {
            _ if symbol.kind == SymbolKind::Function && !self.dialect.has_function_addresses => {
                false
            }
            _ if symbol.is_indirect => false,
            // Wasm's constructors are a list for the linker, and not in memory.
            Definition::Placed { site, .. } if self.module.target.container == Container::Wasm => {
                !is_named(&self.sections[site.section].name, ".init_array")
            }
            Definition::Placed { .. } | Definition::Common { .. } => true,
            Definition::Imported => {
                symbol.visibility != Visibility::Default && symbol.linkage != Linkage::Weak
            }
            Definition::Unused => false,
        }
    }

    /// Whether the linker is expected to drop a symbol that no code uses. Its address then reads as zero.
    fn may_be_dropped(&self, id: SymbolId) -> bool {
        self.apart.functions || self.apart.data || self.module.symbols[id].comdat.is_some()
    }
}

pub(crate) fn sections(
    module: &Module,
    functions: &[Function],
    layout: &Layout,
    dialect: Dialect,
) -> Result<Vec<Section>, Error> {
    let source = &module.source;
    let context = Context {
        module,
        symbols: &layout.symbols,
        sections: &layout.sections,
        frames: &layout.frames,
        apart: layout.apart,
        dialect,
        catalog: Catalog::new(source),
    };
    let (mut dwarf, mut depth) = (Dwarf::new(), 0);
    let units = UnitCode::of_units(source, functions, &layout.functions);
    for (&id, code) in source.units.iter().zip(&units) {
        let unit = unit::build(&context, id, code, &mut dwarf);
        depth = depth.max(depth_of(&unit));
        dwarf.units.add(unit);
    }
    let failure = |error: &dyn std::error::Error| {
        Error::new(format!("cannot write debug information: {error}"))
    };
    let mut sections = serialise(dwarf, depth).map_err(|error| failure(&*error))?;
    let info = sections
        .iter()
        .find(|section| section.name == gimli::SectionId::DebugInfo.name());
    if let Some(info) = info.filter(|_| dialect.has_address_table) {
        let address_size = module.target.address_type().bytes() as u8;
        sections.extend(
            address_table::section(&units, &info.bytes, address_size)
                .map_err(|error| failure(&error))?,
        );
    }
    Ok(sections)
}

fn depth_of(unit: &Unit) -> usize {
    let (mut path, mut depth) = (vec![unit.get(unit.root()).children()], 0);
    while let Some(children) = path.last_mut() {
        match children.next() {
            Some(&child) => path.push(unit.get(child).children()),
            None => drop(path.pop()),
        }
        depth = depth.max(path.len());
    }
    depth
}

/// gimli recurses into nested entries, so it gets a stack that is deep enough for them.
fn serialise(mut dwarf: Dwarf, depth: usize) -> Result<Vec<Section>, Box<dyn std::error::Error>> {
    let writer = std::thread::Builder::new()
        .stack_size((1 << 20) + (depth << 12))
        .spawn(move || {
            let mut recorders = Sections::new(Recorder::new());
            dwarf.write(&mut recorders)?;
            // Nobody need wait for it to be freed.
            rayon::spawn(move || drop(dwarf));
            let mut sections = Vec::new();
            recorders.for_each_mut(|id, recorder| {
                sections.extend(recorder.take(id));
                gimli::write::Result::Ok(())
            })?;
            gimli::write::Result::Ok(sections)
        })?;
    Ok(writer
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
}

/// As much of a text as DWARF can hold: its strings end at a zero byte.
fn storable(text: &str) -> &str {
    text.split_once('\0').map_or(text, |(before, _)| before)
}
