//! Gives a recipe to each value that a native instruction moves into or out of a lane. A debugger
//! can then show a scalar from the vector's register, once its own has been reused.
//!
//! Instruction selection must not see these recipes, so they are set after it.

use ir_core::{EntityRef, Lane, Op, Recipe, Type, ValueId, Values};

use super::lowering::VectorOp;

pub(crate) enum LaneMove {
    /// The low bits of `result` are a lane of `register`.
    Extract {
        result: ValueId,
        register: ValueId,
        lane: Lane,
        index: u8,
    },
    /// The register `result` has `scalar` in one lane, and in the others what `others` has.
    Insert {
        result: ValueId,
        others: Option<ValueId>,
        scalar: ValueId,
        lane: Lane,
        index: u8,
    },
}

impl LaneMove {
    /// The move that an operation has made, if any. Its code defines the values from `first_new` on.
    pub(super) fn of(
        op: VectorOp,
        lane: Lane,
        args: &[ValueId],
        mut result: ValueId,
        values: &Values,
        first_new: usize,
    ) -> Option<Self> {
        // These need no instruction, so the value that a register holds is their operand.
        while let Recipe::Op(Op::Copy | Op::Trunc | Op::Bitcast, [operand, ..]) =
            values.recipe(result)
        {
            result = operand;
        }
        if result.index() < first_new || values.recipe(result).is_constant() {
            return None;
        }
        let insert = |others, scalar, index| Self::Insert {
            result,
            others,
            scalar,
            lane,
            index,
        };
        match (op, args) {
            (VectorOp::Extract(index), &[register]) => Some(Self::Extract {
                result,
                register,
                lane,
                index,
            }),
            (VectorOp::Insert(index), &[others, scalar]) => {
                Some(insert(Some(others), scalar, index))
            }
            (VectorOp::FromScalar | VectorOp::Splat, &[scalar]) => Some(insert(None, scalar, 0)),
            _ => None,
        }
    }

    pub(crate) fn set_recipe(self, values: &mut Values) {
        let (result, bits) = match self {
            Self::Extract {
                result,
                register,
                lane,
                index,
            } => {
                let lane_bits = lane.bits() as u16;
                let low = values.extract(register, u32::from(index) * lane.bits(), lane_bits);
                (result, with_unknown_upper_bits(values, low, result))
            }
            Self::Insert {
                result,
                others,
                scalar,
                lane,
                index,
            } => {
                let ty = Type::Vector(lane, lane.per_register().into());
                // Where the other lanes are constants, the recipe must not fold into one.
                let others = match others.filter(|&it| !values.recipe(it).is_constant()) {
                    Some(register) => values.expression(Op::Bitcast, ty, &[register]),
                    None => values.opaque(ty),
                };
                let index = values.constant(Type::I32, index.into());
                let recipe = Recipe::op(Op::Insert, &[others, scalar, index]);
                (result, values.intern(ty, recipe))
            }
        };
        let is_same_type = values.ty(bits) == values.ty(result);
        let op = if is_same_type { Op::Copy } else { Op::Bitcast };
        values.set_recipe(result, Recipe::op(op, &[bits]));
    }
}

/// An integer as wide as `result`, of which only the `low` bits are known.
fn with_unknown_upper_bits(values: &mut Values, low: ValueId, result: ValueId) -> ValueId {
    let ty = values.ty(result).as_int();
    let upper_bits = ty.bits() - values.ty(low).bits();
    if upper_bits == 0 {
        return low;
    }
    let upper = values.opaque(Type::Int(upper_bits as u16));
    values.expression(Op::Concat, ty, &[low, upper])
}
