//! Finds the instructions that may write each frame slot, and the slots whose addresses escape.
//!
//! Invariant: whatever writes a slot is one of its direct writes, or else the slot has escaped and
//! the instruction is an indirect write.

use ir_core::ssa::{Function, Inst, Intrinsic, Opcode};
use ir_core::{Op, Recipe, SecondaryMap, SlotId, ValueId, Values};

use crate::debug::notes::{AssignId, Point, TaggedStore};

/// How many additions are looked through to find the base of an address.
const MAX_OFFSETS: usize = 15;

/// Which bytes of a slot an instruction writes.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    /// Exactly the bytes from `start` up to `end`.
    Bytes { start: i64, end: i64 },
    /// Some bytes, at an offset or of a size that is not constant.
    Unknown,
    /// A callee gets the address, so it may read the slot as well as write it.
    PassedToCallee,
}

#[derive(Clone, Copy)]
pub(super) struct Write {
    /// The point just after the instruction.
    pub point: Point,
    pub extent: Extent,
    pub id: Option<AssignId>,
}

#[derive(Default)]
pub(super) struct Writes {
    /// For each slot, the writes through an address that is visibly derived from it.
    pub direct: SecondaryMap<SlotId, Vec<Write>>,
    /// Whether the slot's address goes somewhere that is not followed here.
    pub has_escaped: SecondaryMap<SlotId, bool>,
    /// The points after calls and after stores through other addresses, in order. Any of them may
    /// write a slot that has escaped.
    pub indirect: Vec<Point>,
}

/// The recipe of the address that `address` was derived from by adding offsets.
fn base(values: &Values, address: ValueId) -> Recipe {
    let mut base = values.resolve(address);
    for _ in 0..MAX_OFFSETS {
        let Some(operands) = values.made_by(Op::Add, base) else {
            break;
        };
        base = values.resolve(operands[0]);
    }
    values.recipe(base)
}

/// The slot that a value points into, if it is visibly derived from one.
fn slot_of(values: &Values, value: ValueId) -> Option<SlotId> {
    match base(values, value) {
        Recipe::Slot(slot, _) => Some(slot),
        _ => None,
    }
}

impl Writes {
    pub(super) fn new(function: &Function, tagged_stores: &[TaggedStore]) -> Self {
        let values = &function.values;
        let mut writes = Self::default();
        // The first of these is the tagged store that the walk is in, or will come to next.
        let mut upcoming = tagged_stores;
        for (block_id, block) in function.blocks.iter() {
            for (index, inst) in (1..).zip(&block.insts) {
                let after = Point {
                    block: block_id,
                    index,
                };
                while upcoming.first().is_some_and(|store| store.end < after) {
                    upcoming = &upcoming[1..];
                }
                let current = upcoming.first().filter(|store| store.start < after);
                writes.add_instruction(values, inst, after, current.map(|store| store.id));
            }
            for edge in &block.edges {
                writes.mark_escaped(values, &edge.args);
            }
        }
        writes
    }

    fn add_instruction(
        &mut self,
        values: &Values,
        inst: &Inst,
        point: Point,
        id: Option<AssignId>,
    ) {
        use Intrinsic::{InlineCopy, InlineFill, MemCopy, MemMove, MemSet};
        match (&inst.opcode, inst.args()) {
            (Opcode::Load(_), _) => {}
            (Opcode::Store(_), &[value, address]) => {
                let size = values.ty(value).bytes().into();
                self.add_store(values, address, Some(size), point, id);
                self.mark_escaped(values, &[value]);
            }
            (
                Opcode::Intrinsic(MemCopy | MemMove | MemSet | InlineCopy | InlineFill),
                &[destination, _, size],
            ) => {
                self.add_store(values, destination, values.as_signed(size), point, id);
            }
            (Opcode::Compute, _) => {
                let result = inst.results()[0];
                let escaping = match values.recipe(result) {
                    Recipe::Op(op, _) if op.is_comparison() => &[],
                    // An address plus an offset is still followed, so only the offset escapes.
                    Recipe::Op(Op::Add, _) if slot_of(values, result).is_some() => {
                        &inst.uses(values)[1..]
                    }
                    _ => inst.uses(values),
                };
                self.mark_escaped(values, escaping);
            }
            // Any other instruction is treated as a call.
            (_, args) => {
                self.indirect.push(point);
                let extent = Extent::PassedToCallee;
                for slot in args.iter().filter_map(|&arg| slot_of(values, arg)) {
                    self.direct[slot].push(Write { point, extent, id });
                    self.has_escaped[slot] = true;
                }
            }
        }
    }

    /// Adds a write of `size` bytes at `address`. The size is `None` if it is not constant.
    fn add_store(
        &mut self,
        values: &Values,
        address: ValueId,
        size: Option<i64>,
        point: Point,
        id: Option<AssignId>,
    ) {
        let extent = match (values.recipe(values.resolve(address)), size) {
            (Recipe::Slot(_, start), Some(size)) => Extent::Bytes {
                start,
                end: start.saturating_add(size),
            },
            _ => Extent::Unknown,
        };
        match base(values, address) {
            Recipe::Slot(slot, _) => self.direct[slot].push(Write { point, extent, id }),
            // A store into a global cannot reach the frame.
            Recipe::Symbol(..) => {}
            _ => self.indirect.push(point),
        }
    }

    fn mark_escaped(&mut self, values: &Values, escaping: &[ValueId]) {
        for slot in escaping.iter().filter_map(|&value| slot_of(values, value)) {
            self.has_escaped[slot] = true;
        }
    }
}
