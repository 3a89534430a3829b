//! The unwind codes of x86-64, and the `UNWIND_INFO` that holds them.
//!
//! A code says that a register was pushed, that the stack grew, that the frame pointer was set, or
//! that a register was stored. A store counts upwards from the *base*: the stack pointer after the
//! prologue, or a fixed distance below the frame pointer.

use ir_core::target::Reg;
use ir_core::target::x86_64::{RAX, RSP, xmm};
use ir_core::{EntityRef, UnwindTrailer};
use smallvec::{SmallVec, smallvec};

use crate::UnwindRow;
use crate::windows::point::Point;

const UWOP_PUSH_NONVOL: u8 = 0;
const UWOP_ALLOC_LARGE: u8 = 1;
const UWOP_ALLOC_SMALL: u8 = 2;
const UWOP_SET_FPREG: u8 = 3;
const UWOP_SAVE_NONVOL: u8 = 4;
const UWOP_SAVE_XMM128: u8 = 8;

const VERSION: u8 = 1;
/// The personality is called both to search for a handler and to unwind.
const HANDLER_FLAGS: u8 = 1 | 2;
const CHAIN_FLAG: u8 = 4;

const WORD: i64 = 8;
/// The distance from the base up to the frame pointer counts in these units, in four bits.
const BASE_UNIT: i64 = 16;
const MAX_BASE_UNITS: i64 = 15;

/// One code, which applies from `offset` on.
struct Code {
    offset: u8,
    operation: u8,
    operand: u8,
    /// The further slots that it takes.
    slots: SmallVec<[u16; 2]>,
}

/// A save that is no push.
struct Store {
    /// Where the rows first have it.
    offset: u8,
    register: Reg,
    from_cfa: i64,
}

/// The codes of a prologue, in the order of its instructions.
pub(super) struct Prologue {
    codes: Vec<Code>,
    /// How far below the CFA the codes leave the stack pointer. In the end that is the base.
    depth: i64,
    /// The frame pointer, and how many units above the base it points.
    frame_pointer: Option<(Reg, u8)>,
}

impl Prologue {
    /// The codes that lead through the rows of these points, each of which builds on the last.
    pub(super) fn of(points: &[Point]) -> Option<Self> {
        let start = points[0].offset();
        let last_row = points[points.len() - 1].row;
        let mut prologue = Self {
            codes: Vec::new(),
            depth: WORD,
            frame_pointer: None,
        };
        let mut stores = Vec::new();
        let mut known: &[_] = &[];
        for point in points.iter().filter(|it| !it.is_dead()) {
            let offset = u8::try_from(point.offset() - start).ok()?;
            let mut saves = point.row.saved.clone();
            saves.retain(|save| !known.contains(save));
            known = &point.row.saved;
            if prologue.frame_pointer.is_none() {
                while let Some(index) = prologue.next_push(&saves, point.row) {
                    prologue.push(offset, saves.remove(index).0)?;
                }
                prologue.reach(offset, point.row, last_row)?;
            }
            stores.extend(saves.into_iter().map(|(register, from_cfa)| Store {
                offset,
                register,
                from_cfa: from_cfa.into(),
            }));
        }

        // A store can be stated only once the base is fixed. Until then the register has to do.
        let fixed_at = prologue.codes.last().map_or(0, |code| code.offset);
        for store in &stores {
            let waiting = start + u32::from(store.offset)..start + u32::from(fixed_at);
            let mut waits = points.iter().filter(|it| waiting.contains(&it.offset()));
            if !waits.all(|it| it.is_dead() || it.instruction.intact.contains(store.register)) {
                return None;
            }
            prologue.store(store, fixed_at)?;
        }
        let slot_counts = prologue.codes.iter().map(|code| 1 + code.slots.len());
        (slot_counts.sum::<usize>() <= u8::MAX.into()).then_some(prologue)
    }

    /// The index of the save that a push would make next, if the row's frame has room for that.
    fn next_push(&self, saves: &[(Reg, i32)], row: &UnwindRow) -> Option<usize> {
        let depth = self.depth + WORD;
        let is_next = |&(register, at): &(Reg, i32)| register < xmm(0) && i64::from(at) == -depth;
        let index = saves.iter().position(is_next)?;
        (depth <= row.cfa_offset.into()).then_some(index)
    }

    fn push(&mut self, offset: u8, register: Reg) -> Option<()> {
        self.depth += WORD;
        self.add(offset, UWOP_PUSH_NONVOL, number(register)?, smallvec![]);
        Some(())
    }

