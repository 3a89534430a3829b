//! Encodes integer moves, constants, extensions and arithmetic.
//!
//! The bits of a register above its value's type may be anything, so most operations on narrow
//! types run at 32 bits. Any instruction may change the flags, unless it only moves data or
//! computes an address.

use iced_x86::Code::*;
use iced_x86::Instruction;
use ir_core::allocated::{Address, Base, Operand};
use ir_core::target::x86_64::RDX;
use ir_core::{Op, RelocationKind, SymbolId, Type};

use super::emit::{Arg, Emitter, iced_register};
use super::forms::{BinaryForms, DEC, INC, ShiftForms, Size, is_accumulator};
use super::is_word;

/// Whether a number fits an 8-bit immediate, which is sign-extended.
fn is_short(immediate: i64) -> bool {
    i8::try_from(immediate).is_ok()
}

/// Whether an instruction's result goes to the register that its source is in.
fn is_in_place(result: Operand, source: Operand) -> bool {
    matches!(result, Operand::Result(to, _) if source == Operand::Register(to))
}

/// The narrower type that an `and` with this operand zero-extends, which `movzx` can do instead.
pub(super) fn kept_by_mask(ty: Type, mask: Operand) -> Option<Type> {
    let is_kept =
        |kept: &Type| kept.bits() < ty.bits() && mask == Operand::Immediate(kept.mask() as i64);
    [Type::I8, Type::I16].into_iter().find(is_kept)
}

impl Emitter<'_, '_> {
    /// Emits `a = a op b`. A comparison only sets the flags.
    pub(super) fn two_address(&mut self, op: Op, size: Size, a: Operand, b: Operand) {
        let instruction = BinaryForms::of(op);
        let forms = match b {
            Operand::Immediate(1) if op == Op::Add => {
                return self.emit_sized(INC[size], size, &[a]);
            }
            Operand::Immediate(-1) if op == Op::Add => {
                return self.emit_sized(DEC[size], size, &[a]);
            }
            Operand::Immediate(_) if size == Size::Byte && is_accumulator(a) => {
                &instruction.accumulator
            }
            Operand::Immediate(immediate) if is_short(immediate) => &instruction.short_immediate,
            Operand::Immediate(_) if is_accumulator(a) => &instruction.accumulator,
            Operand::Immediate(_) => &instruction.immediate,
            Operand::Register(_) | Operand::Result(..) => &instruction.register,
            _ => &instruction.memory,
        };
        self.emit_sized(forms[size], size, &[a, b]);
    }

    pub(super) fn mov(&mut self, size: Size, to: Operand, from: Operand) {
        self.two_address(Op::Copy, size, to, from);
    }

    pub(super) fn lea(&mut self, size: Size, result: Operand, memory: Operand) {
        self.emit_sized(size.pick(Lea_r32_m, Lea_r64_m), size, &[result, memory]);
    }

    /// Loads the address of a symbol from the global offset table.
    pub(super) fn far_address(&mut self, result: Operand, symbol: SymbolId) {
        let entry = Arg::symbol(RelocationKind::GotRelative32, symbol);
        self.emit(Mov_r64_rm64, &[self.arg(result, Size::Quad), entry]);
    }

    /// Sets all 64 bits of a register, with the shortest instruction that can.
    pub(super) fn integer_constant(&mut self, result: Operand, bits: i64) {
        let Operand::Result(register, _) = result else {
            unreachable!("a constant goes to a register")
        };
        if bits == 0 {
            self.two_address(Op::Xor, Size::Long, result, result);
            return;
        }
        let long = iced_register(register, Size::Long);
        let quad = iced_register(register, Size::Quad);
        let instruction = if let Ok(unsigned) = u32::try_from(bits) {
            Instruction::with2(Mov_r32_imm32, long, unsigned)
        } else if let Ok(signed) = i32::try_from(bits) {
            Instruction::with2(Mov_rm64_imm32, quad, signed)
        } else {
            Instruction::with2(Mov_r64_imm64, quad, bits)
        };
        self.encode(&instruction.expect("the immediate fits"), None);
    }

