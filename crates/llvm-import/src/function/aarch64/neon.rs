//! The intrinsics of `<arm_neon.h>` that compute in vector registers.
//!
//! Most are one native instruction, which has their name, and the arrangement of their narrowest
//! lanes. One that means the same as an intrinsic of LLVM's own becomes that instead, so that its
//! result has a recipe.

use std::cmp::Reverse;

use ir_core::native::aarch64::{Arrangement, counts_from_one, find};
use ir_core::native::{Kind, Native, NativeOperand};
use ir_core::ssa::Opcode;
use ir_core::{Lane, Op, Type, ValueId};
use smallvec::SmallVec;

use crate::function::Body;
use crate::types::Scalars;

/// The bytes of one register of a table.
const TABLE_BYTES: i64 = 16;

/// The intrinsic of LLVM's own that has the same meaning.
fn generic_name(name: &str) -> Option<&str> {
    Some(match name {
        "umin" | "umax" | "smin" | "smax" | "abs" => name,
        "urhadd" => "aarch64.neon.urhadd",
        "uqadd" => "uadd.sat",
        "sqadd" => "sadd.sat",
        "uqsub" => "usub.sat",
        "sqsub" => "ssub.sat",
        _ => return None,
    })
}

/// The mnemonic of an intrinsic, where that is not its name.
fn mnemonic(name: &str) -> &str {
    match name {
        "bcaxs" | "bcaxu" => "bcax",
        "eor3s" | "eor3u" => "eor3",
        "pmull64" => "pmull",
        "saddv" | "uaddv" => "addv",
        "sqdmulls.scalar" => "sqdmull",
        "vcadd.rot90" => "fcadd.rot90",
        "vcadd.rot270" => "fcadd.rot270",
        "vcmla.rot0" => "fcmla.rot0",
        "vcmla.rot90" => "fcmla.rot90",
        "vcmla.rot180" => "fcmla.rot180",
        "vcmla.rot270" => "fcmla.rot270",
        "vcvtfp2fxs" => "fcvtzs.fixed",
        "vcvtfp2fxu" => "fcvtzu.fixed",
        "vcvtfxs2fp" => "scvtf.fixed",
        "vcvtfxu2fp" => "ucvtf.fixed",
        "vcvtfp2hf" => "fcvtn",
        "vcvthf2fp" => "fcvtl",
        "vsli" => "sli",
        "vsri" => "sri",
        _ => name.trim_start_matches("scalar."),
    }
}

/// The type that has these lanes, of which there may be just one.
fn type_of_lanes(types: &[Type]) -> Option<Type> {
    match *types {
        [scalar] => Some(scalar),
        _ => Type::vector(*types.first()?, types.len().try_into().ok()?),
    }
}

