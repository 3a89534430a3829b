//! Apple's systems, whose objects are Mach-O.

use target_lexicon::{DeploymentTarget, Environment, OperatingSystem, Triple};

use super::{Container, Isa, RelocationNumbers, Target, aarch64};
use crate::{RelocationKind as Kind, TlsRelocation as Tls};

/// What a Mach-O object says of its target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachO {
    pub platform: Platform,
    /// The oldest version of the system that the code runs on: major, minor and patch.
    pub minimum_version: (u16, u8, u8),
    pub relocations: RelocationNumbers,
}

/// A system, by its number in `LC_BUILD_VERSION`. A linker refuses to mix two of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    MacOs = 1,
    Ios = 2,
    TvOs = 3,
    WatchOs = 4,
    MacCatalyst = 6,
    IosSimulator = 7,
    TvOsSimulator = 8,
    WatchOsSimulator = 9,
    VisionOs = 11,
    VisionOsSimulator = 12,
}

const RELOC_UNSIGNED: u32 = 0;

const X86_64_RELOC_SIGNED: u32 = 1;
const X86_64_RELOC_BRANCH: u32 = 2;
const X86_64_RELOC_GOT_LOAD: u32 = 3;
const X86_64_RELOC_GOT: u32 = 4;
const X86_64_RELOC_SUBTRACTOR: u32 = 5;
const X86_64_RELOC_SIGNED_1: u32 = 6;
const X86_64_RELOC_SIGNED_2: u32 = 7;
const X86_64_RELOC_SIGNED_4: u32 = 8;
const X86_64_RELOC_TLV: u32 = 9;

/// Addends count as in ELF, so the variants of `SIGNED` say nothing more. A debugger finds a
/// thread-local by the address of its descriptor.
const X86_64_RELOCATIONS: RelocationNumbers = &[
    (Kind::Address, RELOC_UNSIGNED),
    (Kind::Relative32, X86_64_RELOC_SIGNED),
    (Kind::Relative32, X86_64_RELOC_SIGNED_1),
    (Kind::Relative32, X86_64_RELOC_SIGNED_2),
    (Kind::Relative32, X86_64_RELOC_SIGNED_4),
    (Kind::Relative32, X86_64_RELOC_SUBTRACTOR),
    (Kind::Relative64, X86_64_RELOC_SUBTRACTOR),
    (Kind::Call, X86_64_RELOC_BRANCH),
    (Kind::GotRelative32, X86_64_RELOC_GOT_LOAD),
    (Kind::GotCall32, X86_64_RELOC_GOT),
    (Kind::ThreadLocal(Tls::ModuleOffset), RELOC_UNSIGNED),
    (
        Kind::ThreadLocal(Tls::DescriptorRelative32),
        X86_64_RELOC_TLV,
    ),
];

const ARM64_RELOC_SUBTRACTOR: u32 = 1;
const ARM64_RELOC_BRANCH26: u32 = 2;
const ARM64_RELOC_PAGE21: u32 = 3;
const ARM64_RELOC_PAGEOFF12: u32 = 4;
const ARM64_RELOC_GOT_LOAD_PAGE21: u32 = 5;
const ARM64_RELOC_GOT_LOAD_PAGEOFF12: u32 = 6;
const ARM64_RELOC_POINTER_TO_GOT: u32 = 7;
const ARM64_RELOC_TLVP_LOAD_PAGE21: u32 = 8;
const ARM64_RELOC_TLVP_LOAD_PAGEOFF12: u32 = 9;

