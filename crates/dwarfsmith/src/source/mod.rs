//! Describes the source program: its files, scopes and variables. `types` has its types.

mod types;

use ir_core::Instance;
use ir_core::source::{
    Attr, AttrValue, Entity, EntityId, FileId, Global, GlobalValue, PositionId, Tag,
};
pub use types::{Encoding, SourceType};

use crate::{Module, Symbol};

/// A source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct File(FileId);

/// A function's body or a block within it, where variables are declared and code stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub(crate) instance: Instance,
    file: FileId,
    /// The function that it is, or is part of.
    function: EntityId,
}

impl Scope {
    /// A position in this scope. Lines and columns count from 1, and 0 means none in particular.
    pub fn at(self, line: u32, column: u32) -> Position {
        let Instance {
            entity: scope,
            inlined_at,
        } = self.instance;
        Position(ir_core::source::Position {
            file: self.file,
            line,
            column,
            scope,
            inlined_at,
            atom: None,
        })
    }

    /// This scope's copy in an inlined call.
    pub fn inlined(self, call: InlinedCall) -> Self {
        Self {
            instance: Instance {
                inlined_at: Some(call.0),
                ..self.instance
            },
            ..self
        }
    }
}

/// A line and column in a [`Scope`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position(pub(crate) ir_core::source::Position);

/// A call that was replaced by the callee's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InlinedCall(PositionId);

/// A parameter or local variable of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub(crate) instance: Instance,
    pub(crate) fragment: Option<ir_core::Fragment>,
}

impl Variable {
    /// This variable's copy in an inlined call.
    pub fn inlined(self, call: InlinedCall) -> Self {
        Self {
            instance: Instance {
                inlined_at: Some(call.0),
                ..self.instance
            },
            ..self
        }
    }

    /// So many `bits` of the whole variable from bit `offset` on, such as one field of a struct.
    pub fn fragment(self, offset: u32, bits: u32) -> Self {
        Self {
            fragment: Some(ir_core::Fragment { offset, bits }),
            ..self
        }
    }
}

/// `DW_LANG_C11`, whose expressions every debugger can evaluate.
const USUAL_LANGUAGE: u16 = 0x1d;

fn text(text: &str) -> AttrValue {
    AttrValue::Text(text.into())
}

fn number(number: impl Into<u64>) -> AttrValue {
    AttrValue::Unsigned(number.into())
}

/// # Describing the source
impl Module {
    /// Adds a source file. `name` may be relative to `directory`.
    ///
    /// The first is the module's main file. A module with none has no debug information.
    pub fn file(&mut self, name: &str, directory: &str) -> File {
        let file = ir_core::source::File {
            name: name.into(),
            directory: directory.into(),
            md5: None,
        };
        let (file, unit) = (self.inner.source.files.push(file), self.unit());
        if self.inner.source.files.len() == 1 {
            self.inner.name = name.into();
            self.set(unit, Attr::File, AttrValue::File(file));
        }
        File(file)
    }

    /// Names the compiler, and the language by its `DW_LANG_*` number. By default that is C.
    pub fn set_producer(&mut self, producer: &str, language: u16) {
        let unit = self.unit();
        self.set(unit, Attr::Producer, text(producer));
        self.set(unit, Attr::Language, number(language));
    }

    /// Describes a function that begins on `line`. Give the scope to the builder of its code.
    pub fn function_scope(
        &mut self,
        name: &str,
        file: File,
        line: u32,
        result: Option<SourceType>,
    ) -> Scope {
        let mut attrs = declared(name, file.0, line);
        attrs.extend([
            (Attr::Unit, AttrValue::Entity(self.unit())),
            (Attr::BodyLine, number(line)),
        ]);
        attrs.extend([
            (Attr::External, AttrValue::Flag),
            (Attr::Prototyped, AttrValue::Flag),
        ]);
        attrs.extend(result.map(SourceType::as_attr));
        let function = self.add_entity(Tag::Function, None, attrs);
        Scope {
            instance: Instance {
                entity: function,
                inlined_at: None,
            },
            file: file.0,
            function,
        }
    }

