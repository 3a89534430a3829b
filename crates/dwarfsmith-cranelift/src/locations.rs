//! Where each variable is in the compiled code.

use std::collections::HashMap;
use std::ops::Range;

use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CompiledCode, LabelValueLoc, ValueLocRange};
use dwarfsmith::{Location, RangeBuilder, Target};

use crate::points::{Point, Points, label};
use crate::unwind::register;

pub(crate) fn add(
    ranges: &mut RangeBuilder,
    points: &Points,
    code: &CompiledCode,
    isa: &dyn TargetIsa,
    target: &Target,
) {
    let regions = code.buffer.get_srclocs_sorted().iter().filter(|region| region.start < region.end);
    let regions: Vec<(Range<u32>, &Point)> = regions
        .filter_map(|region| Some((region.start..region.end, points.list.get(region.loc.bits() as usize)?)))
        .collect();
    let stay = |range: &ValueLocRange| {
        let location = match range.loc {
            LabelValueLoc::Reg(reg) => Location::Register(register(reg, isa, target)?),
            LabelValueLoc::CFAOffset(offset) => Location::Frame(offset),
        };
        Some((trusted(range, &regions), location))
    };
    let stays: HashMap<_, Vec<_>> =
        code.value_labels_ranges.iter().map(|(&label, all)| (label, all.iter().filter_map(stay).collect())).collect();
    let mut position = None;
    for (region, point) in &regions {
        if let Some(new) = point.position.filter(|&new| position.replace(new) != Some(new)) {
            ranges.line(region.start, new);
        }
        if point.is_tail_call {
            ranges.tail_call(region.clone(), None);
        }
        for (&index, value) in point.values.iter() {
            let variable = points.variables[index];
            if let Some(&bits) = points.constants.get(value) {
                ranges.variable(variable, region.clone(), Location::Constant(bits));
            // Cranelift moves cold blocks to the end after it has found its ranges.
            } else if let Some(stays) = stays.get(&label(*value)).filter(|_| !point.is_cold) {
                for (stay, location) in
                    stays.iter().filter(|(stay, _)| stay.start < region.end && region.start < stay.end)
                {
                    ranges.variable(variable, stay.start.max(region.start)..stay.end.min(region.end), *location);
                }
            }
        }
    }
}

/// Cranelift ends a range where the next instruction begins, after the last use and the allocator's moves, any of
/// which may overwrite the value. So of the last instruction only the first byte counts.
fn trusted(range: &ValueLocRange, regions: &[(Range<u32>, &Point)]) -> Range<u32> {
    let last = regions[..regions.partition_point(|(region, _)| region.start < range.end)].last();
    range.start..last.map_or(range.start, |(region, _)| region.start.max(range.start)) + 1
}
