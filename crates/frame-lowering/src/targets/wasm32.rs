//! The frame is on a shadow stack in linear memory, and its base is its lowest address.

use ir_core::Frame;

use super::{FrameBase, WasmLocation};

/// The local that the code generator gave the base, or the stack pointer in a function with no frame.
pub(super) fn dwarf_frame_base(frame: &Frame) -> FrameBase {
    FrameBase::Wasm(
        frame
            .base_local
            .map_or(WasmLocation::StackPointer, WasmLocation::Local),
    )
}
