//! What C++ adds to the nodes of C: classes and their members, templates, and imported names.

use ir_core::source::{Attr, AttrValue, Tag};

use super::Reader;
use crate::Result;
use crate::syntax::Cursor;

/// Flags that become attributes as they are, and the field that holds each.
const FLAGS: [(&str, &str, Attr); 7] = [
    ("flags", "DIFlagExplicit", Attr::Explicit),
    ("flags", "DIFlagEnumClass", Attr::EnumClass),
    ("flags", "DIFlagExportSymbols", Attr::ExportsNames),
    ("flags", "DIFlagLValueReference", Attr::ForLvalues),
    ("flags", "DIFlagRValueReference", Attr::ForRvalues),
    ("spFlags", "DISPFlagDeleted", Attr::Deleted),
    ("exportSymbols", "true", Attr::ExportsNames),
];

/// Flags that become a DWARF constant.
const CONSTANTS: [(&str, &str, Attr, u8); 8] = [
    (
        "flags",
        "DIFlagPublic",
        Attr::Accessibility,
        gimli::DW_ACCESS_public.0,
    ),
    (
        "flags",
        "DIFlagProtected",
        Attr::Accessibility,
        gimli::DW_ACCESS_protected.0,
    ),
    (
        "flags",
        "DIFlagPrivate",
        Attr::Accessibility,
        gimli::DW_ACCESS_private.0,
    ),
    (
        "flags",
        "DIFlagTypePassByValue",
        Attr::CallingConvention,
        gimli::DW_CC_pass_by_value.0,
    ),
    (
        "flags",
        "DIFlagTypePassByReference",
        Attr::CallingConvention,
        gimli::DW_CC_pass_by_reference.0,
    ),
    (
        "flags",
        "DIFlagVirtual",
        Attr::Virtuality,
        gimli::DW_VIRTUALITY_virtual.0,
    ),
    (
        "spFlags",
        "DISPFlagVirtual",
        Attr::Virtuality,
        gimli::DW_VIRTUALITY_virtual.0,
    ),
    (
        "spFlags",
        "DISPFlagPureVirtual",
        Attr::Virtuality,
        gimli::DW_VIRTUALITY_pure_virtual.0,
    ),
];

