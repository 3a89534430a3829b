//! Lowers the effects of finished code to events, which say all that may happen to memory.

use ir_core::finished::{Effect, FrameEffect, Function};
use ir_core::{
    Contents, MemoryEffect, Op, Recipe, RegionSet, Slot, SlotId, SlotRole, Storage, Values,
};

use super::cells::{Cell, Change};
use crate::numbering::Numbering;
use crate::slots::SlotAliases;

/// A change to memory, and the index of the step that makes it.
#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub(crate) step: u32,
    pub(crate) change: Change,
}

/// The events of the steps so far.
pub(crate) struct Events<'a> {
    function: &'a Function,
    /// Whether the code says what memory holds, and the frame lets us rely on that.
    are_useful: bool,
    pub(crate) list: Vec<Event>,
}

impl<'a> Events<'a> {
    pub(crate) fn new(function: &'a Function, aliases: &SlotAliases) -> Self {
        // A write to a slot would otherwise change another that it seems not to overlap.
        let is_overlaid = |(slot, data): (SlotId, &Slot)| {
            data.role == SlotRole::Local && aliases.shares_bytes(slot)
        };
        Self {
            function,
            are_useful: function.tells_contents() && !function.frame.slots.iter().any(is_overlaid),
            list: Vec::new(),
        }
    }

    pub(crate) fn add_step(&mut self, step: usize, effects: &[Effect], numbering: &mut Numbering) {
        if !self.are_useful {
            return;
        }
        let step = step as u32;
        let first = self.list.len();
        for effect in effects {
            if let Some(change) = lower_effect(effect, effects, self.function, numbering) {
                self.list.push(Event { step, change });
            }
        }
        self.list[first..].sort_by_key(|event| match event.change {
            Change::Load(_) => 0,
            Change::Store(_) => 1,
            Change::Forget(_) => 2,
        });
    }

    /// Notes that a callee runs after this step, which is its delay slot.
    pub(crate) fn add_delayed_call(&mut self, step: usize) {
        if self.are_useful {
            let step = step as u32;
            let change = Change::Forget(RegionSet::ALL);
            self.list.push(Event { step, change });
        }
    }
}

/// What an effect does to memory. `effects` are all those of its step.
fn lower_effect(
    effect: &Effect,
    effects: &[Effect],
    function: &Function,
    numbering: &mut Numbering,
) -> Option<Change> {
    const FORGET_ALL: Option<Change> = Some(Change::Forget(RegionSet::ALL));
    match *effect {
        Effect::Memory(MemoryEffect::Load(contents)) if is_the_programs(contents, function) => {
            cell(contents, &function.values, numbering).map(Change::Load)
        }
        Effect::Memory(MemoryEffect::Store(contents)) if is_the_programs(contents, function) => {
            let store = cell(contents, &function.values, numbering).map(Change::Store);
            store.or(FORGET_ALL)
        }
        Effect::Memory(MemoryEffect::Change(regions)) => Some(Change::Forget(regions)),
        // The caller runs on before a second return, and has no frame after a tail call.
        Effect::Call(ref call) if call.returns_twice || call.is_tail => FORGET_ALL,
        Effect::Call(_) if effects.iter().any(lists_changes) => None,
        Effect::Call(_) | Effect::Store => FORGET_ALL,
        // Any pointer may lead into the part of the stack that is given up.
        Effect::Frame(FrameEffect::MoveStack(1..) | FrameEffect::ResetStack(_)) => FORGET_ALL,
        _ => match effect.written()?.storage {
            Storage::Slot(slot) if may_be_pointed_to(slot, function) => FORGET_ALL,
            _ => None,
        },
    }
}

fn lists_changes(effect: &Effect) -> bool {
    matches!(effect, Effect::Memory(MemoryEffect::Change(_)))
}

fn may_be_pointed_to(slot: SlotId, function: &Function) -> bool {
    function.frame.slots[slot].role.can_be_pointed_to()
}

fn is_the_programs(contents: Contents, function: &Function) -> bool {
    match function.values.recipe(contents.address) {
        Recipe::Slot(slot, _) => may_be_pointed_to(slot, function),
        _ => true,
    }
}

/// Splits off the constant part of an address. It fails if that is too large.
fn cell(contents: Contents, values: &Values, numbering: &mut Numbering) -> Option<Cell> {
    let address = values.resolve(contents.address);
    let ty = values.ty(address);
    let (base, offset) = match values.recipe(address) {
        Recipe::Slot(slot, offset) => (numbering.values.intern(ty, Recipe::Slot(slot, 0)), offset),
        Recipe::Symbol(symbol, offset) => (
            numbering.values.intern(ty, Recipe::Symbol(symbol, 0)),
            offset,
        ),
        Recipe::Op(Op::Add, [base, addend, _]) if let Some(offset) = values.as_signed(addend) => {
            (numbering.number(base), offset)
        }
        _ => (numbering.number(address), 0),
    };
    Some(Cell {
        base,
        offset: offset.try_into().ok()?,
        value: numbering.number(contents.value),
        bytes: values.ty(contents.value).bytes() as u16,
        region: contents.region,
    })
}
