//! Constructors and destructors: the functions that run before `main` and after it.
//!
//! Each becomes a pointer in `.init_array` or `.fini_array`, so no later stage knows of them.

use crate::ssa::{self, Builder, Opcode, Terminator};
use crate::{
    BlockId, Data, Function, Header, Linkage, Module, Recipe, Relocation, RelocationKind,
    RelocationTarget, Symbol, SymbolId, SymbolKind, Type,
};

/// A constructor or a destructor.
pub struct Hook {
    pub priority: u32,
    pub function: SymbolId,
    /// The comdat of the data that the hook is for. The linker keeps or drops the two together.
    pub comdat: Option<String>,
}

impl Hook {
    /// The priority of a hook that asks for none.
    pub const DEFAULT_PRIORITY: u32 = 65_535;
    /// The function of the C library that takes destructors where there is no `.fini_array`.
    pub const ATEXIT: &str = "atexit";
}

impl Module {
    pub fn add_constructor(&mut self, hook: Hook) {
        add_pointer(self, ".init_array", hook);
    }

    pub fn add_destructor(&mut self, hook: Hook) {
        if self.target.features.runs_fini_array {
            add_pointer(self, ".fini_array", hook);
        } else {
            let function = add_atexit_registration(self, &hook);
            self.add_constructor(Hook { function, ..hook });
        }
    }
}

/// Adds a private symbol for something that belongs to a hook.
fn add_symbol(module: &mut Module, kind: SymbolKind, hook: &Hook) -> SymbolId {
    let name = format!("dwarfsmith.hook.{}", module.symbols.len());
    let mut symbol = Symbol::new(name, kind, Linkage::Private);
    symbol.comdat = hook.comdat.clone();
    module.symbols.push(symbol)
}

/// Adds a pointer to the hook's function to `.init_array` or `.fini_array`. The linker sorts those
/// sections by the priority in their names.
fn add_pointer(module: &mut Module, array: &str, hook: Hook) {
    let section = match hook.priority {
        Hook::DEFAULT_PRIORITY => array.into(),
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
    let known = symbols.keys().find(|&id| symbols[id].name == Hook::ATEXIT);
    known.unwrap_or_else(|| {
        let symbol = Symbol::new(Hook::ATEXIT, SymbolKind::Function, Linkage::External);
        symbols.push(symbol)
    })
}
