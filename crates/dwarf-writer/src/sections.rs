//! Makes the `.debug_*` sections: builds each unit, and has gimli serialise them all.

use gimli::write::{Dwarf, Sections, Unit};
use ir_core::source::{Attr, Source};
use ir_core::{Error, Module};
use object_writer::{Capabilities, DebugSection, Layout, Section, SectionKind};

use crate::aranges;
use crate::code_ranges::UnitCode;
use crate::context::Context;
use crate::entries;
use crate::input::Function;
use crate::lines;
use crate::macros::MacroSection;
use crate::options::DwarfOptions;
use crate::recorder::Recorder;

/// The stack of the thread that serialises has this size, and more for each level of entries.
const BASE_STACK_SIZE: usize = 1 << 20;
const STACK_SIZE_PER_LEVEL: usize = 1 << 12;
/// Any thread's stack has room for this many levels.
const MAX_DEPTH_WITHOUT_THREAD: usize = 64;

/// The debug sections for `functions`, which are where `layout` says.
pub(crate) fn debug_sections(
    module: &Module,
    functions: &[Function],
    layout: &Layout,
    options: &DwarfOptions,
) -> Result<Vec<Section>, Error> {
    let source = &module.source;
    let capabilities = Capabilities::of(&module.target.container).debug;
    let assembler_makes_lines = !capabilities.has_code_offsets;
    // The line directives then say all that is wanted.
    if assembler_makes_lines && has_only_lines(source) {
        return Ok(Vec::new());
    }
    let context = Context {
        module,
        layout,
        options: options.within(&capabilities)?,
        capabilities,
    };
    if !assembler_makes_lines {
        lines::check_embedded_text(source, context.options.version)?;
    }

    let units = UnitCode::of_each_unit(source, functions, layout.functions());
    let mut macros = MacroSection::new();
    let dwarf = entries::build_units(&context, &units, &mut macros);
    let mut sections = serialise(dwarf)?;

    if assembler_makes_lines {
        sections.retain(|section| section.kind != SectionKind::Debug(DebugSection::Line));
    }
    let is_info = |section: &&Section| section.kind == SectionKind::Debug(DebugSection::Info);
    if let Some(info) = sections.iter().find(is_info) {
        sections.extend(macros.finish(info));
    }
    if capabilities.has_aranges
        && let Some(info) = sections.iter().find(is_info)
    {
        let aranges = aranges::section(&units, &info.bytes, context.address_size());
        sections.extend(aranges.map_err(write_error)?);
    }
    Ok(sections)
}

/// Whether no unit wants more than a line table, as with `-gline-tables-only`.
fn has_only_lines(source: &Source) -> bool {
    let mut units = source.units.iter();
    units.all(|&unit| source.entities[unit].has(Attr::LinesOnly))
}

fn write_error(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot write debug information: {cause}"))
}

/// Has gimli write all units. It recurses into nested entries, so if those are deep it runs on a
/// thread with enough stack. Otherwise it needs no thread, which a system may refuse.
fn serialise(mut dwarf: Dwarf) -> Result<Vec<Section>, Error> {
    let depths = dwarf.units.iter().map(|(_, unit)| depth_of(unit));
    let depth = depths.max().unwrap_or(0);
    let sections = if depth <= MAX_DEPTH_WITHOUT_THREAD {
        write_units(&mut dwarf)
    } else {
        let stack_size = BASE_STACK_SIZE + depth * STACK_SIZE_PER_LEVEL;
        with_stack(stack_size, || write_units(&mut dwarf))?
    };
    // Freeing all the entries takes a while, and nothing needs to wait for it.
    ir_core::parallel::drop_later(dwarf);
    sections.map_err(write_error)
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
fn write_units(dwarf: &mut Dwarf) -> gimli::write::Result<Vec<Section>> {
    let mut recorders = Sections::new(Recorder::new());
    dwarf.write(&mut recorders)?;
    let mut sections = Vec::new();
    recorders.for_each_mut(|id, recorder| {
        sections.extend(recorder.take(id));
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
