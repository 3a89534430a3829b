//! Writes lines of PTX as steps of finished code, and knows each value's register.
//!
//! Invariant: a value's register is written only where the value is defined, which for a block's parameter
//! is on the edges to that block.

use std::fmt::{self, Display};
use std::io::Write;

use ir_core::finished::{self, Chunk, Effect, FrameEffect, Step};
use ir_core::source::PositionId;
use ir_core::ssa::{self, Opcode, Space};
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{
    BlockId, Edge, EntityRef, Error, Op, Place, Recipe, Relocation, RelocationKind,
    RelocationTarget, SecondaryMap, SlotId, Storage, SymbolId, SymbolKind, Type, ValueId, Values,
};
use rustc_hash::FxHashSet;

use super::{needs, unsupported};
use crate::Context;

/// Writes one instruction.
macro_rules! emit {
    ($writer:expr, $($text:tt)+) => {{
        let line = format!($($text)+);
        $writer.line(&line)
    }};
}
pub(super) use emit;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    Register(VirtualRegister),
    Constant(Type, u64),
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(register) => register.fmt(f),
            Self::Constant(Type::F32, bits) => write!(f, "0f{bits:08X}"),
            Self::Constant(Type::F64, bits) => write!(f, "0d{bits:016X}"),
            Self::Constant(Type::BOOL, bits) => bits.fmt(f),
            Self::Constant(ty, bits) => ty.signed(bits).fmt(f),
        }
    }
}

/// The width of the register that holds such a value.
pub(super) fn width(ty: Type) -> u32 {
    if ty.bits() <= 32 { 32 } else { 64 }
}

pub(super) fn place(register: VirtualRegister) -> Place {
    Place::low(Storage::Local(register.local), register.ty.bits())
}

/// Makes the last `?` in the text stand for a name.
pub(super) fn name(text: &mut Chunk, target: RelocationTarget) {
    let offset = text
        .bytes
        .iter()
        .rposition(|&byte| byte == b'?')
        .expect("the line has room for a name") as u64;
    text.relocations.push(Relocation {
        offset,
        kind: RelocationKind::Name,
        target,
        addend: 0,
    });
}

