//! The PTX container: text that NVIDIA's assembler, ptxas, turns into an object.
//!
//! Only ptxas knows addresses. So each function is a section of its own, an offset in it becomes a label, and
//! ptxas writes the line table, from our directives, and the unwind tables.
//!
//! Invariant: no text of the input reaches the output as it is. Names are mangled, and paths are escaped.

mod data;
mod debug;
mod names;

use std::collections::BTreeSet;

use ir_core::finished::{self, Chunk};
use ir_core::source::Attr;
use ir_core::target::nvptx::{Ptx, REGISTER_CLASSES};
use ir_core::{Error, Linkage, Module, RelocationTarget, SecondaryMap, SymbolId, SymbolKind};

use self::names::{depot, identifier, label, quoted};
use crate::Function;
use crate::layout::{Definition, Layout};
use crate::section::Site;

pub(crate) fn write(
    module: &Module,
    ptx: &Ptx,
    functions: &[Function],
    has_debug_info: bool,
) -> Result<Vec<u8>, Error> {
    let (source, layout) = (&module.source, lay_out(module, functions));
    // `debug` keeps ptxas from optimising, which lines alone do not need.
    let has_sections = has_debug_info
        && source
            .units
            .iter()
            .any(|&unit| !source.entities[unit].has(Attr::LinesOnly));
    let mut labels = vec![BTreeSet::new(); functions.len()];
    let sections = if has_sections {
        debug::sections(module, functions, &layout, &mut labels)?
    } else {
        String::new()
    };

    let option = if has_sections { ", debug" } else { "" };
    let mut text = format!(
        ".version {}\n.target {}{option}\n.address_size 64\n\n",
        ptx.version()?,
        ptx.cpu
    );
    for (id, file) in source.files.iter().filter(|_| has_debug_info) {
        let is_whole = file.name.starts_with('/') || file.directory.is_empty();
        let path = if is_whole {
            file.name.clone()
        } else {
            format!("{}/{}", file.directory, file.name)
        };
        text += &format!(
            ".file {} {}\n",
            crate::debug::file_number(id),
            quoted(&path)
        );
    }
    let signatures = signatures(module, functions)?;
    for (id, symbol) in
        imports_last(module, &layout).filter(|(_, symbol)| symbol.kind == SymbolKind::Function)
    {
        let unknown = || symbol.error("is neither defined nor called, and PTX needs its signature");
        text += &format!(
            "{}{};\n",
            linkage(module, &layout, id),
            signatures[id].as_ref().ok_or_else(unknown)?
        );
    }
    text += &data::definitions(module, &layout)?;
    for (index, function) in functions.iter().enumerate() {
        let symbol = function.code.header.symbol;
        text += &format!(
            "\n{}{}\n",
            linkage(module, &layout, symbol),
            signatures[symbol].as_deref().unwrap_or_default()
        );
        body(module, function, index, &labels[index], &mut text);
    }
    Ok((text + &sections).into_bytes())
}

/// Function `n` is section `2n`, and its depot the next one.
fn lay_out(module: &Module, functions: &[Function]) -> Layout {
    let mut layout = Layout::default();
    let code = functions
        .iter()
        .flat_map(|function| &function.code.code.relocations);
    for relocation in code.chain(module.data.iter().flat_map(|data| &data.relocations)) {
        if let RelocationTarget::Symbol(symbol) = relocation.target {
            layout.symbols[symbol] = Definition::Imported;
        }
    }
    let start = |section| Site { section, offset: 0 };
    for (index, Function { code, .. }) in functions.iter().enumerate() {
        layout.functions.push(start(2 * index));
        layout.symbols[code.header.symbol] = Definition::Placed {
            site: start(2 * index),
            size: code.size().into(),
        };
        layout.frames[code.header.symbol] =
            (code.frame.stack_depth > 0).then(|| start(2 * index + 1));
    }
    for (index, data) in module.data.iter().enumerate() {
        layout.symbols[data.symbol] = Definition::Placed {
            site: start(2 * functions.len() + index),
            size: data.size,
        };
    }
    layout
}

