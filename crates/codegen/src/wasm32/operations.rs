//! The instructions for each pure operation.

use ir_core::{Op, Recipe, Type, ValueId};
use wasm_encoder::Instruction::{self, *};

use super::code::Action;
use super::holder;
use super::select::Selector;

/// The instruction for narrow operands and the one for wide, where the result's type follows from theirs.
fn by_width(op: Op) -> Option<[Instruction<'static>; 2]> {
    Some(match op {
        Op::Add => [I32Add, I64Add],
        Op::Sub => [I32Sub, I64Sub],
        Op::Mul => [I32Mul, I64Mul],
        Op::UDiv => [I32DivU, I64DivU],
        Op::SDiv => [I32DivS, I64DivS],
        Op::URem => [I32RemU, I64RemU],
        Op::SRem => [I32RemS, I64RemS],
        Op::And => [I32And, I64And],
        Op::Or => [I32Or, I64Or],
        Op::Xor => [I32Xor, I64Xor],
        Op::Shl => [I32Shl, I64Shl],
        Op::LShr => [I32ShrU, I64ShrU],
        Op::AShr => [I32ShrS, I64ShrS],
        Op::RotateLeft => [I32Rotl, I64Rotl],
        Op::CountOnes => [I32Popcnt, I64Popcnt],
        Op::LeadingZeros => [I32Clz, I64Clz],
        Op::TrailingZeros => [I32Ctz, I64Ctz],
        Op::Eq => [I32Eq, I64Eq],
        Op::Ne => [I32Ne, I64Ne],
        Op::ULt => [I32LtU, I64LtU],
        Op::ULe => [I32LeU, I64LeU],
        Op::UGt => [I32GtU, I64GtU],
        Op::UGe => [I32GeU, I64GeU],
        Op::SLt => [I32LtS, I64LtS],
        Op::SLe => [I32LeS, I64LeS],
        Op::SGt => [I32GtS, I64GtS],
        Op::SGe => [I32GeS, I64GeS],
        Op::FOEq => [F32Eq, F64Eq],
        Op::FUNe => [F32Ne, F64Ne],
        Op::FOLt => [F32Lt, F64Lt],
        Op::FOLe => [F32Le, F64Le],
        Op::FOGt => [F32Gt, F64Gt],
        Op::FOGe => [F32Ge, F64Ge],
        Op::FAdd => [F32Add, F64Add],
        Op::FSub => [F32Sub, F64Sub],
        Op::FMul => [F32Mul, F64Mul],
        Op::FDiv => [F32Div, F64Div],
        Op::FNeg => [F32Neg, F64Neg],
        Op::FAbs => [F32Abs, F64Abs],
        Op::FSqrt => [F32Sqrt, F64Sqrt],
        Op::FConvert => [F64PromoteF32, F32DemoteF64],
        _ => return None,
    })
}

fn is_wide(ty: Type) -> bool {
    ty.bits() > 32
}

fn instruction(op: Op, result: Type, operand: Type) -> Instruction<'static> {
    // For a narrow result and then a wide one.
    let choices = match op {
        Op::SIntToFloat => [
            [F32ConvertI32S, F32ConvertI64S],
            [F64ConvertI32S, F64ConvertI64S],
        ],
        Op::UIntToFloat => [
            [F32ConvertI32U, F32ConvertI64U],
            [F64ConvertI32U, F64ConvertI64U],
        ],
        // These do not trap, which matters where a result that does not fit goes unused.
        Op::FloatToSInt => [
            [I32TruncSatF32S, I32TruncSatF64S],
            [I64TruncSatF32S, I64TruncSatF64S],
        ],
        Op::FloatToUInt => [
            [I32TruncSatF32U, I32TruncSatF64U],
            [I64TruncSatF32U, I64TruncSatF64U],
        ],
        _ => {
            let choices = match op {
                Op::Bitcast if result.is_float() => [F32ReinterpretI32, F64ReinterpretI64],
                Op::Bitcast => [I32ReinterpretF32, I64ReinterpretF64],
                _ => by_width(op).expect("legalisation leaves only what the machine has"),
            };
            return choices[usize::from(is_wide(operand))].clone();
        }
    };
    choices[usize::from(is_wide(result))][usize::from(is_wide(operand))].clone()
}

