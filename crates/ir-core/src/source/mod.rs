//! What the source program declares, and where each instruction came from.
//!
//! Types, scopes and variables are all *entities*: a tag and some attributes, as in DWARF. They say
//! nothing about machine code, which the DWARF writer adds.

mod expression;
mod macros;
pub mod path;
mod system;
mod variants;
mod vocabulary;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

pub use expression::{OperandKind, Operation, Operator};
pub use macros::{Directive, Macros};
use smallvec::SmallVec;
use smol_str::SmolStr;
pub use system::SystemCode;
pub use variants::put_only_payload_first;
pub use vocabulary::{Attr, Tag};

use crate::{Fragment, Instance, PrimaryMap, SymbolId};

index!(FileId, "file");
index!(EntityId, "!");
index!(PositionId, "^");

/// A source file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct File {
    pub name: String,
    pub directory: String,
    pub md5: Option<[u8; 16]>,
    /// The contents to embed in the debug information, in any encoding. If empty, there are none.
    pub text: Vec<u8>,
}

impl File {
    /// The name, joined to the directory unless it is absolute.
    pub fn path(&self) -> String {
        path::join(&self.directory, &self.name)
    }
}

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AttrValue {
    Flag,
    Unsigned(u64),
    Signed(i64),
    /// A number that needs more than 64 bits, lowest byte first.
    Bytes(Box<[u8]>),
    Text(SmolStr),
    Entity(EntityId),
    File(FileId),
    /// A number or an address that a debugger computes from the object at hand.
    Expression(Box<[Operation]>),
    /// A set of numbers, each of which fits 64 bits with a sign or without.
    Ranges(Box<[RangeInclusive<i128>]>),
}

/// The attributes of an entity. Those of a variable, and any short name, lie in the entity itself,
/// so that a pass over all entities reads memory in order.
pub type Attrs = SmallVec<[(Attr, AttrValue); 5]>;

/// A type, scope, variable or other declaration of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entity {
    pub tag: Tag,
    /// The entity that this one is declared in. Without a parent, it stands directly in whichever
    /// unit refers to it.
    pub parent: Option<EntityId>,
    pub attrs: Attrs,
    /// The entities that are described whenever this one is, in order. They are a type's members,
    /// enumerators, dimensions or parameter types, a function's variables and labels (those of its
    /// blocks too), or a unit's globals and retained types. Each stands in its own parent if it has
    /// one, and in this entity otherwise.
    pub members: Vec<EntityId>,
}

impl Entity {
    /// The bytes that an object of this type takes. The `Size` of a descriptor is not that, but the
    /// size of the elements that it points to.
    pub fn object_size(&self) -> Option<u64> {
        let size = self.unsigned(Attr::Size)?;
        (!self.has(Attr::DataLocation)).then_some(size)
    }

    pub fn new(tag: Tag) -> Self {
        Self {
            tag,
            parent: None,
            attrs: Attrs::new(),
            members: Vec::new(),
        }
    }

    #[inline]
    pub fn get(&self, wanted: Attr) -> Option<&AttrValue> {
        let (_, value) = self.attrs.iter().find(|(attr, _)| *attr == wanted)?;
        Some(value)
    }

    #[inline]
    pub fn has(&self, attr: Attr) -> bool {
        self.get(attr).is_some()
    }

    /// The value of an attribute, if it is there and is an unsigned number.
    #[inline]
    pub fn unsigned(&self, attr: Attr) -> Option<u64> {
        match self.get(attr)? {
            &AttrValue::Unsigned(number) => Some(number),
            _ => None,
        }
    }

    /// The value of an attribute, if it is there and is a string.
    #[inline]
    pub fn text(&self, attr: Attr) -> Option<&str> {
        match self.get(attr)? {
            AttrValue::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The value of an attribute, if it is there and is an entity.
    #[inline]
    pub fn entity(&self, attr: Attr) -> Option<EntityId> {
        match self.get(attr)? {
            &AttrValue::Entity(entity) => Some(entity),
            _ => None,
        }
    }

    /// Whether this is an array, a string or a dimension that takes part of its shape from a
    /// variable.
    #[inline]
    pub fn has_variable_bound(&self) -> bool {
        use Tag::*;
        matches!(
            self.tag,
            Array | String | Subrange | GenericSubrange | RangeType
        ) && Attr::SHAPE.iter().any(|&it| self.entity(it).is_some())
    }

    /// The file in which the entity is declared.
    #[inline]
    pub fn file(&self) -> Option<FileId> {
        match self.get(Attr::File)? {
            &AttrValue::File(file) => Some(file),
            _ => None,
        }
    }
}

/// Says that an instruction belongs to a group that does one thing a user would stop for. LLVM
/// calls this Key Instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atom {
    /// The group's number, which is unique within one function body or inlined call.
    pub group: std::num::NonZeroU32,
    /// Of a group's instructions that survive, those with the lowest rank mark the statement. Ranks
    /// begin at 1.
    pub rank: u8,
}

/// Where in the source an instruction came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: FileId,
    /// The line, which is 0 for code that belongs to no single line.
    pub line: u32,
    pub column: u32,
    /// The function or block that the code is in.
    pub scope: EntityId,
    /// The call that this code was inlined for. Its id distinguishes two calls on the same line and
    /// column.
    pub inlined_at: Option<PositionId>,
    pub atom: Option<Atom>,
    /// Tells apart the blocks of code that one line has, for a profiler. It is 0 for the first.
    pub discriminator: u32,
}

