//! The x86-64 target: baseline SSE2. Only `math` and native instructions use later extensions.
//!
//! This file says which operations and operand forms the machine has. Invariant: the encoder
//! accepts every instruction that these answers let selection make.

mod assembly;
mod atomics;
mod avx;
mod conditions;
mod constraints;
mod control;
mod dispatch;
mod emit;
mod encoder;
mod floats;
mod forms;
mod frame;
mod integers;
mod math;
mod native;
mod thread_locals;
mod varargs;
mod vectors;

pub(crate) use encoder::Encoder;
use ir_core::Op::{self, *};
use ir_core::allocated::{Address, Base, Opcode, Simple};
use ir_core::native::{Native, x86_64 as table};
use ir_core::ssa::{Atomic, Builder, Function};
use ir_core::target::x86_64::{RAX, RSP, r};
use ir_core::target::{Reg, RegSet, Target};
use ir_core::{Error, Type};

use crate::legalise::pass_with_avx;
use crate::legalise::vectors::lowering::VectorLowering;
use crate::legality::{BlockMoves, Legality, VaListField};
use crate::machine::{AddressLimits, Machine, OperandList};
use crate::register_class::PerClass;

pub(crate) struct X86_64;

/// Whether the type is one that all integer instructions come in.
fn is_word(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::I64)
}

/// Whether the type is one of the four integer operand sizes.
fn is_operand_size(ty: Type) -> bool {
    matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64)
}

/// Whether an integer constant fits an immediate, which has 32 bits and is sign-extended.
fn fits_immediate(ty: Type, immediate: i64) -> bool {
    ty.bits() <= 64 && i32::try_from(immediate).is_ok()
}

impl Legality for X86_64 {
    fn supports(&self, op: Op, result: Type, operand: Type) -> bool {
        match op {
            Add | Sub | Mul | And | Or | Xor | Trunc | ZExt | SExt | Bitcast => true,
            FAdd | FSub | FMul | FDiv | FNeg | FAbs | FSqrt | FConvert => true,
            // The machine reads up to six bits of the count, so a narrower count will not do.
            Shl => operand.bits() >= 6,
            LShr | AShr | UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem => is_word(operand),
            LeadingZeros | TrailingZeros | SwapBytes | SIntToFloat => is_word(operand),
            RotateLeft | Eq | Ne | ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe => {
                is_operand_size(operand)
            }
            FOGt | FOGe | FOLt | FOLe | FULt | FULe | FUGt | FUGe => true,
            FUEq | FONe | FOrdered | FUnordered => true,
            // These would have to test two flags.
            FOEq | FUNe => false,
            Select => !result.is_float(),
            FloatToSInt => is_word(result),
            Copy | Concat | CountOnes | UIntToFloat | FloatToUInt | Read => false,
            _ => unreachable!("`{op}` is only for vectors"),
        }
    }

    fn bit_count(&self, op: Op, ty: Type) -> Option<&'static Native> {
        match (op, ty) {
            (CountOnes, Type::I32) => Some(table::POPCNT_32),
            (CountOnes, Type::I64) => Some(table::POPCNT_64),
            (LeadingZeros, Type::I32) => Some(table::LZCNT_32),
            (LeadingZeros, Type::I64) => Some(table::LZCNT_64),
            (TrailingZeros, Type::I32) => Some(table::TZCNT_32),
            (TrailingZeros, Type::I64) => Some(table::TZCNT_64),
            _ => None,
        }
    }

    fn has_atomic(&self, atomic: Atomic, ty: Option<Type>) -> bool {
        let has_instruction = matches!(
            atomic,
            Atomic::Exchange | Atomic::Add | Atomic::CompareExchange | Atomic::Fence
        );
        has_instruction && !ty.is_some_and(Type::is_float)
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
        pass_with_avx(function, target)
    }

    fn prepare_va_list(&self, builder: &mut Builder, target: &Target) -> Vec<VaListField> {
        varargs::prepare(builder, target)
    }
}

impl Machine for X86_64 {
    fn allocatable(&self) -> PerClass<RegSet> {
        // The 16 general registers are numbered first, and the 16 vector registers follow.
        let general = RegSet::first(16);
        PerClass {
            integer: general - RegSet::of(RSP),
            float: RegSet::first(32) - general,
        }
    }

    // The upper eight of each kind need a REX prefix.
    fn compact_registers(&self) -> RegSet {
        RegSet::first(8) | (RegSet::first(24) - RegSet::first(16))
    }

    fn swaps_comparison(&self, comparison: Op) -> bool {
        // Unordered operands set the flags of both "less" and "equal". So one condition code can
        // test "ordered and greater" or "unordered or less", but not their mirror images.
        matches!(comparison, FOLt | FOLe | FUGt | FUGe)
    }

    fn accepts_immediate(&self, op: Op, ty: Type, immediate: i64) -> bool {
        match op {
            // The encoder puts a float constant in the pool.
            _ if ty.is_float() => true,
            UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem => false,
            _ => fits_immediate(ty, immediate),
        }
    }

    fn stores_immediate(&self, ty: Type, immediate: i64) -> bool {
        !ty.is_float() && fits_immediate(ty, immediate)
    }

    fn accepts_memory(&self, op: Op, ty: Type) -> bool {
        match op {
            FAdd | FSub | FMul | FDiv => true,
            SExt => is_operand_size(ty),
            Add | Sub | Mul | And | Or | Xor => is_word(ty),
            _ => op.is_comparison(),
        }
    }

    fn address_limits(&self) -> AddressLimits {
        // A displacement has 32 bits, and an index is scaled by 1, 2, 4 or 8.
        AddressLimits {
            max_offset: 1 << 24,
            max_index_shift: 3,
        }
    }

    fn accepts_address(&self, address: &Address) -> bool {
        // A symbol is addressed relative to the instruction pointer, which allows no index.
        let is_relative = matches!(address.base, Base::Symbol(_));
        !is_relative || address.index.is_none()
    }

    fn rematerialises_vectors(&self) -> bool {
        true
    }

    fn updates_memory(&self, op: Op, ty: Type) -> bool {
        matches!(op, Add | Sub | And | Or | Xor) && is_operand_size(ty)
    }

    fn zeroes_upper_bits(&self, opcode: Opcode, result: Type) -> bool {
        match opcode {
            _ if result.is_float() => false,
            // The encoder uses `movzx` for these, or writes the whole register.
            Opcode::Load | Opcode::Simple(Simple::Constant) | Opcode::Compute(ZExt) => true,
            Opcode::Compute(op) if op.is_comparison() => true,
            // Writing a 32-bit register clears the upper half of the 64-bit one.
            Opcode::Compute(_) | Opcode::Select(_) | Opcode::Simple(Simple::Address) => {
                result == Type::I32
            }
            _ => false,
        }
    }

    fn constrain(&self, opcode: Opcode, ty: Type, operands: &mut OperandList) {
        constraints::constrain(opcode, ty, operands);
    }

    fn callee_registers(&self) -> &'static [Reg] {
        const { &[r(11), r(10)] }
    }

    fn float_count_register(&self) -> Option<Reg> {
        Some(RAX)
    }
}
