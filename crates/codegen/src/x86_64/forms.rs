//! Operand sizes, and tables of the iced-x86 codes that one instruction has at each size.

use std::ops::Index;

use iced_x86::Code::{self, *};
use ir_core::allocated::Operand;
use ir_core::target::x86_64::RAX;
use ir_core::{Op, Type};

/// The size of an integer operand, by its AT&T name: 8, 16, 32 or 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Size {
    Byte,
    Word,
    Long,
    Quad,
}

impl Size {
    /// The smallest size that holds the type.
    pub(super) fn of(ty: Type) -> Self {
        match ty.bits() {
            ..=8 => Self::Byte,
            9..=16 => Self::Word,
            17..=32 => Self::Long,
            _ => Self::Quad,
        }
    }

    /// The size at which to compute a type when the bits above it do not matter. It is at least
    /// 32 bits, since a narrower write would depend on the old contents of the register.
    pub(super) fn promoted(ty: Type) -> Self {
        Self::of(ty).max(Self::Long)
    }

    pub(super) fn bits(self) -> u32 {
        8 << self as u32
    }

    /// Chooses the form of an instruction that comes in 32 and 64 bits only.
    pub(super) fn pick(self, long: Code, quad: Code) -> Code {
        if self == Self::Quad { quad } else { long }
    }
}

/// One instruction at each [`Size`].
pub(super) struct Forms([Code; 4]);

impl Index<Size> for Forms {
    type Output = Code;

    fn index(&self, size: Size) -> &Code {
        &self.0[size as usize]
    }
}

/// A two-operand instruction, for each kind of second operand.
pub(super) struct BinaryForms {
    pub(super) memory: Forms,
    pub(super) register: Forms,
    /// The second operand is an immediate from -128 to 127.
    pub(super) short_immediate: Forms,
    pub(super) immediate: Forms,
    /// The same, in a byte less, where the first operand is `rax`.
    pub(super) accumulator: Forms,
}

pub(super) fn is_accumulator(operand: Operand) -> bool {
    matches!(operand, Operand::Register(RAX) | Operand::Result(RAX, _))
}

impl BinaryForms {
    /// The instruction for an operation: `mov` for [`Op::Copy`], and `cmp` for any comparison.
    pub(super) fn of(op: Op) -> &'static Self {
        match op {
            Op::Add => &ADD,
            Op::Sub => &SUB,
            Op::And => &AND,
            Op::Or => &OR,
            Op::Xor => &XOR,
            Op::Copy => &MOV,
            _ if op.is_comparison() => &CMP,
            _ => unreachable!("`{op}` has no two-operand instruction"),
        }
    }
}

/// A shift or rotation, for each kind of count.
pub(super) struct ShiftForms {
    pub(super) one: Forms,
    pub(super) immediate: Forms,
    /// The count is in `cl`.
    pub(super) register: Forms,
}

impl ShiftForms {
    pub(super) fn of(op: Op) -> &'static Self {
        match op {
            Op::Shl => &SHL,
            Op::LShr => &SHR,
            Op::AShr => &SAR,
            Op::RotateLeft => &ROL,
            _ => unreachable!("`{op}` is not a shift"),
        }
    }
}

const ADD: BinaryForms = BinaryForms {
    memory: Forms([Add_r8_rm8, Add_r16_rm16, Add_r32_rm32, Add_r64_rm64]),
    register: Forms([Add_rm8_r8, Add_rm16_r16, Add_rm32_r32, Add_rm64_r64]),
    short_immediate: Forms([Add_rm8_imm8, Add_rm16_imm8, Add_rm32_imm8, Add_rm64_imm8]),
    immediate: Forms([Add_rm8_imm8, Add_rm16_imm16, Add_rm32_imm32, Add_rm64_imm32]),
    accumulator: Forms([Add_AL_imm8, Add_AX_imm16, Add_EAX_imm32, Add_RAX_imm32]),
};

