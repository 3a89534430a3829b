//! Fits a reducible graph into Wasm's nested `block`s and `loop`s.
//!
//! Invariant: in the order of the code each loop's blocks stay together, and every edge leads forwards or to
//! the header of a loop around it. So a branch either leaves a `block` that ends at its target, or repeats a `loop`.

use ir_core::graph::{Lists, Loops};
use ir_core::ssa::{Block, Function, Terminator};
use ir_core::{BlockId, Edge, EntityRef, SecondaryMap};
use smallvec::{SmallVec, smallvec};

use super::code::Code;

/// Gives moves a place to go: afterwards only a plain jump passes arguments.
pub(super) fn split_passing_edges(function: &mut Function) {
    for from in function.blocks.keys() {
        for index in 0..function.blocks[from].edges.len() {
            let between = function.blocks.next_key();
            let block = &mut function.blocks[from];
            if block.terminator != Terminator::Jump && !block.edges[index].args.is_empty() {
                let onward = std::mem::replace(&mut block.edges[index], Edge::to(between));
                function.blocks.push(Block {
                    terminator: Terminator::Jump,
                    edges: smallvec![onward],
                    ..Block::default()
                });
            }
        }
    }
}

pub(super) struct Order {
    /// The reachable blocks, in the order of the code.
    pub(super) blocks: Vec<BlockId>,
    pub(super) ranks: SecondaryMap<BlockId, u32>,
    pub(super) loops: Loops,
    /// For a loop's header, the rank after its last block.
    pub(super) loop_ends: SecondaryMap<BlockId, u32>,
}

impl Order {
    pub(super) fn of(function: &Function) -> Self {
        let crate::order::Order {
            blocks: preferred,
            loops,
            ..
        } = crate::order::Order::of(function);
        // What lies directly in each loop, with an inner loop as its header. The entry stands for no loop.
        let around = |block| {
            loops
                .around(block)
                .find(|&header| header != block)
                .unwrap_or(BlockId::ENTRY)
        };
        let members = Lists::grouped(
            function.blocks.len(),
            preferred[1..]
                .iter()
                .map(|&block| (around(block).index(), block)),
        );
        let (mut blocks, mut ranks, mut loop_ends) = (
            vec![BlockId::ENTRY],
            SecondaryMap::new(),
            SecondaryMap::new(),
        );
        let mut path = vec![(BlockId::ENTRY, members[BlockId::ENTRY.index()].iter())];
        while let Some((header, unplaced)) = path.last_mut() {
            if let Some(&block) = unplaced.next() {
                ranks[block] = blocks.len() as u32;
                blocks.push(block);
                path.push((block, members[block.index()].iter()));
            } else {
                loop_ends[*header] = blocks.len() as u32;
                path.pop();
            }
        }
        Self {
            blocks,
            ranks,
            loops,
            loop_ends,
        }
    }

    pub(super) fn is_header(&self, block: BlockId) -> bool {
        self.loops.innermost(block) == Some(block)
    }
}

/// A construct, named by where a branch to it goes.
#[derive(Clone, Copy)]
pub(super) enum Construct {
    Block(BlockId),
    Loop(BlockId),
}

#[derive(Clone, Default)]
pub(super) struct Placement {
    /// The first block with code that runs from here on. One that only jumps has none, and is jumped past.
    pub(super) landing: Option<BlockId>,
    /// The next block with code.
    pub(super) next: Option<BlockId>,
    /// The constructs that begin before it, innermost first.
    pub(super) opens: SmallVec<[Construct; 2]>,
    /// How many end after it.
    pub(super) closes: u32,
}

pub(super) struct Structure(pub(super) SecondaryMap<BlockId, Placement>);

impl Structure {
    pub(super) fn of(function: &Function, code: &Code, order: &Order) -> Self {
        let mut structure = Self(SecondaryMap::with_capacity(function.blocks.len()));
        let mut next = None;
        for &id in order.blocks.iter().rev() {
            let block = &function.blocks[id];
            let is_idle = code.blocks[id]
                .iter()
                .all(|node| !node.is_code() || node.is_plain_exit());
            let is_skipped = is_idle
                && block.terminator == Terminator::Jump
                && id != BlockId::ENTRY
                && !order.is_header(id);
            let landing = if is_skipped {
                structure.landing(block.edges[0].target)
            } else {
                id
            };
            structure.0[id] = Placement {
                landing: Some(landing),
                next,
                ..Placement::default()
            };
            next = if is_skipped { next } else { Some(id) };
        }
        structure.nest(function, order);
        structure
    }

    pub(super) fn landing(&self, block: BlockId) -> BlockId {
        self.0[block].landing.unwrap_or(block)
    }

    /// Where a block's edges lead, but for one that its code can take by running on.
    fn branch_targets(&self, id: BlockId, block: &Block) -> Vec<BlockId> {
        let mut targets: Vec<_> = block
            .edges
            .iter()
            .map(|edge| self.landing(edge.target))
            .collect();
        let falling = targets
            .iter()
            .position(|&target| Some(target) == self.0[id].next);
        if let (Some(index), Terminator::Jump | Terminator::Branch(_)) =
            (falling, &block.terminator)
        {
            targets.remove(index);
        }
        targets
    }

    /// Goes through the constructs in the order of their ends. A `block` begins at the first branch out of it, or
    /// as much earlier as it takes to hold the whole of whatever that branch is in.
    fn nest(&mut self, function: &Function, order: &Order) {
        let mut first_branches = SecondaryMap::<BlockId, Option<u32>>::new();
        let (mut open_loops, mut outermost) = (Vec::new(), Vec::<(u32, u32)>::new());
        for (rank, &id) in (0..).zip(&order.blocks) {
            if self.landing(id) != id {
                continue;
            }
            open_loops.extend(order.is_header(id).then_some(id));
            for target in self.branch_targets(id, &function.blocks[id]) {
                first_branches[target].get_or_insert(rank);
            }
            let next = self.0[id].next;
            let end = next.map_or(u32::MAX, |next| order.ranks[next]);
            let mut close = |mut start: u32, construct| {
                while let Some((inner_start, _)) =
                    outermost.pop_if(|&mut (_, inner_end)| inner_end > start)
                {
                    start = start.min(inner_start);
                }
                outermost.push((start, end));
                self.0[order.blocks[start as usize]].opens.push(construct);
                self.0[id].closes += 1;
            };
            while let Some(header) = open_loops.pop_if(|&mut header| order.loop_ends[header] <= end)
            {
                close(order.ranks[header], Construct::Loop(header));
            }
            if let Some((next, start)) = next.and_then(|next| Some((next, first_branches[next]?))) {
                close(start, Construct::Block(next));
            }
        }
    }
}
