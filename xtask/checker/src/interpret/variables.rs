//! What the bindings so far say that a variable holds.

use std::fmt;

use crate::program::{Type, low_bits};

/// Some bits of a variable. Those outside `mask` are zero.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Bits {
    pub(crate) mask: u128,
    pub(crate) value: u128,
}

impl Bits {
    pub(crate) fn set(&mut self, mask: u128, value: u128) {
        self.mask |= mask;
        self.value |= value & mask;
    }

    /// Whether a debugger may show `shown` of a variable that holds these. It may always show less.
    pub(crate) fn allows(self, shown: Self, ty: Type) -> bool {
        shown.mask & !self.mask == 0 && ty.agree(self.value & shown.mask, shown.value)
    }
}

impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mask {
            0 => f.write_str("nothing"),
            mask => write!(f, "{:#x} (mask {mask:#x})", self.value),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Unknown,
    Value(u128),
    Memory(u64),
    /// A result of a call that has yet to return.
    Awaited(usize),
}

#[derive(Clone, Copy)]
struct Part {
    /// The bits of the variable that no later binding has taken over.
    mask: u128,
    offset: u32,
    source: Source,
}

#[derive(Clone, Default)]
pub(super) struct Contents(Vec<Part>);

impl Contents {
    pub(super) fn bind(&mut self, (offset, bits): (u32, u32), source: Source) {
        let mask = low_bits(bits) << offset;
        self.0.retain_mut(|part| {
            part.mask &= !mask;
            part.mask != 0
        });
        self.0.push(Part {
            mask,
            offset,
            source,
        });
    }

    pub(super) fn resolve(&mut self, awaited: usize, value: u128) {
        for part in self
            .0
            .iter_mut()
            .filter(|part| part.source == Source::Awaited(awaited))
        {
            part.source = Source::Value(value);
        }
    }

    pub(super) fn bits(&self, read_byte: impl Fn(u64) -> Option<u8>) -> Bits {
        let mut bits = Bits::default();
        for &Part {
            mask,
            offset,
            source,
        } in &self.0
        {
            match source {
                Source::Unknown | Source::Awaited(_) => {}
                Source::Value(value) => bits.set(mask, value << offset),
                Source::Memory(address) => {
                    for (address, shift) in
                        (address..).zip((offset..128 - mask.leading_zeros()).step_by(8))
                    {
                        if let Some(byte) = read_byte(address) {
                            bits.set(mask & 0xff << shift, u128::from(byte) << shift);
                        }
                    }
                }
            }
        }
        bits
    }
}
