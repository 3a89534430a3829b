//! Moves values to and from memory.
//!
//! Every variable gets a stack slot, and so does every struct, enum, array, slice and closure that
//! an expression makes. That is the simplest code for a front end to build, and
//! `Options::optimise` turns it into register code without losing the variables.

use dwarfsmith::{self as ssa, Op, Value};

use crate::Result;
use crate::functions::Body;
use crate::layout::Field;
use crate::tokens::Token;
use crate::types::Type;

/// The type of an integer or an address.
pub(crate) const WORD: ssa::Type = ssa::Type::I64;

/// Memory that holds a value, such as a variable or one of its fields.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) ty: Type,
    pub(crate) address: Value,
}

/// The result of an expression.
pub(crate) struct Operand {
    pub(crate) ty: Type,
    /// A scalar itself, or else the address of a copy that nothing else refers to.
    pub(crate) value: Value,
}

/// How a register holds this type, or `None` if it is no scalar.
pub(crate) fn scalar_type(ty: &Type) -> Option<ssa::Type> {
    match ty {
        Type::Int | Type::Reference(_) => Some(WORD),
        Type::Bool => Some(ssa::Type::BOOL),
        Type::Slice(_) | Type::Array(..) | Type::Named(_) | Type::Closure(_) => None,
    }
}

impl Body<'_> {
    pub(crate) fn word(&mut self, number: u64) -> Value {
        self.code.constant(WORD, number.into())
    }

    pub(crate) fn offset(&mut self, address: Value, bytes: u64) -> Value {
        let bytes = self.word(bytes);
        self.code.compute(Op::Add, &[address, bytes])
    }

    pub(crate) fn field_at(&mut self, owner: Value, field: &Field) -> Place {
        let ty = field.ty.clone();
        let address = self.offset(owner, field.offset);
        Place { ty, address }
    }

    /// Reserves memory for a value, and returns its address.
    pub(crate) fn slot(&mut self, ty: &Type) -> Result<Value> {
        let layout = self.compiler.layouts.of(ty)?;
        Ok(self.code.stack_slot(layout.size, layout.align))
    }

    pub(crate) fn read(&mut self, Place { ty, address }: Place) -> Result<Operand> {
        if let Some(scalar) = scalar_type(&ty) {
            let value = self.code.load(scalar, address);
            return Ok(Operand { ty, value });
        }
        let value = self.slot(&ty)?;
        self.copy(&ty, value, address)?;
        Ok(Operand { ty, value })
    }

    pub(crate) fn write(&mut self, operand: &Operand, address: Value) -> Result {
        if scalar_type(&operand.ty).is_none() {
            return self.copy(&operand.ty, address, operand.value);
        }
        self.code.store(operand.value, address);
        Ok(())
    }

    fn copy(&mut self, ty: &Type, to: Value, from: Value) -> Result {
        let size = self.compiler.layouts.of(ty)?.size;
        let size = self.word(size);
        self.code.copy_memory(to, from, size);
        Ok(())
    }

    /// Gives an operand memory of its own, unless it has that already.
    pub(crate) fn spill(&mut self, Operand { ty, value }: Operand) -> Result<Place> {
        if scalar_type(&ty).is_none() {
            return Ok(Place { ty, address: value });
        }
        let address = self.slot(&ty)?;
        self.code.store(value, address);
        Ok(Place { ty, address })
    }

    /// Makes a value of a type that has these fields, from one operand for each.
    pub(crate) fn assemble(
        &mut self,
        ty: Type,
        fields: &[Field],
        operands: &[Operand],
        at: Token,
    ) -> Result<Operand> {
        expect_types(fields.iter().map(|field| &field.ty), operands, at)?;
        let value = self.slot(&ty)?;
        for (field, operand) in fields.iter().zip(operands) {
            let address = self.offset(value, field.offset);
            self.write(operand, address)?;
        }
        Ok(Operand { ty, value })
    }
}

/// Reports a mistake at a token, unless there is one operand of each wanted type.
pub(crate) fn expect_types<'a>(
    wanted: impl ExactSizeIterator<Item = &'a Type>,
    operands: &[Operand],
    at: Token,
) -> Result {
    let count = wanted.len();
    if count != operands.len() {
        let message = format!("expected {count} value(s), found {}", operands.len());
        return at.error(message);
    }
    let mut pairs = operands.iter().zip(wanted);
    pairs.try_for_each(|(operand, wanted)| operand.ty.expect(wanted, at))
}
