//! Gives a spill slot to each web that needs one, by a linear scan.
//!
//! A slot keeps a dead value for the debugger, in the code that the value's definition dominates.
//! So a web takes a slot whose last value does not dominate it, or else a new one. Only when
//! enough slots lie idle does it take the one that has been dead longest.
//!
//! Invariant: two locations share a slot only if no instruction lies within the extents of both.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use ir_core::BlockId;
use ir_core::graph::Dominators;
use rustc_hash::FxHashMap;

use super::allocation::{Allocation, Location};
use super::code::Code;
use super::span::{Point, Span, early, inst_at};
use super::webs::Webs;
use crate::register_class::{PerClass, RegisterClass};

/// How many slots may lie idle at once. This bounds what the debugger's sake adds to a frame.
const MAX_IDLE_SLOTS: usize = 12;

pub(super) struct Slots {
    /// The class of each slot. The most used comes last, which the frame puts within shortest reach.
    pub(super) classes: Vec<RegisterClass>,
    indices: FxHashMap<Location, usize>,
}

/// A location that needs a slot.
struct Tenant {
    location: Location,
    class: RegisterClass,
    /// From its first instruction to its last, in whole instructions.
    extent: Span,
    moves: u32,
}

/// The slots of one class, during the scan.
#[derive(Default)]
struct Pool {
    /// Those in use, by when they become free.
    busy: BinaryHeap<Reverse<(Point, Lease)>>,
    /// The free ones, in the order that they became so.
    idle: VecDeque<Lease>,
}

/// A slot's index, and the block in which its latest tenant begins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Lease {
    index: usize,
    block: BlockId,
}

impl Pool {
    /// Takes the free slot that a tenant should have, unless it is better off with a new one.
    fn take(&mut self, start: Point, block: BlockId, dominators: &Dominators) -> Option<usize> {
        while let Some(&Reverse((end, lease))) = self.busy.peek()
            && end <= start
        {
            self.busy.pop();
            self.idle.push_back(lease);
        }
        let mut latest = self.idle.iter().enumerate().rev().take(MAX_IDLE_SLOTS);
        let position = match latest.find(|(_, idle)| !dominators.dominates(idle.block, block)) {
            Some((position, _)) => position,
            None if self.idle.len() > MAX_IDLE_SLOTS => 0,
            None => return None,
        };
        self.idle.remove(position).map(|lease| lease.index)
    }
}

impl Slots {
    pub(super) fn assign(code: &Code, webs: &Webs, allocation: &Allocation) -> Self {
        let mut tenants = tenants(webs, allocation);
        tenants.sort_unstable_by_key(|tenant| (tenant.extent, tenant.location));

        // Each slot's count of moves, and its class.
        let mut slots: Vec<(u32, RegisterClass)> = Vec::new();
        let mut pools = PerClass::<Pool>::default();
        let mut indices = FxHashMap::default();
        for tenant in tenants {
            let Span { start, end } = tenant.extent;
            let block = code.block_of(inst_at(start));
            let pool = &mut pools[tenant.class];
            let index = pool
                .take(start, block, &code.order.dominators)
                .unwrap_or_else(|| {
                    slots.push((0, tenant.class));
                    slots.len() - 1
                });
            pool.busy.push(Reverse((end, Lease { index, block })));
            slots[index].0 += tenant.moves;
            indices.insert(tenant.location, index);
        }

        let mut by_use: Vec<usize> = (0..slots.len()).collect();
        by_use.sort_by_key(|&index| slots[index].0);
        let mut ranks = vec![0; slots.len()];
        for (rank, &index) in by_use.iter().enumerate() {
            ranks[index] = rank;
        }
        for index in indices.values_mut() {
            *index = ranks[*index];
        }
        let classes = by_use.iter().map(|&index| slots[index].1).collect();
        Self { classes, indices }
    }

    /// The index in [`Self::classes`] of a location that is not a register.
    pub(super) fn index_of(&self, location: Location) -> usize {
        self.indices[&location]
    }
}

/// Every slot that is read is written by some move, so the moves name all that need one.
fn tenants(webs: &Webs, allocation: &Allocation) -> Vec<Tenant> {
    let whole_insts = |span: Span| {
        let last = inst_at(span.end - 1);
        Span::new(early(inst_at(span.start)), early(last + 1))
    };
    let mut tenants = FxHashMap::<Location, Tenant>::default();
    for each in &allocation.moves {
        let here = Span::new(early(each.before), early(each.before + 1));
        let mut sides = [each.to, each.from].into_iter();
        let Some(location) = sides.find(|side| side.register().is_none()) else {
            continue;
        };
        let tenant = tenants.entry(location).or_insert_with(|| {
            let mut extent = here;
            if let Location::Slot(web) = location {
                let spans = webs.spans(web);
                extent = whole_insts(spans[0].hull(spans[spans.len() - 1]));
            }
            Tenant {
                location,
                class: each.class,
                extent,
                moves: 0,
            }
        });
        tenant.extent = tenant.extent.hull(here);
        tenant.moves += 1;
    }
    tenants.into_values().collect()
}
