//! The intrinsics that work on each lane alone, and so on scalars too.
//!
//! Each becomes an operation, a call to the C library, or an expansion from [`integers`] or
//! [`floats`]. The methods return `None` for a name or a list of arguments that they do not know.

use ir_core::ssa::{Access, Math, ScalarCode};
use ir_core::{Op, Type, ValueId};

use super::{Body, floats, integers};
use crate::Result;
use crate::types::Scalars;

/// The intrinsics that the C library has under the same name, and that take only floats.
const MATH_FUNCTIONS: &str = "floor ceil trunc round roundeven rint nearbyint lround llround \
    lrint llrint sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 exp10 log log2 log10 \
    pow fma";

/// The size and the alignment of a slot that can hold a float of any type.
const WIDEST_FLOAT_BYTES: u32 = 16;

fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

impl Body<'_, '_> {
    /// Applies an intrinsic to each lane. An argument that is a scalar serves for all lanes. If
    /// the intrinsic returns a pair, all lanes of the first member come before the second's.
    pub(super) fn lanewise_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        let lane_count = args.first().map_or(0, |first| first.len());
        let has_all_lanes = |arg: &Scalars| arg.len() == 1 || arg.len() == lane_count;
        if lane_count == 0 || results.len() < lane_count || !args.iter().all(has_all_lanes) {
            return Ok(None);
        }
        let mut lanes = Scalars::new();
        let mut second_lanes = Scalars::new();
        for (index, &ty) in results[..lane_count].iter().enumerate() {
            // One lane of a wide integer can take thousands of operations.
            self.check_size()?;
            let operands: Scalars = args.iter().map(|arg| arg[index % arg.len()]).collect();
            if let Some(&second_type) = results.get(lane_count) {
                let pair = self.one_lane_of_pair(name, &operands, ty, second_type)?;
                let Some([first, second]) = pair else {
                    return Ok(None);
                };
                lanes.push(first);
                second_lanes.push(second);
            } else {
                let Some(lane) = self.one_lane(name, &operands, ty)? else {
                    return Ok(None);
                };
                lanes.push(lane);
            }
        }
        lanes.extend(second_lanes);
        Ok(Some(lanes))
    }

    /// Computes one lane of an intrinsic that has two results. Its arguments and its first result
    /// have type `ty`.
    fn one_lane_of_pair(
        &mut self,
        name: &str,
        args: &[ValueId],
        ty: Type,
        second_type: Type,
    ) -> Result<Option<[ValueId; 2]>> {
        self.require(self.all_have_type(args, ty))?;
        let pair = match (name, args) {
            ("modf", &[value]) if ty.is_float() && ty.bits() == 16 => {
                // The library has no 16-bit version, and would store a `float`.
                let widened = self.code.compute(Op::FConvert, Type::F32, &[value]);
                let parts = self.call_math_with_output(name, widened, Type::F32)?;
                parts.map(|part| self.code.compute(Op::FConvert, ty, &[part]))
            }
            // The library stores the exponent as an `int`.
            ("frexp", _) if second_type != Type::I32 => return Ok(None),
            ("frexp" | "modf", &[value]) => self.call_math_with_output(name, value, second_type)?,
            ("sincos", [_]) => {
                let sine = self.math("sin", ty, args)?;
                let cosine = self.math("cos", ty, args)?;
                [sine, cosine]
            }
            (_, &[a, b])
                if !ty.is_float()
                    && let Some(name) = name.strip_suffix(".with.overflow") =>
            {
                let result = integers::with_overflow(&mut self.code, name, a, b);
                return Ok(result.map(|result| [result.wrapped, result.overflowed]));
            }
            _ => return Ok(None),
        };
        Ok(Some(pair))
    }

    /// Calls a math function that returns its second result through a pointer.
    fn call_math_with_output(
        &mut self,
        name: &str,
        value: ValueId,
        output_type: Type,
    ) -> Result<[ValueId; 2]> {
        let slot = self.new_slot(WIDEST_FLOAT_BYTES.into(), WIDEST_FLOAT_BYTES);
        let returned = self.math(name, self.code.ty(value), &[value, slot])?;
        let output = self.code.load(output_type, slot, 0, Access::PLAIN);
        Ok([returned, output])
    }

    /// Computes one lane of an intrinsic that has one result.
    pub(super) fn one_lane(
        &mut self,
        name: &str,
        args: &[ValueId],
        result: Type,
    ) -> Result<Option<ValueId>> {
        let ty = self.code.ty(args[0]);
        let is_uniform = self.all_have_type(args, ty);
        let value = match (name, args) {
            ("ctlz" | "cttz", &[value, _]) | ("ctpop" | "bswap" | "fabs", &[value]) => {
                let op = Op::from_name(name).ok_or_else(|| self.type_error())?;
                self.compute_checked(op, ty, &[value])?
            }
            ("sqrt", _) => self.compute_checked(Op::FSqrt, ty, args)?,
            ("ptrmask", _) => self.compute_checked(Op::And, ty, args)?,
            ("arithmetic.fence", &[value]) => value,
            ("convert.to.fp16", _) => {
                let half = self.compute_checked(Op::FConvert, Type::F16, args)?;
                self.code.reinterpret(half, Type::I16)
            }
            ("convert.from.fp16", _) => {
                let half = self.compute_checked(Op::Bitcast, Type::F16, args)?;
                self.compute_checked(Op::FConvert, result, &[half])?
            }
            ("fmuladd", &[a, b, c]) => {
                let product = self.compute_checked(Op::FMul, ty, &[a, b])?;
                self.compute_checked(Op::FAdd, ty, &[product, c])?
            }
            ("minnum", _) if is_uniform && self.has_math(Math::Min, ty) => {
                self.math("fmin", result, args)?
            }
            ("maxnum", _) if is_uniform && self.has_math(Math::Max, ty) => {
                self.math("fmax", result, args)?
            }
            ("ldexp" | "powi", &[_, exponent]) if self.code.ty(exponent) == Type::I32 => {
                self.math(name, result, args)?
            }
            _ if ty.is_float() => return self.one_float_lane(name, args, result),
            ("abs", &[value, _]) => {
                let ty = self.code.ty(value);
                self.code.one_lane(Op::Abs, ty, &[value])
            }
            _ if is_uniform && !result.is_float() => {
                return Ok(integers::expand(&mut self.code, name, args, result));
            }
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    /// Computes one lane of an intrinsic whose first argument is a float.
    fn one_float_lane(
        &mut self,
        name: &str,
        args: &[ValueId],
        result: Type,
    ) -> Result<Option<ValueId>> {
        let is_uniform = self.all_have_type(args, self.code.ty(args[0]));
        let value = match (name, args) {
            ("fptosi.sat" | "fptoui.sat", &[value]) if !result.is_float() => {
                let is_signed = name == "fptosi.sat";
                floats::convert_saturating(&mut self.code, is_signed, value, result)
            }
            ("is.fpclass", &[value, classes]) => {
                let Some(classes) = self.values().as_constant(classes) else {
                    return Err(self.type_error());
                };
                floats::is_in_classes(&mut self.code, value, classes)
            }
            _ if !is_uniform => return Ok(None),
            (_, &[a, b])
                if let Some(chosen) = floats::min_or_max_named(&mut self.code, name, a, b) =>
            {
                chosen
            }
            // A product quiets a signalling NaN, and flushes a subnormal number if the mode says so.
            ("canonicalize", &[value]) if result.is_float() => {
                let one = floats::power_of_two(&mut self.code, result, 0);
                self.compute_checked(Op::FMul, result, &[value, one])?
            }
            ("copysign", &[magnitude, sign]) => floats::copy_sign(&mut self.code, magnitude, sign),
            // The library returns only a `long` or a `long long`.
            ("lround" | "lrint" | "llround" | "llrint", _) if result.bits() > 64 => {
                return Ok(None);
            }
            ("lround" | "lrint", _) if result.bits() > self.address_type.bits() => {
                self.math(&format!("l{name}"), result, args)?
            }
            _ if is_listed(MATH_FUNCTIONS, name) => self.math(name, result, args)?,
            _ => return Ok(None),
        };
        Ok(Some(value))
    }
}
