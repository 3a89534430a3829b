//! `callbr`, which is C's `asm goto` and a `label` operand of Rust's `asm!`.
//!
//! Each label becomes one within the statement, where a new output gets that label's number. A
//! `switch` on the output then follows the edge, so control always leaves a statement at its end.

use ir_core::Type;
use ir_core::assembly::isa_of;
use ir_core::ssa::{Case, Terminator};
use ir_core::target::Isa;

use super::Body;
use super::asm_statement::ParsedStatement;
use super::edges::Successor;
use crate::Result;
use crate::types::{Scalars, Shape};

impl<'a> Body<'a, '_> {
    pub(super) fn asm_goto(&mut self) -> Result<Option<Scalars>> {
        let block = self.code.block;
        let Some(isa) = isa_of(&self.context.target) else {
            return Err(self.start.unsupported("`asm goto` on this target"));
        };
        let result = self.parse_type()?;
        self.cursor.expect_word("asm")?;
        let mut parsed = self.parse_statement()?;
        self.call_attributes()?;
        let labels = self.goto_labels()?;
        let mut result_types = self.result_types(&parsed.constraints, &result)?;
        result_types.push(vec![Type::I32]);
        self.add_exits(&mut parsed, labels.len() - 1, isa)?;
        let mut scalars = self.add_statement(parsed, result_types, isa)?;
        let exit = scalars.pop().expect("the last output was just added");
        let parts = self.parts_of(&result, scalars)?;

        let mut successors: Vec<Successor> = Vec::new();
        let mut cases = Vec::new();
        for (number, label) in (0..).zip(labels) {
            let known = successors.iter().position(|it| it.name == label.name);
            let edge = known.unwrap_or(successors.len()) as u32;
            if known.is_none() {
                successors.push(label);
            }
            if edge != 0 {
                cases.push(Case { number, edge });
            }
        }
        let terminator = Terminator::Switch(exit, cases.into_iter().collect());
        self.terminate_for(block, terminator, successors);
        Ok((!matches!(result.shape, Shape::Void)).then_some(parts))
    }

    /// Reads `to label %next [label %a, label %b]`.
    fn goto_labels(&mut self) -> Result<Vec<Successor<'a>>> {
        self.cursor.expect_word("to")?;
        let mut labels = vec![self.successor()?];
        self.cursor.expect(b'[')?;
        while self.cursor.next_item(b']', labels.len() == 1)? {
            labels.push(self.successor()?);
        }
        Ok(labels)
    }

    /// Replaces the label operands, which come last, with the output that tells them apart.
    fn add_exits(&self, parsed: &mut ParsedStatement, label_count: usize, isa: Isa) -> Result<()> {
        let all = parsed.constraints.split(',').filter(|it| !it.is_empty());
        let (labels, mut others): (Vec<&str>, Vec<&str>) = all.partition(|it| it.starts_with('!'));
        if labels.len() != label_count {
            return Err(self.start.unsupported("`asm goto` from before LLVM 15"));
        }
        let output = others.iter().filter(|it| !it.starts_with('~')).count();
        others.push("=r");
        parsed.constraints = others.join(",");

        let label = |exit: usize| format!(".Lexit${{:uid}}_{exit}");
        let leave = |exit: usize| match isa {
            Isa::Aarch64 => format!("mov ${{{output}:w}}, {exit}"),
            _ => format!("mov $($${exit}, ${{{output}:k}}$|${{{output}:k}}, {exit}$)"),
        };
        let jump = if isa == Isa::Aarch64 { "b" } else { "jmp" };
        let end = label(0);
        let template = &mut parsed.statement.template;
        for exit in 1..=label_count {
            let number = output + exit - 1;
            *template = template.replace(&format!("${{{number}:l}}"), &label(exit));
        }
        if names_operand_from(template, output) {
            return Err(self.start.unsupported("a label without `%l` in `asm goto`"));
        }
        *template += &format!("\n{}", leave(0));
        for exit in 1..=label_count {
            *template += &format!("\n{jump} {end}\n{}:\n{}", label(exit), leave(exit));
        }
        *template += &format!("\n{end}:");
        Ok(())
    }
}

/// Whether a template names an operand whose number is `first` or more.
fn names_operand_from(template: &str, first: usize) -> bool {
    let without_dollars = template.replace("$$", "");
    without_dollars.split('$').skip(1).any(|escape| {
        let inside = escape.trim_start_matches('{');
        let digits = inside.split(|c: char| !c.is_ascii_digit()).next();
        let number = digits.and_then(|it| it.parse::<usize>().ok());
        number.is_some_and(|number| number >= first)
    })
}
