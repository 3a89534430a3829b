//! Turns a global variable's initialiser into bytes and relocations.
//!
//! Invariant: scalars arrive in the order of their offsets, and zeros are written only when
//! something follows them. So a variable that is all zeros has no bytes at all.

use ir_core::ssa::Space;
use ir_core::target::Target;
use ir_core::{Data, Distance, Op, Relocation, RelocationKind, RelocationTarget, SymbolId, Type};

use crate::constant::{Constant, Sink};
use crate::symbols::{Variable, skip_comdat_name};
use crate::syntax::{Cursor, attachment};
use crate::types::{Shape, Ty};
use crate::{Context, Result, section_pragmas};

/// The limit on the total size of the variables, apart from those that are wholly zero or
/// undefined.
const MAX_INITIALISED_BYTES: u64 = 1 << 31;

/// A variable whose initialiser has been read.
pub(crate) struct DefinedVariable<'a> {
    pub data: Data,
    /// Stands after the initialiser.
    pub properties: Cursor<'a>,
    /// Stands after the word `comdat`, if the variable has one.
    pub comdat: Option<Cursor<'a>>,
    /// Each stands at the node of a `!dbg`.
    pub descriptions: Vec<Cursor<'a>>,
}

/// A short text can ask for any number of bytes, so this check comes before any are allocated.
pub(crate) fn check_total_size(context: &Context<'_>) -> Result<()> {
    let mut total = 0;
    for variable in &context.symbols.variables {
        let mut cursor = variable.text;
        let ty = context.types.parse(&mut cursor)?;
        if !matches!(cursor.peek_word(), "zeroinitializer" | "undef" | "poison") {
            total += ty.size;
        }
        if total > MAX_INITIALISED_BYTES {
            let what = "more than 2 GiB of initialised data";
            return Err(variable.text.unsupported(what));
        }
    }
    Ok(())
}

pub(crate) fn read<'a>(
    context: &Context<'a>,
    variable: &Variable<'a>,
) -> Result<DefinedVariable<'a>> {
    let mut cursor = variable.text;
    let ty = context.types.parse(&mut cursor)?;
    let data = Data {
        symbol: variable.symbol,
        section: None,
        size: ty.size,
        align: preferred_align(&ty),
        is_writable: !variable.is_constant,
        is_mergeable: variable.is_constant && variable.has_unnamed_address,
        is_zero_filled: false,
        bytes: Vec::new(),
        relocations: Vec::new(),
        distances: Vec::new(),
    };
    let target = &context.target;
    let mut writer = DataWriter { data, target };
    context.parse_constant(&mut cursor, &ty, &mut writer)?;

    let mut defined = DefinedVariable {
        data: writer.data,
        properties: cursor,
        comdat: None,
        descriptions: Vec::new(),
    };
    while cursor.eat(b',') {
        defined.parse_property(&mut cursor)?;
    }
    section_pragmas::apply(context, cursor, &mut defined.data)?;
    while cursor.peek() == b'#' {
        context.groups.parse_attribute(&mut cursor)?;
    }
    cursor.expect_end()?;
    Ok(defined)
}

/// The alignment of a variable that states none. LLVM's optimiser may have relied on all of it.
fn preferred_align(ty: &Ty) -> u32 {
    const OF_LARGE: u32 = 16;
    const OF_STRUCT: u32 = 8;
    match ty.shape {
        _ if ty.size > OF_LARGE.into() => ty.align.max(OF_LARGE),
        Shape::Struct(..) => ty.align.max(OF_STRUCT),
        _ => ty.align,
    }
}

impl<'a> DefinedVariable<'a> {
    /// Reads one of the items that follow the initialiser.
    fn parse_property(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        if cursor.peek() == b'!' {
            let description = attachment::parse(cursor)?;
            self.descriptions.extend(description);
            return Ok(());
        }
        let start = *cursor;
        match cursor.word() {
            "align" => self.data.align = cursor.alignment()?,
            "section" => self.data.section = Some(cursor.text()?),
            "comdat" => self.comdat = Some(skip_comdat_name(cursor)?),
            "no_sanitize_address" | "no_sanitize_hwaddress" | "sanitize_address_dyninit" => {}
            word => return Err(start.unsupported(format_args!("`{word}` on a variable"))),
        }
        Ok(())
    }
}

