//! Gives the compiled code its lines, and its variables their locations.
//!
//! A point says what a variable is bound to. A mirror is always in one place, and the ranges of a
//! value's label say where that value is.

use std::collections::HashMap;
use std::ops::Range;

use cranelift_codegen::CompiledCode;
use cranelift_codegen::ir::{StackSlot, Value, ValueLabel};
use dwarfsmith::{Location, Op, RangeBuilder, Type};

use crate::function::{Bound, Holder, Role, SlotBinding};
use crate::labels::ValueRange;
use crate::points::{Points, Recipe, label_of};
use crate::regions::Region;
use crate::unwind::prologue_end;

/// Adds the source position of each region that has one.
pub(crate) fn add_lines(ranges: &mut RangeBuilder, regions: &[Region]) {
    let mut current_position = None;
    for region in regions {
        if let Some(position) = region.point.position
            && current_position != Some(position)
        {
            ranges.line(region.code.start, position);
            current_position = Some(position);
        }
    }
}

/// Locates the variables of one compiled function.
pub(crate) struct Locator<'a> {
    pub(crate) points: &'a Points,
    pub(crate) code: &'a CompiledCode,
    pub(crate) value_ranges: HashMap<ValueLabel, Vec<ValueRange>>,
    /// How many bytes below the CFA the frame pointer lies.
    pub(crate) pointer_depth: i32,
}

impl Locator<'_> {
    /// Adds the locations of the variables that are bound in each region.
    pub(crate) fn add_bound_variables(&self, ranges: &mut RangeBuilder, regions: &[Region]) {
        let variables = &self.points.variables;
        let mut lists = vec![Vec::new(); variables.len()];
        for region in regions {
            for (id, &bound) in region.point.state.iter() {
                self.locate(bound, &region.code, &mut lists[id.0]);
            }
        }
        for (&variable, list) in variables.iter().zip(lists) {
            for entry in list {
                let location = match entry.pointee {
                    Some(offset) => dereference(ranges, entry.location, offset),
                    None => entry.location,
                };
                ranges.variable(variable, entry.code, location);
            }
        }
    }

    /// Adds the variables that live in stack slots, from the end of the prologue on.
    pub(crate) fn add_slot_variables(&self, ranges: &mut RangeBuilder, bindings: &[SlotBinding]) {
        let body = prologue_end(self.code)..self.code.buffer.total_size();
        for binding in bindings {
            ranges.variable(
                binding.variable,
                body.clone(),
                self.in_slot(binding.slot, 0),
            );
        }
    }

    /// Appends each location that a variable has within `code` to its list.
    fn locate(&self, bound: Bound, code: &Range<u32>, list: &mut Vec<Entry>) {
        let pointee = match bound.role {
            Role::Value => None,
            Role::Address => Some(0),
        };
        let value = match bound.holder {
            Holder::Value(value) => value,
            Holder::Mirror(slot) => return append(list, code, self.in_slot(slot, 0), pointee),
        };
        match (self.points.recipe(value), bound.role) {
            (Some(Recipe::Constant(bits)), _) => {
                return append(list, code, Location::Constant(bits), pointee);
            }
            (Some(Recipe::Slot(slot, offset)), Role::Address) => {
                return append(list, code, self.in_slot(slot, offset), None);
            }
            (Some(Recipe::Sum(base, offset)), Role::Address) => {
                for range in self.ranges_within(base, code) {
                    append(list, &range.code, range.location, Some(offset));
                }
            }
            _ => {}
        }
        for range in self.ranges_within(value, code) {
            append(list, &range.code, range.location, pointee);
        }
    }

    /// The parts of a value's ranges that lie within `code`.
    fn ranges_within(&self, value: Value, code: &Range<u32>) -> impl Iterator<Item = ValueRange> {
        let ranges = self.value_ranges.get(&label_of(value));
        let cut = ranges.into_iter().flatten().map(|range| ValueRange {
            code: range.code.start.max(code.start)..range.code.end.min(code.end),
            location: range.location,
        });
        cut.filter(|range| !range.code.is_empty())
    }

    /// The memory that lies `offset` bytes into a stack slot.
    fn in_slot(&self, slot: StackSlot, offset: i64) -> Location {
        let frame = self.code.buffer.frame_layout();
        let frame = frame.expect("Cranelift lays out the frame of every function");
        let bottom = -i64::from(self.pointer_depth) - i64::from(frame.frame_to_fp_offset);
        let start = bottom + i64::from(frame.stackslots[slot].offset);
        Location::Frame(start + offset)
    }
}

/// Where a variable is over a range of code.
#[derive(Clone)]
struct Entry {
    code: Range<u32>,
    location: Location,
    /// If there is one, `location` holds an address, and the variable lies this many bytes from it.
    pointee: Option<i64>,
}

/// Adds an entry to a list, or lengthens the last one if the new one would continue it.
fn append(list: &mut Vec<Entry>, code: &Range<u32>, location: Location, pointee: Option<i64>) {
    match list.last_mut() {
        Some(last)
            if last.code.end == code.start
                && last.location == location
                && last.pointee == pointee =>
        {
            last.code.end = code.end;
        }
        _ => list.push(Entry {
            code: code.clone(),
            location,
            pointee,
        }),
    }
}

/// The memory that lies `offset` bytes from the address that `holder` has.
fn dereference(ranges: &mut RangeBuilder, holder: Location, offset: i64) -> Location {
    let address = match holder {
        Location::Register(register) => return Location::Memory(register, offset),
        Location::Constant(bits) => ranges.constant(Type::I64, bits),
        Location::Frame(at) => {
            let slot = ranges.frame_address(at);
            ranges.load(Type::I64, slot)
        }
        _ => unreachable!("Cranelift's values are constants, or in registers or the frame"),
    };
    let offset = ranges.constant(Type::I64, offset as u64);
    Location::Address(ranges.compute(Op::Add, &[address, offset]))
}
