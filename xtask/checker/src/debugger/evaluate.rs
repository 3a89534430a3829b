//! Evaluates expressions in one frame.

use gimli::{
    EvaluationResult, LittleEndian, Location, Operation, Piece, UnitOffset, Value, ValueType,
};

use super::{Failure, Image, Reader, Subprogram, Variable};
use crate::interpret::Bits;
use crate::machine::{Machine, Memory, Registers};
use crate::program::low_bits;

/// One frame, as a debugger sees it.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) machine: &'a dyn Machine,
    pub(crate) image: &'a Image,
    pub(crate) memory: &'a Memory<'a>,
    pub(crate) function: &'a Subprogram,
    pub(crate) registers: &'a Registers,
    pub(crate) entry: &'a Registers,
    pub(crate) cfa: u64,
}

pub(super) fn little_endian(bytes: &[u8]) -> u128 {
    bytes
        .iter()
        .rfold(0, |value, &byte| value << 8 | u128::from(byte))
}

fn wasm_value(values: &[Value], index: u32, kind: &str) -> Result<Value, Failure> {
    Ok(*values
        .get(index as usize)
        .ok_or_else(|| format!("there is no {kind} {index}"))?)
}

impl View<'_> {
    /// A value's bits, and how many it has.
    fn bits_of(&self, value: Value) -> Result<(u128, u32), Failure> {
        let address_mask = low_bits(self.machine.address_bits()) as u64;
        let bits = match value {
            Value::F32(number) => number.to_bits().into(),
            Value::F64(number) => number.to_bits(),
            integer => integer.to_u64(address_mask)?,
        };
        let count = value.value_type().bit_size(address_mask);
        Ok((u128::from(bits) & low_bits(count), count))
    }

    /// The bits that are shown of a variable of `size` bits.
    pub(crate) fn read(&self, variable: &Variable, pc: u64, size: u32) -> Result<Bits, Failure> {
        let mut bits = Bits::default();
        let Some((_, location)) = variable
            .locations
            .iter()
            .find(|(code, _)| code.contains(&pc))
        else {
            bits.set(
                variable.constant.map_or(0, |_| low_bits(size)),
                variable.constant.unwrap_or(0),
            );
            return Ok(bits);
        };
        let mut offset = 0;
        for Piece {
            size_in_bits,
            bit_offset,
            location,
        } in self.pieces(location)?
        {
            let (count, skipped) = (
                size_in_bits.map_or(size, |count| count as u32),
                bit_offset.unwrap_or(0) as u32,
            );
            if count == 0 || offset + count > size {
                Err("a piece lies outside the variable")?;
            }
            // A piece may be wider than the value on the stack, which a debugger then pads with zeros.
            let is_padded = size_in_bits.is_some() && matches!(location, Location::Value { .. });
            if let Some((value, available)) = self.contents(location, skipped + count)? {
                if available < skipped + count && !is_padded {
                    Err(format!("{count} bits are read from a place of {available}"))?;
                }
                bits.set(low_bits(count) << offset, value >> skipped << offset);
            }
            offset += count;
        }
        if offset < size {
            Err("the pieces end before the variable does")?;
        }
        Ok(bits)
    }

    /// The value of an expression that ends with `DW_OP_stack_value`.
    pub(crate) fn value(&self, expression: &[u8]) -> Result<u128, Failure> {
        match self.pieces(expression)?[..] {
            [
                Piece {
                    location: Location::Value { value },
                    ..
                },
            ] => Ok(self.bits_of(value)?.0),
            _ => Err("an expression gives a place where a value is due")?,
        }
    }

    /// What is at a location, and how many bits that is.
    fn contents(
        &self,
        location: Location<Reader>,
        wanted: u32,
    ) -> Result<Option<(u128, u32)>, Failure> {
        Ok(Some(match location {
            Location::Empty => return Ok(None),
            Location::Register { register } => self.register(self.registers, register.0)?,
            Location::Address { address } => {
                (self.load(address, wanted.div_ceil(8) as usize)?, wanted)
            }
            Location::Value { value } => self.bits_of(value)?,
            Location::Bytes { value } => (little_endian(&value), 8 * value.len() as u32),
            Location::ImplicitPointer { .. } => {
                Err("the checker cannot follow an implicit pointer")?
            }
        }))
    }

    fn register(&self, registers: &Registers, number: u16) -> Result<(u128, u32), Failure> {
        let bits = self
            .machine
            .convention()
            .and_then(|convention| convention.register_bits(number));
        let contents = registers.get(number).zip(bits);
        Ok(contents.ok_or_else(|| format!("there is no register {number}"))?)
    }

    fn load(&self, address: u64, size: usize) -> Result<u128, Failure> {
        Ok(self
            .memory
            .read(address, size)
            .ok_or_else(|| format!("there is no memory at {address:#x}"))?)
    }

    fn base_type(&self, offset: UnitOffset) -> Result<ValueType, Failure> {
        let generic = (offset.0 == 0).then_some(ValueType::Generic);
        Ok(generic
            .or_else(|| self.image.base_types.get(&offset).copied())
            .ok_or("gimli has no such base type")?)
    }

    fn typed(&self, bits: u128, base_type: UnitOffset) -> Result<Value, Failure> {
        Ok(match self.base_type(base_type)? {
            ValueType::Generic => Value::Generic(bits as u64),
            ty => Value::parse(ty, Reader::new(&bits.to_le_bytes(), LittleEndian))?,
        })
    }

    fn frame_base(&self) -> Result<u64, Failure> {
        match self.pieces(
            self.function
                .frame_base
                .as_ref()
                .ok_or("there is no frame base")?,
        )?[..]
        {
            [
                Piece {
                    location: Location::Address { address },
                    ..
                },
            ] => Ok(address),
            [
                Piece {
                    location: Location::Register { register },
                    ..
                },
            ] => Ok(self.register(self.registers, register.0)?.0 as u64),
            [
                Piece {
                    location:
                        Location::Value {
                            value: Value::U32(wasm_address),
                        },
                    ..
                },
            ] => Ok(wasm_address.into()),
            _ => Err("the frame base is neither an address nor a register")?,
        }
    }

    /// Debuggers take the entry value of one register, and of nothing more.
    fn entry_value(&self, mut expression: Reader) -> Result<Value, Failure> {
        let (register, base_type) = match Operation::parse(&mut expression, self.image.encoding)? {
            Operation::Register { register } if expression.is_empty() => (register, UnitOffset(0)),
            Operation::RegisterOffset {
                register,
                base_type,
                ..
            } if expression.is_empty() && base_type.0 != 0 => (register, base_type),
            _ => Err("an entry value is not that of a register")?,
        };
        self.typed(self.register(self.entry, register.0)?.0, base_type)
    }

    fn pieces<'e>(&self, expression: &'e [u8]) -> Result<Vec<Piece<Reader<'e>>>, Failure> {
        use EvaluationResult::*;
        let mut evaluation =
            gimli::Evaluation::new(Reader::new(expression, LittleEndian), self.image.encoding);
        let (mut state, wasm) = (evaluation.evaluate()?, &self.registers.wasm);
        loop {
            state = match state {
                Complete => return Ok(evaluation.result()),
                RequiresMemory {
                    address,
                    size,
                    base_type,
                    ..
                } => evaluation
                    .resume_with_memory(self.typed(self.load(address, size.into())?, base_type)?),
                RequiresRegister {
                    register,
                    base_type,
                } => evaluation.resume_with_register(
                    self.typed(self.register(self.registers, register.0)?.0, base_type)?,
                ),
                RequiresWasmLocal { index } => {
                    evaluation.resume_with_wasm_value(wasm_value(&wasm.locals, index, "local")?)
                }
                RequiresWasmGlobal { index } => {
                    evaluation.resume_with_wasm_value(wasm_value(&wasm.globals, index, "global")?)
                }
                RequiresWasmStack { index } => {
                    evaluation.resume_with_wasm_value(wasm_value(&wasm.operands, index, "operand")?)
                }
                RequiresFrameBase => evaluation.resume_with_frame_base(self.frame_base()?),
                RequiresCallFrameCfa => evaluation.resume_with_call_frame_cfa(self.cfa),
                RequiresEntryValue(inner) => {
                    evaluation.resume_with_entry_value(self.entry_value(inner.0)?)
                }
                RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address)
                }
                RequiresBaseType(offset) => {
                    evaluation.resume_with_base_type(self.base_type(offset)?)
                }
                other => Err(format!("the checker cannot answer {other:?}"))?,
            }?;
        }
    }
}
