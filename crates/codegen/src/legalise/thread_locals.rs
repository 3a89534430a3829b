//! Computes the addresses of thread-local variables.
//!
//! In SSA a thread-local symbol stands for its address in the running thread. A debugger can take
//! that as a constant, so bindings keep it. Code has to add the symbol's offset to the thread
//! pointer, which it does once at the start of each block that uses the address.

use ir_core::ssa::{Block, Builder, Function, Intrinsic, Opcode};
use ir_core::{BlockId, Error, Op, Recipe, SymbolId, ValueId, Values};
use rustc_hash::FxHashMap;

use super::edit::{all_insts, insert_at_start};
use crate::context::Context;

const THREAD_OFFSET: Opcode = Opcode::Intrinsic(Intrinsic::ThreadOffset);

/// An address within a thread-local variable.
#[derive(Clone, Copy)]
struct ThreadAddress {
    symbol: SymbolId,
    offset: i64,
}

/// A value that takes the place of one use of an address, until the code for that has been made.
struct Placeholder {
    value: ValueId,
    address: ThreadAddress,
}

pub(super) fn lower_thread_locals(function: &mut Function, context: Context) -> Result<(), Error> {
    let address_in = |value| thread_address(&function.values, value, context);
    for inst in all_insts(function).filter(|inst| inst.opcode == THREAD_OFFSET) {
        if address_in(inst.args()[0]).is_none_or(|address| address.offset != 0) {
            return Err(inst
                .origin
                .error("`thread_offset` takes a thread-local symbol"));
        }
    }
    let mut values = function.values.ids();
    if !values.any(|value| address_in(value).is_some()) {
        return Ok(());
    }
    for &id in function.cfg().reverse_postorder() {
        let block = &mut function.blocks[id];
        let placeholders = insert_placeholders(block, &mut function.values, context);
        compute_addresses(function, id, placeholders, context);
    }
    Ok(())
}

fn thread_address(values: &Values, value: ValueId, context: Context) -> Option<ThreadAddress> {
    let Recipe::Symbol(symbol, offset) = values.recipe(values.resolve(value)) else {
        return None;
    };
    let is_thread_local = context.symbols[symbol].thread_local.is_some();
    is_thread_local.then_some(ThreadAddress { symbol, offset })
}

/// Replaces each use that a block's code makes of a thread-local address with a placeholder.
fn insert_placeholders(
    block: &mut Block,
    values: &mut Values,
    context: Context,
) -> Vec<Placeholder> {
    let mut placeholders = Vec::new();
    let mut substitute = |values: &mut Values, used: ValueId| {
        let Some(address) = thread_address(values, used, context) else {
            return used;
        };
        let value = values.opaque(context.target.address_type());
        placeholders.push(Placeholder { value, address });
        value
    };
    for inst in &mut block.insts {
        // Neither of these needs the address in a register.
        if matches!(inst.opcode, THREAD_OFFSET | Opcode::Keep) {
            continue;
        }
        for arg in inst.args_mut() {
            *arg = substitute(values, *arg);
        }
        if let (Opcode::Compute, &[result]) = (&inst.opcode, inst.results()) {
            let recipe = values.recipe(result);
            let recipe = recipe.map_operands(|operand| substitute(values, operand));
            values.set_recipe(result, recipe);
        }
    }
    for arg in block.terminator.args_mut() {
        *arg = substitute(values, *arg);
    }
    for arg in block.edges.iter_mut().flat_map(|edge| &mut edge.args) {
        *arg = substitute(values, *arg);
    }
    placeholders
}

/// Computes the addresses at the start of a block, and replaces their placeholders.
fn compute_addresses(
    function: &mut Function,
    id: BlockId,
    placeholders: Vec<Placeholder>,
    context: Context,
) {
    let block = &function.blocks[id];
    let first_inst = block.insts.iter().find(|inst| !inst.is_debug());
    let position = first_inst.map_or(block.terminator_position, |inst| inst.position);
    insert_at_start(function, id, |builder| {
        builder.position = position;
        let mut starts = FxHashMap::default();
        for placeholder in placeholders {
            let ThreadAddress { symbol, offset } = placeholder.address;
            let compute_start = || variable_address(builder, symbol, context);
            let start = *starts.entry(symbol).or_insert_with(compute_start);
            let address = builder.binary_with(Op::Add, start, offset);
            builder.function.values.replace(placeholder.value, address);
        }
    });
}

fn variable_address(builder: &mut Builder, symbol: SymbolId, context: Context) -> ValueId {
    let ty = context.target.address_type();
    let symbol = builder
        .function
        .values
        .intern(ty, Recipe::Symbol(symbol, 0));
    let offset = builder.produce(THREAD_OFFSET, ty, &[symbol]);
    let thread = builder.produce(Opcode::Intrinsic(Intrinsic::ThreadPointer), ty, &[]);
    builder.binary(Op::Add, thread, offset)
}
