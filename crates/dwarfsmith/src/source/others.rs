//! Describes what few languages need, by the names that `.dsir` has for it.

use ir_core::source::{Attr, AttrValue, EntityId, Tag};

use super::{Attrs, Entity, SourceType, TypeExpression, named, text};
use crate::Module;

/// The types that have no method of their own.
const OTHER_TYPES: [Tag; 5] = [
    Tag::RangeType,
    Tag::Set,
    Tag::Immutable,
    Tag::Ptrauth,
    Tag::Namelist,
];

/// The attributes by which a module keeps track of its own entities.
const RESERVED_ATTRS: [Attr; 5] = [
    Attr::Unit,
    Attr::Argument,
    Attr::Specification,
    Attr::Discriminant,
    Attr::HasAtoms,
];

/// The value of an [`Attribute::Other`](crate::Attribute::Other).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AttributeValue<'a> {
    /// The attribute has no value. It is there or it is not.
    Flag,
    /// A number that has no sign.
    Unsigned(u64),
    /// A number that has a sign.
    Signed(i64),
    /// A string.
    Text(&'a str),
    /// A type, a variable or a member.
    Entity(Entity),
    /// A number or an address that a debugger computes.
    Expression(TypeExpression),
}

/// # Describing rare things
impl Module {
    /// Describes a type by its tag in `.dsir`: `range_type`, `set`, `immutable`, `ptrauth` or
    /// `namelist`. `inner` is the type that it is made from.
    ///
    /// ```
    /// # use dwarfsmith::{Attribute, AttributeValue, Encoding, Module, Target};
    /// # let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
    /// # let int = module.base_type("integer", Encoding::Signed, 4);
    /// // Pascal's `type month = 1..12`.
    /// let month = module.other_type("range_type", "month", Some(int));
    /// module.set_attribute(month, Attribute::Other("lower_bound", AttributeValue::Signed(1)));
    /// module.set_attribute(month, Attribute::Other("upper_bound", AttributeValue::Signed(12)));
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn other_type(&mut self, tag: &str, name: &str, inner: Option<SourceType>) -> SourceType {
        let known = Tag::from_name(tag).filter(|tag| OTHER_TYPES.contains(tag));
        if known.is_none() {
            self.record_mistake(format!("`other_type` cannot make a `{tag}`"));
        }
        let attrs = named(name, inner.map(SourceType::as_attr));
        self.add_type(known.unwrap_or(Tag::Unspecified), attrs)
    }

    /// Adds a member whose tag [`other_member_tag`] has accepted.
    pub(super) fn add_other_member(&mut self, owner: EntityId, tag: &str) -> Option<EntityId> {
        let tag = other_member_tag(tag, self.tag_of(owner))?;
        // It has no parent, so that a method can share it with its declaration.
        let member = self.add_entity(tag, None, Attrs::new());
        self.list_in(owner, member);
        Some(member)
    }

    pub(super) fn set_other(&mut self, id: EntityId, name: &str, value: AttributeValue<'_>) {
        let Some(attr) = Attr::from_name(name).filter(|it| !RESERVED_ATTRS.contains(it)) else {
            self.record_mistake(format!("`Attribute::Other` cannot set `{name}`"));
            return;
        };
        let value = match value {
            AttributeValue::Flag => Some(AttrValue::Flag),
            AttributeValue::Unsigned(number) => Some(AttrValue::Unsigned(number)),
            AttributeValue::Signed(number) => Some(AttrValue::Signed(number)),
            AttributeValue::Text(string) => Some(text(string)),
            AttributeValue::Entity(entity) => self.resolve(entity).map(AttrValue::Entity),
            AttributeValue::Expression(expression) => self.expression_value(expression),
        };
        if let Some(value) = value {
            self.set_attr(id, attr, value);
        }
    }
}

/// The tag of a [`Member::Other`](crate::Member::Other), if `owner` can have such a member.
pub(super) fn other_member_tag(name: &str, owner: Tag) -> Option<Tag> {
    let tag = Tag::from_name(name)?;
    let fits = match tag {
        Tag::Friend | Tag::Property => super::is_record(owner),
        Tag::ThrownType => owner == Tag::Function,
        Tag::NamelistItem => owner == Tag::Namelist,
        _ => false,
    };
    fits.then_some(tag)
}
