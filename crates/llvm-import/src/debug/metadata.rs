//! Reads a module's metadata into a [`Source`], and answers the questions that code has about it.
//!
//! Invariant: every chain of parent scopes, and of inlined calls, ends within
//! [`Source::MAX_NESTING`] steps.

use ir_core::source::{Attr, AttrValue, EntityId, PositionId, Source, Tag};
use ir_core::{EntityRef, PrimaryMap};

use super::nodes::{Nodes, is_string};
use super::{entities, globals, module_flags, positions};
use crate::data::DefinedVariable;
use crate::symbols::{DescribedDeclaration, Symbols};
use crate::syntax::{Cursor, Outline};
use crate::{Result, in_parallel};

pub(crate) struct Metadata<'a> {
    pub(super) nodes: Nodes<'a>,
    pub(super) source: Source,
    /// The function that each block, local variable or label is in. A function is in itself.
    pub(super) enclosing_function: PrimaryMap<EntityId, EntityId>,
    /// The function whose code each position belongs to: the outermost one, if it is inlined.
    position_owner: PrimaryMap<PositionId, EntityId>,
    /// The front end was asked to optimise. If not, it marks every function `optnone`.
    pub(crate) is_optimised: bool,
    /// Another library may replace a function that is not `dso_local` with one that behaves differently.
    pub(crate) has_interposition: bool,
}

impl<'a> Metadata<'a> {
    pub(crate) fn new(text: &'a str, outline: &Outline<'a>) -> Result<Self> {
        let nodes = Nodes::new(text, outline)?;
        module_flags::check_supported(&nodes)?;
        let dwarf_version = module_flags::number(&nodes, "Dwarf Version")?;
        let files = in_parallel(&nodes.files, |&span| entities::read_file(nodes.open(span)))?;
        let entity_offsets = nodes.entities.iter().map(|&span| nodes.open(span).offset());
        let mut source = Source {
            dwarf_version,
            files: files.into(),
            entities: entities::read_all(&nodes)?,
            text_offsets: entity_offsets.collect(),
            ..Source::default()
        };
        source.units = described_units(&nodes, &source)?.into();
        let enclosing_function = enclosing_functions(&nodes, &source)?;
        source.positions = positions::read_all(&nodes, &source, &enclosing_function)?;

        let positions = &source.positions;
        let caller = |id: PositionId| positions[id].inlined_at;
        let outermost = chain_roots(positions.len(), caller, |id| nodes.open_position(id))?;
        let owner = |&id: &PositionId| enclosing_function[positions[id].scope];
        let position_owner = outermost.values().map(owner).collect();
        let mut is_optimised = false;
        for unit in nodes.named("llvm.dbg.cu")? {
            is_optimised |= nodes.fields_at(unit)?.has("isOptimized", "true");
        }
        let interposition = module_flags::number(&nodes, "SemanticInterposition")?;
        Ok(Self {
            is_optimised,
            has_interposition: interposition.is_some_and(|flag| flag != 0),
            nodes,
            source,
            enclosing_function,
            position_owner,
        })
    }

    /// Whether the module is compiled for a position-independent executable.
    pub(crate) fn is_executable(&self) -> Result<bool> {
        self.is_flag_set("PIE Level")
    }

    /// Whether the module has this flag, with a number other than zero.
    pub(crate) fn is_flag_set(&self, name: &str) -> Result<bool> {
        let number = module_flags::number(&self.nodes, name)?;
        Ok(number.is_some_and(|number| number != 0))
    }

    pub(crate) fn command_lines(&self) -> Result<Vec<String>> {
        module_flags::command_lines(&self.nodes)
    }

