//! The AArch64 target: ARMv8.0 with floating point, and no later extension.
//!
//! This file says which operations and operand forms the machine has. Invariant: `x16` and `x17`
//! are never allocated. With those as scratch registers, the encoder accepts any integer immediate
//! and any address, and uses as few instructions as it can. Selection could not make that choice,
//! because it runs before the frame is laid out.

mod assembly;
mod atomics;
mod conditions;
mod control;
mod dispatch;
mod emit;
mod encoder;
mod floats;
mod frame;
mod integers;
mod memory;
mod native;
mod thread_locals;
mod varargs;
mod vectors;
mod words;

pub(crate) use encoder::Encoder;
use ir_core::Op::{self, *};
use ir_core::allocated::{Address, Base, Opcode, Simple};
use ir_core::native::Native;
use ir_core::ssa::{Atomic, Builder, Function};
use ir_core::target::aarch64::{v, x};
use ir_core::target::{Reg, RegSet, Target};
use ir_core::{Error, Type};

use crate::legalise::pass_on_stack;
use crate::legalise::vectors::lowering::VectorLowering;
use crate::legality::{BlockMoves, Legality, VaListField};
use crate::machine::{AddressLimits, Machine, OperandList};
use crate::register_class::PerClass;

pub(crate) struct Aarch64;

/// Whether the type is that of a `w` or an `x` register.
fn is_word(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::I64)
}

impl Legality for Aarch64 {
    fn supports(&self, op: Op, result: Type, operand: Type) -> bool {
        match op {
            Add | Sub | Mul | And | Or | Xor | Trunc | ZExt | SExt | Bitcast => true,
            FAdd | FSub | FMul | FDiv | FNeg | FAbs | FSqrt | FConvert => true,
            // At 32 bits the machine reads five bits of the count, so a narrower count will not do.
            Shl => operand.bits() >= 5,
            LShr | AShr | RotateLeft => is_word(operand),
            UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem => is_word(operand),
            LeadingZeros | TrailingZeros | SwapBytes => is_word(operand),
            SIntToFloat | UIntToFloat => is_word(operand),
            Eq | Ne | ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe => is_word(operand),
            FOGt | FOGe | FOLt | FOLe | FULt | FULe | FUGt | FUGe => true,
            FOEq | FUNe | FOrdered | FUnordered => true,
            // No single condition code tests these.
            FUEq | FONe => false,
            Select => result != Type::F128,
            FloatToSInt | FloatToUInt => is_word(result),
            Copy | Concat | CountOnes | Read => false,
            _ => unreachable!("`{op}` is only for vectors"),
        }
    }

    fn bit_count(&self, _: Op, _: Type) -> Option<&'static Native> {
        None
    }

    fn has_atomic(&self, atomic: Atomic, ty: Option<Type>) -> bool {
        let is_encoded = matches!(
            atomic,
            Atomic::Exchange | Atomic::Add | Atomic::CompareExchange | Atomic::Fence
        );
        is_encoded && !ty.is_some_and(Type::is_float)
    }

    fn vectors(&self) -> Option<&dyn VectorLowering> {
        Some(self)
    }

    fn block_moves(&self) -> BlockMoves {
        BlockMoves::Library
    }

    fn widest_move(&self) -> u64 {
        16
    }

    fn expands_constant_division(&self) -> bool {
        true
    }

    fn lower_convention(&self, function: &mut Function, target: &Target) -> Result<(), Error> {
        pass_on_stack(function, target)
    }

    fn prepare_va_list(&self, builder: &mut Builder, target: &Target) -> Vec<VaListField> {
        varargs::prepare(builder, target)
    }
}

impl Machine for Aarch64 {
    fn allocatable(&self) -> PerClass<RegSet> {
        // `x16` and `x17` are the encoder's, `x18` is the platform's, `x29` always points to a
        // frame record, and `x30` is the link register.
        PerClass {
            integer: (0..16).chain(19..29).map(x).collect(),
            float: (0..32).map(v).collect(),
        }
    }

    fn compact_registers(&self) -> RegSet {
        RegSet::EMPTY
    }

    fn swaps_comparison(&self, _comparison: Op) -> bool {
        false
    }

    fn accepts_immediate(&self, op: Op, ty: Type, immediate: i64) -> bool {
        if ty.is_float() {
            // `fcmp` has a form that compares with zero.
            immediate == 0 && op.is_comparison()
        } else {
            ty.bits() <= 64 && integers::has_immediate_form(op, ty, immediate)
        }
    }

    fn stores_immediate(&self, ty: Type, _immediate: i64) -> bool {
        !ty.is_float() && ty.bits() <= 64
    }

    fn accepts_memory(&self, op: Op, ty: Type) -> bool {
        // These become `ldrsb`, `ldrsh` and `ldrsw`.
        op == SExt && matches!(ty, Type::I8 | Type::I16 | Type::I32)
    }

    fn address_limits(&self) -> AddressLimits {
        // Two `add`s reach about 24 bits, and a load of 8 bytes shifts its index by 3.
        AddressLimits {
            max_offset: 1 << 24,
            max_index_shift: 3,
        }
    }

    // A symbol's address takes two instructions, which selection may want to keep out of a loop.
    fn accepts_address(&self, address: &Address) -> bool {
        !matches!(address.base, Base::Symbol(_))
    }

    // A load from the pool takes three instructions.
    fn rematerialises_vectors(&self) -> bool {
        false
    }

    fn updates_memory(&self, _op: Op, _ty: Type) -> bool {
        false
    }

    fn zeroes_upper_bits(&self, opcode: Opcode, result: Type) -> bool {
        match opcode {
            _ if result.is_float() => false,
            // `ldrb`, `ldrh`, `ubfm` and `cset` zero-extend, and a constant sets all 64 bits.
            Opcode::Load | Opcode::Simple(Simple::Constant) | Opcode::Compute(ZExt) => true,
            Opcode::Compute(op) if op.is_comparison() => true,
            // Writing a `w` register clears the upper half of the `x` register.
            Opcode::Compute(_) | Opcode::Select(_) | Opcode::Simple(Simple::Address) => {
                result == Type::I32
            }
            _ => false,
        }
    }

    // Every instruction takes any registers, and the encoder has its own scratch registers.
    fn constrain(&self, _opcode: Opcode, _ty: Type, _operands: &mut OperandList) {}

    fn callee_registers(&self) -> &'static [Reg] {
        const { &[x(9), x(10)] }
    }

    fn float_count_register(&self) -> Option<Reg> {
        None
    }
}
