//! Which instructions may change each frame slot.

use ir_core::ssa::{Function, Intrinsic, Opcode};
use ir_core::{Op, Recipe, SecondaryMap, SlotId, ValueId, Values};

use crate::debug::records::{Point, Tagged};

#[derive(Clone, Copy)]
pub(super) enum Extent {
    /// Exactly these bytes of the slot, from the first up to the second.
    Bytes(i64, i64),
    /// Some bytes, but there is no telling which.
    Unknown,
    /// A callee got the address, so it may read the slot as well as write it.
    Lent,
}

#[derive(Clone, Copy)]
pub(super) struct Write {
    /// Just after the instruction.
    pub point: Point,
    pub extent: Extent,
    /// Its `DIAssignID`.
    pub id: Option<u32>,
}

#[derive(Default)]
pub(super) struct Writes {
    /// Those through an address that is plainly in the slot.
    pub direct: SecondaryMap<SlotId, Vec<Write>>,
    /// Whether the slot's address went somewhere that we do not follow.
    pub has_escaped: SecondaryMap<SlotId, bool>,
    /// The points after calls and other stores, any of which may change a slot that has escaped.
    pub stray: Vec<Point>,
}

/// The address that `address` was reached from by adding offsets.
fn base(values: &Values, address: ValueId) -> Recipe {
    let operand = |&value: &ValueId| Some(values.resolve(values.made_by(Op::Add, value)?[0]));
    let base = std::iter::successors(Some(values.resolve(address)), operand)
        .take(16)
        .last();
    values.recipe(base.unwrap_or(address))
}

impl Writes {
    pub(super) fn new(function: &Function, tagged: &[Tagged]) -> Self {
        let (mut writes, values) = (Self::default(), &function.values);
        let slot_of = |value| {
            if let Recipe::Slot(slot, _) = base(values, value) {
                Some(slot)
            } else {
                None
            }
        };
        let mut tagged = tagged.iter().peekable();
        for (block_id, block) in function.blocks.iter() {
            for (index, inst) in (1..).zip(&block.insts) {
                let point = Point {
                    block: block_id,
                    index,
                };
                while tagged.next_if(|store| store.end < point).is_some() {}
                let id = tagged
                    .peek()
                    .filter(|store| store.start < point)
                    .map(|store| store.id);
                let leaked = match (&inst.opcode, inst.args()) {
                    (Opcode::Load(_), _) => &[],
                    (Opcode::Store(_), args @ &[value, address]) => {
                        writes.store(
                            values,
                            address,
                            Some(values.ty(value).bytes().into()),
                            point,
                            id,
                        );
                        &args[..1]
                    }
                    (
                        Opcode::Intrinsic(
                            Intrinsic::MemCopy | Intrinsic::MemMove | Intrinsic::MemSet,
                        ),
                        &[to, _, size],
                    ) => {
                        writes.store(values, to, values.as_signed(size), point, id);
                        &[]
                    }
                    (Opcode::Compute, _) => match values.recipe(inst.results()[0]) {
                        Recipe::Op(op, _) if op.is_comparison() => &[],
                        Recipe::Op(Op::Add, _) if slot_of(inst.results()[0]).is_some() => {
                            &inst.uses(values)[1..]
                        }
                        _ => inst.uses(values),
                    },
                    (_, args) => {
                        writes.stray.push(point);
                        for slot in args.iter().filter_map(|&arg| slot_of(arg)) {
                            writes.direct[slot].push(Write {
                                point,
                                extent: Extent::Lent,
                                id,
                            });
                        }
                        args
                    }
                };
                leaked
                    .iter()
                    .filter_map(|&value| slot_of(value))
                    .for_each(|slot| writes.has_escaped[slot] = true);
            }
            let passed = block.edges.iter().flat_map(|edge| &edge.args);
            passed
                .filter_map(|&value| slot_of(value))
                .for_each(|slot| writes.has_escaped[slot] = true);
        }
        writes
    }

    fn store(
        &mut self,
        values: &Values,
        address: ValueId,
        size: Option<i64>,
        point: Point,
        id: Option<u32>,
    ) {
        let extent = match (values.recipe(values.resolve(address)), size) {
            (Recipe::Slot(_, offset), Some(size)) => {
                Extent::Bytes(offset, offset.saturating_add(size))
            }
            _ => Extent::Unknown,
        };
        match base(values, address) {
            Recipe::Slot(slot, _) => self.direct[slot].push(Write { point, extent, id }),
            Recipe::Symbol(..) => {}
            _ => self.stray.push(point),
        }
    }
}
