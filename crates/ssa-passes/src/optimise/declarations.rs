//! Shows a variable only once its declaration has run, initialiser included. Until then its slot
//! holds leftovers.
//!
//! A variable that lives in a slot is bound at the function's start, and again at its declaration.
//! This drops the first binding, moves the second past the initialiser, and repeats that wherever a
//! jump can pass it by.

use ir_core::graph::{Cfg, Dominators, Lists};
use ir_core::source::{Attr, Position, Source};
use ir_core::ssa::{Block, Function, Inst, Opcode};
use ir_core::{Binding, BlockId, Bound, EntityRef, Instance, Recipe, SecondaryMap, SlotId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::point::Point;

/// A variable is bound again at no more than this many joins. A long chain of destructors would
/// otherwise bind each of its variables in each of its blocks.
const MAX_BYPASSING_JOINS: usize = 32;

pub(super) fn hide_until_declared(function: &mut Function, source: &Source) {
    let declarations = find_declarations(function);
    if declarations.is_empty() {
        return;
    }
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let frontiers = dominators.frontiers(&cfg);
    let first_uses = first_uses(function, &cfg, &dominators);

    // The bindings to add to each block, with the index of the instruction that they go before.
    let mut added = SecondaryMap::<BlockId, Vec<(usize, Binding)>>::new();
    for &(declared_at, binding) in &declarations {
        let initialised_at = after_initialiser(function, binding, &first_uses, source);
        let point = initialised_at.unwrap_or(declared_at);
        added[point.block].push((point.index, binding));
        for join in bypassing_joins(function, point.block, binding.variable, &frontiers, source) {
            added[join].push((0, binding));
        }
    }
    let moved: FxHashSet<Binding> = declarations.iter().map(|&(_, binding)| binding).collect();
    for (id, block) in &mut function.blocks {
        rebind(block, &moved, std::mem::take(&mut added[id]));
    }
}

/// Removes the `moved` bindings from a block, and inserts the `added` ones.
fn rebind(block: &mut Block, moved: &FxHashSet<Binding>, mut added: Vec<(usize, Binding)>) {
    let is_moved =
        |inst: &Inst| matches!(inst.opcode, Opcode::Bind(binding) if moved.contains(&binding));
    if added.is_empty() {
        block.insts.retain(|inst| !is_moved(inst));
        return;
    }
    added.sort_by_key(|&(index, _)| index);
    let mut added = added.into_iter().peekable();
    let bind = |(_, binding)| Inst::new(Opcode::Bind(binding), &[], &[], None);
    for (index, inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
        while let Some(next) = added.next_if(|&(before, _)| before == index) {
            block.insts.push(bind(next));
        }
        if !is_moved(&inst) {
            block.insts.push(inst);
        }
    }
    block.insts.extend(added.map(bind));
}

/// The second binding of each variable that has just two equal ones, the first in the entry block.
fn find_declarations(function: &Function) -> Vec<(Point, Binding)> {
    let mut counts = FxHashMap::<Instance, usize>::default();
    let mut in_entry = FxHashSet::default();
    let mut declarations = Vec::new();
    for (block, code) in &function.blocks {
        for (index, inst) in code.insts.iter().enumerate() {
            let Opcode::Bind(binding) = inst.opcode else {
                continue;
            };
            *counts.entry(binding.variable).or_default() += 1;
            if in_entry.contains(&binding) {
                declarations.push((Point { block, index }, binding));
            } else if block == BlockId::ENTRY && matches!(binding.to, Bound::Memory(_)) {
                in_entry.insert(binding);
            }
        }
    }
    declarations.retain(|(_, binding)| counts[&binding.variable] == 2);
    declarations
}

/// The first instruction that uses a slot's address.
#[derive(Clone, Copy)]
struct FirstUse {
    point: Point,
    dominates_others: bool,
}

fn first_uses(
    function: &Function,
    cfg: &Cfg,
    dominators: &Dominators,
) -> SecondaryMap<SlotId, Option<FirstUse>> {
    let mut first_uses = SecondaryMap::<SlotId, Option<FirstUse>>::new();
    for &block in cfg.reverse_postorder() {
        let mut note = |value, index| {
            let Recipe::Slot(slot, _) = function.values.recipe(value) else {
                return;
            };
            let point = Point { block, index };
            let first = first_uses[slot].get_or_insert(FirstUse {
                point,
                dominates_others: true,
            });
            first.dominates_others &= dominators.dominates(first.point.block, block);
        };
        let code = &function.blocks[block];
        for (index, inst) in code.insts.iter().enumerate() {
            for &value in inst.uses(&function.values) {
                note(value, index);
            }
        }
        for &value in code.edges.iter().flat_map(|edge| &edge.args) {
            note(value, code.insts.len());
        }
    }
    first_uses
}

/// The point from which a variable has been initialised, if its declaration does that.
fn after_initialiser(
    function: &Function,
    binding: Binding,
    first_uses: &SecondaryMap<SlotId, Option<FirstUse>>,
    source: &Source,
) -> Option<Point> {
    let Recipe::Slot(slot, _) = function.values.recipe(binding.to.value()?) else {
        return None;
    };
    let mut point = first_uses[slot]
        .filter(|first| first.dominates_others)?
        .point;
    let inst = function.blocks[point.block].insts.get(point.index)?;
    if is_after_declaration(&source.positions[inst.position?], binding.variable, source) {
        return None;
    }
    // A constructor's caller shows the variable while it is being made.
    if matches!(inst.opcode, Opcode::Store(_) | Opcode::Intrinsic(_)) {
        point.index += 1;
    }
    Some(point)
}

/// The joins that lie after a declaration and in its scope, but that a `goto` or a `switch` reaches
/// without running it. There the variable may have been set.
fn bypassing_joins(
    function: &Function,
    declaring: BlockId,
    variable: Instance,
    frontiers: &Lists<BlockId>,
    source: &Source,
) -> Vec<BlockId> {
    let mut joins = Vec::new();
    let mut is_seen = FxHashSet::default();
    let mut pending = frontiers[declaring.index()].to_vec();
    while joins.len() < MAX_BYPASSING_JOINS
        && let Some(join) = pending.pop()
    {
        let is_new = is_seen.insert(join);
        if is_new && may_show(&function.blocks[join], variable, source) {
            joins.push(join);
            pending.extend(&frontiers[join.index()]);
        }
    }
    joins
}

/// Whether a block begins after a variable's declaration and within its scope, or does not say.
fn may_show(block: &Block, variable: Instance, source: &Source) -> bool {
    let positions = block.insts.iter().map(|inst| inst.position);
    let positions = positions.chain([block.terminator_position]).flatten();
    let mut positions = positions.map(|id| &source.positions[id]);
    let Some(first) = positions.find(|position| position.line != 0) else {
        return true;
    };
    let scope = source.enclosing(variable);
    let mut around =
        std::iter::successors(Some(first.scope_instance()), |&it| source.enclosing(it));
    is_after_declaration(first, variable, source) && around.any(|it| Some(it) == scope)
}

fn is_after_declaration(position: &Position, variable: Instance, source: &Source) -> bool {
    let line = source.entities[variable.entity].unsigned(Attr::Line);
    line.is_none_or(|line| u64::from(position.line) > line)
}
