//! What the bindings so far say that a variable holds.
//!
//! Invariant: the parts of a variable are disjoint. A binding takes its bits from all earlier ones.

use crate::bits::Bits;
use crate::program::{Fragment, ValueId, low_bits};

/// Where the bits of a part come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Unknown,
    Value(u128),
    /// Whatever memory holds at this address when the variable is read.
    Memory(u64),
    /// A result of a call that has not returned yet.
    PendingResult(ValueId),
}

/// What is left of one binding.
#[derive(Clone, Copy)]
struct Part {
    /// The bits of the variable that no later binding has taken over.
    mask: u128,
    /// The bit of the variable at which the source begins.
    offset: u32,
    source: Source,
}

/// The state of one variable.
#[derive(Clone, Default)]
pub(super) struct Contents {
    parts: Vec<Part>,
}

impl Contents {
    pub(super) fn bind(&mut self, Fragment { offset, bits }: Fragment, source: Source) {
        let mask = low_bits(bits) << offset;
        for part in &mut self.parts {
            part.mask &= !mask;
        }
        self.parts.retain(|part| part.mask != 0);
        self.parts.push(Part {
            mask,
            offset,
            source,
        });
    }

    /// Fills in the parts that wait for a result, once its call has returned.
    pub(super) fn resolve(&mut self, result: ValueId, value: u128) {
        for part in &mut self.parts {
            if part.source == Source::PendingResult(result) {
                part.source = Source::Value(value);
            }
        }
    }

    /// The bits that are known, given the contents of memory.
    pub(super) fn bits(&self, read_byte: impl Fn(u64) -> Option<u8>) -> Bits {
        let mut bits = Bits::default();
        for part in &self.parts {
            match part.source {
                Source::Unknown | Source::PendingResult(_) => {}
                Source::Value(value) => bits.set(part.mask, value << part.offset),
                Source::Memory(start) => {
                    let end_bit = u128::BITS - part.mask.leading_zeros();
                    let shifts = (part.offset..end_bit).step_by(8);
                    for (address, shift) in (start..).zip(shifts) {
                        if let Some(byte) = read_byte(address) {
                            bits.set(part.mask & (0xff << shift), u128::from(byte) << shift);
                        }
                    }
                }
            }
        }
        bits
    }
}
