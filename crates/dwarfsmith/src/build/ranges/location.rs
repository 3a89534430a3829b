//! Turns the location ranges that a client gave, which may overlap, into location lists.
//!
//! One sweep in address order keeps the set of a variable's ranges that are active. Where two of
//! them describe the same bits, the one given first wins.
//!
//! Invariant: no location uses a register that a call clobbers at that call's last byte. A debugger
//! looks an outer frame up at that byte, and by then the callee may have overwritten the register.
//! In Wasm the same goes for globals, throughout the call instruction.

use std::ops::Range;

use ir_core::target::{Reg, RegSet};
use ir_core::{Fragment, Frame, Instance, Op, Piece, Recipe, Type, ValueId, VariableRange};
use smallvec::SmallVec;

use super::expressions::ExpressionTable;
use crate::{Place, Register, Value};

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
    /// The variable has the value of [an expression](crate::RangeBuilder#expressions). If the
    /// variable is wider than that, its other bits are zero.
    Value(Value),
    /// The variable is in memory, at the address that [an
    /// expression](crate::RangeBuilder#expressions) gives. With a
    /// [`load`](crate::RangeBuilder::load) in it, this is an indirect location.
    Address(Value),
}

/// A client's statement that a variable, or a fragment of it, has a location in a range of code.
#[derive(Clone, Debug)]
pub(super) struct GivenRange {
    pub(super) variable: Instance,
    pub(super) code: Range<u32>,
    pub(super) fragment: Option<Fragment>,
    pub(super) location: Location,
}

impl GivenRange {
    /// The register that the location names, if there is one.
    pub(super) fn register(&self) -> Option<Reg> {
        match self.location {
            Location::Register(register) | Location::Memory(register, _) => Some(register.id),
            Location::Frame(_)
            | Location::Constant(_)
            | Location::Value(_)
            | Location::Address(_) => None,
        }
    }
}

/// One of the given ranges becomes active at an offset, or stops being so.
#[derive(Clone, Copy)]
struct Event {
    offset: u32,
    /// An index into the given ranges.
    range: usize,
    activates: bool,
}

/// The end of a call, where a debugger looks up an outer frame, and the registers that the callee
/// may overwrite. It may overwrite any Wasm global too.
pub(super) struct Clobber {
    pub(super) code: Range<u32>,
    pub(super) registers: RegSet,
}

/// Builds the location lists of one function.
pub(super) struct ListBuilder<'a> {
    frame: &'a mut Frame,
    /// The table of values that the resulting locations refer to.
    table: &'a mut ExpressionTable,
    clobbers: Vec<Clobber>,
}

impl<'a> ListBuilder<'a> {
    /// There is one of the `clobbers` for each call, in address order.
    pub(super) fn new(
        frame: &'a mut Frame,
        table: &'a mut ExpressionTable,
        clobbers: Vec<Clobber>,
    ) -> Self {
        Self {
            frame,
            table,
            clobbers,
        }
    }

    /// Makes one variable's list, whose ranges are disjoint and in address order.
    pub(super) fn list(&mut self, given: &[GivenRange]) -> SmallVec<[VariableRange; 2]> {
        let events = self.events(given);
        // The indices of the active ranges, in ascending order.
        let mut active = SmallVec::<[usize; 8]>::new();
        let mut list = SmallVec::with_capacity(given.len());
        for (event, next) in events.iter().zip(events.iter().skip(1)) {
            match (active.binary_search(&event.range), event.activates) {
                (Err(index), true) => active.insert(index, event.range),
                (Ok(index), false) => drop(active.remove(index)),
                (Ok(_), true) | (Err(_), false) => {}
            }
            if event.offset < next.offset && !active.is_empty() {
                let ranges = active.iter().map(|&index| &given[index]);
                list.push(self.combine(event.offset..next.offset, ranges));
            }
        }
        list
    }

    /// Finds the events in address order. Those of one range at one offset keep their order.
    fn events(&self, given: &[GivenRange]) -> SmallVec<[Event; 16]> {
        let mut events = SmallVec::<[Event; 16]>::new();
        for (index, range) in given.iter().enumerate() {
            if range.code.is_empty() {
                continue;
            }
            let mut add = |offset, activates| {
                events.push(Event {
                    offset,
                    range: index,
                    activates,
                });
            };
            add(range.code.start, true);
            let registers = self.registers_read_by(range);
            let reads_global = self.reads_global(range);
            if reads_global || !registers.is_empty() {
                for clobber in self.clobbers_in(&range.code) {
                    if reads_global || !(clobber.registers & registers).is_empty() {
                        add(clobber.code.start.max(range.code.start), false);
                        add(clobber.code.end.min(range.code.end), true);
                    }
                }
            }
            add(range.code.end, false);
        }
        events.sort_by_key(|event| event.offset);
        events
    }

    fn registers_read_by(&self, range: &GivenRange) -> RegSet {
        match range.location {
            Location::Value(value) | Location::Address(value) => self.table.get(value).registers,
            _ => range.register().into_iter().collect(),
        }
    }

    fn reads_global(&self, range: &GivenRange) -> bool {
        let is_based_on_global = self.frame.base_global.is_some();
        match range.location {
            Location::Value(value) | Location::Address(value) => {
                let expression = self.table.get(value);
                expression.reads_global || (expression.uses_frame && is_based_on_global)
            }
            Location::Frame(_) => is_based_on_global,
            Location::Register(_) | Location::Memory(..) | Location::Constant(_) => false,
        }
    }

    fn clobbers_in(&self, code: &Range<u32>) -> &[Clobber] {
        let all = &self.clobbers;
        let start = all.partition_point(|clobber| clobber.code.end <= code.start);
        let count = all[start..].partition_point(|clobber| clobber.code.start < code.end);
        &all[start..][..count]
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
                ir_core::Location::Value(self.table.values.constant(Type::I64, bits))
            }
            Location::Value(value) => ir_core::Location::Value(self.table.get(value).value),
            Location::Frame(offset) => {
                ir_core::Location::Memory(self.table.frame_address(offset, self.frame))
            }
            Location::Memory(register, offset) => {
                ir_core::Location::Memory(self.register_plus(register, offset))
            }
            Location::Address(address) => ir_core::Location::Memory(self.table.get(address).value),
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
        self.table.values.intern(ty, Recipe::Held(place))
    }

    /// The address that lies `offset` bytes from the one in a register.
    fn register_plus(&mut self, register: Register, offset: i64) -> ValueId {
        let ty = self.table.address_type;
        let values = &mut self.table.values;
        let Place(place) = register.low(ty.bits() as u16);
        let base = values.intern(ty, Recipe::Held(place));
        let offset = values.constant(ty, offset as u64);
        values.expression(Op::Add, ty, &[base, offset])
    }
}

/// Whether two parts of a variable share any bits. `None` is the whole variable.
fn fragments_overlap(first: Option<Fragment>, second: Option<Fragment>) -> bool {
    match (first, second) {
        (Some(first), Some(second)) => first.overlaps(second),
        _ => true,
    }
}
