//! Reads the operands of instructions, each of which is a local name or a constant.

use ir_core::ssa::Space;
use ir_core::{Recipe, Type, ValueId};
use smallvec::smallvec;

use super::Body;
use crate::Result;
use crate::constant::{Constant, Constants};
use crate::types::{Scalars, Shape, Ty, part_types};

impl Body<'_, '_> {
    pub(super) fn parse_type(&mut self) -> Result<Ty> {
        self.types.parse(&mut self.cursor)
    }

    /// Reads a value whose type has already been read, and returns its scalars.
    pub(super) fn value(&mut self, ty: &Ty) -> Result<Scalars> {
        let read = self.parts_or_scalars(ty)?;
        Ok(self.scalars_of(read))
    }

    /// Takes the vectors among `parts` apart.
    pub(super) fn scalars_of(&mut self, parts: Scalars) -> Scalars {
        if !parts.iter().any(|&part| self.code.ty(part).is_vector()) {
            return parts;
        }
        let mut scalars = Scalars::new();
        for part in parts {
            self.code.extract_lanes(part, &mut scalars);
        }
        scalars
    }

    /// The parts of a value of type `ty`, given its scalars. Parts stay as they are.
    pub(super) fn parts_of(&mut self, ty: &Ty, scalars: Scalars) -> Result<Scalars> {
        if scalars.len() < 2 || scalars.len() != ty.scalar_count as usize {
            return Ok(scalars);
        }
        let mut parts = Scalars::new();
        let mut remaining = &scalars[..];
        for leaf in ty.leaves(&self.start)? {
            let (lanes, rest) = remaining.split_at(leaf.lanes as usize);
            parts.extend(self.parts_of_lanes(lanes));
            remaining = rest;
        }
        Ok(parts)
    }

    /// The parts of the one vector or scalar that has these lanes.
    pub(super) fn parts_of_lanes(&mut self, lanes: &[ValueId]) -> Scalars {
        match self.code.vector(lanes) {
            Some(vector) => smallvec![vector],
            None => Scalars::from_slice(lanes),
        }
    }

    /// Reads a value whose type has already been read, and returns its parts.
    pub(super) fn parts(&mut self, ty: &Ty) -> Result<Scalars> {
        let read = self.parts_or_scalars(ty)?;
        self.parts_of(ty, read)
    }

    /// Reads the parts of a local name, or the scalars of a constant.
    fn parts_or_scalars(&mut self, ty: &Ty) -> Result<Scalars> {
        if let Shape::Scalar(scalar_type) = ty.shape {
            let scalar = self.scalar(scalar_type)?;
            return Ok(smallvec![scalar]);
        }
        let leaves = ty.leaves(&self.cursor)?;
        self.operand_count += ty.scalar_count as usize;
        self.check_size()?;
        if self.cursor.peek() == b'%' {
            let types: Vec<Type> = part_types(&leaves).collect();
            return self.local(&types);
        }
        let mut constants = Constants::new();
        let context = self.context;
        context.parse_constant(&mut self.cursor, ty, &mut constants)?;
        Ok(self.materialise_all(&constants))
    }

    /// Reads a scalar whose type has already been read.
    pub(super) fn scalar(&mut self, ty: Type) -> Result<ValueId> {
        if self.cursor.peek() == b'%' {
            let at = self.cursor;
            let name = self.cursor.name(b'%')?;
            let values = &mut self.code.function.values;
            return self.locals.use_scalar(name, ty, values, at);
        }
        let constant = self.context.parse_scalar(&mut self.cursor, ty)?;
        Ok(self.materialise(ty, &constant))
    }

    /// Reads a type and a value.
    pub(super) fn operand(&mut self) -> Result<Scalars> {
        let ty = self.parse_type()?;
        self.value(&ty)
    }

    /// Reads a type and a value, and returns its parts.
    pub(super) fn operand_parts(&mut self) -> Result<Scalars> {
        let ty = self.parse_type()?;
        self.parts(&ty)
    }

