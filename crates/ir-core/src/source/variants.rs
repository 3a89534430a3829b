//! The order of a tagged union's variants.

use super::{Attr, Entity, EntityId, Tag};
use crate::PrimaryMap;

/// For a value that is not in memory, gdb 13 reads the fields of any variant as those of the
/// first. If only one variant has fields, listing it first makes that correct.
///
/// Each of `variants` is a variant, or the one member that stands for it.
pub fn put_only_payload_first(entities: &PrimaryMap<EntityId, Entity>, variants: &mut [EntityId]) {
    let with_fields = variants.iter().filter(|&&it| has_fields(entities, it));
    if with_fields.count() == 1 {
        variants.sort_by_key(|&variant| !has_fields(entities, variant));
    }
}

fn has_fields(entities: &PrimaryMap<EntityId, Entity>, variant: EntityId) -> bool {
    let variant = &entities[variant];
    let member = match variant.members[..] {
        [] => variant,
        [only] => &entities[only],
        _ => return true,
    };
    let Some(ty) = member.entity(Attr::Type).and_then(|ty| entities.get(ty)) else {
        return false;
    };
    let is_field = |&child: &EntityId| entities[child].tag == Tag::Member;
    ty.members.iter().any(is_field)
}
