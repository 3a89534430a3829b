//! Unwind rows, from what Cranelift says of a prologue.

use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::isa::unwind::UnwindInst;
use cranelift_codegen::{CompiledCode, Reg};
use dwarfsmith::{RangeBuilder, Register, Target};

use crate::Error;

pub(crate) fn register(reg: Reg, isa: &dyn TargetIsa, target: &Target) -> Option<Register> {
    target
        .dwarf_register(isa.map_regalloc_reg_to_dwarf(reg).ok()?)
        .ok()
}

/// The registers that a frame record has to do with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameRegisters {
    stack: Register,
    frame: Register,
    link: Option<Register>,
}

impl FrameRegisters {
    pub(crate) fn of(isa: &dyn TargetIsa, target: &Target) -> Result<Self, Error> {
        let (stack, frame, link) = match isa.name() {
            "x64" => ("rsp", "rbp", None),
            "aarch64" => ("sp", "x29", Some(target.register("x30")?)),
            other => return Err(Error::Unsupported(format!("the architecture `{other}`"))),
        };
        Ok(Self {
            stack: target.register(stack)?,
            frame: target.register(frame)?,
            link,
        })
    }
}

/// Returns how far below the CFA the frame pointer lies.
pub(crate) fn add(
    ranges: &mut RangeBuilder,
    code: &CompiledCode,
    isa: &dyn TargetIsa,
    target: &Target,
    FrameRegisters { stack, frame, link }: FrameRegisters,
) -> Result<i32, Error> {
    let (mut base, mut depth, mut saves_depth, mut saved) = (stack, 0, 0, Vec::new());
    for (offset, inst) in &code.buffer.unwind_info {
        match *inst {
            UnwindInst::PushFrameRegs {
                offset_upward_to_caller_sp,
            } => {
                depth = offset_upward_to_caller_sp as i32;
                saved.push((frame, -depth));
                saved.extend(link.map(|link| (link, 8 - depth)));
            }
            UnwindInst::DefineNewFrame {
                offset_upward_to_caller_sp,
                offset_downward_to_clobbers,
            } => {
                (base, depth) = (frame, offset_upward_to_caller_sp as i32);
                saves_depth = depth + offset_downward_to_clobbers as i32;
            }
            UnwindInst::SaveReg {
                clobber_offset,
                reg,
            } => {
                let register = register(reg.into(), isa, target);
                saved.extend(
                    register.map(|register| (register, clobber_offset as i32 - saves_depth)),
                );
            }
            UnwindInst::StackAlloc { .. }
            | UnwindInst::Aarch64SetPointerAuth {
                return_addresses: false,
            } => continue,
            ref other => return Err(Error::Unsupported(format!("a prologue with `{other:?}`"))),
        }
        ranges.unwind(*offset, base, depth, &saved);
    }
    Ok(depth)
}
