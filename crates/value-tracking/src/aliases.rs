//! Values that share their low bits, so that a place which holds one also holds some of the other.
//!
//! A register that holds `sext(x)` has `x` in its low bits. One that holds `x` has `trunc(x)`.
//! One that holds a vector also has each *field* of it: a run of its bits, such as a lane.

use ir_core::{Op, Recipe, ValueId, Values};

use crate::program::WORD_BITS;

/// A value whose low bits are those of another.
#[derive(Clone, Copy)]
pub(crate) struct Alias {
    pub(crate) value: ValueId,
    /// How many low bits the two have in common. It is `u16::MAX` if they are the same number, and
    /// differ at most in their types or in how many zeros lie above it.
    pub(crate) shared_bits: u16,
}

/// The value itself in its canonical form, and then the operands that it takes its low bits from.
/// Each shares no more bits than the one before.
pub(crate) fn aliases(values: &Values, value: ValueId) -> impl Iterator<Item = Alias> {
    let itself = Alias {
        value: canonical(values, value),
        shared_bits: u16::MAX,
    };
    std::iter::successors(Some(itself), |&alias| next_alias(values, alias))
}

/// A run of the bits of a value that is wider than a word.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub(crate) whole: ValueId,
    pub(crate) offset: u16,
    pub(crate) bits: u16,
}

impl Field {
    /// Its low `bits`, if it has so many.
    pub(crate) fn low(self, bits: u16) -> Option<Self> {
        (bits <= self.bits).then_some(Self { bits, ..self })
    }
}

/// The field that a value is, if it has the form that `Values::extract` gives one.
/// One that starts at bit 0 is an alias instead.
pub(crate) fn field(values: &Values, value: ValueId) -> Option<Field> {
    let value = canonical(values, value);
    let [shifted, ..] = values.made_by(Op::Trunc, value)?;
    let [whole, count, _] = values.made_by(Op::LShr, shifted)?;
    let whole_bits = values.ty(whole).bits();
    let bits = values.ty(value).bits();
    let offset = values.as_constant(count)?;
    let is_inside = offset <= u64::from(whole_bits - bits);
    (whole_bits > WORD_BITS && is_inside).then(|| Field {
        whole: canonical(values, whole),
        offset: offset as u16,
        bits: bits as u16,
    })
}

/// Strips bitcasts and zero extensions. They change no bits, so holdings are filed without them.
pub(crate) fn canonical(values: &Values, mut value: ValueId) -> ValueId {
    while let Recipe::Op(Op::Bitcast | Op::ZExt, [operand, ..]) = values.recipe(value) {
        value = operand;
    }
    value
}

fn next_alias(values: &Values, alias: Alias) -> Option<Alias> {
    let recipe = values.recipe(alias.value);
    let Recipe::Op(Op::Trunc | Op::SExt | Op::Concat, [operand, ..]) = recipe else {
        return None;
    };
    let narrower = values.ty(alias.value).bits().min(values.ty(operand).bits());
    Some(Alias {
        value: canonical(values, operand),
        shared_bits: alias.shared_bits.min(narrower as u16),
    })
}