    /// Describes a block within a scope.
    pub fn block_scope(&mut self, parent: Scope) -> Scope {
        let block = self.add_entity(
            Tag::Block,
            Some(parent.instance.entity),
            vec![(Attr::File, AttrValue::File(parent.file))],
        );
        Scope {
            instance: Instance {
                entity: block,
                ..parent.instance
            },
            ..parent
        }
    }

    /// Describes a function's next parameter.
    pub fn parameter(
        &mut self,
        function: Scope,
        name: &str,
        ty: SourceType,
        line: u32,
    ) -> Variable {
        let entities = &self.inner.source.entities;
        let members = entities
            .get(function.function)
            .map_or(&[][..], |function| &function.members);
        let earlier = members
            .iter()
            .filter(|&&member| entities[member].tag == Tag::Parameter)
            .count();
        let parameter = self.add_local(Tag::Parameter, function, name, ty, line);
        self.set(
            parameter.instance.entity,
            Attr::Argument,
            number(earlier as u64 + 1),
        );
        parameter
    }

    /// Describes a local variable.
    pub fn variable(&mut self, scope: Scope, name: &str, ty: SourceType, line: u32) -> Variable {
        self.add_local(Tag::Variable, scope, name, ty, line)
    }

    /// Describes the variable that lives at a data symbol.
    pub fn global_variable(
        &mut self,
        symbol: Symbol,
        name: &str,
        ty: SourceType,
        file: File,
        line: u32,
    ) {
        let mut attrs = declared(name, file.0, line);
        attrs.extend([ty.as_attr(), (Attr::External, AttrValue::Flag)]);
        let (variable, unit) = (self.add_entity(Tag::Variable, None, attrs), self.unit());
        self.add_member_to(unit, variable);
        self.inner.source.globals.push(Global {
            variable,
            fragment: None,
            value: GlobalValue::At(symbol.0, 0),
        });
    }

    /// Notes a call that was inlined. The callee's scopes and variables name it with `inlined`.
    pub fn inlined_call(&mut self, position: Position) -> InlinedCall {
        InlinedCall(self.inner.source.positions.push(position.0))
    }

    fn unit(&mut self) -> EntityId {
        if self.inner.source.units.is_empty() {
            let unit = self.add_entity(
                Tag::Unit,
                None,
                vec![(Attr::Language, number(USUAL_LANGUAGE))],
            );
            self.inner.source.units.push(unit);
        }
        self.inner.source.units[0]
    }

    fn add_local(
        &mut self,
        tag: Tag,
        scope: Scope,
        name: &str,
        ty: SourceType,
        line: u32,
    ) -> Variable {
        let mut attrs = declared(name, scope.file, line);
        attrs.push(ty.as_attr());
        let entity = self.add_entity(tag, Some(scope.instance.entity), attrs);
        self.add_member_to(scope.function, entity);
        Variable {
            instance: Instance {
                entity,
                ..scope.instance
            },
            fragment: None,
        }
    }

    fn add_entity(
        &mut self,
        tag: Tag,
        parent: Option<EntityId>,
        attrs: Vec<(Attr, AttrValue)>,
    ) -> EntityId {
        self.inner.source.entities.push(Entity {
            parent,
            attrs,
            ..Entity::new(tag)
        })
    }

    /// An owner from another module is left for the verifier, which finds the member's parent missing.
    fn add_member_to(&mut self, owner: EntityId, member: EntityId) {
        if let Some(owner) = self.inner.source.entities.get_mut(owner) {
            owner.members.push(member);
        }
    }

    fn set(&mut self, entity: EntityId, attr: Attr, datum: AttrValue) {
        let attrs = &mut self.inner.source.entities[entity].attrs;
        attrs.retain(|(other, _)| *other != attr);
        attrs.push((attr, datum));
    }
}

fn declared(name: &str, file: FileId, line: u32) -> Vec<(Attr, AttrValue)> {
    vec![
        (Attr::Name, text(name)),
        (Attr::File, AttrValue::File(file)),
        (Attr::Line, number(line)),
    ]
}
