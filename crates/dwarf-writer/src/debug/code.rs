//! Which code belongs to which unit, and how lists of ranges name it.

use std::ops::Range;

use gimli::write::{Address, Expression, Location, LocationList, Range as RangeEntry, RangeList};
use ir_core::source::{Attr, EntityId, Source};
use rustc_hash::FxHashMap;

use super::Dialect;
use crate::section::Site;
use crate::{Function, FunctionDebug};

/// A function that has debug information.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub function: &'a Function,
    pub debug: &'a FunctionDebug,
    pub entity: EntityId,
    pub site: Site,
    /// Which of its unit's runs it lies in.
    pub run: usize,
}

/// A stretch of one section with no code in it but its unit's.
pub(super) struct Run {
    pub start: Site,
    pub size: u64,
}

#[derive(Default)]
pub(super) struct UnitCode<'a> {
    pub members: Vec<Member<'a>>,
    pub runs: Vec<Run>,
}

impl<'a> UnitCode<'a> {
    /// The code of each of the source's units.
    pub(super) fn of_units(
        source: &Source,
        functions: &'a [Function],
        sites: &[Site],
    ) -> Vec<Self> {
        let numbers: FxHashMap<_, _> = source
            .units
            .iter()
            .zip(0..)
            .map(|(&unit, number)| (unit, number))
            .collect();
        let mut units: Vec<Self> = source.units.iter().map(|_| Self::default()).collect();
        // For each section, the unit and run that its latest function belongs to.
        let mut open = FxHashMap::default();
        for (function, &site) in functions.iter().zip(sites) {
            let latest = open.remove(&site.section);
            let (Some(debug), Some(entity)) = (&function.debug, function.code.header.entity) else {
                continue;
            };
            let named = source.entities[entity]
                .entity(Attr::Unit)
                .and_then(|unit| numbers.get(&unit));
            let number: usize = named.copied().unwrap_or(0);
            let Some(unit) = units.get_mut(number).filter(|_| function.code.size() != 0) else {
                continue;
            };
            let run = latest
                .filter(|&(owner, _)| owner == number)
                .map_or(unit.runs.len(), |(_, run)| run);
            if run == unit.runs.len() {
                unit.runs.push(Run {
                    start: site,
                    size: 0,
                });
            }
            unit.runs[run].size =
                site.plus(function.code.size()).offset - unit.runs[run].start.offset;
            unit.members.push(Member {
                function,
                debug,
                entity,
                site,
                run,
            });
            open.insert(site.section, (number, run));
        }
        units
    }

    pub(super) fn base_of(&self, member: &Member, dialect: Dialect) -> CodeBase {
        match &self.runs[..] {
            _ if !dialect.has_addresses => CodeBase::Labels(member.site),
            [only] => CodeBase::Offsets {
                own: None,
                offset: member.site.offset - only.start.offset,
            },
            _ => CodeBase::Offsets {
                own: Some(member.site),
                offset: 0,
            },
        }
    }
}

/// How a function's lists count addresses. From the unit's `DW_AT_low_pc` they need no relocations.
#[derive(Clone, Copy)]
pub(super) enum CodeBase {
    Offsets {
        /// The base address that each list sets, where the unit's will not do.
        own: Option<Site>,
        /// From the base address to the function.
        offset: u64,
    },
    /// Each address is relocated, from this start of the function.
    Labels(Site),
}

impl CodeBase {
    pub(super) fn location_list(self, entries: Vec<(Range<u32>, Expression)>) -> LocationList {
        let base = self.own().map(|address| Location::BaseAddress { address });
        let entries = entries.into_iter().map(|(code, data)| match self {
            Self::Offsets { offset, .. } => Location::OffsetPair {
                begin: offset + u64::from(code.start),
                end: offset + u64::from(code.end),
                data,
            },
            Self::Labels(site) => Location::StartEnd {
                begin: site.plus(code.start).address(),
                end: site.plus(code.end).address(),
                data,
            },
        });
        LocationList(base.into_iter().chain(entries).collect())
    }

    pub(super) fn range_list(self, ranges: &[Range<u32>]) -> RangeList {
        let base = self
            .own()
            .map(|address| RangeEntry::BaseAddress { address });
        let entries = ranges.iter().map(|code| match self {
            Self::Offsets { offset, .. } => RangeEntry::OffsetPair {
                begin: offset + u64::from(code.start),
                end: offset + u64::from(code.end),
            },
            Self::Labels(site) => RangeEntry::StartEnd {
                begin: site.plus(code.start).address(),
                end: site.plus(code.end).address(),
            },
        });
        RangeList(base.into_iter().chain(entries).collect())
    }

    fn own(self) -> Option<Address> {
        if let Self::Offsets { own, .. } = self {
            own.map(Site::address)
        } else {
            None
        }
    }
}
