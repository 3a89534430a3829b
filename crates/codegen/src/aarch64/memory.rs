//! Encodes loads, stores and addresses.

use ir_core::allocated::{Address, Base, Operand};
use ir_core::target::Reg;
use ir_core::target::aarch64::*;
use ir_core::{Op, RelocationKind, RelocationTarget, SlotId, SlotRole, SymbolId, Type};

use super::emit::{CONSTANT, Emitter, PARTIAL, register};
use super::words::{self, ADRP, ORR, Size, Transfer, ZERO, with};

impl Emitter<'_, '_> {
    /// Moves between registers and slots.
    pub(super) fn copy(&mut self, ty: Type, to: Operand, from: Operand) {
        let whole = |slot| Address::new(Base::Slot(slot), 0);
        match (to, from) {
            (Operand::Slot(slot), _) => self.transfer(Transfer::store(ty), from, whole(slot)),
            (_, Operand::Slot(slot)) => self.transfer(Transfer::load(ty), to, whole(slot)),
            _ if ty.is_float() => self.float_move(ty, register(to), register(from)),
            _ => self.sized(ORR, Size::X, [register(to), ZERO, register(from)]),
        }
    }

    /// Loads or stores. What is stored may be an immediate.
    pub(super) fn transfer(&mut self, transfer: Transfer, value: Operand, address: Address) {
        let fits = |offset| transfer.at_offset(ZERO, SP, offset).is_some();
        let (mut base, mut offset) = self.base(address, PARTIAL, fits);
        let is_indexed = offset == 0 && transfer.at_index(ZERO, SP, ZERO, address.shift).is_some();
        if let Some(index) = address.index.filter(|_| !is_indexed) {
            self.add_register(Size::X, PARTIAL, base, index, address.shift);
            base = PARTIAL;
        }
        if !fits(offset) {
            let rest = Some(offset & 0xfff).filter(|&low| fits(low)).unwrap_or(0);
            self.add_constant(Size::X, PARTIAL, base, offset - rest);
            (base, offset) = (PARTIAL, rest);
        }
        let value = match value {
            Operand::Immediate(bits) => {
                let stored = bits as u64 & Type::Int(8 << transfer.scale).mask();
                self.source(Size::X, Operand::Immediate(stored as i64))
            }
            _ => register(value),
        };
        let word = match address.index.filter(|_| is_indexed) {
            Some(index) => transfer.at_index(value, base, index, address.shift),
            None => transfer.at_offset(value, base, offset),
        };
        self.emit(word.expect("the address was brought into range"));
    }

    /// A load that acquires or a store that releases. Those are sequentially consistent with each other too.
    pub(super) fn ordered_transfer(
        &mut self,
        is_load: bool,
        ty: Type,
        value: Operand,
        address: Address,
    ) {
        let base = match address {
            Address {
                base: Base::Register(base),
                index: None,
                offset: 0,
                ..
            } => base,
            _ => {
                self.address(Size::X, PARTIAL, address);
                PARTIAL
            }
        };
        let integer = if ty.is_float() {
            CONSTANT
        } else {
            self.source(Size::of(ty), value)
        };
        if ty.is_float() && !is_load {
            self.float_unary(Op::Bitcast, ty, ty.as_int(), integer, register(value));
        }
        self.emit(words::ordered_transfer(is_load, ty, integer, base));
        if ty.is_float() && is_load {
            self.float_unary(Op::Bitcast, ty.as_int(), ty, register(value), integer);
        }
    }

    pub(super) fn address(&mut self, size: Size, to: Reg, address: Address) {
        let fits = |offset| words::add_immediate(size, false, to, SP, offset).is_some();
        let (base, offset) = self.base(
            address,
            if address.index.is_some() { PARTIAL } else { to },
            fits,
        );
        match address.index {
            None if matches!(address.base, Base::Symbol(_)) => {}
            None => self.add_constant(size, to, base, offset),
            Some(index) if offset == 0 => self.add_register(size, to, base, index, address.shift),
            Some(index) => {
                self.add_register(size, PARTIAL, base, index, address.shift);
                self.add_constant(size, to, PARTIAL, offset);
            }
        }
    }

    /// A register and an offset for all of an address but its index. A symbol's is computed in `spare`.
    fn base(&mut self, address: Address, spare: Reg, fits: impl Fn(i64) -> bool) -> (Reg, i64) {
        let offset = i64::from(address.offset);
        match address.base {
            Base::Register(base) => (base, offset),
            Base::Slot(slot) => self.slot_base(slot, offset, fits),
            Base::Symbol(symbol) => {
                self.near_address(spare, RelocationTarget::Symbol(symbol), offset);
                (spare, 0)
            }
            Base::None => unreachable!("selection gives every address a base"),
        }
    }

    /// Offsets reach much further up than down, so the stack pointer is the better base while it stays put.
    fn slot_base(&self, slot: SlotId, offset: i64, fits: impl Fn(i64) -> bool) -> (Reg, i64) {
        let frame = self.assembler.frame();
        let (role, offset) = (frame.slots[slot].role, frame.slots[slot].offset + offset);
        match frame.pointer_depth.map(|depth| offset + i64::from(depth)) {
            _ if role == SlotRole::Outgoing => (SP, offset),
            Some(from_pointer) if self.assembler.moves_stack || fits(from_pointer) => {
                (FP, from_pointer)
            }
            _ => (SP, offset + i64::from(frame.stack_depth)),
        }
    }

    /// The address of something within 4 GiB of the code.
    pub(super) fn near_address(&mut self, to: Reg, target: RelocationTarget, addend: i64) {
        let add = words::add_immediate(Size::X, false, to, to, 0).expect("zero fits");
        self.relocated(with(ADRP, [to]), RelocationKind::Page, target, addend);
        self.relocated(add, RelocationKind::PageOffset, target, addend);
    }

    /// Loads an address from the global offset table.
    pub(super) fn far_address(&mut self, to: Reg, symbol: SymbolId) {
        let load = Transfer::load(Type::I64)
            .at_offset(to, to, 0)
            .expect("zero fits");
        self.relocated(
            with(ADRP, [to]),
            RelocationKind::GotPage,
            RelocationTarget::Symbol(symbol),
            0,
        );
        self.relocated(
            load,
            RelocationKind::GotPageOffset,
            RelocationTarget::Symbol(symbol),
            0,
        );
    }
}
