//! Describes the program's modules, types, statics and functions to dwarfsmith, for debuggers.
//!
//! The names and shapes are those that rustc gives, since debuggers already know them.

use dwarfsmith::{Attribute, Encoding, Entity, File, Member, Module, Scope, SourceType, Symbol};

use crate::layout::{Field, Layout};
use crate::types::{Callee, Instance, Type};
use crate::{Compiler, Result, symbol_name};

/// A debugger knows only its own list of languages, so a new one has to pass for one of them. As
/// Rust, an enum shows in both debuggers. As C++, lldb prints it as `{}`, and gdb prints it as
/// `{1, Circle = {…}}` and leaves out a slice's elements.
const DW_LANG_RUST: u16 = 0x1c;

/// Describes the compilation unit, and returns its file.
pub(crate) fn unit(module: &mut Module, path: &str) -> Result<File> {
    module.set_producer("ore", DW_LANG_RUST);
    let directory = std::env::current_dir()?;
    Ok(module.file(path, &directory.to_string_lossy()))
}

impl Compiler {
    pub(crate) fn describe_static(&mut self, instance: &Instance, symbol: Symbol) -> Result {
        let name = instance.item.name.text;
        let ty = self.source_type(&Type::Int)?;
        let parent = self.parent_of(instance)?;
        let global = Member::Global { name, ty, symbol };
        let global = self.module.add_member(parent, global);
        self.declared_at(global, instance);
        Ok(())
    }

    /// Describes a function without its parameters, and returns the scope of its body.
    pub(crate) fn describe_function(&mut self, callee: &Callee) -> Result<Scope> {
        let instance = &callee.instance;
        let (parent, name) = match &callee.closure {
            Some(closure) => {
                let name = format!("{{closure#{}}}", closure.number);
                (self.namespace_in(instance)?, name)
            }
            None => (self.parent_of(instance)?, instance.short_name()),
        };
        let result = callee.result.as_ref().map(|ty| self.source_type(ty));
        let result = result.transpose()?;
        let line = callee.start().line;
        let scope = self.module.function_scope(&name, self.file, line, result);
        // A function whose parent is a type is a method.
        self.module.set_parent(scope, parent);
        let linkage_name = symbol_name(&callee.full_name());
        let linkage_name = Attribute::LinkageName(&linkage_name);
        self.module.set_attribute(scope, linkage_name);
        self.add_type_arguments(scope.into(), instance)?;
        Ok(scope)
    }

    /// The description of a type, which is made on first use.
    pub(crate) fn source_type(&mut self, ty: &Type) -> Result<SourceType> {
        let name = ty.to_string();
        if let Some(&known) = self.source_types.get(&name) {
            return Ok(known);
        }
        let layout = self.layouts.of(ty)?;
        let size = layout.size;
        let described = match ty {
            Type::Int => self.module.base_type(&name, Encoding::Signed, size),
            Type::Bool => self.module.base_type(&name, Encoding::Boolean, size),
            Type::Reference(to) => {
                let to = self.source_type(to)?;
                let pointer = self.module.pointer_type(Some(to));
                self.module.set_attribute(pointer, Attribute::Name(&name));
                pointer
            }
            Type::Array(element, count, _) => {
                let element = self.source_type(element)?;
                self.module.array_type(element, *count)
            }
            Type::Slice(_) => self.module.struct_type(&name, size),
            Type::Named(instance) => self.module.struct_type(&instance.short_name(), size),
            Type::Closure(closure) => {
                let name = format!("{{closure_env#{}}}", closure.number);
                self.module.struct_type(&name, size)
            }
        };
        // The rest can lead back to this type, as the `next` of a list's node does.
        self.source_types.insert(name, described);

        if let Type::Named(instance) = ty {
            let parent = self.parent_of(instance)?;
            self.module.set_parent(described, parent);
            self.declared_at(described.into(), instance);
            self.add_type_arguments(described.into(), instance)?;
        } else if let Type::Closure(closure) = ty {
            let parent = self.namespace_in(&closure.parent)?;
            self.module.set_parent(described, parent);
        }
        self.add_fields(described, &layout.fields)?;
        self.add_variants(described, &layout)?;
        Ok(described)
    }

    fn add_fields(&mut self, owner: SourceType, fields: &[Field]) -> Result {
        for Field { name, ty, offset } in fields {
            let ty = self.source_type(ty)?;
            self.module.add_field(owner, name, ty, *offset);
        }
        Ok(())
    }

    /// Makes an enum's struct a tagged union. Each variant is a struct as large as the whole enum.
    fn add_variants(&mut self, owner: SourceType, layout: &Layout) -> Result {
        if layout.variants.is_empty() {
            return Ok(());
        }
        // A niche is described just like a tag, although a variant's field overlaps it.
        let ty = self.source_type(&Type::Int)?;
        let tag = Member::Discriminant { ty, offset: 0 };
        self.module.add_member(owner, tag);

        for variant in &layout.variants {
            let name = variant.name;
            let ty = self.module.struct_type(name, layout.size);
            self.module.set_parent(ty, owner);
            self.add_fields(ty, &variant.fields)?;
            let value = variant.tag.map(Into::into);
            let member = Member::Variant { name, ty, value };
            self.module.add_member(owner, member);
        }
        Ok(())
    }

    fn add_type_arguments(&mut self, owner: Entity, instance: &Instance) -> Result {
        for (parameter, argument) in instance.item.generics.iter().zip(&instance.arguments) {
            let name = parameter.text;
            let ty = self.source_type(argument)?;
            let member = Member::TypeArgument { name, ty };
            self.module.add_member(owner, member);
        }
        Ok(())
    }

    fn declared_at(&mut self, entity: Entity, instance: &Instance) {
        let place = Attribute::DeclaredAt {
            file: self.file,
            line: instance.item.name.line,
            column: instance.item.name.column,
        };
        self.module.set_attribute(entity, place);
    }

    /// The type that a method is declared in, or the module of any other item.
    fn parent_of(&mut self, instance: &Instance) -> Result<Entity> {
        if let Some(owner) = &instance.owner {
            return Ok(self.source_type(&Type::Named(owner.clone()))?.into());
        }
        let modules = instance.item.modules.iter();
        Ok(modules.fold(Entity::UNIT, |parent, name| self.namespace(parent, name)))
    }

    /// The namespace for the closures in a function, which has that function's full name.
    fn namespace_in(&mut self, function: &Instance) -> Result<Entity> {
        let parent = match &function.owner {
            Some(owner) => self.namespace_in(owner)?,
            None => self.parent_of(function)?,
        };
        Ok(self.namespace(parent, &function.short_name()))
    }

    fn namespace(&mut self, parent: Entity, name: &str) -> Entity {
        let entry = self.namespaces.entry((parent, name.to_owned()));
        *entry.or_insert_with(|| self.module.add_member(parent, Member::Namespace(name)))
    }
}
