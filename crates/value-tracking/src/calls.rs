//! The interface to the client that knows about calls: what tracking asks it, and what it may ask
//! in return when the walk reaches a call.

use std::ops::Range;

use ir_core::finished::Call;
use ir_core::{Place, Recipe, Storage, Type, ValueId};

use crate::call_effects::{CalleeStart, Clobbers};
use crate::holdings::Holdings;
use crate::program::CalleeAddress;
use crate::search::{Limits, Search};

/// All that tracking needs to know about calls: the function's own, and the one that entered it.
pub trait CallRules {
    /// Whether the callee starts at once, or after a delay slot.
    fn callee_start(&self, call: &Call) -> CalleeStart;

    /// The caller's places that cannot be trusted once the callee has started.
    fn clobbers(&self, call: &Call) -> Clobbers;

    /// Whether a debugger can recover what this argument's place held on entry to the function.
    fn has_entry_value(&self, place: Place) -> bool;

    /// Whether a location may use entry values, in an inlined call or outside of any.
    fn allows_entry_values(&self, is_inlined: bool) -> bool;

    /// Visits each call in address order.
    fn visit_call(&mut self, at: AtCall);
}

/// The state of the caller at the moment when a callee starts.
///
/// The expressions that it returns are in the table `Locations::expressions` of the result.
pub struct AtCall<'walk, 'a> {
    pub call: &'a Call,
    /// The index of the call instruction's step.
    pub step: usize,
    /// From the call instruction to the return address.
    pub code: Range<u32>,
    pub(crate) address: Option<CalleeAddress>,
    pub(crate) holdings: &'walk Holdings,
    pub(crate) search: &'walk mut Search<'a>,
}

impl AtCall<'_, '_> {
    /// An expression for what a place holds.
    pub fn describe_contents(&mut self, place: Place, limits: Limits) -> Option<ValueId> {
        for value in self.holdings.contents(place) {
            let found = self
                .search
                .describe(value, place.bits, self.holdings, limits);
            if found.is_some() {
                return found;
            }
        }
        // Even if we know nothing of what a register holds, the register describes itself.
        let is_register = matches!(place.storage, Storage::Register(_));
        if !is_register || !(limits.is_usable)(place) {
            return None;
        }
        let ty = Type::Int(place.bits);
        Some(self.search.expressions.intern(ty, Recipe::Held(place)))
    }

    /// An expression for the address that an indirect call goes to.
    pub fn describe_callee(&mut self, limits: Limits) -> Option<ValueId> {
        match self.address? {
            CalleeAddress::Contents(place) => self.describe_contents(place, limits),
            CalleeAddress::Value(value) => {
                let bits = self.search.program.target.address_bits;
                self.search.describe(value, bits, self.holdings, limits)
            }
        }
    }
}
