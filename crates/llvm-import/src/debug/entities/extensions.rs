//! What Apple's languages and platforms add: Objective-C's classes, Swift's layouts, and pointers
//! that carry a signature.

use ir_core::source::{Attr, Tag};

use super::Reader;
use crate::Result;

impl Reader<'_, '_> {
    pub(super) fn property(&mut self) -> Result<Tag> {
        self.set_type(self.fields.get("type"))?;
        self.set_text(Attr::Getter, "getter")?;
        self.set_text(Attr::Setter, "setter")?;
        self.set_nonzero(Attr::PropertyFlags, self.fields.number("attributes")?);
        Ok(Tag::Property)
    }

    /// Links a member to the property whose value it holds, if there is one.
    pub(super) fn member_property(&mut self) -> Result<()> {
        if let Some(data) = self.fields.get("extraData")
            && self.kind_at(data)? == "DIObjCProperty"
        {
            self.set_entity(Attr::Property, data)?;
        }
        Ok(())
    }

    /// Adds what a language's runtime needs to be known of a composite type.
    pub(super) fn runtime_attributes(&mut self) -> Result<()> {
        let fields = self.fields;
        self.set_dwarf_constant(Attr::RuntimeLanguage, fields.get("runtimeLang"))?;
        self.set_dwarf_constant(Attr::EnumKind, fields.get("enumKind"))?;
        self.set_nonzero(
            Attr::ExtraInhabitants,
            fields.number("num_extra_inhabitants")?,
        );
        if let Some(generic) = fields.get("specification") {
            self.set(Attr::Specification, self.type_at(generic)?);
        }
        Ok(())
    }

    pub(super) fn pointer_authentication(&mut self) -> Result<()> {
        const FLAGS: [(&str, Attr); 3] = [
            (
                "ptrAuthIsAddressDiscriminated",
                Attr::PtrauthAddressDiscriminated,
            ),
            ("ptrAuthIsaPointer", Attr::PtrauthIsaPointer),
            (
                "ptrAuthAuthenticatesNullValues",
                Attr::PtrauthAuthenticatesNull,
            ),
        ];
        let fields = self.fields;
        self.set_unsigned(Attr::PtrauthKey, fields.number("ptrAuthKey")?);
        let discriminator = fields.number("ptrAuthExtraDiscriminator")?;
        self.set_unsigned(Attr::PtrauthDiscriminator, discriminator);
        for (key, attr) in FLAGS {
            self.set_flag(attr, fields.has(key, "true"));
        }
        Ok(())
    }
}
