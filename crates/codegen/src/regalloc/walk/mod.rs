//! Walks through the code in order, and decides where each value is at each instruction.
//!
//! A block with one predecessor starts as that one ends. A join chooses where its values arrive,
//! and each jump to it moves them there. A value that leaves its register is spilled, and is
//! reloaded when it is next needed. Unless those spills together cost far less than one at the value's
//! definition, that one replaces them in the end.
//!
//! `state` says what the registers hold, `insts` meets constraints, `choice` picks registers, and
//! `joins` handles the edges.

mod choice;
mod insts;
mod joins;
mod state;

use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, EntityRef, SecondaryMap};
use joins::Arrivals;
use state::State;

use super::allocation::{Allocation, Location, Move, Phase};
use super::code::Code;
use super::liveness::Liveness;
use super::parallel_moves::{Scratch, Transfers, sequence};
use super::plan::Plan;
use super::span::Point;
use super::webs::Webs;
use super::worth::Worths;
use crate::register_class::RegisterClass;
use crate::selected::Virtual;

/// A value is spilled at its definition if its other spills cost this share of that one. They are
/// several, and often lengthen an edge.
const MIN_SPILL_SHARE: f32 = 0.25;

pub(super) fn walk(
    code: &Code,
    liveness: &Liveness,
    webs: &Webs,
    plan: Plan,
    worths: &Worths,
) -> Allocation {
    let unset = Location::Register(Reg::new(0));
    let mut walk = Walk {
        code,
        liveness,
        webs,
        saved: plan.saved,
        plan,
        worths,
        state: State::new(),
        values: vec![Value::default(); code.register_count()],
        arrivals: SecondaryMap::new(),
        exits: Vec::with_capacity(code.order.blocks.len()),
        entries: Vec::new(),
        blocks: SecondaryMap::with_capacity(code.order.cfg.block_count()),

        block: BlockId::ENTRY,
        has_frame: false,
        inst: 0,
        phase: Phase::Operands,
        locations: vec![unset; code.selected.mentions.len()],
        moves: Vec::new(),
    };
    for &block in &code.order.blocks {
        walk.block(block);
    }
    for &block in &code.order.blocks {
        walk.connect(block);
    }
    let branches = code.order.blocks.iter();
    let edge_blocks = branches
        .filter_map(|&block| walk.edge_block(block))
        .collect();
    Allocation {
        moves: walk.final_moves(),
        locations: walk.locations,
        edge_blocks,
    }
}

struct Walk<'a> {
    code: &'a Code<'a>,
    liveness: &'a Liveness,
    webs: &'a Webs,
    plan: Plan,
    worths: &'a Worths,

    state: State,
    /// What is known of each virtual register, by index.
    values: Vec<Value>,
    /// Scratch space for the join that is being entered.
    arrivals: SecondaryMap<Virtual, Arrivals>,
    /// The states at the ends of the blocks so far, and at the starts of the joins among them.
    exits: Vec<State>,
    entries: Vec<State>,
    blocks: SecondaryMap<BlockId, StateIndices>,
    /// The callee-saved registers that are in use anywhere.
    saved: RegSet,

    block: BlockId,
    has_frame: bool,
    /// New moves go before this instruction, in this phase.
    inst: u32,
    phase: Phase,

    locations: Vec<Location>,
    /// The moves, each with the value that it spills if a spill at the definition can replace it.
    moves: Vec<(Move, Option<Virtual>)>,
}

/// Indices into [`Walk::entries`] and [`Walk::exits`].
#[derive(Clone, Copy, Default)]
struct StateIndices {
    entry: Option<u32>,
    exit: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct Value {
    /// The register that it last resided in.
    register: Option<Reg>,
    /// The last instruction so far that mentions it.
    last_seen: u32,
    /// The register that it is defined in, and the instruction before which it can first be
    /// spilled. A value has none if it arrives in its slot, or if its definition ends a block.
    birth: Option<(Reg, u32)>,
    /// The cost of all its spills so far.
    spill_cost: f32,
}

impl Walk<'_> {
    fn block(&mut self, block: BlockId) {
        let insts = self.code.blocks[block].insts.clone();
        self.block = block;
        self.has_frame = self.code.has_frame(block);
        self.inst = insts.start;
        self.enter();
        for inst in insts {
            self.inst = inst;
            self.phase = Phase::Operands;
            self.allocate_inst();
        }
        if !self.code.order.cfg.successors(block).is_empty() {
            self.blocks[block].exit = Some(self.exits.len() as u32);
            self.exits.push(self.state.clone());
        }
    }

