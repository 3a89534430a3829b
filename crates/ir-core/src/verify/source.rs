//! Checks source entities and positions.
//!
//! Every reference must be to the right kind of entity, and every walk outwards, through parents or
//! inlined calls, must end within [`Source::MAX_NESTING`] steps.

use rustc_hash::FxHashSet;

use super::attributes::check_attribute;
use super::macros::check_macros;
use super::{Context, Verdict, check_fragment};
use crate::graph::Lists;
use crate::source::{
    Attr, Entity, EntityId, Global, GlobalValue, Position, PositionId, Source, Tag,
};
use crate::{EntityRef, Error};

/// The entities that code can be in.
const SCOPES: &[Tag] = &[Tag::Function, Tag::Block];

pub(super) fn check_source(source: &Source) -> Verdict {
    for file in source.files.values() {
        for text in [&file.name, &file.directory] {
            check_text(text).context("a file's name")?;
        }
        let name = &file.name;
        require!(
            !file.text.contains(&0),
            "the text of `{name}` has a zero byte"
        );
    }
    for (id, entity) in &source.entities {
        check_entity(entity, source)
            .with_context(|| describe(id, source))
            .or_at(source.text_offset(id))?;
    }
    for position in source.positions.values() {
        check_position(position, source)
            .with_context(|| describe_position(position))
            .or_at(source.text_offset(position.scope))?;
    }
    let mut listed = FxHashSet::default();
    for &unit in &source.units {
        check_unit(unit, &mut listed, source)
            .context("the list of units")
            .or_at(source.text_offset(unit))?;
    }
    for global in &source.globals {
        check_global(global, source)
            .context("a global")
            .or_at(source.text_offset(global.variable))?;
    }
    check_macros(source)?;
    check_entity_nesting(source)?;
    check_inlining_depth(source)
}

/// Checks an entry of the list of units, and adds it to those `listed` so far.
fn check_unit(unit: EntityId, listed: &mut FxHashSet<EntityId>, source: &Source) -> Verdict {
    check_tag(unit, &[Tag::Unit], source)?;
    let is_new = listed.insert(unit);
    require!(is_new, "{} is listed twice", describe(unit, source));
    Ok(())
}

fn check_global(global: &Global, source: &Source) -> Verdict {
    let tags: &[Tag] = match global.value {
        GlobalValue::At(..) => &[Tag::Variable, Tag::CommonBlock],
        GlobalValue::Address(..) => &[Tag::TemplateValue],
        GlobalValue::Constant(_) | GlobalValue::Flag { .. } => &[Tag::Variable],
    };
    check_tag(global.variable, tags, source)?;
    let is_address = matches!(global.value, GlobalValue::Address(..));
    require!(
        !is_address || global.fragment.is_none(),
        "an address has no fragments"
    );
    check_fragment(global.fragment)
}

/// Rejects a zero byte, with which object files and DWARF end their strings.
pub(super) fn check_text(text: &str) -> Verdict {
    require!(!text.contains('\0'), "{text:?} contains a zero byte");
    Ok(())
}

/// Checks that an entity exists and has one of these tags.
pub(super) fn check_tag(id: EntityId, tags: &[Tag], source: &Source) -> Verdict {
    check_exists(id, source)?;
    if tags.contains(&source.entities[id].tag) {
        return Ok(());
    }
    let names: Vec<&str> = tags.iter().map(|tag| tag.name()).collect();
    let wanted = names.join(" or ");
    bail!("{} stands where a {wanted} must", describe(id, source))
}

pub(super) fn check_exists(id: EntityId, source: &Source) -> Verdict {
    require!(source.entities.is_valid(id), "entity {id} does not exist");
    Ok(())
}

fn describe_position(position: &Position) -> String {
    format!("position {}:{}", position.line, position.column)
}

/// What a message calls an entity.
pub(super) fn describe(id: EntityId, source: &Source) -> String {
    let entity = &source.entities[id];
    match entity.text(Attr::Name) {
        Some(name) => format!("{} `{name}`", entity.tag),
        None => format!("{} {id}", entity.tag),
    }
}

