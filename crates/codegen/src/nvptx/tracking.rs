//! Who needs each value: the code, as a number, or a debugger.

use std::cmp::Reverse;

use ir_core::graph::Lists;
use ir_core::ssa::{Function, Gpu, Opcode, Terminator};
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{BlockId, EntityRef, Op, Recipe, ValueId};
use rustc_hash::FxHashMap;

/// For each value, whether the code uses it as anything but a condition.
pub(super) fn as_numbers(function: &Function) -> Vec<bool> {
    let values = &function.values;
    let mut is_number = vec![false; values.len()];
    let mut mark = |list: &[ValueId]| {
        list.iter()
            .for_each(|value| is_number[value.index()] = true)
    };
    for block in function.blocks.values() {
        for inst in &block.insts {
            let uses = inst.uses(values);
            mark(match inst.opcode {
                Opcode::Compute
                    if matches!(values.recipe(inst.results()[0]), Recipe::Op(Op::Select, _)) =>
                {
                    &uses[1..]
                }
                Opcode::Gpu(Gpu::VoteAll | Gpu::VoteAny | Gpu::VoteSame | Gpu::Ballot) => {
                    &uses[..1]
                }
                _ => uses,
            });
        }
        if !matches!(block.terminator, Terminator::Branch(_)) {
            mark(block.terminator.args());
        }
        block.edges.iter().for_each(|edge| mark(&edge.args));
    }
    is_number
}

/// For each value, whether some variable may have to be found from it.
///
/// Nothing ever overwrites most registers. Saying what the others hold too would only make value tracking
/// carry them to the end of the function.
pub(super) fn for_debugger(function: &Function, is_held: impl Fn(ValueId) -> bool) -> Vec<bool> {
    let values = &function.values;
    let edges = function.blocks.values().flat_map(|block| &block.edges);
    let passed = edges.flat_map(|edge| function.blocks[edge.target].params.iter().zip(&edge.args));
    let passed = Lists::grouped(
        values.len(),
        passed
            .map(|(param, &arg)| (param.index(), arg))
            .collect::<Vec<_>>()
            .into_iter(),
    );
    let insts = function.blocks.values().flat_map(|block| &block.insts);
    let bound = insts.filter_map(|inst| {
        if let Opcode::Bind(binding) = inst.opcode {
            binding.to.value()
        } else {
            None
        }
    });
    // A variable may be bound to a value before that is computed, so a bound value's operands count too.
    let mut pending: Vec<_> = bound.map(|value| values.resolve(value)).collect();
    pending.extend(
        pending
            .clone()
            .into_iter()
            .flat_map(|value| values.operands(value)),
    );
    let mut is_needed = vec![false; values.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_needed[value.index()], true) {
            pending.extend(&passed[value.index()]);
            pending.extend(if is_held(value) {
                &[]
            } else {
                values.operands(value)
            });
        }
    }
    is_needed
}

/// How many registers a debugger is told about after their last use.
const REMEMBERED: usize = 256;

/// Which tracked registers to give up, from which place in the layout on, with the earliest last. Without
/// this, value tracking would carry each through all later blocks, in quadratic time.
pub(super) fn to_forget(
    function: &Function,
    layout: &[BlockId],
    tracked: impl Fn(ValueId) -> Option<VirtualRegister>,
) -> Vec<(usize, VirtualRegister)> {
    let mut last_uses = FxHashMap::default();
    for (number, block) in layout
        .iter()
        .map(|&block| &function.blocks[block])
        .enumerate()
    {
        let in_insts = block
            .insts
            .iter()
            .flat_map(|inst| inst.results().iter().chain(inst.uses(&function.values)));
        let passed = block.edges.iter().flat_map(|edge| &edge.args);
        let named = block
            .params
            .iter()
            .chain(in_insts)
            .chain(block.terminator.args())
            .chain(passed);
        last_uses.extend(
            named
                .filter_map(|&value| tracked(value))
                .map(|register| (register, number)),
        );
    }
    let mut registers: Vec<_> = last_uses.into_iter().collect();
    registers.sort_unstable_by_key(|&(register, last_use)| Reverse((last_use, register.local)));
    let older = registers.iter().skip(REMEMBERED);
    registers
        .iter()
        .zip(older)
        .map(|(&(_, last_use), &(register, _))| (last_use + 1, register))
        .collect()
}
