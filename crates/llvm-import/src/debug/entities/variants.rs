//! Rust's enums: a struct holds a variant part, and the part's discriminant says which variant is there.
//!
//! LLVM has no node for a variant. It puts the value that selects one on the variant's only member.

use ir_core::PrimaryMap;
use ir_core::source::{Attr, AttrValue, Entity, EntityId, Tag};

use super::Reader;
use crate::Result;
use crate::debug::nodes::Fields;

impl<'a> Reader<'a, '_> {
    pub(super) fn discriminant(&mut self) -> Result<()> {
        if let Some(mut discriminant) = self.fields.get("discriminator") {
            self.set(
                Attr::Discriminant,
                AttrValue::Entity(self.nodes.entity(&mut discriminant)?),
            );
        }
        Ok(())
    }

    /// Takes the value, such as `i8 -3`, that selects a member of a variant part. The default variant has none.
    pub(super) fn selecting_value(&mut self) -> Result<()> {
        let (Some(mut constant), Some(mut part)) =
            (self.fields.get("extraData"), self.fields.get("scope"))
        else {
            return Ok(());
        };
        let Some(Ok(bits @ 1..=128)) = constant.word().strip_prefix('i').map(str::parse::<u32>)
        else {
            return Ok(());
        };
        let number: i128 = constant
            .peek_word()
            .parse()
            .map_err(|_| constant.expected("a number"))?;
        let is_signed = self.has_signed_discriminant(self.nodes.fields(&mut part)?)?;
        let number = if is_signed {
            number
        } else {
            number & (u128::MAX >> (128 - bits)) as i128
        };
        self.set(Attr::DiscriminantValue, integer(number, is_signed));
        Ok(())
    }

    fn has_signed_discriminant(&self, part: Fields<'a>) -> Result<bool> {
        let Some(mut discriminant) = part.get("discriminator") else {
            return Ok(false);
        };
        let ty = self
            .nodes
            .fields(&mut self.nodes.fields(&mut discriminant)?.required("baseType")?)?;
        Ok(ty.is("encoding", "DW_ATE_signed"))
    }
}

/// A number of up to 128 bits.
fn integer(number: i128, is_signed: bool) -> AttrValue {
    let narrow = if is_signed {
        number.try_into().map(AttrValue::Signed)
    } else {
        number.try_into().map(AttrValue::Unsigned)
    };
    narrow.unwrap_or_else(|_| AttrValue::Bytes(number.to_le_bytes().into()))
}

fn has_fields(entities: &PrimaryMap<EntityId, Entity>, member: EntityId) -> bool {
    let ty = entities[member].entity(Attr::Type);
    ty.is_some_and(|ty| {
        entities[ty]
            .members
            .iter()
            .any(|&field| entities[field].tag == Tag::Member)
    })
}

/// Wraps each member of a variant part in a variant, and moves the discriminant into the part.
pub(super) fn add_variants(entities: &mut PrimaryMap<EntityId, Entity>) {
    for part in entities.keys() {
        if entities[part].tag != Tag::VariantPart {
            continue;
        }
        let mut members = Vec::from_iter(entities[part].entity(Attr::Discriminant));
        members
            .iter()
            .for_each(|&discriminant| entities[discriminant].parent = Some(part));
        let mut variants = std::mem::take(&mut entities[part].members);
        // Outside memory, gdb 13 reads any variant's fields as the first's. That is right if no other has any.
        if variants
            .iter()
            .filter(|&&member| has_fields(entities, member))
            .count()
            == 1
        {
            variants.sort_by_key(|&member| !has_fields(entities, member));
        }
        for member in variants {
            let attrs = entities[member]
                .attrs
                .extract_if(.., |(attr, _)| *attr == Attr::DiscriminantValue)
                .collect();
            let variant = entities.push(Entity {
                tag: Tag::Variant,
                parent: Some(part),
                attrs,
                members: vec![member],
            });
            entities[member].parent = Some(variant);
            members.push(variant);
        }
        entities[part].members = members;
    }
}
