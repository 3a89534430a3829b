//! A module as a whole: its version, its target, and its items.

mod allocated;
mod body;
mod data;
mod exceptions;
mod finished;
mod source;
mod ssa;
mod symbols;
mod target;
mod values;

pub(crate) use body::ParsedBody;
use ir_core::{Function, Module};

use crate::VERSION;
use crate::lexer::{Kind, quote};
use crate::parser::{Parsed, Parser, Tokens, numbered};
use crate::printer::Printer;

/// Items may stand in any order, so they are read in rounds: each needs only what earlier rounds gave.
#[derive(Clone, Copy, PartialEq)]
enum Round {
    Conventions,
    Files,
    Entities,
    Rest,
}

pub(crate) fn parse_module(text: &str) -> Parsed<Module> {
    let mut input = Tokens::new(text);
    parse_version(&mut input)?;
    let mut parser = target::parse_target(input)?;
    parser.input.take(Kind::Newline)?;
    let items = parser.input.lines(parser.input.next);
    let end = items.last().map_or(parser.input.next, |last| last.end + 1);
    for item in &items {
        parser.input.next = item.start;
        parser.declare_item()?;
    }
    for round in [
        Round::Conventions,
        Round::Files,
        Round::Entities,
        Round::Rest,
    ] {
        for item in &items {
            parser.input.next = item.start;
            if parser.round() == round {
                parser.item()?;
                parser.input.take(Kind::Newline)?;
            }
        }
    }
    parser.input.next = end;
    parser.input.take(Kind::End)?;
    Ok(parser.module)
}

fn parse_version(input: &mut Tokens) -> Parsed {
    input.require(&format!("`dsir {VERSION}` as the first line"), |word| {
        (word == "dsir").then_some(())
    })?;
    let version: u32 = input.number()?;
    if !(1..=VERSION).contains(&version) {
        let newest = format!("the newest that this dwarfsmith reads is {VERSION}");
        return Err(input.reject(&format!("is not a known version of the format: {newest}")));
    }
    input.take(Kind::Newline).map(drop)
}

impl Parser<'_> {
    /// Gives ids to the names that an item declares, in the order of the text.
    fn declare_item(&mut self) -> Parsed {
        match self.input.kind() {
            Kind::Entity => self.declare_entity(),
            Kind::Site => self.declare_site(),
            _ => self.declare_symbol(),
        }
    }

    fn round(&self) -> Round {
        match self.input.peek() {
            "convention" => Round::Conventions,
            word if numbered(word, "file").is_some() => Round::Files,
            _ if self.input.kind() == Kind::Entity => Round::Entities,
            _ => Round::Rest,
        }
    }

    fn item(&mut self) -> Parsed {
        match self.input.kind() {
            Kind::Entity => return self.entity_definition(),
            Kind::Site => return self.site_definition(),
            _ if self.round() == Round::Files => return self.file_definition(),
            _ => {}
        }
        let start = self.input.offset();
        match self
            .input
            .require("an item, such as a function or data", Some)?
        {
            "convention" => self.convention_definition()?,
            "module" => self.module.name = self.input.string()?,
            "dwarf" => self.module.source.dwarf_version = Some(self.input.number()?),
            "units" => self.module.source.units = self.list("[]", Self::entity)?.into(),
            "global" => self.global()?,
            "declare" => self.declaration()?,
            "data" => self.data()?,
            "function" => self.function(start, |parser, header| {
                parser.ssa(header).map(Function::Ssa)
            })?,
            "allocated" => {
                self.input.expect("function")?;
                self.function(start, |parser, header| {
                    parser.allocated(header).map(Function::Allocated)
                })?;
            }
            "finished" => {
                self.input.expect("function")?;
                self.function(start, |parser, header| {
                    parser.finished(header).map(Function::Finished)
                })?;
            }
            _ => {
                return Err(self
                    .input
                    .reject("does not begin an item, such as a function or data"));
            }
        }
        Ok(())
    }
}

pub(crate) fn print_module(module: &Module) -> String {
    let (output, is_mentioned, sites, site_numbers) = Default::default();
    let entity_names = source::entity_names(&module.source);
    let mut printer = Printer {
        module,
        output,
        entity_names,
        is_mentioned,
        sites,
        site_numbers,
    };
    // Code and data are printed first and placed last, since they show what needs declaring.
    let globals = printer.section(Printer::globals);
    let data = printer.section(|printer| module.data.iter().for_each(|data| printer.data(data)));
    let functions = module
        .functions
        .iter()
        .map(|function| printer.section(|printer| printer.function(function)));
    let functions: Vec<String> = functions.collect();
    let preamble = printer.section(Printer::preamble);
    let source = printer.section(Printer::source) + &globals;
    let declarations = printer.section(Printer::declarations);
    let sections = [preamble, source, declarations, data]
        .into_iter()
        .chain(functions);
    sections
        .filter(|section| !section.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

impl Printer<'_> {
    fn section(&mut self, print: impl FnOnce(&mut Self)) -> String {
        print(self);
        std::mem::take(&mut self.output)
    }

    fn preamble(&mut self) {
        self.line(format!("dsir {VERSION}"));
        self.target();
        if !self.module.name.is_empty() {
            self.line(format!("module {}", quote(&self.module.name)));
        }
        if let Some(version) = self.module.source.dwarf_version {
            self.line(format!("dwarf {version}"));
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
