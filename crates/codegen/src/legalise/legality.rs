//! What legalisation asks of every target.

use ir_core::ssa::{Atomic, Builder, Function};
use ir_core::target::Target;
use ir_core::{Error, Op, Type, ValueId};

pub(crate) trait Legality: Sync {
    /// Whether one instruction does `op` on an `operand`. Legalisation expands the rest.
    fn supports(&self, op: Op, result: Type, operand: Type) -> bool;

    /// Whether the machine can do this to a value of some type. A fence has none.
    fn has_atomic(&self, _: Atomic, _: Option<Type>) -> bool {
        false
    }

    /// How far from the thread pointer the C library keeps the stack protector's secret, if it is no global.
    fn stack_guard_offset(&self) -> Option<i64> {
        None
    }

    /// Whether the target copies and fills memory itself, in place of loads, stores and library calls.
    fn moves_blocks(&self) -> bool {
        false
    }

    /// How many bytes one load or store can move: 8 or 16.
    fn widest_move(&self) -> u64 {
        16
    }

    /// Whether one instruction copies or fills a block of any size.
    fn has_block_moves(&self) -> bool {
        false
    }

    /// Whether an optimising compiler takes our code further, so that division by a constant is best left to it.
    fn is_compiled_again(&self) -> bool {
        false
    }

    /// Writes out the parts of the calling convention that are plain memory traffic. Wide integers have been
    /// split by then, and whatever this adds is legalised like other code.
    fn lower_convention(&self, function: &mut Function, target: &Target) -> Result<(), Error> {
        super::calls::pass_on_stack(function, target)
    }

    fn va_list_size(&self) -> u64;

    /// Saves whatever carries variadic arguments, at the start of the entry block. Returns what `va_start`
    /// stores: values, and their offsets in the list.
    fn prepare_va_list(&self, builder: &mut Builder, target: &Target) -> Vec<(ValueId, i64)>;
}
