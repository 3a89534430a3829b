//! The explanation for tools. docs/command.md describes it.

use serde_json::{Value, json};

use super::{Cell, Explanation, Gap, Instruction, Lane};

pub(in crate::command) fn to_json(
    Explanation {
        function,
        instructions,
        lanes,
    }: &Explanation,
) -> String {
    let instruction = |Instruction { code, text, source }: &Instruction| {
        let (file, line) = source
            .as_ref()
            .map(|(path, line)| (path.to_string_lossy(), line))
            .unzip();
        json!({ "offset": code.start, "text": text, "file": file, "line": line })
    };
    let variable = |Lane {
                        name,
                        line,
                        inlined_from,
                        cells,
                    }: &Lane| {
        let cells: Vec<_> = instructions.iter().zip(cells).collect();
        let ranges: Vec<_> = cells
            .chunk_by(|a, b| a.1 == b.1)
            .filter_map(range)
            .collect();
        json!({ "name": name, "line": line, "inlined_from": inlined_from, "ranges": ranges })
    };
    let (instructions, variables): (Vec<_>, Vec<_>) = (
        instructions.iter().map(instruction).collect(),
        lanes.iter().map(variable).collect(),
    );
    format!(
        "{:#}\n",
        json!({ "function": function, "instructions": instructions, "variables": variables })
    )
}

fn range(run: &[(&Instruction, &Cell)]) -> Option<Value> {
    let (start, end) = (run.first()?.0.code.start, run.last()?.0.code.end);
    match run[0].1 {
        Cell::OutOfScope => None,
        Cell::At(location) => Some(json!({ "start": start, "end": end, "location": location })),
        Cell::Missing(gap) => {
            let by = if let Gap::Overwritten(by) = gap {
                *by
            } else {
                None
            };
            Some(json!({ "start": start, "end": end, "missing": gap.wording().0, "by": by }))
        }
    }
}
