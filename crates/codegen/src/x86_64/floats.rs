//! Encodes floating-point instructions: scalar SSE, and the x87's for `long double`.
//!
//! SSE has no immediates, so a constant operand is loaded from the function's pool.

use iced_x86::Code::{self, *};
use iced_x86::Register;
use ir_core::allocated::Operand;
use ir_core::ssa::X87;
use ir_core::{Op, Type};

use super::emit::{Arg, Emitter};
use super::forms::Size;

/// Chooses the form of an instruction for a float type.
pub(super) fn by_precision(ty: Type, single: Code, double: Code) -> Code {
    if ty == Type::F32 { single } else { double }
}

impl Emitter<'_, '_> {
    fn float_arg(&mut self, ty: Type, operand: Operand) -> Arg {
        let Operand::Immediate(bits) = operand else {
            return self.arg(operand, Size::Quad);
        };
        let bits = bits as u64 & ty.mask();
        Arg::pool(self.assembler.pool_constant(bits, ty.bytes() as usize))
    }

    fn emit_float(&mut self, code: Code, ty: Type, a: Operand, b: Operand) {
        let a = self.float_arg(ty, a);
        let b = self.float_arg(ty, b);
        self.emit(code, &[a, b]);
    }

    /// Emits a move, a load, a store or a constant.
    pub(super) fn float_move(&mut self, ty: Type, to: Operand, from: Operand) {
        let is_store = !matches!(to, Operand::Result(..));
        let code = match from {
            _ if is_store && ty == Type::F128 => Movups_xmmm128_xmm,
            _ if is_store => by_precision(ty, Movss_xmmm32_xmm, Movsd_xmmm64_xmm),
            Operand::Register(_) => Movaps_xmm_xmmm128,
            Operand::Immediate(0) => {
                self.clear(to);
                return;
            }
            _ if ty == Type::F128 => Movups_xmm_xmmm128,
            _ => by_precision(ty, Movss_xmm_xmmm32, Movsd_xmm_xmmm64),
        };
        self.emit_float(code, ty, to, from);
    }

    fn clear(&mut self, register: Operand) {
        self.emit_sized(Xorps_xmm_xmmm128, Size::Quad, &[register, register]);
    }

    pub(super) fn float_compare(&mut self, ty: Type, a: Operand, b: Operand) {
        let code = by_precision(ty, Ucomiss_xmm_xmmm32, Ucomisd_xmm_xmmm64);
        self.emit_float(code, ty, a, b);
    }

    /// Emits an operation whose last input is `last`. A first input of two is tied to the result.
    pub(super) fn float_operation(
        &mut self,
        op: Op,
        ty: Type,
        result_type: Type,
        result: Operand,
        last: Operand,
    ) {
        let code = match op {
            Op::FAdd => by_precision(ty, Addss_xmm_xmmm32, Addsd_xmm_xmmm64),
            Op::FSub => by_precision(ty, Subss_xmm_xmmm32, Subsd_xmm_xmmm64),
            Op::FMul => by_precision(ty, Mulss_xmm_xmmm32, Mulsd_xmm_xmmm64),
            Op::FDiv => by_precision(ty, Divss_xmm_xmmm32, Divsd_xmm_xmmm64),
            Op::FSqrt => by_precision(ty, Sqrtss_xmm_xmmm32, Sqrtsd_xmm_xmmm64),
            Op::FConvert => by_precision(ty, Cvtss2sd_xmm_xmmm32, Cvtsd2ss_xmm_xmmm64),
            Op::FNeg | Op::FAbs => return self.change_sign(op, ty, result),
            _ if ty.is_float() => return self.float_to_integer(op, ty, result_type, result, last),
            _ => return self.integer_to_float(op, ty, result_type, result, last),
        };
        self.emit_float(code, ty, result, last);
    }

    /// Flips the sign bit in place for [`Op::FNeg`], or clears it for [`Op::FAbs`].
    fn change_sign(&mut self, op: Op, ty: Type, register: Operand) {
        let sign_bit = 1u64 << (ty.bits() - 1);
        let (code, mask) = if op == Op::FNeg {
            (Xorps_xmm_xmmm128, sign_bit)
        } else {
            (Andps_xmm_xmmm128, sign_bit - 1)
        };
        // These instructions read 16 aligned bytes, whatever the type.
        self.emit_float(code, Type::F128, register, Operand::Immediate(mask as i64));
    }

    fn float_to_integer(&mut self, op: Op, from: Type, to: Type, result: Operand, source: Operand) {
        let size = Size::of(to);
        let code = match op {
            Op::Bitcast => size.pick(Movd_rm32_xmm, Movq_rm64_xmm),
            Op::FloatToSInt => {
                let single = size.pick(Cvttss2si_r32_xmmm32, Cvttss2si_r64_xmmm32);
                let double = size.pick(Cvttsd2si_r32_xmmm64, Cvttsd2si_r64_xmmm64);
                by_precision(from, single, double)
            }
            _ => unreachable!("no instruction does `{op}`"),
        };
        self.emit_sized(code, size, &[result, source]);
    }

    fn integer_to_float(&mut self, op: Op, from: Type, to: Type, result: Operand, source: Operand) {
        let size = Size::of(from);
        let code = match op {
            Op::Bitcast => size.pick(Movd_xmm_rm32, Movq_xmm_rm64),
            Op::SIntToFloat => {
                // The conversion keeps the rest of the register. Clearing that first breaks the
                // false dependency on whatever last wrote it.
                self.clear(result);
                let single = size.pick(Cvtsi2ss_xmm_rm32, Cvtsi2ss_xmm_rm64);
                let double = size.pick(Cvtsi2sd_xmm_rm32, Cvtsi2sd_xmm_rm64);
                by_precision(to, single, double)
            }
            _ => unreachable!("no instruction does `{op}`"),
        };
        self.emit_sized(code, size, &[result, source]);
    }

    /// Emits the instruction with this index in [`X87::ALL`]. Not all of them use `memory`.
    pub(super) fn x87(&mut self, number: usize, memory: Operand) {
        let memory = [self.arg(memory, Size::Quad)];
        let top_two = [Register::ST1, Register::ST0].map(Arg::Register);
        match X87::ALL[number] {
            X87::Push => self.emit(Fld_m80fp, &memory),
            X87::PushSingle => self.emit(Fld_m32fp, &memory),
            X87::PushDouble => self.emit(Fld_m64fp, &memory),
            X87::PushInteger => self.emit(Fild_m64int, &memory),
            X87::Pop => self.emit(Fstp_m80fp, &memory),
            X87::PopSingle => self.emit(Fstp_m32fp, &memory),
            X87::PopDouble => self.emit(Fstp_m64fp, &memory),
            X87::PopInteger => self.emit(Fistp_m64int, &memory),
            X87::Add => self.emit(Faddp_sti_st0, &top_two),
            X87::Sub => self.emit(Fsubp_sti_st0, &top_two),
            X87::Mul => self.emit(Fmulp_sti_st0, &top_two),
            X87::Div => self.emit(Fdivp_sti_st0, &top_two),
            X87::Sqrt => self.emit(Fsqrt, &[]),
            X87::Compare => self.emit(Fucompp, &[]),
            X87::StoreStatus => self.emit(Fnstsw_m2byte, &memory),
        }
    }
}
