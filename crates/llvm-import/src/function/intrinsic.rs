//! Calls to `llvm.*` functions: which become instructions, which library calls, and which nothing.

use ir_core::ssa::{Access, Intrinsic, Opcode, Space};
use ir_core::{Op, Type, ValueId};
use smallvec::{SmallVec, smallvec};

use super::{Body, Scalars, expand, floats};
use crate::Result;
use crate::attributes::ValueAttributes;
use crate::types::{Shape, Ty, scalar_types};

/// Those that only inform the optimiser.
const HINTS: &[&str] = &[
    "lifetime.start",
    "lifetime.end",
    "assume",
    "va_end",
    "prefetch",
    "experimental.noalias.scope.decl",
    "fake.use",
    "donothing",
    "sideeffect",
    "invariant.end",
    "var.annotation",
    "aarch64.hint",
];

/// Those that the C library has under the same name, taking floats only.
const MATH: &str = "floor ceil trunc round roundeven rint nearbyint lround llround lrint llrint sin cos tan asin acos \
    atan atan2 sinh cosh tanh exp exp2 exp10 log log2 log10 pow fma";

/// Those that choose one of two floats. The last four are what reductions call them.
const EXTREMA: &str =
    "minnum maxnum minimum maximum minimumnum maximumnum fmin fmax fminimum fmaximum";

/// `llvm.memcpy.p0.p0.i64` gives `memcpy`.
fn base_name(name: &str) -> &str {
    let mut base = name.trim_start_matches("llvm.");
    while let Some((before, suffix)) = base.rsplit_once('.')
        && matches!(
            suffix.trim_start_matches('b').as_bytes(),
            [b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..]
        )
    {
        base = before;
    }
    base
}

impl Body<'_, '_> {
    /// Reads the arguments, and gives the scalars of the result.
    pub(super) fn intrinsic(&mut self, full_name: &str, result: &Ty) -> Result<Scalars> {
        let name = base_name(full_name);
        let unknown = |body: &Self| {
            body.start
                .unsupported(format_args!("this call to intrinsic `{full_name}`"))
        };
        let types: SmallVec<[Type; 2]> = scalar_types(&result.leaves(&self.start)?).collect();
        if HINTS.contains(&name) && types.is_empty() {
            return self.cursor.skip_group(b'(').map(|()| Scalars::new());
        }
        let mut args = SmallVec::<[Scalars; 4]>::new();
        let is_transfer = matches!(
            name.trim_end_matches(".inline"),
            "memcpy" | "memmove" | "memset"
        );
        let mut align = u32::MAX;
        self.cursor.expect(b'(')?;
        while self.cursor.has_item(b')', args.is_empty())? {
            let ty = self.types.parse(&mut self.cursor)?;
            if !matches!(ty.shape, Shape::Scalar(_) | Shape::Vector(..)) {
                return Err(unknown(self));
            }
            let attributes = ValueAttributes::parse(&mut self.cursor, self.types)?;
            let mut scalars = self.value(&ty)?;
            if is_transfer
                && args.len() < 2
                && matches!(ty.shape, Shape::Scalar(scalar) if scalar == self.address)
            {
                scalars[0] = self.cast(scalars[0], ty.space, Space::Generic);
                align = align.min(attributes.align.unwrap_or(1));
            }
            args.push(scalars);
        }
        let flat: Scalars = args.iter().flatten().copied().collect();
        let whole = match name.strip_prefix("nvvm.") {
            Some(name) => Some(
                self.gpu_intrinsic(name, &flat, &types)
                    .ok_or_else(|| unknown(self))?,
            ),
            None if is_transfer
                && self.context.target.features.needs_aligned_access
                && self.transfer_aligned(name, &flat, align) =>
            {
                Some(Scalars::new())
            }
            None => self.whole(name, &flat, &types)?,
        };
        let scalars = match whole {
            Some(scalars) => scalars,
            None if let Some(scalars) = self.across_lanes(name, &args, &types)? => scalars,
            None if let Some(scalars) = self.machine_intrinsic(name, &args, &types)? => scalars,
            None => self
                .lane_by_lane(name, &args, &types)?
                .ok_or_else(|| unknown(self))?,
        };
        self.require(scalars.iter().map(|&scalar| self.code.ty(scalar)).eq(types))?;
        Ok(scalars)
    }

