//! Applies the rules about entry values to locations that a client gave.

use std::cell::LazyCell;

use ir_core::finished::{Call, Effect, Function};
use ir_core::source::Source;
use ir_core::{CallSite, CallTarget, EntityRef, Location, Locations, Recipe, ValueId, Values};

use crate::{EntryValues, TailCalls};

/// Removes each description in which a debugger might take an entry value from the wrong call.
///
/// Each of the function's tail calls must begin a step that has its effect, and `tail_calls` must
/// know of them.
pub fn drop_unsafe_entry_values(
    locations: &mut Locations,
    function: &Function,
    source: &Source,
    entry_values: EntryValues,
    tail_calls: &TailCalls,
) {
    let exits = tail_calls.of_function(function);
    locations.may_reenter = exits.may_reenter();
    // Most functions may use entry values everywhere, and never ask.
    let users = LazyCell::new(|| entry_value_users(&locations.expressions));
    let uses_entry_value = |value: ValueId| users[value.index()];

    for list in &mut locations.variables {
        let is_inlined = list.variable.inlined_at.is_some();
        if entry_values.are_allowed(is_inlined) && !exits.may_reenter() {
            continue;
        }
        for range in &mut list.ranges {
            let is_safe = |location: Location| !location.expression().is_some_and(uses_entry_value);
            range.pieces.retain(|piece| is_safe(piece.location));
        }
        list.ranges.retain(|range| !range.pieces.is_empty());
    }

    for site in locations.calls.iter_mut().flatten() {
        let tail_call = tail_call_of(site, function);
        if tail_call.is_some_and(|call| exits.is_ambiguous(call)) {
            site.arguments.clear();
        }
        let may_forward = match tail_call {
            Some(call) => exits.may_forward_entry_values(call),
            None => !exits.may_reenter(),
        };
        let inlined_at = site.position.and_then(|id| source.positions[id].inlined_at);
        if may_forward && entry_values.are_allowed(inlined_at.is_some()) {
            continue;
        }
        site.arguments
            .retain(|&mut (_, value)| !uses_entry_value(value));
        if let CallTarget::Surviving(address) | CallTarget::Clobbered(address) = site.target
            && uses_entry_value(address)
        {
            site.target = CallTarget::Unknown;
        }
    }
}

/// Says for each expression whether it has an entry value in it. Operands precede their users.
fn entry_value_users(expressions: &Values) -> Vec<bool> {
    let mut users: Vec<bool> = Vec::with_capacity(expressions.len());
    for value in expressions.ids() {
        let is_entry_value = matches!(expressions.recipe(value), Recipe::Entry(_));
        let mut operands = expressions.operands(value).iter();
        users.push(is_entry_value || operands.any(|operand| users[operand.index()]));
    }
    users
}

/// The effect of a site's call, if that is a tail call.
fn tail_call_of<'a>(site: &CallSite, function: &'a Function) -> Option<&'a Call> {
    if !site.is_tail {
        return None;
    }
    let steps = &function.steps;
    let index = steps.partition_point(|step| step.code.end <= site.code.start);
    match function.effects_of(steps.get(index)?) {
        [Effect::Call(call)] => Some(call),
        _ => None,
    }
}
