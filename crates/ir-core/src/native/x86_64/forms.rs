//! The kinds of operand that x86-64's instructions have, and the commonest lists of them.

use super::encoding::field;
use crate::Type;
use crate::native::{Kind, Native, NativeEffect, NativeOperand, Placement};
use crate::target::Reg;
use crate::target::x86_64::xmm;

/// A vector register in ModRM's `reg` field.
pub(super) const X: NativeOperand = NativeOperand::new(Kind::Vector, field::REG);
/// A vector register in ModRM's `rm` field. With memory there, the opcode means something else.
pub(super) const X_RM: NativeOperand = NativeOperand::new(Kind::Vector, field::RM);
/// A vector register, or 16 aligned bytes of memory.
pub(super) const X_M128: NativeOperand = X_RM.placed(Placement::AlignedMemory);
/// A vector register, or memory that need not be aligned.
pub(super) const X_M: NativeOperand = X_RM.placed(Placement::Memory);
pub(super) const X_VVVV: NativeOperand = NativeOperand::new(Kind::Vector, field::VVVV);
pub(super) const XMM0: NativeOperand = implicit(Kind::Vector, Placement::Fixed(xmm(0)));
/// The vector in the register of the result.
pub(super) const TIED: NativeOperand = implicit(Kind::Vector, Placement::Tied);

pub(super) const R32: NativeOperand = NativeOperand::new(Kind::Scalar(Type::I32), field::REG);
pub(super) const R64: NativeOperand = NativeOperand::new(Kind::Scalar(Type::I64), field::REG);
pub(super) const R32_VVVV: NativeOperand = NativeOperand::new(R32.kind, field::VVVV);
pub(super) const R64_VVVV: NativeOperand = NativeOperand::new(R64.kind, field::VVVV);
pub(super) const R32_TIED: NativeOperand = implicit(R32.kind, Placement::Tied);
pub(super) const R64_TIED: NativeOperand = implicit(R64.kind, Placement::Tied);
pub(super) const R16_RM: NativeOperand = NativeOperand::new(Kind::Scalar(Type::I16), field::RM);
pub(super) const R32_RM: NativeOperand = NativeOperand::new(R32.kind, field::RM);
pub(super) const R64_RM: NativeOperand = NativeOperand::new(R64.kind, field::RM);
pub(super) const R8_M: NativeOperand =
    NativeOperand::new(Kind::Scalar(Type::I8), field::RM).placed(Placement::Memory);
pub(super) const R16_M: NativeOperand = R16_RM.placed(Placement::Memory);
pub(super) const R32_M: NativeOperand = R32_RM.placed(Placement::Memory);
pub(super) const R64_M: NativeOperand = R64_RM.placed(Placement::Memory);
pub(super) const NARROW: NativeOperand = NativeOperand::new(Kind::Narrow, field::REG);
pub(super) const NARROW_RM: NativeOperand = NativeOperand::new(Kind::Narrow, field::RM);

pub(super) const MEMORY: NativeOperand = NativeOperand::new(Kind::Address, field::RM);
pub(super) const IMM8: NativeOperand = NativeOperand::new(Kind::Immediate(255), field::IMMEDIATE);

// The conditions that a `setcc` makes into a result.
pub(super) const OVERFLOW: NativeOperand = condition(0);
pub(super) const CARRY: NativeOperand = condition(2);
pub(super) const ZERO: NativeOperand = condition(4);
/// Neither the carry flag nor the zero flag is set.
pub(super) const ABOVE: NativeOperand = condition(7);
pub(super) const SIGN: NativeOperand = condition(8);

const fn condition(code: u8) -> NativeOperand {
    NativeOperand::new(Kind::Scalar(Type::BOOL), field::CONDITION + code)
}

const fn implicit(kind: Kind, placement: Placement) -> NativeOperand {
    NativeOperand::new(kind, field::IMPLICIT).placed(placement)
}

pub(super) const fn fixed(ty: Type, register: Reg) -> NativeOperand {
    implicit(Kind::Scalar(ty), Placement::Fixed(register))
}

/// `xmm = f(xmm/m128)`.
pub(super) const fn unary(name: &'static str, encoding: u32) -> Native {
    Native::new(name, &[X], &[X_M128], encoding)
}

/// `xmm = f(xmm/m)`, which reads at most the low half of its operand.
pub(super) const fn widening(name: &'static str, encoding: u32) -> Native {
    Native::new(name, &[X], &[X_M], encoding)
}

/// `xmm = f(xmm/m128, imm8)`.
pub(super) const fn unary_imm(name: &'static str, encoding: u32) -> Native {
    Native::new(name, &[X], &[X_M128, IMM8], encoding)
}

/// `xmm = f(xmm, xmm/m128)`, in place.
pub(super) const fn binary(name: &'static str, encoding: u32) -> Native {
    Native::new(name, &[X], &[TIED, X_M128], encoding)
}

/// A [`binary`] instruction whose operands may be swapped.
pub(super) const fn symmetric(name: &'static str, encoding: u32) -> Native {
    binary(name, encoding).commutative()
}

/// `xmm = f(xmm, xmm/m128, imm8)`, in place.
pub(super) const fn binary_imm(name: &'static str, encoding: u32) -> Native {
    Native::new(name, &[X], &[TIED, X_M128, IMM8], encoding)
}

/// `xmm = f(xmm, xmm/m128, xmm0)`, in place.
pub(super) const fn ternary(name: &'static str, encoding: u32) -> Native {
    Native::new(name, &[X], &[TIED, X_M128, XMM0], encoding)
}

/// `xmm = f(xmm, xmm/m)`, which changes only the lowest lane.
pub(super) const fn lowest(name: &'static str, encoding: u32) -> Native {
    Native::new(name, &[X], &[TIED, X_M], encoding)
}

/// `xmm = f(xmm, xmm/m, imm8)`, which changes only the lowest lane.
pub(super) const fn lowest_imm(name: &'static str, encoding: u32) -> Native {
    Native::new(name, &[X], &[TIED, X_M, IMM8], encoding)
}

/// `xmm = f(xmm, imm8)`, in place.
pub(super) const fn shift_imm(name: &'static str, encoding: u32) -> Native {
    Native::new(name, &[X_RM], &[TIED, IMM8], encoding)
}

/// `xmm = f(xmm, xmm/m128)` with a VEX prefix, which overwrites neither operand.
pub(super) const fn three_operand(name: &'static str, encoding: u32) -> Native {
    Native::new(name, &[X], &[X_VVVV, X_M], encoding)
}

/// `xmm = f(xmm, xmm, xmm/m128)` with a VEX prefix, in place.
pub(super) const fn fused(name: &'static str, encoding: u32) -> Native {
    Native::new(name, &[X], &[TIED, X_VVVV, X_M], encoding)
}

/// An instruction that is never moved or removed.
pub(super) const fn ordered(
    name: &'static str,
    results: &'static [NativeOperand],
    args: &'static [NativeOperand],
    encoding: u32,
) -> Native {
    Native::new(name, results, args, encoding).with_effect(NativeEffect::Ordered)
}

/// An instruction that writes memory.
pub(super) const fn store(
    name: &'static str,
    args: &'static [NativeOperand],
    encoding: u32,
) -> Native {
    Native::new(name, &[], args, encoding).with_effect(NativeEffect::Store)
}
