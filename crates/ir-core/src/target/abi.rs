//! A target's ABI as data: its calling conventions, its `va_list` and how it passes vectors
//! and aggregates.

use super::{Reg, RegSet, StackGuard};
use crate::Type;

index!(ConventionId, "convention");

impl ConventionId {
    /// The platform's C convention.
    pub const DEFAULT: Self = Self(0);
    /// The convention that a target lists next.
    pub(super) const SECOND: Self = Self(1);
}

/// A calling convention: which registers carry arguments and results, and which a call preserves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Convention {
    pub name: String,
    pub integer_arguments: Vec<Reg>,
    pub float_arguments: Vec<Reg>,
    pub integer_results: Vec<Reg>,
    pub float_results: Vec<Reg>,
    /// The register for the address of a result in memory, if that has one of its own. Otherwise
    /// the address is an argument like any other, and the callee returns it as well.
    pub struct_return: Option<Reg>,
    /// Arm's rules for a group of arguments apply. An array is such a group, a group of integers
    /// is aligned in registers as in memory, and once a group has gone to the stack its class
    /// gets no more registers.
    pub has_strict_groups: bool,
    /// The callee-saved registers. The stack pointer is always preserved, and is not listed.
    pub preserved: RegSet,
    /// Registers that the prologue always stores, in this order just below the frame pointer,
    /// although the caller does not get them back.
    pub spilled_on_entry: Vec<Reg>,
}

/// The rules of the C ABI that hold under every calling convention of a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abi {
    /// The layout of a `va_list`, or `None` if the target has no variadic functions.
    pub va_list: Option<VaList>,
    pub vectors: VectorAbi,
    pub aggregates: AggregateAbi,
    pub stack_guard: StackGuard,
    /// How many bytes below the stack pointer are safe from signal handlers.
    pub red_zone: u32,
    /// How many bytes above the stack pointer any callee may overwrite: its *home area*.
    pub home_area: u32,
    /// A register that belongs to the system, which may change it at any time.
    pub reserved_register: Option<Reg>,
    /// What the C library appends to the name of a function such as `sqrt` for the 128-bit type.
    pub f128_suffix: &'static str,
}

impl Abi {
    /// For a target that only describes finished code, and so never applies these rules.
    pub const UNKNOWN: Self = Self {
        va_list: None,
        vectors: VectorAbi::Scalars,
        aggregates: AggregateAbi::InMemory,
        stack_guard: StackGuard::GLOBAL,
        red_zone: 0,
        home_area: 0,
        reserved_register: None,
        f128_suffix: "l",
    };

    /// What the C library appends to the name of a function such as `sqrt` for a type.
    pub fn math_suffix(&self, ty: Type) -> &'static str {
        match ty {
            Type::F32 => "f",
            Type::F64 => "",
            Type::F128 => self.f128_suffix,
            _ => "l",
        }
    }
}

/// The layout of a `va_list`. A field is given by its offset in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VaList {
    /// One pointer into a buffer in which the caller has laid out all variadic arguments.
    Pointer,
    /// The callee saves its argument registers, and further arguments lie on the stack.
    SavedRegisters {
        size: u64,
        /// The field that points to the next argument on the stack.
        stack_field: i64,
        integers: SaveArea,
        floats: SaveArea,
    },
}

impl VaList {
    pub fn size(&self, address: Type) -> u64 {
        match *self {
            Self::Pointer => address.bytes().into(),
            Self::SavedRegisters { size, .. } => size,
        }
    }
}

/// How a `va_list` finds the saved argument registers of one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SaveArea {
    /// The field that holds the address from which offsets count.
    pub base_field: i64,
    /// The `i32` field that holds the offset of the next saved register.
    pub offset_field: i64,
    /// The offset at which no saved register is left.
    pub limit: i64,
    /// The size of one saved register.
    pub stride: i64,
}

/// How vector arguments and results travel. [`LaneLayout`](crate::ssa::LaneLayout) has the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorAbi {
    /// Every lane travels as a scalar.
    Scalars,
    /// The lanes lie side by side, as in memory.
    Packed,
    /// In x86-64's registers of 128 bits, or with AVX of 256 or 512.
    Sse,
    /// In AArch64's registers of 64 or 128 bits.
    Neon,
    /// In Wasm's `v128`, in a module that has `simd128`.
    Simd128,
}

/// How C's structs and unions travel as arguments and results. The code generator has the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AggregateAbi {
    /// x86-64's System V ABI: each eight bytes of a small aggregate go in a register of their class.
    Eightbytes,
    /// AAPCS64: up to four equal floats go in float registers, and other small aggregates in
    /// integer registers.
    Homogeneous,
    /// Wasm's tool conventions: an aggregate that only wraps one scalar travels as that scalar.
    SingleScalar,
    /// Every argument is copied. There is no rule for a result.
    InMemory,
}
