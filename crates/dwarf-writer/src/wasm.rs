//! DWARF for a Wasm module that a client has linked itself.

use ir_core::target::Container;
use ir_core::{Error, Module, SymbolId, SymbolKind};
use object_writer::{Anchor, wasm_custom_sections};

use crate::external::{ThreadLocals, layout_of_symbols};
use crate::input::Function;
use crate::options::DwarfOptions;
use crate::sections::debug_sections;

/// Returns the debug sections as custom sections, with nothing left to relocate.
///
/// `locate` gives a function's offset in the Code section, a global's index or the address of data.
pub fn write_wasm_sections(
    module: &Module,
    functions: &[Function],
    dwarf: Option<&DwarfOptions>,
    locate: &dyn Fn(SymbolId) -> Option<u32>,
) -> Result<Vec<u8>, Error> {
    if module.target.container != Container::Wasm {
        let name = &module.target.name;
        return Err(Error::new(format!("target `{name}` is not Wasm")));
    }
    let Some(options) = dwarf else {
        return Ok(Vec::new());
    };
    check_bodies(module, functions, locate)?;
    let with_tables: Vec<_> = functions.iter().map(crate::with_exception_table).collect();
    let layout = layout_of_symbols(module, &with_tables, ThreadLocals::Unlocated)?;
    let mut sections = debug_sections(module, functions, &layout, options)?;
    let number_of = |symbol| require_number(symbol, module, locate);
    for section in &mut sections {
        for relocation in &section.relocations {
            let base = match relocation.anchor {
                Anchor::Symbol(symbol) => number_of(symbol)?,
                Anchor::Site(site) => {
                    let function = layout.external_symbol(site.section);
                    let start = number_of(function.expect("Wasm has no exception tables"))?;
                    start.wrapping_add(site.offset as u32)
                }
                // No linker will put another object's part of the section before ours.
                Anchor::Debug(_) => 0,
                Anchor::StackPointer | Anchor::NamedFrame(_) => {
                    unreachable!("an external layout has no such anchors")
                }
            };
            let word = base.wrapping_add(relocation.addend as u32).to_le_bytes();
            section.bytes[relocation.offset as usize..][..word.len()].copy_from_slice(&word);
        }
    }
    Ok(wasm_custom_sections(&sections))
}

fn require_number(
    id: SymbolId,
    module: &Module,
    locate: &dyn Fn(SymbolId) -> Option<u32>,
) -> Result<u32, Error> {
    locate(id).ok_or_else(|| {
        let symbol = &module.symbols[id];
        symbol.error(match symbol.kind {
            SymbolKind::Function | SymbolKind::Label => "was given no offset in the Code section",
            SymbolKind::Data => "was given no address",
            SymbolKind::WasmGlobal => "was given no index",
        })
    })
}

/// Checks that the described functions can lie where the client says. That catches a client that
/// gives their indices instead.
fn check_bodies(
    module: &Module,
    functions: &[Function],
    locate: &dyn Fn(SymbolId) -> Option<u32>,
) -> Result<(), Error> {
    let mut bodies = Vec::new();
    for function in functions.iter().filter(|function| function.debug.is_some()) {
        let symbol = function.code.header.symbol;
        let start = u64::from(require_number(symbol, module, locate)?);
        bodies.push((start, symbol, function.code.size()));
    }
    bodies.sort_unstable();
    // The section begins with the number of its bodies.
    let mut previous_end = 1;
    for (start, symbol, size) in bodies {
        let end = start + u64::from(size);
        if start <= previous_end || end > u32::MAX.into() {
            return Err(module.symbols[symbol].error(&format!(
                "cannot begin at offset {start} of the Code section: \
                 each body follows its size, overlaps no other, and ends within 4 GiB"
            )));
        }
        previous_end = end;
    }
    Ok(())
}
