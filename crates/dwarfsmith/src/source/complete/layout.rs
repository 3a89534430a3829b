//! Checks that each field lies within a type that has fields, and that variants can be told apart.
//!
//! A debugger prints such a type wrongly, but the rest of the module is usable. So this runs only
//! under `Options::verify`.

use ir_core::source::{Attr, EntityId, Source, Tag};
use rustc_hash::FxHashSet;

use super::described;
use crate::source::{describe, is_record};
use crate::{Error, ErrorKind};

/// Checks the types that the client described. The source must have been verified.
pub(super) fn check(source: &Source, first: EntityId) -> Result<(), Error> {
    for id in described(source, first) {
        let checked = match source.entities[id].tag {
            Tag::Member | Tag::Inheritance => check_field(source, id),
            Tag::VariantPart => check_variants(source, id),
            _ => Ok(()),
        };
        checked.map_err(|message| Error::new(ErrorKind::Module, message))?;
    }
    Ok(())
}

fn check_field(source: &Source, field: EntityId) -> Result<(), String> {
    let owner = type_around(source, field);
    let names = || (describe(source, field), describe(source, owner));
    if !is_record(source.entities[owner].tag) {
        let (field, owner) = names();
        return Err(format!("{field} was added to {owner}, which has no fields"));
    }
    if let Some(size) = source.entities[owner].unsigned(Attr::Size)
        && let Some(end) = end_in_bits(source, field).map(|bits| bits.div_ceil(8))
        && end > size.into()
    {
        let (field, owner) = names();
        return Err(format!(
            "{field} ends at byte {end}, but {owner} has only {size}"
        ));
    }
    Ok(())
}

/// Where a field ends. One of unknown size, such as a flexible array, only has to begin in time.
fn end_in_bits(source: &Source, id: EntityId) -> Option<u128> {
    let field = &source.entities[id];
    let number = |attr| field.unsigned(attr).map(u128::from);
    if let Some(start) = number(Attr::BitOffset) {
        return Some(start + number(Attr::BitSize)?);
    }
    // A base class has no size here either, since its padding and virtual bases may lie elsewhere.
    let size = source.size_in_bits(id).unwrap_or(0);
    Some(8 * number(Attr::Offset)? + u128::from(size))
}

fn check_variants(source: &Source, part: EntityId) -> Result<(), String> {
    let mut values = FxHashSet::default();
    for &member in &source.entities[part].members {
        let variant = &source.entities[member];
        let value = variant.get(Attr::DiscriminantValue);
        let selector = value.or(variant.get(Attr::DiscriminantList));
        if variant.tag == Tag::Variant && !values.insert(selector) {
            let owner = describe(source, type_around(source, part));
            return Err(format!(
                "two variants of {owner} have the same value, or both have none"
            ));
        }
    }
    Ok(())
}

/// The type that a member was added to, outside any variants.
fn type_around(source: &Source, mut id: EntityId) -> EntityId {
    while let Some(parent) = source.entities[id].parent {
        id = parent;
        if !matches!(source.entities[id].tag, Tag::Variant | Tag::VariantPart) {
            break;
        }
    }
    id
}
