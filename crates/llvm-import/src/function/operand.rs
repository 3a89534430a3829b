//! Local names, and the operands of instructions.

use ir_core::ssa::Space;
use ir_core::{Recipe, Type, ValueId, Values};
use smallvec::smallvec;

use super::{Body, Scalars};
use crate::Result;
use crate::constant::{Constant, Constants};
use crate::syntax::{Cursor, Name, NameMap};
use crate::types::{Shape, Ty, scalar_types};

struct Local {
    scalars: Scalars,
    /// Until then its scalars are placeholders.
    is_defined: bool,
}

pub(super) struct Locals<'a> {
    table: NameMap<'a, Local>,
    /// The names that were used before they were defined, and where.
    early_uses: Vec<(Name<'a>, Cursor<'a>)>,
    next_number: u32,
}

impl<'a> Locals<'a> {
    pub(super) fn new(text_size: usize) -> Self {
        Self {
            table: NameMap::new(text_size + 256),
            early_uses: Vec::new(),
            next_number: 0,
        }
    }

    /// A value or a block that has no name takes the next number.
    pub(super) fn name_or_next(&mut self, name: Option<Name<'a>>) -> Name<'a> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        name
    }

    pub(super) fn define(
        &mut self,
        name: Name<'a>,
        scalars: Scalars,
        values: &mut Values,
        place: &Cursor<'a>,
    ) -> Result<()> {
        if let Some(earlier) = self.table.get(&name) {
            if earlier.is_defined {
                return Err(place.error(format!("`%{name}` is defined twice")));
            }
            if !have_same_types(values, &earlier.scalars, &scalars) {
                return Err(place.error(format!(
                    "`%{name}` was used with another type than it has here"
                )));
            }
            for (&placeholder, &value) in earlier.scalars.iter().zip(&scalars) {
                // Unreachable code may define a value as itself.
                if values.resolve(value) == placeholder {
                    values.set_recipe(placeholder, Recipe::Undefined);
                } else {
                    values.replace(placeholder, value);
                }
            }
        }
        self.table.insert(
            name,
            Local {
                scalars,
                is_defined: true,
            },
        );
        Ok(())
    }

    pub(super) fn defined(&self, name: &Name<'a>) -> Option<&Scalars> {
        self.table
            .get(name)
            .filter(|local| local.is_defined)
            .map(|local| &local.scalars)
    }

    pub(super) fn check_defined(&self) -> Result<()> {
        let missing = self
            .early_uses
            .iter()
            .find(|(name, _)| self.defined(name).is_none());
        missing.map_or(Ok(()), |(name, place)| {
            Err(place.error(format!("`%{name}` is not defined")))
        })
    }
}

pub(super) fn have_same_types(values: &Values, a: &[ValueId], b: &[ValueId]) -> bool {
    a.iter()
        .map(|&value| values.ty(value))
        .eq(b.iter().map(|&value| values.ty(value)))
}

impl Body<'_, '_> {
    /// Reads a value whose type has been read.
    pub(super) fn value(&mut self, ty: &Ty) -> Result<Scalars> {
        if let Shape::Scalar(scalar) = ty.shape {
            return Ok(smallvec![self.scalar(scalar)?]);
        }
        let leaves = ty.leaves(&self.cursor)?;
        if self.cursor.peek() == b'%' {
            return self.local(&scalar_types(&leaves).collect::<Vec<_>>());
        }
        let mut constants = Constants::new();
        self.context
            .constant(&mut self.cursor, ty, &mut constants)?;
        Ok(constants
            .iter()
            .map(|(ty, constant)| self.constant(*ty, constant))
            .collect())
    }

    pub(super) fn scalar(&mut self, ty: Type) -> Result<ValueId> {
        if self.cursor.peek() == b'%' {
            return Ok(self.local(&[ty])?[0]);
        }
        let constant = self.context.scalar(&mut self.cursor, ty, 0)?;
        Ok(self.constant(ty, &constant))
    }

