//! Finds the upper lanes of a vector in the place that holds it.

use ir_core::{Op, Place, Type, ValueId};

use super::{Attempt, Found};
use crate::aliases::aliases;
use crate::program::WORD_BITS;

impl Attempt<'_, '_> {
    /// Reads a value that `Values::extract` has cut from one that is wider than a word.
    pub(super) fn try_field(&mut self, value: ValueId, ty: Type) -> Option<Found> {
        let [shifted, ..] = self.values.made_by(Op::Trunc, value)?;
        let [whole, count, _] = self.values.made_by(Op::LShr, shifted)?;
        if self.values.ty(whole).bits() <= WORD_BITS {
            return None;
        }
        let offset = u16::try_from(self.values.as_constant(count)?).ok()?;
        let whole = aliases(self.values, whole).next()?.value;
        self.search.consulted.push(whole);
        let bits = ty.bits() as u16;
        let end = offset.checked_add(bits)?;
        let places = self.holdings.own_places(whole).iter();
        let covering = places.filter(|it| it.bits >= end);
        let within = covering.map(|place| Place {
            storage: place.storage,
            offset: place.offset + offset,
            bits,
        });
        self.read_best(within, ty)
    }
}
