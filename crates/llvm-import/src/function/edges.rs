//! Edges and phis, which may name blocks and values that are defined later.
//!
//! A terminator adds its edges with only the labels of their targets, and a phi becomes parameters
//! of its block. After the last block, each edge gets its target, and its arguments from the phis.
//!
//! Invariant: however an LLVM block ends, it has one edge to each of its successors, which may
//! leave from a helper block. So each input of a phi belongs on exactly one edge.

use ir_core::ssa::Terminator;
use ir_core::{BlockId, Edge, Origin, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Body;
use crate::Result;
use crate::syntax::{Cursor, Name, NameMap};
use crate::types::{Scalars, Ty, part_types};

/// An edge is unlikely if it is taken less than once in this many times.
const UNLIKELY_RATIO: u64 = 500;

/// A label that a terminator names.
#[derive(Clone)]
pub(super) struct Successor<'a> {
    pub name: Name<'a>,
    pub at: Cursor<'a>,
}

/// Identifies an edge by the block that it leaves and its index among that block's edges.
#[derive(Clone, Copy)]
pub(super) struct EdgeRef {
    pub from: BlockId,
    pub index: usize,
}

/// An edge whose target is only known by its label.
struct PendingEdge<'a> {
    /// The block that phis name as the predecessor. The edge itself may leave a helper block.
    predecessor: BlockId,
    edge: EdgeRef,
    to: Successor<'a>,
    is_unlikely: bool,
}

/// A phi whose inputs have not been read.
struct PendingPhi<'a> {
    origin: Origin,
    block: BlockId,
    /// The index of its first scalar among the block's parameters.
    first_param: usize,
    ty: Ty,
    inputs: Cursor<'a>,
}

/// The edges into blocks that have phis, by predecessor and target.
type PhiEdges = FxHashMap<(BlockId, BlockId), EdgeRef>;

/// Counts the edges into a block.
#[derive(Clone, Copy, Default)]
struct Incoming {
    all: u32,
    unlikely: u32,
}

pub(super) struct PendingEdges<'a> {
    labels: NameMap<'a, BlockId>,
    edges: Vec<PendingEdge<'a>>,
    phis: Vec<PendingPhi<'a>>,
    /// For each label in the latest terminator, in the order of its `branch_weights`, an index
    /// into `edges`. The first is the lowest.
    weighted_edges: Vec<usize>,
    /// The function already has a [`Terminator::Indirect`].
    pub has_indirect_jump: bool,
}

impl<'a> PendingEdges<'a> {
    /// Makes the tables for a body of `text_size` bytes.
    pub(super) fn new(text_size: usize) -> Self {
        Self {
            labels: NameMap::for_body(text_size),
            edges: Vec::new(),
            phis: Vec::new(),
            weighted_edges: Vec::new(),
            has_indirect_jump: false,
        }
    }

    pub(super) fn define_label(
        &mut self,
        name: Name<'a>,
        block: BlockId,
        at: &Cursor<'a>,
    ) -> Result<()> {
        let earlier = self.labels.insert(name.clone(), block);
        if earlier.is_some() {
            return Err(at.error(format!("block `%{name}` is defined twice")));
        }
        Ok(())
    }

    fn block(&self, name: &Name<'a>, at: &Cursor<'a>) -> Result<BlockId> {
        match self.labels.get(name) {
            Some(&block) => Ok(block),
            None => Err(at.error(format!("block `%{name}` is not defined"))),
        }
    }

    /// Forgets the previous terminator, so that no weights apply until [`Self::expect_weights`].
    pub(super) fn begin_terminator(&mut self) {
        self.weighted_edges.clear();
    }

    /// Says which of the edges that are added next each label of the terminator stands for.
    pub(super) fn expect_weights(&mut self, edge_indices: impl IntoIterator<Item = usize>) {
        let first = self.edges.len();
        let indices = edge_indices.into_iter().map(|index| first + index);
        self.weighted_edges.extend(indices);
    }

    /// Marks the unlikely edges of the latest terminator, given the weight of each of its labels.
    pub(super) fn apply_branch_weights(&mut self, weights: &[u32]) {
        if weights.is_empty() || weights.len() != self.weighted_edges.len() {
            return;
        }
        let first = self.weighted_edges[0];
        let edges = &mut self.edges[first..];
        let mut edge_weights = vec![0; edges.len()];
        for (edge, &weight) in self.weighted_edges.iter().zip(weights) {
            edge_weights[edge - first] += u64::from(weight);
        }
        let total: u64 = edge_weights.iter().sum();
        for (edge, weight) in edges.iter_mut().zip(edge_weights) {
            edge.is_unlikely = weight.saturating_mul(UNLIKELY_RATIO) < total;
        }
    }
}

