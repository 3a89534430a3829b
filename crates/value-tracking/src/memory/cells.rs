//! The cells that are known at one point, and how each event changes that.

use ir_core::{Recipe, Region, RegionSet, SlotRole, ValueId};

use crate::budget::MAX_CELLS;
use crate::program::{Program, WORD_BITS};

/// The fact that the bytes at `base + offset` are those of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cell {
    pub(crate) base: ValueId,
    pub(crate) offset: i32,
    pub(crate) value: ValueId,
    pub(crate) bytes: u16,
    pub(crate) region: Region,
}

/// What a step does to memory. A step's events happen in this order.
#[derive(Clone, Copy)]
pub(crate) enum Change {
    Load(Cell),
    Store(Cell),
    Forget(RegionSet),
}

/// The cells that are true at one point, oldest first. There are few, so they are just a list.
#[derive(Default)]
pub(super) struct Cells {
    pub(super) list: Vec<Cell>,
}

impl Cells {
    /// Tells `moved` of each value that gains or loses a cell.
    pub(super) fn apply(
        &mut self,
        change: Change,
        program: &Program,
        mut moved: impl FnMut(ValueId),
    ) {
        match change {
            Change::Load(cell) => self.add(cell, program, moved),
            Change::Store(cell) => {
                self.remove(|other| may_overlap(&cell, other, program), &mut moved);
                self.add(cell, program, moved);
            }
            Change::Forget(regions) => self.remove(|cell| regions.contains(cell.region), moved),
        }
    }

    pub(super) fn add(&mut self, cell: Cell, program: &Program, mut moved: impl FnMut(ValueId)) {
        if !is_worth_knowing(&cell, program) || self.list.contains(&cell) {
            return;
        }
        if self.list.len() == MAX_CELLS {
            // Shared memory is the first to change anyway, but it must not be crowded out either.
            let is_shared = |cell: &Cell| cell.region == Region::Shared;
            let is_mostly_shared =
                self.list.iter().filter(|it| is_shared(it)).count() > MAX_CELLS / 2;
            let oldest = self
                .list
                .iter()
                .position(|it| is_shared(it) == is_mostly_shared);
            let evicted = self
                .list
                .remove(oldest.expect("half of the cells are of that kind"));
            moved(evicted.value);
        }
        self.list.push(cell);
        moved(cell.value);
    }

    pub(super) fn remove(
        &mut self,
        is_lost: impl Fn(&Cell) -> bool,
        mut moved: impl FnMut(ValueId),
    ) {
        self.list.retain(|cell| {
            let is_lost = is_lost(cell);
            if is_lost {
                moved(cell.value);
            }
            !is_lost
        });
    }
}

/// Whether a debugger can read the cell's value, and has no better way to get it.
pub(super) fn is_worth_knowing(cell: &Cell, program: &Program) -> bool {
    let bits = program.values.ty(cell.value).bits();
    let is_readable = bits <= WORD_BITS && bits == 8 * u32::from(cell.bytes);
    is_readable && !program.values.recipe(cell.value).is_constant()
}

/// Whether a store may change a cell.
fn may_overlap(store: &Cell, cell: &Cell, program: &Program) -> bool {
    if store.region != cell.region {
        return false;
    }
    if store.base != cell.base {
        return !are_different_objects(store.base, cell.base, program);
    }
    let distance = i64::from(cell.offset) - i64::from(store.offset);
    -i64::from(cell.bytes) < distance && distance < i64::from(store.bytes)
}

fn are_different_objects(a: ValueId, b: ValueId, program: &Program) -> bool {
    let is_local = |slot| program.function.frame.slots[slot].role == SlotRole::Local;
    // The caller cannot have known an address in this frame.
    let is_argument = |value| program.arguments.iter().any(|it| it.value == value);
    match (program.values.recipe(a), program.values.recipe(b)) {
        (Recipe::Slot(a, _), Recipe::Slot(b, _)) => a != b && (is_local(a) || is_local(b)),
        (Recipe::Slot(..), Recipe::Symbol(..)) | (Recipe::Symbol(..), Recipe::Slot(..)) => true,
        (Recipe::Slot(slot, _), Recipe::Opaque) => is_local(slot) && is_argument(b),
        (Recipe::Opaque, Recipe::Slot(slot, _)) => is_local(slot) && is_argument(a),
        // Another module may give one object two names, but not an object that only this one knows.
        (Recipe::Symbol(a, _), Recipe::Symbol(b, _)) if a != b => {
            let both = [&program.symbols[a], &program.symbols[b]];
            both.iter().all(|symbol| symbol.alias_of.is_none())
                && both.iter().any(|symbol| symbol.linkage.is_local())
        }
        _ => false,
    }
}
