//! Carries exceptions across an inlined call.
//!
//! The unwinder sees one frame where there were two. So each of the callee's handlers also gets the
//! clauses of the call's handler, a call that had no handler gets that one, and `resume` jumps to
//! the caller's pad.

use ir_core::ssa::{Block, Builder, Function, Inst, Intrinsic, Opcode, Terminator};
use ir_core::{
    BlockId, Clause, Edge, EntityRef, Exceptions, HandlerId, PrimaryMap, Recipe, SecondaryMap,
    Symbol, SymbolId, Type, ValueId,
};

/// Whether one personality serves both functions.
pub(super) fn is_compatible(caller: &Function, callee: &Function) -> bool {
    match (&caller.header.exceptions, &callee.header.exceptions) {
        (Some(outer), Some(inner)) => outer.personality == inner.personality,
        _ => true,
    }
}

/// Whether a function only cleans up and passes exceptions on, without looking at a selector. Any
/// other depends on its own numbers for types, which are not its caller's.
pub(super) fn is_transparent(function: &Function, symbols: &PrimaryMap<SymbolId, Symbol>) -> bool {
    if function.header.exceptions.is_none() {
        return true;
    }
    let is_selector = selectors(function);
    let prevents_inlining = |value: &ValueId| {
        // Code that calls the unwinder itself would be sent back to its own pad.
        let is_unwinder = matches!(function.values.recipe(*value),
            Recipe::Symbol(symbol, _) if symbols[symbol].name == "_Unwind_Resume");
        is_selector[*value] || is_unwinder
    };
    function.blocks.values().all(|block| {
        let insts = block.insts.iter().filter(|inst| !is_resume(inst));
        let used = insts.flat_map(|inst| inst.uses(&function.values));
        !used.chain(block.terminator.args()).any(prevents_inlining)
    })
}

/// The values that may hold a selector: those that `caught` gives, and the parameters they reach.
fn selectors(function: &Function) -> SecondaryMap<ValueId, bool> {
    let mut receivers = SecondaryMap::<ValueId, Vec<ValueId>>::new();
    let mut pending = Vec::new();
    for block in function.blocks.values() {
        let caught = block.insts.iter().filter(|inst| is_caught(inst));
        pending.extend(caught.map(|inst| inst.results()[1]));
        for edge in &block.edges {
            for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
                receivers[arg].push(param);
            }
        }
    }
    let mut is_selector = SecondaryMap::<ValueId, bool>::new();
    while let Some(value) = pending.pop() {
        if !is_selector[value] {
            is_selector[value] = true;
            pending.extend(&receivers[value]);
        }
    }
    is_selector
}

fn is_caught(inst: &Inst) -> bool {
    inst.opcode == Opcode::Intrinsic(Intrinsic::Caught)
}

fn is_resume(inst: &Inst) -> bool {
    inst.opcode == Opcode::Intrinsic(Intrinsic::Resume)
}

/// Where exceptions go that leave the inlined call.
#[derive(Clone, Copy)]
struct OuterPad {
    handler: HandlerId,
    /// Its parameters are the exception and the selector.
    block: BlockId,
}

pub(super) struct Unwinding {
    outer: Option<OuterPad>,
    /// The caller's handler for each of the callee's.
    handlers: Vec<HandlerId>,
    address_type: Type,
}

impl Unwinding {
    /// `block` is that of the call, and still has its edges.
    pub(super) fn new(
        caller: &mut Function,
        block: BlockId,
        call: &Inst,
        callee: &Function,
    ) -> Self {
        let address_type = caller.values.ty(call.args()[0]);
        let outer = call.handler().map(|handler| {
            let block = caller.blocks[block].edges[1].target;
            make_joinable(caller, block, address_type);
            OuterPad { handler, block }
        });
        let mut handlers = Vec::new();
        if let Some(inner) = &callee.header.exceptions {
            let new = || Box::new(Exceptions::new(inner.personality));
            let merged = caller.header.exceptions.get_or_insert_with(new);
            for clauses in inner.handlers.values() {
                let outer = outer.map(|outer| outer.handler);
                handlers.push(add_handler(merged, clauses, inner, outer));
            }
        }
        Self {
            outer,
            handlers,
            address_type,
        }
    }

