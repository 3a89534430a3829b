//! Encodes plain loads and stores, and the computation of addresses.
//!
//! A load or store adds either an index or a small offset to its base. Whatever else an address
//! has is first added up in [`TEMP`].

use ir_core::allocated::{Address, Base, Operand};
use ir_core::target::Reg;
use ir_core::target::aarch64::{FP, SP};
use ir_core::{RelocationKind, RelocationTarget, SlotId, SlotRole, SymbolId, Type};

use super::emit::{Emitter, TEMP, register};
use super::words::{self, IMM12_LIMIT, Size, Transfer};

/// An address as a register plus an offset of any size.
#[derive(Clone, Copy)]
struct BaseOffset {
    base: Reg,
    offset: i64,
}

impl BaseOffset {
    fn new(base: Reg, offset: i64) -> Self {
        Self { base, offset }
    }
}

impl Emitter<'_, '_> {
    /// Moves between registers and slots.
    pub(super) fn copy(&mut self, ty: Type, to: Operand, from: Operand) {
        let start_of = |slot| Address::new(Base::Slot(slot), 0);
        match (to, from) {
            (Operand::Slot(slot), _) => self.transfer(Transfer::store(ty), from, start_of(slot)),
            (_, Operand::Slot(slot)) => self.transfer(Transfer::load(ty), to, start_of(slot)),
            _ if ty.is_float() => self.float_move(ty, register(to), register(from)),
            _ => self.mov(Size::X, register(to), register(from)),
        }
    }

    /// Emits a load into `value`, or a store of it. What is stored may be an immediate.
    pub(super) fn transfer(&mut self, transfer: Transfer, value: Operand, address: Address) {
        let fits = |offset| transfer.takes_offset(offset);
        let mut resolved = self.resolve_base(address, TEMP, fits);
        if let Some(index) = address.index {
            if resolved.offset == 0 && transfer.takes_shift(address.shift) {
                let value = self.transferred_register(transfer, value);
                self.emit(transfer.at_index(value, resolved.base, index, address.shift));
                return;
            }
            self.add_register(Size::X, TEMP, resolved.base, index, address.shift);
            resolved.base = TEMP;
        }
        if !fits(resolved.offset) {
            // The transfer keeps the low 12 bits if it can, so that one `add` may do the rest.
            let low_bits = resolved.offset & (IMM12_LIMIT - 1);
            let kept = if fits(low_bits) { low_bits } else { 0 };
            self.add_constant(Size::X, TEMP, resolved.base, resolved.offset - kept);
            resolved = BaseOffset::new(TEMP, kept);
        }
        let value = self.transferred_register(transfer, value);
        let word = transfer.at_offset(value, resolved.base, resolved.offset);
        self.emit(word.expect("the offset was brought into range"));
    }

    /// The register that is loaded or stored. An immediate is first built in a scratch register.
    fn transferred_register(&mut self, transfer: Transfer, value: Operand) -> Reg {
        let Operand::Immediate(bits) = value else {
            return register(value);
        };
        let stored = bits as u64 & Type::Int(transfer.bits()).mask();
        self.in_register(Size::X, Operand::Immediate(stored as i64))
    }

    /// Computes an address into `to`.
    pub(super) fn address(&mut self, size: Size, to: Reg, address: Address) {
        let fits = |offset| words::add_immediate(size, to, SP, offset).is_some();
        let Some(index) = address.index else {
            let BaseOffset { base, offset } = self.resolve_base(address, to, fits);
            // A symbol's address, with its offset, has gone straight into the result.
            if !matches!(address.base, Base::Symbol(_)) {
                self.add_constant(size, to, base, offset);
            }
            return;
        };
        let BaseOffset { base, offset } = self.resolve_base(address, TEMP, fits);
        if offset == 0 {
            self.add_register(size, to, base, index, address.shift);
        } else {
            self.add_register(size, TEMP, base, index, address.shift);
            self.add_constant(size, to, TEMP, offset);
        }
    }

    /// Resolves all of an address but its index. The address of a symbol is computed into
    /// `symbol_register`. `fits` says which offsets the user can take without more instructions.
    fn resolve_base(
        &mut self,
        address: Address,
        symbol_register: Reg,
        fits: impl Fn(i64) -> bool,
    ) -> BaseOffset {
        let offset = i64::from(address.offset);
        match address.base {
            Base::Register(base) => BaseOffset::new(base, offset),
            Base::Slot(slot) => self.resolve_slot(slot, offset, fits),
            Base::Symbol(symbol) => {
                self.near_address(symbol_register, RelocationTarget::Symbol(symbol), offset);
                BaseOffset::new(symbol_register, 0)
            }
            Base::None => unreachable!("selection gives every address a base"),
        }
    }

    /// Addresses a slot from the frame pointer if the offset fits, or if the stack pointer moves.
    /// Otherwise the stack pointer is better, because offsets reach much further up than down.
    fn resolve_slot(&self, slot: SlotId, offset: i64, fits: impl Fn(i64) -> bool) -> BaseOffset {
        let frame = self.assembler.frame();
        let slot = &frame.slots[slot];
        if slot.role == SlotRole::Outgoing {
            return BaseOffset::new(SP, slot.offset + offset);
        }
        let from_cfa = slot.offset + offset;
        if let Some(depth) = frame.pointer_depth {
            let from_frame_pointer = from_cfa + i64::from(depth);
            if self.assembler.has_dynamic_stack() || fits(from_frame_pointer) {
                return BaseOffset::new(FP, from_frame_pointer);
            }
        }
        BaseOffset::new(SP, from_cfa + i64::from(frame.stack_depth))
    }

    /// Computes the address of something within 4 GiB of the code.
    pub(super) fn near_address(&mut self, to: Reg, target: RelocationTarget, addend: i64) {
        self.emit_relocated(words::adrp(to), RelocationKind::Page, target, addend);
        let add = words::add_page_offset(to);
        self.emit_relocated(add, RelocationKind::PageOffset, target, addend);
    }

    /// Loads the address of a symbol from the global offset table.
    pub(super) fn far_address(&mut self, to: Reg, symbol: SymbolId) {
        let target = RelocationTarget::Symbol(symbol);
        self.emit_relocated(words::adrp(to), RelocationKind::GotPage, target, 0);
        let load = words::load_at_page_offset(to, to);
        self.emit_relocated(load, RelocationKind::GotPageOffset, target, 0);
    }
}
