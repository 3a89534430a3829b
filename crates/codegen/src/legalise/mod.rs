//! Rewrites SSA code until instruction selection can take each instruction as it is.
//!
//! An integer narrower than a register lives in the low bits of one, and the bits above it are garbage.

mod atomics;
mod bits;
mod branches;
mod calls;
mod division;
mod floats;
mod formats;
mod legality;
mod memory;
mod operations;
mod results;
mod scratch;
mod stack;
mod switch;
mod tail_calls;
mod thread_locals;
mod wide;

pub(crate) use calls::pass_on_stack;
use ir_core::ssa::{Block, Builder, Call, Function, Inst, Intrinsic, Opcode, Terminator};
use ir_core::{BlockId, Edge, Error, Recipe, Type, ValueId, Values};
pub(crate) use legality::{BlockMoves, Legality};
use smallvec::SmallVec;
pub(crate) use wide::limb_types;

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
    thread_locals::find_thread_locals(function, context)?;
    stack::add_protector(function, context);
    atomics::expand_atomics(function, context)?;
    formats::lower_formats(function, context)?;
    wide::split_wide_integers(function, context);
    context.machine.lower_convention(function, context.target)?;
    switch::lower_switches(function);
    memory::align_slots(function, context);
    let va_list = calls::prepare_va_list(function, context);
    tail_calls::prepare(function, context.target)?;
    let mut recipes = PlainRecipes::default();
    rewrite(function, |builder, inst| {
        let mut legaliser = Legaliser {
            builder,
            context,
            recipes: &mut recipes,
        };
        match inst.opcode {
            Opcode::Compute => legaliser.compute_inst(inst),
            Opcode::Load(access) => legaliser.load(inst, access),
            Opcode::Store(access) => legaliser.store(inst, access),
            Opcode::Intrinsic(Intrinsic::VaStart) => legaliser.va_start(&inst, &va_list),
            Opcode::Intrinsic(intrinsic) => legaliser.intrinsic(inst, intrinsic),
            Opcode::Atomic(..) | Opcode::Cast(..) | Opcode::Gpu(_) => {
                legaliser.builder.append(inst)
            }
            Opcode::Call(_) | Opcode::Keep | Opcode::Bind(_) | Opcode::Label(_) => {
                legaliser.builder.append(inst)
            }
        }
    });
    stack::add_probes(function);
    branches::split_conditions(function);
    let convention = &context.target.conventions[function.header.convention];
    function.header.wants_frame_pointer |= !convention.spilled_on_entry.is_empty();
    Ok(recipes)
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
        let last = builder.block;
        function.blocks[last].resolve_copies(&mut function.values);
    }
}

/// Has `build` add code before a block's first instruction, but after the bindings that hold from its start.
fn insert_at_start<T>(
    function: &mut Function,
    block: BlockId,
    build: impl FnOnce(&mut Builder) -> T,
) -> T {
    let insts = &mut function.blocks[block].insts;
    let body = insts.split_off(insts.iter().take_while(|inst| inst.is_debug()).count());
    let built = build(&mut Builder::new(function, block));
    function.blocks[block].insts.extend(body);
    built
}

/// Makes room for control flow in the middle of a block. Gives a new block, which the code so far jumps to
/// with `args` and the builder goes on in, and another that has taken over the old exit.
fn split_block(
    builder: &mut Builder,
    args: impl IntoIterator<Item = ValueId>,
) -> (BlockId, BlockId) {
    let blocks = &mut builder.function.blocks;
    let Block {
        is_cold,
        terminator,
        terminator_position,
        edges,
        ..
    } = &mut blocks[builder.block];
    let (is_cold, terminator, edges) =
        (*is_cold, std::mem::take(terminator), std::mem::take(edges));
    let end = Block {
        is_cold,
        terminator,
        terminator_position: *terminator_position,
        edges,
        ..Block::default()
    };
    let (middle, end) = (
        blocks.push(Block {
            is_cold,
            ..Block::default()
        }),
        blocks.push(end),
    );
    builder.terminate(
        Terminator::Jump,
        [Edge {
            target: middle,
            args: args.into_iter().collect(),
        }],
    );
    builder.block = middle;
    (middle, end)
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
    let callee = values.intern(
        context.target.address_type(),
        Recipe::Symbol(context.runtime.symbol(name), 0),
    );
    let results: SmallVec<_> = results.iter().map(|&ty| values.opaque(ty)).collect();
    builder.push(
        Opcode::Call(Box::<Call>::default()),
        &results,
        &[&[callee], args].concat(),
    );
    results
}
