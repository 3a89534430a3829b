//! The PTX container: text that NVIDIA's assembler, ptxas, turns into an object.
//!
//! Only ptxas knows addresses. So each function is a section of its own, and an offset in it
//! becomes a label. ptxas also writes the unwind tables, and the line table from our directives.
//!
//! `code`, `data` and `sections` print the functions, the variables and the debug sections.
//!
//! Invariant: no text of the input reaches the output as it is. `names` mangles the names and
//! escapes the paths.

mod capabilities;
mod code;
mod data;
mod names;
mod sections;

use ir_core::source::Source;
use ir_core::target::nvptx::Ptx;
use ir_core::{Error, Module, RelocationTarget, finished};

pub(crate) use self::capabilities::CAPABILITIES;
pub use self::code::{LineDirective, assembler_file_number};
use self::code::{Signatures, print_body};
use self::names::{linkage, quoted};
use crate::layout::{Definition, Function, Layout, PlacedFunction};
use crate::section::{Anchor, Section, SectionKind, Site};

/// Gives each function and variable a section, which stays empty because it is printed from the
/// module. The section of function `n` has the index `n`.
pub(crate) fn lay_out(module: &Module, functions: &[Function]) -> Layout {
    let mut layout = Layout::empty(module);
    // Whatever is referred to counts as imported, until it is defined below.
    let in_code = functions.iter().flat_map(|it| &it.code.code.relocations);
    let in_data = module.data.iter().flat_map(|data| &data.relocations);
    for relocation in in_code.chain(in_data) {
        if let RelocationTarget::Symbol(symbol) = relocation.target {
            layout.symbols[symbol] = Definition::Imported;
        }
    }
    let mut define = |symbol, kind, size| {
        let section = layout.sections.push(Section::new(kind, Vec::new()));
        let site = Site::start_of(section);
        layout.symbols[symbol] = Definition::Placed { site, size };
        site
    };
    for &Function { code, .. } in functions {
        let start = define(code.header.symbol, SectionKind::Text, code.size().into());
        let mut placed = PlacedFunction::at(start);
        if code.frame.stack_depth > 0 {
            placed.named_frame = Some(Anchor::NamedFrame(start.section));
        }
        layout.functions.push(placed);
    }
    for data in &module.data {
        define(data.symbol, SectionKind::Data, data.size);
    }
    layout
}

/// `lines` has the directives of each function, if there is to be a line table.
pub(crate) fn write(
    module: &Module,
    options: &Ptx,
    functions: &[&finished::Function],
    layout: &Layout,
    lines: Option<&[Vec<LineDirective>]>,
) -> Result<Vec<u8>, Error> {
    // The debug sections come last, but they decide which labels the functions need.
    let debug = sections::print(module, functions, layout);

    let mut text = header(options, !debug.text.is_empty())?;
    if lines.is_some() {
        print_files(&module.source, &mut text);
    }
    let signatures = Signatures::collect(module, functions)?;
    signatures.print_declarations(module, layout, &mut text)?;
    data::print(module, layout, &mut text)?;
    for (index, function) in functions.iter().enumerate() {
        let symbol = function.header.symbol;
        let linkage = linkage(module, layout, symbol);
        let signature = signatures.get(symbol).unwrap_or_default();
        text += &format!("\n{linkage}{signature}\n");
        let lines = lines.map_or(&[][..], |lines| &lines[index]);
        let labels = &debug.labels[index];
        print_body(module, function, index, lines, labels, &mut text);
    }
    text += &debug.text;
    Ok(text.into_bytes())
}

/// The directives with which every PTX module begins.
fn header(options: &Ptx, has_debug_sections: bool) -> Result<String, Error> {
    let version = options.version()?;
    let cpu = &options.cpu;
    // This option keeps ptxas from optimising, which a line table alone does not need.
    let debug = if has_debug_sections { ", debug" } else { "" };
    Ok(format!(
        ".version {version}\n.target {cpu}{debug}\n.address_size 64\n\n"
    ))
}

/// Numbers the source's files for the `.loc` directives.
fn print_files(source: &Source, text: &mut String) {
    for (id, file) in &source.files {
        let path = file.path();
        *text += &format!(".file {} {}\n", assembler_file_number(id), quoted(&path));
    }
}
