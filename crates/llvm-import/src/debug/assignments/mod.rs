//! Lowers LLVM's assignment tracking to plain bindings.
//!
//! A `#dbg_assign` is a *marker*: it stands where the source assigns to a variable, and shares an id with the
//! store that does so, which may since have moved or gone. The variable's *home* is its memory. A variable is
//! cut into *parts* that no marker or store divides, and each part is followed alone.
//!
//! Invariant: a part is bound to its home only while the home holds what the source last assigned.

mod flow;
mod writes;

use std::ops::Range;

use flow::{Change, Event};
use ir_core::source::{Source, Tag};
use ir_core::ssa::{Function, Opcode};
use ir_core::{
    Binding, BlockId, Bound, Fragment, Instance, Op, Recipe, SlotId, Type, ValueId, Values,
};
use rustc_hash::{FxHashMap, FxHashSet};
use writes::{Extent, Writes};

use super::records::{Notes, Point, is_incoming};

#[derive(Clone, Copy)]
pub(super) struct Marker {
    pub id: u32,
    /// The address of the fragment.
    pub home: Option<ValueId>,
}

/// A `#dbg_value`, or with a marker a `#dbg_assign`.
pub(super) struct Mention {
    pub point: Point,
    pub binding: Binding,
    pub marker: Option<Marker>,
}

struct Part {
    /// Its bits within the variable.
    span: Range<u32>,
    /// A slot, and the part's offset in it.
    home: Option<(SlotId, i64)>,
    events: Vec<Event>,
}

/// Adds the bindings that the mentions come to.
pub(super) fn lower(
    function: &mut Function,
    source: &Source,
    notes: &Notes<'_>,
    mentions: Vec<Mention>,
    added: &mut Vec<(Point, Opcode)>,
) {
    let has_home = |mention: &&Mention| mention.marker.is_some_and(|marker| marker.home.is_some());
    let tracked: FxHashSet<Instance> = mentions
        .iter()
        .filter(has_home)
        .map(|it| it.binding.variable)
        .collect();
    let mut kept = Vec::new();
    for mention in mentions {
        if tracked.contains(&mention.binding.variable) {
            kept.push(mention);
        } else {
            added.push((mention.point, Opcode::Bind(mention.binding)));
        }
    }
    if kept.is_empty() {
        return;
    }
    kept.sort_by_key(|mention| mention.binding.variable);
    let mut stores = FxHashMap::<u32, Vec<Point>>::default();
    notes
        .stores
        .iter()
        .for_each(|store| stores.entry(store.id).or_default().push(store.end));
    let writes = Writes::new(function, &notes.stores);
    let mut lowering = Lowering {
        function,
        source,
        notes,
        stores,
        writes,
        added,
        unsettled: Vec::new(),
    };
    kept.chunk_by(|a, b| a.binding.variable == b.binding.variable)
        .for_each(|mentions| lowering.variable(mentions));
    let unsettled = lowering.unsettled;
    flow::solve(function, &unsettled, added);
}

struct Lowering<'a> {
    function: &'a mut Function,
    source: &'a Source,
    notes: &'a Notes<'a>,
    /// The points just after the stores that have each id.
    stores: FxHashMap<u32, Vec<Point>>,
    writes: Writes,
    added: &'a mut Vec<(Point, Opcode)>,
    /// The parts that are not always at home, with their events in order.
    unsettled: Vec<(Binding, Vec<Event>)>,
}