    /// Adds the codes by which the CFA is found as a row says.
    ///
    /// With a frame pointer the stack pointer is never read. So the stack can be said to grow early,
    /// to put the base below all that `last_row` saves.
    fn reach(&mut self, offset: u8, row: &UnwindRow, last_row: &UnwindRow) -> Option<()> {
        let pointer_depth = i64::from(row.cfa_offset);
        if row.is_signed || row.cfa_register == RAX || row.cfa_register >= xmm(0) {
            return None;
        }
        if row.cfa_register == RSP {
            return self.allocate(offset, pointer_depth);
        }
        let depths = last_row.saved.iter().map(|&(_, at)| -i64::from(at));
        let deepest = depths.fold(self.depth.max(pointer_depth), i64::max);
        let units = (deepest - pointer_depth + BASE_UNIT - 1) / BASE_UNIT;
        if units > MAX_BASE_UNITS {
            return None;
        }
        self.allocate(offset, pointer_depth + units * BASE_UNIT)?;
        self.frame_pointer = Some((row.cfa_register, units as u8));
        self.add(offset, UWOP_SET_FPREG, 0, smallvec![]);
        Some(())
    }

    /// Grows the stack to a depth, in the shortest code that can.
    fn allocate(&mut self, offset: u8, depth: i64) -> Option<()> {
        let size = u32::try_from(depth - self.depth).ok()?;
        if !size.is_multiple_of(8) {
            return None;
        }
        self.depth = depth;
        match size / 8 {
            0 => {}
            words @ ..=16 => self.add(offset, UWOP_ALLOC_SMALL, words as u8 - 1, smallvec![]),
            words @ ..=0xffff => self.add(offset, UWOP_ALLOC_LARGE, 0, smallvec![words as u16]),
            _ => self.add(offset, UWOP_ALLOC_LARGE, 1, halves(size)),
        }
        Some(())
    }

    fn store(&mut self, store: &Store, earliest: u8) -> Option<()> {
        let (operation, size) = if store.register < xmm(0) {
            (UWOP_SAVE_NONVOL, 8)
        } else {
            (UWOP_SAVE_XMM128, 16)
        };
        let from_base = u32::try_from(self.depth + store.from_cfa).ok()?;
        if !from_base.is_multiple_of(size) {
            return None;
        }
        let offset = store.offset.max(earliest);
        let operand = number(store.register)?;
        match u16::try_from(from_base / size) {
            Ok(scaled) => self.add(offset, operation, operand, smallvec![scaled]),
            // The far form of each operation has the next number.
            Err(_) => self.add(offset, operation + 1, operand, halves(from_base)),
        }
        // Codes are undone backwards, and the frame pointer has to be read before it is restored.
        if self
            .frame_pointer
            .is_some_and(|(it, _)| it == store.register)
        {
            let mut codes = self.codes.iter();
            let setting = codes.position(|code| code.operation == UWOP_SET_FPREG)?;
            if offset != self.codes[setting].offset {
                return None;
            }
            self.codes[setting..].rotate_right(1);
        }
        Some(())
    }

    fn add(&mut self, offset: u8, operation: u8, operand: u8, slots: SmallVec<[u16; 2]>) {
        self.codes.push(Code {
            offset,
            operation,
            operand,
            slots,
        });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    /// The record of an entry that begins with this prologue.
    pub(super) fn encode(&self, trailer: UnwindTrailer) -> Vec<u8> {
        let flags = match trailer {
            UnwindTrailer::Personality => HANDLER_FLAGS,
            _ => 0,
        };
        self.record(flags, &self.codes)
    }

    /// The record of a later entry that has the same frame.
    pub(super) fn encode_continuation(&self) -> Vec<u8> {
        self.record(CHAIN_FLAG, &[])
    }

    fn record(&self, flags: u8, codes: &[Code]) -> Vec<u8> {
        let size = codes.last().map_or(0, |code| code.offset);
        let frame = match self.frame_pointer {
            Some((register, units)) => register.index() as u8 | units << 4,
            None => 0,
        };
        let mut bytes = vec![VERSION | flags << 3, size, 0, frame];
        for code in codes.iter().rev() {
            bytes.extend([code.offset, code.operation | code.operand << 4]);
            bytes.extend(code.slots.iter().flat_map(|slot| slot.to_le_bytes()));
        }
        bytes[2] = ((bytes.len() - 4) / 2) as u8;
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes
    }
}

/// A register's number among the general or the vector ones, unless it cannot be saved.
fn number(register: Reg) -> Option<u8> {
    (register != RSP).then_some(register.index() as u8 % 16)
}

fn halves(number: u32) -> SmallVec<[u16; 2]> {
    smallvec![number as u16, (number >> 16) as u16]
}
