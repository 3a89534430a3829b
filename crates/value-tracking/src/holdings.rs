//! Which places hold which values at one point, and how each action changes that. This is the
//! transfer function of `flow`, and the machine state of `walk`.
//!
//! Invariant: the tables by storage and by value list the same holdings. A value is listed at most
//! once for each offset in a storage, with the most bits that are known to be there.

use cranelift_entity::entity_impl;
use ir_core::finished::Function;
use ir_core::target::Container;
use ir_core::{
    EntityRef, Frame, Place, SecondaryMap, SlotId, SlotRole, Storage, SymbolId, ValueId, Values,
};
use smallvec::SmallVec;

use crate::aliases::{Field, aliases};
use crate::budget::{
    Budget, Forgotten, MAX_HOLDINGS_PER_STORAGE, MAX_PLACES_PER_VALUE, MAX_SLOTS_PER_POP,
};
use crate::call_effects::Clobbers;
use crate::program::{Action, Holding, Program, value_map};
use crate::states::{Contents, State, States};

/// Whether code other than the function's own spills and moves may write such a slot.
pub fn is_exposed(role: SlotRole) -> bool {
    matches!(
        role,
        SlotRole::Local | SlotRole::Mirror | SlotRole::Outgoing
    )
}

/// A dense number for a storage. Registers come first, then slots, locals, operands and globals.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct StorageId(u32);
entity_impl!(StorageId);

/// The Wasm globals that a function names, sorted.
fn globals_of(function: &Function) -> Vec<SymbolId> {
    let global = |place: Place| match place.storage {
        Storage::Global(symbol) => Some(symbol),
        _ => None,
    };
    let mut globals: Vec<_> = function.places().filter_map(global).collect();
    globals.sort_unstable();
    globals.dedup();
    globals
}

/// Slots that are overwritten together.
#[derive(Clone, Copy)]
enum SlotGroup {
    Exposed,
    Spill,
    /// The rest of the function's own frame.
    Private,
    /// Wasm's globals, which are no part of the frame.
    Globals,
}

impl SlotGroup {
    const COUNT: usize = 4;
    const OF_FRAME: [Self; 3] = [Self::Exposed, Self::Spill, Self::Private];

    /// Incoming arguments lie in the caller's frame, and are in no group.
    fn of(role: SlotRole) -> Option<Self> {
        match role {
            SlotRole::Incoming => None,
            SlotRole::Spill => Some(Self::Spill),
            _ if is_exposed(role) => Some(Self::Exposed),
            _ => Some(Self::Private),
        }
    }
}

/// What we note about a storage, so that no change has to look at all of them.
#[derive(Clone, Copy, Default)]
struct Marks {
    group: Option<SlotGroup>,
    /// Whether it is in `Holdings::occupied`.
    is_occupied: bool,
    /// Whether it is in `Holdings::changed`.
    is_changed: bool,
}

/// The bits of a value from `first_bit` on.
#[derive(Clone, Copy)]
pub(crate) struct BitsOf {
    pub(crate) value: ValueId,
    pub(crate) first_bit: u16,
}

