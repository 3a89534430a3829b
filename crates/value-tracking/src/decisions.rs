//! Which edge led to a join, as a decision diagram over the conditions of the branches before it.
//! With it a block parameter becomes a tree of `select`s, as in gated SSA.
//!
//! The *region* of a join is the blocks between its immediate dominator and itself. Start at that
//! dominator, and leave each block as its latest run did. That path visits no block twice, so it
//! takes no back edge, and it ends in the edge that led to the join. The diagram is the region
//! without its back edges.
//!
//! A condition may depend on a value that does not dominate the join. No place holds such a value
//! after the join, so the search never reads one from the wrong iteration.

use cranelift_entity::entity_impl;
use ir_core::graph::{Cfg, Dominators};
use ir_core::{BlockId, Op, PrimaryMap, Recipe, SecondaryMap, ValueId, Values};
use smallvec::SmallVec;

use crate::program::Program;

/// A join with a larger region has no diagram.
const MAX_REGION_BLOCKS: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct DecisionId(u32);
entity_impl!(DecisionId);

/// A node of a diagram.
#[derive(Clone, Copy)]
pub(crate) enum Decision {
    /// Control came by the edge with this index in `Cfg::predecessors`.
    Edge(usize),
    /// Control went one of two ways. Without a condition, we cannot tell which.
    Branch {
        condition: Option<ValueId>,
        if_true: DecisionId,
        if_false: DecisionId,
    },
}

#[derive(Clone, Copy, Default)]
enum Diagram {
    #[default]
    Unbuilt,
    Impossible,
    Root(DecisionId),
}

/// The diagrams of a function's joins. Few are ever wanted, so each is built on demand.
pub(crate) struct Decisions<'a> {
    program: &'a Program<'a>,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    pub(crate) nodes: PrimaryMap<DecisionId, Decision>,
    diagrams: SecondaryMap<BlockId, Diagram>,
    /// For each block, the last join in whose region it was found.
    region_of: SecondaryMap<BlockId, Option<BlockId>>,
    /// For each block of the current region, the node that says where control goes from there.
    onwards: SecondaryMap<BlockId, Option<DecisionId>>,
}

impl<'a> Decisions<'a> {
    pub(crate) fn new(program: &'a Program<'a>, cfg: &'a Cfg, dominators: &'a Dominators) -> Self {
        Self {
            program,
            cfg,
            dominators,
            nodes: PrimaryMap::new(),
            diagrams: SecondaryMap::new(),
            region_of: SecondaryMap::new(),
            onwards: SecondaryMap::new(),
        }
    }

    /// The root of the diagram of a join that is not the header of a loop.
    pub(crate) fn root(&mut self, join: BlockId) -> Option<DecisionId> {
        if let Diagram::Unbuilt = self.diagrams[join] {
            self.diagrams[join] = self.build(join).map_or(Diagram::Impossible, Diagram::Root);
        }
        match self.diagrams[join] {
            Diagram::Root(root) => Some(root),
            Diagram::Unbuilt | Diagram::Impossible => None,
        }
    }

    fn build(&mut self, join: BlockId) -> Option<DecisionId> {
        let mut region = self.region(join)?;
        region.sort_unstable_by_key(|&block| self.cfg.rank(block));
        for &block in region.iter().rev() {
            self.onwards[block] = self.decide(block, join);
        }
        self.onwards[self.dominators.parent(join)]
    }

    /// Finds a region by a backward search. Fails if it is too large or has an irreducible loop.
    fn region(&mut self, join: BlockId) -> Option<SmallVec<[BlockId; 16]>> {
        let start = self.dominators.parent(join);
        let mut region = SmallVec::new();
        let mut pending = SmallVec::<[BlockId; 16]>::from_slice(&[join]);
        while let Some(block) = pending.pop() {
            for &from in self.cfg.predecessors(block) {
                if self.dominators.dominates(block, from) || self.region_of[from] == Some(join) {
                    continue;
                }
                let is_forward = self.cfg.rank(from) < self.cfg.rank(block);
                if !is_forward || region.len() == MAX_REGION_BLOCKS {
                    return None;
                }
                self.region_of[from] = Some(join);
                region.push(from);
                if from != start {
                    pending.push(from);
                }
            }
        }
        Some(region)
    }

    /// The node for a block of the region, given those of its successors.
    fn decide(&mut self, block: BlockId, join: BlockId) -> Option<DecisionId> {
        let mut ways = SmallVec::<[DecisionId; 2]>::new();
        for &next in self.cfg.successors(block) {
            let is_forward = self.cfg.rank(block) < self.cfg.rank(next);
            if is_forward && self.region_of[next] == Some(join) {
                ways.extend(self.onwards[next]);
            }
        }
        let edges = self.cfg.predecessors(join).iter().enumerate();
        let own_edges = edges.filter(|&(_, &from)| from == block);
        let is_direct = own_edges.clone().next().is_some();
        ways.extend(own_edges.map(|(index, _)| self.nodes.push(Decision::Edge(index))));

        // The join has no premise of its own, so an edge that leads straight to it has none either.
        let condition = self.condition(block).filter(|_| !is_direct);
        ways.into_iter().reduce(|if_true, if_false| {
            if if_true == if_false {
                return if_true;
            }
            self.nodes.push(Decision::Branch {
                condition,
                if_true,
                if_false,
            })
        })
    }

    /// What is true if a block takes the first of its two edges, and false if it takes the second.
    fn condition(&self, block: BlockId) -> Option<ValueId> {
        let &[first, second] = self.cfg.successors(block) else {
            return None;
        };
        let condition = self.program.premises[first]?;
        let otherwise = self.program.premises[second]?;
        are_opposite(&self.program.values, condition, otherwise).then_some(condition)
    }
}

/// Whether one condition is the negation of the other, as `Values::negation` spells it.
fn are_opposite(values: &Values, a: ValueId, b: ValueId) -> bool {
    let negates = |negation, condition| {
        let operands = values.made_by(Op::Xor, negation);
        operands.is_some_and(|[it, one, _]| it == condition && values.as_constant(one) == Some(1))
    };
    match (values.recipe(a), values.recipe(b)) {
        (Recipe::Op(op, operands), Recipe::Op(other, others)) if op.negated() == Some(other) => {
            operands == others
        }
        _ => negates(a, b) || negates(b, a),
    }
}
