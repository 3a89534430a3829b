//! `-fno-zero-initialized-in-bss`, for a program whose start-up code does not clear `.bss`.

use ir_core::{Linkage, Module};

/// Puts each variable that is all zeros in the section that it would have if it were not.
pub(super) fn store_zeros(module: &mut Module, has_data_sections: bool) {
    for data in &mut module.data {
        let symbol = &module.symbols[data.symbol];
        let is_zeros = data.relocations.is_empty() && data.bytes.iter().all(|&byte| byte == 0);
        // The linker allocates a common symbol, and a section that the program names has priority.
        if !is_zeros || symbol.linkage == Linkage::Common || data.section.is_some() {
            continue;
        }
        let section = match symbol.thread_local {
            Some(_) => ".tdata",
            None if data.is_writable => ".data",
            None => continue,
        };
        data.section = Some(if has_data_sections {
            format!("{section}.{}", symbol.name)
        } else {
            section.into()
        });
    }
}
