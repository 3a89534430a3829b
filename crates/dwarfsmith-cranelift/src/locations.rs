//! Finds where each variable is in the compiled code.
//!
//! A point says which value a variable has, and Cranelift's label ranges say where that value is.
//! A variable's location is the intersection of the two.
//!
//! Invariant: Cranelift's ranges are cut back wherever they may outlast the value, since a missing
//! location is better than a wrong one.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use cranelift_codegen::ir::{Function, ValueLabel};
use cranelift_codegen::{CompiledCode, LabelValueLoc, ValueLocRange};
use dwarfsmith::{Location, RangeBuilder};

use crate::function::SlotBinding;
use crate::points::{Point, Points, label_of};
use crate::registers::RegisterMap;
use crate::unwind::prologue_end;

/// The code for one of Cranelift's instructions, and the register allocator's moves after it.
struct Region<'a> {
    code: Range<u32>,
    point: &'a Point,
}

/// A range of code over which a value is certain to be in one location.
#[derive(Debug)]
struct ValueRange {
    code: Range<u32>,
    location: Location,
}

/// Adds the source positions, tail calls and variable locations of all the points that have code.
///
/// `function` must be as Cranelift's optimiser left it.
pub(crate) fn add_points(
    ranges: &mut RangeBuilder,
    points: &Points,
    function: &Function,
    code: &CompiledCode,
    registers: RegisterMap,
) {
    let regions = regions(points, code);
    let value_ranges = value_ranges(function, code, &regions, registers);
    let mut current_position = None;
    for region in &regions {
        if let Some(position) = region.point.position
            && current_position != Some(position)
        {
            ranges.line(region.code.start, position);
            current_position = Some(position);
        }
        if region.point.is_tail_call {
            ranges.tail_call(region.code.clone(), None);
        }
        for (variable, value) in points.variables_at(region.point) {
            if let Some(bits) = points.constant(value) {
                ranges.variable(variable, region.code.clone(), Location::Constant(bits));
            }
            for range in value_ranges.get(&label_of(value)).into_iter().flatten() {
                let common = intersection(&range.code, &region.code);
                if !common.is_empty() {
                    ranges.variable(variable, common, range.location);
                }
            }
        }
    }
}

/// Adds the variables that live in stack slots, from the end of the prologue on. The frame pointer
/// lies `pointer_depth` bytes below the CFA.
pub(crate) fn add_stack_slots(
    ranges: &mut RangeBuilder,
    bindings: &[SlotBinding],
    code: &CompiledCode,
    pointer_depth: i32,
) {
    let Some(frame) = code.buffer.frame_layout() else {
        return;
    };
    let frame_bottom = -i64::from(pointer_depth) - i64::from(frame.frame_to_fp_offset);
    let body = prologue_end(code)..code.buffer.total_size();
    for binding in bindings {
        let offset = frame_bottom + i64::from(frame.stackslots[binding.slot].offset);
        ranges.variable(binding.variable, body.clone(), Location::Frame(offset));
    }
}

fn intersection(first: &Range<u32>, second: &Range<u32>) -> Range<u32> {
    first.start.max(second.start)..first.end.min(second.end)
}

/// The regions that have both code and a point, in address order.
fn regions<'a>(points: &'a Points, code: &CompiledCode) -> Vec<Region<'a>> {
    let mut regions = Vec::new();
    for span in code.buffer.get_srclocs_sorted() {
        let code = span.start..span.end;
        if let Some(point) = points.get(span.loc)
            && !code.is_empty()
        {
            regions.push(Region { code, point });
        }
    }
    regions
}

/// For each labelled value, the parts of Cranelift's ranges that can be trusted.
fn value_ranges(
    function: &Function,
    code: &CompiledCode,
    regions: &[Region],
    registers: RegisterMap,
) -> HashMap<ValueLabel, Vec<ValueRange>> {
    let hot_end = end_of_hot_code(function, code);
    let trusted_part = |range: &ValueLocRange| {
        let location = match range.loc {
            LabelValueLoc::Reg(register) => Location::Register(registers.get(register)?),
            LabelValueLoc::CFAOffset(offset) => Location::Frame(offset),
        };
        let hot_part = range.start..range.end.min(hot_end);
        let code = trim_last_instruction(hot_part, regions)?;
        Some(ValueRange { code, location })
    };
    let mut by_label = HashMap::new();
    for (&label, ranges) in &code.value_labels_ranges {
        by_label.insert(label, ranges.iter().filter_map(trusted_part).collect());
    }
    by_label
}

