//! Where a stack protector finds its secret word, the *guard*. That is up to the C library.

use target_lexicon::{Environment, OperatingSystem, Triple};

use super::Isa;

keywords! {
    /// What the address of the guard counts from.
    GuardBase {
        /// The variable `__stack_chk_guard`.
        Global = "global",
        /// OpenBSD's `__guard_local`, of which each shared object has its own. A failed check calls
        /// `__stack_smash_handler` with the function's name.
        OpenBsd = "openbsd",
        ThreadPointer = "thread_pointer",
        /// A segment of x86-64.
        Fs = "fs",
        Gs = "gs",
    }
}

/// The place of the guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackGuard {
    pub base: GuardBase,
    pub offset: i32,
}

impl StackGuard {
    pub const GLOBAL: Self = Self::at(GuardBase::Global, 0);

    pub const fn at(base: GuardBase, offset: i32) -> Self {
        Self { base, offset }
    }

    /// The place that a system's C library uses.
    pub(super) fn of_system(isa: Isa, triple: &Triple) -> Self {
        use OperatingSystem::{Fuchsia, Hurd, Linux, Openbsd};
        let is_android = triple.environment == Environment::Android;
        match (isa, triple.operating_system) {
            (Isa::X86_64 | Isa::Aarch64, Openbsd) => Self::at(GuardBase::OpenBsd, 0),
            // glibc, musl and Bionic agree on the place.
            (Isa::X86_64, Linux | Hurd) => Self::at(GuardBase::Fs, 0x28),
            (Isa::X86_64, Fuchsia) => Self::at(GuardBase::Fs, 0x10),
            (Isa::Aarch64, Linux) if is_android => Self::at(GuardBase::ThreadPointer, 0x28),
            (Isa::Aarch64, Fuchsia) => Self::at(GuardBase::ThreadPointer, -0x10),
            (Isa::X86_64 | Isa::Aarch64 | Isa::Wasm32 | Isa::Nvptx, _) => Self::GLOBAL,
        }
    }

    /// Whether code for an architecture can reach the place.
    pub fn exists_on(self, isa: Option<Isa>) -> bool {
        match self.base {
            GuardBase::Global => true,
            GuardBase::OpenBsd | GuardBase::ThreadPointer => {
                matches!(isa, Some(Isa::X86_64 | Isa::Aarch64))
            }
            GuardBase::Fs | GuardBase::Gs => isa == Some(Isa::X86_64),
        }
    }
}
