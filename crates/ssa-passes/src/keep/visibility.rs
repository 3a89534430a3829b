//! At which instructions a debugger would show each variable: those whose position is in the
//! variable's scope.

use std::collections::BTreeMap;

use ir_core::graph::{Assignment, Cfg, Lists};
use ir_core::source::{PositionId, Source};
use ir_core::ssa::{Block, Function, Inst, Opcode, TailCall};
use ir_core::{Binding, BlockId, Bound, EntityRef, Fragment, Instance, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PartId(u32);
cranelift_entity::entity_impl!(PartId);

/// A variable, or a fragment of one, as its bindings name it.
pub(super) struct Part {
    scope: Instance,
    pub(super) bits: Option<u64>,
}

/// A binding within a block.
#[derive(Clone, Copy)]
struct BindingSite {
    part: PartId,
    to: Bound,
    index: usize,
}

/// An instruction or terminator at which a debugger can stop.
#[derive(Clone, Copy)]
struct Stop {
    index: usize,
    /// The index that a value has to last until. For a call that is the next instruction, because
    /// the caller's variables are shown for as long as the call runs.
    until: usize,
}

/// The point of a block after which one binding of a part is no longer shown.
pub(super) struct BindingEnd {
    pub(super) part: PartId,
    /// `None` for the binding that the part has on entry to the block.
    pub(super) bound: Option<Bound>,
    /// The index of the instruction that its value has to last until.
    pub(super) until: usize,
}

#[derive(Default)]
pub(super) struct Visibility {
    pub(super) parts: PrimaryMap<PartId, Part>,
    part_ids: FxHashMap<(Instance, Option<Fragment>), PartId>,
    parts_by_scope: FxHashMap<Instance, Vec<PartId>>,
    /// Each block's bindings, sorted by part and then by index.
    bindings: Vec<Vec<BindingSite>>,
    /// Each block's stops, listed under every scope with variables that they are in.
    stops: SecondaryMap<BlockId, BTreeMap<Instance, Vec<Stop>>>,
}

impl Visibility {
    pub(super) fn new(function: &Function, cfg: &Cfg, source: &Source) -> Self {
        let mut visibility = Self {
            bindings: vec![Vec::new(); function.blocks.len()],
            ..Self::default()
        };
        for &id in cfg.reverse_postorder() {
            visibility.bindings[id.index()] =
                visibility.find_bindings(&function.blocks[id], source);
        }
        for (id, block) in &function.blocks {
            visibility.stops[id] = visibility.find_stops(block, source);
        }
        visibility
    }

    fn find_bindings(&mut self, block: &Block, source: &Source) -> Vec<BindingSite> {
        let mut sites = Vec::new();
        for (index, inst) in block.insts.iter().enumerate() {
            if let Opcode::Bind(binding) = inst.opcode
                && let Some(part) = self.part_of(binding, source)
            {
                let to = binding.to;
                sites.push(BindingSite { part, to, index });
            }
        }
        sites.sort_by_key(|site| site.part);
        sites
    }

    /// The part that a binding speaks of, or `None` if its variable is in no scope.
    fn part_of(&mut self, binding: Binding, source: &Source) -> Option<PartId> {
        let scope = source.enclosing(binding.variable)?;
        let key = (binding.variable, binding.fragment);
        if let Some(&part) = self.part_ids.get(&key) {
            return Some(part);
        }
        let bits = match binding.fragment {
            Some(fragment) => Some(fragment.bits.into()),
            None => source.size_in_bits(binding.variable.entity),
        };
        let part = self.parts.push(Part { scope, bits });
        self.part_ids.insert(key, part);
        self.parts_by_scope.entry(scope).or_default().push(part);
        Some(part)
    }

    fn find_stops(&self, block: &Block, source: &Source) -> BTreeMap<Instance, Vec<Stop>> {
        let end = block.insts.len();
        // Nothing may follow a call that has to leave the function.
        let limit = block.insts.iter().position(is_required_tail_call);
        let limit = limit.unwrap_or(end);

        let mut stops: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut add = |position: Option<PositionId>, index: usize, until: usize| {
            let until = until.min(limit);
            let innermost = position.map(|position| source.positions[position].scope_instance());
            for scope in std::iter::successors(innermost, |&scope| source.enclosing(scope)) {
                if self.parts_by_scope.contains_key(&scope) {
                    stops.entry(scope).or_default().push(Stop { index, until });
                }
            }
        };
        for (index, inst) in block.insts.iter().enumerate() {
            match inst.opcode {
                Opcode::Bind(_) | Opcode::Label(_) => {}
                Opcode::Call(_) | Opcode::Intrinsic(_) => add(inst.position, index, index + 1),
                _ => add(inst.position, index, index),
            }
        }
        add(block.terminator_position, end, end);
        stops
    }

    /// Each block's bindings, as assignments to their parts.
    pub(super) fn assignments(&self) -> Lists<Assignment<Bound>> {
        let as_assignment = |site: &BindingSite| Assignment {
            key: site.part.index(),
            value: site.to.known(),
        };
        let blocks = self.bindings.iter();
        blocks
            .map(|sites| sites.iter().map(as_assignment))
            .collect()
    }

    fn sites(&self, block: BlockId, part: PartId) -> &[BindingSite] {
        let sites = &self.bindings[block.index()];
        let start = sites.partition_point(|site| site.part < part);
        let end = sites.partition_point(|site| site.part <= part);
        &sites[start..end]
    }

    /// Whether the block shows the value that the part comes in with.
    pub(super) fn is_visible_on_entry(&self, block: BlockId, part: PartId) -> bool {
        let Some(stops) = self.stops[block].get(&self.parts[part].scope) else {
            return false;
        };
        let first_binding = self.sites(block, part).first();
        first_binding.is_none_or(|site| stops[0].index < site.index)
    }

    /// Where each binding that the block shows is shown for the last time. A part's last binding
    /// is left out if it `is_passed_on` to the successors.
    pub(super) fn binding_ends(
        &self,
        block: BlockId,
        is_passed_on: impl Fn(PartId) -> bool,
    ) -> Vec<BindingEnd> {
        let mut ends = Vec::new();
        for (scope, stops) in &self.stops[block] {
            for &part in &self.parts_by_scope[scope] {
                let mut bound = None;
                let mut remaining = &stops[..];
                for site in self.sites(block, part) {
                    let passed = remaining.partition_point(|stop| stop.index < site.index);
                    if let Some(&Stop { until, .. }) = remaining[..passed].last() {
                        ends.push(BindingEnd { part, bound, until });
                    }
                    bound = Some(site.to);
                    remaining = &remaining[passed..];
                }
                if let Some(&Stop { until, .. }) = remaining.last()
                    && !is_passed_on(part)
                {
                    ends.push(BindingEnd { part, bound, until });
                }
            }
        }
        ends
    }
}

fn is_required_tail_call(inst: &Inst) -> bool {
    matches!(&inst.opcode, Opcode::Call(call) if call.tail == TailCall::Required)
}
