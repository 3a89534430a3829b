//! Splits each vector into *parts*: the target's 128-bit registers, or else its lanes.
//!
//! A short vector lies in the low lanes of one register, and a long one takes several. A vector of
//! `i1` is held as masks, whose lanes are as wide as those of whatever made it.
//!
//! | Module | Its job |
//! |---|---|
//! | [`lanes`] | Operations on lists of scalars |
//! | [`registers`], [`conversions`], [`bitcasts`], [`rearrange`], [`memory`] | The same on registers |
//! | [`idioms`], [`by_constant`], [`low_halves`], [`ranges`] | Shorter code, from how the operands were made |
//! | [`lowering`], [`emitter`] | One operation on one register, which the target is asked for |
//! | [`expand`] | What to do when the target lacks it |
//! | [`bindings`], [`lane_moves`] | The same values, for a debugger |
//!
//! Invariant: afterwards no code has a vector other than Wasm's `v128`. Until the last step every
//! vector keeps its recipe, so an operation can look at how its operands were made. Code for an
//! operand that it then bypasses is dead, and is never selected.

mod bindings;
mod bitcasts;
mod by_constant;
mod conversions;
mod emitter;
mod expand;
mod idioms;
mod lane_moves;
mod lanes;
mod low_halves;
pub(crate) mod lowering;
mod memory;
mod ranges;
mod rearrange;
mod registers;

use emitter::Unit;
use ir_core::ssa::{Builder, Function, Inst, Intrinsic, Opcode, SizeLimit};
use ir_core::{BlockId, Error, Lane, Origin, Type, ValueId, Values};
pub(super) use lane_moves::LaneMove;
use lanes::LaneSplitter;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::edit::{builder_at_exit, mentioned_values, rewrite};
use crate::context::Context;

const REGISTER_BITS: u32 = 128;

type ValueList = SmallVec<[ValueId; 4]>;

/// What holds a vector.
#[derive(Clone)]
enum Parts {
    Lanes(ValueList),
    Registers(Registers),
    /// An integer that has one bit for each lane of a vector of `i1`.
    Bits(ValueId),
}

/// The registers of a vector, the lowest first.
#[derive(Clone)]
struct Registers {
    /// The vector's own lane type, or that of its masks.
    lane: Lane,
    list: ValueList,
}

/// One of the two ways to split vectors.
trait Splitter {
    /// Makes new parts for a parameter or a result, which the caller has to define.
    fn define(&mut self, values: &mut Values, vector: ValueId) -> ValueList;

    /// The parts of a vector, laid out as [`define`](Self::define) would.
    fn parts(&mut self, builder: &mut Builder, vector: ValueId) -> ValueList;

    /// Lowers a pure operation, a math function, a load or a store.
    fn lower(&mut self, builder: &mut Builder, inst: &Inst);

    /// The type of the register in which a call or a native instruction takes a vector, if any.
    fn carrier(&self, ty: Type) -> Option<Type>;

    /// Notes that the code has reached a call, which few registers survive.
    fn pass_call(&mut self);

    fn finish(self: Box<Self>) -> FxHashMap<ValueId, Parts>;
}

pub(super) fn lower_vectors(
    function: &mut Function,
    context: Context,
    limit: SizeLimit,
    lane_moves: &mut Vec<LaneMove>,
) -> Result<(), Error> {
    let value_types = function.values.ids().map(|value| function.values.ty(value));
    let mut types = value_types.chain(function.results.iter().copied());
    if !types.any(Type::is_vector) {
        return Ok(());
    }
    let mut splitter: Box<dyn Splitter> = match Unit::of(function, context, lane_moves) {
        Some(unit) => Box::new(unit),
        None => Box::<LaneSplitter>::default(),
    };
    let first_new = function.values.len();
    split_signature(function, &*splitter, context)?;

    // Parameters come first, so that every vector has its parts before its uses are seen.
    for block in function.blocks.values_mut() {
        block.params = define_all(&mut *splitter, &mut function.values, &block.params).into_vec();
    }
    let mut outcome = Ok(());
    rewrite(function, |builder, inst| {
        if outcome.is_ok() {
            outcome = split_inst(&mut *splitter, builder, inst, context).and_then(|()| {
                limit.check(builder.function.values.len() - first_new, builder.origin)
            });
        }
    });
    outcome?;
    let mut argument_count = 0;
    for &block in function.cfg().reverse_postorder() {
        let mut builder = builder_at_exit(function, block);
        argument_count += split_exit(&mut *splitter, &mut builder);
        limit.check(argument_count, builder.origin)?;
    }
    bindings::describe_by_parts(function, splitter.finish(), first_new);
    Ok(())
}

