//! Describes the types of the source program.

use ir_core::source::{self, Attr, AttrValue, EntityId, Source, Tag};

use smallvec::smallvec;

use super::{Attrs, Entity, named, number};
use crate::Module;

/// A type of the source language, which tells a debugger how to print a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceType(pub(super) EntityId);

impl SourceType {
    /// The attribute which says that an entity has this type.
    pub(super) fn as_attr(self) -> (Attr, AttrValue) {
        (Attr::Type, AttrValue::Entity(self.0))
    }
}

impl From<SourceType> for Entity {
    fn from(ty: SourceType) -> Self {
        Self(Some(ty.0))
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
    /// The bits are a byte of text, which is signed as a number.
    SignedCharacter,
    /// The bits are two IEEE 754 floats: a real part, and then an imaginary one.
    Complex,
    /// The bits are as this `DW_ATE_*` number says.
    Other(u8),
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
            Self::SignedCharacter => 0x06,
            Self::Complex => 0x03,
            Self::Other(number) => number,
        }
    }
}

/// A way to make a type from another, for [`Module::modified_type`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Modifier {
    /// The value cannot be changed.
    Const,
    /// The value may change by itself.
    Volatile,
    /// The pointer is the only way to what it points to.
    Restrict,
    /// The value is read and written atomically.
    Atomic,
    /// A pointer that a debugger follows by itself, like C++'s `T &`.
    Reference,
    /// C++'s `T &&`.
    RvalueReference,
    /// C++'s pointer to a field or a method of this class.
    MemberPointer(SourceType),
}

/// # Describing types
///
/// Sizes and offsets are in bytes. Something with an empty name is anonymous. A type is written
/// only if something that is written refers to it, or if it is
/// [retained](crate::Attribute::Retained).
impl Module {
    /// Describes a number, character or truth value.
    pub fn base_type(&mut self, name: &str, encoding: Encoding, size: u64) -> SourceType {
        let attrs = [
            (Attr::Encoding, number(encoding.dwarf_number())),
            (Attr::Size, number(size)),
        ];
        self.add_type(Tag::Base, named(name, attrs))
    }

    /// Describes a type of which only the name is known, like C++'s `decltype(nullptr)`.
    pub fn unspecified_type(&mut self, name: &str) -> SourceType {
        self.add_type(Tag::Unspecified, named(name, []))
    }

    /// Describes a pointer to `pointee`. With `None`, it may point to anything, like C's `void *`.
    pub fn pointer_type(&mut self, pointee: Option<SourceType>) -> SourceType {
        let mut attrs = Attrs::from_iter(pointee.map(SourceType::as_attr));
        attrs.push(self.size_of_addresses(1));
        self.add_type(Tag::Pointer, attrs)
    }

    /// Describes a qualified type or a reference. For `inner`, `None` stands for `void`.
    pub fn modified_type(
        &mut self,
        modifier: Modifier,
        inner: impl Into<Option<SourceType>>,
    ) -> SourceType {
        let inner: Option<SourceType> = inner.into();
        let mut attrs = Attrs::from_iter(inner.map(SourceType::as_attr));
        let (tag, addresses) = match modifier {
            Modifier::Const => (Tag::Const, None),
            Modifier::Volatile => (Tag::Volatile, None),
            Modifier::Restrict => (Tag::Restrict, None),
            Modifier::Atomic => (Tag::Atomic, None),
            Modifier::Reference => (Tag::Reference, Some(1)),
            Modifier::RvalueReference => (Tag::RvalueReference, Some(1)),
            Modifier::MemberPointer(class) => {
                attrs.push((Attr::ContainingType, AttrValue::Entity(class.0)));
                // A pointer to a method also holds an adjustment of `this`.
                let member = inner.and_then(|inner| self.underlying(inner));
                let is_method = member.is_some_and(|member| member.tag == Tag::FunctionType);
                (Tag::MemberPointer, Some(if is_method { 2 } else { 1 }))
            }
        };
        attrs.extend(addresses.map(|count| self.size_of_addresses(count)));
        self.add_type(tag, attrs)
    }

    /// Describes the type of a function. A variable holds a [pointer](Self::pointer_type) to one.
    pub fn function_type(
        &mut self,
        result: Option<SourceType>,
        parameters: &[SourceType],
    ) -> SourceType {
        let mut attrs = Attrs::from_iter(result.map(SourceType::as_attr));
        attrs.push((Attr::Prototyped, AttrValue::Flag));
        let function = self.add_type(Tag::FunctionType, attrs);
        for parameter in parameters {
            self.add_child(function.0, Tag::Parameter, smallvec![parameter.as_attr()]);
        }
        function
    }

