//! The values of attributes that are blocks of bytes. gimli is given them ready encoded.

use std::ops::RangeInclusive;

use gimli::DwOp;
use gimli::leb128::write::Leb128;
use gimli::write::{AttributeValue, Expression};
use ir_core::source::{OperandKind, Operation};

/// An expression in which `operand` belongs to the last operation of `before`. gimli would shorten
/// a small `DW_OP_constu` to a literal.
pub(super) fn raw_expression(before: &[DwOp], operand: u64, after: &[DwOp]) -> AttributeValue {
    let mut bytes: Vec<_> = before.iter().map(|operation| operation.0).collect();
    bytes.extend(Leb128::unsigned(operand).bytes());
    bytes.extend(after.iter().map(|operation| operation.0));
    AttributeValue::Exprloc(Expression::raw(bytes))
}

/// An expression that the source gives for a type.
pub(super) fn type_expression(operations: &[Operation]) -> AttributeValue {
    let mut bytes = Vec::new();
    for &operation in operations {
        if let Some(literal) = operation.literal_code() {
            bytes.push(literal);
            continue;
        }
        let Operation { operator, operand } = operation;
        bytes.push(operator.code);
        match operator.operand {
            OperandKind::None => {}
            OperandKind::Size => bytes.push(operand as u8),
            OperandKind::Unsigned => bytes.extend(Leb128::unsigned(operand).bytes()),
            OperandKind::Signed => bytes.extend(Leb128::signed(operand as i64).bytes()),
        }
    }
    AttributeValue::Exprloc(Expression::raw(bytes))
}

/// The values that select a variant (DWARF 5, section 5.7.10). Their encoding has the sign of the
/// discriminant's type.
pub(super) fn discriminant_list(
    ranges: &[RangeInclusive<i128>],
    is_signed: bool,
) -> AttributeValue {
    let encode = |number: i128| {
        if is_signed {
            Leb128::signed(number as i64)
        } else {
            Leb128::unsigned(number as u64)
        }
    };
    let mut bytes = Vec::new();
    for range in ranges {
        let first = encode(*range.start());
        if range.start() == range.end() {
            bytes.push(gimli::DW_DSC_label.0);
            bytes.extend(first.bytes());
        } else {
            bytes.push(gimli::DW_DSC_range.0);
            bytes.extend(first.bytes());
            bytes.extend(encode(*range.end()).bytes());
        }
    }
    AttributeValue::Block(bytes)
}