const SUB: BinaryForms = BinaryForms {
    memory: Forms([Sub_r8_rm8, Sub_r16_rm16, Sub_r32_rm32, Sub_r64_rm64]),
    register: Forms([Sub_rm8_r8, Sub_rm16_r16, Sub_rm32_r32, Sub_rm64_r64]),
    short_immediate: Forms([Sub_rm8_imm8, Sub_rm16_imm8, Sub_rm32_imm8, Sub_rm64_imm8]),
    immediate: Forms([Sub_rm8_imm8, Sub_rm16_imm16, Sub_rm32_imm32, Sub_rm64_imm32]),
    accumulator: Forms([Sub_AL_imm8, Sub_AX_imm16, Sub_EAX_imm32, Sub_RAX_imm32]),
};

const AND: BinaryForms = BinaryForms {
    memory: Forms([And_r8_rm8, And_r16_rm16, And_r32_rm32, And_r64_rm64]),
    register: Forms([And_rm8_r8, And_rm16_r16, And_rm32_r32, And_rm64_r64]),
    short_immediate: Forms([And_rm8_imm8, And_rm16_imm8, And_rm32_imm8, And_rm64_imm8]),
    immediate: Forms([And_rm8_imm8, And_rm16_imm16, And_rm32_imm32, And_rm64_imm32]),
    accumulator: Forms([And_AL_imm8, And_AX_imm16, And_EAX_imm32, And_RAX_imm32]),
};

const OR: BinaryForms = BinaryForms {
    memory: Forms([Or_r8_rm8, Or_r16_rm16, Or_r32_rm32, Or_r64_rm64]),
    register: Forms([Or_rm8_r8, Or_rm16_r16, Or_rm32_r32, Or_rm64_r64]),
    short_immediate: Forms([Or_rm8_imm8, Or_rm16_imm8, Or_rm32_imm8, Or_rm64_imm8]),
    immediate: Forms([Or_rm8_imm8, Or_rm16_imm16, Or_rm32_imm32, Or_rm64_imm32]),
    accumulator: Forms([Or_AL_imm8, Or_AX_imm16, Or_EAX_imm32, Or_RAX_imm32]),
};

const XOR: BinaryForms = BinaryForms {
    memory: Forms([Xor_r8_rm8, Xor_r16_rm16, Xor_r32_rm32, Xor_r64_rm64]),
    register: Forms([Xor_rm8_r8, Xor_rm16_r16, Xor_rm32_r32, Xor_rm64_r64]),
    short_immediate: Forms([Xor_rm8_imm8, Xor_rm16_imm8, Xor_rm32_imm8, Xor_rm64_imm8]),
    immediate: Forms([Xor_rm8_imm8, Xor_rm16_imm16, Xor_rm32_imm32, Xor_rm64_imm32]),
    accumulator: Forms([Xor_AL_imm8, Xor_AX_imm16, Xor_EAX_imm32, Xor_RAX_imm32]),
};

const CMP: BinaryForms = BinaryForms {
    memory: Forms([Cmp_r8_rm8, Cmp_r16_rm16, Cmp_r32_rm32, Cmp_r64_rm64]),
    register: Forms([Cmp_rm8_r8, Cmp_rm16_r16, Cmp_rm32_r32, Cmp_rm64_r64]),
    short_immediate: Forms([Cmp_rm8_imm8, Cmp_rm16_imm8, Cmp_rm32_imm8, Cmp_rm64_imm8]),
    immediate: Forms([Cmp_rm8_imm8, Cmp_rm16_imm16, Cmp_rm32_imm32, Cmp_rm64_imm32]),
    accumulator: Forms([Cmp_AL_imm8, Cmp_AX_imm16, Cmp_EAX_imm32, Cmp_RAX_imm32]),
};

