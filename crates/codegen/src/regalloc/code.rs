//! Selected code as the allocator sees it.
//!
//! Invariant: instructions are numbered consecutively through the blocks of [`Order::blocks`],
//! leaving out the hidden ones. `rewrite` counts them in the same way.

use std::ops::Range;

use ir_core::allocated::Opcode;
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, SecondaryMap};

use super::span::{Point, Span, early, inst_at, late, within};
use crate::order::Order;
use crate::register_class::{PerClass, RegisterClass};
use crate::selected::{Mention, Selected, SelectedInst, Virtual};

/// What an instruction's bytes cost, in units of running it once for each call of the function.
pub(super) const SIZE_COST: f32 = 1.0 / 3.0;

/// The registers that a function may use.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub(super) by_class: PerClass<RegSet>,
    pub(super) all: RegSet,
    /// Those that the prologue has to save if they are used.
    pub(super) callee_saved: RegSet,
    /// Those that make for the shortest instructions.
    pub(super) compact: RegSet,
}

pub(super) struct Code<'a> {
    pub(super) selected: &'a mut Selected,
    pub(super) order: &'a Order,
    pub(super) registers: Registers,
    pub(super) insts: Vec<Inst>,
    pub(super) blocks: SecondaryMap<BlockId, Block>,
    /// The late point of each call, in order.
    calls: Vec<Point>,
}

pub(super) struct Inst {
    /// Its index in `Selected::insts`.
    pub(super) index: u32,
    pub(super) mentions: Range<u32>,
    pub(super) block: BlockId,
    /// The first instruction from this one on that is a call or ends the block.
    pub(super) barrier: u32,
}

#[derive(Clone, Default)]
pub(super) struct Block {
    pub(super) insts: Range<u32>,
    /// What it costs to add an instruction to the block, in time and size.
    pub(super) cost: f32,
    /// If an edge leads back to the block, the point at which its loop ends.
    pub(super) loop_end: Option<Point>,
}

impl Block {
    pub(super) fn span(&self) -> Span {
        Span::new(early(self.insts.start), early(self.insts.end))
    }

    pub(super) fn last_inst(&self) -> u32 {
        self.insts.end - 1
    }

    /// The span of the loop that the block is the header of.
    pub(super) fn loop_span(&self) -> Option<Span> {
        Some(Span::new(early(self.insts.start), self.loop_end?))
    }
}

impl<'a> Code<'a> {
    pub(super) fn new(selected: &'a mut Selected, order: &'a Order, registers: Registers) -> Self {
        let mut code = Self {
            insts: Vec::with_capacity(selected.insts.len()),
            blocks: SecondaryMap::new(),
            calls: Vec::new(),
            selected,
            order,
            registers,
        };
        code.blocks.resize(order.cfg.block_count());
        for &block in &order.blocks {
            code.add_block(block);
        }
        code.find_loop_ends();
        for (block, frequency) in code.blocks.values_mut().zip(&order.frequencies) {
            block.cost = frequency + SIZE_COST;
        }
        code
    }

    fn add_block(&mut self, block: BlockId) {
        let start = self.insts.len();
        for index in self.selected.blocks[block].insts.clone() {
            let inst = &self.selected.insts[index];
            if !inst.clobbers.is_empty() {
                self.calls.push(late(self.insts.len() as u32));
            }
            if !inst.is_hidden {
                self.insts.push(Inst {
                    index: index as u32,
                    mentions: inst.mentions.clone(),
                    block,
                    barrier: 0,
                });
            }
        }
        let insts = start as u32..self.insts.len() as u32;
        let mut barrier = insts.end - 1;
        for inst in insts.clone().rev() {
            if self.is_call(inst) {
                barrier = inst;
            }
            self.insts[inst as usize].barrier = barrier;
        }
        self.blocks[block].insts = insts;
    }

