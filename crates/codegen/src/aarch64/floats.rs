//! Encodes scalar floating-point instructions.

use ir_core::Op::{self, *};
use ir_core::Type;
use ir_core::allocated::Operand;
use ir_core::target::Reg;

use super::emit::{Emitter, register};
use super::words::{Size, with};

// Opcodes at single precision, and with a 32-bit integer if they have one.
const FMOV: u32 = 0x1e20_4000;
const FMOV_IMMEDIATE: u32 = 0x1e20_1000;
const FCMP: u32 = 0x1e20_2000;
const FCMP_ZERO: u32 = 0x1e20_2008;
const FCSEL: u32 = 0x1e20_0c00;

// These write all 16 bytes.
const ORR_VECTOR: u32 = 0x4ea0_1c00;
const MOVI_ZERO: u32 = 0x6f00_e400;

/// The `ftype` field.
fn precision(ty: Type) -> u32 {
    u32::from(ty != Type::F32) << 22
}

/// The eight bits for a number that has four bits of fraction and an exponent from -3 to 4.
fn short_form(ty: Type, bits: u64) -> Option<u32> {
    let (fraction_bits, bias) = if ty == Type::F32 {
        (23, 127)
    } else {
        (52, 1023)
    };
    let (sign, exponent) = (
        bits >> (ty.bits() - 1),
        (bits & ty.mask() >> 1) >> fraction_bits,
    );
    let fits =
        bits.trailing_zeros() >= fraction_bits - 4 && (bias - 3..=bias + 4).contains(&exponent);
    fits.then_some((sign << 7 | bits >> (fraction_bits - 4) & 0x7f) as u32)
}

impl Emitter<'_, '_> {
    pub(super) fn float_move(&mut self, ty: Type, to: Reg, from: Reg) {
        let is_whole = ty == Type::F128;
        self.emit(if is_whole {
            with(ORR_VECTOR, [to, from, from])
        } else {
            with(FMOV | precision(ty), [to, from])
        });
    }

    /// A constant has at most 64 bits, and writing those clears the rest of the register.
    pub(super) fn float_constant(&mut self, ty: Type, to: Reg, bits: u64) {
        let ty = if ty == Type::F128 { Type::F64 } else { ty };
        match short_form(ty, bits) {
            _ if bits == 0 => self.emit(with(MOVI_ZERO, [to])),
            Some(short) => self.emit(with(FMOV_IMMEDIATE | precision(ty) | short << 13, [to])),
            None => {
                let from = self.source(Size::of(ty), Operand::Immediate(bits as i64));
                self.float_unary(Bitcast, ty.as_int(), ty, to, from);
            }
        }
    }

    pub(super) fn float_compare(&mut self, ty: Type, a: Reg, b: Operand) {
        let unused = Reg::number(0);
        self.emit(match b {
            Operand::Immediate(0) => with(FCMP_ZERO | precision(ty), [unused, a]),
            _ => with(FCMP | precision(ty), [unused, a, register(b)]),
        });
    }

    pub(super) fn float_select(&mut self, ty: Type, condition: u32, registers: [Reg; 3]) {
        self.emit(with(FCSEL | precision(ty) | condition << 12, registers));
    }

    pub(super) fn float_binary(&mut self, op: Op, ty: Type, registers: [Reg; 3]) {
        let opcode = match op {
            FMul => 0x1e20_0800,
            FDiv => 0x1e20_1800,
            FAdd => 0x1e20_2800,
            FSub => 0x1e20_3800,
            _ => unreachable!("`{op}` is no instruction"),
        };
        self.emit(with(opcode | precision(ty), registers));
    }

    pub(super) fn float_unary(&mut self, op: Op, ty: Type, result_type: Type, to: Reg, from: Reg) {
        let (float, other) = if ty.is_float() {
            (ty, result_type)
        } else {
            (result_type, ty)
        };
        let size = if other.is_float() {
            0
        } else {
            Size::of(other).field()
        };
        let opcode = match op {
            FAbs => 0x1e20_c000,
            FNeg => 0x1e21_4000,
            FSqrt => 0x1e21_c000,
            FConvert => 0x1e22_4000 | precision(result_type) >> 7,
            SIntToFloat => 0x1e22_0000,
            UIntToFloat => 0x1e23_0000,
            FloatToSInt => 0x1e38_0000,
            FloatToUInt => 0x1e39_0000,
            Bitcast if ty.is_float() => 0x1e26_0000,
            Bitcast => 0x1e27_0000,
            _ => unreachable!("`{op}` is no instruction"),
        };
        self.emit(with(opcode | precision(float) | size, [to, from]));
    }
}
