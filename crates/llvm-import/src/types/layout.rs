//! The alignments that a `target datalayout` string gives.

use crate::Result;
use crate::syntax::Cursor;

/// What x86-64 adds to LLVM's defaults, for a module that states no layout.
const USUAL: &str = "i64:64-i128:128-f80:128";

/// Widths in bits with their alignments in bytes. A later entry overrides an earlier one.
type Alignments = Vec<(u64, u32)>;

pub(super) struct Layout {
    pub pointer: u32,
    integers: Alignments,
    floats: Alignments,
    vectors: Alignments,
}

impl Layout {
    pub(super) fn new(stated: Option<Cursor<'_>>, address_bits: u16) -> Result<Self> {
        let integers = vec![(8, 1), (16, 2), (32, 4), (64, 4)];
        let mut layout = Self {
            pointer: u32::from(address_bits / 8),
            integers,
            floats: vec![],
            vectors: vec![],
        };
        let text = stated.map(|mut cursor| cursor.text()).transpose()?;
        for entry in text.as_deref().unwrap_or(USUAL).split('-') {
            if let (None, Some(cursor)) = (layout.apply(entry, address_bits), stated) {
                return Err(
                    cursor.unsupported(format_args!("`{entry}` in this target's data layout"))
                );
            }
        }
        Ok(layout)
    }

    fn apply(&mut self, entry: &str, address_bits: u16) -> Option<()> {
        let numbers = |text: &str| {
            let mut numbers = text.split(':').map(|number| number.parse::<u32>().ok());
            let (bits, align) = (numbers.next()??, numbers.next()?? / 8);
            align.is_power_of_two().then_some((u64::from(bits), align))
        };
        match entry.split_at_checked(1) {
            Some(("E", _)) => return None,
            Some(("i", rest)) => self.integers.push(numbers(rest)?),
            Some(("f", rest)) => self.floats.push(numbers(rest)?),
            Some(("v", rest)) => self.vectors.push(numbers(rest)?),
            Some(("p", rest)) if let Some(("" | "0", rest)) = rest.split_once(':') => {
                self.pointer = numbers(rest)
                    .filter(|&(bits, _)| bits == address_bits.into())?
                    .1;
            }
            // The address spaces that we take are as wide as the generic one.
            Some(("p", rest)) if let Some(("1" | "3" | "4" | "5", rest)) = rest.split_once(':') => {
                numbers(rest).filter(|&(bits, _)| bits == address_bits.into())?;
            }
            _ => {}
        }
        Some(())
    }

    /// That of the narrowest listed integer that is wide enough, or else of the widest.
    pub(super) fn integer(&self, bits: u64) -> u32 {
        let wide_enough = self
            .integers
            .iter()
            .rev()
            .filter(|entry| entry.0 >= bits)
            .min_by_key(|entry| entry.0);
        wide_enough
            .or_else(|| self.integers.iter().max_by_key(|entry| entry.0))
            .map_or(1, |entry| entry.1)
    }

    pub(super) fn float(&self, bits: u64) -> u32 {
        listed_or_natural(&self.floats, bits)
    }

    pub(super) fn vector(&self, bits: u64) -> u32 {
        listed_or_natural(&self.vectors, bits)
    }
}

fn listed_or_natural(alignments: &Alignments, bits: u64) -> u32 {
    let natural = bits.div_ceil(8).min(1 << 31).next_power_of_two() as u32;
    alignments
        .iter()
        .rfind(|entry| entry.0 == bits)
        .map_or(natural, |entry| entry.1)
}
