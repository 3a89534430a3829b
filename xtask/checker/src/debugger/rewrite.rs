//! Rewrites the DWARF operations that gimli's evaluator gets wrong into others that mean the same.
//!
//! - gimli adds zero to a typed register, which turns -0.0 into +0.0.
//! - gimli takes an integer as unsigned when it converts one to a float.
//! - A Wasm value has to be read whole if it is the result, and otherwise cut to an address.
//! - The evaluator has no unit in which to look up the index of an address.

use gimli::constants::*;
use gimli::{Operation, Register, UnitOffset, UnitRef, ValueType};
use rustc_hash::FxHashMap;

use super::{BaseTypes, Expression, Failure, Reader};

// The offsets of the base types that rewritten expressions use. They lie in the unit's header, so
// no DIE has them.
const U32_TYPE: u8 = 1;
const U64_TYPE: u8 = 2;
const I64_TYPE: u8 = 3;
/// Offset 0 stands for DWARF's generic type, which is as wide as an address.
const GENERIC_TYPE: u8 = 0;

/// The base types that rewritten expressions need besides those of the unit.
pub(super) fn extra_base_types() -> BaseTypes {
    let types = [
        (U32_TYPE, ValueType::U32),
        (U64_TYPE, ValueType::U64),
        (I64_TYPE, ValueType::I64),
    ];
    BaseTypes::from_iter(types.map(|(offset, ty)| (UnitOffset(offset.into()), ty)))
}

/// A branch whose distance has to be corrected, since rewriting changes the lengths of operations.
struct Branch {
    /// The offset just past the branch in the new expression.
    new_end: usize,
    /// The offset of its target in the old expression.
    old_target: usize,
}

/// Copies an expression one operation at a time, and then corrects its branches.
pub(super) fn rewrite(
    source: Reader,
    unit: UnitRef<Reader>,
    types: &BaseTypes,
) -> Result<Expression, Failure> {
    let mut rest = source;
    let mut output = Vec::new();
    let mut new_offsets = FxHashMap::default();
    let mut branches = Vec::new();
    // This is the type on top of the stack, if the last operation named it.
    let mut top_type = None;
    while !rest.is_empty() {
        let start = source.len() - rest.len();
        let operation = Operation::parse(&mut rest, unit.encoding())?;
        let end = source.len() - rest.len();
        let bytes = &source.slice()[start..end];
        new_offsets.insert(start, output.len());

        let ty = result_type(&operation, types);
        let gives_float = matches!(ty, Some(ValueType::F32 | ValueType::F64));
        let is_result = rest.first() == Some(&DW_OP_stack_value.0);
        match operation {
            Operation::RegisterOffset {
                register,
                base_type,
                ..
            } if gives_float => {
                let is_single = ty == Some(ValueType::F32);
                let bits_type = if is_single { U32_TYPE } else { U64_TYPE };
                write_float_register(&mut output, register, bits_type, base_type)?;
            }
            Operation::Convert { .. } if gives_float && top_type.is_some_and(is_signed) => {
                write_signed_conversion(&mut output, bytes)
            }
            Operation::AddressIndex { index } => {
                let size = usize::from(unit.encoding().address_size);
                output.push(DW_OP_addr.0);
                output.extend(&unit.address(index)?.to_le_bytes()[..size]);
            }
            Operation::Bra { target } | Operation::Skip { target } => {
                output.extend(bytes);
                branches.push(Branch {
                    new_end: output.len(),
                    old_target: end.wrapping_add_signed(target.into()),
                });
            }
            Operation::WasmLocal { .. }
            | Operation::WasmGlobal { .. }
            | Operation::WasmStack { .. }
                if !is_result =>
            {
                output.extend(bytes);
                output.extend([DW_OP_convert.0, GENERIC_TYPE]);
            }
            _ => output.extend(bytes),
        }
        top_type = ty;
    }
    new_offsets.insert(source.len(), output.len());

    for Branch {
        new_end,
        old_target,
    } in branches
    {
        let Some(&new_target) = new_offsets.get(&old_target) else {
            return Err("an expression branches into an operation".into());
        };
        let distance = i16::try_from(new_target as isize - new_end as isize)?;
        output[new_end - size_of::<i16>()..new_end].copy_from_slice(&distance.to_le_bytes());
    }
    Ok(output)
}

/// The type of an operation's result, if the operation names one.
fn result_type(operation: &Operation<Reader>, types: &BaseTypes) -> Option<ValueType> {
    match operation {
        Operation::RegisterOffset { base_type, .. }
        | Operation::Deref { base_type, .. }
        | Operation::TypedLiteral { base_type, .. }
        | Operation::Convert { base_type }
        | Operation::Reinterpret { base_type } => types.get(base_type).copied(),
        _ => None,
    }
}

fn is_signed(ty: ValueType) -> bool {
    matches!(
        ty,
        ValueType::I8 | ValueType::I16 | ValueType::I32 | ValueType::I64
    )
}

/// Reads a register as an integer, to which adding zero is harmless, and reinterprets that.
fn write_float_register(
    output: &mut Expression,
    register: Register,
    bits_type: u8,
    float_type: UnitOffset,
) -> Result<(), Failure> {
    output.push(DW_OP_regval_type.0);
    gimli::leb128::write::unsigned(output, register.0.into())?;
    output.push(bits_type);
    output.push(DW_OP_reinterpret.0);
    gimli::leb128::write::unsigned(output, float_type.0 as u64)?;
    Ok(())
}

/// Writes `if x < 0 { -convert(-x) } else { convert(x) }`, given the bytes of the conversion.
fn write_signed_conversion(output: &mut Expression, convert: &[u8]) {
    let if_negative = [&[DW_OP_neg.0], convert, &[DW_OP_neg.0]].concat();
    let otherwise = [convert, &[DW_OP_skip.0, if_negative.len() as u8, 0]].concat();
    output.extend([DW_OP_convert.0, I64_TYPE, DW_OP_dup.0]);
    output.extend([DW_OP_lit0.0, DW_OP_convert.0, I64_TYPE, DW_OP_lt.0]);
    output.extend([DW_OP_bra.0, otherwise.len() as u8, 0]);
    output.extend(otherwise);
    output.extend(if_negative);
}
