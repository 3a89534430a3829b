//! Instruction selection: turns legal SSA into machine instructions over virtual registers.
//!
//! Blocks and instructions are visited last to first, so a value's users come before its
//! definition. A pure instruction is selected only if some user has asked for its value in a
//! register. One that all its users folded costs nothing, and remains as a recipe for the debugger.
//! Constants are rematerialised at each use, except in a tight loop.
//!
//! This file walks the function. `selector` has the state, and the other files each select one kind
//! of instruction or operand.

mod addresses;
mod arithmetic;
mod assembly;
mod calls;
mod conditions;
mod entry;
mod extensions;
mod facts;
mod folded_loads;
mod invokes;
mod loop_constants;
mod memory;
mod native;
mod operands;
mod output;
mod pressure;
mod selector;
mod slow_path;
mod tail_calls;
mod terminators;

use facts::Epoch;
use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::ssa::{self, Block, Inst, Intrinsic};
use ir_core::{Binding, BlockId, Bound, Type, ValueId};
use selector::Selector;
use slow_path::SlowPath;
pub(crate) use tail_calls::expose_tail_calls;

use crate::machine::{ConstrainedOperand, Constraint, MachineContext};
use crate::order::Order;
use crate::selected::Selected;

/// Selects a function's instructions, and adds the slots that they need to its frame.
pub(crate) fn select(
    function: &mut ssa::Function,
    order: &Order,
    context: MachineContext,
) -> Selected {
    let mut frame = std::mem::take(&mut function.frame);
    let mut selector = Selector::new(function, &mut frame, order, context);
    let is_tail_call = |block, index| selector.tail_call(&function.blocks[block]) == Some(index);
    selector.slow_path = SlowPath::of(function, order, is_tail_call);
    if let Some(path) = &selector.slow_path {
        selector.output.set_save_point(path.start);
    }
    selector.pin_stack_arguments();
    for &block in order.blocks.iter().rev() {
        selector.block(block);
    }
    let selected = selector.output.finish();
    function.frame = frame;
    selected
}

