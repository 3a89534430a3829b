//! Turns the operand of a debug record into one value, and fits that value to its variable.
//!
//! Invariant: the values made here are recipes that are never scheduled, so they add no code.

use gimli::constants as dwarf;
use ir_core::source::{Attr, Entity, EntityId, Source, Tag};
use ir_core::ssa::Function;
use ir_core::{BlockId, Fragment, Op, Recipe, Type, ValueId, Values};

use crate::constant::Constant;
use crate::types::Scalars;

/// The size of a `long double` in memory. Its 80 bits are followed by padding.
pub(super) const LONG_DOUBLE_BITS: u32 = 128;

/// How many conversions may lie between an argument and a value that still counts as it.
const MAX_ARGUMENT_CONVERSIONS: usize = 3;

/// Whether a value is one of the function's arguments, or was converted from one.
pub(super) fn is_argument(function: &Function, mut value: ValueId) -> bool {
    // Parameters are numbered in the order in which they were added.
    let parameters = &function.blocks[BlockId::ENTRY].params;
    for _ in 0..=MAX_ARGUMENT_CONVERSIONS {
        if parameters.binary_search(&value).is_ok() {
            return true;
        }
        let &[operand] = function.values.operands(value) else {
            return false;
        };
        value = operand;
    }
    false
}

/// Returns one value with the bits of all the parts. The first part is the lowest.
pub(super) fn concatenate(values: &mut Values, parts: &[ValueId]) -> ValueId {
    if let &[only] = parts {
        return only;
    }
    let (low_parts, high_parts) = parts.split_at(parts.len().next_power_of_two() / 2);
    let low = concatenate(values, low_parts);
    let low = as_integer(values, low);
    let high = concatenate(values, high_parts);
    let high = as_integer(values, high);
    let bits = values.ty(low).bits() + values.ty(high).bits();
    values.expression(Op::Concat, Type::Int(bits as u16), &[low, high])
}

/// Returns the bits of a value as an integer of the same width.
pub(super) fn as_integer(values: &mut Values, value: ValueId) -> ValueId {
    let ty = values.ty(value).as_int();
    values.expression(Op::Bitcast, ty, &[value])
}

/// The value of a number or of a symbol's address. Any other constant has none.
pub(super) fn constant(values: &mut Values, ty: Type, constant: &Constant) -> Option<ValueId> {
    if let &Constant::Symbol(symbol, offset) = constant {
        return Some(values.intern(ty, Recipe::Symbol(symbol, offset)));
    }
    let words = constant.words()?;
    if words[1..].iter().all(|&word| word == 0) {
        return Some(values.constant(ty, words[0]));
    }
    let mut parts = Scalars::new();
    for (index, low_bit) in (0..ty.bits()).step_by(64).enumerate() {
        let width = (ty.bits() - low_bit).min(64);
        let word = words.get(index).copied().unwrap_or(0);
        parts.push(values.constant(Type::Int(width as u16), word));
    }
    let bits = concatenate(values, &parts);
    Some(values.expression(Op::Bitcast, ty, &[bits]))
}

/// Adapts a value to a variable or a fragment of `wanted_bits`, where 0 means an unknown size.
///
/// A binding truncates or zero-extends its value. Returns `None` if that might show a wrong
/// number. `is_signed` tells the signedness of the variable, if that is known.
pub(super) fn fit_to_width(
    values: &mut Values,
    value: ValueId,
    wanted_bits: u64,
    is_signed: impl FnOnce() -> Option<bool>,
) -> Option<ValueId> {
    let ty = values.ty(value);
    let value_bits = u64::from(ty.bits());
    if wanted_bits == 0 || wanted_bits == value_bits {
        return Some(value);
    }
    // The value of a `memset` is one byte, whatever its size. LLVM records it only if it is zero.
    if values.as_constant(value) == Some(0) && (ty == Type::I8 || wanted_bits <= 64) {
        return Some(zero_extend(values, value, wanted_bits));
    }
    if ty.is_float() {
        let is_long_double = ty == Type::F80 && wanted_bits == LONG_DOUBLE_BITS.into();
        return is_long_double.then_some(value);
    }
    if wanted_bits < value_bits {
        return Some(value);
    }

    // The value is narrower than the variable, perhaps only because it is not whole bytes.
    let is_same_in_bytes = wanted_bits == u64::from(8 * ty.bytes());
    let is_nonnegative = values.as_signed(value).is_some_and(|number| number >= 0);
    match is_signed() {
        Some(false) => Some(zero_extend(values, value, wanted_bits)),
        Some(true) if is_nonnegative => Some(zero_extend(values, value, wanted_bits)),
        Some(true) if is_same_in_bytes && ty != Type::BOOL => {
            let wanted = Type::Int(wanted_bits as u16);
            Some(values.expression(Op::SExt, wanted, &[value]))
        }
        Some(true) => None,
        None => is_same_in_bytes.then_some(value),
    }
}

