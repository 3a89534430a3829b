//! Gives each float that fits no register a *twin*: the integer with the same bits, which code moves in its place.
//!
//! The float stays, unscheduled, as a bitcast of its twin. Only at calls does it matter what the bits were:
//! a 16-bit float travels in a float register, and an `f80` on the stack or, as a result, on the x87.

use ir_core::ssa::{
    Access, Block, Builder, Call, Function, Inst, Opcode, Passing, Signature, TailCall, Terminator,
};
use ir_core::{BlockId, Error, Op, Recipe, Type, ValueId, Values};
use smallvec::SmallVec;

use super::{Lowering, is_unusual};
use crate::Context;
use crate::abi::{ArgumentPlace, Arguments};
use crate::legalise::scratch::Scratch;
use crate::legalise::{insert_at_start, rewrite};

type List = SmallVec<[ValueId; 4]>;

fn has_registers(context: Context) -> bool {
    context.target.features.has_registers
}

fn needs_twin(ty: Type, context: Context) -> bool {
    is_unusual(ty) && !(ty == Type::F128 && has_registers(context))
}

/// The type that stands for an argument or a result in a register.
fn carrier(ty: Type, context: Context) -> Type {
    match ty {
        Type::F16 | Type::BF16 if has_registers(context) => Type::F32,
        _ if needs_twin(ty, context) => ty.as_int(),
        _ => ty,
    }
}

/// Which results come back on the x87. With more than two `f80`s, all come back in memory.
fn on_x87(results: impl Iterator<Item = Type>) -> impl Fn(Type) -> bool {
    let fit = results.filter(|&ty| ty == Type::F80).count() <= 2;
    move |ty| fit && ty == Type::F80
}

fn result_carriers(results: &[Type], context: Context) -> Vec<Type> {
    let is_on_x87 = on_x87(results.iter().copied());
    results
        .iter()
        .filter(|&&ty| !is_on_x87(ty))
        .map(|&ty| carrier(ty, context))
        .collect()
}

/// Any other value is its own twin.
fn twin(values: &mut Values, value: ValueId, context: Context) -> ValueId {
    let (value, ty) = (values.resolve(value), values.ty(value));
    match values.recipe(value) {
        _ if !needs_twin(ty, context) => value,
        Recipe::Op(Op::Bitcast, [bits, ..]) => twin(values, bits, context),
        constant @ (Recipe::Const(_) | Recipe::Undefined) => values.intern(ty.as_int(), constant),
        other => unreachable!("{other:?} is used before it has a twin"),
    }
}

fn set_twin(values: &mut Values, value: ValueId, twin: ValueId) {
    values.set_recipe(value, Recipe::op(Op::Bitcast, &[twin]));
}

/// The twin of a value being defined.
fn new_twin(values: &mut Values, value: ValueId, context: Context) -> ValueId {
    if needs_twin(values.ty(value), context) {
        let twin = values.opaque(values.ty(value).as_int());
        set_twin(values, value, twin);
    }
    twin(values, value, context)
}

fn pass_in_memory(signature: &mut Signature, index: usize) {
    signature
        .passing
        .retain(|passing| passing.0 as usize != index);
    signature.passing.push((
        index as u32,
        Passing::ByValue {
            size: Scratch::CELL_SIZE,
            align: Scratch::CELL_SIZE,
        },
    ));
    signature.passing.sort_by_key(|passing| passing.0);
}

/// On the stack, the members of a group lie closer together than their carriers would.
fn refuse_spilled_group(
    call: &Call,
    args: &[ValueId],
    values: &Values,
    context: Context,
) -> Result<(), Error> {
    let is_half = |index: u32| {
        args.get(index as usize)
            .is_some_and(|&arg| values.ty(arg).is_float() && values.ty(arg).bits() == 16)
    };
    for &(index, passing) in &call.signature.passing {
        if matches!(passing, Passing::Together { count: 2.., .. })
            && is_half(index)
            && has_registers(context)
        {
            let types = args.iter().map(|&arg| values.ty(arg));
            let places =
                Arguments::assign(context.target, call.convention, &call.signature, types).places;
            if let ArgumentPlace::Stack(_) = places[index as usize] {
                return Err(Error::new(
                    "a struct of 16-bit floats that finds no registers left is not supported",
                ));
            }
        }
    }
    Ok(())
}

