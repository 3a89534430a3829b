//! The intrinsics of x86-64, whose names begin with `llvm.x86`.
//!
//! Most are one native instruction, which has their name but for the dots. One on 256 or 512 bits
//! is that instruction on each 128. [`special`] and [`across_halves`] have the others. All methods
//! here return `None` for a call that they do not know or that is ill-typed, which is then refused.

mod across_halves;
mod special;

use ir_core::native::x86_64::*;
use ir_core::native::{Kind, Native, NativeOperand};
use ir_core::ssa::Opcode;
use ir_core::target::Isa;
use ir_core::{Type, ValueId};
use smallvec::SmallVec;

use super::Body;
use crate::types::Scalars;

const REGISTER_BITS: u32 = 128;

/// The first parts of names, which say what extension an intrinsic is from.
const FAMILIES: &[&str] = &[
    "sse", "sse2", "sse3", "ssse3", "sse41", "sse42", "aesni", "bmi", "avx", "avx2", "avx512",
    "fma",
];

/// The intrinsics that are not named for their instructions.
const ALIASES: &[(&str, &Native)] = &[
    ("cvtss2si", CVTSS2SI_32),
    ("cvttss2si", CVTTSS2SI_32),
    ("cvtsd2si", CVTSD2SI_32),
    ("cvttsd2si", CVTTSD2SI_32),
    ("ldu.dq", LDDQU),
    ("crc32.32.8", CRC32_8),
    ("crc32.32.16", CRC32_16),
    ("crc32.32.32", CRC32_32),
    ("crc32.64.64", CRC32_64),
    ("vpermilvar.ps", VPERMILPS),
    ("vpermilvar.pd", VPERMILPD),
    ("psllv.d", VPSLLVD),
    ("psllv.q", VPSLLVQ),
    ("psrlv.d", VPSRLVD),
    ("psrlv.q", VPSRLVQ),
    ("psrav.d", VPSRAVD),
    ("pmaddw.d", PMADDWD),
    ("pmaddubs.w", PMADDUBSW),
    ("vfmaddsub.ps", VFMADDSUB213PS),
    ("vfmaddsub.pd", VFMADDSUB213PD),
    ("maskload.ps", VMASKMOVPS_LOAD),
    ("maskload.d", VMASKMOVPS_LOAD),
    ("maskload.pd", VMASKMOVPD_LOAD),
    ("maskload.q", VMASKMOVPD_LOAD),
    ("maskstore.ps", VMASKMOVPS_STORE),
    ("maskstore.d", VMASKMOVPS_STORE),
    ("maskstore.pd", VMASKMOVPD_STORE),
    ("maskstore.q", VMASKMOVPD_STORE),
];

/// Removes the family and the width from a name: `avx.min.ps.256` gives `min.ps`.
fn stem(name: &str) -> &str {
    let name = match name.split_once('.') {
        Some((family, rest)) if FAMILIES.contains(&family) => rest,
        _ => name,
    };
    let mut widths = ["128", "256", "512"].iter();
    let without_width = widths.find_map(|width| name.strip_suffix(width));
    without_width.map_or(name, |name| name.trim_end_matches('.'))
}

fn instruction(stem: &str) -> Option<&'static Native> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|&byte| byte != b'.')
    }
    if let Some((_, native)) = ALIASES.iter().find(|(alias, _)| *alias == stem) {
        return Some(native);
    }
    let mut table = ALL.iter().copied();
    table.find(|native| letters(native.name).eq(letters(stem)))
}

