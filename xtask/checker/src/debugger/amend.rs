//! Respells the operations that gimli's evaluator gets wrong, with others that mean the same.
//!
//! It adds zero to a typed register, which turns -0.0 into +0.0, and it takes an integer as unsigned when it
//! converts one to a float. A Wasm value is read whole if it is the result, and is otherwise cut to an address.

use gimli::constants::*;
use gimli::{Encoding, Operation, UnitOffset, ValueType};
use rustc_hash::FxHashMap;

use super::{Expression, Failure, Reader};

pub(super) type BaseTypes = FxHashMap<UnitOffset, ValueType>;

// No entry has these offsets, which lie in the unit's header.
const U32: u8 = 1;
const U64: u8 = 2;
const I64: u8 = 3;

pub(super) fn own_base_types() -> BaseTypes {
    let types = [
        (U32, ValueType::U32),
        (U64, ValueType::U64),
        (I64, ValueType::I64),
    ];
    types
        .into_iter()
        .map(|(offset, ty)| (UnitOffset(offset.into()), ty))
        .collect()
}

pub(super) fn amend(
    source: Reader,
    encoding: Encoding,
    types: &BaseTypes,
) -> Result<Expression, Failure> {
    use ValueType::{F32, F64, I8, I16, I32};
    let (mut rest, mut amended) = (source, Vec::new());
    let (mut new_offsets, mut branches) = (FxHashMap::default(), Vec::new());
    // The type on top of the stack, if the last operation named it.
    let mut top = None;
    while !rest.is_empty() {
        let start = source.len() - rest.len();
        let operation = Operation::parse(&mut rest, encoding)?;
        let end = source.len() - rest.len();
        let bytes = &source.slice()[start..end];
        new_offsets.insert(start, amended.len());
        let ty = match operation {
            Operation::RegisterOffset { base_type, .. }
            | Operation::Deref { base_type, .. }
            | Operation::TypedLiteral { base_type, .. }
            | Operation::Convert { base_type }
            | Operation::Reinterpret { base_type } => types.get(&base_type).copied(),
            _ => None,
        };
        match (operation, ty) {
            (
                Operation::RegisterOffset {
                    register,
                    base_type,
                    ..
                },
                Some(F32 | F64),
            ) => {
                amended.push(DW_OP_regval_type.0);
                gimli::leb128::write::unsigned(&mut amended, register.0.into())?;
                amended.extend([if ty == Some(F32) { U32 } else { U64 }, DW_OP_reinterpret.0]);
                gimli::leb128::write::unsigned(&mut amended, base_type.0 as u64)?;
            }
            (Operation::Convert { .. }, Some(F32 | F64))
                if matches!(top, Some(I8 | I16 | I32 | ValueType::I64)) =>
            {
                // A negative number is converted as its magnitude, and negated again.
                let size = bytes.len() as u8;
                amended.extend([
                    DW_OP_convert.0,
                    I64,
                    DW_OP_dup.0,
                    DW_OP_lit0.0,
                    DW_OP_convert.0,
                    I64,
                    DW_OP_lt.0,
                ]);
                amended.extend(
                    [
                        &[DW_OP_bra.0, size + 3, 0],
                        bytes,
                        &[DW_OP_skip.0, size + 2, 0],
                    ]
                    .concat(),
                );
                amended.extend([&[DW_OP_neg.0], bytes, &[DW_OP_neg.0]].concat());
            }
            (Operation::Bra { target } | Operation::Skip { target }, _) => {
                amended.extend(bytes);
                branches.push((amended.len(), end.wrapping_add_signed(target.into())));
            }
            (
                Operation::WasmLocal { .. }
                | Operation::WasmGlobal { .. }
                | Operation::WasmStack { .. },
                _,
            ) if rest.first() != Some(&DW_OP_stack_value.0) => {
                amended.extend([bytes, &[DW_OP_convert.0, 0]].concat());
            }
            _ => amended.extend(bytes),
        }
        top = ty;
    }
    new_offsets.insert(source.len(), amended.len());
    for (end, target) in branches {
        let target = *new_offsets
            .get(&target)
            .ok_or("an expression branches into an operation")?;
        amended[end - 2..end]
            .copy_from_slice(&i16::try_from(target as isize - end as isize)?.to_le_bytes());
    }
    Ok(amended)
}