/// The offset at which the cold blocks begin. Cranelift moves them to the end of the function, and
/// lets a range that reaches the last hot block run on over them.
fn end_of_hot_code(function: &Function, code: &CompiledCode) -> u32 {
    let mut cold_locations = HashSet::new();
    for block in function.layout.blocks() {
        if function.is_effectively_cold(block) {
            let insts = function.layout.block_insts(block);
            cold_locations.extend(insts.map(|inst| function.srcloc(inst).bits()));
        }
    }
    let spans = code.buffer.get_srclocs_sorted().iter();
    let hot_spans = spans.filter(|span| !cold_locations.contains(&span.loc.bits()));
    hot_spans.map(|span| span.end).max().unwrap_or(0)
}

/// Cuts a range back to the first byte of its last instruction.
///
/// Cranelift ends a range where the next instruction begins. That is after the value's last use and
/// after the allocator's moves, and any of those may overwrite the value.
fn trim_last_instruction(range: Range<u32>, regions: &[Region]) -> Option<Range<u32>> {
    if range.is_empty() {
        return None;
    }
    let begun = regions.partition_point(|region| region.code.start < range.end);
    let last_region = regions[..begun].last()?;
    let last_trusted_byte = last_region.code.start.max(range.start);
    Some(range.start..last_trusted_byte + 1)
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::Context;
    use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, TrapCode, Value, types};
    use cranelift_codegen::isa::TargetIsa;
    use cranelift_codegen::settings::{self, Flags};
    use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
    use dwarfsmith::{Module, Target, Variable};

    use super::*;
    use crate::FunctionInfo;

    /// Builds `if handler { handler(); trap } else { return result }`, and returns `result`.
    fn build_call_or_return(
        function: &mut Function,
        isa: &dyn TargetIsa,
        info: &mut FunctionInfo,
        variable: Variable,
    ) -> Value {
        function.signature.call_conv = isa.default_call_conv();
        function.signature.params = vec![AbiParam::new(types::I64); 2];
        function.signature.returns = vec![AbiParam::new(types::I64)];
        let callee = function.import_signature(Signature::new(isa.default_call_conv()));

        let mut scratch = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(function, &mut scratch);
        let entry = builder.create_block();
        let failure = builder.create_block();
        let success = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        let result = builder.block_params(entry)[0];
        let handler = builder.block_params(entry)[1];
        info.bind(&builder, variable, result);
        builder.ins().brif(handler, failure, &[], success, &[]);

        builder.switch_to_block(failure);
        builder.ins().call_indirect(callee, handler, &[]);
        builder.ins().trap(TrapCode::unwrap_user(1));

        builder.switch_to_block(success);
        builder.ins().return_(&[result]);
        builder.seal_all_blocks();
        builder.finalize(isa.frontend_config());
        result
    }

    #[test]
    fn a_returned_value_is_not_shown_in_the_trap_block_after_the_return() {
        let flags = Flags::new(settings::builder());
        let isa = cranelift_native::builder().unwrap().finish(flags).unwrap();
        let target = Target::from_triple(&isa.triple().to_string()).unwrap();
        let mut source = Module::new(target.clone());
        let file = source.file("f.c", ".");
        let pointer = source.pointer_type(None);
        let scope = source.function_scope("f", file, 1, None);
        let variable = source.parameter(scope, "result", pointer, 1);

        let mut context = Context::new();
        let mut info = FunctionInfo::new(scope);
        let result = build_call_or_return(&mut context.func, &*isa, &mut info, variable);
        let points = Points::label_function(&mut context.func, &info);
        context.compile(&*isa, &mut Default::default()).unwrap();
        let code = context.compiled_code().unwrap();

        // Cranelift's own range runs on over the call in the cold block.
        let call_end = code.buffer.call_sites().next().unwrap().ret_addr;
        let reported = &code.value_labels_ranges[&label_of(result)];
        assert!(reported.iter().any(|range| range.end >= call_end));

        let registers = RegisterMap {
            isa: &*isa,
            target: &target,
        };
        let regions = regions(&points, code);
        let trusted = &value_ranges(&context.func, code, &regions, registers)[&label_of(result)];
        assert!(!trusted.is_empty());
        let ends_before_call = |range: &ValueRange| range.code.end < call_end;
        assert!(trusted.iter().all(ends_before_call), "{trusted:?}");
    }
}
