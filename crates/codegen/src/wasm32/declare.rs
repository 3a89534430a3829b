//! What has to be settled for the whole module before its functions compile in parallel.
//!
//! Invariant: afterwards every function symbol has a prototype, in Wasm's own types.

use ir_core::ssa::{self, Inst, Opcode, Terminator};
use ir_core::target::wasm32::STACK_POINTER;
use ir_core::{
    BlockId, EntityRef, Function, Linkage, Module, PrimaryMap, Prototype, Recipe, RelocationTarget,
    SecondaryMap, Symbol, SymbolId, SymbolKind, Type, ValueId, Values,
};
use rustc_hash::FxHashMap;

use super::holder;
use crate::legalise::limb_types;
use crate::runtime;

/// The symbols that instructions name besides those of the program.
pub(crate) struct Declared {
    pub(super) stack_pointer: SymbolId,
    /// An indirect call names its type by a symbol that has it as its prototype.
    pub(super) symbols: FxHashMap<Prototype, SymbolId>,
}

pub(crate) fn declare(module: &mut Module) -> Declared {
    number_labels(module);
    let Module {
        symbols, functions, ..
    } = module;
    let functions = || {
        functions.iter().filter_map(|it| {
            if let Function::Ssa(it) = it {
                Some(it)
            } else {
                None
            }
        })
    };
    for function in functions() {
        let params = function
            .blocks
            .values()
            .next()
            .map_or(&[][..], |entry| &entry.params);
        let (params, is_variadic) = (
            types(&function.values, params),
            function.signature.fixed_arguments.is_some(),
        );
        symbols[function.header.symbol].wasm.prototype = Some(Prototype {
            params,
            results: function.results.clone(),
            is_variadic,
        });
    }
    let mut called = Vec::new();
    for function in functions() {
        for inst in function.blocks.values().flat_map(|block| &block.insts) {
            let Some(prototype) = prototype_of_call(inst, &function.values) else {
                continue;
            };
            // A function that was declared without its parameters has those of its first call.
            if let Recipe::Symbol(callee, 0) = function.values.recipe(inst.args()[0]) {
                symbols[callee]
                    .wasm
                    .prototype
                    .get_or_insert_with(|| prototype.clone());
            }
            called.push(prototype);
        }
    }
    for id in symbols.keys() {
        let (symbol, original) = (&symbols[id], &symbols[symbols[id].alias_of.unwrap_or(id)]);
        let stated = original
            .wasm
            .prototype
            .clone()
            .or_else(|| runtime::prototype(&symbol.name));
        symbols[id].wasm.prototype =
            (symbol.kind == SymbolKind::Function).then(|| lower(&stated.unwrap_or_default()));
    }
    let mut names: FxHashMap<_, _> = symbols
        .iter()
        .map(|(id, symbol)| (symbol.name.clone(), id))
        .collect();
    let mut find_or_add = |symbols: &mut PrimaryMap<_, _>, name: String, kind| {
        *names
            .entry(name)
            .or_insert_with_key(|name| symbols.push(Symbol::new(name, kind, Linkage::External)))
    };
    let stack_pointer = find_or_add(symbols, STACK_POINTER.into(), SymbolKind::Data);
    let mut by_prototype = FxHashMap::default();
    for prototype in called {
        by_prototype
            .entry(prototype)
            .or_insert_with_key(|prototype| {
                let id = find_or_add(symbols, format!("type {prototype}"), SymbolKind::Function);
                symbols[id].wasm.prototype = Some(prototype.clone());
                id
            });
    }
    Declared {
        stack_pointer,
        symbols: by_prototype,
    }
}

fn types(values: &Values, list: &[ValueId]) -> Vec<Type> {
    list.iter().map(|&value| values.ty(value)).collect()
}

/// The Wasm type that a call expects of its callee.
pub(super) fn prototype_of_call(inst: &Inst, values: &Values) -> Option<Prototype> {
    let Opcode::Call(call) = &inst.opcode else {
        return None;
    };
    let (args, fixed) = (inst.args().get(1..)?, call.signature.fixed_arguments);
    let params = types(
        values,
        fixed.map_or(Some(args), |count| args.get(..count as usize))?,
    );
    Some(lower(&Prototype {
        params,
        results: types(values, inst.results()),
        is_variadic: fixed.is_some(),
    }))
}

/// What legalisation makes of a prototype.
fn lower(prototype: &Prototype) -> Prototype {
    let split = |&ty: &Type| {
        limb_types(if matches!(ty, Type::F32 | Type::F64) {
            ty
        } else {
            ty.as_int()
        })
        .map(holder)
    };
    let [mut params, mut results] = [&prototype.params, &prototype.results]
        .map(|list| list.iter().flat_map(split).collect::<Vec<_>>());
    if results.len() > 1 {
        results.clear();
        params.insert(0, Type::I32);
    }
    params.extend(prototype.is_variadic.then_some(Type::I32));
    Prototype {
        params,
        results,
        is_variadic: false,
    }
}

/// Code has no addresses here. So a label's is a small number, and a jump to one is a switch.
fn number_labels(module: &mut Module) {
    let mut numbers = SecondaryMap::<SymbolId, Option<u32>>::new();
    let labels = module
        .symbols
        .iter()
        .filter(|(_, symbol)| symbol.kind == SymbolKind::Label);
    labels
        .zip(1..)
        .for_each(|((id, _), number)| numbers[id] = Some(number));
    if numbers.is_empty() {
        return;
    }
    for data in &mut module.data {
        data.relocations.retain(|relocation| {
            let RelocationTarget::Symbol(symbol) = relocation.target else {
                return true;
            };
            let Some(number) = numbers[symbol] else {
                return true;
            };
            let field = relocation.offset as usize..relocation.offset as usize + 4;
            data.bytes.resize(data.bytes.len().max(field.end), 0);
            data.bytes[field]
                .copy_from_slice(&number.wrapping_add(relocation.addend as u32).to_le_bytes());
            false
        });
    }
    for function in &mut module.functions {
        if let Function::Ssa(function) = function {
            switch_on_labels(function, &numbers);
        }
    }
}

fn switch_on_labels(function: &mut ssa::Function, numbers: &SecondaryMap<SymbolId, Option<u32>>) {
    for value in function.values.ids() {
        if let Recipe::Symbol(symbol, offset) = function.values.recipe(value)
            && let Some(number) = numbers[symbol]
        {
            function.values.set_recipe(
                value,
                Recipe::Const(number.wrapping_add(offset as u32).into()),
            );
        }
    }
    let labels: Vec<_> = function
        .blocks
        .values_mut()
        .map(|block| block.label.take())
        .collect();
    let number_of = |block: BlockId| numbers[(*labels.get(block.index())?)?];
    for block in function
        .blocks
        .values_mut()
        .filter(|block| !block.edges.is_empty())
    {
        if let Terminator::Indirect(address) = block.terminator {
            let cases = block
                .edges
                .iter()
                .zip(0..)
                .filter_map(|(edge, index)| Some((number_of(edge.target)?.into(), index)));
            block.terminator = Terminator::Switch(
                address,
                cases
                    .map(|(number, edge)| ssa::Case { number, edge })
                    .collect(),
            );
        }
    }
}
