//! The entities for types, and for their members and enumerators.

use ir_core::source::{Attr, AttrValue, Tag};

use super::Reader;
use super::constants::untyped_integer;
use crate::Result;
use crate::debug::nodes::{Fields, NodeId};
use crate::syntax::Cursor;

const DERIVED_TAGS: &[(&str, Tag)] = &[
    ("member", Tag::Member),
    ("pointer_type", Tag::Pointer),
    ("typedef", Tag::Typedef),
    // gdb 13 shows no variable whose type has this tag.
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
    ("set_type", Tag::Set),
    ("immutable_type", Tag::Immutable),
    ("LLVM_ptrauth_type", Tag::Ptrauth),
    ("friend", Tag::Friend),
];

const COMPOSITE_TAGS: &[(&str, Tag)] = &[
    ("structure_type", Tag::Struct),
    ("class_type", Tag::Class),
    ("union_type", Tag::Union),
    ("enumeration_type", Tag::Enum),
    ("array_type", Tag::Array),
    ("variant_part", Tag::VariantPart),
    ("variant", Tag::Variant),
    ("namelist", Tag::Namelist),
];

impl<'a> Reader<'a, '_> {
    pub(super) fn base_type(&mut self) -> Result<Tag> {
        if self.fields.has("tag", "DW_TAG_unspecified_type") {
            return Ok(Tag::Unspecified);
        }
        if self.fields.has("tag", "DW_TAG_string_type") {
            return self.string_type();
        }
        self.set_dwarf_constant(Attr::Encoding, self.fields.get("encoding"))?;
        self.set_size()?;
        // `_BitInt(17)` takes 4 bytes, and uses 17 of their bits.
        let used_bits = self.fields.number("dataSize")?;
        if !self.is_dynamic("size") && used_bits != self.fields.number("size")? {
            self.set_nonzero(Attr::BitSize, used_bits);
        }
        let extra_inhabitants = self.fields.number("num_extra_inhabitants")?;
        self.set_nonzero(Attr::ExtraInhabitants, extra_inhabitants);
        Ok(Tag::Base)
    }

    pub(super) fn fixed_point_type(&mut self) -> Result<Tag> {
        let tag = self.base_type()?;
        let fields = self.fields;
        let scale: &[(Attr, &str)] = match fields.get("kind").map(|kind| kind.peek_word()) {
            None | Some("Binary") => &[(Attr::BinaryScale, "factor")],
            Some("Decimal") => &[(Attr::DecimalScale, "factor")],
            Some("Rational") => &[
                (Attr::Numerator, "numerator"),
                (Attr::Denominator, "denominator"),
            ],
            Some(_) => {
                return Err(fields
                    .required("kind")?
                    .unsupported("this kind of fixed-point type"));
            }
        };
        for &(attr, key) in scale {
            let value = match fields.get(key) {
                Some(number) => untyped_integer(number, key != "factor" && number.peek() != b'-')?,
                None => AttrValue::Signed(0),
            };
            self.set(attr, value);
        }
        Ok(tag)
    }

    /// Reads a `DIDerivedType`, which LLVM also uses for members and base classes.
    pub(super) fn derived_type(&mut self) -> Result<Tag> {
        let fields = self.fields;
        let tag = self.tag(DERIVED_TAGS)?;
        if tag == Tag::Friend {
            self.set_entity(Attr::Friend, fields.required("baseType")?)?;
            return Ok(tag);
        }
        self.set_type(fields.get("baseType"))?;
        match tag {
            Tag::MemberPointer => self.member_pointer()?,
            Tag::Inheritance => self.inheritance()?,
            Tag::Member | Tag::Variable if self.flags.has("DIFlagStaticMember") => {
                self.static_member()?;
            }
            Tag::Member => self.field()?,
            Tag::Variable => {}
            Tag::Ptrauth => self.pointer_authentication()?,
            _ => {
                self.set_nonzero(Attr::Size, self.byte_size()?);
                self.set_dynamic(Attr::BitSize, "size")?;
                // 0 is what DWARF assumes, and rustc says it of every pointer.
                self.set_nonzero(Attr::AddressClass, fields.number("dwarfAddressSpace")?);
            }
        }
        if fields.has("tag", "DW_TAG_template_alias") {
            self.add_members("extraData")?;
        }
        Ok(tag)
    }

    /// Reads where a member lies in its struct.
    fn field(&mut self) -> Result<()> {
        let fields = self.fields;
        let is_bit_field = self.flags.has("DIFlagBitField");
        if self.is_dynamic("size") {
            self.set_dynamic(Attr::BitSize, "size")?;
        } else if is_bit_field {
            self.set_unsigned(Attr::BitSize, fields.number("size")?);
        }
        if self.is_dynamic("offset") {
            self.set_dynamic(Attr::BitOffset, "offset")?;
        } else if is_bit_field {
            self.set_unsigned(Attr::BitOffset, fields.number("offset")?);
        } else {
            self.set_unsigned(Attr::Offset, fields.number("offset")? / 8);
        }
        self.member_property()?;
        // A bit-field's extra data is the offset of its storage, which only CodeView needs.
        if !is_bit_field {
            self.discriminant_value()?;
        }
        Ok(())
    }

    fn namelist(&mut self) -> Result<Tag> {
        for reference in self.nodes.list(self.fields, "elements")? {
            let variable = AttrValue::Entity(self.nodes.entity_at(reference)?);
            self.add_unnumbered(Tag::NamelistItem, [(Attr::Item, variable)]);
        }
        Ok(Tag::Namelist)
    }

    pub(super) fn composite_type(&mut self) -> Result<Tag> {
        let fields = self.fields;
        let tag = self.tag(COMPOSITE_TAGS)?;
        match tag {
            Tag::Namelist => return self.namelist(),
            Tag::Array => self.array_layout()?,
            _ => self.runtime_attributes()?,
        }
        if let Some(discriminant) = fields.get("discriminator") {
            self.set_entity(Attr::Discriminant, discriminant)?;
        }
        let is_declaration = self.flags.has("DIFlagFwdDecl");
        self.set_type(fields.get("baseType"))?;
        self.set_flag(Attr::Declaration, is_declaration);
        self.set_flag(Attr::Vector, self.flags.has("DIFlagVector"));
        // For an array or a declaration, a size of 0 means that the size is unknown.
        if tag != Tag::Array && !is_declaration {
            self.set_size()?;
        } else if !self.entity.has(Attr::DataLocation) {
            self.set_nonzero(Attr::Size, self.byte_size()?);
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
            matches!(&self.unnumbered[..], [only] if only.tag == Tag::MoreParameters);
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
            match ty {
                Some(ty) => self.add_unnumbered(Tag::Parameter, [(Attr::Type, self.type_at(ty)?)]),
                None => self.add_unnumbered(Tag::MoreParameters, []),
            }
        }
        if !function_type.has("cc", "DW_CC_normal") {
            self.set_dwarf_constant(Attr::CallingConvention, function_type.get("cc"))?;
        }
        Ok(())
    }

    pub(super) fn enumerator(&mut self) -> Result<Tag> {
        let is_unsigned = self.fields.has("isUnsigned", "true");
        let value = untyped_integer(self.fields.required("value")?, is_unsigned)?;
        self.set(Attr::Value, value);
        Ok(Tag::Enumerator)
    }
}
