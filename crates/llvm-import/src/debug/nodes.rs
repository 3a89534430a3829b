//! Finds metadata nodes by number, and reads their fields. A node that nothing here asks for is never parsed.

use ir_core::source::{EntityId, FileId, PositionId, Source};
use ir_core::{EntityRef, Error};
use smallvec::SmallVec;

use crate::Result;
use crate::syntax::{Cursor, Name, NameMap, Outline};

/// What a node becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Id {
    Position(PositionId),
    File(FileId),
    /// A function or a block.
    Scope(EntityId),
    Unit(EntityId),
    /// A namespace, or a type that may have members.
    Composite(EntityId),
    /// Any other entity.
    Entity(EntityId),
    /// Stands for its parent scope, but in another file.
    BlockFile,
    Other,
}

/// The text of a node, from its `!` on.
#[derive(Clone, Copy)]
pub(super) struct Span(u32, u32);

pub(super) struct Nodes<'a> {
    text: &'a str,
    table: NameMap<'a, (Id, Span)>,
    named: Vec<(Name<'a>, Cursor<'a>)>,
    pub positions: Vec<Span>,
    pub files: Vec<Span>,
    pub entities: Vec<Span>,
}

/// Skips a reference to a node, or a node written in its place.
pub(crate) fn skip_node(cursor: &mut Cursor<'_>) -> Result<()> {
    let is_reference = cursor.is_numbered(b'!');
    cursor.expect(b'!')?;
    match cursor.word() {
        _ if is_reference => Ok(()),
        "" => cursor.skip_group(b'{'),
        _ => cursor.skip_group(b'('),
    }
}

impl<'a> Nodes<'a> {
    pub(super) fn new(text: &'a str, outline: &Outline<'a>) -> Result<Self> {
        let (mut table, mut positions, mut files, mut entities) =
            (NameMap::new(text.len()), vec![], vec![], vec![]);
        fn add<K: EntityRef>(list: &mut Vec<Span>, span: Span) -> K {
            list.push(span);
            K::new(list.len() - 1)
        }
        for (number, range) in &outline.nodes {
            let mut cursor = Cursor::new(text, range.start as usize..range.end as usize);
            cursor.eat_word("distinct");
            let span = Span(cursor.offset() as u32, range.end);
            cursor.expect(b'!')?;
            let id = match cursor.peek_word() {
                "DILocation" => Id::Position(add(&mut positions, span)),
                "DIFile" => Id::File(add(&mut files, span)),
                "DISubprogram" | "DILexicalBlock" => Id::Scope(add(&mut entities, span)),
                "DICompileUnit" => Id::Unit(add(&mut entities, span)),
                "DICompositeType" | "DISubroutineType" | "DINamespace" => {
                    Id::Composite(add(&mut entities, span))
                }
                "DILocalVariable"
                | "DIGlobalVariable"
                | "DILabel"
                | "DIBasicType"
                | "DIDerivedType"
                | "DISubrange"
                | "DIEnumerator"
                | "DIImportedEntity"
                | "DITemplateTypeParameter"
                | "DITemplateValueParameter" => Id::Entity(add(&mut entities, span)),
                "DILexicalBlockFile" => Id::BlockFile,
                _ => Id::Other,
            };
            if table.insert(Name::Number(*number), (id, span)).is_some() {
                return Err(cursor.error(format!("`!{number}` is defined twice")));
            }
        }
        Ok(Self {
            text,
            table,
            named: outline.named_metadata.clone(),
            positions,
            files,
            entities,
        })
    }

