//! x86-64 under the System V ABI. Registers are numbered as instructions encode them.

use super::{
    Abi, AggregateAbi, Container, Convention, Elf, Features, FrameBaseKind, Isa, Reg, Register,
    RelocationNumbers, RoundingField, SaveArea, StackGuard, Target, VaList, VectorAbi,
};
use crate::ssa::Math;
use crate::{PrimaryMap, RelocationKind as Kind, TlsRelocation as Tls};

pub const RAX: Reg = Reg::number(0);
pub const RCX: Reg = Reg::number(1);
pub const RDX: Reg = Reg::number(2);
pub const RBX: Reg = Reg::number(3);
pub const RSP: Reg = Reg::number(4);
pub const RBP: Reg = Reg::number(5);
pub const RSI: Reg = Reg::number(6);
pub const RDI: Reg = Reg::number(7);

/// The general register `r8` to `r15`.
pub const fn r(number: u32) -> Reg {
    Reg::number(number)
}

/// The vector register `xmm0` to `xmm15`.
pub const fn xmm(number: u32) -> Reg {
    Reg::number(16 + number)
}

const EM_X86_64: u16 = 62;
const R_X86_64_64: u32 = 1;
const R_X86_64_PC32: u32 = 2;
const R_X86_64_PLT32: u32 = 4;
const R_X86_64_32: u32 = 10;
const R_X86_64_DTPOFF64: u32 = 17;
const R_X86_64_GOTTPOFF: u32 = 22;
const R_X86_64_TPOFF32: u32 = 23;
const R_X86_64_PC64: u32 = 24;
const R_X86_64_GOTPC32_TLSDESC: u32 = 34;
const R_X86_64_TLSDESC_CALL: u32 = 35;
const R_X86_64_GOTPCRELX: u32 = 41;
const R_X86_64_REX_GOTPCRELX: u32 = 42;

const RELOCATIONS: RelocationNumbers = &[
    (Kind::Relative64, R_X86_64_PC64),
    (Kind::Call, R_X86_64_PLT32),
    (Kind::StubRelative32, R_X86_64_PLT32),
    (Kind::GotRelative32, R_X86_64_REX_GOTPCRELX),
    (Kind::GotCall32, R_X86_64_GOTPCRELX),
    (Kind::ThreadLocal(Tls::ModuleOffset), R_X86_64_DTPOFF64),
    (Kind::ThreadLocal(Tls::Offset32), R_X86_64_TPOFF32),
    (Kind::ThreadLocal(Tls::GotRelative32), R_X86_64_GOTTPOFF),
    (
        Kind::ThreadLocal(Tls::DescriptorRelative32),
        R_X86_64_GOTPC32_TLSDESC,
    ),
    (
        Kind::ThreadLocal(Tls::DescriptorCall),
        R_X86_64_TLSDESC_CALL,
    ),
];

/// Section 3.5.7 of the ABI. The save area holds six integer registers and then eight vector ones.
const VA_LIST: VaList = VaList::SavedRegisters {
    size: 24,
    stack_field: 8,
    integers: SaveArea {
        base_field: 16,
        offset_field: 0,
        limit: 6 * 8,
        stride: 8,
    },
    floats: SaveArea {
        base_field: 16,
        offset_field: 4,
        limit: 6 * 8 + 8 * 16,
        stride: 16,
    },
};

const FEATURES: Features = Features {
    has_x87: true,
    math: &[Math::Lrint],
    // SSE4.1 has the instructions that round, and FMA has the last.
    optional_math: &[
        Math::Floor,
        Math::Ceil,
        Math::Trunc,
        Math::RoundEven,
        Math::Rint,
        Math::NearbyInt,
        Math::Fma,
    ],
    // `RC` in `mxcsr`: to the nearest, downwards, upwards, or towards zero.
    rounding_field: Some(RoundingField {
        shift: 13,
        modes: [1, 3, 2, 0],
    }),
    has_coherent_code: true,
    ..Features::HOSTED
};

const ABI: Abi = Abi {
    va_list: Some(VA_LIST),
    vectors: VectorAbi::Sse,
    aggregates: AggregateAbi::Eightbytes,
    stack_guard: StackGuard::GLOBAL,
    red_zone: 128,
    home_area: 0,
    reserved_register: None,
    // `long double` is the 80-bit type.
    f128_suffix: "f128",
};

/// The first eight general registers in encoding order, with their DWARF numbers. DWARF lists them
/// in another order.
const LEGACY_REGISTERS: [(&str, u16); 8] = [
    ("rax", 0),
    ("rcx", 2),
    ("rdx", 1),
    ("rbx", 3),
    ("rsp", 7),
    ("rbp", 6),
    ("rsi", 4),
    ("rdi", 5),
];
const DWARF_RETURN_ADDRESS: u16 = 16;
const DWARF_XMM0: u16 = 17;

fn registers() -> PrimaryMap<Reg, Register> {
    let mut registers = PrimaryMap::new();
    let mut add = |name: String, dwarf, bits| registers.push(Register { name, dwarf, bits });
    for (name, dwarf) in LEGACY_REGISTERS {
        add(name.into(), dwarf, 64);
    }
    for number in 8..16 {
        add(format!("r{number}"), number, 64);
    }
    for number in 0..16 {
        add(format!("xmm{number}"), DWARF_XMM0 + number, 128);
    }
    registers
}

pub(super) fn target(name: &str) -> Target {
    let system_v = Convention {
        name: "c".into(),
        integer_arguments: vec![RDI, RSI, RDX, RCX, r(8), r(9)],
        float_arguments: (0..8).map(xmm).collect(),
        // C uses two of each. LLVM returns the further members of an aggregate value in the others.
        integer_results: vec![RAX, RDX, RCX],
        float_results: (0..4).map(xmm).collect(),
        preserved: [RBX, RBP, r(12), r(13), r(14), r(15)].into_iter().collect(),
        ..Convention::default()
    };
    Target {
        name: name.into(),
        isa: Some(Isa::X86_64),
        address_bits: 64,
        container: Container::Elf(Elf {
            machine: EM_X86_64,
            flags: 0,
            has_addends: true,
            address: R_X86_64_64,
            absolute32: R_X86_64_32,
            relative32: R_X86_64_PC32,
            other_relocations: RELOCATIONS,
        }),
        features: FEATURES,
        abi: ABI,
        registers: registers(),
        stack_pointer: RSP,
        frame_pointer: Some(RBP),
        frame_base: FrameBaseKind::Register,
        return_address: DWARF_RETURN_ADDRESS,
        call_pushes: 8,
        stack_align: 16,
        conventions: [system_v].into_iter().collect(),
    }
}
