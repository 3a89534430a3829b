//! Reads Wasm objects and programs back, and says how to run one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gimli::{AttributeValue, Dwarf, EndianSlice, LittleEndian};
use object::{NameOrOrdinal, Object, ObjectSection, ObjectSymbol, SymbolKind, SymbolScope};
use wasmparser::{Validator, WasmFeatures};

use crate::Result;

/// The address that wasm-ld gives to a function that it drops.
const DROPPED: u64 = u32::MAX as u64;

/// A command line. The Python is named in full because gdb cannot debug a wrapper script.
pub(crate) fn launcher(program: &Path) -> [PathBuf; 3] {
    [
        "/usr/bin/python3".into(),
        crate::root().join("xtask/src/wasi.py"),
        program.into(),
    ]
}

/// The module is valid, and each function in its DWARF was dropped or spans a body that no other claims.
pub(crate) fn check(path: &Path) -> Result {
    let bytes = std::fs::read(path)?;
    Validator::new_with_features(WasmFeatures::WASM2 | WasmFeatures::TAIL_CALL)
        .validate_all(&bytes)?;
    let file = object::File::parse(&bytes[..])?;
    let functions = file
        .symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Text);
    let mut bodies: BTreeSet<_> = functions
        .map(|symbol| (symbol.address(), symbol.size()))
        .collect();
    let dwarf = Dwarf::load(|id| {
        let data = file
            .section_by_name(id.name())
            .map(|section| section.data())
            .transpose();
        data.map(|data| EndianSlice::new(data.unwrap_or_default(), LittleEndian))
    })?;
    for header in dwarf.units() {
        let unit = dwarf.unit(header?)?;
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            if entry.tag() == gimli::DW_TAG_subprogram
                && let Some(AttributeValue::Addr(start @ ..DROPPED)) =
                    entry.attr_value(gimli::DW_AT_low_pc)
                && let Some(AttributeValue::Udata(size)) = entry.attr_value(gimli::DW_AT_high_pc)
                && !bodies.remove(&(start, size))
            {
                return Err(format!(
                    "the DWARF has a function of {size} bytes at {start:#x}, and the code does not"
                )
                .into());
            }
        }
    }
    Ok(())
}

/// A line for each section, symbol, import and export.
pub(crate) fn describe(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path)?;
    let file = object::File::parse(&bytes[..])?;
    let mut text = String::new();
    for section in file.sections() {
        text += &format!("section {}\n", section.name()?);
    }
    for symbol in file
        .symbols()
        .filter(|symbol| matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data))
    {
        let marks = [
            (symbol.is_undefined(), " undefined"),
            (symbol.is_weak(), " weak"),
            (symbol.scope() == SymbolScope::Compilation, " local"),
            (symbol.scope() == SymbolScope::Linkage, " hidden"),
        ];
        let marks: String = marks
            .iter()
            .filter_map(|&(is_set, mark)| is_set.then_some(mark))
            .collect();
        text += &format!("symbol {}{marks}\n", symbol.name()?);
    }
    let spell = |name: NameOrOrdinal<&[u8]>| {
        name.into_name()
            .unwrap_or_default()
            .escape_ascii()
            .to_string()
    };
    for import in file.imports()? {
        text += &format!("import {}\n", spell(import?.name()));
    }
    for export in file.exports()? {
        text += &format!("export {}\n", spell(export?.name()));
    }
    Ok(text)
}
