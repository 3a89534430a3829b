//! The entries of a unit, which are added in any order and get their attributes at any time.
//!
//! All entries lie in one array, and all attributes in another. An entry's children and its
//! attributes are linked lists through those arrays, in the order in which they were added.

use std::num::NonZeroU32;

use gimli::write::Address;
use gimli::{DwAt, DwTag, SectionId};

use super::Expression;

/// One more than an index into the tree's entries, so that an `Option` of it is no larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EntryId(NonZeroU32);

/// The same for the tree's attributes.
#[derive(Clone, Copy)]
struct AttributeId(NonZeroU32);

impl EntryId {
    pub(super) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

impl AttributeId {
    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// The id of the item that was last added to an array.
fn last_id<T>(items: &[T]) -> NonZeroU32 {
    let id = u32::try_from(items.len()).ok().and_then(NonZeroU32::new);
    id.expect("a unit has fewer than 2^32 entries and attributes")
}

/// The value of an attribute. Its form follows from this and from the version of DWARF.
pub(crate) enum AttributeValue {
    Flag,
    Byte(u8),
    Unsigned(u64),
    Signed(i64),
    Address(Address),
    /// A string that stands in the entry itself.
    Text(Box<str>),
    Block(Box<[u8]>),
    Expression(Box<Expression>),
    /// Another entry of the unit.
    Reference(EntryId),
    /// An offset in a section of strings, lists or lines.
    Offset(SectionId, usize),
}

pub(super) struct Attribute {
    pub name: DwAt,
    pub value: AttributeValue,
    next: Option<AttributeId>,
}

#[derive(Clone, Copy)]
struct Entry {
    tag: DwTag,
    first_attribute: Option<AttributeId>,
    first_child: Option<EntryId>,
    last_child: Option<EntryId>,
    next_sibling: Option<EntryId>,
}

impl Entry {
    const RESERVED: Self = Self {
        tag: gimli::DW_TAG_null,
        first_attribute: None,
        first_child: None,
        last_child: None,
        next_sibling: None,
    };
}

pub(crate) struct Tree {
    entries: Vec<Entry>,
    attributes: Vec<Attribute>,
}

impl Tree {
    /// Makes a tree that has only the unit's own entry.
    pub(crate) fn new() -> Self {
        let root = Entry {
            tag: gimli::DW_TAG_compile_unit,
            ..Entry::RESERVED
        };
        Self {
            entries: vec![root],
            attributes: Vec::new(),
        }
    }

    pub(crate) fn root(&self) -> EntryId {
        EntryId(NonZeroU32::MIN)
    }

    /// Makes an entry that can be referred to, but has no place in the tree yet.
    pub(crate) fn reserve(&mut self) -> EntryId {
        self.entries.push(Entry::RESERVED);
        EntryId(last_id(&self.entries))
    }

    /// Makes a reserved entry the last child of `parent`.
    pub(crate) fn add_reserved(&mut self, entry: EntryId, parent: EntryId, tag: DwTag) {
        self.entries[entry.index()].tag = tag;
        let parent = &mut self.entries[parent.index()];
        match parent.last_child.replace(entry) {
            Some(sibling) => self.entries[sibling.index()].next_sibling = Some(entry),
            None => parent.first_child = Some(entry),
        }
    }

    pub(crate) fn add(&mut self, parent: EntryId, tag: DwTag) -> EntryId {
        let entry = self.reserve();
        self.add_reserved(entry, parent, tag);
        entry
    }

    /// Gives an entry an attribute, in place of any value that it had for it.
    pub(crate) fn set(&mut self, entry: EntryId, name: DwAt, value: AttributeValue) {
        let mut last = None;
        let mut next = self.entries[entry.index()].first_attribute;
        while let Some(id) = next {
            let attribute = &mut self.attributes[id.index()];
            if attribute.name == name {
                attribute.value = value;
                return;
            }
            last = next;
            next = attribute.next;
        }
        self.attributes.push(Attribute {
            name,
            value,
            next: None,
        });
        let added = Some(AttributeId(last_id(&self.attributes)));
        match last {
            Some(id) => self.attributes[id.index()].next = added,
            None => self.entries[entry.index()].first_attribute = added,
        }
    }

    pub(crate) fn get(&self, entry: EntryId, name: DwAt) -> Option<&AttributeValue> {
        let attribute = self.attributes(entry).find(|it| it.name == name)?;
        Some(&attribute.value)
    }

    /// How many entries there are, with those that are only reserved.
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn tag(&self, entry: EntryId) -> DwTag {
        self.entries[entry.index()].tag
    }

    pub(super) fn first_child(&self, entry: EntryId) -> Option<EntryId> {
        self.entries[entry.index()].first_child
    }

    pub(super) fn next_sibling(&self, entry: EntryId) -> Option<EntryId> {
        self.entries[entry.index()].next_sibling
    }

    pub(super) fn attributes(&self, entry: EntryId) -> impl Iterator<Item = &Attribute> {
        let look_up = |id: Option<AttributeId>| id.map(|id| &self.attributes[id.index()]);
        let first = look_up(self.entries[entry.index()].first_attribute);
        std::iter::successors(first, move |attribute| look_up(attribute.next))
    }
}
