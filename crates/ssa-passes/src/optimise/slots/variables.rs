//! The source variables that live in promotable slots, and what becomes of them.

use ir_core::graph::Dominators;
use ir_core::source::Source;
use ir_core::ssa::{Builder, Function, Inst, Opcode};
use ir_core::{
    Binding, BlockId, Bound, Fragment, Instance, Op, Recipe, SecondaryMap, SlotId, SlotRole, Type,
    ValueId, Values, VariableAddress,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Context;
use super::uses::{Field, SlotUses};
use crate::tagged_unions::TaggedUnions;

/// The slots that could be promoted, but that a debugger has to read through a variable of the
/// user's. Unless values are kept, only a variable with a tagged union needs that.
pub(super) fn observed_slots(
    function: &Function,
    uses: &SlotUses,
    context: Context,
) -> Vec<SlotId> {
    let mut is_named = SecondaryMap::<SlotId, bool>::new();
    let mut is_seen = SecondaryMap::<ValueId, bool>::new();
    let mut pending = Vec::new();
    let mut tagged_unions = TaggedUnions::new(context.source);
    for (_, binding) in function.bindings() {
        let variable = binding.variable.entity;
        let needs_memory = context.settings.keeps_values || tagged_unions.is_in(variable);
        if needs_memory && !context.settings.system.has_entity(variable, context.source) {
            pending.extend(binding.to.value());
        }
    }
    while let Some(value) = pending.pop() {
        if is_seen[value] {
            continue;
        }
        is_seen[value] = true;
        match function.values.recipe(value) {
            Recipe::Slot(slot, _) => is_named[slot] = true,
            recipe => pending.extend(recipe.operands()),
        }
    }
    let slots = function
        .frame
        .slots
        .keys()
        .filter(|&slot| !uses.escapes(slot));
    slots
        .filter(|&slot| is_named[slot] || uses.is_pointed_to(slot))
        .collect()
}

/// A variable, or a fragment of one, that lives in a slot from its binding on.
#[derive(Clone, Copy)]
struct Resident {
    binding: Binding,
    /// The block of its binding.
    block: BlockId,
    /// Where it begins in the slot, in bits.
    start: u64,
    /// Its size, if that is known.
    bits: Option<u64>,
}

/// Follows the variables of the slots that go away, through a walk in reverse postorder.
pub(super) struct Variables<'a> {
    uses: &'a SlotUses,
    dominators: &'a Dominators,
    source: &'a Source,
    /// Each variable's last binding, if all others come before it in its block or repeat it. Only
    /// that binding holds for good, so only that one can be followed into later stores.
    final_bindings: FxHashMap<Instance, Option<(BlockId, Binding)>>,
    /// The residents whose bindings the walk has passed.
    residents: SecondaryMap<SlotId, SmallVec<[Resident; 1]>>,
}

impl<'a> Variables<'a> {
    pub(super) fn new(
        function: &Function,
        uses: &'a SlotUses,
        dominators: &'a Dominators,
        source: &'a Source,
    ) -> Self {
        let mut final_bindings = FxHashMap::default();
        for (block, binding) in function.bindings() {
            let last = final_bindings
                .entry(binding.variable)
                .or_insert(Some((block, binding)));
            *last = match *last {
                Some((_, earlier)) if earlier == binding => *last,
                Some((other, _)) if other == block => Some((block, binding)),
                _ => None,
            };
        }
        Self {
            uses,
            dominators,
            source,
            final_bindings,
            residents: SecondaryMap::new(),
        }
    }

