//! Describes what a type, a namespace, a function or a unit contains.

use ir_core::source::{Attr, AttrValue, EntityId, Global, GlobalValue, Tag};

use super::others::other_member_tag;
use super::types::field_attrs;
use smallvec::smallvec;

use super::{
    Attrs, Entity, File, SourceType, declared_at, describe, is_declared_type, is_record, named,
    number, text, variant_name,
};
use crate::{Module, Symbol};

/// The `DW_VIRTUALITY_*` number of a virtual base class or method.
pub(super) const DW_VIRTUALITY_VIRTUAL: u8 = 1;

/// Something that [`Module::add_member`] adds to an entity, its *owner*.
///
/// A *record* is a struct, a class or a union. A *container* is a record, a namespace, a module, a
/// [`Scope`] or [`Entity::UNIT`]. An empty name makes a member anonymous.
///
/// A `value` is cut to the size of its type, and read with that type's sign. Give a `u128` as
/// `value as i128` and a float by its bits. [`Attribute::Bytes`] gives any other.
///
/// [`Scope`]: crate::Scope
/// [`Attribute::Bytes`]: crate::Attribute::Bytes
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Member<'a> {
    /// A namespace, or a module like Rust's, with this name, in another or in the unit.
    Namespace(&'a str),
    /// A variable with static storage, in a container: a global, a thread-local, a static member of
    /// a class, or a static local of a function.
    Global {
        /// The variable's name.
        name: &'a str,
        /// The variable's type.
        ty: SourceType,
        /// The data or thread-local that holds the variable.
        symbol: Symbol,
    },
    /// The declaration, in a container, of a variable with static storage that is defined
    /// elsewhere.
    Extern {
        /// The variable's name.
        name: &'a str,
        /// The variable's type.
        ty: SourceType,
    },
    /// A named constant that has no storage, in a container.
    Constant {
        /// The constant's name.
        name: &'a str,
        /// The constant's type.
        ty: SourceType,
        /// The constant's value.
        value: i128,
    },
    /// Makes an entity visible in a container, like Rust's `use a::b` or C++'s `using a::b`.
    /// [`Attribute::Name`](crate::Attribute::Name) gives it another name there.
    Import(Entity),
    /// Makes all of a namespace visible in a container, like `use a::*` or `using namespace a`.
    ImportAll(Entity),

    /// A field of a record or of a variant, or a variable in a common block.
    Field {
        /// The field's name.
        name: &'a str,
        /// The field's type.
        ty: SourceType,
        /// The field's distance from the start of the record.
        offset: u64,
    },
    /// A field of a record or of a variant that takes only some bits.
    BitField {
        /// The field's name.
        name: &'a str,
        /// The integer type that the bits are extended to.
        ty: SourceType,
        /// The distance of the field's lowest bit from the start of the record.
        bit_offset: u64,
        /// How many bits the field has.
        bits: u32,
    },
    /// A base class of a record.
    Base {
        /// The base class.
        ty: SourceType,
        /// The base's distance from the start of the record.
        offset: u64,
    },
    /// A base class of a record, whose offset is stored before the virtual table.
    VirtualBase {
        /// The base class.
        ty: SourceType,
        /// How many bytes before the table's address the offset is stored.
        table_offset: u64,
    },
    /// The integer that says which variant a tagged union holds. Add it before the variants. It may
    /// be a tag of its own, or a *niche*: bytes of one variant that cannot have every value.
    Discriminant {
        /// An integer type.
        ty: SourceType,
        /// The integer's distance from the start of the record.
        offset: u64,
    },
    /// One variant of a record that is a tagged union. In a unit whose language is Rust, gdb prints
    /// this as it does Rust's enums, and takes fields named `__0`, `__1` and so on as a tuple's.
    ///
    /// ```
    /// # use dwarfsmith::{Encoding, Member, Module, Target};
    /// # let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
    /// # let word = module.base_type("u64", Encoding::Unsigned, 8);
    /// # let pointer = module.pointer_type(Some(word));
    /// // `Option<&u64>` is `None` if its pointer is null.
    /// let option = module.struct_type("Option<&u64>", 8);
    /// module.add_member(option, Member::TypeArgument { name: "T", ty: pointer });
    /// module.add_member(option, Member::Discriminant { ty: word, offset: 0 });
    ///
    /// let none = module.struct_type("None", 8);
    /// module.set_parent(none, option);
    /// module.add_member(option, Member::Variant { name: "None", ty: none, value: Some(0) });
    ///
    /// let some = module.struct_type("Some", 8);
    /// module.set_parent(some, option);
    /// module.add_field(some, "__0", pointer, 0);
    /// module.add_member(option, Member::Variant { name: "Some", ty: some, value: None });
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    Variant {
        /// The variant's name.
        name: &'a str,
        /// A struct with the variant's fields. It lies at the start of the tagged union, so the
        /// fields' offsets count from there.
        ty: SourceType,
        /// The discriminant's value for this variant. The one variant with `None` is there whenever
        /// no other is.
        value: Option<i128>,
    },
    /// One more named value of an enumeration.
    Enumerator {
        /// The value's name.
        name: &'a str,
        /// The value.
        value: i128,
    },

    /// One more parameter of a function type.
    Parameter(SourceType),
    /// The `...` of a variadic function or function type.
    MoreParameters,
    /// A type that a generic record, alias or function was instantiated with.
    TypeArgument {
        /// The name of the generic parameter, such as `T`.
        name: &'a str,
        /// The argument.
        ty: SourceType,
    },
    /// A constant that a generic record, alias or function was instantiated with.
    ValueArgument {
        /// The name of the generic parameter, such as `N`.
        name: &'a str,
        /// The argument's type.
        ty: SourceType,
        /// The argument.
        value: i128,
    },
    /// A template that a generic record, alias or function was instantiated with.
    TemplateArgument {
        /// The name of the generic parameter.
        name: &'a str,
        /// The name of the template that is the argument.
        template: &'a str,
    },
    /// The variadic generic parameter with this name. Add the arguments to the result.
    ArgumentPack(&'a str),
    /// The address of a function or a global that a generic record, alias or function was
    /// instantiated with.
    AddressArgument {
        /// The name of the generic parameter.
        name: &'a str,
        /// The argument's type, which is a pointer or a reference.
        ty: SourceType,
        /// The function or the data.
        symbol: Symbol,
    },

    /// A module like Fortran's or Swift's with this name, in another or in the unit.
    Module(&'a str),
    /// A common block of Fortran's, in a container. Add its variables as [fields](Self::Field).
    CommonBlock {
        /// The block's name.
        name: &'a str,
        /// The data that holds the block.
        symbol: Symbol,
    },
    /// A note on a record, an alias, a pointer, a field, a function or a variable, for tools other
    /// than debuggers.
    Annotation {
        /// What kind of note it is, such as `btf_decl_tag`.
        name: &'a str,
        /// What the note says.
        value: &'a str,
    },
    /// A member by its tag in `.dsir`: a `friend` or a `property` of a record, a `thrown_type` of a
    /// function, or a `namelist_item`. [`Attribute::Other`](crate::Attribute::Other) says the rest.
    Other(&'a str),
}

impl Member<'_> {
    /// Whether an entity with this tag can own the member.
    fn fits_in(self, owner: Tag) -> bool {
        let is_generic = is_record(owner) || matches!(owner, Tag::Typedef | Tag::Function);
        match self {
            Self::Namespace(_) | Self::Module(_) => is_namespace(owner),
            Self::Field { .. } if owner == Tag::CommonBlock => true,
            Self::Global { .. }
            | Self::Extern { .. }
            | Self::Constant { .. }
            | Self::CommonBlock { .. }
            | Self::Import(_)
            | Self::ImportAll(_) => is_container(owner),
            Self::Field { .. }
            | Self::BitField { .. }
            | Self::Discriminant { .. }
            | Self::Variant { .. } => is_record(owner) || owner == Tag::Variant,
            Self::Base { .. } | Self::VirtualBase { .. } => is_record(owner),
            Self::Enumerator { .. } => owner == Tag::Enum,
            Self::Parameter(_) => owner == Tag::FunctionType,
            Self::MoreParameters => matches!(owner, Tag::Function | Tag::FunctionType),
            Self::TypeArgument { .. }
            | Self::ValueArgument { .. }
            | Self::AddressArgument { .. }
            | Self::TemplateArgument { .. } => is_generic || owner == Tag::TemplatePack,
            Self::ArgumentPack(_) => is_generic,
            Self::Annotation { .. } => {
                use Tag::*;
                is_generic || matches!(owner, Pointer | Member | Variable | Parameter)
            }
            Self::Other(tag) => other_member_tag(tag, owner).is_some(),
        }
    }
}

fn is_container(tag: Tag) -> bool {
    is_record(tag) || is_namespace(tag) || matches!(tag, Tag::Function | Tag::Block)
}

fn is_namespace(tag: Tag) -> bool {
    matches!(tag, Tag::Unit | Tag::Namespace | Tag::Module)
}

/// # Describing members
impl Module {
    /// Adds a member to a type, a namespace, a function or [the unit](Entity::UNIT). The result can
    /// be given [attributes](Self::set_attribute), such as its place in the source.
    ///
    /// ```
    /// # use dwarfsmith::{Encoding, Entity, Linkage, Member, Module, Target};
    /// # let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
    /// # let ty = module.base_type("int", Encoding::Signed, 4);
    /// // `namespace geo { int counter; }`
    /// let geo = module.add_member(Entity::UNIT, Member::Namespace("geo"));
    /// let symbol = module.declare_data("_ZN3geo7counterE", Linkage::External);
    /// module.add_member(geo, Member::Global { name: "counter", ty, symbol });
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn add_member(&mut self, owner: impl Into<Entity>, member: Member<'_>) -> Entity {
        let Some(owner) = self.resolve(owner.into()) else {
            return Entity::UNIT;
        };
        if !member.fits_in(self.tag_of(owner)) {
            let kind = variant_name(member);
            let owner = describe(&self.inner.source, owner);
            self.record_mistake(format!("{owner} cannot have a `Member::{kind}`"));
            return Entity::UNIT;
        }
        Entity(self.add_fitting_member(owner, member))
    }

    /// Says where a type or a function is declared. Without this, it stands at the top level.
    ///
    /// A type may stand in a namespace, a struct, a class, a union or a [`Scope`](crate::Scope),
    /// and a function in any of these but a block. A function in a type is a method, and is declared
    /// there for you. In C++, a method is static unless its first parameter is artificial. Define a
    /// nested function after the one around it.
    ///
    /// ```
    /// # use dwarfsmith::{Attribute, Encoding, Module, Target};
    /// # let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
    /// # let file = module.file("shape.cc", ".");
    /// # let int = module.base_type("int", Encoding::Signed, 4);
    /// // `int Shape::area()`. lldb calls a method by its linkage name.
    /// let shape = module.struct_type("Shape", 8);
    /// let area = module.function_scope("area", file, 3, Some(int));
    /// module.set_parent(area, shape);
    /// module.set_attribute(area, Attribute::LinkageName("_ZN5Shape4areaEv"));
    /// let pointer = module.pointer_type(Some(shape));
    /// let this = module.parameter(area, "this", pointer, 3);
    /// module.set_attribute(this, Attribute::Artificial);
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn set_parent(&mut self, entity: impl Into<Entity>, parent: impl Into<Entity>) {
        let Some(entity) = self.resolve(entity.into()) else {
            return;
        };
        let Some(parent) = self.resolve(parent.into()) else {
            return;
        };
        let outer = self.tag_of(parent);
        let fits = match self.tag_of(entity) {
            Tag::Function => is_container(outer) && outer != Tag::Block,
            inner => is_declared_type(inner) && is_container(outer),
        };
        if fits {
            self.inner.source.entities[entity].parent = self.as_parent(parent);
        } else {
            let entity = describe(&self.inner.source, entity);
            let parent = describe(&self.inner.source, parent);
            self.record_mistake(format!("{entity} cannot be moved into {parent}"));
        }
    }

    /// Describes the global variable that lives at a data symbol or a thread-local one. To give it
    /// a parent or attributes, add a [`Member::Global`] instead.
    pub fn global_variable(
        &mut self,
        symbol: Symbol,
        name: &str,
        ty: SourceType,
        file: File,
        line: u32,
    ) {
        let unit = self.unit();
        let attrs = declared_at(file.0, line).into_iter().chain([ty.as_attr()]);
        self.add_global(unit, named(name, attrs), symbol, 0);
    }

    /// Returns `None` if the member names an entity of another module.
    fn add_fitting_member(&mut self, owner: EntityId, member: Member<'_>) -> Option<EntityId> {
        let id = match member {
            Member::Namespace(name) => {
                self.add_entity(Tag::Namespace, self.as_parent(owner), named(name, []))
            }
            Member::Global { name, ty, symbol } => {
                self.add_global(owner, named(name, [ty.as_attr()]), symbol, 0)
            }
            Member::Extern { name, ty } => {
                let mut attrs = named(name, [ty.as_attr()]);
                attrs.push((Attr::External, AttrValue::Flag));
                attrs.push((Attr::Declaration, AttrValue::Flag));
                self.add_without_storage(owner, attrs)
            }
            Member::Constant { name, ty, value } => {
                self.add_without_storage(owner, self.constant_attrs(name, ty, value))
            }
            Member::Import(entity) => self.add_import(owner, Tag::ImportedDeclaration, entity)?,
            Member::ImportAll(entity) => self.add_import(owner, Tag::ImportedModule, entity)?,
            Member::Field { name, ty, offset } => {
                match self.description.common_blocks.get(&owner) {
                    Some(&symbol) => {
                        self.add_global(owner, named(name, [ty.as_attr()]), symbol, offset)
                    }
                    None => self.add_child(owner, Tag::Member, field_attrs(name, ty, offset)),
                }
            }
            Member::BitField {
                name,
                ty,
                bit_offset,
                bits,
            } => {
                let mut attrs = named(name, [ty.as_attr()]);
                attrs.push((Attr::BitOffset, number(bit_offset)));
                attrs.push((Attr::BitSize, number(bits)));
                self.add_child(owner, Tag::Member, attrs)
            }
            Member::Base { ty, offset } => {
                self.add_child(owner, Tag::Inheritance, field_attrs("", ty, offset))
            }
            Member::VirtualBase { ty, table_offset } => {
                let attrs = smallvec![
                    ty.as_attr(),
                    (Attr::VirtualOffset, number(table_offset)),
                    (Attr::Virtuality, number(DW_VIRTUALITY_VIRTUAL)),
                ];
                self.add_child(owner, Tag::Inheritance, attrs)
            }
            Member::Discriminant { ty, offset } => self.add_discriminant(owner, ty, offset),
            Member::Variant { name, ty, value } => self.add_variant(owner, name, ty, value),
            Member::Enumerator { name, value } => {
                let value = self.enumerator_value(SourceType(owner), value);
                self.add_child(owner, Tag::Enumerator, named(name, [(Attr::Value, value)]))
            }
            Member::Parameter(ty) => self.add_child(owner, Tag::Parameter, smallvec![ty.as_attr()]),
            Member::MoreParameters => self.add_child(owner, Tag::MoreParameters, Attrs::new()),
            Member::TypeArgument { name, ty } => {
                self.add_argument(owner, Tag::TemplateType, named(name, [ty.as_attr()]))
            }
            Member::ValueArgument { name, ty, value } => {
                let attrs = self.constant_attrs(name, ty, value);
                self.add_argument(owner, Tag::TemplateValue, attrs)
            }
            Member::TemplateArgument { name, template } => {
                let attrs = named(name, [(Attr::TemplateName, text(template))]);
                self.add_argument(owner, Tag::TemplateTemplate, attrs)
            }
            Member::ArgumentPack(name) => {
                self.add_argument(owner, Tag::TemplatePack, named(name, []))
            }
            Member::AddressArgument { name, ty, symbol } => {
                let argument =
                    self.add_argument(owner, Tag::TemplateValue, named(name, [ty.as_attr()]));
                self.locate(argument, GlobalValue::Address(symbol.0, 0));
                argument
            }
            Member::Module(name) => {
                self.add_entity(Tag::Module, self.as_parent(owner), named(name, []))
            }
            Member::CommonBlock { name, symbol } => {
                let block = self.add_retained(owner, Tag::CommonBlock, named(name, []));
                self.locate(block, GlobalValue::At(symbol.0, 0));
                self.description.common_blocks.insert(block, symbol);
                block
            }
            Member::Annotation { name, value } => self.add_child(
                owner,
                Tag::Annotation,
                named(name, [(Attr::Value, text(value))]),
            ),
            Member::Other(tag) => self.add_other_member(owner, tag)?,
        };
        Some(id)
    }

    /// What stands at the top level has no parent, so that every unit can refer to it.
    fn as_parent(&self, owner: EntityId) -> Option<EntityId> {
        (self.tag_of(owner) != Tag::Unit).then_some(owner)
    }

    fn constant_attrs(&self, name: &str, ty: SourceType, value: i128) -> Attrs {
        let value = self.constant_of(Some(ty), value);
        named(name, [ty.as_attr(), (Attr::Value, value)])
    }

    /// Adds an entity that stands in `owner`, and is described even if nothing refers to it.
    fn add_retained(&mut self, owner: EntityId, tag: Tag, attrs: Attrs) -> EntityId {
        let id = self.add_entity(tag, self.as_parent(owner), attrs);
        self.retain(id);
        id
    }

    fn add_global(
        &mut self,
        owner: EntityId,
        mut attrs: Attrs,
        symbol: Symbol,
        offset: u64,
    ) -> EntityId {
        attrs.push((Attr::External, AttrValue::Flag));
        let variable = self.add_retained(owner, Tag::Variable, attrs);
        self.locate(variable, GlobalValue::At(symbol.0, offset as i64));
        variable
    }

    fn locate(&mut self, variable: EntityId, value: GlobalValue) {
        self.inner.source.globals.push(Global {
            variable,
            fragment: None,
            value,
        });
    }

    /// Adds a constant or a declaration. In a type, DWARF has these as members that are declared.
    fn add_without_storage(&mut self, owner: EntityId, attrs: Attrs) -> EntityId {
        if !is_record(self.tag_of(owner)) {
            return self.add_retained(owner, Tag::Variable, attrs);
        }
        let member = self.add_child(owner, Tag::Member, attrs);
        self.set_attr(member, Attr::External, AttrValue::Flag);
        self.set_attr(member, Attr::Declaration, AttrValue::Flag);
        member
    }

    fn add_import(&mut self, owner: EntityId, tag: Tag, imported: Entity) -> Option<EntityId> {
        let imported = self.resolve(imported)?;
        let attrs = smallvec![(Attr::Import, AttrValue::Entity(imported))];
        Some(self.add_retained(owner, tag, attrs))
    }

    /// A generic argument has no parent, so that a method can share it with its declaration.
    fn add_argument(&mut self, owner: EntityId, tag: Tag, attrs: Attrs) -> EntityId {
        let argument = self.add_entity(tag, None, attrs);
        self.list_in(owner, argument);
        argument
    }

    /// The entity that holds a type's discriminant and variants. It is made on first use.
    fn variant_part(&mut self, owner: EntityId) -> EntityId {
        if let Some(&part) = self.description.variant_parts.get(&owner) {
            return part;
        }
        let part = self.add_child(owner, Tag::VariantPart, Attrs::new());
        self.description.variant_parts.insert(owner, part);
        part
    }

    fn add_discriminant(&mut self, owner: EntityId, ty: SourceType, offset: u64) -> EntityId {
        if self.description.variant_parts.contains_key(&owner) {
            let owner = describe(&self.inner.source, owner);
            self.record_mistake(format!("{owner} already has a discriminant or a variant"));
        }
        let part = self.variant_part(owner);
        let mut attrs = field_attrs("", ty, offset);
        attrs.push((Attr::Artificial, AttrValue::Flag));
        let discriminant = self.add_child(part, Tag::Member, attrs);
        self.set_attr(part, Attr::Discriminant, AttrValue::Entity(discriminant));
        discriminant
    }

    fn add_variant(
        &mut self,
        owner: EntityId,
        name: &str,
        ty: SourceType,
        value: Option<i128>,
    ) -> EntityId {
        let part = self.variant_part(owner);
        let entities = &self.inner.source.entities;
        let discriminant = entities[part].entity(Attr::Discriminant);
        let integer = discriminant.and_then(|member| entities[member].entity(Attr::Type));
        let mut attrs = Attrs::new();
        if let Some(value) = value {
            if integer.is_none() {
                let owner = describe(&self.inner.source, owner);
                let message = format!("variant `{name}` has a value, but {owner} no discriminant");
                self.record_mistake(message);
            }
            let value = self.constant_of(integer.map(SourceType), value);
            attrs.push((Attr::DiscriminantValue, value));
        }
        let variant = self.add_child(part, Tag::Variant, attrs);
        self.add_child(variant, Tag::Member, field_attrs(name, ty, 0));
        variant
    }
}
