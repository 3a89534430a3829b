//! Encodes integer arithmetic, comparisons and moves.

use iced_x86::Code::{self, *};
use iced_x86::Instruction;
use ir_core::allocated::{Address, Base, Operand};
use ir_core::target::x86_64::RDX;
use ir_core::{Op, Type};

use super::emit::{Arg, Emitter, Forms, Size, register};

/// An instruction in the four shapes of its operands.
struct Shapes {
    from_any: Forms,
    from_register: Forms,
    from_byte: Forms,
    from_immediate: Forms,
}

#[rustfmt::skip]
fn shapes(op: Op) -> Shapes {
    let [from_any, from_register, from_byte, from_immediate] = match op {
        Op::Add => [
            [Add_r8_rm8, Add_r16_rm16, Add_r32_rm32, Add_r64_rm64], [Add_rm8_r8, Add_rm16_r16, Add_rm32_r32, Add_rm64_r64],
            [Add_rm8_imm8, Add_rm16_imm8, Add_rm32_imm8, Add_rm64_imm8], [Add_rm8_imm8, Add_rm16_imm16, Add_rm32_imm32, Add_rm64_imm32],
        ],
        Op::Sub => [
            [Sub_r8_rm8, Sub_r16_rm16, Sub_r32_rm32, Sub_r64_rm64], [Sub_rm8_r8, Sub_rm16_r16, Sub_rm32_r32, Sub_rm64_r64],
            [Sub_rm8_imm8, Sub_rm16_imm8, Sub_rm32_imm8, Sub_rm64_imm8], [Sub_rm8_imm8, Sub_rm16_imm16, Sub_rm32_imm32, Sub_rm64_imm32],
        ],
        Op::And => [
            [And_r8_rm8, And_r16_rm16, And_r32_rm32, And_r64_rm64], [And_rm8_r8, And_rm16_r16, And_rm32_r32, And_rm64_r64],
            [And_rm8_imm8, And_rm16_imm8, And_rm32_imm8, And_rm64_imm8], [And_rm8_imm8, And_rm16_imm16, And_rm32_imm32, And_rm64_imm32],
        ],
        Op::Or => [
            [Or_r8_rm8, Or_r16_rm16, Or_r32_rm32, Or_r64_rm64], [Or_rm8_r8, Or_rm16_r16, Or_rm32_r32, Or_rm64_r64],
            [Or_rm8_imm8, Or_rm16_imm8, Or_rm32_imm8, Or_rm64_imm8], [Or_rm8_imm8, Or_rm16_imm16, Or_rm32_imm32, Or_rm64_imm32],
        ],
        Op::Xor => [
            [Xor_r8_rm8, Xor_r16_rm16, Xor_r32_rm32, Xor_r64_rm64], [Xor_rm8_r8, Xor_rm16_r16, Xor_rm32_r32, Xor_rm64_r64],
            [Xor_rm8_imm8, Xor_rm16_imm8, Xor_rm32_imm8, Xor_rm64_imm8], [Xor_rm8_imm8, Xor_rm16_imm16, Xor_rm32_imm32, Xor_rm64_imm32],
        ],
        Op::Copy => [
            [Mov_r8_rm8, Mov_r16_rm16, Mov_r32_rm32, Mov_r64_rm64], [Mov_rm8_r8, Mov_rm16_r16, Mov_rm32_r32, Mov_rm64_r64],
            [Mov_rm8_imm8, Mov_rm16_imm16, Mov_rm32_imm32, Mov_rm64_imm32], [Mov_rm8_imm8, Mov_rm16_imm16, Mov_rm32_imm32, Mov_rm64_imm32],
        ],
        _ => [
            [Cmp_r8_rm8, Cmp_r16_rm16, Cmp_r32_rm32, Cmp_r64_rm64], [Cmp_rm8_r8, Cmp_rm16_r16, Cmp_rm32_r32, Cmp_rm64_r64],
            [Cmp_rm8_imm8, Cmp_rm16_imm8, Cmp_rm32_imm8, Cmp_rm64_imm8], [Cmp_rm8_imm8, Cmp_rm16_imm16, Cmp_rm32_imm32, Cmp_rm64_imm32],
        ],
    };
    Shapes { from_any, from_register, from_byte, from_immediate }
}

