//! Merges a load or a store with the instruction that moves its value into or out of a lane.
//!
//! Invariant: the access stays where it is, with its position. Only the lane's instruction moves,
//! which is pure. So no access passes another, and a trap is reported on the line of the access.

use ir_core::ValueId;
use ir_core::native::Native;
use ir_core::native::wasm32::*;
use rustc_hash::FxHashMap;
use wasm_encoder::Instruction::{self, *};

use super::code::{Action, Code, Node, Simd};
use super::stackify::{UseCounts, count_uses};

/// Unused nodes must have been removed, so that their operands do not count as used.
pub(super) fn merge(code: &mut Code) {
    let use_counts = count_uses(code);
    for nodes in code.blocks.values_mut() {
        let mut merger = Merger {
            nodes,
            use_counts: &use_counts,
            definitions: FxHashMap::default(),
        };
        merger.merge_all();
    }
}

struct Merger<'a> {
    /// The nodes of one block. One that has been merged into another loses its result.
    nodes: &'a mut Vec<Node>,
    use_counts: &'a UseCounts,
    /// The index of the node that defines each value, among the nodes seen so far.
    definitions: FxHashMap<ValueId, usize>,
}

impl Merger<'_> {
    fn merge_all(&mut self) {
        for index in 0..self.nodes.len() {
            let merged = self
                .merge_into_load(index)
                .or_else(|| self.merge_into_store(index));
            let index = merged.unwrap_or(index);
            if let Some(result) = self.nodes[index].result {
                self.definitions.insert(result, index);
            }
        }
        self.nodes
            .retain(|node| !node.is_pure() || node.result.is_some());
    }

    /// The index of the node that defines a value, if it is in this block and has only one user.
    fn used_once(&self, value: ValueId) -> Option<usize> {
        let index = *self.definitions.get(&value)?;
        (self.use_counts[value] == 1).then_some(index)
    }

    /// Merges a node into the load of its last operand, and returns the index of that.
    fn merge_into_load(&mut self, user: usize) -> Option<usize> {
        let Action::Simd(simd) = &self.nodes[user].action else {
            return None;
        };
        let operands = self.nodes[user].operands.clone();
        let (&loaded, others) = operands.split_last()?;
        let load = self.used_once(loaded)?;
        let Action::Pure(instruction) = &self.nodes[load].action else {
            return None;
        };
        let is_defined_later = |value| self.definitions.get(value).is_some_and(|&at| at > load);
        if others.iter().any(is_defined_later) {
            return None;
        }
        self.nodes[load].action = Action::Pure(merged_load(instruction, simd)?);
        self.nodes[load].operands.extend_from_slice(others);
        self.nodes[load].result = self.nodes[user].result.take();
        Some(load)
    }

    /// Merges into a store the extraction of its value, and returns the index of the store.
    fn merge_into_store(&mut self, store: usize) -> Option<usize> {
        let Action::Store(instruction) = &self.nodes[store].action else {
            return None;
        };
        let &[_, stored] = &self.nodes[store].operands[..] else {
            return None;
        };
        let extraction = self.used_once(stored)?;
        let Action::Simd(simd) = &self.nodes[extraction].action else {
            return None;
        };
        self.nodes[store].action = Action::Store(merged_store(instruction, simd)?);
        self.nodes[store].operands[1] = self.nodes[extraction].operands[0];
        self.nodes[extraction].result = None;
        Some(store)
    }
}

/// The one instruction that does a load and then `simd`.
fn merged_load(load: &Instruction, simd: &Simd) -> Option<Instruction<'static>> {
    let lane = simd.lanes.first().copied().unwrap_or(0);
    let is = |native: &Native| simd.native == native;
    Some(match *load {
        I32Load8U(memarg) if is(I8X16_SPLAT) => V128Load8Splat(memarg),
        I32Load16U(memarg) if is(I16X8_SPLAT) => V128Load16Splat(memarg),
        I32Load(memarg) if is(I32X4_SPLAT) => V128Load32Splat(memarg),
        I64Load(memarg) if is(I64X2_SPLAT) => V128Load64Splat(memarg),
        F32Load(memarg) if is(F32X4_SPLAT) => V128Load32Splat(memarg),
        F64Load(memarg) if is(F64X2_SPLAT) => V128Load64Splat(memarg),

        I32Load8U(memarg) if is(I8X16_REPLACE_LANE) => V128Load8Lane { memarg, lane },
        I32Load16U(memarg) if is(I16X8_REPLACE_LANE) => V128Load16Lane { memarg, lane },
        I32Load(memarg) if is(I32X4_REPLACE_LANE) => V128Load32Lane { memarg, lane },
        I64Load(memarg) if is(I64X2_REPLACE_LANE) => V128Load64Lane { memarg, lane },
        F32Load(memarg) if is(F32X4_REPLACE_LANE) => V128Load32Lane { memarg, lane },
        F64Load(memarg) if is(F64X2_REPLACE_LANE) => V128Load64Lane { memarg, lane },

        V128Load64Splat(memarg) if is(I16X8_EXTEND_LOW_I8X16_S) => V128Load8x8S(memarg),
        V128Load64Splat(memarg) if is(I16X8_EXTEND_LOW_I8X16_U) => V128Load8x8U(memarg),
        V128Load64Splat(memarg) if is(I32X4_EXTEND_LOW_I16X8_S) => V128Load16x4S(memarg),
        V128Load64Splat(memarg) if is(I32X4_EXTEND_LOW_I16X8_U) => V128Load16x4U(memarg),
        V128Load64Splat(memarg) if is(I64X2_EXTEND_LOW_I32X4_S) => V128Load32x2S(memarg),
        V128Load64Splat(memarg) if is(I64X2_EXTEND_LOW_I32X4_U) => V128Load32x2U(memarg),
        _ => return None,
    })
}

/// The one instruction that does `simd` and then a store.
fn merged_store(store: &Instruction, simd: &Simd) -> Option<Instruction<'static>> {
    let lane = *simd.lanes.first()?;
    let is = |native: &Native| simd.native == native;
    Some(match *store {
        I32Store8(memarg) if is(I8X16_EXTRACT_LANE_U) => V128Store8Lane { memarg, lane },
        I32Store16(memarg) if is(I16X8_EXTRACT_LANE_U) => V128Store16Lane { memarg, lane },
        I32Store(memarg) if is(I32X4_EXTRACT_LANE) => V128Store32Lane { memarg, lane },
        I64Store(memarg) if is(I64X2_EXTRACT_LANE) => V128Store64Lane { memarg, lane },
        F32Store(memarg) if is(F32X4_EXTRACT_LANE) => V128Store32Lane { memarg, lane },
        F64Store(memarg) if is(F64X2_EXTRACT_LANE) => V128Store64Lane { memarg, lane },
        _ => return None,
    })
}
