//! Writes a DWARF expression as text that does not depend on how its addresses are encoded.

use gimli::{Expression, Operation, UnitOffset};

use super::meaning::{Reader, Tree};
use crate::Result;

/// An operation, and where it begins and ends in its expression.
struct Step<'a> {
    start: usize,
    end: usize,
    operation: Operation<Reader<'a>>,
}

pub(super) fn describe_expression(expression: Expression<Reader>, tree: &Tree) -> Result<String> {
    let steps = read_steps(expression, tree)?;
    let mut words = Vec::new();
    for step in &steps {
        let mut operation = step.operation;
        match &mut operation {
            // A branch is shown with the number of the operation that it leads to.
            Operation::Bra { target } | Operation::Skip { target } => {
                let offset = step.end.wrapping_add_signed((*target).into());
                *target = steps.partition_point(|it| it.start < offset) as i16;
            }
            Operation::RegisterOffset { base_type, .. }
            | Operation::Deref { base_type, .. }
            | Operation::TypedLiteral { base_type, .. }
            | Operation::Convert { base_type }
            | Operation::Reinterpret { base_type }
                if base_type.0 != 0 =>
            {
                *base_type = UnitOffset(tree.numbers[base_type]);
            }
            _ => {}
        }
        words.push(match operation {
            // gimli shows only the first few bytes of these.
            Operation::ImplicitValue { data } => format!("ImplicitValue {:x?}", data.slice()),
            _ => format!("{operation:?}"),
        });
    }
    Ok(words.join(", "))
}

/// Looks up each index, and adds to its result any constant that follows.
fn read_steps<'a>(expression: Expression<Reader<'a>>, tree: &Tree) -> Result<Vec<Step<'a>>> {
    let mut steps: Vec<Step> = Vec::new();
    let mut rest = expression.0;
    while !rest.is_empty() {
        let start = expression.0.len() - rest.len();
        let operation = match Operation::parse(&mut rest, tree.unit.encoding())? {
            Operation::AddressIndex { index } => Operation::Address {
                address: tree.unit.address(index)?,
            },
            Operation::ConstantIndex { index } => Operation::UnsignedConstant {
                value: tree.unit.address(index)?,
            },
            other => other,
        };
        if let Operation::PlusConstant { value: addend } = operation
            && let Some(last) = steps.last_mut()
            && let Operation::Address { address: sum } | Operation::UnsignedConstant { value: sum } =
                &mut last.operation
        {
            *sum = sum.wrapping_add(addend);
            continue;
        }
        let end = expression.0.len() - rest.len();
        steps.push(Step {
            start,
            end,
            operation,
        });
    }
    Ok(steps)
}