/// Receives the scalars of an initialiser.
struct DataWriter<'a> {
    data: Data,
    target: &'a Target,
}

impl Sink for DataWriter<'_> {
    fn scalar(&mut self, offset: u64, ty: Type, constant: Constant, at: &Cursor<'_>) -> Result<()> {
        let written = self.write_scalar(offset, ty, &constant);
        written.ok_or_else(|| at.error("no relocation can express this constant"))
    }

    fn vector(
        &mut self,
        offset: u64,
        element: Type,
        lanes: Vec<Constant>,
        at: &Cursor<'_>,
    ) -> Result<()> {
        for (index, lane) in (0..).zip(lanes) {
            let low_bit = index * u64::from(element.bits());
            if element.bits().is_multiple_of(8) {
                self.scalar(offset + low_bit / 8, element, lane, at)?;
            } else if !matches!(lane, Constant::Undefined) {
                let Some(words) = lane.words() else {
                    return Err(at.error("no relocation can express this constant"));
                };
                self.write_packed_lane(8 * offset + low_bit, &words);
            }
        }
        Ok(())
    }

    /// Zeros need not be written, and undefined bytes are left zero.
    fn fill(&mut self, _: &Ty, _: Constant, _: &Cursor<'_>) -> Result<()> {
        Ok(())
    }
}

impl DataWriter<'_> {
    /// Returns `None` if the constant is neither a number nor something a relocation can express.
    fn write_scalar(&mut self, offset: u64, ty: Type, constant: &Constant) -> Option<()> {
        let mut address_kind = RelocationKind::Address;
        let sum = match constant {
            Constant::Words(words) => {
                self.write_words(offset, ty, words);
                return Some(());
            }
            Constant::AddressSpaceCast(_, Space::Generic, address) => {
                if self.target.features.has_address_spaces {
                    address_kind = RelocationKind::GenericAddress;
                }
                SymbolicSum::of(address, ty)?
            }
            _ => SymbolicSum::of(constant, ty)?,
        };
        if sum.added.is_none() && sum.subtracted.is_none() {
            if sum.number != 0 {
                self.write_bytes(offset, ty, sum.number);
            }
            return Some(());
        }
        match self.relocation(offset, ty, &sum, address_kind) {
            Some(relocation) => self.data.relocations.push(relocation),
            None => {
                let distance = self.distance(offset, ty, &sum)?;
                self.data.distances.push(distance);
            }
        }
        self.write_bytes(offset, ty, 0);
        Some(())
    }

    /// The field for a difference of two symbols, which only the object's layout can tell.
    fn distance(&self, offset: u64, ty: Type, sum: &SymbolicSum) -> Option<Distance> {
        let is_field = matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64);
        if !is_field || !self.target.features.has_linker {
            return None;
        }
        Some(Distance {
            offset,
            size: ty.bytes() as u8,
            to: sum.added?,
            from: sum.subtracted?,
            addend: ty.signed(sum.number as u64),
        })
    }

    /// The relocation that puts `sum` at `offset`, if there is one.
    fn relocation(
        &self,
        offset: u64,
        ty: Type,
        sum: &SymbolicSum,
        address_kind: RelocationKind,
    ) -> Option<Relocation> {
        let mut addend = ty.signed(sum.number as u64);
        // Without a linker, data can hold only whole addresses.
        let is_32_bit_field = ty == Type::I32 && self.target.features.has_linker;
        let is_64_bit_field =
            ty == Type::I64 && ty == self.target.address_type() && self.target.features.has_linker;
        let kind = match sum.subtracted {
            None if ty == self.target.address_type() => address_kind,
            None if is_32_bit_field => RelocationKind::Absolute32,
            Some(base) if (is_32_bit_field || is_64_bit_field) && base == self.data.symbol => {
                // The relocation subtracts the field's address, rather than the variable's.
                addend = addend.wrapping_add(offset as i64);
                let stub = RelocationKind::StubRelative32;
                let has_stubs = self.target.container.relocation_number(stub).is_some();
                if is_64_bit_field {
                    RelocationKind::Relative64
                } else if sum.may_add_stub && has_stubs {
                    stub
                } else {
                    RelocationKind::Relative32
                }
            }
            _ => return None,
        };
        Some(Relocation {
            offset,
            kind,
            target: RelocationTarget::Symbol(sum.added?),
            addend,
        })
    }

    /// Writes an integer of more than 128 bits, whose lowest word comes first.
    fn write_words(&mut self, offset: u64, ty: Type, words: &[u64]) {
        for (low_bit, &word) in (0..ty.bits()).step_by(64).zip(words) {
            if word != 0 {
                let word_type = Type::Int((ty.bits() - low_bit).min(64) as u16);
                self.write_bytes(offset + u64::from(low_bit / 8), word_type, word.into());
            }
        }
    }

    /// Sets the bits of a lane that begins at bit `low_bit` of the data, and may share its bytes.
    fn write_packed_lane(&mut self, low_bit: u64, words: &[u64]) {
        let bits = words
            .iter()
            .flat_map(|word| (0..64).map(move |bit| (word >> bit) & 1));
        for (position, _) in (low_bit..).zip(bits).filter(|&(_, bit)| bit == 1) {
            let index = (position / 8) as usize;
            self.data.bytes.resize(index + 1, 0);
            self.data.bytes[index] |= 1 << (position % 8);
        }
    }

    /// Pads the data with zeros up to `offset`, and appends a number in little-endian order.
    fn write_bytes(&mut self, offset: u64, ty: Type, number: u128) {
        let bytes = number.to_le_bytes();
        let length = bytes.len().min(ty.bytes() as usize);
        self.data.bytes.resize(offset as usize, 0);
        self.data.bytes.extend_from_slice(&bytes[..length]);
    }
}

