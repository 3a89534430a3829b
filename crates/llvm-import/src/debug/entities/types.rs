//! The entities for types, and for their members and enumerators.

use gimli::{DwAte, DwCc};
use ir_core::source::{Attr, AttrValue, Entity, Tag};

use super::Reader;
use crate::Result;
use crate::debug::nodes::{Fields, NodeId};
use crate::syntax::Cursor;

const DERIVED_TAGS: &[(&str, Tag)] = &[
    ("member", Tag::Member),
    ("pointer_type", Tag::Pointer),
    ("typedef", Tag::Typedef),
    ("template_alias", Tag::Typedef),
    ("const_type", Tag::Const),
    ("volatile_type", Tag::Volatile),
    ("restrict_type", Tag::Restrict),
    ("atomic_type", Tag::Atomic),
    ("reference_type", Tag::Reference),
    ("rvalue_reference_type", Tag::RvalueReference),
    ("ptr_to_member_type", Tag::MemberPointer),
    ("inheritance", Tag::Inheritance),
    ("variable", Tag::Variable),
];

const COMPOSITE_TAGS: &[(&str, Tag)] = &[
    ("structure_type", Tag::Struct),
    ("class_type", Tag::Class),
    ("union_type", Tag::Union),
    ("enumeration_type", Tag::Enum),
    ("array_type", Tag::Array),
    ("variant_part", Tag::VariantPart),
];

impl<'a> Reader<'a, '_> {
    pub(super) fn base_type(&mut self) -> Result<Tag> {
        if self.fields.has("tag", "DW_TAG_unspecified_type") {
            return Ok(Tag::Unspecified);
        }
        let encoding_name = |number: u16| DwAte(number.try_into().ok()?).static_string();
        self.set_dwarf_constant(Attr::Encoding, self.fields.get("encoding"), encoding_name);
        self.set_unsigned(Attr::Size, self.byte_size()?);
        self.set_flag(Attr::BigEndian, self.fields.has("flags", "DIFlagBigEndian"));
        Ok(Tag::Base)
    }

    /// Reads a `DIDerivedType`, which LLVM also uses for members and base classes.
    pub(super) fn derived_type(&mut self) -> Result<Tag> {
        let fields = self.fields;
        let tag = self.tag(DERIVED_TAGS)?;
        self.set_type(fields.get("baseType"))?;
        match tag {
            Tag::Pointer | Tag::Reference | Tag::RvalueReference => {
                self.set_nonzero(Attr::Size, self.byte_size()?);
            }
            Tag::MemberPointer => self.member_pointer()?,
            Tag::Inheritance => self.inheritance()?,
            Tag::Member | Tag::Variable if fields.has("flags", "DIFlagStaticMember") => {
                self.static_member()?;
            }
            Tag::Member if fields.has("flags", "DIFlagBitField") => {
                self.set_unsigned(Attr::BitSize, fields.number("size")?);
                self.set_unsigned(Attr::BitOffset, fields.number("offset")?);
            }
            Tag::Member => {
                self.set_unsigned(Attr::Offset, fields.number("offset")? / 8);
                self.discriminant_value()?;
            }
            _ => {}
        }
        Ok(tag)
    }

    pub(super) fn composite_type(&mut self) -> Result<Tag> {
        let fields = self.fields;
        let tag = self.tag(COMPOSITE_TAGS)?;
        // A debugger shows nothing of an incomplete type, which is better than the wrong elements.
        if tag == Tag::Array && self.has_unknown_layout()? {
            self.set_flag(Attr::Declaration, true);
            return Ok(Tag::Struct);
        }
        if let Some(discriminant) = fields.get("discriminator") {
            self.set_entity(Attr::Discriminant, discriminant)?;
        }
        let is_declaration = fields.has("flags", "DIFlagFwdDecl");
        self.set_type(fields.get("baseType"))?;
        self.set_flag(Attr::Declaration, is_declaration);
        self.set_flag(Attr::Vector, fields.has("flags", "DIFlagVector"));
        // For an array or a declaration, a size of 0 means that the size is unknown.
        let size = self.byte_size()?;
        if tag == Tag::Array || is_declaration {
            self.set_nonzero(Attr::Size, size);
        } else {
            self.set_unsigned(Attr::Size, size);
        }
        for reference in self.nodes.list(fields, "elements")? {
            let member = match self.nodes.id_at(reference)? {
                NodeId::Entity(id) | NodeId::Scope(id) | NodeId::Composite(id) => id,
                _ => return Err(self.nodes.wrong_kind(reference)),
            };
            self.entity.members.push(member);
        }
        Ok(tag)
    }

    pub(super) fn function_type(&mut self) -> Result<Tag> {
        self.signature(self.fields)?;
        // The unprototyped `int f()` is written as `int f(...)`.
        let is_unprototyped =
            matches!(&self.parameters[..], [only] if only.tag == Tag::MoreParameters);
        self.set_flag(Attr::Prototyped, !is_unprototyped);
        Ok(Tag::FunctionType)
    }

    /// Takes the result, the parameters and the calling convention from a `DISubroutineType`.
    pub(super) fn signature(&mut self, function_type: &Fields<'a>) -> Result<()> {
        // The result's type comes first. There `null` means `void`, and elsewhere `...`.
        let items = self.nodes.list(function_type, "types")?;
        let unless_null = |item: Cursor<'a>| (item.peek() == b'!').then_some(item);
        let mut types = items.into_iter().map(unless_null);
        self.set_type(types.next().flatten())?;
        for ty in types {
            let parameter = match ty {
                Some(ty) => self.parameter(ty)?,
                None => Entity::new(Tag::MoreParameters),
            };
            self.parameters.push(parameter);
        }
        if !function_type.has("cc", "DW_CC_normal") {
            let convention_name = |number: u16| DwCc(number.try_into().ok()?).static_string();
            let convention = function_type.get("cc");
            self.set_dwarf_constant(Attr::CallingConvention, convention, convention_name);
        }
        Ok(())
    }

    /// Makes the entity for a signature's next parameter.
    fn parameter(&self, ty: Cursor<'a>) -> Result<Entity> {
        let type_attr = (Attr::Type, self.type_at(ty)?);
        // The type of `this` is marked as artificial.
        let is_first = self.parameters.is_empty();
        let is_this = is_first && self.nodes.fields_at(ty)?.has("flags", "DIFlagArtificial");
        let mut parameter = Entity::new(Tag::Parameter);
        parameter.attrs.push(type_attr);
        if is_this {
            parameter.attrs.push((Attr::Artificial, AttrValue::Flag));
        }
        Ok(parameter)
    }

    /// An enumerator that needs more than 64 bits gets no value, and is dropped later.
    pub(super) fn enumerator(&mut self) -> Result<Tag> {
        let number = self.fields.required("value")?.peek_word();
        let is_unsigned = self.fields.has("isUnsigned", "true");
        if !is_unsigned && let Ok(signed) = number.parse() {
            self.set(Attr::Value, AttrValue::Signed(signed));
        } else if let Ok(unsigned) = number.parse() {
            self.set_unsigned(Attr::Value, unsigned);
        }
        Ok(Tag::Enumerator)
    }
}