pub(super) struct Writer<'a> {
    pub function: &'a ssa::Function,
    pub values: &'a Values,
    pub context: Context<'a>,
    pub output: finished::Function,
    pub position: Option<PositionId>,
    /// The functions whose signatures are in the pool.
    pub declared: FxHashSet<SymbolId>,
    registers: SecondaryMap<ValueId, Option<VirtualRegister>>,
    predicates: SecondaryMap<ValueId, Option<VirtualRegister>>,
    /// The values whose definitions get an effect.
    is_tracked: Vec<bool>,
    /// Each block's place in the layout. Those from `written` on have no code.
    numbers: Vec<BlockId>,
    written: usize,
    first_step: usize,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        function: &'a ssa::Function,
        context: Context<'a>,
        layout: &[BlockId],
        written: usize,
    ) -> Result<Self, Error> {
        let blocks = || function.blocks.values();
        let in_insts = blocks()
            .flat_map(|block| &block.insts)
            .flat_map(|inst| inst.results().iter().chain(inst.uses(&function.values)));
        let in_code = in_insts
            .chain(blocks().flat_map(|block| block.params.iter().chain(block.terminator.args())));
        if in_code
            .map(|&value| function.values.ty(value))
            .any(|ty| ty == Type::F128)
        {
            return Err(unsupported(
                "a value of type f128, or a 16-byte vector as an argument or result,",
            ));
        }
        let mut numbers = vec![BlockId::ENTRY; function.blocks.len()];
        layout
            .iter()
            .enumerate()
            .for_each(|(number, block)| numbers[block.index()] = BlockId::new(number));
        let mut output = finished::Function::new(function.header.clone());
        output.frame = function.frame.clone();
        let (position, declared, registers, predicates, is_tracked, first_step) =
            Default::default();
        let values = &function.values;
        Ok(Self {
            function,
            values,
            context,
            output,
            position,
            declared,
            registers,
            predicates,
            is_tracked,
            numbers,
            written,
            first_step,
        })
    }

    /// Takes the blocks with each after those that dominate it.
    pub(super) fn assign_registers(&mut self, blocks: &[BlockId]) {
        let (function, values) = (self.function, self.values);
        if self.output.frame.stack_depth > 0 {
            self.output.frame.base_local = Some(self.temporary(Type::I64).local);
        }
        let (is_number, mut is_held) = (needs::as_numbers(function), vec![false; values.len()]);
        for block in blocks.iter().map(|&block| &function.blocks[block]) {
            for &value in block
                .params
                .iter()
                .chain(block.insts.iter().flat_map(ssa::Inst::results))
            {
                let ty = values.ty(value);
                match values.recipe(value) {
                    Recipe::Op(Op::Trunc | Op::Bitcast, [same, ..])
                        if self.registers[same].is_some()
                            && width(ty) == width(values.ty(same)) =>
                    {
                        self.registers[value] = self.registers[same];
                        continue;
                    }
                    Recipe::Op(op, _) if op.is_comparison() => {
                        self.predicates[value] = Some(self.predicate());
                        if !is_number[value.index()] {
                            continue;
                        }
                    }
                    _ => {}
                }
                (self.registers[value], is_held[value.index()]) = (Some(self.temporary(ty)), true);
            }
        }
        self.is_tracked = needs::for_debugger(function, |value| is_held[value.index()]);
        // A value is kept so that some variable can be computed from it.
        for inst in function
            .blocks
            .values()
            .flat_map(|block| &block.insts)
            .filter(|inst| matches!(inst.opcode, Opcode::Keep))
        {
            self.is_tracked[inst.args()[0].index()] = true;
        }
    }

    fn add_local(&mut self, ty: Type) -> VirtualRegister {
        self.output.frame.locals.push(ty);
        VirtualRegister {
            local: self.output.frame.locals.len() as u32 - 1,
            ty,
        }
    }

    /// A new register with room for this type.
    pub(super) fn temporary(&mut self, ty: Type) -> VirtualRegister {
        self.add_local(Type::Int(width(ty) as u16))
    }

    pub(super) fn predicate(&mut self) -> VirtualRegister {
        self.add_local(Type::BOOL)
    }

    pub(super) fn register(&self, value: ValueId) -> VirtualRegister {
        self.registers[value].expect("each value that code uses as a number has a register")
    }

    /// Where a comparison leaves its answer: a predicate, and a register if it is used as a number too.
    pub(super) fn answers(
        &self,
        comparison: ValueId,
    ) -> (VirtualRegister, Option<VirtualRegister>) {
        (
            self.predicates[comparison].expect("each comparison has a predicate"),
            self.registers[comparison],
        )
    }

    /// The register that points at the depot, and the distance from there to an address in a slot.
    pub(super) fn in_frame(&self, slot: SlotId, offset: i64) -> Option<(VirtualRegister, i64)> {
        let frame = &self.output.frame;
        let start = frame.slots[slot].offset + i64::from(frame.stack_depth);
        Some((
            VirtualRegister {
                local: frame.base_local?,
                ty: Type::I64,
            },
            start.wrapping_add(offset),
        ))
    }

    /// A value as an operand. An address is first put in a register.
    pub(super) fn operand(&mut self, value: ValueId) -> Operand {
        let ty = self.values.ty(value);
        let (base, offset) = match self.values.recipe(value) {
            Recipe::Const(bits) => return Operand::Constant(ty, bits),
            Recipe::Undefined => return Operand::Constant(ty, 0),
            Recipe::Slot(slot, offset) if let Some(address) = self.in_frame(slot, offset) => {
                address
            }
            // A frame that takes no room is nowhere, but its address is not null.
            Recipe::Slot(..) => {
                return Operand::Constant(ty, self.context.target.stack_align.into());
            }
            Recipe::Symbol(symbol, offset) => (self.address_of(symbol), offset),
            _ => (self.register(value), 0),
        };
        if offset == 0 {
            return Operand::Register(base);
        }
        let sum = self.temporary(ty);
        emit!(self, "add.s64 {sum}, {base}, {offset};");
        Operand::Register(sum)
    }

    fn address_of(&mut self, id: SymbolId) -> VirtualRegister {
        let (address, symbol) = (self.temporary(Type::I64), &self.context.symbols[id]);
        // Data that names no space lies in the global one.
        let is_generic = symbol.kind == SymbolKind::Data && symbol.space == Space::Generic;
        emit!(
            self,
            "{}.u64 {address}, ?;",
            if is_generic { "cvta.global" } else { "mov" }
        );
        name(&mut self.output.code, RelocationTarget::Symbol(id));
        address
    }

    pub(super) fn in_register(&mut self, value: ValueId) -> VirtualRegister {
        match self.operand(value) {
            Operand::Register(register) => register,
            constant => {
                let register = self.temporary(self.values.ty(value));
                self.copy(register, constant);
                register
            }
        }
    }

    /// A truth value as a predicate.
    pub(super) fn condition(&mut self, value: ValueId) -> VirtualRegister {
        self.predicates[value].unwrap_or_else(|| {
            let (number, bit, predicate) = (
                self.operand(value),
                self.temporary(Type::I32),
                self.predicate(),
            );
            emit!(self, "and.b32 {bit}, {number}, 1;");
            emit!(self, "setp.ne.b32 {predicate}, {bit}, 0;");
            predicate
        })
    }

    pub(super) fn copy(&mut self, to: VirtualRegister, from: Operand) {
        emit!(self, "mov.b{} {to}, {from};", to.ty.bits());
    }

    /// ptxas gives up a register after its last use, so keeping a value takes one.
    pub(super) fn keep(&mut self, value: ValueId) {
        let (source, copy) = (self.operand(value), self.temporary(self.values.ty(value)));
        self.copy(copy, source);
    }

    pub(super) fn line(&mut self, text: &str) {
        writeln!(self.output.code.bytes, "\t{text}").expect("writing to memory does not fail");
        self.add_step(1);
    }

    fn add_step(&mut self, lines: u32) {
        let (start, effects) = (self.output.size(), self.output.effects.len() as u32);
        let position = self.position.filter(|_| lines > 0);
        self.output.steps.push(Step {
            code: start..start + lines,
            position,
            effects: effects..effects,
        });
    }

    /// Gives the last step an effect.
    pub(super) fn effect(&mut self, effect: Effect) {
        self.output.effects.push(effect);
        self.output
            .steps
            .last_mut()
            .expect("an effect follows its step")
            .effects
            .end += 1;
    }

    /// Adds a step with an effect and no instruction.
    pub(super) fn note(&mut self, effect: Effect) {
        self.add_step(0);
        self.effect(effect);
    }

    /// Says that the last step has put a value in its register.
    pub(super) fn define(&mut self, value: ValueId) {
        let is_shared = |same: &ValueId| self.registers[*same] == self.registers[value];
        if let Some(register) = self.tracked_register(value)
            && !self.values.operands(value).iter().any(is_shared)
        {
            self.effect(Effect::Define {
                place: place(register),
                value,
                is_zero_extended: false,
            });
        }
    }

    pub(super) fn tracked_register(&self, value: ValueId) -> Option<VirtualRegister> {
        self.registers[value].filter(|_| self.is_tracked(value))
    }

    pub(super) fn is_tracked(&self, value: ValueId) -> bool {
        self.is_tracked[value.index()]
    }

    /// The block at which the code for an edge really begins.
    pub(super) fn landing(&self, edge: &Edge) -> BlockId {
        let is_passed = self.numbers[edge.target.index()].index() >= self.written;
        if is_passed {
            self.function.blocks[edge.target].edges[0].target
        } else {
            edge.target
        }
    }

    pub(super) fn label(&self, block: BlockId) -> String {
        format!("$B{}", self.numbers[block.index()].index())
    }

    pub(super) fn begin_block(&mut self, id: BlockId, has_code: bool) -> Result<(), Error> {
        (self.first_step, self.position) = (self.output.steps.len(), None);
        if self.function.blocks[id].label.is_some() {
            return Err(unsupported("the address of a block"));
        }
        if id != BlockId::ENTRY {
            let label = if has_code {
                self.label(id) + ":"
            } else {
                String::new()
            };
            self.output.code.bytes.extend(label.bytes());
            return Ok(());
        }
        // The bindings of the entry's parameters and slots hold from the first instruction.
        for inst in self.function.blocks[id]
            .insts
            .iter()
            .take_while(|inst| inst.is_debug())
        {
            if let Opcode::Bind(binding) = inst.opcode {
                self.note(Effect::Bind(binding));
            }
        }
        if let Some(local) = self.output.frame.base_local {
            emit!(
                self,
                "cvta.local.u64 {}, ?;",
                VirtualRegister {
                    local,
                    ty: Type::I64
                }
            );
            name(&mut self.output.code, RelocationTarget::Code);
            self.effect(Effect::Frame(FrameEffect::MoveStack(
                -(self.output.frame.stack_depth as i32),
            )));
        }
        self.receive_parameters()
    }

    pub(super) fn end_block(&mut self, id: BlockId, premise: Option<ValueId>) {
        let block = &self.function.blocks[id];
        let renumber = |edge: &Edge| Edge {
            target: self.numbers[edge.target.index()],
            args: edge.args.clone(),
        };
        let params = if id == BlockId::ENTRY {
            Vec::new()
        } else {
            block.params.clone()
        };
        let (steps, edges) = (
            self.first_step..self.output.steps.len(),
            block.edges.iter().map(renumber).collect(),
        );
        self.output.blocks.push(finished::Block {
            label: None,
            premise,
            params,
            steps,
            edges,
        });
    }
}
