//! Finds where each labelled value is in the compiled code.
//!
//! Invariant: Cranelift's ranges are cut back wherever they may outlast the value, since a missing
//! location is better than a wrong one.

use std::collections::HashMap;
use std::ops::Range;

use cranelift_codegen::ir::ValueLabel;
use cranelift_codegen::{CompiledCode, LabelValueLoc};
use dwarfsmith::Location;

use crate::architecture::{Architecture, RegisterMap};
use crate::regions::Region;

/// A range of code over which something is certain to be in one location.
#[derive(Clone, Debug)]
pub(crate) struct ValueRange {
    pub(crate) code: Range<u32>,
    pub(crate) location: Location,
}

/// For each labelled value, the parts of Cranelift's ranges that can be trusted. `regions` has the
/// code of each instruction.
pub(crate) fn value_ranges(
    code: &CompiledCode,
    regions: &[Region],
    registers: RegisterMap,
) -> HashMap<ValueLabel, Vec<ValueRange>> {
    let hot_end = end_of_hot_code(regions);
    let calls = code.buffer.call_sites();
    let layout = Layout {
        regions,
        return_addresses: calls.map(|call| call.ret_addr).collect(),
    };
    let edges = layout.edges(code.code_buffer(), registers.architecture);
    let mut by_label = HashMap::new();
    for (&label, ranges) in &code.value_labels_ranges {
        let mut trusted = Vec::new();
        for range in ranges {
            let hot_part = range.start..range.end.min(hot_end);
            if let Some(location) = location(range.loc, registers)
                && let Some(code) = layout.trim_last_instruction(hot_part)
            {
                let parts = subtract(code, &edges).into_iter();
                trusted.extend(parts.map(|code| ValueRange { code, location }));
            }
        }
        by_label.insert(label, trusted);
    }
    by_label
}

fn location(location: LabelValueLoc, registers: RegisterMap) -> Option<Location> {
    match location {
        LabelValueLoc::Reg(register) => registers.get(register).map(Location::Register),
        LabelValueLoc::CFAOffset(offset) => Some(Location::Frame(offset)),
    }
}

/// An offset before which no block is cold. Cranelift moves the cold blocks to the end of the
/// function, and lets a range that reaches the last hot block run on over them.
fn end_of_hot_code(regions: &[Region]) -> u32 {
    let anchored = regions.iter().filter(|region| region.point.is_anchored());
    let last_hot = anchored.take_while(|region| !region.point.is_cold).last();
    last_hot.map_or(0, |region| region.code.end)
}

/// Where a function's instructions and calls are, both in address order.
struct Layout<'a> {
    regions: &'a [Region<'a>],
    return_addresses: Vec<u32>,
}

impl Layout<'_> {
    /// Cuts a range back to the start of its last instruction.
    ///
    /// Cranelift ends a range where the next instruction begins. That is after the value's last use
    /// and after the allocator's moves, and any of those may overwrite the value.
    fn trim_last_instruction(&self, range: Range<u32>) -> Option<Range<u32>> {
        if range.is_empty() {
            return None;
        }
        let regions = self.regions;
        let begun = regions.partition_point(|region| region.code.start < range.end);
        let last_start = regions[..begun].last()?.code.start.max(range.start);
        Some(range.start..self.end_of_unchanged(last_start..range.end))
    }

    /// The code of each jump, and of the moves that may precede it.
    ///
    /// Those moves put values where the jump's target wants them, but Cranelift's ranges still name
    /// the old places up to the end of the block.
    fn edges(&self, code: &[u8], architecture: &Architecture) -> Vec<Range<u32>> {
        let mut edges = Vec::new();
        for (index, region) in self.regions.iter().enumerate() {
            // The optimiser may have turned any branch into a jump.
            let bytes = &code[region.code.start as usize..];
            if !region.point.opcode.is_branch() || !(architecture.begins_with_jump)(bytes) {
                continue;
            }
            let previous = self.regions[..index].last();
            let start = match previous.filter(|it| it.code.end == region.code.start) {
                Some(previous) => self.end_of_unchanged(previous.code.clone()),
                None => region.code.start,
            };
            edges.push(start..region.code.end);
        }
        edges
    }

    /// How far into an instruction's code a debugger still finds what was there before it: at its
    /// first byte, and up to the end of a call, since `RangeBuilder` knows what survives one.
    fn end_of_unchanged(&self, code: Range<u32>) -> u32 {
        let addresses = &self.return_addresses;
        let returned = addresses.partition_point(|&address| address <= code.end);
        let last_call_end = addresses[..returned].last().copied().unwrap_or(0);
        last_call_end.max(code.start + 1)
    }
}

/// The parts of a range that lie in none of the `holes`, which are in address order.
fn subtract(mut range: Range<u32>, holes: &[Range<u32>]) -> Vec<Range<u32>> {
    let first = holes.partition_point(|hole| hole.end <= range.start);
    let end = range.end;
    let mut parts = Vec::new();
    for hole in holes[first..].iter().take_while(|hole| hole.start < end) {
        parts.push(range.start..hole.start);
        range.start = hole.end;
    }
    parts.push(range);
    parts.retain(|part| !part.is_empty());
    parts
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::Context;
    use cranelift_codegen::ir::{
        AbiParam, Function, InstBuilder, Signature, TrapCode, Value, types,
    };
    use cranelift_codegen::isa::TargetIsa;
    use cranelift_codegen::settings::{self, Flags};
    use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
    use dwarfsmith::{Module, Target, Variable};

    use super::*;
    use crate::FunctionInfo;
    use crate::points::label_of;
    use crate::regions::by_instruction;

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
        let mut source = Module::new(target);
        let file = source.file("f.c", ".");
        let pointer = source.pointer_type(None);
        let scope = source.function_scope("f", file, 1, None);
        let variable = source.parameter(scope, "result", pointer, 1);

        let mut context = Context::new();
        let mut info = FunctionInfo::new(scope);
        let result = build_call_or_return(&mut context.func, &*isa, &mut info, variable);
        let points = info.prepare(&mut context.func).points.unwrap();
        context.compile(&*isa, &mut Default::default()).unwrap();
        let code = context.compiled_code().unwrap();

        // Cranelift's own range runs on over the call in the cold block.
        let call_end = code.buffer.call_sites().next().unwrap().ret_addr;
        let reported = &code.value_labels_ranges[&label_of(result)];
        assert!(reported.iter().any(|range| range.end >= call_end));

        let registers = RegisterMap {
            isa: &*isa,
            architecture: &Architecture::of(&*isa).unwrap(),
        };
        let regions = by_instruction(&points, code);
        let trusted = &value_ranges(code, &regions, registers)[&label_of(result)];
        assert!(!trusted.is_empty());
        let ends_before_call = |range: &ValueRange| range.code.end < call_end;
        assert!(trusted.iter().all(ends_before_call), "{trusted:?}");
    }
}
