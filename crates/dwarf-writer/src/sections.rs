//! Makes the `.debug_*` sections: builds each unit, and has gimli serialise them all.

use std::cmp::Reverse;

use gimli::write::{Dwarf, Unit};
use gimli::{Encoding, Format};
use ir_core::source::{Attr, Source};
use ir_core::{Error, Module};
use object_writer::{Capabilities, DebugSection, Layout, Section, SectionKind};

use crate::aranges;
use crate::code_ranges::UnitCode;
use crate::context::Context;
use crate::entries::{self, Units};
use crate::forms::{self, AddressTable, Destination, IndexWriter, ShortReferences};
use crate::input::Function;
use crate::names;
use crate::options::DwarfOptions;
use crate::split;

/// The stack of the thread that serialises has this size, and more for each level of entries.
const BASE_STACK_SIZE: usize = 1 << 20;
const STACK_SIZE_PER_LEVEL: usize = 1 << 12;
/// Any thread's stack has room for this many levels.
const MAX_DEPTH_WITHOUT_THREAD: usize = 64;

/// The debug sections for `functions`, which are where `layout` says. Those of a `.dwo` file come
/// last.
pub(crate) fn debug_sections(
    module: &Module,
    functions: &[Function],
    layout: &Layout,
    options: &DwarfOptions,
) -> Result<Vec<Section>, Error> {
    let source = &module.source;
    let capabilities = Capabilities::of(&module.target.container).debug;
    let options = options.for_module(module)?;
    let assembler_makes_lines = !capabilities.has_code_offsets;
    // The line directives then say all that is wanted.
    if assembler_makes_lines && has_only_lines(source) {
        return Ok(Vec::new());
    }
    let mut context = Context {
        module,
        layout,
        options,
        capabilities,
        addresses: None,
    };
    let encoding = context.encoding();

    let mut units = UnitCode::of_each_unit(source, functions, layout.functions());
    let split_index = context.options.split.as_ref().and_then(|_| largest(&units));
    if let Some(index) = split_index {
        units[index].is_split = true;
    }
    context.addresses = AddressTable::for_units(&context, &units);
    let (mut in_object, mut split_off) = entries::build_units(&context, &units);

    // The split unit adds to the table of addresses, which is written with the object's sections.
    let mut addresses = context.addresses.take();
    let mut split_sections = Vec::new();
    let mut dwo_id = None;
    if let (Some(units), Some(addresses)) = (&mut split_off, &mut addresses) {
        split_sections = write_split_unit(units, addresses, encoding)?;
        dwo_id = Some(split::finish_sections(
            &mut split_sections,
            module,
            encoding,
        )?);
    }
    let mut sections = match addresses {
        Some(addresses) => write_with_indices(&mut in_object, addresses, encoding)?,
        None if !capabilities.is_linked && encoding.version >= 5 => {
            write_with_empty_table(&mut in_object, encoding)?
        }
        None => serialise(&mut in_object, None, Destination::Object, encoding.format)?,
    };

    if assembler_makes_lines {
        sections.retain(|section| section.kind != SectionKind::Debug(DebugSection::Line));
    }
    let Some(info) = find(&mut sections, DebugSection::Info) else {
        return Ok(sections);
    };
    let unit_offsets = unit_offsets(&info.bytes, encoding.format);
    if let (Some(index), Some(id)) = (split_index, dwo_id) {
        split::finish_skeleton(&mut info.bytes[unit_offsets[index]..], id, encoding.format);
    }
    let info_size = info.bytes.len();
    let macros = in_object.macros.finish(info);
    sections.extend(macros);
    if capabilities.has_aranges {
        let aranges = aranges::section(&units, &unit_offsets, encoding);
        sections.extend(aranges.map_err(write_error)?);
    }
    // The tables of names are in the object, also for a unit that is split off.
    if let Some(units) = split_off {
        in_object.indexed.splice(..0, units.indexed);
        in_object.public.extend(units.public);
    }
    let names = names::section(&in_object.indexed, &unit_offsets, encoding.format);
    sections.extend(names.map_err(write_error)?);
    let tables =
        names::public_sections(&in_object.public, &unit_offsets, info_size, encoding.format);
    sections.extend(tables.map_err(write_error)?);
    sections.append(&mut split_sections);
    Ok(sections)
}

/// The index of the first unit that has the most code.
fn largest(units: &[UnitCode]) -> Option<usize> {
    (0..units.len()).min_by_key(|&index| Reverse(units[index].size()))
}

fn write_split_unit(
    units: &mut Units,
    addresses: &mut AddressTable,
    encoding: Encoding,
) -> Result<Vec<Section>, Error> {
    let destination = Destination::SplitFile;
    let strings = forms::index_attributes(&mut units.dwarf, destination, addresses);
    let string_offsets = forms::string_offsets(&strings, &units.dwarf.strings, encoding);
    let mut sections = serialise(units, Some(addresses), destination, encoding.format)?;
    sections.extend(string_offsets.map_err(write_error)?);
    sections.extend(units.macros.finish_split());
    Ok(sections)
}

