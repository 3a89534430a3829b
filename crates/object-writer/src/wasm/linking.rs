//! The `linking` section, which lists symbols, segments, constructors and comdats.
//!
//! The constants have the names that the tool conventions give them.

use std::collections::BTreeMap;

use ir_core::{Error, Linkage, Module, Symbol, SymbolId, SymbolKind, Visibility};
use wasm_encoder::{Encode, SymbolTable};

use super::index::{Index, WasmSymbol};
use crate::layout::{Definition, Layout};
use crate::section::Anchor;

const VERSION: u32 = 2;

const WASM_SEGMENT_INFO: u8 = 5;
const WASM_INIT_FUNCS: u8 = 6;
const WASM_COMDAT_INFO: u8 = 7;
const WASM_SYMBOL_TABLE: u8 = 8;

const WASM_COMDAT_DATA: u32 = 0;
const WASM_COMDAT_FUNCTION: u32 = 1;

const SYMTAB_FUNCTION: u32 = 0;
const SYMTAB_DATA: u32 = 1;
const SYMTAB_GLOBAL: u32 = 2;
const SYMTAB_SECTION: u32 = 3;

const WASM_SEG_FLAG_STRINGS: u32 = 1;
const NO_FLAGS: u32 = 0;

/// The stack pointer is the first global.
const STACK_POINTER_INDEX: u32 = 0;

/// The section's contents. `first_debug_section` is the number of that section in the file.
pub(super) fn section(
    module: &Module,
    layout: &Layout,
    index: &Index,
    first_debug_section: u32,
) -> Result<Vec<u8>, Error> {
    let symbols = symbol_table(module, layout, index, first_debug_section);
    let subsections = [
        (WASM_SYMBOL_TABLE, symbols),
        (WASM_SEGMENT_INFO, segments(layout, index)),
        (WASM_INIT_FUNCS, constructors(module, layout, index)?),
        (WASM_COMDAT_INFO, comdats(layout, index)),
    ];
    let mut bytes = Vec::new();
    VERSION.encode(&mut bytes);
    for (kind, list) in subsections {
        if list.count != 0 {
            let mut payload = Vec::new();
            list.append_to(&mut payload);
            bytes.push(kind);
            payload.as_slice().encode(&mut bytes);
        }
    }
    Ok(bytes)
}

/// A list in Wasm's encoding, which puts the count before the items.
#[derive(Default)]
struct List {
    count: u32,
    bytes: Vec<u8>,
}

impl List {
    /// Starts the next item, whose fields follow.
    fn item(&mut self) -> &mut Self {
        self.count += 1;
        self
    }

    fn number(&mut self, number: u32) -> &mut Self {
        number.encode(&mut self.bytes);
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        text.encode(&mut self.bytes);
        self
    }

    fn append_to(&self, bytes: &mut Vec<u8>) {
        self.count.encode(bytes);
        bytes.extend_from_slice(&self.bytes);
    }
}

/// Each symbol has its kind and its flags, and then fields that depend on the kind.
fn symbol_table(module: &Module, layout: &Layout, index: &Index, first_debug_section: u32) -> List {
    const LOCAL: u32 = SymbolTable::WASM_SYM_BINDING_LOCAL;
    const UNDEFINED: u32 = SymbolTable::WASM_SYM_UNDEFINED;
    let mut list = List::default();
    for &symbol in &index.symbols {
        let item = list.item();
        match symbol {
            WasmSymbol::StackPointer => {
                item.number(SYMTAB_GLOBAL).number(UNDEFINED);
                item.number(STACK_POINTER_INDEX);
            }
            WasmSymbol::Named(id) => add_named_symbol(item, module, layout, index, id),
            WasmSymbol::Body(id) => {
                item.number(SYMTAB_FUNCTION).number(LOCAL);
                item.number(index.values[id] as u32);
                item.text(&module.symbols[id].name);
            }
            WasmSymbol::DebugSection(section) => {
                item.number(SYMTAB_SECTION).number(LOCAL);
                item.number(first_debug_section + index.item_numbers[section]);
            }
        }
    }
    list
}

