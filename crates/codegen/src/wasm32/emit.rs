//! Writes selected code out as finished code.

use ir_core::finished::{self, Call, Callee, Effect};
use ir_core::ssa::{self, Terminator};
use ir_core::target::RegSet;
use ir_core::{
    BlockId, Edge, EntityRef, Place, Recipe, RelocationKind, SecondaryMap, Storage, SymbolKind,
    Type, ValueId,
};
use wasm_encoder::Instruction::*;
use wasm_encoder::{BlockType, Ieee32, Ieee64};

use super::assembler::Assembler;
use super::code::{Action, Code, Home, Node};
use super::holder;
use super::locals::Locals;
use super::structure::{Construct, Order, Structure};
use crate::Context;

pub(super) fn emit(
    mut source: ssa::Function,
    code: &Code,
    locals: &Locals,
    order: &Order,
    structure: &Structure,
    context: Context,
) -> finished::Function {
    let premises = source.premises(&source.cfg());
    let ssa::Function {
        header,
        values,
        frame,
        blocks,
        ..
    } = source;
    let place = |(local, &param)| {
        (
            Place::low(Storage::Local(local), values.ty(param).bits()),
            param,
        )
    };
    let arguments = (0..)
        .zip(&blocks[BlockId::ENTRY].params)
        .map(place)
        .collect();
    let out = Assembler::new(finished::Function {
        values,
        frame,
        arguments,
        ..finished::Function::new(header)
    });
    let mut emitter = Emitter {
        out,
        code,
        locals,
        structure,
        context,
        levels: SecondaryMap::new(),
        level: 0,
    };
    for &id in &order.blocks {
        let (block, first_step) = (&blocks[id], emitter.out.function.steps.len());
        emitter.block(id, block);
        let renumber = |edge: &Edge| Edge {
            target: BlockId::new(order.ranks[edge.target] as usize),
            args: edge.args.clone(),
        };
        let function = &mut emitter.out.function;
        function.blocks.push(finished::Block {
            label: None,
            premise: premises[id],
            params: if id == BlockId::ENTRY {
                Vec::new()
            } else {
                block.params.clone()
            },
            steps: first_step..function.steps.len(),
            edges: block.edges.iter().map(renumber).collect(),
        });
    }
    emitter.out.function
}

struct Emitter<'a> {
    out: Assembler,
    code: &'a Code,
    locals: &'a Locals,
    structure: &'a Structure,
    context: Context<'a>,
    /// How deep the open construct lies by which a branch reaches each block.
    levels: SecondaryMap<BlockId, u32>,
    level: u32,
}

