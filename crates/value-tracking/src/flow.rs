//! Finds the holdings that are true on entry to each block, whichever way it is reached.
//!
//! This is a forward dataflow analysis, like available expressions.
//!
//! - The state is a set of holdings. The entry block starts with the function's arguments.
//! - The meet is intersection. Of a holding that two edges bring with different widths, the
//!   narrower stays. Along an edge, a parameter of the target is in the places of its argument, and
//!   in no place that held the parameter before.
//! - It terminates because the first edge to reach a block proposes its state, and each later
//!   visit can only remove holdings or narrow them.
//!
//! The states share their memory, so a block costs what it changes and not all that is held in it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ir_core::graph::{Cfg, Lists};
use ir_core::{BlockId, EntityRef, SecondaryMap};

use crate::aliases::field;
use crate::budget::{Forgotten, MAX_RUNS_PER_BLOCK};
use crate::holdings::Holdings;
use crate::program::{Holding, Program};
use crate::states::{State, States};

/// The holdings on entry to each block.
pub(crate) struct EntryStates {
    states: States,
    /// `None` for a block that no edge has reached.
    at_entry: SecondaryMap<BlockId, Option<State>>,
    pub(crate) forgotten: Forgotten,
    /// For each block, the edges that leave it.
    pub(crate) edges: Lists<Edge>,
}

impl EntryStates {
    /// Makes the holdings those on entry to a block. An unreachable block has none.
    pub(crate) fn load(&self, block: BlockId, holdings: &mut Holdings) {
        holdings.load(&self.states, self.at_entry[block].unwrap_or(State::EMPTY));
    }
}

pub(crate) fn holdings_at_entry(program: &Program, cfg: &Cfg) -> EntryStates {
    let mut flow = Flow::new(program, cfg);
    let edges = outgoing_edges(cfg);
    let mut worklist = Worklist::new(cfg);
    while let Some(block) = worklist.pop() {
        let edges = &edges[block.index()];
        if edges.is_empty() {
            continue;
        }
        let at_exit = flow.run_block(block);
        for &edge in edges {
            let brought = flow.pass_arguments(at_exit, edge);
            if flow.meet(edge.target, brought) {
                worklist.push(edge.target);
            }
        }
    }
    EntryStates {
        states: flow.states,
        at_entry: flow.at_entry,
        forgotten: flow.holdings.forgotten,
        edges,
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) target: BlockId,
    /// The index of this edge among the target's predecessors, and so among a parameter's
    /// arguments.
    pub(crate) index: usize,
}

/// For each block, the edges that leave it.
fn outgoing_edges(cfg: &Cfg) -> Lists<Edge> {
    let edges = cfg.reverse_postorder().iter().flat_map(|&target| {
        let sources = cfg.predecessors(target).iter().enumerate();
        sources.map(move |(index, source)| {
            let edge = Edge { target, index };
            (source.index(), edge)
        })
    });
    Lists::grouped(cfg.block_count(), edges)
}

struct Flow<'a> {
    program: &'a Program<'a>,
    cfg: &'a Cfg,
    holdings: Holdings,
    states: States,
    at_entry: SecondaryMap<BlockId, Option<State>>,
    /// How often each block has run.
    run_counts: SecondaryMap<BlockId, u32>,
    /// Scratch space for `pass_arguments`.
    arriving: Vec<Holding>,
}

impl<'a> Flow<'a> {
    fn new(program: &'a Program<'a>, cfg: &'a Cfg) -> Self {
        let mut holdings = Holdings::new(program);
        for &argument in &program.arguments {
            holdings.add(argument, program);
        }
        let mut states = States::new(holdings.storage_count(), cfg.block_count());
        let mut at_entry = SecondaryMap::with_capacity(cfg.block_count());
        at_entry[BlockId::ENTRY] = Some(holdings.save(&mut states));
        Self {
            program,
            cfg,
            holdings,
            states,
            at_entry,
            run_counts: SecondaryMap::with_capacity(cfg.block_count()),
            arriving: Vec::new(),
        }
    }