    /// Describes another name for a type, like C's `typedef`.
    pub fn alias_type(&mut self, name: &str, original: SourceType) -> SourceType {
        self.add_type(Tag::Typedef, named(name, [original.as_attr()]))
    }

    /// Describes a struct, or a [tagged union](crate::Member::Variant). Its fields and
    /// [other members](Self::add_member) are added afterwards, so that one can point to the struct
    /// itself.
    pub fn struct_type(&mut self, name: &str, size: u64) -> SourceType {
        self.add_type(Tag::Struct, named(name, [(Attr::Size, number(size))]))
    }

    /// Describes a class, which is a struct whose members are private by default.
    pub fn class_type(&mut self, name: &str, size: u64) -> SourceType {
        self.add_type(Tag::Class, named(name, [(Attr::Size, number(size))]))
    }

    /// Describes a union. Its fields are [added](Self::add_field) afterwards.
    pub fn union_type(&mut self, name: &str, size: u64) -> SourceType {
        self.add_type(Tag::Union, named(name, [(Attr::Size, number(size))]))
    }

    /// Adds a field to a struct, a class or a union. To give the field attributes, add a
    /// [`Member::Field`](crate::Member::Field) instead.
    pub fn add_field(&mut self, owner: SourceType, name: &str, ty: SourceType, offset: u64) {
        self.add_child(owner.0, Tag::Member, field_attrs(name, ty, offset));
    }

    /// Describes an enumeration, which gives names to some values of an integer type.
    pub fn enum_type(
        &mut self,
        name: &str,
        integer: SourceType,
        values: &[(&str, i64)],
    ) -> SourceType {
        let mut attrs = named(name, [integer.as_attr()]);
        if let Some(size) = self.size_of(integer) {
            attrs.push((Attr::Size, number(size)));
        }
        let enumeration = self.add_type(Tag::Enum, attrs);
        for &(name, value) in values {
            let attrs = named(name, [(Attr::Value, AttrValue::Signed(value))]);
            self.add_child(enumeration.0, Tag::Enumerator, attrs);
        }
        enumeration
    }

    /// The size of a type, if it is a constant.
    pub(super) fn size_of(&self, ty: SourceType) -> Option<u64> {
        self.underlying(ty)?.object_size()
    }

    /// A constant of a type, with the sign and the width that a debugger expects of that type.
    pub(super) fn constant_of(&self, ty: Option<SourceType>, value: i128) -> AttrValue {
        let underlying = ty.and_then(|ty| self.underlying(ty));
        let size = underlying.and_then(|ty| ty.unsigned(Attr::Size));
        let size = size.unwrap_or(8).clamp(1, 16) as usize;
        if size > 8 {
            return AttrValue::Bytes(value.to_le_bytes()[..size].into());
        }
        let integer = ir_core::Type::Int(8 * size as u16);
        let bits = value as u64 & integer.mask();
        if underlying.map_or(value < 0, is_signed) {
            AttrValue::Signed(integer.signed(bits))
        } else {
            AttrValue::Unsigned(bits)
        }
    }

    /// The same for an enumerator. lldb reads one only if it is a number, so a small value is that
    /// even in a wide type.
    pub(super) fn enumerator_value(&self, enumeration: SourceType, value: i128) -> AttrValue {
        match (self.constant_of(Some(enumeration), value), value.try_into()) {
            (AttrValue::Bytes(_), Ok(small @ 0..)) => AttrValue::Signed(small),
            (constant, _) => constant,
        }
    }

    /// The type behind any aliases, qualifiers and enumerations.
    fn underlying(&self, ty: SourceType) -> Option<&source::Entity> {
        let entities = &self.inner.source.entities;
        let mut entity = entities.get(ty.0)?;
        // Handles from another module may have made a cycle, so the loop is bounded.
        for _ in 0..Source::MAX_NESTING {
            if !entity.tag.has_size_of_its_type() {
                return Some(entity);
            }
            entity = entities.get(entity.entity(Attr::Type)?)?;
        }
        None
    }

    fn size_of_addresses(&self, count: u32) -> (Attr, AttrValue) {
        let size = self.inner.target.address_type().bytes();
        (Attr::Size, number(count * size))
    }

    pub(super) fn add_type(&mut self, tag: Tag, attrs: Attrs) -> SourceType {
        SourceType(self.add_entity(tag, None, attrs))
    }
}

pub(super) fn field_attrs(name: &str, ty: SourceType, offset: u64) -> Attrs {
    named(name, [ty.as_attr(), (Attr::Offset, number(offset))])
}

fn is_signed(ty: &source::Entity) -> bool {
    let is =
        |encoding: Encoding| ty.unsigned(Attr::Encoding) == Some(encoding.dwarf_number().into());
    is(Encoding::Signed) || is(Encoding::SignedCharacter)
}
