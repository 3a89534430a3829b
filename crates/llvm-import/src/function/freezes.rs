//! `freeze`, whose result must be the same at every use.
//!
//! Only an undefined value can differ from one use to the next. But later passes repeat comparisons
//! and remove phis, so whatever is computed from one can differ too. A `freeze` therefore takes no
//! code itself, and each undefined value that flows into it becomes zero.

use ir_core::{BlockId, Op, Recipe, SecondaryMap, ValueId, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Body;
use super::edges::EdgeRef;
use crate::Result;
use crate::types::Scalars;

/// Identifies a block's parameter.
#[derive(Clone, Copy)]
struct ParamRef {
    block: BlockId,
    index: usize,
}

fn zero_if_undefined(values: &mut Values, value: ValueId) -> ValueId {
    match values.recipe(value) {
        Recipe::Undefined => values.constant(values.ty(value), 0),
        _ => value,
    }
}

impl Body<'_, '_> {
    pub(super) fn freeze(&mut self) -> Result<Scalars> {
        let mut lanes = self.operand_parts()?;
        for lane in &mut lanes {
            *lane = zero_if_undefined(self.values_mut(), *lane);
        }
        self.frozen.extend(&lanes);
        Ok(lanes)
    }

    /// Follows each frozen value back through operations and phis, once all edges have their
    /// arguments, and replaces the undefined values that it finds.
    pub(super) fn resolve_freezes(&mut self) {
        let mut pending = std::mem::take(&mut self.frozen);
        if pending.is_empty() {
            return;
        }
        let blocks = &mut self.code.function.blocks;
        let values = &mut self.code.function.values;

        let mut params = FxHashMap::default();
        let mut incoming = SecondaryMap::<BlockId, Vec<EdgeRef>>::new();
        for (block, contents) in blocks.iter() {
            for (index, &param) in contents.params.iter().enumerate() {
                params.insert(param, ParamRef { block, index });
            }
            for (index, edge) in contents.edges.iter().enumerate() {
                incoming[edge.target].push(EdgeRef { from: block, index });
            }
        }

        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            let recipe = values.recipe(value);
            let mut defined = recipe.map_operands(|operand| zero_if_undefined(values, operand));
            if let Recipe::Op(Op::Shuffle, [first, _, indices]) = &mut defined {
                let count = 2 * u64::from(values.ty(*first).lane_count());
                let picked = values.as_lanes(*indices).unwrap_or_default();
                *indices = values.shuffle_indices(picked.into_iter().map(|index| index % count));
            }
            if defined != recipe {
                values.set_recipe(value, defined);
            }
            pending.extend(defined.operands());

            let Some(param) = params.get(&value) else {
                continue;
            };
            for edge in &incoming[param.block] {
                let args = &mut blocks[edge.from].edges[edge.index].args;
                // A plain jump to a landing pad lacks arguments, which the verifier reports.
                let Some(arg) = args.get_mut(param.index) else {
                    continue;
                };
                *arg = zero_if_undefined(values, *arg);
                pending.push(*arg);
            }
        }
    }
}
