//! The lists that LLVM IR keeps in variables with reserved names. They are read as data, and then taken apart.

use ir_core::ssa::{self, Builder, Opcode, Terminator};
use ir_core::{
    BlockId, Data, Function, Header, Linkage, Module, Recipe, Relocation, RelocationTarget, Symbol,
    SymbolId, SymbolKind, Type,
};

/// The priority of a constructor that asks for none.
const LAST_PRIORITY: u32 = 65_535;

/// A constructor or a destructor.
struct Hook {
    priority: u32,
    function: SymbolId,
    /// That of the data which it is for, with which it is kept or dropped.
    comdat: Option<String>,
}

pub(crate) fn apply_lists(module: &mut Module) {
    for relocation in take(module, "llvm.used").map_or(Vec::new(), |list| list.relocations) {
        if let RelocationTarget::Symbol(symbol) = relocation.target {
            module.symbols[symbol].is_retained = true;
        }
    }
    for hook in take_hooks(module, "llvm.global_ctors") {
        add_hook(module, ".init_array", hook);
    }
    for hook in take_hooks(module, "llvm.global_dtors") {
        // Nothing runs a Wasm program's `.fini_array`.
        if !module.target.features.runs_fini_array {
            let function = add_registrar(module, &hook);
            add_hook(module, ".init_array", Hook { function, ..hook });
        } else {
            add_hook(module, ".fini_array", hook);
        }
    }
}

fn take(module: &mut Module, name: &str) -> Option<Data> {
    let index = module
        .data
        .iter()
        .position(|data| module.symbols[data.symbol].name == name)?;
    Some(module.data.remove(index))
}

/// An entry has three words: a priority, a function, and data that the function is for.
fn take_hooks(module: &mut Module, name: &str) -> Vec<Hook> {
    let Some(list) = take(module, name) else {
        return Vec::new();
    };
    let word = u64::from(module.target.address_type().bytes());
    let mut hooks = Vec::new();
    for entry in list
        .relocations
        .chunk_by(|a, b| a.offset / (3 * word) == b.offset / (3 * word))
    {
        let start = entry[0].offset - entry[0].offset % (3 * word);
        let field = |number: u64| match entry
            .iter()
            .find(|it| it.offset == start + number * word)?
            .target
        {
            RelocationTarget::Symbol(symbol) => Some(symbol),
            _ => None,
        };
        let byte = |index| list.bytes.get(start as usize + index).copied().unwrap_or(0);
        let priority = u32::from_le_bytes(std::array::from_fn(byte));
        let comdat = field(2).and_then(|data| module.symbols[data].comdat.clone());
        hooks.extend(field(1).map(|function| Hook {
            priority,
            function,
            comdat,
        }));
    }
    hooks
}

fn add_symbol(module: &mut Module, kind: SymbolKind, hook: &Hook) -> SymbolId {
    let symbol = Symbol::new(
        format!("llvm.hook.{}", module.symbols.len()),
        kind,
        Linkage::Private,
    );
    module.symbols.push(Symbol {
        comdat: hook.comdat.clone(),
        ..symbol
    })
}

fn add_hook(module: &mut Module, family: &str, hook: Hook) {
    let section = match hook.priority {
        LAST_PRIORITY => family.into(),
        priority => format!("{family}.{priority:05}"),
    };
    let (word, kind) = (
        module.target.address_type().bytes(),
        ir_core::RelocationKind::Address,
    );
    let relocations = vec![Relocation {
        offset: 0,
        kind,
        target: RelocationTarget::Symbol(hook.function),
        addend: 0,
    }];
    let data = Data::new(add_symbol(module, SymbolKind::Data, &hook), word.into());
    module.data.push(Data {
        section: Some(section),
        align: word,
        is_writable: true,
        relocations,
        ..data
    });
}

/// Makes a function that passes a destructor to `atexit`.
fn add_registrar(module: &mut Module, hook: &Hook) -> SymbolId {
    let known = module
        .symbols
        .keys()
        .find(|&id| module.symbols[id].name == "atexit");
    let atexit = known.unwrap_or_else(|| {
        module.symbols.push(Symbol::new(
            "atexit",
            SymbolKind::Function,
            Linkage::External,
        ))
    });
    let registrar = add_symbol(module, SymbolKind::Function, hook);
    let mut function = ssa::Function::new(Header::new(registrar));
    let ty = module.target.address_type();
    let args =
        [atexit, hook.function].map(|symbol| function.values.intern(ty, Recipe::Symbol(symbol, 0)));
    let mut builder = Builder::new(&mut function, BlockId::ENTRY);
    builder.produce(Opcode::Call(Box::default()), Type::I32, &args);
    builder.terminate(Terminator::Return(Default::default()), []);
    module.functions.push(Function::Ssa(function));
    registrar
}
