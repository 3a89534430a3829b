//! Hands words to the assembler, and builds the constants and sums that no one instruction holds.

use ir_core::allocated::{Opcode, Operand};
use ir_core::target::Reg;
use ir_core::target::aarch64::{SP, x};
use ir_core::{Relocation, RelocationKind, RelocationTarget, Type};

use super::words::{self, ADD, MOVK, MOVN, MOVZ, ORR, Size, ZERO, with};
use crate::assemble::{Assembler, Encoder, Jump};

/// Holds an address, or the result of an earlier step.
pub(super) const PARTIAL: Reg = x(16);
/// Holds a constant, for the very next word.
pub(super) const CONSTANT: Reg = x(17);

#[derive(Default)]
pub(super) struct State {
    /// How many bytes the prologue has pushed so far.
    pub(super) pushed: i32,
}

impl Encoder for State {
    fn encode(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Operand],
        assembler: &mut Assembler,
    ) -> Option<Jump> {
        Emitter {
            state: self,
            assembler,
        }
        .instruction(opcode, ty, operands)
    }
}

pub(super) struct Emitter<'a, 'b> {
    pub(super) state: &'a mut State,
    pub(super) assembler: &'a mut Assembler<'b>,
}

pub(super) fn register(operand: Operand) -> Reg {
    match operand {
        Operand::Result(register, _) | Operand::Register(register) => register,
        other => unreachable!("{other:?} is no register"),
    }
}

impl Emitter<'_, '_> {
    pub(super) fn emit(&mut self, word: u32) {
        self.assembler.instruction(&word.to_le_bytes(), None);
    }

    pub(super) fn relocated(
        &mut self,
        word: u32,
        kind: RelocationKind,
        target: RelocationTarget,
        addend: i64,
    ) {
        self.assembler.instruction(
            &word.to_le_bytes(),
            Some(Relocation {
                offset: 0,
                kind,
                target,
                addend,
            }),
        );
    }

    pub(super) fn sized<const COUNT: usize>(
        &mut self,
        opcode: u32,
        size: Size,
        registers: [Reg; COUNT],
    ) {
        self.emit(with(opcode | size.field(), registers));
    }

    /// A register that holds an integer operand.
    pub(super) fn source(&mut self, size: Size, operand: Operand) -> Reg {
        match operand {
            Operand::Immediate(0) => ZERO,
            Operand::Immediate(bits) => {
                self.constant(CONSTANT, bits as u64 & size.mask());
                CONSTANT
            }
            _ => register(operand),
        }
    }

    /// Sets all 64 bits.
    pub(super) fn constant(&mut self, to: Reg, bits: u64) {
        let size = if bits <= Size::W.mask() {
            Size::W
        } else {
            Size::X
        };
        let parts = (0..size.bits() / 16).map(|index| (index, (bits >> (16 * index)) as u16));
        let other_than = |filler: u16| parts.clone().filter(move |&(_, part)| part != filler);
        let (opcode, filler) = if other_than(!0).count() < other_than(0).count() {
            (MOVN, !0)
        } else {
            (MOVZ, 0)
        };
        if other_than(filler).count() > 1
            && let Some(word) = words::logical_immediate(ORR, size, to, ZERO, bits)
        {
            return self.emit(word);
        }
        let mut parts = other_than(filler);
        let (index, first) = parts.next().unwrap_or((0, filler));
        self.emit(words::move_wide(opcode, size, to, index, first ^ filler));
        parts.for_each(|(index, part)| self.emit(words::move_wide(MOVK, size, to, index, part)));
    }

    /// `to = from + number`, where either may be the stack pointer. Only the last word writes `to`.
    pub(super) fn add_constant(&mut self, size: Size, to: Reg, from: Reg, number: i64) {
        let add = |to, from, number| words::add_immediate(size, false, to, from, number);
        let low = number % 0x1000;
        match (
            add(to, from, number),
            add(PARTIAL, from, number - low).zip(add(to, PARTIAL, low)),
        ) {
            (Some(word), _) => self.emit(word),
            (_, Some(words)) => <[u32; 2]>::from(words)
                .into_iter()
                .for_each(|word| self.emit(word)),
            _ => {
                let number = self.source(size, Operand::Immediate(number));
                self.add_register(size, to, from, number, 0);
            }
        }
    }

    /// `to = from + (index << shift)`, where the first two may be the stack pointer.
    pub(super) fn add_register(&mut self, size: Size, to: Reg, from: Reg, index: Reg, shift: u8) {
        if to == SP || from == SP {
            self.emit(words::add_extended(ADD, size, [to, from, index], shift));
        } else {
            self.sized(ADD | u32::from(shift) << 10, size, [to, from, index]);
        }
    }
}
