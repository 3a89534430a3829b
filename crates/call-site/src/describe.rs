//! Describes one call's target and arguments, from the caller's state as the callee starts.

use ir_core::finished::Callee;
use ir_core::{CallSite, CallTarget};
use value_tracking::{AtCall, Limits, Request};

use crate::entry_values::{EntryValues, parameter_register};
use crate::survival::{is_private, survives};
use crate::tail_calls::Exits;

/// Describes a call. An argument that cannot be told from what survives the call is left out.
pub(crate) fn call_site(
    mut at: AtCall,
    request: Request,
    entry_values: EntryValues,
    exits: &Exits,
) -> CallSite {
    let call = at.call;
    let frame = &request.function.frame;
    let position = request.scopes.positions[at.step];
    let inlined_at = position.and_then(|id| request.source.positions[id].inlined_at);
    let allows_entry_values =
        entry_values.are_allowed(inlined_at.is_some()) && exits.may_forward_entry_values(call);
    let during_call = Limits {
        is_usable: &|place| survives(place, call, frame),
        allows_entry_values,
    };
    let before_call = Limits {
        is_usable: &|place| is_private(place, frame),
        allows_entry_values,
    };

    let mut site = CallSite {
        code: at.code.clone(),
        position,
        target: call_target(&mut at, during_call, before_call),
        is_tail: call.is_tail,
        is_dead_end: exits.is_dead_end(call),
        arguments: Default::default(),
    };
    if exits.is_ambiguous(call) {
        return site;
    }
    for &place in &call.arguments {
        if let Some(register) = parameter_register(place)
            && let Some(value) = at.describe_contents(place, during_call)
        {
            site.arguments.push((register, value));
        }
    }
    site
}

/// Prefers an address that a debugger can still compute while the callee runs.
fn call_target(at: &mut AtCall, during_call: Limits, before_call: Limits) -> CallTarget {
    if let Callee::Symbol(symbol) = at.call.callee {
        return CallTarget::Symbol(symbol);
    }
    if let Some(address) = at.describe_callee(during_call) {
        return CallTarget::Surviving(address);
    }
    match at.describe_callee(before_call) {
        Some(address) => CallTarget::Clobbered(address),
        None => CallTarget::Unknown,
    }
}
