//! Instructions that work on each lane alone: arithmetic, comparisons, conversions and selects.

use ir_core::{Op, Type, ValueId};
use smallvec::SmallVec;

use super::Body;
use crate::Result;
use crate::types::{Scalars, Ty, part_types, scalar_types};

/// The operation of an arithmetic or bitwise instruction. These have the same names as in LLVM.
pub(super) fn binary_op(opcode: &str) -> Option<Op> {
    use Op::*;
    let op = Op::from_name(opcode)?;
    let is_basic = matches!(op, Add | Sub | Mul | FAdd | FSub | FMul | FDiv);
    let is_division_or_bitwise = (UDiv..=AShr).contains(&op);
    (is_basic || is_division_or_bitwise).then_some(op)
}

/// The operation of a conversion. [`Op::Copy`] stands for one to or from a pointer, which
/// truncates or zero-extends as needed.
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

/// The operation for a predicate of `fcmp`. Its name is the predicate with an `f` in front.
pub(super) fn float_comparison(predicate: &str) -> Option<Op> {
    let has_name = |op: &Op| op.is_float_comparison() && op.name()[1..] == *predicate;
    Op::ALL.iter().copied().find(has_name)
}

impl Body<'_, '_> {
    /// Adds an operation, or fails if it does not accept these types.
    pub(super) fn compute_checked(
        &mut self,
        op: Op,
        ty: Type,
        operands: &[ValueId],
    ) -> Result<ValueId> {
        let type_of = |&operand| self.code.ty(operand);
        let types: SmallVec<[Type; 3]> = operands.iter().map(type_of).collect();
        self.require(op.accepts(ty, &types))?;
        Ok(self.code.compute(op, ty, operands))
    }

    /// Reads two operands of type `ty` with `read`, and combines each part or lane of one with that
    /// of the other.
    fn combine_operands(
        &mut self,
        ty: &Ty,
        read: fn(&mut Self, &Ty) -> Result<Scalars>,
        combine: impl Fn(&mut Self, ValueId, ValueId) -> Result<ValueId>,
    ) -> Result<Scalars> {
        let mut lanes = read(self, ty)?;
        self.cursor.expect(b',')?;
        let others = read(self, ty)?;
        for (lane, other) in lanes.iter_mut().zip(others) {
            *lane = combine(self, *lane, other)?;
        }
        Ok(self.parts_of_lanes(&lanes))
    }

    /// Translates arithmetic, or a comparison whose predicate has been read.
    pub(super) fn binary(&mut self, op: Op) -> Result<Scalars> {
        let is_exact = op == Op::SDiv && self.cursor.eat_word("exact");
        let is_disjoint = op == Op::Or && self.cursor.eat_word("disjoint");
        self.cursor.skip_flags()?;
        let ty = self.parse_type()?;
        self.combine_operands(&ty, Self::parts, |body, a, b| {
            // Setting bits that are known to be clear is a sum, which an address can take in.
            let is_offset = is_disjoint && body.values().as_signed(b).is_some();
            let op = if is_offset { Op::Add } else { op };
            if is_exact && let Some(quotient) = body.divide_exactly(a, b) {
                return Ok(quotient);
            }
            let result = if op.is_comparison() {
                body.code.ty(a).as_bool()
            } else {
                body.code.ty(a)
            };
            body.compute_checked(op, result, &[a, b])
        })
    }

