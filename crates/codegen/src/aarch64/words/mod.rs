//! The 32-bit words of A64 instructions, with a function for each format. The names of opcodes and
//! fields are the Arm manual's.
//!
//! Nothing here emits code or uses a scratch register. A function that takes an immediate returns
//! `None` if its format cannot hold it.

mod branches;
mod fields;
mod hints;
mod immediates;
mod integers;
mod transfers;

pub(super) use branches::*;
pub(super) use fields::*;
pub(super) use hints::*;
pub(super) use immediates::*;
pub(super) use integers::*;
pub(super) use transfers::*;

pub(super) const NOP: u32 = 0xd503_201f;
pub(super) const ISB: u32 = 0xd503_3fdf;
pub(super) const DMB_ISH: u32 = 0xd503_3bbf;
pub(super) const DMB_ISHLD: u32 = 0xd503_39bf;
/// Reads the thread pointer into the register `Rt`.
pub(super) const MRS_TPIDR_EL0: u32 = 0xd53b_d040;
/// Reads the floating-point control register into the register `Rt`.
pub(super) const MRS_FPCR: u32 = 0xd53b_4400;
