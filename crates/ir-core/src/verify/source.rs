//! Checks source entities and positions: every reference is to the right kind of thing, and every walk
//! outwards, through parents or inlined calls, ends soon.

use super::{Verdict, check_fragment, within};
use crate::graph::Lists;
use crate::source::{Attr, AttrValue, Entity, EntityId, Position, PositionId, Source, Tag};
use crate::{EntityRef, Error};

const SCOPES: &[Tag] = &[Tag::Function, Tag::Block];

pub(super) fn check_source(source: &Source) -> Verdict {
    for file in source.files.values() {
        check_text(&file.name)
            .and(check_text(&file.directory))
            .map_err(|error| within("a file's name", error))?;
    }
    for (id, entity) in &source.entities {
        check_entity(entity, source)
            .map_err(|error| within(describe(id, source), error).or_at(source.text_offset(id)))?;
    }
    for position in source.positions.values() {
        let Position {
            line,
            column,
            scope,
            ..
        } = *position;
        let locate = |error| {
            within(format!("position {line}:{column}"), error).or_at(source.text_offset(scope))
        };
        check_position(position, source).map_err(locate)?;
    }
    let mut listed = rustc_hash::FxHashSet::default();
    for &unit in &source.units {
        let mut check = || {
            check_tag(unit, &[Tag::Unit], source)?;
            require!(
                listed.insert(unit),
                "{} is listed twice",
                describe(unit, source)
            );
            Ok(())
        };
        check()
            .map_err(|error| within("the list of units", error).or_at(source.text_offset(unit)))?;
    }
    for global in &source.globals {
        let verdict = check_tag(global.variable, &[Tag::Variable], source)
            .and(check_fragment(global.fragment));
        verdict.map_err(|error| {
            within("a global", error).or_at(source.text_offset(global.variable))
        })?;
    }
    check_nesting(source)
}

/// Object files and DWARF end their strings with a zero byte.
pub(super) fn check_text(text: &str) -> Verdict {
    require!(!text.contains('\0'), "{text:?} contains a zero byte");
    Ok(())
}

pub(super) fn check_tag(id: EntityId, tags: &[Tag], source: &Source) -> Verdict {
    require!(source.entities.is_valid(id), "entity {id} does not exist");
    let listed = || {
        tags.iter()
            .map(|tag| tag.name())
            .collect::<Vec<_>>()
            .join(" or ")
    };
    require!(
        tags.contains(&source.entities[id].tag),
        "{} stands where a {} must",
        describe(id, source),
        listed()
    );
    Ok(())
}

fn describe(id: EntityId, source: &Source) -> String {
    let entity = &source.entities[id];
    match entity.text(Attr::Name) {
        Some(name) => format!("{} `{name}`", entity.tag),
        None => format!("{} {id}", entity.tag),
    }
}

fn check_entity(entity: &Entity, source: &Source) -> Verdict {
    for &other in entity.parent.iter().chain(&entity.members) {
        require!(
            source.entities.is_valid(other),
            "entity {other} does not exist"
        );
    }
    require!(
        entity
            .members
            .iter()
            .all(|&member| source.entities[member].tag != Tag::Unit),
        "a unit is its member"
    );
    match (entity.tag, entity.parent) {
        (Tag::Unit, Some(_)) => return Err(Error::new("a unit stands in nothing else")),
        (Tag::Block, None) => return Err(Error::new("a block must stand in a function or block")),
        (Tag::Block, Some(parent)) => check_tag(parent, SCOPES, source)?,
        _ => {}
    }
    for (index, (attr, datum)) in entity.attrs.iter().enumerate() {
        require!(
            entity.attrs[..index]
                .iter()
                .all(|(earlier, _)| earlier != attr),
            "it has `{attr}` twice"
        );
        check_datum(*attr, datum, source).map_err(|error| within(format!("`{attr}`"), error))?;
    }
    Ok(())
}

