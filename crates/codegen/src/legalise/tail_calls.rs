//! Required tail calls (`musttail`), whose callee takes its arguments where the caller got its own.
//!
//! Invariant: after [`prepare`], every required tail call can be made as a jump.

use ir_core::ssa::{Block, Call, Function, Inst, Opcode, Terminator};
use ir_core::target::Target;
use ir_core::{Binding, BlockId, Bound, Error, Type};

use super::edit::all_insts;
use crate::abi::Arguments;

/// The index of a required tail call that is followed only by the return of its results.
pub(super) fn ending_call(block: &Block) -> Option<usize> {
    let Terminator::Return(returned) = &block.terminator else {
        return None;
    };
    let index = block.insts.iter().rposition(|inst| !inst.is_debug())?;
    let last = &block.insts[index];
    let ends_block = last.is_required_tail_call() && last.results().starts_with(returned);
    ends_block.then_some(index)
}

/// The bindings of variables to memory, which the arguments of a required tail call may overwrite.
/// There are none in a function without such a call.
pub(super) fn bindings_at_risk(function: &Function) -> Vec<Binding> {
    let mut blocks = function.blocks.values();
    if !blocks.any(|block| ending_call(block).is_some()) {
        return Vec::new();
    }
    let memory_binding = |inst: &Inst| match inst.opcode {
        Opcode::Bind(binding) if matches!(binding.to, Bound::Memory(_)) => Some(binding),
        _ => None,
    };
    all_insts(function).filter_map(memory_binding).collect()
}

/// Has a variadic function pass on the arguments that it does not name, and refuses a required tail
/// call that cannot be a jump.
pub(super) fn prepare(function: &mut Function, target: &Target) -> Result<(), Error> {
    for id in function.blocks.keys() {
        let block = &function.blocks[id];
        let Some(index) = block.insts.iter().position(Inst::is_required_tail_call) else {
            continue;
        };
        let origin = block.insts[index].origin;
        if ending_call(block) != Some(index) {
            return Err(origin
                .error("a `musttail` call must be followed at once by the return of its results"));
        }
        let inst = block.insts[index].clone();
        let Opcode::Call(call) = &inst.opcode else {
            unreachable!("it is a required call")
        };

        let mut operands = inst.args().to_vec();
        let is_variadic = function.signature.fixed_arguments.is_some();
        if is_variadic && call.signature.fixed_arguments.is_some() {
            receive_all_registers(function, target);
            let named_count = operands[1..].len();
            let params = &function.blocks[BlockId::ENTRY].params;
            operands.extend(params.iter().skip(named_count));
        }
        let args = &operands[1..];
        let types = args.iter().map(|&arg| function.values.ty(arg));
        let outgoing = Arguments::assign(target, call.convention, &call.signature, types);
        if !can_jump(function, call, &outgoing, target) {
            return Err(origin.error(
                "a `musttail` call must have the convention of its caller, \
                 and the same parameters if any is on the stack",
            ));
        }
        if !outgoing.survive_epilogue(args, function, target) {
            let message = "a `musttail` call cannot change an argument in a preserved register";
            return Err(origin.error(message));
        }
        let prepared = Inst::new(
            inst.opcode.clone(),
            inst.results(),
            &operands,
            inst.position,
        );
        function.blocks[id].insts[index] = prepared.with_origin(origin);
    }
    Ok(())
}

/// Whether the callee would find its arguments after a jump. Those on the stack have to fit exactly
/// where the function's own are.
fn can_jump(function: &Function, call: &Call, outgoing: &Arguments, target: &Target) -> bool {
    if call.convention != function.header.convention {
        return false;
    }
    if outgoing.stack_size == 0 {
        return true;
    }
    let incoming = Arguments::of_entry(function, target);
    outgoing.places == incoming.places
        && outgoing.stack_size == incoming.stack_size
        && call.signature.passing == function.signature.passing
}

/// Makes a parameter of each argument register that is not one yet. Arguments on the stack stay
/// where they are.
fn receive_all_registers(function: &mut Function, target: &Target) {
    let convention = &target.conventions[function.header.convention];
    let used = Arguments::of_entry(function, target).register_counts;
    for _ in used.integer..convention.integer_arguments.len() {
        add_param(function, target.address_type());
    }
    // `f128` fills a whole vector register.
    for _ in used.float..convention.float_arguments.len() {
        add_param(function, Type::F128);
    }
}

fn add_param(function: &mut Function, ty: Type) {
    let param = function.values.opaque(ty);
    function.blocks[BlockId::ENTRY].params.push(param);
}