/// The condition codes in the machine's own order, with the instructions that set and move by each.
#[rustfmt::skip]
const CONDITIONS: [(&[Op], Code, Code, Code); 12] = [
    (&[Op::ULt, Op::FULt], Setb_rm8, Cmovb_r32_rm32, Cmovb_r64_rm64),
    (&[Op::UGe, Op::FOGe], Setae_rm8, Cmovae_r32_rm32, Cmovae_r64_rm64),
    (&[Op::Eq, Op::FUEq], Sete_rm8, Cmove_r32_rm32, Cmove_r64_rm64),
    (&[Op::Ne, Op::FONe, Op::And], Setne_rm8, Cmovne_r32_rm32, Cmovne_r64_rm64),
    (&[Op::ULe, Op::FULe], Setbe_rm8, Cmovbe_r32_rm32, Cmovbe_r64_rm64),
    (&[Op::UGt, Op::FOGt], Seta_rm8, Cmova_r32_rm32, Cmova_r64_rm64),
    (&[Op::FUnordered], Setp_rm8, Cmovp_r32_rm32, Cmovp_r64_rm64),
    (&[Op::FOrdered], Setnp_rm8, Cmovnp_r32_rm32, Cmovnp_r64_rm64),
    (&[Op::SLt], Setl_rm8, Cmovl_r32_rm32, Cmovl_r64_rm64),
    (&[Op::SGe], Setge_rm8, Cmovge_r32_rm32, Cmovge_r64_rm64),
    (&[Op::SLe], Setle_rm8, Cmovle_r32_rm32, Cmovle_r64_rm64),
    (&[Op::SGt], Setg_rm8, Cmovg_r32_rm32, Cmovg_r64_rm64),
];

fn condition(op: Op) -> usize {
    CONDITIONS
        .iter()
        .position(|entry| entry.0.contains(&op))
        .expect("legalisation leaves conditions of one flag")
}

/// The low four bits of the jump's opcode. Overflow and sign, which we never test, are codes 0, 1, 8 and 9.
pub(super) fn condition_code(op: Op) -> u8 {
    let index = condition(op) as u8;
    if index < 6 { index + 2 } else { index + 4 }
}

impl Emitter<'_, '_> {
    /// `a = a op b`. [`Op::Copy`] moves, and a comparison sets the flags.
    pub(super) fn two_operands(&mut self, op: Op, size: Size, a: Operand, b: Operand) {
        let shapes = shapes(op);
        let forms = match b {
            Operand::Immediate(-128..128) => shapes.from_byte,
            Operand::Immediate(_) => shapes.from_immediate,
            Operand::Register(_) | Operand::Result(..) => shapes.from_register,
            _ => shapes.from_any,
        };
        self.sized(forms[size as usize], size, &[a, b]);
    }

    pub(super) fn integer_constant(&mut self, result: Operand, bits: i64) {
        let Operand::Result(number, _) = result else {
            unreachable!("a constant goes to a register")
        };
        let wide = match u32::try_from(bits) {
            // No instruction reads flags that an earlier one of ours set, so they may change.
            Ok(0) => return self.two_operands(Op::Xor, Size::Long, result, result),
            Ok(bits) => Instruction::with2(Mov_r32_imm32, register(number, Size::Long), bits),
            Err(_) if i32::try_from(bits).is_ok() => {
                Instruction::with2(Mov_rm64_imm32, register(number, Size::Quad), bits as i32)
            }
            Err(_) => Instruction::with2(Mov_r64_imm64, register(number, Size::Quad), bits),
        };
        self.encode(&wide.expect("the immediate fits"), None);
    }

