//! Gives a block of its own to each variable that shadows another of the same scope.
//!
//! Of two variables with one name in one block, a debugger always shows the same. So we do as rustc
//! does for every `let`: the later variable goes into a new block, and so does the rest of the
//! scope's code. A scope's new blocks are its *levels*, each within the one before.
//!
//! Lines decide which code is "the rest", because they hold even for a variable that was optimised
//! away. Only on the line of the declaration does the first binding decide.

use std::ops::Range;

use ir_core::finished::{self, Step};
use ir_core::source::{Attr, Entity, EntityId, FileId, Position, PositionId, Source, Tag};
use ir_core::{BlockId, Function, Instance, Locations};
use rustc_hash::{FxHashMap, FxHashSet};

use super::described_entity;
use super::points::{Point, given_mentions, visit_points};
use crate::Module;

/// Finds the variables that shadow another, among those of the functions in `entities`. Those of
/// one function are in the order of their lines.
pub(super) fn find(source: &Source, entities: impl Iterator<Item = EntityId>) -> Vec<EntityId> {
    let mut shadowing = Vec::new();
    let mut locals = Vec::new();
    for function in entities.map(|id| &source.entities[id]) {
        if function.tag != Tag::Function {
            continue;
        }
        // Sorting puts namesakes side by side, with a parameter before any variable.
        locals.clear();
        for &id in &function.members {
            let local = &source.entities[id];
            if matches!(local.tag, Tag::Parameter | Tag::Variable)
                && let Some(name) = local.text(Attr::Name)
            {
                let is_variable = local.tag == Tag::Variable;
                locals.push(((local.parent, name), is_variable, line_of(local), id));
            }
        }
        locals.sort_unstable();
        let start = shadowing.len();
        for pair in locals.windows(2) {
            let (earlier_key, ..) = pair[0];
            let (key, is_variable, _, id) = pair[1];
            if is_variable && key == earlier_key {
                shadowing.push(id);
            }
        }
        shadowing[start..].sort_unstable_by_key(|&id| (line_of(&source.entities[id]), id));
    }
    shadowing
}

fn line_of(variable: &Entity) -> u64 {
    variable.unsigned(Attr::Line).unwrap_or(0)
}

/// Adds the blocks for the variables that [`find`] found, and moves code and inner blocks to them.
/// The module must have been verified.
pub(super) fn add_blocks(module: &mut Module, first: EntityId, shadowing: &[EntityId]) {
    if shadowing.is_empty() {
        return;
    }
    let mut placer = Placer {
        source: &mut module.inner.source,
        scopes: FxHashMap::default(),
        variables: FxHashMap::default(),
        reached: FxHashMap::default(),
        pending: Vec::new(),
        placed_blocks: FxHashSet::default(),
        placed_calls: FxHashSet::default(),
        copies: FxHashMap::default(),
    };
    for &variable in shadowing {
        placer.add_level(variable);
    }
    for function in &mut module.inner.functions {
        if described_entity(function, first).is_none() {
            continue;
        }
        let given = module.given.get(function.header().symbol);
        let given = given.map(|given| &given.locations);
        if let (Function::Finished(code), Some(given)) = (&mut *function, given) {
            placer.split_steps(code, given);
        }
        placer.reached = FxHashMap::default();
        placer.pending.clear();
        visit_points(function, given, |point| placer.visit(point));
    }
}

/// The block of one shadowing variable.
#[derive(Clone, Copy)]
struct Level {
    variable: EntityId,
    block: EntityId,
    line: u64,
}

/// The levels of one scope. Level 0 is the scope itself, and level `n` is `list[n - 1]`.
struct Levels {
    list: Vec<Level>,
    /// The file whose lines order the levels. There is none unless each has a line in that file.
    file: Option<FileId>,
}

impl Levels {
    /// The lowest and the highest level that code at this position can be in.
    fn possible_at(&self, position: &Position) -> Range<usize> {
        if position.line == 0 || self.file != Some(position.file) {
            return 0..self.list.len();
        }
        let line = u64::from(position.line);
        let lowest = self.list.partition_point(|level| level.line < line);
        let highest = self.list.partition_point(|level| level.line <= line);
        lowest..highest
    }
}

/// Moves positions, blocks and inlined calls from their scopes into the levels of those.
struct Placer<'a> {
    source: &'a mut Source,
    scopes: FxHashMap<EntityId, Levels>,
    /// The scope that each shadowing variable was declared in, and its level there.
    variables: FxHashMap<EntityId, (EntityId, usize)>,
    /// For each scope of the current function, the highest level whose variable has been bound.
    reached: FxHashMap<Instance, usize>,
    /// The variables whose bindings have no position, and so wait for the next one.
    pending: Vec<Instance>,
    /// A block or an inlined call goes into one level as a whole, that of its first code.
    placed_blocks: FxHashSet<EntityId>,
    placed_calls: FxHashSet<PositionId>,
    /// The copy of a position in the block of a level.
    copies: FxHashMap<(PositionId, EntityId), PositionId>,
}

