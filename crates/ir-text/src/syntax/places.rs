//! Places: some or all of the bits of a register, a slot, or a Wasm local, operand or global.
//!
//! `$rax` is the whole storage, `$rax:32` its low 32 bits, and `$rax[8, 16]` 16 bits from bit 8.

use ir_core::target::{Container, Reg};
use ir_core::{EntityRef, Frame, Module, Place, SlotId, Storage};

use crate::lexer::{TokenKind, numbered, spell};
use crate::parser::Parser;
use crate::printer::{BodyPrinter, Printer};
use crate::tokens::Parsed;

/// The `[offset, bits]` that may follow a storage or a variable.
pub(super) struct BitRange<T> {
    pub offset: T,
    pub bits: T,
}

impl Parser<'_> {
    pub(super) fn register(&mut self) -> Parsed<Reg> {
        let name = self.input.name(TokenKind::Storage)?;
        let register = self.registers.get(&name).copied();
        register.ok_or_else(|| self.input.reject("is not a register of the target"))
    }

    /// Reads a slot's name without a `$`, which stands for its address and not its contents.
    pub(super) fn slot(&mut self) -> Parsed<SlotId> {
        let wanted = "a slot, as in `slot0`";
        let number = self.input.require(wanted, |word| numbered(word, "slot"))?;
        self.declared_slot(number)
    }

    fn declared_slot(&self, number: usize) -> Parsed<SlotId> {
        if number >= self.body.frame.slots.len() {
            return Err(self.input.reject("is not declared"));
        }
        Ok(SlotId::new(number))
    }

    pub(super) fn storage(&mut self) -> Parsed<Storage> {
        let name = self.input.peek();
        if let Some(number) = numbered(name, "$local") {
            self.input.advance();
            if number >= self.body.frame.locals.len() {
                return Err(self.input.reject("is not declared"));
            }
            return Ok(Storage::Local(number as u32));
        }
        if let Some(number) = numbered(name, "$operand")
            && let Ok(number) = number.try_into()
        {
            self.input.advance();
            return Ok(Storage::Operand(number));
        }
        // Another target may have a register of this name.
        if self.module.target.container == Container::Wasm && self.input.eat("$global") {
            return self.symbol().map(Storage::Global);
        }
        if let Some(number) = numbered(name, "$slot") {
            self.input.advance();
            return self.declared_slot(number).map(Storage::Slot);
        }
        self.register().map(Storage::Register)
    }

    /// Reads a place, which is its whole storage unless it gives its bits.
    pub(super) fn place(&mut self) -> Parsed<Place> {
        let storage = self.storage()?;
        let whole = storage_bits(storage, &self.body.frame, &self.module);
        self.place_in(storage, whole)
    }

    /// Reads the bits that may follow `storage`. Without them, the place has `default_bits`.
    pub(super) fn place_in(&mut self, storage: Storage, default_bits: u64) -> Parsed<Place> {
        if let Some(BitRange { offset, bits }) = self.bit_range()? {
            return Ok(Place {
                storage,
                offset,
                bits,
            });
        }
        let bits = if self.input.eat(":") {
            self.input.number()?
        } else {
            let complaint = "is too large to be one place: give its bits";
            let too_large = |_| self.input.reject(complaint);
            default_bits.try_into().map_err(too_large)?
        };
        Ok(Place {
            storage,
            offset: 0,
            bits,
        })
    }

    /// Reads a range of bits, if one follows.
    pub(super) fn bit_range<T: TryFrom<i128>>(&mut self) -> Parsed<Option<BitRange<T>>> {
        if !self.input.eat("[") {
            return Ok(None);
        }
        let offset = self.input.number()?;
        self.input.expect(",")?;
        let bits = self.input.number()?;
        self.input.expect("]")?;
        Ok(Some(BitRange { offset, bits }))
    }
}

fn storage_bits(storage: Storage, frame: &Frame, module: &Module) -> u64 {
    match storage {
        Storage::Register(register) => module.target.registers[register].bits.into(),
        Storage::Slot(slot) => frame.slots[slot].size.saturating_mul(8),
        Storage::Local(index) => frame.locals[index as usize].bits().into(),
        Storage::Operand(_) => Storage::OPERAND_BITS.into(),
        Storage::Global(symbol) => module.symbols[symbol].wasm.global.ty.bits().into(),
    }
}

impl Printer<'_> {
    pub(super) fn register(&self, id: Reg) -> String {
        spell('$', &self.module.target.registers[id].name)
    }
}

impl BodyPrinter<'_, '_> {
    /// Formats a place, and leaves out its bits if it is its whole storage.
    pub(super) fn place(&self, place: Place) -> String {
        let whole = storage_bits(place.storage, self.frame, self.printer.module);
        self.place_with_default(place, whole)
    }

    /// Formats a place, and leaves out its bits if they are the lowest `default_bits`.
    pub(super) fn place_with_default(&self, place: Place, default_bits: u64) -> String {
        let Place {
            storage,
            offset,
            bits,
        } = place;
        let storage = match storage {
            Storage::Register(register) => self.printer.register(register),
            Storage::Slot(slot) => format!("${slot}"),
            Storage::Local(index) => format!("$local{index}"),
            Storage::Operand(index) => format!("$operand{index}"),
            Storage::Global(symbol) => format!("$global {}", self.printer.symbol_name(symbol)),
        };
        match offset {
            0 if u64::from(bits) == default_bits => storage,
            0 => format!("{storage}:{bits}"),
            _ => format!("{storage}[{offset}, {bits}]"),
        }
    }
}
