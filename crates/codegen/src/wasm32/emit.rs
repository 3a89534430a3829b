//! Writes selected code out as finished code. By now every decision has been made: where each value
//! is kept, where it is pushed, and which constructs surround each block.

use ir_core::finished::{self, Callee, Effect};
use ir_core::ssa::{self, Terminator};
use ir_core::target::RegSet;
use ir_core::{
    BlockId, Edge, EntityRef, Place, Recipe, RelocationKind, SecondaryMap, Storage, SymbolId,
    SymbolKind, Type, ValueId,
};
use smallvec::SmallVec;
use wasm_encoder::Instruction::{self, *};
use wasm_encoder::{BlockType, Ieee32, Ieee64};

use super::assembler::Assembler;
use super::code::{Action, Code, Destination, Node, wasm_type};
use super::locals::Locals;
use super::order::Order;
use super::structure::{Construct, Structure};
use crate::context::Context;

pub(super) fn emit(
    mut source: ssa::Function,
    code: &Code,
    locals: &Locals,
    order: &Order,
    structure: &Structure,
    context: Context,
) -> finished::Function {
    let premises = source.premises(&source.cfg());
    let arguments = argument_places(&source);
    let output = finished::Function {
        values: source.values,
        frame: source.frame,
        arguments,
        ..finished::Function::new(source.header)
    };
    let mut emitter = Emitter {
        out: Assembler::new(output),
        code,
        locals,
        structure,
        context,
        target_levels: SecondaryMap::new(),
        level: 0,
    };
    // In finished code a block's number is its rank.
    let renumber = |edge: &Edge| Edge {
        target: BlockId::new(order.ranks[edge.target] as usize),
        args: edge.args.clone(),
    };
    for &id in &order.blocks {
        let block = &source.blocks[id];
        let first_step = emitter.out.function.steps.len();
        emitter.block(id, block);
        let output = &mut emitter.out.function;
        let params = if id == BlockId::ENTRY {
            Vec::new()
        } else {
            block.params.clone()
        };
        output.blocks.push(finished::Block {
            label: None,
            premise: premises[id],
            params,
            steps: first_step..output.steps.len(),
            edges: block.edges.iter().map(renumber).collect(),
        });
    }
    emitter.out.function
}

/// A function's arguments arrive in its first locals.
fn argument_places(function: &ssa::Function) -> Vec<(Place, ValueId)> {
    let mut places = Vec::new();
    for (local, &param) in (0..).zip(&function.blocks[BlockId::ENTRY].params) {
        let bits = function.values.ty(param).bits();
        places.push((Place::low(Storage::Local(local), bits), param));
    }
    places
}

struct Emitter<'a> {
    out: Assembler,
    code: &'a Code,
    locals: &'a Locals,
    structure: &'a Structure,
    context: Context<'a>,
    /// For a block, the level of the open construct by which a branch reaches it.
    target_levels: SecondaryMap<BlockId, u32>,
    /// How many constructs are open.
    level: u32,
}

