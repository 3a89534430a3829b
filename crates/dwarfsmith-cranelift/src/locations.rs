//! Where each variable is in the compiled code.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use cranelift_codegen::ir::{Function, ValueLabel};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CompiledCode, LabelValueLoc, ValueLocRange};
use dwarfsmith::{Location, RangeBuilder, Target};

use crate::points::{Point, Points, label};
use crate::unwind::register;

/// The code of one of Cranelift's instructions, and the allocator's moves after it.
type Region<'a> = (Range<u32>, &'a Point);

/// `function` is as the optimiser left it.
pub(crate) fn add(
    ranges: &mut RangeBuilder,
    points: &Points,
    function: &Function,
    code: &CompiledCode,
    isa: &dyn TargetIsa,
    target: &Target,
) {
    let regions = regions(points, code);
    let stays = stays(function, code, &regions, isa, target);
    let mut position = None;
    for (region, point) in &regions {
        if let Some(new) = point
            .position
            .filter(|&new| position.replace(new) != Some(new))
        {
            ranges.line(region.start, new);
        }
        if point.is_tail_call {
            ranges.tail_call(region.clone(), None);
        }
        for (&index, value) in point.values.iter() {
            let variable = points.variables[index];
            if let Some(&bits) = points.constants.get(value) {
                ranges.variable(variable, region.clone(), Location::Constant(bits));
            }
            for (stay, location) in stays.get(&label(*value)).into_iter().flatten() {
                let common = stay.start.max(region.start)..stay.end.min(region.end);
                if !common.is_empty() {
                    ranges.variable(variable, common, *location);
                }
            }
        }
    }
}

fn regions<'a>(points: &'a Points, code: &CompiledCode) -> Vec<Region<'a>> {
    let regions = code
        .buffer
        .get_srclocs_sorted()
        .iter()
        .filter(|region| region.start < region.end);
    regions
        .filter_map(|region| {
            Some((
                region.start..region.end,
                points.list.get(region.loc.bits() as usize)?,
            ))
        })
        .collect()
}

/// Where each labelled value can be trusted to be.
fn stays(
    function: &Function,
    code: &CompiledCode,
    regions: &[Region],
    isa: &dyn TargetIsa,
    target: &Target,
) -> HashMap<ValueLabel, Vec<(Range<u32>, Location)>> {
    let hot_end = end_of_hot_code(function, code);
    let stay = |range: &ValueLocRange| {
        let location = match range.loc {
            LabelValueLoc::Reg(reg) => Location::Register(register(reg, isa, target)?),
            LabelValueLoc::CFAOffset(offset) => Location::Frame(offset),
        };
        Some((
            trusted(range.start..range.end.min(hot_end), regions)?,
            location,
        ))
    };
    code.value_labels_ranges
        .iter()
        .map(|(&label, all)| (label, all.iter().filter_map(stay).collect()))
        .collect()
}

/// Cranelift moves cold blocks to the end, and lets a range that reaches the last of the others run on over them.
fn end_of_hot_code(function: &Function, code: &CompiledCode) -> u32 {
    let cold_blocks = function
        .layout
        .blocks()
        .filter(|&block| function.is_effectively_cold(block));
    let cold: HashSet<_> = cold_blocks
        .flat_map(|block| function.layout.block_insts(block))
        .map(|inst| function.srcloc(inst).bits())
        .collect();
    let hot = code
        .buffer
        .get_srclocs_sorted()
        .iter()
        .filter(|region| !cold.contains(&region.loc.bits()));
    hot.map(|region| region.end).max().unwrap_or(0)
}

/// Cranelift ends a range where the next instruction begins, after the last use and the allocator's moves, any of
/// which may overwrite the value. So of the last instruction only the first byte counts.
fn trusted(range: Range<u32>, regions: &[Region]) -> Option<Range<u32>> {
    let (last, _) =
        regions[..regions.partition_point(|(region, _)| region.start < range.end)].last()?;
    (!range.is_empty()).then(|| range.start..last.start.max(range.start) + 1)
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::Context;
    use cranelift_codegen::ir::{AbiParam, InstBuilder, TrapCode, types};
    use cranelift_codegen::settings::{self, Flags};
    use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

    use super::*;
    use crate::{DebugInfo, FunctionInfo};

    #[test]
    fn a_returned_value_is_not_shown_in_the_trap_block_after_the_return() {
        let isa = cranelift_native::builder()
            .unwrap()
            .finish(Flags::new(settings::builder()))
            .unwrap();
        let mut debug = DebugInfo::new(&*isa).unwrap();
        let (file, long) = (
            debug.source().file("f.c", "."),
            debug.source().pointer_type(None),
        );
        let scope = debug.source().function_scope("f", file, 1, None);
        let (mut context, mut scratch, mut info) = (
            Context::new(),
            FunctionBuilderContext::new(),
            FunctionInfo::new(scope),
        );
        context.func.signature.call_conv = isa.default_call_conv();
        let callee = context
            .func
            .import_signature(cranelift_codegen::ir::Signature::new(
                isa.default_call_conv(),
            ));
        context.func.signature.params = vec![AbiParam::new(types::I64); 2];
        context.func.signature.returns = vec![AbiParam::new(types::I64)];

        let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
        let [entry, failure, success] = [(); 3].map(|()| builder.create_block());
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        let &[result, handler] = builder.block_params(entry) else {
            panic!()
        };
        info.bind(
            &builder,
            debug.source().parameter(scope, "result", long, 1),
            result,
        );
        builder.ins().brif(handler, failure, &[], success, &[]);
        builder.switch_to_block(failure);
        builder.ins().call_indirect(callee, handler, &[]);
        builder.ins().trap(TrapCode::unwrap_user(1));
        builder.switch_to_block(success);
        builder.ins().return_(&[result]);
        builder.seal_all_blocks();
        builder.finalize(isa.frontend_config());

        let points = crate::points::mark(&mut context.func, &info);
        let code = context
            .compile(&*isa, &mut Default::default())
            .unwrap()
            .clone();
        let target = Target::from_triple(&isa.triple().to_string()).unwrap();
        let stays = &stays(
            &context.func,
            &code,
            &regions(&points, &code),
            &*isa,
            &target,
        )[&label(result)];
        let call_end = code.buffer.call_sites().next().unwrap().ret_addr;
        assert!(
            code.value_labels_ranges[&label(result)]
                .iter()
                .any(|range| range.end >= call_end)
        );
        assert!(
            !stays.is_empty() && stays.iter().all(|(range, _)| range.end < call_end),
            "{stays:?}"
        );
    }
}
