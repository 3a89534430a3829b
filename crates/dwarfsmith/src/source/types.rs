use ir_core::source::{Attr, AttrValue, EntityId, Tag};

use super::{number, text};
use crate::Module;

/// A type of the source language, by which a debugger prints a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceType(EntityId);

impl SourceType {
    pub(super) fn as_attr(self) -> (Attr, AttrValue) {
        (Attr::Type, AttrValue::Entity(self.0))
    }
}

/// How the bits of a base type are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// False for zero.
    Boolean,
    /// IEEE 754.
    Float,
    /// Two's complement.
    Signed,
    /// A plain binary number.
    Unsigned,
    /// A byte of text.
    Character,
    /// A code unit of Unicode.
    Unicode,
}

impl Encoding {
    /// `DW_ATE_*`, from section 7.8 of DWARF 5.
    fn number(self) -> u8 {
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
    /// A number, character or truth value.
    pub fn base_type(&mut self, name: &str, encoding: Encoding, size: u64) -> SourceType {
        self.add_type(
            Tag::Base,
            [
                (Attr::Name, text(name)),
                (Attr::Encoding, number(encoding.number())),
                (Attr::Size, number(size)),
            ],
        )
    }

    /// The address of a `pointee`, or with `None` of anything.
    pub fn pointer_type(&mut self, pointee: Option<SourceType>) -> SourceType {
        let size = (Attr::Size, number(self.inner.target.address_type().bytes()));
        self.add_type(
            Tag::Pointer,
            pointee.map(SourceType::as_attr).into_iter().chain([size]),
        )
    }

    /// Another name for a type.
    pub fn alias_type(&mut self, name: &str, original: SourceType) -> SourceType {
        self.add_type(Tag::Typedef, [(Attr::Name, text(name)), original.as_attr()])
    }

    /// `count` elements, one after another.
    pub fn array_type(&mut self, element: SourceType, count: u64) -> SourceType {
        let size = self
            .size_of(element)
            .and_then(|size| size.checked_mul(count))
            .map(|size| (Attr::Size, number(size)));
        let array = self.add_type(Tag::Array, size.into_iter().chain([element.as_attr()]));
        self.add_part(array, Tag::Subrange, vec![(Attr::Count, number(count))]);
        array
    }

    /// A struct with no fields yet, so that a field can point to the struct itself.
    pub fn struct_type(&mut self, name: &str, size: u64) -> SourceType {
        self.add_type(
            Tag::Struct,
            [(Attr::Name, text(name)), (Attr::Size, number(size))],
        )
    }

    /// A union with no fields yet.
    pub fn union_type(&mut self, name: &str, size: u64) -> SourceType {
        self.add_type(
            Tag::Union,
            [(Attr::Name, text(name)), (Attr::Size, number(size))],
        )
    }

    /// Adds a field to a struct or a union.
    pub fn add_field(&mut self, owner: SourceType, name: &str, ty: SourceType, offset: u64) {
        self.add_part(
            owner,
            Tag::Member,
            vec![
                (Attr::Name, text(name)),
                ty.as_attr(),
                (Attr::Offset, number(offset)),
            ],
        );
    }

    /// Names for some values of an integer type.
    pub fn enum_type(
        &mut self,
        name: &str,
        integer: SourceType,
        values: &[(&str, i64)],
    ) -> SourceType {
        let size = self.size_of(integer).map(|size| (Attr::Size, number(size)));
        let owner = self.add_type(
            Tag::Enum,
            [(Attr::Name, text(name)), integer.as_attr()]
                .into_iter()
                .chain(size),
        );
        for &(name, value) in values {
            self.add_part(
                owner,
                Tag::Enumerator,
                vec![
                    (Attr::Name, text(name)),
                    (Attr::Value, AttrValue::Signed(value)),
                ],
            );
        }
        owner
    }

    fn size_of(&self, ty: SourceType) -> Option<u64> {
        let source = &self.inner.source;
        // The types that it leads to are older, unless they are another module's.
        let chain = std::iter::successors(Some(ty.0), |&id| {
            source
                .entities
                .get(id)?
                .entity(Attr::Type)
                .filter(|&next| next < id)
        });
        chain
            .filter_map(|id| source.entities.get(id)?.unsigned(Attr::Size))
            .next()
    }

    fn add_type(
        &mut self,
        tag: Tag,
        attrs: impl IntoIterator<Item = (Attr, AttrValue)>,
    ) -> SourceType {
        SourceType(self.add_entity(tag, None, attrs.into_iter().collect()))
    }

    fn add_part(&mut self, owner: SourceType, tag: Tag, attrs: Vec<(Attr, AttrValue)>) {
        let part = self.add_entity(tag, Some(owner.0), attrs);
        self.add_member_to(owner.0, part);
    }
}
