//! Describes functions and blocks, their variables and labels, and positions in them.

use std::num::NonZeroU32;

use ir_core::source::{self, Atom, Attr, AttrValue, EntityId, FileId, PositionId, Tag};
use ir_core::{Fragment, Instance};
use smallvec::smallvec;

use super::{Attrs, Entity, File, SourceType, declared_at, named, number};
use crate::Module;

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
            discriminator: 0,
        })
    }

    /// Returns the copy of this scope in an inlined call.
    pub fn inlined(mut self, call: InlinedCall) -> Self {
        self.instance.inlined_at = Some(call.0);
        self
    }

    /// Returns the same scope, for text that comes from another file, such as an included one. The
    /// positions, blocks, variables and labels that are made from the result lie in that file.
    pub fn in_file(mut self, file: File) -> Self {
        self.file = file.0;
        self
    }
}

/// A line and column in a [`Scope`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position(pub(crate) source::Position);

impl Position {
    /// Says that the code at this position helps to do one thing that a user would stop for, such
    /// as an assignment or a call. LLVM calls this Key Instructions.
    ///
    /// `group` numbers that thing within its function. Of a group's instructions, a debugger stops
    /// only at those with the lowest `rank`. Both count from 1, and 0 means no group. In a function
    /// without groups, a debugger stops wherever the line changes.
    pub fn atom(mut self, group: u32, rank: u8) -> Self {
        let group = NonZeroU32::new(group).filter(|_| rank > 0);
        self.0.atom = group.map(|group| Atom { group, rank });
        self
    }

    /// Numbers one of several blocks of code that have the same line, so that a profiler can tell
    /// them apart. The default is 0.
    pub fn discriminator(mut self, number: u32) -> Self {
        self.0.discriminator = number;
        self
    }
}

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

    /// Whether both are the same variable, or parts of it, and share any bits.
    pub fn overlaps(self, other: Self) -> bool {
        let share_bits = match (self.fragment, other.fragment) {
            (Some(first), Some(second)) => first.overlaps(second),
            _ => true,
        };
        self.instance == other.instance && share_bits
    }
}

/// A label of the source program, such as the target of a `goto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub(crate) Instance);

impl Label {
    /// Returns the copy of this label in an inlined call.
    pub fn inlined(mut self, call: InlinedCall) -> Self {
        self.0.inlined_at = Some(call.0);
        self
    }
}

impl From<Scope> for Entity {
    fn from(scope: Scope) -> Self {
        Self(Some(scope.instance.entity))
    }
}

impl From<Variable> for Entity {
    fn from(variable: Variable) -> Self {
        Self(Some(variable.instance.entity))
    }
}

impl From<Label> for Entity {
    fn from(label: Label) -> Self {
        Self(Some(label.0.entity))
    }
}

/// # Describing functions
impl Module {
    /// Describes a function that begins on `line`. Give the scope to the builder of its code.
    ///
    /// [`set_parent`](Self::set_parent) puts the function in a namespace, or makes it a method.
    pub fn function_scope(
        &mut self,
        name: &str,
        file: File,
        line: u32,
        result: Option<SourceType>,
    ) -> Scope {
        let definition = [
            (Attr::Unit, AttrValue::Entity(self.unit())),
            (Attr::BodyLine, number(line)),
            (Attr::External, AttrValue::Flag),
            (Attr::Prototyped, AttrValue::Flag),
        ];
        let attrs = declared_at(file.0, line).into_iter().chain(definition);
        let attrs = named(name, attrs.chain(result.map(SourceType::as_attr)));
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
        let attrs = smallvec![(Attr::File, AttrValue::File(parent.file))];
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
        let mut attrs = named(name, declared_at(function.file, line));
        attrs.push(ty.as_attr());
        attrs.push((Attr::Argument, number(ordinal)));
        Variable {
            instance: self.add_local(Tag::Parameter, function, attrs),
            fragment: None,
        }
    }

    /// Describes a local variable.
    ///
    /// It may shadow a parameter or an earlier variable of the same scope. A debugger then shows
    /// the earlier one on the lines before `line`, and this one on the lines after it. On `line`
    /// itself, this one takes over where it is first bound. So for a declaration of several lines,
    /// give the last.
    pub fn variable(&mut self, scope: Scope, name: &str, ty: SourceType, line: u32) -> Variable {
        let mut attrs = named(name, declared_at(scope.file, line));
        attrs.push(ty.as_attr());
        Variable {
            instance: self.add_local(Tag::Variable, scope, attrs),
            fragment: None,
        }
    }

    /// Describes a label. Give it to the builder's method `label`, which says where it is.
    pub fn label(&mut self, scope: Scope, name: &str, line: u32) -> Label {
        let attrs = named(name, declared_at(scope.file, line));
        Label(self.add_local(Tag::Label, scope, attrs))
    }

    /// Records that the call at `position` was inlined. Use [`Scope::inlined`] and
    /// [`Variable::inlined`] to get the callee's scopes and variables in that call.
    pub fn inlined_call(&mut self, position: Position) -> InlinedCall {
        InlinedCall(self.inner.source.positions.push(position.0))
    }

    /// The number of a function's last parameter. Searching from the end passes each other member
    /// only once, for the parameter that follows it.
    fn parameter_count(&self, function: EntityId) -> u64 {
        let entities = &self.inner.source.entities;
        let Some(function) = entities.get(function) else {
            return 0;
        };
        let mut members = function.members.iter().rev();
        let last = members.find_map(|&member| entities[member].unsigned(Attr::Argument));
        last.unwrap_or(0)
    }

    /// Adds a parameter, a variable or a label. Its parent is its scope, but its function lists it.
    fn add_local(&mut self, tag: Tag, scope: Scope, attrs: Attrs) -> Instance {
        let entity = self.add_entity(tag, Some(scope.instance.entity), attrs);
        self.list_in(scope.function, entity);
        Instance {
            entity,
            ..scope.instance
        }
    }
}
