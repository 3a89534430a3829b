//! The pure operations. Integer arithmetic wraps. An operation on scalars also applies to vectors,
//! one lane at a time, except for `Concat` and `Bitcast`.

use smallvec::SmallVec;

use crate::{Lane, Type};

keywords! {
    /// A pure operation. Related variants are adjacent, and the predicates below test for ranges of
    /// them.
    Op {
        /// The operand itself. A value that has been replaced becomes a copy of its replacement.
        Copy = "copy",
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// The upper half of the double-width product.
        UMulHigh = "umulhigh",
        SMulHigh = "smulhigh",
        UDiv = "udiv",
        SDiv = "sdiv",
        URem = "urem",
        SRem = "srem",
        And = "and",
        Or = "or",
        Xor = "xor",
        /// A shift by the width or more gives an undefined value.
        Shl = "shl",
        LShr = "lshr",
        AShr = "ashr",
        /// Rotates by a count that is taken modulo the width.
        RotateLeft = "rotl",
        CountOnes = "ctpop",
        /// Counts leading zeros. The result for zero is the width.
        LeadingZeros = "ctlz",
        /// Counts trailing zeros. The result for zero is the width.
        TrailingZeros = "cttz",
        SwapBytes = "bswap",
        Eq = "eq",
        Ne = "ne",
        ULt = "ult",
        ULe = "ule",
        UGt = "ugt",
        UGe = "uge",
        SLt = "slt",
        SLe = "sle",
        SGt = "sgt",
        SGe = "sge",
        /// An `O` comparison is false if an operand is NaN, and a `U` comparison true.
        FOEq = "foeq",
        FONe = "fone",
        FOLt = "folt",
        FOLe = "fole",
        FOGt = "fogt",
        FOGe = "foge",
        FOrdered = "ford",
        FUEq = "fueq",
        FUNe = "fune",
        FULt = "fult",
        FULe = "fule",
        FUGt = "fugt",
        FUGe = "fuge",
        FUnordered = "funo",
        /// The second operand if the first is true, or else the third.
        Select = "select",
        Trunc = "trunc",
        ZExt = "zext",
        SExt = "sext",
        /// The first operand in the low bits, and the second above it.
        Concat = "concat",
        /// The same bits, as an integer or as a float.
        Bitcast = "bitcast",
        FAdd = "fadd",
        FSub = "fsub",
        FMul = "fmul",
        FDiv = "fdiv",
        FNeg = "fneg",
        FAbs = "fabs",
        FSqrt = "fsqrt",
        /// Converts a float to another format.
        FConvert = "fconvert",
        SIntToFloat = "sitofp",
        UIntToFloat = "uitofp",
        /// Rounds towards zero. A result that does not fit is undefined.
        FloatToSInt = "fptosi",
        FloatToUInt = "fptoui",
        /// Whatever memory holds when the debugger looks. Only bindings use it, and code uses a
        /// load.
        Read = "read",
        /// Like `Read`, but a debugger gets a copy, which it cannot assign to. Only locations use it.
        Peek = "peek",
        /// An implicit pointer to an object that has the operand's value, and no address. Only
        /// bindings use it.
        AddressOf = "address_of",
        /// This operation and those after it are only for vectors.
        UMin = "umin",
        UMax = "umax",
        SMin = "smin",
        SMax = "smax",
        /// The result is clamped to the lane's range.
        UAddSat = "uaddsat",
        SAddSat = "saddsat",
        USubSat = "usubsat",
        SSubSat = "ssubsat",
        /// `(a + b + 1) / 2`, without overflow.
        UAverage = "uaverage",
        /// The most negative number stays as it is.
        Abs = "abs",
        /// A scalar in every lane.
        Splat = "splat",
        /// Takes a vector and an `i32` index. An index past the end gives an undefined value.
        Extract = "extract",
        /// Takes a vector, a scalar and an `i32` index.
        Insert = "insert",
        /// Takes two vectors, and a constant vector of `i32` indices into the lanes of both.
        Shuffle = "shuffle",
        /// Combines all lanes into a scalar.
        ReduceAdd = "reduce_add",
        ReduceMul = "reduce_mul",
        ReduceAnd = "reduce_and",
        ReduceOr = "reduce_or",
        ReduceXor = "reduce_xor",
        ReduceUMin = "reduce_umin",
        ReduceUMax = "reduce_umax",
        ReduceSMin = "reduce_smin",
        ReduceSMax = "reduce_smax",
    }
}

use Op::*;

/// Pairs of comparisons of which exactly one holds.
const OPPOSITES: [(Op, Op); 12] = [
    (Eq, Ne),
    (ULt, UGe),
    (ULe, UGt),
    (SLt, SGe),
    (SLe, SGt),
    (FOEq, FUNe),
    (FONe, FUEq),
    (FOLt, FUGe),
    (FOLe, FUGt),
    (FOGt, FULe),
    (FOGe, FULt),
    (FOrdered, FUnordered),
];

/// Pairs of comparisons that agree when their operands change sides.
const MIRRORS: [(Op, Op); 8] = [
    (ULt, UGt),
    (ULe, UGe),
    (SLt, SGt),
    (SLe, SGe),
    (FOLt, FOGt),
    (FOLe, FOGe),
    (FULt, FUGt),
    (FULe, FUGe),
];

impl Op {
    /// How many operands the operation takes.
    pub fn arity(self) -> usize {
        match self {
            Select | Insert | Shuffle => 3,
            Abs | Splat => 1,
            _ if self.reduces_by().is_some() => 1,
            Copy | CountOnes | LeadingZeros | TrailingZeros | SwapBytes | Trunc | ZExt | SExt
            | Bitcast | FNeg | FAbs | FSqrt | FConvert | SIntToFloat | UIntToFloat
            | FloatToSInt | FloatToUInt | Read | Peek | AddressOf => 1,
            _ => 2,
        }
    }

