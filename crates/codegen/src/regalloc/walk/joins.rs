//! Decides where values are on entry to a block, and adds the moves that take them there.
//!
//! Invariant: only a jump leads to a join, so the moves of an edge can go just before it.

use ir_core::allocated::{Opcode, Simple};
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, EntityRef};

use super::Walk;
use crate::regalloc::allocation::{Location, Phase};
use crate::regalloc::hoist::EdgeBlock;
use crate::regalloc::parallel_moves::{Transfer, Transfers};
use crate::regalloc::span::early;
use crate::register_class::{PerClass, RegisterClass};
use crate::selected::Virtual;

/// A value enters a join at home if at least this share of the arrivals have it in a register.
const MIN_RESIDENT_SHARE: f32 = 0.25;

/// How many moves between registers take as long as one jump.
const MOVES_PER_JUMP: f32 = 2.0;

/// How a value arrives at a join, over the edges from the blocks that have been walked.
#[derive(Clone, Copy, Default)]
pub(super) struct Arrivals {
    /// The join that this is about.
    join: Option<BlockId>,
    /// The count and the total cost of the edges on which it is in a register.
    count: usize,
    cost: f32,
    /// Its register on the costliest of those, and whether it is in another on some.
    register: Option<Reg>,
    highest_cost: f32,
    is_scattered: bool,
    is_dirty: bool,
}

/// The count and the total cost of all edges that [`Arrivals`] covers.
#[derive(Default)]
struct Edges {
    count: usize,
    cost: f32,
}

