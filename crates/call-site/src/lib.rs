//! Internal: use it through `dwarfsmith`. Holds the rules about calls, and describes each call:
//! what it calls, and what its arguments were.
//!
//! Call sites and entry values are two halves of one mechanism. A callee's location may say "what
//! this register held on entry" (`DW_OP_entry_value`). The debugger then finds the caller's
//! `DW_TAG_call_site`, and evaluates that register's `DW_AT_call_value` in the caller's frame.
//!
//! - `survival` says when a callee starts, and which places survive it. Delay slots, tail calls and
//!   `setjmp` are dealt with there.
//! - `entry_values` says when an entry value is safe.
//! - `tail_calls` finds the functions whose tail calls make their entry values unsafe.
//! - `describe` builds a call site.
//! - `given` holds the locations that a client gave to the same rules.
//!
//! Nothing here looks at an instruction. Value tracking interprets them all under these rules, and
//! the only question left at a call is how else to name what a register holds.
//!
//! Invariant: the description of an argument reads only what stays the same while the callee runs.

mod describe;
mod entry_values;
mod given;
mod survival;
mod tail_calls;

use ir_core::finished::Call;
use ir_core::{CallSite, Place};
use value_tracking::{AtCall, CallRules, CalleeStart, Clobbers, Request, Tracked};

pub use entry_values::{EntryValues, parameter_register};
pub use given::drop_unsafe_entry_values;
use tail_calls::Exits;
pub use tail_calls::TailCalls;

/// Tracks a function's values under the rules about calls, and describes its call sites.
///
/// Call sites serve only to give entry values, so with [`EntryValues::Nowhere`] there are none.
/// `tail_calls` must know of the function's tail calls, if it has any.
pub fn track(request: Request, entry_values: EntryValues, tail_calls: &TailCalls) -> Tracked {
    let wants_sites = entry_values != EntryValues::Nowhere;
    let mut rules = Rules {
        request,
        entry_values,
        exits: tail_calls.of_function(request.function),
        sites: wants_sites.then(Vec::new),
    };
    let mut tracked = value_tracking::track(request, &mut rules);
    tracked.locations.may_reenter = rules.exits.may_reenter();
    tracked.locations.calls = rules.sites;
    tracked
}

/// Answers value tracking's questions about one function, and collects its call sites.
struct Rules<'a> {
    request: Request<'a>,
    entry_values: EntryValues,
    exits: Exits<'a>,
    sites: Option<Vec<CallSite>>,
}

impl CallRules for Rules<'_> {
    fn callee_start(&self, call: &Call) -> CalleeStart {
        survival::callee_start(call)
    }

    fn clobbers(&self, call: &Call) -> Clobbers {
        survival::clobbers(call, self.request.target)
    }

    fn has_entry_value(&self, place: Place) -> bool {
        entry_values::parameter_register(place).is_some()
    }

    fn allows_entry_values(&self, is_inlined: bool) -> bool {
        self.entry_values.are_allowed(is_inlined) && !self.exits.may_reenter()
    }

    fn visit_call(&mut self, at: AtCall) {
        // A call that sets up the frame, such as a stack probe, is not one of the source's.
        if let Some(sites) = &mut self.sites
            && !at.call.is_frame_setup
        {
            let site = describe::call_site(at, self.request, self.entry_values, &self.exits);
            sites.push(site);
        }
    }
}
