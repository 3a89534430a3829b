//! WebAssembly with 32-bit addresses, by the tool conventions. Its one "register" is the global that holds the
//! stack pointer, and its arguments arrive in locals.

use super::{Container, Convention, FrameBaseKind, Isa, Reg, Register, Target};

pub const STACK_POINTER: &str = "__stack_pointer";

pub const R_WASM_FUNCTION_INDEX_LEB: u32 = 0;
pub const R_WASM_TABLE_INDEX_SLEB: u32 = 1;
pub const R_WASM_TABLE_INDEX_I32: u32 = 2;
pub const R_WASM_MEMORY_ADDR_SLEB: u32 = 4;
/// In data it may also name a function, and then stands for [`R_WASM_TABLE_INDEX_I32`].
pub const R_WASM_MEMORY_ADDR_I32: u32 = 5;
/// Names any function symbol whose prototype is the type.
pub const R_WASM_TYPE_INDEX_LEB: u32 = 6;
pub const R_WASM_GLOBAL_INDEX_LEB: u32 = 7;
pub const R_WASM_FUNCTION_OFFSET_I32: u32 = 8;
pub const R_WASM_SECTION_OFFSET_I32: u32 = 9;
pub const R_WASM_GLOBAL_INDEX_I32: u32 = 13;
pub const R_WASM_MEMORY_ADDR_LOCREL_I32: u32 = 23;

/// The extensions to Wasm 1.0 that our code uses, as LLVM names them.
pub const FEATURES: [&str; 3] = ["bulk-memory-opt", "nontrapping-fptoint", "sign-ext"];

pub(super) fn target(name: &str) -> Target {
    Target {
        name: name.into(),
        isa: Some(Isa::Wasm32),
        address_bits: 32,
        container: Container::Wasm,
        registers: [Register {
            name: "sp".into(),
            dwarf: 0,
            bits: 32,
        }]
        .into_iter()
        .collect(),
        stack_pointer: Reg::number(0),
        frame_pointer: None,
        frame_base: FrameBaseKind::Register,
        return_address: 0,
        call_pushes: 0,
        stack_align: 16,
        conventions: [Convention {
            name: "c".into(),
            ..Convention::default()
        }]
        .into_iter()
        .collect(),
    }
}
