//! Gives each mention of one instruction a location that meets its constraint.
//!
//! The steps are: to move what lives on out of the registers that the instruction claims; to put
//! the other inputs in registers; to fill the fixed registers, all at once; and to choose registers
//! for the results. Every move comes before the instruction, but for those that take results home.

use ir_core::EntityRef;
use ir_core::allocated::{Opcode, Simple};
use ir_core::target::{Reg, RegSet};

use super::Walk;
use crate::machine::Constraint;
use crate::regalloc::allocation::{Location, Phase};
use crate::regalloc::parallel_moves::{Transfer, Transfers};
use crate::regalloc::span::{early, late};
use crate::register_class::{PerClass, RegisterClass};
use crate::selected::{Mention, Virtual};

/// The current instruction, and the registers that it has been given so far.
struct Inst<'a> {
    mentions: &'a [Mention],
    /// The index of its first mention in the function.
    first: usize,
    /// The indices of a result and of the input that it overwrites.
    tie: Option<(usize, usize)>,
    /// The registers that fixed inputs require.
    fixed_inputs: RegSet,
    /// The registers that it writes: its clobbers, and its results.
    written: RegSet,
    /// The registers that it reads.
    read: RegSet,
    /// Those of them that no result may overwrite.
    read_late: RegSet,
}

