//! The line that begins a block, and the edges between blocks.

use ir_core::{BlockId, Edge, Error, SymbolId, ValueId};

use crate::lexer::TokenKind;
use crate::parser::{Parser, ROUND};
use crate::printer::{BodyPrinter, commas, optional, wrap};
use crate::tokens::Parsed;

/// The stage of a function, which decides the attributes that its blocks can have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Ssa,
    Allocated,
    Finished,
}

/// The line that begins a block, as in `loop(%i: i32) cold:`.
#[derive(Default)]
pub(super) struct BlockHead {
    pub params: Vec<ValueId>,
    pub label: Option<SymbolId>,
    pub premise: Option<ValueId>,
    pub is_cold: bool,
    pub is_aligned: bool,
}

impl Parser<'_> {
    /// Reads the line that begins a block, up to its colon.
    pub(super) fn block_head(&mut self, stage: Stage) -> Parsed<BlockHead> {
        // The name got its id when the function began.
        self.input.take(TokenKind::Word)?;
        let mut head = BlockHead {
            params: self.optional_list(ROUND, Self::definition)?,
            ..BlockHead::default()
        };
        while let Some(attribute) = self.input.attribute() {
            match (attribute, stage) {
                ("label", _) => head.label = Some(self.assigned(Self::symbol)?),
                ("given", Stage::Allocated | Stage::Finished) => {
                    head.premise = Some(self.assigned(Self::operand)?);
                }
                ("cold", Stage::Ssa) => head.is_cold = true,
                ("aligned", Stage::Allocated) => head.is_aligned = true,
                _ => return Err(self.input.unknown_attribute("a block")),
            }
        }
        Ok(head)
    }

    /// The error for a line of code before the first block, or after the last one has ended.
    pub(super) fn code_outside_block(&self) -> Error {
        self.input.expected("the name of a block, as in `entry:`")
    }

    /// Reads a block's name, and the arguments for its parameters if it has any.
    pub(super) fn edge(&mut self) -> Parsed<Edge> {
        let name = self.input.take(TokenKind::Word)?;
        let Some(&target) = self.body.blocks.get(name) else {
            return Err(self.input.reject("is not a block of this function"));
        };
        let args = self.optional_list(ROUND, Self::operand)?.into();
        Ok(Edge { target, args })
    }
}

impl BodyPrinter<'_, '_> {
    /// Prints the line that begins a block. `attributes` are those that depend on the stage.
    pub(super) fn block_head(
        &mut self,
        id: BlockId,
        params: &[ValueId],
        label: Option<SymbolId>,
        attributes: &str,
    ) {
        let params = wrap("(", self.definitions(params), ")");
        let label = optional("label", label.map(|label| self.printer.symbol(label)));
        let line = format!("{id}{params}{label}{attributes}:");
        self.printer.line(line);
    }

    /// The attribute that gives the condition known to hold on entry to a block.
    pub(super) fn premise(&mut self, premise: Option<ValueId>) -> String {
        optional("given", premise.map(|condition| self.operand(condition)))
    }

    pub(super) fn edge(&mut self, edge: &Edge) -> String {
        let args = wrap("(", self.operands(&edge.args), ")");
        format!("{}{args}", edge.target)
    }

    /// Prints the `->` line that ends a block of allocated or finished code, if it has edges.
    pub(super) fn successors(&mut self, edges: &[Edge]) {
        if edges.is_empty() {
            return;
        }
        let edges = commas(edges.iter().map(|edge| self.edge(edge)));
        self.printer.indented(format!("-> {edges}"));
    }
}
