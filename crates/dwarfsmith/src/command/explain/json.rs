//! The explanation as JSON, for tools. `docs/command.md` describes the format.

use serde_json::{Value, json};
use value_tracking::{Gap, MemoryGap};

use super::table::{Cell, Column, Explanation, Instruction, keyword, memory_keyword};

pub(in crate::command) fn to_json(explanation: &Explanation) -> String {
    let rows = &explanation.instructions;
    let instructions: Vec<_> = rows.iter().map(instruction).collect();
    let columns = explanation.columns.iter();
    let variables: Vec<_> = columns.map(|column| variable(column, rows)).collect();
    let document = json!({
        "function": explanation.function,
        "instructions": instructions,
        "variables": variables,
    });
    format!("{document:#}\n")
}

fn instruction(instruction: &Instruction) -> Value {
    let source = instruction.source.as_ref();
    json!({
        "offset": instruction.code.start,
        "text": instruction.text,
        "file": source.map(|source| source.path.to_string_lossy()),
        "line": source.map(|source| source.line),
    })
}

/// A variable, with one range for each run of equal cells.
fn variable(column: &Column, instructions: &[Instruction]) -> Value {
    let mut ranges = Vec::new();
    let mut first = 0;
    for run in column.cells.chunk_by(|a, b| a == b) {
        let last = first + run.len() - 1;
        let start = instructions[first].code.start;
        let end = instructions[last].code.end;
        ranges.extend(range(&run[0], start, end));
        first = last + 1;
    }
    json!({
        "name": column.name,
        "line": column.line,
        "inlined_from": column.inlined_from,
        "ranges": ranges,
    })
}

fn range(cell: &Cell, start: u32, end: u32) -> Option<Value> {
    match *cell {
        Cell::OutOfScope => None,
        Cell::At(ref location) => Some(json!({ "start": start, "end": end, "location": location })),
        Cell::Missing(gap, memory) => {
            let by = match gap {
                Gap::Overwritten(offset) => offset,
                Gap::Unset
                | Gap::Lost
                | Gap::Withheld(_)
                | Gap::NotComputed
                | Gap::Paths
                | Gap::Limit => None,
            };
            let mut range =
                json!({ "start": start, "end": end, "missing": keyword(gap), "by": by });
            if let Some(memory) = memory {
                range["memory"] = json!(memory_keyword(memory));
            }
            if let Some(MemoryGap::Changed(by)) = memory {
                range["changed_by"] = json!(by);
            }
            Some(range)
        }
    }
}
