//! Variables that are constants. The form of a `DW_AT_const_value` has to suit its type's sign.

use gimli::write::AttributeValue;
use ir_core::source::{Attr, EntityId, Source, Tag};
use ir_core::{Location, Piece, Type, Values};
use smallvec::SmallVec;

/// The `DW_AT_const_value` of a variable, if the whole of it is one constant of up to 64 bits.
pub(super) fn const_value(
    source: &Source,
    variable: EntityId,
    values: &Values,
    pieces: &[Piece],
) -> Option<AttributeValue> {
    let [piece] = pieces else { return None };
    let (None, Location::Value(value)) = (piece.fragment, piece.location) else {
        return None;
    };
    let bits = values.as_constant(value)?;
    let size @ 1..=64 = source.size_in_bits(variable)? else {
        return None;
    };
    if has_variants(source, variable) {
        return None;
    }
    let ty = Type::Int(size as u16);
    if is_signed(source, variable) {
        Some(AttributeValue::Sdata(ty.signed(bits)))
    } else {
        Some(AttributeValue::Udata(bits & ty.mask()))
    }
}

/// Whether a variable's value is or contains a tagged union. gdb 13 looks for the discriminant of a
/// `DW_AT_const_value` at address 0, so such a constant needs a location.
pub(crate) fn has_variants(source: &Source, variable: EntityId) -> bool {
    // A constant is small, so its type is too. The limit ends the search in any other.
    const MAX_ENTITIES: usize = 256;
    let mut left = SmallVec::<[EntityId; 8]>::from_slice(&[variable]);
    for _ in 0..MAX_ENTITIES {
        let Some(id) = left.pop() else { break };
        let entity = &source.entities[id];
        match entity.tag {
            Tag::VariantPart => return true,
            Tag::Struct | Tag::Class | Tag::Union => {
                left.extend(entity.members.iter().copied().take(MAX_ENTITIES));
            }
            tag if tag == Tag::Array || tag.has_size_of_its_type() => {
                left.extend(entity.entity(Attr::Type));
            }
            _ => {}
        }
    }
    false
}

/// Whether a variable or type is a signed integer, behind any typedefs, qualifiers and enums.
pub(crate) fn is_signed(source: &Source, entity: EntityId) -> bool {
    let mut entity = &source.entities[entity];
    // The limit ends the walk if the types form a cycle.
    for _ in 0..Source::MAX_NESTING {
        if entity.tag == Tag::Base {
            let encoding = entity.unsigned(Attr::Encoding);
            let is = |expected: gimli::DwAte| encoding == Some(expected.0.into());
            return is(gimli::DW_ATE_signed) || is(gimli::DW_ATE_signed_char);
        }
        match entity.entity(Attr::Type) {
            Some(inner) if entity.tag.has_size_of_its_type() => entity = &source.entities[inner],
            _ => break,
        }
    }
    false
}
