//! Builds one compilation unit: its functions in parallel, and then its entries in order.

use gimli::Encoding;
use gimli::write::{
    Address, AttributeValue, Dwarf, LineProgram, Range, RangeList, Unit, UnitEntryId,
};
use ir_core::Linkage;
use ir_core::source::{Attr, EntityId, File, Source, Tag};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Context;
use super::calls::Origins;
use super::code::{Run, UnitCode};
use super::entities::UnitWriter;
use super::expression::BaseType;
use super::function::Prepared;
use super::lines::LineTable;

pub(super) fn build(context: &Context, id: EntityId, code: &UnitCode, dwarf: &mut Dwarf) -> Unit {
    let (source, entity) = (&context.module.source, &context.module.source.entities[id]);
    let dialect = context.dialect;
    let address_size = context.module.target.address_type().bytes() as u8;
    let encoding = Encoding {
        address_size,
        format: gimli::Format::Dwarf32,
        version: dialect.version,
    };
    let mut unit = Unit::new(encoding, LineProgram::none());
    let types = dialect
        .has_typed_operations
        .then(|| BaseType::ALL.map(|_| unit.reserve()));
    let prepare = |member| Prepared::new(context, member, code.base_of(member, dialect), types);
    let mut prepared: Vec<_> = code.members.par_iter().map(prepare).collect();

    let unnamed = File {
        name: context.module.name.clone(),
        directory: String::new(),
        md5: None,
    };
    let file = entity.file().map_or(&unnamed, |file| &source.files[file]);
    let lines = LineTable::new(source, file, encoding, &mut dwarf.line_strings);
    let mut writer = UnitWriter::new(
        context,
        unit,
        lines,
        &mut dwarf.strings,
        entity.has(Attr::LinesOnly),
    );
    writer.describe_unit(id, file, &code.runs);
    writer.add_lines(code, &prepared);
    for (index, entry) in types.into_iter().flatten().enumerate() {
        if prepared.iter().any(|function| function.used_types[index]) {
            writer.add_base_type(BaseType::ALL[index], entry);
        }
    }

    let abstract_functions = abstract_functions(source, code);
    let (mut origins, mut entries) = (Origins::default(), Vec::new());
    for (member, prepared) in code.members.iter().zip(&mut prepared) {
        let (is_abstract, whereabouts) = (
            abstract_functions.contains(&member.entity),
            std::mem::take(&mut prepared.whereabouts),
        );
        let entry = writer.add_function(
            member,
            code.base_of(member, dialect),
            is_abstract,
            whereabouts,
        );
        let symbol = member.function.code.header.symbol;
        // Calls may reach another unit's copy, which a debugger can find only by name.
        if context.module.symbols[symbol].linkage != Linkage::Weak {
            origins.insert(symbol, entry);
        }
        entries.push(entry);
    }
    for ((member, prepared), entry) in code.members.iter().zip(prepared).zip(entries) {
        if let Some(calls) = prepared.calls {
            writer.add_calls(entry, member, calls, &mut origins);
        }
    }
    writer.place_referred();
    writer.name_callees(origins);
    // Each is placed by now, so the order of this walk cannot show.
    for &function in &abstract_functions {
        let entry = writer.refer(function);
        writer.set(
            entry,
            gimli::DW_AT_inline,
            AttributeValue::Inline(gimli::DW_INL_inlined),
        );
    }
    let UnitWriter {
        mut unit, lines, ..
    } = writer;
    unit.line_program = lines.finish();
    unit
}

/// The functions with more than their one piece of code: those that are inlined, or compiled twice.
fn abstract_functions(source: &Source, code: &UnitCode) -> FxHashSet<EntityId> {
    let mut compiled = FxHashSet::default();
    let repeated = code
        .members
        .iter()
        .map(|member| member.entity)
        .filter(|&entity| !compiled.insert(entity));
    let scopes = code
        .members
        .iter()
        .flat_map(|member| member.debug.scopes.list.values());
    let inlined = scopes
        .filter(|scope| scope.instance.inlined_at.is_some())
        .map(|scope| scope.instance.entity);
    inlined
        .filter(|&entity| source.entities[entity].tag == Tag::Function)
        .chain(repeated)
        .collect()
}

impl UnitWriter<'_> {
    fn describe_unit(&mut self, id: EntityId, file: &File, runs: &[Run]) {
        let root = self.unit.root();
        self.set_attributes(id, root);
        for (name, text) in [
            (gimli::DW_AT_name, &file.name),
            (gimli::DW_AT_comp_dir, &file.directory),
        ] {
            if !text.is_empty() {
                let text = self.text(text);
                self.set(root, name, text);
            }
        }
        match runs {
            [] => {}
            _ if !self.context.dialect.has_addresses => {}
            [only] => {
                self.set(
                    root,
                    gimli::DW_AT_low_pc,
                    AttributeValue::Address(only.start.address()),
                );
                self.set(root, gimli::DW_AT_high_pc, AttributeValue::Udata(only.size));
            }
            _ => {
                let ranges = runs.iter().map(|run| Range::StartLength {
                    begin: run.start.address(),
                    length: run.size,
                });
                let list = self.unit.ranges.add(RangeList(ranges.collect()));
                self.set(
                    root,
                    gimli::DW_AT_low_pc,
                    AttributeValue::Address(Address::Constant(0)),
                );
                self.set(
                    root,
                    gimli::DW_AT_ranges,
                    AttributeValue::RangeListRef(list),
                );
            }
        }
        for &member in if self.is_lines_only {
            &[][..]
        } else {
            &self.source.entities[id].members
        } {
            self.refer(member);
        }
    }

    fn add_lines(&mut self, code: &UnitCode, prepared: &[Prepared]) {
        let mut functions: Vec<_> = code.members.iter().zip(prepared).collect();
        functions.sort_by_key(|(member, _)| member.run);
        for (run, functions) in code
            .runs
            .iter()
            .zip(functions.chunk_by(|a, b| a.0.run == b.0.run))
        {
            self.lines.add_sequence(
                run,
                functions
                    .iter()
                    .map(|(member, prepared)| (member.site, &prepared.rows[..])),
            );
        }
    }

    fn add_base_type(&mut self, ty: BaseType, entry: UnitEntryId) {
        let (name, encoding, size) = match ty {
            BaseType::Unsigned => ("__uint64", gimli::DW_ATE_unsigned, 8),
            BaseType::Signed => ("__int64", gimli::DW_ATE_signed, 8),
            BaseType::Single => ("__float32", gimli::DW_ATE_float, 4),
            BaseType::Double => ("__float64", gimli::DW_ATE_float, 8),
        };
        self.unit
            .add_reserved(entry, self.unit.root(), gimli::DW_TAG_base_type);
        let name = self.text(name);
        self.set(entry, gimli::DW_AT_name, name);
        self.set(
            entry,
            gimli::DW_AT_encoding,
            AttributeValue::Encoding(encoding),
        );
        self.set(entry, gimli::DW_AT_byte_size, AttributeValue::Udata(size));
    }
}
