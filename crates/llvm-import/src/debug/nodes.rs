//! Finds metadata nodes, by number or where they are written in place, and reads their fields.
//!
//! Only the kind of each node is read up front, which is enough to number the positions, files and
//! entities in text order. A node that nobody asks for is never parsed.
//!
//! A `parse_*` method moves its cursor past a reference, and a `*_at` method takes a copy.

use ir_core::source::{EntityId, FileId, PositionId, Source};
use ir_core::{EntityRef, Error, parallel};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::in_place;
use super::vocabulary::{Flags, check_field};
use crate::Result;
use crate::syntax::{Cursor, Item, Name, NameMap, Outline, attachment};

/// What a node becomes in the [`Source`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeId {
    Position(PositionId),
    File(FileId),
    /// A function or a block.
    Scope(EntityId),
    Unit(EntityId),
    /// A namespace, a module, a common block, or a type that may have members.
    Composite(EntityId),
    /// Any other entity.
    Entity(EntityId),
    /// A `DILexicalBlockFile`, which stands for its parent scope, but in another file.
    BlockFile,
    /// A tuple, an expression or anything else that has no id.
    Other,
}

/// Which table the nodes of one kind are in.
enum Class {
    Position,
    File,
    Entity(fn(EntityId) -> NodeId),
    BlockFile,
    Other,
}

impl Class {
    fn of(kind: &str) -> Self {
        match kind {
            "DILocation" => Self::Position,
            "DIFile" => Self::File,
            "DISubprogram" | "DILexicalBlock" => Self::Entity(NodeId::Scope),
            "DICompileUnit" => Self::Entity(NodeId::Unit),
            "DICompositeType" | "DISubroutineType" | "DINamespace" | "DIModule"
            | "DICommonBlock" => Self::Entity(NodeId::Composite),
            "DILocalVariable"
            | "DIGlobalVariable"
            | "DILabel"
            | "DIBasicType"
            | "DIDerivedType"
            | "DISubrange"
            | "DIGenericSubrange"
            | "DISubrangeType"
            | "DIStringType"
            | "DIFixedPointType"
            | "DIObjCProperty"
            | "DIEnumerator"
            | "DIImportedEntity"
            | "DITemplateTypeParameter"
            | "DITemplateValueParameter" => Self::Entity(NodeId::Entity),
            "DILexicalBlockFile" => Self::BlockFile,
            _ => Self::Other,
        }
    }
}

fn has_id(kind: &str) -> bool {
    !matches!(Class::of(kind), Class::Other)
}

/// The byte offsets of a node's text, from its `!` on.
#[derive(Clone, Copy)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

#[derive(Clone, Copy)]
struct Node {
    id: NodeId,
    span: Span,
}

/// A function or a block, as a position or a local variable refers to it.
#[derive(Clone, Copy)]
pub(super) struct LocalScope {
    pub entity: EntityId,
    /// The file, if the reference overrides the scope's own.
    pub file: Option<FileId>,
    pub discriminator: u32,
}

pub(super) struct Nodes<'a> {
    text: &'a str,
    numbered: NameMap<'a, Node>,
    /// The nodes that have ids and are written in place, by their offsets.
    in_place: FxHashMap<u32, Node>,
    named: Vec<Item<'a>>,
    /// The text of each position, in the order of their ids.
    pub positions: Vec<Span>,
    /// The text of each file, in the order of their ids.
    pub files: Vec<Span>,
    /// The text of each entity that has a node, in the order of their ids.
    pub entities: Vec<Span>,
}

/// Whether the metadata string `!"wanted"` comes next.
pub(super) fn is_string(cursor: &Cursor<'_>, wanted: &str) -> bool {
    let Some(inside) = cursor.rest().strip_prefix(b"!\"") else {
        return false;
    };
    let after = inside.strip_prefix(wanted.as_bytes());
    after.is_some_and(|after| after.starts_with(b"\""))
}

/// Appends a span to a list, and returns its index as an id.
fn push<K: EntityRef>(spans: &mut Vec<Span>, span: Span) -> K {
    spans.push(span);
    K::new(spans.len() - 1)
}