    /// Makes a copy of one of the callee's blocks unwind as it should within the caller.
    pub(super) fn connect(&mut self, caller: &mut Function, id: BlockId) {
        let block = &mut caller.blocks[id];
        for inst in &mut block.insts {
            if let Opcode::Call(call) = &mut inst.opcode {
                call.handler = call.handler.map(|inner| self.handlers[inner.index()]);
            }
        }
        let Some(outer) = self.outer else { return };
        if let Some(index) = block.insts.iter().position(is_resume) {
            let args = block.insts[index].args().into();
            block.insts.truncate(index);
            block.terminator = Terminator::Jump;
            block.edges = [Edge {
                target: outer.block,
                args,
            }]
            .into_iter()
            .collect();
        }
        for index in (0..block.insts.len()).rev() {
            if let Opcode::Call(call) = &mut caller.blocks[id].insts[index].opcode
                && call.handler.is_none()
                && !call.never_unwinds
            {
                call.handler = Some(outer.handler);
                self.end_with_invoke(caller, id, index, outer);
            }
        }
    }

    /// Ends a block at the call at `index`, with a pad that leads to the caller's.
    fn end_with_invoke(&self, caller: &mut Function, id: BlockId, index: usize, outer: OuterPad) {
        let block = &mut caller.blocks[id];
        let rest = Block {
            is_cold: block.is_cold,
            insts: block.insts.split_off(index + 1),
            terminator: std::mem::take(&mut block.terminator),
            terminator_position: block.terminator_position,
            terminator_origin: block.terminator_origin,
            edges: std::mem::take(&mut block.edges),
            ..Block::default()
        };
        let position = block.insts[index].position;
        let rest = caller.blocks.push(rest);
        let pad = caller.blocks.push(Block {
            is_cold: true,
            ..Block::default()
        });

        let caught = [self.address_type, Type::I32].map(|ty| caller.values.opaque(ty));
        let mut builder = Builder::new(caller, pad);
        builder.push(Opcode::Intrinsic(Intrinsic::Caught), &caught, &[]);
        let onward = Edge {
            target: outer.block,
            args: caught[..].into(),
        };
        builder.terminate(Terminator::Jump, [onward]);

        builder.block = id;
        builder.position = position;
        builder.terminate(Terminator::Invoke, [rest, pad].map(Edge::to));
    }
}

/// Turns a pad into a plain block, whose parameters are what it used to catch.
fn make_joinable(caller: &mut Function, pad: BlockId, address_type: Type) {
    let block = &mut caller.blocks[pad];
    block.params = match block.insts.iter().position(is_caught) {
        Some(index) => block.insts.remove(index).results().to_vec(),
        None => [address_type, Type::I32]
            .map(|ty| caller.values.opaque(ty))
            .into(),
    };
}

/// Adds a handler that tries an inner handler's clauses, and then the outer one's.
fn add_handler(
    merged: &mut Exceptions,
    clauses: &[Clause],
    inner: &Exceptions,
    outer: Option<HandlerId>,
) -> HandlerId {
    let mut renumber = |&number: &u32| merged.type_number(inner.types[number as usize - 1]);
    let mut combined: Vec<Clause> = Vec::new();
    for clause in clauses {
        combined.push(match clause {
            Clause::Catch(number) => Clause::Catch(renumber(number)),
            Clause::Filter(numbers) => Clause::Filter(numbers.iter().map(&mut renumber).collect()),
            Clause::Cleanup => Clause::Cleanup,
        });
    }
    for clause in outer.iter().flat_map(|&outer| &merged.handlers[outer]) {
        if !combined.contains(clause) {
            combined.push(clause.clone());
        }
    }
    // The personality has to find a catch before it settles for cleaning up.
    combined.sort_by_key(|clause| *clause == Clause::Cleanup);
    merged.handlers.push(combined)
}
