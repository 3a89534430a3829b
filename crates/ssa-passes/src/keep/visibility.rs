//! At which instructions a debugger would show each variable.

use std::collections::BTreeMap;

use ir_core::graph::Cfg;
use ir_core::source::Source;
use ir_core::ssa::{Function, Opcode, TailCall};
use ir_core::{BlockId, Bound, EntityRef, Instance};
use rustc_hash::FxHashMap;

/// A variable, or a fragment of one, as its bindings name it.
pub(super) struct Part {
    scope: Instance,
    pub(super) bits: Option<u64>,
}

pub(super) struct Site {
    pub(super) part: usize,
    pub(super) to: Bound,
    index: usize,
}

/// An instruction or exit that is in some scope.
#[derive(Clone, Copy)]
struct Sighting {
    index: usize,
    /// Where a value has to last until. The caller's variables are shown for as long as a call runs.
    until: usize,
}

pub(super) struct Visibility {
    pub(super) parts: Vec<Part>,
    /// For each block, sorted by part and then by index.
    pub(super) bindings: Vec<Vec<Site>>,
    parts_by_scope: FxHashMap<Instance, Vec<usize>>,
    /// For each block, the scopes with variables that it has code of.
    sightings: Vec<BTreeMap<Instance, Vec<Sighting>>>,
}

impl Visibility {
    pub(super) fn new(function: &Function, cfg: &Cfg, source: &Source) -> Self {
        let (mut parts, mut numbers) = (Vec::new(), FxHashMap::default());
        let mut parts_by_scope: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let mut bindings: Vec<Vec<_>> = function.blocks.values().map(|_| Vec::new()).collect();
        for &block in cfg.reverse_postorder() {
            for (index, inst) in function.blocks[block].insts.iter().enumerate() {
                let Opcode::Bind(binding) = inst.opcode else {
                    continue;
                };
                let Some(scope) = source.enclosing(binding.variable) else {
                    continue;
                };
                let part = *numbers
                    .entry((binding.variable, binding.fragment))
                    .or_insert_with(|| {
                        let bits = binding.fragment.map(|fragment| fragment.bits.into());
                        parts_by_scope.entry(scope).or_default().push(parts.len());
                        parts.push(Part {
                            scope,
                            bits: bits.or(source.size_in_bits(binding.variable.entity)),
                        });
                        parts.len() - 1
                    });
                bindings[block.index()].push(Site {
                    part,
                    to: binding.to,
                    index,
                });
            }
            bindings[block.index()].sort_by_key(|site| site.part);
        }
        let sightings = function.blocks.values().map(|block| {
            let code = block.insts.iter().enumerate().filter(|(_, inst)| !inst.is_debug()).map(|(index, inst)| {
                let is_call = matches!(inst.opcode, Opcode::Call(_) | Opcode::Intrinsic(_));
                (inst.position, Sighting { index, until: index + usize::from(is_call) })
            });
            let exit = (block.terminator_position, Sighting { index: block.insts.len(), until: block.insts.len() });
            // Nothing may follow a call that has to leave the function.
            let is_last = |inst: &ir_core::ssa::Inst| matches!(&inst.opcode, Opcode::Call(call) if call.tail == TailCall::Required);
            let limit = block.insts.iter().position(is_last).unwrap_or(block.insts.len());
            let mut scopes: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (position, sighting) in code.chain([exit]) {
                let innermost = position.map(|position| source.positions[position].scope_instance());
                let around = std::iter::successors(innermost, |&scope| source.enclosing(scope));
                for scope in around.filter(|scope| parts_by_scope.contains_key(scope)) {
                    scopes.entry(scope).or_default().push(Sighting { until: sighting.until.min(limit), ..sighting });
                }
            }
            scopes
        });
        let sightings = sightings.collect();
        Self {
            parts,
            bindings,
            parts_by_scope,
            sightings,
        }
    }

    fn sites(&self, block: BlockId, part: usize) -> &[Site] {
        let sites = &self.bindings[block.index()];
        &sites[sites.partition_point(|site| site.part < part)
            ..sites.partition_point(|site| site.part <= part)]
    }

    /// Whether the block shows the value that the part comes in with.
    pub(super) fn is_seen_on_entry(&self, block: BlockId, part: usize) -> bool {
        let first_binding = self
            .sites(block, part)
            .first()
            .map_or(usize::MAX, |site| site.index);
        self.sightings[block.index()]
            .get(&self.parts[part].scope)
            .is_some_and(|seen| seen[0].index < first_binding)
    }

    /// For each binding that the block shows: the part, the binding unless it comes from before the block, and
    /// the index of the instruction that it has to last until.
    pub(super) fn last_sightings(
        &self,
        block: BlockId,
        is_passed_on: impl Fn(usize) -> bool,
    ) -> Vec<(usize, Option<Bound>, usize)> {
        let mut found = Vec::new();
        for (scope, seen) in &self.sightings[block.index()] {
            for &part in &self.parts_by_scope[scope] {
                let (mut bound, mut rest) = (None, &seen[..]);
                for site in self.sites(block, part) {
                    let (before, after) =
                        rest.split_at(rest.partition_point(|sighting| sighting.index < site.index));
                    found.extend(before.last().map(|last| (part, bound, last.until)));
                    (bound, rest) = (Some(site.to), after);
                }
                found.extend(
                    rest.last()
                        .filter(|_| !is_passed_on(part))
                        .map(|last| (part, bound, last.until)),
                );
            }
        }
        found
    }
}
