//! Blocks, and the ways to end one.

use ir_core::ssa::{self, Case, Intrinsic, Opcode, Terminator};
use ir_core::{BlockId, Edge};

use super::{Local, SsaBuilder};
use crate::{Block, Symbol, Type, Value};

/// All indirect jumps of a function go through one block, because SSA lets a jump target have only
/// one predecessor.
#[derive(Clone, Debug, Default)]
pub(super) struct IndirectJumps {
    /// That block, and the local that brings it the address.
    dispatcher: Option<(Block, Local)>,
    /// The blocks that carry the targets' symbols. Each only jumps to a client's block.
    entries: Vec<Block>,
}

/// # Control flow
impl SsaBuilder {
    /// Adds an empty block. The current block stays the same.
    pub fn block(&mut self) -> Block {
        Block(self.function.blocks.push(ssa::Block::default()))
    }

    /// Says that a block runs rarely, as one that reports an error does. It is placed after the
    /// others, and they get the registers first.
    pub fn mark_cold(&mut self, block: Block) {
        let mut next = self.check_block(block);
        while let Some(part) = next {
            self.function.blocks[part].is_cold = true;
            next = self.continuations[part];
        }
    }

    /// Makes a block the current one.
    pub fn switch_to(&mut self, block: Block) {
        let mut next = self.check_block(block);
        while let Some(part) = next {
            self.current = part;
            next = self.continuations[part];
        }
    }

    /// Ends the current block with a jump to another.
    pub fn jump(&mut self, to: Block) {
        self.terminate(Terminator::Jump, &[to]);
    }

    /// Ends the current block with a branch: to `then` if the condition holds, and else to
    /// `otherwise`. The condition is a [`Type::BOOL`].
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        let condition = self.draft.check(condition);
        self.terminate(Terminator::Branch(condition), &[then, otherwise]);
    }

    /// Ends the current block with a jump to the block that `cases` pairs with the value, or else
    /// to `otherwise`. The value's bits are read as unsigned.
    pub fn switch(&mut self, value: Value, cases: &[(u64, Block)], otherwise: Block) {
        let value = self.draft.check(value);
        // The first edge of a switch is its default.
        let mut successors = vec![otherwise];
        let mut numbered_edges = Vec::with_capacity(cases.len());
        for &(number, block) in cases {
            let edge = successors.len() as u32;
            successors.push(block);
            numbered_edges.push(Case { number, edge });
        }
        let terminator = Terminator::Switch(value, numbered_edges);
        self.terminate(terminator, &successors);
    }

    /// Ends the current block by returning from the function. For a struct, give its address.
    pub fn ret(&mut self, results: &[Value]) {
        let results = self.result_carriers(results);
        self.terminate(Terminator::Return(results.into()), &[]);
    }

    /// Ends the current block with the promise that control never reaches this point, as
    /// after a call that does not return.
    pub fn unreachable(&mut self) {
        self.terminate(Terminator::Unreachable, &[]);
    }

    /// Ends the current block with an instruction that stops the program, with a signal or a Wasm
    /// trap.
    pub fn trap(&mut self) {
        self.add_inst(Opcode::Intrinsic(Intrinsic::Trap), &[], &[]);
        self.unreachable();
    }

    /// Makes a symbol from [`declare_jump_target`](crate::Module::declare_jump_target) stand for
    /// the start of a block, as C's `&&label` does. The function has to reach a
    /// [`jump_indirect`](Self::jump_indirect).
    pub fn define_jump_target(&mut self, symbol: Symbol, block: Block) {
        let entry = self.block();
        self.function.blocks[entry.0].label = Some(symbol.0);
        self.indirect_jumps.entries.push(entry);
        self.aside(entry, |this| this.jump(block));
    }

    /// Ends the current block with a jump to the address of one of this function's
    /// [jump targets](Self::define_jump_target).
    pub fn jump_indirect(&mut self, address: Value) {
        if self
            .expect("`jump_indirect`", &[address], &[self.address_type])
            .is_none()
        {
            return;
        }
        let (dispatcher, destination) = match self.indirect_jumps.dispatcher {
            Some(known) => known,
            None => (self.block(), self.declare(Type(self.address_type), None)),
        };
        self.indirect_jumps.dispatcher = Some((dispatcher, destination));
        self.set(destination, address);
        self.jump(dispatcher);
    }

    /// Fills in the dispatcher, now that all targets are known.
    pub(super) fn finish_indirect_jumps(&mut self) {
        let entries = std::mem::take(&mut self.indirect_jumps.entries);
        match (self.indirect_jumps.dispatcher, entries.is_empty()) {
            (Some((dispatcher, destination)), false) => self.aside(dispatcher, |this| {
                let address = this.get(destination);
                this.terminate(Terminator::Indirect(address.0), &entries);
            }),
            (Some(_), true) => self
                .draft
                .fail("it jumps indirectly, and has no jump target"),
            (None, false) => self
                .draft
                .fail("it has a jump target, and no indirect jump"),
            (None, true) => {}
        }
    }

    /// Fills a block that the client does not know of. Its code belongs to no line.
    pub(super) fn aside(&mut self, block: Block, fill: impl FnOnce(&mut Self)) {
        let current = std::mem::replace(&mut self.current, block.0);
        let position = self.draft.position.take();
        fill(self);
        self.current = current;
        self.draft.position = position;
    }

    fn check_block(&mut self, Block(block): Block) -> Option<BlockId> {
        if self.function.blocks.is_valid(block) {
            return Some(block);
        }
        self.draft.fail("a block belongs to another function");
        None
    }

    pub(super) fn terminate(&mut self, terminator: Terminator, successors: &[Block]) {
        if successors
            .iter()
            .any(|&block| self.check_block(block).is_none())
        {
            return;
        }
        let position = self.draft.position;
        let block = self.open_block();
        block.terminator = terminator;
        block.terminator_position = position;
        block.edges = successors.iter().map(|block| Edge::to(block.0)).collect();
        self.has_terminator[self.current] = true;
    }
}