    /// The intrinsics that do not work on each lane alone.
    fn whole(&mut self, name: &str, args: &[ValueId], results: &[Type]) -> Result<Option<Scalars>> {
        let (address, values) = (self.address, &self.code.function.values);
        let known = |value| values.as_constant(value);
        let (intrinsic, args, types): (_, Scalars, &[Type]) = match (name, args, results) {
            (
                "memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline",
                &[to, from, size, _],
                [],
            ) => {
                self.require(!self.code.ty(size).is_float())?;
                let args = smallvec![to, from, self.code.resize(size, address, false)];
                match name {
                    "memmove" => (Intrinsic::MemMove, args, &[address; 3]),
                    "memcpy" | "memcpy.inline" => (Intrinsic::MemCopy, args, &[address; 3]),
                    _ => (Intrinsic::MemSet, args, &[address, Type::I8, address]),
                }
            }
            ("stacksave", [], [_]) => (Intrinsic::SaveStack, smallvec![], &[]),
            ("stackrestore", _, []) => (Intrinsic::RestoreStack, args.into(), &[address]),
            ("va_start", _, []) if self.definition.prototype.is_variadic => {
                (Intrinsic::VaStart, args.into(), &[address])
            }
            ("va_copy", _, []) => (Intrinsic::VaCopy, args.into(), &[address; 2]),
            ("frameaddress", &[depth], [_]) if known(depth) == Some(0) => {
                (Intrinsic::FrameAddress, smallvec![], &[])
            }
            ("returnaddress", &[depth], [_]) if known(depth) == Some(0) => {
                (Intrinsic::ReturnAddress, smallvec![], &[])
            }
            ("clear_cache", [_, _], []) => {
                self.call_runtime("__clear_cache".into(), address, args);
                return Ok(Some(Scalars::new()));
            }
            ("trap" | "ubsantrap", _, []) => (Intrinsic::Trap, smallvec![], &[]),
            ("x86.sse2.pause" | "aarch64.isb", _, []) => (Intrinsic::Pause, smallvec![], &[]),
            ("thread.pointer", [], [_]) => (Intrinsic::ThreadPointer, smallvec![], &[]),
            ("debugtrap", [], []) => (Intrinsic::Breakpoint, smallvec![], &[]),
            _ => return self.whole_value(name, args, results),
        };
        self.require(
            args.iter()
                .map(|&arg| self.code.ty(arg))
                .eq(types.iter().copied()),
        )?;
        let results: Scalars = results
            .iter()
            .map(|_| self.code.function.values.opaque(address))
            .collect();
        self.code
            .push(Opcode::Intrinsic(intrinsic), &results, &args);
        Ok(Some(results))
    }

    fn whole_value(
        &mut self,
        name: &str,
        args: &[ValueId],
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        let values = &self.code.function.values;
        let value = match (name, args, results) {
            (
                "expect" | "expect.with.probability" | "annotation" | "ptr.annotation",
                &[value, ..],
                [_],
            )
            | (
                "launder.invariant.group"
                | "strip.invariant.group"
                | "ssa.copy"
                | "threadlocal.address",
                &[value],
                [_],
            )
            | ("invariant.start", &[_, value], [_]) => value,
            ("eh.typeid.for", &[ty], &[Type::I32]) => {
                let selector = self.type_number(ty)?;
                self.code.constant(Type::I32, selector.into())
            }
            ("is.constant", ..) => {
                let is_constant = args.iter().all(|&arg| values.as_constant(arg).is_some());
                self.code.constant(Type::BOOL, is_constant.into())
            }
            ("objectsize", &[_, wants_least, ..], &[ty @ Type::Int(_)]) => {
                let unknown_size = if values.as_constant(wants_least) == Some(1) {
                    0
                } else {
                    -1
                };
                self.code.signed(ty, unknown_size)
            }
            ("load.relative", &[table, offset], _) if !values.ty(offset).is_float() => {
                let offset = self.code.resize(offset, self.address, true);
                let entry = self.checked(Op::Add, self.address, &[table, offset])?;
                let distance = self.code.load(Type::I32, entry, 0, Access::PLAIN);
                let distance = self.code.resize(distance, self.address, true);
                self.code.binary(Op::Add, table, distance)
            }
            _ => return Ok(None),
        };
        Ok(Some(smallvec![value]))
    }

    pub(super) fn lane_by_lane(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        let lane_count = args.first().map_or(0, |first| first.len());
        if results.len() < lane_count.max(1)
            || args
                .iter()
                .any(|arg| arg.len() != 1 && arg.len() != lane_count)
        {
            return Ok(None);
        }
        let (mut lanes, mut seconds) = (Scalars::new(), Scalars::new());
        for (index, &ty) in results[..lane_count].iter().enumerate() {
            let operands: Scalars = args.iter().map(|arg| arg[index % arg.len()]).collect();
            if let Some(&second) = results.get(lane_count) {
                let Some((lane, second)) = self.lane_pair(name, &operands, [ty, second])? else {
                    return Ok(None);
                };
                lanes.push(lane);
                seconds.push(second);
            } else {
                let Some(lane) = self.lane(name, &operands, ty)? else {
                    return Ok(None);
                };
                lanes.push(lane);
            }
        }
        lanes.extend(seconds);
        Ok((!lanes.is_empty()).then_some(lanes))
    }

