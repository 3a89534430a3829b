//! Turns values into operands. Asking for one may write instructions and add registers, so the
//! order of the requests shows in the output.

use std::fmt::{self, Display};

use ir_core::ssa::Space;
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{Recipe, RelocationTarget, SlotId, SymbolId, SymbolKind, Type, ValueId};

use super::registers::frame_register;
use super::writer::{Writer, emit, relocate_name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    Register(VirtualRegister),
    /// A constant of some type, given by its bits.
    Constant(Type, u64),
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(register) => register.fmt(f),
            Self::Constant(Type::F32, bits) => write!(f, "0f{bits:08X}"),
            Self::Constant(Type::F64, bits) => write!(f, "0d{bits:016X}"),
            Self::Constant(Type::BOOL, bits) => bits.fmt(f),
            Self::Constant(ty, bits) => ty.signed(bits).fmt(f),
        }
    }
}

/// An address as the sum of a register and a constant.
struct Sum {
    base: VirtualRegister,
    offset: i64,
}

impl Writer<'_> {
    /// A value as a register or a constant. An address is first computed in a register.
    pub(super) fn operand(&mut self, value: ValueId) -> Operand {
        let ty = self.ty(value);
        let Sum { base, offset } = match self.values.recipe(value) {
            Recipe::Const(bits) => return Operand::Constant(ty, bits),
            Recipe::Undefined => return Operand::Constant(ty, 0),
            Recipe::Slot(slot, offset) => match self.slot_address(slot, offset) {
                Some(address) => address,
                // A frame that takes no room is nowhere, but its address must not be null.
                None => return Operand::Constant(ty, self.context.target.stack_align.into()),
            },
            Recipe::Symbol(symbol, offset) => {
                let base = self.symbol_address(symbol);
                Sum { base, offset }
            }
            _ => return Operand::Register(self.register(value)),
        };
        if offset == 0 {
            return Operand::Register(base);
        }
        let sum = self.temporary(ty);
        emit!(self, "add.s64 {sum}, {base}, {offset};");
        Operand::Register(sum)
    }

    /// Several values as operands, separated by commas.
    pub(super) fn operand_list(&mut self, values: &[ValueId]) -> String {
        let as_text = |&value| self.operand(value).to_string();
        let operands: Vec<_> = values.iter().map(as_text).collect();
        operands.join(", ")
    }

    /// A value as a register, to which a constant is first copied.
    pub(super) fn in_register(&mut self, value: ValueId) -> VirtualRegister {
        let operand = self.operand(value);
        if let Operand::Register(register) = operand {
            return register;
        }
        let register = self.temporary(self.ty(value));
        self.copy(register, operand);
        register
    }

    /// A truth value as a predicate.
    pub(super) fn condition(&mut self, value: ValueId) -> VirtualRegister {
        if let Some(predicate) = self.registers.predicate(value) {
            return predicate;
        }
        let number = self.operand(value);
        let bit = self.temporary(Type::I32);
        let predicate = self.temporary_predicate();
        emit!(self, "and.b32 {bit}, {number}, 1;");
        emit!(self, "setp.ne.b32 {predicate}, {bit}, 0;");
        predicate
    }

    /// The operand, in brackets, for the memory at an address.
    pub(super) fn memory_operand(&mut self, address: ValueId) -> String {
        if let Recipe::Slot(slot, offset) = self.values.recipe(address)
            && let Some(Sum { base, offset }) = self.slot_address(slot, offset)
            && i32::try_from(offset).is_ok()
        {
            return format!("[{base}+{offset}]");
        }
        format!("[{}]", self.in_register(address))
    }

    pub(super) fn copy(&mut self, to: VirtualRegister, from: Operand) {
        emit!(self, "mov.b{} {to}, {from};", to.ty.bits());
    }

    /// An address within a slot, or `None` if the frame takes no room.
    fn slot_address(&self, slot: SlotId, offset: i64) -> Option<Sum> {
        let frame = &self.output.frame;
        let base = frame_register(frame)?;
        let slot_start = frame.slots[slot].offset + i64::from(frame.stack_depth);
        let offset = slot_start.wrapping_add(offset);
        Some(Sum { base, offset })
    }

    fn symbol_address(&mut self, id: SymbolId) -> VirtualRegister {
        let address = self.temporary(Type::I64);
        let symbol = &self.context.symbols[id];
        // Data that names no space lies in the global one, and its address has to be made generic.
        let is_generic = symbol.kind == SymbolKind::Data && symbol.space == Space::Generic;
        let mnemonic = if is_generic { "cvta.global" } else { "mov" };
        emit!(self, "{mnemonic}.u64 {address}, ?;");
        relocate_name(&mut self.output.code, RelocationTarget::Symbol(id));
        address
    }
}