    /// Zero-extends an integer of any width to the whole register.
    pub(super) fn zero_extend(&mut self, from: Type, result: Operand, source: Operand) {
        let size = Size::promoted(from);
        let code = match from.bits() {
            8 => Movzx_r32_rm8,
            16 => Movzx_r32_rm16,
            bits => {
                if bits >= 32 || !is_in_place(result, source) {
                    self.mov(size, result, source);
                }
                if bits < 32 {
                    let mask = Operand::Immediate(from.mask() as i64);
                    self.two_address(Op::And, size, result, mask);
                } else {
                    self.extend_by_shifts(Op::LShr, from, size, result);
                }
                return;
            }
        };
        let source = self.arg(source, Size::of(from));
        self.emit(code, &[self.arg(result, size), source]);
    }

    /// Sign-extends an integer of any width to `size`.
    pub(super) fn sign_extend(&mut self, from: Type, size: Size, result: Operand, source: Operand) {
        let code = match from.bits() {
            8 => size.pick(Movsx_r32_rm8, Movsx_r64_rm8),
            16 => size.pick(Movsx_r32_rm16, Movsx_r64_rm16),
            32 => Movsxd_r64_rm32,
            _ => {
                self.mov(size, result, source);
                self.extend_by_shifts(Op::AShr, from, size, result);
                return;
            }
        };
        let source = self.arg(source, Size::of(from));
        self.emit(code, &[self.arg(result, size), source]);
    }

    /// Extends in place, by shifting the value to the top of the register and back.
    fn extend_by_shifts(&mut self, right_shift: Op, from: Type, size: Size, register: Operand) {
        if from.bits() < size.bits() {
            let count = Operand::Immediate((size.bits() - from.bits()).into());
            self.shift(Op::Shl, size, register, count);
            self.shift(right_shift, size, register, count);
        }
    }

    /// Shifts or rotates a register in place.
    fn shift(&mut self, op: Op, size: Size, register: Operand, count: Operand) {
        let forms = ShiftForms::of(op);
        let register = self.arg(register, size);
        if let Operand::Immediate(count) = count {
            let count = count as i32 & (size.bits() as i32 - 1);
            let forms = if count == 1 {
                &forms.one
            } else {
                &forms.immediate
            };
            self.emit(forms[size], &[register, Arg::Immediate(count)]);
        } else {
            let count = self.arg(count, Size::Byte);
            self.emit(forms.register[size], &[register, count]);
        }
    }

    pub(super) fn integer_unary(
        &mut self,
        op: Op,
        ty: Type,
        result_type: Type,
        operands: &[Operand],
    ) {
        let size = Size::promoted(ty);
        match (op, operands) {
            (Op::ZExt, &[result, source]) => self.zero_extend(ty, result, source),
            (Op::SExt, &[result, source]) => {
                self.sign_extend(ty, Size::promoted(result_type), result, source);
            }
            (Op::SwapBytes, &[result, _tied]) => {
                self.emit_sized(size.pick(Bswap_r32, Bswap_r64), size, &[result]);
            }
            (Op::LeadingZeros, &[result, source, scratch]) => {
                self.leading_zeros(size, result, source, scratch);
            }
            (Op::TrailingZeros, &[result, source, scratch]) => {
                self.trailing_zeros(size, result, source, scratch);
            }
            _ => unreachable!("no instruction does `{op}` on {operands:?}"),
        }
    }