impl<'a> Body<'a, '_> {
    /// Reads `label %name`.
    pub(super) fn successor(&mut self) -> Result<Successor<'a>> {
        self.cursor.expect_word("label")?;
        let at = self.cursor;
        let name = self.cursor.name(b'%')?;
        Ok(Successor { name, at })
    }

    /// Ends the current block with an edge to each successor. Phis know those edges as coming
    /// from `predecessor`.
    pub(super) fn terminate_for(
        &mut self,
        predecessor: BlockId,
        terminator: Terminator,
        successors: impl IntoIterator<Item = Successor<'a>>,
    ) {
        let from = self.code.block;
        let first = self.pending.edges.len();
        for (index, to) in successors.into_iter().enumerate() {
            self.pending.edges.push(PendingEdge {
                predecessor,
                edge: EdgeRef { from, index },
                to,
                is_unlikely: false,
            });
        }
        // The entry block stands in for each target until `resolve_edges`.
        let added = &self.pending.edges[first..];
        let placeholders = added.iter().map(|_| Edge::to(BlockId::ENTRY));
        self.code.terminate(terminator, placeholders);
    }

    /// Makes a helper block for each successor of the current block, which only jumps to it.
    pub(super) fn forwarding_blocks(&mut self, successors: Vec<Successor<'a>>) -> Vec<BlockId> {
        let predecessor = self.code.block;
        let mut blocks = Vec::with_capacity(successors.len());
        for successor in successors {
            self.code.block = self.code.add_block();
            self.terminate_for(predecessor, Terminator::Jump, [successor]);
            blocks.push(self.code.block);
        }
        self.code.block = predecessor;
        blocks
    }

    /// Adds block parameters for a phi, and skips its inputs until `resolve_edges`.
    pub(super) fn phi(&mut self) -> Result<Scalars> {
        self.cursor.skip_flags()?;
        let ty = self.parse_type()?;
        let block = self.code.block;
        if block == BlockId::ENTRY {
            return Err(self.start.error("the entry block cannot have a `phi`"));
        }
        let first_param = self.code.function.blocks[block].params.len();
        let mut params = Scalars::new();
        for part_type in part_types(&ty.leaves(&self.start)?) {
            params.push(self.code.add_param(block, part_type));
        }
        let origin = self.code.origin;
        let origins = params.iter().map(|&param| (param, origin));
        self.code.function.phi_origins.extend(origins);
        self.pending.phis.push(PendingPhi {
            origin,
            block,
            first_param,
            ty,
            inputs: self.cursor,
        });
        while self.cursor.peek() == b'[' {
            self.cursor.skip_group(b'[')?;
            self.cursor.eat_operand_comma();
        }
        Ok(params)
    }

    /// Gives edges their targets and arguments, and blocks their labels. A block that only
    /// unlikely edges lead to becomes cold.
    pub(super) fn resolve_edges(&mut self) -> Result<()> {
        let blocks = &mut self.code.function.blocks;
        let mut phi_edges = PhiEdges::default();
        let mut incoming = SecondaryMap::<BlockId, Incoming>::with_capacity(blocks.len());
        for pending in &self.pending.edges {
            let PendingEdge { edge, to, .. } = pending;
            let target = self.pending.block(&to.name, &to.at)?;
            if target == BlockId::ENTRY {
                return Err(to.at.error("nothing may jump to the entry block"));
            }
            blocks[edge.from].edges[edge.index].target = target;
            incoming[target].all += 1;
            incoming[target].unlikely += u32::from(pending.is_unlikely);
            if !blocks[target].params.is_empty() {
                phi_edges.insert((pending.predecessor, target), *edge);
            }
        }
        for (block, count) in incoming.iter() {
            blocks[block].is_cold |= count.all > 0 && count.all == count.unlikely;
        }

        self.attach_block_addresses()?;

        let phis = std::mem::take(&mut self.pending.phis);
        self.code.function.header.is_reorderable &= self.looks_optimised(phis.len());
        for phi in phis.iter().filter(|phi| phi.ty.scalar_count > 0) {
            let supplied = self.pass_phi_inputs(phi, &phi_edges)?;
            if supplied != incoming[phi.block].all {
                let message = "this `phi` lacks a value for one of its block's predecessors";
                return Err(phi.inputs.error(message));
            }
        }
        Ok(())
    }

    /// rustc does not mark unoptimised code. But such code has a slot for each variable, no lifetime
    /// markers, and a phi only here and there, as in the loop that fills `[x; n]`.
    fn looks_optimised(&self, phi_count: usize) -> bool {
        let slot_count = self.code.function.frame.slots.len();
        phi_count > slot_count || (phi_count > 0 && self.has_lifetime_markers)
    }

    /// Puts the symbol of each `blockaddress` on its block, unless an `indirectbr` has already put
    /// it on a helper block.
    fn attach_block_addresses(&mut self) -> Result<()> {
        let blocks = &mut self.code.function.blocks;
        let attached: FxHashSet<_> = blocks.values().filter_map(|block| block.label).collect();
        for label in &self.context.symbols.labels[self.definition.symbol] {
            if !attached.contains(&label.symbol) {
                let block = self.pending.block(&label.block, &label.at)?;
                blocks[block].label = Some(label.symbol);
            }
        }
        Ok(())
    }

    /// Reads a phi's `[value, %label]` pairs into the arguments of its block's incoming edges.
    /// Returns how many edges got a value.
    fn pass_phi_inputs(&mut self, phi: &PendingPhi<'a>, edges: &PhiEdges) -> Result<u32> {
        let mut supplied = 0;
        self.cursor = phi.inputs;
        self.code.origin = phi.origin;
        while self.cursor.eat(b'[') {
            // The label is read first, since a constant expression adds code to that block.
            let mut ahead = self.cursor;
            ahead.skip_item()?;
            ahead.expect(b',')?;
            let at = ahead;
            let name = ahead.name(b'%')?;
            let predecessor = self.pending.block(&name, &at)?;

            // A predecessor is listed once for each time that it names this block, but has only
            // one edge, which takes the first of those values.
            if let Some(&edge) = edges.get(&(predecessor, phi.block))
                && self.edge_mut(edge).args.len() == phi.first_param
            {
                self.code.block = edge.from;
                let parts = self.parts(&phi.ty)?;
                self.cursor.expect(b',')?;
                self.edge_mut(edge).args.extend(parts);
                supplied += 1;
            }
            self.cursor = ahead;
            self.cursor.expect(b']')?;
            self.cursor.eat_operand_comma();
        }
        Ok(supplied)
    }

    fn edge_mut(&mut self, edge: EdgeRef) -> &mut Edge {
        &mut self.code.function.blocks[edge.from].edges[edge.index]
    }
}
