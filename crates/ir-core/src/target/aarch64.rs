//! AArch64 under AAPCS64. The general registers and the stack pointer are numbered as instructions
//! encode them, and the vector registers follow.
//!
//! A call preserves only the low halves of `v8` to `v15`, so those halves, `d8` to `d15`, are all
//! of them that we ever use or describe.

use super::{
    Abi, AggregateAbi, Container, Convention, Elf, Features, FrameBaseKind, Isa, Reg, Register,
    RelocationNumbers, RoundingField, SaveArea, StackGuard, Target, VaList, VectorAbi,
};
use crate::ssa::Math;
use crate::{PrimaryMap, RelocationKind as Kind, TlsRelocation as Tls};

/// The general register `x0` to `x30`.
pub const fn x(number: u32) -> Reg {
    Reg::number(number)
}

/// The vector register `v0` to `v31`.
pub const fn v(number: u32) -> Reg {
    Reg::number(32 + number)
}

pub const FP: Reg = x(29);
/// The link register, in which a call leaves the return address.
pub const LR: Reg = x(30);
pub const SP: Reg = Reg::number(31);

/// How many bits of a register we use, and so have to save.
pub fn bits(register: Reg) -> u16 {
    if register <= SP || (v(8)..=v(15)).contains(&register) {
        64
    } else {
        128
    }
}

const EM_AARCH64: u16 = 183;
const R_AARCH64_ABS64: u32 = 257;
const R_AARCH64_ABS32: u32 = 258;
const R_AARCH64_PREL64: u32 = 260;
const R_AARCH64_PREL32: u32 = 261;
const R_AARCH64_ADR_PREL_PG_HI21: u32 = 275;
const R_AARCH64_ADD_ABS_LO12_NC: u32 = 277;
const R_AARCH64_JUMP26: u32 = 282;
const R_AARCH64_CALL26: u32 = 283;
const R_AARCH64_ADR_GOT_PAGE: u32 = 311;
const R_AARCH64_LD64_GOT_LO12_NC: u32 = 312;
const R_AARCH64_PLT32: u32 = 314;
const R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21: u32 = 541;
const R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC: u32 = 542;
const R_AARCH64_TLSLE_MOVW_TPREL_G1: u32 = 545;
const R_AARCH64_TLSLE_MOVW_TPREL_G0_NC: u32 = 548;
const R_AARCH64_TLSDESC_ADR_PAGE21: u32 = 562;
const R_AARCH64_TLSDESC_LD64_LO12: u32 = 563;
const R_AARCH64_TLSDESC_ADD_LO12: u32 = 564;
const R_AARCH64_TLSDESC_CALL: u32 = 569;

/// AArch64's linkers have no [`Tls::ModuleOffset`], so DWARF cannot locate a thread-local.
const RELOCATIONS: RelocationNumbers = &[
    (Kind::Relative64, R_AARCH64_PREL64),
    (Kind::StubRelative32, R_AARCH64_PLT32),
    (Kind::Call, R_AARCH64_CALL26),
    (Kind::Jump, R_AARCH64_JUMP26),
    (Kind::Page, R_AARCH64_ADR_PREL_PG_HI21),
    (Kind::PageOffset, R_AARCH64_ADD_ABS_LO12_NC),
    (Kind::GotPage, R_AARCH64_ADR_GOT_PAGE),
    (Kind::GotPageOffset, R_AARCH64_LD64_GOT_LO12_NC),
    (
        Kind::ThreadLocal(Tls::OffsetHigh),
        R_AARCH64_TLSLE_MOVW_TPREL_G1,
    ),
    (
        Kind::ThreadLocal(Tls::OffsetLow),
        R_AARCH64_TLSLE_MOVW_TPREL_G0_NC,
    ),
    (
        Kind::ThreadLocal(Tls::GotPage),
        R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21,
    ),
    (
        Kind::ThreadLocal(Tls::GotPageOffset),
        R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC,
    ),
    (
        Kind::ThreadLocal(Tls::DescriptorPage),
        R_AARCH64_TLSDESC_ADR_PAGE21,
    ),
    (
        Kind::ThreadLocal(Tls::DescriptorLoad),
        R_AARCH64_TLSDESC_LD64_LO12,
    ),
    (
        Kind::ThreadLocal(Tls::DescriptorAdd),
        R_AARCH64_TLSDESC_ADD_LO12,
    ),
    (
        Kind::ThreadLocal(Tls::DescriptorCall),
        R_AARCH64_TLSDESC_CALL,
    ),
];