const AARCH64_RELOCATIONS: RelocationNumbers = &[
    (Kind::Address, RELOC_UNSIGNED),
    (Kind::Relative32, ARM64_RELOC_SUBTRACTOR),
    (Kind::Relative64, ARM64_RELOC_SUBTRACTOR),
    (Kind::Call, ARM64_RELOC_BRANCH26),
    (Kind::Jump, ARM64_RELOC_BRANCH26),
    (Kind::Page, ARM64_RELOC_PAGE21),
    (Kind::PageOffset, ARM64_RELOC_PAGEOFF12),
    (Kind::GotPage, ARM64_RELOC_GOT_LOAD_PAGE21),
    (Kind::GotPageOffset, ARM64_RELOC_GOT_LOAD_PAGEOFF12),
    (Kind::GotRelative32, ARM64_RELOC_POINTER_TO_GOT),
    (Kind::ThreadLocal(Tls::ModuleOffset), RELOC_UNSIGNED),
    (
        Kind::ThreadLocal(Tls::DescriptorPage),
        ARM64_RELOC_TLVP_LOAD_PAGE21,
    ),
    (
        Kind::ThreadLocal(Tls::DescriptorLoad),
        ARM64_RELOC_TLVP_LOAD_PAGEOFF12,
    ),
];

/// Makes a target for ELF into that of an Apple system, or says why the triple names none.
pub(super) fn adapt(target: &mut Target, triple: &Triple) -> Result<(), &'static str> {
    let is_x86_64 = target.isa == Some(Isa::X86_64);
    let (platform, stated) =
        platform(triple, is_x86_64).ok_or("it names none of Apple's systems")?;
    target.container = Container::MachO(MachO {
        platform,
        minimum_version: match stated {
            Some(version) => (version.major, version.minor, version.patch),
            None => default_version(platform, is_x86_64),
        },
        relocations: if is_x86_64 {
            X86_64_RELOCATIONS
        } else {
            AARCH64_RELOCATIONS
        },
    });
    if !is_x86_64 {
        target.abi.red_zone = 128;
        target.abi.reserved_register = Some(aarch64::x(18));
    }
    Ok(())
}

/// The platform that a triple names, and its version if the triple has one.
fn platform(triple: &Triple, is_x86_64: bool) -> Option<(Platform, Option<DeploymentTarget>)> {
    use OperatingSystem::{Darwin, IOS, MacOSX, TvOS, VisionOS, WatchOS, XROS};
    // No device has an x86-64 processor, so its triples need not say `sim`.
    let is_simulator = is_x86_64 || triple.environment == Environment::Sim;
    let choose = |device, simulator| if is_simulator { simulator } else { device };
    Some(match triple.operating_system {
        Darwin(version) => (Platform::MacOs, version.map(macos_of_darwin)),
        MacOSX(version) => (Platform::MacOs, version),
        IOS(version) if triple.environment == Environment::Macabi => {
            (Platform::MacCatalyst, version)
        }
        IOS(version) => (choose(Platform::Ios, Platform::IosSimulator), version),
        TvOS(version) => (choose(Platform::TvOs, Platform::TvOsSimulator), version),
        WatchOS(version) => (
            choose(Platform::WatchOs, Platform::WatchOsSimulator),
            version,
        ),
        VisionOS(version) | XROS(version) => (
            choose(Platform::VisionOs, Platform::VisionOsSimulator),
            version,
        ),
        _ => return None,
    })
}

/// The version of macOS that came with a version of its kernel.
fn macos_of_darwin(darwin: DeploymentTarget) -> DeploymentTarget {
    let (major, minor) = match darwin.major {
        ..20 => (10, darwin.major.saturating_sub(4) as u8),
        20..25 => (darwin.major - 9, 0),
        25.. => (darwin.major.saturating_add(1), 0),
    };
    DeploymentTarget {
        major,
        minor,
        patch: 0,
    }
}

/// The version for a triple without one. It is old enough for any program, since a linker warns of
/// an object that asks for a newer system than the program does.
fn default_version(platform: Platform, is_x86_64: bool) -> (u16, u8, u8) {
    match platform {
        Platform::MacOs if is_x86_64 => (10, 12, 0),
        Platform::MacOs => (11, 0, 0),
        Platform::MacCatalyst if is_x86_64 => (13, 1, 0),
        Platform::MacCatalyst => (14, 0, 0),
        Platform::Ios | Platform::IosSimulator | Platform::TvOs | Platform::TvOsSimulator => {
            (10, 0, 0)
        }
        Platform::WatchOs | Platform::WatchOsSimulator => (5, 0, 0),
        Platform::VisionOs | Platform::VisionOsSimulator => (1, 0, 0),
    }
}
