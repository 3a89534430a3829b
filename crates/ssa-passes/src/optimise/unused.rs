//! Removes the functions that nothing uses and that no other module can need.

use ir_core::allocated::{Base, Operand};
use ir_core::{
    BodyKind, Function, Module, Recipe, Relocation, RelocationTarget, SecondaryMap, Symbol,
    SymbolId, Visibility,
};
use rustc_hash::FxHashMap;

/// For each function, the callees that were inlined into it and that a debugger may want to call.
pub(super) type InlinedCallees = SecondaryMap<SymbolId, Vec<SymbolId>>;

pub(super) fn remove_unused_functions(module: &mut Module, inlined: &InlinedCallees) {
    let is_used = used_symbols(module, inlined);
    let is_unused = |function: &mut Function| !is_used[function.header().symbol];
    for function in module.functions.extract_if(.., is_unused) {
        // A binding may still name it. As another module's symbol, it has no address to show.
        let symbol = &mut module.symbols[function.header().symbol];
        symbol.undefine();
        symbol.visibility = Visibility::Default;
        symbol.is_near = false;
    }
}

/// Whether each symbol can be reached from the data, or from a function that has to stay.
fn used_symbols(module: &Module, inlined: &InlinedCallees) -> SecondaryMap<SymbolId, bool> {
    let mut pending: Vec<SymbolId> = Vec::new();
    for data in &module.data {
        pending.extend(data.relocations.iter().filter_map(relocated_symbol));
        pending.extend(data.distances.iter().flat_map(|it| [it.to, it.from]));
    }
    pending.extend(module.symbols.values().filter_map(|symbol| symbol.alias_of));
    pending.extend(module.symbols.values().filter_map(|it| it.associated));
    let mut definitions = SecondaryMap::<SymbolId, Option<&Function>>::new();
    let shares_comdat = symbols_sharing_comdats(module);
    for function in &module.functions {
        let symbol = function.header().symbol;
        definitions[symbol] = Some(function);
        // The linker takes a group whole from one object, so every object's has to be complete.
        if shares_comdat[symbol] || !is_removable(function, &module.symbols[symbol]) {
            pending.push(symbol);
        }
    }

    let mut is_used = SecondaryMap::<SymbolId, bool>::new();
    while let Some(symbol) = pending.pop() {
        if is_used[symbol] {
            continue;
        }
        is_used[symbol] = true;
        // A body that serves only for inlining is not written, so what it names is not needed.
        if let Some(function) = definitions[symbol]
            && function.header().body != BodyKind::InlineOnly
        {
            add_references(function, &mut pending);
            pending.extend(&inlined[symbol]);
        }
    }
    is_used
}

/// Whether each symbol is in a COMDAT group that has other members.
fn symbols_sharing_comdats(module: &Module) -> SecondaryMap<SymbolId, bool> {
    let mut shares_comdat = SecondaryMap::new();
    let mut latest_members = FxHashMap::<&str, SymbolId>::default();
    for (id, symbol) in &module.symbols {
        if let Some(comdat) = &symbol.comdat
            && let Some(other) = latest_members.insert(comdat, id)
        {
            shares_comdat[id] = true;
            shares_comdat[other] = true;
        }
    }
    shares_comdat
}

/// Whether a function may go if the module does not use it.
fn is_removable(function: &Function, symbol: &Symbol) -> bool {
    let Function::Ssa(function) = function else {
        return false;
    };
    let is_optional = matches!(
        function.header.body,
        BodyKind::Discardable | BodyKind::InlineOnly
    );
    let has_labels = function.blocks.values().any(|block| block.label.is_some());
    let is_demanded = symbol.is_used || symbol.is_retained || symbol.wasm.export_name.is_some();
    (symbol.linkage.is_local() || is_optional) && !has_labels && !is_demanded
}

fn add_references(function: &Function, references: &mut Vec<SymbolId>) {
    if let Some(exceptions) = &function.header().exceptions {
        references.push(exceptions.personality);
    }
    match function {
        Function::Ssa(function) => {
            for block in function.blocks.values() {
                for value in block.uses(&function.values) {
                    if let Recipe::Symbol(symbol, _) = function.values.recipe(value) {
                        references.push(symbol);
                    }
                }
            }
        }
        Function::Finished(function) => {
            let relocations = function.code.relocations.iter();
            let relocations = relocations.chain(&function.pool.relocations);
            references.extend(relocations.filter_map(relocated_symbol));
        }
        Function::Allocated(function) => {
            references.extend(function.operands.iter().filter_map(operand_symbol));
        }
    }
}

fn operand_symbol(operand: &Operand) -> Option<SymbolId> {
    match *operand {
        Operand::Symbol(symbol) => Some(symbol),
        Operand::Memory(address) if let Base::Symbol(symbol) = address.base => Some(symbol),
        _ => None,
    }
}

fn relocated_symbol(relocation: &Relocation) -> Option<SymbolId> {
    match relocation.target {
        RelocationTarget::Symbol(symbol) => Some(symbol),
        RelocationTarget::Code | RelocationTarget::Pool => None,
    }
}
