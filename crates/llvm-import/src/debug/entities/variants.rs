//! Rust's enums: a struct holds a variant part, whose discriminant says which variant is active.
//!
//! LLVM has no node for a variant. It puts the value that selects one on the variant's only
//! member, so the variants are made here, after all entities have been read.

use ir_core::source::{Attr, AttrValue, Entity, EntityId, Tag, put_only_payload_first};

use super::{Entities, Reader};
use crate::Result;

impl Reader<'_, '_> {
    /// Reads the value, such as `i8 -3`, that selects this member of a variant part. The default
    /// variant has none, and neither has an ordinary member.
    ///
    /// We cannot describe a list of values, so a member that has one is marked as a declaration.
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
        let ty = constant.word();
        let Some(Ok(bits @ 1..=128)) = ty.strip_prefix('i').map(str::parse::<u32>) else {
            self.set_flag(Attr::Declaration, true);
            return Ok(());
        };
        let Ok(mut number) = constant.peek_word().parse::<i128>() else {
            return Err(constant.expected("a number"));
        };
        // LLVM prints every integer as signed.
        let is_signed = self.representation(part.get("discriminator"))?.is_signed == Some(true);
        if !is_signed {
            let mask = u128::MAX >> (128 - bits);
            number &= mask as i128;
        }
        self.set(Attr::DiscriminantValue, integer_value(number, is_signed));
        Ok(())
    }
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
        drop_undescribed_variants(entities, &mut members);
        put_only_payload_first(entities, &mut members);
        for member in members {
            children.push(wrap_in_variant(entities, part, member));
        }
        entities[part].members = children;
    }
}

/// Leaves out the variants whose values we cannot describe. The default goes with them, since a
/// debugger would select it for those values.
fn drop_undescribed_variants(entities: &Entities, members: &mut Vec<EntityId>) {
    let is_undescribed = |&member: &EntityId| entities[member].has(Attr::Declaration);
    if members.iter().any(is_undescribed) {
        members.retain(|&member| entities[member].has(Attr::DiscriminantValue));
    }
}

/// Makes the variant for a member, which takes over the member's discriminant value.
fn wrap_in_variant(entities: &mut Entities, part: EntityId, member: EntityId) -> EntityId {
    let all = std::mem::take(&mut entities[member].attrs).into_iter();
    let (attrs, kept) = all.partition(|(attr, _)| *attr == Attr::DiscriminantValue);
    entities[member].attrs = kept;
    let variant = entities.push(Entity {
        tag: Tag::Variant,
        parent: Some(part),
        attrs,
        members: vec![member],
    });
    entities[member].parent = Some(variant);
    variant
}
