//! Cuts a client's steps into instructions and its blocks into basic blocks, and adds their edges.
//!
//! A binding takes effect as control falls from the instruction before it to the one after. So a
//! jump to that next instruction passes the binding by, unless the client begins a block before
//! the binding, or nothing falls through to it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ir_core::finished::{Block, Effect, Function, Step};
use ir_core::source::PositionId;
use ir_core::{BlockId, Edge, EntityRef, SecondaryMap};

use super::Code;
use super::effects::Describer;
use crate::instruction::{Destination, Flow};

/// Gives `function` its blocks, steps and effects.
pub(super) fn build(code: &Code, function: &mut Function) {
    let reached = code.frames.reached(code.listing);
    let destinations = reached.filter_map(|(_, it, _)| match it.flow.jump_destination()? {
        Destination::Offset(offset) => Some(offset as u32),
        _ => None,
    });
    let mut builder = Builder {
        code,
        function,
        describer: Describer::new(code),
        jump_targets: destinations.collect(),
        pieces: Vec::new(),
        first_pieces: SecondaryMap::new(),
        blocks_at: BTreeMap::new(),
    };
    for block in code.outline.function.blocks.keys() {
        builder.add_client_block(block);
    }
    for index in 0..builder.pieces.len() {
        builder.add_edges(BlockId::new(index));
    }
}

/// What we note about a basic block, which is a piece of one of the client's.
struct Piece {
    whole: BlockId,
    contents: Contents,
    /// The bindings at its start are for all paths, and not only for the one that falls into it.
    takes_jumps: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    /// No bytes.
    Empty,
    /// Instructions, of which the last has this index.
    Code(usize),
    /// Bytes that control never reaches.
    Data,
}

struct Builder<'a> {
    code: &'a Code<'a>,
    function: &'a mut Function,
    describer: Describer<'a>,
    jump_targets: BTreeSet<u32>,
    /// One for each of the function's blocks.
    pieces: Vec<Piece>,
    first_pieces: SecondaryMap<BlockId, Option<BlockId>>,
    /// The block of each instruction that a jump leads to.
    blocks_at: BTreeMap<u32, BlockId>,
}

