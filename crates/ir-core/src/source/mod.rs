//! What the source program declares, and where each instruction came from.
//!
//! Types, scopes and variables are all *entities*: a tag and some attributes, as in DWARF. They say
//! nothing about machine code, which the DWARF writer adds.

mod vocabulary;

use smallvec::SmallVec;
pub use vocabulary::{Attr, Tag};

use crate::{Fragment, Instance, PrimaryMap, SymbolId};

index!(FileId, "file");
index!(EntityId, "!");
index!(PositionId, "^");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub name: String,
    pub directory: String,
    pub md5: Option<[u8; 16]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AttrValue {
    Flag,
    Unsigned(u64),
    Signed(i64),
    /// A number that needs more than 64 bits, lowest byte first.
    Bytes(Box<[u8]>),
    Text(Box<str>),
    Entity(EntityId),
    File(FileId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entity {
    pub tag: Tag,
    /// The entity that it is declared in. One with none stands directly in whichever unit refers to it.
    pub parent: Option<EntityId>,
    pub attrs: Vec<(Attr, AttrValue)>,
    /// What is described whenever this is, in order: members, enumerators, dimensions, parameter types,
    /// a function's variables and labels (those of its blocks too), a unit's globals and retained types.
    /// Each stands in its own parent if it has one, and in this entity otherwise.
    pub members: Vec<EntityId>,
}

impl Entity {
    pub fn new(tag: Tag) -> Self {
        Self {
            tag,
            parent: None,
            attrs: Vec::new(),
            members: Vec::new(),
        }
    }

    pub fn get(&self, wanted: Attr) -> Option<&AttrValue> {
        self.attrs
            .iter()
            .find_map(|(attr, datum)| (*attr == wanted).then_some(datum))
    }

    pub fn has(&self, attr: Attr) -> bool {
        self.get(attr).is_some()
    }

    pub fn unsigned(&self, attr: Attr) -> Option<u64> {
        if let &AttrValue::Unsigned(number) = self.get(attr)? {
            Some(number)
        } else {
            None
        }
    }

    pub fn text(&self, attr: Attr) -> Option<&str> {
        if let AttrValue::Text(text) = self.get(attr)? {
            Some(text)
        } else {
            None
        }
    }

    pub fn entity(&self, attr: Attr) -> Option<EntityId> {
        if let &AttrValue::Entity(entity) = self.get(attr)? {
            Some(entity)
        } else {
            None
        }
    }

    pub fn file(&self) -> Option<FileId> {
        if let &AttrValue::File(file) = self.get(Attr::File)? {
            Some(file)
        } else {
            None
        }
    }
}

/// Says that an instruction belongs to a group that does one thing a user would stop for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atom {
    /// Unique within one function body or inlined call.
    pub group: std::num::NonZeroU32,
    /// The lowest rank that survives marks the statement. The best is 1.
    pub rank: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: FileId,
    /// 0 for code that belongs to no one line.
    pub line: u32,
    pub column: u32,
    /// A function or a block.
    pub scope: EntityId,
    /// The call that this code was inlined for. Its id tells two calls at one place apart.
    pub inlined_at: Option<PositionId>,
    pub atom: Option<Atom>,
}

impl Position {
    pub fn scope_instance(&self) -> Instance {
        Instance {
            entity: self.scope,
            inlined_at: self.inlined_at,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobalValue {
    /// It lives at a symbol plus an offset.
    At(SymbolId, i64),
    Constant(u64),
    /// It was shrunk to a flag in the byte at `symbol`, and is `flag * scale + base`.
    Flag {
        symbol: SymbolId,
        scale: u64,
        base: u64,
    },
}

/// Where a variable of static storage duration is, or a fragment of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Global {
    pub variable: EntityId,
    pub fragment: Option<Fragment>,
    pub value: GlobalValue,
}

#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The version that the module asks for, if any.
    pub dwarf_version: Option<u16>,
    pub files: PrimaryMap<FileId, File>,
    pub entities: PrimaryMap<EntityId, Entity>,
    pub positions: PrimaryMap<PositionId, Position>,
    /// The units to describe. With none, the module has no debug information.
    pub units: SmallVec<[EntityId; 1]>,
    pub globals: Vec<Global>,
    /// Where the input text defines each of the first entities, for messages.
    pub text_offsets: Vec<usize>,
}

impl Source {
    /// How deep entities may nest in their parents, and inlined calls in each other.
    pub const MAX_NESTING: usize = 2_000;

    pub fn text_offset(&self, id: EntityId) -> Option<usize> {
        self.text_offsets.get(id.as_u32() as usize).copied()
    }

    /// The scope around a variable, label or scope. For an inlined function, that is the scope of its call.
    pub fn enclosing(&self, inner: Instance) -> Option<Instance> {
        match &self.entities[inner.entity] {
            Entity {
                tag: Tag::Function, ..
            } => Some(self.positions[inner.inlined_at?].scope_instance()),
            entity => Some(Instance {
                entity: entity.parent?,
                ..inner
            }),
        }
    }

    /// The size of a variable or type in bits, looking through typedefs and qualifiers.
    pub fn size_in_bits(&self, mut id: EntityId) -> Option<u64> {
        for _ in 0..Self::MAX_NESTING {
            let entity = &self.entities[id];
            match entity.unsigned(Attr::Size) {
                Some(bytes) => return bytes.checked_mul(8),
                None if entity.tag.has_size_of_its_type() => id = entity.entity(Attr::Type)?,
                None => break,
            }
        }
        None
    }
}