/// The set of holdings that are true at one point.
pub(crate) struct Holdings {
    /// What each storage holds, oldest first.
    by_storage: SecondaryMap<StorageId, Contents>,
    by_value: SecondaryMap<ValueId, SmallVec<[Place; 2]>>,
    first_slot: usize,
    first_local: usize,
    first_operand: usize,
    first_global: usize,
    globals: Vec<SymbolId>,
    storage_count: usize,
    marks: SecondaryMap<StorageId, Marks>,
    /// For each group, the slots that may hold something. A large frame has many that hold nothing.
    occupied: [Vec<StorageId>; SlotGroup::COUNT],
    /// The state that was last loaded or saved, and the storages that have changed since.
    base: State,
    changed: Vec<StorageId>,
    /// How many more storages other than registers may be changed by loading states.
    budget: Budget,
    pub(crate) forgotten: Forgotten,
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
        let first_global = first_operand + frame.operand_depth as usize;
        let globals = if program.target.container == Container::Wasm {
            globals_of(program.function)
        } else {
            Vec::new()
        };
        let storage_count = first_global + globals.len();
        let mut holdings = Self {
            by_storage: SecondaryMap::new(),
            by_value: value_map(&program.values),
            first_slot,
            first_local,
            first_operand,
            first_global,
            globals,
            storage_count,
            marks: SecondaryMap::new(),
            occupied: Default::default(),
            base: State::EMPTY,
            changed: Vec::new(),
            budget: Budget::new(program),
            forgotten: Forgotten::default(),
            in_transit: Vec::new(),
            moved: Vec::new(),
        };
        holdings.by_storage.resize(storage_count);
        holdings.marks.resize(storage_count);
        for (slot, data) in &frame.slots {
            let id = holdings.id(Storage::Slot(slot));
            holdings.marks[id].group = SlotGroup::of(data.role);
        }
        for id in (first_global..storage_count).map(StorageId::new) {
            holdings.marks[id].group = Some(SlotGroup::Globals);
        }
        holdings
    }

    pub(crate) fn storage_count(&self) -> usize {
        self.storage_count
    }

    fn id(&self, storage: Storage) -> StorageId {
        StorageId::new(match storage {
            Storage::Register(register) => register.index(),
            Storage::Slot(slot) => self.first_slot + slot.index(),
            Storage::Local(local) => self.first_local + local as usize,
            Storage::Operand(depth) => self.first_operand + depth as usize,
            Storage::Global(symbol) => {
                self.first_global + self.globals.partition_point(|&other| other < symbol)
            }
        })
    }

    fn in_storage(&self, storage: Storage) -> &[Holding] {
        &self.by_storage[self.id(storage)]
    }

    /// The places that are filed under a value itself, and not under an alias.
    pub(crate) fn own_places(&self, value: ValueId) -> &[Place] {
        &self.by_value[value]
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

    /// The places that have a field, as a part of its whole.
    pub(crate) fn places_of_field(&self, field: Field) -> impl Iterator<Item = Place> {
        let places = self.own_places(field.whole).iter();
        let covering = places.filter(move |place| place.bits >= field.offset + field.bits);
        covering.map(move |place| Place {
            storage: place.storage,
            offset: place.offset + field.offset,
            bits: field.bits,
        })
    }
}

// States.
impl Holdings {
    /// Becomes the given state. What stays the same does not count as moved.
    ///
    /// If many slots are lost on each of many paths, as in epilogues, they have to be restored as
    /// often. Once that has spent the budget, only the state's registers are loaded.
    pub(crate) fn load(&mut self, states: &States, state: State) {
        if !self.budget.is_spent() {
            self.load_whole(states, state);
            return;
        }
        self.forgotten.is_any_value = true;
        self.load_whole(states, State::EMPTY);
        for register in 0..self.first_slot {
            self.replace(StorageId::new(register), states.contents(state, register));
        }
    }

    fn load_whole(&mut self, states: &States, state: State) {
        let base = self.base;
        let mut mark = |storage| self.mark_changed(StorageId::new(storage));
        states.differences(base, state, &mut mark);
        self.changed.sort_unstable();
        for index in 0..self.changed.len() {
            let id = self.changed[index];
            self.replace(id, states.contents(state, id.index()));
            self.budget
                .spend(usize::from(id.index() >= self.first_slot));
        }
        self.set_base(state);
    }

    /// The holdings as a state.
    pub(crate) fn save(&mut self, states: &mut States) -> State {
        self.changed.sort_unstable();
        let update = |&id: &StorageId| states.update(id.index(), &self.by_storage[id]);
        let updates: SmallVec<[_; 16]> = self.changed.iter().map(update).collect();
        let state = states.with(self.base, &updates);
        self.set_base(state);
        state
    }

    fn set_base(&mut self, state: State) {
        self.base = state;
        for id in self.changed.drain(..) {
            self.marks[id].is_changed = false;
        }
    }

    fn replace(&mut self, id: StorageId, wanted: &[Holding]) {
        if self.by_storage[id][..] == *wanted {
            return;
        }
        self.remove(id, |holding| !wanted.contains(holding));
        for &holding in wanted {
            if !self.by_storage[id].contains(&holding) {
                self.push(id, holding);
            }
        }
    }
}

