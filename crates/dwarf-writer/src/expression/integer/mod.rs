//! Computes the bits of a value in DWARF's generic type.
//!
//! A narrow value has further bits above it on the stack, and those of a register are garbage. We
//! track what is known of these [`UpperBits`], and clean them only for an operation that reads
//! them. A value that is wider than the generic type yields its low bits.
//!
//! This file has the leaves of an expression. `arithmetic` has the operations that read no upper
//! bits, and passes the others on to `comparison`, `division`, `shifts` and `bit_counts`.
//!
//! lldb takes each entry's signedness from wherever the entry came from. So we use no `shra`, `abs`
//! or ordering comparison, and `mod` only on numbers whose top bit is clear.
//!
//! Comments show the stack with its top on the right. `DW_OP_over` turns `a b` into `a b a`, and
//! `DW_OP_rot` turns `a b c` into `c a b`.

mod arithmetic;
mod bit_counts;
mod comparison;
mod division;
mod shifts;
mod upper_bits;

use gimli::{
    DW_OP_and, DW_OP_div, DW_OP_minus, DW_OP_neg, DW_OP_or, DW_OP_shl, DW_OP_shr, DW_OP_xor,
};
use ir_core::target::Reg;
use ir_core::{Op, Place, Recipe, Storage, Type, ValueId};
use object_writer::Anchor;

pub(super) use self::upper_bits::UpperBits;
use super::addresses::push_wasm_global;
use super::frame::SlotUse;
use super::{BaseType, Encoder};

