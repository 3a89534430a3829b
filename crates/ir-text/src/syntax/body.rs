//! The outline that the functions of all stages share: a header, and a body between braces.
//!
//! The lines that are the same in every stage are read here. Each stage reads its own blocks and
//! code through [`Parser::body`].

use ir_core::source::PositionId;
use ir_core::target::{Extension, Extensions};
use ir_core::{BlockId, BodyKind, EntityRef, Error, Function, Header, Inlining, Protector};

use super::blocks::{BlockHead, Stage};
use super::protection::format_protection;
use crate::lexer::{TokenKind, numbered, quote};
use crate::parser::{ParsedBody, Parser, SQUARE};
use crate::printer::{BodyPrinter, Printer, commas, defaulted, flag, optional, wrap};
use crate::tokens::Parsed;

/// A line of a body that each stage reads in its own way.
pub(super) enum Line {
    /// The line begins a block, and has been read up to its colon.
    Head(BlockHead),
    /// The line is code, and the parser stands at its start.
    Code,
}

impl Parser<'_> {
    /// Reads a function's symbol, and declares the names in its body. `start` is the offset of the
    /// item in the text.
    pub(super) fn begin_function(&mut self, start: usize) -> Parsed<Header> {
        let mut header = Header::new(self.symbol()?);
        header.text_offset = Some(start);
        self.body = ParsedBody::default();
        self.declare_slots_and_blocks()?;
        Ok(header)
    }

    /// Makes the checks that need the whole body, and adds the function to the module.
    pub(super) fn end_function(&mut self, start: usize, function: Function) -> Parsed {
        self.check_values_are_declared()?;
        if self.body.blocks.is_empty() {
            return Err(Error::at(start, "a function needs a block"));
        }
        self.module.functions.push(function);
        Ok(())
    }

    /// Looks ahead through the body, since slots, locals and blocks may be used before their lines.
    fn declare_slots_and_blocks(&mut self) -> Parsed {
        let resume_at = self.input.cursor();
        let header_end = self.input.line_end();
        if self.input.text_at(header_end.previous()) != "{" {
            self.input.seek(header_end);
            return Err(self.input.expected("`{`"));
        }
        for line in self.input.lines(header_end.next()) {
            self.input.seek(line.start);
            let first_word = self.input.peek();
            if self.input.text_at(line.end.previous()) == ":" {
                self.declare_block()?;
            } else if numbered(first_word, "slot").is_some() {
                self.slot_definition()?;
                self.input.expect_newline()?;
            } else if numbered(first_word, "local").is_some() {
                self.local_definition()?;
                self.input.expect_newline()?;
            }
        }
        self.input.seek(resume_at);
        Ok(())
    }

    fn declare_block(&mut self) -> Parsed {
        let name = self.input.take(TokenKind::Word)?;
        let id = BlockId::new(self.body.blocks.len());
        let earlier = self.body.blocks.insert(name, id);
        if earlier.is_some() {
            return Err(self.input.reject("is defined twice"));
        }
        Ok(())
    }

    /// Reads the attributes between a function's signature and its opening brace.
    pub(super) fn header_attributes(&mut self, header: &mut Header) -> Parsed {
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "section" => header.section = Some(self.input.assigned_string()?),
                "align" => header.align = self.input.assigned_number()?,
                "prefix" => header.prefix = self.assigned(|parser| parser.input.bytes())?,
                "convention" => header.convention = self.assigned(Self::convention)?,
                "frame_pointer" => header.wants_frame_pointer = true,
                "frame_pointer_unless_leaf" => header.wants_frame_pointer_unless_leaf = true,
                "reserve_frame_pointer" => header.reserves_frame_pointer = true,
                "probe_stack" => header.probes_stack = true,
                "profiled" => header.is_profiled = true,
                "protector" => header.protector = Some(self.assigned(Self::protector)?),
                "inline" => header.inlining = self.assigned(Self::inlining)?,
                "body" => header.body = self.assigned(Self::body_kind)?,
                "unoptimised" => header.is_unoptimised = true,
                "rearranged" => header.is_rearranged = true,
                "reorderable" => header.is_reorderable = true,
                "mark_targets" => header.protection.marks_targets = true,
                "unmarked_entry" => header.protection.has_unmarked_entry = true,
                "sign" => header.protection.signing_key = Some(self.assigned(Self::signing_key)?),
                "sign_always" => header.protection.always_signs = true,
                "personality" => {
                    let exceptions = self.assigned(Self::exceptions)?;
                    header.exceptions = Some(Box::new(exceptions));
                }
                "extensions" => header.extensions = self.assigned(Self::extensions)?,
                "outermost" => header.is_outermost = true,
                "entity" => header.entity = Some(self.assigned(Self::entity)?),
                _ => self.symbol_attribute(header.symbol, attribute, "a function")?,
            }
        }
        self.body.entity = header.entity;
        Ok(())
    }

    fn extensions(&mut self) -> Parsed<Extensions> {
        let mut extensions = Extensions::default();
        self.list(SQUARE, |parser| {
            extensions.insert(parser.input.require("an extension", Extension::from_name)?);
            Ok(())
        })?;
        Ok(extensions)
    }

    fn inlining(&mut self) -> Parsed<Inlining> {
        let wanted = "`never`, `allowed`, `hinted` or `always`";
        self.input.require(wanted, Inlining::from_name)
    }

    fn body_kind(&mut self) -> Parsed<BodyKind> {
        let wanted = "`plain`, `equivalent`, `discardable` or `inline_only`";
        self.input.require(wanted, BodyKind::from_name)
    }

    fn protector(&mut self) -> Parsed<Protector> {
        let wanted = "`buffers`, `strong` or `always`";
        self.input.require(wanted, Protector::from_name)
    }

    /// Reads a body, and calls `stage_line` for the lines that differ between stages.
    pub(super) fn body(
        &mut self,
        stage: Stage,
        mut stage_line: impl FnMut(&mut Self, Line) -> Parsed,
    ) -> Parsed {
        self.braces(|parser| {
            let line_end = parser.input.line_end();
            if parser.input.text_at(line_end.previous()) == ":" {
                let head = parser.block_head(stage)?;
                stage_line(parser, Line::Head(head))?;
                parser.input.expect(":")
            } else if is_slot_or_local(parser.input.peek()) {
                // `declare_slots_and_blocks` has already read this line.
                parser.input.seek(line_end);
                Ok(())
            } else if parser.input.eat("frame") {
                parser.frame_attributes()
            } else if parser.input.eat("let") {
                parser.let_definition()
            } else {
                stage_line(parser, Line::Code)
            }
        })
    }
}

