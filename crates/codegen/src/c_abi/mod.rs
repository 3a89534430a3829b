//! Passes C's types as a target's C ABI asks, for a front end that knows only their layouts. This is
//! the work that clang does before it writes LLVM IR.
//!
//! Outside this module, the value of an aggregate is its address. A *carrier* is a value that the
//! call instruction really passes or returns, and that `abi` later gives a register
//! or a place on the stack.

mod classify;
mod layout;
mod signature;
mod summary;
mod transport;
mod va_arg;

use ir_core::target::{Abi, ConventionId, Target};
use ir_core::{PrimaryMap, Type};
pub use layout::{Aggregate, Layout};
pub use signature::{CSignature, LoweredSignature};

use crate::register_class::PerClass;

/// The few facts about a target that decide how it passes C's types.
#[derive(Clone, Debug)]
pub struct CAbi {
    pub abi: Abi,
    address_type: Type,
    conventions: PrimaryMap<ConventionId, ArgumentRegisters>,
}

/// What matters here of a calling convention.
#[derive(Clone, Copy, Debug)]
struct ArgumentRegisters {
    counts: PerClass<usize>,
    /// The address of a result in memory takes one of the integer registers.
    carry_result_address: bool,
    has_strict_groups: bool,
}

impl CAbi {
    pub fn of(target: &Target) -> Self {
        let conventions = target.conventions.values();
        let conventions = conventions.map(|convention| ArgumentRegisters {
            counts: PerClass {
                integer: convention.integer_arguments.len(),
                float: convention.float_arguments.len(),
            },
            carry_result_address: convention.struct_return.is_none(),
            has_strict_groups: convention.has_strict_groups,
        });
        Self {
            abi: target.abi,
            address_type: target.address_type(),
            conventions: conventions.collect(),
        }
    }
}
