//! The unwind codes of AArch64. Each stands for an instruction of a prologue, which the unwinder
//! undoes: it loads registers from the stack pointer, raises that, or sets it from `x29`.

use ir_core::EntityRef;
use ir_core::target::Reg;
use ir_core::target::aarch64::{FP, LR, SP, v, x};

use crate::UnwindRow;
use crate::windows::point::Point;

const WORD: i64 = 8;
const STACK_UNIT: i64 = 16;

/// A code's bits. Its first byte is the most significant, and is zero only if it has no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Code(u32);

impl Code {
    const SET_FP: Self = Self(0xe1);
    pub(super) const NOP: Self = Self(0xe3);
    pub(super) const END: Self = Self(0xe4);
    /// What follows is the prologue of the function that this entry's code is a part of.
    pub(super) const END_CHAINED: Self = Self(0xe5);
    const SIGN: Self = Self(0xfc);

    pub(super) fn bytes(self) -> impl Iterator<Item = u8> {
        let bytes = self.0.to_be_bytes().into_iter();
        bytes.skip_while(|&byte| byte == 0)
    }

    /// `sub sp, sp, size`.
    fn allocate(size: i64) -> Option<Self> {
        let code = |opcode, bits| Some(Self(opcode | field(size, STACK_UNIT, bits)?));
        code(0, 5)
            .or_else(|| code(0xc000, 11))
            .or_else(|| code(0xe000_0000, 24))
    }

    /// `add x29, sp, offset`.
    fn set_frame_pointer(offset: i64) -> Option<Self> {
        match field(offset, WORD, 8)? {
            0 => Some(Self::SET_FP),
            words => Some(Self(0xe200 | words)),
        }
    }

    /// `str` or `stp` at `[sp, offset]`.
    fn store(registers: &[Reg], offset: i64) -> Option<Self> {
        let (opcode, number) = match *registers {
            [FP, LR] => (0x40, 0),
            [first, LR] => (0xd600, general(first).filter(|it| it % 2 == 0)? / 2),
            [first, second] if second.index() != first.index() + 1 => return None,
            [first, _] if first < SP => (0xc800, general(first)?),
            [first, second] => (0xd800, float(second).and(float(first))?),
            [only] if only < SP => (0xd000, general(only)?),
            [only] => (0xdc00, float(only)?),
            _ => return None,
        };
        Some(Self(opcode | number << 6 | field(offset, WORD, 6)?))
    }

    /// `str` or `stp` at `[sp, -size]!`.
    fn push(registers: &[Reg], size: i64) -> Option<Self> {
        let (opcode, number, bits) = match *registers {
            [FP, LR] => (0x80, 0, 6),
            [first, second] if second.index() != first.index() + 1 => return None,
            [first, _] if first == x(19) && size < 256 => {
                return Some(Self(0x20 | field(size, WORD, 5)?));
            }
            [first, second] if first < SP => (0xcc00, general(second).and(general(first))?, 6),
            [first, second] => (0xda00, float(second).and(float(first))?, 6),
            [only] if only < SP => (0xd400, general(only)?, 5),
            [only] => (0xde00, float(only)?, 5),
            _ => return None,
        };
        Some(Self(
            opcode | number << bits | field(size - WORD, WORD, bits)?,
        ))
    }
}

/// How many units a number has, if it is a multiple of them and their count fits in `bits`.
fn field(number: i64, unit: i64, bits: u32) -> Option<u32> {
    let count = u32::try_from(number / unit).ok()?;
    (number % unit == 0 && count < 1 << bits).then_some(count)
}

/// The number that codes give one of `x19` to `x30`.
fn general(register: Reg) -> Option<u32> {
    let is_preserved = (x(19)..=LR).contains(&register);
    is_preserved.then(|| (register.index() - x(19).index()) as u32)
}

/// The number that codes give one of `d8` to `d15`.
fn float(register: Reg) -> Option<u32> {
    let is_preserved = (v(8)..=v(15)).contains(&register);
    is_preserved.then(|| (register.index() - v(8).index()) as u32)
}

/// The frame that some codes have built.
pub(super) struct Frame<'a> {
    row: &'a UnwindRow,
    /// How far below the CFA the codes take the stack pointer to be.
    depth: i64,
    /// Undoing them begins by setting the stack pointer from `x29`, so it may really be anywhere.
    is_anchored: bool,
}