    pub(super) fn compare(&mut self, op: Op, ty: Type, a: Operand, b: Operand) {
        const TEST: Forms = [Test_rm8_r8, Test_rm16_r16, Test_rm32_r32, Test_rm64_r64];
        const TEST_IMMEDIATE: Forms = [
            Test_rm8_imm8,
            Test_rm16_imm16,
            Test_rm32_imm32,
            Test_rm64_imm32,
        ];
        let size = Size::of(ty);
        match (op, a, b) {
            _ if ty.is_float() => self.float_compare(ty, a, b),
            (Op::And, _, Operand::Immediate(0..256)) => {
                self.sized(Test_rm8_imm8, Size::Byte, &[a, b])
            }
            (Op::And, _, Operand::Immediate(_)) => {
                self.sized(TEST_IMMEDIATE[size as usize], size, &[a, b])
            }
            (Op::And, ..) => self.sized(TEST[size as usize], size, &[b, a]),
            (_, Operand::Register(_), Operand::Immediate(0)) => {
                self.sized(TEST[size as usize], size, &[a, a])
            }
            _ => self.two_operands(op, size, a, b),
        }
    }

    pub(super) fn set_if(&mut self, op: Op, result: Operand) {
        self.sized(CONDITIONS[condition(op)].1, Size::Byte, &[result]);
        self.extend(false, Type::I8, Size::Long, result, result);
    }

    pub(super) fn move_if(&mut self, op: Op, size: Size, result: Operand, source: Operand) {
        let (_, _, long, quad) = CONDITIONS[condition(op)];
        self.sized(size.pick(long, quad), size, &[result, source]);
    }

    /// Extends from any width to `size`. Zero-extending always fills the whole register.
    pub(super) fn extend(
        &mut self,
        is_signed: bool,
        from: Type,
        size: Size,
        result: Operand,
        source: Operand,
    ) {
        let size = if is_signed {
            size
        } else {
            Size::computing(from)
        };
        let code = match (from.bits(), is_signed) {
            (8, false) => Movzx_r32_rm8,
            (16, false) => Movzx_r32_rm16,
            (8, true) => size.pick(Movsx_r32_rm8, Movsx_r64_rm8),
            (16, true) => size.pick(Movsx_r32_rm16, Movsx_r64_rm16),
            (32, true) => Movsxd_r64_rm32,
            (bits, _) => {
                self.two_operands(Op::Copy, size, result, source);
                let unused = Operand::Immediate((size.bits() - bits).into());
                if bits < 32 && !is_signed {
                    self.two_operands(
                        Op::And,
                        size,
                        result,
                        Operand::Immediate(from.mask() as i64),
                    );
                } else if bits < size.bits() {
                    self.shift(Op::Shl, size, result, unused);
                    self.shift(
                        if is_signed { Op::AShr } else { Op::LShr },
                        size,
                        result,
                        unused,
                    );
                }
                return;
            }
        };
        self.emit(
            code,
            &[self.arg(result, size), self.arg(source, Size::of(from))],
        );
    }

    fn shift(&mut self, op: Op, size: Size, result: Operand, count: Operand) {
        #[rustfmt::skip]
        let [by_immediate, by_register]: [Forms; 2] = match op {
            Op::Shl => [[Shl_rm8_imm8, Shl_rm16_imm8, Shl_rm32_imm8, Shl_rm64_imm8], [Shl_rm8_CL, Shl_rm16_CL, Shl_rm32_CL, Shl_rm64_CL]],
            Op::LShr => [[Shr_rm8_imm8, Shr_rm16_imm8, Shr_rm32_imm8, Shr_rm64_imm8], [Shr_rm8_CL, Shr_rm16_CL, Shr_rm32_CL, Shr_rm64_CL]],
            Op::AShr => [[Sar_rm8_imm8, Sar_rm16_imm8, Sar_rm32_imm8, Sar_rm64_imm8], [Sar_rm8_CL, Sar_rm16_CL, Sar_rm32_CL, Sar_rm64_CL]],
            _ => [[Rol_rm8_imm8, Rol_rm16_imm8, Rol_rm32_imm8, Rol_rm64_imm8], [Rol_rm8_CL, Rol_rm16_CL, Rol_rm32_CL, Rol_rm64_CL]],
        };
        let (forms, count) = match count {
            Operand::Immediate(count) => (
                by_immediate,
                Arg::Immediate(count as i32 & (size.bits() as i32 - 1)),
            ),
            _ => (by_register, self.arg(count, Size::Byte)),
        };
        self.emit(forms[size as usize], &[self.arg(result, size), count]);
    }

