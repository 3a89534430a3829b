//! Instructions that work on each lane alone: arithmetic, comparisons, conversions and choices.

use ir_core::{Op, Recipe, Type, ValueId};
use smallvec::SmallVec;

use super::{Body, Scalars};
use crate::Result;
use crate::constant::skip_flags;
use crate::types::{Ty, scalar_types};

pub(super) fn binary_op(opcode: &str) -> Option<Op> {
    use Op::*;
    Op::from_name(opcode).filter(|op| {
        matches!(op, Add | Sub | Mul | FAdd | FSub | FMul | FDiv) || (UDiv..=AShr).contains(op)
    })
}

/// [`Op::Copy`] stands for a conversion to or from a pointer, which truncates or zero-extends as needed.
pub(super) fn conversion_op(opcode: &str) -> Option<Op> {
    match opcode {
        "trunc" | "zext" | "sext" | "sitofp" | "uitofp" | "fptosi" | "fptoui" => {
            Op::from_name(opcode)
        }
        "fptrunc" | "fpext" => Some(Op::FConvert),
        "ptrtoint" | "ptrtoaddr" | "inttoptr" => Some(Op::Copy),
        _ => None,
    }
}

fn float_comparison(predicate: &str) -> Option<Op> {
    let is_named = |op: &&Op| op.is_float_comparison() && op.name()[1..] == *predicate;
    Op::ALL.iter().find(is_named).copied()
}

impl Body<'_, '_> {
    /// Schedules an operation, if the types allow it.
    pub(super) fn checked(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> Result<ValueId> {
        let types: SmallVec<[Type; 3]> = operands
            .iter()
            .map(|&operand| self.code.ty(operand))
            .collect();
        self.require(op.accepts(ty, &types))?;
        Ok(self.code.compute(op, ty, operands))
    }

    /// Reads two operands of type `ty`, and combines their lanes.
    fn pairwise(
        &mut self,
        ty: &Ty,
        combine: impl Fn(&mut Self, ValueId, ValueId) -> Result<ValueId>,
    ) -> Result<Scalars> {
        let mut lanes = self.value(ty)?;
        self.cursor.expect(b',')?;
        for (lane, other) in lanes.iter_mut().zip(self.value(ty)?) {
            *lane = combine(self, *lane, other)?;
        }
        Ok(lanes)
    }

    pub(super) fn binary(&mut self, op: Op) -> Result<Scalars> {
        skip_flags(&mut self.cursor)?;
        let ty = self.types.parse(&mut self.cursor)?;
        self.pairwise(&ty, |body, a, b| {
            body.checked(
                op,
                if op.is_comparison() {
                    Type::BOOL
                } else {
                    body.code.ty(a)
                },
                &[a, b],
            )
        })
    }

    pub(super) fn float_remainder(&mut self) -> Result<Scalars> {
        skip_flags(&mut self.cursor)?;
        let ty = self.types.parse(&mut self.cursor)?;
        self.pairwise(&ty, |body, a, b| {
            body.call_math("fmod", body.code.ty(a), &[a, b])
        })
    }

    pub(super) fn compare(&mut self, is_float: bool) -> Result<Scalars> {
        skip_flags(&mut self.cursor)?;
        let (start, predicate) = (self.cursor, self.cursor.word());
        let op = match predicate {
            "true" | "false" if is_float => {
                let ty = self.types.parse(&mut self.cursor)?;
                return self.pairwise(&ty, |body, _, _| {
                    Ok(body.code.constant(Type::BOOL, (predicate == "true").into()))
                });
            }
            _ if is_float => float_comparison(predicate),
            _ => Op::from_name(predicate).filter(|op| op.is_comparison() && !op.is_floating()),
        };
        self.binary(op.ok_or_else(|| start.expected("a comparison"))?)
    }

    pub(super) fn negate(&mut self) -> Result<Scalars> {
        skip_flags(&mut self.cursor)?;
        self.operand()?
            .into_iter()
            .map(|lane| self.checked(Op::FNeg, self.code.ty(lane), &[lane]))
            .collect()
    }

    pub(super) fn convert(&mut self, op: Op) -> Result<Scalars> {
        skip_flags(&mut self.cursor)?;
        let from = self.types.parse(&mut self.cursor)?;
        let mut lanes = self.value(&from)?;
        self.cursor.expect_word("to")?;
        let (place, to) = (self.cursor, self.types.parse(&mut self.cursor)?);
        let leaves = to.leaves(&place)?;
        self.require(scalar_types(&leaves).count() == lanes.len())?;
        for (lane, ty) in lanes.iter_mut().zip(scalar_types(&leaves)) {
            let resizes = op == Op::Copy && !ty.is_float() && !self.code.ty(*lane).is_float();
            *lane = if resizes {
                self.code.resize(*lane, ty, false)
            } else {
                self.checked(op, ty, &[*lane])?
            };
        }
        Ok(lanes)
    }

    pub(super) fn select(&mut self) -> Result<Scalars> {
        skip_flags(&mut self.cursor)?;
        let (conditions, mut lanes, others) =
            (self.operand()?, self.next_operand()?, self.next_operand()?);
        self.require(
            lanes.len() == others.len()
                && (conditions.len() == 1 || conditions.len() == lanes.len()),
        )?;
        for ((lane, other), &condition) in
            lanes.iter_mut().zip(others).zip(conditions.iter().cycle())
        {
            *lane = self.checked(Op::Select, self.code.ty(*lane), &[condition, *lane, other])?;
        }
        Ok(lanes)
    }

    /// Only an undefined value can differ from one use to the next.
    pub(super) fn freeze(&mut self) -> Result<Scalars> {
        let mut lanes = self.operand()?;
        let values = &mut self.code.function.values;
        for lane in &mut lanes {
            if values.recipe(*lane) == Recipe::Undefined {
                *lane = values.constant(values.ty(*lane), 0);
            }
        }
        Ok(lanes)
    }
}