/// From AAPCS64's appendix on variable argument lists. Each base is the top of its save area, so
/// offsets are negative and count up to zero.
const VA_LIST: VaList = VaList::SavedRegisters {
    size: 32,
    stack_field: 0,
    integers: SaveArea {
        base_field: 8,
        offset_field: 24,
        limit: 0,
        stride: 8,
    },
    floats: SaveArea {
        base_field: 16,
        offset_field: 28,
        limit: 0,
        stride: 16,
    },
};

const FEATURES: Features = Features {
    math: &[
        Math::Floor,
        Math::Ceil,
        Math::Trunc,
        Math::RoundEven,
        Math::Rint,
        Math::NearbyInt,
        Math::Round,
        Math::Min,
        Math::Max,
        Math::Fma,
    ],
    // `RMode` in `fpcr`: to the nearest, upwards, downwards, or towards zero.
    rounding_field: Some(RoundingField {
        shift: 22,
        modes: [1, 2, 3, 0],
    }),
    has_numbered_hints: true,
    ..Features::HOSTED
};

const ABI: Abi = Abi {
    va_list: Some(VA_LIST),
    vectors: VectorAbi::Neon,
    aggregates: AggregateAbi::Homogeneous,
    stack_guard: StackGuard::GLOBAL,
    red_zone: 0,
    home_area: 0,
    reserved_register: None,
    f128_suffix: "l",
};

/// DWARF numbers the general registers and `sp` as instructions do, and `v0` to `v31` from here on.
const DWARF_V0: u16 = 64;
const DWARF_LR: u16 = 30;

fn registers() -> PrimaryMap<Reg, Register> {
    let mut registers = PrimaryMap::new();
    for number in 0..32 {
        let is_sp = Reg::number(number.into()) == SP;
        let name = if is_sp {
            "sp".into()
        } else {
            format!("x{number}")
        };
        registers.push(Register {
            name,
            dwarf: number,
            bits: 64,
        });
    }
    for number in 0..32 {
        let bits = bits(v(number.into()));
        let prefix = if bits == 64 { 'd' } else { 'v' };
        registers.push(Register {
            name: format!("{prefix}{number}"),
            dwarf: DWARF_V0 + number,
            bits,
        });
    }
    registers
}

pub(super) fn target(name: &str) -> Target {
    let aapcs64 = Convention {
        name: "c".into(),
        integer_arguments: (0..8).map(x).collect(),
        float_arguments: (0..8).map(v).collect(),
        // C uses two and four of them. LLVM returns the further members of an aggregate value in
        // the others.
        integer_results: (0..8).map(x).collect(),
        float_results: (0..8).map(v).collect(),
        struct_return: Some(x(8)),
        has_strict_groups: true,
        preserved: (19..30).map(x).chain((8..16).map(v)).collect(),
        ..Convention::default()
    };
    Target {
        name: name.into(),
        isa: Some(Isa::Aarch64),
        address_bits: 64,
        container: Container::Elf(Elf {
            machine: EM_AARCH64,
            flags: 0,
            has_addends: true,
            address: R_AARCH64_ABS64,
            absolute32: R_AARCH64_ABS32,
            relative32: R_AARCH64_PREL32,
            other_relocations: RELOCATIONS,
        }),
        features: FEATURES,
        abi: ABI,
        registers: registers(),
        stack_pointer: SP,
        frame_pointer: Some(FP),
        frame_base: FrameBaseKind::Register,
        return_address: DWARF_LR,
        call_pushes: 0,
        stack_align: 16,
        conventions: [aapcs64].into_iter().collect(),
    }
}
