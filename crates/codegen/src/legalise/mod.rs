//! Legalisation: rewrites SSA code until instruction selection can take each instruction as it is.
//!
//! [`legalise`] lists the passes. Each may produce code that only a later one makes legal, and
//! they learn about the target from its description and from
//! [`Legality`](crate::legality::Legality).
//!
//! Invariant: a value that a pass takes out of the code keeps a recipe over the values that replace
//! it, so every binding still means what it did. An integer narrower than a register lives in the
//! low bits of one, and the bits above it are garbage.

mod atomics;
mod bits;
mod block_loops;
mod branches;
mod calls;
mod cheaper;
mod division;
pub(crate) mod edit;
mod floats;
mod formats;
mod legaliser;
mod memory;
mod operations;
mod profiling;
pub(crate) mod results;
mod scalings;
mod scratch;
mod self_calls;
mod stack_align;
mod stack_probes;
mod stack_protector;
mod switch;
mod tail_calls;
mod thread_locals;
mod varargs;
pub(crate) mod vectors;
mod wide;
mod wide_vectors;

pub(crate) use calls::pass_on_stack;
use ir_core::Error;
use ir_core::ssa::{Function, Intrinsic, Opcode, SizeLimit};
use legaliser::Legaliser;
pub use legaliser::PlainRecipes;
pub(crate) use wide::limb_types;
pub(crate) use wide_vectors::pass_with_avx;

use crate::context::Context;
use crate::inline_assembly;

pub(crate) fn legalise(function: &mut Function, context: Context) -> Result<PlainRecipes, Error> {
    let size_limit = SizeLimit::of(function);
    let self_calls = self_calls::origins(function, context);
    let mut lane_moves = Vec::new();
    vectors::lower_vectors(function, context, size_limit, &mut lane_moves)?;
    thread_locals::lower_thread_locals(function, context)?;
    stack_protector::add_protector(function, context);
    profiling::call_profiler(function, context)?;
    atomics::expand_atomics(function, context)?;
    formats::lower_formats(function, context)?;
    wide::split_wide_integers(function, context, size_limit)?;
    context.machine.lower_convention(function, context.target)?;
    switch::lower_switches(function, &context.target.features);
    stack_align::align_slots(function, context.target);
    let va_list = varargs::prepare_va_list(function, context);
    tail_calls::prepare(function, context.target)?;
    let mut recipes = expand_instructions(function, context, &va_list);
    recipes.lane_moves = lane_moves;
    size_limit.check_function(function)?;
    stack_probes::add_probes(function);
    branches::split_conditions(function);
    self_calls::refuse_new(function, context, &self_calls)?;

    // The prologue stores these registers relative to the frame pointer.
    let convention = &context.target.conventions[function.header.convention];
    function.header.wants_frame_pointer |= !convention.spilled_on_entry.is_empty();
    if !context.pieces.is_empty() {
        inline_assembly::check_frame_pointer(function, context.target)?;
    }
    Ok(recipes)
}

/// Replaces each single instruction that the machine lacks with ones that it has.
fn expand_instructions(
    function: &mut Function,
    context: Context,
    va_list: &varargs::InitialVaList,
) -> PlainRecipes {
    let mut recipes = PlainRecipes::default();
    let mut scalings = scalings::Scalings::default();
    edit::rewrite(function, |builder, inst| {
        let mut legaliser = Legaliser {
            builder,
            context,
            recipes: &mut recipes,
            scalings: &mut scalings,
        };
        match inst.opcode {
            Opcode::Compute => legaliser.compute_inst(inst),
            Opcode::Load(access) => legaliser.load(inst, access),
            Opcode::Store(access) => legaliser.store(inst, access),
            Opcode::Intrinsic(Intrinsic::VaStart) => va_list.store(builder, inst.args()[0]),
            Opcode::Intrinsic(intrinsic) => legaliser.intrinsic(inst, intrinsic),
            Opcode::Atomic(..)
            | Opcode::Cast(..)
            | Opcode::Gpu(_)
            | Opcode::Math(_)
            | Opcode::Native(_)
            | Opcode::Call(_)
            | Opcode::Assembly(_)
            | Opcode::Keep
            | Opcode::Bind(_)
            | Opcode::Label(_) => builder.append(inst),
        }
    });
    recipes
}
