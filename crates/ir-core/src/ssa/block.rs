//! Basic blocks and their terminators.
//!
//! A block keeps its edges apart from its terminator, which only chooses among them. A pass can
//! therefore follow or redirect edges without knowing the terminator.

use smallvec::SmallVec;

use super::Inst;
use crate::source::PositionId;
use crate::{Edge, Origin, SymbolId, ValueId, Values};

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The symbol whose address is this block's.
    pub label: Option<SymbolId>,
    /// The front end expects the block to run rarely.
    pub is_cold: bool,
    /// The code generator made the block, so it has no statement or binding of the source.
    pub is_synthetic: bool,
    pub params: Vec<ValueId>,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    pub terminator_position: Option<PositionId>,
    pub terminator_origin: Origin,
    pub edges: SmallVec<[Edge; 2]>,
}

impl Block {
    /// The index of the call that may unwind to the second edge.
    pub fn invoke(&self) -> Option<usize> {
        if self.terminator != Terminator::Invoke {
            return None;
        }
        self.insts.iter().rposition(|inst| inst.handler().is_some())
    }

    /// The values that the block's instructions, terminator and edges read.
    pub fn uses<'a>(&'a self, values: &'a Values) -> impl Iterator<Item = ValueId> {
        let by_insts = self.insts.iter().flat_map(|inst| inst.uses(values));
        let by_edges = self.edges.iter().flat_map(|edge| &edge.args);
        by_insts
            .chain(self.terminator.args())
            .chain(by_edges)
            .copied()
    }

    /// Makes everything in the block name the original of each copy.
    pub fn resolve_copies(&mut self, values: &mut Values) {
        for inst in &mut self.insts {
            inst.resolve_copies(values);
        }
        let edge_args = self.edges.iter_mut().flat_map(|edge| &mut edge.args);
        for arg in self.terminator.args_mut().iter_mut().chain(edge_args) {
            *arg = values.resolve(*arg);
        }
    }
}

/// How a block chooses among its edges.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    #[default]
    Unreachable,
    Return(SmallVec<[ValueId; 2]>),
    Jump,
    /// Takes the first edge if the condition is true, and the second if not.
    Branch(ValueId),
    /// Takes the edge of the case that equals the value. The first edge is the default.
    Switch(ValueId, Vec<Case>),
    /// A jump table, which legalisation makes. Entry `n` is the index of the edge for the value
    /// `n`, which is known to be in range.
    Table(ValueId, Vec<u32>),
    /// Takes the edge whose target's label has this address. Each target has a label and no other
    /// predecessor.
    Indirect(ValueId),
    /// One call of the block has a handler. If it returns, the rest of the block runs and takes the
    /// first edge. If it unwinds, it takes the second, to its pad. Neither target has parameters or
    /// another predecessor.
    Invoke,
}

/// One case of a [`Terminator::Switch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Case {
    pub number: u64,
    /// An index into the block's edges.
    pub edge: u32,
}

impl Terminator {
    /// The values that the terminator itself reads, without the arguments of the edges.
    pub fn args(&self) -> &[ValueId] {
        match self {
            Self::Unreachable | Self::Jump | Self::Invoke => &[],
            Self::Return(values) => values,
            Self::Branch(value)
            | Self::Switch(value, _)
            | Self::Table(value, _)
            | Self::Indirect(value) => std::slice::from_ref(value),
        }
    }

    pub fn args_mut(&mut self) -> &mut [ValueId] {
        match self {
            Self::Unreachable | Self::Jump | Self::Invoke => &mut [],
            Self::Return(values) => values,
            Self::Branch(value)
            | Self::Switch(value, _)
            | Self::Table(value, _)
            | Self::Indirect(value) => std::slice::from_mut(value),
        }
    }
}