    /// Divides by a positive constant that is known to leave no remainder, as in the difference of two
    /// pointers. That is a shift, and a product with the inverse of the divisor's odd part.
    fn divide_exactly(&mut self, dividend: ValueId, divisor: ValueId) -> Option<ValueId> {
        let divisor = self.values().as_signed(divisor).filter(|&it| it > 0)?;
        if self.code.ty(dividend).is_float() {
            return None;
        }
        let shift = divisor.trailing_zeros();
        let odd = divisor >> shift;
        // An odd number is its own inverse in three bits, and each step of Newton's method doubles that.
        let mut inverse = odd;
        for _ in 0..5 {
            inverse = inverse.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(inverse)));
        }
        let shifted = self.code.binary_with(Op::AShr, dividend, shift.into());
        Some(self.code.binary_with(Op::Mul, shifted, inverse))
    }

    pub(super) fn float_remainder(&mut self) -> Result<Scalars> {
        self.cursor.skip_flags()?;
        let ty = self.parse_type()?;
        self.combine_operands(&ty, Self::value, |body, a, b| {
            body.math("fmod", body.code.ty(a), &[a, b])
        })
    }

    pub(super) fn compare_integers(&mut self) -> Result<Scalars> {
        self.cursor.skip_flags()?;
        let at = self.cursor;
        let predicate = self.cursor.word();
        match Op::from_name(predicate) {
            Some(op) if op.is_comparison() && !op.is_floating() => self.binary(op),
            _ => Err(at.expected("a comparison")),
        }
    }

    pub(super) fn compare_floats(&mut self) -> Result<Scalars> {
        self.cursor.skip_flags()?;
        let at = self.cursor;
        let predicate = self.cursor.word();
        if matches!(predicate, "true" | "false") {
            let answer = u64::from(predicate == "true");
            let ty = self.parse_type()?;
            return self.combine_operands(&ty, Self::value, |body, _, _| {
                Ok(body.code.constant(Type::BOOL, answer))
            });
        }
        let op = float_comparison(predicate).ok_or_else(|| at.expected("a comparison"))?;
        self.binary(op)
    }

    pub(super) fn negate_float(&mut self) -> Result<Scalars> {
        self.cursor.skip_flags()?;
        let mut lanes = self.operand_parts()?;
        for lane in &mut lanes {
            *lane = self.compute_checked(Op::FNeg, self.code.ty(*lane), &[*lane])?;
        }
        Ok(lanes)
    }

    /// Translates a conversion. `op` comes from [`conversion_op`].
    pub(super) fn convert(&mut self, op: Op) -> Result<Scalars> {
        self.cursor.skip_flags()?;
        let mut lanes = self.operand_parts()?;
        self.cursor.expect_word("to")?;
        let leaves = self.types.parse_leaves(&mut self.cursor)?;
        let mut types: SmallVec<[Type; 1]> = part_types(&leaves).collect();
        if types.len() != lanes.len() {
            lanes = self.scalars_of(lanes);
            types = scalar_types(&leaves).collect();
        }
        self.require(types.len() == lanes.len())?;
        for (lane, to) in lanes.iter_mut().zip(types) {
            let from = self.code.ty(*lane);
            self.require(from.lane_count() == to.lane_count())?;
            *lane = if op == Op::Copy && from.lane().is_int() && to.lane().is_int() {
                self.code.resize(*lane, to, false)
            } else {
                self.compute_checked(op, to, &[*lane])?
            };
        }
        Ok(self.parts_of_lanes(&lanes))
    }

    /// The condition is one flag for all parts, or a vector with one for each lane.
    pub(super) fn select(&mut self) -> Result<Scalars> {
        self.cursor.skip_flags()?;
        let mut conditions = self.operand_parts()?;
        let if_true = self.next_operand_parts()?;
        let if_false = self.next_operand_parts()?;
        if if_true.len() > 1 {
            conditions = self.scalars_of(conditions);
        }
        self.require(if_true.len() == if_false.len())?;
        self.require(conditions.len() == 1 || conditions.len() == if_true.len())?;

        let choices = if_true.into_iter().zip(if_false);
        let mut lanes = Scalars::new();
        for ((a, b), &condition) in choices.zip(conditions.iter().cycle()) {
            lanes.push(self.compute_checked(Op::Select, self.code.ty(a), &[condition, a, b])?);
        }
        Ok(lanes)
    }
}
