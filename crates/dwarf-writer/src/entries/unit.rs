//! Builds one compilation unit: its line table, and then the entries of its functions and calls.
//!
//! What needs only one function is worked out in parallel, a batch ahead of where it is added.

use gimli::write::{
    Address, AttributeValue, Dwarf, LineProgram, LineStringTable, Range, RangeList, StringTable,
    Unit, UnitEntryId, UnitId,
};
use gimli::{DW_AT_comp_dir, DW_AT_high_pc, DW_AT_low_pc, DW_AT_name};
use ir_core::parallel;
use ir_core::source::{Attr, EntityId, File, Macros, Source, Tag};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::catalog::Catalog;
use super::writer::{EntityEntries, UnitWriter};
use crate::code_ranges::{CodeRun, UnitCode, UnitFunction};
use crate::context::Context;
use crate::expression::{BaseType, BaseTypes, PerBaseType, PointeeEntries};
use crate::lines::{LineTable, line_rows};
use crate::locations::FunctionLocations;
use crate::macros::MacroSection;
use crate::names::{IndexedUnit, PublicUnit};
use crate::options::Split;
use crate::recorder::site_address;

/// The units of one file, with their strings and macros.
pub(crate) struct Units {
    pub dwarf: Dwarf,
    pub macros: MacroSection,
    /// Those of the units that go into the object's index of names.
    pub indexed: Vec<IndexedUnit>,
    /// Those that go into its GNU tables of names.
    pub public: Vec<PublicUnit>,
}

impl Units {
    fn new() -> Self {
        Self {
            dwarf: Dwarf::new(),
            macros: MacroSection::new(),
            indexed: Vec::new(),
            public: Vec::new(),
        }
    }
}

/// Builds each unit of the source. There is one of `units` for each, with its code. One that is
/// split leaves a skeleton in its place, and is returned second.
pub(crate) fn build_units(context: &Context, units: &[UnitCode]) -> (Units, Option<Units>) {
    let source = &context.module.source;
    let catalog = Catalog::new(source);
    let mut entities = EntityEntries::default();
    let mut in_object = Units::new();
    let mut split_off = None;
    for (index, (&entity, code)) in source.units.iter().zip(units).enumerate() {
        let builder = UnitBuilder {
            context,
            catalog: &catalog,
            position: index,
            entity,
            code,
            file: main_file(context, entity),
            abstract_functions: abstract_functions(source, code),
        };
        match &context.options.split {
            Some(split) if code.is_split => {
                split_off = Some(builder.build_split(split, &mut entities, &mut in_object));
            }
            _ => builder.build_whole(&mut entities, &mut in_object),
        }
        entities.clear();
    }
    (in_object, split_off)
}

/// What one unit is built from.
struct UnitBuilder<'a> {
    context: &'a Context<'a>,
    catalog: &'a Catalog<'a>,
    /// The unit's position among those of the source.
    position: usize,
    entity: EntityId,
    code: &'a UnitCode<'a>,
    file: File,
    abstract_functions: FxHashSet<EntityId>,
}

