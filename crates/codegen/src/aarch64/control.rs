//! Encodes calls and jumps through tables. The assembler adds the direct jumps between blocks.

use ir_core::allocated::{Address, Base, Operand};
use ir_core::target::Reg;
use ir_core::{RelocationKind, RelocationTarget, Type};

use super::emit::{CONSTANT_TEMP, Emitter, TEMP, register};
use super::words::{self, ADD, B, BL, Size, Transfer};
use crate::assemble::TABLE_ENTRY_SHIFT;

impl Emitter<'_, '_> {
    pub(super) fn call(&mut self, callee: Operand, is_tail: bool) {
        let marks_targets = self.assembler.protection().marks_targets;
        match callee {
            Operand::Symbol(symbol) if self.assembler.tls_model(symbol).is_some() => {
                self.call_descriptor(symbol);
            }
            Operand::Symbol(symbol) if self.assembler.is_called_through_got(symbol) => {
                self.far_address(TEMP, symbol);
                self.call(Operand::Register(TEMP), is_tail);
            }
            Operand::Symbol(symbol) => {
                let target = RelocationTarget::Symbol(symbol);
                if is_tail {
                    self.emit_relocated(B, RelocationKind::Jump, target, 0);
                } else {
                    self.emit_relocated(BL, RelocationKind::Call, target, 0);
                }
            }
            // The mark at a function's entry accepts a jump only through `x16` or `x17`.
            Operand::Register(address) if is_tail && marks_targets && address != TEMP => {
                self.mov(Size::X, TEMP, address);
                self.emit(words::br(TEMP));
            }
            address if is_tail => self.emit(words::br(register(address))),
            address => self.emit(words::blr(register(address))),
        }
    }

    /// Jumps along the edge that `index` selects.
    pub(super) fn jump_by_table(&mut self, index: Reg, edges: &[Operand]) {
        let table = self.assembler.jump_table(edges);
        self.near_address(TEMP, RelocationTarget::Pool, table.into());
        let entry = Address {
            base: Base::Register(TEMP),
            index: Some(index),
            shift: TABLE_ENTRY_SHIFT,
            offset: 0,
        };
        let load = Transfer::load_signed(Type::I32, Size::X);
        self.transfer(load, Operand::Register(CONSTANT_TEMP), entry);
        self.emit_sized(ADD, Size::X, [TEMP, TEMP, CONSTANT_TEMP]);
        self.emit(words::br(TEMP));
    }
}
