//! Encodes the instructions that do the work of the C library's math functions.

use iced_x86::Code::*;
use ir_core::Type;
use ir_core::allocated::Operand;
use ir_core::ssa::Math;
use ir_core::target::Reg;
use ir_core::target::x86_64::xmm;

use super::emit::{Arg, Emitter};
use super::floats::by_precision;
use super::forms::Size;

// The bits of the immediate that `roundss` and `roundsd` take.
const TO_NEAREST: i32 = 0;
const DOWNWARDS: i32 = 1;
const UPWARDS: i32 = 2;
const TOWARDS_ZERO: i32 = 3;
const CURRENT_MODE: i32 = 4;
const NEVER_INEXACT: i32 = 8;

// The parts of `vfmadd213ss` and `vfmadd213sd`.
const VEX_THREE_BYTES: u8 = 0xc4;
const VEX_MAP_0F38: u8 = 0b10;
const VEX_PREFIX_66: u8 = 0b01;
const VFMADD213_SCALAR: u8 = 0xa9;
const MODRM_REGISTERS: u8 = 0xc0;

impl Emitter<'_, '_> {
    /// Emits an instruction whose inputs have type `ty`.
    pub(super) fn math(&mut self, math: Math, ty: Type, result_type: Type, operands: &[Operand]) {
        use Operand::{Register, Result};
        match (math, operands) {
            (Math::Fma, &[Result(tied, _), _, Register(factor), Register(addend)]) => {
                self.fused_multiply_add(ty, [tied, factor, addend]);
            }
            (Math::Lrint, _) => {
                let size = Size::of(result_type);
                let single = size.pick(Cvtss2si_r32_xmmm32, Cvtss2si_r64_xmmm32);
                let double = size.pick(Cvtsd2si_r32_xmmm64, Cvtsd2si_r64_xmmm64);
                self.emit_sized(by_precision(ty, single, double), size, operands);
            }
            (_, &[result, value]) => {
                let code = by_precision(ty, Roundss_xmm_xmmm32_imm8, Roundsd_xmm_xmmm64_imm8);
                let result = self.arg(result, Size::Quad);
                let value = self.arg(value, Size::Quad);
                self.emit(
                    code,
                    &[result, value, Arg::Immediate(rounding_control(math))],
                );
            }
            _ => unreachable!("`{math}` does not take {operands:?}"),
        }
    }

    /// Emits `tied = tied * factor + addend`. It is our only instruction with a VEX prefix, so
    /// iced-x86 is built without its tables for those.
    fn fused_multiply_add(&mut self, ty: Type, registers: [Reg; 3]) {
        let number = |register: Reg| (register.as_u32() - xmm(0).as_u32()) as u8;
        let [tied, factor, addend] = registers.map(number);
        // The prefix holds its parts of the registers' numbers inverted.
        let high_bits = !((tied >> 3) << 2 | (addend >> 3)) & 0b111;
        let is_double = u8::from(ty == Type::F64);
        let bytes = [
            VEX_THREE_BYTES,
            high_bits << 5 | VEX_MAP_0F38,
            is_double << 7 | (!factor & 0b1111) << 3 | VEX_PREFIX_66,
            VFMADD213_SCALAR,
            MODRM_REGISTERS | (tied & 0b111) << 3 | (addend & 0b111),
        ];
        self.assembler.instruction(&bytes, None);
    }
}

pub(super) fn rounding_control(math: Math) -> i32 {
    match math {
        Math::Floor => DOWNWARDS | NEVER_INEXACT,
        Math::Ceil => UPWARDS | NEVER_INEXACT,
        Math::Trunc => TOWARDS_ZERO | NEVER_INEXACT,
        Math::RoundEven => TO_NEAREST | NEVER_INEXACT,
        Math::NearbyInt => CURRENT_MODE | NEVER_INEXACT,
        Math::Rint => CURRENT_MODE,
        _ => unreachable!("no instruction does `{math}`"),
    }
}