impl Lowering<'_> {
    fn variable(&mut self, mentions: &[Mention]) {
        let variable = mentions[0].binding.variable;
        let size = self
            .source
            .size_in_bits(variable.entity)
            .and_then(|bits| u32::try_from(bits).ok());
        let size = size.filter(|&bits| bits > 0).unwrap_or(u32::MAX);
        let span = |mention: &Mention| {
            mention
                .binding
                .fragment
                .map_or(0..size, |it| it.offset..it.end())
        };
        let binding = |span: &Range<u32>, to| {
            let fragment = (*span != (0..size)).then_some(Fragment {
                offset: span.start,
                bits: span.end - span.start,
            });
            Binding {
                variable,
                fragment,
                to,
            }
        };
        let mut parts = self.parts(mentions, span);
        let ids: FxHashSet<u32> = mentions
            .iter()
            .filter_map(|mention| Some(mention.marker?.id))
            .collect();
        let arrivals = self.arrivals(mentions);
        // A parameter is in its arguments until they have been stored.
        let settled_from = arrivals
            .last()
            .map_or(Point::START, |mention| mention.point);
        let mut settled: Vec<(Range<u32>, ValueId)> = Vec::new();
        for part in &mut parts {
            let arrival = arrivals
                .iter()
                .find(|mention| span(mention).contains(&part.span.start));
            let initial = arrival.map(|it| {
                cut(
                    &mut self.function.values,
                    it.binding.to,
                    &span(it),
                    &part.span,
                )
            });
            let Some(home) = settled_home(&self.function.values, &part.events) else {
                if let Some(initial) = initial {
                    part.events
                        .retain(|event| !matches!(event.change, Change::Allocated(_)));
                    part.events.insert(
                        0,
                        Event {
                            point: Point::START,
                            change: Change::Described(initial),
                        },
                    );
                }
                self.add_writes(part, &ids);
                self.unsettled.push((
                    binding(&part.span, Bound::Unknown),
                    std::mem::take(&mut part.events),
                ));
                continue;
            };
            self.added
                .extend(initial.map(|to| (Point::START, Opcode::Bind(binding(&part.span, to)))));
            match settled.last_mut() {
                Some((run, start))
                    if run.end == part.span.start
                        && displace(&mut self.function.values, *start, run.end - run.start)
                            == Some(home) =>
                {
                    run.end = part.span.end;
                }
                _ => settled.push((part.span.clone(), home)),
            }
        }
        let bindings = settled
            .iter()
            .map(|(run, home)| Opcode::Bind(binding(run, Bound::Memory(*home))));
        self.added
            .extend(bindings.map(|binding| (settled_from, binding)));
    }

    /// The first markers of one of the function's own parameters, which assign its incoming arguments.
    fn arrivals<'m>(&self, mentions: &'m [Mention]) -> Vec<&'m Mention> {
        let variable = mentions[0].binding.variable;
        if variable.inlined_at.is_some()
            || self.source.entities[variable.entity].tag != Tag::Parameter
        {
            return Vec::new();
        }
        let is_allocation = |it: &&Mention| {
            it.marker
                .is_some_and(|marker| self.notes.allocations.contains(&marker.id))
        };
        let mut seen = FxHashSet::default();
        let is_arrival = |mention: &&Mention| {
            let is_argument = matches!(mention.binding.to, Bound::Value(value) if is_incoming(self.function, value));
            is_argument
                && mention.point.block == BlockId::ENTRY
                && seen.insert(mention.binding.fragment)
        };
        mentions
            .iter()
            .filter(|it| !is_allocation(it))
            .take_while(is_arrival)
            .take(8)
            .collect()
    }

    /// Cuts a variable into parts, and gives each the events of its markers and their stores.
    fn parts(&mut self, mentions: &[Mention], span: impl Fn(&Mention) -> Range<u32>) -> Vec<Part> {
        let mut cuts: Vec<u32> = mentions
            .iter()
            .flat_map(|mention| [span(mention).start, span(mention).end])
            .collect();
        let end = cuts.iter().copied().max().unwrap_or(0);
        let mut seen = FxHashSet::default();
        for mention in mentions {
            let home = mention
                .marker
                .and_then(|marker| marker.home)
                .map(|home| self.function.values.recipe(home));
            let Some(Recipe::Slot(slot, offset)) = home else {
                continue;
            };
            let origin = offset.wrapping_sub((span(mention).start / 8).into());
            if seen.insert((slot, origin)) {
                for write in &self.writes.direct[slot] {
                    let Extent::Bytes(from, to) = write.extent else {
                        continue;
                    };
                    let bits = [from, to].map(|byte| {
                        u32::try_from(byte.checked_sub(origin)?)
                            .ok()?
                            .checked_mul(8)
                    });
                    cuts.extend(bits.into_iter().flatten().filter(|&bit| bit < end));
                }
            }
        }
        cuts.sort_unstable();
        cuts.dedup();
        let mut parts: Vec<_> = cuts
            .windows(2)
            .map(|pair| Part {
                span: pair[0]..pair[1],
                home: None,
                events: vec![],
            })
            .collect();
        let mut linked = FxHashSet::default();
        for mention in mentions {
            let span = span(mention);
            let [first, last] =
                [span.start, span.end].map(|bit| cuts.partition_point(|&cut| cut < bit));
            for (index, part) in (first..last).zip(&mut parts[first..last]) {
                let is_first_of_id = mention
                    .marker
                    .is_some_and(|marker| linked.insert((marker.id, index)));
                self.add_mention(part, mention, &span, is_first_of_id);
            }
        }
        parts.retain(|part| !part.events.is_empty());
        parts
            .iter_mut()
            .for_each(|part| flow::order(&mut part.events));
        parts
    }

    fn add_mention(
        &mut self,
        part: &mut Part,
        mention: &Mention,
        span: &Range<u32>,
        is_first_of_id: bool,
    ) {
        let values = &mut self.function.values;
        let (point, value) = (
            mention.point,
            cut(values, mention.binding.to, span, &part.span),
        );
        let Some(Marker { id, home }) = mention.marker else {
            return part.events.push(Event {
                point,
                change: Change::Described(value),
            });
        };
        let home = home.and_then(|home| displace(values, home, part.span.start - span.start));
        if let Some(Recipe::Slot(slot, offset)) = home.map(|home| values.recipe(home)) {
            part.home = Some((slot, offset));
        }
        let change = match home {
            Some(home) if self.notes.allocations.contains(&id) => Change::Allocated(home),
            _ => Change::Marked { id, value, home },
        };
        part.events.push(Event { point, change });
        let stores = self
            .stores
            .get(&id)
            .filter(|_| is_first_of_id)
            .into_iter()
            .flatten();
        part.events.extend(stores.map(|&point| Event {
            point,
            change: Change::Stored { id, home },
        }));
    }

    /// Adds the events of whatever else may change a part's home.
    fn add_writes(&mut self, part: &mut Part, ids: &FxHashSet<u32>) {
        let has_home = part
            .events
            .iter()
            .any(|event| event.change.home().is_some());
        let is_exposed = part
            .home
            .map_or(has_home, |(slot, _)| self.writes.has_escaped[slot]);
        if let Some((slot, start)) = part.home {
            let end = start.saturating_add((part.span.end - part.span.start).div_ceil(8).into());
            let address_type = part
                .events
                .iter()
                .find_map(|event| event.change.home())
                .map(|it| self.function.values.ty(it));
            let home =
                address_type.map(|ty| self.function.values.intern(ty, Recipe::Slot(slot, start)));
            for write in self.writes.direct[slot]
                .iter()
                .filter(|write| write.id.is_none_or(|id| !ids.contains(&id)))
            {
                let change = match (write.extent, home) {
                    (Extent::Bytes(from, to), _) if to <= start || end <= from => continue,
                    (Extent::Bytes(from, to), Some(home)) if from <= start && end <= to => {
                        Change::Written(home)
                    }
                    (Extent::Lent, Some(home)) => Change::Written(home),
                    _ => Change::Disturbed,
                };
                part.events.push(Event {
                    point: write.point,
                    change,
                });
            }
        }
        flow::order(&mut part.events);
        if is_exposed {
            let strays = self.strays_after_values(&part.events);
            part.events.extend(strays.into_iter().map(|point| Event {
                point,
                change: Change::Disturbed,
            }));
            flow::order(&mut part.events);
        }
    }

    /// A stray write only ends a value that is known apart from the home. So of all those in the function,
    /// just the first on each path from such a value matters.
    fn strays_after_values(&self, events: &[Event]) -> Vec<Point> {
        let is_recalled = events
            .iter()
            .any(|event| matches!(event.change, Change::Stored { .. }));
        let mut pending: Vec<_> = events
            .iter()
            .filter(|event| event.change.gives_value(is_recalled))
            .map(|event| event.point)
            .collect();
        let (strays, mut found, mut seen) = (&self.writes.stray, Vec::new(), FxHashSet::default());
        let resets: Vec<_> = events
            .iter()
            .filter(|event| event.change.replaces_value())
            .map(|event| event.point)
            .collect();
        let next = |points: &[Point], after: Point| {
            points[points.partition_point(|&point| point <= after)..]
                .first()
                .copied()
                .filter(|point| point.block == after.block)
        };
        while let Some(point) = pending.pop() {
            match next(strays, point) {
                Some(stray) => found.push(stray),
                None if next(&resets, point).is_some() => {}
                None => {
                    let successors = self.function.blocks[point.block]
                        .edges
                        .iter()
                        .map(|edge| edge.target);
                    pending.extend(
                        successors
                            .filter(|&block| seen.insert(block))
                            .map(|block| Point { block, index: 0 }),
                    );
                }
            }
        }
        found
    }
}

