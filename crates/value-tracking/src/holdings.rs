//! Which places hold which values at one point, and how each action changes that.

use ir_core::finished::Call;
use ir_core::target::RegSet;
use ir_core::{EntityRef, Op, Place, Recipe, SlotRole, Storage, ValueId, Values};
use smallvec::SmallVec;

use crate::numbering::{Action, Program};

/// The place has the low bits of the value. Where it is wider than the value, the rest is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Holding {
    pub(crate) place: Place,
    pub(crate) value: ValueId,
}

/// The value under which a holding is filed: reinterpreting and zero-extending change no bits.
pub(crate) fn core(values: &Values, mut value: ValueId) -> ValueId {
    while let Recipe::Op(Op::Bitcast | Op::ZExt, [operand, ..]) = values.recipe(value) {
        value = operand;
    }
    value
}

/// The operand that has the same low bits as a value, and how many of them.
fn low_part(values: &Values, value: ValueId) -> Option<(ValueId, u16)> {
    let Recipe::Op(Op::Trunc | Op::SExt | Op::Concat, [operand, ..]) = values.recipe(value) else {
        return None;
    };
    Some((
        core(values, operand),
        values.ty(value).bits().min(values.ty(operand).bits()) as u16,
    ))
}

/// The values that a place holding this one holds some of, and how many bits at most.
pub(crate) fn aliases(values: &Values, value: ValueId) -> impl Iterator<Item = (ValueId, u16)> {
    std::iter::successors(Some((core(values, value), u16::MAX)), |&(value, bits)| {
        low_part(values, value).map(|(operand, common)| (operand, bits.min(common)))
    })
}

pub(crate) struct Holdings {
    /// For each register, slot, local and operand-stack entry in turn, what it holds, oldest first.
    by_storage: Vec<SmallVec<[Holding; 2]>>,
    by_value: Vec<SmallVec<[Place; 2]>>,
    register_count: usize,
    first_local: usize,
    first_operand: usize,
    /// The storages that may hold something, each once.
    occupied: Vec<usize>,
    is_occupied: Vec<bool>,
    /// Some local slot may hold something.
    has_locals: bool,
    in_transit: Vec<Holding>,
    /// Values that gained or lost a place since this was last emptied.
    pub(crate) moved: Vec<ValueId>,
}

impl Holdings {
    pub(crate) fn new(program: &Program) -> Self {
        let register_count = program.target.registers.len();
        let frame = &program.function.frame;
        let first_local = register_count + frame.slots.len();
        let first_operand = first_local + frame.locals.len();
        let storage_count = first_operand + frame.operand_depth as usize;
        Self {
            by_storage: vec![SmallVec::new(); storage_count],
            by_value: vec![SmallVec::new(); program.values.len()],
            register_count,
            first_local,
            first_operand,
            occupied: Vec::new(),
            is_occupied: vec![false; storage_count],
            has_locals: false,
            in_transit: Vec::new(),
            moved: Vec::new(),
        }
    }