impl Emitter<'_> {
    fn block(&mut self, id: BlockId, block: &ssa::Block) {
        let (nodes, placement) = (&self.code.blocks[id], &self.structure.0[id]);
        // Bindings come first, so that they hold from the block's first byte.
        let (bindings, nodes) =
            nodes.split_at(nodes.iter().take_while(|node| !node.is_code()).count());
        bindings.iter().for_each(|node| self.node(node));
        self.out.position = None;
        if id == BlockId::ENTRY {
            self.out.declare_locals(block.params.len());
        }
        for &construct in placement.opens.iter().rev() {
            let (target, instruction) = match construct {
                Construct::Block(target) => (target, Block(BlockType::Empty)),
                Construct::Loop(header) => (header, Loop(BlockType::Empty)),
            };
            self.level += 1;
            self.levels[target] = self.level;
            self.out.instruction(&instruction);
        }
        let mut is_first_pushed = false;
        for (index, node) in nodes.iter().enumerate() {
            if !node.is_code() {
                self.node(node);
                continue;
            }
            self.out.position = node.position;
            node.pushes
                .iter()
                .rev()
                .skip(std::mem::take(&mut is_first_pushed).into())
                .for_each(|&value| self.push(value));
            self.node(node);
            if let Some(result) = node.result {
                let next = nodes[index + 1..].iter().find(|node| node.is_code());
                is_first_pushed = next.is_some_and(|next| next.pushes.last() == Some(&result));
                self.put_away(result, is_first_pushed);
            }
        }
        if self.structure.landing(id) == id {
            self.exit(id, block);
        }
    }

    fn node(&mut self, node: &Node) {
        let (count, stack_pointer) = (
            node.operands.len(),
            self.context.runtime.wasm().stack_pointer,
        );
        match &node.action {
            Action::Pure(instruction) | Action::Ordered(instruction) => {
                self.out.instruction(instruction).pop(count)
            }
            Action::Store(instruction) => self
                .out
                .instruction(instruction)
                .pop(count)
                .effect(Effect::Store),
            // A debugger finds an outer frame at its call instruction, but by then the arguments have left the stack.
            &Action::Call { callee, is_tail } => {
                let instruction = if is_tail { ReturnCall(0) } else { Call(0) };
                self.out.step(|_| ()).pop(count);
                self.out
                    .relocated(&instruction, RelocationKind::FunctionIndex, callee, 0)
                    .effect(call(Callee::Symbol(callee), is_tail))
            }
            &Action::CallIndirect { ty, is_tail } => {
                let (type_index, table_index, callee) = (0, 0, node.operands[count - 1]);
                let instruction = if is_tail {
                    ReturnCallIndirect {
                        type_index,
                        table_index,
                    }
                } else {
                    CallIndirect {
                        type_index,
                        table_index,
                    }
                };
                let callee = if self.out.function.values.ty(callee) == Type::I32 {
                    callee
                } else {
                    self.out.function.values.opaque(Type::I32)
                };
                self.out.step(|_| ()).pop(count);
                self.out
                    .relocated(&instruction, RelocationKind::TypeIndex, ty, 0)
                    .effect(call(Callee::Value(callee), is_tail))
            }
            Action::GetStackPointer => {
                self.out
                    .relocated(&GlobalGet(0), RelocationKind::GlobalIndex, stack_pointer, 0)
            }
            Action::SetStackPointer => self
                .out
                .relocated(&GlobalSet(0), RelocationKind::GlobalIndex, stack_pointer, 0)
                .pop(count),
            Action::Keep => return,
            // All arguments are on the stack before any parameter is written, so they change at once.
            Action::Terminator(params) => {
                return params
                    .iter()
                    .rev()
                    .for_each(|&param| self.out.set(self.local(param), false));
            }
            Action::Debug(effect) => self.out.step(|_| ()).effect(effect.clone()),
        };
        if let Some(result) = node.result {
            self.out.push_value(result, self.code.is_clean[result]);
        }
    }

    fn local(&self, value: ValueId) -> u32 {
        self.locals[value].expect("a value is in a local unless it is on the stack")
    }

    fn put_away(&mut self, result: ValueId, is_needed_next: bool) {
        self.out.position = None;
        match self.code.homes[result] {
            Home::Local => self.out.set(self.local(result), is_needed_next),
            Home::Nowhere => _ = self.out.instruction(&Drop).pop(1),
            Home::Stack => {}
        }
    }

    fn push(&mut self, value: ValueId) {
        let function = &self.out.function;
        match function.values.recipe(value) {
            _ if let Some(local) = self.locals[value] => return self.out.get(local),
            Recipe::Const(bits) => self.constant(function.values.ty(value), bits),
            Recipe::Undefined => self.constant(function.values.ty(value), 0),
            Recipe::Slot(slot, offset) => {
                let offset = function.frame.above_base(slot, offset);
                self.out.get(
                    function
                        .frame
                        .base_local
                        .expect("a function with slots has a frame"),
                );
                self.displace(offset);
            }
            Recipe::Symbol(symbol, offset)
                if self.context.symbols[symbol].kind == SymbolKind::Function =>
            {
                self.out
                    .relocated(&I32Const(0), RelocationKind::TableIndex, symbol, 0)
                    .push();
                self.displace(offset);
            }
            Recipe::Symbol(symbol, offset) => {
                _ = self
                    .out
                    .relocated(&I32Const(0), RelocationKind::MemoryAddress, symbol, offset)
            }
            other => unreachable!("{other:?} has no local"),
        }
        self.out.push_value(value, true);
    }

    fn constant(&mut self, ty: Type, bits: u64) {
        self.out.instruction(&match holder(ty) {
            Type::I32 => I32Const(bits as i32),
            Type::I64 => I64Const(bits as i64),
            Type::F32 => F32Const(Ieee32::new(bits as u32)),
            _ => F64Const(Ieee64::new(bits)),
        });
    }

    /// Adds to the top entry, and leaves it to the caller to say what the sum is.
    fn displace(&mut self, offset: i64) {
        if offset != 0 {
            self.out.instruction(&I32Const(offset as i32)).push();
            self.out.instruction(&I32Add).pop(1);
        } else {
            self.out.step(|_| ());
        }
        self.out.pop(1);
    }

    /// Ends a block that has code, and the constructs that end with it.
    fn exit(&mut self, id: BlockId, block: &ssa::Block) {
        let placement = &self.structure.0[id];
        let target = |edge: usize| self.structure.landing(block.edges[edge].target);
        let (level, levels) = (self.level, &self.levels);
        let (label, is_next) = (
            |edge| level - levels[target(edge)],
            |edge| Some(target(edge)) == placement.next,
        );
        let ends_function = placement.next.is_none();
        let out = &mut self.out;
        out.position = block.terminator_position;
        match &block.terminator {
            Terminator::Return(results) if ends_function && placement.closes == 0 => {
                out.instruction(&End).pop(results.len());
                return;
            }
            Terminator::Return(results) => _ = out.instruction(&Return).pop(results.len()),
            Terminator::Jump if is_next(0) => {}
            Terminator::Jump => _ = out.instruction(&Br(label(0))),
            Terminator::Branch(_) if is_next(0) => {
                out.instruction(&I32Eqz).pop(1).push();
                out.instruction(&BrIf(label(1))).pop(1);
            }
            Terminator::Branch(_) => {
                out.instruction(&BrIf(label(0))).pop(1);
                if !is_next(1) {
                    out.instruction(&Br(label(1)));
                }
            }
            Terminator::Table(_, table) => {
                let mut labels: Vec<_> = table.iter().map(|&edge| label(edge as usize)).collect();
                let last = labels.pop().expect("a table has entries");
                out.instruction(&BrTable(labels.into(), last)).pop(1);
            }
            Terminator::Unreachable
            | Terminator::Indirect(_)
            | Terminator::Switch(..)
            | Terminator::Invoke => _ = out.instruction(&Unreachable),
        }
        // Only code that runs on comes to an `end`: a branch goes past it.
        out.position = None;
        (0..placement.closes).for_each(|_| _ = out.instruction(&End));
        self.level -= placement.closes;
        if ends_function {
            // Validation would ask for a result after the `end` of a loop, although nothing gets there.
            if placement.closes > 0 {
                out.instruction(&Unreachable);
            }
            out.instruction(&End);
        }
    }
}

fn call(callee: Callee, is_tail: bool) -> Effect {
    let (arguments, has_delay_slot, returns_twice, is_frame_setup) = Default::default();
    let clobbers = RegSet::EMPTY;
    Effect::Call(Box::new(Call {
        callee,
        arguments,
        clobbers,
        is_tail,
        has_delay_slot,
        returns_twice,
        is_frame_setup,
    }))
}