impl Walk<'_> {
    /// Sets up the state at the start of the current block.
    pub(super) fn enter(&mut self) {
        match self.code.order.cfg.predecessors(self.block) {
            [] => {}
            &[only] if self.code.params(self.block).next().is_none() => self.continue_from(only),
            predecessors => self.enter_join(predecessors),
        }
    }

    /// Goes back to the state at the end of a block. Returns false if the walk has not got there.
    fn resume(&mut self, block: BlockId) -> bool {
        let Some(exit) = self.blocks[block].exit else {
            return false;
        };
        self.state.clone_from(&self.exits[exit as usize]);
        for register in self.state.live.iter() {
            self.values[self.state.resident(register).index()].register = Some(register);
        }
        true
    }

    fn continue_from(&mut self, predecessor: BlockId) {
        assert!(self.resume(predecessor), "a dominator comes first");
        let live_in = self.liveness.live_in(self.block).iter();
        self.state.live = live_in.filter_map(|&value| self.residence(value)).collect();
    }

    fn enter_join(&mut self, predecessors: &[BlockId]) {
        let code = self.code;
        let edges = self.count_arrivals(predecessors);

        let start = early(self.inst);
        let live_in = self.liveness.live_in(self.block).iter();
        let params = code.params(self.block);
        let params = params.filter(|&param| self.liveness.registers[param].uses > 0);
        let values =
            (live_in.map(|&value| (value, false))).chain(params.map(|param| (param, true)));

        // Those with a home come first, and the others take what is left.
        for (value, is_param) in values.clone() {
            if let Some(home) = self.home(value, start)
                && self.enters_at_home(value, home, is_param, &edges)
            {
                self.admit(value, home, is_param);
            }
        }
        if code.blocks[self.block].loop_end.is_none() {
            for (value, is_param) in values {
                if let Some(register) = self.guest_register(value, is_param, &edges) {
                    self.admit(value, register, is_param);
                }
            }
        }
        self.blocks[self.block].entry = Some(self.entries.len() as u32);
        self.entries.push(self.state.clone());
    }

    /// Fills in [`Walk::arrivals`], and leaves the state as the meet of the walked predecessors.
    fn count_arrivals(&mut self, predecessors: &[BlockId]) -> Edges {
        let code = self.code;
        let mut edges = Edges::default();
        let mut joined = None;
        for &predecessor in predecessors {
            if !self.resume(predecessor) {
                continue;
            }
            let cost = code.blocks[predecessor].cost;
            joined
                .get_or_insert_with(|| self.state.clone())
                .meet(&self.state);
            edges.count += 1;
            edges.cost += cost;
            for register in self.state.live.iter() {
                self.add_arrival(self.state.resident(register), register, cost);
            }
            for (param, arg) in code.passed(predecessor) {
                if let Some(register) = self.residence(arg) {
                    self.add_arrival(param, register, cost);
                }
            }
        }
        self.state = joined.expect("some predecessor comes first");
        edges
    }

    fn add_arrival(&mut self, value: Virtual, register: Reg, cost: f32) {
        let mut arrivals = self.arrivals_of(value);
        arrivals.join = Some(self.block);
        arrivals.count += 1;
        arrivals.cost += cost;
        arrivals.is_scattered |= arrivals.register.is_some_and(|other| other != register);
        arrivals.is_dirty |= self.state.dirty.contains(register);
        if cost > arrivals.highest_cost {
            arrivals.highest_cost = cost;
            arrivals.register = Some(register);
        }
        self.arrivals[value] = arrivals;
    }

    fn arrivals_of(&self, value: Virtual) -> Arrivals {
        let arrivals = self.arrivals[value];
        match arrivals.join == Some(self.block) {
            true => arrivals,
            false => Arrivals::default(),
        }
    }

    fn enters_at_home(&self, value: Virtual, home: Reg, is_param: bool, edges: &Edges) -> bool {
        let is_resident = self.arrivals_of(value).cost >= MIN_RESIDENT_SHARE * edges.cost;
        let Some(span) = self.code.blocks[self.block].loop_span() else {
            return is_resident;
        };
        let is_accessed = || !self.webs.accesses(self.webs.leader(value), span).is_empty();
        let is_disturbed = || {
            let is_caller_saved = !self.code.registers.callee_saved.contains(home);
            is_caller_saved && self.plan.wanted.within(span).contains(home)
        };
        is_param || (is_resident && !is_disturbed()) || is_accessed()
    }

    /// The register that a value without a home keeps, if it arrives in one on every edge.
    fn guest_register(&self, value: Virtual, is_param: bool, edges: &Edges) -> Option<Reg> {
        let arrivals = self.arrivals_of(value);
        if arrivals.count < edges.count || self.residence(value).is_some() {
            return None;
        }
        let is_worth_moves = is_param && arrivals.is_dirty;
        let usual = arrivals.register?;
        if !is_worth_moves {
            return (!arrivals.is_scattered).then_some(usual);
        }
        let class = self.code.registers.by_class[self.code.class(value)];
        let free = (class & self.usable()) - self.state.live;
        free.contains(usual).then_some(usual).or(free.iter().next())
    }

    /// Lets a value enter the current join in a register, unless another has taken that.
    fn admit(&mut self, value: Virtual, register: Reg, is_param: bool) {
        if self.state.live.contains(register) {
            return;
        }
        let is_dirty = is_param || self.arrivals_of(value).is_dirty;
        self.settle(value, register, is_dirty);
        if is_param {
            self.values[value.index()].birth = Some((register, self.inst));
        }
    }

    /// Adds the moves on the edges into a block, if it is a join.
    pub(super) fn connect(&mut self, block: BlockId) {
        let Some(entry) = self.blocks[block].entry else {
            return;
        };
        self.phase = Phase::Operands;
        for &predecessor in self.code.order.cfg.predecessors(block) {
            self.resume(predecessor);
            self.has_frame = self.code.has_frame(predecessor) && self.code.has_frame(block);
            self.inst = self.code.blocks[predecessor].last_inst();
            self.connect_edge(predecessor, block, entry as usize);
        }
    }

    /// The successor of a two-way branch whose instructions may be worth hoisting above it.
    pub(super) fn edge_block(&self, branch: BlockId) -> Option<EdgeBlock> {
        let code = self.code;
        let &[first, second] = code.order.cfg.successors(branch) else {
            return None;
        };
        if !matches!(
            code.opcode(code.blocks[branch].last_inst()),
            Opcode::Branch(_)
        ) {
            return None;
        }
        let is_edge = |&(block, _): &(BlockId, BlockId)| {
            let is_constant = |inst| code.opcode(inst) == Opcode::Simple(Simple::Constant);
            let last = code.blocks[block].last_inst();
            code.args(block).next().is_some()
                && (code.blocks[block].insts.start..last).all(is_constant)
        };
        let cost = |block: BlockId| code.blocks[block].cost;
        let edges = [(first, second), (second, first)]
            .into_iter()
            .filter(is_edge);
        let (block, other) = edges.max_by(|a, b| cost(a.0).total_cmp(&cost(b.0)))?;

        let state = &self.exits[self.blocks[branch].exit? as usize];
        let live_in = self.liveness.live_in(other);
        let mut protected = state.holding(|value| live_in.binary_search(&value).is_ok());
        if !code.has_frame(branch) {
            protected = protected | code.registers.callee_saved;
        }
        let limit = (MOVES_PER_JUMP * cost(block) / cost(other)) as usize;
        Some(EdgeBlock {
            block,
            branch,
            protected,
            limit,
        })
    }

    fn connect_edge(&mut self, from: BlockId, to: BlockId, entry: usize) {
        let code = self.code;
        let entry = self.entries[entry].clone();
        let residents = || entry.live.iter().map(|each| (entry.resident(each), each));
        let entry_register = |value| residents().find(|&(each, _)| each == value);
        let mut transfers = PerClass::<Transfers>::default();
        let mut fill = |walk: &Self, register: Reg, value: Virtual| {
            if !walk.state.holds(register, value) {
                let to = Location::Register(register);
                let from = walk.source(value);
                transfers[code.class(value)].push(Transfer { to, from });
            }
        };

        // The values that live on are filled first. Unless they stay dirty, they are also spilled.
        let mut stays_dirty = RegSet::EMPTY;
        let is_param = |value| self.liveness.registers[value].defined_in == to;
        for (value, register) in residents().filter(|&(value, _)| !is_param(value)) {
            fill(self, register, value);
            if entry.dirty.contains(register)
                && let Some(residence) = self.residence(value)
            {
                stays_dirty.insert(residence);
            }
        }
        for register in ((self.state.live & self.state.dirty) - stays_dirty).iter() {
            let value = self.state.resident(register);
            if self.liveness.live_in(to).binary_search(&value).is_ok() {
                self.spill(register);
            }
        }

        let mut to_slots = Vec::new();
        for (param, arg) in code.passed(from) {
            if let Some((_, register)) = entry_register(param) {
                fill(self, register, arg);
            } else if self.liveness.registers[param].uses == 0 {
                continue;
            } else if self.slot(param) != self.slot(arg) {
                to_slots.push((param, arg));
            } else if let Some(register) = self.residence(arg) {
                self.spill(register);
            }
        }
        for (param, arg) in to_slots {
            let to = self.slot(param);
            let from = self.source(arg);
            transfers[code.class(param)].push(Transfer { to, from });
        }
        for class in RegisterClass::ALL {
            self.emit_parallel(class, std::mem::take(&mut transfers[class]), entry.live);
        }
    }
}
