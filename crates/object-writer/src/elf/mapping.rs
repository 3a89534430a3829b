//! AArch64's mapping symbols: `$x` begins a run of instructions, and `$d` a run of data.
//!
//! Disassemblers go by them, and so do linkers that patch code to avoid a processor's errata. A
//! section without instructions needs none.

use ir_core::target::Elf;
use ir_core::{Module, finished};
use object::elf;

use super::symbols::SymbolTable;
use crate::layout::{Definition, Layout, padded_prefix_size};
use crate::section::Site;

pub(super) fn add_symbols(
    module: &Module,
    numbers: &Elf,
    functions: &[&finished::Function],
    layout: &Layout,
    symbols: &mut SymbolTable,
) {
    if elf::Machine(numbers.machine) != elf::EM_AARCH64 {
        return;
    }
    let mut runs = Vec::new();
    for (function, placed) in functions.iter().zip(&layout.functions) {
        let start = placed.start;
        // The image of code that is already loaded leaves the prefix out.
        let prefix_size = padded_prefix_size(&function.header) as u64;
        if prefix_size != 0
            && let Some(offset) = start.offset.checked_sub(prefix_size)
        {
            runs.push((Site { offset, ..start }, "$d"));
        }
        runs.push((start, "$x"));
    }
    for data in &module.data {
        if let Definition::Placed { site, size: 1.. } = layout.symbols[data.symbol]
            && layout.sections[site.section].is_code
        {
            runs.push((site, "$d"));
        }
    }
    runs.sort_by_key(|(site, _)| (site.section, site.offset));
    runs.dedup_by_key(|(site, name)| (site.section, *name));
    for (site, name) in runs {
        symbols.add_label(name.into(), site);
    }
}
