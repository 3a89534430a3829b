//! What a target can do. Passes ask these questions, and never which target it is.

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
    /// `fmin` and `fmax` are instructions.
    pub has_float_min_max: bool,
    /// A linker sees the output, which aliases and lists of constructors need.
    pub has_linker: bool,
    /// The loader resolves indirect functions (`ifunc`).
    pub has_indirect_functions: bool,
    /// The runtime calls the functions in `.fini_array` when the program ends.
    pub runs_fini_array: bool,
}

impl Features {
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
        has_float_min_max: false,
        has_linker: true,
        has_indirect_functions: true,
        runs_fini_array: true,
    };
}
