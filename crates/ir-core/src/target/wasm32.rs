//! WebAssembly with 32-bit addresses, by the tool conventions. Its one "register" is the global
//! that holds the stack pointer, and its arguments arrive in locals.

use super::{
    Abi, AggregateAbi, Container, Convention, Features, FrameBaseKind, Isa, Reg, Register,
    RelocationNumbers, StackGuard, Target, VaList, VectorAbi,
};
use crate::RelocationKind as Kind;
use crate::ssa::Math;

/// The name of the global that holds the stack pointer.
pub const STACK_POINTER: &str = "__stack_pointer";

/// A relocated LEB128 number has this many bytes, so that the linker has room for any value.
pub const PADDED_LEB_SIZE: usize = 5;

const R_WASM_FUNCTION_INDEX_LEB: u32 = 0;
const R_WASM_TABLE_INDEX_SLEB: u32 = 1;
const R_WASM_MEMORY_ADDR_LEB: u32 = 3;
const R_WASM_MEMORY_ADDR_SLEB: u32 = 4;
/// In data this relocation may also name a function, and then stands for
/// `R_WASM_TABLE_INDEX_I32`.
const R_WASM_MEMORY_ADDR_I32: u32 = 5;
/// This relocation names any function symbol whose prototype is the wanted type.
const R_WASM_TYPE_INDEX_LEB: u32 = 6;
const R_WASM_GLOBAL_INDEX_LEB: u32 = 7;
const R_WASM_MEMORY_ADDR_LOCREL_I32: u32 = 23;

/// The extensions to Wasm 1.0 that our code uses, as LLVM names them.
pub const EXTENSIONS: [&str; 3] = ["bulk-memory-opt", "nontrapping-fptoint", "sign-ext"];

pub(super) const RELOCATIONS: RelocationNumbers = &[
    (Kind::Address, R_WASM_MEMORY_ADDR_I32),
    (Kind::Absolute32, R_WASM_MEMORY_ADDR_I32),
    (Kind::Relative32, R_WASM_MEMORY_ADDR_LOCREL_I32),
    (Kind::FunctionIndex, R_WASM_FUNCTION_INDEX_LEB),
    (Kind::TableIndex, R_WASM_TABLE_INDEX_SLEB),
    (Kind::MemoryAddress, R_WASM_MEMORY_ADDR_SLEB),
    (Kind::MemoryOffset, R_WASM_MEMORY_ADDR_LEB),
    (Kind::TypeIndex, R_WASM_TYPE_INDEX_LEB),
    (Kind::GlobalIndex, R_WASM_GLOBAL_INDEX_LEB),
];

const FEATURES: Features = Features {
    has_registers: false,
    has_address_spaces: false,
    has_kernels: false,
    needs_aligned_access: false,
    avoids_jump_tables: false,
    avoids_plt: false,
    has_threads: false,
    max_atomic_bytes: 16,
    allows_thread_locals: true,
    has_exceptions: false,
    has_stack_protector: true,
    has_x87: false,
    has_soft_float: true,
    math: &[
        Math::Floor,
        Math::Ceil,
        Math::Trunc,
        Math::RoundEven,
        Math::Rint,
        Math::NearbyInt,
    ],
    optional_math: &[],
    rounding_field: None,
    has_numbered_hints: false,
    has_coherent_code: false,
    has_linker: true,
    has_indirect_functions: false,
    runs_fini_array: false,
};

const ABI: Abi = Abi {
    va_list: Some(VaList::Pointer),
    vectors: VectorAbi::Scalars,
    aggregates: AggregateAbi::SingleScalar,
    stack_guard: StackGuard::GLOBAL,
    red_zone: 0,
    home_area: 0,
    reserved_register: None,
    f128_suffix: "l",
};

pub(super) fn target(name: &str) -> Target {
    let stack_pointer = Register {
        name: "sp".into(),
        dwarf: 0,
        bits: 32,
    };
    let convention = Convention {
        name: "c".into(),
        ..Convention::default()
    };
    Target {
        name: name.into(),
        isa: Some(Isa::Wasm32),
        address_bits: 32,
        container: Container::Wasm,
        features: FEATURES,
        abi: ABI,
        registers: [stack_pointer].into_iter().collect(),
        stack_pointer: Reg::number(0),
        frame_pointer: None,
        frame_base: FrameBaseKind::Wasm,
        return_address: 0,
        call_pushes: 0,
        stack_align: 16,
        conventions: [convention].into_iter().collect(),
    }
}
