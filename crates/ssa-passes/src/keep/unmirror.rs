//! Takes away the mirror of a variable that a debugger can find as well without one.
//!
//! That needs a variable which is assigned only once, where it is declared, so that nobody can want
//! to watch it. A user may still want its address, so it also has to be in a loop or an inlined
//! call, where the store costs most. It is then bound to its value instead:
//!
//! - A constant needs nothing more.
//! - If no call is made in its scope, a `keep` holds the value in a register until the scope ends.
//! - A parameter of an inlined call shares the mirror that already holds its argument.

use ir_core::graph::{Cfg, Dominators, Loops};
use ir_core::source::{Source, Tag};
use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::target::Target;
use ir_core::{
    Binding, BlockId, Bound, Instance, Recipe, SecondaryMap, Slot, SlotId, SlotRole, ValueId,
};
use rustc_hash::FxHashMap;

use super::can_keep_in_registers;
use super::scopes::ScopeExtents;
use crate::point::Point;
use crate::tagged_unions::TaggedUnions;

/// A scope's variables take at most this many registers.
const MAX_KEPT_PER_SCOPE: usize = 6;

/// What the function does with one mirror.
#[derive(Clone, Copy, Default)]
struct MirrorUses {
    store: Option<(Point, ValueId)>,
    binding: Option<(Point, Binding)>,
    /// It is stored or bound more than once or in part, or something holds its address.
    is_needed: bool,
}

/// A variable whose mirror holds all of it, and is written once.
#[derive(Clone, Copy)]
struct Candidate {
    slot: SlotId,
    value: ValueId,
    store: Point,
    binding: Binding,
    bound_at: Point,
    is_inlined_parameter: bool,
}

/// The changes to make to one block, by the indices that its instructions have now.
#[derive(Clone, Default)]
struct Edits {
    /// An instruction and what takes its place, if anything does.
    replaced: Vec<(usize, Option<Inst>)>,
    /// An instruction and a value to `keep` just before it.
    keeps: Vec<(usize, ValueId)>,
}

pub fn remove_needless_mirrors(function: &mut Function, source: &Source, target: &Target) {
    let is_mirror = |slot: &Slot| slot.role == SlotRole::Mirror;
    if !function.frame.slots.values().any(is_mirror) {
        return;
    }
    let cfg = function.cfg();
    let mut candidates = find_candidates(function, &cfg, source);
    let mut tagged_unions = TaggedUnions::new(source);
    candidates.retain(|it| !tagged_unions.is_in(it.binding.variable.entity));
    if candidates.is_empty() {
        return;
    }
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let scope_of = |candidate: &Candidate| source.enclosing(candidate.binding.variable);
    let extents = ScopeExtents::new(function, &cfg, source);

    let mut edits = SecondaryMap::<BlockId, Edits>::new();
    let mut kept_counts = FxHashMap::<Instance, usize>::default();
    // For each value, the latest candidate that keeps its mirror.
    let mut still_mirrored = FxHashMap::<ValueId, Candidate>::default();
    for candidate in candidates {
        let Some(scope) = scope_of(&candidate) else {
            continue;
        };
        let kept_count = kept_counts.entry(scope).or_default();
        let value = candidate.value;
        let is_inlined = candidate.binding.variable.inlined_at.is_some();
        let is_in_loop = loops.innermost(candidate.store.block).is_some();
        if !is_inlined && !is_in_loop {
            still_mirrored.insert(value, candidate);
            continue;
        }
        let bound = if function.values.recipe(value).is_constant() {
            Bound::Value(value)
        } else if let Some(&earlier) = still_mirrored.get(&value)
            && can_share(earlier, candidate, &dominators)
        {
            earlier.binding.to
        } else if can_keep_in_registers(target)
            && let Some(ends) = extents.ends_if_free_of_calls(scope)
            && *kept_count < MAX_KEPT_PER_SCOPE
        {
            *kept_count += 1;
            for end in ends
                .iter()
                .filter(|&&end| candidate.store.dominates(end, &dominators))
            {
                edits[end.block].keeps.push((end.index, value));
            }
            Bound::Value(value)
        } else {
            still_mirrored.insert(value, candidate);
            continue;
        };
        rebind(candidate, bound, &mut edits);
        // Nothing names the slot now. It stays so that the others keep their numbers.
        function.frame.slots[candidate.slot].size = 0;
    }
    for (block, edits) in edits.iter_mut() {
        apply(&mut function.blocks[block].insts, std::mem::take(edits));
    }
}

