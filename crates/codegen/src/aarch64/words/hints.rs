//! The instructions that only advise the processor.

use ir_core::target::{Features, Reg};

use super::{NOP, with_registers};

/// Strips the signature from the link register. A processor that has no signatures ignores it.
pub(crate) const XPACLRI: u32 = hint(7);
pub(crate) const PACIASP: u32 = hint(25);
pub(crate) const PACIBSP: u32 = hint(27);
pub(crate) const AUTIASP: u32 = hint(29);
pub(crate) const AUTIBSP: u32 = hint(31);
pub(crate) const BTI_C: u32 = hint(34);
pub(crate) const BTI_J: u32 = hint(36);

const PRFM: u32 = 0xf980_0000;

pub(crate) const fn hint(number: u32) -> u32 {
    NOP | (number << 5)
}

/// Prefetches the memory that `base` points to. The higher the locality, the nearer the cache.
pub(crate) fn prefetch(base: Reg, locality: u32, is_write: bool) -> u32 {
    let is_streaming = locality == 0;
    let cache = match locality {
        0 => 0,
        _ => Features::MAX_LOCALITY as u32 - locality,
    };
    // This takes the place of the register `Rt`.
    let prfop = (u32::from(is_write) << 4) | (cache << 1) | u32::from(is_streaming);
    with_registers(PRFM | prfop, [Reg::number(0), base])
}
