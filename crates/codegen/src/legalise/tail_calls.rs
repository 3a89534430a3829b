//! Calls that must be tail calls. Such a callee takes its arguments where the caller got its own.

use ir_core::ssa::{Block, Builder, Function, Inst, Opcode, TailCall, Terminator};
use ir_core::target::Target;
use ir_core::{Binding, BlockId, Bound, Error, Type};

use crate::abi::Arguments;

pub(super) fn is_required(inst: &Inst) -> bool {
    matches!(&inst.opcode, Opcode::Call(call) if call.tail == TailCall::Required)
}

/// The index of the required tail call that ends a block.
pub(super) fn ending(block: &Block) -> Option<usize> {
    let Terminator::Return(returned) = &block.terminator else {
        return None;
    };
    let index = block.insts.iter().rposition(|inst| !inst.is_debug())?;
    (is_required(&block.insts[index]) && block.insts[index].results().starts_with(returned))
        .then_some(index)
}

/// The variables that live in memory, which the arguments of a required tail call may overwrite.
pub(super) fn residents(function: &Function) -> Vec<Binding> {
    if function
        .blocks
        .values()
        .all(|block| ending(block).is_none())
    {
        return Vec::new();
    }
    let resident = |inst: &Inst| match inst.opcode {
        Opcode::Bind(
            binding @ Binding {
                to: Bound::Memory(_),
                ..
            },
        ) => Some(binding),
        _ => None,
    };
    function
        .blocks
        .values()
        .flat_map(|block| &block.insts)
        .filter_map(resident)
        .collect()
}

/// Has a variadic function pass on the arguments that it does not name, and refuses a call that cannot be a jump.
pub(super) fn prepare(function: &mut Function, target: &Target) -> Result<(), Error> {
    for id in function.blocks.keys() {
        let Some(index) = function.blocks[id].insts.iter().position(is_required) else {
            continue;
        };
        let refuse = |why: &str| Err(Error::new(format!("a `musttail` call {why}")));
        if ending(&function.blocks[id]) != Some(index) {
            return refuse("must be followed at once by the return of its results");
        }
        let inst = function.blocks[id].insts[index].clone();
        let Opcode::Call(call) = &inst.opcode else {
            unreachable!("it is a required call")
        };
        let mut args = inst.args().to_vec();
        if function.signature.fixed_arguments.is_some() && call.signature.fixed_arguments.is_some()
        {
            receive_all_registers(function, target);
            args.extend(
                function.blocks[BlockId::ENTRY]
                    .params
                    .iter()
                    .skip(args.len() - 1),
            );
        }
        let types = args[1..].iter().map(|&arg| function.values.ty(arg));
        let (theirs, ours) = (
            Arguments::assign(target, call.convention, &call.signature, types),
            Arguments::of_entry(function, target),
        );
        let is_alike = theirs.places == ours.places
            && theirs.stack_size == ours.stack_size
            && call.signature.passing == function.signature.passing;
        if call.convention != function.header.convention || theirs.stack_size != 0 && !is_alike {
            return refuse(
                "must have the convention of its caller, and the same parameters if any is on the stack",
            );
        }
        let rest = function.blocks[id]
            .insts
            .split_off(index)
            .into_iter()
            .skip(1);
        Builder {
            function,
            block: id,
            position: inst.position,
        }
        .push(inst.opcode.clone(), inst.results(), &args);
        function.blocks[id].insts.extend(rest);
    }
    Ok(())
}

/// Makes a parameter of each argument register that is not one yet. What is on the stack stays there.
fn receive_all_registers(function: &mut Function, target: &Target) {
    let convention = &target.conventions[function.header.convention];
    let classes = [
        (target.address_type(), &convention.integer_arguments),
        (Type::F128, &convention.float_arguments),
    ];
    for ((ty, registers), used) in classes
        .into_iter()
        .zip(Arguments::of_entry(function, target).register_counts)
    {
        for _ in used..registers.len() {
            Builder::new(function, BlockId::ENTRY).add_param(BlockId::ENTRY, ty);
        }
    }
}
