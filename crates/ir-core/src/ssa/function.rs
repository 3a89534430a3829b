//! A function in SSA form, and the conditions that its branches establish.

use smallvec::SmallVec;

use super::{Block, Inst, Opcode, Signature, TailCall, Terminator, Unaliased};
use crate::graph::{Cfg, Lists};
use crate::{
    Binding, BlockId, Frame, Header, Op, Origin, PrimaryMap, Recipe, SecondaryMap, Type, ValueId,
    Values,
};

/// A function in SSA form. Its arguments are the parameters of its entry block.
#[derive(Clone, Debug)]
pub struct Function {
    pub header: Header,
    /// How the entry block's parameters arrive.
    pub signature: Signature,
    pub results: Vec<Type>,
    pub unaliased: Vec<Unaliased>,
    pub values: Values,
    pub frame: Frame,
    /// The first block is the entry, which no edge leads to.
    pub blocks: PrimaryMap<BlockId, Block>,
    /// The origins of the block parameters that the input defines as LLVM's `phi` does, together
    /// with their arguments. Only the verifier of the input reads them.
    pub phi_origins: Vec<(ValueId, Origin)>,
}

impl Function {
    /// A function with an empty entry block.
    pub fn new(header: Header) -> Self {
        Self {
            header,
            signature: Signature::default(),
            results: Vec::new(),
            unaliased: Vec::new(),
            values: Values::default(),
            frame: Frame::default(),
            blocks: [Block::default()].into_iter().collect(),
            phi_origins: Vec::new(),
        }
    }

    /// For each block that only one edge leads to, the condition under which that edge is taken.
    pub fn premises(&mut self, cfg: &Cfg) -> SecondaryMap<BlockId, Option<ValueId>> {
        let mut premises = SecondaryMap::with_capacity(self.blocks.len());
        for &id in cfg.reverse_postorder() {
            let block = &self.blocks[id];
            let conditions = edge_conditions(block, &mut self.values);
            for (edge, condition) in block.edges.iter().zip(conditions) {
                if cfg.predecessors(edge.target).len() == 1 {
                    premises[edge.target] = condition;
                }
            }
        }
        premises
    }

    /// What the function returns, if it does so straight after a block: by that block's terminator,
    /// or by a jump to one that has no other code. The function need not have been verified.
    pub fn returned_after(&self, block: &Block) -> Option<SmallVec<[ValueId; 2]>> {
        let edge = match &block.terminator {
            Terminator::Return(returned) => return Some(returned.clone()),
            Terminator::Jump => block.edges.first()?,
            _ => return None,
        };
        let exit = self.blocks.get(edge.target)?;
        let Terminator::Return(returned) = &exit.terminator else {
            return None;
        };
        let as_passed = |&value: &ValueId| {
            let mut passed = exit.params.iter().zip(&edge.args);
            let argument = passed.find(|(param, _)| **param == value);
            argument.map_or(value, |(_, &argument)| argument)
        };
        let only_returns = exit.insts.iter().all(Inst::is_debug);
        only_returns.then(|| returned.iter().map(as_passed).collect())
    }

    /// The index of a block's call that will probably become a tail call, once the code has been
    /// simplified. The function need not have been verified.
    pub fn likely_tail_call(&self, block: &Block) -> Option<usize> {
        let returned = self.returned_after(block)?;
        let index = block.insts.iter().rposition(Inst::has_effect)?;
        let last = &block.insts[index];
        let may_jump = matches!(&last.opcode, Opcode::Call(call) if call.tail != TailCall::Never);
        let is_result_or_copy = |value: &ValueId| match self.values.recipe(*value) {
            Recipe::Op(Op::Copy | Op::Trunc | Op::Bitcast, [original, ..]) => {
                last.results().contains(&original)
            }
            _ => last.results().contains(value),
        };
        (may_jump && returned.iter().all(is_result_or_copy)).then_some(index)
    }

    /// Each binding with its block, in the order of the blocks' numbers.
    pub fn bindings(&self) -> impl Iterator<Item = (BlockId, Binding)> {
        self.blocks.iter().flat_map(|(id, block)| {
            block
                .insts
                .iter()
                .filter_map(move |inst| match inst.opcode {
                    Opcode::Bind(binding) => Some((id, binding)),
                    _ => None,
                })
        })
    }

    /// The block of each parameter and of each instruction's result.
    pub fn defining_blocks(&self) -> SecondaryMap<ValueId, Option<BlockId>> {
        let mut defining = SecondaryMap::with_capacity(self.values.len());
        for (id, block) in &self.blocks {
            let results = block.insts.iter().flat_map(Inst::results);
            for &value in block.params.iter().chain(results) {
                defining[value] = Some(id);
            }
        }
        defining
    }

    /// Whether some call may return twice.
    pub fn calls_setjmp(&self) -> bool {
        let mut insts = self.blocks.values().flat_map(|block| &block.insts);
        insts.any(|inst| matches!(&inst.opcode, Opcode::Call(call) if call.returns_twice))
    }

    /// Makes each call that may unwind the last instruction of its block. What followed it runs
    /// only if it returns, and so moves along that edge.
    pub fn end_blocks_at_invokes(&mut self) {
        if self.header.exceptions.is_none() {
            return;
        }
        for &id in self.cfg().reverse_postorder() {
            let block = &mut self.blocks[id];
            let Some(call) = block.invoke() else { continue };
            let rest = block.insts.split_off(call + 1);
            let on_return = block.edges[0].target;
            self.blocks[on_return].insts.splice(0..0, rest);
        }
    }

    pub fn cfg(&self) -> Cfg {
        Cfg::new(self.blocks.values().map(|block| &block.edges[..]))
    }
}

/// For each edge of a block, the condition under which it is taken, if that is a simple one.
type EdgeConditions = SmallVec<[Option<ValueId>; 2]>;

/// The result is empty for a terminator that tells nothing about values.
fn edge_conditions(block: &Block, values: &mut Values) -> EdgeConditions {
    match &block.terminator {
        &Terminator::Branch(condition) => {
            let negation = values.negation(condition);
            [Some(condition), Some(negation)].into()
        }
        Terminator::Table(index, table) => {
            table_conditions(*index, table, block.edges.len(), values)
        }
        _ => SmallVec::new(),
    }
}

/// An edge that only entry `n` of a jump table chooses is taken when `index == n`.
fn table_conditions(
    index: ValueId,
    table: &[u32],
    edge_count: usize,
    values: &mut Values,
) -> EdgeConditions {
    let entries = (0..)
        .zip(table)
        .map(|(number, &edge)| (edge as usize, number));
    let numbers_by_edge = Lists::grouped(edge_count, entries);
    let condition = |edge| {
        let &[only] = &numbers_by_edge[edge] else {
            return None;
        };
        let number = values.constant(values.ty(index), only);
        Some(values.expression(Op::Eq, Type::BOOL, &[index, number]))
    };
    (0..edge_count).map(condition).collect()
}
