//! The tree of lexical scopes: which code belongs to which function body, block and inlined call.
//!
//! Invariant: a scope's ranges include those of every scope within it.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Function, Stop, StopCursor};
use crate::source::{EntityId, PositionId, Source};
use crate::{BlockId, EntityRef, Instance, PrimaryMap};

index!(ScopeId, "scope");

impl ScopeId {
    /// The function itself.
    pub const ROOT: Self = Self(0);
}

/// A scope that has code.
#[derive(Clone, Debug)]
pub struct Scope {
    /// A block, the function itself, or an inlined call.
    pub instance: Instance,
    pub parent: Option<ScopeId>,
    /// The scope's code. There is at least one range, and the ranges are sorted and never touch.
    pub ranges: SmallVec<[Range<u32>; 2]>,
}

/// The scopes that have code. A parent comes before its children.
#[derive(Clone, Debug)]
pub struct Scopes {
    pub list: PrimaryMap<ScopeId, Scope>,
    /// For each step, its own position or else that of whatever ran before it.
    pub positions: Vec<Option<PositionId>>,
    /// The stops of rearranged code, in address order. They override the positions of their steps.
    pub stops: Vec<Stop>,
    /// Each scope but the root.
    ids: FxHashMap<Instance, ScopeId>,
}

/// The scopes around the latest step, whose last ranges have no end yet. The root is not one.
#[derive(Default)]
struct OpenScopes {
    /// From the outside in, which is also the order of their ids.
    stack: SmallVec<[ScopeId; 8]>,
    /// Where the latest step ends.
    end: u32,
}

impl Scopes {
    /// The scopes of a function that `entity` describes.
    pub fn new(function: &Function, entity: EntityId, source: &Source) -> Self {
        Self::with_stops(function, entity, source, Vec::new())
    }

    /// The same, where the code of each stop lies in the scope of that stop.
    pub fn with_stops(
        function: &Function,
        entity: EntityId,
        source: &Source,
        stops: Vec<Stop>,
    ) -> Self {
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
            stops: Vec::new(),
            ids: FxHashMap::default(),
        };
        let mut cursor = StopCursor::new(&stops);
        let mut open = OpenScopes::default();
        let mut current = None;
        for (index, step) in function.steps.iter().enumerate() {
            if step.code.is_empty() {
                continue;
            }
            let scope = match (cursor.covering(step.code.start), scopes.positions[index]) {
                (Some(stop), _) => stop.position.scope_instance(),
                (None, Some(position)) => source.positions[position].scope_instance(),
                (None, None) => instance,
            };
            if current.replace(scope) != Some(scope) {
                let id = scopes.find_or_add(scope, source);
                scopes.enter(id, step.code.start, &mut open);
            }
            open.end = step.code.end;
        }
        scopes.close(0, &mut open);
        scopes.stops = stops;
        scopes
    }

    /// The id of a scope, if it has any code.
    pub fn get(&self, scope: Instance) -> Option<ScopeId> {
        if scope == self.list[ScopeId::ROOT].instance {
            return Some(ScopeId::ROOT);
        }
        self.ids.get(&scope).copied()
    }

    /// The scope that a variable or label is declared in, if that has any code.
    pub fn declaring(&self, declared: Instance, source: &Source) -> Option<ScopeId> {
        self.get(source.enclosing(declared)?)
    }

    /// Begins a range in a scope and in those around it, unless one is open. The cost is that of
    /// the ranges which begin and end, however deep the scope lies.
    fn enter(&mut self, mut id: ScopeId, start: u32, open: &mut OpenScopes) {
        if start != open.end {
            self.close(0, open);
        }
        let mut entered = SmallVec::<[ScopeId; 8]>::new();
        while let Some(parent) = self.list[id].parent
            && open.stack.binary_search(&id).is_err()
        {
            self.list[id].ranges.push(start..start);
            entered.push(id);
            id = parent;
        }
        let depth = open.stack.partition_point(|&outer| outer <= id);
        self.close(depth, open);
        open.stack.extend(entered.into_iter().rev());
    }

    /// Ends the ranges of the open scopes, apart from the outermost `depth`.
    fn close(&mut self, depth: usize, open: &mut OpenScopes) {
        for id in open.stack.drain(depth..) {
            let last = self.list[id].ranges.last_mut();
            last.expect("an open scope has a range").end = open.end;
        }
    }

    /// Returns the id of a scope, after adding it and its missing ancestors to the tree.
    fn find_or_add(&mut self, instance: Instance, source: &Source) -> ScopeId {
        let mut missing = SmallVec::<[Instance; 4]>::new();
        let mut current = instance;
        let mut id = loop {
            if let Some(id) = self.get(current) {
                break id;
            }
            // A position may name another function that was not inlined. The code is still this
            // function's.
            let Some(outer) = source.enclosing(current) else {
                break ScopeId::ROOT;
            };
            missing.push(current);
            current = outer;
        };
        for instance in missing.into_iter().rev() {
            id = self.list.push(Scope {
                instance,
                parent: Some(id),
                ranges: SmallVec::new(),
            });
            self.ids.insert(instance, id);
        }
        id
    }
}

/// Gives a position to each step. One without its own takes that of the step before it. At the
/// start of a block it takes the block's first position, or else the last one of a predecessor.
fn inherited_positions(function: &Function) -> Vec<Option<PositionId>> {
    let cfg = function.cfg();
    let mut positions = vec![None; function.steps.len()];
    let mut at_exit = vec![None; function.blocks.len()];
    for &block in cfg.reverse_postorder() {
        let mut current = None;
        if block != BlockId::ENTRY {
            let steps = function.steps_of(block);
            let first_own = steps.iter().find_map(|step| step.position);
            let mut predecessors = cfg.predecessors(block).iter();
            current = first_own.or_else(|| predecessors.find_map(|from| at_exit[from.index()]));
        }
        for index in function.blocks[block].steps.clone() {
            current = function.steps[index].position.or(current);
            positions[index] = current;
        }
        at_exit[block.index()] = current;
    }
    positions
}
