//! WebAssembly 2.0 with 32-bit addresses, under clang's C ABI. Only a function that has the
//! `simd128` extension uses `v128`.
//!
//! [`prepare_module`] gives every function its Wasm type beforehand, and `convention` runs as part
//! of legalisation. [`generate`] then goes from legal SSA to finished code, with locals and the
//! operand stack in place of registers.
//!
//! An integer narrower than its `i32` or `i64` has garbage in the bits above it, unless selection
//! has noted that it is zero-extended.

mod assembler;
mod coalesce;
mod code;
mod convention;
mod emit;
mod labels;
mod lane_accesses;
mod locals;
mod order;
mod prototypes;
mod reducible;
mod select;
mod stackify;
mod structure;
mod vectors;

use code::wasm_type;
use ir_core::Op::{self, *};
use ir_core::native::Native;
use ir_core::ssa::{Atomic, Builder, Function};
use ir_core::target::{Extension, Target};
use ir_core::{BlockId, Error, Module, Type, finished};

use crate::context::Context;
use crate::legalise::PlainRecipes;
use crate::legalise::vectors::lowering::VectorLowering;
use crate::legality::{BlockMoves, Legality, VaListField};
use crate::runtime::WasmSymbols;

/// Settles what concerns the whole module, before its functions compile in parallel.
pub(crate) fn prepare_module(module: &mut Module) -> WasmSymbols {
    labels::number_labels(module);
    prototypes::declare(module)
}

/// Turns legal code whose frame has been laid out into finished code.
pub(crate) fn generate(
    mut function: Function,
    recipes: PlainRecipes,
    context: Context,
) -> Result<finished::Function, Error> {
    reducible::make_reducible(&mut function);
    order::split_edges_with_args(&mut function);
    let order = order::Order::of(&function);
    let mut code = select::select(&mut function, &order, context)?;
    recipes.restore(&mut function.values);
    stackify::remove_unused(&mut code, &order);
    if function.header.extensions.contains(Extension::Simd128) {
        lane_accesses::merge(&mut code);
    }
    coalesce::coalesce(&function, &mut code, &order);
    stackify::stackify(&mut code, &order);
    let locals = locals::assign(&mut function, &code, &order)?;
    let structure = structure::Structure::of(&function, &code, &order);
    let finished = emit::emit(function, &code, &locals, &order, &structure, context);
    Ok(finished)
}

pub(crate) struct Wasm32;

impl Legality for Wasm32 {
    fn supports(&self, op: Op, result: Type, operand: Type) -> bool {
        match op {
            Add | Sub | Mul | And | Or | Xor | Trunc | ZExt | SExt | Bitcast | Select => true,
            // The machine reads five bits of the count, or six of a wide one.
            Shl => operand.bits() >= 5,
            FloatToSInt | FloatToUInt => wasm_type(result) == result,
            Copy | Concat | UMulHigh | SMulHigh | SwapBytes | Read => false,
            _ => wasm_type(operand) == operand,
        }
    }

    fn bit_count(&self, _: Op, _: Type) -> Option<&'static Native> {
        None
    }

    fn has_atomic(&self, _: Atomic, _: Option<Type>) -> bool {
        false
    }

    fn vectors(&self) -> Option<&dyn VectorLowering> {
        Some(&vectors::Simd128)
    }

    fn block_moves(&self) -> BlockMoves {
        BlockMoves::Instruction
    }

    fn widest_move(&self) -> u64 {
        8
    }

    /// The engine compiles our code again, and knows what suits its own machine.
    fn expands_constant_division(&self) -> bool {
        false
    }

    fn lower_convention(&self, function: &mut Function, target: &Target) -> Result<(), Error> {
        convention::lower(function, target)
    }

    /// A `va_list` points into the caller's buffer, whose address is the last parameter.
    fn prepare_va_list(&self, builder: &mut Builder, _: &Target) -> Vec<VaListField> {
        match builder.function.blocks[BlockId::ENTRY].params.last() {
            Some(&buffer) => vec![VaListField::new(0, buffer)],
            None => Vec::new(),
        }
    }
}
