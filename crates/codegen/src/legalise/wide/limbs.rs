//! The *limbs* of an integer of more than 64 bits: whole words from the low end, and a last limb
//! with the bits that are left. A value of any other type is its own only limb.
//!
//! Invariant: a wide value that has been split stays, unscheduled, with the concatenation of its
//! limbs as its recipe. So its users find the limbs there, and a debugger finds it in pieces.

use ir_core::{Op, Recipe, Type, ValueId, Values};
use smallvec::SmallVec;

pub(super) const WORD: Type = Type::I64;
pub(super) const WORD_BITS: u32 = 64;
pub(super) const WORD_BYTES: i64 = 8;

/// The parts of one number, the lowest first.
pub(super) type Limbs = SmallVec<[ValueId; 4]>;

pub(super) fn is_wide(ty: Type) -> bool {
    matches!(ty, Type::Int(bits) if u32::from(bits) > WORD_BITS)
}

fn integer(bits: u32) -> Type {
    Type::Int(bits as u16)
}

pub(crate) fn limb_types(ty: Type) -> impl Iterator<Item = Type> {
    let mut whole_words = 0;
    let mut last = ty;
    if is_wide(ty) {
        whole_words = (ty.bits() - 1) / WORD_BITS;
        last = integer(ty.bits() - WORD_BITS * whole_words);
    }
    std::iter::repeat_n(WORD, whole_words as usize).chain([last])
}

/// The limbs of a constant, or of a value that has been split.
pub(super) fn limbs_of(values: &mut Values, value: ValueId) -> Limbs {
    let mut limbs = Limbs::new();
    let mut rest = value;
    while is_wide(values.ty(rest)) {
        let high_type = integer(values.ty(rest).bits() - WORD_BITS);
        let [low, high] = match values.recipe(values.resolve(rest)) {
            Recipe::Op(Op::Concat, [low, high, _]) => [low, high],
            Recipe::Const(bits) => [values.constant(WORD, bits), values.constant(high_type, 0)],
            Recipe::Undefined => [values.undefined(WORD), values.undefined(high_type)],
            other => unreachable!("{other:?} is used before it was split"),
        };
        limbs.push(low);
        rest = high;
    }
    limbs.push(rest);
    limbs
}

/// Gives a wide value the recipe `concat(limbs[0], concat(limbs[1], …))`.
pub(super) fn set_limbs(values: &mut Values, value: ValueId, limbs: &[ValueId]) {
    let &[lowest, ref middle @ .., highest] = limbs else {
        unreachable!("a wide integer has at least two limbs")
    };
    let mut high = highest;
    for &low in middle.iter().rev() {
        let ty = integer(WORD_BITS + values.ty(high).bits());
        high = values.add(ty, Recipe::op(Op::Concat, &[low, high]));
    }
    values.set_recipe(value, Recipe::op(Op::Concat, &[lowest, high]));
}

/// Replaces each wide value in a list of operands with its limbs.
pub(super) fn split_uses(values: &mut Values, list: &[ValueId]) -> Limbs {
    list.iter()
        .flat_map(|&value| limbs_of(values, value))
        .collect()
}

/// Replaces each wide value in a list of results or parameters with new limbs, which the caller has
/// to define.
pub(super) fn split_definitions(values: &mut Values, list: &[ValueId]) -> Limbs {
    for &value in list {
        let ty = values.ty(value);
        if is_wide(ty) {
            let limbs: Limbs = limb_types(ty).map(|limb| values.opaque(limb)).collect();
            set_limbs(values, value, &limbs);
        }
    }
    split_uses(values, list)
}
