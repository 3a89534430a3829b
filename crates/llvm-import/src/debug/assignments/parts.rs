//! Cuts a variable into parts, and finds the events of each.
//!
//! Invariant: every record covers a part either wholly or not at all. So does every write at a
//! known offset in the variable's slot.

use std::ops::Range;

use ir_core::source::Source;
use ir_core::ssa::Function;
use ir_core::{
    Binding, Bound, Fragment, Instance, Op, Recipe, SlotId, Type, ValueId, Values, Withheld,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::events::{self, Change, Event, Marker, ValueRecord};
use super::writes::{Extent, Writes};
use crate::debug::notes::{AssignId, Notes, Point};
use crate::debug::operands::zero_extend;

/// An instance of a variable, with its size.
#[derive(Clone, Copy)]
pub(super) struct Variable {
    instance: Instance,
    /// The size in bits, or `u32::MAX` if that is unknown.
    size: u32,
}

impl Variable {
    pub(super) fn new(instance: Instance, source: &Source) -> Self {
        let size = match source.size_in_bits(instance.entity).map(u32::try_from) {
            Some(Ok(bits)) if bits > 0 => bits,
            _ => u32::MAX,
        };
        Self { instance, size }
    }

    /// The bits of the variable that a record is about.
    pub(super) fn bits_of(self, record: &ValueRecord) -> Range<u32> {
        match record.binding.fragment {
            Some(fragment) => fragment.offset..fragment.end(),
            None => 0..self.size,
        }
    }

    pub(super) fn binding(self, bits: &Range<u32>, to: Bound) -> Binding {
        let is_whole = *bits == (0..self.size);
        let fragment = Fragment {
            offset: bits.start,
            bits: bits.end - bits.start,
        };
        Binding {
            variable: self.instance,
            fragment: (!is_whole).then_some(fragment),
            to,
        }
    }
}

/// A byte offset in a frame slot.
#[derive(Clone, Copy)]
struct SlotOffset {
    slot: SlotId,
    offset: i64,
}

impl SlotOffset {
    /// Returns `None` unless there is an address, and it is a constant offset in a slot.
    fn of(values: &Values, address: Option<ValueId>) -> Option<Self> {
        match values.recipe(address?) {
            Recipe::Slot(slot, offset) => Some(Self { slot, offset }),
            _ => None,
        }
    }
}

pub(super) struct Part {
    /// Its bits within the variable.
    pub bits: Range<u32>,
    /// Where its storage begins, if that is in a slot.
    in_slot: Option<SlotOffset>,
    pub events: Vec<Event>,
}

impl Part {
    /// The address in a slot at which the part always is, if each of its markers directly follows
    /// its store.
    pub(super) fn fixed_storage(&self, values: &Values) -> Option<ValueId> {
        let address = self.events.first()?.change.storage()?;
        SlotOffset::of(values, Some(address))?;
        let keeps_it_there = |event: &Event| match event.change {
            Change::Allocated { storage } | Change::Assigned { storage, .. } => storage == address,
            _ => false,
        };
        self.events.iter().all(keeps_it_there).then_some(address)
    }

    /// Gives a part of a parameter its value on entry, which its allocation must not then replace.
    pub(super) fn start_with(&mut self, initial: Bound) {
        let events = &mut self.events;
        events.retain(|event| !matches!(event.change, Change::Allocated { .. }));
        let first = Event {
            point: Point::FUNCTION_START,
            change: Change::Described(initial),
        };
        events.insert(0, first);
    }

    fn add(&mut self, point: Point, change: Change) {
        self.events.push(Event { point, change });
    }
}

/// What is known of a function's stores, which serves to split each of its variables.
pub(super) struct Splitter<'a> {
    allocations: &'a FxHashSet<AssignId>,
    /// The points just after the stores that have each id.
    stores: FxHashMap<AssignId, Vec<Point>>,
    writes: Writes,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(function: &Function, notes: &'a Notes<'_>) -> Self {
        let mut stores = FxHashMap::<AssignId, Vec<Point>>::default();
        for store in &notes.stores {
            stores.entry(store.id).or_default().push(store.end);
        }
        Self {
            allocations: &notes.allocations,
            stores,
            writes: Writes::new(function, &notes.stores),
        }
    }

    /// Returns the parts that some record is about, in order of their bits. Each has the events
    /// of those records, and of the stores that their markers name.
    pub(super) fn split(
        &self,
        values: &mut Values,
        variable: Variable,
        records: &[ValueRecord],
    ) -> Vec<Part> {
        let cuts = self.cuts(values, variable, records);
        let part_between = |pair: &[u32]| Part {
            bits: pair[0]..pair[1],
            in_slot: None,
            events: Vec::new(),
        };
        let mut parts: Vec<Part> = cuts.windows(2).map(part_between).collect();

        // Several markers may share an id, but its stores are added to each part only once.
        let mut have_stores = FxHashSet::default();
        for record in records {
            let bits = variable.bits_of(record);
            let first = cuts.partition_point(|&cut| cut < bits.start);
            let end = cuts.partition_point(|&cut| cut < bits.end);
            for (index, part) in (first..end).zip(&mut parts[first..end]) {
                let value = restrict(values, record.binding.to, &bits, &part.bits);
                let Some(Marker { id, address }) = record.marker else {
                    part.add(record.point, Change::Described(value));
                    continue;
                };
                let offset = part.bits.start - bits.start;
                let storage = address.and_then(|base| add_bit_offset(values, base, offset));
                part.in_slot = SlotOffset::of(values, storage).or(part.in_slot);
                part.add(record.point, self.marker_change(id, value, storage));
                let is_first_with_id = have_stores.insert((id, index));
                if is_first_with_id && let Some(points) = self.stores.get(&id) {
                    for &point in points {
                        part.add(point, Change::Stored { id, storage });
                    }
                }
            }
        }

        parts.retain(|part| !part.events.is_empty());
        for part in &mut parts {
            events::normalise(&mut part.events);
        }
        parts
    }

    fn marker_change(&self, id: AssignId, value: Bound, storage: Option<ValueId>) -> Change {
        match storage {
            Some(storage) if self.allocations.contains(&id) => Change::Allocated { storage },
            _ => Change::Marked { id, value, storage },
        }
    }

    /// The bits of a variable at which a record or a write begins or ends, in order.
    fn cuts(&self, values: &Values, variable: Variable, records: &[ValueRecord]) -> Vec<u32> {
        let mut cuts = Vec::with_capacity(2 * records.len());
        for record in records {
            let bits = variable.bits_of(record);
            cuts.extend([bits.start, bits.end]);
        }
        let last_cut = cuts.iter().copied().max().unwrap_or(0);

        let mut seen_origins = FxHashSet::default();
        for record in records {
            let Some(storage) = SlotOffset::of(values, record.storage()) else {
                continue;
            };
            // The origin is where the variable's first byte would lie in the slot.
            let fragment_offset = variable.bits_of(record).start / 8;
            let origin = storage.offset.wrapping_sub(fragment_offset.into());
            let is_new = seen_origins.insert((storage.slot, origin));
            if !is_new {
                continue;
            }
            for write in &self.writes.direct[storage.slot] {
                let Extent::Bytes { start, end } = write.extent else {
                    continue;
                };
                for byte in [start, end] {
                    cuts.extend(bits_from(origin, byte).filter(|&bit| bit < last_cut));
                }
            }
        }
        cuts.sort_unstable();
        cuts.dedup();
        cuts
    }

    /// Adds the events for whatever may write a part's storage without one of the variable's
    /// `marker_ids`.
    pub(super) fn add_unmarked_writes(
        &self,
        function: &mut Function,
        part: &mut Part,
        marker_ids: &FxHashSet<AssignId>,
    ) {
        let any_storage = part.events.iter().find_map(|event| event.change.storage());
        // Storage outside the frame can be reached by anyone.
        let mut has_escaped = any_storage.is_some();
        if let Some(in_slot) = part.in_slot {
            let values = &mut function.values;
            let address = Recipe::Slot(in_slot.slot, in_slot.offset);
            let storage = any_storage.map(|any| values.intern(values.ty(any), address));
            self.add_direct_writes(part, in_slot, storage, marker_ids);
            has_escaped = self.writes.has_escaped[in_slot.slot];
        }
        events::normalise(&mut part.events);

        if has_escaped {
            for point in self.first_indirect_writes(function, &part.events) {
                part.add(point, Change::Clobbered);
            }
            events::normalise(&mut part.events);
        }
    }

    /// Adds the events for unmarked writes through an address that is visibly in the part's slot.
    ///
    /// `storage` is `None` for a parameter whose slot only the marker of its `alloca` named, since
    /// [`Part::start_with`] drops that event. A write still ends the value of its argument.
    fn add_direct_writes(
        &self,
        part: &mut Part,
        in_slot: SlotOffset,
        storage: Option<ValueId>,
        marker_ids: &FxHashSet<AssignId>,
    ) {
        let bytes = (part.bits.end - part.bits.start).div_ceil(8);
        let part_start = in_slot.offset;
        let part_end = part_start.saturating_add(bytes.into());
        for write in &self.writes.direct[in_slot.slot] {
            if write.id.is_some_and(|id| marker_ids.contains(&id)) {
                continue;
            }
            let replaces_part = match write.extent {
                Extent::Bytes { start, end } if end <= part_start || part_end <= start => continue,
                Extent::Bytes { start, end } => start <= part_start && part_end <= end,
                Extent::PassedToCallee => true,
                Extent::Unknown => false,
            };
            let change = match storage {
                Some(storage) if replaces_part => Change::Overwritten { storage },
                _ => Change::Clobbered,
            };
            part.add(write.point, change);
        }
    }

    /// Finds the indirect writes that matter to a part whose storage has escaped.
    ///
    /// Such a write only invalidates a value that is known apart from the storage. So of all those
    /// in the function, only the first on each path from such a value needs an event. The search
    /// enters each block at most once.
    fn first_indirect_writes(&self, function: &Function, events: &[Event]) -> Vec<Point> {
        let is_detached_store = |event: &Event| matches!(event.change, Change::Stored { .. });
        let has_detached_stores = events.iter().any(is_detached_store);
        let mut worklist = Vec::new();
        let mut replacements = Vec::new();
        for event in events {
            if event.change.gives_value(has_detached_stores) {
                worklist.push(event.point);
            }
            if event.change.replaces_value() {
                replacements.push(event.point);
            }
        }

        let mut found = Vec::new();
        let mut entered = FxHashSet::default();
        while let Some(point) = worklist.pop() {
            if let Some(write) = next_in_block(&self.writes.indirect, point) {
                found.push(write);
                continue;
            }
            if next_in_block(&replacements, point).is_some() {
                continue;
            }
            for edge in &function.blocks[point.block].edges {
                let is_new = entered.insert(edge.target);
                if is_new {
                    worklist.push(Point::start_of(edge.target));
                }
            }
        }
        found
    }
}