/// `added - subtracted + number`, which is the most that a relocation can express.
#[derive(Default)]
struct SymbolicSum {
    added: Option<SymbolId>,
    /// A stub that jumps to `added` will do in its place.
    may_add_stub: bool,
    subtracted: Option<SymbolId>,
    number: u128,
}

impl SymbolicSum {
    /// Brings a constant into this form, if it can be.
    fn of(constant: &Constant, ty: Type) -> Option<Self> {
        match constant {
            Constant::Undefined => Some(Self::number(0)),
            &Constant::Bits(bits) => Some(Self::number(bits)),
            &Constant::Symbol(symbol, offset) => Some(Self {
                added: Some(symbol),
                number: offset as u128,
                ..Self::default()
            }),
            &Constant::Stub(symbol) => Some(Self {
                added: Some(symbol),
                may_add_stub: true,
                ..Self::default()
            }),
            // Truncation can be left to the end, but an extension cannot.
            Constant::Cast(from, operand) if from.bits() >= ty.bits() => Self::of(operand, *from),
            Constant::Binary(op, operands) if ty.bits() <= u128::BITS => {
                let left = Self::of(&operands[0], ty)?;
                let right = Self::of(&operands[1], ty)?;
                match op {
                    Op::Add => left.plus(right),
                    Op::Sub => left.plus(right.negated()),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn number(number: u128) -> Self {
        Self {
            number,
            ..Self::default()
        }
    }

    fn negated(self) -> Self {
        Self {
            added: self.subtracted,
            may_add_stub: false,
            subtracted: self.added,
            number: self.number.wrapping_neg(),
        }
    }

    /// Returns `None` if the sum would add, or subtract, two symbols.
    fn plus(self, other: Self) -> Option<Self> {
        let adds_two = self.added.is_some() && other.added.is_some();
        let subtracts_two = self.subtracted.is_some() && other.subtracted.is_some();
        if adds_two || subtracts_two {
            return None;
        }
        let sum = Self {
            added: self.added.or(other.added),
            may_add_stub: self.may_add_stub || other.may_add_stub,
            subtracted: self.subtracted.or(other.subtracted),
            number: self.number.wrapping_add(other.number),
        };
        if sum.added == sum.subtracted {
            return Some(Self::number(sum.number));
        }
        Some(sum)
    }
}
