//! The lists that LLVM IR keeps in variables with reserved names: symbols that must be retained,
//! constructors and destructors.
//!
//! They are first read like any other data, and then replaced with what they mean.
//!
//! Invariant: none of these variables is left in the module's data.

use ir_core::ssa::{self, Builder, Opcode, Terminator};
use ir_core::{
    BlockId, Data, Function, Header, Linkage, Module, Recipe, Relocation, RelocationKind,
    RelocationTarget, Symbol, SymbolId, SymbolKind, Type,
};

/// The priority of a constructor or a destructor that asks for none.
const DEFAULT_PRIORITY: u32 = 65_535;

// An entry of `llvm.global_ctors` or `llvm.global_dtors` takes three words. The first holds its
// priority, as an `i32`.
const ENTRY_WORDS: u64 = 3;
const FUNCTION_WORD: u64 = 1;
const ASSOCIATED_DATA_WORD: u64 = 2;

/// A constructor or a destructor.
struct Hook {
    priority: u32,
    function: SymbolId,
    /// The comdat of the data that the hook is for. The linker keeps or drops the two together.
    comdat: Option<String>,
}

pub(crate) fn apply_lists(module: &mut Module) {
    if let Some(list) = remove_data(module, "llvm.used") {
        for symbol in list.relocations.iter().filter_map(target_symbol) {
            module.symbols[symbol].is_retained = true;
        }
    }
    // `llvm.used` is in the same section as the annotations, so it has to be read first.
    remove_annotations(module);
    for hook in remove_hooks(module, "llvm.global_ctors") {
        add_hook(module, ".init_array", hook);
    }
    for hook in remove_hooks(module, "llvm.global_dtors") {
        if module.target.features.runs_fini_array {
            add_hook(module, ".fini_array", hook);
        } else {
            let function = add_atexit_registration(module, &hook);
            add_hook(module, ".init_array", Hook { function, ..hook });
        }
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

/// Adds a private symbol for something that belongs to a hook.
fn add_symbol(module: &mut Module, kind: SymbolKind, hook: &Hook) -> SymbolId {
    let name = format!("llvm.hook.{}", module.symbols.len());
    let mut symbol = Symbol::new(name, kind, Linkage::Private);
    symbol.comdat = hook.comdat.clone();
    module.symbols.push(symbol)
}

/// Adds a pointer to the hook's function to `.init_array` or `.fini_array`. The linker sorts those
/// sections by the priority in their names.
fn add_hook(module: &mut Module, array: &str, hook: Hook) {
    let section = match hook.priority {
        DEFAULT_PRIORITY => array.into(),
        priority => format!("{array}.{priority:05}"),
    };
    let pointer = Relocation {
        offset: 0,
        kind: RelocationKind::Address,
        target: RelocationTarget::Symbol(hook.function),
        addend: 0,
    };
    let word_size = module.target.address_type().bytes();
    let symbol = add_symbol(module, SymbolKind::Data, &hook);
    module.data.push(Data {
        section: Some(section),
        align: word_size,
        is_writable: true,
        relocations: vec![pointer],
        ..Data::new(symbol, word_size.into())
    });
}

/// Adds a function that passes a destructor to `atexit`, for a runtime that has no `.fini_array`.
fn add_atexit_registration(module: &mut Module, hook: &Hook) -> SymbolId {
    let atexit = atexit_symbol(module);
    let symbol = add_symbol(module, SymbolKind::Function, hook);
    let mut function = ssa::Function::new(Header::new(symbol));
    let address_type = module.target.address_type();
    let values = &mut function.values;
    let callee = values.intern(address_type, Recipe::Symbol(atexit, 0));
    let destructor = values.intern(address_type, Recipe::Symbol(hook.function, 0));

    let mut code = Builder::new(&mut function, BlockId::ENTRY);
    let call = Opcode::Call(Box::default());
    code.produce(call, Type::I32, &[callee, destructor]);
    code.terminate(Terminator::Return(Default::default()), []);
    module.functions.push(Function::Ssa(function));
    symbol
}

/// The symbol for `atexit`, which is declared here unless the module already has it.
fn atexit_symbol(module: &mut Module) -> SymbolId {
    let symbols = &mut module.symbols;
    match symbols.keys().find(|&id| symbols[id].name == "atexit") {
        Some(known) => known,
        None => symbols.push(Symbol::new(
            "atexit",
            SymbolKind::Function,
            Linkage::External,
        )),
    }
}
