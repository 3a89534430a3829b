//! Register allocation, by regalloc2.
//!
//! `input` presents selected code to the allocator, and `rewrite` applies its answer.
//!
//! Invariant: the allocator sees no binding or label, so debug information cannot affect it.

mod input;
mod rewrite;

use std::cell::RefCell;

use input::Input;
use ir_core::allocated::{self, Opcode, Simple};
use ir_core::target::RegSet;
use ir_core::{Header, Type, ssa};
use regalloc2::{Function as _, MachineEnv, Output, PRegSet};

use crate::machine::MachineContext;
use crate::order::Order;
use crate::register_class::RegisterClass;
use crate::selected::{Selected, SelectedInst, to_preg_set};

/// The allocator's scratch tables are dropped after a function with more instructions than this.
/// It clears them whole and often, so huge ones would slow down every later function.
const MAX_INSTS_FOR_REUSE: usize = 10_000;

/// Allocates registers. With `check`, regalloc2's own checker verifies the result.
pub(crate) fn allocate(
    mut function: ssa::Function,
    selected: Selected,
    order: &Order,
    context: MachineContext,
    check: bool,
) -> allocated::Function {
    let header = &mut function.header;
    if header.wants_frame_pointer_unless_leaf && makes_calls(&selected) {
        header.wants_frame_pointer = true;
    }
    let environment = environment(header, selected.widest_float, context);
    let input = Input::new(&selected, order, context);
    let output = run_allocator(&input, &environment, check);
    if check {
        let mut checker = regalloc2::checker::Checker::new(&input, &environment);
        checker.prepare(&output);
        checker.run().expect("the allocation is correct");
    }
    rewrite::apply(function, selected, order, &output, context.target)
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

fn run_allocator(input: &Input, environment: &MachineEnv, validate_ssa: bool) -> Output {
    thread_local!(static TABLES: RefCell<regalloc2::Ctx> = RefCell::default());
    let options = regalloc2::RegallocOptions {
        validate_ssa,
        ..Default::default()
    };
    TABLES.with_borrow_mut(|tables| {
        let output = regalloc2::run_with_ctx(input, environment, &options, tables);
        let output = output.expect("selected code can be allocated").clone();
        if input.num_insts() > MAX_INSTS_FOR_REUSE {
            *tables = regalloc2::Ctx::default();
        }
        output
    })
}

/// The registers that this function may use. Those that the prologue need not save come first.
fn environment(header: &Header, widest_float: Type, context: MachineContext) -> MachineEnv {
    let convention = &context.target.conventions[header.convention];
    let spilled_on_entry: RegSet = convention.spilled_on_entry.iter().copied().collect();
    let saved = convention.preserved | spilled_on_entry;

    let allocatable = context.machine.allocatable();
    let reserved = reserved_registers(header, widest_float, context);
    let integers = allocatable.integer - reserved;
    let floats = allocatable.float - reserved;
    let by_class = |integers: RegSet, floats: RegSet| {
        let integers = to_preg_set(integers, RegisterClass::Integer);
        let floats = to_preg_set(floats, RegisterClass::Float);
        let vectors = PRegSet::empty();
        [integers, floats, vectors]
    };
    MachineEnv {
        preferred_regs_by_class: by_class(integers - saved, floats - saved),
        non_preferred_regs_by_class: by_class(integers & saved, floats & saved),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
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
