//! Takes a module's assembly through one run of a real assembler.
//!
//! 1. [`write_out`] gives each statement's operands fixed registers (`operands`, `registers`), and
//!    writes them into its text (`template`), which makes the statement a piece of the module.
//! 2. [`Source`] joins all pieces into one file, in which each statement has a section of its own.
//! 3. [`read_object`] takes each statement's bytes from what the assembler makes of that file.
//!    From there on a statement is one instruction with fixed registers.
//! 4. [`link`] resolves the object's symbols against the module's, for the object writer.

mod frame_pointer;
mod link;
mod object;
mod operands;
mod registers;
mod source;
pub(crate) mod syntax;
mod template;

pub(crate) use frame_pointer::check_frame_pointer;
use ir_core::assembly::{Piece, isa_of};
use ir_core::ssa::{self, Opcode};
use ir_core::target::{Isa, Target};
use ir_core::{Error, Module};
pub use link::link;
pub use object::read_object;
pub use source::Source;
use syntax::Syntax;

use crate::legalise::edit::{all_insts, rewrite};
use crate::{aarch64, x86_64};

fn syntax_of(target: &Target) -> &'static dyn Syntax {
    match isa_of(target) {
        Some(Isa::X86_64) => &x86_64::X86_64,
        Some(Isa::Aarch64) => &aarch64::Aarch64,
        _ => unreachable!("the verifier refuses assembly on other targets"),
    }
}

pub fn has_statements(function: &ssa::Function) -> bool {
    all_insts(function).any(|inst| matches!(inst.opcode, Opcode::Assembly(_)))
}

/// Makes a piece of each statement that control can reach. The function is not in `module`.
pub fn write_out(function: &mut ssa::Function, module: &mut Module) -> Result<(), Error> {
    let mut is_used = ir_core::SecondaryMap::new();
    for block in function.blocks.values() {
        for value in block.uses(&function.values) {
            is_used[function.values.resolve(value)] = true;
        }
    }
    let mut first_error = None;
    rewrite(function, |builder, inst| {
        if !matches!(inst.opcode, Opcode::Assembly(_)) {
            return builder.append(inst);
        }
        match operands::lower(builder, &inst, &is_used, module) {
            Ok(text) => {
                module.assembly.pieces.push(Piece {
                    text,
                    function: Some(builder.function.header.symbol),
                    origin: inst.origin,
                    ..Piece::default()
                });
            }
            Err(error) => {
                first_error.get_or_insert(inst.origin.blame(error));
            }
        }
    });
    if let Some(error) = first_error {
        return Err(error);
    }
    frame_pointer::set_up_if_stack_moves(function, module);
    Ok(())
}