/// The symbols that are defined, and then by name those that are used.
fn imports_last<'a>(
    module: &'a Module,
    layout: &Layout,
) -> impl Iterator<Item = (SymbolId, &'a ir_core::Symbol)> + use<'a> {
    let mut symbols: Vec<_> = module
        .symbols
        .iter()
        .filter(|&(id, _)| layout.symbols[id] != Definition::Unused)
        .collect();
    symbols.sort_by_key(|&(id, symbol)| {
        (layout.symbols[id] == Definition::Imported).then_some(&symbol.name)
    });
    symbols.into_iter()
}

fn linkage(module: &Module, layout: &Layout, symbol: SymbolId) -> &'static str {
    match module.symbols[symbol].linkage {
        _ if layout.symbols[symbol] == Definition::Imported => ".extern ",
        Linkage::Private | Linkage::Internal => "",
        Linkage::External => ".visible ",
        Linkage::Weak | Linkage::Common => ".weak ",
    }
}

/// The signature of each function: as it is defined, or else as it is first called.
fn signatures(
    module: &Module,
    functions: &[Function],
) -> Result<SecondaryMap<SymbolId, Option<String>>, Error> {
    let mut signatures = SecondaryMap::<SymbolId, Option<String>>::new();
    for (index, Function { code, .. }) in functions.iter().enumerate() {
        let named = code
            .pool
            .relocations
            .iter()
            .map(|relocation| relocation.target);
        if named.clone().next() != Some(RelocationTarget::Symbol(code.header.symbol)) {
            let error = Error::new("the pool must begin with the function's signature");
            return Err(error.in_function(
                &module.symbols[code.header.symbol].name,
                code.header.text_offset,
            ));
        }
        for (line, target) in with_names(module, &code.pool, index).lines().zip(named) {
            if let RelocationTarget::Symbol(symbol) = target
                && (symbol == code.header.symbol || signatures[symbol].is_none())
            {
                signatures[symbol] = Some(line.into());
            }
        }
    }
    Ok(signatures)
}

/// Some text of a function, with each relocated byte replaced by its name.
fn with_names(module: &Module, chunk: &Chunk, function: usize) -> String {
    let (mut text, mut done) = (String::with_capacity(chunk.bytes.len()), 0);
    for relocation in &chunk.relocations {
        text += &String::from_utf8_lossy(
            chunk
                .bytes
                .get(done..relocation.offset as usize)
                .unwrap_or_default(),
        );
        text += &match relocation.target {
            RelocationTarget::Symbol(symbol) => identifier(&module.symbols[symbol].name),
            RelocationTarget::Code | RelocationTarget::Pool => depot(function),
        };
        done = relocation.offset as usize + 1;
    }
    text + &String::from_utf8_lossy(&chunk.bytes[done..])
}

fn declarations(module: &Module, code: &finished::Function, index: usize, text: &mut String) {
    let frame = &code.frame;
    if frame.stack_depth > 0 {
        *text += &format!(
            "\t.local .align {} .b8 {}[{}];\n",
            module.target.stack_align,
            depot(index),
            frame.stack_depth
        );
    }
    for (ty, name, prefix) in REGISTER_CLASSES {
        if let Some(last) = frame.locals.iter().rposition(|&local| local == ty) {
            *text += &format!("\t.reg .{name} {prefix}<{}>;\n", last + 1);
        }
    }
}

fn body(
    module: &Module,
    function: &Function,
    index: usize,
    labels: &BTreeSet<u32>,
    text: &mut String,
) {
    *text += "{\n";
    declarations(module, &function.code, index, text);
    let mut rows = crate::debug::line_rows(&module.source, function)
        .into_iter()
        .peekable();
    let code = with_names(module, &function.code.code, index);
    // The last offset is the function's end, which may need a label too.
    for (offset, line) in (0..).zip(code.lines().map(Some).chain([None])) {
        let (own_labels, instruction) =
            line.map_or(("", ""), |line| line.split_once('\t').unwrap_or(("", line)));
        text.extend(
            own_labels
                .split_inclusive(':')
                .flat_map(|label| [label, "\n"]),
        );
        if labels.contains(&offset) {
            *text += &format!("{}:\n", label(index, offset));
        }
        while let Some(row) = rows.next_if(|row| row.offset == offset) {
            if let Some(file) = row.line.file {
                *text += &format!(
                    "\t.loc {} {} {}\n",
                    crate::debug::file_number(file),
                    row.line.number,
                    row.column
                );
            }
        }
        if line.is_some() {
            text.extend(["\t", instruction, "\n"]);
        }
    }
    *text += "}\n";
}
