//! Internal: use it through `dwarfsmith`. Describes finished code in DWARF.
//!
//! The input is a module, for its source entities, and a [`Function`] for each function: its code,
//! and what the analyses found out about it. This crate makes no analysis of values. It decides
//! only how to say their results, and `gimli::write` encodes the bytes.
//!
//! # Terms
//!
//! - An *entry* is a debugging information entry (DIE), unless the text is about a list, a table or
//!   the expression stack. An *entity* is the thing of the source that an entry describes.
//! - The *container* is the format of the output: an ELF object, a Wasm object or PTX text.
//! - An *anchor* is what a relocation refers to, such as a symbol or the start of a section.
//! - The *CFA* (canonical frame address) is an address in the caller's frame that stays fixed
//!   throughout a call. The *frame base* is what `DW_OP_fbreg` counts from. It may be a register
//!   that the prologue sets, and so *holds* only in some of the code.
//! - A *named frame* is one that the container declares as a variable, as PTX does.
//!
//! # The way through
//!
//! [`write_object`] first has `object-writer` lay out the code and data. Every address is then a
//! *site*, which is a section and an offset. Then it adds the sections that describe that layout:
//!
//! | Module | From | To |
//! |---|---|---|
//! | `unwind` | Unwind rows and landing pads | `.eh_frame` or `.debug_frame`, and the exception tables |
//! | `code_ranges` | The layout | The functions of each unit, and the addresses that they cover |
//! | `lists` | Offsets in a function | The addresses in range lists and location lists |
//! | `stops` | Code that another optimiser has rearranged | The addresses at which its statements begin |
//! | `lines` | The positions of steps | Rows of the line table, and which of them are statements |
//! | `locations` | Each variable's ranges, and call sites | Constants, locations, location lists |
//! | `expression` | One value or set of pieces | One DWARF expression, for `locations` |
//! | `entries` | Source entities, scopes and the above | The tree of each unit's entries (DIEs) |
//! | `macros` | The directives of the preprocessor | `.debug_macro` |
//! | `forms` | Finished entries | Indices in place of addresses and strings, and their tables |
//! | `split` | The sections of one unit | Those of a `.dwo` file |
//! | `names` | The entries that have names | `.debug_names` |
//! | `sections` | All units | The `.debug_*` sections, with `aranges` as the last |
//!
//! Line rows and locations need only one function, so they are worked out in parallel. The entries
//! are then added on one thread, in a fixed order. `recorder` carries addresses through gimli, and
//! gets them back as relocations.
//!
//! `external` makes the same sections for code that a client stores: [`write_sections`] for the
//! client's own object. `image` makes them for code in memory.
//! `wasm` makes them for a Wasm module that a client has linked itself.
//!
//! # Invariants
//!
//! - A location gives the right bits wherever a debugger can evaluate it. What cannot be said
//!   correctly is left out, and the debugger shows it as optimised out.
//! - Nothing here asks which container or architecture it is writing for. It reads the target's
//!   description and the container's [`Capabilities`].
//! - The bytes do not depend on the number of threads.

mod aranges;
mod code_ranges;
mod context;
mod entries;
mod entry_offsets;
mod expression;
mod external;
mod forms;
mod image;
mod input;
mod lines;
mod lists;
mod locations;
mod macros;
mod names;
mod options;
mod recorder;
mod sections;
mod split;
mod stops;
mod text;
mod unwind;
mod wasm;

use ir_core::{Error, Module};
pub use object_writer::{Access, Compressor, Machine, Segment, SeparateSections};
use object_writer::{Capabilities, Object, Program, Section, SectionKind};

pub use crate::expression::{Expressions, can_encode, nameable_symbols};
pub use crate::external::{
    PlainRelocation, PlainSection, PlainTarget, ThreadLocals, write_sections,
};
pub use crate::image::{OFFSETS_SECTION, UNWIND_SECTION, write_image, write_program_image};
pub use crate::input::{Function, FunctionDebug};
pub use crate::options::{DwarfOptions, Split, can_split};
pub use crate::stops::choose_stops;
pub use crate::wasm::write_wasm_sections;

/// Writes a relocatable object with the module's data and with `functions`, which stand in for the
/// module's own. Without `dwarf` it has no debug information.
pub fn write_object(
    module: &Module,
    functions: &[Function],
    dwarf: Option<&DwarfOptions>,
    separate: SeparateSections,
) -> Result<Vec<u8>, Error> {
    let (mut object, split_sections) = describe_object(module, functions, dwarf, separate)?;
    for section in split_sections {
        object.add_section(section);
    }
    object.write()
}

/// Does the same, but returns the sections of split DWARF as a second file.
pub fn write_split_object(
    module: &Module,
    functions: &[Function],
    dwarf: Option<&DwarfOptions>,
    separate: SeparateSections,
) -> Result<(Vec<u8>, Vec<u8>), Error> {
    let (object, split_sections) = describe_object(module, functions, dwarf, separate)?;
    let dwo = object.write_companion(split_sections)?;
    Ok((object.write()?, dwo))
}

/// Returns the object with all that describes it, except the sections of a `.dwo` file.
fn describe_object<'a>(
    module: &'a Module,
    functions: &'a [Function],
    dwarf: Option<&DwarfOptions>,
    separate: SeparateSections,
) -> Result<(Object<'a>, Vec<Section>), Error> {
    let capabilities = Capabilities::of(&module.target.container);
    // The exception tables are laid out with the code, so that the unwind table can point to them.
    let mut object = Object::new(module, &with_all_tables(module, functions)?, separate)?;
    if let Some(section) = unwind::for_object(module, functions, object.layout(), dwarf.is_some())?
    {
        object.add_section(section);
    }

    let mut split_sections = Vec::new();
    if let Some(options) = dwarf {
        for mut section in sections::debug_sections(module, functions, object.layout(), options)? {
            expression::relocate_thread_locals(&mut section, module);
            match section.kind {
                SectionKind::SplitDebug => split_sections.push(section),
                _ => object.add_section(section),
            }
        }
        object.set_compressor(options.compressor);
        // Only the assembler knows the sizes of such instructions, so it makes the line table.
        if !capabilities.debug.has_code_offsets {
            let directives = |function| lines::directives(module, function);
            object.set_line_directives(functions.iter().map(directives).collect());
        }
    }
    Ok((object, split_sections))
}

/// Lays out the module's data and `functions`, with their exception tables, to be linked in memory.
pub fn lay_out<'a>(
    module: &'a Module,
    functions: &[Function],
    machine: Machine,
    page_size: u64,
    resolve: &mut dyn FnMut(&str) -> Option<u64>,
) -> Result<Program<'a>, Error> {
    let with_tables: Vec<_> = functions.iter().map(with_exception_table).collect();
    Program::new(module, &with_tables, machine, page_size, resolve)
}

fn with_exception_table(function: &Function) -> object_writer::Function<'_> {
    object_writer::Function {
        code: &function.code,
        exception_table: unwind::exception_table(&function.code),
        windows_entries: &[],
    }
}

/// The functions as an object needs them, which on Windows is with their unwind table's entries.
fn with_all_tables<'a>(
    module: &Module,
    functions: &'a [Function],
) -> Result<Vec<object_writer::Function<'a>>, Error> {
    let with_entries = |function: &'a Function| {
        let header = &function.code.header;
        let name = &module.symbols[header.symbol].name;
        let locate = |error: &Error| error.clone().in_function(name, header.text_offset);
        Ok(object_writer::Function {
            windows_entries: function.windows_entries.as_ref().map_err(locate)?,
            ..with_exception_table(function)
        })
    };
    functions.iter().map(with_entries).collect()
}
