//! Declares a module's symbols, finds them by name, and says how the linker treats them.

use std::sync::OnceLock;

use ir_core::{SymbolId, SymbolKind, ThreadLocal};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::value::mirror;
use crate::{Linkage, Module, Symbol};

mirror! {
    /// Whether a symbol that other modules see is also seen outside their executable or library.
    Visibility for ir_core::Visibility {
        /// It is, and the loader may give its name to a definition elsewhere.
        Default,
        /// It is not, so code reaches it directly.
        Hidden,
        /// It is, but within its own library it always means that library's definition.
        Protected,
    }
}

mirror! {
    /// How code finds a thread-local. Each model is faster than those before it, and applies in
    /// fewer cases.
    TlsModel for ThreadLocal {
        /// The data may be defined anywhere. This is the default.
        GeneralDynamic,
        /// The data is defined in the same executable or library as the code.
        LocalDynamic,
        /// The data is defined in the executable, or in a library that is loaded with it.
        InitialExec,
        /// The data is defined in the executable, and so is the code.
        LocalExec,
    }
}

/// What a module knows of its symbols besides their table.
#[derive(Clone, Debug, Default)]
pub(crate) struct Symbols {
    /// The first lookup makes this index, so a module that has none does not pay for it.
    by_name: OnceLock<FxHashMap<String, SymbolId>>,
    /// The C library's functions that we have declared, and that the client may yet declare too.
    implicit: FxHashSet<SymbolId>,
}

/// # Symbols
///
/// ```
/// use dwarfsmith::{Contents, Linkage, Module, Target, Visibility};
///
/// let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
/// let table = module.declare_data("table", Linkage::Weak);
/// module.set_visibility(table, Visibility::Hidden);
/// module.set_comdat(table, "table");
/// module.define_data(table, Contents::new(&[1, 2, 3], 1).section("tables"));
/// assert_eq!(module.symbol("table"), Some(table));
/// assert_eq!(module.symbol_name(table), Some("table"));
/// # Ok::<(), dwarfsmith::Error>(())
/// ```
impl Module {
    /// Declares a function that this module or another defines. Declare each name only once.
    pub fn declare_function(&mut self, name: &str, linkage: Linkage) -> Symbol {
        self.declare(name, SymbolKind::Function, linkage)
    }

    /// Declares data that this module or another defines. Declare each name only once.
    pub fn declare_data(&mut self, name: &str, linkage: Linkage) -> Symbol {
        self.declare(name, SymbolKind::Data, linkage)
    }

    /// Declares data of which each thread has its own copy. Declare each name only once.
    ///
    /// On Wasm it is ordinary data, and the linker refuses to put it in a memory that threads share.
    pub fn declare_thread_local(&mut self, name: &str, linkage: Linkage) -> Symbol {
        let symbol = self.declare_data(name, linkage);
        let declared = &mut self.inner.symbols[symbol.0];
        if self.inner.target.features.has_threads {
            declared.thread_local = Some(ThreadLocal::GeneralDynamic);
        } else {
            declared.wasm.is_single_threaded = true;
        }
        symbol
    }