    fn index(&self, storage: Storage) -> usize {
        match storage {
            Storage::Register(register) => register.index(),
            Storage::Slot(slot) => self.register_count + slot.index(),
            Storage::Local(index) => self.first_local + index as usize,
            Storage::Operand(index) => self.first_operand + index as usize,
        }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Holding> {
        self.occupied
            .iter()
            .flat_map(|&storage| &self.by_storage[storage])
            .copied()
    }

    /// How many bits of the value the place has, where it begins.
    pub(crate) fn width(&self, holding: Holding) -> Option<u16> {
        let is_same = |other: &&Holding| {
            other.value == holding.value && other.place.offset == holding.place.offset
        };
        self.by_storage[self.index(holding.place.storage)]
            .iter()
            .find(is_same)
            .map(|found| found.place.bits)
    }

    /// The values whose low bits fill the place.
    pub(crate) fn contents(&self, place: Place) -> impl Iterator<Item = ValueId> {
        let fills = move |holding: &&Holding| {
            holding.place.offset == place.offset && holding.place.bits >= place.bits
        };
        self.by_storage[self.index(place.storage)]
            .iter()
            .filter(fills)
            .map(|holding| holding.value)
    }

    /// The oldest value that has some of its bits in the whole of the place, and the first of those bits.
    pub(crate) fn covering(&self, place: Place) -> Option<(ValueId, u16)> {
        self.by_storage[self.index(place.storage)]
            .iter()
            .find_map(|holding| {
                let first = place.offset.checked_sub(holding.place.offset)?;
                (place.bits <= holding.place.bits.checked_sub(first)?)
                    .then_some((holding.value, first))
            })
    }

    /// The places that have the low `bits` of a value. One may come twice.
    pub(crate) fn homes(
        &self,
        values: &Values,
        value: ValueId,
        bits: u16,
    ) -> impl Iterator<Item = Place> {
        let sources = aliases(values, value).take_while(move |&(_, common)| common >= bits);
        let places = sources.flat_map(|(source, _)| &self.by_value[source.index()]);
        places
            .filter(move |place| place.bits >= bits)
            .map(move |&place| Place { bits, ..place })
    }

    fn insert(&mut self, holding: Holding) {
        match self.width(holding) {
            Some(bits) if bits >= holding.place.bits => return,
            Some(_) => self.remove(self.index(holding.place.storage), |other| {
                other.value == holding.value && other.place.offset == holding.place.offset
            }),
            None => {}
        }
        let storage = self.index(holding.place.storage);
        if !std::mem::replace(&mut self.is_occupied[storage], true) {
            self.occupied.push(storage);
        }
        self.by_storage[storage].push(holding);
        self.by_value[holding.value.index()].push(holding.place);
        self.moved.push(holding.value);
    }

    fn remove(&mut self, storage: usize, mut is_lost: impl FnMut(&Holding) -> bool) {
        self.by_storage[storage].retain(|holding| {
            let is_lost = is_lost(holding);
            if is_lost {
                self.by_value[holding.value.index()].retain(|place| *place != holding.place);
                self.moved.push(holding.value);
            }
            !is_lost
        });
    }

    /// Adds a holding, and those that follow from it.
    pub(crate) fn add(&mut self, Holding { place, value }: Holding, program: &Program) {
        self.has_locals |= role(place, program).is_some_and(is_exposed);
        for (value, bits) in aliases(&program.values, value) {
            self.insert(Holding {
                place: Place {
                    bits: place.bits.min(bits),
                    ..place
                },
                value,
            });
        }
    }

    /// Becomes the given state, which is sorted. What stays the same does not count as moved.
    pub(crate) fn load(&mut self, state: &[Holding]) {
        let before = std::mem::take(&mut self.occupied);
        before
            .iter()
            .for_each(|&storage| self.is_occupied[storage] = false);
        self.occupied.reserve(before.len());
        for wanted in state.chunk_by(|a, b| a.place.storage == b.place.storage) {
            let storage = self.index(wanted[0].place.storage);
            self.is_occupied[storage] = true;
            self.occupied.push(storage);
            if self.by_storage[storage][..] != *wanted {
                self.remove(storage, |holding| !wanted.contains(holding));
                wanted.iter().for_each(|&holding| self.insert(holding));
            }
        }
        for storage in before {
            if !self.is_occupied[storage] {
                self.remove(storage, |_| true);
            }
        }
        self.has_locals = true;
    }

    pub(crate) fn apply(&mut self, action: &Action, program: &Program) {
        match *action {
            Action::Name(name) => {
                let twins = self
                    .contents(name.place)
                    .flat_map(|value| self.homes(&program.values, value, name.place.bits));
                for place in twins.chain([name.place]).collect::<SmallVec<[_; 4]>>() {
                    self.add(Holding { place, ..name }, program);
                }
            }
            Action::Read { to, from } => {
                let end = from.offset + from.bits.min(to.bits);
                for &Holding { place, value } in &self.by_storage[self.index(from.storage)] {
                    if (from.offset..end).contains(&place.offset) {
                        let (offset, bits) = (
                            to.offset + (place.offset - from.offset),
                            place.bits.min(end - place.offset),
                        );
                        self.in_transit.push(Holding {
                            place: Place {
                                storage: to.storage,
                                offset,
                                bits,
                            },
                            value,
                        });
                    }
                }
            }
            Action::Commit => {
                while let Some(holding) = self.in_transit.pop() {
                    self.has_locals |= role(holding.place, program).is_some_and(is_exposed);
                    self.insert(holding);
                }
            }
            Action::Clobber(place) => self.clobber(place),
            Action::Write(holding) => self.add(holding, program),
            Action::ForgetLocals => self.forget_exposed(program),
            Action::ForgetFrame => self.forget_slots(program, |role| role != SlotRole::Incoming),
            Action::Call { call, .. } => self.call(call, program),
            Action::Bind(_) | Action::Label(_) => {}
        }
    }

    /// A holding that loses only its upper bits stays, narrowed.
    fn clobber(&mut self, place: Place) {
        let mut narrowed = SmallVec::<[Holding; 2]>::new();
        self.remove(self.index(place.storage), |holding| {
            let is_hit = holding.place.overlaps(place);
            if is_hit && holding.place.offset < place.offset {
                narrowed.push(Holding {
                    place: Place {
                        bits: place.offset - holding.place.offset,
                        ..holding.place
                    },
                    ..*holding
                });
            }
            is_hit
        });
        narrowed
            .into_iter()
            .for_each(|holding| self.insert(holding));
    }

    fn call(&mut self, call: &Call, program: &Program) {
        let lost = if call.returns_twice {
            RegSet::first(self.register_count)
        } else {
            call.clobbers
        };
        for register in lost.iter() {
            if !self.by_storage[register.index()].is_empty() {
                self.remove(register.index(), |_| true);
            }
        }
        self.forget_exposed(program);
        if call.returns_twice {
            self.forget_slots(program, |role| role == SlotRole::Spill);
        }
    }

    fn forget_exposed(&mut self, program: &Program) {
        if std::mem::take(&mut self.has_locals) {
            self.forget_slots(program, is_exposed);
        }
    }

    fn forget_slots(&mut self, program: &Program, is_lost: impl Fn(SlotRole) -> bool) {
        for index in 0..self.occupied.len() {
            let storage = self.occupied[index];
            if self.by_storage[storage]
                .first()
                .and_then(|holding| role(holding.place, program))
                .is_some_and(&is_lost)
            {
                self.remove(storage, |_| true);
            }
        }
    }
}

fn role(place: Place, program: &Program) -> Option<SlotRole> {
    if let Storage::Slot(slot) = place.storage {
        Some(program.function.frame.slots[slot].role)
    } else {
        None
    }
}

/// Whether other code may write such a slot.
pub(crate) fn is_exposed(role: SlotRole) -> bool {
    matches!(role, SlotRole::Local | SlotRole::Outgoing)
}
