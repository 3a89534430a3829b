//! Rust's enums and Ada's variant records: a struct holds a variant part, whose discriminant says which variant is active.
//!
//! LLVM has no node for a variant. It puts the value that selects one on the variant's only
//! member, so the variants are made here, after all entities have been read.

use std::ops::RangeInclusive;

use ir_core::source::{Attr, AttrValue, Entity, EntityId, Tag, put_only_payload_first};

use super::{Entities, Reader};
use crate::Result;
use crate::syntax::Cursor;

impl Reader<'_, '_> {
    /// Reads the value, such as `i8 -3`, that selects this member of a variant part. The default
    /// variant has none, and neither has an ordinary member.
    pub(super) fn discriminant_value(&mut self) -> Result<()> {
        let Some(mut constant) = self.fields.get("extraData") else {
            return Ok(());
        };
        let Some(part) = self.fields.get("scope") else {
            return Ok(());
        };
        let part = self.nodes.fields_at(part)?;
        if !part.has("tag", "DW_TAG_variant_part") {
            return Ok(());
        }
        // A tuple of one constant stands for that constant.
        if let Ok(&[only]) = self.nodes.tuple_at(constant).as_deref() {
            constant = only;
        }
        let is_signed = self.representation(part.get("discriminator"))?.is_signed == Some(true);
        if constant.peek() == b'[' {
            let ranges = parse_ranges(constant, is_signed)?;
            self.set(Attr::DiscriminantList, AttrValue::Ranges(ranges.into()));
        } else {
            let number = parse_integer(&mut constant, is_signed)?;
            self.set(Attr::DiscriminantValue, integer_value(number, is_signed));
        }
        Ok(())
    }
}

/// Reads an integer type, and returns its width.
fn parse_width(cursor: &mut Cursor<'_>) -> Result<u32> {
    let at = *cursor;
    match cursor.word().strip_prefix('i').map(str::parse) {
        Some(Ok(bits @ 1..=128)) => Ok(bits),
        _ => Err(at.unsupported("this value of a discriminant")),
    }
}

/// Reads a constant such as `i8 -3`. LLVM prints every integer as signed.
fn parse_integer(cursor: &mut Cursor<'_>, is_signed: bool) -> Result<i128> {
    let bits = parse_width(cursor)?;
    let at = *cursor;
    let number = match cursor.word() {
        "false" => 0,
        "true" => 1,
        word => word.parse().map_err(|_| at.expected("a number"))?,
    };
    let mask = if is_signed {
        u128::MAX
    } else {
        u128::MAX >> (128 - bits)
    };
    Ok(number & mask as i128)
}

/// Reads an array that holds the first and the last value of each range.
fn parse_ranges(start: Cursor<'_>, is_signed: bool) -> Result<Vec<RangeInclusive<i128>>> {
    let mut cursor = start;
    cursor.skip_group(b'[')?;
    let mut ends = Vec::new();
    if cursor.eat_word("zeroinitializer") {
        ends = vec![0, 0];
    } else if cursor.eat_word("c") {
        let extend = |byte: u8| {
            if is_signed {
                i128::from(byte as i8)
            } else {
                byte.into()
            }
        };
        ends.extend(cursor.bytes()?.into_iter().map(extend));
    } else {
        cursor.list(*b"[]", |cursor| {
            ends.push(parse_integer(cursor, is_signed)?);
            Ok(())
        })?;
    }
    let (pairs, []) = ends.as_chunks() else {
        return Err(start.expected("two numbers for each range"));
    };
    Ok(pairs.iter().map(|&[first, last]| first..=last).collect())
}

/// The attribute value for a number: a constant if it fits in 64 bits, and otherwise 16 bytes.
fn integer_value(number: i128, is_signed: bool) -> AttrValue {
    let narrow = if is_signed {
        number.try_into().map(AttrValue::Signed)
    } else {
        number.try_into().map(AttrValue::Unsigned)
    };
    narrow.unwrap_or_else(|_| AttrValue::Bytes(number.to_le_bytes().into()))
}

/// Wraps each member of each variant part in a variant, and moves the discriminant into the part.
pub(super) fn add_variants(entities: &mut Entities) {
    for part in entities.keys() {
        if entities[part].tag != Tag::VariantPart {
            continue;
        }
        let mut children = Vec::new();
        if let Some(discriminant) = entities[part].entity(Attr::Discriminant) {
            entities[discriminant].parent = Some(part);
            children.push(discriminant);
        }
        let mut members = std::mem::take(&mut entities[part].members);
        put_only_payload_first(entities, &mut members);
        for member in members {
            children.push(wrap_in_variant(entities, part, member));
        }
        entities[part].members = children;
    }
}

/// Makes the variant for a member, which takes over the member's discriminant value.
fn wrap_in_variant(entities: &mut Entities, part: EntityId, member: EntityId) -> EntityId {
    let all = std::mem::take(&mut entities[member].attrs).into_iter();
    let (attrs, kept) =
        all.partition(|(attr, _)| matches!(attr, Attr::DiscriminantValue | Attr::DiscriminantList));
    entities[member].attrs = kept;
    let fields = take_fields(entities, member);
    let variant = entities.push(Entity {
        tag: Tag::Variant,
        parent: Some(part),
        attrs,
        members: fields.clone(),
    });
    for field in fields {
        entities[field].parent = Some(variant);
    }
    variant
}

/// The fields of the variant that a member stands for. If there are several, the member's type is
/// a `DW_TAG_variant` that only lists them.
fn take_fields(entities: &mut Entities, member: EntityId) -> Vec<EntityId> {
    match entities[member].entity(Attr::Type) {
        Some(list) if entities[list].tag == Tag::Variant => {
            entities[member].attrs.clear();
            std::mem::take(&mut entities[list].members)
        }
        _ => vec![member],
    }
}
