//! Range lists and location lists (DWARF 5, sections 2.17.3 and 2.6.2), and how they address code.
//!
//! The rest of the crate counts offsets from the start of a function. A [`ListBase`] turns those
//! into the form that needs the fewest relocations.

use std::ops::Range;

use gimli::write::{Address, Expression, Location, LocationList, Range as RangeEntry, RangeList};
use object_writer::Site;

use crate::recorder::site_address;

/// What the entries in a function's range lists and location lists count their addresses from.
#[derive(Clone, Copy)]
pub(crate) enum ListBase {
    /// Entries are offsets from the unit's `DW_AT_low_pc`, which lies `distance` bytes before the
    /// function. The lists then need no relocations.
    Unit { distance: u64 },
    /// Each list first sets the function's start as its base, and its entries are offsets.
    Function(Site),
    /// Each entry has its own address, and its length. The function starts at this site.
    Entry(Site),
    /// Each address is relocated on its own. The function starts at this site.
    Absolute(Site),
}

/// The two ends of one entry of a list.
enum Bounds {
    Offsets { begin: u64, end: u64 },
    Addresses { begin: Address, end: Address },
    Length { begin: Address, length: u64 },
}

/// An entry of a location list: an expression, and the offsets in the function where it holds.
pub(crate) struct LocationEntry {
    pub code: Range<u32>,
    pub expression: Expression,
}

impl ListBase {
    pub(crate) fn location_list(self, entries: &[LocationEntry]) -> LocationList {
        let mut list = Vec::with_capacity(entries.len() + 1);
        if let Some(address) = self.base_address() {
            list.push(Location::BaseAddress { address });
        }
        for entry in entries {
            // A copy has no spare room, and lists stay in memory until all are written.
            let data = entry.expression.clone();
            list.push(match self.bounds(&entry.code) {
                Bounds::Offsets { begin, end } => Location::OffsetPair { begin, end, data },
                Bounds::Addresses { begin, end } => Location::StartEnd { begin, end, data },
                Bounds::Length { begin, length } => Location::StartLength {
                    begin,
                    length,
                    data,
                },
            });
        }
        LocationList(list)
    }

    pub(crate) fn range_list(self, ranges: &[Range<u32>]) -> RangeList {
        let mut list = Vec::with_capacity(ranges.len() + 1);
        if let Some(address) = self.base_address() {
            list.push(RangeEntry::BaseAddress { address });
        }
        for code in ranges {
            list.push(match self.bounds(code) {
                Bounds::Offsets { begin, end } => RangeEntry::OffsetPair { begin, end },
                Bounds::Addresses { begin, end } => RangeEntry::StartEnd { begin, end },
                Bounds::Length { begin, length } => RangeEntry::StartLength { begin, length },
            });
        }
        RangeList(list)
    }

    /// The base address that a list has to set before its entries, if it needs one.
    fn base_address(self) -> Option<Address> {
        match self {
            Self::Function(start) => Some(site_address(start)),
            Self::Unit { .. } | Self::Entry(_) | Self::Absolute(_) => None,
        }
    }

    fn bounds(self, code: &Range<u32>) -> Bounds {
        let offsets = |distance: u64| Bounds::Offsets {
            begin: distance + u64::from(code.start),
            end: distance + u64::from(code.end),
        };
        match self {
            Self::Unit { distance } => offsets(distance),
            Self::Function(_) => offsets(0),
            Self::Entry(start) => Bounds::Length {
                begin: site_address(start.plus(code.start)),
                length: code.len() as u64,
            },
            Self::Absolute(start) => Bounds::Addresses {
                begin: site_address(start.plus(code.start)),
                end: site_address(start.plus(code.end)),
            },
        }
    }
}
