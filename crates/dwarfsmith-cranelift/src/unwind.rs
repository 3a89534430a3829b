//! Makes a function's unwind rows.
//!
//! Cranelift describes only the prologue. From there on the CFA is counted from the frame pointer,
//! so the next change is where an epilogue removes the frame record. That is always the same few
//! bytes, which are looked for in the code of each return.

use cranelift_codegen::CompiledCode;
use cranelift_codegen::isa::unwind::UnwindInst;
use dwarfsmith::{RangeBuilder, Register};

use crate::Error;
use crate::architecture::{Architecture, RegisterMap};
use crate::regions::Region;

/// The size of a saved register, of which a frame record has two.
const WORD: i32 = 8;

/// How the caller's frame is found.
struct Row {
    cfa_register: Register,
    cfa_offset: i32,
    saved: Vec<(Register, i32)>,
}

impl Row {
    fn add(&self, ranges: &mut RangeBuilder, offset: u32) {
        ranges.unwind(offset, self.cfa_register, self.cfa_offset, &self.saved);
    }
}

/// Adds the rows of the prologue and the epilogues. `regions` has the code of each instruction.
/// Returns how far below the CFA the frame pointer lies.
pub(crate) fn add_rows(
    ranges: &mut RangeBuilder,
    code: &CompiledCode,
    regions: &[Region],
    registers: RegisterMap,
) -> Result<i32, Error> {
    let architecture = registers.architecture;
    let body = add_prologue(ranges, code, registers)?;
    if body.cfa_register == architecture.frame_pointer {
        let exits = regions.iter().filter(|it| it.point.opcode.is_return());
        for exit in exits {
            add_epilogue(ranges, code.code_buffer(), exit, &body, architecture);
        }
    }
    Ok(body.cfa_offset)
}

/// Adds a row for each step of the prologue, and returns the last.
fn add_prologue(
    ranges: &mut RangeBuilder,
    code: &CompiledCode,
    registers: RegisterMap,
) -> Result<Row, Error> {
    let architecture = registers.architecture;
    let mut row = Row {
        cfa_register: architecture.stack_pointer,
        cfa_offset: 0,
        saved: Vec::new(),
    };
    // This is how far below the CFA the area for callee-saved registers begins.
    let mut save_area_depth = 0;
    for (code_offset, inst) in &code.buffer.unwind_info {
        match *inst {
            UnwindInst::PushFrameRegs {
                offset_upward_to_caller_sp,
            } => {
                row.cfa_offset = offset_upward_to_caller_sp as i32;
                let mut allocations = architecture.record_allocations.iter();
                if let Some(first) = allocations.find(|it| code.code_buffer().starts_with(it)) {
                    row.add(ranges, first.len() as u32);
                }
                row.saved
                    .push((architecture.frame_pointer, -row.cfa_offset));
                if let Some(link) = architecture.link {
                    row.saved.push((link, WORD - row.cfa_offset));
                }
            }
            UnwindInst::DefineNewFrame {
                offset_upward_to_caller_sp,
                offset_downward_to_clobbers,
            } => {
                row.cfa_register = architecture.frame_pointer;
                row.cfa_offset = offset_upward_to_caller_sp as i32;
                save_area_depth = row.cfa_offset + offset_downward_to_clobbers as i32;
            }
            UnwindInst::SaveReg {
                clobber_offset,
                reg,
            } => {
                if let Some(register) = registers.get(reg.into()) {
                    let offset = clobber_offset as i32 - save_area_depth;
                    row.saved.push((register, offset));
                }
            }
            // Neither of these changes how the caller's frame is found.
            UnwindInst::StackAlloc { .. }
            | UnwindInst::Aarch64SetPointerAuth {
                return_addresses: false,
            } => continue,
            ref other => return Err(Error::Unsupported(format!("a prologue with `{other:?}`"))),
        }
        row.add(ranges, *code_offset);
    }
    Ok(row)
}

/// Adds the rows for the end of a return or a tail call, and restores the `body`'s row after it.
fn add_epilogue(
    ranges: &mut RangeBuilder,
    code: &[u8],
    exit: &Region,
    body: &Row,
    architecture: &Architecture,
) {
    let bytes = &code[exit.code.start as usize..exit.code.end as usize];
    let found = architecture.record_removals.iter().find_map(|removal| {
        let mut windows = bytes.windows(removal.code.len());
        Some((removal, windows.rposition(|it| it == removal.code)?))
    });
    let Some((removal, index)) = found else {
        return;
    };
    // The return address stays on the stack if the call pushed it.
    let removed = match architecture.link {
        Some(_) => 2 * WORD,
        None => WORD,
    };
    let start = exit.code.start + index as u32;
    let reloaded = start + removal.reload_size;
    let end = start + removal.code.len() as u32;
    let stack_pointer = architecture.stack_pointer;
    if reloaded < end {
        ranges.unwind(reloaded, stack_pointer, body.cfa_offset, &[]);
    }
    ranges.unwind(end, stack_pointer, body.cfa_offset - removed, &[]);
    if (exit.code.end as usize) < code.len() {
        body.add(ranges, exit.code.end);
    }
}

/// The offset of the first instruction after the prologue's last unwind step.
pub(crate) fn prologue_end(code: &CompiledCode) -> u32 {
    let last_step = code.buffer.unwind_info.last();
    last_step.map_or(0, |&(offset, _)| offset)
}
