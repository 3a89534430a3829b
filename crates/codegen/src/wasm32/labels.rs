//! Lowers the addresses of labels, as computed `goto` uses them.
//!
//! Wasm code has no addresses. So each label of the module gets a small number that is not zero,
//! and an indirect jump becomes a switch on that number.

use ir_core::ssa::{self, Case, Terminator};
use ir_core::{
    BlockId, Data, EntityRef, Function, Module, Recipe, RelocationTarget, SecondaryMap, SymbolId,
    SymbolKind, Values,
};

type LabelNumbers = SecondaryMap<SymbolId, Option<u32>>;

pub(super) fn number_labels(module: &mut Module) {
    let mut numbers = LabelNumbers::new();
    let mut count = 0;
    for (id, symbol) in &module.symbols {
        if symbol.kind == SymbolKind::Label {
            count += 1;
            numbers[id] = Some(count);
        }
    }
    if count == 0 {
        return;
    }
    for data in &mut module.data {
        resolve_in_data(data, &numbers);
    }
    for function in &mut module.functions {
        if let Function::Ssa(function) = function {
            resolve_in_values(&mut function.values, &numbers);
            switch_on_labels(function, &numbers);
        }
    }
}

/// Replaces each relocation against a label with the label's number, and fills in the distances
/// between labels.
fn resolve_in_data(data: &mut Data, numbers: &LabelNumbers) {
    data.distances.retain(|distance| {
        let (Some(to), Some(from)) = (numbers[distance.to], numbers[distance.from]) else {
            return true;
        };
        // The data has not been verified yet. The verifier refuses a field that is left here.
        let end = distance.offset.saturating_add(distance.size.into());
        if distance.size > 8 || end > data.bytes.len() as u64 {
            return true;
        }
        distance.write(i64::from(to) - i64::from(from), &mut data.bytes);
        false
    });
    data.relocations.retain(|relocation| {
        let RelocationTarget::Symbol(symbol) = relocation.target else {
            return true;
        };
        let Some(number) = numbers[symbol] else {
            return true;
        };
        let field = number.wrapping_add(relocation.addend as u32).to_le_bytes();
        let start = relocation.offset as usize;
        let end = start + field.len();
        // Data need not hold its trailing zeros.
        if data.bytes.len() < end {
            data.bytes.resize(end, 0);
        }
        data.bytes[start..end].copy_from_slice(&field);
        false
    });
}

fn resolve_in_values(values: &mut Values, numbers: &LabelNumbers) {
    for value in values.ids() {
        if let Recipe::Symbol(symbol, offset) = values.recipe(value)
            && let Some(number) = numbers[symbol]
        {
            let bits = number.wrapping_add(offset as u32);
            values.set_recipe(value, Recipe::Const(bits.into()));
        }
    }
}

/// Takes the labels off a function's blocks, and turns its indirect jumps into switches.
fn switch_on_labels(function: &mut ssa::Function, numbers: &LabelNumbers) {
    let blocks = function.blocks.values_mut();
    let labels: Vec<_> = blocks.map(|block| block.label.take()).collect();
    // The function has not been verified yet, so an edge may lead to no block.
    let number_of = |block: BlockId| {
        let label = labels.get(block.index()).copied().flatten()?;
        numbers[label]
    };
    for block in function.blocks.values_mut() {
        let Terminator::Indirect(address) = block.terminator else {
            continue;
        };
        // A switch needs an edge for its default.
        if block.edges.is_empty() {
            continue;
        }
        let cases = (0..).zip(&block.edges).filter_map(|(index, edge)| {
            let number = number_of(edge.target)?.into();
            Some(Case {
                number,
                edge: index,
            })
        });
        block.terminator = Terminator::Switch(address, cases.collect());
    }
}