impl Selector<'_> {
    pub(super) fn compute(&mut self, result: ValueId) {
        let Recipe::Op(op, operands @ [a, b, c]) = self.values.recipe(result) else {
            return;
        };
        let (ty, operand) = (self.values.ty(result), self.values.ty(a));
        self.code.is_clean[result] = match op {
            Op::And => self.is_clean(a) || self.is_clean(b),
            Op::Or | Op::Xor => self.is_clean(a) && self.is_clean(b),
            Op::Select => self.is_clean(b) && self.is_clean(c),
            _ => op == Op::ZExt || op.is_comparison(),
        };
        match op {
            Op::Trunc if holder(ty) == holder(operand) => self.reuse(result, a),
            Op::Trunc => self.define(result, I32WrapI64, &[a]),
            Op::ZExt | Op::SExt => self.extend(result, op, a),
            Op::Select => {
                let condition = self.condition(a);
                self.define(result, Select, &[b, c, condition]);
            }
            Op::Eq if self.values.as_constant(b) == Some(0) => {
                self.define(result, if is_wide(operand) { I64Eqz } else { I32Eqz }, &[a]);
            }
            _ if op.is_float_comparison() => self.compare_floats(result, op, a, b),
            _ => self.define(
                result,
                instruction(op, ty, operand),
                &operands[..op.arity()],
            ),
        }
    }

    fn define(&mut self, result: ValueId, instruction: Instruction<'static>, operands: &[ValueId]) {
        self.add(Action::Pure(instruction), operands, Some(result));
    }

    fn is_clean(&self, value: ValueId) -> bool {
        let ty = self.values.ty(value);
        holder(ty) == ty || self.code.is_clean[value] || self.values.as_constant(value).is_some()
    }

    /// A value that is zero just if the condition is false.
    pub(super) fn condition(&mut self, condition: ValueId) -> ValueId {
        match self.values.made_by(Op::Ne, condition) {
            Some([a, b, _])
                if self.values.ty(a) == Type::I32 && self.values.as_constant(b) == Some(0) =>
            {
                a
            }
            _ => self.fill_holder(Op::ZExt, condition),
        }
    }

    /// The value, extended to the whole of its holder.
    fn fill_holder(&mut self, op: Op, value: ValueId) -> ValueId {
        let ty = self.values.ty(value);
        if holder(ty) == ty || op == Op::ZExt && self.is_clean(value) {
            return value;
        }
        let filled = self.values.add(holder(ty), Recipe::op(op, &[value]));
        self.extend(filled, op, value);
        filled
    }

    fn extend(&mut self, result: ValueId, op: Op, value: ValueId) {
        let (ty, whole) = (self.values.ty(value), holder(self.values.ty(value)));
        match (op, ty) {
            _ if holder(self.values.ty(result)) != whole => {
                let filled = self.fill_holder(op, value);
                self.define(
                    result,
                    if op == Op::ZExt {
                        I64ExtendI32U
                    } else {
                        I64ExtendI32S
                    },
                    &[filled],
                );
            }
            (Op::ZExt, _) if self.is_clean(value) => self.reuse(result, value),
            (Op::ZExt, _) => {
                let mask = self.values.constant(whole, ty.mask());
                self.define(result, instruction(Op::And, whole, whole), &[value, mask]);
            }
            (_, Type::I8) => self.define(result, I32Extend8S, &[value]),
            (_, Type::I16) => self.define(result, I32Extend16S, &[value]),
            _ => {
                let unused = self
                    .values
                    .constant(whole, (whole.bits() - ty.bits()).into());
                let raised =
                    self.temporary(instruction(Op::Shl, whole, whole), whole, &[value, unused]);
                self.define(
                    result,
                    instruction(Op::AShr, whole, whole),
                    &[raised, unused],
                );
            }
        }
    }

    fn compare_floats(&mut self, result: ValueId, op: Op, a: ValueId, b: ValueId) {
        let ty = self.values.ty(a);
        let mut test =
            |op, a, b| self.temporary(instruction(op, Type::BOOL, ty), Type::I32, &[a, b]);
        let (join, tests) = match op {
            Op::FONe => (I32Or, [test(Op::FOLt, a, b), test(Op::FOGt, a, b)]),
            Op::FOrdered => (I32And, [test(Op::FOEq, a, a), test(Op::FOEq, b, b)]),
            _ if by_width(op).is_some() => {
                return self.define(result, instruction(op, Type::BOOL, ty), &[a, b]);
            }
            _ => {
                let opposite = self.values.opaque(Type::I32);
                self.compare_floats(opposite, op.negated().expect("it is a comparison"), a, b);
                return self.define(result, I32Eqz, &[opposite]);
            }
        };
        self.define(result, join, &tests);
    }
}