    /// Reads a type and a value.
    pub(super) fn operand(&mut self) -> Result<Scalars> {
        let ty = self.types.parse(&mut self.cursor)?;
        self.value(&ty)
    }

    /// Reads a comma, a type and a value.
    pub(super) fn next_operand(&mut self) -> Result<Scalars> {
        self.cursor.expect(b',')?;
        self.operand()
    }

    /// Reads an integer or a pointer, with its type.
    pub(super) fn integer(&mut self) -> Result<ValueId> {
        let start = self.cursor;
        match self.types.parse(&mut self.cursor)?.shape {
            Shape::Scalar(ty @ Type::Int(_)) => self.scalar(ty),
            _ => Err(start.expected("an integer or a pointer")),
        }
    }

    /// Reads one integer or a vector of them, with its type.
    pub(super) fn integers(&mut self) -> Result<Scalars> {
        let (start, ty) = (self.cursor, self.types.parse(&mut self.cursor)?);
        match ty.shape {
            Shape::Scalar(Type::Int(_)) | Shape::Vector(Type::Int(_), _) => self.value(&ty),
            _ => Err(start.expected("an integer or a pointer")),
        }
    }

    pub(super) fn pointer(&mut self) -> Result<ValueId> {
        let start = self.cursor;
        let value = self.integer()?;
        if self.code.ty(value) == self.address {
            Ok(value)
        } else {
            Err(start.expected("`ptr`"))
        }
    }

    /// Reads a pointer, and says what it points into.
    pub(super) fn pointer_and_space(&mut self) -> Result<(ValueId, Space)> {
        let (start, ty) = (self.cursor, self.types.parse(&mut self.cursor)?);
        if !matches!(ty.shape, Shape::Scalar(scalar) if scalar == self.address) {
            return Err(start.expected("`ptr`"));
        }
        Ok((self.scalar(self.address)?, ty.space))
    }

    fn local(&mut self, types: &[Type]) -> Result<Scalars> {
        let (place, name) = (self.cursor, self.cursor.name(b'%')?);
        let values = &mut self.code.function.values;
        match self.locals.table.get(&name) {
            Some(Local { scalars, .. })
                if scalars
                    .iter()
                    .map(|&value| values.ty(value))
                    .eq(types.iter().copied()) =>
            {
                Ok(Scalars::from_slice(scalars))
            }
            Some(_) => Err(place.error(format!(
                "`%{name}` does not have the type that is written before it"
            ))),
            None => {
                let scalars: Scalars = types.iter().map(|&ty| values.opaque(ty)).collect();
                self.locals.table.insert(
                    name.clone(),
                    Local {
                        scalars: scalars.clone(),
                        is_defined: false,
                    },
                );
                self.locals.early_uses.push((name, place));
                Ok(scalars)
            }
        }
    }

    fn constant(&mut self, ty: Type, constant: &Constant) -> ValueId {
        match constant {
            Constant::Undefined => self.code.function.values.undefined(ty),
            &Constant::Bits(bits) => self.code.bits(ty, bits),
            Constant::Words(words) => self.code.words(ty, words),
            &Constant::Symbol(symbol, offset) => self
                .code
                .function
                .values
                .intern(ty, Recipe::Symbol(symbol, offset)),
            Constant::Cast(from, operand) => {
                let operand = self.constant(*from, operand);
                if from.bits() == ty.bits() {
                    self.reinterpret(operand, ty)
                } else {
                    self.code.resize(operand, ty, false)
                }
            }
            Constant::Moved(from, to, address) => {
                let address = self.constant(ty, address);
                self.cast(address, *from, *to)
            }
            Constant::Computed(op, operands) => {
                let operands: Scalars = operands
                    .iter()
                    .map(|(ty, operand)| self.constant(*ty, operand))
                    .collect();
                self.code.compute(*op, ty, &operands)
            }
            Constant::Binary(op, operands) => {
                let [a, b] = operands
                    .each_ref()
                    .map(|operand| self.constant(ty, operand));
                self.code.binary(*op, a, b)
            }
        }
    }
}
