//! The line table (DWARF 5, section 6.2), which maps addresses to positions in the source.
//!
//! A *row* gives the position of the code from its address up to the next row. Some rows are
//! *statements*, where a debugger stops when it steps or breaks on a line.
//!
//! `steps` has the view of a function that the others share. `statements` chooses the steps that
//! begin a statement, and `rows` makes one function's rows. `table` adds those to a unit's line
//! program, unless the container's assembler is to get them as [`directives`].

mod rows;
mod statements;
mod steps;
mod table;

use ir_core::Module;
use object_writer::LineDirective;

pub(crate) use self::rows::{Row, line_rows};
pub(crate) use self::statements::is_source_call;
pub(crate) use self::table::{FileNumbers, LineTable};
use crate::input::Function;

/// A function's rows for an assembler, which has no use for those that name no file.
pub(crate) fn directives(module: &Module, function: &Function) -> Vec<LineDirective> {
    let directive = |row: Row| {
        Some(LineDirective {
            offset: row.offset,
            file: row.line.file?,
            line: row.line.number,
            column: row.column,
        })
    };
    let rows = line_rows(module, function);
    rows.into_iter().filter_map(directive).collect()
}
