//! Encodes integer arithmetic.
//!
//! Invariant: an operation that takes several instructions writes its result only in the last.

use ir_core::Op::{self, *};
use ir_core::Type;
use ir_core::allocated::Operand;
use ir_core::target::Reg;

use super::emit::{Emitter, TEMP};
use super::words::{self, *};

impl Emitter<'_, '_> {
    /// Emits a three-register instruction, or its immediate form if that can hold `b`.
    pub(super) fn emit_with_operand(
        &mut self,
        opcode: u32,
        size: Size,
        to: Reg,
        a: Reg,
        b: Operand,
    ) {
        if let Operand::Immediate(immediate) = b
            && let Some(word) = immediate_form(opcode, size, to, a, immediate)
        {
            self.emit(word);
            return;
        }
        let b = self.in_register(size, b);
        self.emit_sized(opcode, size, [to, a, b]);
    }

    /// Emits `to = a op b`.
    pub(super) fn integer_binary(&mut self, op: Op, size: Size, to: Reg, a: Reg, b: Operand) {
        match (op, b) {
            (Add, Operand::Immediate(number)) => self.add_constant(size, to, a, number),
            (Sub, Operand::Immediate(number)) => {
                self.add_constant(size, to, a, number.wrapping_neg());
            }
            (Shl | LShr | AShr | RotateLeft, Operand::Immediate(count)) => {
                self.shift_by_constant(op, size, to, a, count as u32 % size.bits());
            }
            (Add, _) => self.emit_with_operand(ADD, size, to, a, b),
            (Sub, _) => self.emit_with_operand(SUB, size, to, a, b),
            (And, _) => self.emit_with_operand(AND, size, to, a, b),
            (Or, _) => self.emit_with_operand(ORR, size, to, a, b),
            (Xor, _) => self.emit_with_operand(EOR, size, to, a, b),
            (Shl, _) => self.emit_with_operand(LSLV, size, to, a, b),
            (LShr, _) => self.emit_with_operand(LSRV, size, to, a, b),
            (AShr, _) => self.emit_with_operand(ASRV, size, to, a, b),
            (UDiv, _) => self.emit_with_operand(UDIV, size, to, a, b),
            (SDiv, _) => self.emit_with_operand(SDIV, size, to, a, b),
            (URem, _) => self.remainder(UDIV, size, to, a, b),
            (SRem, _) => self.remainder(SDIV, size, to, a, b),
            (UMulHigh | SMulHigh, _) => self.multiply_high(op.is_signed(), size, to, a, b),
            (Mul, _) => {
                let b = self.in_register(size, b);
                self.emit_sized(MADD, size, [to, a, b, ZERO]);
            }
            // The machine only rotates right, so the count is negated.
            (RotateLeft, _) => {
                self.emit_with_operand(SUB, size, TEMP, ZERO, b);
                self.emit_sized(RORV, size, [to, a, TEMP]);
            }
            _ => unreachable!("no instruction does `{op}`"),
        }
    }

    /// Emits `to = a - a / b * b`, with the given opcode for the division.
    fn remainder(&mut self, divide: u32, size: Size, to: Reg, a: Reg, b: Operand) {
        let b = self.in_register(size, b);
        self.emit_sized(divide, size, [TEMP, a, b]);
        // Cortex-A53 erratum 835769 forbids a memory access just before a multiply-accumulate.
        self.emit_sized(MSUB, size, [to, TEMP, b, a]);
    }

    /// Emits the upper half of a product. At 32 bits, that is taken from the whole 64-bit product.
    fn multiply_high(&mut self, is_signed: bool, size: Size, to: Reg, a: Reg, b: Operand) {
        let b = self.in_register(size, b);
        match size {
            Size::X => {
                let opcode = if is_signed { SMULH } else { UMULH };
                self.emit(with_registers(opcode, [to, a, b]));
            }
            Size::W => {
                let opcode = if is_signed { SMULL } else { UMULL };
                self.emit(with_registers(opcode, [TEMP, a, b]));
                self.shift_by_constant(LShr, Size::X, to, TEMP, size.bits());
            }
        }
    }

    /// Shifts or rotates by a count below the size. The shifts are aliases of bitfield moves.
    fn shift_by_constant(&mut self, op: Op, size: Size, to: Reg, from: Reg, count: u32) {
        let top_bit = size.bits() - 1;
        let right_count = (size.bits() - count) % size.bits();
        let word = match op {
            Shl => bitfield(UBFM, size, to, from, right_count, top_bit - count),
            LShr => bitfield(UBFM, size, to, from, count, top_bit),
            AShr => bitfield(SBFM, size, to, from, count, top_bit),
            RotateLeft => words::rotate_right(size, to, from, right_count),
            _ => unreachable!("`{op}` is not a shift"),
        };
        self.emit(word);
    }

    pub(super) fn integer_unary(&mut self, op: Op, ty: Type, result: Type, to: Reg, from: Reg) {
        let size = Size::of(ty);
        let top_bit = ty.bits() - 1;
        match op {
            ZExt if ty == Type::I32 => self.mov(Size::W, to, from),
            ZExt => self.emit(bitfield(UBFM, size, to, from, 0, top_bit)),
            SExt => self.emit(bitfield(SBFM, Size::of(result), to, from, 0, top_bit)),
            SwapBytes => {
                let opcode = if size == Size::W { REV_W } else { REV_X };
                self.emit(with_registers(opcode, [to, from]));
            }
            LeadingZeros => self.emit_sized(CLZ, size, [to, from]),
            TrailingZeros => {
                self.emit_sized(RBIT, size, [TEMP, from]);
                self.emit_sized(CLZ, size, [to, TEMP]);
            }
            _ => unreachable!("no instruction does `{op}`"),
        }
    }
}

/// Whether `op` can take this constant without first building it in a register.
pub(super) fn has_immediate_form(op: Op, ty: Type, immediate: i64) -> bool {
    let fits = |opcode| immediate_form(opcode, Size::of(ty), TEMP, TEMP, immediate).is_some();
    match op {
        Shl | LShr | AShr | RotateLeft => true,
        // Two additions are still no more than building the constant.
        Add | Sub => immediate.unsigned_abs() < (IMM12_LIMIT * IMM12_LIMIT) as u64,
        And | Or => fits(AND),
        Xor => fits(EOR),
        // A bit test asks as `Ne`.
        Ne if fits(ANDS) => true,
        _ => op.is_comparison() && fits(SUBS),
    }
}

/// The single instruction that does `opcode` with an immediate, if there is one.
fn immediate_form(opcode: u32, size: Size, to: Reg, from: Reg, immediate: i64) -> Option<u32> {
    match opcode {
        SUBS => subs_immediate(size, to, from, immediate),
        // This is `mvn`. A logical immediate cannot be all ones.
        EOR if immediate == -1 => Some(with_registers(ORN | size.sf(), [to, ZERO, from])),
        AND | ORR | EOR | ANDS => logical_immediate(opcode, size, to, from, immediate as u64),
        _ => None,
    }
}