    /// The functions that an annotation makes kernels, as before LLVM 20. Each cursor stands at
    /// the type of a pointer to one.
    pub(crate) fn annotated_kernels(&self) -> Result<Vec<Cursor<'a>>> {
        let mut kernels = Vec::new();
        for annotation in self.nodes.named("nvvm.annotations")? {
            let items = self.nodes.tuple_at(annotation)?;
            let is_kernel = items.iter().any(|item| is_string(item, "kernel"));
            if is_kernel && items[0].peek_word() != "null" {
                kernels.push(items[0]);
            }
        }
        Ok(kernels)
    }

    /// The entity for a definition's `!dbg`, unless its unit wants no debug information.
    pub(crate) fn definition(&self, node: Cursor<'a>) -> Result<Option<EntityId>> {
        let function = self.nodes.entity_at(node)?;
        let Some(unit) = self.source.entities[function].entity(Attr::Unit) else {
            return Err(node.error("expected the `DISubprogram` of a definition"));
        };
        Ok(self.source.units.contains(&unit).then_some(function))
    }

    /// Reads a reference to a position, which must belong to the code of `function`.
    pub(crate) fn position(
        &self,
        cursor: &mut Cursor<'a>,
        function: EntityId,
    ) -> Result<PositionId> {
        let at = *cursor;
        let position = self.nodes.parse_position(cursor)?;
        if self.position_owner[position] != function {
            return Err(at.error("this location belongs to another function"));
        }
        Ok(position)
    }

    /// The bytes of a tuple of 32-bit numbers.
    pub(crate) fn words(&self, node: Cursor<'a>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for mut item in self.nodes.tuple_at(node)? {
            item.expect_word("i32")?;
            let Ok(word) = item.peek_word().parse::<i64>() else {
                return Err(item.expected("a number"));
            };
            bytes.extend((word as u32).to_le_bytes());
        }
        Ok(bytes)
    }

    /// Reads the node of a `!prof`. Returns no weights if it holds another kind of profile.
    pub(crate) fn branch_weights(&self, cursor: &mut Cursor<'a>) -> Result<Vec<u32>> {
        let items = self.nodes.parse_tuple(cursor)?;
        let mut weights = Vec::new();
        let kind = items.first();
        if !kind.is_some_and(|kind| is_string(kind, "branch_weights")) {
            return Ok(weights);
        }
        for mut item in items {
            // A weight is unsigned, but LLVM prints a large one as negative.
            if item.eat_word("i32")
                && let Ok(weight) = item.peek_word().parse::<i64>()
            {
                weights.push(weight as u32);
            }
        }
        Ok(weights)
    }

    /// Connects the module's variables and declared functions with their entities.
    pub(crate) fn finish(
        mut self,
        variables: &[DefinedVariable<'a>],
        symbols: &mut Symbols<'a>,
    ) -> Result<Source> {
        if self.source.units.is_empty() {
            return Ok(self.source);
        }
        self.source.globals = globals::read_all(&self.nodes, &self.source, variables)?;
        for &DescribedDeclaration { symbol, node } in &symbols.described_declarations {
            let id = self.nodes.entity_at(node)?;
            let entity = &self.source.entities[id];
            let is_declaration = entity.get(Attr::Declaration) == Some(&AttrValue::Flag);
            if entity.tag == Tag::Function && is_declaration {
                symbols.table[symbol].declaration = Some(id);
            }
        }
        Ok(self.source)
    }
}

/// The compilation units that want debug information, each once.
fn described_units(nodes: &Nodes<'_>, source: &Source) -> Result<Vec<EntityId>> {
    let mut units = Vec::new();
    for reference in nodes.named("llvm.dbg.cu")? {
        let unit = nodes.entity_at(reference)?;
        if source.entities[unit].tag != Tag::Unit {
            return Err(reference.error("expected a `DICompileUnit`"));
        }
        let fields = nodes.fields_at(reference)?;
        if !fields.has("emissionKind", "NoDebug") && !units.contains(&unit) {
            units.push(unit);
        }
    }
    Ok(units)
}

/// For each entity, the nearest function among itself and its ancestors, or else the outermost
/// ancestor.
fn enclosing_functions(
    nodes: &Nodes<'_>,
    source: &Source,
) -> Result<PrimaryMap<EntityId, EntityId>> {
    let entities = &source.entities;
    let text_of = |id| nodes.open_entity(id);
    // The search below stops at functions, so it would miss a cycle that goes through one.
    chain_roots(entities.len(), |id| entities[id].parent, text_of)?;
    let local_parent = |id: EntityId| match entities[id].tag {
        Tag::Function => None,
        _ => entities[id].parent,
    };
    chain_roots(entities.len(), local_parent, text_of)
}

/// Finds where each item's chain of parents ends, in linear time. Refuses a chain that is circular
/// or too long, with an error at the item's text.
fn chain_roots<'a, K: EntityRef>(
    count: usize,
    parent: impl Fn(K) -> Option<K>,
    text_of: impl Fn(K) -> Cursor<'a>,
) -> Result<PrimaryMap<K, K>> {
    const LIMIT: usize = Source::MAX_NESTING;
    let mut roots: PrimaryMap<K, K> = (0..count).map(K::new).collect();
    // The distance to the root. It is 0 for a root, and for an item that has not been reached.
    let mut depths = vec![0u16; count];
    let mut path = Vec::new();
    for first in roots.keys() {
        // Climb to a root, or to an item whose root is known.
        let mut top = first;
        while depths[top.index()] == 0
            && path.len() <= LIMIT
            && let Some(next) = parent(top)
        {
            path.push(top);
            top = next;
        }
        let mut depth = depths[top.index()];
        if usize::from(depth) + path.len() >= LIMIT {
            let message = format!("this node is inside itself, or nests {LIMIT} deep or more");
            return Err(text_of(first).error(message));
        }
        while let Some(item) = path.pop() {
            depth += 1;
            depths[item.index()] = depth;
            roots[item] = roots[top];
        }
    }
    Ok(roots)
}
