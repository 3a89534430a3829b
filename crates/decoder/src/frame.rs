//! Follows the stack frame through the instructions.
//!
//! This is a forward dataflow analysis.
//!
//! - The state says where the stack and frame pointers point, and where the caller's value of each
//!   preserved register is.
//! - The meet forgets what two paths disagree on. A call whose return would bring another stack
//!   depth than a jump to the same place does is taken never to return.
//! - It terminates because each meet only forgets, apart from `saved`, which `stored` bounds.

use std::collections::BTreeSet;
use std::ops::Range;

use ir_core::Frame;
use ir_core::finished::Function;
use ir_core::target::{Reg, RegSet, Target};
use smallvec::SmallVec;

use crate::instruction::{Cell, Instruction, Memory, Term};
use crate::listing::Listing;
use crate::machine::Machine;

/// The frame between two instructions. All offsets count from the CFA.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct State {
    pub(crate) stack_pointer: Option<i64>,
    pub(crate) frame_pointer: Option<i64>,
    /// The preserved registers that hold the caller's value.
    pub(crate) intact: RegSet,
    /// Where the frame has the caller's value of a register.
    pub(crate) stored: SmallVec<[(Reg, i32); 8]>,
    /// The stored registers that have not been loaded again, which an unwinder reads from memory.
    pub(crate) saved: RegSet,
}

impl State {
    pub(crate) fn stored_at(&self, register: Reg) -> Option<i32> {
        let &(_, offset) = self.stored.iter().find(|(it, _)| *it == register)?;
        Some(offset)
    }

    pub(crate) fn finds_cfa(&self) -> bool {
        self.stack_pointer.or(self.frame_pointer).is_some()
    }

    fn keep_stored(&mut self, is_kept: impl Fn(Reg, i32) -> bool) {
        self.stored
            .retain(|&mut (register, at)| is_kept(register, at));
        self.saved = self.saved & self.stored.iter().map(|&(it, _)| it).collect();
    }

    fn meet(&mut self, other: &Self) {
        if self.stack_pointer != other.stack_pointer {
            self.stack_pointer = None;
        }
        if self.frame_pointer != other.frame_pointer {
            self.frame_pointer = None;
        }
        self.intact = self.intact & other.intact;
        self.saved = self.saved | other.saved;
        self.keep_stored(|register, at| other.stored_at(register) == Some(at));
    }

    /// Whether one pointer lies at the same place in both states, so that one rule finds the CFA.
    fn has_same_cfa(&self, other: &Self) -> bool {
        self.stack_pointer == other.stack_pointer
            || (self.frame_pointer.is_some() && self.frame_pointer == other.frame_pointer)
    }
}

/// The transfer function.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    target: &'a Target,
    /// `None` if that register is to count as an ordinary one.
    pub(crate) frame_pointer: Option<Reg>,
    /// The registers that the caller expects back, with the one for the return address.
    preserved: RegSet,
}

impl<'a> Rules<'a> {
    /// How many bytes below the stack pointer keep what is stored there.
    pub(crate) fn red_zone(&self) -> i64 {
        self.target.abi.red_zone.into()
    }

    pub(crate) fn new(function: &Function, machine: Machine, target: &'a Target) -> Self {
        let convention = &target.conventions[function.header.convention];
        Self {
            target,
            frame_pointer: target.frame_pointer,
            preserved: convention.preserved | machine.link_register().into_iter().collect(),
        }
    }

    pub(crate) fn on_entry(&self) -> State {
        State {
            stack_pointer: Some(-i64::from(self.target.call_pushes)),
            frame_pointer: None,
            // A function that sets a frame pointer saves the old one under any convention.
            intact: self.preserved | self.target.frame_pointer.into_iter().collect(),
            stored: SmallVec::new(),
            saved: RegSet::EMPTY,
        }
    }

    /// Where a register points, if that is known to be in the frame.
    pub(crate) fn pointee(&self, register: Reg, state: &State) -> Option<i64> {
        if register == self.target.stack_pointer {
            state.stack_pointer
        } else if Some(register) == self.frame_pointer {
            state.frame_pointer
        } else {
            None
        }
    }

    /// Where some memory lies, if that is known to be in the frame.
    pub(crate) fn locate(&self, memory: Memory, state: &State) -> Option<Range<i64>> {
        let start = self.add(memory.base?, memory.offset, state)?;
        Some(start..start + i64::from(memory.size))
    }

    fn add(&self, base: Reg, offset: i64, state: &State) -> Option<i64> {
        let sum = self.pointee(base, state)?.checked_add(offset)?;
        (sum.unsigned_abs() < Frame::MAX_SIZE).then_some(sum)
    }

    /// The preserved registers whose caller's value an instruction overwrites.
    pub(crate) fn overwritten(&self, before: &State, after: &State) -> RegSet {
        (before.intact - after.intact) & self.preserved
    }

    pub(crate) fn after(&self, instruction: &Instruction, before: &State) -> State {
        let mut state = before.clone();
        for write in &instruction.writes {
            if let Some(register) = write.to.as_register() {
                self.write_register(register, &write.from, before, &mut state);
            } else if let Cell::Memory(memory) = write.to
                && let Some(bytes) = self.locate(memory, before)
            {
                self.write_frame(bytes, &write.from, before, &mut state);
            }
        }
        if let Some(top) = state.stack_pointer
            && before.stack_pointer < state.stack_pointer
        {
            state.keep_stored(|_, at| i64::from(at) >= top);
        }
        state
    }

