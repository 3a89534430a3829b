//! The lists that LLVM IR keeps in variables with reserved names: symbols that must be retained,
//! constructors and destructors.
//!
//! They are first read like any other data, and then replaced with what they mean.
//!
//! Invariant: none of these variables is left in the module's data.

use ir_core::{Data, Hook, Module, Relocation, RelocationTarget, SymbolId};

// An entry of `llvm.global_ctors` or `llvm.global_dtors` takes three words. The first holds its
// priority, as an `i32`.
const ENTRY_WORDS: u64 = 3;
const FUNCTION_WORD: u64 = 1;
const ASSOCIATED_DATA_WORD: u64 = 2;

pub(crate) fn apply_lists(module: &mut Module) {
    if let Some(list) = remove_data(module, "llvm.used") {
        for symbol in list.relocations.iter().filter_map(target_symbol) {
            module.symbols[symbol].is_retained = true;
        }
    }
    // `llvm.used` is in the same section as the annotations, so it has to be read first.
    remove_annotations(module);
    for hook in remove_hooks(module, "llvm.global_ctors") {
        module.add_constructor(hook);
    }
    for hook in remove_hooks(module, "llvm.global_dtors") {
        module.add_destructor(hook);
    }
}

/// Drops the strings and the arguments of annotations, which belong in no object.
fn remove_annotations(module: &mut Module) {
    let is_annotation = |data: &mut Data| data.section.as_deref() == Some("llvm.metadata");
    for data in module.data.extract_if(.., is_annotation) {
        module.symbols[data.symbol].undefine();
    }
}

fn target_symbol(relocation: &Relocation) -> Option<SymbolId> {
    match relocation.target {
        RelocationTarget::Symbol(symbol) => Some(symbol),
        _ => None,
    }
}

fn remove_data(module: &mut Module, name: &str) -> Option<Data> {
    let has_name = |data: &Data| module.symbols[data.symbol].name == name;
    let index = module.data.iter().position(has_name)?;
    Some(module.data.remove(index))
}

/// Removes a list of constructors or destructors from the module, and decodes its entries.
fn remove_hooks(module: &mut Module, name: &str) -> Vec<Hook> {
    let Some(list) = remove_data(module, name) else {
        return Vec::new();
    };
    let word_size = u64::from(module.target.address_type().bytes());
    let entry_size = ENTRY_WORDS * word_size;
    let entry_start = |relocation: &Relocation| relocation.offset / entry_size * entry_size;
    let in_same_entry = |a: &Relocation, b: &Relocation| entry_start(a) == entry_start(b);

    let mut hooks = Vec::new();
    for relocations in list.relocations.chunk_by(in_same_entry) {
        let start = entry_start(&relocations[0]);
        let symbol_in = |word: u64| {
            let offset = start + word * word_size;
            target_symbol(relocations.iter().find(|it| it.offset == offset)?)
        };
        let Some(function) = symbol_in(FUNCTION_WORD) else {
            continue;
        };
        // Data does not store its trailing zeros.
        let byte = |index| list.bytes.get(start as usize + index).copied().unwrap_or(0);
        let associated_data = symbol_in(ASSOCIATED_DATA_WORD);
        hooks.push(Hook {
            priority: u32::from_le_bytes(std::array::from_fn(byte)),
            function,
            comdat: associated_data.and_then(|data| module.symbols[data].comdat.clone()),
        });
    }
    hooks
}