fn is_slot_or_local(word: &str) -> bool {
    numbered(word, "slot").is_some() || numbered(word, "local").is_some()
}

impl BodyPrinter<'_, '_> {
    /// Prints the function's first line, with `signature` after its symbol, and then its frame.
    pub(super) fn open(&mut self, keyword: &str, signature: &str) {
        // Formatting the signature may have printed `let` lines, which belong inside the body.
        let lets = std::mem::take(&mut self.printer.output);
        let symbol = self.printer.symbol(self.header.symbol);
        let attributes = self.printer.header_attributes(self.header);
        let first_line = format!("{keyword} {symbol}{signature}{attributes} {{");
        self.printer.line(first_line);
        self.printer.frame(self.frame);
        self.printer.output += &lets;
    }

    /// Prints a line of code, with its source position if it has one.
    pub(super) fn code(&mut self, mut text: String, position: Option<PositionId>) {
        if let Some(position) = position {
            text += " at ";
            text += &self.printer.position(position, self.header.entity);
        }
        self.printer.indented(text);
    }
}

impl Printer<'_> {
    fn header_attributes(&mut self, header: &Header) -> String {
        let mut text = self.symbol_attributes(header.symbol);
        text += &optional("section", header.section.as_ref().map(quote));
        text += &defaulted("align", header.align, 1);
        let prefix = (!header.prefix.is_empty()).then(|| quote(&header.prefix));
        text += &optional("prefix", prefix);
        text += &self.convention(header.convention);
        text += &flag("frame_pointer", header.wants_frame_pointer);
        let unless_leaf = header.wants_frame_pointer_unless_leaf;
        text += &flag("frame_pointer_unless_leaf", unless_leaf);
        text += &flag("reserve_frame_pointer", header.reserves_frame_pointer);
        text += &flag("probe_stack", header.probes_stack);
        text += &flag("profiled", header.is_profiled);
        text += &optional("protector", header.protector);
        text += &defaulted("inline", header.inlining, Inlining::Allowed);
        text += &defaulted("body", header.body, BodyKind::Plain);
        text += &flag("unoptimised", header.is_unoptimised);
        text += &flag("rearranged", header.is_rearranged);
        text += &flag("reorderable", header.is_reorderable);
        text += &format_protection(header.protection);
        text += &wrap(" extensions=[", commas(header.extensions.iter()), "]");
        if let Some(exceptions) = &header.exceptions {
            text += &self.exceptions(exceptions);
        }
        text += &flag("outermost", header.is_outermost);
        text += &optional("entity", header.entity.map(|entity| self.entity(entity)));
        text
    }
}
