//! The parts of an attribute's value that is an expression, as in `(push_object_address, deref)`,
//! or a list of numbers, as in `[1, 3:9]`.

use std::ops::RangeInclusive;

use ir_core::source::{OperandKind, Operation, Operator};

use crate::parser::Parser;
use crate::tokens::Parsed;

impl Parser<'_> {
    pub(super) fn type_operation(&mut self) -> Parsed<Operation> {
        let wanted = "a DWARF operator, such as `deref`";
        let operator = self.input.require(wanted, Operator::from_name)?;
        let operand = match operator.operand {
            OperandKind::None => 0,
            OperandKind::Signed => self.input.number::<i64>()? as u64,
            OperandKind::Unsigned | OperandKind::Size => self.input.number()?,
        };
        Ok(Operation { operator, operand })
    }

    pub(super) fn value_range(&mut self) -> Parsed<RangeInclusive<i128>> {
        let first = self.input.number()?;
        if !self.input.eat(":") {
            return Ok(first..=first);
        }
        Ok(first..=self.input.number()?)
    }
}

pub(super) fn format_operation(&Operation { operator, operand }: &Operation) -> String {
    let name = operator.name;
    match operator.operand {
        OperandKind::None => name.into(),
        OperandKind::Signed => format!("{name} {}", operand as i64),
        OperandKind::Unsigned | OperandKind::Size => format!("{name} {operand}"),
    }
}

pub(super) fn format_range(range: &RangeInclusive<i128>) -> String {
    if range.start() == range.end() {
        range.start().to_string()
    } else {
        format!("{}:{}", range.start(), range.end())
    }
}
