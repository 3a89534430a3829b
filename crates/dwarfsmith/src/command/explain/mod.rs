//! `dwarfsmith explain`: where each variable of a function is at each instruction, or why it is
//! nowhere.
//!
//! Value tracking supplies both the locations and the reasons. This module only arranges them as a
//! table, which `drawing` prints for people and `json` for tools.

pub(super) mod assembly;
mod drawing;
mod json;
mod locations;
mod source_flags;
mod table;
mod variables;

use ir_core::finished::Step;
use ir_core::source::{PositionId, Tag};
use ir_core::{Function, Linkage, Module, SymbolId, SymbolKind, Visibility};

pub(super) use drawing::draw;
pub(super) use json::to_json;
pub(super) use source_flags::take_source_flags;
use table::{Explanation, Instruction, SourceLine};
use variables::name_of;

use crate::pipeline::{self, Explained};
use crate::{Error, ErrorKind, Options};

/// Which functions are compiled.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// Only the one that is explained, which is quicker.
    Function,
    /// All of them, since the others may be inlined, or change how they are called.
    Module,
}

/// Explains the `wanted` variables of the function `name`, or all if none is named.
pub(super) fn explain(
    module: crate::Module,
    extent: Extent,
    name: &str,
    wanted: &[String],
    options: &Options,
) -> Result<Explanation, Error> {
    let refuse = |message: String| Error::new(ErrorKind::Module, message);
    let mut module = module.inner;
    let symbol = find_function(&module, name).map_err(refuse)?;
    let mut headers = module.functions.iter().map(Function::header);
    let is_described = headers.any(|it| it.symbol == symbol && it.entity.is_some());
    let may_be_inlined = options.optimise && is_described && !module.source.units.is_empty();
    if extent == Extent::Function {
        keep_only(&mut module, symbol);
    }
    let functions = pipeline::explain(&mut module, options)?;
    let mut functions = functions.iter().flatten();
    let Some(explained) = functions.find(|it| it.code.header.symbol == symbol) else {
        return Err(refuse(if may_be_inlined {
            no_code_of_its_own(name)
        } else {
            format!("`{name}` has no debug information: compile it with -g")
        }));
    };

    let columns = variables::columns(&module, explained, wanted);
    for variable in wanted {
        if !columns.iter().any(|column| column.name == *variable) {
            let message = format!("no variable `{variable}` is in scope anywhere in `{name}`");
            return Err(refuse(message));
        }
    }
    Ok(Explanation {
        function: name.into(),
        instructions: instructions(&module, explained),
        columns,
    })
}

/// Finds a function by its symbol, or else by its name in the source.
fn find_function(module: &Module, name: &str) -> Result<SymbolId, String> {
    let symbol_name = |symbol: SymbolId| module.symbols[symbol].name.as_str();
    let is_named = |entity| name_of(module, entity) == name;
    let mut found = Vec::new();
    for header in module.functions.iter().map(Function::header) {
        if symbol_name(header.symbol) == name {
            return Ok(header.symbol);
        }
        if header.entity.is_some_and(is_named) {
            found.push(header.symbol);
        }
    }
    if let [only] = found[..] {
        return Ok(only);
    }
    if !found.is_empty() {
        let symbols: Vec<_> = found.into_iter().map(symbol_name).collect();
        let symbols = symbols.join(", ");
        return Err(format!(
            "several functions are called `{name}`: name one of {symbols}"
        ));
    }
    let mut entities = module.source.entities.iter();
    if entities.any(|(id, entity)| entity.tag == Tag::Function && is_named(id)) {
        return Err(no_code_of_its_own(name));
    }
    Err(format!("there is no function `{name}`"))
}

fn no_code_of_its_own(name: &str) -> String {
    format!("`{name}` has no code of its own here: if it was inlined, ask about its caller")
}

/// Turns the other functions into declarations, since compiling them would only cost time.
fn keep_only(module: &mut Module, symbol: SymbolId) {
    let is_other = |function: &mut Function| function.header().symbol != symbol;
    for other in module.functions.extract_if(.., is_other) {
        for id in other.labels().into_iter().chain([other.header().symbol]) {
            let defined = &mut module.symbols[id];
            defined.kind = SymbolKind::Function;
            defined.linkage = Linkage::External;
            // A location can still name it.
            defined.visibility = Visibility::Hidden;
        }
    }
    // An alias must name a definition.
    for alias in module.symbols.values_mut() {
        let is_of_other = alias.alias_of.is_some_and(|original| original != symbol);
        if alias.kind == SymbolKind::Function && is_of_other {
            alias.alias_of = None;
            alias.is_indirect = false;
            alias.linkage = Linkage::External;
        }
    }
}

fn instructions(module: &Module, explained: &Explained) -> Vec<Instruction> {
    let instruction = |(step, &position): (&Step, _)| Instruction {
        code: step.code.clone(),
        text: assembly::text(module, &explained.code, step),
        source: source_line(module, position),
    };
    let steps = explained.code.steps.iter().zip(&explained.scopes.positions);
    let with_code = steps.filter(|(step, _)| !step.code.is_empty());
    with_code.map(instruction).collect()
}

fn source_line(module: &Module, position: Option<PositionId>) -> Option<SourceLine> {
    let position = module.source.positions[position?];
    // Line 0 marks code that belongs to no line.
    if position.line == 0 {
        return None;
    }
    let file = &module.source.files[position.file];
    Some(SourceLine {
        path: std::path::Path::new(&file.directory).join(&file.name),
        line: position.line,
    })
}
