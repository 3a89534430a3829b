//! Internal: use it through `dwarfsmith`. Turns finished code, and what the analyses found out about it,
//! into an object file.
//!
//! `layout` gives code and data their places, and never sees debug information. `unwind` and `debug` then
//! describe that code as further sections, and know no container. `elf` wraps them all.

mod elf;
mod layout;
mod section;
mod unwind;

use frame_lowering::{FrameBase, UnwindRow};
use ir_core::target::Container;
use ir_core::{Error, Locations, Module, finished};

use crate::layout::Layout;

#[derive(Clone, Debug)]
pub struct Function {
    pub code: finished::Function,
    pub unwind: Vec<UnwindRow>,
    pub frame_base: FrameBase,
    pub debug: Option<FunctionDebug>,
}

#[derive(Clone, Debug)]
pub struct FunctionDebug {
    pub scopes: finished::Scopes,
    pub locations: Locations,
}

/// Writes the module's data and `functions`, which stand in for the module's own, as a relocatable object.
/// Without a `dwarf_version` it has no debug sections.
pub fn write_object(module: &Module, functions: &[Function], _dwarf_version: Option<u16>) -> Result<Vec<u8>, Error> {
    let Container::Elf(numbers) = &module.target.container;
    let mut layout = Layout::new(module, functions, numbers)?;
    layout.sections.extend(unwind::eh_frame(&module.target, functions, &layout.functions)?);
    elf::write(module, numbers, layout)
}
