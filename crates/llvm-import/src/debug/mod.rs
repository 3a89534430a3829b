//! Debug information: metadata becomes the module's [`Source`], and records become bindings.
//!
//! Invariant: a function's code is complete before its records are read, so they cannot change it.

mod assignments;
mod entities;
mod expression;
mod globals;
mod nodes;
mod records;
mod spelling;

use ir_core::source::{Atom, Attr, AttrValue, EntityId, FileId, Position, PositionId, Source, Tag};
use ir_core::{EntityRef, PrimaryMap};
pub(crate) use nodes::skip_node;
use nodes::{Id, Nodes};
pub(crate) use records::{Notes, Point, assignment_id, bind};
pub(crate) use spelling::skip_record;

use crate::data::Defined;
use crate::symbols::Symbols;
use crate::syntax::{Cursor, Outline};
use crate::{Result, in_parallel};

pub(crate) struct Metadata<'a> {
    nodes: Nodes<'a>,
    source: Source,
    /// The function that each block, local variable or label is in. Any other entity's is itself.
    functions: Vec<EntityId>,
    /// The function whose code each position belongs in, inlined or not.
    owners: Vec<EntityId>,
}

impl<'a> Metadata<'a> {
    pub(crate) fn new(text: &'a str, outline: &Outline<'a>) -> Result<Self> {
        let nodes = Nodes::new(text, outline)?;
        refuse_binding_flags(&nodes)?;
        let mut source = Source {
            dwarf_version: module_flag(&nodes, "Dwarf Version")?,
            files: in_parallel(&nodes.files, |&node| entities::file(nodes.open(node)))?.into(),
            entities: entities::read_all(&nodes)?,
            text_offsets: nodes
                .entities
                .iter()
                .map(|&node| nodes.open(node).offset())
                .collect(),
            ..Source::default()
        };
        for mut unit in nodes.named("llvm.dbg.cu")? {
            let (place, id) = (unit, nodes.entity(&mut unit)?);
            if source.entities[id].tag != Tag::Unit {
                return Err(place.error("expected a `DICompileUnit`"));
            }
            if !nodes.fields(&mut { place })?.is("emissionKind", "NoDebug")
                && !source.units.contains(&id)
            {
                source.units.push(id);
            }
        }

        let entities = &source.entities;
        let entity_place = |id: EntityId| nodes.open(nodes.entities[id.index()]);
        roots(entities.len(), |id| entities[id].parent, entity_place)?;
        let is_local = |id: &EntityId| entities[*id].tag != Tag::Function;
        let functions = roots(
            entities.len(),
            |id| Some(id).filter(is_local).and_then(|id| entities[id].parent),
            entity_place,
        )?;

        let files: Vec<_> = entities
            .keys()
            .map(|id| {
                entities[id]
                    .file()
                    .or(entities[functions[id.index()]].file())
            })
            .collect();
        let positions = in_parallel(&nodes.positions, |&node| {
            position(&nodes, nodes.open(node), &files)
        })?;
        let positions = PrimaryMap::<PositionId, _>::from(positions);
        let place = |id: PositionId| nodes.open(nodes.positions[id.index()]);
        let outermost = roots(positions.len(), |id| positions[id].inlined_at, place)?;
        let owners = outermost
            .into_iter()
            .map(|id| functions[positions[id].scope.index()])
            .collect();
        source.positions = positions;
        Ok(Self {
            nodes,
            source,
            functions,
            owners,
        })
    }

    pub(crate) fn module_flag(&self, name: &str) -> Result<Option<u16>> {
        module_flag(&self.nodes, name)
    }

    /// The functions that are kernels by an annotation, as before LLVM 20. Each cursor stands at a pointer's type.
    pub(crate) fn annotated_kernels(&self) -> Result<Vec<Cursor<'a>>> {
        let mut kernels = Vec::new();
        for mut annotation in self.nodes.named("nvvm.annotations")? {
            let items = self.nodes.tuple(&mut annotation)?;
            if items
                .iter()
                .any(|item| item.rest().starts_with(b"!\"kernel\""))
            {
                kernels.extend(
                    items
                        .first()
                        .filter(|function| function.peek_word() != "null"),
                );
            }
        }
        Ok(kernels)
    }

    /// The entity of a function's `!dbg`, unless its unit wants no debug information.
    pub(crate) fn definition(&self, node: Cursor<'a>) -> Result<Option<EntityId>> {
        let id = self.nodes.entity(&mut { node })?;
        let unit = self.source.entities[id].entity(Attr::Unit);
        let unit = unit.ok_or_else(|| node.error("expected the `DISubprogram` of a definition"))?;
        Ok(self.source.units.contains(&unit).then_some(id))
    }

    /// Reads a reference to a position in the code of `function`.
    pub(crate) fn position(
        &self,
        cursor: &mut Cursor<'a>,
        function: EntityId,
    ) -> Result<PositionId> {
        let place = *cursor;
        match self.nodes.id(cursor)? {
            Id::Position(id) if self.owners[id.index()] == function => Ok(id),
            Id::Position(_) => Err(place.error("this location belongs to another function")),
            _ => Err(place.error("expected a `DILocation`")),
        }
    }

    /// Reads the node of a `!prof`. Gives no weights if it holds anything else.
    pub(crate) fn branch_weights(&self, cursor: &mut Cursor<'a>) -> Result<Vec<u32>> {
        let items = self.nodes.tuple(cursor)?;
        if !items
            .first()
            .is_some_and(|kind| kind.rest().starts_with(b"!\"branch_weights\""))
        {
            return Ok(Vec::new());
        }
        let weight = |mut item: Cursor<'a>| {
            if item.eat_word("i32") {
                item.word().parse::<i64>().ok()
            } else {
                None
            }
        };
        Ok(items
            .into_iter()
            .filter_map(weight)
            .map(|weight| weight as u32)
            .collect())
    }

    /// Adds what the module's symbols say about the source.
    pub(crate) fn finish(
        mut self,
        variables: &[Defined<'a>],
        symbols: &mut Symbols<'a>,
    ) -> Result<Source> {
        if self.source.units.is_empty() {
            return Ok(self.source);
        }
        self.source.globals = globals::read_all(&self.nodes, &self.source, variables)?;
        for &(symbol, node) in &symbols.described_declarations {
            let id = self.nodes.entity(&mut { node })?;
            let entity = &self.source.entities[id];
            if entity.tag == Tag::Function
                && entity.get(Attr::Declaration) == Some(&AttrValue::Flag)
            {
                symbols.table[symbol].declaration = Some(id);
            }
        }
        Ok(self.source)
    }
}