/// The candidates, in reverse postorder of their stores.
fn find_candidates(function: &Function, cfg: &Cfg, source: &Source) -> Vec<Candidate> {
    let uses = mirror_uses(function, cfg);
    let mut binding_counts = FxHashMap::<Instance, usize>::default();
    for (_, binding) in function.bindings() {
        let is_in_memory = matches!(binding.to, Bound::Memory(_));
        *binding_counts.entry(binding.variable).or_default() += usize::from(is_in_memory);
    }
    let mut candidates = Vec::new();
    for (slot, uses) in uses.iter() {
        let (Some((store, value)), Some((bound_at, binding))) = (uses.store, uses.binding) else {
            continue;
        };
        let bits = u64::from(function.values.ty(value).bits());
        let is_whole = bits == 8 * function.frame.slots[slot].size
            && binding.fragment.is_none()
            && source.size_in_bits(binding.variable.entity) == Some(bits);
        let is_only_binding = binding_counts[&binding.variable] == 1;
        if !uses.is_needed
            && is_whole
            && is_only_binding
            && is_stored_when_bound(function, store, bound_at)
        {
            let variable = binding.variable;
            let is_parameter = source.entities[variable.entity].tag == Tag::Parameter;
            let is_inlined_parameter = is_parameter && variable.inlined_at.is_some();
            candidates.push(Candidate {
                slot,
                value,
                store,
                binding,
                bound_at,
                is_inlined_parameter,
            });
        }
    }
    candidates.sort_by_key(|it| (cfg.rank(it.store.block), it.store.index));
    candidates
}

fn mirror_uses(function: &Function, cfg: &Cfg) -> SecondaryMap<SlotId, MirrorUses> {
    let values = &function.values;
    let mirror_at = |address| match values.recipe(address) {
        Recipe::Slot(slot, offset) if function.frame.slots[slot].role == SlotRole::Mirror => {
            Some((slot, offset))
        }
        _ => None,
    };
    let mut uses = SecondaryMap::<SlotId, MirrorUses>::new();
    let mut other_mentions = Vec::new();
    for &block in cfg.reverse_postorder() {
        for (index, inst) in function.blocks[block].insts.iter().enumerate() {
            let point = Point { block, index };
            match (&inst.opcode, inst.args()) {
                (Opcode::Store(_), &[value, address])
                    if let Some((slot, offset)) = mirror_at(address) =>
                {
                    let uses = &mut uses[slot];
                    uses.is_needed |= offset != 0 || uses.store.is_some();
                    uses.store = Some((point, value));
                    other_mentions.push(value);
                }
                (&Opcode::Bind(binding), _) => match binding.to {
                    Bound::Memory(address) if let Some((slot, 0)) = mirror_at(address) => {
                        let uses = &mut uses[slot];
                        uses.is_needed |= uses.binding.is_some();
                        uses.binding = Some((point, binding));
                    }
                    other => other_mentions.extend(other.value()),
                },
                _ => {}
            }
        }
    }
    let mut is_seen = SecondaryMap::<ValueId, bool>::new();
    while let Some(value) = other_mentions.pop() {
        if let Some((slot, _)) = mirror_at(value) {
            uses[slot].is_needed = true;
        } else if !is_seen[value] {
            is_seen[value] = true;
            other_mentions.extend(values.operands(value));
        }
    }
    uses
}

/// Whether a store runs whenever its binding does, and before the next statement begins.
fn is_stored_when_bound(function: &Function, store: Point, binding: Point) -> bool {
    if store.block != binding.block {
        return false;
    }
    // The range is empty if the store comes first, and then the variable is never shown unset.
    let insts = &function.blocks[store.block].insts;
    let between = insts.get(binding.index..store.index).unwrap_or_default();
    !between.iter().any(Inst::is_statement)
}

/// Whether an earlier mirror holds the same value for all of a later variable's life.
fn can_share(earlier: Candidate, later: Candidate, dominators: &Dominators) -> bool {
    later.is_inlined_parameter && earlier.store.dominates(later.store, dominators)
}

/// Drops a candidate's store, and binds it anew where both the store and its binding have run.
fn rebind(candidate: Candidate, to: Bound, edits: &mut SecondaryMap<BlockId, Edits>) {
    let binding = Binding {
        to,
        ..candidate.binding
    };
    let bind = Inst::new(Opcode::Bind(binding), &[], &[], None);
    let indices = [candidate.store.index, candidate.bound_at.index];
    let replaced = &mut edits[candidate.store.block].replaced;
    replaced.push((indices[0].min(indices[1]), None));
    replaced.push((indices[0].max(indices[1]), Some(bind)));
}

fn apply(insts: &mut Vec<Inst>, mut edits: Edits) {
    if edits.replaced.is_empty() && edits.keeps.is_empty() {
        return;
    }
    let mut edited: Vec<Option<Inst>> = insts.drain(..).map(Some).collect();
    for (index, replacement) in edits.replaced {
        edited[index] = replacement;
    }
    edits.keeps.sort_by_key(|&(index, _)| index);
    let mut keeps = edits.keeps.into_iter().peekable();
    for (index, inst) in edited.into_iter().chain([None]).enumerate() {
        while let Some((_, value)) = keeps.next_if(|&(before, _)| before == index) {
            insts.push(Inst::new(Opcode::Keep, &[], &[value], None));
        }
        insts.extend(inst);
    }
}
