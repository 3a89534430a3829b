//! Encodes scalar SSE instructions, and those of the x87.

use iced_x86::Code::{self, *};
use iced_x86::Register;
use ir_core::allocated::Operand;
use ir_core::ssa::X87;
use ir_core::{Op, Type};

use super::emit::{Arg, Emitter, Size};

fn pick(ty: Type, single: Code, double: Code) -> Code {
    if ty == Type::F32 { single } else { double }
}

impl Emitter<'_, '_> {
    /// An immediate becomes a constant in the pool.
    fn float_arg(&mut self, ty: Type, operand: Operand) -> Arg {
        match operand {
            Operand::Immediate(bits) => Self::pool(
                self.assembler
                    .constant(bits as u64 & ty.mask(), ty.bytes() as usize),
            ),
            _ => self.arg(operand, Size::Quad),
        }
    }

    fn float_instruction(&mut self, code: Code, ty: Type, a: Operand, b: Operand) {
        let args = [self.float_arg(ty, a), self.float_arg(ty, b)];
        self.emit(code, &args);
    }

    pub(super) fn float_move(&mut self, ty: Type, to: Operand, from: Operand) {
        let code = match (to, from) {
            (Operand::Result(..), Operand::Register(_)) => Movaps_xmm_xmmm128,
            (Operand::Result(..), Operand::Immediate(0)) => return self.clear(to),
            (Operand::Result(..), _) if ty == Type::F128 => Movups_xmm_xmmm128,
            (Operand::Result(..), _) => pick(ty, Movss_xmm_xmmm32, Movsd_xmm_xmmm64),
            _ if ty == Type::F128 => Movups_xmmm128_xmm,
            _ => pick(ty, Movss_xmmm32_xmm, Movsd_xmmm64_xmm),
        };
        self.float_instruction(code, ty, to, from);
    }

    fn clear(&mut self, register: Operand) {
        self.sized(Xorps_xmm_xmmm128, Size::Quad, &[register, register]);
    }

    pub(super) fn float_compare(&mut self, ty: Type, a: Operand, b: Operand) {
        self.float_instruction(pick(ty, Ucomiss_xmm_xmmm32, Ucomisd_xmm_xmmm64), ty, a, b);
    }

    pub(super) fn float_operation(
        &mut self,
        op: Op,
        ty: Type,
        result_type: Type,
        result: Operand,
        last: Operand,
    ) {
        let sign = 1u64 << (ty.bits() - 1);
        let code = match op {
            Op::FAdd => pick(ty, Addss_xmm_xmmm32, Addsd_xmm_xmmm64),
            Op::FSub => pick(ty, Subss_xmm_xmmm32, Subsd_xmm_xmmm64),
            Op::FMul => pick(ty, Mulss_xmm_xmmm32, Mulsd_xmm_xmmm64),
            Op::FDiv => pick(ty, Divss_xmm_xmmm32, Divsd_xmm_xmmm64),
            Op::FSqrt => pick(ty, Sqrtss_xmm_xmmm32, Sqrtsd_xmm_xmmm64),
            Op::FConvert => pick(ty, Cvtss2sd_xmm_xmmm32, Cvtsd2ss_xmm_xmmm64),
            Op::FNeg => {
                return self.float_instruction(
                    Xorps_xmm_xmmm128,
                    Type::F128,
                    result,
                    Operand::Immediate(sign as i64),
                );
            }
            Op::FAbs => {
                return self.float_instruction(
                    Andps_xmm_xmmm128,
                    Type::F128,
                    result,
                    Operand::Immediate((sign - 1) as i64),
                );
            }
            _ => return self.cross_classes(op, ty, result_type, result, last),
        };
        self.float_instruction(code, ty, result, last);
    }

    pub(super) fn x87(&mut self, number: usize, memory: Operand) {
        let (memory, top_two) = (
            &[self.arg(memory, Size::Quad)],
            &[Register::ST1, Register::ST0].map(Arg::Register),
        );
        let (code, args): (_, &[_]) = match X87::ALL[number] {
            X87::Push => (Fld_m80fp, memory),
            X87::PushSingle => (Fld_m32fp, memory),
            X87::PushDouble => (Fld_m64fp, memory),
            X87::PushInteger => (Fild_m64int, memory),
            X87::Pop => (Fstp_m80fp, memory),
            X87::PopSingle => (Fstp_m32fp, memory),
            X87::PopDouble => (Fstp_m64fp, memory),
            X87::Add => (Faddp_sti_st0, top_two),
            X87::Sub => (Fsubp_sti_st0, top_two),
            X87::Mul => (Fmulp_sti_st0, top_two),
            X87::Div => (Fdivp_sti_st0, top_two),
            X87::Sqrt => (Fsqrt, &[]),
            X87::Compare => (Fucompp, &[]),
            X87::StoreStatus => (Fnstsw_m2byte, memory),
        };
        self.emit(code, args);
    }

    /// Goes from an integer register to a vector register, or back.
    fn cross_classes(
        &mut self,
        op: Op,
        ty: Type,
        result_type: Type,
        result: Operand,
        source: Operand,
    ) {
        let (float, size) = if ty.is_float() {
            (ty, Size::of(result_type))
        } else {
            (result_type, Size::of(ty))
        };
        let code = match op {
            Op::Bitcast if ty.is_float() => size.pick(Movd_rm32_xmm, Movq_rm64_xmm),
            Op::Bitcast => size.pick(Movd_xmm_rm32, Movq_xmm_rm64),
            Op::SIntToFloat => {
                // The conversion keeps the rest of the register, and would wait for whatever last wrote it.
                self.clear(result);
                pick(
                    float,
                    size.pick(Cvtsi2ss_xmm_rm32, Cvtsi2ss_xmm_rm64),
                    size.pick(Cvtsi2sd_xmm_rm32, Cvtsi2sd_xmm_rm64),
                )
            }
            Op::FloatToSInt => pick(
                float,
                size.pick(Cvttss2si_r32_xmmm32, Cvttss2si_r64_xmmm32),
                size.pick(Cvttsd2si_r32_xmmm64, Cvttsd2si_r64_xmmm64),
            ),
            _ => unreachable!("`{op}` is no instruction"),
        };
        self.sized(code, size, &[result, source]);
    }
}
