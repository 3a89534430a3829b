//! `dwarfsmith explain`: where each variable of a function is at each instruction, or why it is nowhere.

mod assembly;
mod drawing;
mod gaps;
mod json;
mod places;

use std::collections::BTreeSet;
use std::path::PathBuf;

use dwarf_writer::FunctionDebug;
use gaps::Gap;
use ir_core::source::{Attr, EntityId, Tag};
use ir_core::{Instance, Module, finished};

pub(super) use drawing::draw;
pub(super) use json::to_json;

use crate::{Error, ErrorKind, Options, pipeline};

pub(super) struct Explanation {
    function: String,
    instructions: Vec<Instruction>,
    lanes: Vec<Lane>,
}

struct Instruction {
    code: std::ops::Range<u32>,
    text: String,
    /// Its file and line.
    source: Option<(PathBuf, u32)>,
}

/// A variable.
struct Lane {
    name: String,
    line: u64,
    /// The function that it belongs to, if that was inlined.
    inlined_from: Option<String>,
    /// One for each instruction, as things stand before it runs.
    cells: Vec<Cell>,
}

#[derive(Clone, PartialEq)]
enum Cell {
    OutOfScope,
    At(String),
    Missing(Gap),
}

/// Explains the `wanted` variables, or all if none is named.
pub(super) fn explain(
    mut module: crate::Module,
    name: &str,
    wanted: &[String],
    options: &Options,
) -> Result<Explanation, Error> {
    let refuse = |message: String| Error::new(ErrorKind::Module, message);
    let symbol = find_function(&module.inner, name).map_err(refuse)?;
    // The others would only cost time, so they become declarations.
    for function in module
        .inner
        .functions
        .extract_if(.., |function| function.header().symbol != symbol)
    {
        module.inner.symbols[function.header().symbol].linkage = ir_core::Linkage::External;
    }
    let pipeline::Described {
        module, functions, ..
    } = pipeline::describe_with(module, options, |_| ())?;
    let [
        dwarf_writer::Function {
            code,
            debug: Some(debug),
            ..
        },
    ] = &functions[..]
    else {
        return Err(refuse(format!(
            "`{name}` has no debug information: compile it with -g"
        )));
    };
    let instruction = |(step, position): (&finished::Step, &Option<_>)| {
        let position = position
            .map(|position| module.source.positions[position])
            .filter(|position| position.line > 0);
        let source = position.map(|position| {
            let file = &module.source.files[position.file];
            (
                PathBuf::from(&file.directory).join(&file.name),
                position.line,
            )
        });
        Instruction {
            code: step.code.clone(),
            text: assembly::text(&module, code, step),
            source,
        }
    };
    let steps = code
        .steps
        .iter()
        .zip(&debug.scopes.positions)
        .filter(|(step, _)| !step.code.is_empty());
    let is_wanted = |variable: &Instance| {
        wanted.is_empty() || wanted.contains(&name_of(&module, variable.entity))
    };
    let definitions = gaps::Definitions::of(code);
    let lane = |variable| lane(&module, code, debug, &definitions, variable);
    let lanes: Vec<_> = variables(&module, debug)
        .into_iter()
        .filter(is_wanted)
        .filter_map(lane)
        .collect();
    if let Some(unknown) = wanted
        .iter()
        .find(|&name| lanes.iter().all(|lane| lane.name != *name))
    {
        return Err(refuse(format!(
            "no variable `{unknown}` is in scope anywhere in `{name}`"
        )));
    }
    Ok(Explanation {
        function: name.into(),
        instructions: steps.map(instruction).collect(),
        lanes,
    })
}