    /// The moves in the order of the code, with each value spilled in the cheaper of the two ways.
    fn final_moves(&self) -> Vec<Move> {
        let spill_at_birth = |value: Virtual| {
            let Value {
                birth, spill_cost, ..
            } = self.values[value.index()];
            birth.filter(|&(_, inst)| spill_cost >= MIN_SPILL_SHARE * self.code.cost(inst))
        };
        let mut moves = Vec::with_capacity(self.moves.len());
        for value in self.code.selected.classes.keys() {
            moves.extend(spill_at_birth(value).map(|(register, before)| Move {
                before,
                phase: Phase::Spill,
                class: self.code.class(value),
                to: self.slot(value),
                from: Location::Register(register),
            }));
        }
        for &(each, spilled) in &self.moves {
            if spilled.and_then(spill_at_birth).is_none() {
                moves.push(each);
            }
        }
        moves.sort_by_key(|each| (each.before, each.phase));
        moves
    }

    fn slot(&self, value: Virtual) -> Location {
        Location::Slot(self.webs.leader(value))
    }

    fn home(&self, value: Virtual, point: Point) -> Option<Reg> {
        self.plan.home(self.webs.leader(value), point)
    }

    /// The register that holds a live value: the one that it resides in, or else the one that it
    /// was spilled from, if nothing has overwritten that.
    fn register_of(&self, value: Virtual) -> Option<Reg> {
        let register = self.values[value.index()].register;
        register.filter(|&register| self.state.holds(register, value))
    }

    fn residence(&self, value: Virtual) -> Option<Reg> {
        let register = self.register_of(value);
        register.filter(|&register| self.state.live.contains(register))
    }

    /// The best place to read a live value from.
    fn source(&self, value: Virtual) -> Location {
        let register = self.register_of(value);
        register.map_or(self.slot(value), Location::Register)
    }

    /// Notes that a value now resides in a register.
    fn settle(&mut self, value: Virtual, register: Reg, is_dirty: bool) {
        self.state.set_resident(register, value, is_dirty);
        self.values[value.index()].register = Some(register);
        self.saved = self.saved | (RegSet::of(register) & self.code.registers.callee_saved);
    }

    /// Copies a live value to a free register, unless that has it already.
    fn copy(&mut self, value: Virtual, to: Reg) {
        if !self.state.holds(to, value) {
            let class = self.code.class(value);
            self.emit(class, Location::Register(to), self.source(value), None);
            self.state.set_copy(to, value);
        }
    }

    /// Makes a free register the residence of a live value.
    fn bring(&mut self, value: Virtual, to: Reg) {
        let old = self.residence(value);
        let is_dirty = old.is_some_and(|old| self.state.dirty.contains(old));
        self.copy(value, to);
        if let Some(old) = old {
            self.state.set_copy(old, value);
        }
        self.settle(value, to, is_dirty);
    }

    /// Makes sure that the resident of a register is in its slot too.
    fn spill(&mut self, register: Reg) {
        if self.state.dirty.contains(register) {
            let value = self.state.resident(register);
            let class = self.code.class(value);
            let from = Location::Register(register);
            self.emit(class, self.slot(value), from, Some(value));
            self.values[value.index()].spill_cost += self.code.cost(self.inst);
            self.state.set_clean(register);
        }
    }

    /// Frees a register, and leaves its resident in memory.
    fn evict(&mut self, register: Reg) {
        self.spill(register);
        self.state.release(register);
    }

    fn emit(
        &mut self,
        class: RegisterClass,
        to: Location,
        from: Location,
        spilled: Option<Virtual>,
    ) {
        let new = Move {
            before: self.inst,
            phase: self.phase,
            class,
            to,
            from,
        };
        self.moves.push((new, spilled));
    }

    /// Emits moves that happen at once, and forgets what the registers that they write held. They
    /// may use any register that is not `busy` as scratch space.
    fn emit_parallel(&mut self, class: RegisterClass, transfers: Transfers, busy: RegSet) {
        if transfers.is_empty() {
            return;
        }
        let all = self.code.registers.by_class[class];
        let scratch = Scratch {
            class,
            free: (all & self.usable()) - busy,
            borrowed: all.iter().next().expect("each class has registers"),
        };
        let destinations = transfers.iter().filter_map(|each| each.to.register());
        let changed = scratch.free | destinations.collect();
        for each in sequence(transfers, scratch) {
            self.emit(class, each.to, each.from, None);
            if let Location::Register(written) = each.to {
                self.state.clobber(RegSet::of(written) & changed);
            }
        }
    }

    /// The registers that can be used here without a longer prologue, or an earlier one.
    fn usable(&self) -> RegSet {
        let registers = &self.code.registers;
        let caller_saved = registers.all - registers.callee_saved;
        match self.has_frame {
            true => caller_saved | self.saved,
            false => caller_saved,
        }
    }
}
