//! `.debug_addr`, the table of addresses that all units of an object share (DWARF 5, section 7.27).

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gimli::write::{Address, Result, Writer};
use gimli::{Encoding, SectionId};
use ir_core::{Recipe, SymbolId, SymbolKind};
use object_writer::{Anchor, Section};
use rustc_hash::FxHashMap;

use super::table_section;
use crate::code_ranges::UnitCode;
use crate::context::Context;
use crate::recorder::{anchor_address, site_address};

/// With less code than this, the headers of the tables eat up most of what indices save.
const MIN_CODE_SIZE: u64 = 16 << 10;
const SEGMENT_SELECTOR_SIZE: u8 = 0;

#[derive(Clone, Default)]
pub(crate) struct AddressTable {
    addresses: Vec<Address>,
    indices: FxHashMap<Address, u64>,
}

impl AddressTable {
    /// A table of what lists and expressions may need, or `None` if the object is to use no indices.
    pub(crate) fn for_units(context: &Context, units: &[UnitCode]) -> Option<Self> {
        let is_needed = context.options.split.is_some() || locals_need_indices(context, units);
        if !is_needed && !indices_pay(context, units) {
            return None;
        }
        let mut table = Self::default();
        let scattered = units.iter().filter(|unit| unit.runs.len() > 1);
        let mut functions: Vec<_> = scattered.flat_map(|unit| &unit.functions).collect();
        // The largest functions have the most lists, and the first indices take only one byte.
        functions.sort_by_key(|function| Reverse(function.input.code.size()));
        for function in functions {
            table.add(site_address(function.start));
        }
        for symbol in symbols_in_expressions(context, units) {
            table.add(anchor_address(Anchor::Symbol(symbol), 0));
        }
        Some(table)
    }

    pub(crate) fn index_of(&self, address: Address) -> Option<u64> {
        self.indices.get(&address).copied()
    }

    /// Returns the address's index, which it may have had already.
    pub(super) fn add(&mut self, address: Address) -> u64 {
        *self.indices.entry(address).or_insert_with(|| {
            self.addresses.push(address);
            self.addresses.len() as u64 - 1
        })
    }

    pub(crate) fn section(&self, encoding: Encoding) -> Result<Option<Section>> {
        let size = encoding.address_size;
        let sizes = [size, SEGMENT_SELECTOR_SIZE];
        table_section(SectionId::DebugAddr, encoding, sizes, |output| {
            let mut addresses = self.addresses.iter();
            addresses.try_for_each(|&address| output.write_address(address, size))
        })
    }
}

/// By DWARF's rules, any variable whose location has `DW_OP_addr` belongs in the index of names.
/// lldb would take a local there for a global, so a local has to use `DW_OP_addrx` instead.
fn locals_need_indices(context: &Context, units: &[UnitCode]) -> bool {
    let source = &context.module.source;
    let is_indexed = |&unit| context.options.indexes(&source.entities[unit]);
    source.units.iter().any(is_indexed) && !symbols_in_expressions(context, units).is_empty()
}

/// A client that stores the sections itself gets only those that every reader knows.
fn indices_pay(context: &Context, units: &[UnitCode]) -> bool {
    let code_size: u64 = units.iter().map(UnitCode::size).sum();
    context.capabilities.has_compact_forms
        && context.options.version >= 5
        && !context.options.for_dwz
        && !context.layout.is_external()
        && code_size >= MIN_CODE_SIZE
}

/// The symbols that expressions are to name by an index. They are in the order of their names,
/// because their numbers depend on which pass declared them.
fn symbols_in_expressions(context: &Context, units: &[UnitCode]) -> Vec<SymbolId> {
    let module = context.module;
    let is_split = context.options.split.is_some();
    let mut symbols = Vec::new();
    for function in units.iter().flat_map(|unit| &unit.functions) {
        let values = &function.debug.locations.expressions;
        for value in values.ids() {
            if let Recipe::Symbol(symbol, _) = values.recipe(value) {
                symbols.push(symbol);
            }
        }
    }
    // A variable's own location is one use, for which an index saves nothing.
    if is_split {
        let globals = module.source.globals.iter();
        symbols.extend(globals.filter_map(|global| global.value.symbol()));
    }

    let mut by_name = BTreeMap::new();
    for id in symbols {
        let symbol = &module.symbols[id];
        let is_wanted = is_split || symbol.thread_local.is_none();
        if is_wanted && symbol.kind != SymbolKind::WasmGlobal && context.has_address(id) {
            by_name.insert(&symbol.name, id);
        }
    }
    by_name.into_values().collect()
}
