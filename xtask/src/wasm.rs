//! Reads Wasm objects and programs back, and says how to run a program.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use gimli::{AttributeValue, Dwarf, EndianSlice, LittleEndian};
use object::{NameOrOrdinal, Object, ObjectSection, ObjectSymbol, SymbolKind, SymbolScope};
use wasmparser::{Validator, WasmFeatures};

use crate::Result;

/// The address that wasm-ld gives to a function that it drops.
const TOMBSTONE: u64 = u32::MAX as u64;

/// The command line that runs a program under wasmtime.
pub(crate) fn command_line(program: &Path) -> [PathBuf; 3] {
    // Python is named by its full path, because gdb cannot debug a wrapper script.
    let python = PathBuf::from("/usr/bin/python3");
    let script = crate::root().join("xtask/src/wasi.py");
    [python, script, program.to_owned()]
}

/// Checks that a module is valid, and that each function in its DWARF was either dropped by the
/// linker or spans exactly one body, which no other function claims.
pub(crate) fn validate(path: &Path) -> Result {
    let bytes = std::fs::read(path)?;
    let features = WasmFeatures::WASM2 | WasmFeatures::TAIL_CALL;
    Validator::new_with_features(features).validate_all(&bytes)?;

    let file = object::File::parse(&bytes[..])?;
    let mut unclaimed_bodies = BTreeSet::new();
    for symbol in file.symbols() {
        if symbol.kind() == SymbolKind::Text {
            unclaimed_bodies.insert((symbol.address(), symbol.size()));
        }
    }
    for Range { start, end } in described_functions(&file)? {
        let size = end - start;
        let has_body = unclaimed_bodies.remove(&(start, size));
        if !has_body {
            let function = format!("a function of {size} bytes at {start:#x}");
            return Err(format!("the DWARF has {function}, and the code does not").into());
        }
    }
    Ok(())
}

/// The code of each function in the DWARF that the linker has not dropped.
fn described_functions(file: &object::File) -> Result<Vec<Range<u64>>> {
    let dwarf = Dwarf::load(|id| -> object::Result<_> {
        let data = match file.section_by_name(id.name()) {
            Some(section) => section.data()?,
            None => &[],
        };
        Ok(EndianSlice::new(data, LittleEndian))
    })?;
    let mut functions = Vec::new();
    for header in dwarf.units() {
        let unit = dwarf.unit(header?)?;
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            if entry.tag() == gimli::DW_TAG_subprogram
                && let Some(AttributeValue::Addr(start)) = entry.attr_value(gimli::DW_AT_low_pc)
                && let Some(AttributeValue::Udata(size)) = entry.attr_value(gimli::DW_AT_high_pc)
                && start < TOMBSTONE
            {
                functions.push(start..start + size);
            }
        }
    }
    Ok(functions)
}

/// Lists a module's sections, symbols, imports and exports, one to a line.
pub(crate) fn describe(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path)?;
    let file = object::File::parse(&bytes[..])?;
    let mut text = String::new();
    for section in file.sections() {
        writeln!(text, "section {}", section.name()?)?;
    }
    for symbol in file.symbols() {
        if matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data) {
            writeln!(text, "symbol {}{}", symbol.name()?, symbol_flags(&symbol))?;
        }
    }
    for import in file.imports()? {
        writeln!(text, "import {}", printable(import?.name()))?;
    }
    for export in file.exports()? {
        writeln!(text, "export {}", printable(export?.name()))?;
    }
    Ok(text)
}

/// A symbol's binding and visibility as words, each with a space before it.
fn symbol_flags(symbol: &object::Symbol) -> String {
    let mut words = String::new();
    if symbol.is_undefined() {
        words += " undefined";
    }
    if symbol.is_weak() {
        words += " weak";
    }
    match symbol.scope() {
        SymbolScope::Compilation => words += " local",
        SymbolScope::Linkage => words += " hidden",
        SymbolScope::Dynamic | SymbolScope::Unknown => {}
    }
    words
}

fn printable(name: NameOrOrdinal<&[u8]>) -> String {
    let bytes = name.into_name().unwrap_or_default();
    bytes.escape_ascii().to_string()
}
