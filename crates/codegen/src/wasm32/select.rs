//! Instruction selection, with the prologue and epilogues. `operations` has the pure operations.

use ir_core::finished::Effect;
use ir_core::source::PositionId;
use ir_core::ssa::{Access, Block, Function, Inst, Intrinsic, Opcode, Terminator};
use ir_core::{BlockId, Error, Frame, Op, PrimaryMap, Recipe, SecondaryMap, Type, ValueId, Values};
use wasm_encoder::Instruction::{self, *};
use wasm_encoder::{MemArg, MemArgTarget};

use super::code::{Action, Code, Node};
use super::declare::prototype_of_call;
use super::holder;
use super::structure::Order;
use crate::Context;

/// The most entries of a `br_table` that the JavaScript API lets an engine accept.
const MAX_TABLE_SIZE: usize = 65_520;

pub(super) fn select(
    function: &mut Function,
    order: &Order,
    context: Context,
) -> Result<Code, Error> {
    let Function {
        values,
        frame,
        blocks,
        ..
    } = function;
    if blocks
        .values()
        .any(|block| matches!(&block.terminator, Terminator::Table(_, table) if table.len() > MAX_TABLE_SIZE))
    {
        return Err(Error::new(format!(
            "a switch needs a table of more than Wasm's {MAX_TABLE_SIZE} entries"
        )));
    }
    let (code, stand_ins, block) = (Code::default(), SecondaryMap::new(), BlockId::ENTRY);
    let mut selector = Selector {
        values,
        frame,
        context,
        code,
        stand_ins,
        block,
        position: None,
        moves_stack: false,
    };
    for &id in &order.blocks {
        selector.block = id;
        let mut insts = &blocks[id].insts[..];
        if id == BlockId::ENTRY {
            // Bindings of the arguments stay in front, so that they hold from the first byte.
            let bindings;
            (bindings, insts) =
                insts.split_at(insts.iter().take_while(|inst| inst.is_debug()).count());
            bindings.iter().for_each(|inst| selector.inst(inst));
            selector.prologue(blocks);
        }
        insts.iter().for_each(|inst| selector.inst(inst));
        selector.exit(&blocks[id], blocks);
    }
    Ok(selector.code)
}

pub(super) struct Selector<'a> {
    pub(super) values: &'a mut Values,
    frame: &'a Frame,
    context: Context<'a>,
    pub(super) code: Code,
    /// For a value that takes no instruction, the one with the same bits.
    stand_ins: SecondaryMap<ValueId, Option<ValueId>>,
    block: BlockId,
    position: Option<PositionId>,
    /// The function writes the stack pointer, and has to put it back.
    moves_stack: bool,
}

