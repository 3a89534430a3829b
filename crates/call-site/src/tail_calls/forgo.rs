//! Gives up the tail calls that would cost a function its entry values, and that bound no stack.
//!
//! A tail call to another module may come back to a public function. But if that function also
//! calls the same callee in the ordinary way, then such a cycle recurses already. So the last call
//! may as well return too, and the function needs to keep no arguments.

use ir_core::ssa::{self, Opcode, TailCall};
use ir_core::{BlockId, Function, Module, SecondaryMap, SymbolId};

use super::library::is_library_function;
use super::scan::{likely_tail_call, ssa_destination};

/// Reads no debug information, so the code is the same without it.
pub fn forgo_needless_tail_calls(module: &mut Module) {
    let mut is_defined = SecondaryMap::<SymbolId, bool>::new();
    for function in &module.functions {
        is_defined[function.header().symbol] = true;
    }
    let symbols = &module.symbols;
    let is_unknown = |id: SymbolId| {
        let symbol = &symbols[id];
        !is_defined[symbol.alias_of.unwrap_or(id)] && !is_library_function(&symbol.name)
    };
    for function in &mut module.functions {
        if let Function::Ssa(function) = function
            && !symbols[function.header.symbol].linkage.is_local()
        {
            forgo_repeated_calls(function, is_unknown);
        }
    }
}

fn forgo_repeated_calls(function: &mut ssa::Function, is_unknown: impl Fn(SymbolId) -> bool) {
    let entry = function.blocks.get(BlockId::ENTRY);
    if entry.is_none_or(|entry| entry.params.is_empty()) {
        return;
    }
    let mut ordinary_callees = Vec::new();
    let mut tail_calls = Vec::new();
    for (id, block) in &function.blocks {
        let tail_index = likely_tail_call(block, &function.values);
        for (index, inst) in block.insts.iter().enumerate() {
            if let Opcode::Call(_) = inst.opcode
                && let Some(callee) = ssa_destination(inst, &function.values)
            {
                if tail_index == Some(index) {
                    tail_calls.push((id, index, callee));
                } else {
                    ordinary_callees.push(callee);
                }
            }
        }
    }
    ordinary_callees.sort_unstable();
    for (block, index, callee) in tail_calls {
        if let Opcode::Call(call) = &mut function.blocks[block].insts[index].opcode
            && call.tail == TailCall::Allowed
            && ordinary_callees.binary_search(&callee).is_ok()
            && is_unknown(callee)
        {
            call.tail = TailCall::Never;
        }
    }
}
