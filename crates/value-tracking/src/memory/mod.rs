//! Finds which values are in the program's memory at each point. A *cell* is the fact that the
//! bytes at an address are those of a value, which a load or a store establishes.
//!
//! This is a forward dataflow analysis, like available loads.
//!
//! - The state is a short list of cells. `events` says what each step does, and `cells` applies it.
//! - The meet is intersection. Along an edge, a parameter gets the cells of its argument.
//! - It terminates because each later visit to a join can only remove cells.
//!
//! A cell names its address as a value, so it does not depend on any register. Like a holding, it
//! cannot go stale in a loop: the path that first defines its address or its value does not have it.

mod cells;
mod events;
mod losses;

use std::ops::Range;

pub(crate) use cells::{Cell, Change};
use cells::{Cells, is_worth_knowing};
pub(crate) use events::{Event, Events};
use ir_core::graph::{Cfg, Lists};
use ir_core::{BlockId, EntityRef, SecondaryMap, ValueId};
use losses::Losses;
pub use losses::MemoryGap;

use crate::budget::MAX_RUNS_PER_BLOCK;
use crate::flow::{Edge, Worklist};
use crate::program::Program;

/// The cells on entry to each block, and those at the point that the walk has reached.
pub(crate) struct Memory<'a> {
    program: &'a Program<'a>,
    /// Ranges of `saved`, or `None` for a block that no edge has reached.
    at_entry: SecondaryMap<BlockId, Option<Range<usize>>>,
    saved: Vec<Cell>,
    /// Whether a value has a cell at any point.
    is_ever_in_memory: SecondaryMap<ValueId, bool>,
    /// This is empty unless gaps are wanted.
    losses: Losses,
    /// The block of the current point, and the cells there.
    block: BlockId,
    current: Cells,
    /// The events from the current point on.
    ahead: &'a [Event],
}

impl<'a> Memory<'a> {
    /// `edges` are those that leave each block.
    pub(crate) fn new(program: &'a Program<'a>, cfg: &Cfg, edges: &Lists<Edge>) -> Self {
        let mut memory = Self {
            program,
            at_entry: SecondaryMap::new(),
            saved: Vec::new(),
            is_ever_in_memory: SecondaryMap::new(),
            losses: Losses::new(),
            block: BlockId::ENTRY,
            current: Cells::default(),
            ahead: &[],
        };
        let mut has_cells = false;
        for event in &program.memory_events {
            if let Change::Load(cell) | Change::Store(cell) = event.change
                && is_worth_knowing(&cell, program)
            {
                memory.is_ever_in_memory[cell.value] = true;
                has_cells = true;
            }
        }
        if has_cells {
            memory.solve(cfg, edges);
        }
        memory
    }

    fn solve(&mut self, cfg: &Cfg, edges: &Lists<Edge>) {
        self.at_entry.resize(cfg.block_count());
        self.at_entry[BlockId::ENTRY] = Some(0..0);
        let mut run_counts = SecondaryMap::<BlockId, u32>::with_capacity(cfg.block_count());
        let mut brought = Cells::default();
        let mut worklist = Worklist::new(cfg);
        while let Some(block) = worklist.pop() {
            run_counts[block] += 1;
            self.run_block(block);
            for &edge in &edges[block.index()] {
                brought.list.clear();
                if run_counts[edge.target] < MAX_RUNS_PER_BLOCK {
                    self.pass_arguments(edge, &mut brought);
                }
                let is_join = cfg.predecessors(edge.target).len() > 1;
                if self.meet(edge.target, is_join, &mut brought.list) {
                    worklist.push(edge.target);
                }
            }
        }
        self.current.list.clear();
    }

    fn run_block(&mut self, block: BlockId) {
        self.load(block);
        let end = self.program.function.blocks[block].steps.end as u32;
        for event in self.ahead.iter().take_while(|event| event.step < end) {
            self.current.apply(event.change, self.program, |_| {});
        }
    }

    /// Makes the start of a block the current point.
    fn load(&mut self, block: BlockId) {
        self.block = block;
        let saved = self.at_entry[block].clone().unwrap_or_default();
        self.current.list.clear();
        self.current.list.extend_from_slice(&self.saved[saved]);
        let events = &self.program.memory_events;
        let start = self.program.function.blocks[block].steps.start as u32;
        self.ahead = &events[events.partition_point(|event| event.step < start)..];
    }

    /// Fills `brought` with all that an edge from the current point brings to its target.
    fn pass_arguments(&mut self, edge: Edge, brought: &mut Cells) {
        let program = self.program;
        brought.list.extend_from_slice(&self.current.list);
        if brought.list.is_empty() {
            return;
        }
        let parameters = &program.parameters[edge.target];
        // A cell of one of the target's parameters is from the previous iteration.
        for parameter in parameters {
            if self.is_ever_in_memory[parameter.value] {
                brought.remove(|cell| cell.value == parameter.value, |_| {});
            }
        }
        for parameter in parameters {
            let argument = parameter.arguments[edge.index];
            let Some(argument) = argument.filter(|&it| self.is_ever_in_memory[it]) else {
                continue;
            };
            let value = parameter.value;
            for &cell in self.current.list.iter().filter(|it| it.value == argument) {
                self.is_ever_in_memory[value] = true;
                brought.add(Cell { value, ..cell }, program, |_| {});
            }
        }
    }

    /// Meets the state of a block with what an edge brings. Returns whether it changed.
    fn meet(&mut self, block: BlockId, is_join: bool, brought: &mut Vec<Cell>) -> bool {
        if let Some(range) = self.at_entry[block].clone() {
            let old = &self.saved[range];
            // Every cycle has a join, so it is enough that the states of joins only shrink.
            if is_join {
                brought.retain(|cell| old.contains(cell));
            }
            let is_same = brought.len() == old.len() && (is_join || brought == old);
            if is_same {
                return false;
            }
        }
        let start = self.saved.len();
        self.saved.extend_from_slice(brought);
        self.at_entry[block] = Some(start..self.saved.len());
        true
    }
}

// The walk.
impl Memory<'_> {
    /// Goes to the start of a block, and adds the values whose cells change to `moved`.
    pub(crate) fn enter(&mut self, block: BlockId, moved: &mut Vec<ValueId>) {
        if self.at_entry.is_empty() {
            return;
        }
        let old = &self.current.list[..];
        let new = &self.saved[self.at_entry[block].clone().unwrap_or_default()];
        if old != new {
            let lost = old.iter().filter(|cell| !new.contains(cell));
            let gained = new.iter().filter(|cell| !old.contains(cell));
            moved.extend(lost.chain(gained).map(|cell| cell.value));
        }
        self.load(block);
    }

    /// Goes past a step of the current block, including any call that it makes.
    pub(crate) fn run_step(&mut self, step: usize, moved: &mut Vec<ValueId>) {
        while let [event, rest @ ..] = self.ahead
            && event.step as usize == step
        {
            self.ahead = rest;
            let on_move = |value| moved.push(value);
            self.current.apply(event.change, self.program, on_move);
        }
    }

    pub(crate) fn is_ever_in_memory(&self, value: ValueId) -> bool {
        self.is_ever_in_memory[value]
    }

    /// The values that have a cell at some point.
    pub(crate) fn values(&self) -> impl Iterator<Item = ValueId> {
        let flags = self.is_ever_in_memory.iter();
        flags.filter_map(|(value, &is_in_memory)| is_in_memory.then_some(value))
    }

    /// The cells at the current point, oldest first.
    pub(crate) fn cells(&self) -> &[Cell] {
        &self.current.list
    }
}
