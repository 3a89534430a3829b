//! NVIDIA's PTX: a virtual machine with any number of registers, whose code is text.
//!
//! In finished code each instruction is one line, and offsets count lines rather than bytes. A
//! line's labels stand before its tab. The pool has one line with the function's own signature, and
//! then one with the signature of each function that it calls by name.

use super::{
    Abi, AggregateAbi, Container, Convention, ConventionId, Features, FrameBaseKind, Isa, Reg,
    Register, RelocationNumbers, StackGuard, Target, VectorAbi,
};
use crate::ssa::Math;
use crate::{Error, RelocationKind, Type};

/// The convention of a function that the host launches.
pub const KERNEL: ConventionId = ConventionId::SECOND;

/// PTX has no numbers for relocations. These are the ones that `.dsir` uses.
pub(super) const RELOCATIONS: RelocationNumbers = &[
    (RelocationKind::Address, 0),
    (RelocationKind::GenericAddress, 1),
    (RelocationKind::Name, 2),
];

const FEATURES: Features = Features {
    has_registers: false,
    has_address_spaces: true,
    has_kernels: true,
    needs_aligned_access: true,
    avoids_jump_tables: false,
    avoids_plt: false,
    has_threads: true,
    max_atomic_bytes: 8,
    allows_thread_locals: false,
    has_exceptions: false,
    has_stack_protector: false,
    has_x87: false,
    has_soft_float: false,
    math: &[
        Math::Floor,
        Math::Ceil,
        Math::Trunc,
        Math::RoundEven,
        Math::Rint,
        Math::NearbyInt,
        Math::Min,
        Math::Max,
        Math::Fma,
    ],
    optional_math: &[],
    rounding_field: None,
    has_numbered_hints: false,
    has_coherent_code: false,
    has_linker: false,
    has_indirect_functions: false,
    runs_fini_array: false,
};

const ABI: Abi = Abi {
    va_list: None,
    vectors: VectorAbi::Packed,
    aggregates: AggregateAbi::InMemory,
    stack_guard: StackGuard::GLOBAL,
    red_zone: 0,
    home_area: 0,
    reserved_register: None,
    f128_suffix: "l",
};

/// The GPUs that we know, each with the first version of PTX that has both it and `alloca`.
const CPUS: &[(&str, &str)] = &[
    ("sm_80", "7.3"),
    ("sm_86", "7.3"),
    ("sm_87", "7.4"),
    ("sm_88", "9.0"),
    ("sm_89", "7.8"),
    ("sm_90", "7.8"),
    ("sm_90a", "8.0"),
    ("sm_100", "8.6"),
    ("sm_100a", "8.6"),
    ("sm_100f", "8.8"),
    ("sm_101", "8.6"),
    ("sm_103", "8.8"),
    ("sm_110", "9.0"),
    ("sm_120", "8.7"),
    ("sm_120a", "8.7"),
    ("sm_120f", "8.8"),
    ("sm_121", "8.8"),
];

/// The options of PTX output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ptx {
    /// The GPU to generate code for, such as `sm_80`.
    pub cpu: String,
}

impl Ptx {
    /// The version of PTX to write, if the GPU is one that we know.
    pub fn version(&self) -> Result<&'static str, Error> {
        if let Some(&(_, version)) = CPUS.iter().find(|(cpu, _)| *cpu == self.cpu) {
            return Ok(version);
        }
        let known: Vec<&str> = CPUS.iter().map(|&(cpu, _)| cpu).collect();
        bail!(
            "cpu `{}` is not supported: give `--cpu` one of {}",
            self.cpu,
            known.join(", ")
        )
    }
}

/// The types of locals, from the narrowest. Each has its type in PTX and the prefix of its
/// registers' names.
pub const REGISTER_CLASSES: [(Type, &str, &str); 3] = [
    (Type::BOOL, "pred", "%p"),
    (Type::I32, "b32", "%r"),
    (Type::I64, "b64", "%rd"),
];

/// A local of some type, which prints as its virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VirtualRegister {
    pub local: u32,
    pub ty: Type,
}

impl std::fmt::Display for VirtualRegister {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut classes = REGISTER_CLASSES.iter();
        let narrowest = classes.find(|(ty, ..)| self.ty.bits() <= ty.bits());
        let prefix = narrowest.map_or("%rd", |&(.., prefix)| prefix);
        write!(f, "{prefix}{}", self.local)
    }
}

pub(super) fn target(name: &str) -> Target {
    let convention = |name: &str| Convention {
        name: name.into(),
        ..Convention::default()
    };
    // This register is a placeholder. Only the assembler knows the real stack pointer, and it
    // writes the unwind tables.
    let stack_pointer = Register {
        name: "sp".into(),
        dwarf: 0,
        bits: 64,
    };
    let (oldest_cpu, _) = CPUS[0];
    Target {
        name: name.into(),
        isa: Some(Isa::Nvptx),
        address_bits: 64,
        container: Container::Ptx(Ptx {
            cpu: oldest_cpu.into(),
        }),
        features: FEATURES,
        abi: ABI,
        registers: [stack_pointer].into_iter().collect(),
        stack_pointer: Reg::number(0),
        frame_pointer: None,
        frame_base: FrameBaseKind::Cfa,
        return_address: 0,
        call_pushes: 0,
        stack_align: 16,
        conventions: [convention("c"), convention("kernel")]
            .into_iter()
            .collect(),
    }
}
