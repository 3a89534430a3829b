//! Functions of the C library and the compiler runtime that generated code may call.

use ir_core::{Linkage, Module, Symbol, SymbolId, SymbolKind};
use rustc_hash::FxHashMap;

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "memcpy", "memmove", "memset",
    "__atomic_load_16", "__atomic_store_16", "__atomic_compare_exchange_16", "__stack_chk_fail", "__stack_chk_guard",
    "__divti3", "__udivti3", "__modti3", "__umodti3",
    "__floattisf", "__floattidf", "__floatuntisf", "__floatuntidf",
    "__fixsfti", "__fixdfti", "__fixunssfti", "__fixunsdfti",
];

pub struct Runtime {
    symbols: FxHashMap<&'static str, SymbolId>,
}

impl Runtime {
    /// Declares them all beforehand, since functions compile in parallel. An object lists only those it uses.
    pub fn declare(module: &mut Module) -> Self {
        let mut symbols = FxHashMap::default();
        for (id, symbol) in &module.symbols {
            symbols.extend(NAMES.iter().find(|&&name| name == symbol.name).map(|&name| (name, id)));
        }
        for &name in NAMES {
            let kind = if name == "__stack_chk_guard" { SymbolKind::Data } else { SymbolKind::Function };
            let declare = || module.symbols.push(Symbol::new(name, kind, Linkage::External));
            symbols.entry(name).or_insert_with(declare);
        }
        Self { symbols }
    }

    pub(crate) fn symbol(&self, name: &str) -> SymbolId {
        self.symbols[name]
    }
}