impl<'a> Nodes<'a> {
    pub(super) fn new(text: &'a str, outline: &Outline<'a>) -> Result<Self> {
        let mut nodes = Self {
            text,
            numbered: NameMap::new(text.len()),
            in_place: FxHashMap::default(),
            named: outline.named_metadata.clone(),
            positions: Vec::new(),
            files: Vec::new(),
            entities: Vec::new(),
        };
        let (id_count, candidate_count) = parallel::join(
            || nodes.add_numbered_nodes(outline),
            || in_place::count_candidates(text, has_id),
        );
        if candidate_count > id_count? {
            nodes.add_nodes_in_place(outline)?;
        }
        Ok(nodes)
    }

    /// Returns how many of the nodes have ids.
    fn add_numbered_nodes(&mut self, outline: &Outline<'a>) -> Result<usize> {
        self.numbered.reserve_numbers(outline.nodes.len());
        let mut id_count = 0;
        for node in &outline.nodes {
            let number = node.number;
            let range = &node.span;
            let mut cursor = Cursor::new(self.text, range.start as usize..range.end as usize);
            cursor.eat_word("distinct");
            let span = Span {
                start: cursor.offset() as u32,
                end: range.end,
            };
            cursor.expect(b'!')?;
            let id = self.assign_id(cursor.peek_word(), span);
            id_count += usize::from(id != NodeId::Other);
            let earlier = self
                .numbered
                .insert(Name::Number(number), Node { id, span });
            if earlier.is_some() {
                return Err(cursor.error(format!("`!{number}` is defined twice")));
            }
        }
        Ok(id_count)
    }

    /// Gives ids to the nodes that are written in place. One that repeats another gets the same id.
    fn add_nodes_in_place(&mut self, outline: &Outline<'a>) -> Result<()> {
        let mut numbered_starts = FxHashSet::default();
        let mut by_identity = FxHashMap::default();
        for stated in &outline.nodes {
            let node = self.numbered.get(&Name::Number(stated.number));
            let node = *node.expect("all numbered nodes have been added");
            numbered_starts.insert(node.span.start);
            let first_word = Cursor::new(
                self.text,
                stated.span.start as usize..stated.span.end as usize,
            )
            .peek_word();
            if node.id != NodeId::Other && first_word != "distinct" {
                let identity = in_place::identity(self.open(node.span))?;
                by_identity.entry(identity).or_insert(node);
            }
        }
        for range in in_place::find_nodes(self.text, has_id)? {
            let span = Span {
                start: range.start as u32,
                end: range.end as u32,
            };
            if numbered_starts.contains(&span.start) {
                continue;
            }
            let mut cursor = self.open(span);
            let identity = in_place::identity(cursor)?;
            cursor.expect(b'!')?;
            let node = *by_identity.entry(identity).or_insert_with(|| {
                let id = self.assign_id(cursor.peek_word(), span);
                Node { id, span }
            });
            self.in_place.insert(span.start, node);
        }
        Ok(())
    }

    fn assign_id(&mut self, kind: &str, span: Span) -> NodeId {
        match Class::of(kind) {
            Class::Position => NodeId::Position(push(&mut self.positions, span)),
            Class::File => NodeId::File(push(&mut self.files, span)),
            Class::Entity(id) => id(push(&mut self.entities, span)),
            Class::BlockFile => NodeId::BlockFile,
            Class::Other => NodeId::Other,
        }
    }

