//! Settles who has the frame pointer's register in a function with assembly.
//!
//! A statement may move the stack pointer, as long as it moves it back. Unwind rows and the locations
//! of variables stay right meanwhile only if they count from a frame pointer.

use ir_core::assembly::Allocation;
use ir_core::ssa::{Function, Opcode, Terminator};
use ir_core::target::{Reg, Target};
use ir_core::{BlockId, Error, Header, Module};

use super::syntax_of;
use crate::legalise::edit::all_insts;

/// Whether the function sets up a frame pointer, or may come to, or keeps its register free.
pub(super) fn may_be_set_up(header: &Header) -> bool {
    header.wants_frame_pointer
        || header.wants_frame_pointer_unless_leaf
        || header.reserves_frame_pointer
}

fn allocation_of(opcode: &Opcode) -> Option<&Allocation> {
    match opcode {
        Opcode::Assembly(statement) => statement.allocation.as_ref(),
        _ => None,
    }
}

fn uses(allocation: &Allocation, register: Reg) -> bool {
    allocation.clobbers.contains(register)
        || allocation.results.contains(&register)
        || allocation.args.contains(&register)
}

fn has_any_word(text: &str, wanted: &[&str]) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.any(|word| wanted.iter().any(|it| it.eq_ignore_ascii_case(word)))
}

/// Whether the function has the form of a naked one, which must get no prologue.
fn may_be_naked(function: &Function) -> bool {
    let exit = &function.blocks[BlockId::ENTRY].terminator;
    matches!(exit, Terminator::Unreachable)
}

/// Gives a frame pointer to the statements that may move the stack pointer, unless any statement of
/// the function has a use for that register.
pub(super) fn set_up_if_stack_moves(function: &mut Function, module: &Module) {
    let syntax = syntax_of(&module.target);
    let mentions = |allocation: &Allocation, words: &[&str]| {
        has_any_word(&module.assembly.pieces[allocation.piece].text, words)
    };
    let Some(register) = module.target.frame_pointer else {
        return;
    };
    let is_taken = all_insts(function)
        .filter_map(|inst| allocation_of(&inst.opcode))
        .any(|it| uses(it, register) || mentions(it, syntax.frame_pointer_names()));
    if is_taken || may_be_naked(function) {
        return;
    }
    for block in function.blocks.values_mut() {
        for inst in &mut block.insts {
            if let Opcode::Assembly(statement) = &mut inst.opcode
                && let Some(allocation) = &mut statement.allocation
                && mentions(allocation, syntax.stack_words())
            {
                allocation.may_call = true;
                function.header.wants_frame_pointer = true;
            }
        }
    }
}

/// Fails if a statement uses the frame pointer's register in a function that needs that for itself.
/// Whether it does is known only once the function is legal.
pub(crate) fn check_frame_pointer(function: &Function, target: &Target) -> Result<(), Error> {
    let Some(register) = target.frame_pointer else {
        return Ok(());
    };
    if !may_be_set_up(&function.header) {
        return Ok(());
    }
    for inst in all_insts(function) {
        if allocation_of(&inst.opcode).is_some_and(|it| uses(it, register)) {
            let name = &target.registers[register].name;
            return Err(inst.origin.error(format!(
                "inline assembly that needs `{name}` is not supported in a function with a frame \
                 pointer"
            )));
        }
    }
    Ok(())
}
