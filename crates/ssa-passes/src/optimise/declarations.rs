//! Shows a variable only once its declaration has run, initialiser included. Until then its slot
//! holds leftovers.
//!
//! A variable that lives in a slot is bound at the function's start, and again at its declaration.
//! This drops the first binding, and moves the second past the initialiser.
//!
//! A `goto` or a `switch` may *bypass* the declaration, and the variable may still be set after
//! that. So it is also bound where such a path uses it, and where that path joins others.

use ir_core::graph::{Cfg, Dominators, Lists};
use ir_core::source::{Attr, Position, Source};
use ir_core::ssa::{Block, Function, Inst, Opcode};
use ir_core::{Binding, BlockId, Bound, EntityRef, Instance, Recipe, SecondaryMap, SlotId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::point::Point;

/// Each binding is repeated at no more than this many joins. A long chain of destructors would
/// otherwise bind each of its variables in each of its blocks.
const MAX_BYPASSING_JOINS: usize = 32;
/// How many joins are known of each block's dominance frontier. Missing one only hides a variable.
const MAX_FRONTIER: usize = 64;

pub(super) fn hide_until_declared(function: &mut Function, source: &Source) {
    let declarations = find_declarations(function);
    if declarations.is_empty() {
        return;
    }
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let frontiers = dominators.frontiers(&cfg, MAX_FRONTIER);
    let slot_uses = slot_uses(function, &cfg);

    // The bindings to add to each block, with the index of the instruction that they go before.
    let mut added = SecondaryMap::<BlockId, Vec<(usize, Binding)>>::new();
    for &(declared_at, binding) in &declarations {
        let variable = binding.variable;
        let uses = match binding.to.value().map(|it| function.values.recipe(it)) {
            Some(Recipe::Slot(slot, _)) => &slot_uses[slot][..],
            _ => &[],
        };
        let initialiser = find_initialiser(function, variable, uses, &dominators, source);
        let shown_from = initialiser.map_or(declared_at, |it| after_use(function, it));

        // Lines alone would not tell that the loop of `int x; while (f()) x = g();` comes later.
        let is_in_view = |position: &Position, block| {
            let follows =
                block != declared_at.block && dominators.dominates(declared_at.block, block);
            (follows || is_on_later_line(position, variable, source))
                && is_in_scope(position, variable, source)
        };
        let mut points = vec![shown_from];
        for &used_at in uses {
            let is_bypassing = !dominators.dominates(shown_from.block, used_at.block);
            let position = position_at(function, used_at, source);
            if is_bypassing && position.is_some_and(|it| is_in_view(it, used_at.block)) {
                points.push(after_use(function, used_at));
            }
        }
        let may_show = |join| {
            let position = first_position(&function.blocks[join], source);
            position.is_none_or(|it| is_in_view(it, join))
        };
        for join in bypassing_joins(&points, &frontiers, may_show) {
            added[join].push((0, binding));
        }
        for point in points {
            added[point.block].push((point.index, binding));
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

/// For each slot, the first use of its address in each block, in reverse postorder.
fn slot_uses(function: &Function, cfg: &Cfg) -> SecondaryMap<SlotId, Vec<Point>> {
    let mut uses = SecondaryMap::<SlotId, Vec<Point>>::new();
    for &block in cfg.reverse_postorder() {
        let mut note = |value, index| {
            if let Recipe::Slot(slot, _) = function.values.recipe(value)
                && uses[slot].last().is_none_or(|last| last.block != block)
            {
                uses[slot].push(Point { block, index });
            }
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
    uses
}

/// The use that initialises a variable: it dominates all others, and is on the declaration's line.
fn find_initialiser(
    function: &Function,
    variable: Instance,
    uses: &[Point],
    dominators: &Dominators,
    source: &Source,
) -> Option<Point> {
    let (&first, others) = uses.split_first()?;
    if is_on_later_line(position_at(function, first, source)?, variable, source) {
        return None;
    }
    let is_dominated = |other: &Point| first.dominates(*other, dominators);
    others.iter().all(is_dominated).then_some(first)
}

/// The point from which to show a variable that an instruction may set. That is before a call, so
/// that a constructor's caller shows the variable while it is being made.
fn after_use(function: &Function, used_at: Point) -> Point {
    let inst = &function.blocks[used_at.block].insts[used_at.index];
    let is_write = matches!(inst.opcode, Opcode::Store(_) | Opcode::Intrinsic(_));
    Point {
        index: used_at.index + usize::from(is_write),
        ..used_at
    }
}

fn position_at<'a>(function: &Function, point: Point, source: &'a Source) -> Option<&'a Position> {
    let inst = function.blocks[point.block].insts.get(point.index)?;
    Some(&source.positions[inst.position?])
}

/// The joins that some paths reach through one of a variable's bindings and some do not. The search
/// ends at each join that may not show the variable.
fn bypassing_joins(
    bound_at: &[Point],
    frontiers: &Lists<BlockId>,
    may_show: impl Fn(BlockId) -> bool,
) -> Vec<BlockId> {
    let mut joins = Vec::new();
    let mut is_seen = FxHashSet::default();
    let mut pending: Vec<BlockId> = Vec::new();
    for point in bound_at {
        pending.extend(&frontiers[point.block.index()]);
    }
    while joins.len() < MAX_BYPASSING_JOINS * bound_at.len()
        && let Some(join) = pending.pop()
    {
        let is_new = is_seen.insert(join);
        if is_new && may_show(join) {
            joins.push(join);
            pending.extend(&frontiers[join.index()]);
        }
    }
    joins
}

/// The first position in a block that has a line.
fn first_position<'a>(block: &Block, source: &'a Source) -> Option<&'a Position> {
    let positions = block.insts.iter().map(|inst| inst.position);
    let positions = positions.chain([block.terminator_position]).flatten();
    let mut positions = positions.map(|id| &source.positions[id]);
    positions.find(|position| position.line != 0)
}

fn is_in_scope(position: &Position, variable: Instance, source: &Source) -> bool {
    let scope = source.enclosing(variable);
    let innermost = position.scope_instance();
    let mut around = std::iter::successors(Some(innermost), |&it| source.enclosing(it));
    around.any(|it| Some(it) == scope)
}

/// Whether a position is on a later line than a variable's declaration.
fn is_on_later_line(position: &Position, variable: Instance, source: &Source) -> bool {
    let line = source.entities[variable.entity].unsigned(Attr::Line);
    line.is_none_or(|line| u64::from(position.line) > line)
}