impl Emitter<'_> {
    fn block(&mut self, id: BlockId, block: &ssa::Block) {
        let nodes = &self.code.blocks[id];
        // Bindings come first, so that they hold from the block's first byte.
        let binding_count = nodes.iter().take_while(|node| !node.is_code()).count();
        let (bindings, body) = nodes.split_at(binding_count);
        for node in bindings {
            self.node(node);
        }
        self.out.position = None;
        if id == BlockId::ENTRY {
            self.out.declare_locals(block.params.len());
        }
        self.open_constructs(id);
        self.body(body);
        if self.structure.has_code(id) {
            self.exit(id, block);
        }
    }

    fn open_constructs(&mut self, id: BlockId) {
        for &construct in self.structure.placement(id).opens.iter().rev() {
            let (target, instruction) = match construct {
                Construct::Block(target) => (target, Block(BlockType::Empty)),
                Construct::Loop(header) => (header, Loop(BlockType::Empty)),
            };
            self.level += 1;
            self.target_levels[target] = self.level;
            self.out.instruction(&instruction);
        }
    }

    /// Emits nodes, with the pushes of their operands and the stores of their results.
    fn body(&mut self, nodes: &[Node]) {
        // Whether a `local.tee` has left the next node's first push on the stack.
        let mut is_first_push_done = false;
        for (index, node) in nodes.iter().enumerate() {
            if !node.is_code() {
                self.node(node);
                continue;
            }
            self.out.position = node.position;
            let done_count = usize::from(is_first_push_done);
            for &value in node.pushes.iter().rev().skip(done_count) {
                self.push(value);
            }
            is_first_push_done = false;
            self.node(node);
            if let Some(result) = node.result {
                let next = nodes[index + 1..].iter().find(|node| node.is_code());
                let next_push = next.and_then(|next| next.pushes.last());
                is_first_push_done = next_push == Some(&result);
                self.store_result(result, is_first_push_done);
            }
        }
    }

    /// Emits a node whose operands are on the stack, and leaves its result there.
    fn node(&mut self, node: &Node) {
        let operand_count = node.operands.len();
        match &node.action {
            Action::Pure(instruction) | Action::Pinned(instruction) => {
                self.consume(instruction, operand_count);
            }
            Action::Simd(simd) => {
                self.out.simd(simd);
                self.out.pop(operand_count);
            }
            Action::Store(instruction) => {
                self.consume(instruction, operand_count);
                if node.memory.is_none() {
                    self.out.effect(Effect::Store);
                }
            }
            &Action::Call { callee, is_tail } => self.call(node, callee, is_tail),
            &Action::CallIndirect { ty, is_tail } => self.call_indirect(node, ty, is_tail),
            Action::GetStackPointer => self.access_stack_pointer(&GlobalGet(0)),
            Action::SetStackPointer => {
                self.access_stack_pointer(&GlobalSet(0));
                self.out.pop(operand_count);
                // The next callee may overwrite what is given up, whatever it promises.
                self.out.effect(Effect::Store);
            }
            Action::Keep => {}
            Action::Statement => {
                self.out.instruction(&Instruction::Nop);
                if node.position.is_some() {
                    self.out.effect(Effect::Statement);
                }
            }
            // All arguments are on the stack before any parameter is written, so the moves are
            // parallel.
            Action::Terminator { params } => {
                for &param in params.iter().rev() {
                    self.out.local_set(self.local(param));
                }
            }
            Action::Debug(effect) => {
                self.out.empty_step();
                self.out.effect(effect.clone());
            }
        }
        if let Some(effect) = node.memory {
            self.out.effect(Effect::Memory(effect));
        }
        if let Some(result) = node.result {
            let is_zero_extended = self.code.is_zero_extended[result];
            self.out.push_value(result, is_zero_extended);
        }
    }

    /// Emits an instruction that pops this many operands.
    fn consume(&mut self, instruction: &Instruction, operand_count: usize) {
        self.out.instruction(instruction);
        self.out.pop(operand_count);
    }

    fn access_stack_pointer(&mut self, instruction: &Instruction) {
        let global = self.context.runtime.wasm().stack_pointer;
        self.out
            .relocated(instruction, RelocationKind::GlobalIndex, global, 0);
    }

    fn call(&mut self, node: &Node, callee: SymbolId, is_tail: bool) {
        let instruction = if is_tail { ReturnCall(0) } else { Call(0) };
        self.pop_arguments(node);
        self.out
            .relocated(&instruction, RelocationKind::FunctionIndex, callee, 0);
        self.out
            .effect(call_effect(Callee::Symbol(callee), is_tail));
    }

    fn call_indirect(&mut self, node: &Node, ty: SymbolId, is_tail: bool) {
        let instruction = if is_tail {
            ReturnCallIndirect {
                type_index: 0,
                table_index: 0,
            }
        } else {
            CallIndirect {
                type_index: 0,
                table_index: 0,
            }
        };
        let values = &mut self.out.function.values;
        let mut callee = *node.operands.last().expect("the callee is an operand");
        // Selection may have put a narrower value with the same bits in the callee's place.
        if values.ty(callee) != Type::I32 {
            callee = values.opaque(Type::I32);
        }
        self.pop_arguments(node);
        self.out
            .relocated(&instruction, RelocationKind::TypeIndex, ty, 0);
        self.out.effect(call_effect(Callee::Value(callee), is_tail));
    }

    /// Records a call's pops before its instruction. A debugger finds an outer frame stopped at
    /// that instruction, but by then the arguments have left the stack.
    fn pop_arguments(&mut self, call: &Node) {
        self.out.empty_step();
        self.out.pop(call.operands.len());
    }

    fn local(&self, value: ValueId) -> u32 {
        self.locals[value].expect("a value is in a local unless it is on the stack")
    }

    /// Sends the result on top of the stack to its destination.
    fn store_result(&mut self, result: ValueId, is_needed_next: bool) {
        self.out.position = None;
        match self.code.destinations[result] {
            Destination::Local if is_needed_next => self.out.local_tee(self.local(result)),
            Destination::Local => self.out.local_set(self.local(result)),
            Destination::Dropped => self.consume(&Drop, 1),
            Destination::Stack => {}
        }
    }

    /// Pushes a value that is in a local, or a constant or an address.
    fn push(&mut self, value: ValueId) {
        if let Some(local) = self.locals[value] {
            self.out.local_get(local);
            return self.out.mark_harmless();
        }
        let function = &self.out.function;
        let ty = function.values.ty(value);
        match function.values.recipe(value) {
            Recipe::Const(bits) => {
                self.out.instruction(&constant(ty, bits));
                self.out.mark_harmless();
            }
            Recipe::Undefined => self.out.instruction(&constant(ty, 0)),
            Recipe::Slot(slot, offset) => {
                let distance = function.frame.above_base(slot, offset);
                let base = function.frame.base_local;
                self.out
                    .local_get(base.expect("a function with slots has a frame"));
                self.add_to_top(distance);
            }
            Recipe::Symbol(symbol, offset) => self.symbol_address(symbol, offset),
            other => unreachable!("{other:?} has no local"),
        }
        self.out.push_value(value, true);
    }

    /// Emits an address, and leaves it to the caller to record the push.
    fn symbol_address(&mut self, symbol: SymbolId, offset: i64) {
        if self.context.symbols[symbol].kind != SymbolKind::Function {
            return self
                .out
                .relocated(&I32Const(0), RelocationKind::MemoryAddress, symbol, offset);
        }
        // A function's address is its index in the table, whose relocation takes no addend.
        self.out
            .relocated(&I32Const(0), RelocationKind::TableIndex, symbol, 0);
        self.out.push_unknown();
        self.add_to_top(offset);
    }

    /// Adds to the top entry. That is recorded as popped, so the caller can say what the sum is.
    fn add_to_top(&mut self, offset: i64) {
        if offset == 0 {
            self.out.empty_step();
            return self.out.pop(1);
        }
        self.out.instruction(&I32Const(offset as i32));
        self.out.push_unknown();
        self.consume(&I32Add, 2);
    }

    /// Ends a block that has code, and the constructs that end with it.
    fn exit(&mut self, id: BlockId, block: &ssa::Block) {
        let placement = self.structure.placement(id);
        let is_last = placement.next.is_none();
        self.out.position = block.terminator_position;
        if let Terminator::Return(results) = &block.terminator
            && is_last
            && placement.closes == 0
        {
            // The function's own `end` returns.
            return self.consume(&End, results.len());
        }
        self.terminator(block, placement.next);

        // An `end` gets no position, because only code that falls through comes to it.
        self.out.position = None;
        for _ in 0..placement.closes {
            self.out.instruction(&End);
        }
        self.level -= placement.closes;
        if is_last {
            // Validation would ask for a result after the `end` of a loop, which nothing reaches.
            if placement.closes > 0 {
                self.out.instruction(&Unreachable);
            }
            self.out.instruction(&End);
        }
    }

    /// Emits a terminator whose operands are on the stack. `next` is the block whose code follows.
    fn terminator(&mut self, block: &ssa::Block, next: Option<BlockId>) {
        let edges = &block.edges;
        match &block.terminator {
            Terminator::Return(results) => self.consume(&Return, results.len()),
            Terminator::Jump => self.jump(&edges[0], next),
            Terminator::Branch(_) if self.falls_through(&edges[0], next) => {
                self.consume(&I32Eqz, 1);
                self.out.push_unknown();
                self.consume(&BrIf(self.label(&edges[1])), 1);
            }
            Terminator::Branch(_) => {
                self.consume(&BrIf(self.label(&edges[0])), 1);
                self.jump(&edges[1], next);
            }
            Terminator::Table(_, table) => {
                let label_of = |&edge: &u32| self.label(&edges[edge as usize]);
                let mut labels: Vec<_> = table.iter().map(label_of).collect();
                // The index is in range, so the last entry can serve as the default.
                let last = labels.pop().expect("a table has entries");
                self.consume(&BrTable(labels.into(), last), 1);
            }
            Terminator::Unreachable
            | Terminator::Indirect(_)
            | Terminator::Switch(..)
            | Terminator::Invoke => self.out.instruction(&Unreachable),
        }
    }

    fn jump(&mut self, edge: &Edge, next: Option<BlockId>) {
        if !self.falls_through(edge, next) {
            self.out.instruction(&Br(self.label(edge)));
        }
    }

    fn falls_through(&self, edge: &Edge, next: Option<BlockId>) -> bool {
        Some(self.structure.branch_target(edge.target)) == next
    }

    /// The immediate of a branch along an edge, which counts the constructs that it leaves.
    fn label(&self, edge: &Edge) -> u32 {
        self.level - self.target_levels[self.structure.branch_target(edge.target)]
    }
}

fn constant(ty: Type, bits: u64) -> Instruction<'static> {
    match wasm_type(ty) {
        Type::I32 => I32Const(bits as i32),
        Type::I64 => I64Const(bits as i64),
        Type::F32 => F32Const(Ieee32::new(bits as u32)),
        Type::V128 => V128Const(bits.into()),
        _ => F64Const(Ieee64::new(bits)),
    }
}

/// A call leaves its caller's locals alone, and no Wasm debugger reads a call's arguments.
fn call_effect(callee: Callee, is_tail: bool) -> Effect {
    Effect::Call(Box::new(finished::Call {
        callee,
        arguments: SmallVec::new(),
        clobbers: RegSet::EMPTY,
        is_tail,
        has_delay_slot: false,
        returns_twice: false,
        is_frame_setup: false,
    }))
}
