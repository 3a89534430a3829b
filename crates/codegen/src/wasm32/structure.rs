//! Fits a reducible graph into Wasm's nested `block`s and `loop`s, which are its *constructs*.
//!
//! The [`Order`] makes every branch either leave a `block` that ends at its target, or repeat a
//! `loop`. So the end of each construct is given, and this module chooses where it begins.
//!
//! Invariant: any two constructs are nested or disjoint.

use ir_core::ssa::{Block, Function, Terminator};
use ir_core::{BlockId, SecondaryMap};
use smallvec::SmallVec;

use super::code::Code;
use super::order::Order;

/// A construct, named by the block that a branch to it goes to.
#[derive(Clone, Copy)]
pub(super) enum Construct {
    Block(BlockId),
    Loop(BlockId),
}

/// How a block sits among the constructs.
#[derive(Clone, Default)]
pub(super) struct Placement {
    /// A block that only jumps gets no code, and branches go straight to this one instead.
    forwards_to: Option<BlockId>,
    /// The next block in the order that has code.
    pub(super) next: Option<BlockId>,
    /// The constructs that begin before the block, innermost first.
    pub(super) opens: SmallVec<[Construct; 2]>,
    /// How many constructs end after the block.
    pub(super) closes: u32,
}

pub(super) struct Structure {
    placements: SecondaryMap<BlockId, Placement>,
}

/// The ranks that a construct covers, without `end`.
#[derive(Clone, Copy)]
struct Extent {
    start: u32,
    end: u32,
}

impl Structure {
    pub(super) fn of(function: &Function, code: &Code, order: &Order) -> Self {
        let placements = SecondaryMap::with_capacity(function.blocks.len());
        let mut structure = Self { placements };
        structure.skip_empty_blocks(function, code, order);
        structure.nest(function, order);
        structure
    }

    pub(super) fn placement(&self, block: BlockId) -> &Placement {
        &self.placements[block]
    }

    pub(super) fn has_code(&self, block: BlockId) -> bool {
        self.placements[block].forwards_to.is_none()
    }

    /// The block with code that an edge to this block really leads to.
    pub(super) fn branch_target(&self, block: BlockId) -> BlockId {
        self.placements[block].forwards_to.unwrap_or(block)
    }

    /// Decides which blocks get code. It goes backwards, so that a jump's target has been decided,
    /// unless that is a loop's header, which always gets code.
    fn skip_empty_blocks(&mut self, function: &Function, code: &Code, order: &Order) {
        let mut next = None;
        for &id in order.blocks.iter().rev() {
            self.placements[id].next = next;
            let block = &function.blocks[id];
            let mut code_nodes = code.blocks[id].iter().filter(|node| node.is_code());
            let only_jumps = block.terminator == Terminator::Jump
                && code_nodes.all(|node| node.is_bare_terminator());
            if only_jumps && id != BlockId::ENTRY && !order.is_header(id) {
                let target = self.branch_target(block.edges[0].target);
                self.placements[id].forwards_to = Some(target);
            } else {
                next = Some(id);
            }
        }
    }

    /// Where a block's edges lead, except for one that its code can take by falling through.
    fn explicit_targets(&self, id: BlockId, block: &Block) -> Vec<BlockId> {
        let edges = block.edges.iter();
        let mut targets: Vec<_> = edges.map(|edge| self.branch_target(edge.target)).collect();
        let next = self.placements[id].next;
        if matches!(block.terminator, Terminator::Jump | Terminator::Branch(_))
            && let Some(index) = targets.iter().position(|&target| Some(target) == next)
        {
            targets.remove(index);
        }
        targets
    }

    /// Places the constructs, in the order of their ends. A `loop` begins at its header, and a
    /// `block` at the first branch out of it or earlier.
    fn nest(&mut self, function: &Function, order: &Order) {
        // For each block, the rank of the first block that branches to it.
        let mut first_branches = SecondaryMap::<BlockId, Option<u32>>::new();
        let mut open_loops = Vec::new();
        let mut outermost = Vec::new();
        for (rank, &id) in (0..).zip(&order.blocks) {
            if !self.has_code(id) {
                continue;
            }
            if order.is_header(id) {
                open_loops.push(id);
            }
            for target in self.explicit_targets(id, &function.blocks[id]) {
                first_branches[target].get_or_insert(rank);
            }

            let next = self.placements[id].next;
            let end = next.map_or(u32::MAX, |next| order.ranks[next]);
            let mut close = |start, construct| {
                let start = enclose(&mut outermost, Extent { start, end });
                self.placements[order.block_at(start)].opens.push(construct);
                self.placements[id].closes += 1;
            };
            let ends_here = |header: &mut BlockId| order.loop_ends[*header] <= end;
            while let Some(header) = open_loops.pop_if(ends_here) {
                close(order.ranks[header], Construct::Loop(header));
            }
            if let Some(next) = next
                && let Some(first_branch) = first_branches[next]
            {
                close(first_branch, Construct::Block(next));
            }
        }
    }
}

/// Adds a construct to the outermost ones so far, which are in order. It is made to begin early
/// enough to hold the whole of each that it overlaps, and replaces those. Returns where it begins.
fn enclose(outermost: &mut Vec<Extent>, mut extent: Extent) -> u32 {
    while let Some(inner) = outermost.pop_if(|inner| inner.end > extent.start) {
        extent.start = extent.start.min(inner.start);
    }
    outermost.push(extent);
    extent.start
}
