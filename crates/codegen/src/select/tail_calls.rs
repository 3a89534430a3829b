//! Decides which calls become jumps.
//!
//! A front end lets all paths meet at one return. So the call in `if (c) f();` is followed by a jump
//! to that return, and its block first has to get a return of its own.

use ir_core::ssa::{Block, Function, Inst, Opcode, Passing, TailCall, Terminator};
use ir_core::target::Target;
use ir_core::{BlockId, ValueId};

use super::selector::Selector;
use crate::abi::Arguments;

/// Replaces each jump to a return with that return, where this makes a tail call.
///
/// The copy is never run, so it needs neither the position nor the bindings of the original.
pub(crate) fn expose_tail_calls(function: &mut Function, target: &Target) {
    let mut calls_setjmp = None;
    for id in function.blocks.keys() {
        let block = &function.blocks[id];
        if block.terminator == Terminator::Jump
            && let Some(returned) = function.returned_after(block)
            && call_before_return(function, block, &returned, target).is_some()
            && !*calls_setjmp.get_or_insert_with(|| function.calls_setjmp())
        {
            let block = &mut function.blocks[id];
            block.terminator = Terminator::Return(returned);
            block.edges.clear();
        }
    }
}

impl Selector<'_> {
    /// The index of the call that replaces the block's return, if there is such a tail call.
    pub(super) fn tail_call(&self, block: &Block) -> Option<usize> {
        let Terminator::Return(returned) = &block.terminator else {
            return None;
        };
        let index = call_before_return(self.function, block, returned, self.context.target)?;
        let may_leave = !self.facts.calls_setjmp || block.insts[index].is_required_tail_call();
        may_leave.then_some(index)
    }
}

/// The index of a block's last instruction, if that is a call whose callee can return `returned`
/// in the function's stead.
fn call_before_return(
    function: &Function,
    block: &Block,
    returned: &[ValueId],
    target: &Target,
) -> Option<usize> {
    let makes_code = |inst: &Inst| !inst.is_debug() && inst.opcode != Opcode::Keep;
    let index = block.insts.iter().rposition(makes_code)?;
    let inst = &block.insts[index];
    let Opcode::Call(call) = &inst.opcode else {
        return None;
    };
    let can_jump = match call.tail {
        TailCall::Never => false,
        // Legalisation has checked that a required tail call is possible.
        TailCall::Required => true,
        TailCall::Allowed => {
            let types = inst.args()[1..].iter().map(|&arg| function.values.ty(arg));
            let arguments = Arguments::assign(target, call.convention, &call.signature, types);
            inst.results().starts_with(returned)
                && call.convention == function.header.convention
                && arguments.stack_size == 0
                && arguments.survive_epilogue(&inst.args()[1..], function, target)
                && returned_struct_address(function, target).is_none()
        }
    };
    can_jump.then_some(index)
}

/// The parameter that points to the function's result in memory, if the convention requires the
/// function to return that address as its only result.
pub(super) fn returned_struct_address(function: &Function, target: &Target) -> Option<ValueId> {
    let mut passing = function.signature.passing.iter();
    let &(index, _) = passing.find(|(_, passing)| *passing == Passing::StructReturn)?;
    let convention = &target.conventions[function.header.convention];
    if !function.results.is_empty() || convention.struct_return.is_some() {
        return None;
    }
    Some(function.blocks[BlockId::ENTRY].params[index as usize])
}
