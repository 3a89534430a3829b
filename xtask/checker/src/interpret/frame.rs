//! One activation of a function in the interpreter.

use super::variables::Contents;
use crate::program::{Action, Block, BlockId, Exit, Function, Inst, Position};

pub(crate) struct Frame<'a> {
    pub(crate) function: &'a Function,
    pub(super) block: &'a Block,
    /// The index of the instruction that runs next. One past the last stands for the exit.
    pub(super) next: usize,
    /// The next instruction is a call, and its callee has been entered.
    pub(super) has_called: bool,
    pub(super) values: Vec<u128>,
    /// The address of each slot. It is virtual until the real program reveals it.
    pub(super) slots: Vec<u64>,
    pub(super) variables: Vec<Contents>,
}

impl<'a> Frame<'a> {
    pub(super) fn new(function: &'a Function, arguments: &[u128], slots: Vec<u64>) -> Self {
        let mut frame = Self {
            function,
            block: &function.blocks[BlockId::ENTRY],
            next: 0,
            has_called: false,
            values: vec![0; function.values.len()],
            slots,
            variables: vec![Contents::default(); function.variables.len()],
        };
        frame.jump_to(BlockId::ENTRY, arguments);
        frame
    }

    pub(super) fn jump_to(&mut self, block: BlockId, arguments: &[u128]) {
        self.block = &self.function.blocks[block];
        self.next = 0;
        for (&param, &argument) in self.block.params.iter().zip(arguments) {
            self.values[param] = argument;
        }
    }

    /// The position of what runs next, or `None` if that is only debug information.
    pub(crate) fn position(&self) -> Option<Position> {
        match self.block.insts.get(self.next) {
            Some(&Inst::Code(_, position)) => Some(position),
            Some(Inst::Let(_) | Inst::Bind(_)) => None,
            None => Some(self.block.exit_position),
        }
    }

    /// What the next instruction does, unless it is debug information or the exit.
    pub(super) fn action(&self) -> Option<&'a Action> {
        match self.block.insts.get(self.next)? {
            Inst::Code(action, _) => Some(action),
            Inst::Let(_) | Inst::Bind(_) => None,
        }
    }

    pub(crate) fn is_at_statement(&self) -> bool {
        matches!(self.action(), Some(Action::Statement))
    }

    pub(crate) fn is_about_to_call(&self) -> bool {
        matches!(self.action(), Some(Action::Call { .. })) && !self.has_called
    }

    pub(crate) fn is_about_to_return(&self) -> bool {
        self.next == self.block.insts.len() && matches!(self.block.exit, Exit::Return(_))
    }
}
