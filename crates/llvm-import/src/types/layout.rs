//! The alignments that a `target datalayout` string gives to scalars and vectors.

use crate::Result;
use crate::syntax::Cursor;

/// What x86-64 adds to LLVM's defaults. It serves for a module that states no layout.
const DEFAULT_LAYOUT: &str = "i64:64-i128:128-f80:128";

/// The largest alignment that fits a `u32`.
const MAX_ALIGN: u64 = 1 << 31;

/// The alignment in bytes of the types that have this many bits.
#[derive(Clone, Copy)]
struct Rule {
    bits: u64,
    align: u32,
}

impl Rule {
    /// Reads `size:alignment`, both in bits. Any further numbers are ignored.
    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(':');
        let bits: u32 = numbers.next()?.parse().ok()?;
        let align_bits: u32 = numbers.next()?.parse().ok()?;
        let rule = Self {
            bits: bits.into(),
            align: align_bits / 8,
        };
        rule.align.is_power_of_two().then_some(rule)
    }
}

/// In each list, a later rule overrides an earlier one for the same width.
pub(super) struct DataLayout {
    pub pointer_align: u32,
    integers: Vec<Rule>,
    floats: Vec<Rule>,
    vectors: Vec<Rule>,
}

impl DataLayout {
    /// `stated` stands at the module's layout string, if it has one.
    pub(super) fn new(stated: Option<Cursor<'_>>, address_bits: u16) -> Result<Self> {
        let llvm_defaults = [(8, 1), (16, 2), (32, 4), (64, 4)];
        let mut layout = Self {
            pointer_align: u32::from(address_bits / 8),
            integers: llvm_defaults
                .map(|(bits, align)| Rule { bits, align })
                .into(),
            floats: Vec::new(),
            vectors: Vec::new(),
        };
        let text = match stated {
            Some(mut cursor) => cursor.text()?,
            None => DEFAULT_LAYOUT.into(),
        };
        for entry in text.split('-') {
            let applied = layout.apply(entry, address_bits);
            if let (None, Some(at)) = (applied, stated) {
                return Err(at.unsupported(format_args!("`{entry}` in this target's data layout")));
            }
        }
        Ok(layout)
    }

    /// Applies one entry of the string. Returns `None` if it is malformed or not supported.
    fn apply(&mut self, entry: &str, address_bits: u16) -> Option<()> {
        let pointer_rule = |text| Rule::parse(text).filter(|it| it.bits == address_bits.into());
        match entry.split_at_checked(1) {
            // Big-endian targets are not supported.
            Some(("E", _)) => return None,
            Some(("i", rule)) => self.integers.push(Rule::parse(rule)?),
            Some(("f", rule)) => self.floats.push(Rule::parse(rule)?),
            Some(("v", rule)) => self.vectors.push(Rule::parse(rule)?),
            Some(("p", rest)) => match rest.split_once(':') {
                Some(("" | "0", rule)) => self.pointer_align = pointer_rule(rule)?.align,
                // The address spaces that we support must be as wide as the generic one.
                Some(("1" | "3" | "4" | "5", rule)) => {
                    pointer_rule(rule)?;
                }
                _ => {}
            },
            _ => {}
        }
        Some(())
    }

    /// An integer is aligned like the narrowest listed one that is at least as wide, or else like
    /// the widest.
    pub(super) fn integer_align(&self, bits: u64) -> u32 {
        let wide_enough = self.integers.iter().rev().filter(|rule| rule.bits >= bits);
        let widest = || self.integers.iter().max_by_key(|rule| rule.bits);
        let rule = wide_enough.min_by_key(|rule| rule.bits).or_else(widest);
        rule.map_or(1, |rule| rule.align)
    }

    pub(super) fn float_align(&self, bits: u64) -> u32 {
        listed_or_natural(&self.floats, bits)
    }

    pub(super) fn vector_align(&self, bits: u64) -> u32 {
        listed_or_natural(&self.vectors, bits)
    }
}

/// The listed alignment for exactly this width, or else the size rounded up to a power of two.
fn listed_or_natural(rules: &[Rule], bits: u64) -> u32 {
    match rules.iter().rfind(|rule| rule.bits == bits) {
        Some(rule) => rule.align,
        None => bits.div_ceil(8).min(MAX_ALIGN).next_power_of_two() as u32,
    }
}
