//! Appends instructions to finished code, and records what each does to the operand stack and the
//! locals.
//!
//! An instruction begins a step, and the pops, pushes and other effects that follow belong to that
//! step. The caller has to describe each instruction's pops and pushes, to keep `depth` right.

use ir_core::finished::{Effect, Function, Step};
use ir_core::native::wasm32::PREFIX;
use ir_core::source::PositionId;
use ir_core::target::Extension;
use ir_core::{
    Place, Relocation, RelocationKind, RelocationTarget, Storage, SymbolId, Type, ValueId,
};
use wasm_encoder::{Encode, Instruction, ValType};

use super::code::{Simd, wasm_type};

/// Zero as a LEB128 number that is padded to five bytes, so that the linker has room for any index
/// or address.
const PADDED_ZERO: [u8; 5] = [0x80, 0x80, 0x80, 0x80, 0];

pub(super) struct Assembler {
    pub(super) function: Function,
    /// The position that each new instruction gets.
    pub(super) position: Option<PositionId>,
    /// How many entries the operand stack has.
    depth: u32,
}

impl Assembler {
    pub(super) fn new(function: Function) -> Self {
        Self {
            function,
            position: None,
            depth: 0,
        }
    }

    /// Begins a step, whose bytes `encode` appends.
    fn step(&mut self, encode: impl FnOnce(&mut Vec<u8>)) {
        let bytes = &mut self.function.code.bytes;
        let start = bytes.len() as u32;
        encode(bytes);
        let code = start..bytes.len() as u32;
        let first_effect = self.function.effects.len() as u32;
        self.function.steps.push(Step {
            position: self.position.filter(|_| !code.is_empty()),
            code,
            effects: first_effect..first_effect,
        });
    }

    /// Begins a step that has effects but no instruction.
    pub(super) fn empty_step(&mut self) {
        self.step(|_| ());
    }

    pub(super) fn instruction(&mut self, instruction: &Instruction) {
        self.step(|bytes| instruction.encode(bytes));
    }

    pub(super) fn simd(&mut self, simd: &Simd) {
        self.step(|bytes| {
            bytes.push(PREFIX);
            simd.native.encoding.encode(bytes);
            bytes.extend_from_slice(&simd.lanes);
        });
    }

    /// Appends an instruction whose first immediate the linker fills in. The instruction has to
    /// have an opcode of one byte, and zero for that immediate.
    pub(super) fn relocated(
        &mut self,
        instruction: &Instruction,
        kind: RelocationKind,
        symbol: SymbolId,
        addend: i64,
    ) {
        let immediate = self.function.code.bytes.len() + 1;
        self.function.code.relocations.push(Relocation {
            offset: immediate as u64,
            kind,
            target: RelocationTarget::Symbol(symbol),
            addend,
        });
        self.step(|bytes| {
            instruction.encode(bytes);
            bytes.splice(immediate..=immediate, PADDED_ZERO);
        });
    }

    /// Appends the head of a function's body, which lists the locals after the parameters.
    pub(super) fn declare_locals(&mut self, param_count: usize) {
        let types = &self.function.frame.locals[param_count..];
        let count_and_type = |run: &[Type]| (run.len() as u32, encoder_type(run[0]));
        let runs: Vec<_> = types.chunk_by(|a, b| a == b).map(count_and_type).collect();
        let head = wasm_encoder::Function::new(runs).into_raw_body();
        self.step(|bytes| bytes.extend(head));
    }

    /// Gives the last step an effect.
    pub(super) fn effect(&mut self, effect: Effect) {
        self.function.effects.push(effect);
        let step = self.function.steps.last_mut();
        step.expect("an effect follows its step").effects.end += 1;
    }

    /// Lets a statement of rearranged code borrow the last instruction to stop at.
    pub(super) fn mark_harmless(&mut self) {
        if self.function.header.is_rearranged {
            self.effect(Effect::Harmless);
        }
    }

    /// Records that the last step takes entries off the operand stack.
    pub(super) fn pop(&mut self, count: usize) {
        let has_vectors = self.function.header.extensions.contains(Extension::Simd128);
        let widest = if has_vectors { Type::V128 } else { Type::I64 };
        for _ in 0..count {
            self.depth -= 1;
            let entry = Place::low(Storage::Operand(self.depth), widest.bits());
            self.effect(Effect::Clobber(entry));
        }
    }

    /// Records that the last step pushes an entry of which nothing is known.
    pub(super) fn push_unknown(&mut self) -> Storage {
        let entry = Storage::Operand(self.depth);
        self.depth += 1;
        let frame = &mut self.function.frame;
        frame.operand_depth = frame.operand_depth.max(self.depth);
        entry
    }

    /// Records that the last step pushes a value.
    pub(super) fn push_value(&mut self, value: ValueId, is_zero_extended: bool) {
        let entry = self.push_unknown();
        let ty = wasm_type(self.function.values.ty(value));
        let place = Place::low(entry, ty.bits());
        self.effect(Effect::Define {
            place,
            value,
            is_zero_extended,
        });
    }

    fn local_place(&self, local: u32) -> Place {
        let ty = self.function.frame.locals[local as usize];
        Place::low(Storage::Local(local), ty.bits())
    }

    pub(super) fn local_get(&mut self, local: u32) {
        self.instruction(&Instruction::LocalGet(local));
        let from = self.local_place(local);
        let storage = self.push_unknown();
        let to = Place { storage, ..from };
        self.effect(Effect::Copy { to, from });
    }

    pub(super) fn local_set(&mut self, local: u32) {
        self.instruction(&Instruction::LocalSet(local));
        self.copy_top_to(local);
        self.pop(1);
    }

    pub(super) fn local_tee(&mut self, local: u32) {
        self.instruction(&Instruction::LocalTee(local));
        self.copy_top_to(local);
    }

    fn copy_top_to(&mut self, local: u32) {
        let to = self.local_place(local);
        let storage = Storage::Operand(self.depth - 1);
        let from = Place { storage, ..to };
        self.effect(Effect::Copy { to, from });
    }
}

fn encoder_type(ty: Type) -> ValType {
    match ty {
        Type::I32 => ValType::I32,
        Type::I64 => ValType::I64,
        Type::F32 => ValType::F32,
        Type::V128 => ValType::V128,
        _ => ValType::F64,
    }
}
