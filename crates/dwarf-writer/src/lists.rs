//! Range lists and location lists (DWARF 5, sections 2.17.3 and 2.6.2), and how they address code.
//!
//! The rest of the crate counts offsets from the start of a function. A [`ListBase`] turns those
//! into the form that needs the fewest relocations.

use std::ops::Range;

use gimli::Encoding;
use object_writer::Site;

use crate::encode::{Bounds, Expression, List, ListKind};
use crate::recorder::site_address;

/// What the entries in a function's range lists and location lists count their addresses from.
#[derive(Clone, Copy)]
pub(crate) enum ListBase {
    /// Entries are offsets from the unit's `DW_AT_low_pc`, which lies `distance` bytes before the
    /// function. The lists then need no relocations.
    Unit { distance: u64 },
    /// Each list first sets the function's start as its base, and its entries are offsets.
    Function(Site),
    /// Each address is relocated on its own. The function starts at this site.
    Absolute(Site),
}

/// An entry of a location list: an expression, and the offsets in the function where it holds.
pub(crate) struct LocationEntry {
    pub code: Range<u32>,
    pub expression: Expression,
}

impl ListBase {
    pub(crate) fn location_list(self, entries: &[LocationEntry], encoding: Encoding) -> List {
        let mut list = self.begin(ListKind::Locations, encoding);
        for entry in entries {
            list.push_location(self.bounds(&entry.code), &entry.expression);
        }
        list
    }

    pub(crate) fn range_list(self, ranges: &[Range<u32>], encoding: Encoding) -> List {
        let mut list = self.begin(ListKind::Ranges, encoding);
        for code in ranges {
            list.push_range(self.bounds(code));
        }
        list
    }

    /// Begins a list, with a base address if it needs one.
    fn begin(self, kind: ListKind, encoding: Encoding) -> List {
        let mut list = List::new(kind, encoding);
        match self {
            Self::Function(start) => list.set_base(site_address(start)),
            Self::Unit { .. } | Self::Absolute(_) => {}
        }
        list
    }

    fn bounds(self, code: &Range<u32>) -> Bounds {
        let offsets = |distance: u64| Bounds::Offsets {
            begin: distance + u64::from(code.start),
            end: distance + u64::from(code.end),
        };
        match self {
            Self::Unit { distance } => offsets(distance),
            Self::Function(_) => offsets(0),
            Self::Absolute(start) => Bounds::Addresses {
                begin: site_address(start.plus(code.start)),
                end: site_address(start.plus(code.end)),
            },
        }
    }
}
