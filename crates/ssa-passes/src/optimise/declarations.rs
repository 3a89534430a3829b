//! Shows a variable only once its declaration has run. Until then its slot holds leftovers, and in
//! the source it is not yet in scope.
//!
//! A variable that lives in a slot is bound at the function's start, and again at its declaration.
//! This drops the first binding, and repeats the second wherever a jump can pass it by.

use ir_core::graph::{Dominators, Lists};
use ir_core::source::{Attr, Position, Source, Tag};
use ir_core::ssa::{Block, Function, Inst, Opcode};
use ir_core::{Binding, BlockId, Bound, EntityRef, Instance, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

/// A variable is bound again at no more than this many joins. A long chain of destructors would
/// otherwise bind each of its variables in each of its blocks.
const MAX_BYPASSING_JOINS: usize = 32;

pub(super) fn hide_until_declared(function: &mut Function, source: &Source) {
    let declarations = find_declarations(function);
    if declarations.is_empty() {
        return;
    }
    let mut at_start: FxHashSet<Binding> = declarations.iter().map(|&(_, it)| it).collect();
    let entry = &mut function.blocks[BlockId::ENTRY];
    entry.insts.retain(|inst| match inst.opcode {
        Opcode::Bind(binding) => !at_start.remove(&binding),
        _ => true,
    });
    for block in function.blocks.values_mut() {
        move_into_statements(block, source);
    }

    let cfg = function.cfg();
    let frontiers = Dominators::new(&cfg).frontiers(&cfg);
    let mut repeats = SecondaryMap::<BlockId, Vec<Inst>>::new();
    for (block, binding) in declarations {
        for join in bypassing_joins(function, block, binding.variable, &frontiers, source) {
            repeats[join].push(Inst::new(Opcode::Bind(binding), &[], &[], None));
        }
    }
    for (block, repeats) in repeats.iter_mut() {
        function.blocks[block].insts.splice(0..0, repeats.drain(..));
    }
}

/// The second binding of each variable that has just two equal ones, the first in the entry block.
fn find_declarations(function: &Function) -> Vec<(BlockId, Binding)> {
    let mut counts = FxHashMap::<Instance, usize>::default();
    let mut in_entry = FxHashSet::default();
    let mut declarations = Vec::new();
    for (block, binding) in function.bindings() {
        *counts.entry(binding.variable).or_default() += 1;
        if in_entry.contains(&binding) {
            declarations.push((block, binding));
        } else if block == BlockId::ENTRY && matches!(binding.to, Bound::Memory(_)) {
            in_entry.insert(binding);
        }
    }
    declarations.retain(|(_, binding)| counts[&binding.variable] == 2);
    declarations
}

/// Moves each binding past the start of the statement that declares its variable, if that is next.
fn move_into_statements(block: &mut Block, source: &Source) {
    for index in (1..block.insts.len()).rev() {
        let [before, statement] = &block.insts[index - 1..=index] else {
            unreachable!("the range has two instructions")
        };
        if let Opcode::Bind(binding) = before.opcode
            && let Some(position) = statement.position.filter(|_| statement.is_statement())
            && is_local(binding.variable, source)
            && !is_after_declaration(&source.positions[position], binding.variable, source)
        {
            block.insts.swap(index - 1, index);
        }
    }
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

fn is_local(variable: Instance, source: &Source) -> bool {
    source.entities[variable.entity].tag == Tag::Variable
}

fn is_after_declaration(position: &Position, variable: Instance, source: &Source) -> bool {
    let line = source.entities[variable.entity].unsigned(Attr::Line);
    line.is_none_or(|line| u64::from(position.line) > line)
}
