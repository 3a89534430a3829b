//! Baseline AArch64: ARMv8.0 with floating point, and no later extension.
//!
//! `x16` and `x17` are never allocated. With them the encoder takes any immediate and any address, in as
//! few instructions as it can, which it could not know before the frame is laid out.

mod control;
mod emit;
mod floats;
mod integers;
mod memory;
mod threads;
mod varargs;
mod words;

use ir_core::Op::{self, *};
use ir_core::allocated::{Address, Opcode};
use ir_core::ssa::{Atomic, Builder, Function};
use ir_core::target::aarch64::{v, x};
use ir_core::target::{Reg, RegSet, Target};
use ir_core::{Error, Type, ValueId};

use crate::assemble::{Encoder, Jump};
use crate::legalise::{BlockMoves, Legality, pass_on_stack};
use crate::machine::{Constrained, Machine};

pub(crate) struct Aarch64;

fn is_word(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::I64)
}

impl Legality for Aarch64 {
    fn supports(&self, op: Op, result: Type, operand: Type) -> bool {
        match op {
            Add | Sub | Mul | And | Or | Xor | Trunc | ZExt | SExt | Bitcast => true,
            FAdd | FSub | FMul | FDiv | FNeg | FAbs | FSqrt | FConvert => true,
            // At 32 bits the machine reads five bits of the count.
            Shl => operand.bits() >= 5,
            LShr | AShr | RotateLeft | UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem => {
                is_word(operand)
            }
            LeadingZeros | TrailingZeros | SwapBytes | SIntToFloat | UIntToFloat => {
                is_word(operand)
            }
            Eq | Ne | ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe => is_word(operand),
            FOGt | FOGe | FOLt | FOLe | FULt | FULe | FUGt | FUGe | FOEq | FUNe | FOrdered
            | FUnordered => true,
            // No one condition code stands for these.
            FUEq | FONe => false,
            Select => result != Type::F128,
            FloatToSInt | FloatToUInt => is_word(result),
            Copy | Concat | CountOnes | Read => false,
        }
    }

    fn has_atomic(&self, atomic: Atomic, ty: Option<Type>) -> bool {
        matches!(
            atomic,
            Atomic::Exchange | Atomic::Add | Atomic::CompareExchange | Atomic::Fence
        ) && !ty.is_some_and(Type::is_float)
    }

    fn stack_guard_offset(&self) -> Option<i64> {
        None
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

impl Machine for Aarch64 {
    fn allocatable(&self) -> [RegSet; 2] {
        // `x18` belongs to the platform, and `x29` always leads to a frame record.
        [
            (0..16).chain(19..29).map(x).collect(),
            (0..32).map(v).collect(),
        ]
    }

    fn mirrors(&self, _: Op) -> bool {
        false
    }

    fn accepts_immediate(&self, op: Option<Op>, ty: Type, immediate: i64) -> bool {
        if ty.is_float() {
            immediate == 0 && op.is_some_and(Op::is_comparison)
        } else {
            ty.bits() <= 64
        }
    }

    fn accepts_memory(&self, op: Op, ty: Type) -> bool {
        op == SExt && matches!(ty, Type::I8 | Type::I16 | Type::I32)
    }

    fn accepts_address(&self, _: &Address) -> bool {
        true
    }

    fn updates_memory(&self, _: Op, _: Type) -> bool {
        false
    }

    fn constrain(&self, _: Opcode, _: Type, _: &mut Constrained) {}

    fn callee_registers(&self) -> &'static [Reg] {
        const { &[x(9), x(10)] }
    }

    fn float_count_register(&self) -> Option<Reg> {
        None
    }

    fn code_align(&self) -> u32 {
        4
    }

    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(emit::State::default())
    }

    fn jump_size(&self, jump: Jump, distance: i64) -> u32 {
        match jump {
            Jump::If(code) if words::Test::from(code).branch(distance).is_none() => 8,
            _ => 4,
        }
    }

    fn encode_jump(&self, jump: Jump, distance: i64, size: u32, bytes: &mut Vec<u8>) {
        let near = |code, distance| {
            words::Test::from(code)
                .branch(distance)
                .expect("its size was chosen to reach")
        };
        let words: &[u32] = match jump {
            Jump::Always => &[words::branch(distance)],
            Jump::If(code) if size == 4 => &[near(code, distance)],
            // The opposite test skips a jump that reaches further.
            Jump::If(code) => &[near(code ^ 1, 8), words::branch(distance - 4)],
        };
        bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }

    fn encode_padding(&self, size: u32, bytes: &mut Vec<u8>) {
        bytes.extend(words::NOP.to_le_bytes().iter().cycle().take(size as usize));
    }
}
