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

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ir_core::graph::{Cfg, Lists};
use ir_core::{BlockId, EntityRef, Place, SecondaryMap, ValueId};

use crate::holdings::Holdings;
use crate::program::{Holding, Parameter, Program, value_map};

/// For each block its sorted holdings, or `None` if no edge has reached it.
pub(crate) struct EntryStates(SecondaryMap<BlockId, Option<Vec<Holding>>>);

impl EntryStates {
    /// The sorted holdings on entry to a block. An unreachable block has none.
    pub(crate) fn of(&self, block: BlockId) -> &[Holding] {
        self.0[block].as_deref().unwrap_or_default()
    }
}

pub(crate) fn holdings_at_entry(program: &Program, cfg: &Cfg) -> EntryStates {
    let mut flow = Flow::new(program);
    let mut states = EntryStates(SecondaryMap::with_capacity(cfg.block_count()));
    states.0[BlockId::ENTRY] = Some(flow.function_entry());

    let edges = outgoing_edges(cfg);
    let mut worklist = Worklist::new(cfg);
    while let Some(block) = worklist.pop() {
        flow.run_block(block, states.of(block));
        for &edge in &edges[block.index()] {
            let is_changed = flow.meet(&mut states.0[edge.target], edge);
            if is_changed {
                worklist.push(edge.target);
            }
        }
    }
    states
}

#[derive(Clone, Copy)]
struct Edge {
    target: BlockId,
    /// The index of this edge among the target's predecessors, and so among a parameter's
    /// arguments.
    index: usize,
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

/// Where a value is defined as a block parameter.
#[derive(Clone, Copy)]
struct ParameterSite<'a> {
    block: BlockId,
    parameter: &'a Parameter,
}

struct Flow<'a> {
    program: &'a Program<'a>,
    /// The state at the end of the block that ran last.
    holdings: Holdings,
    parameter_sites: SecondaryMap<ValueId, Option<ParameterSite<'a>>>,
}

impl<'a> Flow<'a> {
    fn new(program: &'a Program<'a>) -> Self {
        let mut parameter_sites = value_map(&program.values);
        for (block, parameters) in program.parameters.iter() {
            for parameter in parameters {
                parameter_sites[parameter.value] = Some(ParameterSite { block, parameter });
            }
        }
        Self {
            program,
            holdings: Holdings::new(program),
            parameter_sites,
        }
    }

    fn function_entry(&mut self) -> Vec<Holding> {
        for &argument in &self.program.arguments {
            self.holdings.add(argument, self.program);
        }
        let mut state = self.holdings.all().collect();
        normalise(&mut state);
        state
    }

    fn run_block(&mut self, block: BlockId, at_entry: &[Holding]) {
        self.holdings.load(at_entry);
        for action in self.program.block_actions(block) {
            self.holdings.apply(action, self.program);
        }
        // Only the walk asks what has moved. Here the list would just grow.
        self.holdings.moved.clear();
    }

    /// Meets the state of an edge's target with what the edge brings. Returns whether it changed.
    fn meet(&self, state: &mut Option<Vec<Holding>>, edge: Edge) -> bool {
        let Some(state) = state else {
            *state = Some(self.first_state(edge));
            return true;
        };
        let mut is_changed = false;
        state.retain_mut(|holding| {
            let Some(bits) = self.bits_brought(*holding, edge) else {
                is_changed = true;
                return false;
            };
            is_changed |= bits != holding.place.bits;
            holding.place.bits = bits;
            true
        });
        if is_changed {
            normalise(state);
        }
        is_changed
    }

    /// All that an edge brings to its target.
    fn first_state(&self, edge: Edge) -> Vec<Holding> {
        // If a place holds one of the target's parameters, that is from the previous iteration.
        let is_kept = |holding: &Holding| self.as_parameter(holding.value, edge.target).is_none();
        let mut state: Vec<_> = self.holdings.all().filter(is_kept).collect();
        for parameter in &self.program.parameters[edge.target] {
            let value = parameter.value;
            let places = self.argument_places(parameter, edge);
            state.extend(places.map(|place| Holding { place, value }));
        }
        normalise(&mut state);
        state
    }

    /// How many bits of a holding are still true at the end of an edge, if any.
    fn bits_brought(&self, holding: Holding, edge: Edge) -> Option<u16> {
        if let Some(parameter) = self.as_parameter(holding.value, edge.target) {
            let mut places = self.argument_places(parameter, edge);
            let is_there = places.any(|place| place == holding.place);
            return is_there.then_some(holding.place.bits);
        }
        let bits = self.holdings.held_bits(holding)?;
        Some(bits.min(holding.place.bits))
    }

    /// The parameter that a value is, if it is one of this block's.
    fn as_parameter(&self, value: ValueId, block: BlockId) -> Option<&'a Parameter> {
        let site = self.parameter_sites[value]?;
        (site.block == block).then_some(site.parameter)
    }

    /// The places that hold all of what an edge passes for a parameter.
    fn argument_places(&self, parameter: &Parameter, edge: Edge) -> impl Iterator<Item = Place> {
        let values = &self.program.values;
        let bits = self.program.bits(parameter.value);
        let argument = parameter.arguments[edge.index].into_iter();
        argument.flat_map(move |argument| self.holdings.places_of(values, argument, bits))
    }
}

fn normalise(state: &mut Vec<Holding>) {
    state.sort_unstable();
    state.dedup();
}

/// A block's turn: blocks run round by round, and in reverse postorder within a round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    round: u32,
    rank: u32,
}

/// The blocks whose state has changed since they last ran.
struct Worklist<'a> {
    cfg: &'a Cfg,
    turns: BinaryHeap<Reverse<Turn>>,
    is_pending: SecondaryMap<BlockId, bool>,
    current: Turn,
}

impl<'a> Worklist<'a> {
    /// Starts with the entry block.
    fn new(cfg: &'a Cfg) -> Self {
        let entry = Turn { round: 0, rank: 0 };
        Self {
            cfg,
            turns: BinaryHeap::from([Reverse(entry)]),
            is_pending: SecondaryMap::with_capacity(cfg.block_count()),
            current: entry,
        }
    }

    fn pop(&mut self) -> Option<BlockId> {
        let Reverse(turn) = self.turns.pop()?;
        let block = self.cfg.reverse_postorder()[turn.rank as usize];
        self.is_pending[block] = false;
        self.current = turn;
        Some(block)
    }

    /// Adds a successor of the current block. The target of a back edge waits for the next round,
    /// so that all latches of a loop are seen before the loop is redone.
    fn push(&mut self, block: BlockId) {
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