impl Encoder<'_> {
    /// Pushes a value with the `wanted` upper bits, and returns all that is known of them.
    pub(super) fn push(&mut self, value: ValueId, wanted: UpperBits) -> Option<UpperBits> {
        self.count_operand()?;
        let ty = self.values.ty(value);
        let known = match self.values.recipe(value) {
            Recipe::Opaque | Recipe::Undefined | Recipe::Lanes(_) | Recipe::Variable(_) => {
                return None;
            }
            Recipe::Const(bits) => self.push_constant(ty, bits, wanted),
            Recipe::Symbol(symbol, offset) => {
                self.push_symbol(symbol, offset)?;
                UpperBits::UNKNOWN
            }
            Recipe::Slot(slot, offset) => {
                self.push_slot(slot, offset, SlotUse::Address)?;
                UpperBits::UNKNOWN
            }
            Recipe::Held(place) => self.push_contents(ty, place)?,
            Recipe::Entry(place) => self.push_entry_value(place)?,
            Recipe::Op(op, operands) => self.push_operation(op, ty, operands, wanted)?,
        };
        Some(self.extend(ty, known, wanted))
    }

    /// Gives the top of the stack the `wanted` upper bits, unless it is `known` to have them.
    fn extend(&mut self, ty: Type, known: UpperBits, wanted: UpperBits) -> UpperBits {
        // On a stack that may be wider than an address, even a full word has bits above it.
        let has_upper_bits = if self.context.capabilities.may_widen {
            ty.bits() <= self.generic_bits
        } else {
            ty.bits() < self.generic_bits
        };
        if !has_upper_bits {
            UpperBits::BOTH
        } else if wanted.is_zero && !known.is_zero {
            self.apply_constant(DW_OP_and, ty.mask());
            UpperBits::ZERO
        } else if wanted.is_sign && !known.is_sign {
            self.extend_sign(ty, known);
            UpperBits::SIGN
        } else {
            known
        }
    }

    /// Copies the sign bit of the narrow value on top of the stack into the bits above it.
    fn extend_sign(&mut self, ty: Type, known: UpperBits) {
        if ty.bits() == 1 {
            self.apply_constant(DW_OP_and, 1u8);
            self.emit([DW_OP_neg]);
        } else if self.context.capabilities.may_widen {
            // `(x ^ sign) - sign` does not depend on the width of the stack.
            let sign = 1u64 << (ty.bits() - 1);
            self.extend(ty, known, UpperBits::ZERO);
            self.apply_constant(DW_OP_xor, sign);
            self.apply_constant(DW_OP_minus, sign);
        } else {
            // A division stands in for `shra`. It is signed for every debugger, and here exact.
            let unused_bits = self.generic_bits - ty.bits();
            self.apply_constant(DW_OP_shl, unused_bits);
            self.apply_constant(DW_OP_div, 1u64 << unused_bits);
        }
    }

    /// Pushes a constant. Unless zeros are wanted it is sign-extended, which keeps a small negative
    /// number short.
    fn push_constant(&mut self, ty: Type, bits: u64, wanted: UpperBits) -> UpperBits {
        let signed = ty.signed(bits);
        let extension = if wanted.is_zero {
            self.push_unsigned(bits & self.target.address_type().mask());
            UpperBits::ZERO
        } else {
            self.push_number(signed as u64);
            UpperBits::SIGN
        };
        if signed < 0 {
            extension
        } else {
            UpperBits::BOTH
        }
    }

    /// Pushes what a place holds.
    fn push_contents(&mut self, ty: Type, place: Place) -> Option<UpperBits> {
        match place.storage {
            Storage::Slot(_) => {
                self.push_address_of(place)?;
                return Some(self.load(ty));
            }
            Storage::Register(register) => self.push_register(register, ty)?,
            Storage::Local(local) if self.context.capabilities.register_of_local.is_some() => {
                self.push_virtual_register(local, 0)?;
            }
            Storage::Local(local) => self.output.op_wasm_local(local),
            Storage::Operand(index) => self.output.op_wasm_stack(index),
            Storage::Global(symbol) => push_wasm_global(&mut self.output, Anchor::Symbol(symbol)),
        }
        self.shift_down_to(place)
    }

    fn push_register(&mut self, register: Reg, ty: Type) -> Option<()> {
        let number = self.dwarf_register(register);
        // lldb would compute with the whole of a vector register. A typed read makes it give up.
        // Without one, only a float is safe, of which we change no more than the sign bit.
        if self.fits_on_stack(register) {
            self.output.op_breg(number, 0);
        } else if let Some(unsigned) = self.use_base_type(BaseType::Unsigned) {
            self.output.op_regval_type(number, unsigned);
            self.convert_to_generic();
        } else if ty.is_float() {
            self.output.op_breg(number, 0);
        } else {
            return None;
        }
        Some(())
    }

    pub(super) fn fits_on_stack(&self, register: Reg) -> bool {
        u32::from(self.target.registers[register].bits) <= self.generic_bits
    }

    /// Pushes what a place held on entry to the function. DWARF can say that only of a register.
    fn push_entry_value(&mut self, place: Place) -> Option<UpperBits> {
        let Storage::Register(register) = place.storage else {
            return None;
        };
        self.output.op_entry_value(self.register_location(register));
        // The caller may have recorded a typed number, with which integer operations would go
        // wrong. This makes the debugger give up on one, and leaves plain bits as they are.
        if !self.fits_on_stack(register) {
            self.apply_constant(DW_OP_or, 0u8);
        }
        self.shift_down_to(place)
    }

    /// Pushes a value that is just an entry value, as bits or typed as the caller recorded it.
    pub(super) fn push_whole_entry_value(&mut self, mut value: ValueId) -> Option<()> {
        if let Some([bits, ..]) = self.values.made_by(Op::Bitcast, value) {
            value = bits;
        }
        let Recipe::Entry(place) = self.values.recipe(value) else {
            return None;
        };
        let (Storage::Register(register), 0) = (place.storage, place.offset) else {
            return None;
        };
        self.output.op_entry_value(self.register_location(register));
        Some(())
    }

    /// With the whole of a place's storage on top of the stack, makes the place its low bits.
    fn shift_down_to(&mut self, place: Place) -> Option<UpperBits> {
        if place.offset != 0 {
            if place.end() > self.generic_bits {
                return None;
            }
            self.apply_constant(DW_OP_shr, place.offset);
        }
        Some(UpperBits::UNKNOWN)
    }

    /// Replaces the address on top of the stack with the value that is there in memory.
    fn load(&mut self, ty: Type) -> UpperBits {
        let word_bytes = self.generic_bits / 8;
        if ty.bytes() >= word_bytes && !self.context.capabilities.may_widen {
            self.output.op_deref();
        } else {
            self.output.op_deref_size(ty.bytes().min(word_bytes) as u8);
        }
        // A load puts zeros above its bytes, but the last of those may have bits to spare.
        if ty.bits().is_multiple_of(8) {
            UpperBits::ZERO
        } else {
            UpperBits::UNKNOWN
        }
    }
}