/// Extends an integer to `bits`, or as far as an integer goes. A binding does that by itself only
/// to the end of the value's last word.
pub(super) fn zero_extend(values: &mut Values, value: ValueId, bits: u64) -> ValueId {
    let bits = bits.min(Type::MAX_BITS.into()) as u32;
    if bits <= values.ty(value).bits().next_multiple_of(64) {
        return value;
    }
    let integer = as_integer(values, value);
    values.expression(Op::ZExt, Type::Int(bits as u16), &[integer])
}

/// A variable's type, under its typedefs and qualifiers.
fn underlying_type(source: &Source, variable: EntityId) -> &Entity {
    let mut entity = &source.entities[variable];
    for _ in 1..Source::MAX_NESTING {
        if !entity.tag.has_size_of_its_type() {
            break;
        }
        let Some(ty) = entity.entity(Attr::Type) else {
            break;
        };
        entity = &source.entities[ty];
    }
    entity
}

/// The DWARF encoding of a variable's type, if that is a base type.
fn encoding(source: &Source, variable: EntityId) -> Option<dwarf::DwAte> {
    let number = underlying_type(source, variable).unsigned(Attr::Encoding)?;
    number.try_into().ok().map(dwarf::DwAte)
}

/// Whether a variable is a vector, of which the fragment is anything but one lane.
pub(super) fn has_lanes(source: &Source, variable: EntityId, fragment: Option<Fragment>) -> bool {
    let ty = underlying_type(source, variable);
    if !ty.has(Attr::Vector) {
        return false;
    }
    let lane_bits = ty
        .entity(Attr::Type)
        .and_then(|lane| source.size_in_bits(lane));
    fragment.is_none_or(|fragment| Some(fragment.bits.into()) != lane_bits)
}

/// Whether a variable is a real or a complex floating-point number.
pub(super) fn is_floating(source: &Source, variable: EntityId) -> bool {
    let encoding = encoding(source, variable);
    encoding == Some(dwarf::DW_ATE_float) || encoding == Some(dwarf::DW_ATE_complex_float)
}

/// Whether a variable is a signed or an unsigned integer, or `None` if it is neither.
pub(super) fn is_signed(source: &Source, variable: EntityId) -> Option<bool> {
    match encoding(source, variable)? {
        dwarf::DW_ATE_signed | dwarf::DW_ATE_signed_char => Some(true),
        dwarf::DW_ATE_unsigned
        | dwarf::DW_ATE_unsigned_char
        | dwarf::DW_ATE_boolean
        | dwarf::DW_ATE_UTF => Some(false),
        _ => None,
    }
}

/// Whether a variable has a qualifier, or its elements have if it is an array.
pub(super) fn is_qualified(source: &Source, variable: EntityId, qualifier: Tag) -> bool {
    let inner = |&id: &EntityId| {
        let entity = &source.entities[id];
        let is_wrapper = entity.tag == Tag::Array || entity.tag.has_size_of_its_type();
        entity.entity(Attr::Type).filter(|_| is_wrapper)
    };
    let mut types = std::iter::successors(Some(variable), inner).take(Source::MAX_NESTING);
    types.any(|id| source.entities[id].tag == qualifier)
}
