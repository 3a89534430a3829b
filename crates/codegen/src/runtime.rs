//! Functions of the C library and the compiler runtime that generated code may call.

use ir_core::target::Isa;
use ir_core::{Linkage, Module, Prototype, Symbol, SymbolId, SymbolKind, Type};
use rustc_hash::FxHashMap;

use crate::wasm32;

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "memcpy", "memmove", "memset",
    "__atomic_load_16", "__atomic_store_16", "__atomic_compare_exchange_16", "__stack_chk_fail", "__stack_chk_guard",
    "__divti3", "__udivti3", "__modti3", "__umodti3",
    "__floattisf", "__floattidf", "__floatuntisf", "__floatuntidf",
    "__fixsfti", "__fixdfti", "__fixunssfti", "__fixunsdfti",
    "__floattixf", "__floattitf", "__floatuntixf", "__floatuntitf",
    "__addtf3", "__subtf3", "__multf3", "__divtf3", "sqrtl", "sqrtf128", "__eqtf2", "__gttf2", "__getf2", "__unordtf2",
    "__extendsftf2", "__extenddftf2", "__extendxftf2", "__trunctfsf2", "__trunctfdf2", "__trunctfxf2",
];

/// How those names spell each type.
const MODES: [(&str, Type); 5] = [
    ("sf", Type::F32),
    ("df", Type::F64),
    ("xf", Type::F80),
    ("tf", Type::F128),
    ("ti", Type::I128),
];

pub(crate) fn mode(ty: Type) -> &'static str {
    MODES
        .iter()
        .find(|mode| mode.1 == ty)
        .expect("the runtime knows the type")
        .0
}

/// The prototype of one that does arithmetic, as its name gives it.
pub(crate) fn prototype(name: &str) -> Option<Prototype> {
    let stem = NAMES
        .iter()
        .find(|&&known| known == name)?
        .trim_end_matches(['2', '3']);
    let named = |from_end: usize| {
        MODES
            .iter()
            .find(|mode| stem[..stem.len() - from_end].ends_with(mode.0))
    };
    let (params, result) = match (named(2), named(0)) {
        _ if name.starts_with("sqrt") => (vec![Type::F128], Type::F128),
        (Some(from), Some(to)) => (vec![from.1], to.1),
        (_, mode) => (
            vec![mode?.1; 2],
            if name.ends_with('3') {
                mode?.1
            } else {
                Type::I32
            },
        ),
    };
    Some(Prototype {
        params,
        results: vec![result],
        is_variadic: false,
    })
}

pub struct Runtime {
    symbols: FxHashMap<&'static str, SymbolId>,
    wasm: Option<wasm32::Declared>,
}

impl Runtime {
    /// Declares them all beforehand, since functions compile in parallel. An object lists only those it uses.
    pub fn declare(module: &mut Module) -> Self {
        let mut symbols = FxHashMap::default();
        for (id, symbol) in &module.symbols {
            symbols.extend(
                NAMES
                    .iter()
                    .find(|&&name| name == symbol.name)
                    .map(|&name| (name, id)),
            );
        }
        for &name in NAMES {
            let kind = if name == "__stack_chk_guard" {
                SymbolKind::Data
            } else {
                SymbolKind::Function
            };
            let declare = || {
                module
                    .symbols
                    .push(Symbol::new(name, kind, Linkage::External))
            };
            symbols.entry(name).or_insert_with(declare);
        }
        Self {
            symbols,
            wasm: (module.target.isa == Some(Isa::Wasm32)).then(|| wasm32::declare(module)),
        }
    }

    pub(crate) fn wasm(&self) -> &wasm32::Declared {
        self.wasm.as_ref().expect("the target is Wasm")
    }

    pub(crate) fn symbol(&self, name: &str) -> SymbolId {
        self.symbols[name]
    }
}
