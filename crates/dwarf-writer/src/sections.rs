//! Makes the `.debug_*` sections: each unit in turn, and then their strings and address ranges.

use ir_core::source::{Attr, Source};
use ir_core::{Error, Module};
use object_writer::{Capabilities, DebugSection, Layout, Section, SectionKind};

use crate::aranges;
use crate::code_ranges::UnitCode;
use crate::context::Context;
use crate::entries::{self, Catalog, Output};
use crate::input::Function;

/// The debug sections for `functions`, which are where `layout` says.
pub(crate) fn debug_sections(
    module: &Module,
    functions: &[Function],
    layout: &Layout,
    requested_version: u16,
) -> Result<Vec<Section>, Error> {
    let source = &module.source;
    let capabilities = Capabilities::of(&module.target.container).debug;
    let assembler_makes_lines = !capabilities.has_code_offsets;
    // The line directives then say all that is wanted.
    if assembler_makes_lines && has_only_lines(source) {
        return Ok(Vec::new());
    }
    let version = match capabilities.required_version {
        Some(version) => version,
        None => check_version(requested_version)?,
    };
    let context = Context {
        module,
        layout,
        version,
        capabilities,
    };

    let catalog = Catalog::new(source);
    let units = UnitCode::of_each_unit(source, functions, layout.functions());
    let mut output = Output::new();
    for (&entity, code) in source.units.iter().zip(&units) {
        entries::add_unit(&context, &catalog, entity, code, &mut output).map_err(write_error)?;
    }
    let mut sections = finish(output).map_err(write_error)?;

    if assembler_makes_lines {
        sections.retain(|section| section.kind != SectionKind::Debug(DebugSection::Line));
    }
    let is_info = |section: &&Section| section.kind == SectionKind::Debug(DebugSection::Info);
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

/// Checks the version that a user asked for. A container may require an older one, as PTX does 2.
fn check_version(version: u16) -> Result<u16, Error> {
    match version {
        4 | 5 => Ok(version),
        _ => Err(Error::new(format!(
            "DWARF version {version} is not supported: we write 4 and 5"
        ))),
    }
}

fn write_error(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot write debug information: {cause}"))
}

/// Writes the tables of strings, and returns the sections that are not empty.
fn finish(output: Output) -> gimli::write::Result<Vec<Section>> {
    let mut recorders = output.sections;
    output.line_strings.write(&mut recorders.debug_line_str)?;
    output.strings.write(&mut recorders.debug_str)?;
    let mut sections = Vec::new();
    recorders.for_each_mut(|id, recorder| {
        sections.extend(recorder.take(id));
        gimli::write::Result::Ok(())
    })?;
    Ok(sections)
}