/// The results of a required tail call pass through as they come, in their carriers or on the x87.
fn forward_results(block: &mut Block, values: &mut Values, context: Context) {
    let Some(inst) = block.insts.iter_mut().rfind(|inst| !inst.is_debug()) else {
        return;
    };
    let is_required = matches!(&inst.opcode, Opcode::Call(call) if call.tail == TailCall::Required);
    if is_required
        && matches!(&block.terminator, Terminator::Return(returned) if returned[..] == *inst.results())
    {
        let types: Vec<_> = inst
            .results()
            .iter()
            .map(|&result| values.ty(result))
            .collect();
        let carriers: List = result_carriers(&types, context)
            .into_iter()
            .map(|ty| values.opaque(ty))
            .collect();
        *inst = Inst::new(inst.opcode.clone(), &carriers, inst.args(), inst.position);
        block.terminator = Terminator::Return(carriers.into_iter().collect());
    }
}

pub(super) fn lower_moves(
    function: &mut Function,
    context: Context,
    scratch: &mut Scratch,
) -> Result<(), Error> {
    let own = Call {
        convention: function.header.convention,
        signature: function.signature.clone(),
        ..Call::default()
    };
    refuse_spilled_group(
        &own,
        &function.blocks[BlockId::ENTRY].params,
        &function.values,
        context,
    )?;
    for inst in function.blocks.values().flat_map(|block| &block.insts) {
        if let Opcode::Call(call) = &inst.opcode {
            refuse_spilled_group(call, &inst.args()[1..], &function.values, context)?;
        }
    }

    if function.results.iter().any(|&ty| needs_twin(ty, context)) {
        function
            .blocks
            .values_mut()
            .for_each(|block| forward_results(block, &mut function.values, context));
    }
    insert_at_start(function, BlockId::ENTRY, |code| {
        Lowering {
            code,
            context,
            scratch,
        }
        .receive_parameters()
    });
    for param in function
        .blocks
        .values_mut()
        .skip(1)
        .flat_map(|block| &mut block.params)
    {
        *param = new_twin(&mut function.values, *param, context);
    }
    rewrite(function, |code, inst| {
        Lowering {
            code,
            context,
            scratch,
        }
        .move_twins(inst)
    });
    for block in function.blocks.keys() {
        for arg in function.blocks[block]
            .edges
            .iter_mut()
            .flat_map(|edge| &mut edge.args)
        {
            *arg = twin(&mut function.values, *arg, context);
        }
        let position = function.blocks[block].terminator_position;
        Lowering {
            code: &mut Builder {
                function,
                block,
                position,
            },
            context,
            scratch,
        }
        .send_results();
    }
    function.results = result_carriers(&function.results, context);
    Ok(())
}

impl Lowering<'_, '_> {
    fn twin(&mut self, value: ValueId) -> ValueId {
        twin(&mut self.code.function.values, value, self.context)
    }

    fn move_twins(&mut self, inst: Inst) {
        let (values, context) = (&mut self.code.function.values, self.context);
        if !inst
            .results()
            .iter()
            .chain(inst.uses(values))
            .any(|&value| needs_twin(values.ty(value), context))
        {
            return self.code.append(inst);
        }
        match (&inst.opcode, inst.results()) {
            (Opcode::Compute, &[result]) => {
                let twin = match values.recipe(result) {
                    Recipe::Op(Op::Select, [condition, a, b]) => {
                        let (a, b) = (self.twin(a), self.twin(b));
                        self.code.select(condition, a, b)
                    }
                    Recipe::Op(Op::Copy | Op::Bitcast, [same, ..]) => self.twin(same),
                    other => unreachable!("{other:?} is no move"),
                };
                let values = &mut self.code.function.values;
                if values.ty(result).is_float() {
                    set_twin(values, result, twin)
                } else {
                    values.replace(result, twin)
                }
            }
            (Opcode::Call(call), results) => {
                self.call_with_carriers(call.clone(), results, inst.args())
            }
            (opcode, results) => {
                let results: List = results
                    .iter()
                    .map(|&result| new_twin(values, result, context))
                    .collect();
                let args: List = inst
                    .args()
                    .iter()
                    .map(|&arg| twin(values, arg, context))
                    .collect();
                self.code.push(opcode.clone(), &results, &args);
            }
        }
    }