/// The slot that a part is always in, if each of its markers stands right after its store.
fn settled_home(values: &Values, events: &[Event]) -> Option<ValueId> {
    let home = events
        .first()?
        .change
        .home()
        .filter(|&home| matches!(values.recipe(home), Recipe::Slot(..)))?;
    let is_at_home = |event: &Event| matches!(event.change, Change::Allocated(at) | Change::Assigned { home: at, .. } if at == home);
    events.iter().all(is_at_home).then_some(home)
}

fn displace(values: &mut Values, address: ValueId, bits: u32) -> Option<ValueId> {
    let (ty, bytes) = (
        values.ty(address),
        bits.is_multiple_of(8).then_some(bits / 8)?,
    );
    let bytes = values.constant(ty, bytes.into());
    Some(values.expression(Op::Add, ty, &[address, bytes]))
}

/// What `bound`, said of the bits `whole`, says of `part` of them.
fn cut(values: &mut Values, bound: Bound, whole: &Range<u32>, part: &Range<u32>) -> Bound {
    let (offset, bits) = (part.start - whole.start, part.end - part.start);
    match bound {
        _ if whole == part => bound,
        Bound::Value(value) if values.as_constant(value) == Some(0) => bound,
        Bound::Value(value) if bits <= Type::MAX_BITS => {
            Bound::Value(values.extract(value, offset, bits as u16))
        }
        Bound::Memory(address) => {
            displace(values, address, offset).map_or(Bound::Unknown, Bound::Memory)
        }
        _ => Bound::Unknown,
    }
}
