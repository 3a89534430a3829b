//! The names and values that the source attaches to a declaration, as with `btf_decl_tag`.

use ir_core::source::{Attr, AttrValue, Tag};

use super::Reader;
use super::constants::{Representation, constant_value};
use crate::Result;

impl Reader<'_, '_> {
    pub(super) fn add_annotations(&mut self) -> Result<()> {
        for annotation in self.nodes.list(self.fields, "annotations")? {
            let [mut name, mut value] = self.nodes.tuple_at(annotation)?[..] else {
                return Err(annotation.expected("a name and a value"));
            };
            name.expect(b'!')?;
            let name = AttrValue::Text(name.text()?.into());
            let value = if value.eat(b'!') {
                AttrValue::Text(value.text()?.into())
            } else {
                let number = constant_value(value, Representation::UNSIGNED);
                number.ok_or_else(|| value.expected("a string or a number"))?
            };
            self.add_unnumbered(Tag::Annotation, [(Attr::Name, name), (Attr::Value, value)]);
        }
        Ok(())
    }
}
