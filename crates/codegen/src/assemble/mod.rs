//! Encodes allocated code, and records what each machine instruction does to places.
//!
//! A target's [`Encoder`] supplies bytes, jumps and frame effects. All other effects follow from an
//! instruction's opcode and operands, here.

mod effects;
mod relax;

pub(crate) use effects::zeroes_upper_bits;
use ir_core::allocated::{self, Inst, Opcode, Operand, Simple};
use ir_core::finished::{self, Effect, Step};
use ir_core::source::PositionId;
use ir_core::{
    BlockId, EntityRef, Frame, Relocation, RelocationKind, RelocationTarget, Type, ValueId,
};
use relax::Gap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Backend;

pub(crate) trait Encoder {
    /// Encodes an instruction that takes bytes and is no plain jump. A branch only has to make its test,
    /// and returns the target's code for the condition.
    fn encode(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Operand],
        assembler: &mut Assembler,
    ) -> Option<Jump>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Jump {
    Always,
    /// Flipping the lowest bit of the code gives the opposite condition.
    If(u64),
}

pub(crate) struct Assembler<'a> {
    pub(crate) backend: Backend<'a>,
    /// The stack pointer is at no fixed distance from the slots.
    pub(crate) moves_stack: bool,
    /// Until relaxation, its offsets leave out the gaps.
    function: finished::Function,
    gaps: Vec<Gap>,
    /// For each block, the one at which its code really begins: itself, unless it only jumps on.
    landings: Vec<BlockId>,
    successors: SmallVec<[BlockId; 2]>,
    constants: FxHashMap<u128, u32>,
    /// Relocations of the pool whose addends still lack a block's offset.
    table_entries: Vec<(usize, BlockId)>,
    position: Option<PositionId>,
    /// What the instruction being encoded may have overwritten once its first step has run.
    early_clobbers: SmallVec<[Effect; 2]>,
    first_step: usize,
}

pub(crate) fn assemble(mut source: allocated::Function, backend: Backend) -> finished::Function {
    let mut function = finished::Function::new(source.header.clone());
    (function.values, function.frame) = (
        std::mem::take(&mut source.values),
        std::mem::take(&mut source.frame),
    );
    function.header.align = function.header.align.max(backend.machine.code_align());
    let (gaps, successors, constants, table_entries, position, early_clobbers, first_step) =
        Default::default();
    // Finished code lists its arguments apart, with their places.
    source.blocks[BlockId::ENTRY].params.clear();
    let landings = landings(&source);
    let mut assembler = Assembler {
        backend,
        moves_stack: source.moves_stack(),
        function,
        gaps,
        landings,
        successors,
        constants,
        table_entries,
        position,
        early_clobbers,
        first_step,
    };
    let mut encoder = backend.machine.encoder();
    for id in source.blocks.keys() {
        let first_step = assembler.function.steps.len();
        assembler.block(&source, id, &mut *encoder);
        let block = &mut source.blocks[id];
        let (params, edges) = (
            std::mem::take(&mut block.params),
            std::mem::take(&mut block.edges),
        );
        let steps = first_step..assembler.function.steps.len();
        assembler.function.blocks.push(finished::Block {
            label: block.label,
            premise: block.premise,
            params,
            steps,
            edges,
        });
    }
    let Assembler {
        mut function,
        gaps,
        table_entries,
        ..
    } = assembler;
    relax::fill_gaps(&mut function, gaps, backend.machine);
    for (index, block) in table_entries {
        function.pool.relocations[index].addend += i64::from(function.start_of(block));
    }
    function
}

fn takes_bytes(function: &allocated::Function, inst: &Inst) -> bool {
    match (inst.opcode, function.operands(inst)) {
        (
            Opcode::Bind(_)
            | Opcode::Label(_)
            | Opcode::Simple(Simple::Entry | Simple::Receive | Simple::Keep),
            _,
        ) => false,
        (Opcode::Simple(Simple::Constant), [_]) => false,
        (Opcode::Simple(Simple::Move), &[Operand::Result(to, _), Operand::Register(from)]) => {
            to != from
        }
        _ => true,
    }
}

fn landings(function: &allocated::Function) -> Vec<BlockId> {
    let only_jumps = |block: &allocated::Block| {
        let is_free = |inst: &Inst| {
            inst.opcode == Opcode::Simple(Simple::Jump) || !takes_bytes(function, inst)
        };
        block.label.is_none() && block.insts.iter().all(is_free)
    };
    let mut landings = vec![None; function.blocks.len()];
    landings[BlockId::ENTRY.index()] = Some(BlockId::ENTRY);
    let mut chain = Vec::new();
    for mut block in function.blocks.keys() {
        // Each block passed first lands on itself, which is the answer for one block of an empty loop.
        while landings[block.index()].is_none() {
            landings[block.index()] = Some(block);
            if only_jumps(&function.blocks[block]) {
                chain.push(block);
                block = function.blocks[block].edges[0].target;
            }
        }
        let landing = landings[block.index()];
        chain
            .drain(..)
            .for_each(|passed| landings[passed.index()] = landing);
    }
    landings.into_iter().flatten().collect()
}

