//! Functions of the C library and the compiler runtime that generated code may call.

use ir_core::target::Isa;
use ir_core::{Linkage, Module, Symbol, SymbolId, SymbolKind};
use rustc_hash::FxHashMap;

use crate::wasm32;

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
    wasm: Option<wasm32::Declared>,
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
        Self { symbols, wasm: (module.target.isa == Some(Isa::Wasm32)).then(|| wasm32::declare(module)) }
    }

    pub(crate) fn wasm(&self) -> &wasm32::Declared {
        self.wasm.as_ref().expect("the target is Wasm")
    }

    pub(crate) fn symbol(&self, name: &str) -> SymbolId {
        self.symbols[name]
    }
}
