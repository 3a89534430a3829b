//! The intrinsics of AArch64, whose names begin with `llvm.aarch64`.
//!
//! | Module | Its intrinsics |
//! |---|---|
//! | [`neon`] | Arithmetic and cryptography in vector registers |
//! | [`structures`] | The loads and stores of several vectors, such as `ld3` |
//! | [`system_registers`] | Reads and writes of system registers |
//!
//! This module itself has those on general registers. A method returns `None` for a call that it
//! does not know or that is ill-typed, and the call is then refused.

mod neon;
mod structures;
mod system_registers;

use ir_core::native::aarch64::*;
use ir_core::native::{Kind, Native};
use ir_core::ssa::Opcode;
use ir_core::{Type, ValueId};

use super::Body;
use crate::types::Scalars;

/// The instruction for an intrinsic whose operands are all scalars.
fn general_instruction(name: &str, results: &[Type]) -> Option<&'static Native> {
    Some(match (name, results) {
        ("aarch64.crc32b", _) => CRC32B,
        ("aarch64.crc32h", _) => CRC32H,
        ("aarch64.crc32w", _) => CRC32W,
        ("aarch64.crc32x", _) => CRC32X,
        ("aarch64.crc32cb", _) => CRC32CB,
        ("aarch64.crc32ch", _) => CRC32CH,
        ("aarch64.crc32cw", _) => CRC32CW,
        ("aarch64.crc32cx", _) => CRC32CX,
        ("aarch64.cls", _) => CLS_W,
        ("aarch64.cls64", _) => CLS_X,
        ("aarch64.dmb", _) => DMB,
        ("aarch64.dsb", _) => DSB,
        ("aarch64.clrex", _) => CLREX,
        ("bitreverse", [Type::I32]) => RBIT_W,
        ("bitreverse", [Type::I64]) => RBIT_X,
        _ => return None,
    })
}

impl Body<'_, '_> {
    /// Also takes those of LLVM's own intrinsics that are one instruction of AArch64.
    pub(super) fn aarch64_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        if let Some(native) = general_instruction(name, results) {
            let scalars: Scalars = args.iter().flatten().copied().collect();
            return self.on_general_registers(native, &scalars, results);
        }
        let mut families = ["aarch64.neon.", "aarch64.sisd.", "aarch64.crypto."].iter();
        let Some(stem) = families.find_map(|family| name.strip_prefix(family)) else {
            return self
                .implied_register_intrinsic(name, args, results)
                .or_else(|| self.generic_neon_intrinsic(name, args, results));
        };
        if stem.starts_with("ld") || stem.starts_with("st") {
            return self.structure_intrinsic(stem, args, results);
        }
        self.neon_intrinsic(stem, args, results)
    }

    /// Emits an instruction that has at most one result, which is converted to the type wanted.
    fn on_general_registers(
        &mut self,
        native: &'static Native,
        args: &[ValueId],
        results: &[Type],
    ) -> Option<Scalars> {
        if args.len() != native.args.len() || results.len() != native.results.len() {
            return None;
        }
        for (&arg, form) in args.iter().zip(native.args) {
            let is_fit = match form.kind {
                Kind::Immediate(max) => self.values().as_constant(arg)? <= max,
                kind => kind == Kind::Scalar(self.code.ty(arg)),
            };
            if !is_fit {
                return None;
            }
        }
        let opcode = Opcode::Native(native);
        let Some(form) = native.results.first() else {
            self.code.push(opcode, &[], args);
            return Some(Scalars::new());
        };
        let (Kind::Scalar(ty), &[wanted @ Type::Int(_)]) = (form.kind, results) else {
            return None;
        };
        let result = self.code.produce(opcode, ty, args);
        let resized = self.code.resize(result, wanted, false);
        Some(Scalars::from_slice(&[resized]))
    }
}
