//! The symbols that generated code may name besides the program's own: functions of the C library
//! and of the compiler runtime (libgcc or compiler-rt), and on Wasm the stack pointer and types.
//!
//! Invariant: all of them are declared before any function is compiled, because functions compile
//! in parallel and cannot add to the module. An object lists only those that it uses.

use ir_core::target::GuardBase;
use ir_core::{Linkage, Module, Prototype, Symbol, SymbolId, SymbolKind, Type, Visibility};
use rustc_hash::FxHashMap;

// The names of variables. All others are functions.
pub(crate) const STACK_GUARD: &str = "__stack_chk_guard";
pub(crate) const OPENBSD_GUARD: &str = "__guard_local";

pub(crate) const OPENBSD_HANDLER: &str = "__stack_smash_handler";
const OPENBSD_NAMES: &[&str] = &[OPENBSD_GUARD, OPENBSD_HANDLER];

pub(crate) const X86_64_PROFILER: &str = "mcount";
pub(crate) const AARCH64_PROFILER: &str = "_mcount";

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "memcpy", "memmove", "memset",
    "__atomic_load_16", "__atomic_store_16", "__atomic_compare_exchange_16",
    "__stack_chk_fail", STACK_GUARD,
    "_Unwind_Resume",
    // Arithmetic and conversions of 128-bit integers.
    "__divti3", "__udivti3", "__modti3", "__umodti3",
    "__floattisf", "__floattidf", "__floatuntisf", "__floatuntidf",
    "__fixsfti", "__fixdfti", "__fixunssfti", "__fixunsdfti",
    "__floattixf", "__floattitf", "__floatuntixf", "__floatuntitf",
    // Arithmetic, comparisons and conversions of 128-bit floats.
    "__addtf3", "__subtf3", "__multf3", "__divtf3", "sqrtl", "sqrtf128",
    "__eqtf2", "__gttf2", "__getf2", "__unordtf2",
    "__extendsftf2", "__extenddftf2", "__extendxftf2",
    "__trunctfsf2", "__trunctfdf2", "__trunctfxf2",
];

/// GCC's machine modes, by which those names spell each type.
const MODES: [(&str, Type); 5] = [
    ("sf", Type::F32),
    ("df", Type::F64),
    ("xf", Type::F80),
    ("tf", Type::F128),
    ("ti", Type::I128),
];

/// How the runtime's names spell a type.
pub(crate) fn mode(ty: Type) -> &'static str {
    let entry = MODES.iter().find(|&&(_, known)| known == ty);
    let (spelling, _) = entry.expect("the runtime knows the type");
    spelling
}

/// The function that converts a 128-bit integer to a float.
pub(crate) fn integer_to_float_name(is_signed: bool, float: Type) -> String {
    let signedness = if is_signed { "" } else { "un" };
    format!("__float{signedness}ti{}", mode(float))
}

/// If a name ends with a mode, returns what comes before that, and the mode's type.
fn strip_mode(name: &str) -> Option<(&str, Type)> {
    MODES.iter().find_map(|&(spelling, ty)| {
        let rest = name.strip_suffix(spelling)?;
        Some((rest, ty))
    })
}

/// The prototype of one of the runtime's arithmetic functions, or `None` for any other name.
///
/// A conversion's name ends with two modes. Any other ends with one, and with a digit that counts
/// its operands: 3 for arithmetic, whose result is counted, and 2 for a comparison.
pub(crate) fn prototype(name: &str) -> Option<Prototype> {
    let returning = |result, params: &[Type]| Prototype {
        params: params.to_vec(),
        results: vec![result],
        is_variadic: false,
    };
    if !NAMES.contains(&name) {
        return None;
    }
    if name.starts_with("sqrt") {
        return Some(returning(Type::F128, &[Type::F128]));
    }
    let (rest, ty) = strip_mode(name.trim_end_matches(['2', '3']))?;
    Some(match strip_mode(rest) {
        Some((_, from)) => returning(ty, &[from]),
        None if name.ends_with('3') => returning(ty, &[ty, ty]),
        None => returning(Type::I32, &[ty, ty]),
    })
}

/// The symbols that only Wasm's instructions name.
pub(crate) struct WasmSymbols {
    /// The global `__stack_pointer`.
    pub(crate) stack_pointer: SymbolId,
    /// An indirect call names its type by a symbol that has that type as its prototype.
    pub(crate) types: FxHashMap<Prototype, SymbolId>,
}

/// The runtime's symbols in one module. [`Runtime::declare`] makes it.
pub struct Runtime {
    symbols: FxHashMap<&'static str, SymbolId>,
    pub(crate) wasm: Option<WasmSymbols>,
}

impl Runtime {
    /// Finds each of the library's names in the module, or declares it there.
    pub(crate) fn declare_library(module: &mut Module) -> Self {
        let mut names = NAMES.to_vec();
        if module.target.abi.stack_guard.base == GuardBase::OpenBsd {
            names.extend(OPENBSD_NAMES);
        }
        if module.functions.iter().any(|it| it.header().is_profiled) {
            names.extend([X86_64_PROFILER, AARCH64_PROFILER]);
        }
        let mut symbols = FxHashMap::default();
        for (id, symbol) in &module.symbols {
            if let Some(&name) = names.iter().find(|&&name| name == symbol.name) {
                symbols.insert(name, id);
            }
        }
        for name in names {
            if symbols.contains_key(name) {
                continue;
            }
            let kind = match name {
                STACK_GUARD | OPENBSD_GUARD => SymbolKind::Data,
                _ => SymbolKind::Function,
            };
            let mut symbol = Symbol::new(name, kind, Linkage::External);
            if name == OPENBSD_GUARD {
                symbol.visibility = Visibility::Hidden;
                symbol.is_near = true;
            }
            symbols.insert(name, module.symbols.push(symbol));
        }
        Self {
            symbols,
            wasm: None,
        }
    }

    pub(crate) fn wasm(&self) -> &WasmSymbols {
        self.wasm.as_ref().expect("the target is Wasm")
    }

    /// Panics for a name that is not in the list above.
    pub(crate) fn symbol(&self, name: &str) -> SymbolId {
        self.symbols[name]
    }
}