/// Writes the fields of one of the module's symbols.
fn add_named_symbol(
    item: &mut List,
    module: &Module,
    layout: &Layout,
    index: &Index,
    id: SymbolId,
) {
    let symbol = &module.symbols[id];
    let definition = layout.symbols[id];
    let (kind, is_import) = match symbol.kind {
        SymbolKind::WasmGlobal => (SYMTAB_GLOBAL, symbol.wasm.global.initial.is_none()),
        SymbolKind::Function => (SYMTAB_FUNCTION, definition == Definition::Imported),
        SymbolKind::Data | SymbolKind::Label => (SYMTAB_DATA, definition == Definition::Imported),
    };
    item.number(kind).number(symbol_flags(symbol, is_import));
    if kind != SYMTAB_DATA {
        item.number(index.values[id] as u32);
        // An imported function or global takes its name from the import, unless that has another.
        if !is_import || symbol.wasm.import_name.is_some() {
            item.text(&symbol.name);
        }
        return;
    }
    item.text(&symbol.name);
    if let Definition::Placed { site, size } = definition {
        item.number(index.item_numbers[site.section]);
        item.number(site.offset as u32).number(size as u32);
    }
}

fn symbol_flags(symbol: &Symbol, is_import: bool) -> u32 {
    let mut flags = match symbol.linkage {
        Linkage::Weak | Linkage::Common => SymbolTable::WASM_SYM_BINDING_WEAK,
        Linkage::Private | Linkage::Internal => SymbolTable::WASM_SYM_BINDING_LOCAL,
        Linkage::External => NO_FLAGS,
    };
    if symbol.visibility == Visibility::Hidden {
        flags |= SymbolTable::WASM_SYM_VISIBILITY_HIDDEN;
    }
    if symbol.is_retained {
        flags |= SymbolTable::WASM_SYM_NO_STRIP;
    }
    if is_import {
        flags |= SymbolTable::WASM_SYM_UNDEFINED;
        if symbol.kind != SymbolKind::Data && symbol.wasm.import_name.is_some() {
            flags |= SymbolTable::WASM_SYM_EXPLICIT_NAME;
        }
    } else if symbol.wasm.export_name.is_some() {
        flags |= SymbolTable::WASM_SYM_EXPORTED;
    }
    flags
}

/// Each segment has its name, the logarithm of its alignment, and its flags.
fn segments(layout: &Layout, index: &Index) -> List {
    let mut list = List::default();
    for segment in &index.segments {
        let section = &layout.sections[segment.section];
        let flags = if section.is_strings && section.align == 1 {
            WASM_SEG_FLAG_STRINGS
        } else {
            NO_FLAGS
        };
        let item = list.item();
        item.text(&section.name);
        item.number(section.align.ilog2()).number(flags);
    }
    list
}

/// Each constructor has its priority and the number of its symbol.
fn constructors(module: &Module, layout: &Layout, index: &Index) -> Result<List, Error> {
    let mut list = List::default();
    for constructors in &index.constructor_lists {
        let section = &layout.sections[constructors.section];
        for relocation in &section.relocations {
            let function = match relocation.anchor {
                Anchor::Symbol(id) if module.symbols[id].kind == SymbolKind::Function => {
                    index.symbol_number(WasmSymbol::Named(id))
                }
                _ => None,
            };
            let Some((priority, function)) = constructors.priority.zip(function) else {
                let name = &section.name;
                return Err(Error::new(format!(
                    "`{name}` must list functions, and end with its priority if it has one"
                )));
            };
            list.item().number(priority).number(function);
        }
    }
    Ok(list)
}

/// Lists each comdat's functions and segments. Its constructors need no entry, because the linker
/// leaves out one whose function it dropped.
fn comdats(layout: &Layout, index: &Index) -> List {
    let mut comdats = BTreeMap::<&str, List>::new();
    let mut add_member = |kind, section| {
        if let Some(name) = &layout.sections[section].comdat {
            let member = comdats.entry(name).or_default().item();
            member.number(kind).number(index.item_numbers[section]);
        }
    };
    for function in &index.functions {
        add_member(WASM_COMDAT_FUNCTION, function.section);
    }
    for segment in &index.segments {
        add_member(WASM_COMDAT_DATA, segment.section);
    }

    let mut list = List::default();
    for (name, members) in comdats {
        list.item().text(name).number(NO_FLAGS);
        members.append_to(&mut list.bytes);
    }
    list
}