impl<'a> Frame<'a> {
    pub(super) fn on_entry(row: &'a UnwindRow) -> Self {
        Self {
            row,
            depth: 0,
            is_anchored: false,
        }
    }

    /// Whether the codes hold wherever their last row does.
    pub(super) fn is_settled(&self) -> bool {
        self.row.cfa_register == SP || self.is_anchored
    }

    /// The one code that leads on to the row of a point, if there is one.
    ///
    /// A store counts from the stack pointer. After one that follows the setting of `x29`, the next
    /// instruction is therefore said to set that again, whatever it really does.
    pub(super) fn step_to(&mut self, point: &Point<'a>) -> Option<Code> {
        let before = self.row;
        let row = if point.is_dead() { before } else { point.row };
        let mut saves = row.saved.clone();
        saves.retain(|save| !before.saved.contains(save));
        let keeps_saves = before.saved.len() + saves.len() == row.saved.len();
        let keeps_cfa =
            (row.cfa_register, row.cfa_offset) == (before.cfa_register, before.cfa_offset);
        if !keeps_saves || !(keeps_cfa || before.cfa_register == SP) {
            return None;
        }
        self.row = row;
        if row.is_signed != before.is_signed {
            let is_alone = keeps_cfa && saves.is_empty();
            return (row.is_signed && is_alone).then_some(Code::SIGN);
        }
        match row.cfa_register {
            SP => self.save(&mut saves, row.cfa_offset.into()),
            FP if saves.is_empty() && self.is_anchored => Some(Code::NOP),
            FP if saves.is_empty() => {
                self.is_anchored = true;
                Code::set_frame_pointer(self.depth - i64::from(row.cfa_offset))
            }
            // Codes are undone backwards, and `x29` has to be read before it is restored.
            FP if saves.iter().any(|&(register, _)| register == FP) => None,
            FP if keeps_cfa => {
                let code = self.save(&mut saves, point.instruction.stack_depth?.into());
                self.is_anchored = false;
                code
            }
            _ => None,
        }
    }

    /// The code of an instruction that makes these saves, and leaves the stack at this depth.
    fn save(&mut self, saves: &mut [(Reg, i32)], depth: i64) -> Option<Code> {
        let growth = depth - std::mem::replace(&mut self.depth, depth);
        saves.sort_by_key(|&(_, from_cfa)| from_cfa);
        let (registers, lowest) = match *saves {
            [] if growth == 0 => return Some(Code::NOP),
            [] => return Code::allocate(growth),
            [(only, at)] => (&[only][..], at),
            [(first, at), (second, next)] if next == at.wrapping_add(8) => {
                (&[first, second][..], at)
            }
            _ => return None,
        };
        let offset = depth + i64::from(lowest);
        let pushed = Code::push(registers, growth).filter(|_| offset == 0);
        let stored = Code::store(registers, offset).filter(|_| growth == 0 || self.is_anchored);
        pushed.or(stored)
    }
}

/// The codes of a prologue that would build the frame of a row, in any number of instructions.
pub(super) fn of_row(row: &UnwindRow) -> Option<Vec<Code>> {
    let mut codes = Vec::from_iter(row.is_signed.then_some(Code::SIGN));
    let mut depth = 0;
    let mut grow = |codes: &mut Vec<Code>, needed: i64| {
        if needed > depth {
            let size = (needed - depth + STACK_UNIT - 1) / STACK_UNIT * STACK_UNIT;
            codes.push(Code::allocate(size)?);
            depth += size;
        }
        Some(depth)
    };
    let mut saves = row.saved.clone();
    saves.sort_by_key(|&(_, from_cfa)| std::cmp::Reverse(from_cfa));
    for (register, from_cfa) in saves {
        let from_cfa = i64::from(from_cfa);
        let offset = grow(&mut codes, -from_cfa)? + from_cfa;
        codes.push(Code::store(&[register], offset)?);
    }
    let pointer_depth = i64::from(row.cfa_offset);
    let offset = grow(&mut codes, pointer_depth)? - pointer_depth;
    match row.cfa_register {
        SP if offset == 0 => {}
        FP => codes.push(Code::set_frame_pointer(offset)?),
        _ => return None,
    }
    Some(codes)
}
