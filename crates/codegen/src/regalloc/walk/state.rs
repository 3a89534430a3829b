//! What the physical registers hold at one point of the walk.
//!
//! Invariant: a live value is *resident* in one register, or else is in its web's slot. It is in
//! both unless that register is dirty.

use ir_core::EntityRef;
use ir_core::target::{Reg, RegSet};

use crate::selected::Virtual;

/// No machine allocates a register with a higher number.
const MAX_REGISTERS: usize = 64;

#[derive(Clone)]
pub(super) struct State {
    /// What was last put in each register of `filled`, be it live or dead.
    contents: [Virtual; MAX_REGISTERS],
    filled: RegSet,
    /// The registers whose contents are certain. In the others they only serve as a guess at what
    /// a debugger could still show.
    certain: RegSet,
    /// The registers that have a resident.
    pub(super) live: RegSet,
    /// The registers whose contents have not been spilled.
    pub(super) dirty: RegSet,
}

impl State {
    pub(super) fn new() -> Self {
        Self {
            contents: [Virtual::new(0); MAX_REGISTERS],
            filled: RegSet::EMPTY,
            certain: RegSet::EMPTY,
            live: RegSet::EMPTY,
            dirty: RegSet::EMPTY,
        }
    }

    /// The value that lives in a register of [`Self::live`].
    pub(super) fn resident(&self, register: Reg) -> Virtual {
        self.contents[register.index()]
    }

    /// Whether the register is sure to hold the value, as its resident or as a leftover copy.
    pub(super) fn holds(&self, register: Reg, value: Virtual) -> bool {
        self.certain.contains(register) && self.contents[register.index()] == value
    }

    /// The registers that are sure to hold one of some values.
    pub(super) fn holding(&self, is_among: impl Fn(Virtual) -> bool) -> RegSet {
        let holds_one = |register: &Reg| is_among(self.contents[register.index()]);
        self.certain.iter().filter(holds_one).collect()
    }

    /// The value of which a register probably has the only copy.
    pub(super) fn only_copy(&self, register: Reg) -> Option<Virtual> {
        let is_only_copy = (self.filled & self.dirty).contains(register);
        is_only_copy.then(|| self.contents[register.index()])
    }

    /// Notes that a register has been given a copy of a value that resides elsewhere.
    pub(super) fn set_copy(&mut self, register: Reg, value: Virtual) {
        self.contents[register.index()] = value;
        self.filled.insert(register);
        self.certain.insert(register);
        self.release(register);
        self.set_clean(register);
    }

    pub(super) fn set_resident(&mut self, register: Reg, value: Virtual, is_dirty: bool) {
        self.set_copy(register, value);
        self.live.insert(register);
        if is_dirty {
            self.dirty.insert(register);
        }
    }

    pub(super) fn set_clean(&mut self, register: Reg) {
        self.dirty = self.dirty - RegSet::of(register);
    }

    /// Frees a register, whose contents stay until they are overwritten.
    pub(super) fn release(&mut self, register: Reg) {
        self.live = self.live - RegSet::of(register);
    }

    pub(super) fn clobber(&mut self, registers: RegSet) {
        self.filled = self.filled - registers;
        self.certain = self.certain - registers;
        self.live = self.live - registers;
        self.dirty = self.dirty - registers;
    }

    /// The state where two paths join. All registers are free, and what both paths left in one is
    /// only a guess, since more may join.
    pub(super) fn meet(&mut self, other: &Self) {
        let agrees = |each: &Reg| self.contents[each.index()] == other.contents[each.index()];
        let candidates = self.filled & other.filled & other.dirty;
        self.filled = candidates.iter().filter(agrees).collect();
        self.certain = RegSet::EMPTY;
        self.live = RegSet::EMPTY;
    }
}
