//! When it is safe to describe a value by what a register held on entry to the function.

use ir_core::target::Reg;
use ir_core::{Place, Storage};

/// The widest value that a debugger's expression stack holds.
const MAX_PARAMETER_BITS: u16 = 64;

/// Where an expression may use an entry value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryValues {
    /// The container's debuggers have no entry values.
    Nowhere,
    /// gdb takes the frame around an inlined call for the caller, and works out the argument from
    /// that frame's registers. So it shows a wrong number for an entry value in an inlined variable
    /// or call site.
    OutsideInlinedCalls,
    /// lldb evaluates them correctly in inlined calls too.
    Everywhere,
}

impl EntryValues {
    pub(crate) fn are_allowed(self, is_inlined: bool) -> bool {
        match self {
            Self::Nowhere => false,
            Self::OutsideInlinedCalls => !is_inlined,
            Self::Everywhere => true,
        }
    }
}

/// The register under which a call site records an argument in this place, if it can record one.
///
/// Caller and callee both go by this rule, so a callee uses no entry value that no caller could
/// have recorded.
pub fn parameter_register(place: Place) -> Option<Reg> {
    let Storage::Register(register) = place.storage else {
        return None;
    };
    let is_low_word = place.offset == 0 && place.bits <= MAX_PARAMETER_BITS;
    is_low_word.then_some(register)
}
