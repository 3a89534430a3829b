//! The terminators that end the blocks of an SSA function.
//!
//! In a `switch` or a `table`, each edge is followed by the numbers that lead to it, as in
//! `switch %x, other, small [0, 1], large [100]`.

use ir_core::ssa::{Block, Case, Terminator};
use ir_core::{Error, ValueId};

use crate::parser::{Parser, SQUARE};
use crate::printer::{BodyPrinter, commas, wrap};
use crate::tokens::Parsed;

const KEYWORDS: [&str; 8] = [
    "unreachable",
    "return",
    "jump",
    "branch",
    "switch",
    "table",
    "indirect",
    "invoke",
];

impl Parser<'_> {
    pub(super) fn is_at_terminator(&self) -> bool {
        KEYWORDS.contains(&self.input.peek())
    }

    /// Reads the terminator that comes next into `block`, with its edges and its position.
    pub(super) fn terminator(&mut self, block: &mut Block) -> Parsed {
        let start = self.input.offset();
        block.terminator = match self.input.advance() {
            "unreachable" => Terminator::Unreachable,
            "return" => Terminator::Return(self.rest_of_line(Self::operand)?.into()),
            "invoke" => {
                block.edges = self.separated(Self::edge)?.into();
                Terminator::Invoke
            }
            "jump" => {
                block.edges.push(self.edge()?);
                Terminator::Jump
            }
            "branch" => Terminator::Branch(self.operand_and_edges(block)?),
            "indirect" => Terminator::Indirect(self.operand_and_edges(block)?),
            "switch" => {
                let selector = self.operand()?;
                let cases = self.cases(block)?;
                Terminator::Switch(selector, cases)
            }
            "table" => {
                let selector = self.operand()?;
                let cases = self.cases(block)?;
                jump_table(selector, &cases, start)?
            }
            _ => unreachable!("the caller saw one of `KEYWORDS`"),
        };
        block.terminator_position = self.line_position()?;
        Ok(())
    }

    /// Reads the value that chooses an edge, and then adds the edges to `block`.
    fn operand_and_edges(&mut self, block: &mut Block) -> Parsed<ValueId> {
        let value = self.operand()?;
        while self.input.eat(",") {
            block.edges.push(self.edge()?);
        }
        Ok(value)
    }

    /// Adds the edges of a `switch` or a `table` to `block`, and returns its cases in order.
    fn cases(&mut self, block: &mut Block) -> Parsed<Vec<Case>> {
        let mut cases = Vec::new();
        while self.input.eat(",") {
            let edge = block.edges.len() as u32;
            block.edges.push(self.edge()?);
            for number in self.optional_list(SQUARE, |parser| parser.input.number())? {
                cases.push(Case { number, edge });
            }
        }
        cases.sort_unstable();
        Ok(cases)
    }
}

/// Makes a table from sorted cases. `start` is the offset in the text that an error points to.
fn jump_table(selector: ValueId, cases: &[Case], start: usize) -> Parsed<Terminator> {
    let is_dense = (0..).zip(cases).all(|(index, case)| case.number == index);
    if !is_dense {
        let message = "a table must have each number from 0 to its highest, once";
        return Err(Error::at(start, message));
    }
    let entries = cases.iter().map(|case| case.edge).collect();
    Ok(Terminator::Table(selector, entries))
}

impl BodyPrinter<'_, '_> {
    pub(super) fn terminator(&mut self, block: &Block) -> String {
        let mut numbers_by_edge = vec![Vec::new(); block.edges.len()];
        for case in sorted_cases(&block.terminator) {
            numbers_by_edge[case.edge as usize].push(case.number);
        }
        let mut operands = Vec::new();
        for &arg in block.terminator.args() {
            operands.push(self.operand(arg));
        }
        for (edge, numbers) in block.edges.iter().zip(numbers_by_edge) {
            operands.push(self.edge(edge) + &wrap(" [", commas(numbers), "]"));
        }
        let operands = wrap(" ", commas(operands), "");
        format!("{}{operands}", keyword(&block.terminator))
    }
}

fn keyword(terminator: &Terminator) -> &'static str {
    match terminator {
        Terminator::Unreachable => "unreachable",
        Terminator::Return(_) => "return",
        Terminator::Jump => "jump",
        Terminator::Invoke => "invoke",
        Terminator::Branch(_) => "branch",
        Terminator::Switch(..) => "switch",
        Terminator::Table(..) => "table",
        Terminator::Indirect(_) => "indirect",
    }
}

/// The cases of a `switch` or a `table`, in the order of their numbers. Others have none.
fn sorted_cases(terminator: &Terminator) -> Vec<Case> {
    match terminator {
        Terminator::Switch(_, cases) => {
            let mut cases = cases.to_vec();
            cases.sort_unstable();
            cases
        }
        Terminator::Table(_, entries) => {
            let numbered = (0..).zip(entries);
            numbered
                .map(|(number, &edge)| Case { number, edge })
                .collect()
        }
        _ => Vec::new(),
    }
}
