//! Computes with scalars what only vectors have as one operation: minima, maxima, absolute values,
//! averages and saturating sums. The integers may have any width.

use super::Builder;
use crate::Op::{self, *};
use crate::{Type, ValueId, Values};

/// Where scalar operations go: into code, or into expressions that are never scheduled.
pub trait ScalarCode {
    fn values(&mut self) -> &mut Values;

    fn operation(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> ValueId;

    /// Computes arithmetic or a comparison.
    fn combine(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let ty = self.values().ty(a);
        let ty = if op.is_comparison() { Type::BOOL } else { ty };
        self.operation(op, ty, &[a, b])
    }

    fn combine_with(&mut self, op: Op, a: ValueId, bits: u64) -> ValueId {
        let ty = self.values().ty(a);
        let b = self.values().constant(ty, bits);
        self.combine(op, a, b)
    }

    fn choose(&mut self, condition: ValueId, a: ValueId, b: ValueId) -> ValueId {
        let ty = self.values().ty(a);
        self.operation(Select, ty, &[condition, a, b])
    }

    /// Computes any operation that works lane by lane, also one that scalars lack.
    fn one_lane(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> ValueId {
        let a = operands[0];
        let b = operands[operands.len() - 1];
        let comparison = match op {
            UMin => ULt,
            UMax => UGt,
            SMin => SLt,
            SMax => SGt,
            UAddSat => return saturate(self, Add, false, a, b),
            SAddSat => return saturate(self, Add, true, a, b),
            USubSat => return saturate(self, Sub, false, a, b),
            SSubSat => return saturate(self, Sub, true, a, b),
            UAverage if ty == Type::BOOL => return self.combine(Or, a, b),
            UAverage => {
                let either = self.combine(Or, a, b);
                let different = self.combine(Xor, a, b);
                let halved = self.combine_with(LShr, different, 1);
                return self.combine(Sub, either, halved);
            }
            Abs => {
                let zero = self.values().constant(ty, 0);
                let negated = self.combine(Sub, zero, a);
                let is_negative = self.combine(SLt, a, zero);
                return self.choose(is_negative, negated, a);
            }
            _ => return self.operation(op, ty, operands),
        };
        let holds = self.combine(comparison, a, b);
        self.choose(holds, a, b)
    }

    /// Whether a sum or a difference overflowed, given its `wrapped` result.
    fn sum_overflowed(
        &mut self,
        op: Op,
        is_signed: bool,
        [a, b]: [ValueId; 2],
        wrapped: ValueId,
    ) -> ValueId {
        match (op, is_signed) {
            (Add, false) => self.combine(ULt, wrapped, a),
            (_, false) => self.combine(ULt, a, b),
            (_, true) => {
                // The result overflowed if it lies on the wrong side of `a` for the sign of `b`.
                let went_down = self.combine(SLt, wrapped, a);
                let should_go_down = self.combine_with(if op == Add { SLt } else { SGt }, b, 0);
                self.combine(Xor, went_down, should_go_down)
            }
        }
    }

    /// The result of an operation on `a` that overflows away from zero.
    fn saturation_limit(&mut self, is_signed: bool, a: ValueId) -> ValueId {
        let ty = self.values().ty(a);
        // A constant has at most 64 bits.
        let one_bit = self.values().constant(Type::BOOL, 1);
        let ones = self.operation(SExt, ty, &[one_bit]);
        if !is_signed {
            return ones;
        }
        let max = match ty {
            Type::BOOL => self.values().constant(ty, 0),
            _ => self.combine_with(LShr, ones, 1),
        };
        let sign = self.combine_with(AShr, a, (ty.bits() - 1).into());
        self.combine(Xor, sign, max)
    }
}

fn saturate<C: ScalarCode + ?Sized>(
    code: &mut C,
    op: Op,
    is_signed: bool,
    a: ValueId,
    b: ValueId,
) -> ValueId {
    let limit = if op == Sub && !is_signed {
        let ty = code.values().ty(a);
        code.values().constant(ty, 0)
    } else {
        code.saturation_limit(is_signed, a)
    };
    let wrapped = code.combine(op, a, b);
    let overflowed = code.sum_overflowed(op, is_signed, [a, b], wrapped);
    code.choose(overflowed, limit, wrapped)
}

impl ScalarCode for Builder<'_> {
    fn values(&mut self) -> &mut Values {
        &mut self.function.values
    }

    fn operation(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> ValueId {
        self.compute(op, ty, operands)
    }
}

impl ScalarCode for Values {
    fn values(&mut self) -> &mut Values {
        self
    }

    fn operation(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> ValueId {
        self.expression(op, ty, operands)
    }
}
