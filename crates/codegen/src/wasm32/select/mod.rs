//! Instruction selection: turns each block of legal SSA into [nodes](super::code::Node), and adds
//! the prologue and epilogues that frame lowering asks for.

mod calls;
mod frame;
mod instructions;
mod memory;
mod operations;
mod selector;
mod simd;

use frame_lowering::WasmPrologue;
use ir_core::finished::Effect;
use ir_core::ssa::{Block, Function, Inst, Intrinsic, Opcode, Terminator};
use ir_core::{BlockId, Error, Op, PrimaryMap, Type, ValueId};
use selector::Selector;
use wasm_encoder::Instruction::{I32WrapI64, Nop, Unreachable};

use super::code::{Action, Code, wasm_type};
use super::order::Order;
use crate::context::Context;
use crate::legalise::edit::leading_debug_count;
use crate::regions::Regions;

/// The most entries of a `br_table` that the JavaScript API lets an engine accept.
const MAX_TABLE_SIZE: usize = 65_520;

pub(super) fn select(
    function: &mut Function,
    order: &Order,
    context: Context,
) -> Result<Code, Error> {
    refuse_large_tables(function)?;
    let prologue = WasmPrologue::of(function);
    let regions = Regions::of(function, &function.frame, &order.blocks);
    let blocks = &function.blocks;
    let mut selector = Selector::new(&mut function.values, &function.frame, prologue, context);
    for &id in &order.blocks {
        selector.block = id;
        let block = &blocks[id];
        // The prologue follows the bindings of the arguments, which hold from the first byte.
        let (bindings, body) = block.insts.split_at(leading_debug_count(&block.insts));
        for inst in bindings {
            selector.inst(inst);
        }
        if id == BlockId::ENTRY {
            selector.add_prologue();
        }
        for inst in body {
            selector.inst(inst);
            // An instruction with an effect has a node, which is the last so far.
            if let Some(effect) = regions.effect(inst, selector.values)
                && let Some(node) = selector.code.blocks[id].last_mut()
            {
                node.memory = Some(effect);
            }
        }
        selector.terminator(block, blocks);
    }
    Ok(selector.code)
}

fn refuse_large_tables(function: &Function) -> Result<(), Error> {
    for block in function.blocks.values() {
        if let Terminator::Table(_, table) = &block.terminator
            && table.len() > MAX_TABLE_SIZE
        {
            return Err(block.terminator_origin.error(format!(
                "a switch needs a table of more than Wasm's {MAX_TABLE_SIZE} entries"
            )));
        }
    }
    Ok(())
}

impl Selector<'_> {
    fn inst(&mut self, inst: &Inst) {
        self.position = inst.position;
        match (&inst.opcode, inst.results(), inst.args()) {
            (Opcode::Compute, &[result], _) => self.compute(result),
            (&Opcode::Load(access), &[result], &[address]) => self.load(result, address, access),
            (Opcode::Store(_), _, &[value, address]) => self.store(value, address),
            (Opcode::Call(call), ..) => self.call(inst, call),
            (&Opcode::Intrinsic(intrinsic), results, args) => {
                self.intrinsic(intrinsic, results, args)
            }
            (&Opcode::Math(math), &[result], args) => {
                self.define(result, instructions::rounding(math, self.ty(result)), args)
            }
            (&Opcode::Native(native), ..) => self.native(native, inst),
            (Opcode::Keep, _, args) => self.add(Action::Keep, args, None),
            (&Opcode::Bind(binding), ..) => self.add_debug(Effect::Bind(binding)),
            (&Opcode::Label(label), ..) => self.add_debug(Effect::Label(label)),
            _ => unreachable!("the verifier allows no {inst:?}"),
        }
    }

    fn add_debug(&mut self, effect: Effect) {
        self.add(Action::Debug(effect), &[], None);
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, results: &[ValueId], args: &[ValueId]) {
        use Intrinsic::{
            Allocate, Breakpoint, FrameAddress, MemCopy, MemMove, MemSet, Pause, RestoreStack,
            SaveStack, Trap,
        };
        match (intrinsic, results, args) {
            (MemCopy | MemMove, _, &[to, from, size]) => self.copy_block(to, from, size),
            (MemSet, _, &[to, byte, size]) => self.fill_block(to, byte, size),
            (Allocate, &[space], &[size, _]) => self.allocate(space, size),
            (SaveStack, &[saved], _) => self.add(Action::GetStackPointer, &[], Some(saved)),
            (RestoreStack, _, &[saved]) => self.set_stack_pointer(saved),
            (FrameAddress, &[result], _) => self.alias(result, self.frame_base()),
            (Trap | Breakpoint, ..) => self.add(Action::Pinned(Unreachable), &[], None),
            (Intrinsic::Statement, ..) => self.add(Action::Statement, &[], None),
            (Intrinsic::Nop | Pause, ..) => self.add(Action::Pinned(Nop), &[], None),
            _ => unreachable!("legalisation leaves no {intrinsic}"),
        }
    }

    /// Adds the node that takes a terminator's operands. `emit` chooses its instructions.
    fn terminator(&mut self, block: &Block, blocks: &PrimaryMap<BlockId, Block>) {
        self.position = block.terminator_position;
        let mut operands = Vec::new();
        let mut params = Vec::new();
        match block.terminator {
            Terminator::Return(ref results) => {
                self.add_epilogue();
                operands.extend(results);
            }
            Terminator::Branch(condition) => operands.push(self.condition(condition)),
            Terminator::Table(index, _) => operands.push(self.table_index(index)),
            Terminator::Jump => {
                let edge = &block.edges[0];
                for (&arg, &param) in edge.args.iter().zip(&blocks[edge.target].params) {
                    if arg != param {
                        operands.push(arg);
                        params.push(param);
                    }
                }
            }
            // An indirect jump is left only if it has no label to go to.
            Terminator::Unreachable | Terminator::Indirect(_) => {}
            Terminator::Switch(..) | Terminator::Invoke => {
                unreachable!("legalisation leaves no switch and no invoke")
            }
        }
        self.add(Action::Terminator { params }, &operands, None);
    }

    /// The index of a table as the `i32` that `br_table` takes.
    fn table_index(&mut self, index: ValueId) -> ValueId {
        if let Some([narrow, ..]) = self.values.made_by(Op::ZExt, index)
            && self.ty(narrow) == Type::I32
        {
            return narrow;
        }
        if wasm_type(self.ty(index)) == Type::I64 {
            return self.temporary(I32WrapI64, Type::I32, &[index]);
        }
        index
    }
}
