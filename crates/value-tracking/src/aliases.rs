//! Values that share their low bits, so that a place which holds one also holds some of the other.
//!
//! A register that holds `sext(x)` has `x` in its low bits. One that holds `x` has `trunc(x)`.

use ir_core::{Op, Recipe, ValueId, Values};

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

/// Strips bitcasts and zero extensions. They change no bits, so holdings are filed without them.
fn canonical(values: &Values, mut value: ValueId) -> ValueId {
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