impl Assembler<'_> {
    fn block(&mut self, source: &allocated::Function, id: BlockId, encoder: &mut dyn Encoder) {
        let block = &source.blocks[id];
        self.successors = block
            .edges
            .iter()
            .map(|edge| self.landings[edge.target.index()])
            .collect();
        let has_code = |block: &BlockId| self.landings[block.index()] == *block;
        let is_skipped = !has_code(&id);
        let next = if is_skipped {
            None
        } else {
            (id.index() + 1..source.blocks.len())
                .map(BlockId::new)
                .find(has_code)
        };
        for inst in &block.insts {
            (self.position, self.first_step) = (inst.position, self.function.steps.len());
            let operands = source.operands(inst);
            if inst.opcode == Opcode::Simple(Simple::Jump) {
                if !is_skipped {
                    self.jump(Jump::Always, self.successors[0], next);
                }
                continue;
            } else if !takes_bytes(source, inst) {
                self.describe_without_code(inst, operands);
                continue;
            }
            self.expect_clobbers(operands);
            let condition = encoder.encode(inst.opcode, inst.ty, operands, self);
            self.describe(inst, operands);
            if let Opcode::Call {
                handler: Some(handler),
                ..
            } = inst.opcode
            {
                let step = self.function.steps.len() - 1;
                self.function.landings.push(finished::Landing {
                    step,
                    pad: self.successors[1],
                    handler,
                });
                self.jump(Jump::Always, self.successors[0], next);
            }
            match condition {
                Some(Jump::If(code)) if Some(self.successors[0]) == next => {
                    self.jump(Jump::If(code ^ 1), self.successors[1], None)
                }
                Some(jump) => {
                    self.jump(jump, self.successors[0], None);
                    self.jump(Jump::Always, self.successors[1], next);
                }
                None => {}
            }
        }
        if next.is_some_and(|next| source.blocks[next].is_aligned) && source.header.align > 1 {
            self.position = None;
            self.gap(relax::Filling::Padding);
        }
    }

    fn jump(&mut self, jump: Jump, to: BlockId, next: Option<BlockId>) {
        if Some(to) != next {
            self.gap(relax::Filling::Jump(jump, to));
        }
    }

    fn gap(&mut self, filling: relax::Filling) {
        self.gaps.push(Gap::new(self.function.steps.len(), filling));
        self.add_step(0);
    }

    fn add_step(&mut self, size: u32) {
        let (start, effects) = (self.function.size(), self.function.effects.len() as u32);
        self.function.steps.push(Step {
            code: start..start + size,
            position: self.position,
            effects: effects..effects,
        });
    }

    /// Adds one machine instruction. The relocation's offset counts from its first byte.
    pub(crate) fn instruction(&mut self, bytes: &[u8], relocation: Option<Relocation>) {
        if self.function.steps.len() > self.first_step {
            std::mem::take(&mut self.early_clobbers)
                .into_iter()
                .for_each(|clobber| self.effect(clobber));
        }
        let code = &mut self.function.code;
        let start = code.bytes.len() as u64;
        code.relocations
            .extend(relocation.map(|relocation| Relocation {
                offset: start + relocation.offset,
                ..relocation
            }));
        code.bytes.extend_from_slice(bytes);
        self.add_step(bytes.len() as u32);
    }

    /// Gives the last step an effect.
    pub(crate) fn effect(&mut self, effect: Effect) {
        self.function.effects.push(effect);
        self.function
            .steps
            .last_mut()
            .expect("an effect follows its step")
            .effects
            .end += 1;
    }

    /// How many bytes there are so far. The difference of two is a distance, within one instruction.
    pub(crate) fn size(&self) -> u32 {
        self.function.size()
    }

    pub(crate) fn frame(&self) -> &Frame {
        &self.function.frame
    }

    pub(crate) fn type_of(&self, value: ValueId) -> Type {
        self.function.values.ty(value)
    }

    /// The offset in the pool of a constant of this many bytes.
    pub(crate) fn constant(&mut self, bits: u64, size: usize) -> u32 {
        let pool = &mut self.function.pool.bytes;
        *self
            .constants
            .entry(u128::from(bits) << 8 | size as u128)
            .or_insert_with(|| {
                pool.resize(pool.len().next_multiple_of(size), 0);
                pool.extend_from_slice(&u128::from(bits).to_le_bytes()[..size]);
                (pool.len() - size) as u32
            })
    }

    /// The offset in the pool of a table with, for each of these edges, 32 bits from the table to its target.
    pub(crate) fn jump_table(&mut self, edges: &[Operand], relative32: RelocationKind) -> u32 {
        let pool = &mut self.function.pool;
        let start = pool.bytes.len().next_multiple_of(4);
        for (offset, edge) in (start..).step_by(4).zip(edges) {
            let &Operand::Immediate(edge) = edge else {
                unreachable!("a table lists its edges by number")
            };
            self.table_entries
                .push((pool.relocations.len(), self.successors[edge as usize]));
            let (addend, target) = ((offset - start) as i64, RelocationTarget::Code);
            pool.relocations.push(Relocation {
                offset: offset as u64,
                kind: relative32,
                target,
                addend,
            });
            pool.bytes.resize(offset + 4, 0);
        }
        start as u32
    }
}
