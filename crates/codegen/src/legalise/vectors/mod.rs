//! Lowers vectors to the target's 128-bit registers, or else to their lanes.

#[allow(dead_code)]
pub(crate) mod lowering;
