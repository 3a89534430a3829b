//! Which places hold which values at one point, and how each action changes that. This is the
//! transfer function of `flow`, and the machine state of `walk`.
//!
//! Invariant: the tables by storage and by value list the same holdings. A value is listed at most
//! once for each offset in a storage, with the most bits that are known to be there.

use cranelift_entity::entity_impl;
use ir_core::{EntityRef, Frame, Place, SecondaryMap, SlotRole, Storage, ValueId, Values};
use smallvec::SmallVec;

use crate::aliases::aliases;
use crate::call_effects::Clobbers;
use crate::program::{Action, Holding, Program, value_map};

/// Whether code other than the function's own spills and moves may write such a slot.
pub fn is_exposed(role: SlotRole) -> bool {
    matches!(
        role,
        SlotRole::Local | SlotRole::Mirror | SlotRole::Outgoing
    )
}

/// A dense number for a storage. Registers come first, then slots, locals and the operand stack.
#[derive(Clone, Copy, PartialEq, Eq)]
struct StorageId(u32);
entity_impl!(StorageId);

/// The bits of a value from `first_bit` on.
#[derive(Clone, Copy)]
pub(crate) struct BitsOf {
    pub(crate) value: ValueId,
    pub(crate) first_bit: u16,
}

/// The set of holdings that are true at one point.
pub(crate) struct Holdings {
    /// What each storage holds, oldest first.
    by_storage: SecondaryMap<StorageId, SmallVec<[Holding; 2]>>,
    by_value: SecondaryMap<ValueId, SmallVec<[Place; 2]>>,
    first_slot: usize,
    first_local: usize,
    first_operand: usize,
    /// The storages that may hold something, each once. A large frame has many that hold nothing.
    occupied: Vec<StorageId>,
    is_occupied: SecondaryMap<StorageId, bool>,
    /// False if no exposed slot holds anything, which makes most stores and calls cheap.
    may_use_exposed_slots: bool,
    /// What the current step's copies have read, and not yet written.
    in_transit: Vec<Holding>,
    /// The values that gained or lost a place, with repeats. The walk adds those whose equations
    /// change, and empties the list as it marks parts stale.
    pub(crate) moved: Vec<ValueId>,
}

// Queries.
impl Holdings {
    pub(crate) fn new(program: &Program) -> Self {
        let frame = &program.function.frame;
        let first_slot = program.target.registers.len();
        let first_local = first_slot + frame.slots.len();
        let first_operand = first_local + frame.locals.len();
        let storage_count = first_operand + frame.operand_depth as usize;
        let mut holdings = Self {
            by_storage: SecondaryMap::new(),
            by_value: value_map(&program.values),
            first_slot,
            first_local,
            first_operand,
            occupied: Vec::new(),
            is_occupied: SecondaryMap::new(),
            may_use_exposed_slots: false,
            in_transit: Vec::new(),
            moved: Vec::new(),
        };
        holdings.by_storage.resize(storage_count);
        holdings.is_occupied.resize(storage_count);
        holdings
    }

    fn id(&self, storage: Storage) -> StorageId {
        StorageId::new(match storage {
            Storage::Register(register) => register.index(),
            Storage::Slot(slot) => self.first_slot + slot.index(),
            Storage::Local(local) => self.first_local + local as usize,
            Storage::Operand(depth) => self.first_operand + depth as usize,
        })
    }

