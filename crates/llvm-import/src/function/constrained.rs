//! The floating-point environment: `llvm.experimental.constrained.*`, and `llvm.get.rounding`.
//!
//! A constrained operation is the plain one, with its operands and its result *concealed*. No pass
//! can then fold it, share it or delete it, nor move it past a call or another such operation.
//!
//! Where the plain operation raises fewer exceptions than it must, one more operation raises them.

use ir_core::Op::{self, *};
use ir_core::ssa::{Access, Intrinsic, Opcode};
use ir_core::{Type, ValueId};

use super::{Body, arithmetic, floats};
use crate::Result;
use crate::types::Scalars;

/// The size of the control register, of which `store_float_control` stores a copy.
const CONTROL_BYTES: u32 = 4;

/// What `FLT_ROUNDS` is for rounding to the nearest.
const TO_NEAREST: u64 = 1;

/// What the metadata arguments of a constrained operation say.
#[derive(Default)]
pub(super) struct Constraints {
    /// The rounding mode may not be the default, or the program may look at the exception flags.
    is_strict: bool,
    comparison: Option<Op>,
}

impl Body<'_, '_> {
    /// Reads what follows the word `metadata` in the arguments.
    pub(super) fn constraint(&mut self, constraints: &mut Constraints) -> Result<()> {
        let at = self.cursor;
        self.cursor.expect(b'!')?;
        match self.cursor.text()?.as_str() {
            "round.tonearest" | "fpexcept.ignore" => {}
            // A rounding mode only tells what the program has set, and does not ask for it.
            "round.dynamic"
            | "round.downward"
            | "round.upward"
            | "round.towardzero"
            | "round.tonearestaway"
            | "fpexcept.maytrap"
            | "fpexcept.strict" => {
                constraints.is_strict = true;
            }
            predicate if let Some(op) = arithmetic::float_comparison(predicate) => {
                constraints.comparison = Some(op);
            }
            _ => return Err(at.expected("a rounding mode, an exception behaviour or a comparison")),
        }
        Ok(())
    }

