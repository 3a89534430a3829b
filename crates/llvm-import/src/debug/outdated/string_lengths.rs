//! Finds the records of a loop that was replaced by a call to `strlen`.
//!
//! LLVM lets such a loop make one empty pass, which leaves its records just after the call. They give
//! each of its variables the value that it had before the loop.

use ir_core::ssa::{Inst, Opcode};
use ir_core::{Recipe, SymbolId};

use super::code::Code;

/// The indices of such records. `is_strlen` recognises the functions that measure a string.
pub(super) fn records(code: Code<'_>, is_strlen: impl Fn(SymbolId) -> bool) -> Vec<usize> {
    let values = &code.function.values;
    let mut found = Vec::new();
    let mut first = 0;
    for group in code.records.chunk_by(|a, b| a.point == b.point) {
        let indices = first..first + group.len();
        first = indices.end;
        let point = group[0].point;
        let insts = &code.function.blocks[point.block].insts[..point.index as usize];
        let Some(
            call @ Inst {
                opcode: Opcode::Call(_),
                ..
            },
        ) = insts.last()
        else {
            continue;
        };
        // The source's own call assigns its result, or else is followed by code that uses it.
        if let (&[length], &[callee, _]) = (call.results(), call.args())
            && matches!(values.recipe(callee), Recipe::Symbol(symbol, 0) if is_strlen(symbol))
            && let Some(position) = code.position(call.position)
            && let mut bound = group.iter().filter_map(|record| code.value_of(record))
            && !bound.any(|value| code.uses(value, length))
        {
            let is_in_same_call =
                |&it: &usize| code.records[it].binding.variable.inlined_at == position.inlined_at;
            found.extend(indices.filter(is_in_same_call));
        }
    }
    found
}