impl Builder<'_> {
    fn add_client_block(&mut self, id: BlockId) {
        let outline = self.code.outline;
        let given = &outline.function.blocks[id];
        let block = self.begin(id, id != BlockId::ENTRY);
        self.first_pieces[id] = Some(block);
        self.function.blocks[block].params = given.params.clone();
        let end = outline.code_of(id).end;
        for index in given.steps.clone() {
            let step = &outline.function.steps[index];
            if step.code.start < end {
                self.begin_if_ended();
            }
            if step.code.is_empty() {
                self.add_plain_step(step.code.clone(), None, outline.effects(index));
            } else {
                self.add_bytes(step, outline.effects(index));
            }
        }
    }

    fn begin(&mut self, whole: BlockId, takes_jumps: bool) -> BlockId {
        self.pieces.push(Piece {
            whole,
            contents: Contents::Empty,
            takes_jumps,
        });
        let next_step = self.function.steps.len();
        self.function.blocks.push(Block {
            steps: next_step..next_step,
            ..Block::default()
        })
    }

    fn current(&mut self) -> &mut Piece {
        self.pieces.last_mut().expect("there is an entry block")
    }

    fn split(&mut self, takes_jumps: bool) {
        let whole = self.current().whole;
        self.begin(whole, takes_jumps);
    }

    /// Begins a block unless control goes straight on from the current one's bytes.
    fn begin_if_ended(&mut self) {
        let listing = self.code.listing;
        match self.current().contents {
            Contents::Empty => {}
            Contents::Data => self.split(true),
            Contents::Code(last) if !listing.falls_through(last) => self.split(true),
            Contents::Code(last) if matches!(listing.instructions[last].flow, Flow::Branch(_)) => {
                self.split(false);
            }
            Contents::Code(_) => {}
        }
    }

    /// Adds the instructions and the data of a client's step, whose effects are for the last.
    fn add_bytes(&mut self, step: &Step, effects: &[Effect]) {
        let code = self.code;
        let mut offset = step.code.start;
        for index in code.listing.within(&step.code) {
            if code.frames.before[index].is_none() {
                continue;
            }
            let bytes = &code.listing.instructions[index].code;
            self.add_data(offset..bytes.start, step.position);
            let is_last = bytes.end == step.code.end;
            self.add_instruction(index, step.position, if is_last { effects } else { &[] });
            offset = bytes.end;
        }
        self.add_data(offset..step.code.end, step.position);
    }

    fn add_data(&mut self, bytes: Range<u32>, position: Option<PositionId>) {
        if bytes.is_empty() {
            return;
        }
        self.begin_if_ended();
        self.add_plain_step(bytes, position, &[]);
        self.current().contents = Contents::Data;
    }

    fn add_instruction(&mut self, index: usize, position: Option<PositionId>, given: &[Effect]) {
        let bytes = self.code.listing.instructions[index].code.clone();
        self.begin_if_ended();
        if self.jump_targets.contains(&bytes.start) {
            let current = self.current();
            if current.contents != Contents::Empty || !current.takes_jumps {
                self.split(true);
            }
            let block = BlockId::new(self.pieces.len() - 1);
            self.blocks_at.insert(bytes.start, block);
        }
        if let Some(prelude) = self.describer.prelude(index, self.function) {
            self.add_plain_step(bytes.start..bytes.start, None, &[prelude]);
        }
        self.describer.describe(index, given, self.function);
        self.end_step(bytes, position);
        self.current().contents = Contents::Code(index);
    }

    fn add_plain_step(
        &mut self,
        bytes: Range<u32>,
        position: Option<PositionId>,
        effects: &[Effect],
    ) {
        let kept = effects.iter().filter(|it| !matches!(it, Effect::Frame(_)));
        self.function.effects.extend(kept.cloned());
        self.end_step(bytes, position);
    }

    /// Adds a step that has all effects since the previous one.
    fn end_step(&mut self, code: Range<u32>, position: Option<PositionId>) {
        let function = &mut *self.function;
        let first_effect = function.steps.last().map_or(0, |step| step.effects.end);
        function.steps.push(Step {
            code,
            position,
            effects: first_effect..function.effects.len() as u32,
        });
        let (_, block) = function.blocks.last_mut().expect("there is an entry block");
        block.steps.end += 1;
    }

    fn add_edges(&mut self, block: BlockId) {
        let outline = self.code.outline;
        let listing = self.code.listing;
        let piece = &self.pieces[block.index()];
        let next = self.pieces.get(block.index() + 1);
        let last = match piece.contents {
            Contents::Code(last) => Some(&listing.instructions[last]),
            Contents::Empty | Contents::Data => None,
        };

        let mut edges = Vec::new();
        let mut covered = BTreeSet::new();
        let ends_whole = next.is_none_or(|next| next.whole != piece.whole);
        if ends_whole || last.is_some_and(|it| it.flow.is_indirect_jump()) {
            edges = outline.function.blocks[piece.whole].edges.to_vec();
            covered = outline.destinations(piece.whole);
        }
        for edge in &mut edges {
            edge.target = self.first_pieces[edge.target].expect("every block was added");
        }
        if let Some(Destination::Offset(to)) = last.and_then(|it| it.flow.jump_destination())
            && !covered.contains(&(to as u32))
            && let Some(&target) = self.blocks_at.get(&(to as u32))
        {
            edges.push(Edge::to(target));
        }
        let falls_through = match piece.contents {
            Contents::Empty => edges.is_empty(),
            Contents::Code(last) => {
                listing.falls_through(last)
                    && !covered.contains(&listing.instructions[last].code.end)
            }
            Contents::Data => false,
        };
        if falls_through && next.is_some() {
            edges.push(Edge::to(BlockId::new(block.index() + 1)));
        }
        self.function.blocks[block].edges = edges.into();
    }
}
