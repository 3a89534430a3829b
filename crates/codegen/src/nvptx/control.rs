//! Writes terminators, and the moves that give the next block its parameters.

use ir_core::ssa::{Block, Terminator};
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{BlockId, Edge, Error, Type, ValueId};
use rustc_hash::FxHashSet;

use super::operands::Operand;
use super::writer::{Writer, emit, unsupported};

/// The copy of one of a jump's arguments to the register of its parameter.
struct Move {
    to: VirtualRegister,
    from: Operand,
    arg: ValueId,
    param: ValueId,
}

impl Writer<'_> {
    /// `next` is the block whose code follows.
    pub(super) fn terminator(&mut self, block: &Block, next: Option<BlockId>) -> Result<(), Error> {
        let edges = &block.edges;
        // Edges have been split, so only a jump passes arguments. Its moves belong to no line.
        if block.terminator == Terminator::Jump {
            self.position = None;
            self.move_arguments(&edges[0]);
        }
        self.position = block.terminator_position;
        match block.terminator {
            Terminator::Unreachable => emit!(self, "trap;"),
            Terminator::Return(ref results) => self.return_results(results),
            Terminator::Jump => self.jump(&edges[0], next),
            Terminator::Branch(condition) => self.branch(condition, &edges[0], &edges[1], next),
            Terminator::Table(index, ref entries) => self.jump_table(index, entries, edges),
            Terminator::Invoke => return Err(unsupported("an exception")),
            Terminator::Indirect(_) => return Err(unsupported("an indirect jump")),
            Terminator::Switch(..) => unreachable!("legalisation lowers switches"),
        }
        Ok(())
    }

    fn falls_through(&self, edge: &Edge, next: Option<BlockId>) -> bool {
        Some(self.layout.branch_target(self.function, edge)) == next
    }

    fn label(&self, edge: &Edge) -> String {
        let target = self.layout.branch_target(self.function, edge);
        self.layout.label(target)
    }

    fn jump(&mut self, edge: &Edge, next: Option<BlockId>) {
        if !self.falls_through(edge, next) {
            emit!(self, "bra {};", self.label(edge));
        }
    }

    fn branch(&mut self, condition: ValueId, then: &Edge, otherwise: &Edge, next: Option<BlockId>) {
        let predicate = self.condition(condition);
        if self.falls_through(then, next) {
            emit!(self, "@!{predicate} bra {};", self.label(otherwise));
        } else {
            emit!(self, "@{predicate} bra {};", self.label(then));
            self.jump(otherwise, next);
        }
    }

    /// Each of `entries` is an index into `edges`.
    fn jump_table(&mut self, value: ValueId, entries: &[u32], edges: &[Edge]) {
        let source = self.in_register(value);
        let index = self.temporary(Type::I32);
        emit!(self, "cvt.u32.u{} {index}, {source};", source.ty.bits());
        let ty = self.ty(value);
        if ty.bits() < 32 {
            emit!(self, "and.b32 {index}, {index}, {};", ty.mask());
        }
        let label_of = |&entry: &u32| self.label(&edges[entry as usize]);
        let labels: Vec<_> = entries.iter().map(label_of).collect();
        let labels = labels.join(", ");
        let table = self.line_label();
        emit!(
            self,
            "{table}: .branchtargets {labels}; brx.idx {index}, {table};"
        );
    }

    /// Writes a parallel move. An argument that an earlier move would overwrite is saved first.
    fn move_arguments(&mut self, edge: &Edge) {
        let mut overwritten = FxHashSet::default();
        let mut moves = Vec::with_capacity(edge.args.len());
        let params = &self.function.blocks[edge.target].params;
        for (&param, &arg) in params.iter().zip(&edge.args) {
            let to = self.register(param);
            let mut from = self.operand(arg);
            if from == Operand::Register(to) {
                continue;
            }
            if matches!(from, Operand::Register(register) if overwritten.contains(&register)) {
                let saved = self.temporary(to.ty);
                self.copy(saved, from);
                if self.registers.is_tracked(arg) {
                    self.define_in(saved, arg);
                }
                from = Operand::Register(saved);
            }
            overwritten.insert(to);
            moves.push(Move {
                to,
                from,
                arg,
                param,
            });
        }
        for Move {
            to,
            from,
            arg,
            param,
        } in moves
        {
            self.copy(to, from);
            if self.registers.is_tracked(param) {
                self.define_in(to, arg);
            }
        }
    }
}
