//! How the code uses each slot, and so which slots can be promoted.

use ir_core::ssa::{Access, Function, Inst, Intrinsic, Opcode};
use ir_core::{Recipe, SecondaryMap, SlotId, SlotRole, Type, ValueId};

use super::Context;

/// A larger copy or fill stays whole, and keeps its slots in memory. One of this size is never
/// volatile, because the importer has made loads and stores of those.
const MAX_SPLIT_SIZE: u64 = 64;

/// A load or store within a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Field {
    pub(super) offset: u64,
    pub(super) ty: Type,
}

impl Field {
    pub(super) fn end(self) -> u64 {
        self.offset + u64::from(self.ty.bytes())
    }
}

#[derive(Clone, Default)]
struct Uses {
    /// Sorted by offset and then by size, without repeats.
    fields: Vec<Field>,
    is_copied: bool,
    /// Its address goes somewhere that promotion cannot follow.
    escapes: bool,
    /// A mirror holds its address, so a debugger can read it through that.
    is_pointed_to: bool,
}

pub(super) struct SlotUses {
    slots: SecondaryMap<SlotId, Uses>,
}

impl SlotUses {
    pub(super) fn of(function: &Function, context: Context) -> Self {
        let mut uses = Self {
            slots: SecondaryMap::new(),
        };
        for (id, slot) in &function.frame.slots {
            uses.slots[id].escapes = slot.role != SlotRole::Local;
        }
        for block in function.blocks.values() {
            // Inline assembly is a fence and then a `keep` of each input, through which it may read.
            // Any other `keep` is only for the debugger, which needs no memory behind an address.
            let mut follows_fence = false;
            for inst in &block.insts {
                follows_fence |=
                    matches!(inst.opcode, Opcode::Atomic(..)) && inst.args().is_empty();
                if inst.opcode != Opcode::Keep || follows_fence {
                    uses.note_inst(inst, function, context);
                }
            }
            let passed = block.edges.iter().flat_map(|edge| &edge.args);
            for &value in block.terminator.args().iter().chain(passed) {
                uses.note_escape(value, function);
            }
        }
        for slot in uses.slots.values_mut().filter(|slot| !slot.escapes) {
            let order = |it: &Field| (it.offset, it.ty.bits(), it.ty.is_int());
            slot.fields.sort_by_key(order);
            slot.fields.dedup();
        }
        uses
    }

    pub(super) fn is_promotable(&self, slot: SlotId) -> bool {
        let uses = &self.slots[slot];
        !uses.escapes && (uses.is_copied || !uses.fields.is_empty())
    }

    pub(super) fn keep_in_memory(&mut self, slot: SlotId) {
        self.slots[slot].escapes = true;
    }

    pub(super) fn has_promotable(&self) -> bool {
        self.slots.keys().any(|slot| self.is_promotable(slot))
    }

    /// Whether a promotable slot is copied or filled.
    pub(super) fn has_copies(&self) -> bool {
        self.slots.values().any(|it| it.is_copied && !it.escapes)
    }

    pub(super) fn fields(&self, slot: SlotId) -> &[Field] {
        &self.slots[slot].fields
    }

    pub(super) fn is_pointed_to(&self, slot: SlotId) -> bool {
        self.slots[slot].is_pointed_to
    }

    pub(super) fn escapes(&self, slot: SlotId) -> bool {
        self.slots[slot].escapes
    }

    fn note_inst(&mut self, inst: &Inst, function: &Function, context: Context) {
        let values = &function.values;
        match (&inst.opcode, inst.args()) {
            (Opcode::Load(Access::PLAIN), &[address]) => {
                self.note_field(address, values.ty(inst.results()[0]), function);
            }
            (Opcode::Store(Access::PLAIN), &[value, address]) => {
                self.note_field(address, values.ty(value), function);
                match values.recipe(value) {
                    Recipe::Slot(slot, _) if is_in_mirror(address, function) => {
                        self.slots[slot].is_pointed_to = true;
                    }
                    _ => self.note_escape(value, function),
                }
            }
            (_, args) if let Some(size) = splittable_size(inst, function, context) => {
                self.note_copy(args[0], size, function);
                self.note_copy(args[1], size, function);
            }
            _ => {
                for &value in inst.uses(values) {
                    self.note_escape(value, function);
                }
            }
        }
    }

    fn note_field(&mut self, address: ValueId, ty: Type, function: &Function) {
        match within_slot(address, ty.bytes().into(), function) {
            Some((slot, offset)) => {
                let field = Field { offset, ty };
                let fields = &mut self.slots[slot].fields;
                if fields.last() != Some(&field) {
                    fields.push(field);
                }
            }
            None => self.note_escape(address, function),
        }
    }

    fn note_copy(&mut self, address: ValueId, size: u64, function: &Function) {
        match within_slot(address, size, function) {
            Some((slot, _)) => self.slots[slot].is_copied = true,
            None => self.note_escape(address, function),
        }
    }

    fn note_escape(&mut self, value: ValueId, function: &Function) {
        if let Recipe::Slot(slot, _) = function.values.recipe(value) {
            self.slots[slot].escapes = true;
        }
    }
}

/// The slot and offset of an address, if all `size` bytes from there lie within that slot.
pub(super) fn within_slot(
    address: ValueId,
    size: u64,
    function: &Function,
) -> Option<(SlotId, u64)> {
    let Recipe::Slot(slot, offset) = function.values.recipe(address) else {
        return None;
    };
    let offset = u64::try_from(offset).ok()?;
    (offset + size <= function.frame.slots[slot].size).then_some((slot, offset))
}

fn is_in_mirror(address: ValueId, function: &Function) -> bool {
    let Recipe::Slot(slot, _) = function.values.recipe(address) else {
        return false;
    };
    function.frame.slots[slot].role == SlotRole::Mirror
}

/// The size of a copy or fill that may become loads and stores.
pub(super) fn splittable_size(inst: &Inst, function: &Function, context: Context) -> Option<u64> {
    let values = &function.values;
    let (Opcode::Intrinsic(intrinsic), &[_, source, size]) = (&inst.opcode, inst.args()) else {
        return None;
    };
    let is_splittable = match intrinsic {
        Intrinsic::MemCopy | Intrinsic::MemMove => true,
        Intrinsic::MemSet => values.as_constant(source).is_some(),
        _ => false,
    };
    // A copy says nothing of its alignment.
    if !is_splittable || context.target.features.needs_aligned_access {
        return None;
    }
    values.as_constant(size).filter(|&it| it <= MAX_SPLIT_SIZE)
}
