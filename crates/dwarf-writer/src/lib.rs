//! Internal: use it through `dwarfsmith`. Turns finished code, and what the analyses found out about it,
//! into an object file.
//!
//! `layout` gives code and data their places, and never sees debug information. `unwind` and `debug` then
//! describe that code as further sections, and know no container. `elf` or `wasm` wraps them all.

mod debug;
mod elf;
mod exceptions;
mod foreign;
mod function;
mod layout;
mod ptx;
mod section;
mod unwind;
mod wasm;

use ir_core::target::Container;
use ir_core::{Error, Module};

use crate::debug::Dialect;
pub use crate::debug::{Expressions, can_encode};
pub use crate::foreign::{PlainRelocation, PlainSection, PlainTarget, write_image, write_sections};
pub use crate::function::{Function, FunctionDebug};
use crate::layout::Layout;
pub use crate::layout::SeparateSections;
use crate::section::Section;
use crate::unwind::Table;

/// Writes the module's data and `functions`, which stand in for the module's own, as a relocatable object.
/// Without a `dwarf_version` it has no debug sections.
pub fn write_object(
    module: &Module,
    functions: &[Function],
    dwarf_version: Option<u16>,
    apart: SeparateSections,
) -> Result<Vec<u8>, Error> {
    let numbers = match &module.target.container {
        Container::Elf(numbers) => Some(numbers),
        Container::Wasm => None,
        Container::Ptx(ptx) => return ptx::write(module, ptx, functions, dwarf_version.is_some()),
    };
    let mut layout = Layout::new(module, functions, apart)?;
    if numbers.is_some() {
        layout.sections.extend(unwind::section(
            Table::EhFrame,
            &module.target,
            functions,
            &layout,
        )?);
    }
    layout
        .sections
        .extend(debug_sections(module, functions, &layout, dwarf_version)?);
    match numbers {
        Some(numbers) => elf::write(module, numbers, layout),
        None => wasm::write(module, functions, layout),
    }
}

fn debug_sections(
    module: &Module,
    functions: &[Function],
    layout: &Layout,
    version: Option<u16>,
) -> Result<Vec<Section>, Error> {
    match version {
        None => Ok(Vec::new()),
        Some(version @ (4 | 5)) => {
            let dialect = if module.target.container == Container::Wasm {
                Dialect::wasm
            } else {
                Dialect::standard
            };
            debug::sections(module, functions, layout, dialect(version))
        }
        Some(version) => Err(Error::new(format!(
            "DWARF version {version} is not supported: we write 4 and 5"
        ))),
    }
}
