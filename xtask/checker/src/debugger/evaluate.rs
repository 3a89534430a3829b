//! Evaluates DWARF expressions in one frame, by answering the requests of gimli's evaluator.

use gimli::{
    EvaluationResult, LittleEndian, Location, Operation, Piece, Register, UnitOffset, Value,
    ValueType,
};

use super::{Failure, Image, Reader, Subprogram, Variable};
use crate::bits::Bits;
use crate::machine::{Machine, Memory, Registers, WasmValue};
use crate::program::{little_endian, low_bits};

/// The offset that stands for DWARF's generic type.
const GENERIC_TYPE: UnitOffset = UnitOffset(0);

/// One frame, as a debugger sees it.
#[derive(Clone, Copy)]
pub(crate) struct FrameView<'a> {
    pub(crate) machine: &'a dyn Machine,
    pub(crate) image: &'a Image,
    pub(crate) memory: &'a Memory<'a>,
    pub(crate) function: &'a Subprogram,
    pub(crate) registers: &'a Registers,
    /// The registers on entry to the function, which entry values read.
    pub(crate) entry: &'a Registers,
    pub(crate) cfa: u64,
}

/// What a location holds.
struct Contents {
    value: u128,
    /// How many bits the location has.
    width: u32,
}

/// The result of an expression.
#[derive(Default)]
struct Evaluated<'e> {
    pieces: Vec<Piece<Reader<'e>>>,
    /// The Wasm vectors that it has read. gimli's stack has room for only their low halves.
    vectors: Vec<u128>,
}

impl Evaluated<'_> {
    /// An element of a Wasm frame's locals, globals or operands, which a message calls `kind`.
    fn wasm_value(
        &mut self,
        values: &[WasmValue],
        index: u32,
        kind: &str,
    ) -> Result<Value, Failure> {
        let Some(&WasmValue { bits, width }) = values.get(index as usize) else {
            return Err(format!("there is no {kind} {index}").into());
        };
        if width == 32 {
            return Ok(Value::U32(bits as u32));
        }
        self.vectors.extend((width == 128).then_some(bits));
        Ok(Value::U64(bits as u64))
    }

    /// The whole vector whose low half a location has, if it is the value of a piece so wide.
    fn vector(&self, location: Location<Reader>, count: u32) -> Option<u128> {
        let Location::Value {
            value: Value::U64(low),
        } = location
        else {
            return None;
        };
        let mut vectors = self.vectors.iter().copied();
        vectors.find(|&vector| count > u64::BITS && vector as u64 == low)
    }
}

/// Where an implicit pointer points.
pub(crate) struct ImplicitPointer<'a> {
    pub(crate) object: &'a Variable,
    pub(crate) offset: i64,
}

