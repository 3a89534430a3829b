//! SSA construction for the mutable locals of an [`SsaBuilder`](crate::SsaBuilder).
//!
//! While a function is built, its edges are not all known. So a block that reads a local before
//! setting it gets a *placeholder* value. At the end, reaching definitions say what each
//! placeholder stands for, and where paths bring different values the block gets a parameter.

use ir_core::graph::{Assignment, Dominators, Lists, Reach, Reaching};
use ir_core::ssa::{Block, Function};
use ir_core::{BlockId, EntityRef, Type, ValueId, Values};
use rustc_hash::FxHashMap;

use crate::Variable;

/// A mutable variable of an [`SsaBuilder`](crate::SsaBuilder). It is zero until it is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Local(usize);

/// What a local was declared with.
#[derive(Clone, Copy, Debug)]
pub(super) struct Declaration {
    pub(super) ty: Type,
    /// The source variable that the local stands for, if there is one.
    pub(super) variable: Option<Variable>,
}

/// A value that stands for what a local holds on entry to a block.
#[derive(Clone, Copy, Debug)]
struct Placeholder {
    block: BlockId,
    local: Local,
    value: ValueId,
}

/// The locals of one function, and every read and write of them so far.
#[derive(Clone, Debug, Default)]
pub(super) struct Locals {
    declarations: Vec<Declaration>,
    /// What a local holds at the current end of a block, if that block has set or read it.
    latest: FxHashMap<(BlockId, Local), ValueId>,
    /// Every write with its block, in the order in which they were made.
    assignments: Vec<(BlockId, Assignment<ValueId>)>,
    placeholders: Vec<Placeholder>,
}

impl Locals {
    pub(super) fn declare(&mut self, declaration: Declaration) -> Local {
        let local = Local(self.declarations.len());
        self.declarations.push(declaration);
        local
    }

    /// A local's declaration, or `None` if it cannot be a local of this function.
    pub(super) fn declaration(&self, local: Local) -> Option<Declaration> {
        self.declarations.get(local.0).copied()
    }

    /// Records a write at the current end of `block`.
    pub(super) fn set(&mut self, block: BlockId, local: Local, value: ValueId) {
        self.latest.insert((block, local), value);
        self.assignments.push((block, assignment(local, value)));
    }

    /// What a local of type `ty` holds at the current end of `block`.
    pub(super) fn get(
        &mut self,
        block: BlockId,
        local: Local,
        ty: Type,
        values: &mut Values,
    ) -> ValueId {
        if let Some(&value) = self.latest.get(&(block, local)) {
            return value;
        }
        let value = values.opaque(ty);
        self.placeholders.push(Placeholder {
            block,
            local,
            value,
        });
        self.latest.insert((block, local), value);
        value
    }

    /// Adds the block parameters and edge arguments that the locals need, and replaces the
    /// placeholders. Unreachable blocks are emptied.
    pub(super) fn construct_ssa(&self, function: &mut Function) {
        let cfg = function.cfg();
        let mut zeros = Vec::with_capacity(self.declarations.len());
        for declaration in &self.declarations {
            zeros.push(function.values.constant(declaration.ty, 0));
        }
        let assignments = self.assignments_by_block(&zeros, cfg.block_count());
        let dominators = Dominators::new(&cfg);
        let reaching = Reaching::new(&cfg, &dominators, zeros.len(), &assignments);

        let mut params = FxHashMap::default();
        for (id, join) in reaching.joins() {
            let param = function.values.opaque(self.declarations[join.key].ty);
            function.blocks[join.block].params.push(param);
            params.insert(id, param);
        }
        let value_of = |reach, local: Local| match reach {
            Reach::Nothing => zeros[local.0],
            Reach::Value(value) => value,
            Reach::Join(id) => params[&id],
        };

        for &Placeholder {
            block,
            local,
            value,
        } in &self.placeholders
        {
            let on_entry = value_of(reaching.at_entry(block, local.0), local);
            function.values.replace(value, on_entry);
        }
        for (_, join) in reaching.joins() {
            let predecessors = cfg.predecessors(join.block).iter();
            let mut incoming: Vec<_> = predecessors.zip(&join.incoming).collect();
            // A predecessor is listed once for each of its edges, and one visit serves them all.
            incoming.dedup();
            for (&predecessor, &reach) in incoming {
                let argument = value_of(reach, Local(join.key));
                pass_argument(&mut function.blocks[predecessor], join.block, argument);
            }
        }

        // Code after a `return` may jump anywhere, and has no arguments to give.
        for (id, block) in function.blocks.iter_mut() {
            if !cfg.is_reachable(id) {
                *block = Block::default();
            }
        }
    }

    /// Groups the writes by block, after a write of zero to each local in the entry block.
    fn assignments_by_block(
        &self,
        zeros: &[ValueId],
        block_count: usize,
    ) -> Lists<Assignment<ValueId>> {
        let initialize = |(index, &zero)| (BlockId::ENTRY, assignment(Local(index), zero));
        let initial = zeros.iter().enumerate().map(initialize);
        let all = initial.chain(self.assignments.iter().copied());
        Lists::grouped(
            block_count,
            all.map(|(block, write)| (block.index(), write)),
        )
    }
}

fn assignment(local: Local, value: ValueId) -> Assignment<ValueId> {
    Assignment {
        key: local.0,
        value: Some(value),
    }
}

/// Appends an argument to each edge that leads from `block` to `successor`.
fn pass_argument(block: &mut Block, successor: BlockId, argument: ValueId) {
    for edge in &mut block.edges {
        if edge.target == successor {
            edge.args.push(argument);
        }
    }
}
