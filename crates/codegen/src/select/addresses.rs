//! Folds the arithmetic that computes an address into the form `base + (index << shift) + offset`.
//!
//! Invariant: every address that is returned has a base, and keeps within the machine's
//! `AddressLimits` apart from the offset of a slot or symbol.

use ir_core::allocated::{Address, Base, Operand};
use ir_core::{Op, Recipe, ValueId};

use super::selector::Selector;

/// `index << shift`.
#[derive(Clone, Copy)]
pub(super) struct ScaledIndex {
    index: ValueId,
    shift: u8,
}

/// `base + offset`.
#[derive(Clone, Copy)]
struct Displaced {
    base: ValueId,
    offset: i32,
}

impl Selector<'_> {
    /// An operand for the memory that `address` points to.
    pub(super) fn memory_operand(&mut self, address: ValueId) -> Operand {
        let Displaced { base, offset } = self.fold_offset(address, 0);
        let address = match self.foldable(Op::Add, base) {
            Some([a, b, _]) => self.address_of_sum(a, b, offset),
            None => self.with_base(base, Address::new(Base::None, offset)),
        };
        Operand::Memory(address)
    }

    /// The address `a + b + offset`, with a shift of either term folded in.
    pub(super) fn address_of_sum(&mut self, a: ValueId, b: ValueId, offset: i32) -> Address {
        // A constant is best as the base, and a shifted term as the index.
        let is_constant = |value| self.values.recipe(value).is_constant();
        let b_is_base = is_constant(b) || (self.scaled_index(a).is_some() && !is_constant(a));
        let base = if b_is_base { b } else { a };
        let index = if b_is_base { a } else { b };

        let Displaced { base, offset } = self.fold_offset(base, offset);
        let unscaled = ScaledIndex { index, shift: 0 };
        let ScaledIndex { index, shift } = self.scaled_index(index).unwrap_or(unscaled);
        let Displaced {
            base: index,
            offset,
        } = self.fold_index_offset(index, shift, offset);
        let without_base = Address {
            base: Base::None,
            index: Some(self.register(index)),
            shift,
            offset,
        };
        self.with_base(base, without_base)
    }

    /// Matches a left shift by a constant that an address can do.
    pub(super) fn scaled_index(&self, value: ValueId) -> Option<ScaledIndex> {
        let [index, shift, _] = self.foldable(Op::Shl, value)?;
        let shift = u8::try_from(self.values.as_constant(shift)?).ok()?;
        (shift <= self.address_limits.max_index_shift).then_some(ScaledIndex { index, shift })
    }

    /// The address of a slot or a near symbol, which needs no register.
    pub(super) fn fixed_address(&self, value: ValueId) -> Option<Address> {
        let (base, offset) = match self.values.recipe(value) {
            Recipe::Slot(slot, offset) => (Base::Slot(slot), offset),
            Recipe::Symbol(symbol, offset) if self.context.symbols[symbol].is_near => {
                (Base::Symbol(symbol), offset)
            }
            _ => return None,
        };
        let offset = self.address_limits.offset(offset)?;
        Some(Address::new(base, offset))
    }

    /// Completes an address that lacks its base.
    fn with_base(&mut self, base: ValueId, rest: Address) -> Address {
        if let Some(fixed) = self.fixed_address(base) {
            let address = Address {
                base: fixed.base,
                offset: fixed.offset + rest.offset,
                ..rest
            };
            if self.context.machine.accepts_address(&address) {
                return address;
            }
        }
        let base = Base::Register(self.register(base));
        Address { base, ..rest }
    }

    /// Rewrites `base + offset` so that a constant addend of `base` is part of the offset.
    fn fold_offset(&self, base: ValueId, offset: i32) -> Displaced {
        let unchanged = Displaced { base, offset };
        self.try_fold_offset(base, offset).unwrap_or(unchanged)
    }

    /// Rewrites `(index << shift) + offset` so that a constant addend of `index` is part of the offset.
    fn fold_index_offset(&self, index: ValueId, shift: u8, offset: i32) -> Displaced {
        let folded = || {
            let [base, addend, _] = self.foldable(Op::Add, index)?;
            let addend = self.address_limits.offset(self.values.as_signed(addend)?)?;
            let total = (i64::from(addend) << shift) + i64::from(offset);
            let offset = self.address_limits.offset(total)?;
            Some(Displaced { base, offset })
        };
        folded().unwrap_or(Displaced {
            base: index,
            offset,
        })
    }

    fn try_fold_offset(&self, sum: ValueId, offset: i32) -> Option<Displaced> {
        let [base, addend, _] = self.values.made_by(Op::Add, sum)?;
        let addend = self.values.as_signed(addend)?;
        let total = addend.checked_add(offset.into())?;
        let offset = self.address_limits.offset(total)?;
        // If the sum is in a register anyway, using the base would keep a second register live.
        if self.is_needed(sum) && !self.is_needed(self.skip_free_casts(base)) {
            return None;
        }
        Some(Displaced { base, offset })
    }
}
