//! The effects of one call on its caller, as plain data. The `call-site` crate decides them.

use ir_core::target::RegSet;

/// When a callee starts, relative to the step that calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CalleeStart {
    /// After the step has read its operands, and before it writes anything.
    DuringStep,
    /// After all effects of the next step, which is the call's delay slot and is in its block.
    AfterNextStep,
}

/// The caller's places that a callee may overwrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clobbers {
    pub registers: RegSet,
    /// The slots for which [`is_exposed`](crate::is_exposed) is true.
    pub exposed_slots: bool,
    /// The spill slots are lost across a call that returns twice, as `setjmp` does, since the
    /// caller may reuse them before the second return.
    pub spill_slots: bool,
}
