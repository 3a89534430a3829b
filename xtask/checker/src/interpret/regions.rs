//! Virtual addresses for slots. An optimiser may put a slot anywhere or nowhere, so the interpreter
//! gives each activation of one an address of its own, and never uses that again.

/// No real program has memory here, and a 32-bit address can reach it.
const BASE: u64 = 0xc000_0000;

/// The distance from one region to the next, which no slot's size reaches.
const STRIDE: u64 = 256;

/// The memory of one activation of a slot.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub(crate) start: u64,
    pub(crate) size: u64,
    /// It begins with a pointer, and holds no other.
    pub(crate) holds_pointer: bool,
}

#[derive(Default)]
pub(crate) struct Regions(Vec<Region>);

impl Regions {
    /// Returns the address of a new region.
    pub(super) fn allocate(&mut self, size: u64, holds_pointer: bool) -> u64 {
        let start = BASE + STRIDE * self.0.len() as u64;
        self.0.push(Region {
            start,
            size,
            holds_pointer,
        });
        start
    }

    /// The region that a pointer points into, or `None` if its address is a real one.
    pub(crate) fn containing(&self, pointer: u64) -> Option<Region> {
        let index = pointer.checked_sub(BASE)? / STRIDE;
        self.0.get(usize::try_from(index).ok()?).copied()
    }
}
