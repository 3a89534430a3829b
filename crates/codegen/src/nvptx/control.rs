//! How blocks end, and the moves that give the next block its parameters.

use ir_core::finished::Effect;
use ir_core::ssa::{Block, Terminator};
use ir_core::{BlockId, Edge, Error, Type};
use rustc_hash::FxHashSet;

use super::unsupported;
use super::writer::{Operand, Writer, emit, place};

impl Writer<'_> {
    /// `next` is the block whose code follows.
    pub(super) fn exit(&mut self, block: &Block, next: Option<BlockId>) -> Result<(), Error> {
        self.position = block.terminator_position;
        match block.terminator {
            Terminator::Unreachable => emit!(self, "trap;"),
            Terminator::Return(ref results) => self.leave(results),
            Terminator::Jump => {
                self.position = None;
                self.pass(&block.edges[0]);
                self.position = block.terminator_position;
                self.jump(&block.edges[0], next);
            }
            Terminator::Branch(condition) => {
                let (predicate, [then, otherwise]) = (
                    self.condition(condition),
                    [&block.edges[0], &block.edges[1]],
                );
                let (not, taken, other) = if Some(self.landing(then)) == next {
                    ("!", otherwise, then)
                } else {
                    ("", then, otherwise)
                };
                emit!(
                    self,
                    "@{not}{predicate} bra {};",
                    self.label(self.landing(taken))
                );
                self.jump(other, next);
            }
            Terminator::Table(index, ref entries) => {
                let wide = self.in_register(index);
                let index = self.temporary(Type::I32);
                let mask = self.values.ty(block.terminator.args()[0]).mask() as i32;
                emit!(self, "cvt.u32.u{} {index}, {wide};", wide.ty.bits());
                if mask != -1 {
                    emit!(self, "and.b32 {index}, {index}, {mask};");
                }
                let labels: Vec<_> = entries
                    .iter()
                    .map(|&edge| self.label(self.landing(&block.edges[edge as usize])))
                    .collect();
                let table = format!("$T{}", self.output.size());
                emit!(
                    self,
                    "{table}: .branchtargets {}; brx.idx {index}, {table};",
                    labels.join(", ")
                );
            }
            Terminator::Invoke => return Err(unsupported("an exception")),
            Terminator::Indirect(_) => return Err(unsupported("an indirect jump")),
            Terminator::Switch(..) => unreachable!("legalisation lowers switches"),
        }
        Ok(())
    }

    fn jump(&mut self, edge: &Edge, next: Option<BlockId>) {
        if Some(self.landing(edge)) != next {
            emit!(self, "bra {};", self.label(self.landing(edge)));
        }
    }

    /// An argument whose register an earlier move overwrites is saved first.
    fn pass(&mut self, edge: &Edge) {
        let (mut overwritten, mut moves) =
            (FxHashSet::default(), Vec::with_capacity(edge.args.len()));
        for (&param, &value) in self.function.blocks[edge.target]
            .params
            .iter()
            .zip(&edge.args)
        {
            let (to, mut from) = (self.register(param), self.operand(value));
            if from == Operand::Register(to) {
                continue;
            }
            if matches!(from, Operand::Register(register) if overwritten.contains(&register)) {
                let saved = self.temporary(to.ty);
                self.copy(saved, from);
                if self.is_tracked(value) {
                    self.effect(Effect::Define {
                        place: place(saved),
                        value,
                        is_zero_extended: false,
                    });
                }
                from = Operand::Register(saved);
            }
            overwritten.insert(to);
            moves.push((to, from, value, self.is_tracked(param)));
        }
        for (to, from, value, is_tracked) in moves {
            self.copy(to, from);
            if is_tracked {
                self.effect(Effect::Define {
                    place: place(to),
                    value,
                    is_zero_extended: false,
                });
            }
        }
    }
}
