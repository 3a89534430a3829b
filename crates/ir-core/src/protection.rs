//! Control-flow protection: Intel's CET, and Arm's BTI, return-address signing and GCS.
//!
//! All of its instructions are no-ops on a processor without the feature.

use crate::Error;
use crate::target::{Isa, Target};

keywords! {
    /// The key with which AArch64 signs a return address.
    SigningKey {
        A = "a",
        B = "b",
    }
}

/// How one function protects its control flow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Protection {
    /// An instruction marks each place at which an indirect call or jump may arrive.
    pub marks_targets: bool,
    /// No checked indirect call arrives at the entry, which therefore gets no mark.
    pub has_unmarked_entry: bool,
    /// The function signs its return address with this key before it saves it in the frame.
    pub signing_key: Option<SigningKey>,
    /// It signs the return address even if that stays in its register.
    pub always_signs: bool,
}

/// What an object claims of all its code. A linker passes on the claims that all its inputs make,
/// and the loader then has the processor enforce them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProtectionClaims {
    pub marks_targets: bool,
    /// Every return goes to where its call came from.
    pub allows_shadow_stack: bool,
    pub signs_returns: bool,
}

impl Protection {
    pub(crate) fn check(self, target: &Target) -> Result<(), Error> {
        require!(
            self.signing_key.is_some() || !self.always_signs,
            "it needs a key to sign its return address"
        );
        let needs = ProtectionClaims {
            marks_targets: self.marks_targets,
            allows_shadow_stack: false,
            signs_returns: self.signing_key.is_some(),
        };
        needs.check(target)
    }
}

impl ProtectionClaims {
    /// Checks that the target has each of these protections.
    pub(crate) fn check(self, target: &Target) -> Result<(), Error> {
        let (has_marks_and_shadow_stack, has_signing) = match target.isa {
            Some(Isa::Aarch64) => (true, true),
            Some(Isa::X86_64) => (true, false),
            Some(Isa::Wasm32 | Isa::Nvptx) | None => (false, false),
        };
        require!(
            has_marks_and_shadow_stack || !(self.marks_targets || self.allows_shadow_stack),
            "control-flow protection is not supported on this target"
        );
        require!(
            has_signing || !self.signs_returns,
            "signing return addresses is not supported on this target"
        );
        Ok(())
    }
}