    fn in_storage(&self, storage: Storage) -> &[Holding] {
        &self.by_storage[self.id(storage)]
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Holding> {
        let storages = self.occupied.iter();
        storages.flat_map(|&id| &self.by_storage[id]).copied()
    }

    /// How many bits of the holding's value there are where its place begins, if any.
    pub(crate) fn held_bits(&self, holding: Holding) -> Option<u16> {
        let mut others = self.in_storage(holding.place.storage).iter();
        let found = others.find(|other| is_same_but_for_width(other, &holding))?;
        Some(found.place.bits)
    }

    /// The values whose low bits fill the place.
    pub(crate) fn contents(&self, place: Place) -> impl Iterator<Item = ValueId> {
        let fills = move |holding: &&Holding| {
            holding.place.offset == place.offset && holding.place.bits >= place.bits
        };
        let holdings = self.in_storage(place.storage).iter();
        holdings.filter(fills).map(|holding| holding.value)
    }

    /// The bits that fill the place, of the oldest value whose holding covers all of it.
    pub(crate) fn covering(&self, place: Place) -> Option<BitsOf> {
        let covers = |holding: &&Holding| {
            holding.place.offset <= place.offset && place.end() <= holding.place.end()
        };
        let holding = self.in_storage(place.storage).iter().find(covers)?;
        Some(BitsOf {
            value: holding.value,
            first_bit: place.offset - holding.place.offset,
        })
    }

    /// The places that have the low `bits` of a value. One may come twice.
    pub(crate) fn places_of(
        &self,
        values: &Values,
        value: ValueId,
        bits: u16,
    ) -> impl Iterator<Item = Place> {
        let sources = aliases(values, value).take_while(move |alias| alias.shared_bits >= bits);
        let places = sources.flat_map(|alias| &self.by_value[alias.value]);
        let wide_enough = places.filter(move |place| place.bits >= bits);
        wide_enough.map(move |&place| Place { bits, ..place })
    }
}

// Changes.
impl Holdings {
    /// Becomes the given state, which is sorted. What stays the same does not count as moved.
    pub(crate) fn load(&mut self, state: &[Holding]) {
        // `occupied` is built anew from the state. A storage that drops out of it is cleared last.
        let occupied_before = std::mem::take(&mut self.occupied);
        for &id in &occupied_before {
            self.is_occupied[id] = false;
        }
        self.occupied.reserve(occupied_before.len());
        for wanted in state.chunk_by(|a, b| a.place.storage == b.place.storage) {
            let id = self.id(wanted[0].place.storage);
            self.mark_occupied(id);
            if self.by_storage[id][..] == *wanted {
                continue;
            }
            self.remove(id, |holding| !wanted.contains(holding));
            for &holding in wanted {
                self.insert(holding);
            }
        }
        for id in occupied_before {
            if !self.is_occupied[id] {
                self.clear(id);
            }
        }
        // `insert` does not keep this flag, so assume the worst until the next store or call.
        self.may_use_exposed_slots = true;
    }

    /// Changes the holdings as one action does.
    pub(crate) fn apply(&mut self, action: &Action, program: &Program) {
        let frame = &program.function.frame;
        match *action {
            Action::Name(name) => self.name(name, program),
            Action::StartCopy { to, from } => self.start_copy(to, from),
            Action::FinishCopies => self.finish_copies(frame),
            Action::Clobber(place) => self.clobber(place),
            Action::Write(holding) => self.add(holding, program),
            Action::ClobberExposedSlots => self.clobber_exposed_slots(frame),
            // Incoming arguments lie in the caller's frame.
            Action::ClobberFrame => self.clobber_slots(frame, |role| role != SlotRole::Incoming),
            Action::RunCallee(clobbers) => self.run_callee(clobbers, frame),
            Action::EnterCallee { .. } | Action::Bind(_) | Action::Label(_) => {}
        }
    }

    /// Adds a holding for a value and for each of its aliases.
    pub(crate) fn add(&mut self, holding: Holding, program: &Program) {
        self.note_write(holding.place, &program.function.frame);
        for alias in aliases(&program.values, holding.value) {
            let mut place = holding.place;
            place.bits = place.bits.min(alias.shared_bits);
            let value = alias.value;
            self.insert(Holding { place, value });
        }
    }

    /// Puts the name in its own place, and in all others that are known to have the same contents.
    fn name(&mut self, name: Holding, program: &Program) {
        let mut places = SmallVec::<[Place; 4]>::new();
        for value in self.contents(name.place) {
            places.extend(self.places_of(&program.values, value, name.place.bits));
        }
        places.push(name.place);
        for place in places {
            self.add(Holding { place, ..name }, program);
        }
    }

