//! Which code belongs to which function body, block and inlined call.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Function;
use crate::source::{EntityId, PositionId, Source};
use crate::{BlockId, Instance, PrimaryMap};

index!(ScopeId, "scope");

impl ScopeId {
    /// The function itself.
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Debug)]
pub struct Scope {
    /// A block, or a function: the root, or an inlined call.
    pub instance: Instance,
    pub parent: Option<ScopeId>,
    /// In order, never touching, and including those of the scopes within it. There is at least one.
    pub ranges: Vec<Range<u32>>,
}

/// The scopes that have code. A parent comes before its children.
#[derive(Clone, Debug)]
pub struct Scopes {
    pub list: PrimaryMap<ScopeId, Scope>,
    /// For each step, its own position or else that of whatever ran before it.
    pub positions: Vec<Option<PositionId>>,
    ids: FxHashMap<Instance, ScopeId>,
}

impl Scopes {
    /// The scopes of a function that `entity` describes.
    pub fn new(function: &Function, entity: EntityId, source: &Source) -> Self {
        let instance = Instance {
            entity,
            inlined_at: None,
        };
        let root = Scope {
            instance,
            parent: None,
            ranges: std::iter::once(0..function.size()).collect(),
        };
        let mut scopes = Self {
            list: [root].into_iter().collect(),
            positions: inherited_positions(function),
            ids: [(instance, ScopeId::ROOT)].into_iter().collect(),
        };
        // Runs of steps in one scope, so that the walk to the root is made once for each.
        let mut run: Option<(Instance, Range<u32>)> = None;
        for (index, step) in function
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| !step.code.is_empty())
        {
            let scope = scopes.positions[index]
                .map_or(instance, |id| source.positions[id].scope_instance());
            match &mut run {
                Some((current, code)) if *current == scope => code.end = step.code.end,
                _ => scopes.cover(run.replace((scope, step.code.clone())), source),
            }
        }
        scopes.cover(run, source);
        scopes
    }

    pub fn get(&self, scope: Instance) -> Option<ScopeId> {
        self.ids.get(&scope).copied()
    }

    /// The scope that a variable or label is declared in, if that has any code.
    pub fn declaring(&self, declared: Instance, source: &Source) -> Option<ScopeId> {
        self.get(source.enclosing(declared)?)
    }

    fn cover(&mut self, run: Option<(Instance, Range<u32>)>, source: &Source) {
        let Some((instance, code)) = run else { return };
        let mut id = self.find_or_add(instance, source);
        while let Some(parent) = self.list[id].parent {
            match self.list[id].ranges.last_mut() {
                Some(last) if last.end == code.start => last.end = code.end,
                _ => self.list[id].ranges.push(code.clone()),
            }
            id = parent;
        }
    }

    fn find_or_add(&mut self, instance: Instance, source: &Source) -> ScopeId {
        let (mut missing, mut current) = (Vec::new(), instance);
        let mut id = loop {
            if let Some(id) = self.get(current) {
                break id;
            }
            // A position in some other function that was not inlined: the code is this function's anyway.
            let Some(outer) = source.enclosing(current) else {
                break ScopeId::ROOT;
            };
            missing.push(std::mem::replace(&mut current, outer));
        };
        for instance in missing.into_iter().rev() {
            id = self.list.push(Scope {
                instance,
                parent: Some(id),
                ranges: Vec::new(),
            });
            self.ids.insert(instance, id);
        }
        id
    }
}

/// A step with no position takes that of the step before it. At the start of a block it takes that of the
/// first step with one, or failing that, that of the end of a predecessor.
fn inherited_positions(function: &Function) -> Vec<Option<PositionId>> {
    let cfg = function.cfg();
    let mut positions = vec![None; function.steps.len()];
    let mut at_exit = vec![None; function.blocks.len()];
    for &block in cfg.reverse_postorder() {
        let before = cfg
            .predecessors(block)
            .iter()
            .find_map(|before| at_exit[before.as_u32() as usize]);
        let own = || {
            function
                .steps_of(block)
                .iter()
                .find_map(|step| step.position)
        };
        let mut current = if block == BlockId::ENTRY {
            None
        } else {
            own().or(before)
        };
        for index in function.blocks[block].steps.clone() {
            current = function.steps[index].position.or(current);
            positions[index] = current;
        }
        at_exit[block.as_u32() as usize] = current;
    }
    positions
}