    pub(super) fn open(&self, Span(start, end): Span) -> Cursor<'a> {
        Cursor::new(self.text, start as usize..end as usize)
    }

    fn find(&self, cursor: &mut Cursor<'a>) -> Result<(Id, Span)> {
        let place = *cursor;
        if !cursor.is_numbered(b'!') {
            return Err(place.expected("a reference to a node, such as `!7`"));
        }
        let name = cursor.name(b'!')?;
        self.table
            .get(&name)
            .copied()
            .ok_or_else(|| place.error(format!("`!{name}` is not defined")))
    }

    /// Reads a reference.
    pub(super) fn id(&self, cursor: &mut Cursor<'a>) -> Result<Id> {
        Ok(self.find(cursor)?.0)
    }

    /// Reads a reference to an entity.
    pub(super) fn entity(&self, cursor: &mut Cursor<'a>) -> Result<EntityId> {
        let place = *cursor;
        match self.id(cursor)? {
            Id::Scope(id) | Id::Unit(id) | Id::Composite(id) | Id::Entity(id) => Ok(id),
            _ => Err(self.out_of_place(place)),
        }
    }

    /// The error for a reference to a node of a kind that we do not know there.
    pub(super) fn out_of_place(&self, reference: Cursor<'a>) -> Error {
        let kind = self
            .node(&mut { reference })
            .map_or("", |mut node| if node.eat(b'!') { node.word() } else { "" });
        reference.unsupported(format_args!(
            "`!{}` in this place",
            if kind.is_empty() { "{...}" } else { kind }
        ))
    }

    /// Reads a reference to a function or a block, and gives the file too if it is not that scope's own.
    pub(super) fn local_scope(
        &self,
        cursor: &mut Cursor<'a>,
    ) -> Result<(EntityId, Option<FileId>)> {
        let (mut place, mut file) = (*cursor, None);
        let mut found = self.find(cursor)?;
        for _ in 0..Source::MAX_NESTING {
            match found {
                (Id::Scope(id), _) => return Ok((id, file)),
                (Id::BlockFile, span) => {
                    let fields = self.fields(&mut self.open(span))?;
                    file = file.or(self.file(&fields)?);
                    place = fields.required("scope")?;
                    found = self.find(&mut { place })?;
                }
                _ => return Err(self.out_of_place(place)),
            }
        }
        Err(place.error("this scope is inside itself, or nests too deep"))
    }

    pub(super) fn file(&self, fields: &Fields<'a>) -> Result<Option<FileId>> {
        let Some(place) = fields.get("file") else {
            return Ok(None);
        };
        if let Id::File(file) = self.id(&mut { place })? {
            Ok(Some(file))
        } else {
            Err(self.out_of_place(place))
        }
    }

    /// Reads a reference or a node written in its place, and gives the node's text.
    pub(super) fn node(&self, cursor: &mut Cursor<'a>) -> Result<Cursor<'a>> {
        if cursor.is_numbered(b'!') {
            return Ok(self.open(self.find(cursor)?.1));
        }
        let start = *cursor;
        skip_node(cursor).map(|()| start)
    }

    /// Reads `!{a, b}` or a reference to one, and gives the start of each item.
    pub(super) fn tuple(&self, cursor: &mut Cursor<'a>) -> Result<Vec<Cursor<'a>>> {
        let (mut tuple, mut items) = (self.node(cursor)?, Vec::new());
        tuple.expect(b'!')?;
        tuple.list(*b"{}", |item| {
            items.push(*item);
            item.skip_item()
        })?;
        Ok(items)
    }

    /// The items of a field that is a tuple, if it is there.
    pub(super) fn list(&self, fields: &Fields<'a>, key: &str) -> Result<Vec<Cursor<'a>>> {
        fields
            .get(key)
            .map_or(Ok(Vec::new()), |mut tuple| self.tuple(&mut tuple))
    }

    /// The items of `!name = !{...}`.
    pub(super) fn named(&self, wanted: &'a str) -> Result<Vec<Cursor<'a>>> {
        let found = self
            .named
            .iter()
            .find(|(name, _)| *name == Name::Text(wanted.into()));
        found.map_or(Ok(Vec::new()), |&(_, mut tuple)| self.tuple(&mut tuple))
    }

    /// Reads `!Kind(key: value, ...)` or a reference to one.
    pub(super) fn fields(&self, cursor: &mut Cursor<'a>) -> Result<Fields<'a>> {
        Fields::parse(if cursor.is_numbered(b'!') {
            self.open(self.find(cursor)?.1)
        } else {
            *cursor
        })
    }
}

pub(super) struct Fields<'a> {
    pub kind: &'a str,
    pub place: Cursor<'a>,
    entries: SmallVec<[(&'a str, Cursor<'a>); 12]>,
}

impl<'a> Fields<'a> {
    pub(super) fn parse(place: Cursor<'a>) -> Result<Self> {
        let (mut cursor, mut entries) = (place, SmallVec::new());
        cursor.expect(b'!')?;
        let kind = cursor.word();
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
            place,
            entries,
        })
    }

    /// The start of a field's value, unless that is absent or null.
    pub(super) fn get(&self, wanted: &str) -> Option<Cursor<'a>> {
        self.entries
            .iter()
            .find_map(|&(key, value)| (key == wanted).then_some(value))
    }

    pub(super) fn required(&self, key: &str) -> Result<Cursor<'a>> {
        self.get(key).ok_or_else(|| {
            self.place
                .error(format!("this `{}` has no `{key}`", self.kind))
        })
    }

    /// An absent number is 0.
    pub(super) fn number(&self, key: &str) -> Result<u64> {
        self.get(key).map_or(Ok(0), |mut value| value.number())
    }

    /// An absent string is empty.
    pub(super) fn text(&self, key: &str) -> Result<String> {
        self.get(key)
            .map_or(Ok(String::new()), |mut value| value.text())
    }

    /// Whether a field is this word, or has it among flags joined by `|`.
    pub(super) fn is(&self, key: &str, wanted: &str) -> bool {
        let Some(mut value) = self.get(key) else {
            return false;
        };
        while value.word() != wanted {
            if !value.eat(b'|') {
                return false;
            }
        }
        true
    }
}