impl<'a> Inst<'a> {
    fn inputs(&self) -> impl Iterator<Item = (usize, &'a Mention)> + use<'a> {
        let mentions = self.mentions.iter().enumerate();
        mentions.filter(|(_, mention)| !mention.is_result)
    }

    fn results(&self) -> impl Iterator<Item = (usize, &'a Mention)> + use<'a> {
        let mentions = self.mentions.iter().enumerate();
        mentions.filter(|(_, mention)| mention.is_result)
    }

    /// The registers that a move before the instruction must leave alone.
    fn claimed(&self) -> RegSet {
        self.fixed_inputs | self.written | self.read
    }
}

impl Walk<'_> {
    pub(super) fn allocate_inst(&mut self) {
        let code = self.code;
        let clobbers = code.inst(self.inst).clobbers;
        let mut inst = Inst {
            mentions: code.mentions(self.inst),
            first: code.mention_range(self.inst).start,
            tie: None,
            fixed_inputs: RegSet::EMPTY,
            written: clobbers,
            read: RegSet::EMPTY,
            read_late: RegSet::EMPTY,
        };
        for (index, mention) in inst.mentions.iter().enumerate() {
            self.values[mention.register.index()].last_seen = self.inst;
            match mention.constraint {
                Constraint::Fixed(register) if mention.is_result => inst.written.insert(register),
                Constraint::Fixed(register) => inst.fixed_inputs.insert(register),
                Constraint::TiedTo(input) => inst.tie = Some((index, input)),
                _ => {}
            }
        }

        for (_, result) in inst.results() {
            self.reconsider_home(result.register);
        }
        self.vacate(&inst);
        self.place_inputs(&mut inst);
        if !inst.fixed_inputs.is_empty() {
            self.fill_fixed_inputs(&mut inst);
        }
        self.place_early_results(&mut inst);
        for (_, input) in inst.inputs().filter(|(_, input)| input.is_last) {
            if let Some(register) = self.residence(input.register) {
                self.state.release(register);
            }
        }
        self.place_late_results(&mut inst);
        self.state.clobber(clobbers);
        self.define_results(&inst);
    }

    /// Moves the values that outlive the instruction out of the registers that it claims.
    fn vacate(&mut self, inst: &Inst) {
        let claimed = inst.claimed();
        for register in (claimed & self.state.live).iter() {
            let value = self.state.resident(register);
            let mut inputs = inst.inputs().filter(|(_, input)| input.register == value);
            let is_intact = !inst.written.contains(register);
            let may_stay = inputs.any(|(_, input)| {
                input.is_last || (is_intact && input.constraint == Constraint::Fixed(register))
            });
            if !may_stay {
                self.displace(register, claimed);
            }
        }
    }

    /// Finds locations for the inputs that are neither fixed nor tied. Those that are in a register
    /// already go first, so that no reload evicts them.
    fn place_inputs(&mut self, inst: &mut Inst) {
        let tied = inst.tie.map(|(_, input)| input);
        let mut is_incomplete = false;
        for may_move in [false, true] {
            for (index, input) in inst.inputs() {
                if input.constraint.fixed().is_some() || tied == Some(index) {
                    continue;
                }
                match self.place_input(inst, input, may_move) {
                    Some(location) => self.locations[inst.first + index] = location,
                    None => is_incomplete = true,
                }
            }
            if !is_incomplete {
                break;
            }
        }
    }

    fn place_input(
        &mut self,
        inst: &mut Inst,
        input: &Mention,
        may_move: bool,
    ) -> Option<Location> {
        let value = input.register;
        let is_late = input.constraint == Constraint::LateUse || inst.tie.is_some();
        let mut forbidden = inst.fixed_inputs;
        if is_late {
            forbidden = forbidden | inst.written;
        }
        let register = match self.register_of(value) {
            Some(register) if !forbidden.contains(register) => {
                if !self.state.live.contains(register) && !inst.written.contains(register) {
                    self.settle(value, register, false);
                }
                register
            }
            _ if !may_move => return None,
            None if input.constraint == Constraint::RegisterOrSlot => {
                return Some(self.slot(value));
            }
            _ => {
                let avoid = inst.claimed() | self.tied_register(inst);
                let register = self.choose(value, early(self.inst), avoid, avoid);
                self.bring(value, register);
                register
            }
        };
        inst.read.insert(register);
        if is_late {
            inst.read_late.insert(register);
        }
        Some(Location::Register(register))
    }

    /// The register of the tied input, as a set.
    fn tied_register(&self, inst: &Inst) -> RegSet {
        let input = inst.tie.map(|(_, input)| inst.mentions[input].register);
        let register = input.and_then(|input| self.register_of(input));
        register.map_or(RegSet::EMPTY, RegSet::of)
    }

    fn fill_fixed_inputs(&mut self, inst: &mut Inst) {
        // The tied input is the only one still to be read from where it resides.
        if let Some((_, index)) = inst.tie
            && let input = inst.mentions[index].register
            && let Some(register) = self.residence(input)
            && inst.fixed_inputs.contains(register)
        {
            let avoid = inst.claimed();
            let register = self.choose(input, early(self.inst), avoid, avoid);
            self.bring(input, register);
        }

        let fixed = |(index, input): (usize, &Mention)| {
            Some((index, input.register, input.constraint.fixed()?))
        };
        let mut transfers = PerClass::<Transfers>::default();
        for (index, value, register) in inst.inputs().filter_map(fixed) {
            let to = Location::Register(register);
            self.locations[inst.first + index] = to;
            if !self.state.holds(register, value) {
                let from = self.source(value);
                transfers[self.code.class(value)].push(Transfer { to, from });
            }
        }
        let busy = self.state.live | inst.read | inst.fixed_inputs;
        for class in RegisterClass::ALL {
            self.emit_parallel(class, std::mem::take(&mut transfers[class]), busy);
        }
        for (_, value, register) in inst.inputs().filter_map(fixed) {
            if !self.state.holds(register, value) {
                self.state.set_copy(register, value);
            }
        }
        inst.read = inst.read | inst.fixed_inputs;
        if inst.tie.is_some() {
            inst.read_late = inst.read;
        }
    }

    /// Places the results that may not share a register with any other input.
    fn place_early_results(&mut self, inst: &mut Inst) {
        if let Some((result, input)) = inst.tie {
            let register = self.place_tie(inst, &inst.mentions[result], &inst.mentions[input]);
            self.locations[inst.first + input] = Location::Register(register);
            self.place_result(inst, result, register);
        }
        for (index, result) in inst.results() {
            if result.constraint == Constraint::EarlyClobber {
                let avoid = inst.claimed();
                let register = self.choose(result.register, late(self.inst), avoid, avoid);
                self.place_result(inst, index, register);
            }
        }
    }

    /// Puts a tied input in a register that the instruction may overwrite.
    fn place_tie(&mut self, inst: &Inst, result: &Mention, input: &Mention) -> Reg {
        let value = input.register;
        let mut avoid = inst.claimed();
        if let Some(register) = self.register_of(value) {
            let may_overwrite = input.is_last || !self.state.live.contains(register);
            let is_claimed = (inst.fixed_inputs | inst.written).contains(register);
            if may_overwrite
                && !is_claimed
                && !self.is_wanted_elsewhere(result.register, register, avoid)
            {
                return register;
            }
            avoid.insert(register);
        }
        let register = self.choose(result.register, late(self.inst), avoid, avoid);
        self.copy(value, register);
        register
    }

    fn place_late_results(&mut self, inst: &mut Inst) {
        for (index, result) in inst.results() {
            let register = match result.constraint {
                Constraint::TiedTo(_) | Constraint::EarlyClobber => continue,
                Constraint::Fixed(register) => register,
                _ if let Some(register) = self.renamed_register(inst) => register,
                _ => {
                    let avoid = inst.written | inst.read_late;
                    self.choose(result.register, late(self.inst), avoid, inst.claimed())
                }
            };
            self.place_result(inst, index, register);
        }
    }

    /// If the instruction copies a value that dies, the register of that. The copy then takes no
    /// bytes, and the result remembers this register after it has gone home.
    fn renamed_register(&self, inst: &Inst) -> Option<Reg> {
        let is_copy = self.code.opcode(self.inst) == Opcode::Simple(Simple::Move);
        match inst.mentions {
            [_, original] if is_copy && original.is_last => {
                self.locations[inst.first + 1].register()
            }
            _ => None,
        }
    }

    fn place_result(&mut self, inst: &mut Inst, index: usize, register: Reg) {
        self.locations[inst.first + index] = Location::Register(register);
        inst.written.insert(register);
    }

    fn define_results(&mut self, inst: &Inst) {
        let next = self.inst + 1;
        let ends_block = next == self.code.blocks[self.block].insts.end;
        let mut has_strays = false;
        for (index, result) in inst.results() {
            let register = self.locations[inst.first + index].register();
            let register = register.expect("a result is in a register");
            self.settle(result.register, register, true);
            if result.is_last {
                self.state.release(register);
            } else if !ends_block {
                self.values[result.register.index()].birth = Some((register, next));
                let home = self.home(result.register, late(self.inst));
                has_strays |= home.is_some_and(|home| home != register);
            }
        }
        if has_strays {
            self.inst = next;
            self.phase = Phase::Homing;
            // One result may leave a register that is the home of another.
            for (_, result) in inst.results().chain(inst.results()) {
                self.go_home(result.register);
            }
        }
    }

    /// Takes a resident value to its home, if that is free or holds only a guest.
    fn go_home(&mut self, value: Virtual) {
        let point = early(self.inst);
        if let Some(register) = self.residence(value)
            && let Some(home) = self.home(value, point).filter(|&home| home != register)
        {
            if self.state.live.contains(home) {
                let guest = self.state.resident(home);
                if self.home(guest, point).is_some() {
                    return;
                }
                self.displace(home, RegSet::of(home));
            }
            self.bring(value, home);
        }
    }
}
