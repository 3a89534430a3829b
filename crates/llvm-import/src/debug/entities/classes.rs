//! What C++ adds to the nodes of C: classes and their members, templates, and imported names.

use gimli::constants as dwarf;
use ir_core::SecondaryMap;
use ir_core::source::{Attr, AttrValue, EntityId, Source, Tag};

use super::{Entities, Reader};
use crate::Result;

/// The flags that become flag attributes, on any kind of node.
const FLAGS: [(&str, Attr); 14] = [
    ("DIFlagExplicit", Attr::Explicit),
    ("DIFlagEnumClass", Attr::EnumClass),
    ("DIFlagExportSymbols", Attr::ExportsNames),
    ("DIFlagLValueReference", Attr::ForLvalues),
    ("DIFlagRValueReference", Attr::ForRvalues),
    ("DIFlagBigEndian", Attr::BigEndian),
    ("DIFlagLittleEndian", Attr::LittleEndian),
    ("DIFlagAppleBlock", Attr::AppleBlock),
    ("DIFlagObjcClassComplete", Attr::ObjcComplete),
    ("DISPFlagDeleted", Attr::Deleted),
    ("DISPFlagPure", Attr::Pure),
    ("DISPFlagElemental", Attr::Elemental),
    ("DISPFlagRecursive", Attr::Recursive),
    ("DISPFlagObjCDirect", Attr::ObjcDirect),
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
const VIRTUALITY: [(&str, dwarf::DwVirtuality); 3] = [
    ("DIFlagVirtual", dwarf::DW_VIRTUALITY_virtual),
    ("DISPFlagVirtual", dwarf::DW_VIRTUALITY_virtual),
    ("DISPFlagPureVirtual", dwarf::DW_VIRTUALITY_pure_virtual),
];

impl Reader<'_, '_> {
    /// Adds the C++ attributes that several kinds of node may have.
    pub(super) fn class_attributes(&mut self) -> Result<()> {
        let fields = self.fields;
        // The first two are the commonest entities. A common block's `declaration` is another thing.
        if matches!(
            fields.kind,
            "DILocalVariable" | "DILexicalBlock" | "DICommonBlock"
        ) {
            return Ok(());
        }
        if !self.flags.is_empty() {
            self.class_flags();
        }
        self.set_flag(Attr::ExportsNames, fields.has("exportSymbols", "true"));
        self.set_number(Attr::VirtualIndex, "virtualIndex")?;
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
        for (flag, attr) in FLAGS {
            self.set_flag(attr, self.flags.has(flag));
        }
        for (flag, access) in ACCESSIBILITY {
            if self.flags.has(flag) {
                self.set_unsigned(Attr::Accessibility, access.0.into());
            }
        }
        for (flag, convention) in PASSING {
            if self.flags.has(flag) {
                self.set_unsigned(Attr::CallingConvention, convention.0.into());
            }
        }
        for (flag, virtuality) in VIRTUALITY {
            if self.flags.has(flag) {
                self.set_unsigned(Attr::Virtuality, virtuality.0.into());
            }
        }
    }

    /// Reads a `using` directive or declaration.
    pub(super) fn import(&mut self) -> Result<Tag> {
        self.set_entity(Attr::Import, self.fields.required("entity")?)?;
        self.add_members("elements")?;
        self.tag(&[
            ("imported_module", Tag::ImportedModule),
            ("imported_declaration", Tag::ImportedDeclaration),
        ])
    }

    pub(super) fn template_argument(&mut self) -> Result<Tag> {
        let fields = self.fields;
        self.set_type(fields.get("type"))?;
        self.set_flag(Attr::Default, fields.has("defaulted", "true"));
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
        if self.flags.has("DIFlagVirtual") {
            self.set_unsigned(Attr::VirtualOffset, offset);
        } else {
            self.set_unsigned(Attr::Offset, offset / 8);
        }
        Ok(())
    }
}

/// A signature lists only types, so LLVM says on a copy of a type that its parameter is artificial
/// or is the object. This moves those flags to the parameters and variables that have the type.
pub(super) fn move_flags_from_types(entities: &mut Entities) {
    const MOVED: [Attr; 2] = [Attr::Artificial, Attr::ObjectPointer];
    let mut flags_of_type = SecondaryMap::<EntityId, [bool; 2]>::new();
    for (id, ty) in entities.iter_mut() {
        let is_address = matches!(ty.tag, Tag::Pointer | Tag::Reference | Tag::RvalueReference);
        let is_record = matches!(ty.tag, Tag::Struct | Tag::Class);
        // A struct that the compiler made up is artificial in its own right.
        if is_address
            || ty.tag.is_alias_or_qualifier()
            || (is_record && ty.has(Attr::ObjectPointer))
        {
            flags_of_type[id] = MOVED.map(|attr| ty.has(attr));
            ty.attrs.retain(|(attr, _)| !MOVED.contains(attr));
        }
    }
    for variable in entities.values_mut() {
        if matches!(variable.tag, Tag::Parameter | Tag::Variable)
            && let Some(ty) = variable.entity(Attr::Type)
        {
            for (attr, is_set) in MOVED.into_iter().zip(flags_of_type[ty]) {
                if is_set && !variable.has(attr) {
                    variable.attrs.push((attr, AttrValue::Flag));
                }
            }
        }
    }
}