impl Placer<'_> {
    fn add_level(&mut self, variable: EntityId) {
        let entities = &mut self.source.entities;
        let declared = &entities[variable];
        let Some(scope) = declared.parent else {
            return;
        };
        let line = line_of(declared);
        let file = declared.file().filter(|_| line != 0);
        let levels = self.scopes.entry(scope).or_insert(Levels {
            list: Vec::new(),
            file,
        });
        if levels.file != file {
            levels.file = None;
        }

        let mut block = Entity::new(Tag::Block);
        block.parent = match levels.list.last() {
            None => Some(scope),
            // The last level has only a variable that is now hidden. Ending it here keeps one name
            // that is declared a thousand times from nesting a thousand blocks.
            Some(last) if entities[last.variable].text(Attr::Name) == declared.text(Attr::Name) => {
                entities[last.block].parent
            }
            Some(last) => Some(last.block),
        };
        let block = entities.push(block);
        entities[variable].parent = Some(block);
        levels.list.push(Level {
            variable,
            block,
            line,
        });
        self.variables.insert(variable, (scope, levels.list.len()));
    }

    /// With ready ranges, a step is all the code of one position. This begins another wherever a
    /// shadowing variable gets a range, so that its block can begin there.
    fn split_steps(&self, function: &mut finished::Function, given: &Locations) {
        let mut mentions = given_mentions(given);
        mentions.retain(|(_, mention)| self.variables.contains_key(&mention.instance.entity));
        let mut cuts = mentions.into_iter().map(|(offset, _)| offset).peekable();
        for mut step in std::mem::take(&mut function.steps) {
            while let Some(cut) = cuts.next_if(|&cut| cut < step.code.end) {
                if cut > step.code.start {
                    function.steps.push(Step {
                        code: step.code.start..cut,
                        ..step.clone()
                    });
                    step.code.start = cut;
                    step.effects.start = step.effects.end;
                }
            }
            function.steps.push(step);
        }
        function.blocks[BlockId::ENTRY].steps = 0..function.steps.len();
    }

    fn visit(&mut self, point: Point) {
        if let Some(mention) = point.mention {
            self.pending.push(mention.instance);
        }
        let Some(position) = *point.position else {
            return;
        };
        while let Some(variable) = self.pending.pop() {
            self.note_binding(variable, self.source.positions[position]);
        }
        if point.mention.is_none() {
            *point.position = Some(self.place(position));
        }
    }

    fn note_binding(&mut self, variable: Instance, position: Position) {
        let Some(&(entity, level)) = self.variables.get(&variable.entity) else {
            return;
        };
        // A front end may bind every variable to its memory on entry, long before it is declared.
        if position.inlined_at == variable.inlined_at
            && self.scopes[&entity].possible_at(&position).end < level
        {
            return;
        }
        let scope = Instance { entity, ..variable };
        let reached = self.reached.entry(scope).or_default();
        *reached = level.max(*reached);
    }

    /// Returns the position that stands for this one in the level that the code has reached.
    fn place(&mut self, id: PositionId) -> PositionId {
        let position = self.source.positions[id];
        self.place_surroundings(position);
        let scope = self.block_at(position.scope, &position);
        if scope == position.scope {
            return id;
        }
        let copy = || self.source.positions.push(Position { scope, ..position });
        *self.copies.entry((id, scope)).or_insert_with(copy)
    }

    /// Places the blocks and the inlined calls around a position, up to the first that has a place.
    fn place_surroundings(&mut self, mut position: Position) {
        loop {
            let mut inner = position.scope;
            while self.source.entities[inner].tag == Tag::Block
                && self.placed_blocks.insert(inner)
                && let Some(outer) = self.source.entities[inner].parent
            {
                self.source.entities[inner].parent = Some(self.block_at(outer, &position));
                inner = outer;
            }
            let is_new = |&call: &PositionId| self.placed_calls.insert(call);
            let Some(call) = position.inlined_at.filter(is_new) else {
                return;
            };
            position = self.source.positions[call];
            self.source.positions[call].scope = self.block_at(position.scope, &position);
        }
    }

    /// The level of `scope` that the code at a position within that scope is in.
    fn block_at(&self, scope: EntityId, position: &Position) -> EntityId {
        let Some(levels) = self.scopes.get(&scope) else {
            return scope;
        };
        let instance = Instance {
            entity: scope,
            inlined_at: position.inlined_at,
        };
        let reached = self.reached.get(&instance).copied().unwrap_or(0);
        let possible = levels.possible_at(position);
        match reached.clamp(possible.start, possible.end) {
            0 => scope,
            level => levels.list[level - 1].block,
        }
    }
}