    /// Returns the state at the end of the block.
    fn run_block(&mut self, block: BlockId) -> State {
        self.run_counts[block] += 1;
        let at_entry = self.at_entry[block].expect("an edge has reached the block");
        self.holdings.load(&self.states, at_entry);
        for action in self.program.block_actions(block) {
            self.holdings.apply(action, self.program);
        }
        // Only the walk asks what has moved. Here the list would just grow.
        self.holdings.moved.clear();
        self.holdings.save(&mut self.states)
    }

    /// All that an edge brings to its target.
    fn pass_arguments(&mut self, at_exit: State, edge: Edge) -> State {
        let program = self.program;
        let parameters = &program.parameters[edge.target];
        if parameters.is_empty() {
            return at_exit;
        }
        self.holdings.load(&self.states, at_exit);
        for parameter in parameters {
            let Some(argument) = parameter.arguments[edge.index] else {
                continue;
            };
            let value = parameter.value;
            let bits = program.bits(value);
            let field = field(&program.values, argument).and_then(|field| field.low(bits));
            let within = field
                .into_iter()
                .flat_map(|field| self.holdings.places_of_field(field));
            let places = self
                .holdings
                .places_of(&program.values, argument, bits)
                .chain(within);
            self.arriving
                .extend(places.map(|place| Holding { place, value }));
            if self.holdings.forgotten.values.contains(&argument) {
                self.holdings.forgotten.values.insert(value);
            }
        }
        // If a place holds one of the target's parameters, that is from the previous iteration.
        for parameter in parameters {
            self.holdings.remove_value(parameter.value);
        }
        for holding in self.arriving.drain(..) {
            self.holdings.add(holding, program);
        }
        self.holdings.save(&mut self.states)
    }

    /// Meets the state of a block with what an edge brings. Returns whether it changed.
    fn meet(&mut self, block: BlockId, brought: State) -> bool {
        let old = self.at_entry[block];
        let new = match old {
            // Every cycle has a join, so it is enough that the states of joins only shrink.
            Some(old) if self.cfg.predecessors(block).len() > 1 => self.states.meet(old, brought),
            Some(_) | None => brought,
        };
        if old == Some(new) {
            return false;
        }
        let gives_up = self.run_counts[block] >= MAX_RUNS_PER_BLOCK;
        self.holdings.forgotten.is_any_value |= gives_up;
        self.at_entry[block] = Some(if gives_up { State::EMPTY } else { new });
        self.at_entry[block] != old
    }
}

/// A block's turn: blocks run round by round, and in reverse postorder within a round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    round: u32,
    rank: u32,
}

/// The blocks whose state has changed since they last ran.
pub(crate) struct Worklist<'a> {
    cfg: &'a Cfg,
    turns: BinaryHeap<Reverse<Turn>>,
    is_pending: SecondaryMap<BlockId, bool>,
    current: Turn,
}

impl<'a> Worklist<'a> {
    /// Starts with the entry block.
    pub(crate) fn new(cfg: &'a Cfg) -> Self {
        let entry = Turn { round: 0, rank: 0 };
        Self {
            cfg,
            turns: BinaryHeap::from([Reverse(entry)]),
            is_pending: SecondaryMap::with_capacity(cfg.block_count()),
            current: entry,
        }
    }

    pub(crate) fn pop(&mut self) -> Option<BlockId> {
        let Reverse(turn) = self.turns.pop()?;
        let block = self.cfg.reverse_postorder()[turn.rank as usize];
        self.is_pending[block] = false;
        self.current = turn;
        Some(block)
    }

    /// Adds a successor of the current block. The target of a back edge waits for the next round,
    /// so that all latches of a loop are seen before the loop is redone.
    pub(crate) fn push(&mut self, block: BlockId) {
        if self.is_pending[block] {
            return;
        }
        self.is_pending[block] = true;
        let rank = self.cfg.rank(block);
        let is_back_edge = rank <= self.current.rank;
        let round = self.current.round + u32::from(is_back_edge);
        self.turns.push(Reverse(Turn { round, rank }));
    }
}