impl Selector<'_> {
    fn stand_in(&self, value: ValueId) -> ValueId {
        let value = self.values.resolve(value);
        self.stand_ins[value].unwrap_or(value)
    }

    pub(super) fn reuse(&mut self, result: ValueId, same: ValueId) {
        self.stand_ins[result] = Some(self.stand_in(same));
    }

    pub(super) fn add(&mut self, action: Action, operands: &[ValueId], result: Option<ValueId>) {
        let operands = operands
            .iter()
            .map(|&operand| self.stand_in(operand))
            .collect();
        let node = Node {
            action,
            operands,
            result,
            position: self.position,
            pushes: Default::default(),
        };
        self.code.blocks[self.block].push(node);
    }

    /// Adds an instruction whose result is no value of the program's.
    pub(super) fn temporary(
        &mut self,
        instruction: Instruction<'static>,
        ty: Type,
        operands: &[ValueId],
    ) -> ValueId {
        let result = self.values.opaque(ty);
        self.add(Action::Pure(instruction), operands, Some(result));
        result
    }

    fn stack_pointer(&mut self) -> ValueId {
        let pointer = self.values.opaque(Type::I32);
        self.add(Action::GetStackPointer, &[], Some(pointer));
        pointer
    }

    /// A function that calls nothing can use the space below the stack pointer as it is.
    fn prologue(&mut self, blocks: &PrimaryMap<BlockId, Block>) {
        let opcodes = || {
            blocks
                .values()
                .flat_map(|block| &block.insts)
                .map(|inst| &inst.opcode)
        };
        let has = |intrinsic| opcodes().any(|opcode| *opcode == Opcode::Intrinsic(intrinsic));
        let (allocates, has_slots) = (has(Intrinsic::Allocate), !self.frame.slots.is_empty());
        if !(allocates || has_slots || has(Intrinsic::FrameAddress)) {
            return;
        }
        self.position = None;
        self.moves_stack = allocates || opcodes().any(|opcode| matches!(opcode, Opcode::Call(_)));
        let (top, depth) = (
            self.stack_pointer(),
            self.values
                .constant(Type::I32, self.frame.stack_depth.into()),
        );
        let base = self.values.opaque(Type::I32);
        self.add(Action::Ordered(I32Sub), &[top, depth], Some(base));
        self.code.frame_base = Some(base);
        if self.moves_stack {
            self.add(Action::SetStackPointer, &[base], None);
        }
    }

    fn epilogue(&mut self) {
        if let Some(base) = self.code.frame_base.filter(|_| self.moves_stack) {
            let depth = self
                .values
                .constant(Type::I32, self.frame.stack_depth.into());
            let top = self.temporary(I32Add, Type::I32, &[base, depth]);
            self.add(Action::SetStackPointer, &[top], None);
        }
    }

    fn inst(&mut self, inst: &Inst) {
        self.position = inst.position;
        match (&inst.opcode, inst.results(), inst.args()) {
            (Opcode::Compute, &[result], _) => self.compute(result),
            (&Opcode::Load(access), &[result], &[address]) => {
                let (address, [load, _]) = self.access(self.values.ty(result), address);
                self.code.is_clean[result] = true;
                let action = if access == Access::PLAIN {
                    Action::Pure(load)
                } else {
                    Action::Ordered(load)
                };
                self.add(action, &[address], Some(result));
            }
            (Opcode::Store(_), _, &[value, address]) => {
                let (address, [_, store]) = self.access(self.values.ty(value), address);
                self.add(Action::Store(store), &[address, value], None);
            }
            (Opcode::Call(_), ..) => self.call(inst),
            (&Opcode::Intrinsic(intrinsic), results, args) => {
                self.intrinsic(intrinsic, results.first().copied(), args)
            }
            (Opcode::Keep, _, args) => self.add(Action::Keep, args, None),
            (&Opcode::Bind(binding), ..) => {
                self.add(Action::Debug(Effect::Bind(binding)), &[], None)
            }
            (&Opcode::Label(label), ..) => self.add(Action::Debug(Effect::Label(label)), &[], None),
            _ => unreachable!("the verifier allows no {inst:?}"),
        }
    }

    /// The operand for an address, and the load and the store. An instruction's own offset does not wrap as
    /// sums do, so only a slot's goes there.
    fn access(&self, ty: Type, address: ValueId) -> (ValueId, [Instruction<'static>; 2]) {
        let in_frame = match self.values.recipe(address) {
            Recipe::Slot(slot, offset) => u32::try_from(self.frame.above_base(slot, offset)).ok(),
            _ => None,
        };
        let (address, offset) = self.code.frame_base.zip(in_frame).unwrap_or((address, 0));
        let at = MemArg {
            offset: offset.into(),
            align: ty.bytes().ilog2(),
            target: MemArgTarget::Memory(0),
            ordering: None,
        };
        let instructions = match ty {
            Type::I8 => [I32Load8U(at), I32Store8(at)],
            Type::I16 => [I32Load16U(at), I32Store16(at)],
            Type::I32 => [I32Load(at), I32Store(at)],
            Type::I64 => [I64Load(at), I64Store(at)],
            Type::F32 => [F32Load(at), F32Store(at)],
            Type::F64 => [F64Load(at), F64Store(at)],
            _ => unreachable!("legalisation leaves no access to {ty}"),
        };
        (address, instructions)
    }

    /// Old C may call a function with too many arguments or too few, or take a result that it does not have, so
    /// that is made to work. A call with other types goes through the table, where it traps.
    fn call(&mut self, inst: &Inst) {
        let expected = prototype_of_call(inst, self.values).expect("only calls are sent here");
        let (address, mut args, result) = (
            inst.args()[0],
            inst.args()[1..].to_vec(),
            inst.results().first().copied(),
        );
        // Only a required tail call is made, since not every engine has them. What follows it is never run.
        let is_tail = matches!(&inst.opcode, Opcode::Call(call) if call.tail == ir_core::ssa::TailCall::Required);
        if is_tail {
            self.epilogue();
        }
        let agree = |a: &[Type], b: &[Type]| {
            if is_tail {
                a == b
            } else {
                a.iter().zip(b).all(|(a, b)| a == b)
            }
        };
        if let Recipe::Symbol(callee, 0) = self.values.recipe(address)
            && let Some(actual) = &self.context.symbols[callee].wasm.prototype
            && agree(&actual.params, &expected.params)
            && agree(&actual.results, &expected.results)
        {
            args.truncate(actual.params.len());
            args.extend(
                actual.params[args.len()..]
                    .iter()
                    .map(|&ty| self.values.undefined(ty)),
            );
            let returned = actual
                .results
                .first()
                .map(|&ty| result.unwrap_or_else(|| self.values.opaque(ty)));
            if let (Some(result), None) = (result, returned) {
                let nothing = self.values.undefined(self.values.ty(result));
                self.reuse(result, nothing);
            }
            return self.add(Action::Call { callee, is_tail }, &args, returned);
        }
        args.push(address);
        // Only legalisation makes new calls, which disagree if the module has its own idea of a runtime function.
        match self.context.runtime.wasm().symbols.get(&expected) {
            Some(&ty) => self.add(Action::CallIndirect { ty, is_tail }, &args, result),
            None => self.add(Action::Ordered(Unreachable), &[], result),
        }
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, result: Option<ValueId>, args: &[ValueId]) {
        match (intrinsic, args, result) {
            (Intrinsic::MemCopy | Intrinsic::MemMove, &[to, from, size], _) => {
                let operands = [
                    self.unless_empty(to, size),
                    self.unless_empty(from, size),
                    size,
                ];
                self.add(
                    Action::Store(MemoryCopy {
                        src_mem: 0,
                        dst_mem: 0,
                    }),
                    &operands,
                    None,
                );
            }
            (Intrinsic::MemSet, &[to, byte, size], _) => {
                let to = self.unless_empty(to, size);
                self.add(Action::Store(MemoryFill(0)), &[to, byte, size], None);
            }
            (Intrinsic::Allocate, &[size, _], Some(space)) => {
                let top = self.stack_pointer();
                self.add(Action::Pure(I32Sub), &[top, size], result);
                self.add(Action::SetStackPointer, &[space], None);
            }
            (Intrinsic::SaveStack, ..) => self.add(Action::GetStackPointer, &[], result),
            (Intrinsic::RestoreStack, ..) => self.add(Action::SetStackPointer, args, None),
            (Intrinsic::FrameAddress, _, Some(result)) => {
                self.reuse(
                    result,
                    self.code
                        .frame_base
                        .expect("the prologue saw this instruction"),
                );
            }
            (Intrinsic::Trap | Intrinsic::Breakpoint, ..) => {
                self.add(Action::Ordered(Unreachable), &[], None)
            }
            (Intrinsic::Nop | Intrinsic::Pause, ..) => self.add(Action::Ordered(Nop), &[], None),
            _ => unreachable!("legalisation leaves no {intrinsic}"),
        }
    }

    /// Wasm checks a block's address even if its size is zero, when the program may give any address.
    fn unless_empty(&mut self, address: ValueId, size: ValueId) -> ValueId {
        if self.values.as_constant(size).is_some() || self.values.recipe(address).is_constant() {
            return address;
        }
        let zero = self.values.constant(Type::I32, 0);
        self.temporary(Select, Type::I32, &[address, zero, size])
    }

    fn exit(&mut self, block: &Block, blocks: &PrimaryMap<BlockId, Block>) {
        self.position = block.terminator_position;
        let (mut operands, mut params) = (Vec::new(), Vec::new());
        match block.terminator {
            Terminator::Return(ref results) => {
                self.epilogue();
                operands.extend(results);
            }
            Terminator::Branch(condition) => operands.push(self.condition(condition)),
            Terminator::Table(index, _) => operands.push(self.table_index(index)),
            Terminator::Jump => {
                let (edge, target) = (&block.edges[0], &blocks[block.edges[0].target]);
                let moves = edge
                    .args
                    .iter()
                    .zip(&target.params)
                    .filter(|(arg, param)| arg != param);
                (operands, params) = moves.map(|(&arg, &param)| (arg, param)).unzip();
            }
            // Only a jump to one of no labels is still indirect.
            Terminator::Unreachable | Terminator::Indirect(_) => {}
            Terminator::Switch(..) | Terminator::Invoke => {
                unreachable!("legalisation leaves no switch and no invoke")
            }
        }
        self.add(Action::Terminator(params), &operands, None);
    }

    fn table_index(&mut self, index: ValueId) -> ValueId {
        match self.values.made_by(Op::ZExt, index) {
            Some([narrow, ..]) if self.values.ty(narrow) == Type::I32 => narrow,
            _ if holder(self.values.ty(index)) == Type::I64 => {
                self.temporary(I32WrapI64, Type::I32, &[index])
            }
            _ => index,
        }
    }
}
