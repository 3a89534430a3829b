//! Limits what value tracking is told about the virtual registers.
//!
//! Most registers are never overwritten, so value tracking would carry each through all later
//! blocks, in quadratic time. It is therefore told only about the values that a debugger may need,
//! and is told to forget all but the most recently used.
//!
//! Invariant: none of this changes an instruction.

use std::cmp::Reverse;

use ir_core::graph::Lists;
use ir_core::ssa::{Function, Opcode};
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{BlockId, EntityRef, ValueId};
use rustc_hash::FxHashMap;

use crate::legalise::edit::{all_insts, edge_args, mentioned_values};

/// How many registers still serve as locations after their last use.
const REMEMBERED_REGISTERS: usize = 256;

/// For each value, whether some variable may have to be found from it.
///
/// This is a search from the bound values, which visits each value once. It goes from a parameter
/// to the arguments passed to it, and from a value without a register to its recipe's operands.
pub(super) fn tracked_values(function: &Function, has_own_register: &[bool]) -> Vec<bool> {
    let values = &function.values;
    let mut pending = Vec::new();
    for inst in all_insts(function) {
        if let Opcode::Bind(binding) = inst.opcode
            && let Some(bound) = binding.to.value()
        {
            let bound = values.resolve(bound);
            pending.push(bound);
            // A variable may be bound to a value before that is computed.
            pending.extend(values.operands(bound));
        }
    }
    let incoming = incoming_args(function);
    let mut is_tracked = vec![false; values.len()];
    while let Some(value) = pending.pop() {
        if is_tracked[value.index()] {
            continue;
        }
        is_tracked[value.index()] = true;
        pending.extend(&incoming[value.index()]);
        if !has_own_register[value.index()] {
            pending.extend(values.operands(value));
        }
    }
    // A value is kept so that some variable can be computed from it.
    for inst in all_insts(function) {
        if let Opcode::Keep = inst.opcode {
            is_tracked[inst.args()[0].index()] = true;
        }
    }
    is_tracked
}

/// Lists under each block parameter the arguments that are passed to it.
fn incoming_args(function: &Function) -> Lists<ValueId> {
    let mut pairs = Vec::new();
    for edge in function.blocks.values().flat_map(|block| &block.edges) {
        for (param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
            pairs.push((param.index(), arg));
        }
    }
    Lists::grouped(function.values.len(), pairs.into_iter())
}

/// A register that stops serving as a location.
pub(super) struct Expiry {
    /// The index in the layout of the block from which on it does not.
    pub(super) from_block: usize,
    pub(super) register: VirtualRegister,
}

/// Decides when tracked registers expire, with the earliest last. One expires once
/// [`REMEMBERED_REGISTERS`] others have had their last use after its own.
pub(super) fn expiries(
    function: &Function,
    layout: &[BlockId],
    tracked_register: impl Fn(ValueId) -> Option<VirtualRegister>,
) -> Vec<Expiry> {
    let mut last_uses = FxHashMap::default();
    for (index, &id) in layout.iter().enumerate() {
        let block = &function.blocks[id];
        let mut record = |value| {
            if let Some(register) = tracked_register(value) {
                last_uses.insert(register, index);
            }
        };
        for inst in &block.insts {
            mentioned_values(inst, &function.values).for_each(&mut record);
        }
        for &value in block.params.iter().chain(block.terminator.args()) {
            record(value);
        }
        edge_args(block).for_each(record);
    }
    let mut latest_first: Vec<_> = last_uses.into_iter().collect();
    latest_first.sort_unstable_by_key(|&(register, last_use)| Reverse((last_use, register.local)));

    let older = latest_first.iter().skip(REMEMBERED_REGISTERS);
    let mut expiries = Vec::new();
    for (&(_, later_last_use), &(register, _)) in latest_first.iter().zip(older) {
        let from_block = later_last_use + 1;
        expiries.push(Expiry {
            from_block,
            register,
        });
    }
    expiries
}
