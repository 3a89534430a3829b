//! Describes the types of the source program.

use ir_core::source::{Attr, AttrValue, EntityId, Tag};

use super::{Attrs, number, text};
use crate::Module;

/// A type of the source language, which tells a debugger how to print a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceType(EntityId);

impl SourceType {
    /// The attribute which says that an entity has this type.
    pub(super) fn as_attr(self) -> (Attr, AttrValue) {
        (Attr::Type, AttrValue::Entity(self.0))
    }
}

/// How the bits of a base type are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// The bits are a truth value, which is false for zero.
    Boolean,
    /// The bits are an IEEE 754 float.
    Float,
    /// The bits are an integer in two's complement.
    Signed,
    /// The bits are an unsigned integer.
    Unsigned,
    /// The bits are a byte of text.
    Character,
    /// The bits are a Unicode code unit.
    Unicode,
}

impl Encoding {
    /// The encoding's `DW_ATE_*` number, from section 7.8 of DWARF 5.
    fn dwarf_number(self) -> u8 {
        match self {
            Self::Boolean => 0x02,
            Self::Float => 0x04,
            Self::Signed => 0x05,
            Self::Unsigned => 0x07,
            Self::Character => 0x08,
            Self::Unicode => 0x10,
        }
    }
}

/// # Describing types
///
/// Sizes and offsets are in bytes.
impl Module {
    /// Describes a number, character or truth value.
    pub fn base_type(&mut self, name: &str, encoding: Encoding, size: u64) -> SourceType {
        let attrs = vec![
            (Attr::Name, text(name)),
            (Attr::Encoding, number(encoding.dwarf_number())),
            (Attr::Size, number(size)),
        ];
        self.add_type(Tag::Base, attrs)
    }

    /// Describes a pointer to `pointee`. With `None`, it may point to anything, like C's `void *`.
    pub fn pointer_type(&mut self, pointee: Option<SourceType>) -> SourceType {
        let size = self.inner.target.address_type().bytes();
        let mut attrs = Attrs::new();
        attrs.extend(pointee.map(SourceType::as_attr));
        attrs.push((Attr::Size, number(size)));
        self.add_type(Tag::Pointer, attrs)
    }

    /// Describes another name for a type, like C's `typedef`.
    pub fn alias_type(&mut self, name: &str, original: SourceType) -> SourceType {
        let attrs = vec![(Attr::Name, text(name)), original.as_attr()];
        self.add_type(Tag::Typedef, attrs)
    }

    /// Describes an array of `count` elements.
    pub fn array_type(&mut self, element: SourceType, count: u64) -> SourceType {
        let mut attrs = Attrs::new();
        if let Some(element_size) = self.size_of(element)
            && let Some(size) = element_size.checked_mul(count)
        {
            attrs.push((Attr::Size, number(size)));
        }
        attrs.push(element.as_attr());
        let array = self.add_type(Tag::Array, attrs);
        self.add_child(array, Tag::Subrange, vec![(Attr::Count, number(count))]);
        array
    }

    /// Describes a struct. Its fields are [added](Self::add_field) afterwards, so that one can
    /// point to the struct itself.
    pub fn struct_type(&mut self, name: &str, size: u64) -> SourceType {
        let attrs = vec![(Attr::Name, text(name)), (Attr::Size, number(size))];
        self.add_type(Tag::Struct, attrs)
    }

    /// Describes a union. Its fields are [added](Self::add_field) afterwards.
    pub fn union_type(&mut self, name: &str, size: u64) -> SourceType {
        let attrs = vec![(Attr::Name, text(name)), (Attr::Size, number(size))];
        self.add_type(Tag::Union, attrs)
    }

    /// Adds a field to a struct or a union.
    pub fn add_field(&mut self, owner: SourceType, name: &str, ty: SourceType, offset: u64) {
        let attrs = vec![
            (Attr::Name, text(name)),
            ty.as_attr(),
            (Attr::Offset, number(offset)),
        ];
        self.add_child(owner, Tag::Member, attrs);
    }

    /// Describes an enumeration, which gives names to some values of an integer type.
    pub fn enum_type(
        &mut self,
        name: &str,
        integer: SourceType,
        values: &[(&str, i64)],
    ) -> SourceType {
        let mut attrs = vec![(Attr::Name, text(name)), integer.as_attr()];
        if let Some(size) = self.size_of(integer) {
            attrs.push((Attr::Size, number(size)));
        }
        let enumeration = self.add_type(Tag::Enum, attrs);
        for &(name, value) in values {
            let attrs = vec![
                (Attr::Name, text(name)),
                (Attr::Value, AttrValue::Signed(value)),
            ];
            self.add_child(enumeration, Tag::Enumerator, attrs);
        }
        enumeration
    }

    /// The size of a type, which for an alias is that of the type it names.
    fn size_of(&self, ty: SourceType) -> Option<u64> {
        let mut id = ty.0;
        loop {
            let entity = self.inner.source.entities.get(id)?;
            if let Some(size) = entity.unsigned(Attr::Size) {
                return Some(size);
            }
            // A type refers only to older ones, unless it was given a handle from another module.
            // Stopping at any other keeps such a mistake from making this loop endless.
            let underlying = entity.entity(Attr::Type)?;
            if underlying >= id {
                return None;
            }
            id = underlying;
        }
    }

    fn add_type(&mut self, tag: Tag, attrs: Attrs) -> SourceType {
        SourceType(self.add_entity(tag, None, attrs))
    }

    /// Adds a field, an enumerator or an array's bounds to a type.
    fn add_child(&mut self, owner: SourceType, tag: Tag, attrs: Attrs) {
        let child = self.add_entity(tag, Some(owner.0), attrs);
        self.add_member_to(owner.0, child);
    }
}
