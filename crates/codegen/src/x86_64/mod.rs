//! Baseline x86-64: SSE2, and no later extension.

mod constraints;
mod control;
mod emit;
mod floats;
mod integers;
mod threads;
mod varargs;

use ir_core::Op::{self, *};
use ir_core::allocated::{Address, Base, Opcode};
use ir_core::ssa::{Atomic, Builder, Function};
use ir_core::target::x86_64::{RAX, RSP, r};
use ir_core::target::{Reg, RegSet, Target};
use ir_core::{Error, Type, ValueId};

use crate::assemble::{Encoder, Jump};
use crate::legalise::{BlockMoves, Legality, pass_on_stack};
use crate::machine::{Constrained, Machine};

pub(crate) struct X86_64;

fn is_word(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::I64)
}

/// Whether instructions come in this size.
fn is_native(ty: Type) -> bool {
    matches!(ty, Type::I8 | Type::I16) || is_word(ty)
}

impl Legality for X86_64 {
    fn supports(&self, op: Op, result: Type, operand: Type) -> bool {
        match op {
            Add | Sub | Mul | And | Or | Xor | Trunc | ZExt | SExt | Bitcast => true,
            FAdd | FSub | FMul | FDiv | FNeg | FAbs | FSqrt | FConvert => true,
            // The machine reads up to six bits of the count.
            Shl => operand.bits() >= 6,
            LShr | AShr | UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem => is_word(operand),
            LeadingZeros | TrailingZeros | SwapBytes | SIntToFloat => is_word(operand),
            RotateLeft | Eq | Ne | ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe => {
                is_native(operand)
            }
            FOGt | FOGe | FOLt | FOLe | FULt | FULe | FUGt | FUGe | FUEq | FONe | FOrdered
            | FUnordered => true,
            // These would have to test two flags.
            FOEq | FUNe => false,
            Select => !result.is_float(),
            FloatToSInt => is_word(result),
            Copy | Concat | CountOnes | UIntToFloat | FloatToUInt | Read => false,
        }
    }

    fn has_atomic(&self, atomic: Atomic, ty: Option<Type>) -> bool {
        matches!(
            atomic,
            Atomic::Exchange | Atomic::Add | Atomic::CompareExchange | Atomic::Fence
        ) && !ty.is_some_and(Type::is_float)
    }

    fn stack_guard_offset(&self) -> Option<i64> {
        Some(0x28)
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

    fn prepare_va_list(&self, builder: &mut Builder, target: &Target) -> Vec<(ValueId, i64)> {
        varargs::prepare(builder, target)
    }
}

impl Machine for X86_64 {
    fn allocatable(&self) -> [RegSet; 2] {
        [
            RegSet::first(16) - RegSet::of(RSP),
            RegSet::first(32) - RegSet::first(16),
        ]
    }

    fn mirrors(&self, comparison: Op) -> bool {
        // Unordered operands set the flags of "less" and of "equal".
        matches!(comparison, FOLt | FOLe | FUGt | FUGe)
    }

    fn accepts_immediate(&self, op: Option<Op>, ty: Type, immediate: i64) -> bool {
        match op {
            // The encoder puts a float constant in the pool.
            Some(_) if ty.is_float() => true,
            None if ty.is_float() => false,
            Some(UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem) => false,
            _ => ty.bits() <= 64 && i32::try_from(immediate).is_ok(),
        }
    }

    fn accepts_memory(&self, op: Op, ty: Type) -> bool {
        match op {
            FAdd | FSub | FMul | FDiv => true,
            SExt => is_native(ty),
            Add | Sub | Mul | And | Or | Xor => is_word(ty),
            _ => op.is_comparison(),
        }
    }

    fn accepts_address(&self, address: &Address) -> bool {
        // A symbol is addressed from the instruction pointer, which takes no index.
        !matches!(
            address,
            Address {
                base: Base::Symbol(_),
                index: Some(_),
                ..
            }
        )
    }

    fn updates_memory(&self, op: Op, ty: Type) -> bool {
        matches!(op, Add | Sub | And | Or | Xor) && is_native(ty)
    }

    fn constrain(&self, opcode: Opcode, ty: Type, operands: &mut Constrained) {
        constraints::constrain(opcode, ty, operands);
    }

    fn callee_registers(&self) -> &'static [Reg] {
        const { &[r(11), r(10)] }
    }

    fn float_count_register(&self) -> Option<Reg> {
        Some(RAX)
    }

    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(emit::State::new())
    }

    fn jump_size(&self, jump: Jump, distance: i64) -> u32 {
        match jump {
            _ if i8::try_from(distance - 2).is_ok() => 2,
            Jump::Always => 5,
            Jump::If(_) => 6,
        }
    }

    fn encode_jump(&self, jump: Jump, distance: i64, size: u32, bytes: &mut Vec<u8>) {
        match (jump, size) {
            (Jump::Always, 2) => bytes.push(0xeb),
            (Jump::Always, _) => bytes.push(0xe9),
            (Jump::If(code), 2) => bytes.push(0x70 | code as u8),
            (Jump::If(code), _) => bytes.extend([0x0f, 0x80 | code as u8]),
        }
        let displacement = ((distance - i64::from(size)) as i32).to_le_bytes();
        bytes.extend_from_slice(&displacement[..if size == 2 { 1 } else { 4 }]);
    }

    fn encode_padding(&self, size: u32, bytes: &mut Vec<u8>) {
        let longest: &[u8] = match size {
            0 => &[],
            1..=2 => &[0x90],
            3 => &[0x0f, 0x1f, 0],
            4 => &[0x0f, 0x1f, 0x40, 0],
            5..=6 => &[0x0f, 0x1f, 0x44, 0, 0],
            7 => &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            _ => &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        };
        // Operand-size prefixes stretch it, so that it stays one instruction.
        bytes.extend(std::iter::repeat_n(0x66, size as usize - longest.len()));
        bytes.extend_from_slice(longest);
    }
}
