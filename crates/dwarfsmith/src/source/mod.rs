//! Describes the source program: its files, scopes and variables. `types` describes its types.
//!
//! Each method adds entities to the module's one compilation unit, and returns a small handle.
//!
//! Invariant: no method fails or panics on a handle from another module. The verifier reports such
//! mistakes when the module is written.

mod types;

use ir_core::source::{
    self, Attr, AttrValue, Entity, EntityId, FileId, Global, GlobalValue, PositionId, Tag,
};
use ir_core::{Fragment, Instance};
pub use types::{Encoding, SourceType};

use crate::{Module, Symbol};

/// A source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct File(FileId);

/// A function's body, or a lexical block within it. Every variable and position belongs to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub(crate) instance: Instance,
    file: FileId,
    /// The function that this scope is, or is part of.
    function: EntityId,
}

impl Scope {
    /// Returns a position in this scope. Lines and columns count from 1, and 0 means none in
    /// particular.
    pub fn at(self, line: u32, column: u32) -> Position {
        Position(source::Position {
            file: self.file,
            line,
            column,
            scope: self.instance.entity,
            inlined_at: self.instance.inlined_at,
            atom: None,
        })
    }

    /// Returns the copy of this scope in an inlined call.
    pub fn inlined(mut self, call: InlinedCall) -> Self {
        self.instance.inlined_at = Some(call.0);
        self
    }
}

/// A line and column in a [`Scope`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position(pub(crate) source::Position);

/// A call that was replaced by the callee's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InlinedCall(PositionId);

/// A parameter or local variable of the source program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub(crate) instance: Instance,
    /// The bits that this handle refers to, or `None` for the whole variable.
    pub(crate) fragment: Option<Fragment>,
}

impl Variable {
    /// Returns the copy of this variable in an inlined call.
    pub fn inlined(mut self, call: InlinedCall) -> Self {
        self.instance.inlined_at = Some(call.0);
        self
    }

    /// Returns a part of the variable, such as one field of a struct. The part has this many
    /// `bits`, and starts at bit `offset` of the whole variable.
    pub fn fragment(mut self, offset: u32, bits: u32) -> Self {
        self.fragment = Some(Fragment { offset, bits });
        self
    }
}

/// The default language is C, because every debugger can evaluate its expressions.
const DW_LANG_C11: u16 = 0x1d;

/// # Describing the source
impl Module {
    /// Adds a source file. `name` may be relative to `directory`.
    ///
    /// The first file is the module's main file. A module with no files has no debug information.
    pub fn file(&mut self, name: &str, directory: &str) -> File {
        let is_main_file = self.inner.source.files.is_empty();
        let file = self.inner.source.files.push(source::File {
            name: name.into(),
            directory: directory.into(),
            md5: None,
        });
        let unit = self.unit();
        if is_main_file {
            self.inner.name = name.into();
            self.set_attr(unit, Attr::File, AttrValue::File(file));
        }
        File(file)
    }

    /// Names the compiler, and gives the language's `DW_LANG_*` number. The default language is C.
    pub fn set_producer(&mut self, producer: &str, language: u16) {
        let unit = self.unit();
        self.set_attr(unit, Attr::Producer, text(producer));
        self.set_attr(unit, Attr::Language, number(language));
    }

    /// Describes a function that begins on `line`. Give the scope to the builder of its code.
    pub fn function_scope(
        &mut self,
        name: &str,
        file: File,
        line: u32,
        result: Option<SourceType>,
    ) -> Scope {
        let unit = self.unit();
        let mut attrs = declaration_attrs(name, file.0, line);
        attrs.extend([
            (Attr::Unit, AttrValue::Entity(unit)),
            (Attr::BodyLine, number(line)),
            (Attr::External, AttrValue::Flag),
            (Attr::Prototyped, AttrValue::Flag),
        ]);
        attrs.extend(result.map(SourceType::as_attr));
        let function = self.add_entity(Tag::Function, None, attrs);
        let instance = Instance {
            entity: function,
            inlined_at: None,
        };
        Scope {
            instance,
            file: file.0,
            function,
        }
    }

    /// Describes a lexical block within a scope.
    pub fn block_scope(&mut self, parent: Scope) -> Scope {
        let attrs = vec![(Attr::File, AttrValue::File(parent.file))];
        let entity = self.add_entity(Tag::Block, Some(parent.instance.entity), attrs);
        let instance = Instance {
            entity,
            ..parent.instance
        };
        Scope { instance, ..parent }
    }