    /// Picks up each holding that begins within the copied bits, and cuts it off where they end.
    fn start_copy(&mut self, to: Place, from: Place) {
        let copied = from.offset..from.offset + from.bits.min(to.bits);
        let source = self.id(from.storage);
        for &Holding { place, value } in &self.by_storage[source] {
            if !copied.contains(&place.offset) {
                continue;
            }
            let place = Place {
                storage: to.storage,
                offset: to.offset + (place.offset - from.offset),
                bits: place.bits.min(copied.end - place.offset),
            };
            self.in_transit.push(Holding { place, value });
        }
    }

    fn finish_copies(&mut self, frame: &Frame) {
        while let Some(holding) = self.in_transit.pop() {
            self.note_write(holding.place, frame);
            self.insert(holding);
        }
    }

    /// Removes what overlaps the place. A holding that loses only its upper bits stays, narrowed.
    fn clobber(&mut self, place: Place) {
        let id = self.id(place.storage);
        let mut narrowed = SmallVec::<[Holding; 2]>::new();
        for &(mut holding) in &self.by_storage[id] {
            if holding.place.offset < place.offset && holding.place.overlaps(place) {
                holding.place.bits = place.offset - holding.place.offset;
                narrowed.push(holding);
            }
        }
        self.remove(id, |holding| holding.place.overlaps(place));
        for holding in narrowed {
            self.insert(holding);
        }
    }

    fn run_callee(&mut self, clobbers: Clobbers, frame: &Frame) {
        for register in clobbers.registers.iter() {
            let id = self.id(Storage::Register(register));
            if !self.by_storage[id].is_empty() {
                self.clear(id);
            }
        }
        if clobbers.exposed_slots {
            self.clobber_exposed_slots(frame);
        }
        if clobbers.spill_slots {
            self.clobber_slots(frame, |role| role == SlotRole::Spill);
        }
    }

    fn clobber_exposed_slots(&mut self, frame: &Frame) {
        if self.may_use_exposed_slots {
            self.clobber_slots(frame, is_exposed);
            self.may_use_exposed_slots = false;
        }
    }

    fn clobber_slots(&mut self, frame: &Frame, is_clobbered: impl Fn(SlotRole) -> bool) {
        for index in 0..self.occupied.len() {
            let id = self.occupied[index];
            // Any holding will tell which storage this id stands for.
            let Some(holding) = self.by_storage[id].first() else {
                continue;
            };
            if slot_role(holding.place, frame).is_some_and(&is_clobbered) {
                self.clear(id);
            }
        }
    }

    /// Keeps `may_use_exposed_slots` right when a place gains a holding.
    fn note_write(&mut self, place: Place, frame: &Frame) {
        self.may_use_exposed_slots |= slot_role(place, frame).is_some_and(is_exposed);
    }

    fn mark_occupied(&mut self, id: StorageId) {
        if !self.is_occupied[id] {
            self.is_occupied[id] = true;
            self.occupied.push(id);
        }
    }

    /// Adds one holding, unless it is known already with as many bits.
    fn insert(&mut self, holding: Holding) {
        let id = self.id(holding.place.storage);
        match self.held_bits(holding) {
            Some(bits) if bits >= holding.place.bits => return,
            Some(_) => self.remove(id, |other| is_same_but_for_width(other, &holding)),
            None => {}
        }
        self.mark_occupied(id);
        self.by_storage[id].push(holding);
        self.by_value[holding.value].push(holding.place);
        self.moved.push(holding.value);
    }

    fn clear(&mut self, id: StorageId) {
        self.remove(id, |_| true);
    }

    fn remove(&mut self, id: StorageId, is_lost: impl Fn(&Holding) -> bool) {
        self.by_storage[id].retain(|holding| {
            if !is_lost(holding) {
                return true;
            }
            self.by_value[holding.value].retain(|place| *place != holding.place);
            self.moved.push(holding.value);
            false
        });
    }
}

/// Whether two holdings of one storage have the same value at the same offset.
fn is_same_but_for_width(a: &Holding, b: &Holding) -> bool {
    a.value == b.value && a.place.offset == b.place.offset
}

fn slot_role(place: Place, frame: &Frame) -> Option<SlotRole> {
    match place.storage {
        Storage::Slot(slot) => Some(frame.slots[slot].role),
        Storage::Register(_) | Storage::Local(_) | Storage::Operand(_) => None,
    }
}
