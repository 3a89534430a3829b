//! What a target can do. Passes ask these questions, and never which target it is.

use crate::Type;
use crate::ssa::Math;

/// The two bits of the floating-point control register that hold the rounding mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RoundingField {
    pub shift: u32,
    /// What C's `FLT_ROUNDS` is for each value of the field.
    pub modes: [u8; 4],
}

/// The type has no default, so a new target sets every field or starts from [`Self::HOSTED`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Features {
    /// It has a fixed set of registers to allocate. Wasm and PTX have any number of locals.
    pub has_registers: bool,
    /// Memory has [address spaces](crate::ssa::Space) besides the generic one.
    pub has_address_spaces: bool,
    /// It has kernels, and the [`Gpu`](crate::ssa::Gpu) intrinsics.
    pub has_kernels: bool,
    /// A load or store has to be aligned to its size.
    pub needs_aligned_access: bool,
    /// A switch is decided by comparisons alone.
    pub avoids_jump_tables: bool,
    /// A call to a function that is not near reads its address from the global offset table.
    pub avoids_plt: bool,
    /// Threads can share memory. Where they cannot, atomic accesses and thread-locals are plain.
    pub has_threads: bool,
    /// The size of the widest atomic access.
    pub max_atomic_bytes: u32,
    /// Data may be declared thread-local.
    pub allows_thread_locals: bool,
    /// Calls can unwind to a landing pad.
    pub has_exceptions: bool,
    /// The runtime has a guard word for stack protectors.
    pub has_stack_protector: bool,
    /// It has the 80-bit floating-point type, and the [`X87`](crate::ssa::X87) instructions.
    pub has_x87: bool,
    /// A runtime library computes with the floating-point types that the machine lacks.
    pub has_soft_float: bool,
    /// The functions that every processor has an instruction for.
    pub math: &'static [Math],
    /// The functions that only an extension has an instruction for.
    pub optional_math: &'static [Math],
    /// Where the rounding mode is. A target without one always rounds to the nearest, and has no
    /// exception flags either.
    pub rounding_field: Option<RoundingField>,
    /// It has the [`Hint`](crate::ssa::Intrinsic::Hint) instruction.
    pub has_numbered_hints: bool,
    /// Code that has just been written can run without flushing a cache.
    pub has_coherent_code: bool,
    /// A linker sees the output, which aliases and lists of constructors need.
    pub has_linker: bool,
    /// The loader resolves indirect functions (`ifunc`).
    pub has_indirect_functions: bool,
    /// The runtime calls the functions in `.fini_array` when the program ends.
    pub runs_fini_array: bool,
}

impl Features {
    /// The highest number of a hint.
    pub const MAX_HINT: u64 = 127;
    /// The locality of a prefetch that is to stay in every cache.
    pub const MAX_LOCALITY: u64 = 3;

    /// A processor with registers, under an operating system that loads ELF. A target that a
    /// client describes has these features.
    pub const HOSTED: Self = Self {
        has_registers: true,
        has_address_spaces: false,
        has_kernels: false,
        needs_aligned_access: false,
        avoids_jump_tables: false,
        avoids_plt: false,
        has_threads: true,
        max_atomic_bytes: 16,
        allows_thread_locals: true,
        has_exceptions: true,
        has_stack_protector: true,
        has_x87: false,
        has_soft_float: true,
        math: &[],
        optional_math: &[],
        rounding_field: None,
        has_numbered_hints: false,
        has_coherent_code: false,
        has_linker: true,
        has_indirect_functions: true,
        runs_fini_array: true,
    };

    /// Whether every processor has this instruction for operands of type `ty`.
    pub fn has_math(&self, math: Math, ty: Type) -> bool {
        match ty {
            Type::F32 | Type::F64 => self.math.contains(&math),
            Type::F80 => self.has_x87 && math == Math::Lrint,
            _ => false,
        }
    }

    /// Whether an extension has this instruction for operands of type `ty`.
    pub fn may_have_math(&self, math: Math, ty: Type) -> bool {
        matches!(ty, Type::F32 | Type::F64) && self.optional_math.contains(&math)
    }
}
