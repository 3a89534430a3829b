//! Where a debugger can stop within each scope.

use ir_core::Instance;
use ir_core::graph::Cfg;
use ir_core::source::{PositionId, Source};
use ir_core::ssa::{Function, Inst, Intrinsic, Opcode};
use rustc_hash::FxHashMap;

use crate::point::Point;

/// A value is kept through at most this many blocks.
const MAX_BLOCKS: usize = 8;

/// For each scope, the point before its last instruction in each block. That is `None` once the
/// scope is known to make a call or to be too large.
pub(super) struct ScopeExtents(FxHashMap<Instance, Option<Vec<Point>>>);

impl ScopeExtents {
    pub(super) fn new(function: &Function, cfg: &Cfg, source: &Source) -> Self {
        let mut extents = Self(FxHashMap::default());
        for &id in cfg.reverse_postorder() {
            let block = &function.blocks[id];
            let point = |index| Point { block: id, index };
            extents.add(
                block.terminator_position,
                point(block.insts.len()),
                false,
                source,
            );
            // Backwards, only the first instruction of each run in a scope says anything new.
            let mut latest_scope = None;
            for (index, inst) in block.insts.iter().enumerate().rev() {
                let Some(position) = inst.position else {
                    continue;
                };
                let scope = Some(source.positions[position].scope_instance());
                if scope != latest_scope || may_call(inst) {
                    extents.add(Some(position), point(index), may_call(inst), source);
                    latest_scope = scope;
                }
            }
        }
        extents
    }

    fn add(&mut self, position: Option<PositionId>, point: Point, is_call: bool, source: &Source) {
        let innermost = position.map(|position| source.positions[position].scope_instance());
        for scope in std::iter::successors(innermost, |&scope| source.enclosing(scope)) {
            // Whatever is known of a scope is known of those around it, so the walk can stop early.
            let extent = self.0.entry(scope).or_insert(Some(Vec::new()));
            let Some(ends) = extent else { return };
            if ends.last().is_none_or(|last| last.block != point.block) {
                ends.push(point);
            } else if !is_call {
                return;
            }
            if is_call || ends.len() > MAX_BLOCKS {
                *extent = None;
            }
        }
    }

    /// The last stop of a scope in each of its blocks, if it is small and makes no call.
    pub(super) fn ends_if_free_of_calls(&self, scope: Instance) -> Option<&[Point]> {
        self.0.get(&scope).map_or(Some(&[]), Option::as_deref)
    }
}

fn may_call(inst: &Inst) -> bool {
    match inst.opcode {
        Opcode::Intrinsic(intrinsic) => intrinsic != Intrinsic::Statement,
        Opcode::Call(_) | Opcode::Assembly(_) => true,
        _ => false,
    }
}