    /// `name` is what follows `llvm.experimental.constrained.`. Returns `None` if we know no such
    /// operation with these operands.
    pub(super) fn constrained_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        constraints: &Constraints,
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        let has_all_lanes = |arg: &Scalars| arg.len() == 1 || arg.len() == results.len();
        if args.is_empty() || !args.iter().all(has_all_lanes) {
            return Ok(None);
        }
        let has_environment = self.context.target.features.rounding_field.is_some();
        let mut lanes = Scalars::new();
        for (index, &ty) in results.iter().enumerate() {
            let operands: Scalars = args.iter().map(|arg| arg[index % arg.len()]).collect();
            let lane = if constraints.is_strict && has_environment {
                self.strict_lane(name, &operands, constraints.comparison, ty)?
            } else {
                self.plain_lane(name, &operands, constraints.comparison, ty)?
            };
            let Some(lane) = lane else {
                return Ok(None);
            };
            self.check_size()?;
            lanes.push(lane);
        }
        Ok(Some(lanes))
    }

    /// Computes one lane as the operation without constraints does.
    fn plain_lane(
        &mut self,
        name: &str,
        args: &[ValueId],
        comparison: Option<Op>,
        result: Type,
    ) -> Result<Option<ValueId>> {
        let op = match (name, args) {
            ("fcmp" | "fcmps", _) => comparison,
            ("frem", [_, _]) if self.all_have_type(args, result) => {
                return self.math("fmod", result, args).map(Some);
            }
            _ => arithmetic::binary_op(name).or(arithmetic::conversion_op(name)),
        };
        match op {
            Some(op) => self.compute_checked(op, result, args).map(Some),
            None => self.one_lane(name, args, result),
        }
    }

    fn strict_lane(
        &mut self,
        name: &str,
        args: &[ValueId],
        comparison: Option<Op>,
        result: Type,
    ) -> Result<Option<ValueId>> {
        // Such a result is rounded by integer arithmetic, which knows only the default mode.
        if result.is_float() && result.bits() == 16 {
            let what = format!("a constrained `{name}` that gives {result}");
            return Err(self.start.unsupported(what));
        }
        let mut operands = Scalars::new();
        for &arg in args {
            let concealed = self.conceal(arg);
            operands.push(self.widen_if_short(concealed, result));
        }
        let Some(value) = self.plain_lane(name, &operands, comparison, result)? else {
            return Ok(None);
        };
        let value = self.conceal(value);
        match (name, &operands[..]) {
            // Our comparisons are quiet: only a signalling NaN makes them raise an exception.
            ("fcmps", &[a, b]) => {
                let is_unordered = self.code.binary(FUnordered, a, b);
                self.raise_invalid_if(is_unordered);
            }
            ("fptosi" | "fptoui", &[float]) if converts_by_bits(self.code.ty(float), result) => {
                self.raise_for_conversion(name == "fptosi", float, value);
            }
            ("fpext", _) if self.code.ty(args[0]).bits() == 16 => {
                // Widening has kept a signalling NaN as it was.
                let one = floats::power_of_two(&mut self.code, result, 0);
                let quieted = self.code.binary(FMul, value, one);
                return Ok(Some(self.conceal(quieted)));
            }
            _ => {}
        }
        Ok(Some(value))
    }

    /// Makes a 16-bit float an `f32` for an operation that gives an integer, so that an instruction
    /// does the operation and raises its exceptions.
    fn widen_if_short(&mut self, value: ValueId, result: Type) -> ValueId {
        let ty = self.code.ty(value);
        if ty.is_float() && ty.bits() == 16 && !result.is_float() {
            return self.code.compute(FConvert, Type::F32, &[value]);
        }
        value
    }

    pub(super) fn conceal(&mut self, value: ValueId) -> ValueId {
        let ty = self.code.ty(value);
        self.code
            .produce(Opcode::Intrinsic(Intrinsic::Conceal), ty, &[value])
    }

    /// Raises the exceptions of the conversion that made `integer` of `float`.
    fn raise_for_conversion(&mut self, is_signed: bool, float: ValueId, integer: ValueId) {
        let code = &mut self.code;
        let ty = code.ty(float);
        let magnitude_bits = (code.ty(integer).bits() - u32::from(is_signed)) as i32;
        let limit = floats::power_of_two(code, ty, magnitude_bits);
        let is_below_limit = code.binary(FOLt, float, limit);
        let is_above_least = if is_signed {
            // A float just below the least integer still rounds to it. Lower ones wrap around.
            let twice_limit = floats::power_of_two(code, ty, magnitude_bits + 1);
            let magnitude = code.unary(FAbs, float);
            let is_within = code.binary(FOLe, magnitude, limit);
            let is_near = code.binary(FOLt, magnitude, twice_limit);
            let is_negative = code.binary_with(SLt, integer, 0);
            let rounds_to_least = code.binary(And, is_near, is_negative);
            code.binary(Or, is_within, rounds_to_least)
        } else {
            let one = floats::power_of_two(code, ty, 0);
            let minus_one = code.unary(FNeg, one);
            code.binary(FOGt, float, minus_one)
        };
        let fits = code.binary(And, is_below_limit, is_above_least);
        let overflows = code.binary_with(Xor, fits, 1);

        // An integer that was made by dropping a float's fraction converts back exactly.
        let zero = code.constant(code.ty(integer), 0);
        let whole = code.select(fits, integer, zero);
        let back = if is_signed { SIntToFloat } else { UIntToFloat };
        let whole = code.compute(back, ty, &[whole]);
        let differs = code.binary(FUNe, whole, float);
        let has_fraction = code.binary(And, fits, differs);
        self.raise_invalid_if(overflows);
        self.raise_inexact_if(has_fraction);
    }

    fn raise_invalid_if(&mut self, condition: ValueId) {
        let operand = self.float_or_zero(condition, f32::INFINITY);
        let difference = self.code.binary(FSub, operand, operand);
        self.conceal(difference);
    }

    fn raise_inexact_if(&mut self, condition: ValueId) {
        let operand = self.float_or_zero(condition, f32::MIN_POSITIVE);
        let sum = self.code.binary_with(FAdd, operand, 1f32.to_bits().into());
        self.conceal(sum);
    }

    /// Gives `number` if the condition holds, and otherwise zero. The result is concealed.
    fn float_or_zero(&mut self, condition: ValueId, number: f32) -> ValueId {
        let mask = self.code.resize(condition, Type::I32, true);
        let bits = self.code.binary_with(And, mask, number.to_bits().into());
        let float = self.code.reinterpret(bits, Type::F32);
        self.conceal(float)
    }

    /// The current rounding mode, as C's `FLT_ROUNDS` gives it.
    pub(super) fn rounding_mode(&mut self) -> ValueId {
        let Some(field) = self.context.target.features.rounding_field else {
            return self.code.constant(Type::I32, TO_NEAREST);
        };
        let slot = self.new_slot(CONTROL_BYTES.into(), CONTROL_BYTES);
        let code = &mut self.code;
        code.push(
            Opcode::Intrinsic(Intrinsic::StoreFloatControl),
            &[],
            &[slot],
        );
        let control = code.load(Type::I32, slot, 0, Access::PLAIN);
        let shifted = code.binary_with(LShr, control, field.shift.into());
        let index = code.binary_with(And, shifted, 0b11);
        // The answers are the four bytes of one word.
        let table = code.constant(Type::I32, u32::from_le_bytes(field.modes).into());
        let position = code.binary_with(Mul, index, 8);
        let entry = code.binary(LShr, table, position);
        code.binary_with(And, entry, 0xff)
    }
}

/// Whether legalisation converts such a float to such an integer by integer arithmetic, with
/// neither an instruction nor the runtime to raise exceptions.
fn converts_by_bits(float: Type, integer: Type) -> bool {
    float.bits() > 64 || integer.bits() > 128
}
