//! Describes the source program. Each method adds entities to the module, and returns a small
//! handle.
//!
//! | Module | Its part |
//! |---|---|
//! | `units` | Files and compilation units |
//! | `macros` | Macros and includes |
//! | `scopes` | Functions, blocks, their variables and labels, and positions |
//! | `types`, `arrays`, `expressions` | Types |
//! | `members` | What a type, a namespace or a function contains |
//! | `attributes` | What else can be said of any of these |
//! | `others` | The rare tags and attributes, which go by their names in `.dsir` |
//! | `complete` | What has to wait until everything is described |
//!
//! Invariant: no method fails or panics, even on a handle from another module, and none takes time
//! that grows with the module. Mistakes are reported when the module is written.

mod arrays;
mod attributes;
mod complete;
mod expressions;
mod macros;
mod members;
mod others;
mod scopes;
mod types;
mod units;

pub use arrays::{ArrayBound, Dimension};
pub use attributes::Attribute;
pub use expressions::TypeExpression;
use ir_core::source::{self, Attr, AttrValue, Attrs, EntityId, FileId, Operation, Source, Tag};
pub use members::Member;
pub use others::AttributeValue;
use rustc_hash::FxHashMap;
pub use scopes::{InlinedCall, Label, Position, Scope, Variable};
pub use types::{Encoding, Modifier, SourceType};
pub use units::File;

use crate::{Module, Symbol};

/// Anything that the source declares: a type, a function, a variable, a namespace, a field and so
/// on. A [`SourceType`], a [`Scope`], a [`Variable`] and a [`Label`] each convert to one.
///
/// Three methods of [`Module`] work on entities: [`add_member`](Module::add_member),
/// [`set_parent`](Module::set_parent) and [`set_attribute`](Module::set_attribute).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entity(Option<EntityId>);

impl Entity {
    /// The current compilation unit, which holds whatever is declared at the top level.
    pub const UNIT: Self = Self(None);
}

/// What a module remembers between the calls that describe its source.
#[derive(Clone, Debug, Default)]
pub(crate) struct Description {
    /// The first entity that a method made. Any before it came from text.
    first_entity: Option<EntityId>,
    current_unit: Option<EntityId>,
    /// The unit of each file that is the main file of one.
    units: FxHashMap<FileId, EntityId>,
    /// The variant part of each type that has one.
    variant_parts: FxHashMap<EntityId, EntityId>,
    /// The symbol of each common block.
    common_blocks: FxHashMap<EntityId, Symbol>,
    /// The operations of each [`TypeExpression`].
    expressions: Vec<Box<[Operation]>>,
    first_mistake: Option<String>,
}

impl Module {
    /// Records a mistake in the description, unless there was an earlier one.
    pub(crate) fn record_mistake(&mut self, message: impl Into<String>) {
        self.description.first_mistake.get_or_insert(message.into());
    }

    /// The id of a client's entity, or `None` if it cannot be one of this module's.
    fn resolve(&mut self, entity: Entity) -> Option<EntityId> {
        let id = entity.0.unwrap_or_else(|| self.unit());
        if self.inner.source.entities.is_valid(id) {
            return Some(id);
        }
        self.record_mistake("an entity belongs to another module");
        None
    }

    fn tag_of(&self, id: EntityId) -> Tag {
        self.inner.source.entities[id].tag
    }

    fn add_entity(&mut self, tag: Tag, parent: Option<EntityId>, attrs: Attrs) -> EntityId {
        let id = self.inner.source.entities.push(source::Entity {
            tag,
            parent,
            attrs,
            members: Vec::new(),
        });
        self.description.first_entity.get_or_insert(id);
        id
    }

    /// Adds an entity that is described whenever its owner is, such as a field or an enumerator.
    fn add_child(&mut self, owner: EntityId, tag: Tag, attrs: Attrs) -> EntityId {
        let child = self.add_entity(tag, Some(owner), attrs);
        self.list_in(owner, child);
        child
    }

    /// Lists `member` in `owner`. An owner from another module is left for the verifier, which
    /// finds the member's parent missing.
    fn list_in(&mut self, owner: EntityId, member: EntityId) {
        if let Some(owner) = self.inner.source.entities.get_mut(owner) {
            owner.members.push(member);
        }
    }

    /// Has an entity described in the current unit, even if nothing refers to it.
    fn retain(&mut self, entity: EntityId) {
        let unit = self.unit();
        self.list_in(unit, entity);
    }

    /// Gives an entity an attribute, in place of any value that it had for it.
    fn set_attr(&mut self, entity: EntityId, attr: Attr, value: AttrValue) {
        self.remove_attrs(entity, &[attr]);
        self.inner.source.entities[entity].attrs.push((attr, value));
    }

    fn remove_attrs(&mut self, entity: EntityId, unwanted: &[Attr]) {
        let attrs = &mut self.inner.source.entities[entity].attrs;
        attrs.retain(|(attr, _)| !unwanted.contains(attr));
    }
}

/// The attributes of something that has this name. An empty name is none.
fn named(name: &str, others: impl IntoIterator<Item = (Attr, AttrValue)>) -> Attrs {
    let mut attrs = Attrs::new();
    if !name.is_empty() {
        attrs.push((Attr::Name, text(name)));
    }
    attrs.extend(others);
    attrs
}

/// The attributes that say where something is declared.
fn declared_at(file: FileId, line: u32) -> [(Attr, AttrValue); 2] {
    [
        (Attr::File, AttrValue::File(file)),
        (Attr::Line, number(line)),
    ]
}

fn text(text: &str) -> AttrValue {
    AttrValue::Text(text.into())
}

fn number(number: impl Into<u64>) -> AttrValue {
    AttrValue::Unsigned(number.into())
}

/// Whether such an entity is a type that has fields.
fn is_record(tag: Tag) -> bool {
    matches!(tag, Tag::Struct | Tag::Class | Tag::Union)
}

/// Whether such an entity is a type that the source declares, and does not just derive.
fn is_declared_type(tag: Tag) -> bool {
    use Tag::*;
    let is_scalar = matches!(tag, Enum | Base | Unspecified | RangeType);
    is_record(tag) || is_scalar || matches!(tag, Typedef | String | Set | Namelist)
}

/// What a message calls an entity.
fn describe(source: &Source, id: EntityId) -> String {
    let entity = &source.entities[id];
    let kind = match entity.tag {
        Tag::Base => "base type",
        Tag::Member => "field",
        Tag::Typedef => "alias",
        tag => tag.name(),
    };
    match entity.text(Attr::Name) {
        Some(name) => format!("{kind} `{name}`"),
        None => format!("an unnamed {kind}"),
    }
}

/// The name of the variant of a public enum, for a message.
fn variant_name(value: impl std::fmt::Debug) -> String {
    let printed = format!("{value:?}");
    let name = printed.chars().take_while(char::is_ascii_alphanumeric);
    name.collect()
}
