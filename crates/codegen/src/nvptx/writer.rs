//! Writes lines of PTX as steps of finished code. The sibling modules add a method for each kind of
//! instruction.
//!
//! Invariant: each step is one line of text, or no text at all. Offsets in the code count lines.

use std::fmt::Display;
use std::io::Write;

use ir_core::finished::{self, Chunk, Effect, Step};
use ir_core::source::PositionId;
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{
    Error, Relocation, RelocationKind, RelocationTarget, SymbolId, Type, ValueId, Values, ssa,
};
use rustc_hash::FxHashSet;

use super::layout::Layout;
use super::registers::{Registers, new_predicate, new_register, place};
use crate::context::Context;

/// Writes one line, formatted as by `format!`.
macro_rules! emit {
    ($writer:expr, $($text:tt)+) => {{
        let line = format!($($text)+);
        $writer.line(&line)
    }};
}
pub(super) use emit;

pub(super) fn unsupported(what: impl Display) -> Error {
    Error::new(format!("{what} is not supported in PTX"))
}

/// Makes the last `?` in some text stand for a name, which the container fills in.
pub(super) fn relocate_name(text: &mut Chunk, target: RelocationTarget) {
    let offset = text.bytes.iter().rposition(|&byte| byte == b'?');
    let offset = offset.expect("the line has room for a name");
    text.relocations.push(Relocation {
        offset: offset as u64,
        kind: RelocationKind::Name,
        target,
        addend: 0,
    });
}

pub(super) struct Writer<'a> {
    pub(super) function: &'a ssa::Function,
    pub(super) values: &'a Values,
    pub(super) context: Context<'a>,
    pub(super) layout: &'a Layout,
    pub(super) registers: Registers,
    pub(super) output: finished::Function,
    /// The position that each new line gets.
    pub(super) position: Option<PositionId>,
    /// The functions whose signatures are in the output's pool.
    pub(super) declared: FxHashSet<SymbolId>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        function: &'a ssa::Function,
        context: Context<'a>,
        layout: &'a Layout,
        registers: Registers,
        output: finished::Function,
    ) -> Self {
        Self {
            function,
            values: &function.values,
            context,
            layout,
            registers,
            output,
            position: None,
            declared: FxHashSet::default(),
        }
    }

    pub(super) fn ty(&self, value: ValueId) -> Type {
        self.values.ty(value)
    }

    /// Adds a register with room for a value of this type.
    pub(super) fn temporary(&mut self, ty: Type) -> VirtualRegister {
        new_register(&mut self.output.frame, ty)
    }

    pub(super) fn temporary_predicate(&mut self) -> VirtualRegister {
        new_predicate(&mut self.output.frame)
    }

    /// A label for use within the next line. It is unique because it has that line's number.
    pub(super) fn line_label(&self) -> String {
        format!("$T{}", self.output.size())
    }

    /// The register of a result or a parameter.
    pub(super) fn register(&self, value: ValueId) -> VirtualRegister {
        let register = self.registers.number(value);
        register.expect("each value that code uses as a number has a register")
    }

    pub(super) fn line(&mut self, text: &str) {
        writeln!(self.output.code.bytes, "\t{text}").expect("writing to memory does not fail");
        self.add_step(1, self.position);
    }

    fn add_step(&mut self, line_count: u32, position: Option<PositionId>) {
        let start = self.output.size();
        let first_effect = self.output.effects.len() as u32;
        self.output.steps.push(Step {
            code: start..start + line_count,
            position,
            effects: first_effect..first_effect,
        });
    }

    /// Gives the last step an effect.
    pub(super) fn effect(&mut self, effect: Effect) {
        self.output.effects.push(effect);
        let step = self.output.steps.last_mut();
        step.expect("an effect follows its step").effects.end += 1;
    }

    /// Adds a step with an effect and no instruction.
    pub(super) fn empty_step(&mut self, effect: Effect) {
        self.add_step(0, None);
        self.effect(effect);
    }

    /// Records that the last step has computed a result or received a parameter.
    pub(super) fn define(&mut self, value: ValueId) {
        let Some(register) = self.registers.tracked(value) else {
            return;
        };
        // A register that a value shares with its operand goes on holding the operand.
        let mut operands = self.values.operands(value).iter();
        let is_shared = operands.any(|&operand| self.registers.number(operand) == Some(register));
        if !is_shared {
            self.define_in(register, value);
        }
    }

    /// Records that the last step has put a value in a register.
    pub(super) fn define_in(&mut self, register: VirtualRegister, value: ValueId) {
        self.effect(Effect::Define {
            place: place(register),
            value,
            is_zero_extended: false,
        });
    }
}
