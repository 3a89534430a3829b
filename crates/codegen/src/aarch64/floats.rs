//! Encodes scalar floating-point instructions. The names of opcodes and fields are the Arm
//! manual's.

use ir_core::Op::{self, *};
use ir_core::Type;
use ir_core::allocated::Operand;
use ir_core::ssa::Math;
use ir_core::target::Reg;

use super::emit::{Emitter, register};
use super::words::{ConditionCode, Size, fmov_immediate, with_registers};

// These opcodes are at single precision, and `ftype` widens them.
const FMOV: u32 = 0x1e20_4000;
const FMOV_IMMEDIATE: u32 = 0x1e20_1000;
const FCMP: u32 = 0x1e20_2000;
const FCMP_ZERO: u32 = 0x1e20_2008;
const FCSEL: u32 = 0x1e20_0c00;
const FMUL: u32 = 0x1e20_0800;
const FDIV: u32 = 0x1e20_1800;
const FADD: u32 = 0x1e20_2800;
const FSUB: u32 = 0x1e20_3800;
const FABS: u32 = 0x1e20_c000;
const FNEG: u32 = 0x1e21_4000;
const FSQRT: u32 = 0x1e21_c000;
const FMAXNM: u32 = 0x1e20_6800;
const FMINNM: u32 = 0x1e20_7800;
const FMADD: u32 = 0x1f00_0000;
const FRINTN: u32 = 0x1e24_4000;
const FRINTP: u32 = 0x1e24_c000;
const FRINTM: u32 = 0x1e25_4000;
const FRINTZ: u32 = 0x1e25_c000;
const FRINTA: u32 = 0x1e26_4000;
const FRINTX: u32 = 0x1e27_4000;
const FRINTI: u32 = 0x1e27_c000;
const FCVT_TO_SINGLE: u32 = 0x1e22_4000;
const FCVT_TO_DOUBLE: u32 = 0x1e22_c000;

// These also have a 32-bit integer operand, which `Size::sf` widens.
const SCVTF: u32 = 0x1e22_0000;
const UCVTF: u32 = 0x1e23_0000;
const FCVTZS: u32 = 0x1e38_0000;
const FCVTZU: u32 = 0x1e39_0000;
const FMOV_TO_GENERAL: u32 = 0x1e26_0000;
const FMOV_FROM_GENERAL: u32 = 0x1e27_0000;

// These write all 16 bytes of a register.
const ORR_VECTOR: u32 = 0x4ea0_1c00;
const MOVI_ZERO: u32 = 0x6f00_e400;

/// The field that chooses single or double precision.
fn ftype(ty: Type) -> u32 {
    u32::from(ty != Type::F32) << 22
}

impl Emitter<'_, '_> {
    pub(super) fn float_move(&mut self, ty: Type, to: Reg, from: Reg) {
        if ty == Type::F128 {
            self.emit(with_registers(ORR_VECTOR, [to, from, from]));
        } else {
            self.emit(with_registers(FMOV | ftype(ty), [to, from]));
        }
    }

    pub(super) fn float_constant(&mut self, ty: Type, to: Reg, bits: u64) {
        // A constant has at most 64 bits, and writing those clears the rest of the register.
        let ty = if ty == Type::F128 { Type::F64 } else { ty };
        if bits == 0 {
            self.emit(with_registers(MOVI_ZERO, [to]));
        } else if let Some(imm8) = fmov_immediate(ty, bits) {
            let opcode = FMOV_IMMEDIATE | ftype(ty) | (imm8 << 13);
            self.emit(with_registers(opcode, [to]));
        } else {
            let from = self.in_register(Size::of(ty), Operand::Immediate(bits as i64));
            self.float_unary(Bitcast, ty.as_int(), ty, to, from);
        }
    }

    pub(super) fn float_compare(&mut self, ty: Type, a: Reg, b: Operand) {
        // `fcmp` has no result, and keeps part of its opcode in that field.
        let no_result = Reg::number(0);
        let word = match b {
            Operand::Immediate(0) => with_registers(FCMP_ZERO, [no_result, a]),
            _ => with_registers(FCMP, [no_result, a, register(b)]),
        };
        self.emit(word | ftype(ty));
    }

    pub(super) fn float_select(&mut self, ty: Type, condition: ConditionCode, registers: [Reg; 3]) {
        let opcode = FCSEL | ftype(ty) | condition.select_field();
        self.emit(with_registers(opcode, registers));
    }

    /// Emits an arithmetic operation. The registers are the result and the two inputs.
    pub(super) fn float_binary(&mut self, op: Op, ty: Type, registers: [Reg; 3]) {
        let opcode = match op {
            FMul => FMUL,
            FDiv => FDIV,
            FAdd => FADD,
            FSub => FSUB,
            _ => unreachable!("no instruction does `{op}`"),
        };
        self.emit(with_registers(opcode | ftype(ty), registers));
    }

    /// Emits a math instruction. The operands are its result and its inputs.
    pub(super) fn math(&mut self, math: Math, ty: Type, operands: &[Operand]) {
        let opcode = match math {
            Math::Floor => FRINTM,
            Math::Ceil => FRINTP,
            Math::Trunc => FRINTZ,
            Math::Round => FRINTA,
            Math::RoundEven => FRINTN,
            Math::Rint => FRINTX,
            Math::NearbyInt => FRINTI,
            Math::Min => FMINNM,
            Math::Max => FMAXNM,
            Math::Fma => FMADD,
            Math::Lrint => unreachable!("no instruction does `{math}`"),
        };
        // The opcode has the bits of the fields that the instruction does not use.
        let field = |index| {
            operands
                .get(index)
                .map_or(Reg::number(0), |&it| register(it))
        };
        self.emit(with_registers(opcode | ftype(ty), [0, 1, 2, 3].map(field)));
    }

    /// Emits an operation from `ty` to `result_type`, at least one of which is a float.
    pub(super) fn float_unary(&mut self, op: Op, ty: Type, result_type: Type, to: Reg, from: Reg) {
        let opcode = match op {
            FAbs => FABS,
            FNeg => FNEG,
            FSqrt => FSQRT,
            FConvert if result_type == Type::F32 => FCVT_TO_SINGLE,
            FConvert => FCVT_TO_DOUBLE,
            SIntToFloat => SCVTF,
            UIntToFloat => UCVTF,
            FloatToSInt => FCVTZS,
            FloatToUInt => FCVTZU,
            Bitcast if ty.is_float() => FMOV_TO_GENERAL,
            Bitcast => FMOV_FROM_GENERAL,
            _ => unreachable!("no instruction does `{op}`"),
        };
        let size_fields = if !ty.is_float() {
            ftype(result_type) | Size::of(ty).sf()
        } else if !result_type.is_float() {
            ftype(ty) | Size::of(result_type).sf()
        } else {
            ftype(ty)
        };
        self.emit(with_registers(opcode | size_fields, [to, from]));
    }
}
