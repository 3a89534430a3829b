//! Gives each function of a module its Wasm type, which imports and indirect calls have to state.
//!
//! Invariant: after [`declare`], every function symbol has a prototype in Wasm's own types, and
//! each type that a call of the input expects has a symbol that names it.

use ir_core::ssa::{self, Inst, Opcode};
use ir_core::target::wasm32::STACK_POINTER;
use ir_core::{
    Function, Linkage, Module, PrimaryMap, Prototype, Recipe, Symbol, SymbolId, SymbolKind, Type,
    Values,
};
use rustc_hash::FxHashMap;

use super::code::wasm_type;
use crate::legalise::edit::{all_insts, types_of};
use crate::legalise::limb_types;
use crate::runtime::{self, WasmSymbols};

type Symbols = PrimaryMap<SymbolId, Symbol>;

pub(super) fn declare(module: &mut Module) -> WasmSymbols {
    let symbols = &mut module.symbols;
    for function in ssa_functions(&module.functions) {
        let prototype = prototype_of_definition(function);
        symbols[function.header.symbol].wasm.prototype = Some(prototype);
    }
    let mut called_types = Vec::new();
    for function in ssa_functions(&module.functions) {
        infer_from_calls(function, symbols, &mut called_types);
    }
    lower_all(symbols);
    add_wasm_symbols(symbols, called_types)
}

fn ssa_functions(functions: &[Function]) -> impl Iterator<Item = &ssa::Function> {
    functions.iter().filter_map(|function| match function {
        Function::Ssa(function) => Some(function),
        _ => None,
    })
}

fn prototype_of_definition(function: &ssa::Function) -> Prototype {
    // The function has not been verified yet, so it may have no blocks.
    let params = match function.blocks.values().next() {
        Some(entry) => types_of(&function.values, &entry.params),
        None => Vec::new(),
    };
    Prototype {
        params,
        results: function.results.clone(),
        is_variadic: function.signature.fixed_arguments.is_some(),
    }
}

/// Collects the type that each call expects. A function that was declared without its parameters
/// gets the type of its first call.
fn infer_from_calls(function: &ssa::Function, symbols: &mut Symbols, called: &mut Vec<Prototype>) {
    for inst in all_insts(function) {
        let Some(expected) = prototype_of_call(inst, &function.values) else {
            continue;
        };
        if let Recipe::Symbol(callee, 0) = function.values.recipe(inst.args()[0]) {
            let prototype = &mut symbols[callee].wasm.prototype;
            prototype.get_or_insert_with(|| expected.clone());
        }
        called.push(expected);
    }
}

/// Gives each function symbol a lowered prototype, and takes any other symbol's away. An alias has
/// the prototype of its original.
fn lower_all(symbols: &mut Symbols) {
    for id in symbols.keys() {
        let symbol = &symbols[id];
        if symbol.kind != SymbolKind::Function {
            symbols[id].wasm.prototype = None;
            continue;
        }
        let original = &symbols[symbol.alias_of.unwrap_or(id)];
        let lowered = match &original.wasm.prototype {
            Some(signature) if original.wasm.is_exact => signature.clone(),
            Some(stated) => lower(stated),
            None => lower(&runtime::prototype(&symbol.name).unwrap_or_default()),
        };
        symbols[id].wasm.prototype = Some(lowered);
    }
}

/// Declares the stack pointer, and a symbol for each type that a call expects.
fn add_wasm_symbols(symbols: &mut Symbols, called_types: Vec<Prototype>) -> WasmSymbols {
    let mut by_name = FxHashMap::default();
    for (id, symbol) in symbols.iter() {
        by_name.insert(symbol.name.clone(), id);
    }
    let mut find_or_add = |symbols: &mut Symbols, name: String, kind| {
        let add = |name: &String| symbols.push(Symbol::new(name, kind, Linkage::External));
        *by_name.entry(name).or_insert_with_key(add)
    };
    let stack_pointer = find_or_add(symbols, STACK_POINTER.into(), SymbolKind::Data);
    let mut types = FxHashMap::default();
    for prototype in called_types {
        if types.contains_key(&prototype) {
            continue;
        }
        let id = find_or_add(symbols, format!("type {prototype}"), SymbolKind::Function);
        symbols[id].wasm.prototype = Some(prototype.clone());
        types.insert(prototype, id);
    }
    WasmSymbols {
        stack_pointer,
        types,
    }
}

/// The Wasm type that a call expects of its callee. It is `None` for any other instruction, and for
/// a malformed call, which the verifier will refuse.
pub(super) fn prototype_of_call(inst: &Inst, values: &Values) -> Option<Prototype> {
    let Opcode::Call(call) = &inst.opcode else {
        return None;
    };
    let args = inst.args().get(1..)?;
    let fixed_args = match call.signature.fixed_arguments {
        Some(count) => args.get(..count as usize)?,
        None => args,
    };
    Some(lower(&Prototype {
        params: types_of(values, fixed_args),
        results: types_of(values, inst.results()),
        is_variadic: call.signature.fixed_arguments.is_some(),
    }))
}

/// The prototype that legalisation, including `convention`, makes of one in the input's types.
fn lower(prototype: &Prototype) -> Prototype {
    let mut params = lower_types(&prototype.params);
    let mut results = lower_types(&prototype.results);
    if results.len() > 1 {
        results.clear();
        params.insert(0, Type::I32);
    }
    if prototype.is_variadic {
        params.push(Type::I32);
    }
    Prototype {
        params,
        results,
        is_variadic: false,
    }
}

/// A float that Wasm lacks travels as its bits, and a wide integer as its limbs.
fn lower_types(types: &[Type]) -> Vec<Type> {
    let mut lowered = Vec::new();
    for &ty in types {
        match ty {
            Type::F32 | Type::F64 => lowered.push(ty),
            Type::Vector(..) => lowered.push(Type::V128),
            _ => lowered.extend(limb_types(ty.as_int()).map(wasm_type)),
        }
    }
    lowered
}