    fn write_register(&self, register: Reg, value: &Term, before: &State, state: &mut State) {
        let sum = value.as_sum();
        let pointee = sum.and_then(|(base, offset)| self.add(base, offset, before));
        if register == self.target.stack_pointer {
            state.stack_pointer = pointee;
        } else if Some(register) == self.frame_pointer {
            // An effect can only set it relative to the stack pointer.
            state.frame_pointer = pointee.filter(|_| before.stack_pointer.is_some());
        }

        let home = before.stored_at(register).map(i64::from);
        let source = match *value {
            Term::Read(cell @ Cell::Memory(memory)) if self.is_whole(register, cell) => {
                self.locate(memory, before).map(|bytes| bytes.start)
            }
            _ => None,
        };
        if home.is_some() && source == home {
            state.intact.insert(register);
            state.saved = state.saved - RegSet::of(register);
        } else {
            state.intact = state.intact - RegSet::of(register);
            if state.stored_at(register).is_some() {
                state.saved.insert(register);
            }
        }
    }

    fn write_frame(&self, bytes: Range<i64>, value: &Term, before: &State, state: &mut State) {
        state.keep_stored(|register, at| {
            let size = self.target.registers[register].bits / 8;
            bytes.end <= at.into() || i64::from(at) + i64::from(size) <= bytes.start
        });
        if let Some(register) = self.intact_source(value, before)
            && !state.saved.contains(register)
        {
            state.keep_stored(|other, _| other != register);
            state.stored.push((register, bytes.start as i32));
            state.saved.insert(register);
        }
    }

    /// The register whose caller's value a term is, if there is one.
    pub(crate) fn intact_source(&self, value: &Term, state: &State) -> Option<Reg> {
        let Term::Read(cell) = *value else {
            return None;
        };
        let register = cell.as_register()?;
        (self.is_whole(register, cell) && state.intact.contains(register)).then_some(register)
    }

    fn is_whole(&self, register: Reg, cell: Cell) -> bool {
        cell.bits() >= self.target.registers[register].bits
    }
}

/// The state before each instruction.
pub(crate) struct Frames<'a> {
    pub(crate) rules: Rules<'a>,
    /// `None` for an instruction that only follows a call that never returns.
    pub(crate) before: Vec<Option<State>>,
}

impl<'a> Frames<'a> {
    /// Also takes from the listing the edges after calls that turn out never to return.
    pub(crate) fn new(listing: &mut Listing, rules: Rules<'a>) -> Self {
        let count = listing.instructions.len();
        let mut frames = Self {
            rules,
            before: vec![None; count],
        };
        let mut predecessor_counts = vec![0; count];
        for &next in listing.successors.iter().flatten() {
            predecessor_counts[next] += 1;
        }
        let mut pending = BTreeSet::new();
        if count > 0 {
            frames.arrive(0, &rules.on_entry(), &mut pending);
        }
        // The calls that return to a join. They wait, so that the jumps to it come first.
        let mut waiting = BTreeSet::new();
        loop {
            if let Some(index) = pending.pop_first() {
                let state = frames.after(listing, index).expect("it was reached");
                for &next in &listing.successors[index] {
                    if listing.may_end[index] && next == index + 1 && predecessor_counts[next] > 1 {
                        waiting.insert(index);
                    } else {
                        frames.arrive(next, &state, &mut pending);
                    }
                }
            } else if let Some(index) = waiting.pop_first() {
                let state = frames.after(listing, index).expect("it was reached");
                match &frames.before[index + 1] {
                    Some(known) if !known.has_same_cfa(&state) => listing.end_at(index),
                    _ => frames.arrive(index + 1, &state, &mut pending),
                }
            } else {
                return frames;
            }
        }
    }

    fn arrive(&mut self, index: usize, state: &State, pending: &mut BTreeSet<usize>) {
        let mut met = state.clone();
        if let Some(known) = &self.before[index] {
            met = known.clone();
            met.meet(state);
        }
        if self.before[index].as_ref() != Some(&met) {
            self.before[index] = Some(met);
            pending.insert(index);
        }
    }

    pub(crate) fn after(&self, listing: &Listing, index: usize) -> Option<State> {
        let before = self.before[index].as_ref()?;
        Some(self.rules.after(&listing.instructions[index], before))
    }

    /// The instructions that can run, each with its index and the state before it.
    pub(crate) fn reached<'s>(
        &'s self,
        listing: &'s Listing,
    ) -> impl Iterator<Item = (usize, &'s Instruction, &'s State)> {
        let all = listing.instructions.iter().zip(&self.before).enumerate();
        all.filter_map(|(index, (instruction, state))| Some((index, instruction, state.as_ref()?)))
    }

    /// Whether the stack is as the caller left it, so that a jump to a function is a tail call.
    pub(crate) fn is_torn_down(&self, state: &State) -> bool {
        state.stack_pointer == self.rules.on_entry().stack_pointer
    }
}
