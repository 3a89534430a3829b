//! Splits slots into scalars, and promotes those to SSA values. LLVM calls this SROA and mem2reg.
//!
//! A slot is promoted if the code only loads, stores and copies it at constant offsets. All of its
//! loads go. If values are kept and a debugger could read the slot, its stores stay and it becomes
//! a *mirror*. So does the slot of a variable with a tagged union, even if values are not kept.
//! Otherwise the stores go too, and bindings to values take their place. A pointer to such a
//! variable becomes an implicit one.

mod copies;
mod pieces;
mod promote;
mod uses;
mod variables;

use ir_core::ssa::Function;
use uses::SlotUses;

use super::Context;

/// Returns whether any slot was promoted.
pub(super) fn promote_slots(function: &mut Function, context: Context) -> bool {
    if function.frame.slots.is_empty() {
        return false;
    }
    let mut uses = SlotUses::of(function, context);
    if !uses.has_promotable() {
        return false;
    }
    // Splitting one copy may make a slot promotable that has others.
    while uses.has_copies() {
        copies::split_copies(function, &uses, context);
        uses = SlotUses::of(function, context);
    }
    promote::promote(function, uses, context)
}
