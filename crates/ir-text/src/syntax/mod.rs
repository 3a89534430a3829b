//! A module as a whole: its version, its target, and its items.
//!
//! An *item* is a top-level line, with any braces that it opens. Items may stand in any order, so
//! the parser first declares every name, and then reads the items in several passes.

mod allocated;
mod assembly;
mod bindings;
mod blocks;
mod body;
mod constants;
mod conventions;
mod data;
mod exceptions;
mod finished;
mod frame;
mod globals;
mod instructions;
mod macros;
mod memory;
mod places;
mod positions;
mod protection;
mod source;
mod ssa;
mod symbols;
mod target;
mod terminators;
mod type_expressions;
mod values;
mod wasm;

use ir_core::source::SplitRequest;
use ir_core::{Function, Module, ProtectionClaims};

use crate::VERSION;
use crate::lexer::{TokenKind, numbered, quote};
use crate::parser::{Parser, SQUARE};
use crate::printer::Printer;
use crate::tokens::{Parsed, Tokens};

/// A pass over the items. Each one needs only what the passes before it have read.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Conventions,
    Files,
    Entities,
    WasmGlobals,
    Rest,
}

const PASSES: [Pass; 5] = [
    Pass::Conventions,
    Pass::Files,
    Pass::Entities,
    Pass::WasmGlobals,
    Pass::Rest,
];

pub(crate) fn parse_module(text: &str) -> Parsed<Module> {
    let mut input = Tokens::new(text);
    parse_version(&mut input)?;
    let target = target::parse_target(&mut input)?;
    input.expect_newline()?;

    let items = input.lines(input.cursor());
    let after_items = match items.last() {
        Some(last) => last.end.next(),
        None => input.cursor(),
    };
    let mut parser = Parser::new(input, target);
    for item in &items {
        parser.input.seek(item.start);
        parser.declare_item()?;
    }
    for pass in PASSES {
        for item in &items {
            parser.input.seek(item.start);
            if parser.pass_of_item() == pass {
                parser.item()?;
                parser.input.expect_newline()?;
            }
        }
    }

    // A stray `}` ends the items early, and is reported here.
    parser.input.seek(after_items);
    parser.input.take(TokenKind::End)?;
    Ok(parser.module)
}

fn parse_version(input: &mut Tokens) -> Parsed {
    if !input.eat("dsir") {
        return Err(input.expected(&format!("`dsir {VERSION}` as the first line")));
    }
    let version: u32 = input.number()?;
    if !(1..=VERSION).contains(&version) {
        let newest = format!("the newest that this dwarfsmith reads is {VERSION}");
        return Err(input.reject(&format!("is not a known version of the format: {newest}")));
    }
    input.expect_newline()
}