    /// One lane of an intrinsic with two results.
    fn lane_pair(
        &mut self,
        name: &str,
        args: &[ValueId],
        [ty, second]: [Type; 2],
    ) -> Result<Option<(ValueId, ValueId)>> {
        self.require(args.iter().all(|&arg| self.code.ty(arg) == ty))?;
        Ok(match (name, args) {
            ("modf", &[value]) if ty.is_float() && ty.bits() == 16 => {
                let single = self.code.compute(Op::FConvert, Type::F32, &[value]);
                let parts = self
                    .lane_pair(name, &[single], [Type::F32; 2])?
                    .map(<[_; 2]>::from);
                parts.map(|parts| {
                    parts
                        .map(|part| self.code.compute(Op::FConvert, ty, &[part]))
                        .into()
                })
            }
            ("frexp" | "modf", &[value]) => {
                let slot = self.slot(16, 16);
                let first = self.call_math(name, ty, &[value, slot])?;
                Some((first, self.code.load(second, slot, 0, Access::PLAIN)))
            }
            ("sincos", [_]) => Some((
                self.call_math("sin", ty, args)?,
                self.call_math("cos", ty, args)?,
            )),
            (_, &[a, b])
                if let (Some(name), Type::Int(_)) = (name.strip_suffix(".with.overflow"), ty) =>
            {
                expand::overflowing(&mut self.code, name, a, b)
            }
            _ => None,
        })
    }

    /// One lane of an intrinsic that works on each alone.
    pub(super) fn lane(
        &mut self,
        name: &str,
        args: &[ValueId],
        result: Type,
    ) -> Result<Option<ValueId>> {
        let ty = self.code.ty(args[0]);
        let is_uniform = args.iter().all(|&arg| self.code.ty(arg) == ty);
        Ok(Some(match (name, args) {
            ("ctlz" | "cttz", &[value, _]) | ("ctpop" | "bswap" | "fabs", &[value]) => self
                .checked(
                    Op::from_name(name).ok_or_else(|| self.ill_typed())?,
                    ty,
                    &[value],
                )?,
            ("sqrt", _) => self.checked(Op::FSqrt, ty, args)?,
            ("ptrmask", _) => self.checked(Op::And, ty, args)?,
            ("arithmetic.fence" | "canonicalize", &[value]) => value,
            ("convert.to.fp16", _) => {
                let half = self.checked(Op::FConvert, Type::F16, args)?;
                self.reinterpret(half, Type::I16)
            }
            ("convert.from.fp16", _) => {
                let half = self.checked(Op::Bitcast, Type::F16, args)?;
                self.checked(Op::FConvert, result, &[half])?
            }
            ("fmuladd", &[a, b, c]) => {
                let product = self.checked(Op::FMul, ty, &[a, b])?;
                self.checked(Op::FAdd, ty, &[product, c])?
            }
            // A GPU has these as instructions, which it knows by the names in the C library.
            ("minnum" | "maxnum", _)
                if is_uniform && self.context.target.features.has_float_min_max =>
            {
                self.call_math(&format!("f{}", &name[..3]), result, args)?
            }
            (_, &[a, b])
                if is_uniform && ty.is_float() && EXTREMA.split(' ').any(|known| known == name) =>
            {
                floats::extremum(
                    &mut self.code,
                    name.contains("max"),
                    name.ends_with("imum"),
                    a,
                    b,
                )
            }
            ("fptosi.sat" | "fptoui.sat", &[value]) if ty.is_float() && !result.is_float() => {
                floats::saturate(&mut self.code, name == "fptosi.sat", value, result)
            }
            ("ldexp" | "powi", &[_, exponent]) if self.code.ty(exponent) == Type::I32 => {
                self.call_math(name, result, args)?
            }
            ("abs", &[value, _]) if !ty.is_float() => expand::absolute(&mut self.code, value),
            ("is.fpclass", &[value, classes]) if ty.is_float() => {
                let classes = self
                    .code
                    .function
                    .values
                    .as_constant(classes)
                    .ok_or_else(|| self.ill_typed())?;
                floats::is_in_classes(&mut self.code, value, classes)
            }
            _ if !is_uniform => return Ok(None),
            ("copysign", &[magnitude, sign]) if ty.is_float() => {
                floats::copy_sign(&mut self.code, magnitude, sign)
            }
            _ if ty.is_float() && MATH.split(' ').any(|known| known == name) => {
                self.call_math(name, result, args)?
            }
            _ if ty.is_float() || result.is_float() => return Ok(None),
            _ => return Ok(expand::integer(&mut self.code, name, args, result)),
        }))
    }
}