impl Position {
    /// The position's scope, within its inlined call.
    #[inline]
    pub fn scope_instance(&self) -> Instance {
        Instance {
            entity: self.scope,
            inlined_at: self.inlined_at,
        }
    }
}

/// How a debugger finds the value of a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobalValue {
    /// The variable lives at a symbol plus an offset.
    At(SymbolId, i64),
    Constant(u64),
    /// The template argument is the address of a symbol, plus an offset.
    Address(SymbolId, i64),
    /// The variable was shrunk to a flag in the byte at `symbol`, and is `flag * scale + base`.
    Flag {
        symbol: SymbolId,
        scale: u64,
        base: u64,
    },
}

impl GlobalValue {
    pub fn symbol(self) -> Option<SymbolId> {
        match self {
            Self::At(symbol, _) | Self::Address(symbol, _) | Self::Flag { symbol, .. } => {
                Some(symbol)
            }
            Self::Constant(_) => None,
        }
    }
}

/// Where a variable of static storage duration is, or a fragment of one. A common block, and a
/// template argument that is an address, count as such variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Global {
    pub variable: EntityId,
    pub fragment: Option<Fragment>,
    pub value: GlobalValue,
}

/// A module's request for split DWARF. Only the caller knows where the files will be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SplitRequest {
    /// The object is to be its own `.dwo` file.
    pub is_single: bool,
    /// The object is to keep the functions and their inlined calls too.
    pub has_inlining: bool,
}

/// All that a module says about its source program.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The version that the module asks for, if any.
    pub dwarf_version: Option<u16>,
    /// The module asks for 64-bit DWARF.
    pub wants_dwarf64: bool,
    pub split: Option<SplitRequest>,
    /// The module asks for the tables of names from which a linker makes gdb's index.
    pub wants_gnu_pubnames: bool,
    pub files: PrimaryMap<FileId, File>,
    pub entities: PrimaryMap<EntityId, Entity>,
    pub positions: PrimaryMap<PositionId, Position>,
    /// The units to describe. With none, the module has no debug information.
    pub units: SmallVec<[EntityId; 1]>,
    pub globals: Vec<Global>,
    /// The macros of each unit that has any.
    pub macros: BTreeMap<EntityId, Macros>,
    /// Where the input text defines each of the first entities, for messages.
    pub text_offsets: Vec<usize>,
}

impl Source {
    /// The type that a variable points or refers to, if it is a pointer or a reference.
    pub fn pointee_type(&self, variable: EntityId) -> Option<EntityId> {
        let mut entity = &self.entities[variable];
        for _ in 0..Self::MAX_NESTING {
            let inner = entity.entity(Attr::Type)?;
            match entity.tag {
                Tag::Pointer | Tag::Reference | Tag::RvalueReference => return Some(inner),
                tag if tag.has_size_of_its_type() => entity = &self.entities[inner],
                _ => break,
            }
        }
        None
    }

    /// How deep entities may nest in their parents, and inlined calls in each other.
    pub const MAX_NESTING: usize = 10_000;

    /// Where the input text defines an entity, if that is known.
    pub fn text_offset(&self, id: EntityId) -> Option<usize> {
        self.text_offsets.get(id.as_u32() as usize).copied()
    }

    /// The scope around a variable, label or scope. For an inlined function, that is the scope of
    /// its call.
    #[inline]
    pub fn enclosing(&self, inner: Instance) -> Option<Instance> {
        let entity = &self.entities[inner.entity];
        if entity.tag == Tag::Function {
            let call = &self.positions[inner.inlined_at?];
            return Some(call.scope_instance());
        }
        Some(Instance {
            entity: entity.parent?,
            inlined_at: inner.inlined_at,
        })
    }

    /// The size of a variable or type in bits, looking through typedefs and qualifiers.
    pub fn size_in_bits(&self, mut id: EntityId) -> Option<u64> {
        // Typedefs may form a cycle, so the loop is bounded.
        for _ in 0..Self::MAX_NESTING {
            let entity = &self.entities[id];
            match entity.object_size() {
                Some(bytes) => return bytes.checked_mul(8),
                None if entity.tag.has_size_of_its_type() => id = entity.entity(Attr::Type)?,
                None => break,
            }
        }
        None
    }
}