    /// Returns a cursor over a node's text.
    pub(super) fn open(&self, span: Span) -> Cursor<'a> {
        Cursor::new(self.text, span.start as usize..span.end as usize)
    }

    pub(super) fn open_entity(&self, id: EntityId) -> Cursor<'a> {
        self.open(self.entities[id.index()])
    }

    pub(super) fn open_position(&self, id: PositionId) -> Cursor<'a> {
        self.open(self.positions[id.index()])
    }

    /// Reads `!7` or a node that is written in place, and looks the node up.
    fn parse_reference(&self, cursor: &mut Cursor<'a>) -> Result<Node> {
        let at = *cursor;
        if !cursor.is_numbered(b'!') {
            if attachment::skip_node(cursor).is_err() {
                return Err(at.expected("a reference to a node, such as `!7`"));
            }
            let span = Span {
                start: at.offset() as u32,
                end: cursor.offset() as u32,
            };
            let id = NodeId::Other;
            return Ok(*self.in_place.get(&span.start).unwrap_or(&Node { id, span }));
        }
        let name = cursor.name(b'!')?;
        match self.numbered.get(&name) {
            Some(&node) => Ok(node),
            None => Err(at.error(format!("`!{name}` is not defined"))),
        }
    }

    pub(super) fn id_at(&self, mut reference: Cursor<'a>) -> Result<NodeId> {
        Ok(self.parse_reference(&mut reference)?.id)
    }

    pub(super) fn parse_position(&self, cursor: &mut Cursor<'a>) -> Result<PositionId> {
        let at = *cursor;
        match self.parse_reference(cursor)?.id {
            NodeId::Position(id) => Ok(id),
            _ => Err(at.error("expected a `DILocation`")),
        }
    }

    pub(super) fn parse_entity(&self, cursor: &mut Cursor<'a>) -> Result<EntityId> {
        let at = *cursor;
        match self.parse_reference(cursor)?.id {
            NodeId::Scope(id) | NodeId::Unit(id) | NodeId::Composite(id) | NodeId::Entity(id) => {
                Ok(id)
            }
            _ => Err(self.wrong_kind(at)),
        }
    }

    pub(super) fn entity_at(&self, mut reference: Cursor<'a>) -> Result<EntityId> {
        self.parse_entity(&mut reference)
    }

    /// The error for a reference to a kind of node that is not supported where it stands.
    pub(super) fn wrong_kind(&self, reference: Cursor<'a>) -> Error {
        let mut kind = "{...}";
        let mut cursor = reference;
        if let Ok(mut node) = self.parse_node(&mut cursor)
            && node.eat(b'!')
            && !node.peek_word().is_empty()
        {
            kind = node.peek_word();
        }
        reference.unsupported(format_args!("`!{kind}` in this place"))
    }

    /// Reads a reference to a function or a block, looking through any `DILexicalBlockFile`.
    pub(super) fn parse_local_scope(&self, cursor: &mut Cursor<'a>) -> Result<LocalScope> {
        let mut at = *cursor;
        let mut node = self.parse_reference(cursor)?;
        let mut file = None;
        let mut discriminator = None;
        for _ in 0..Source::MAX_NESTING {
            match node.id {
                NodeId::Scope(entity) => {
                    return Ok(LocalScope {
                        entity,
                        file,
                        discriminator: discriminator.unwrap_or(0),
                    });
                }
                NodeId::BlockFile => {
                    let fields = Fields::parse(self.open(node.span))?;
                    file = file.or(self.file(&fields)?);
                    fields.check_known()?;
                    // As with the file, the innermost one counts.
                    let stated = fields.get("discriminator").map(|mut it| it.number());
                    discriminator = discriminator.or(stated.transpose()?);
                    let mut parent = fields.required("scope")?;
                    at = parent;
                    node = self.parse_reference(&mut parent)?;
                }
                _ => return Err(self.wrong_kind(at)),
            }
        }
        Err(at.error("this scope is inside itself, or nests too deep"))
    }

    /// The `file` field of a node, if it has one.
    pub(super) fn file(&self, fields: &Fields<'a>) -> Result<Option<FileId>> {
        let Some(reference) = fields.get("file") else {
            return Ok(None);
        };
        match self.id_at(reference)? {
            NodeId::File(file) => Ok(Some(file)),
            _ => Err(self.wrong_kind(reference)),
        }
    }

    /// Reads a reference or an inline node, and returns a cursor at the node's text.
    pub(super) fn parse_node(&self, cursor: &mut Cursor<'a>) -> Result<Cursor<'a>> {
        if cursor.is_numbered(b'!') {
            let node = self.parse_reference(cursor)?;
            return Ok(self.open(node.span));
        }
        let start = *cursor;
        attachment::skip_node(cursor)?;
        Ok(start)
    }

    /// Reads `!{a, b}` or a reference to one, and returns a cursor at each item.
    pub(super) fn parse_tuple(&self, cursor: &mut Cursor<'a>) -> Result<Vec<Cursor<'a>>> {
        let mut tuple = self.parse_node(cursor)?;
        let mut items = Vec::new();
        tuple.expect(b'!')?;
        tuple.list(*b"{}", |item| {
            items.push(*item);
            item.skip_item()
        })?;
        Ok(items)
    }

    pub(super) fn tuple_at(&self, mut at: Cursor<'a>) -> Result<Vec<Cursor<'a>>> {
        self.parse_tuple(&mut at)
    }

    /// The items of a field that is a tuple. An absent field has none.
    pub(super) fn list(&self, fields: &Fields<'a>, key: &str) -> Result<Vec<Cursor<'a>>> {
        match fields.get(key) {
            Some(tuple) => self.tuple_at(tuple),
            None => Ok(Vec::new()),
        }
    }

    /// The items of `!name = !{...}`, or none if the module has no such list.
    pub(super) fn named(&self, name: &'a str) -> Result<Vec<Cursor<'a>>> {
        let wanted = Name::Text(name.into());
        match self.named.iter().find(|item| item.name == wanted) {
            Some(item) => self.tuple_at(item.text),
            None => Ok(Vec::new()),
        }
    }

    /// The fields of `!Kind(key: value, ...)`, or of the node that a reference names.
    pub(super) fn fields_at(&self, mut at: Cursor<'a>) -> Result<Fields<'a>> {
        if !at.is_numbered(b'!') {
            return Fields::parse(at);
        }
        let node = self.parse_reference(&mut at)?;
        Fields::parse(self.open(node.span))
    }
}

/// A node of the form `!Kind(key: value, ...)`, whose values have only been skipped.
pub(super) struct Fields<'a> {
    pub kind: &'a str,
    start: Cursor<'a>,
    /// Each key, with a cursor at its value. A field that is `null` counts as absent.
    entries: SmallVec<[(&'a str, Cursor<'a>); 12]>,
}

impl<'a> Fields<'a> {
    pub(super) fn parse(start: Cursor<'a>) -> Result<Self> {
        let mut cursor = start;
        cursor.expect(b'!')?;
        let kind = cursor.word();
        let mut entries = SmallVec::new();
        cursor.list(*b"()", |cursor| {
            let key = cursor.word();
            cursor.expect(b':')?;
            if !cursor.eat_word("null") {
                entries.push((key, *cursor));
            }
            cursor.skip_item()
        })?;
        Ok(Self {
            kind,
            start,
            entries,
        })
    }

    /// Refuses any field that we do not know.
    pub(super) fn check_known(&self) -> Result<()> {
        let mut entries = self.entries.iter();
        entries.try_for_each(|&(key, value)| check_field(self.kind, key, value))
    }

    pub(super) fn flags(&self) -> Result<Flags> {
        // A unit's `flags` are the compiler's options.
        let node_flags = self.get("flags").filter(|_| self.kind != "DICompileUnit");
        Flags::parse(node_flags, self.get("spFlags"))
    }

    /// A cursor at the value of a field, unless that is absent.
    pub(super) fn get(&self, wanted: &str) -> Option<Cursor<'a>> {
        let &(_, value) = self.entries.iter().find(|&&(key, _)| key == wanted)?;
        Some(value)
    }

    pub(super) fn required(&self, key: &str) -> Result<Cursor<'a>> {
        let kind = self.kind;
        let missing = || self.start.error(format!("this `{kind}` has no `{key}`"));
        self.get(key).ok_or_else(missing)
    }

    /// The value of a field that is an unsigned number, or 0 if it is absent.
    pub(super) fn number(&self, key: &str) -> Result<u64> {
        match self.get(key) {
            Some(mut value) => value.number(),
            None => Ok(0),
        }
    }

    /// The value of a field that is a string, or the empty string if it is absent.
    pub(super) fn text(&self, key: &str) -> Result<String> {
        match self.get(key) {
            Some(mut value) => value.text(),
            None => Ok(String::new()),
        }
    }

    /// The same for a string that need not be UTF-8.
    pub(super) fn bytes(&self, key: &str) -> Result<Vec<u8>> {
        match self.get(key) {
            Some(mut value) => value.bytes(),
            None => Ok(Vec::new()),
        }
    }

    /// Whether a field is this word.
    pub(super) fn has(&self, key: &str, wanted: &str) -> bool {
        self.get(key)
            .is_some_and(|value| value.peek_word() == wanted)
    }
}
