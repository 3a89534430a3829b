//! A thread-local symbol stands for its address in the running thread. A debugger can take that as a
//! constant, but code has to add the symbol's offset to the thread pointer, once in each block that uses it.

use ir_core::ssa::{Builder, Function, Intrinsic, Opcode};
use ir_core::{BlockId, Error, Op, Recipe, SymbolId, ValueId, Values};
use rustc_hash::FxHashMap;

use super::insert_at_start;
use crate::Context;

pub(super) fn find_thread_locals(function: &mut Function, context: Context) -> Result<(), Error> {
    let mut insts = function.blocks.values().flat_map(|block| &block.insts);
    let is_whole = |value| matches!(thread_local(&function.values, value, context), Some((_, 0)));
    if insts.any(|inst| inst.opcode == OFFSET && !is_whole(inst.args()[0])) {
        return Err(Error::new("`thread_offset` takes a thread-local symbol"));
    }
    if function
        .values
        .ids()
        .any(|value| thread_local(&function.values, value, context).is_some())
    {
        function
            .cfg()
            .reverse_postorder()
            .iter()
            .for_each(|&block| find_in_block(function, block, context));
    }
    Ok(())
}

const OFFSET: Opcode = Opcode::Intrinsic(Intrinsic::ThreadOffset);

fn thread_local(values: &Values, value: ValueId, context: Context) -> Option<(SymbolId, i64)> {
    match values.recipe(values.resolve(value)) {
        Recipe::Symbol(symbol, offset) if context.symbols[symbol].thread_local.is_some() => {
            Some((symbol, offset))
        }
        _ => None,
    }
}

fn find_in_block(function: &mut Function, id: BlockId, context: Context) {
    let ty = context.target.address_type();
    let Function { blocks, values, .. } = function;
    // Each use gets a placeholder, until the code at the start of the block has been made.
    let mut wanted = Vec::new();
    let mut substitute = |values: &mut Values, value: &mut ValueId| {
        if let Some(address) = thread_local(values, *value, context) {
            *value = values.opaque(ty);
            wanted.push((*value, address));
        }
    };
    let block = &mut blocks[id];
    for inst in block
        .insts
        .iter_mut()
        .filter(|inst| inst.opcode != OFFSET && inst.opcode != Opcode::Keep)
    {
        inst.args_mut()
            .iter_mut()
            .for_each(|arg| substitute(values, arg));
        if let (Opcode::Compute, &[result]) = (&inst.opcode, inst.results()) {
            let recipe = values.recipe(result).map_operands(|mut operand| {
                substitute(values, &mut operand);
                operand
            });
            values.set_recipe(result, recipe);
        }
    }
    let passed = block.edges.iter_mut().flat_map(|edge| &mut edge.args);
    block
        .terminator
        .args_mut()
        .iter_mut()
        .chain(passed)
        .for_each(|arg| substitute(values, arg));

    let position = block
        .insts
        .iter()
        .find(|inst| !inst.is_debug())
        .map_or(block.terminator_position, |inst| inst.position);
    insert_at_start(function, id, |builder| {
        builder.position = position;
        let mut starts = FxHashMap::default();
        for (placeholder, (symbol, offset)) in wanted {
            let start = *starts
                .entry(symbol)
                .or_insert_with(|| address_of(builder, symbol, context));
            let address = builder.binary_with(Op::Add, start, offset);
            builder.function.values.replace(placeholder, address);
        }
    });
}

fn address_of(builder: &mut Builder, symbol: SymbolId, context: Context) -> ValueId {
    let ty = context.target.address_type();
    let symbol = builder
        .function
        .values
        .intern(ty, Recipe::Symbol(symbol, 0));
    let offset = builder.produce(OFFSET, ty, &[symbol]);
    let pointer = builder.produce(Opcode::Intrinsic(Intrinsic::ThreadPointer), ty, &[]);
    builder.binary(Op::Add, pointer, offset)
}
