//! Prints the signatures and bodies of functions.
//!
//! Finished code for PTX is already text: one instruction to a line, with a relocated byte where a
//! name belongs. Its pool has the function's own signature, and then those of its callees.

use std::collections::BTreeSet;

use ir_core::finished::{Chunk, Function};
use ir_core::source::FileId;
use ir_core::target::nvptx::REGISTER_CLASSES;
use ir_core::{Error, Frame, Module, RelocationTarget, SecondaryMap, SymbolId, SymbolKind};

use super::names::{depot, identifier, label, linkage};
use crate::layout::Layout;

/// Tells the assembler where in the source the code from `offset` onwards comes from.
#[derive(Clone, Copy, Debug)]
pub struct LineDirective {
    pub offset: u32,
    pub file: FileId,
    pub line: u32,
    pub column: u32,
}

/// A file's number in the line table that an assembler makes.
pub fn assembler_file_number(file: FileId) -> u64 {
    u64::from(file.as_u32()) + 1
}

/// The signature of each function: as it is defined, or else as it is first called.
pub(super) struct Signatures(SecondaryMap<SymbolId, Option<String>>);

impl Signatures {
    /// Reads the signatures out of the pools of all functions.
    pub(super) fn collect(module: &Module, functions: &[&Function]) -> Result<Self, Error> {
        let mut signatures = SecondaryMap::<SymbolId, Option<String>>::new();
        for (index, function) in functions.iter().enumerate() {
            let own = function.header.symbol;
            // Each line of the pool has one relocation, for the name of its function.
            let names = &function.pool.relocations;
            if names.first().map(|name| name.target) != Some(RelocationTarget::Symbol(own)) {
                let error = Error::new("the pool must begin with the function's signature");
                let name = &module.symbols[own].name;
                return Err(error.in_function(name, function.header.text_offset));
            }
            let pool = with_names(module, &function.pool, index);
            for (line, name) in pool.lines().zip(names) {
                if let RelocationTarget::Symbol(symbol) = name.target
                    && (symbol == own || signatures[symbol].is_none())
                {
                    signatures[symbol] = Some(line.into());
                }
            }
        }
        Ok(Self(signatures))
    }

    pub(super) fn get(&self, function: SymbolId) -> Option<&str> {
        self.0[function].as_deref()
    }

    /// Declares every function, so that any body or variable may refer to any of them.
    pub(super) fn print_declarations(
        &self,
        module: &Module,
        layout: &Layout,
        text: &mut String,
    ) -> Result<(), Error> {
        for (id, symbol) in layout.used_symbols(module) {
            if symbol.kind != SymbolKind::Function {
                continue;
            }
            let Some(signature) = self.get(id) else {
                let complaint = "is neither defined nor called, and PTX needs its signature";
                return Err(symbol.error(complaint));
            };
            *text += &format!("{}{signature};\n", linkage(module, layout, id));
        }
        Ok(())
    }
}

/// The text of the function with this index, with each relocated byte replaced by its name.
fn with_names(module: &Module, chunk: &Chunk, function: usize) -> String {
    let mut text = String::with_capacity(chunk.bytes.len());
    let mut copied = 0;
    for relocation in &chunk.relocations {
        let offset = relocation.offset as usize;
        let before = chunk.bytes.get(copied..offset).unwrap_or_default();
        text += &String::from_utf8_lossy(before);
        text += &match relocation.target {
            RelocationTarget::Symbol(symbol) => identifier(&module.symbols[symbol].name),
            RelocationTarget::Code | RelocationTarget::Pool => depot(function),
        };
        copied = offset + 1;
    }
    text + &String::from_utf8_lossy(&chunk.bytes[copied..])
}

/// Prints the function with this index, with a label at each offset in `labels`.
pub(super) fn print_body(
    module: &Module,
    function: &Function,
    index: usize,
    directives: &[LineDirective],
    labels: &BTreeSet<u32>,
    text: &mut String,
) {
    let mut directives = directives.iter().peekable();
    let mut print_debug_marks = |offset: u32, text: &mut String| {
        if labels.contains(&offset) {
            *text += &format!("{}:\n", label(index, offset));
        }
        while let Some(directive) = directives.next_if(|next| next.offset == offset) {
            let file = assembler_file_number(directive.file);
            *text += &format!("\t.loc {file} {} {}\n", directive.line, directive.column);
        }
    };

    *text += "{\n";
    print_locals(module, &function.frame, index, text);
    let mut offset = 0;
    for line in with_names(module, &function.code, index).lines() {
        // What stands before a line's tab are the labels that branches lead to.
        let (branch_labels, instruction) = line.split_once('\t').unwrap_or(("", line));
        for label in branch_labels.split_inclusive(':') {
            text.extend([label, "\n"]);
        }
        print_debug_marks(offset, text);
        text.extend(["\t", instruction, "\n"]);
        offset += 1;
    }
    // The function's end may need a label too.
    print_debug_marks(offset, text);
    *text += "}\n";
}

/// Declares a function's frame and its virtual registers.
fn print_locals(module: &Module, frame: &Frame, index: usize, text: &mut String) {
    let size = frame.stack_depth;
    if size > 0 {
        let align = module.target.stack_align;
        *text += &format!("\t.local .align {align} .b8 {}[{size}];\n", depot(index));
    }
    for (ty, type_name, prefix) in REGISTER_CLASSES {
        if let Some(last) = frame.locals.iter().rposition(|&local| local == ty) {
            *text += &format!("\t.reg .{type_name} {prefix}<{}>;\n", last + 1);
        }
    }
}
