//! Reads a module's metadata into a [`Source`], and answers the questions that code has about it.
//!
//! Invariant: every chain of parent scopes, and of inlined calls, ends within
//! [`Source::MAX_NESTING`] steps.

use ir_core::PrimaryMap;
use ir_core::source::{Attr, AttrValue, EntityId, PositionId, Source, SplitRequest, Tag};
use memchr::{memmem, memrchr3};
use rustc_hash::FxHashSet;

use super::nesting::{chain_roots, enclosing_functions, flatten_blocks};
use super::nodes::{Nodes, is_string};
use super::{entities, globals, macros, module_flags, positions};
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
    /// The units for which it was, if LLVM's optimiser has also run.
    optimised_units: FxHashSet<EntityId>,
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
            wants_dwarf64: module_flags::number(&nodes, "DWARF64")?.is_some_and(|it| it != 0),
            split: split_request(&nodes)?,
            files: files.into(),
            entities: entities::read_all(&nodes)?,
            text_offsets: entity_offsets.collect(),
            ..Source::default()
        };
        flatten_blocks(&mut source.entities);
        source.units = described_units(&nodes, &source)?.into();
        source.macros = macros::read_all(&nodes, &source)?;
        let enclosing_function = enclosing_functions(&nodes, &source)?;
        source.positions = positions::read_all(&nodes, &source, &enclosing_function)?;

        let positions = &source.positions;
        let caller = |id: PositionId| positions[id].inlined_at;
        let outermost = chain_roots(positions.len(), caller, |id| nodes.open_position(id))?;
        let owner = |&id: &PositionId| enclosing_function[positions[id].scope];
        let position_owner = outermost.values().map(owner).collect();
        let mut optimised_units = FxHashSet::default();
        let mut is_for_profiling = false;
        for unit in nodes.named("llvm.dbg.cu")? {
            let fields = nodes.fields_at(unit)?;
            source.wants_gnu_pubnames |= fields.has("nameTableKind", "GNU");
            is_for_profiling |= fields.has("debugInfoForProfiling", "true");
            if fields.has("isOptimized", "true") {
                optimised_units.insert(nodes.entity_at(unit)?);
            }
        }
        let is_optimised = !optimised_units.is_empty();
        if is_optimised && !shows_optimisation(text, is_for_profiling) {
            optimised_units.clear();
        }
        let interposition = module_flags::number(&nodes, "SemanticInterposition")?;
        Ok(Self {
            is_optimised,
            optimised_units,
            has_interposition: interposition.is_some_and(|flag| flag != 0),
            nodes,
            source,
            enclosing_function,
            position_owner,
        })
    }

    /// The value of a module flag that is a small integer. A flag that is absent counts as 0.
    pub(crate) fn flag(&self, name: &str) -> Result<u16> {
        Ok(module_flags::number(&self.nodes, name)?.unwrap_or(0))
    }

    /// A cursor at each item of the tuple that `node` is or refers to.
    pub(crate) fn tuple_at(&self, node: Cursor<'a>) -> Result<Vec<Cursor<'a>>> {
        self.nodes.tuple_at(node)
    }

    /// Whether the object may go into a shared library. A module without flags does not say.
    pub(crate) fn may_be_library(&self) -> Result<bool> {
        let has_flags = !self.nodes.named("llvm.module.flags")?.is_empty();
        Ok(!has_flags || (self.is_flag_set("PIC Level")? && !self.is_executable()?))
    }

    /// Whether the module is compiled for a position-independent executable.
    pub(crate) fn is_executable(&self) -> Result<bool> {
        self.is_flag_set("PIE Level")
    }

    /// Whether the module has this flag, with a number other than zero.
    pub(crate) fn is_flag_set(&self, name: &str) -> Result<bool> {
        Ok(self.flag(name)? != 0)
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

    /// Whether LLVM's optimiser has run on a function. A debug build may be linked with the
    /// optimised units of a library.
    pub(crate) fn has_been_optimised(&self, function: EntityId) -> bool {
        let unit = self.source.entities[function].entity(Attr::Unit);
        unit.is_some_and(|unit| self.optimised_units.contains(&unit))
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

    /// Reads a tuple that holds one string, and returns that.
    pub(crate) fn only_string(&self, cursor: &mut Cursor<'a>) -> Result<String> {
        let start = *cursor;
        let [mut item] = self.nodes.parse_tuple(cursor)?[..] else {
            return Err(start.expected("a tuple of one string"));
        };
        item.expect(b'!')?;
        item.text()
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

    /// Reads the node of an `!llvm.loop`, and returns whether the vectoriser has marked the loop.
    pub(crate) fn is_vectorised_loop(&self, cursor: &mut Cursor<'a>) -> Result<bool> {
        for mut item in self.nodes.parse_tuple(cursor)? {
            // A property is a tuple that begins with its name. The other items are positions.
            if let Ok(mut property) = self.nodes.parse_node(&mut item)
                && property.eat(b'!')
                && property.eat(b'{')
                && is_string(&property, "llvm.loop.isvectorized")
            {
                return Ok(true);
            }
        }
        Ok(false)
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
        self.source.globals = globals::read_all(&self, variables)?;
        let addresses = globals::read_template_addresses(&self, symbols)?;
        self.source.globals.extend(addresses);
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

/// What the first unit that names a file for split DWARF asks for.
fn split_request(nodes: &Nodes<'_>) -> Result<Option<SplitRequest>> {
    for reference in nodes.named("llvm.dbg.cu")? {
        let fields = nodes.fields_at(reference)?;
        let file = fields.bytes("splitDebugFilename")?;
        if !file.is_empty() {
            return Ok(Some(SplitRequest {
                is_single: !file.ends_with(b".dwo"),
                has_inlining: !fields.has("splitDebugInlining", "false"),
            }));
        }
    }
    Ok(None)
}

/// Whether LLVM's passes have run on a module, which is so if it has something that only they write.
/// A front end that is asked to optimise marks its units alike before and after them.
fn shows_optimisation(text: &str, is_for_profiling: bool) -> bool {
    let mut traces = vec![" local_unnamed_addr ", "#dbg_assign("];
    // For a profiler, clang itself describes some values.
    if !is_for_profiling {
        traces.extend(["#dbg_value(", "@llvm.dbg.value("]);
    }
    let bytes = text.as_bytes();
    let is_in_code = |offset: usize| {
        let previous = memrchr3(b'\n', b'"', b';', &bytes[..offset]);
        previous.is_none_or(|previous| bytes[previous] == b'\n')
    };
    traces
        .iter()
        .any(|trace| memmem::find_iter(bytes, trace).any(is_in_code))
}
