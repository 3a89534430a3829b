//! The records of a variable, and the events that they and the function's writes give each part.

use ir_core::{Binding, Bound, ValueId};

use crate::debug::notes::{AssignId, Point};

/// What a `#dbg_assign` says beyond a `#dbg_value`.
#[derive(Clone, Copy)]
pub(in crate::debug) struct Marker {
    pub id: AssignId,
    /// The address of the storage of the record's fragment, if it is known.
    pub address: Option<ValueId>,
}

/// A `#dbg_value`, or with a marker a `#dbg_assign`.
pub(in crate::debug) struct ValueRecord {
    pub point: Point,
    pub binding: Binding,
    pub marker: Option<Marker>,
}

impl ValueRecord {
    pub(super) fn storage(&self) -> Option<ValueId> {
        self.marker?.address
    }

    /// Whether two records are about the same bits of the same variable.
    pub(in crate::debug) fn has_same_subject(&self, other: &Self) -> bool {
        self.binding.variable == other.binding.variable
            && self.binding.fragment == other.binding.fragment
    }
}

/// Something that happens to a part of a variable. Each `storage` is the address of that part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    /// The marker of an `alloca`: the variable is whatever its storage holds.
    Allocated { storage: ValueId },
    /// A store that its marker directly follows.
    Assigned { value: Bound, storage: ValueId },
    /// A marker that is apart from its store.
    Marked {
        id: AssignId,
        value: Bound,
        storage: Option<ValueId>,
    },
    /// A store that is apart from its marker.
    Stored {
        id: AssignId,
        storage: Option<ValueId>,
    },
    /// A `#dbg_value`.
    Described(Bound),
    /// Something that has no marker put the variable's next value into its storage.
    Overwritten { storage: ValueId },
    /// The storage may have been written, wholly or partly.
    Clobbered,
}

impl Change {
    pub(super) fn storage(self) -> Option<ValueId> {
        use Change::*;
        match self {
            Allocated { storage } | Assigned { storage, .. } | Overwritten { storage } => {
                Some(storage)
            }
            Marked { storage, .. } | Stored { storage, .. } => storage,
            Described(_) | Clobbered => None,
        }
    }

    /// Whether the part may come to be bound to a value that this change gives it. A value that is
    /// also stored is needed only if some other store of the part is apart from its marker.
    pub(super) fn gives_value(self, has_detached_stores: bool) -> bool {
        match self {
            Self::Marked { value, .. } | Self::Described(value) => value.known().is_some(),
            Self::Assigned { .. } => has_detached_stores,
            _ => false,
        }
    }

    /// Whether the part's earlier value is forgotten after this change.
    pub(super) fn replaces_value(self) -> bool {
        !matches!(self, Self::Stored { .. })
    }

    /// Whether a debug record causes this change, rather than an instruction.
    fn is_from_record(self) -> bool {
        use Change::*;
        !matches!(self, Stored { .. } | Overwritten { .. } | Clobbered)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Event {
    /// The point of a record, or the point just after an instruction.
    pub point: Point,
    pub change: Change,
}

/// Sorts a part's events, merges each store with a marker that directly follows it, and drops the
/// events that add nothing.
pub(super) fn normalise(events: &mut Vec<Event>) {
    // What an instruction did comes before the records that follow it.
    events.sort_by_key(|event| (event.point, event.change.is_from_record()));
    events.dedup();
    events.dedup_by(|next, previous| absorb(previous, next));
}

/// Merges `next` into the event before it if they can be one, and returns whether it did.
fn absorb(previous: &mut Event, next: &Event) -> bool {
    use Change::*;
    match (previous.change, next.change) {
        (Stored { id: store_id, .. }, Marked { id, value, storage }) => {
            let Some(storage) = storage else { return false };
            if store_id != id || previous.point != next.point {
                return false;
            }
            previous.change = Assigned { value, storage };
            true
        }
        (Clobbered | Overwritten { .. }, Clobbered) => previous.point.block == next.point.block,
        _ => false,
    }
}
