//! Appends instructions to finished code, and records what each does to the operand stack and the locals.

use ir_core::finished::{Effect, Function, Step};
use ir_core::source::PositionId;
use ir_core::{
    Place, Relocation, RelocationKind, RelocationTarget, Storage, SymbolId, Type, ValueId,
};
use wasm_encoder::{Encode, Instruction, ValType};

/// An index or address for the linker to fill in, as a LEB128 number that is padded to its full five bytes.
const BLANK: [u8; 5] = [0x80, 0x80, 0x80, 0x80, 0];

pub(super) struct Assembler {
    pub(super) function: Function,
    /// Given to each step added.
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
    pub(super) fn step(&mut self, encode: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        let Function {
            code,
            steps,
            effects,
            ..
        } = &mut self.function;
        let (start, effect_count) = (code.bytes.len() as u32, effects.len() as u32);
        encode(&mut code.bytes);
        let code = start..code.bytes.len() as u32;
        steps.push(Step {
            position: self.position.filter(|_| !code.is_empty()),
            code,
            effects: effect_count..effect_count,
        });
        self
    }

    pub(super) fn instruction(&mut self, instruction: &Instruction) -> &mut Self {
        self.step(|bytes| instruction.encode(bytes))
    }

    /// An instruction whose first immediate is relocated. It is given with zero for that.
    pub(super) fn relocated(
        &mut self,
        instruction: &Instruction,
        kind: RelocationKind,
        symbol: SymbolId,
        addend: i64,
    ) -> &mut Self {
        let offset = self.function.code.bytes.len() + 1;
        let target = RelocationTarget::Symbol(symbol);
        self.function.code.relocations.push(Relocation {
            offset: offset as u64,
            kind,
            target,
            addend,
        });
        self.step(|bytes| {
            instruction.encode(bytes);
            bytes.splice(offset..=offset, BLANK);
        })
    }

    /// The head of a function's body, which lists the locals after the parameters.
    pub(super) fn declare_locals(&mut self, param_count: usize) {
        let runs = self.function.frame.locals[param_count..].chunk_by(|a, b| a == b);
        let runs: Vec<_> = runs
            .map(|run| (run.len() as u32, value_type(run[0])))
            .collect();
        self.step(|bytes| bytes.extend(wasm_encoder::Function::new(runs).into_raw_body()));
    }

    pub(super) fn effect(&mut self, effect: Effect) -> &mut Self {
        self.function.effects.push(effect);
        self.function
            .steps
            .last_mut()
            .expect("an effect follows its step")
            .effects
            .end += 1;
        self
    }

    pub(super) fn pop(&mut self, count: usize) -> &mut Self {
        for _ in 0..count {
            self.depth -= 1;
            self.effect(Effect::Clobber(Place::low(
                Storage::Operand(self.depth),
                Storage::OPERAND_BITS,
            )));
        }
        self
    }

    /// Adds an entry of which nothing is known.
    pub(super) fn push(&mut self) -> Storage {
        self.depth += 1;
        self.function.frame.operand_depth = self.function.frame.operand_depth.max(self.depth);
        Storage::Operand(self.depth - 1)
    }

    pub(super) fn push_value(&mut self, value: ValueId, is_zero_extended: bool) {
        let place = Place::low(
            self.push(),
            super::holder(self.function.values.ty(value)).bits(),
        );
        self.effect(Effect::Define {
            place,
            value,
            is_zero_extended,
        });
    }

    fn local(&self, local: u32) -> Place {
        Place::low(
            Storage::Local(local),
            self.function.frame.locals[local as usize].bits(),
        )
    }

    pub(super) fn get(&mut self, local: u32) {
        let from = self.local(local);
        let to = Place {
            storage: self.push(),
            ..from
        };
        self.instruction(&Instruction::LocalGet(local))
            .effect(Effect::Copy { to, from });
    }

    /// Writes the top entry to a local.
    pub(super) fn set(&mut self, local: u32, keeps_entry: bool) {
        let to = self.local(local);
        let from = Place {
            storage: Storage::Operand(self.depth - 1),
            ..to
        };
        let instruction = if keeps_entry {
            Instruction::LocalTee(local)
        } else {
            Instruction::LocalSet(local)
        };
        self.instruction(&instruction)
            .effect(Effect::Copy { to, from })
            .pop(usize::from(!keeps_entry));
    }
}

fn value_type(ty: Type) -> ValType {
    match ty {
        Type::I32 => ValType::I32,
        Type::I64 => ValType::I64,
        Type::F32 => ValType::F32,
        _ => ValType::F64,
    }
}
