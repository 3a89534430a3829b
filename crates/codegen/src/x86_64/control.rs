//! Encodes calls and indirect jumps. The assembler adds the direct jumps between blocks.

use iced_x86::Code::{self, Call_rm64, Jmp_rm64, Lea_r64_m};
use iced_x86::Register;
use ir_core::allocated::{Address, Base, Operand};
use ir_core::target::Reg;
use ir_core::{Op, Relocation, RelocationKind, RelocationTarget, SymbolId, Type};

use super::emit::{Arg, Emitter, build_instruction};
use super::forms::Size;
use crate::assemble::TABLE_ENTRY_SHIFT;

// The opcodes that are followed by a 32-bit displacement.
const CALL_NEAR: u8 = 0xe8;
pub(super) const JMP_NEAR: u8 = 0xe9;

/// On an indirect call or jump, the prefix of this segment means `notrack`.
const NOTRACK: Register = Register::DS;

impl Emitter<'_, '_> {
    pub(super) fn call(&mut self, callee: Operand, is_tail: bool, is_untracked: bool) {
        match callee {
            Operand::Symbol(symbol) if self.assembler.tls_model(symbol).is_some() => {
                self.call_descriptor(symbol);
            }
            Operand::Symbol(symbol) if self.assembler.is_called_through_got(symbol) => {
                let code = if is_tail { Jmp_rm64 } else { Call_rm64 };
                self.emit(code, &[Arg::symbol(RelocationKind::GotCall32, symbol)]);
            }
            Operand::Symbol(symbol) => self.call_direct(symbol, is_tail),
            address if is_untracked && is_tail => self.emit_untracked(Jmp_rm64, address),
            address if is_untracked => self.emit_untracked(Call_rm64, address),
            address if is_tail => self.jump_indirect(address),
            address => self.emit_sized(Call_rm64, Size::Quad, &[address]),
        }
    }

    fn call_direct(&mut self, symbol: SymbolId, is_tail: bool) {
        let opcode = if is_tail { JMP_NEAR } else { CALL_NEAR };
        let bytes = [opcode, 0, 0, 0, 0];
        // The displacement follows the opcode, and counts from its own end.
        let relocation = Relocation {
            offset: 1,
            kind: RelocationKind::Call,
            target: RelocationTarget::Symbol(symbol),
            addend: -4,
        };
        self.assembler.instruction(&bytes, Some(relocation));
    }

    pub(super) fn jump_indirect(&mut self, address: Operand) {
        self.emit_sized(Jmp_rm64, Size::Quad, &[address]);
    }

    /// Jumps along the edge that `index` selects. `table` and `target` are scratch registers.
    pub(super) fn jump_by_table(
        &mut self,
        index: Reg,
        edges: &[Operand],
        table: Reg,
        target: Operand,
    ) {
        let entry = Operand::Memory(Address {
            base: Base::Register(table),
            index: Some(index),
            shift: TABLE_ENTRY_SHIFT,
            offset: 0,
        });
        let table = Operand::Register(table);
        let start = Arg::pool(self.assembler.jump_table(edges));
        self.emit(Lea_r64_m, &[self.arg(table, Size::Quad), start]);
        self.sign_extend(Type::I32, Size::Quad, target, entry);
        self.two_address(Op::Add, Size::Quad, target, table);
        self.emit_untracked(Jmp_rm64, target);
    }

    /// Emits an indirect call or jump whose target needs no mark.
    fn emit_untracked(&mut self, code: Code, address: Operand) {
        let mut instruction = build_instruction(code, &[self.arg(address, Size::Quad)]);
        if self.assembler.protection().marks_targets {
            instruction.set_segment_prefix(NOTRACK);
        }
        self.encode(&instruction, None);
    }
}
