//! Finds the functions that only direct calls reach, whose entries need no mark.

use ir_core::ssa::{self, Opcode};
use ir_core::{Function, Module, Recipe, RelocationTarget, SecondaryMap, SymbolId, ValueId};

/// Whether something may come to hold each symbol's address.
type Taken = SecondaryMap<SymbolId, bool>;

/// Takes the mark from the entry of each local function whose address is never taken.
pub(crate) fn unmark_entries(module: &mut Module) {
    let marks_targets = |function: &Function| function.header().protection.marks_targets;
    if !module.functions.iter().any(marks_targets) {
        return;
    }
    let Some(is_taken) = taken_addresses(module) else {
        return;
    };
    for function in &mut module.functions {
        if let Function::Ssa(ssa::Function { header, .. }) = function {
            let symbol = &module.symbols[header.symbol];
            let is_exposed = !symbol.linkage.is_local() || symbol.is_used || symbol.is_retained;
            header.protection.has_unmarked_entry |= !is_exposed && !is_taken[header.symbol];
        }
    }
}

/// Returns `None` if the module has machine code, which could do anything with a symbol.
fn taken_addresses(module: &Module) -> Option<Taken> {
    let mut is_taken = Taken::new();
    for relocation in module.data.iter().flat_map(|data| &data.relocations) {
        if let RelocationTarget::Symbol(symbol) = relocation.target {
            is_taken[symbol] = true;
        }
    }
    for distance in module.data.iter().flat_map(|data| &data.distances) {
        is_taken[distance.to] = true;
        is_taken[distance.from] = true;
    }
    for original in module.symbols.values().filter_map(|symbol| symbol.alias_of) {
        is_taken[original] = true;
    }
    for function in &module.functions {
        let Function::Ssa(function) = function else {
            return None;
        };
        add_taken_by(function, &mut is_taken);
    }
    Some(is_taken)
}

fn add_taken_by(function: &ssa::Function, is_taken: &mut Taken) {
    if let Some(exceptions) = &function.header.exceptions {
        is_taken[exceptions.personality] = true;
    }
    let values = &function.values;
    let mut take = |used: &[ValueId]| {
        for &value in used {
            if let Recipe::Symbol(symbol, _) = values.recipe(values.resolve(value)) {
                is_taken[symbol] = true;
            }
        }
    };
    for block in function.blocks.values() {
        for inst in &block.insts {
            match (&inst.opcode, inst.uses(values)) {
                (Opcode::Call(_), [_callee, arguments @ ..]) => take(arguments),
                (_, used) => take(used),
            }
        }
        take(block.terminator.args());
        for edge in &block.edges {
            take(&edge.args);
        }
    }
}
