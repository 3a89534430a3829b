//! WebAssembly 2.0 with 32-bit addresses, under clang's C ABI.
//!
//! `declare` gives every function its Wasm type beforehand, and `convention` is part of legalisation. After
//! that [`generate`] is the whole way. An integer narrower than `i32` or `i64` has garbage in the bits above it.

mod assembler;
mod coalesce;
mod code;
mod convention;
mod declare;
mod emit;
mod locals;
mod operations;
mod reducible;
mod select;
mod stackify;
mod structure;

pub(crate) use declare::{Declared, declare};
use ir_core::Op::{self, *};
use ir_core::ssa::{Atomic, Builder, Function};
use ir_core::target::Target;
use ir_core::{BlockId, Error, Type, ValueId, finished};

use crate::legalise::{BlockMoves, Legality};
use crate::{Context, PlainRecipes};

pub(crate) struct Wasm32;

pub(crate) fn generate(
    mut function: Function,
    recipes: PlainRecipes,
    context: Context,
) -> Result<finished::Function, Error> {
    reducible::give_loops_one_entry(&mut function);
    structure::split_passing_edges(&mut function);
    let order = structure::Order::of(&function);
    let mut code = select::select(&mut function, &order, context)?;
    recipes.restore(&mut function.values);
    stackify::remove_unused(&mut code, &order);
    coalesce::coalesce(&function, &mut code, &order);
    stackify::stackify(&mut code, &order);
    let locals = locals::assign(&mut function, &code, &order)?;
    let structure = structure::Structure::of(&function, &code, &order);
    Ok(emit::emit(
        function, &code, &locals, &order, &structure, context,
    ))
}

/// The Wasm type that holds a value.
fn holder(ty: Type) -> Type {
    match ty {
        Type::Int(..=32) => Type::I32,
        Type::Int(_) => Type::I64,
        float => float,
    }
}

impl Legality for Wasm32 {
    fn supports(&self, op: Op, result: Type, operand: Type) -> bool {
        match op {
            Add | Sub | Mul | And | Or | Xor | Trunc | ZExt | SExt | Bitcast | Select => true,
            // The machine reads five bits of the count, or six of a wide one.
            Shl => operand.bits() >= 5,
            FloatToSInt | FloatToUInt => holder(result) == result,
            Copy | Concat | UMulHigh | SMulHigh | SwapBytes | Read => false,
            _ => holder(operand) == operand,
        }
    }

    fn has_atomic(&self, _: Atomic, _: Option<Type>) -> bool {
        false
    }

    fn stack_guard_offset(&self) -> Option<i64> {
        None
    }

    fn block_moves(&self) -> BlockMoves {
        BlockMoves::Instruction
    }

    fn widest_move(&self) -> u64 {
        8
    }

    fn expands_constant_division(&self) -> bool {
        false
    }

    fn lower_convention(&self, function: &mut Function, target: &Target) -> Result<(), Error> {
        convention::lower(function, target)
    }

    /// A `va_list` points into the caller's buffer, which is the last parameter.
    fn prepare_va_list(&self, builder: &mut Builder, _: &Target) -> Vec<(ValueId, i64)> {
        builder.function.blocks[BlockId::ENTRY]
            .params
            .last()
            .map(|&buffer| (buffer, 0))
            .into_iter()
            .collect()
    }
}
