//! Makes one function's rows of the line table.
//!
//! An instruction gets a row if it begins a statement, if its position differs from the previous
//! row's, or if a jump from another line lands on it.

use ir_core::Module;
use ir_core::finished::{Effect, Stop, StopCursor};
use ir_core::source::{Attr, Entity};
use object_writer::Capabilities;

use super::statements::find_statements;
use super::steps::{Line, Steps};
use crate::input::Function;

/// The position of the code from one offset up to the next row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    /// Where the row begins in the function's code.
    pub offset: u32,
    pub line: Line,
    pub column: u32,
    pub discriminator: u32,
    pub is_statement: bool,
    pub is_prologue_end: bool,
}

impl Row {
    fn of_stop(stop: &Stop) -> Self {
        Self {
            offset: stop.code.start,
            line: Line::of(&stop.position),
            column: stop.position.column,
            discriminator: stop.position.discriminator,
            is_statement: true,
            is_prologue_end: false,
        }
    }

    /// Code that belongs to no line looks the same to a debugger in any file.
    fn has_position_of(&self, other: &Row) -> bool {
        if self.line.number == 0 {
            other.line.number == 0
        } else {
            self.line == other.line
                && self.column == other.column
                && self.discriminator == other.discriminator
        }
    }
}

/// The rows in the order of their offsets. A function without debug information has none.
pub(crate) fn line_rows(module: &Module, function: &Function) -> Vec<Row> {
    let source = &module.source;
    let (Some(debug), Some(entity)) = (&function.debug, function.code.header.entity) else {
        return Vec::new();
    };
    let opening_line = opening_line(&source.entities[entity]);
    let steps = Steps::new(source, &function.code, opening_line);
    let stops = &debug.scopes.stops;
    let is_statement = find_statements(&steps, stops);
    let prologue_end = steps.prologue_end(&is_statement);
    let mut cursor = StopCursor::new(stops);
    let mut sharing = stops.iter().filter(|stop| stop.code.is_empty()).peekable();
    // A Wasm statement begins at a `nop`, and wasmtime drops a row that it makes no code for. So
    // the statement's row goes on for as long as its line does.
    let has_whole_line_rows = Capabilities::of(&module.target.container)
        .debug
        .drops_empty_rows
        && function.code.effects.contains(&Effect::Statement);

    let mut previous = Row {
        offset: 0,
        line: opening_line,
        column: 0,
        discriminator: 0,
        is_statement: opening_line.number != 0,
        is_prologue_end: prologue_end.is_none(),
    };
    let mut rows = Vec::with_capacity(function.code.steps.len() + 1);
    rows.push(previous);
    for block in function.code.blocks.keys() {
        let mut is_first = true;
        for (index, step) in steps.instructions(block) {
            // A debugger shows the last row at an address, and breaks on any.
            while let Some(stop) = sharing.next_if(|stop| stop.code.start == step.code.start) {
                rows.push(Row::of_stop(stop));
            }
            // This is the step's own position, or else that of whatever ran before it.
            let own = debug.scopes.positions[index].map(|id| &source.positions[id]);
            let stop = cursor.covering(step.code.start);
            let position = stop.map(|stop| &stop.position).or(own);
            let line = position.map_or(opening_line, Line::of);
            let on_line = position.filter(|_| line.number != 0);
            let is_prologue_end = prologue_end == Some(index);
            let row = Row {
                offset: step.code.start,
                line,
                column: on_line.map_or(0, |position| position.column),
                discriminator: on_line.map_or(0, |position| position.discriminator),
                is_statement: is_statement[index] || is_prologue_end,
                is_prologue_end,
            };
            // If gdb lands in the middle of a row, it takes the row's line as already begun, and
            // would step over that line's statement.
            let is_landed_on =
                is_first && line.number != 0 && steps.is_reached_from_other_line(block, line);
            let continues_row =
                row.has_position_of(&previous) || (has_whole_line_rows && line == previous.line);
            if row.is_statement || is_landed_on || !continues_row {
                rows.push(row);
                previous = row;
            }
            is_first = false;
        }
    }
    rows
}

/// The line on which a function's body opens, or else that of its declaration.
fn opening_line(function: &Entity) -> Line {
    let body_line = function.unsigned(Attr::BodyLine);
    let number = body_line.or(function.unsigned(Attr::Line));
    Line {
        file: function.file(),
        number: number.unwrap_or(0) as u32,
    }
}
