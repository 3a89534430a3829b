//! Pushes the addresses of symbols and of slots.

use gimli::DwOp;
use gimli::leb128::write::Leb128;
use gimli::write::Expression;
use ir_core::{
    Module, Op, Place, Recipe, RelocationKind, SlotId, Storage, SymbolId, TlsRelocation, ValueId,
};
use object_writer::{Anchor, DebugSection, Section, SectionKind};

use super::Encoder;
use super::frame::{SlotAddress, SlotUse};
use super::integer::UpperBits;
use crate::recorder::anchor_address;

/// A debugger finds a thread-local variable by its offset in its module's block.
pub(crate) const THREAD_LOCAL_OFFSET: RelocationKind =
    RelocationKind::ThreadLocal(TlsRelocation::ModuleOffset);

impl Encoder<'_> {
    /// Pushes the address that lies `offset` bytes past a symbol, as a number.
    ///
    /// lldb relocates a `DW_OP_addr` only to read the memory there, and would show a number from
    /// before the program was loaded. So we first read a byte at that number. This changes nothing
    /// where the number is right, and makes the expression fail where it is not.
    pub(super) fn push_symbol(&mut self, symbol: SymbolId, offset: i64) -> Option<()> {
        let is_thread_local = self.context.module.symbols[symbol].thread_local.is_some();
        if is_thread_local || !self.context.capabilities.may_be_relocated {
            return self.push_symbol_to_read(symbol, offset);
        }
        // The offset comes last, because it may lead out of the object.
        self.push_symbol_to_read(symbol, 0)?;
        // A sum is a plain number to lldb if its first term is one.
        self.emit([gimli::DW_OP_lit0, gimli::DW_OP_over, gimli::DW_OP_plus]);
        self.output.op_deref_size(1);
        self.emit([gimli::DW_OP_drop]);
        self.add_constant(offset);
        Some(())
    }

    /// Pushes an address at which the debugger is about to read.
    pub(super) fn push_memory_address(&mut self, address: ValueId) -> Option<()> {
        match self.values.recipe(address) {
            Recipe::Symbol(symbol, offset) => {
                self.count_operand()?;
                self.push_symbol_to_read(symbol, offset)
            }
            // lldb relocates a sum if its first term is the symbol.
            Recipe::Op(Op::Add, [base, index, _]) if self.starts_with_symbol(base) => {
                self.count_operand()?;
                self.push_memory_address(base)?;
                self.push(index, UpperBits::UNKNOWN)?;
                self.emit([gimli::DW_OP_plus]);
                Some(())
            }
            _ => self.push(address, UpperBits::UNKNOWN).map(drop),
        }
    }

    /// Whether an address is a symbol's, or such an address plus one term.
    fn starts_with_symbol(&self, address: ValueId) -> bool {
        let sum = self.values.made_by(Op::Add, address);
        let first_term = sum.map_or(address, |[base, ..]| base);
        matches!(self.values.recipe(first_term), Recipe::Symbol(..))
    }

    fn push_symbol_to_read(&mut self, symbol: SymbolId, offset: i64) -> Option<()> {
        if !self.can_name(symbol) {
            return None;
        }
        let is_thread_local = self.context.module.symbols[symbol].thread_local.is_some();
        let address = |offset| anchor_address(Anchor::Symbol(symbol), offset);
        // Without a linker, an address is translated only if it is a symbol's very own.
        let is_linked = self.context.capabilities.is_linked;
        let addend = if is_linked { offset } else { 0 };
        if let Some(index) = self.context.address_index(address(0)) {
            // An offset is a constant, which a debugger must not move with the module. gdb 13
            // knows only GNU's name for `DW_OP_constx`.
            let operation = if is_thread_local {
                gimli::DW_OP_GNU_const_index
            } else {
                gimli::DW_OP_addrx
            };
            self.push_indexed(operation, index);
            self.add_constant(addend);
        } else {
            // For a thread-local, `relocate_thread_locals` turns the address into an offset.
            self.output.op_addr(address(addend));
        }
        if is_thread_local {
            self.emit([gimli::DW_OP_form_tls_address]);
        }
        self.add_constant(offset - addend);
        Some(())
    }

    /// gimli has no call for these operations, so each byte of the index is given as an opcode.
    fn push_indexed(&mut self, operation: DwOp, index: u64) {
        self.output.op(operation);
        for &byte in Leb128::unsigned(index).bytes() {
            self.output.op(DwOp(byte));
        }
    }

    /// Whether the linked program's debug information will have the symbol's true address.
    fn can_name(&self, symbol: SymbolId) -> bool {
        let context = self.context;
        // An encoder has a frame if it is for a function, and none if it is for a static variable.
        if let Some(frame) = self.frame {
            // Where addresses have classes, a symbol's needs a `DW_AT_address_class` beside it.
            // That applies to a whole variable, so it cannot serve one range of a local.
            if context.capabilities.address_classes.is_some() {
                return false;
            }
            // Nothing would translate the address, and a debugger would read at the object's.
            if !context.capabilities.is_linked {
                return false;
            }
            if context.may_be_dropped(symbol) && !frame.keeps_alive(symbol) {
                return false;
            }
        }
        context.has_address(symbol)
    }

    /// Pushes the address that lies `offset` bytes into a slot.
    pub(super) fn push_slot(&mut self, slot: SlotId, offset: i64, usage: SlotUse) -> Option<()> {
        self.used_frame = true;
        match self.frame?.slot_address(slot, self.base_validity, usage)? {
            SlotAddress::Base(start) => self.output.op_fbreg(start.wrapping_add(offset)),
            SlotAddress::Cfa(start) => {
                self.emit([gimli::DW_OP_call_frame_cfa]);
                self.add_constant(start.wrapping_add(offset));
            }
            SlotAddress::Local {
                local,
                offset: start,
            } => self.push_virtual_register(local, start.wrapping_add(offset))?,
        }
        Some(())
    }

    /// Pushes the address of a place, if it begins at some byte of a slot.
    pub(super) fn push_address_of(&mut self, place: Place) -> Option<()> {
        match place.storage {
            Storage::Slot(slot) if place.offset.is_multiple_of(8) => {
                self.push_slot(slot, (place.offset / 8).into(), SlotUse::Contents)
            }
            _ => None,
        }
    }
}

/// Pushes what a Wasm global holds.
///
/// That is the location of kind 3, with a relocated index of 4 bytes. gimli cannot relocate it, but
/// `DW_OP_addr` is also the byte 3 and then a relocated word.
pub(super) fn push_wasm_global(expression: &mut Expression, global: Anchor) {
    expression.op(gimli::DW_OP_WASM_location);
    expression.op_addr(anchor_address(global, 0));
}

/// Turns each `DW_OP_addr` of a thread-local symbol in a finished debug section into a constant.
///
/// We need the symbol's offset, which a debugger must not move with the module as it does an
/// address. But gimli can relocate only the operand of `DW_OP_addr`, so that stands in until here.
/// Both operands have 8 bytes on every target that has this relocation.
pub(crate) fn relocate_thread_locals(section: &mut Section, module: &Module) {
    for relocation in &mut section.relocations {
        if let Anchor::Symbol(symbol) = relocation.anchor
            && module.symbols[symbol].thread_local.is_some()
        {
            // An entry of the table of addresses has no opcode before it.
            if section.kind != SectionKind::Debug(DebugSection::Addr) {
                let opcode = relocation.offset as usize - 1;
                section.bytes[opcode] = gimli::DW_OP_const8u.0;
            }
            relocation.kind = THREAD_LOCAL_OFFSET;
        }
    }
}
