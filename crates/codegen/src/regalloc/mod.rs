//! Register allocation, in time that is about linear, and with care for dead values: where two
//! places cost the same, it overwrites the one that a debugger is less likely to miss.
//!
//! 1. `liveness` finds where each virtual register is live, and `webs` joins those that should
//!    share a place.
//! 2. `plan` gives each long-lived web a *home* register, or none, the most used first.
//! 3. `walk` goes through the code once. It meets each instruction's constraints, and keeps values
//!    at home where it can. The plan is only advice, so correctness rests on the walk alone.
//! 4. `slots` lays out what was spilled, `rewrite` applies the result, and `hoist` saves jumps.
//!
//! Invariant: the allocator sees no binding or label, so debug information cannot affect it.

mod allocation;
mod check;
mod code;
mod commute;
mod hoist;
mod liveness;
mod obstacles;
mod occupancy;
mod parallel_moves;
mod plan;
mod rewrite;
mod slots;
mod span;
mod walk;
mod webs;
mod worth;

use code::{Code, Registers};
use ir_core::allocated::{self, Opcode, Simple};
use ir_core::target::RegSet;
use ir_core::{Header, Type, ssa};
use liveness::Liveness;
use plan::Plan;
use slots::Slots;
use webs::Webs;

use crate::machine::MachineContext;
use crate::order::Order;
use crate::register_class::PerClass;
use crate::selected::{Selected, SelectedInst};

/// Allocates registers. With `check`, regalloc2's checker verifies the result.
pub(crate) fn allocate(
    mut function: ssa::Function,
    mut selected: Selected,
    order: &Order,
    context: MachineContext,
    check: bool,
) -> allocated::Function {
    let header = &mut function.header;
    if header.wants_frame_pointer_unless_leaf && makes_calls(&selected) {
        header.wants_frame_pointer = true;
    }
    let registers = registers(header, selected.widest_float, context);
    let mut code = Code::new(&mut selected, order, registers);
    let mut liveness = Liveness::of(&mut code);
    let worths = worth::estimate(&code, &liveness);
    commute::choose_overwritten_inputs(&mut code, &liveness, &worths);
    let webs = Webs::of(&code, &mut liveness);
    let plan = Plan::of(&code, &liveness, &webs);
    let allocation = walk::walk(&code, &liveness, &webs, plan, &worths);
    let slots = Slots::assign(&code, &webs, &allocation);
    if check {
        check::check(&code, &allocation, &slots);
    }
    let target = context.target;
    rewrite::apply(function, selected, order, &allocation, &slots, target)
}

/// Whether the function makes any call other than a tail call.
fn makes_calls(selected: &Selected) -> bool {
    let is_call = |selected: &SelectedInst| {
        matches!(
            selected.inst.opcode,
            Opcode::Call { is_tail: false, .. } | Opcode::Simple(Simple::CallingAssembly)
        )
    };
    selected.insts.iter().any(is_call)
}

/// The registers that this function may use.
fn registers(header: &Header, widest_float: Type, context: MachineContext) -> Registers {
    let convention = &context.target.conventions[header.convention];
    let spilled_on_entry: RegSet = convention.spilled_on_entry.iter().copied().collect();
    let allocatable = context.machine.allocatable();
    let reserved = reserved_registers(header, widest_float, context);
    let by_class = PerClass {
        integer: allocatable.integer - reserved,
        float: allocatable.float - reserved,
    };
    let all = by_class.integer | by_class.float;
    Registers {
        by_class,
        all,
        callee_saved: all & (convention.preserved | spilled_on_entry),
        compact: context.machine.compact_registers(),
    }
}

/// The allocatable registers that this function must leave alone: the frame pointer if it sets
/// or reserves one, and any float register that is too narrow for its widest float.
fn reserved_registers(header: &Header, widest_float: Type, context: MachineContext) -> RegSet {
    let target = context.target;
    let mut reserved = RegSet::EMPTY;
    for register in context.machine.allocatable().float.iter() {
        if u32::from(target.registers[register].bits) < widest_float.bits() {
            reserved.insert(register);
        }
    }
    if (header.wants_frame_pointer || header.reserves_frame_pointer)
        && let Some(frame_pointer) = target.frame_pointer
    {
        reserved.insert(frame_pointer);
    }
    reserved
}
