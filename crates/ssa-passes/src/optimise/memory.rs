//! Which instructions write memory, and which addresses may overlap.
//!
//! Types say nothing here, so code that breaks C's rules on aliasing works as it does unoptimised.

use ir_core::ssa::{Access, Function, Inst, Intrinsic, Opcode};
use ir_core::{Op, PrimaryMap, Recipe, SlotId, SlotRole, Symbol, SymbolId, Type, ValueId, Values};

/// What an address counts from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Slot(SlotId),
    Symbol(SymbolId),
    /// A pointer that may lead anywhere.
    Value(ValueId),
}

/// The bytes that a load or store touches.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Region {
    pub(super) base: Base,
    offset: i64,
    pub(super) ty: Type,
}

impl Region {
    pub(super) fn at(address: ValueId, ty: Type, values: &Values) -> Self {
        let (base, offset) = match values.recipe(address) {
            Recipe::Slot(slot, offset) => (Base::Slot(slot), offset),
            Recipe::Symbol(symbol, offset) => (Base::Symbol(symbol), offset),
            Recipe::Op(Op::Add, [base, addend, _])
                if let Some(offset) = values.as_signed(addend) =>
            {
                (Base::Value(base), offset)
            }
            _ => (Base::Value(address), 0),
        };
        Self { base, offset, ty }
    }

    pub(super) fn may_overlap(self, other: Self, symbols: &PrimaryMap<SymbolId, Symbol>) -> bool {
        if self.base == other.base {
            let distance = other.offset.wrapping_sub(self.offset);
            let reach = 1 - i64::from(other.ty.bytes())..i64::from(self.ty.bytes());
            return reach.contains(&distance);
        }
        match (self.base, other.base) {
            (Base::Value(_), _) | (_, Base::Value(_)) => true,
            (Base::Symbol(a), Base::Symbol(b)) => {
                symbols[a].alias_of.is_some() || symbols[b].alias_of.is_some()
            }
            (Base::Slot(_), _) | (_, Base::Slot(_)) => false,
        }
    }
}

/// What an instruction may do to the memory that the program can read.
#[derive(Clone, Copy)]
pub(super) enum Write {
    Store {
        region: Region,
        value: ValueId,
    },
    /// A call may change anything, and after an atomic access so may another thread.
    Anything,
}

impl Write {
    pub(super) fn of(inst: &Inst, function: &Function) -> Option<Self> {
        match (&inst.opcode, inst.args()) {
            (Opcode::Store(Access::PLAIN), &[value, address]) => {
                let region = Region::at(address, function.values.ty(value), &function.values);
                match region.base {
                    Base::Slot(slot) if function.frame.slots[slot].role == SlotRole::Mirror => None,
                    _ => Some(Self::Store { region, value }),
                }
            }
            (Opcode::Intrinsic(Intrinsic::Statement) | Opcode::Keep, _) => None,
            _ if inst.is_removable() || inst.is_debug() => None,
            _ => Some(Self::Anything),
        }
    }
}