    /// Emits `result = a op b`. Where `a` goes unused, the constraints have put it in `result`, or
    /// in `rax` for an instruction that reads that implicitly.
    pub(super) fn integer_binary(
        &mut self,
        op: Op,
        ty: Type,
        result: Operand,
        a: Operand,
        b: Operand,
    ) {
        use Op::*;
        let size = Size::promoted(ty);
        match op {
            Add => self.add(ty, result, a, b),
            Xor if b == Operand::Immediate(-1) => {
                self.emit_sized(size.pick(Not_rm32, Not_rm64), size, &[result]);
            }
            And if let Some(kept) = kept_by_mask(ty, b) => self.zero_extend(kept, result, a),
            // A mask that clears the upper half can leave that to the shorter instruction.
            And if matches!(b, Operand::Immediate(0..)) => {
                self.arithmetic(op, ty, Size::Long, result, b)
            }
            Sub | And | Or | Xor => self.arithmetic(op, ty, size, result, b),
            Mul => self.multiply(size, result, a, b),
            UMulHigh => self.emit_sized(size.pick(Mul_rm32, Mul_rm64), size, &[b]),
            SMulHigh => self.emit_sized(size.pick(Imul_rm32, Imul_rm64), size, &[b]),
            // The dividend is `rdx:rax`, so `rax` is first extended into `rdx`.
            UDiv | URem => {
                self.integer_constant(Operand::Result(RDX, None), 0);
                self.emit_sized(size.pick(Div_rm32, Div_rm64), size, &[b]);
            }
            SDiv | SRem => {
                self.emit(size.pick(Cdq, Cqo), &[]);
                self.emit_sized(size.pick(Idiv_rm32, Idiv_rm64), size, &[b]);
            }
            Shl | LShr | AShr => self.shift(op, size, result, b),
            RotateLeft => self.shift(op, Size::of(ty), result, b),
            _ => unreachable!("no instruction does `{op}`"),
        }
    }

    /// Emits `result = result op b`, which also tests the result if that fills the operand size.
    fn arithmetic(&mut self, op: Op, ty: Type, size: Size, result: Operand, b: Operand) {
        self.two_address(op, size, result, b);
        if let Operand::Result(register, _) = result
            && is_word(ty)
        {
            self.assembler.has_tested_result(ty, register);
        }
    }

    /// Uses `add` if the result shares a register with an input, and `lea` if not.
    fn add(&mut self, ty: Type, result: Operand, a: Operand, b: Operand) {
        let size = Size::promoted(ty);
        let Operand::Result(sum, _) = result else {
            unreachable!("`add` writes a register")
        };
        let Operand::Register(first) = a else {
            unreachable!("`add` takes a register")
        };
        if sum == first {
            self.arithmetic(Op::Add, ty, size, result, b);
            return;
        }
        if b == Operand::Register(sum) {
            self.arithmetic(Op::Add, ty, size, result, a);
            return;
        }
        let mut address = Address::new(Base::Register(first), 0);
        match b {
            Operand::Register(second) => address.index = Some(second),
            Operand::Immediate(offset) => address.offset = offset as i32,
            _ => unreachable!("`add` from memory overwrites its first operand"),
        }
        self.lea(size, result, Operand::Memory(address));
    }

    fn multiply(&mut self, size: Size, result: Operand, a: Operand, b: Operand) {
        let Operand::Immediate(factor) = b else {
            self.emit_sized(size.pick(Imul_r32_rm32, Imul_r64_rm64), size, &[result, b]);
            return;
        };
        let code = if is_short(factor) {
            size.pick(Imul_r32_rm32_imm8, Imul_r64_rm64_imm8)
        } else {
            size.pick(Imul_r32_rm32_imm32, Imul_r64_rm64_imm32)
        };
        self.emit_sized(code, size, &[result, a, b]);
    }

    /// `bsr` gives the index of the highest set bit, and an `xor` turns that into a count. For zero
    /// its result is undefined, so a number is moved in that the `xor` turns into the width.
    fn leading_zeros(&mut self, size: Size, result: Operand, source: Operand, scratch: Operand) {
        let bits = i64::from(size.bits());
        let top_bit = bits - 1;
        self.integer_constant(scratch, bits ^ top_bit);
        let bsr = size.pick(Bsr_r32_rm32, Bsr_r64_rm64);
        self.emit_sized(bsr, size, &[result, source]);
        self.move_if(Op::Eq, size, result, scratch);
        self.two_address(Op::Xor, size, result, Operand::Immediate(top_bit));
    }

    /// `bsf` gives the count, but its result is undefined for zero, so then the width is moved in.
    fn trailing_zeros(&mut self, size: Size, result: Operand, source: Operand, scratch: Operand) {
        self.integer_constant(scratch, size.bits().into());
        let bsf = size.pick(Bsf_r32_rm32, Bsf_r64_rm64);
        self.emit_sized(bsf, size, &[result, source]);
        self.move_if(Op::Eq, size, result, scratch);
    }
}
