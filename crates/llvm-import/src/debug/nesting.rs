//! Follows the chains of parent scopes and of inlined calls, and keeps them short.

use ir_core::source::{Entity, EntityId, Source, Tag};
use ir_core::{EntityRef, PrimaryMap, SecondaryMap};

use super::nodes::Nodes;
use crate::Result;
use crate::syntax::Cursor;

/// Up to this depth, blocks nest as the input has them.
const MAX_UNFLATTENED_DEPTH: usize = 64;

/// What the children of a block need to know of it.
#[derive(Clone, Copy)]
struct Nest {
    depth: usize,
    /// The parent that they get: the block, or one around it.
    parent: EntityId,
}

/// Takes deep blocks out of any blocks around them that declare nothing, and that DWARF therefore
/// leaves out. Each `else if` of a chain is such a block, nested in the one before.
pub(super) fn flatten_blocks(entities: &mut PrimaryMap<EntityId, Entity>) {
    let mut has_declarations = SecondaryMap::<EntityId, bool>::new();
    for entity in entities.values().filter(|entity| entity.tag != Tag::Block) {
        if let Some(parent) = entity.parent {
            has_declarations[parent] = true;
        }
    }
    let mut nests = SecondaryMap::<EntityId, Option<Nest>>::new();
    let mut path = Vec::new();
    for first in entities.keys() {
        // Climb to a scope that has been seen. Marking the way ends a cycle, which is refused later.
        let mut top = first;
        while entities[top].tag == Tag::Block
            && nests[top].is_none()
            && let Some(parent) = entities[top].parent
        {
            nests[top] = Some(Nest {
                depth: 0,
                parent: top,
            });
            path.push(top);
            top = parent;
        }
        let mut outer = nests[top].unwrap_or(Nest {
            depth: 0,
            parent: top,
        });
        while let Some(block) = path.pop() {
            entities[block].parent = Some(outer.parent);
            if has_declarations[block] || outer.depth < MAX_UNFLATTENED_DEPTH {
                outer = Nest {
                    depth: outer.depth + 1,
                    parent: block,
                };
            }
            nests[block] = Some(outer);
        }
    }
}

/// For each entity, the nearest function among itself and its ancestors, or else the outermost
/// ancestor.
pub(super) fn enclosing_functions(
    nodes: &Nodes<'_>,
    source: &Source,
) -> Result<PrimaryMap<EntityId, EntityId>> {
    let entities = &source.entities;
    let text_of = |id| nodes.open_entity(id);
    // The search below stops at functions, so it would miss a cycle that goes through one.
    chain_roots(entities.len(), |id| entities[id].parent, text_of)?;
    let local_parent = |id: EntityId| match entities[id].tag {
        Tag::Function => None,
        _ => entities[id].parent,
    };
    chain_roots(entities.len(), local_parent, text_of)
}

/// Finds where each item's chain of parents ends, in linear time. Refuses a chain that is circular
/// or too long, with an error at the item's text.
pub(super) fn chain_roots<'a, K: EntityRef>(
    count: usize,
    parent: impl Fn(K) -> Option<K>,
    text_of: impl Fn(K) -> Cursor<'a>,
) -> Result<PrimaryMap<K, K>> {
    const LIMIT: usize = Source::MAX_NESTING;
    let mut roots: PrimaryMap<K, K> = (0..count).map(K::new).collect();
    // The distance to the root. It is 0 for a root, and for an item that has not been reached.
    let mut depths = vec![0u16; count];
    let mut path = Vec::new();
    for first in roots.keys() {
        // Climb to a root, or to an item whose root is known.
        let mut top = first;
        while depths[top.index()] == 0
            && path.len() <= LIMIT
            && let Some(next) = parent(top)
        {
            path.push(top);
            top = next;
        }
        let mut depth = depths[top.index()];
        if usize::from(depth) + path.len() >= LIMIT {
            let message = format!("this node is inside itself, or nests {LIMIT} deep or more");
            return Err(text_of(first).error(message));
        }
        while let Some(item) = path.pop() {
            depth += 1;
            depths[item.index()] = depth;
            roots[item] = roots[top];
        }
    }
    Ok(roots)
}