fn refuse_binding_flags(nodes: &Nodes<'_>) -> Result<()> {
    const SMALL_CODE_MODEL: u16 = 1;
    if module_flag(nodes, "Code Model")?.is_some_and(|model| model > SMALL_CODE_MODEL) {
        return Err(ir_core::Error::new(
            "a code model other than `small` is not supported",
        ));
    }
    for mut flag in nodes.named("llvm.module.flags")? {
        if let [_, mut name, _] = nodes.tuple(&mut flag)?[..]
            && name.eat(b'!')
            && let text = { name }.text()?
            && crate::harmless::BINDING_FLAGS.contains(&&*text)
        {
            return Err(name.unsupported(format_args!("module flag `{text}`")));
        }
    }
    Ok(())
}

fn module_flag(nodes: &Nodes<'_>, wanted: &str) -> Result<Option<u16>> {
    for mut flag in nodes.named("llvm.module.flags")? {
        if let [_, name, mut value] = nodes.tuple(&mut flag)?[..]
            && name.rest().starts_with(format!("!\"{wanted}\"").as_bytes())
        {
            value.expect_word("i32")?;
            return value.number().map(Some);
        }
    }
    Ok(None)
}

/// Reads a `DILocation`. They are most of the metadata, so this takes each field as it comes.
fn position<'a>(
    nodes: &Nodes<'a>,
    mut cursor: Cursor<'a>,
    files: &[Option<FileId>],
) -> Result<Position> {
    let start = cursor;
    cursor.expect(b'!')?;
    cursor.expect_word("DILocation")?;
    let (mut line, mut column, mut scope, mut inlined_at, mut group, mut rank) =
        (0, 0, None, None, 0u64, 0);
    cursor.list(*b"()", |cursor| {
        let key = cursor.word();
        cursor.expect(b':')?;
        match key {
            "line" => line = cursor.number()?,
            "column" => column = cursor.number()?,
            "scope" => scope = Some(nodes.local_scope(cursor)?),
            "atomGroup" => group = cursor.number()?,
            "atomRank" => rank = cursor.number()?,
            "inlinedAt" if cursor.peek() == b'!' => match (*cursor, nodes.id(cursor)?) {
                (_, Id::Position(call)) => inlined_at = Some(call),
                (place, _) => return Err(place.error("expected a `DILocation`")),
            },
            _ => cursor.skip_item()?,
        }
        Ok(())
    })?;
    let (scope, file) = scope.ok_or_else(|| start.error("this location has no scope"))?;
    let file = file
        .or(files[scope.index()])
        .ok_or_else(|| start.error("this location's scope has no file"))?;
    let group = u32::try_from(group)
        .ok()
        .and_then(std::num::NonZeroU32::new)
        .filter(|_| rank > 0);
    Ok(Position {
        file,
        line,
        column,
        scope,
        inlined_at,
        atom: group.map(|group| Atom { group, rank }),
    })
}

/// For each item, where its chain of parents ends. Refuses a chain that is circular or too long.
fn roots<'a, K: EntityRef>(
    count: usize,
    parent: impl Fn(K) -> Option<K>,
    place: impl Fn(K) -> Cursor<'a>,
) -> Result<Vec<K>> {
    let (mut roots, mut depths): (Vec<K>, _) =
        ((0..count).map(K::new).collect(), vec![0u16; count]);
    let mut path = Vec::new();
    for first in (0..count).map(K::new) {
        let mut top = first;
        while let Some(next) =
            parent(top).filter(|_| depths[top.index()] == 0 && path.len() <= Source::MAX_NESTING)
        {
            path.push(std::mem::replace(&mut top, next));
        }
        if usize::from(depths[top.index()]) + path.len() >= Source::MAX_NESTING {
            let limit = Source::MAX_NESTING;
            return Err(place(first).error(format!(
                "this node is inside itself, or nests {limit} deep or more"
            )));
        }
        for (item, depth) in path.drain(..).rev().zip(depths[top.index()] + 1..) {
            (roots[item.index()], depths[item.index()]) = (roots[top.index()], depth);
        }
    }
    Ok(roots)
}
