//! Encodes comparisons, and the instructions that read their flags.

use iced_x86::Code::{self, *};
use ir_core::allocated::Operand;
use ir_core::{Op, Type};

use super::emit::Emitter;
use super::forms::{Size, TEST, TEST_ACCUMULATOR, TEST_IMMEDIATE, is_accumulator};

// The opcodes of conditional jumps. Their low four bits take a `ConditionCode::number`.
pub(super) const JCC_SHORT: u8 = 0x70;
pub(super) const JCC_NEAR: u8 = 0x80;
/// The size of any jump with an 8-bit displacement.
pub(super) const SHORT_JUMP_SIZE: u32 = 2;

/// A condition on the flags, with the instructions that test it.
pub(super) struct ConditionCode {
    /// The machine's number for it. Flipping the lowest bit gives the opposite condition.
    pub(super) number: u8,
    set: Code,
    move_long: Code,
    move_quad: Code,
}

impl ConditionCode {
    /// The condition that holds after [`Emitter::compare`] if `op` is true.
    pub(super) fn of(op: Op) -> Self {
        use Op::*;
        let code = |number, set, move_long, move_quad| Self {
            number,
            set,
            move_long,
            move_quad,
        };
        // The missing numbers test overflow and sign, which we never do.
        match op {
            ULt | FULt => code(0x2, Setb_rm8, Cmovb_r32_rm32, Cmovb_r64_rm64),
            UGe | FOGe => code(0x3, Setae_rm8, Cmovae_r32_rm32, Cmovae_r64_rm64),
            Eq | FUEq => code(0x4, Sete_rm8, Cmove_r32_rm32, Cmove_r64_rm64),
            Ne | FONe | And => code(0x5, Setne_rm8, Cmovne_r32_rm32, Cmovne_r64_rm64),
            ULe | FULe => code(0x6, Setbe_rm8, Cmovbe_r32_rm32, Cmovbe_r64_rm64),
            UGt | FOGt => code(0x7, Seta_rm8, Cmova_r32_rm32, Cmova_r64_rm64),
            FUnordered => code(0xa, Setp_rm8, Cmovp_r32_rm32, Cmovp_r64_rm64),
            FOrdered => code(0xb, Setnp_rm8, Cmovnp_r32_rm32, Cmovnp_r64_rm64),
            SLt => code(0xc, Setl_rm8, Cmovl_r32_rm32, Cmovl_r64_rm64),
            SGe => code(0xd, Setge_rm8, Cmovge_r32_rm32, Cmovge_r64_rm64),
            SLe => code(0xe, Setle_rm8, Cmovle_r32_rm32, Cmovle_r64_rm64),
            SGt => code(0xf, Setg_rm8, Cmovg_r32_rm32, Cmovg_r64_rm64),
            _ => unreachable!("no single condition code tests `{op}`"),
        }
    }
}

impl Emitter<'_, '_> {
    /// Sets the flags for `a op b`, where [`Op::And`] is a bit test.
    pub(super) fn compare(&mut self, op: Op, ty: Type, a: Operand, b: Operand) {
        if self.assembler.has_compared(op, ty, a, b) {
            return;
        }
        if ty.is_float() {
            self.float_compare(ty, a, b);
            return;
        }
        let size = Size::of(ty);
        match (op, a, b) {
            (Op::And, _, Operand::Immediate(mask)) => self.test_bits(ty, a, mask),
            // Only the first operand of `test` may be in memory.
            (Op::And, ..) => self.emit_sized(TEST[size], size, &[b, a]),
            (_, Operand::Register(_), Operand::Immediate(0)) => {
                self.emit_sized(TEST[size], size, &[a, a]);
            }
            _ => self.two_address(op, size, a, b),
        }
    }

    /// Tests the bits of a mask. If they lie within one byte that can be read alone, that is
    /// shorter to encode.
    fn test_bits(&mut self, ty: Type, source: Operand, mask: i64) {
        let bits = mask as u64 & ty.mask();
        let byte = bits.trailing_zeros() / 8 % 8;
        let byte_mask = u8::try_from(bits >> (8 * byte));
        let (size, source, mask) = match (source, byte_mask) {
            (_, Ok(mask)) if byte == 0 => (Size::Byte, source, mask.into()),
            (Operand::Memory(mut address), Ok(mask)) => {
                address.offset += byte as i32;
                (Size::Byte, Operand::Memory(address), mask.into())
            }
            // Many processors are slow to decode a 16-bit immediate.
            (Operand::Register(_), _) if ty.bits() <= 16 => (Size::Long, source, bits as i64),
            _ => (Size::of(ty), source, mask),
        };
        let forms = if is_accumulator(source) {
            &TEST_ACCUMULATOR
        } else {
            &TEST_IMMEDIATE
        };
        self.emit_sized(forms[size], size, &[source, Operand::Immediate(mask)]);
    }

    /// Sets the whole of `result` to 1 if the flags say that `op` is true, and to 0 if not.
    pub(super) fn set_if(&mut self, op: Op, result: Operand) {
        self.emit_sized(ConditionCode::of(op).set, Size::Byte, &[result]);
        self.zero_extend(Type::I8, result, result);
    }

    /// Moves `source` to `result` if the flags say that `op` is true.
    pub(super) fn move_if(&mut self, op: Op, size: Size, result: Operand, source: Operand) {
        let condition = ConditionCode::of(op);
        let code = size.pick(condition.move_long, condition.move_quad);
        self.emit_sized(code, size, &[result, source]);
    }
}