/// The first of the sorted `points` that comes after `after` in the same block.
fn next_in_block(points: &[Point], after: Point) -> Option<Point> {
    let index = points.partition_point(|&point| point <= after);
    let next = *points.get(index)?;
    (next.block == after.block).then_some(next)
}

/// The distance in bits from one byte offset up to another, if it fits.
fn bits_from(origin: i64, byte: i64) -> Option<u32> {
    let bytes = u32::try_from(byte.checked_sub(origin)?).ok()?;
    bytes.checked_mul(8)
}

/// Adds an offset in bits to an address. Returns `None` if the offset is not whole bytes.
pub(super) fn add_bit_offset(values: &mut Values, address: ValueId, bits: u32) -> Option<ValueId> {
    if !bits.is_multiple_of(8) {
        return None;
    }
    let ty = values.ty(address);
    let bytes = values.constant(ty, (bits / 8).into());
    Some(values.expression(Op::Add, ty, &[address, bytes]))
}

/// Given that the bits `whole` of a variable are bound to `bound`, returns what `part` of them is.
pub(super) fn restrict(
    values: &mut Values,
    bound: Bound,
    whole: &Range<u32>,
    part: &Range<u32>,
) -> Bound {
    if whole == part {
        return bound;
    }
    let offset = part.start - whole.start;
    let bits = part.end - part.start;
    match bound {
        // Zero serves for a part of any size.
        Bound::Value(value) if values.as_constant(value) == Some(0) => {
            let byte = values.constant(Type::I8, 0);
            Bound::Value(zero_extend(values, byte, bits.into()))
        }
        Bound::Value(value) if bits <= Type::MAX_BITS => {
            Bound::Value(values.extract(value, offset, bits as u16))
        }
        Bound::Memory(address) => {
            let address = add_bit_offset(values, address, offset);
            address.map_or(Bound::Unknown, Bound::Memory)
        }
        Bound::Value(_) => Bound::Withheld(Withheld::Unsupported),
        Bound::Unknown | Bound::Withheld(_) => bound,
    }
}