    /// If a binding puts its variable in a slot that goes away, this makes the variable unknown
    /// instead, starts following it, and returns the slot.
    pub(super) fn enter(&mut self, builder: &mut Builder, binding: Binding) -> Option<SlotId> {
        let Bound::Memory(address) = binding.to else {
            return None;
        };
        let Recipe::Slot(slot, offset) = builder.function.values.recipe(address) else {
            return None;
        };
        let is_mirror = builder.function.frame.slots[slot].role == SlotRole::Mirror;
        if is_mirror || !self.uses.is_promotable(slot) {
            return None;
        }
        let unknown = Binding {
            to: Bound::Unknown,
            ..binding
        };
        builder.append(Inst::new(Opcode::Bind(unknown), &[], &[], None));
        let block = builder.block;
        let is_final = self.final_bindings[&binding.variable] == Some((block, binding));
        if is_final && let Ok(offset) = u32::try_from(offset) {
            let bits = match binding.fragment {
                Some(fragment) => Some(fragment.bits.into()),
                None => self.source.size_in_bits(binding.variable.entity),
            };
            let start = 8 * u64::from(offset);
            self.residents[slot].push(Resident {
                binding,
                block,
                start,
                bits,
            });
        }
        Some(slot)
    }

    /// If a binding gives its variable the address of a variable whose slot goes away, this makes
    /// that an implicit pointer.
    pub(super) fn redirect(&self, builder: &mut Builder, binding: Binding) -> Option<Binding> {
        let Bound::Value(pointer) = binding.to else {
            return None;
        };
        let values = &mut builder.function.values;
        let (slot, offset) = slot_address(pointer, values)?;
        let residents = self.residents[slot].iter();
        let mut present = residents.filter(|it| self.dominators.dominates(it.block, builder.block));
        let address = present.find_map(|resident| resident.address_of(offset))?;
        let implicit = values.intern(values.ty(pointer), Recipe::Variable(address));
        Some(Binding {
            to: Bound::Value(implicit),
            ..binding
        })
    }

    /// The bindings that hold once a piece of a slot has a value, in a block.
    pub(super) fn bindings(
        &self,
        slot: SlotId,
        piece: Field,
        value: ValueId,
        block: BlockId,
    ) -> impl Iterator<Item = Binding> {
        let residents = self.residents[slot].iter();
        let present = residents.filter(move |it| self.dominators.dominates(it.block, block));
        present.filter_map(move |resident| resident.binding_for(piece, value))
    }
}

/// The slot and the offset that an address has. One that only a binding uses has not been folded.
fn slot_address(address: ValueId, values: &Values) -> Option<(SlotId, i64)> {
    let address = values.resolve(address);
    let (base, added) = match values.made_by(Op::Add, address) {
        Some([base, added, _]) => (base, values.as_signed(values.resolve(added))?),
        None => (address, 0),
    };
    let Recipe::Slot(slot, offset) = values.recipe(values.resolve(base)) else {
        return None;
    };
    Some((slot, offset.checked_add(added)?))
}

impl Resident {
    /// The byte of the variable that lies at this offset of the slot, if all of it lives there.
    fn address_of(&self, offset: i64) -> Option<VariableAddress> {
        let within = u64::try_from(offset).ok()?.checked_sub(self.start / 8)?;
        let within = u32::try_from(within).ok()?;
        let is_inside = self.binding.fragment.is_none() && 8 * u64::from(within) < self.bits?;
        is_inside.then(|| VariableAddress::new(self.binding.variable, within))
    }

    /// `None` unless the piece lies wholly within the variable.
    fn binding_for(&self, piece: Field, value: ValueId) -> Option<Binding> {
        let offset = (8 * piece.offset).checked_sub(self.start)?;
        // The rest of a `long double` is padding, without which gdb would not show it.
        let bits = if piece.ty == Type::F80 {
            128
        } else {
            8 * piece.ty.bytes()
        };
        let end = offset + u64::from(bits);
        if self.bits.is_some_and(|size| end > size) {
            return None;
        }
        let outer = self.binding.fragment;
        let fragment = if offset == 0 && self.bits == Some(end) {
            outer
        } else {
            let base = outer.map_or(0, |outer| u64::from(outer.offset));
            u32::try_from(base + end).ok()?;
            let offset = (base + offset) as u32;
            Some(Fragment { offset, bits })
        };
        Some(Binding {
            variable: self.binding.variable,
            fragment,
            to: Bound::Value(value),
        })
    }
}