    /// Describes a function's next parameter.
    pub fn parameter(
        &mut self,
        function: Scope,
        name: &str,
        ty: SourceType,
        line: u32,
    ) -> Variable {
        let ordinal = self.parameter_count(function.function) + 1;
        let parameter = self.add_local(Tag::Parameter, function, name, ty, line);
        self.set_attr(parameter.instance.entity, Attr::Argument, number(ordinal));
        parameter
    }

    /// Describes a local variable.
    pub fn variable(&mut self, scope: Scope, name: &str, ty: SourceType, line: u32) -> Variable {
        self.add_local(Tag::Variable, scope, name, ty, line)
    }

    /// Describes the global variable that lives at a data symbol.
    pub fn global_variable(
        &mut self,
        symbol: Symbol,
        name: &str,
        ty: SourceType,
        file: File,
        line: u32,
    ) {
        let mut attrs = declaration_attrs(name, file.0, line);
        attrs.extend([ty.as_attr(), (Attr::External, AttrValue::Flag)]);
        let variable = self.add_entity(Tag::Variable, None, attrs);
        let unit = self.unit();
        self.add_member_to(unit, variable);
        self.inner.source.globals.push(Global {
            variable,
            fragment: None,
            value: GlobalValue::At(symbol.0, 0),
        });
    }

    /// Records that the call at `position` was inlined. Use [`Scope::inlined`] and
    /// [`Variable::inlined`] to get the callee's scopes and variables in that call.
    pub fn inlined_call(&mut self, position: Position) -> InlinedCall {
        InlinedCall(self.inner.source.positions.push(position.0))
    }

    /// The module's compilation unit, which is made on first use.
    fn unit(&mut self) -> EntityId {
        if let Some(&unit) = self.inner.source.units.first() {
            return unit;
        }
        let attrs = vec![(Attr::Language, number(DW_LANG_C11))];
        let unit = self.add_entity(Tag::Unit, None, attrs);
        self.inner.source.units.push(unit);
        unit
    }

    fn parameter_count(&self, function: EntityId) -> u64 {
        let entities = &self.inner.source.entities;
        let Some(function) = entities.get(function) else {
            return 0;
        };
        let tags = function.members.iter().map(|&member| entities[member].tag);
        tags.filter(|&tag| tag == Tag::Parameter).count() as u64
    }

    /// Adds a parameter or a local variable. Its parent is its scope, but its function lists it.
    fn add_local(
        &mut self,
        tag: Tag,
        scope: Scope,
        name: &str,
        ty: SourceType,
        line: u32,
    ) -> Variable {
        let mut attrs = declaration_attrs(name, scope.file, line);
        attrs.push(ty.as_attr());
        let entity = self.add_entity(tag, Some(scope.instance.entity), attrs);
        self.add_member_to(scope.function, entity);
        let instance = Instance {
            entity,
            ..scope.instance
        };
        Variable {
            instance,
            fragment: None,
        }
    }

    fn add_entity(&mut self, tag: Tag, parent: Option<EntityId>, attrs: Attrs) -> EntityId {
        let mut entity = Entity::new(tag);
        entity.parent = parent;
        entity.attrs = attrs;
        self.inner.source.entities.push(entity)
    }

    /// Lists `member` in `owner`. An owner from another module is left for the verifier, which
    /// finds the member's parent missing.
    fn add_member_to(&mut self, owner: EntityId, member: EntityId) {
        if let Some(owner) = self.inner.source.entities.get_mut(owner) {
            owner.members.push(member);
        }
    }

    /// Gives an entity an attribute, in place of any value that it had for it.
    fn set_attr(&mut self, entity: EntityId, attr: Attr, value: AttrValue) {
        let attrs = &mut self.inner.source.entities[entity].attrs;
        attrs.retain(|(other, _)| *other != attr);
        attrs.push((attr, value));
    }
}

/// The attributes of an entity.
type Attrs = Vec<(Attr, AttrValue)>;

/// The attributes that give something's name and where it is declared.
fn declaration_attrs(name: &str, file: FileId, line: u32) -> Attrs {
    vec![
        (Attr::Name, text(name)),
        (Attr::File, AttrValue::File(file)),
        (Attr::Line, number(line)),
    ]
}

fn text(text: &str) -> AttrValue {
    AttrValue::Text(text.into())
}

fn number(number: impl Into<u64>) -> AttrValue {
    AttrValue::Unsigned(number.into())
}