impl<'a> Reader<'a, '_> {
    /// Reads the fields that several kinds of node may have.
    pub(super) fn class_details(&mut self) -> Result<()> {
        let fields = self.fields;
        if matches!(fields.kind, "DILocalVariable" | "DILexicalBlock") {
            return Ok(());
        }
        for (key, word, attr) in FLAGS {
            self.flag(attr, fields.is(key, word));
        }
        for (key, word, attr, number) in CONSTANTS {
            if fields.is(key, word) {
                self.set(attr, AttrValue::Unsigned(number.into()));
            }
        }
        if fields.get("virtualIndex").is_some() {
            self.set(
                Attr::VirtualIndex,
                AttrValue::Unsigned(fields.number("virtualIndex")?),
            );
        }
        if let Some(class) = fields.get("containingType").or(fields.get("vtableHolder")) {
            self.set(Attr::ContainingType, self.type_at(class)?);
        }
        if let Some(mut declaration) = fields.get("declaration") {
            self.set(
                Attr::Specification,
                AttrValue::Entity(self.nodes.entity(&mut declaration)?),
            );
            // The declaration says where it belongs.
            self.entity.parent = None;
        }
        self.add_members(fields.get("templateParams"))
    }

    fn add_members(&mut self, tuple: Option<Cursor<'a>>) -> Result<()> {
        for mut member in tuple.map_or(Ok(Vec::new()), |mut tuple| self.nodes.tuple(&mut tuple))? {
            self.entity.members.push(self.nodes.entity(&mut member)?);
        }
        Ok(())
    }

    /// Whether a parameter of this type is `this`.
    pub(super) fn is_object_pointer(&self, mut ty: Cursor<'a>) -> Result<bool> {
        self.type_at(ty)?;
        Ok(self.nodes.fields(&mut ty)?.is("flags", "DIFlagArtificial"))
    }

    pub(super) fn import(&mut self) -> Result<Tag> {
        let imported = self.nodes.entity(&mut self.fields.required("entity")?)?;
        self.set(Attr::Import, AttrValue::Entity(imported));
        self.tag(&[
            ("imported_module", Tag::ImportedModule),
            ("imported_declaration", Tag::ImportedDeclaration),
        ])
    }

    pub(super) fn template_argument(&mut self) -> Result<Tag> {
        let (fields, value) = (self.fields, self.fields.get("value"));
        self.set_type(fields.get("type"))?;
        if fields.kind == "DITemplateTypeParameter" {
            Ok(Tag::TemplateType)
        } else if fields.is("tag", "DW_TAG_GNU_template_parameter_pack") {
            self.add_members(value).map(|()| Tag::TemplatePack)
        } else if fields.is("tag", "DW_TAG_GNU_template_template_param") {
            let mut name = fields.required("value")?;
            name.expect(b'!')?;
            self.set(Attr::TemplateName, AttrValue::Text(name.text()?.into()));
            Ok(Tag::TemplateTemplate)
        } else {
            self.constant_value(value);
            Ok(Tag::TemplateValue)
        }
    }

    pub(super) fn static_member(&mut self) -> Result<()> {
        self.flag(Attr::External, true);
        self.flag(Attr::Declaration, true);
        // clang gives any inline member's first value, which debuggers would show for good.
        if self.has_constant_type()? {
            self.constant_value(self.fields.get("extraData"));
        }
        Ok(())
    }

    fn has_constant_type(&self) -> Result<bool> {
        let mut next = self.fields.get("baseType");
        for _ in 0..ir_core::source::Source::MAX_NESTING {
            let Some(mut ty) = next.filter(|ty| ty.peek() == b'!') else {
                break;
            };
            let node = self.nodes.fields(&mut ty)?;
            next = node.get("baseType");
            if !node.is("tag", "DW_TAG_typedef") {
                return Ok(node.is("tag", "DW_TAG_const_type"));
            }
        }
        Ok(false)
    }

    /// Takes a constant such as `i32 7`. An address, or one that needs more than 64 bits, is left out.
    fn constant_value(&mut self, constant: Option<Cursor<'a>>) {
        let Some(mut constant) = constant else { return };
        let (ty, text) = (constant.word(), constant.rest());
        let text = text
            .split(|byte| b",)".contains(byte))
            .next()
            .and_then(|text| str::from_utf8(text).ok());
        let text = text.unwrap_or_default().trim();
        // A `float` too is written as a `double`.
        let real = || match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits),
            None => text.parse().ok(),
        };
        let value = match (ty, text) {
            ("double", _) => real().map(|real| AttrValue::Unsigned(real.to_bits())),
            ("float", _) => real().map(|real| AttrValue::Unsigned((real as f32).to_bits().into())),
            (_, "true") => Some(AttrValue::Unsigned(1)),
            (_, "false" | "null") => Some(AttrValue::Unsigned(0)),
            _ => text
                .parse()
                .ok()
                .filter(|_| ty.starts_with('i'))
                .map(AttrValue::Signed),
        };
        self.entity
            .attrs
            .extend(value.map(|value| (Attr::Value, value)));
    }

    pub(super) fn member_pointer(&mut self) -> Result<()> {
        self.nonzero(Attr::Size, self.size()?);
        self.set(
            Attr::ContainingType,
            self.type_at(self.fields.required("extraData")?)?,
        );
        Ok(())
    }

    pub(super) fn inheritance(&mut self) -> Result<()> {
        // LLVM counts the offset of a virtual base in bytes, and that of any other in bits.
        match (
            self.fields.number("offset")?,
            self.fields.is("flags", "DIFlagVirtual"),
        ) {
            (bytes, true) => self.set(Attr::VirtualOffset, AttrValue::Unsigned(bytes)),
            (bits, false) => self.set(Attr::Offset, AttrValue::Unsigned(bits / 8)),
        }
        Ok(())
    }
}
