//! PTX for NVIDIA's GPUs, from sm_80 on. The assembler, ptxas, allocates the real registers.
//!
//! Each value gets a virtual register of its own, of 32 or 64 bits, and a comparison gets a
//! predicate. So [`generate`] writes legal SSA out in one pass, as finished code in which each
//! instruction is one line of text. The frame is an array in local memory, called the *depot*.

mod arithmetic;
mod blocks;
mod calls;
mod control;
mod convention;
mod gpu;
mod layout;
mod memory;
mod operands;
mod parameters;
mod registers;
mod tracking;
mod writer;

use ir_core::Op::{self, *};
use ir_core::native::Native;
use ir_core::ssa::{Atomic, Builder, Function};
use ir_core::target::Target;
use ir_core::{Error, Type, ValueId, finished};
use layout::Layout;
use registers::Registers;
use writer::{Writer, unsupported};

use crate::context::Context;
use crate::legalise::PlainRecipes;
use crate::legalise::edit::mentioned_values;
use crate::legalise::vectors::lowering::VectorLowering;
use crate::legality::{BlockMoves, Legality, VaListField};
use crate::order::{Order, split_edges};

/// Turns legal code whose frame has been laid out into finished code.
pub(crate) fn generate(
    mut function: Function,
    recipes: PlainRecipes,
    context: Context,
) -> Result<finished::Function, Error> {
    let original_block_count = function.blocks.len();
    split_edges(&mut function);
    let order = Order::of(&function);
    let premises = function.premises(&order.cfg);
    let layout = Layout::of(&function, &order, original_block_count);
    refuse_f128(&function)?;

    let mut output = finished::Function::new(function.header.clone());
    output.frame = function.frame.clone();
    let registers = Registers::assign(&function, &order.blocks, &mut output.frame);
    let mut writer = Writer::new(&function, context, &layout, registers, output);
    writer.write_blocks(&premises)?;

    let mut output = writer.output;
    output.values = function.values;
    recipes.restore(&mut output.values);
    Ok(output)
}

/// No virtual register holds 128 bits. The importer gives a 16-byte vector that type at a call.
fn refuse_f128(function: &Function) -> Result<(), Error> {
    let is_f128 = |value: ValueId| function.values.ty(value) == Type::F128;
    let what = "a value of type f128, or a 16-byte vector as an argument or result,";
    for block in function.blocks.values() {
        if block.params.iter().copied().any(is_f128) {
            return Err(unsupported(what));
        }
        for inst in &block.insts {
            if mentioned_values(inst, &function.values).any(is_f128) {
                return Err(inst.origin.blame(unsupported(what)));
            }
        }
        if block.terminator.args().iter().copied().any(is_f128) {
            return Err(block.terminator_origin.blame(unsupported(what)));
        }
    }
    Ok(())
}

pub(crate) struct Nvptx;

/// Whether a type fills a virtual register.
fn is_word(ty: Type) -> bool {
    matches!(ty.bits(), 32 | 64)
}

impl Legality for Nvptx {
    fn supports(&self, op: Op, result: Type, operand: Type) -> bool {
        match op {
            Add | Sub | Mul | And | Or | Xor | Trunc | ZExt | SExt | Bitcast | Select => true,
            FloatToSInt | FloatToUInt => is_word(result),
            Copy | Concat | Read => false,
            _ => is_word(operand),
        }
    }

    fn bit_count(&self, _: Op, _: Type) -> Option<&'static Native> {
        None
    }

    fn has_atomic(&self, atomic: Atomic, ty: Option<Type>) -> bool {
        match atomic {
            Atomic::Nand | Atomic::SubIfEnough | Atomic::SaturatingSub => false,
            Atomic::FMax | Atomic::FMin | Atomic::FMaximum | Atomic::FMinimum => false,
            Atomic::Increment | Atomic::Decrement => ty == Some(Type::I32),
            _ => ty.is_none_or(is_word),
        }
    }

    /// There is no C library, and a wide access would have to be aligned.
    fn vectors(&self) -> Option<&dyn VectorLowering> {
        None
    }

    fn block_moves(&self) -> BlockMoves {
        BlockMoves::Custom
    }

    fn widest_move(&self) -> u64 {
        8
    }

    fn expands_constant_division(&self) -> bool {
        true
    }

    fn lower_convention(&self, function: &mut Function, _: &Target) -> Result<(), Error> {
        convention::copy_parameters(function)
    }

    fn prepare_va_list(&self, _: &mut Builder, _: &Target) -> Vec<VaListField> {
        unreachable!("a variadic function was refused with its convention")
    }
}