impl Selector<'_> {
    fn block(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        self.block = id;
        self.epoch = Epoch::after(&block.insts);
        self.output.begin_block();

        self.earlier = &block.insts;
        self.block_end(block);
        self.output.end_group();
        while let Some((inst, earlier)) = self.earlier.split_last() {
            self.earlier = earlier;
            self.inst_if_needed(inst);
        }
        self.block_start(block);
        self.output.end_group();
        self.output.end_block(id);
    }

    /// Selects the terminator, or a tail call that replaces it.
    fn block_end(&mut self, block: &Block) {
        let Some(index) = self.tail_call(block) else {
            self.position = block.terminator_position;
            self.terminator(block);
            return;
        };
        let call = &block.insts[index];
        self.position = call.position;
        // What is to be kept until the function returns is kept until it jumps.
        for inst in &block.insts[index + 1..] {
            if let (ssa::Opcode::Keep, &[value]) = (&inst.opcode, inst.args())
                && !call.results().contains(&self.skip_free_casts(value))
            {
                self.keep(value);
            }
        }
        self.call(call, true);
        self.epoch = self.epoch.previous();
        self.earlier = &self.earlier[..index];
    }

    /// Defines the values that are new on entry to the current block.
    fn block_start(&mut self, block: &Block) {
        self.position = None;
        if self.block == BlockId::ENTRY {
            self.entry();
        } else {
            let params = block.params.iter().map(|&param| self.own_register(param));
            let params = params.collect();
            self.output.block_mut(self.block).params = params;
        }
        self.receive_results();
        self.store_to_reserved_slots(&block.params);
        self.copy_for_slow_path();
    }

    /// Makes the copies that the slow path reads, if it starts at the current block.
    fn copy_for_slow_path(&mut self) {
        let Some(path) = self.slow_path.take_if(|path| path.start == self.block) else {
            return;
        };
        for copy in path.into_copies() {
            let original = Operand::Register(self.own_register(copy.value));
            let result = Operand::Result(copy.register, None);
            self.emit_move(copy.value, result, original);
        }
    }

    fn inst_if_needed(&mut self, inst: &Inst) {
        if inst.has_effect() {
            self.epoch = self.epoch.previous();
        }
        if inst.is_removable() && !self.is_needed(inst.results()[0]) {
            self.mark_if_folded(inst);
            return;
        }
        self.position = inst.position;
        self.inst(inst);
        let effect = self.regions.effect(inst, self.values);
        self.output.add_memory_effect(effect);
        // The results of a call that may unwind are defined, and stored, in its successor.
        if inst.handler().is_none() {
            self.store_to_reserved_slots(inst.results());
        }
        self.output.end_group();
    }

    fn inst(&mut self, inst: &Inst) {
        use ssa::Opcode as Ssa;
        match (&inst.opcode, inst.results(), inst.args()) {
            (Ssa::Compute, &[result], _) => self.compute(result),
            (&Ssa::Load(access), &[result], &[address]) => self.load(result, address, access),
            (&Ssa::Store(access), _, &[value, address]) => self.store(value, address, access),
            (&Ssa::Atomic(atomic, access), ..) => self.atomic(atomic, access, inst),
            (&Ssa::Math(math), &[result], args) => self.math(math, result, args),
            (&Ssa::Native(native), ..) => self.native(native, inst),
            (Ssa::Call(_), ..) => self.call(inst, false),
            (Ssa::Assembly(statement), ..) => self.assembly(statement, inst),
            (Ssa::Intrinsic(Intrinsic::ThreadOffset), ..) => self.thread_offset(inst),
            (Ssa::Intrinsic(Intrinsic::X87), _, &[number, address]) => self.x87(number, address),
            (Ssa::Intrinsic(Intrinsic::Conceal), &[result], &[value]) => {
                self.conceal(result, value)
            }
            (Ssa::Intrinsic(Intrinsic::Hint), _, &[number]) => {
                let number = self.required_immediate(number);
                self.emit(Opcode::Simple(Simple::Hint), Type::I8, &[number]);
            }
            (Ssa::Intrinsic(Intrinsic::Prefetch), _, &[address, locality, is_write]) => {
                self.prefetch(address, locality, is_write);
            }
            (Ssa::Intrinsic(Intrinsic::StoreFloatControl), _, &[address]) => {
                let memory = self.memory_in_register(address);
                self.emit(
                    Opcode::Simple(Simple::StoreFloatControl),
                    Type::I32,
                    &[memory],
                );
            }
            (Ssa::Intrinsic(Intrinsic::LoadUpper), _, args) => {
                self.move_upper(Simple::LoadUpper, args)
            }
            (Ssa::Intrinsic(Intrinsic::StoreUpper), _, args) => {
                self.move_upper(Simple::StoreUpper, args)
            }
            (Ssa::Intrinsic(Intrinsic::Caught), results, _) => self.receive_exception(results),
            (Ssa::Intrinsic(Intrinsic::Statement), ..) => {
                self.emit_hidden(Opcode::Simple(Simple::Statement), Type::I64, &[])
            }
            (&Ssa::Intrinsic(intrinsic), ..) => self.simple_intrinsic(intrinsic, inst),
            (Ssa::Keep, _, &[value]) => self.keep(value),
            (&Ssa::Bind(binding), ..) => self.bind(binding),
            (&Ssa::Label(label), ..) => self.emit_hidden(Opcode::Label(label), Type::I64, &[]),
            _ => unreachable!("the verifier checks the shape of {inst:?}"),
        }
    }

    /// A binding takes the position of the computation just before it, if that is folded away and
    /// so leaves the binding as all that there is of its statement.
    fn bind(&mut self, binding: Binding) {
        if self.function.header.is_rearranged
            && let Some(before) = self.earlier.last()
            && let (ssa::Opcode::Compute, &[result]) = (&before.opcode, before.results())
            && binding.to == Bound::Value(result)
            && !self.is_needed(result)
        {
            self.position = before.position;
        }
        self.emit_hidden(Opcode::Bind(binding), Type::I64, &[]);
    }

    /// Selects an intrinsic that is one instruction, with at most one argument and one result.
    fn simple_intrinsic(&mut self, intrinsic: Intrinsic, inst: &Inst) {
        let opcode = Opcode::Simple(match intrinsic {
            Intrinsic::Allocate => Simple::Allocate,
            Intrinsic::SaveStack => Simple::SaveStack,
            Intrinsic::RestoreStack => Simple::RestoreStack,
            Intrinsic::FrameAddress => Simple::FrameAddress,
            Intrinsic::ReturnAddress => Simple::ReturnAddress,
            Intrinsic::Trap => Simple::Trap,
            Intrinsic::Breakpoint => Simple::Breakpoint,
            Intrinsic::Nop => Simple::Nop,
            Intrinsic::Pause => Simple::Pause,
            Intrinsic::ClearUpper => Simple::ClearUpper,
            Intrinsic::SegmentGuard => Simple::SegmentGuard,
            Intrinsic::ThreadPointer => Simple::ThreadPointer,
            _ => unreachable!("legalisation expands `{intrinsic}`"),
        });
        let ty = self.address_type();
        let inputs: &[Operand] = match inst.args().first() {
            Some(&arg) => &[self.register_operand(arg)],
            None => &[],
        };
        match inst.results().first() {
            Some(&result) => self.define(opcode, ty, result, inputs),
            None => self.emit(opcode, ty, inputs),
        }
    }

    /// Gives a value a new name in the register that it is in.
    fn conceal(&mut self, result: ValueId, value: ValueId) {
        let input = ConstrainedOperand::new(self.register_operand(value));
        let output = ConstrainedOperand {
            operand: Operand::Result(self.own_register(result), Some(result)),
            constraint: Constraint::TiedTo(1),
        };
        self.emit_pseudo(Simple::Receive, &[output, input]);
    }

    /// An operand that is part of an instruction's encoding.
    fn required_immediate(&self, value: ValueId) -> Operand {
        let number = self.values.as_constant(value);
        Operand::Immediate(number.expect("the verifier requires a constant") as i64)
    }

    /// Keeps a value alive up to this point, in a register or a spill slot, for the debugger.
    fn keep(&mut self, value: ValueId) {
        let value = self.skip_free_casts(value);
        // The debugger can find a constant, or a value with a slot of its own, at any time.
        if self.values.recipe(value).is_constant() || self.pinned_slot(value).is_some() {
            return;
        }
        let operand = ConstrainedOperand {
            operand: self.register_operand(value),
            constraint: Constraint::RegisterOrSlot,
        };
        self.emit_pseudo(Simple::Keep, &[operand]);
    }
}