impl<'a> FrameView<'a> {
    /// The implicit pointer that a variable begins with at `pc`, if it does.
    pub(crate) fn implicit_pointer(
        &self,
        variable: &Variable,
        pc: u64,
    ) -> Result<Option<ImplicitPointer<'a>>, Failure> {
        let mut entries = variable.locations.iter();
        let Some(entry) = entries.find(|entry| entry.code.contains(&pc)) else {
            return Ok(None);
        };
        let pieces = self.evaluate(&entry.expression)?.pieces;
        let first = pieces.first().map(|piece| piece.location);
        let Some(Location::ImplicitPointer { value, byte_offset }) = first else {
            return Ok(None);
        };
        let pointee = self.image.pointees.iter().find(|it| it.offset == value);
        let pointee = pointee.ok_or("an implicit pointer leads to no entry")?;
        Ok(Some(ImplicitPointer {
            object: &pointee.contents,
            offset: byte_offset,
        }))
    }

    /// The bits that a debugger shows at `pc` of a variable that has `size` bits.
    pub(crate) fn read(&self, variable: &Variable, pc: u64, size: u32) -> Result<Bits, Failure> {
        self.read_from(variable, pc, size, 0)
    }

    /// The same from bit `start` on, for a variable that may be wider than [`Bits`].
    pub(crate) fn read_from(
        &self,
        variable: &Variable,
        pc: u64,
        size: u32,
        start: u32,
    ) -> Result<Bits, Failure> {
        let mut entries = variable.locations.iter();
        if let Some(entry) = entries.find(|entry| entry.code.contains(&pc)) {
            return self.read_pieces(&entry.expression, size, start);
        }
        let mut bits = Bits::default();
        if let Some(constant) = variable.constant.filter(|_| start == 0) {
            bits.set(low_bits(size), constant);
        }
        Ok(bits)
    }

    /// Assembles a variable from the pieces of its location, which must cover exactly `size` bits.
    fn read_pieces(&self, expression: &[u8], size: u32, start: u32) -> Result<Bits, Failure> {
        let mut bits = Bits::default();
        let mut offset = 0;
        let evaluated = self.evaluate(expression)?;
        for &piece in &evaluated.pieces {
            let count = piece.size_in_bits.map_or(size, |count| count as u32);
            if count == 0 || offset + count > size {
                return Err("a piece lies outside the variable".into());
            }
            let first = offset.max(start);
            let end = (offset + count).min(start + Bits::CAPACITY);
            if let Some(vector) = evaluated.vector(piece.location, count) {
                bits.set(low_bits(count) << offset, vector << offset);
            } else if first < end
                && let Some(value) = self.read_piece(piece, first - offset, end - first)?
            {
                let shift = first - start;
                bits.set(low_bits(end - first) << shift, value << shift);
            }
            offset += count;
        }
        if offset < size {
            return Err("the pieces end before the variable does".into());
        }
        Ok(bits)
    }

    /// A number whose low `count` bits are those of the piece from bit `start` on, or `None` if
    /// the piece has no bits.
    fn read_piece(
        &self,
        piece: Piece<Reader>,
        start: u32,
        count: u32,
    ) -> Result<Option<u128>, Failure> {
        let mut skipped = piece.bit_offset.unwrap_or(0) as u32 + start;
        let mut location = piece.location;
        if let Location::Address { address } = &mut location {
            *address += u64::from(skipped / 8);
            skipped %= 8;
        }
        let end = skipped + count;
        // A piece may be wider than the value on the stack, which a debugger then pads with zeros.
        let is_padded =
            piece.size_in_bits.is_some() && matches!(piece.location, Location::Value { .. });
        let Contents { value, width } = match location {
            Location::Empty | Location::ImplicitPointer { .. } => return Ok(None),
            Location::Register { register } => self.register(self.registers, register)?,
            Location::Address { address } => Contents {
                value: self.load(address, end.div_ceil(8) as usize)?,
                width: end,
            },
            Location::Value { value } => self.contents_of(value)?,
            Location::Bytes { value } => Contents {
                value: little_endian(&value),
                width: 8 * value.len() as u32,
            },
        };
        if width < end && !is_padded {
            return Err(format!("{count} bits are read from a place of {width}").into());
        }
        Ok(Some(value.unbounded_shr(skipped)))
    }

    /// The value of an expression that ends with `DW_OP_stack_value`.
    pub(crate) fn value(&self, expression: &[u8]) -> Result<u128, Failure> {
        match self.single_location(expression)? {
            Some(Location::Value { value }) => Ok(self.contents_of(value)?.value),
            _ => Err("an expression gives a place where a value is due".into()),
        }
    }

    /// The bits of a value on the DWARF stack.
    fn contents_of(&self, value: Value) -> Result<Contents, Failure> {
        let address_mask = low_bits(self.machine.address_bits()) as u64;
        let bits = match value {
            Value::F32(number) => number.to_bits().into(),
            Value::F64(number) => number.to_bits(),
            integer => integer.to_u64(address_mask)?,
        };
        let width = value.value_type().bit_size(address_mask);
        let value = u128::from(bits) & low_bits(width);
        Ok(Contents { value, width })
    }

    fn register(
        &self,
        registers: &Registers,
        Register(number): Register,
    ) -> Result<Contents, Failure> {
        let missing = || format!("there is no register {number}");
        let convention = self.machine.convention().ok_or_else(missing)?;
        Ok(Contents {
            value: registers.get(number).ok_or_else(missing)?,
            width: convention.register_bits(number).ok_or_else(missing)?,
        })
    }

    fn load(&self, address: u64, size: usize) -> Result<u128, Failure> {
        let loaded = self.memory.read(address, size);
        loaded.ok_or_else(|| format!("there is no memory at {address:#x}").into())
    }

    fn base_type(&self, offset: UnitOffset) -> Result<ValueType, Failure> {
        if offset == GENERIC_TYPE {
            return Ok(ValueType::Generic);
        }
        let ty = self.image.base_types.get(&offset);
        Ok(*ty.ok_or("gimli has no such base type")?)
    }

    /// Makes a value of a base type from the low `bits`.
    fn typed(&self, bits: u128, base_type: UnitOffset) -> Result<Value, Failure> {
        match self.base_type(base_type)? {
            ValueType::Generic => Ok(Value::Generic(bits as u64)),
            ty => {
                let bytes = bits.to_le_bytes();
                Ok(Value::parse(ty, Reader::new(&bytes, LittleEndian))?)
            }
        }
    }

    /// Evaluates the function's `DW_AT_frame_base`.
    fn frame_base(&self) -> Result<u64, Failure> {
        let expression = self.function.frame_base.as_ref();
        let expression = expression.ok_or("there is no frame base")?;
        match self.single_location(expression)? {
            Some(Location::Address { address }) => Ok(address),
            Some(Location::Register { register }) => {
                Ok(self.register(self.registers, register)?.value as u64)
            }
            // On Wasm the frame base is the value of a local or global.
            Some(Location::Value {
                value: Value::U32(address),
            }) => Ok(address.into()),
            _ => Err("the frame base is neither an address nor a register".into()),
        }
    }

    /// Evaluates the operand of `DW_OP_entry_value`. Debuggers accept one register there, and
    /// nothing more.
    fn entry_value(&self, mut expression: Reader) -> Result<Value, Failure> {
        let operation = Operation::parse(&mut expression, self.image.encoding)?;
        let is_alone = expression.is_empty();
        let (register, base_type) = match operation {
            Operation::Register { register } if is_alone => (register, GENERIC_TYPE),
            Operation::RegisterOffset {
                register,
                base_type,
                ..
            } if is_alone && base_type != GENERIC_TYPE => (register, base_type),
            _ => return Err("an entry value is not that of a register".into()),
        };
        let contents = self.register(self.entry, register)?;
        self.typed(contents.value, base_type)
    }

    /// Evaluates an expression, and returns its location if it has exactly one piece.
    fn single_location<'e>(
        &self,
        expression: &'e [u8],
    ) -> Result<Option<Location<Reader<'e>>>, Failure> {
        let pieces = self.evaluate(expression)?.pieces;
        match &pieces[..] {
            [piece] => Ok(Some(piece.location)),
            _ => Ok(None),
        }
    }

    /// Runs an expression to its end, and returns the pieces of its location.
    fn evaluate<'e>(&self, expression: &'e [u8]) -> Result<Evaluated<'e>, Failure> {
        use EvaluationResult::*;
        let wasm = &self.registers.wasm;
        let bytes = Reader::new(expression, LittleEndian);
        let mut evaluation = gimli::Evaluation::new(bytes, self.image.encoding);
        let mut result = Evaluated::default();
        let mut request = evaluation.evaluate()?;
        loop {
            request = match request {
                Complete => {
                    result.pieces = evaluation.result();
                    return Ok(result);
                }
                RequiresMemory {
                    address,
                    size,
                    base_type,
                    ..
                } => {
                    let bits = self.load(address, size.into())?;
                    evaluation.resume_with_memory(self.typed(bits, base_type)?)?
                }
                RequiresRegister {
                    register,
                    base_type,
                } => {
                    let bits = self.register(self.registers, register)?.value;
                    evaluation.resume_with_register(self.typed(bits, base_type)?)?
                }
                RequiresWasmLocal { index } => evaluation
                    .resume_with_wasm_value(result.wasm_value(&wasm.locals, index, "local")?)?,
                RequiresWasmGlobal { index } => evaluation
                    .resume_with_wasm_value(result.wasm_value(&wasm.globals, index, "global")?)?,
                RequiresWasmStack { index } => {
                    let value = result.wasm_value(&wasm.operands, index, "operand")?;
                    evaluation.resume_with_wasm_value(value)?
                }
                RequiresFrameBase => evaluation.resume_with_frame_base(self.frame_base()?)?,
                RequiresCallFrameCfa => evaluation.resume_with_call_frame_cfa(self.cfa)?,
                RequiresEntryValue(inner) => {
                    evaluation.resume_with_entry_value(self.entry_value(inner.0)?)?
                }
                RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address)?
                }
                RequiresBaseType(offset) => {
                    evaluation.resume_with_base_type(self.base_type(offset)?)?
                }
                other => return Err(format!("the checker cannot answer {other:?}").into()),
            };
        }
    }
}
