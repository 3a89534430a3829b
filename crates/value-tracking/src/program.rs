//! A function in the form that the analyses read: numbered values, and actions in place of effects.
//!
//! Invariant: values with the same recipe are one value, and operands are numbered before their
//! users. The actions of a step can be applied one after another, although its effects all happen
//! at once.

use std::ops::Range;

use ir_core::finished::{Call, Function, Scopes};
use ir_core::target::Target;
use ir_core::{
    Binding, BlockId, Instance, Place, PrimaryMap, SecondaryMap, Symbol, SymbolId, ValueId, Values,
};
use smallvec::SmallVec;

use crate::call_effects::Clobbers;
use crate::memory::Event;

/// The width of the widest expression stack that a debugger has. No wider value has an expression.
pub(crate) const WORD_BITS: u32 = 64;

/// The fact that a place has the low bits of a value. Where the place is wider than the value, the
/// rest of it is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Holding {
    pub(crate) place: Place,
    pub(crate) value: ValueId,
}

impl Holding {
    /// Whether two holdings of one storage have the same value at the same offset.
    pub(crate) fn is_same_but_for_width(self, other: Self) -> bool {
        self.value == other.value && self.place.offset == other.place.offset
    }
}

/// One simple change to the holdings, or one event that the walk reports.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Action<'a> {
    /// Gives a value to what a place holds already. The `readings` module says why.
    Name(Holding),
    /// Picks up what `from` holds. It arrives in `to` at the next `FinishCopies`.
    StartCopy {
        to: Place,
        from: Place,
    },
    /// Delivers all that the step's copies have picked up.
    FinishCopies,
    /// Forgets what a place holds.
    Clobber(Place),
    /// Adds a holding and removes none, so a `Clobber` of its place comes first.
    Write(Holding),
    /// A store may change any slot whose address has escaped.
    ClobberExposedSlots,
    /// The stack pointer rises to this offset from the CFA, so that a signal handler may overwrite
    /// the slots that begin below it.
    ClobberFrameBelow(i64),
    /// A callee starts. `step` is the call instruction: this step, or the one before a delay slot.
    EnterCallee {
        call: &'a Call,
        step: usize,
        /// `None` for a direct call.
        address: Option<CalleeAddress>,
    },
    /// The callee runs. This always follows `EnterCallee`.
    RunCallee(Clobbers),
    Bind(Binding),
    Label(Instance),
}

impl Action<'_> {
    /// Replaces each place that the action names.
    pub(crate) fn map_places(&mut self, change: impl Fn(Place) -> Place) {
        match self {
            Self::StartCopy { to, from } => {
                *to = change(*to);
                *from = change(*from);
            }
            Self::Name(Holding { place, .. })
            | Self::Write(Holding { place, .. })
            | Self::Clobber(place) => *place = change(*place),
            _ => {}
        }
    }
}

/// Where an indirect call goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum CalleeAddress {
    Value(ValueId),
    /// The address is what this place holds as the callee starts, which may be no known value.
    Contents(Place),
}

/// A block parameter, also known as a phi.
#[derive(Clone)]
pub(crate) struct Parameter {
    pub(crate) value: ValueId,
    /// What each edge passes for it, if that is known, in the order of `Cfg::predecessors`.
    pub(crate) arguments: SmallVec<[Option<ValueId>; 2]>,
}

/// A function with its values numbered and its effects lowered.
pub(crate) struct Program<'a> {
    /// The input. Its blocks, steps and frame are valid here, but its value ids are not.
    pub(crate) function: &'a Function,
    pub(crate) scopes: &'a Scopes,
    pub(crate) symbols: &'a PrimaryMap<SymbolId, Symbol>,
    pub(crate) target: &'a Target,
    pub(crate) values: Values,
    /// Where the function's arguments are on entry.
    pub(crate) arguments: Vec<Holding>,
    pub(crate) parameters: SecondaryMap<BlockId, Vec<Parameter>>,
    /// For each block, a condition that is true whenever it is entered.
    pub(crate) premises: SecondaryMap<BlockId, Option<ValueId>>,
    /// The actions of all steps, in order.
    pub(crate) actions: Vec<Action<'a>>,
    /// The actions of step `n` run from `step_bounds[n]` to `step_bounds[n + 1]`.
    pub(crate) step_bounds: Vec<u32>,
    /// What the steps do to the program's memory, in order.
    pub(crate) memory_events: Vec<Event>,
}

impl<'a> Program<'a> {
    pub(crate) fn step_actions(&self, step: usize) -> &[Action<'a>] {
        self.actions_of(step..step + 1)
    }

    pub(crate) fn block_actions(&self, block: BlockId) -> &[Action<'a>] {
        self.actions_of(self.function.blocks[block].steps.clone())
    }

    fn actions_of(&self, steps: Range<usize>) -> &[Action<'a>] {
        let start = self.step_bounds[steps.start] as usize;
        let end = self.step_bounds[steps.end] as usize;
        &self.actions[start..end]
    }

    /// The width of a value, in the type that places count bits in.
    pub(crate) fn bits(&self, value: ValueId) -> u16 {
        self.values.ty(value).bits() as u16
    }
}

/// A table with a default entry for each value, allocated at once.
pub(crate) fn value_map<T: Clone + Default>(values: &Values) -> SecondaryMap<ValueId, T> {
    let mut map = SecondaryMap::new();
    map.resize(values.len());
    map
}