fn check_datum(attr: Attr, datum: &AttrValue, source: &Source) -> Verdict {
    use Attr::*;
    let is_number = matches!(datum, AttrValue::Unsigned(_) | AttrValue::Signed(_));
    let is_entity = matches!(datum, AttrValue::Entity(_));
    let (fits, wanted) = match attr {
        Name | LinkageName | Producer | TemplateName => {
            (matches!(datum, AttrValue::Text(_)), "a string")
        }
        File => (matches!(datum, AttrValue::File(_)), "a file"),
        Type | Unit | Specification | Import | ContainingType | Discriminant => {
            (is_entity, "an entity")
        }
        Value | DiscriminantValue => (
            is_number || matches!(datum, AttrValue::Bytes(_)),
            "a number",
        ),
        Count | LowerBound => (is_number || is_entity, "a number or a variable"),
        Line | Column | Size | Align | Offset | BitOffset | BitSize | Encoding | Argument
        | BodyLine | Language | CallingConvention | Accessibility | Virtuality | VirtualIndex
        | VirtualOffset => (
            matches!(datum, AttrValue::Unsigned(_)),
            "a number with no sign",
        ),
        External | Declaration | Prototyped | Artificial | NoReturn | Vector | HasAtoms
        | LinesOnly | Explicit | Deleted | EnumClass | ExportsNames | ForLvalues | ForRvalues
        | Main => (matches!(datum, AttrValue::Flag), "no value"),
    };
    require!(fits, "it takes {wanted}");
    match (attr, datum) {
        (_, AttrValue::Text(text)) => check_text(text)?,
        (_, &AttrValue::File(file)) => {
            require!(source.files.is_valid(file), "{file} does not exist")
        }
        (Unit, &AttrValue::Entity(unit)) => check_tag(unit, &[Tag::Unit], source)?,
        (Discriminant, &AttrValue::Entity(member)) => check_tag(member, &[Tag::Member], source)?,
        (Import, &AttrValue::Entity(id)) => {
            require!(source.entities.is_valid(id), "entity {id} does not exist")
        }
        (Specification, &AttrValue::Entity(id)) => {
            check_tag(id, &[Tag::Function, Tag::Variable, Tag::Member], source)?;
            require!(
                !source.entities[id].has(Specification),
                "{} is no declaration",
                describe(id, source)
            );
        }
        (Type | ContainingType, &AttrValue::Entity(id)) => {
            require!(source.entities.is_valid(id), "entity {id} does not exist");
            require!(
                is_type(source.entities[id].tag),
                "{} is not a type",
                describe(id, source)
            );
        }
        (_, &AttrValue::Entity(variable)) => {
            check_tag(variable, &[Tag::Variable, Tag::Parameter], source)?
        }
        _ => {}
    }
    Ok(())
}

fn is_type(tag: Tag) -> bool {
    use Tag::*;
    let is_part = matches!(
        tag,
        Member | Enumerator | Subrange | Inheritance | VariantPart | Variant
    ) || tag.is_template_argument();
    let is_import = matches!(tag, ImportedModule | ImportedDeclaration);
    !(is_part
        || is_import
        || matches!(
            tag,
            Unit | Namespace | Function | Block | Variable | Parameter | MoreParameters | Label
        ))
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

fn check_nesting(source: &Source) -> Verdict {
    let limit = Source::MAX_NESTING;
    let enclosures = source.entities.iter().flat_map(|(id, entity)| {
        let adopted = entity
            .members
            .iter()
            .filter(|&&member| source.entities[member].parent.is_none());
        let adopted = adopted.map(move |member| (id.index(), member.index()));
        adopted.chain(entity.parent.map(|parent| (parent.index(), id.index())))
    });
    if let Some(index) = too_deep(source.entities.len(), enclosures.collect()) {
        let name = describe(EntityId::new(index), source);
        let message =
            format!("{name} stands in a cycle of entities, or in more than {limit} of them");
        return Err(Error::new(message).or_at(source.text_offset(EntityId::new(index))));
    }
    let calls = source
        .positions
        .iter()
        .filter_map(|(id, position)| Some((position.inlined_at?.index(), id.index())));
    if let Some(index) = too_deep(source.positions.len(), calls.collect()) {
        let Position {
            line,
            column,
            scope,
            ..
        } = source.positions[PositionId::new(index)];
        let message = format!(
            "position {line}:{column} is inlined in a cycle of calls, or in more than {limit}"
        );
        return Err(Error::new(message).or_at(source.text_offset(scope)));
    }
    Ok(())
}

/// Given pairs of an outer and an inner node, finds one that lies within a cycle or too many others.
fn too_deep(count: usize, pairs: Vec<(usize, usize)>) -> Option<usize> {
    let inner = Lists::grouped(count, pairs.iter().copied());
    let mut outer_left = vec![0u32; count];
    pairs.iter().for_each(|&(_, node)| outer_left[node] += 1);
    let mut level: Vec<usize> = (0..count).filter(|&node| outer_left[node] == 0).collect();
    for _ in 0..Source::MAX_NESTING {
        for outer in std::mem::take(&mut level) {
            for &node in &inner[outer] {
                outer_left[node] -= 1;
                level.extend((outer_left[node] == 0).then_some(node));
            }
        }
    }
    outer_left.iter().position(|&left| left > 0)
}
