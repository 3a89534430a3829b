//! The `linking` section: symbols, segments, constructors and comdats.

use std::collections::BTreeMap;

use ir_core::{Error, Linkage, Module, SymbolId, SymbolKind, Visibility};
use wasm_encoder::{Encode, SymbolTable};

use super::index::{Entry, Index};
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
/// The priority of a constructor whose section names none.
const LAST_PRIORITY: u32 = 65_535;

/// `first_debug` is the number of the object's first debug section.
pub(super) fn section(
    module: &Module,
    layout: &Layout,
    index: &Index,
    first_debug: u32,
) -> Result<Vec<u8>, Error> {
    let symbols = index.entries.iter().map(|&entry| match entry {
        Entry::StackPointer => numbers([SYMTAB_GLOBAL, SymbolTable::WASM_SYM_UNDEFINED, 0]),
        Entry::Named(id) => named_symbol(module, layout, index, id),
        Entry::Body(id) => {
            let head = numbers([
                SYMTAB_FUNCTION,
                SymbolTable::WASM_SYM_BINDING_LOCAL,
                index.values[id] as u32,
            ]);
            [head, text(&module.symbols[id].name)].concat()
        }
        Entry::DebugSection(number) => numbers([
            SYMTAB_SECTION,
            SymbolTable::WASM_SYM_BINDING_LOCAL,
            first_debug + number as u32,
        ]),
    });
    let segments = index.segments.iter().map(|&(section, _)| {
        let section = &layout.sections[section];
        let flags = if section.is_strings && section.align == 1 {
            WASM_SEG_FLAG_STRINGS
        } else {
            0
        };
        [text(&section.name), numbers([section.align.ilog2(), flags])].concat()
    });
    let mut bytes = numbers([VERSION]);
    subsection(&mut bytes, WASM_SYMBOL_TABLE, symbols.collect());
    subsection(&mut bytes, WASM_SEGMENT_INFO, segments.collect());
    subsection(
        &mut bytes,
        WASM_INIT_FUNCS,
        constructors(module, layout, index)?,
    );
    subsection(&mut bytes, WASM_COMDAT_INFO, comdats(layout, index));
    Ok(bytes)
}

fn numbers<const N: usize>(numbers: [u32; N]) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|number| number.encode(&mut bytes));
    bytes
}

fn text(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    text.encode(&mut bytes);
    bytes
}

fn subsection(bytes: &mut Vec<u8>, kind: u8, items: Vec<Vec<u8>>) {
    if !items.is_empty() {
        bytes.push(kind);
        [numbers([items.len() as u32]), items.concat()]
            .concat()
            .as_slice()
            .encode(bytes);
    }
}

fn named_symbol(module: &Module, layout: &Layout, index: &Index, id: SymbolId) -> Vec<u8> {
    let (symbol, definition) = (&module.symbols[id], layout.symbols[id]);
    let (is_import, is_function) = (
        definition == Definition::Imported,
        symbol.kind == SymbolKind::Function,
    );
    let has_import_name = is_import && is_function && symbol.wasm.import_name.is_some();
    let is_exported = !is_import && symbol.wasm.export_name.is_some();
    let flags = [
        (
            matches!(symbol.linkage, Linkage::Weak | Linkage::Common),
            SymbolTable::WASM_SYM_BINDING_WEAK,
        ),
        (
            matches!(symbol.linkage, Linkage::Private | Linkage::Internal),
            SymbolTable::WASM_SYM_BINDING_LOCAL,
        ),
        (
            symbol.visibility == Visibility::Hidden,
            SymbolTable::WASM_SYM_VISIBILITY_HIDDEN,
        ),
        (is_import, SymbolTable::WASM_SYM_UNDEFINED),
        (is_exported, SymbolTable::WASM_SYM_EXPORTED),
        (has_import_name, SymbolTable::WASM_SYM_EXPLICIT_NAME),
        (symbol.is_retained, SymbolTable::WASM_SYM_NO_STRIP),
    ];
    let flags = flags
        .into_iter()
        .filter_map(|(is_set, flag)| is_set.then_some(flag))
        .sum();
    if is_function {
        // An import has the name that it is imported by, unless it says otherwise.
        let name = if is_import && !has_import_name {
            Vec::new()
        } else {
            text(&symbol.name)
        };
        return [
            numbers([SYMTAB_FUNCTION, flags, index.values[id] as u32]),
            name,
        ]
        .concat();
    }
    let place = match definition {
        Definition::Placed { site, size } => {
            numbers([index.numbers[site.section], site.offset as u32, size as u32])
        }
        _ => Vec::new(),
    };
    [numbers([SYMTAB_DATA, flags]), text(&symbol.name), place].concat()
}

fn constructors(module: &Module, layout: &Layout, index: &Index) -> Result<Vec<Vec<u8>>, Error> {
    let mut constructors = Vec::new();
    for section in index
        .constructors
        .iter()
        .map(|&section| &layout.sections[section])
    {
        let priority = section
            .name
            .strip_prefix(".init_array.")
            .map_or(Some(LAST_PRIORITY), |number| number.parse().ok());
        for relocation in &section.relocations {
            let entry = match relocation.anchor {
                Anchor::Symbol(id) if module.symbols[id].kind == SymbolKind::Function => {
                    index.entry(Entry::Named(id))
                }
                _ => None,
            };
            let refuse = || {
                Error::new(format!(
                    "`{}` must list functions, and end with its priority if it has one",
                    section.name
                ))
            };
            constructors.push(numbers(priority.zip(entry).ok_or_else(refuse)?.into()));
        }
    }
    Ok(constructors)
}

/// A constructor needs no entry: the linker leaves out one whose function it dropped.
fn comdats(layout: &Layout, index: &Index) -> Vec<Vec<u8>> {
    let functions = index
        .functions
        .iter()
        .map(|&(section, _)| (WASM_COMDAT_FUNCTION, section));
    let segments = index
        .segments
        .iter()
        .map(|&(section, _)| (WASM_COMDAT_DATA, section));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (kind, section) in functions.chain(segments) {
        if let Some(name) = &layout.sections[section].comdat {
            groups
                .entry(name)
                .or_default()
                .push(numbers([kind, index.numbers[section]]));
        }
    }
    let flags = 0;
    let encode = |(name, members): (&String, Vec<_>)| {
        [
            text(name),
            numbers([flags, members.len() as u32]),
            members.concat(),
        ]
        .concat()
    };
    groups.into_iter().map(encode).collect()
}
