//! Assembly text: the module's pieces, and the statements of SSA code.

use ir_core::assembly::{Constraint, Piece, PieceId, Statement, mentioned_symbols};
use ir_core::ssa::Opcode;
use ir_core::{Origin, ValueId};

use crate::lexer::{numbered, quote};
use crate::parser::{Parser, ROUND};
use crate::printer::{BodyPrinter, Printer, flag, optional};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads what follows the word `assembly` of an item that begins at `start`.
    pub(super) fn piece_definition(&mut self, start: usize) -> Parsed {
        let mut piece = Piece {
            text: self.input.string()?,
            origin: Origin::at(start),
            ..Piece::default()
        };
        if self.input.eat("function") {
            piece.function = Some(self.assigned(Self::symbol)?);
        }
        self.module.assembly.pieces.push(piece);
        Ok(())
    }

    /// Reads the number of a piece. The module's pieces count from 0, in the order of the text.
    pub(super) fn piece(&mut self) -> Parsed<PieceId> {
        let number = |word| u32::try_from(numbered(word, "piece")?).ok();
        let id = |word| {
            number(word)
                .filter(|&it| it < u32::MAX)
                .map(PieceId::from_u32)
        };
        self.input.require("a piece, such as `piece0`", id)
    }

    /// Reads what follows the word `asm`, and puts the operands in `args`.
    pub(super) fn assembly_statement(&mut self, args: &mut Vec<ValueId>) -> Parsed<Opcode> {
        let template = self.input.string()?;
        self.input.expect(",")?;
        let Some(constraints) = Constraint::parse_list(&self.input.string()?, 0) else {
            return Err(self.input.reject("is no list of constraints"));
        };
        *args = self.list(ROUND, Self::operand)?;
        let mut statement = Statement {
            template,
            constraints,
            ..Statement::default()
        };
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "intel" => statement.is_intel = true,
                "align_stack" => statement.aligns_stack = true,
                _ => return Err(self.input.unknown_attribute("inline assembly")),
            }
        }
        Ok(Opcode::Assembly(Box::new(statement)))
    }
}

impl Printer<'_> {
    pub(super) fn pieces(&mut self) {
        for symbol in mentioned_symbols(self.module) {
            self.is_mentioned[symbol] = true;
        }
        for piece in self.module.assembly.pieces.values() {
            let function = optional("function", piece.function.map(|it| self.symbol(it)));
            self.line(format!("assembly {}{function}", quote(&piece.text)));
        }
    }
}

impl BodyPrinter<'_, '_> {
    pub(super) fn assembly_statement(&mut self, statement: &Statement, args: &[ValueId]) -> String {
        let constraints = statement.constraints.iter().map(Constraint::to_string);
        let constraints = quote(constraints.collect::<Vec<_>>().join(","));
        let template = quote(&statement.template);
        let mut text = format!("asm {template}, {constraints} ({})", self.operands(args));
        text += &flag("intel", statement.is_intel);
        text += &flag("align_stack", statement.aligns_stack);
        text
    }
}