impl UnitBuilder<'_> {
    fn build_whole(&self, entities: &mut EntityEntries, in_object: &mut Units) {
        let Units {
            dwarf,
            macros,
            indexed,
            public,
        } = in_object;
        // An implicit pointer names its unit, so a placeholder takes the id first.
        let placeholder = Unit::new(self.context.encoding(), LineProgram::none());
        let id = dwarf.units.add(placeholder);
        let mut writer = self.writer(entities, &mut dwarf.strings, &mut dwarf.line_strings);
        writer.referable_id = self
            .context
            .capabilities
            .has_implicit_pointers
            .then_some(id);
        writer.name_unit(self.entity, &self.file);
        writer.place_unit(&self.file, &self.code.runs);
        self.add_contents(&mut writer);
        let entries = self.is_indexed().then(|| writer.indexed_entries(None));
        if let Some(directives) = self.macros() {
            // Version 4 has its text in place, as `.debug_macinfo` would, for the smallest object.
            let strings = (self.context.options.version >= 5).then_some(writer.strings);
            macros.add(
                self.context,
                directives,
                &mut writer.unit,
                &mut writer.lines,
                strings,
            );
        }
        let mut unit = writer.unit;
        unit.line_program = writer.lines.finish(&self.context.options);
        *dwarf.units.get_mut(id) = unit;
        indexed.extend(entries.map(|entries| IndexedUnit::new(self.position, id, entries)));
        public.extend(self.public_unit(id, dwarf));
    }

    /// Adds the skeleton to the object, and returns the contents of the `.dwo` file.
    fn build_split(
        &self,
        split: &Split,
        entities: &mut EntityEntries,
        in_object: &mut Units,
    ) -> Units {
        let mut split_off = Units::new();
        let Units {
            dwarf,
            macros,
            indexed,
            public,
        } = &mut split_off;
        let object = &mut in_object.dwarf;
        let mut writer = self.writer(entities, &mut dwarf.strings, &mut object.line_strings);
        writer.link_halves(split);
        writer.name_unit(self.entity, &self.file);
        self.add_contents(&mut writer);
        if let Some(directives) = self.macros() {
            macros.add(
                self.context,
                directives,
                &mut writer.unit,
                &mut writer.lines,
                None,
            );
            dwarf.line_programs.push(writer.lines.files_only());
        }
        let entries = self
            .is_indexed()
            .then(|| writer.indexed_entries(Some(&mut object.strings)));
        let id = dwarf.units.add(writer.begin_skeleton(&mut object.strings));
        indexed.extend(entries.map(|entries| IndexedUnit::new(self.position, id, entries)));

        writer.describe_skeleton(split, &self.file, self.code, &self.abstract_functions);
        let mut skeleton = writer.unit;
        skeleton.line_program = writer.lines.finish(&self.context.options);
        object.units.add(skeleton);
        public.extend(self.public_unit(id, dwarf));
        split_off
    }

    fn writer<'w>(
        &'w self,
        entities: &'w mut EntityEntries,
        strings: &'w mut StringTable,
        line_strings: &'w mut LineStringTable,
    ) -> UnitWriter<'w> {
        let source = &self.context.module.source;
        let encoding = self.context.encoding();
        UnitWriter {
            context: self.context,
            source,
            catalog: self.catalog,
            unit: Unit::new(encoding, LineProgram::none()),
            referable_id: None,
            lines: LineTable::new(source, &self.file, encoding, line_strings),
            strings,
            is_lines_only: source.entities[self.entity].has(Attr::LinesOnly),
            entities,
            filler_type: None,
        }
    }

    /// Adds the rows of the line table, and all entries below the root.
    fn add_contents(&self, writer: &mut UnitWriter) {
        let code = self.code;
        // Expressions name these entries before we know which of them are needed.
        let is_typed = self.context.has_typed_operations(code);
        let mut base_types = BaseTypes {
            entries: is_typed.then(|| PerBaseType::from_fn(|_| writer.unit.reserve())),
            is_used: PerBaseType::from_fn(|_| false),
        };
        writer.refer_to_members(self.entity);
        writer.add_line_sequences(code);
        let entries = writer.add_functions(code, &self.abstract_functions, &mut base_types);
        // A call may refer to any of the functions.
        let callees = writer.add_all_calls(&code.functions, &entries, &mut base_types);
        writer.add_base_types(&base_types);
        writer.attach_referred();
        // These two read or change entries, so they wait until all entries are in the tree.
        writer.name_declared_callees(callees);
        writer.mark_inline(&self.abstract_functions);
        if self.is_indexed() {
            writer.repeat_linkage_names(&self.abstract_functions);
        }
    }

    fn public_unit(&self, id: UnitId, dwarf: &Dwarf) -> Option<PublicUnit> {
        let is_wanted = self.context.has_gnu_pubnames();
        is_wanted.then(|| PublicUnit::new(self.position, id, dwarf))
    }

    fn is_indexed(&self) -> bool {
        let unit = &self.context.module.source.entities[self.entity];
        self.context.options.indexes(unit)
    }

    /// Macros name their files in a line table of our own.
    fn macros(&self) -> Option<&Macros> {
        let macros = self.context.module.source.macros.get(&self.entity);
        macros.filter(|_| self.context.capabilities.has_code_offsets)
    }
}

/// The file that a unit was compiled from. If it names none, the module's name has to do.
fn main_file(context: &Context, unit: EntityId) -> File {
    let source = &context.module.source;
    match source.entities[unit].file() {
        Some(file) => source.files[file].clone(),
        None => File {
            name: context.module.name.clone(),
            ..File::default()
        },
    }
}

/// The source functions that need an abstract entry, because they are inlined or compiled twice.
fn abstract_functions(source: &Source, code: &UnitCode) -> FxHashSet<EntityId> {
    let mut compiled = FxHashSet::with_capacity_and_hasher(code.functions.len(), FxBuildHasher);
    let mut functions = FxHashSet::default();
    for function in &code.functions {
        let is_first_copy = compiled.insert(function.entity);
        if !is_first_copy {
            functions.insert(function.entity);
        }
        for scope in function.debug.scopes.list.values() {
            let entity = scope.instance.entity;
            if scope.instance.inlined_at.is_some() && source.entities[entity].tag == Tag::Function {
                functions.insert(entity);
            }
        }
    }
    functions
}