    fn find_loop_ends(&mut self) {
        let order = self.order;
        for &block in order.blocks.iter().rev() {
            let span = self.blocks[block].span();
            // An irreducible loop has only its back edge to show for it.
            for &successor in order.cfg.successors(block) {
                if self.blocks[successor].span().start <= span.start {
                    self.extend_loop(successor, span.end);
                }
            }
            let Some(header) = order.loops.innermost(block) else {
                continue;
            };
            self.extend_loop(header, span.end);
            if header == block
                && let Some(outer) = order.loops.outer(header)
                && let Some(end) = self.blocks[header].loop_end
            {
                self.extend_loop(outer, end);
            }
        }
    }

    fn extend_loop(&mut self, header: BlockId, end: Point) {
        let loop_end = &mut self.blocks[header].loop_end;
        *loop_end = (*loop_end).max(Some(end));
    }

    pub(super) fn register_count(&self) -> usize {
        self.selected.classes.len()
    }

    pub(super) fn class(&self, register: Virtual) -> RegisterClass {
        self.selected.classes[register]
    }

    pub(super) fn inst(&self, inst: u32) -> &SelectedInst {
        &self.selected.insts[self.insts[inst as usize].index as usize]
    }

    /// The indices of an instruction's mentions in `Selected::mentions`.
    pub(super) fn mention_range(&self, inst: u32) -> Range<usize> {
        let range = &self.insts[inst as usize].mentions;
        range.start as usize..range.end as usize
    }

    pub(super) fn mentions(&self, inst: u32) -> &[Mention] {
        &self.selected.mentions[self.mention_range(inst)]
    }

    pub(super) fn params(&self, block: BlockId) -> impl Iterator<Item = Virtual> + Clone {
        virtuals(&self.selected.blocks[block].params)
    }

    pub(super) fn args(&self, block: BlockId) -> impl Iterator<Item = Virtual> + Clone {
        virtuals(&self.selected.blocks[block].args)
    }

    /// The parameters that a block's jump assigns, each with its argument.
    pub(super) fn passed(&self, block: BlockId) -> impl Iterator<Item = (Virtual, Virtual)> {
        let successor = self.order.cfg.successors(block).first();
        let params = successor.map_or(&[][..], |&next| &self.selected.blocks[next].params);
        virtuals(params).zip(self.args(block))
    }

    pub(super) fn block_of(&self, inst: u32) -> BlockId {
        self.insts[inst as usize].block
    }

    /// What it costs to add an instruction next to this one.
    pub(super) fn cost(&self, inst: u32) -> f32 {
        self.blocks[self.block_of(inst)].cost
    }

    /// Whether the instruction is a call that returns, or clobbers registers as one does.
    pub(super) fn is_call(&self, inst: u32) -> bool {
        !self.inst(inst).clobbers.is_empty()
    }

    /// Whether a value that is live in these spans lives across a call.
    pub(super) fn crosses_call(&self, spans: &[Span]) -> bool {
        let crossed = |span: &Span| within(&self.calls, span.interior(), |&point| point);
        spans.iter().any(|span| !crossed(span).is_empty())
    }

    pub(super) fn opcode(&self, inst: u32) -> Opcode {
        self.inst(inst).inst.opcode
    }

    /// How far a value can live from `start` on without crossing a call or leaving its block.
    pub(super) fn horizon(&self, start: Point) -> Point {
        let inst = inst_at(start);
        let ends_block = inst == self.blocks[self.block_of(inst)].last_inst();
        let next = if ends_block { inst } else { inst_at(start + 1) };
        late(self.insts[next as usize].barrier)
    }

    /// Whether the prologue will have run, so that a saved register is free to use.
    pub(super) fn has_frame(&self, block: BlockId) -> bool {
        let save_point = self.selected.save_point;
        save_point == BlockId::ENTRY || self.order.dominators.dominates(save_point, block)
    }
}

fn virtuals(names: &[Reg]) -> impl Iterator<Item = Virtual> + Clone {
    let named = |&name| Virtual::named(name).expect("edges pass virtual registers");
    names.iter().map(named)
}