/// Writes the object's units, and the table of addresses.
fn write_with_indices(
    units: &mut Units,
    mut addresses: AddressTable,
    encoding: Encoding,
) -> Result<Vec<Section>, Error> {
    let destination = Destination::Object;
    forms::index_attributes(&mut units.dwarf, destination, &mut addresses);
    forms::set_address_base(&mut units.dwarf, encoding);
    let mut sections = serialise(units, Some(&addresses), destination, encoding.format)?;
    sections.extend(addresses.section(encoding).map_err(write_error)?);
    Ok(sections)
}

/// dsymutil rewrites the lists of DWARF 5 with indices. It fills in a unit's `DW_AT_addr_base` for
/// those, but adds none if that is missing.
fn write_with_empty_table(units: &mut Units, encoding: Encoding) -> Result<Vec<Section>, Error> {
    forms::set_address_base(&mut units.dwarf, encoding);
    let mut sections = serialise(units, None, Destination::Object, encoding.format)?;
    if !sections.is_empty() {
        let table = AddressTable::default().section(encoding);
        sections.extend(table.map_err(write_error)?);
    }
    Ok(sections)
}

pub(crate) fn find(sections: &mut [Section], kind: DebugSection) -> Option<&mut Section> {
    let mut sections = sections.iter_mut();
    sections.find(|section| section.kind == SectionKind::Debug(kind))
}

/// Finds where each unit of a `.debug_info` begins, by following their lengths.
fn unit_offsets(info: &[u8], format: Format) -> Vec<usize> {
    let length_size = usize::from(format.word_size());
    let mut offsets = Vec::new();
    let mut next = 0;
    while next < info.len() {
        offsets.push(next);
        // In 64-bit DWARF a marker comes before the length.
        next += usize::from(format.initial_length_size());
        let mut length = [0; 8];
        length[..length_size].copy_from_slice(&info[next - length_size..next]);
        next += u64::from_le_bytes(length) as usize;
    }
    offsets
}

/// Whether no unit wants more than a line table, as with `-gline-tables-only`.
fn has_only_lines(source: &Source) -> bool {
    let mut units = source.units.iter();
    units.all(|&unit| source.entities[unit].has(Attr::LinesOnly))
}

pub(crate) fn write_error(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot write debug information: {cause}"))
}

/// Has gimli write all units. It recurses into nested entries, so if those are deep it runs on a
/// thread with enough stack. Otherwise it needs no thread, which a system may refuse.
fn serialise(
    units: &mut Units,
    addresses: Option<&AddressTable>,
    destination: Destination,
    format: Format,
) -> Result<Vec<Section>, Error> {
    let mut dwarf = std::mem::take(&mut units.dwarf);
    let depths = dwarf.units.iter().map(|(_, unit)| depth_of(unit));
    let depth = depths.max().unwrap_or(0);
    let sections = if depth <= MAX_DEPTH_WITHOUT_THREAD {
        write_units(&mut dwarf, addresses, destination)
    } else {
        let stack_size = BASE_STACK_SIZE + depth * STACK_SIZE_PER_LEVEL;
        with_stack(stack_size, || {
            write_units(&mut dwarf, addresses, destination)
        })?
    };
    let mut sections = sections.map_err(write_error)?;
    if let Some(abbreviations) = find(&mut sections, DebugSection::Abbrev) {
        forms::correct_abbreviations(&mut abbreviations.bytes, destination, format);
    }
    names::find_offsets(&mut dwarf, &mut units.indexed).map_err(write_error)?;
    for unit in &mut units.public {
        unit.find_offsets(&mut dwarf).map_err(write_error)?;
    }
    // Freeing all the entries takes a while, and nothing needs to wait for it.
    ir_core::parallel::drop_later(dwarf);
    Ok(sections)
}

fn with_stack<T: Send>(size: usize, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(size);
        let thread = builder.spawn_scoped(scope, work).map_err(write_error)?;
        Ok(thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Returns the sections that are not empty.
fn write_units(
    dwarf: &mut Dwarf,
    addresses: Option<&AddressTable>,
    destination: Destination,
) -> gimli::write::Result<Vec<Section>> {
    let mut writers = IndexWriter::for_each_section(addresses, destination);
    let references = ShortReferences::replace(dwarf, destination, &mut writers.debug_info.0);
    dwarf.write(&mut writers)?;
    references.resolve(dwarf, &mut writers.debug_info.0)?;
    let mut sections = Vec::new();
    writers.for_each_mut(|id, writer| {
        sections.extend(writer.recorder.take(id));
        gimli::write::Result::Ok(())
    })?;
    Ok(sections)
}

/// How deeply a unit's entries are nested. This walk must not recurse itself.
fn depth_of(unit: &Unit) -> usize {
    let mut path = vec![unit.get(unit.root()).children()];
    let mut depth = 0;
    while let Some(children) = path.last_mut() {
        if let Some(&child) = children.next() {
            path.push(unit.get(child).children());
            depth = depth.max(path.len());
        } else {
            path.pop();
        }
    }
    depth
}