    /// Reads a comma, a type and a value, and returns its parts.
    pub(super) fn next_operand_parts(&mut self) -> Result<Scalars> {
        self.cursor.expect(b',')?;
        self.operand_parts()
    }

    /// Reads a comma, a type and a value.
    pub(super) fn next_operand(&mut self) -> Result<Scalars> {
        self.cursor.expect(b',')?;
        self.operand()
    }

    /// Reads an integer or a pointer, with its type.
    pub(super) fn integer(&mut self) -> Result<ValueId> {
        let start = self.cursor;
        match self.parse_type()?.shape {
            Shape::Scalar(ty @ Type::Int(_)) => self.scalar(ty),
            _ => Err(start.expected("an integer or a pointer")),
        }
    }

    /// Reads an integer, a pointer or a vector of either, with its type.
    pub(super) fn integer_lanes(&mut self) -> Result<Scalars> {
        let start = self.cursor;
        let ty = self.parse_type()?;
        match ty.shape {
            Shape::Scalar(Type::Int(_)) | Shape::Vector(Type::Int(_), _) => self.value(&ty),
            _ => Err(start.expected("an integer or a pointer")),
        }
    }

    /// Reads a pointer, with its type.
    pub(super) fn pointer(&mut self) -> Result<ValueId> {
        let start = self.cursor;
        let value = self.integer()?;
        if self.code.ty(value) != self.address_type {
            return Err(start.expected("`ptr`"));
        }
        Ok(value)
    }

    /// Reads a pointer with its type, and also returns the address space that it points into.
    pub(super) fn pointer_and_space(&mut self) -> Result<(ValueId, Space)> {
        let start = self.cursor;
        let ty = self.parse_type()?;
        if !ty.is_scalar(self.address_type) {
            return Err(start.expected("`ptr`"));
        }
        let address = self.scalar(self.address_type)?;
        Ok((address, ty.space))
    }

    /// Reads a `%name` whose scalars must have these types.
    fn local(&mut self, types: &[Type]) -> Result<Scalars> {
        let at = self.cursor;
        let name = self.cursor.name(b'%')?;
        let values = &mut self.code.function.values;
        self.locals.use_name(name, types, values, at)
    }

    fn materialise_all(&mut self, constants: &[(Type, Constant)]) -> Scalars {
        let mut scalars = Scalars::new();
        for (ty, constant) in constants {
            scalars.push(self.materialise(*ty, constant));
        }
        scalars
    }

    /// Turns a constant into a value. A constant expression may add code to the current block.
    fn materialise(&mut self, ty: Type, constant: &Constant) -> ValueId {
        match constant {
            Constant::Undefined => self.values_mut().undefined(ty),
            &Constant::Bits(bits) => self.code.bits(ty, bits),
            Constant::Words(words) => self.code.words(ty, words),
            &Constant::Symbol(symbol, offset) => {
                self.values_mut().intern(ty, Recipe::Symbol(symbol, offset))
            }
            &Constant::Stub(symbol) => self.values_mut().intern(ty, Recipe::Symbol(symbol, 0)),
            Constant::Cast(from, operand) => {
                let operand = self.materialise(*from, operand);
                if from.bits() == ty.bits() {
                    self.code.reinterpret(operand, ty)
                } else {
                    self.code.resize(operand, ty, false)
                }
            }
            Constant::AddressSpaceCast(from, to, address) => {
                let address = self.materialise(ty, address);
                self.convert_address(address, *from, *to)
            }
            Constant::Computed(op, operands) => {
                let operands = self.materialise_all(operands);
                self.code.compute(*op, ty, &operands)
            }
            Constant::Binary(op, operands) => {
                let left = self.materialise(ty, &operands[0]);
                let right = self.materialise(ty, &operands[1]);
                self.code.binary(*op, left, right)
            }
        }
    }
}
