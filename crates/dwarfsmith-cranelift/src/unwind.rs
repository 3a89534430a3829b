//! Makes unwind rows from Cranelift's description of a prologue.
//!
//! Cranelift describes no epilogues, so the prologue's last row holds to the end of the function.

use cranelift_codegen::CompiledCode;
use cranelift_codegen::isa::unwind::UnwindInst;
use dwarfsmith::RangeBuilder;

use crate::Error;
use crate::registers::{FrameRegisters, RegisterMap};

/// In a frame record, the return address lies this many bytes above the caller's frame pointer.
const RETURN_ADDRESS_OFFSET: i32 = 8;

/// Adds a row for each step of the prologue. Returns how far below the CFA the frame pointer lies.
pub(crate) fn add_rows(
    ranges: &mut RangeBuilder,
    code: &CompiledCode,
    registers: RegisterMap,
    frame_registers: FrameRegisters,
) -> Result<i32, Error> {
    let mut cfa_register = frame_registers.stack_pointer;
    let mut cfa_offset = 0;
    // This is how far below the CFA the area for callee-saved registers begins.
    let mut save_area_depth = 0;
    let mut saved = Vec::new();
    for (code_offset, inst) in &code.buffer.unwind_info {
        match *inst {
            UnwindInst::PushFrameRegs {
                offset_upward_to_caller_sp,
            } => {
                cfa_offset = offset_upward_to_caller_sp as i32;
                saved.push((frame_registers.frame_pointer, -cfa_offset));
                if let Some(link) = frame_registers.link {
                    saved.push((link, RETURN_ADDRESS_OFFSET - cfa_offset));
                }
            }
            UnwindInst::DefineNewFrame {
                offset_upward_to_caller_sp,
                offset_downward_to_clobbers,
            } => {
                cfa_register = frame_registers.frame_pointer;
                cfa_offset = offset_upward_to_caller_sp as i32;
                save_area_depth = cfa_offset + offset_downward_to_clobbers as i32;
            }
            UnwindInst::SaveReg {
                clobber_offset,
                reg,
            } => {
                if let Some(register) = registers.get(reg.into()) {
                    saved.push((register, clobber_offset as i32 - save_area_depth));
                }
            }
            // Neither of these changes how the caller's frame is found.
            UnwindInst::StackAlloc { .. }
            | UnwindInst::Aarch64SetPointerAuth {
                return_addresses: false,
            } => continue,
            ref other => return Err(Error::Unsupported(format!("a prologue with `{other:?}`"))),
        }
        ranges.unwind(*code_offset, cfa_register, cfa_offset, &saved);
    }
    Ok(cfa_offset)
}

/// The offset of the first instruction after the prologue's last unwind step.
pub(crate) fn prologue_end(code: &CompiledCode) -> u32 {
    let last_step = code.buffer.unwind_info.last();
    last_step.map_or(0, |&(offset, _)| offset)
}