impl Body<'_, '_> {
    /// `name` is what follows `llvm.aarch64.neon.`, or the name of another family.
    pub(super) fn neon_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        if let Some(generic) = generic_name(name)
            && let Some(lanes) = self.whole_vector_intrinsic(generic, args, results)
        {
            return Some(lanes);
        }
        let ty = type_of_lanes(results)?;
        let mut operands = Scalars::new();
        for lanes in args {
            operands.push(match lanes[..] {
                [scalar] => scalar,
                _ => self.code.vector(lanes)?,
            });
        }
        let value = self.neon_value(mnemonic(name), &operands, ty)?;
        Some(self.scalars_of(Scalars::from_slice(&[value])))
    }

    /// Those of LLVM's own intrinsics on vectors that are one instruction, but no operation.
    pub(super) fn generic_neon_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        let lane = self.code.ty(args.first()?[0]);
        if results.len() < 2 || results[0].bits() != lane.bits() {
            return None;
        }
        let mnemonic = match name {
            "bitreverse" => "rbit",
            "fptosi.sat" => "fcvtzs",
            "fptoui.sat" => "fcvtzu",
            "maximum" => "fmax",
            "minimum" => "fmin",
            _ => return None,
        };
        self.neon_intrinsic(mnemonic, args, results)
    }

    fn neon_value(&mut self, mnemonic: &str, args: &[ValueId], ty: Type) -> Option<ValueId> {
        let first = Arrangement::of(self.code.ty(*args.first()?))?;
        match (mnemonic, args) {
            ("tbl1" | "tbl2" | "tbl3" | "tbl4", &[ref tables @ .., indices]) => {
                self.look_up(None, tables, indices)
            }
            ("tbx1" | "tbx2" | "tbx3" | "tbx4", &[otherwise, ref tables @ .., indices]) => {
                self.look_up(Some(otherwise), tables, indices)
            }
            ("bcax" | "eor3", _) => {
                self.neon_instruction(find(mnemonic, Arrangement::whole(Lane::I8))?, args, ty)
            }
            ("pmull", _) if first.count == 1 => {
                self.neon_instruction(find(mnemonic, first)?, args, ty)
            }
            (_, &[a, b, index])
                if let Some((mnemonic, "lane" | "laneq")) = mnemonic.split_once('.') =>
            {
                let lane = self.code.ty(b).lane();
                let scalar = self.checked(Op::Extract, lane, &[b, index])?;
                let splat = self.checked(Op::Splat, ty, &[scalar])?;
                self.by_narrowest_lanes(mnemonic, &[a, splat], ty)
            }
            (_, &[vector]) if first.count > 1 && !ty.is_vector() && mnemonic.ends_with('v') => {
                self.across_lanes(mnemonic, vector, ty)
            }
            (_, &[float]) if first.count == 1 && ty.is_int() && mnemonic.starts_with("fcvt") => {
                let register = if ty == Type::I64 { 'x' } else { 'w' };
                let native = find(&format!("{mnemonic}.{register}"), first)?;
                self.neon_instruction(native, &[float], ty)
            }
            _ => self.by_narrowest_lanes(mnemonic, args, ty),
        }
    }

    fn checked(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> Option<ValueId> {
        self.compute_checked(op, ty, operands).ok()
    }

    /// Emits the form of an instruction that has the narrowest lanes of its operands.
    fn by_narrowest_lanes(
        &mut self,
        mnemonic: &str,
        args: &[ValueId],
        ty: Type,
    ) -> Option<ValueId> {
        let mut types: SmallVec<[Type; 5]> = args.iter().map(|&arg| self.code.ty(arg)).collect();
        let first = types[0];
        // A scalar after the first argument may be a count, whose width says nothing.
        types.retain(|ty| ty.is_vector());
        types.extend([first, ty]);
        let by_width = |ty: &Type| (ty.lane().bits(), Reverse(ty.lane_count()));
        if !types.iter().all(|&ty| Arrangement::of(ty).is_some()) {
            return None;
        }
        let narrowest = Arrangement::of(types.into_iter().min_by_key(by_width)?)?;
        if let Some(native) = find(mnemonic, narrowest) {
            return self.neon_instruction(native, args, ty);
        }

        // A scalar that the table lacks is computed in every lane, which raises no other exception.
        let lane = Lane::of(ty).filter(|_| self.all_have_type(args, ty))?;
        let vector_type = Type::vector(ty, lane.per_register().into())?;
        let native = find(mnemonic, Arrangement::whole(lane))?;
        let splat = |&arg| self.code.compute(Op::Splat, vector_type, &[arg]);
        let splats: Scalars = args.iter().map(splat).collect();
        let vector = self.neon_instruction(native, &splats, vector_type)?;
        Some(self.first_lane(vector))
    }

    /// Reduces a vector. Where no one instruction does so, pairwise ones give the same result.
    fn across_lanes(&mut self, mnemonic: &str, vector: ValueId, ty: Type) -> Option<ValueId> {
        let vector_type = self.code.ty(vector);
        let arrangement = Arrangement::of(vector_type)?;
        let is_long = mnemonic.ends_with("lv");
        let lane = match vector_type.lane() {
            Type::Int(bits) if is_long => Type::Int(2 * bits),
            lane => lane,
        };
        let total_type = Type::vector(lane, Lane::of(lane)?.per_register().into())?;
        let mut total = vector;
        if let Some(native) = find(mnemonic, arrangement) {
            total = self.neon_instruction(native, &[vector], total_type)?;
        } else {
            let pairwise = find(&format!("{}p", mnemonic.strip_suffix('v')?), arrangement)?;
            for _ in 0..arrangement.count.ilog2() {
                let args = [total; 2];
                total =
                    self.neon_instruction(pairwise, args.get(..pairwise.args.len())?, total_type)?;
            }
        }
        let total = self.first_lane(total);
        let is_resized = lane.is_int() && ty.is_int();
        let is_signed = mnemonic.starts_with('s');
        Some(if is_resized {
            self.code.resize(total, ty, is_signed)
        } else {
            total
        })
    }

    fn first_lane(&mut self, vector: ValueId) -> ValueId {
        let index = self.code.constant(Type::I32, 0);
        let lane = self.code.ty(vector).lane();
        self.code.compute(Op::Extract, lane, &[vector, index])
    }

    /// Looks in one register of a table at a time, since those of one `tbl` must be consecutive.
    fn look_up(
        &mut self,
        mut found: Option<ValueId>,
        tables: &[ValueId],
        mut indices: ValueId,
    ) -> Option<ValueId> {
        let ty = self.code.ty(indices);
        let arrangement = Arrangement::of(ty)?;
        for &table in tables {
            found = Some(match found {
                None => self.neon_instruction(find("tbl", arrangement)?, &[table, indices], ty)?,
                Some(found) => {
                    let args = [found, table, indices];
                    self.neon_instruction(find("tbx", arrangement)?, &args, ty)?
                }
            });
            // An index that has been dealt with wraps round, and is then past every table.
            indices = self.code.binary_with(Op::Sub, indices, TABLE_BYTES);
        }
        found
    }

    fn neon_instruction(
        &mut self,
        native: &'static Native,
        args: &[ValueId],
        ty: Type,
    ) -> Option<ValueId> {
        if args.len() != native.args.len() {
            return None;
        }
        let mut operands = Scalars::new();
        for (&arg, form) in args.iter().zip(native.args) {
            operands.push(self.neon_operand(arg, form)?);
        }
        let register_type = match native.results[0].kind {
            Kind::Vector => vector_register_type(ty)?,
            kind => (kind == Kind::Scalar(ty)).then_some(ty)?,
        };
        let opcode = Opcode::Native(native);
        let result = self.code.produce(opcode, register_type, &operands);
        Some(self.code.reinterpret(result, ty))
    }

    fn neon_operand(&mut self, arg: ValueId, form: &NativeOperand) -> Option<ValueId> {
        match form.kind {
            Kind::Vector => {
                let ty = vector_register_type(self.code.ty(arg))?;
                Some(self.code.reinterpret(arg, ty))
            }
            Kind::Immediate(max) => {
                let values = self.values();
                let number = values.as_constant(arg).or_else(|| values.as_splat(arg))?;
                let number = number.checked_sub(counts_from_one(form).into())?;
                (number <= max).then(|| self.code.constant(Type::I8, number))
            }
            Kind::Scalar(_) | Kind::Narrow | Kind::Address => None,
        }
    }
}

/// The type in which a vector register holds a value. An integer has to pass for a float there.
fn vector_register_type(ty: Type) -> Option<Type> {
    match ty {
        Type::I32 | Type::F32 => Some(Type::F32),
        Type::I64 | Type::F64 => Some(Type::F64),
        Type::Vector(..) => Arrangement::of(ty).map(|_| ty),
        _ => None,
    }
}