// Changes.
impl Holdings {
    /// Changes the holdings as one action does.
    pub(crate) fn apply(&mut self, action: &Action, program: &Program) {
        match *action {
            Action::Name(name) => self.name(name, program),
            Action::StartCopy { to, from } => self.start_copy(to, from),
            Action::FinishCopies => self.finish_copies(),
            Action::Clobber(place) => self.clobber(place),
            Action::Write(holding) => self.add(holding, program),
            Action::ClobberExposedSlots => self.clobber_slots(SlotGroup::Exposed),
            Action::ClobberFrameBelow(top) => {
                for group in SlotGroup::OF_FRAME {
                    self.clobber_slots_below(top, group, &program.function.frame);
                }
            }
            Action::RunCallee(clobbers) => self.run_callee(clobbers),
            Action::EnterCallee { .. } | Action::Bind(_) | Action::Label(_) => {}
        }
    }

    /// Adds a holding for a value and for each of its aliases.
    pub(crate) fn add(&mut self, holding: Holding, program: &Program) {
        for alias in aliases(&program.values, holding.value) {
            let mut place = holding.place;
            place.bits = place.bits.min(alias.shared_bits);
            let value = alias.value;
            self.insert(Holding { place, value });
        }
    }

    /// Removes all holdings of an opaque value.
    pub(crate) fn remove_value(&mut self, value: ValueId) {
        while let Some(place) = self.by_value[value].last() {
            self.remove(self.id(place.storage), |holding| holding.value == value);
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

    fn finish_copies(&mut self) {
        while let Some(holding) = self.in_transit.pop() {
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

    fn run_callee(&mut self, clobbers: Clobbers) {
        for register in clobbers.registers.iter() {
            let id = self.id(Storage::Register(register));
            if !self.by_storage[id].is_empty() {
                self.clear(id);
            }
        }
        self.clobber_slots(SlotGroup::Globals);
        if clobbers.exposed_slots {
            self.clobber_slots(SlotGroup::Exposed);
        }
        if clobbers.spill_slots {
            self.clobber_slots(SlotGroup::Spill);
        }
    }

    fn clobber_slots(&mut self, group: SlotGroup) {
        while let Some(id) = self.occupied[group as usize].pop() {
            self.marks[id].is_occupied = false;
            self.clear(id);
        }
    }

    fn clobber_slots_below(&mut self, top: i64, group: SlotGroup, frame: &Frame) {
        if self.occupied[group as usize].len() > MAX_SLOTS_PER_POP {
            self.clobber_slots(group);
            return;
        }
        let mut occupied = std::mem::take(&mut self.occupied[group as usize]);
        occupied.retain(|&id| {
            let slot = SlotId::new(id.index() - self.first_slot);
            let survives = frame.offset_from_cfa(slot) >= top;
            if !survives {
                self.marks[id].is_occupied = false;
                self.clear(id);
            }
            survives
        });
        self.occupied[group as usize] = occupied;
    }

    /// Adds one holding, unless it is known already with as many bits or a bound forbids it.
    fn insert(&mut self, holding: Holding) {
        let id = self.id(holding.place.storage);
        let is_register = id.index() < self.first_slot;
        let is_everywhere = self.by_value[holding.value].len() >= MAX_PLACES_PER_VALUE;
        if self.by_storage[id].len() >= MAX_HOLDINGS_PER_STORAGE || (is_everywhere && !is_register)
        {
            self.forgotten.values.insert(holding.value);
            return;
        }
        let is_same = |other: &Holding| other.is_same_but_for_width(holding);
        match self.by_storage[id].iter().copied().find(is_same) {
            Some(known) if known.place.bits >= holding.place.bits => return,
            Some(_) => self.remove(id, is_same),
            None => {}
        }
        self.push(id, holding);
    }

    fn push(&mut self, id: StorageId, holding: Holding) {
        let marks = &mut self.marks[id];
        if let Some(group) = marks.group
            && !marks.is_occupied
        {
            marks.is_occupied = true;
            self.occupied[group as usize].push(id);
        }
        self.mark_changed(id);
        self.by_storage[id].push(holding);
        self.by_value[holding.value].push(holding.place);
        self.moved.push(holding.value);
    }

    fn mark_changed(&mut self, id: StorageId) {
        if !self.marks[id].is_changed {
            self.marks[id].is_changed = true;
            self.changed.push(id);
        }
    }

    fn clear(&mut self, id: StorageId) {
        self.remove(id, |_| true);
    }

    fn remove(&mut self, id: StorageId, is_lost: impl Fn(&Holding) -> bool) {
        self.mark_changed(id);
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
