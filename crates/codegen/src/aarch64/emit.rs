//! Hands words to the assembler, and builds the constants and sums that need several instructions.
//!
//! Invariant: the two scratch registers hold nothing from one allocated instruction to the next.

use ir_core::allocated::Operand;
use ir_core::target::Reg;
use ir_core::target::aarch64::{SP, x};
use ir_core::{Relocation, RelocationKind, RelocationTarget};

use super::words::{self, ADD, IMM12_LIMIT, MOVK, MOVN, MOVZ, ORR, Size, ZERO, with_registers};
use crate::assemble::Assembler;

/// The scratch register for an address, or for an intermediate result.
pub(super) const TEMP: Reg = x(16);
/// The scratch register for a constant that the very next instruction reads.
pub(super) const CONSTANT_TEMP: Reg = x(17);

/// What the encoder keeps from one instruction of a function to the next.
#[derive(Default)]
pub(super) struct State {
    /// How many bytes the prologue has pushed so far.
    pub(super) pushed_bytes: i32,
}

/// Encodes one allocated instruction. The other files of this folder add its methods.
pub(super) struct Emitter<'a, 'b> {
    pub(super) state: &'a mut State,
    pub(super) assembler: &'a mut Assembler<'b>,
}

/// The register of an operand that must be one.
pub(super) fn register(operand: Operand) -> Reg {
    match operand {
        Operand::Result(register, _) | Operand::Register(register) => register,
        other => unreachable!("{other:?} is not a register"),
    }
}

impl Emitter<'_, '_> {
    pub(super) fn emit(&mut self, word: u32) {
        self.assembler.instruction(&word.to_le_bytes(), None);
    }

    /// Emits an instruction whose immediate the linker fills in.
    pub(super) fn emit_relocated(
        &mut self,
        word: u32,
        kind: RelocationKind,
        target: RelocationTarget,
        addend: i64,
    ) {
        let relocation = Some(Relocation {
            offset: 0,
            kind,
            target,
            addend,
        });
        self.assembler.instruction(&word.to_le_bytes(), relocation);
    }

    /// Emits an integer instruction that comes in both sizes and takes only registers.
    pub(super) fn emit_sized<const COUNT: usize>(
        &mut self,
        opcode: u32,
        size: Size,
        registers: [Reg; COUNT],
    ) {
        self.emit(with_registers(opcode | size.sf(), registers));
    }

    /// Copies a general register. Neither may be the stack pointer.
    pub(super) fn mov(&mut self, size: Size, to: Reg, from: Reg) {
        self.emit_sized(ORR, size, [to, ZERO, from]);
    }

    /// A register that holds an integer operand. An immediate goes into [`CONSTANT_TEMP`].
    pub(super) fn in_register(&mut self, size: Size, operand: Operand) -> Reg {
        match operand {
            Operand::Immediate(0) => ZERO,
            Operand::Immediate(bits) => {
                self.constant(CONSTANT_TEMP, bits as u64 & size.mask());
                CONSTANT_TEMP
            }
            _ => register(operand),
        }
    }

    /// Sets all 64 bits of a register, in up to four instructions.
    ///
    /// The first is `movz` or `movn`, which sets one halfword and fills the others with zeros or
    /// with ones. A `movk` follows for each further halfword that differs from the filler.
    pub(super) fn constant(&mut self, to: Reg, bits: u64) {
        let size = if bits <= Size::W.mask() {
            Size::W
        } else {
            Size::X
        };
        let halfword = |index: u32| (bits >> (16 * index)) as u16;
        let differing =
            |filler: u16| (0..size.bits() / 16).filter(move |&index| halfword(index) != filler);
        let is_mostly_ones = differing(u16::MAX).count() < differing(0).count();
        let opcode = if is_mostly_ones { MOVN } else { MOVZ };
        let filler = if is_mostly_ones { u16::MAX } else { 0 };

        if differing(filler).count() > 1
            && let Some(word) = words::logical_immediate(ORR, size, to, ZERO, bits)
        {
            self.emit(word);
            return;
        }
        let mut indices = differing(filler);
        let first = indices.next().unwrap_or(0);
        // `movn` inverts its immediate.
        let immediate = halfword(first) ^ filler;
        self.emit(words::move_wide(opcode, size, to, first, immediate));
        for index in indices {
            self.emit(words::move_wide(MOVK, size, to, index, halfword(index)));
        }
    }

    /// Emits `to = from + number`, where either register may be the stack pointer. Only the last
    /// instruction writes `to`.
    pub(super) fn add_constant(&mut self, size: Size, to: Reg, from: Reg, number: i64) {
        if let Some(word) = words::add_immediate(size, to, from, number) {
            self.emit(word);
            return;
        }
        let low = number % IMM12_LIMIT;
        if let Some(add_high) = words::add_immediate(size, TEMP, from, number - low)
            && let Some(add_low) = words::add_immediate(size, to, TEMP, low)
        {
            self.emit(add_high);
            self.emit(add_low);
            return;
        }
        let number = self.in_register(size, Operand::Immediate(number));
        self.add_register(size, to, from, number, 0);
    }

    /// Emits `to = from + (index << shift)`, where `to` and `from` may be the stack pointer.
    pub(super) fn add_register(&mut self, size: Size, to: Reg, from: Reg, index: Reg, shift: u8) {
        let registers = [to, from, index];
        if to == SP || from == SP {
            self.emit(words::add_extended(ADD, size, registers, shift));
        } else {
            self.emit(words::add_shifted(size, registers, shift));
        }
    }
}