/// `mov` has no short form for a small immediate.
const MOV: BinaryForms = BinaryForms {
    memory: Forms([Mov_r8_rm8, Mov_r16_rm16, Mov_r32_rm32, Mov_r64_rm64]),
    register: Forms([Mov_rm8_r8, Mov_rm16_r16, Mov_rm32_r32, Mov_rm64_r64]),
    short_immediate: Forms([Mov_rm8_imm8, Mov_rm16_imm16, Mov_rm32_imm32, Mov_rm64_imm32]),
    immediate: Forms([Mov_rm8_imm8, Mov_rm16_imm16, Mov_rm32_imm32, Mov_rm64_imm32]),
    accumulator: Forms([Mov_r8_imm8, Mov_r16_imm16, Mov_r32_imm32, Mov_rm64_imm32]),
};

const SHL: ShiftForms = ShiftForms {
    one: Forms([Shl_rm8_1, Shl_rm16_1, Shl_rm32_1, Shl_rm64_1]),
    immediate: Forms([Shl_rm8_imm8, Shl_rm16_imm8, Shl_rm32_imm8, Shl_rm64_imm8]),
    register: Forms([Shl_rm8_CL, Shl_rm16_CL, Shl_rm32_CL, Shl_rm64_CL]),
};

const SHR: ShiftForms = ShiftForms {
    one: Forms([Shr_rm8_1, Shr_rm16_1, Shr_rm32_1, Shr_rm64_1]),
    immediate: Forms([Shr_rm8_imm8, Shr_rm16_imm8, Shr_rm32_imm8, Shr_rm64_imm8]),
    register: Forms([Shr_rm8_CL, Shr_rm16_CL, Shr_rm32_CL, Shr_rm64_CL]),
};

const SAR: ShiftForms = ShiftForms {
    one: Forms([Sar_rm8_1, Sar_rm16_1, Sar_rm32_1, Sar_rm64_1]),
    immediate: Forms([Sar_rm8_imm8, Sar_rm16_imm8, Sar_rm32_imm8, Sar_rm64_imm8]),
    register: Forms([Sar_rm8_CL, Sar_rm16_CL, Sar_rm32_CL, Sar_rm64_CL]),
};

const ROL: ShiftForms = ShiftForms {
    one: Forms([Rol_rm8_1, Rol_rm16_1, Rol_rm32_1, Rol_rm64_1]),
    immediate: Forms([Rol_rm8_imm8, Rol_rm16_imm8, Rol_rm32_imm8, Rol_rm64_imm8]),
    register: Forms([Rol_rm8_CL, Rol_rm16_CL, Rol_rm32_CL, Rol_rm64_CL]),
};

pub(super) const TEST: Forms = Forms([Test_rm8_r8, Test_rm16_r16, Test_rm32_r32, Test_rm64_r64]);
pub(super) const TEST_IMMEDIATE: Forms = Forms([
    Test_rm8_imm8,
    Test_rm16_imm16,
    Test_rm32_imm32,
    Test_rm64_imm32,
]);
pub(super) const TEST_ACCUMULATOR: Forms =
    Forms([Test_AL_imm8, Test_AX_imm16, Test_EAX_imm32, Test_RAX_imm32]);

pub(super) const INC: Forms = Forms([Inc_rm8, Inc_rm16, Inc_rm32, Inc_rm64]);
pub(super) const DEC: Forms = Forms([Dec_rm8, Dec_rm16, Dec_rm32, Dec_rm64]);

pub(super) const XCHG: Forms = Forms([Xchg_rm8_r8, Xchg_rm16_r16, Xchg_rm32_r32, Xchg_rm64_r64]);
pub(super) const XADD: Forms = Forms([Xadd_rm8_r8, Xadd_rm16_r16, Xadd_rm32_r32, Xadd_rm64_r64]);
pub(super) const CMPXCHG: Forms = Forms([
    Cmpxchg_rm8_r8,
    Cmpxchg_rm16_r16,
    Cmpxchg_rm32_r32,
    Cmpxchg_rm64_r64,
]);