impl UnitWriter<'_> {
    /// Sets those attributes of the root that say what the unit is.
    fn name_unit(&mut self, entity: EntityId, file: &File) {
        let root = self.unit.root();
        self.set_attributes(entity, root);
        if !file.name.is_empty() {
            self.set_text(root, DW_AT_name, &file.name);
        }
    }

    /// Sets those that say where it was compiled, where its code is, and which tables name it.
    pub(super) fn place_unit(&mut self, file: &File, runs: &[CodeRun]) {
        let root = self.unit.root();
        if !file.directory.is_empty() {
            self.set_text(root, DW_AT_comp_dir, &file.directory);
        }
        if self.context.capabilities.has_code_offsets {
            self.set_unit_ranges(runs);
        }
        if self.context.has_gnu_pubnames() {
            self.set_flag(root, gimli::DW_AT_GNU_pubnames);
        }
    }

    /// The unit's members, such as its globals, are described even if no code uses them.
    fn refer_to_members(&mut self, entity: EntityId) {
        if !self.is_lines_only {
            for &member in &self.source.entities[entity].members {
                self.refer(member);
            }
        }
    }

    /// The unit's `DW_AT_low_pc` is also the base address that `ListBase::Unit` relies on.
    fn set_unit_ranges(&mut self, runs: &[CodeRun]) {
        let root = self.unit.root();
        match runs {
            [] => {}
            [only] => {
                self.set_address(root, DW_AT_low_pc, site_address(only.start));
                self.set_number(root, DW_AT_high_pc, only.size);
            }
            _ => {
                let ranges = runs.iter().map(|run| Range::StartLength {
                    begin: site_address(run.start),
                    length: run.size,
                });
                self.set_address(root, DW_AT_low_pc, Address::Constant(0));
                self.set_range_list(root, RangeList(ranges.collect()));
            }
        }
    }

    /// Gives each run a sequence of the line table.
    fn add_line_sequences(&mut self, code: &UnitCode) {
        let module = self.context.module;
        let mut by_run: Vec<&UnitFunction> = code.functions.iter().collect();
        by_run.sort_by_key(|function| function.run);
        let rows_of = |function: &&UnitFunction| line_rows(module, function.input);
        // The stable sort has kept address order within a run.
        parallel::pipeline(&by_run, rows_of, |index, rows| {
            let function = by_run[index];
            let run = &code.runs[function.run];
            if index == 0 || by_run[index - 1].run != function.run {
                self.lines.begin_sequence(run.start);
            }
            let distance = function.start.offset - run.start.offset;
            self.lines.add_rows(distance, &rows);
            let next = by_run.get(index + 1);
            if next.is_none_or(|next| next.run != function.run) {
                self.lines.end_sequence(run.size);
            }
        });
    }

    /// Adds those of the reserved entries that some expression names.
    fn add_base_types(&mut self, base_types: &BaseTypes) {
        for ty in BaseType::ALL {
            if let Some(reserved) = base_types.entries
                && base_types.is_used[ty]
            {
                self.add_base_type(ty, reserved[ty]);
            }
        }
    }

    fn add_base_type(&mut self, ty: BaseType, entry: UnitEntryId) {
        let (name, encoding, size) = match ty {
            BaseType::Unsigned => ("__uint64", gimli::DW_ATE_unsigned, 8_u8),
            BaseType::Signed => ("__int64", gimli::DW_ATE_signed, 8),
            BaseType::Single => ("__float32", gimli::DW_ATE_float, 4),
            BaseType::Double => ("__float64", gimli::DW_ATE_float, 8),
        };
        let root = self.unit.root();
        self.unit.add_reserved(entry, root, gimli::DW_TAG_base_type);
        self.set_text(entry, DW_AT_name, name);
        let encoding = AttributeValue::Encoding(encoding);
        self.set(entry, gimli::DW_AT_encoding, encoding);
        self.set_number(entry, gimli::DW_AT_byte_size, size);
    }

    /// Adds all functions but for their calls, and returns their entries.
    fn add_functions(
        &mut self,
        code: &UnitCode,
        abstract_functions: &FxHashSet<EntityId>,
        base_types: &mut BaseTypes,
    ) -> Vec<UnitEntryId> {
        let context = self.context;
        let type_entries = base_types.entries;
        let with_pointees = |function| (function, self.reserve_pointees(function));
        let functions: Vec<_> = code.functions.iter().map(with_pointees).collect();
        let locate = |(function, pointees): &(&UnitFunction, PointeeEntries)| {
            let list_base = code.location_base(function, context);
            FunctionLocations::new(context, function, list_base, type_entries, pointees)
        };
        let mut entries = Vec::with_capacity(code.functions.len());
        parallel::pipeline(&functions, locate, |index, locations| {
            let function = &code.functions[index];
            base_types.mark_used(locations.used_base_types);
            let list_base = code.list_base(function, context);
            let has_origin = abstract_functions.contains(&function.entity);
            let entry = self.add_function(function, list_base, has_origin, locations.attributes);
            self.add_pointees(locations.pointees, entry);
            entries.push(entry);
        });
        if let Some(filler) = self.filler_type {
            self.add_base_type(BaseType::Unsigned, filler);
        }
        entries
    }

    /// Sets `DW_AT_inline`, which tells a debugger that an entry is abstract. These functions are
    /// all in the tree already, so the order of the hash set cannot reach the output.
    pub(super) fn mark_inline(&mut self, abstract_functions: &FxHashSet<EntityId>) {
        for &function in abstract_functions {
            let entry = self.refer(function);
            let inlined = AttributeValue::Inline(gimli::DW_INL_inlined);
            self.set(entry, gimli::DW_AT_inline, inlined);
        }
    }
}
