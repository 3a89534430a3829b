//! Rewrites SSA code until instruction selection can take each instruction as it is.
//!
//! An integer narrower than a register lives in the low bits of one, and the bits above it are garbage.

mod bits;
mod branches;
mod calls;
mod division;
mod floats;
mod legality;
mod memory;
mod operations;
mod switch;
mod wide;

use ir_core::ssa::{Builder, Call, Function, Inst, Intrinsic, Opcode};
use ir_core::{Error, Recipe, Type, ValueId, Values};
pub(crate) use legality::Legality;
use smallvec::SmallVec;

use crate::Context;

/// The recipes that expanded values had at first. They make far shorter expressions for a debugger, so they
/// are put back once instructions have been selected.
#[derive(Default)]
pub struct PlainRecipes(Vec<(ValueId, Recipe)>);

impl PlainRecipes {
    pub(crate) fn restore(self, values: &mut Values) {
        for (value, recipe) in self.0 {
            values.set_recipe(value, recipe);
        }
    }
}

pub(crate) fn legalise(function: &mut Function, context: Context) -> Result<PlainRecipes, Error> {
    check_atomics(function, context)?;
    wide::split_wide_integers(function, context);
    context.machine.lower_convention(function, context.target)?;
    switch::lower_switches(function);
    memory::align_slots(function, context);
    let va_list = calls::prepare_va_list(function, context);
    let mut recipes = PlainRecipes::default();
    rewrite(function, |builder, inst| {
        let mut legaliser = Legaliser { builder, context, recipes: &mut recipes };
        match inst.opcode {
            Opcode::Compute => legaliser.compute_inst(inst),
            Opcode::Load(access) => legaliser.load(inst, access),
            Opcode::Store(access) => legaliser.store(inst, access),
            Opcode::Intrinsic(Intrinsic::VaStart) => legaliser.va_start(&inst, &va_list),
            Opcode::Intrinsic(intrinsic) => legaliser.intrinsic(inst, intrinsic),
            Opcode::Atomic(..) | Opcode::Cast(..) | Opcode::Gpu(_) => legaliser.builder.keep(inst),
            Opcode::Call(_) | Opcode::Keep | Opcode::Bind(_) | Opcode::Label(_) => legaliser.builder.keep(inst),
        }
    });
    branches::split_conditions(function);
    let convention = &context.target.conventions[function.header.convention];
    function.header.wants_frame_pointer |= !convention.spilled_on_entry.is_empty();
    Ok(recipes)
}

fn check_atomics(function: &Function, context: Context) -> Result<(), Error> {
    for inst in function.blocks.values().flat_map(|block| &block.insts) {
        let Opcode::Atomic(atomic, _) = inst.opcode else { continue };
        let ty = inst.results().first().map(|&result| function.values.ty(result));
        if !context.machine.has_atomic(atomic, ty) {
            let on = ty.map_or(String::new(), |ty| format!(" on {ty}"));
            return Err(Error::new(format!("the atomic operation `{atomic}`{on} is not supported on this target")));
        }
    }
    Ok(())
}

/// Empties each block, and has `lower` put back each instruction or something in its place. Definitions
/// are lowered before their uses, and whatever was replaced is resolved.
pub(crate) fn rewrite(function: &mut Function, mut lower: impl FnMut(&mut Builder, Inst)) {
    let mut spare = Vec::new();
    for &block in function.cfg().reverse_postorder() {
        spare.append(&mut function.blocks[block].insts);
        let mut builder = Builder::new(function, block);
        for mut inst in spare.drain(..) {
            inst.resolve_copies(&mut builder.function.values);
            builder.position = inst.position;
            lower(&mut builder, inst);
        }
        function.blocks[block].resolve_copies(&mut function.values);
    }
}

/// Builds code that the machine supports.
struct Legaliser<'a, 'f> {
    builder: &'a mut Builder<'f>,
    context: Context<'a>,
    recipes: &'a mut PlainRecipes,
}

fn call_runtime(
    builder: &mut Builder,
    context: Context,
    name: &str,
    results: &[Type],
    args: &[ValueId],
) -> SmallVec<[ValueId; 2]> {
    let values = &mut builder.function.values;
    let callee = values.intern(context.target.address_type(), Recipe::Symbol(context.runtime.symbol(name), 0));
    let results: SmallVec<_> = results.iter().map(|&ty| values.opaque(ty)).collect();
    builder.push(Opcode::Call(Box::<Call>::default()), &results, &[&[callee], args].concat());
    results
}