fn check_entity(entity: &Entity, source: &Source) -> Verdict {
    for &other in entity.parent.iter().chain(&entity.members) {
        check_exists(other, source)?;
    }
    for &member in &entity.members {
        require!(
            source.entities[member].tag != Tag::Unit,
            "a unit is its member"
        );
    }
    match (entity.tag, entity.parent) {
        (Tag::Unit, Some(_)) => bail!("a unit stands in nothing else"),
        (Tag::Block, None) => bail!("a block must stand in a function or block"),
        (Tag::Block, Some(parent)) => check_tag(parent, SCOPES, source)?,
        _ => {}
    }
    for (index, (attr, value)) in entity.attrs.iter().enumerate() {
        let earlier = &entity.attrs[..index];
        let is_repeated = earlier.iter().any(|(other, _)| other == attr);
        require!(!is_repeated, "it has `{attr}` twice");
        check_attribute(*attr, value, source).with_context(|| format!("`{attr}`"))?;
    }
    Ok(())
}

fn check_position(position: &Position, source: &Source) -> Verdict {
    require!(
        source.files.is_valid(position.file),
        "{} does not exist",
        position.file
    );
    check_position_id(position.inlined_at, source)?;
    check_tag(position.scope, SCOPES, source)
}

pub(super) fn check_position_id(position: Option<PositionId>, source: &Source) -> Verdict {
    require!(
        position.is_none_or(|id| source.positions.is_valid(id)),
        "it names a position that does not exist"
    );
    Ok(())
}

/// Says that one entity stands in another, or that one position is inlined at another.
struct Nesting {
    outer: usize,
    inner: usize,
}

fn check_entity_nesting(source: &Source) -> Verdict {
    let mut nestings = Vec::new();
    let mut nest = |outer: EntityId, inner: EntityId| {
        nestings.push(Nesting {
            outer: outer.index(),
            inner: inner.index(),
        });
    };
    for (id, entity) in &source.entities {
        // A member with no parent of its own stands in each entity that lists it.
        for &member in &entity.members {
            if source.entities[member].parent.is_none() {
                nest(id, member);
            }
        }
        if let Some(parent) = entity.parent {
            nest(parent, id);
        }
    }
    let Some(index) = find_too_deep(source.entities.len(), &nestings) else {
        return Ok(());
    };
    let id = EntityId::new(index);
    let name = describe(id, source);
    let limit = Source::MAX_NESTING;
    let message = format!("{name} stands in a cycle of entities, or in more than {limit} of them");
    Err(Error::new(message).or_at(source.text_offset(id)))
}

fn check_inlining_depth(source: &Source) -> Verdict {
    let mut nestings = Vec::new();
    for (id, position) in &source.positions {
        if let Some(call) = position.inlined_at {
            nestings.push(Nesting {
                outer: call.index(),
                inner: id.index(),
            });
        }
    }
    let Some(index) = find_too_deep(source.positions.len(), &nestings) else {
        return Ok(());
    };
    let position = &source.positions[PositionId::new(index)];
    let name = describe_position(position);
    let limit = Source::MAX_NESTING;
    let message = format!("{name} is inlined in a cycle of calls, or in more than {limit}");
    Err(Error::new(message).or_at(source.text_offset(position.scope)))
}

/// Finds the first of `count` nodes that lies within a cycle, or within too many others.
///
/// This is a topological sort that removes one level of outermost nodes in each round. A node that
/// is left after the last round is too deep.
fn find_too_deep(count: usize, nestings: &[Nesting]) -> Option<usize> {
    let pairs = nestings
        .iter()
        .map(|nesting| (nesting.outer, nesting.inner));
    let inner_nodes = Lists::grouped(count, pairs);
    let mut outer_left = vec![0u32; count];
    for nesting in nestings {
        outer_left[nesting.inner] += 1;
    }
    let mut level: Vec<usize> = (0..count).filter(|&node| outer_left[node] == 0).collect();
    for _ in 0..Source::MAX_NESTING {
        if level.is_empty() {
            break;
        }
        let mut next_level = Vec::new();
        for outer in level {
            for &node in &inner_nodes[outer] {
                outer_left[node] -= 1;
                if outer_left[node] == 0 {
                    next_level.push(node);
                }
            }
        }
        level = next_level;
    }
    outer_left.iter().position(|&left| left > 0)
}
