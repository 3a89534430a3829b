//! Turns the location ranges that a client gave, which may overlap, into location lists.
//!
//! One sweep in address order keeps the set of a variable's ranges that are active. Where two of
//! them describe the same bits, the one given first wins.
//!
//! Invariant: no location uses a register that a call clobbers at that call's last byte. A debugger
//! looks an outer frame up at that byte, and by then the callee may have overwritten the register.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ir_core::target::{Reg, RegSet};
use ir_core::{
    Fragment, Frame, Op, Piece, Recipe, Slot, SlotId, SlotRole, Type, ValueId, Values,
    VariableRange,
};

use crate::{Place, Register};

/// Where a variable is, for a [`RangeBuilder`](crate::RangeBuilder).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Location {
    /// The variable is in a register.
    Register(Register),
    /// The variable is in memory, this many bytes from the CFA, which is the stack pointer's value
    /// before the call.
    Frame(i64),
    /// The variable is in memory, this many bytes from the address in a register.
    Memory(Register, i64),
    /// The variable is stored nowhere, but is known to have these bits.
    Constant(u64),
}

/// A client's statement that a variable, or a fragment of it, has a location in a range of code.
#[derive(Clone, Debug)]
pub(super) struct GivenRange {
    pub(super) code: Range<u32>,
    pub(super) fragment: Option<Fragment>,
    pub(super) location: Location,
}

impl GivenRange {
    /// The register that the location reads, if there is one.
    pub(super) fn register(&self) -> Option<Reg> {
        match self.location {
            Location::Register(register) | Location::Memory(register, _) => Some(register.id),
            Location::Frame(_) | Location::Constant(_) => None,
        }
    }
}

/// What happens at an offset in the sweep. The number is an index into the given ranges.
#[derive(Clone, Copy)]
enum Event {
    Activate(usize),
    Deactivate(usize),
}

/// Builds the location lists of one function.
pub(super) struct ListBuilder<'a> {
    pub(super) address_type: Type,
    pub(super) frame: &'a mut Frame,
    /// The table of values that the resulting locations refer to.
    pub(super) expressions: &'a mut Values,
    /// The offset of the last byte of each call, in ascending order.
    pub(super) last_call_bytes: Vec<u32>,
    /// The registers that a call may overwrite.
    pub(super) clobbered: RegSet,
}

impl ListBuilder<'_> {
    /// Makes one variable's list, whose ranges are disjoint and in address order.
    pub(super) fn list(&mut self, given: &[GivenRange]) -> Vec<VariableRange> {
        let events = self.events(given);
        let next_offsets = events.keys().skip(1);
        let mut active = BTreeSet::new();
        let mut list = Vec::new();
        for ((&start, events_here), &end) in events.iter().zip(next_offsets) {
            for &event in events_here {
                match event {
                    Event::Activate(index) => active.insert(index),
                    Event::Deactivate(index) => active.remove(&index),
                };
            }
            let range = self.combine(start..end, active.iter().map(|&index| &given[index]));
            if !range.pieces.is_empty() {
                list.push(range);
            }
        }
        list
    }

    /// Finds the offsets at which each given range becomes active or stops being so.
    fn events(&self, given: &[GivenRange]) -> BTreeMap<u32, Vec<Event>> {
        let mut events: BTreeMap<u32, Vec<Event>> = BTreeMap::new();
        let mut add = |offset, event| events.entry(offset).or_default().push(event);
        for (index, range) in given.iter().enumerate() {
            if range.code.is_empty() {
                continue;
            }
            add(range.code.start, Event::Activate(index));
            let register = range.register();
            if register.is_some_and(|register| self.clobbered.contains(register)) {
                for &last_byte in self.last_call_bytes_in(&range.code) {
                    add(last_byte, Event::Deactivate(index));
                    add(last_byte + 1, Event::Activate(index));
                }
            }
            add(range.code.end, Event::Deactivate(index));
        }
        events
    }

    fn last_call_bytes_in(&self, code: &Range<u32>) -> &[u32] {
        let all = &self.last_call_bytes;
        let start = all.partition_point(|&offset| offset < code.start);
        let end = all.partition_point(|&offset| offset < code.end);
        &all[start..end]
    }

    /// Describes a variable over `code` by each active range that overlaps no earlier one's bits.
    fn combine<'g>(
        &mut self,
        code: Range<u32>,
        active: impl Iterator<Item = &'g GivenRange>,
    ) -> VariableRange {
        let mut range = VariableRange {
            code,
            pieces: Default::default(),
        };
        for given in active {
            let fragment = given.fragment;
            let conflicts = |piece: &Piece| fragments_overlap(piece.fragment, fragment);
            if range.pieces.iter().any(conflicts) {
                continue;
            }
            let location = self.translate(given.location);
            range.pieces.push(Piece { fragment, location });
        }
        range.pieces.sort_by_key(|piece| piece.fragment);
        range
    }

    /// Expresses a client's location as a value or an address.
    fn translate(&mut self, location: Location) -> ir_core::Location {
        match location {
            Location::Register(register) => ir_core::Location::Value(self.contents(register)),
            Location::Constant(bits) => {
                ir_core::Location::Value(self.expressions.constant(Type::I64, bits))
            }
            Location::Frame(offset) => {
                let recipe = Recipe::Slot(self.slot_at_cfa(), offset);
                let address = self.expressions.intern(self.address_type, recipe);
                ir_core::Location::Memory(address)
            }
            Location::Memory(register, offset) => {
                ir_core::Location::Memory(self.register_plus(register, offset))
            }
        }
    }

    /// The value that fills a register. One wider than any integer register is read as a float.
    fn contents(&mut self, register: Register) -> ValueId {
        let Place(place) = register.into();
        let ty = if place.bits > 64 {
            Type::Float(place.bits)
        } else {
            Type::Int(place.bits)
        };
        self.expressions.intern(ty, Recipe::Held(place))
    }

    /// The address that lies `offset` bytes from the one in a register.
    fn register_plus(&mut self, register: Register, offset: i64) -> ValueId {
        let ty = self.address_type;
        let Place(place) = register.low(ty.bits() as u16);
        let base = self.expressions.intern(ty, Recipe::Held(place));
        let offset = self.expressions.constant(ty, offset as u64);
        self.expressions.expression(Op::Add, ty, &[base, offset])
    }

    /// The function's only slot, which is empty, lies at the CFA and is made on first use.
    ///
    /// It has the role of an argument's slot, so it is valid without a prologue. The client has
    /// already said where each location holds.
    fn slot_at_cfa(&mut self) -> SlotId {
        match self.frame.slots.keys().next() {
            Some(slot) => slot,
            None => self.frame.slots.push(Slot::new(SlotRole::Incoming, 0, 1)),
        }
    }
}

/// Whether two parts of a variable share any bits. `None` is the whole variable.
fn fragments_overlap(first: Option<Fragment>, second: Option<Fragment>) -> bool {
    match (first, second) {
        (Some(first), Some(second)) => first.overlaps(second),
        _ => true,
    }
}