impl Parser<'_> {
    /// Gives an id to the name that the next item declares, so ids follow the order of the text.
    fn declare_item(&mut self) -> Parsed {
        match self.input.kind() {
            TokenKind::Entity => self.declare_entity(),
            TokenKind::Site => self.declare_inline_site(),
            _ => self.declare_symbol(),
        }
    }

    /// The pass that reads the next item.
    fn pass_of_item(&self) -> Pass {
        match self.input.peek() {
            "convention" => Pass::Conventions,
            "wasm_global" => Pass::WasmGlobals,
            word if numbered(word, "file").is_some() => Pass::Files,
            _ if self.input.kind() == TokenKind::Entity => Pass::Entities,
            _ => Pass::Rest,
        }
    }

    fn item(&mut self) -> Parsed {
        match self.input.kind() {
            TokenKind::Entity => self.entity_definition(),
            TokenKind::Site => self.inline_site_definition(),
            _ if self.pass_of_item() == Pass::Files => self.file_definition(),
            _ => self.keyword_item(),
        }
    }

    /// Reads an item that begins with a keyword, and not with the name that it defines.
    fn keyword_item(&mut self) -> Parsed {
        let start = self.input.offset();
        match self.input.advance() {
            "convention" => self.convention_definition()?,
            "module" => self.module.name = self.input.string()?,
            "claims" => self.claims()?,
            "dwarf" => self.module.source.dwarf_version = Some(self.input.number()?),
            "dwarf64" => self.module.source.wants_dwarf64 = true,
            "gnu_pubnames" => self.module.source.wants_gnu_pubnames = true,
            "split_dwarf" => {
                self.module.source.split = Some(SplitRequest {
                    is_single: self.input.eat("single"),
                    has_inlining: self.input.eat("inlining"),
                });
            }
            "units" => self.module.source.units = self.list(SQUARE, Self::entity)?.into(),
            "global" => self.global()?,
            "macros" => self.macros()?,
            "declare" => self.declaration()?,
            "data" => self.data()?,
            "assembly" => self.piece_definition(start)?,
            "wasm_global" => self.wasm_global()?,
            "function" => {
                let header = self.begin_function(start)?;
                let function = self.ssa(header)?;
                self.end_function(start, Function::Ssa(function))?;
            }
            "allocated" => {
                self.input.expect("function")?;
                let header = self.begin_function(start)?;
                let function = self.allocated(header)?;
                self.end_function(start, Function::Allocated(function))?;
            }
            "finished" => {
                self.input.expect("function")?;
                let header = self.begin_function(start)?;
                let function = self.finished(header)?;
                self.end_function(start, Function::Finished(function))?;
            }
            _ => {
                let complaint = "does not begin an item, such as a function or data";
                return Err(self.input.reject(complaint));
            }
        }
        Ok(())
    }
}

pub(crate) fn print_module(module: &Module) -> String {
    let mut printer = Printer::new(module, source::entity_names(&module.source));

    // Globals, data and code are printed before what precedes them in the text, because printing
    // them finds the symbols and inline sites that need declaring.
    let globals = printer.capture(Printer::globals);
    let data = printer.capture(Printer::all_data);
    let pieces = printer.capture(Printer::pieces);
    let mut functions = Vec::new();
    for function in &module.functions {
        functions.push(printer.capture(|printer| printer.function(function)));
    }
    let preamble = printer.capture(Printer::preamble);
    let source = printer.capture(Printer::source);
    let macros = printer.capture(Printer::macros);
    let declarations = printer.capture(Printer::declarations);

    let mut paragraphs = vec![
        preamble,
        source + &globals,
        macros,
        declarations,
        data,
        pieces,
    ];
    paragraphs.extend(functions);
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n")
}

impl Printer<'_> {
    /// Returns what `print` prints, and leaves the output empty.
    fn capture(&mut self, print: impl FnOnce(&mut Self)) -> String {
        print(self);
        std::mem::take(&mut self.output)
    }

    fn preamble(&mut self) {
        self.line(format!("dsir {VERSION}"));
        self.target();
        if !self.module.name.is_empty() {
            self.line(format!("module {}", quote(&self.module.name)));
        }
        if self.module.claims != ProtectionClaims::default() {
            self.line(protection::format_claims(self.module.claims));
        }
        if let Some(version) = self.module.source.dwarf_version {
            self.line(format!("dwarf {version}"));
        }
        if self.module.source.wants_dwarf64 {
            self.line("dwarf64");
        }
        if self.module.source.wants_gnu_pubnames {
            self.line("gnu_pubnames");
        }
        if let Some(split) = self.module.source.split {
            let single = if split.is_single { " single" } else { "" };
            let inlining = if split.has_inlining { " inlining" } else { "" };
            self.line(format!("split_dwarf{single}{inlining}"));
        }
    }

    fn function(&mut self, function: &Function) {
        match function {
            Function::Ssa(function) => ssa::print(self, function),
            Function::Allocated(function) => allocated::print(self, function),
            Function::Finished(function) => finished::print(self, function),
        }
    }
}
