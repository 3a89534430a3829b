//! What C++ adds to the nodes of C: classes and their members, templates, and imported names.

use gimli::constants as dwarf;
use ir_core::source::{Attr, AttrValue, Source, Tag};

use super::Reader;
use crate::Result;

/// The flags that become flag attributes. Each entry is a field, a word in it, and the attribute.
const FLAGS: [(&str, &str, Attr); 7] = [
    ("flags", "DIFlagExplicit", Attr::Explicit),
    ("flags", "DIFlagEnumClass", Attr::EnumClass),
    ("flags", "DIFlagExportSymbols", Attr::ExportsNames),
    ("flags", "DIFlagLValueReference", Attr::ForLvalues),
    ("flags", "DIFlagRValueReference", Attr::ForRvalues),
    ("spFlags", "DISPFlagDeleted", Attr::Deleted),
    ("exportSymbols", "true", Attr::ExportsNames),
];

const ACCESSIBILITY: [(&str, dwarf::DwAccess); 3] = [
    ("DIFlagPublic", dwarf::DW_ACCESS_public),
    ("DIFlagProtected", dwarf::DW_ACCESS_protected),
    ("DIFlagPrivate", dwarf::DW_ACCESS_private),
];

/// How a class is passed as an argument.
const PASSING: [(&str, dwarf::DwCc); 2] = [
    ("DIFlagTypePassByValue", dwarf::DW_CC_pass_by_value),
    ("DIFlagTypePassByReference", dwarf::DW_CC_pass_by_reference),
];

/// A base class has its virtuality in `flags`, and a method in `spFlags`.
const VIRTUALITY: [(&str, &str, dwarf::DwVirtuality); 3] = [
    ("flags", "DIFlagVirtual", dwarf::DW_VIRTUALITY_virtual),
    ("spFlags", "DISPFlagVirtual", dwarf::DW_VIRTUALITY_virtual),
    (
        "spFlags",
        "DISPFlagPureVirtual",
        dwarf::DW_VIRTUALITY_pure_virtual,
    ),
];

impl Reader<'_, '_> {
    /// Adds the C++ attributes that several kinds of node may have.
    pub(super) fn class_attributes(&mut self) -> Result<()> {
        let fields = self.fields;
        // These are the commonest entities, and have none of the fields.
        if matches!(fields.kind, "DILocalVariable" | "DILexicalBlock") {
            return Ok(());
        }
        self.class_flags();
        if let Some(mut index) = fields.get("virtualIndex") {
            self.set_unsigned(Attr::VirtualIndex, index.number()?);
        }
        if let Some(class) = fields.get("containingType").or(fields.get("vtableHolder")) {
            self.set(Attr::ContainingType, self.type_at(class)?);
        }
        if let Some(declaration) = fields.get("declaration") {
            self.set_entity(Attr::Specification, declaration)?;
            // The declaration is in the class or the namespace, and the definition is outside.
            self.entity.parent = None;
        }
        self.add_members("templateParams")
    }

    fn class_flags(&mut self) {
        let fields = self.fields;
        for (key, flag, attr) in FLAGS {
            self.set_flag(attr, fields.has(key, flag));
        }
        for (flag, access) in ACCESSIBILITY {
            if fields.has("flags", flag) {
                self.set_unsigned(Attr::Accessibility, access.0.into());
            }
        }
        for (flag, convention) in PASSING {
            if fields.has("flags", flag) {
                self.set_unsigned(Attr::CallingConvention, convention.0.into());
            }
        }
        for (key, flag, virtuality) in VIRTUALITY {
            if fields.has(key, flag) {
                self.set_unsigned(Attr::Virtuality, virtuality.0.into());
            }
        }
    }

    /// Reads a `using` directive or declaration.
    pub(super) fn import(&mut self) -> Result<Tag> {
        self.set_entity(Attr::Import, self.fields.required("entity")?)?;
        self.tag(&[
            ("imported_module", Tag::ImportedModule),
            ("imported_declaration", Tag::ImportedDeclaration),
        ])
    }

    pub(super) fn template_argument(&mut self) -> Result<Tag> {
        let fields = self.fields;
        self.set_type(fields.get("type"))?;
        if fields.kind == "DITemplateTypeParameter" {
            return Ok(Tag::TemplateType);
        }
        if fields.has("tag", "DW_TAG_GNU_template_parameter_pack") {
            self.add_members("value")?;
            return Ok(Tag::TemplatePack);
        }
        if fields.has("tag", "DW_TAG_GNU_template_template_param") {
            let mut value = fields.required("value")?;
            value.expect(b'!')?;
            let name = value.text()?;
            self.set(Attr::TemplateName, AttrValue::Text(name.into()));
            return Ok(Tag::TemplateTemplate);
        }
        self.set_constant_value(fields.get("value"), fields.get("type"))?;
        Ok(Tag::TemplateValue)
    }

    pub(super) fn static_member(&mut self) -> Result<()> {
        self.set_flag(Attr::External, true);
        self.set_flag(Attr::Declaration, true);
        // clang gives the initial value of any inline member. Debuggers would show that value
        // even after the member has changed, so only a `const` member keeps it.
        if self.has_const_type()? {
            self.set_constant_value(self.fields.get("extraData"), self.fields.get("baseType"))?;
        }
        Ok(())
    }

    /// Whether the member's type is `const`, under any typedefs.
    fn has_const_type(&self) -> Result<bool> {
        let mut next = self.fields.get("baseType");
        for _ in 0..Source::MAX_NESTING {
            let Some(reference) = next.filter(|ty| ty.peek() == b'!') else {
                break;
            };
            let ty = self.nodes.fields_at(reference)?;
            if !ty.has("tag", "DW_TAG_typedef") {
                return Ok(ty.has("tag", "DW_TAG_const_type"));
            }
            next = ty.get("baseType");
        }
        Ok(false)
    }

    pub(super) fn member_pointer(&mut self) -> Result<()> {
        self.set_nonzero(Attr::Size, self.byte_size()?);
        let class = self.fields.required("extraData")?;
        self.set(Attr::ContainingType, self.type_at(class)?);
        Ok(())
    }

    pub(super) fn inheritance(&mut self) -> Result<()> {
        // LLVM counts the offset of a virtual base in bytes, and that of any other in bits.
        let offset = self.fields.number("offset")?;
        if self.fields.has("flags", "DIFlagVirtual") {
            self.set_unsigned(Attr::VirtualOffset, offset);
        } else {
            self.set_unsigned(Attr::Offset, offset / 8);
        }
        Ok(())
    }
}