impl Body<'_, '_> {
    /// `name` is what follows `llvm.x86.`.
    pub(super) fn x86_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        if self.context.target.isa != Some(Isa::X86_64) {
            return None;
        }
        let stem = stem(name);
        self.special_x86_intrinsic(stem, args, results)
            .or_else(|| self.intrinsic_across_halves(stem, args, results))
            .or_else(|| self.on_each_register(instruction(stem)?, args, results))
    }

    fn bits_of(&self, lanes: &[ValueId]) -> u32 {
        self.code.ty(lanes[0]).bits() * lanes.len() as u32
    }

    /// How many registers the widest of some arguments and a result takes, and at least one.
    fn register_count(&self, args: &[Scalars], results: &[Type]) -> usize {
        let result_bits = results.iter().map(|ty| ty.bits()).sum();
        let widths = args.iter().map(|lanes| self.bits_of(lanes));
        (widths.fold(result_bits, u32::max) / REGISTER_BITS).max(1) as usize
    }

    /// The lanes of an argument that are in one of its registers. A scalar, or a vector that has
    /// only one, goes with each register of the other arguments.
    fn lanes_in_register(&self, lanes: &[ValueId], index: usize) -> Option<Scalars> {
        let count = (self.bits_of(lanes) / REGISTER_BITS) as usize;
        if count <= 1 {
            return Some(lanes.into());
        }
        let mut registers = lanes.chunks(lanes.len().div_ceil(count));
        registers.nth(index).map(Scalars::from)
    }

    /// Emits an instruction for each 128 bits of its operands.
    fn on_each_register(
        &mut self,
        native: &'static Native,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        let count = self.register_count(args, results);
        if count == 1 {
            return self.call_native(native, args, results);
        }
        // A conversion to narrower lanes fills only the low half of each register.
        let is_narrowing = [CVTPD2DQ, CVTTPD2DQ, CVTPD2PS, VCVTPS2PH].contains(&native);
        let lanes_kept = results.len() / count;
        let part_results = match results {
            _ if is_narrowing => results.get(..2 * lanes_kept)?,
            _ => &results[..lanes_kept],
        };
        let mut lanes = Scalars::new();
        for index in 0..count {
            let mut parts = SmallVec::<[Scalars; 4]>::new();
            for (position, arg) in args.iter().enumerate() {
                let kind = native.args.get(position)?.kind;
                parts.push(self.argument_for_register(native, kind, arg, index)?);
            }
            let part = self.call_native(native, &parts, part_results)?;
            lanes.extend(part.into_iter().take(lanes_kept));
        }
        Some(lanes)
    }

    fn argument_for_register(
        &mut self,
        native: &Native,
        kind: Kind,
        arg: &[ValueId],
        index: usize,
    ) -> Option<Scalars> {
        let value = match (kind, arg) {
            (Kind::Address, &[address]) if self.code.ty(address) == self.address_type => {
                let offset = index as u64 * u64::from(REGISTER_BITS / 8);
                self.add_offset(address, offset)
            }
            // This immediate has three bits for each half.
            (Kind::Immediate(_), &[control]) if native == MPSADBW => {
                let control = self.values().as_constant(control)?;
                let own = control.checked_shr(3 * index as u32)? & 0b111;
                self.code.constant(Type::I8, own)
            }
            _ => return self.lanes_in_register(arg, index),
        };
        Some(Scalars::from_slice(&[value]))
    }

    /// Emits one instruction. Vectors go in and come out as their lanes, and a condition comes out
    /// as an integer of any width.
    fn call_native(
        &mut self,
        native: &'static Native,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        if args.len() != native.args.len() {
            return None;
        }
        let mut operands = Scalars::new();
        for (lanes, form) in args.iter().zip(native.args) {
            operands.push(self.native_operand(form, lanes)?);
        }
        if let [
            NativeOperand {
                kind: Kind::Vector, ..
            },
        ] = native.results
        {
            let ty = Type::vector(*results.first()?, results.len().try_into().ok()?)?;
            let ty = Some(ty).filter(|&ty| is_register(ty))?;
            let vector = self.code.produce(Opcode::Native(native), ty, &operands);
            return Some(self.scalars_of(Scalars::from_slice(&[vector])));
        }
        if results.len() != native.results.len() {
            return None;
        }
        let mut produced = Scalars::new();
        for (form, &wanted) in native.results.iter().zip(results) {
            let Kind::Scalar(ty) = form.kind else {
                return None;
            };
            if ty != wanted && !(ty == Type::BOOL && wanted.is_int()) {
                return None;
            }
            produced.push(self.values_mut().opaque(ty));
        }
        self.code.push(Opcode::Native(native), &produced, &operands);
        let widen = |(&value, &ty)| self.code.resize(value, ty, false);
        Some(produced.iter().zip(results).map(widen).collect())
    }

    fn native_operand(&mut self, form: &NativeOperand, lanes: &[ValueId]) -> Option<ValueId> {
        let ty = self.code.ty(lanes[0]);
        match (form.kind, lanes) {
            (Kind::Vector, _) => {
                let vector = self.code.vector(lanes)?;
                is_register(self.code.ty(vector)).then_some(vector)
            }
            (Kind::Scalar(wanted), &[value]) if ty == wanted => Some(value),
            (Kind::Address, &[address]) if ty == self.address_type => Some(address),
            (Kind::Immediate(_), &[value]) => {
                let number = self.values().as_constant(value)?;
                Some(self.code.constant(Type::I8, number))
            }
            _ => None,
        }
    }
}

fn is_register(ty: Type) -> bool {
    ty.bits() == REGISTER_BITS && ty.lane() != Type::BOOL
}
