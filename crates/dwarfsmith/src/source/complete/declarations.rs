//! Declares methods and static members in their types.
//!
//! Debuggers expect a declaration in the type, and outside it a definition that refers to that
//! declaration. A client only says which type is the parent.

use ir_core::source::{Attr, AttrValue, EntityId, Tag};

use super::described;
use crate::source::{describe, is_record};
use crate::{Error, ErrorKind, Module};

impl Module {
    pub(super) fn declare_members(&mut self, first: EntityId) -> Result<(), Error> {
        for id in described(&self.inner.source, first) {
            let entities = &self.inner.source.entities;
            let entity = &entities[id];
            if !matches!(entity.tag, Tag::Function | Tag::Variable) {
                continue;
            }
            let is_class =
                |&parent: &EntityId| entities.get(parent).is_some_and(|it| is_record(it.tag));
            if let Some(declaration) = entity.entity(Attr::Specification) {
                self.check_declaration(id, declaration)?;
                self.inner.source.entities[id].parent = None;
            } else if let Some(class) = entity.parent.filter(is_class) {
                self.declare_in(class, id);
            }
        }
        Ok(())
    }

    fn check_declaration(&self, definition: EntityId, declaration: EntityId) -> Result<(), Error> {
        let source = &self.inner.source;
        let is_function = |id| self.tag_of(id) == Tag::Function;
        if source.entities[declaration].has(Attr::Declaration)
            && is_function(declaration) == is_function(definition)
        {
            return Ok(());
        }
        let definition = describe(source, definition);
        let declaration = describe(source, declaration);
        let message = format!("{declaration} is no declaration that {definition} could define");
        Err(Error::new(ErrorKind::Module, message))
    }

    /// Lists a method or a static member in its class, by way of a declaration if it is not one.
    fn declare_in(&mut self, class: EntityId, id: EntityId) {
        // gdb finds the virtual table through this.
        if self.inner.source.entities[id].has(Attr::Virtuality) {
            self.set_attr(id, Attr::ContainingType, AttrValue::Entity(class));
        }
        let definition = self.inner.source.entities[id].clone();
        if definition.has(Attr::Declaration) {
            self.list_in(class, id);
            return;
        }
        let tag = match definition.tag {
            Tag::Function => Tag::Function,
            _ => Tag::Member,
        };
        let declaration = self.add_child(class, tag, definition.attrs);
        self.make_declaration(declaration);
        self.remove_attrs(declaration, &[Attr::HasAtoms, Attr::Main]);
        for member in definition.members {
            self.copy_to_signature(member, declaration);
        }
        self.set_attr(id, Attr::Specification, AttrValue::Entity(declaration));
        self.inner.source.entities[id].parent = None;
    }

    /// Gives a declaration one member of its definition, if that is part of the signature.
    fn copy_to_signature(&mut self, member: EntityId, declaration: EntityId) {
        let entity = &self.inner.source.entities[member];
        if entity.tag.is_template_argument() || entity.tag == Tag::ThrownType {
            self.list_in(declaration, member);
        } else if matches!(entity.tag, Tag::Parameter | Tag::MoreParameters) {
            let mut attrs = entity.attrs.clone();
            attrs.retain(|(attr, _)| {
                matches!(attr, Attr::Type | Attr::Artificial | Attr::ObjectPointer)
            });
            self.add_child(declaration, entity.tag, attrs);
        }
    }
}
