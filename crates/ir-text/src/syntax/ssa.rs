//! Functions in SSA form: their signatures and their blocks.
//!
//! The entry block's parameters are the function's, and stand on its first line. Every block ends
//! in a terminator, which messages and `docs/dsir.md` call its *exit*.

use std::mem;

use ir_core::ssa::{Block, Function, Opcode, Passing, Signature};
use ir_core::{BlockId, Error, Header, Origin, PrimaryMap, ValueId};

use super::blocks::{BlockHead, Stage};
use super::body::Line;
use crate::parser::{Parser, ROUND};
use crate::printer::{BodyPrinter, Printer, Role, commas, flag, wrap};
use crate::tokens::Parsed;

const TERMINATOR_WANTED: &str = "the block's exit, such as `jump` or `return`";

/// The blocks of the function that is being read.
struct Blocks {
    read: PrimaryMap<BlockId, Block>,
    /// The function's parameters, until the entry block takes them.
    entry_params: Vec<ValueId>,
    /// The block that has begun and has no terminator yet.
    open: Option<BlockId>,
}

impl Parser<'_> {
    /// Reads an SSA function from after its symbol.
    pub(super) fn ssa(&mut self, mut header: Header) -> Parsed<Function> {
        let (signature, entry_params) = self.signature(Self::definition)?;
        let mut results = Vec::new();
        if self.input.eat("->") {
            results = self.separated(Self::ty)?;
        }
        self.header_attributes(&mut header)?;

        let mut blocks = Blocks {
            read: PrimaryMap::new(),
            entry_params,
            open: None,
        };
        let mut unaliased = Vec::new();
        self.body(Stage::Ssa, |parser, line| match line {
            Line::Code if parser.input.eat("unaliased") => {
                unaliased.push(parser.unaliased()?);
                Ok(())
            }
            Line::Head(head) => parser.begin_ssa_block(head, &mut blocks),
            Line::Code => parser.ssa_code(&mut blocks),
        })?;
        if blocks.open.is_some() {
            let closing_brace = self.input.cursor().previous();
            self.input.seek(closing_brace);
            return Err(self.input.expected(TERMINATOR_WANTED));
        }
        Ok(Function {
            header,
            signature,
            results,
            unaliased,
            values: mem::take(&mut self.body.values),
            frame: mem::take(&mut self.body.frame),
            blocks: blocks.read,
            phi_origins: Vec::new(),
        })
    }

    fn begin_ssa_block(&self, head: BlockHead, blocks: &mut Blocks) -> Parsed {
        if blocks.open.is_some() {
            let message = format!("expected {TERMINATOR_WANTED}, before the next block");
            return Err(Error::at(self.input.offset(), message));
        }
        let mut params = head.params;
        if blocks.read.is_empty() {
            if !params.is_empty() {
                let message = "the entry's parameters stand on the first line";
                return Err(Error::at(self.input.offset(), message));
            }
            params = mem::take(&mut blocks.entry_params);
        }
        let id = blocks.read.push(Block {
            label: head.label,
            is_cold: head.is_cold,
            params,
            ..Block::default()
        });
        blocks.open = Some(id);
        Ok(())
    }

    /// Reads an instruction of the open block, or the terminator that closes it.
    fn ssa_code(&mut self, blocks: &mut Blocks) -> Parsed {
        let Some(id) = blocks.open else {
            return Err(self.code_outside_block());
        };
        let block = &mut blocks.read[id];
        let origin = Origin::at(self.input.offset());
        if self.is_at_terminator() {
            block.terminator_origin = origin;
            self.terminator(block)?;
            blocks.open = None;
        } else {
            block.insts.push(self.inst()?.with_origin(origin));
        }
        Ok(())
    }
}

pub(super) fn print(printer: &mut Printer, function: &Function) {
    let mut body = BodyPrinter::new(printer, &function.header, &function.values, &function.frame);
    assign_roles(&mut body, function);

    let params = &function.blocks[BlockId::ENTRY].params;
    let params = params.iter().map(|&param| body.definition(param)).collect();
    let mut signature = format_signature(&function.signature, params);
    signature += &wrap(" -> ", commas(&function.results), "");
    body.open("function", &signature);
    for &unaliased in &function.unaliased {
        let text = body.unaliased(unaliased);
        body.code(text, None);
    }

    for (id, block) in &function.blocks {
        let params: &[ValueId] = if id == BlockId::ENTRY {
            &[]
        } else {
            &block.params
        };
        body.block_head(id, params, block.label, &flag("cold", block.is_cold));
        for inst in &block.insts {
            let text = body.inst(inst);
            body.code(text, inst.position);
        }
        let text = body.terminator(block);
        body.code(text, block.terminator_position);
    }
    printer.line("}");
}

fn assign_roles(body: &mut BodyPrinter, function: &Function) {
    for block in function.blocks.values() {
        body.set_role(Role::Defined, &block.params);
        for inst in &block.insts {
            let role = match inst.opcode {
                Opcode::Compute => Role::Computed,
                _ => Role::Defined,
            };
            body.set_role(role, inst.results());
        }
    }
}

// Signatures.

impl Parser<'_> {
    /// Reads a function's parameters or a call's arguments, each with how it is passed.
    /// `read_value` reads one parameter or argument.
    pub(super) fn signature(
        &mut self,
        read_value: fn(&mut Self) -> Parsed<ValueId>,
    ) -> Parsed<(Signature, Vec<ValueId>)> {
        let mut signature = Signature::default();
        let mut values = Vec::new();
        self.list(ROUND, |parser| {
            let index = values.len() as u32;
            if signature.fixed_arguments.is_none() && parser.input.eat("...") {
                signature.fixed_arguments = Some(index);
                return Ok(());
            }
            if signature.vector_results.is_none() && parser.input.eat("vector_results") {
                signature.vector_results = Some(parser.input.field("count")?);
                return Ok(());
            }
            values.push(read_value(parser)?);
            if let Some(keyword) = parser.input.attribute() {
                let passing = parser.passing(keyword)?;
                signature.passing.push((index, passing));
            }
            Ok(())
        })?;
        Ok((signature, values))
    }

    /// Reads the fields of the way to pass an argument whose `keyword` was just read.
    fn passing(&mut self, keyword: &str) -> Parsed<Passing> {
        match keyword {
            "byval" => Ok(Passing::ByValue {
                size: self.input.field("size")?,
                align: self.input.field("align")?,
            }),
            "vector" => Ok(Passing::Vector {
                count: self.input.field("count")?,
            }),
            "sret" => Ok(Passing::StructReturn),
            "together" => Ok(Passing::Together {
                count: self.input.field("count")?,
                align: self.input.field("align")?,
            }),
            _ => Err(self.input.unknown_attribute("an argument")),
        }
    }
}

/// Lists parameters or arguments, which are already formatted, with how each is passed.
pub(super) fn format_signature(signature: &Signature, mut values: Vec<String>) -> String {
    for &(index, passing) in &signature.passing {
        values[index as usize] += &format_passing(passing);
    }
    if let Some(fixed) = signature.fixed_arguments {
        values.insert(fixed as usize, "...".into());
    }
    if let Some(count) = signature.vector_results {
        values.push(format!("vector_results count={count}"));
    }
    format!("({})", commas(values))
}

fn format_passing(passing: Passing) -> String {
    match passing {
        Passing::ByValue { size, align } => format!(" byval size={size} align={align}"),
        Passing::Vector { count } => format!(" vector count={count}"),
        Passing::StructReturn => " sret".into(),
        Passing::Together { count, align } => format!(" together count={count} align={align}"),
    }
}