    pub(super) fn integer_operation(
        &mut self,
        op: Op,
        ty: Type,
        result_type: Type,
        operands: &[Operand],
    ) {
        use Op::*;
        let (size, result, a, b) = (
            Size::computing(ty),
            operands[0],
            operands[1],
            operands[2.min(operands.len() - 1)],
        );
        match (op, b) {
            (Add, _) => self.add(size, result, a, b),
            (Xor, Operand::Immediate(-1)) => {
                self.sized(size.pick(Not_rm32, Not_rm64), size, &[result])
            }
            (Sub | And | Or | Xor, _) => self.two_operands(op, size, result, b),
            (Mul, Operand::Immediate(-128..128)) => self.sized(
                size.pick(Imul_r32_rm32_imm8, Imul_r64_rm64_imm8),
                size,
                operands,
            ),
            (Mul, Operand::Immediate(_)) => self.sized(
                size.pick(Imul_r32_rm32_imm32, Imul_r64_rm64_imm32),
                size,
                operands,
            ),
            (Mul, _) => self.sized(size.pick(Imul_r32_rm32, Imul_r64_rm64), size, &[result, b]),
            (UMulHigh, _) => self.sized(size.pick(Mul_rm32, Mul_rm64), size, &[b]),
            (SMulHigh, _) => self.sized(size.pick(Imul_rm32, Imul_rm64), size, &[b]),
            (UDiv | URem, _) => {
                self.integer_constant(Operand::Result(RDX, None), 0);
                self.sized(size.pick(Div_rm32, Div_rm64), size, &[b]);
            }
            (SDiv | SRem, _) => {
                self.emit(size.pick(Cdq, Cqo), &[]);
                self.sized(size.pick(Idiv_rm32, Idiv_rm64), size, &[b]);
            }
            (Shl | LShr | AShr, _) => self.shift(op, size, result, b),
            (RotateLeft, _) => self.shift(op, Size::of(ty), result, b),
            (SwapBytes, _) => self.sized(size.pick(Bswap_r32, Bswap_r64), size, &[result]),
            (LeadingZeros | TrailingZeros, scratch) => {
                self.count_zeros(op, size, result, a, scratch)
            }
            (ZExt | SExt, _) => {
                self.extend(op == SExt, ty, Size::computing(result_type), result, a)
            }
            _ => unreachable!("`{op}` is no instruction"),
        }
    }

    fn add(&mut self, size: Size, result: Operand, a: Operand, b: Operand) {
        let (Operand::Result(sum, _), Operand::Register(first)) = (result, a) else {
            unreachable!("`add` takes a register")
        };
        let mut address = Address::new(Base::Register(first), 0);
        match b {
            _ if sum == first => return self.two_operands(Op::Add, size, result, b),
            Operand::Register(second) if sum == second => {
                return self.two_operands(Op::Add, size, result, a);
            }
            Operand::Register(second) => address.index = Some(second),
            Operand::Immediate(offset) => address.offset = offset as i32,
            _ => unreachable!("`add` from memory overwrites its first operand"),
        }
        self.sized(
            size.pick(Lea_r32_m, Lea_r64_m),
            size,
            &[result, Operand::Memory(address)],
        );
    }

    /// The scans leave their result undefined for zero, so the answer for that is moved in.
    fn count_zeros(
        &mut self,
        op: Op,
        size: Size,
        result: Operand,
        source: Operand,
        scratch: Operand,
    ) {
        let (bits, is_leading) = (i64::from(size.bits()), op == Op::LeadingZeros);
        self.integer_constant(scratch, if is_leading { 2 * bits - 1 } else { bits });
        let scan = if is_leading {
            size.pick(Bsr_r32_rm32, Bsr_r64_rm64)
        } else {
            size.pick(Bsf_r32_rm32, Bsf_r64_rm64)
        };
        self.sized(scan, size, &[result, source]);
        self.move_if(Op::Eq, size, result, scratch);
        if is_leading {
            self.two_operands(Op::Xor, size, result, Operand::Immediate(bits - 1));
        }
    }
}