/// Gives each vector among the function's results the type of its register.
fn split_signature(
    function: &mut Function,
    splitter: &dyn Splitter,
    context: Context,
) -> Result<(), Error> {
    for &param in &function.blocks[BlockId::ENTRY].params {
        carrier(splitter, function.values.ty(param), Origin::NONE, context)?;
    }
    for ty in &mut function.results {
        *ty = carrier(splitter, *ty, Origin::NONE, context)?;
    }
    Ok(())
}

/// The type in which a call or a native instruction takes a value.
fn carrier(
    splitter: &dyn Splitter,
    ty: Type,
    origin: Origin,
    context: Context,
) -> Result<Type, Error> {
    if !ty.is_vector() {
        return Ok(ty);
    }
    splitter.carrier(ty).ok_or_else(|| {
        let name = &context.target.name;
        origin.error(format!(
            "passing {ty} is not supported here: it fits no register of this function on `{name}`"
        ))
    })
}

/// Puts back an instruction, or does the same to the parts of its vectors.
fn split_inst(
    splitter: &mut dyn Splitter,
    builder: &mut Builder,
    inst: Inst,
    context: Context,
) -> Result<(), Error> {
    let values = &builder.function.values;
    let is_call = matches!(inst.opcode, Opcode::Call(_));
    if !mentioned_values(&inst, values).any(|value| values.ty(value).is_vector()) {
        builder.append(inst);
    } else if let Opcode::Compute | Opcode::Math(_) | Opcode::Load(_) | Opcode::Store(_) =
        inst.opcode
    {
        splitter.lower(builder, &inst);
    } else if inst.opcode == Opcode::Keep {
        for part in splitter.parts(builder, inst.args()[0]) {
            builder.push(Opcode::Keep, &[], &[part]);
        }
    } else if inst.opcode == Opcode::Intrinsic(Intrinsic::Conceal) {
        let args = parts_of_all(splitter, builder, inst.args());
        let results = define_all(splitter, &mut builder.function.values, inst.results());
        for (result, arg) in results.into_iter().zip(args) {
            builder.push(inst.opcode.clone(), &[result], &[arg]);
        }
    } else {
        for value in mentioned_values(&inst, values) {
            carrier(splitter, values.ty(value), inst.origin, context)?;
        }
        let args = parts_of_all(splitter, builder, inst.args());
        let results = define_all(splitter, &mut builder.function.values, inst.results());
        builder.push(inst.opcode, &results, &args);
    }
    if is_call {
        splitter.pass_call();
    }
    Ok(())
}

/// Splits what a block returns or passes along its edges. Returns how many arguments that added.
fn split_exit(splitter: &mut dyn Splitter, builder: &mut Builder) -> usize {
    let block = builder.block;
    for index in 0..builder.function.blocks[block].terminator.args().len() {
        let result = builder.function.blocks[block].terminator.args()[index];
        let carrier = parts_of_all(splitter, builder, &[result])[0];
        builder.function.blocks[block].terminator.args_mut()[index] = carrier;
    }
    let mut added = 0;
    for index in 0..builder.function.blocks[block].edges.len() {
        let args = std::mem::take(&mut builder.function.blocks[block].edges[index].args);
        let parts = parts_of_all(splitter, builder, &args);
        added += parts.len() - args.len();
        builder.function.blocks[block].edges[index].args = parts;
    }
    added
}

fn define_all(splitter: &mut dyn Splitter, values: &mut Values, list: &[ValueId]) -> ValueList {
    let mut defined = ValueList::new();
    for &value in list {
        if values.ty(value).is_vector() {
            defined.extend(splitter.define(values, value));
        } else {
            defined.push(value);
        }
    }
    defined
}

fn parts_of_all(splitter: &mut dyn Splitter, builder: &mut Builder, list: &[ValueId]) -> ValueList {
    let mut parts = ValueList::new();
    for &value in list {
        if builder.ty(value).is_vector() {
            parts.extend(splitter.parts(builder, value));
        } else {
            parts.push(value);
        }
    }
    parts
}