/// By its symbol, or else by its name in the source.
fn find_function(module: &Module, name: &str) -> Result<ir_core::SymbolId, String> {
    let headers = || module.functions.iter().map(ir_core::Function::header);
    if let Some(header) = headers().find(|header| module.symbols[header.symbol].name == name) {
        return Ok(header.symbol);
    }
    let is_named = |entity| name_of(module, entity) == name;
    let found: Vec<_> = headers()
        .filter(|header| header.entity.is_some_and(is_named))
        .map(|header| header.symbol)
        .collect();
    match found[..] {
        [only] => Ok(only),
        [] if module
            .source
            .entities
            .iter()
            .any(|(id, entity)| entity.tag == Tag::Function && is_named(id)) =>
        {
            Err(format!(
                "`{name}` has no code of its own here: if it was inlined, ask about its caller"
            ))
        }
        [] => Err(format!("there is no function `{name}`")),
        _ => {
            let symbols: Vec<_> = found
                .iter()
                .map(|&symbol| &module.symbols[symbol].name[..])
                .collect();
            Err(format!(
                "several functions are called `{name}`: name one of {}",
                symbols.join(", ")
            ))
        }
    }
}

fn name_of(module: &Module, entity: EntityId) -> String {
    module.source.entities[entity]
        .text(Attr::Name)
        .unwrap_or("?")
        .into()
}

/// The function's own come first, and those of each call in the order of the source.
fn variables(module: &Module, debug: &FunctionDebug) -> Vec<Instance> {
    let entities = &module.source.entities;
    let statics: BTreeSet<_> = module
        .source
        .globals
        .iter()
        .map(|global| global.variable)
        .collect();
    let members = debug.scopes.list.values().flat_map(|scope| {
        entities[scope.instance.entity]
            .members
            .iter()
            .map(|&entity| Instance {
                entity,
                ..scope.instance
            })
    });
    let is_local = |member: &Instance| {
        matches!(entities[member.entity].tag, Tag::Variable | Tag::Parameter)
            && !statics.contains(&member.entity)
    };
    let mut all: Vec<_> = members
        .filter(is_local)
        .chain(debug.locations.variables.iter().map(|bound| bound.variable))
        .collect();
    all.sort_by_key(|&Instance { entity, inlined_at }| {
        let argument = entities[entity]
            .unsigned(Attr::Argument)
            .unwrap_or(u64::MAX);
        (
            inlined_at,
            argument,
            entities[entity].unsigned(Attr::Line),
            entity,
        )
    });
    all.dedup();
    all
}

fn lane(
    module: &Module,
    code: &finished::Function,
    debug: &FunctionDebug,
    definitions: &gaps::Definitions,
    variable: Instance,
) -> Option<Lane> {
    let (source, locations) = (&module.source, &debug.locations);
    let scope = &debug.scopes.list[debug.scopes.declaring(variable, source)?].ranges;
    let ranges = locations
        .variables
        .iter()
        .find(|bound| bound.variable == variable)
        .map_or(&[][..], |bound| &bound.ranges);
    let cell = |step: &finished::Step| {
        let offset = step.code.start;
        let range = ranges.get(ranges.partition_point(|range| range.code.end <= offset));
        match range.filter(|range| range.code.start <= offset) {
            _ if step.code.is_empty() || !scope.iter().any(|code| code.contains(&offset)) => {
                Cell::OutOfScope
            }
            Some(range) => Cell::At(places::spell(
                module,
                code,
                &locations.expressions,
                &range.pieces,
            )),
            None => Cell::Missing(Gap::Lost),
        }
    };
    let mut cells: Vec<_> = code.steps.iter().map(cell).collect();
    gaps::find_reasons(code, definitions, variable, &mut cells);
    let cells = code
        .steps
        .iter()
        .zip(cells)
        .filter(|(step, _)| !step.code.is_empty())
        .map(|(_, cell)| cell)
        .collect();
    let mut owners = std::iter::successors(Some(variable.entity), |&entity| {
        source.entities[entity].parent
    });
    let function = owners
        .find(|&owner| source.entities[owner].tag == Tag::Function)
        .filter(|_| variable.inlined_at.is_some());
    Some(Lane {
        name: name_of(module, variable.entity),
        line: source.entities[variable.entity]
            .unsigned(Attr::Line)
            .unwrap_or(0),
        inlined_from: function.map(|function| name_of(module, function)),
        cells,
    })
}
