//! The `.drectve` section, whose options to the linker say what a COFF symbol has no room for.

use ir_core::{Error, Module, Symbol, Visibility};
use object::write;

use crate::layout::{Definition, Layout};

/// Adds the section, if any symbol needs it.
pub(super) fn add(file: &mut write::Object, module: &Module, layout: &Layout) -> Result<(), Error> {
    let mut options = String::new();
    for (id, symbol) in layout.used_symbols(module) {
        let definition = layout.symbols[id];
        if let Definition::Common { align, .. } = definition
            && align > 1
        {
            options += &format!(" -aligncomm:{},{}", quoted(symbol)?, align.ilog2());
        }
        // The linker exports all of a library's symbols, unless it is told which.
        let is_exported = definition != Definition::Imported && !symbol.linkage.is_local();
        if is_exported && symbol.visibility == Visibility::Hidden {
            options += &format!(" -exclude-symbols:{}", quoted(symbol)?);
        }
    }
    if !options.is_empty() {
        let section = file.add_section(Vec::new(), ".drectve".into(), write::SectionKind::Linker);
        file.set_section_data(section, options.into_bytes(), 1);
    }
    Ok(())
}

/// A symbol's name as an option's value. There is no escape for what would end that value.
fn quoted(symbol: &Symbol) -> Result<String, Error> {
    let ends_value = |it: char| it.is_control() || matches!(it, '"' | '\\' | ',');
    if symbol.name.contains(ends_value) {
        return Err(symbol.error(
            "is hidden or common, so in COFF its name can have no quote, backslash, comma or \
             control character",
        ));
    }
    Ok(format!("\"{}\"", symbol.name))
}
