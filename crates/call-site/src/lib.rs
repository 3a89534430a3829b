//! Internal: use it through `dwarfsmith`. Describes each call: what it calls, and what its arguments were.
//!
//! A debugger evaluates these descriptions in the caller's frame while the callee runs, to learn the callee's
//! entry values. So they may use only what survives the call.
//!
//! Nothing here looks at an instruction. Value tracking has interpreted them all, in every block that leads
//! here and in a delay slot, and the only question left is how else to name what a register holds.

use ir_core::finished::Callee;
use ir_core::{CallSite, CallTarget, Storage};
use value_tracking::AtCall;

/// `None` for a call that is not one of the source's.
pub fn describe(mut at: AtCall) -> Option<CallSite> {
    if at.call.is_frame_setup {
        return None;
    }
    let survives = at.survives();
    let target = match at.call.callee {
        Callee::Symbol(symbol) => CallTarget::Symbol(symbol),
        Callee::Value(_) => (at.describe_callee(&survives).map(CallTarget::Surviving))
            .or_else(|| at.describe_callee(&|_| true).map(CallTarget::Clobbered))
            .unwrap_or(CallTarget::Unknown),
    };
    let call = at.call;
    let arguments = call
        .arguments
        .iter()
        .filter_map(|&place| match place.storage {
            Storage::Register(register) if place.offset == 0 && place.bits <= 64 => {
                Some((register, at.describe_contents(place, &survives)?))
            }
            _ => None,
        });
    let arguments = arguments.collect();
    Some(CallSite {
        code: at.code,
        position: at.position,
        target,
        is_tail: call.is_tail,
        arguments,
    })
}