    /// Finds the symbol with this name, in constant time. The module may have been parsed.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        let by_name = self.symbols.by_name.get_or_init(|| {
            // Of two symbols with one name, which is a mistake, the first is found.
            let symbols = self.inner.symbols.iter().rev();
            symbols.map(|(id, it)| (it.name.clone(), id)).collect()
        });
        by_name.get(name).copied().map(Symbol)
    }

    /// Returns the name of a symbol, or `None` if it cannot be one of this module's.
    pub fn symbol_name(&self, symbol: Symbol) -> Option<&str> {
        Some(&self.inner.symbols.get(symbol.0)?.name)
    }

    /// Says whether a symbol is seen outside its executable or library.
    pub fn set_visibility(&mut self, symbol: Symbol, visibility: Visibility) {
        let Some(symbol) = self.symbol_mut(symbol) else {
            return;
        };
        symbol.visibility = visibility.inner();
        // An unresolved weak symbol is at address 0, which is near nothing.
        let resolves_locally =
            visibility != Visibility::Default && symbol.linkage != ir_core::Linkage::Weak;
        symbol.is_near = resolves_locally || symbol.linkage.is_local();
    }

    /// Puts a symbol's definition in the COMDAT group with this name. Of all modules' groups with
    /// one name, the linker keeps the first.
    pub fn set_comdat(&mut self, symbol: Symbol, group: &str) {
        if let Some(symbol) = self.symbol_mut(symbol) {
            symbol.comdat = Some(group.into());
        }
    }

    /// Chooses how code finds a [thread-local](Self::declare_thread_local).
    pub fn set_tls_model(&mut self, symbol: Symbol, model: TlsModel) {
        let Some(symbol) = self.symbol_mut(symbol) else {
            return;
        };
        if symbol.thread_local.is_some() {
            symbol.thread_local = Some(model.inner());
        } else if !symbol.wasm.is_single_threaded {
            let message = format!(
                "`{}` is given a TLS model, and is no thread-local",
                symbol.name
            );
            self.record_mistake(message);
        }
    }

    /// Has the optimiser and the linker keep a symbol's definition, even if nothing uses it.
    pub fn retain_symbol(&mut self, symbol: Symbol) {
        if let Some(symbol) = self.symbol_mut(symbol) {
            symbol.is_used = true;
            symbol.is_retained = true;
        }
    }

    /// Defines a symbol as another name for a function or data that this module defines.
    pub fn define_alias(&mut self, alias: Symbol, original: Symbol) {
        let Some(symbol) = self.symbol_mut(alias) else {
            return;
        };
        if symbol.alias_of.replace(original.0).is_some() {
            let message = format!("`{}` is defined twice", symbol.name);
            self.record_mistake(message);
        }
    }

    /// Defines a function as the one whose address `resolver` returns when the program is loaded.
    /// This is ELF's `ifunc`, and this module has to define the resolver.
    pub fn define_indirect_function(&mut self, function: Symbol, resolver: Symbol) {
        self.define_alias(function, resolver);
        if let Some(symbol) = self.symbol_mut(function) {
            symbol.is_indirect = true;
        }
    }

    pub(crate) fn declare(&mut self, name: &str, kind: SymbolKind, linkage: Linkage) -> Symbol {
        let symbol = ir_core::Symbol::new(name, kind, linkage.inner());
        if !self.symbols.implicit.is_empty()
            && kind == SymbolKind::Function
            && let Some(known) = self.symbol(name)
            && self.symbols.implicit.remove(&known.0)
        {
            let declared = &mut self.inner.symbols[known.0];
            declared.linkage = symbol.linkage;
            declared.is_near = symbol.is_near;
            self.check_library_function(known);
            return known;
        }
        let id = self.inner.symbols.push(symbol);
        if let Some(by_name) = self.symbols.by_name.get_mut() {
            by_name.entry(name.into()).or_insert(id);
        }
        Symbol(id)
    }

    /// Records a misuse if a name that we need from the C library means something else here.
    fn check_library_function(&mut self, Symbol(id): Symbol) {
        let symbol = &self.inner.symbols[id];
        if symbol.kind != SymbolKind::Function || symbol.linkage.is_local() {
            let name = &symbol.name;
            let message =
                format!("the module's own `{name}` hides the C library's, which it needs");
            self.record_mistake(message);
        }
    }

    /// A symbol to change. Records a misuse if it is another module's.
    fn symbol_mut(&mut self, Symbol(id): Symbol) -> Option<&mut ir_core::Symbol> {
        if !self.inner.symbols.is_valid(id) {
            self.record_mistake("a symbol belongs to another module");
        }
        self.inner.symbols.get_mut(id)
    }
}

/// # Symbols for SSA code
#[cfg(feature = "ssa")]
impl Module {
    /// Declares the address of a block, for data or code to hold, and for
    /// [`SsaBuilder::define_jump_target`](crate::SsaBuilder::define_jump_target) to define.
    /// Declare each name only once.
    pub fn declare_jump_target(&mut self, name: &str) -> Symbol {
        self.declare(name, SymbolKind::Label, Linkage::Private)
    }

    /// Has a function without parameters or results run before `main`. Lower priorities run first.
    /// C keeps those up to 100 for its library, and its default is 65,535.
    pub fn add_constructor(&mut self, function: Symbol, priority: u16) {
        if let Some(hook) = self.hook(function, priority) {
            self.inner.add_constructor(hook);
        }
    }

    /// Has a function without parameters or results run when the program exits. Lower priorities
    /// run last.
    pub fn add_destructor(&mut self, function: Symbol, priority: u16) {
        let Some(hook) = self.hook(function, priority) else {
            return;
        };
        if !self.inner.target.features.runs_fini_array {
            self.library_function(ir_core::Hook::ATEXIT);
        }
        self.inner.add_destructor(hook);
    }

    fn hook(&mut self, function: Symbol, priority: u16) -> Option<ir_core::Hook> {
        let has_linker = self.inner.target.features.has_linker;
        let symbol = self.symbol_mut(function)?;
        let complaint = if symbol.kind != SymbolKind::Function {
            "since it is no function"
        } else if !has_linker {
            "on this target"
        } else {
            return Some(ir_core::Hook {
                priority: priority.into(),
                function: function.0,
                comdat: None,
            });
        };
        let name = &symbol.name;
        let message = format!("`{name}` cannot be a constructor or a destructor {complaint}");
        self.record_mistake(message);
        None
    }

    /// The symbol of one of the C library's functions, which is declared unless it has been.
    pub(crate) fn library_function(&mut self, name: &str) -> Symbol {
        if let Some(known) = self.symbol(name) {
            self.check_library_function(known);
            return known;
        }
        let symbol = self.declare_function(name, Linkage::External);
        self.symbols.implicit.insert(symbol.0);
        symbol
    }
}