    fn pack(&mut self, value: ValueId) -> ValueId {
        let (twin, carrier) = (self.twin(value), carrier(self.code.ty(value), self.context));
        if self.code.ty(twin) == carrier {
            return twin;
        }
        let bits = self.code.resize(twin, carrier.as_int(), false);
        self.code.compute(Op::Bitcast, carrier, &[bits])
    }

    /// A value to be defined in place of this one, until it is unpacked.
    fn new_carrier(&mut self, value: ValueId) -> ValueId {
        let ty = carrier(self.code.ty(value), self.context);
        if ty == self.code.ty(value) {
            value
        } else {
            self.code.function.values.opaque(ty)
        }
    }

    fn unpack(&mut self, value: ValueId, carrier: ValueId) {
        if carrier != value {
            let bits = self
                .code
                .compute(Op::Bitcast, self.code.ty(carrier).as_int(), &[carrier]);
            let twin = self.code.resize(bits, self.code.ty(value).as_int(), false);
            set_twin(&mut self.code.function.values, value, twin);
        }
    }

    fn receive_parameters(&mut self) {
        for (index, param) in self.code.function.blocks[BlockId::ENTRY]
            .params
            .clone()
            .into_iter()
            .enumerate()
        {
            let (passed, carrier) = if self.code.ty(param) == Type::F80 {
                pass_in_memory(&mut self.code.function.signature, index);
                let address = self
                    .code
                    .function
                    .values
                    .opaque(self.context.target.address_type());
                (
                    address,
                    self.code
                        .load(Type::F80.as_int(), address, 0, Access::PLAIN),
                )
            } else {
                let carrier = self.new_carrier(param);
                (carrier, carrier)
            };
            self.code.function.blocks[BlockId::ENTRY].params[index] = passed;
            self.unpack(param, carrier);
        }
    }

    fn send_results(&mut self) {
        let Terminator::Return(results) = self.code.function.blocks[self.code.block]
            .terminator
            .clone()
        else {
            return;
        };
        let is_on_x87 = on_x87(self.code.function.results.clone().into_iter());
        let (stacked, others): (List, List) = results
            .iter()
            .copied()
            .partition(|&result| is_on_x87(self.code.ty(result)));
        for result in stacked.into_iter().rev() {
            let twin = self.twin(result);
            self.push_x87(twin);
        }
        self.code.function.blocks[self.code.block].terminator =
            Terminator::Return(others.iter().map(|&it| self.pack(it)).collect());
    }

    fn call_with_carriers(&mut self, mut call: Box<Call>, results: &[ValueId], args: &[ValueId]) {
        let (mut passed, mut cells): (List, _) =
            (args.iter().map(|&arg| self.pack(arg)).collect(), 0);
        for index in 1..args.len() {
            if self.code.ty(args[index]) == Type::F80 {
                let cell = self.cell(cells);
                self.code.store(
                    std::mem::replace(&mut passed[index], cell),
                    cell,
                    0,
                    Access::PLAIN,
                );
                pass_in_memory(&mut call.signature, index - 1);
                cells += 1;
            }
        }
        let types: SmallVec<[_; 2]> = results.iter().map(|&result| self.code.ty(result)).collect();
        let is_on_x87 = on_x87(types.into_iter());
        let (stacked, others): (List, List) = results
            .iter()
            .copied()
            .partition(|&result| is_on_x87(self.code.ty(result)));
        let carriers: List = others
            .iter()
            .map(|&result| self.new_carrier(result))
            .collect();
        self.code.push(Opcode::Call(call), &carriers, &passed);
        others
            .into_iter()
            .zip(carriers)
            .for_each(|(result, carrier)| self.unpack(result, carrier));
        for result in stacked {
            let twin = self.pop_x87(Type::F80.as_int());
            self.unpack(result, twin);
        }
    }
}
