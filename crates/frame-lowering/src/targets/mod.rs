//! Chooses each target's prologue and frame base. Every target has a file here.

mod aarch64;
mod described;
mod nvptx;
mod wasm32;
mod x86_64;

use ir_core::finished;
use ir_core::target::{Isa, Target};

pub use wasm32::WasmPrologue;

use crate::prologue::FrameLowering;
use crate::{FrameBase, UnwindRow};

/// The target's prologue and epilogue, or `None` if it has no registers to save. A client that
/// describes its own target also writes its own prologues.
pub(crate) fn lowering(target: &Target) -> Option<&'static dyn FrameLowering> {
    match target.isa? {
        Isa::X86_64 => Some(&x86_64::X86_64),
        Isa::Aarch64 => Some(&aarch64::Aarch64),
        Isa::Nvptx | Isa::Wasm32 => None,
    }
}

/// A function's `DW_AT_frame_base`, and where that holds. LLVM calls this `getDwarfFrameBase`.
pub fn dwarf_frame_base(
    function: &finished::Function,
    rows: &[UnwindRow],
    target: &Target,
) -> FrameBase {
    match target.isa {
        Some(Isa::X86_64) => x86_64::dwarf_frame_base(&function.frame, rows, target),
        Some(Isa::Aarch64) => aarch64::dwarf_frame_base(&function.frame, rows, target),
        Some(Isa::Wasm32) => wasm32::dwarf_frame_base(function, rows),
        Some(Isa::Nvptx) => nvptx::dwarf_frame_base(function, rows, target),
        None => described::dwarf_frame_base(&function.frame, rows, target),
    }
}
