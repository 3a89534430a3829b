//! Writes out a statement whose registers have been chosen: its text, and an instruction that takes
//! and gives only the values that are in registers.
//!
//! Invariant: the text of a statement leaves the assembler in the default dialect.

use ir_core::assembly::{Allocation, Statement};
use ir_core::ssa::{Builder, Opcode};
use ir_core::target::{Reg, RegSet};
use ir_core::{Error, Type, ValueId};

use super::{Operands, Pending};
use crate::inline_assembly::syntax::Operand;
use crate::inline_assembly::template;

impl Operands<'_> {
    /// The statement's own text, within the code that moves its operands and reads the flags.
    pub(super) fn text(&self, statement: &Statement, registers: &[Reg]) -> Result<String, Error> {
        let syntax = self.syntax;
        let stack_pointer = self.module.target.stack_pointer;
        let named = |index: usize| self.carriers[index].stands_for.unwrap_or(registers[index]);
        let operands = self.pending.iter().map(|pending| match *pending {
            Pending::Known(ref operand) => Some(operand.clone()),
            Pending::Register(index, bits) => Some(Operand::Register(named(index), bits)),
            Pending::Memory(index, offset) => Some(Operand::Memory(Some(named(index)), offset)),
            Pending::Unnamed => None,
        });
        let operands: Vec<Option<Operand>> = operands.collect();
        let piece = self.module.assembly.pieces.next_key();

        let mut lines = Vec::new();
        for (carrier, &register) in self.carriers.iter().zip(registers) {
            // A variable that is declared to be the stack pointer already has its value.
            if let Some(own) = carrier.stands_for.filter(|&own| own != stack_pointer)
                && carrier.input.is_some()
            {
                lines.push(syntax.copy(own, register));
            }
        }
        if statement.instruction_count() > 0 {
            if statement.is_intel {
                lines.push(syntax.dialect(true).into());
            }
            lines.push(template::expand(statement, &operands, piece, syntax)?);
            lines.push(syntax.dialect(false).into());
        }
        for (carrier, &register) in self.carriers.iter().zip(registers) {
            if let Some(condition) = &carrier.condition {
                lines.push(syntax.set_if(condition, register));
            } else if let Some(own) = carrier.stands_for.filter(|_| carrier.output.is_some()) {
                lines.push(syntax.copy(register, own));
            }
        }
        Ok(lines.join("\n"))
    }

    /// Appends the statement, with the conversions of its values to and from their registers.
    pub(super) fn emit(&self, builder: &mut Builder, statement: &Statement, registers: &[Reg]) {
        let stack_pointer = RegSet::of(self.module.target.stack_pointer);
        let link_register: RegSet = self.syntax.link_register().into_iter().collect();
        let stood_for: RegSet = self
            .carriers
            .iter()
            .filter_map(|it| it.stands_for)
            .collect();
        let clobbers = self.clobbers | stood_for;
        let mut allocation = Allocation {
            piece: self.module.assembly.pieces.next_key(),
            results: Vec::new(),
            args: Vec::new(),
            clobbers: clobbers - stack_pointer,
            may_call: statement.aligns_stack
                || !(clobbers & (stack_pointer | link_register)).is_empty(),
        };
        let mut args = Vec::new();
        let mut results = Vec::new();
        let mut converted = Vec::new();
        for (carrier, &register) in self.carriers.iter().zip(registers) {
            if let Some(input) = carrier.input {
                let ty = self.type_in(register, builder.ty(input));
                args.push(convert(builder, input, ty));
                allocation.args.push(register);
            }
            if let Some(output) = carrier.output {
                let ty = self.type_in(register, builder.ty(output));
                let mut result = output;
                if ty != builder.ty(output) {
                    result = builder.function.values.opaque(ty);
                    converted.push((output, result));
                }
                results.push(result);
                allocation.results.push(register);
                allocation.clobbers = allocation.clobbers - RegSet::of(register);
            }
        }

        let allocated = Statement {
            allocation: Some(allocation),
            ..Statement::default()
        };
        builder.push(Opcode::Assembly(Box::new(allocated)), &results, &args);
        for (output, result) in converted {
            let value = convert(builder, result, builder.ty(output));
            builder.function.values.replace(output, value);
        }
        for &output in &self.ignored {
            let values = &mut builder.function.values;
            let undefined = values.undefined(values.ty(output));
            values.replace(output, undefined);
        }
    }

    /// The type under which a register holds a value, which may be of the other class.
    fn type_in(&self, register: Reg, ty: Type) -> Type {
        if self.is_float(register) == ty.is_float() {
            ty
        } else if ty.is_float() {
            ty.as_int()
        } else if ty.bits() <= 32 {
            Type::F32
        } else {
            Type::F64
        }
    }
}

/// The low bits of a value as another type, with zeros above them if that is wider.
fn convert(builder: &mut Builder, value: ValueId, ty: Type) -> ValueId {
    if builder.ty(value) == ty {
        return value;
    }
    let bits = builder.reinterpret_as_int(value);
    let resized = builder.resize(bits, ty.as_int(), false);
    builder.reinterpret(resized, ty)
}
