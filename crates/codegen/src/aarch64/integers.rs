//! Encodes integer arithmetic and comparisons.

use ir_core::Op::{self, *};
use ir_core::Type;
use ir_core::allocated::Operand;
use ir_core::target::Reg;

use super::emit::{Emitter, PARTIAL, register};
use super::words::{self, *};
use crate::assemble::Jump;

/// The condition codes in the machine's own order, in which each is the opposite of its neighbour.
#[rustfmt::skip]
const CONDITIONS: [&[Op]; 14] = [
    &[Eq, FOEq], &[Ne, FUNe, And],
    &[UGe], &[ULt],
    &[FOLt], &[FUGe],
    &[FUnordered], &[FOrdered],
    &[UGt, FUGt], &[ULe, FOLe],
    &[SGe, FOGe], &[SLt, FULt],
    &[SGt, FOGt], &[SLe, FULe],
];

impl Emitter<'_, '_> {
    /// Sets the flags, and returns the condition code that holds if the condition does.
    pub(super) fn compare(&mut self, op: Op, ty: Type, a: Operand, b: Operand) -> u32 {
        if ty.is_float() {
            self.float_compare(ty, register(a), b);
        } else {
            self.with_operand(
                if op == And { ANDS } else { SUBS },
                Size::of(ty),
                ZERO,
                register(a),
                b,
            );
        }
        CONDITIONS
            .iter()
            .position(|ops| ops.contains(&op))
            .expect("legalisation leaves conditions of one code") as u32
    }

    /// A test for zero, or of one bit, is part of the jump.
    pub(super) fn branch(&mut self, op: Op, ty: Type, a: Operand, b: Operand) -> Jump {
        let (value, sign) = (register(a), ty.bits() - 1);
        Jump::If(match (op, b) {
            (Eq | Ne, Operand::Immediate(0)) => Test::is_zero(Size::of(ty), value).code(op == Ne),
            (SGe | SLt, Operand::Immediate(0)) => Test::is_clear(value, sign).code(op == SLt),
            (SGt | SLe, Operand::Immediate(-1)) => Test::is_clear(value, sign).code(op == SLe),
            (And, Operand::Immediate(mask)) if (mask as u64 & ty.mask()).is_power_of_two() => {
                Test::is_clear(value, mask.trailing_zeros()).code(true)
            }
            _ => Test::flags(self.compare(op, ty, a, b)).code(false),
        })
    }

    /// An instruction of three registers, in its immediate form if it has one that serves.
    fn with_operand(&mut self, opcode: u32, size: Size, to: Reg, a: Reg, b: Operand) {
        let short = match (opcode, b) {
            (SUBS, Operand::Immediate(number)) => {
                add_immediate(size, true, to, a, number.wrapping_neg())
            }
            (EOR, Operand::Immediate(-1)) => Some(with(ORN | size.field(), [to, ZERO, a])),
            (AND | ORR | EOR | ANDS, Operand::Immediate(bits)) => {
                logical_immediate(opcode, size, to, a, bits as u64)
            }
            _ => None,
        };
        let word =
            short.unwrap_or_else(|| with(opcode | size.field(), [to, a, self.source(size, b)]));
        self.emit(word);
    }

    pub(super) fn integer_binary(&mut self, op: Op, size: Size, to: Reg, a: Reg, b: Operand) {
        let divide = if op.is_signed() { SDIV } else { UDIV };
        match (op, b) {
            (Add, Operand::Immediate(number)) => self.add_constant(size, to, a, number),
            (Sub, Operand::Immediate(number)) => {
                self.add_constant(size, to, a, number.wrapping_neg())
            }
            (Shl | LShr | AShr | RotateLeft, Operand::Immediate(count)) => {
                self.shift(op, size, to, a, count as u32 % size.bits())
            }
            (Add, _) => self.with_operand(ADD, size, to, a, b),
            (Sub, _) => self.with_operand(SUB, size, to, a, b),
            (And, _) => self.with_operand(AND, size, to, a, b),
            (Or, _) => self.with_operand(ORR, size, to, a, b),
            (Xor, _) => self.with_operand(EOR, size, to, a, b),
            (Shl, _) => self.with_operand(LSLV, size, to, a, b),
            (LShr, _) => self.with_operand(LSRV, size, to, a, b),
            (AShr, _) => self.with_operand(ASRV, size, to, a, b),
            (RotateLeft, _) => {
                self.with_operand(SUB, size, PARTIAL, ZERO, b);
                self.sized(RORV, size, [to, a, PARTIAL]);
            }
            (Mul, _) => {
                let b = self.source(size, b);
                self.sized(MADD, size, [to, a, b, ZERO]);
            }
            (UMulHigh | SMulHigh, _) => {
                let b = self.source(size, b);
                if size == Size::X {
                    return self.emit(with(if op.is_signed() { SMULH } else { UMULH }, [to, a, b]));
                }
                self.emit(with(
                    if op.is_signed() { SMULL } else { UMULL },
                    [PARTIAL, a, b],
                ));
                self.shift(LShr, Size::X, to, PARTIAL, 32);
            }
            (UDiv | SDiv, _) => self.with_operand(divide, size, to, a, b),
            (URem | SRem, _) => {
                let b = self.source(size, b);
                self.sized(divide, size, [PARTIAL, a, b]);
                self.sized(MSUB, size, [to, PARTIAL, b, a]);
            }
            _ => unreachable!("`{op}` is no instruction"),
        }
    }

    fn shift(&mut self, op: Op, size: Size, to: Reg, from: Reg, count: u32) {
        let (top, rightwards) = (size.bits() - 1, (size.bits() - count) % size.bits());
        self.emit(match op {
            Shl => bitfield(false, size, to, from, rightwards, top - count),
            RotateLeft => words::rotate_right(size, to, from, rightwards),
            _ => bitfield(op == AShr, size, to, from, count, top),
        });
    }

    pub(super) fn integer_unary(
        &mut self,
        op: Op,
        ty: Type,
        result_type: Type,
        to: Reg,
        operand: Operand,
    ) {
        let (size, result_size) = (Size::of(ty), Size::of(result_type));
        if let Operand::Memory(address) = operand {
            return self.transfer(
                Transfer::load_signed(ty, result_size),
                Operand::Register(to),
                address,
            );
        }
        let from = register(operand);
        match op {
            ZExt if ty == Type::I32 => self.sized(ORR, size, [to, ZERO, from]),
            ZExt => self.emit(bitfield(false, size, to, from, 0, ty.bits() - 1)),
            SExt => self.emit(bitfield(true, result_size, to, from, 0, ty.bits() - 1)),
            SwapBytes => self.emit(with(
                if size == Size::W { REV_W } else { REV_X },
                [to, from],
            )),
            LeadingZeros => self.sized(CLZ, size, [to, from]),
            TrailingZeros => {
                self.sized(RBIT, size, [PARTIAL, from]);
                self.sized(CLZ, size, [to, PARTIAL]);
            }
            _ => unreachable!("`{op}` is no instruction"),
        }
    }
}