    pub fn is_only_for_vectors(self) -> bool {
        self >= UMin
    }

    /// The operation by which a reduction combines two lanes.
    pub fn reduces_by(self) -> Option<Op> {
        Some(match self {
            ReduceAdd => Add,
            ReduceMul => Mul,
            ReduceAnd => And,
            ReduceOr => Or,
            ReduceXor => Xor,
            ReduceUMin => UMin,
            ReduceUMax => UMax,
            ReduceSMin => SMin,
            ReduceSMax => SMax,
            _ => return None,
        })
    }

    pub fn is_comparison(self) -> bool {
        (Eq..=FUnordered).contains(&self)
    }

    pub fn is_float_comparison(self) -> bool {
        (FOEq..=FUnordered).contains(&self)
    }

    pub fn is_division(self) -> bool {
        matches!(self, UDiv | SDiv | URem | SRem)
    }

    /// Whether the operation reads its first operand as a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(
            self,
            SMulHigh | SDiv | SRem | AShr | SLt | SLe | SGt | SGe | SExt | SIntToFloat
        )
    }

    /// Whether the operation computes with floating-point numbers, rather than passing one on.
    pub fn is_floating(self) -> bool {
        self.is_float_comparison() || (FAdd..=FloatToUInt).contains(&self)
    }

    /// The comparison that holds exactly when this one does not.
    pub fn negated(self) -> Option<Op> {
        self.partner(&OPPOSITES)
    }

    /// The operation that gives the same result from swapped operands.
    pub fn swapped(self) -> Option<Op> {
        match self {
            Add | Mul | UMulHigh | SMulHigh | And | Or | Xor | FAdd | FMul => Some(self),
            UMin | UMax | SMin | SMax | UAddSat | SAddSat | UAverage => Some(self),
            _ if self.is_comparison() => self.partner(&MIRRORS).or(Some(self)),
            _ => None,
        }
    }

    /// The other member of the pair that this operation is in.
    fn partner(self, pairs: &[(Op, Op)]) -> Option<Op> {
        for &(a, b) in pairs {
            if a == self {
                return Some(b);
            }
            if b == self {
                return Some(a);
            }
        }
        None
    }

    /// Whether the operands and the result all have the same type. `SwapBytes` has a further rule.
    fn is_arithmetic(self) -> bool {
        (Add..=TrailingZeros).contains(&self) || (FAdd..=FSqrt).contains(&self)
    }

    /// Whether the operation is well typed with this result and these operands.
    pub fn accepts(self, result: Type, operands: &[Type]) -> bool {
        use Type::Int;
        if operands.len() != self.arity() {
            return false;
        }
        let has_vector = result.is_vector() || operands.iter().any(|ty| ty.is_vector());
        if has_vector && !matches!(self, Copy | Bitcast | Read) {
            return self != AddressOf && self.accepts_vectors(result, operands);
        }
        match (self, result, operands) {
            (Copy, _, &[a]) => a == result,
            (Select, _, &[condition, a, b]) => {
                condition == Type::BOOL && a == result && b == result
            }
            (Trunc, Int(to), &[Int(from)]) => to < from,
            (ZExt | SExt, Int(to), &[Int(from)]) => to > from,
            (Concat, Int(_), &[low @ Int(_), high @ Int(_)]) => {
                low.bits() + high.bits() == result.bits()
            }
            (Bitcast, _, &[a]) => a.bits() == result.bits() && a != result,
            (SwapBytes, Int(bits), &[a]) => a == result && bits % 16 == 0,
            (FConvert, _, &[from]) => result.is_float() && from.is_float() && result != from,
            (SIntToFloat | UIntToFloat, _, [Int(_)]) => result.is_float(),
            (FloatToSInt | FloatToUInt, Int(_), [from]) => from.is_float(),
            (Read, _, [Int(_)]) | (AddressOf, Int(_), _) => true,
            (_, Type::BOOL, &[a, b]) if self.is_comparison() => {
                a == b && a.is_float() == self.is_floating()
            }
            _ if self.is_arithmetic() => {
                result.is_float() == self.is_floating()
                    && operands.iter().all(|&operand| operand == result)
            }
            _ => false,
        }
    }

    fn accepts_vectors(self, result: Type, operands: &[Type]) -> bool {
        use Type::Vector;
        match (self, operands) {
            (Select, &[Type::BOOL, a, b]) => a == result && b == result,
            (Splat, &[lane]) => lane == result.lane(),
            (Extract, &[Vector(lane, _), Type::I32]) => lane.ty() == result,
            (Insert, &[vector, lane, Type::I32]) => vector == result && lane == result.lane(),
            (Shuffle, &[a @ Vector(lane, _), b, Vector(Lane::I32, count)]) => {
                a == b && result == Vector(lane, count)
            }
            (_, &[Vector(lane, _)]) if self.reduces_by().is_some() => {
                lane.ty() == result && result.is_int()
            }
            _ if (UMin..=Abs).contains(&self) => {
                result.lane().is_int() && operands.iter().all(|&operand| operand == result)
            }
            _ => {
                let has_same_count = |ty: &Type| ty.lane_count() == result.lane_count();
                let lanes: SmallVec<[Type; 3]> = operands.iter().map(|ty| ty.lane()).collect();
                self != Concat
                    && operands.iter().all(has_same_count)
                    && self.accepts(result.lane(), &lanes)
            }
        }
    }
}
