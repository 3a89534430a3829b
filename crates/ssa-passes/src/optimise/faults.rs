//! Keeps a fault off the first instruction of an inlined call.
//!
//! gdb takes a program that stops there to be about to make the call. It would hide the callee's
//! frame, and report the fault on the caller's line.

use ir_core::native::NativeEffect;
use ir_core::source::Source;
use ir_core::ssa::{Function, Inst, Intrinsic, Opcode};
use ir_core::{Module, Recipe, Values};
use rustc_hash::FxHashSet;

/// Begins an inlined call with a `nop` if its first statement could begin with a fault.
pub(super) fn pad_inlined_calls(module: &mut Module) {
    // In Wasm and PTX, every statement begins at an instruction of its own.
    if !module.target.features.has_registers {
        return;
    }
    for function in &mut module.functions {
        if let ir_core::Function::Ssa(function) = function {
            pad_function(function, &module.source);
        }
    }
}

fn pad_function(function: &mut Function, source: &Source) {
    let mut entered_calls = FxHashSet::default();
    for &block in function.cfg().reverse_postorder() {
        let insts = &mut function.blocks[block].insts;
        let mut to_pad = Vec::new();
        for (index, inst) in insts.iter().enumerate() {
            if inst.is_statement()
                && let Some(position) = inst.position
                && let Some(call) = source.positions[position].inlined_at
                && entered_calls.insert(call)
                && may_begin_with_fault(&insts[index + 1..], &function.values)
            {
                to_pad.push(index);
            }
        }
        for &index in to_pad.iter().rev() {
            let opcode = Opcode::Intrinsic(Intrinsic::Nop);
            let nop = Inst::new(opcode, &[], &[], insts[index].position);
            insts.insert(index + 1, nop);
        }
    }
}

/// Whether the first machine instruction of this code may fault. A pure operation decides nothing,
/// because it may be folded into an address.
fn may_begin_with_fault(insts: &[Inst], values: &Values) -> bool {
    let is_pointer = |address| {
        let recipe = values.recipe(address);
        !matches!(recipe, Recipe::Slot(..) | Recipe::Symbol(..))
    };
    for inst in insts.iter().filter(|inst| !inst.is_debug()) {
        match (&inst.opcode, inst.args()) {
            (Opcode::Load(_), &[address]) | (Opcode::Store(_), &[_, address]) => {
                return is_pointer(address);
            }
            (Opcode::Atomic(..), _) => return true,
            (Opcode::Native(native), _) => return native.effect != NativeEffect::Pure,
            (Opcode::Compute, _) if values.may_trap(inst.results()[0]) => return true,
            (Opcode::Compute, _) => {}
            _ => return false,
        }
    }
    false
}
