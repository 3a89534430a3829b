//! Reads constants, for data and for code. An aggregate arrives at a [`Sink`] one scalar at a time.

use ir_core::ssa::Space;
use ir_core::{Op, SymbolId, Type};
use smallvec::SmallVec;

use crate::syntax::Cursor;
use crate::types::{MAX_NESTING, Shape, Ty, scalar_types};
use crate::{Context, Result};

/// A scalar, whose type is known beside it.
#[derive(Clone)]
pub(crate) enum Constant {
    Undefined,
    /// Bits past the type's width are zero.
    Bits(u128),
    /// The same for a type of more than 128 bits, with the lowest word first.
    Words(Vec<u64>),
    Symbol(SymbolId, i64),
    /// One of the given type, truncated, zero-extended or reinterpreted.
    Cast(Type, Box<Constant>),
    Binary(Op, Box<[Constant; 2]>),
    /// An operation that only code can do. Before LLVM 19, a constant could hold nearly any.
    Computed(Op, Vec<(Type, Constant)>),
    /// An address in the first space, as one in the second.
    Moved(Space, Space, Box<Constant>),
}

impl Constant {
    /// The words of a number, the lowest first.
    pub(crate) fn words(&self) -> Option<SmallVec<[u64; 2]>> {
        match self {
            &Self::Bits(bits) => Some([bits as u64, (bits >> 64) as u64].into()),
            Self::Words(words) => Some(words[..].into()),
            _ => None,
        }
    }
}

pub(crate) trait Sink {
    fn scalar(
        &mut self,
        offset: u64,
        ty: Type,
        constant: Constant,
        place: &Cursor<'_>,
    ) -> Result<()>;

    /// Gives every scalar of `ty` the value of `filler`, which is zero or undefined.
    fn fill(&mut self, ty: &Ty, filler: Constant, place: &Cursor<'_>) -> Result<()>;
}

pub(crate) type Constants = SmallVec<[(Type, Constant); 1]>;

impl Sink for Constants {
    fn scalar(&mut self, _: u64, ty: Type, constant: Constant, _: &Cursor<'_>) -> Result<()> {
        self.push((ty, constant));
        Ok(())
    }

    fn fill(&mut self, ty: &Ty, filler: Constant, place: &Cursor<'_>) -> Result<()> {
        self.extend(scalar_types(&ty.leaves(place)?).map(|ty| (ty, filler.clone())));
        Ok(())
    }
}

/// The flags that allow more optimisation of an operation, and change nothing else.
pub(crate) fn skip_flags(cursor: &mut Cursor<'_>) -> Result<()> {
    cursor.skip_words(|word| {
        matches!(
            word,
            "inbounds" | "nuw" | "nsw" | "nusw" | "exact" | "disjoint" | "nneg" | "samesign"
        ) || matches!(
            word,
            "fast" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc"
        )
    });
    if cursor.eat_word("inrange") {
        cursor.skip_group(b'(')
    } else {
        Ok(())
    }
}

/// Follows the indices of a `getelementptr` through a type.
pub(crate) struct Indexer {
    ty: Ty,
    has_begun: bool,
}

impl Indexer {
    pub(crate) fn new(ty: Ty) -> Self {
        Self {
            ty,
            has_begun: false,
        }
    }

    /// Takes the next index. Gives the offset that a known one adds, or what an unknown one is multiplied by.
    pub(crate) fn step(&mut self, index: Option<i64>, place: &Cursor<'_>) -> Result<i64> {
        let factor = index.unwrap_or(1) as u64;
        if !std::mem::replace(&mut self.has_begun, true) {
            return Ok(self.ty.size.wrapping_mul(factor) as i64);
        }
        let member = self
            .ty
            .member(factor)
            .filter(|_| index.is_some() || !matches!(self.ty.shape, Shape::Struct(_)));
        let (offset, _, ty) =
            member.ok_or_else(|| place.error("this index does not name a member"))?;
        self.ty = ty;
        Ok(offset as i64)
    }
}

impl<'a> Context<'a> {
    pub(crate) fn constant(
        &self,
        cursor: &mut Cursor<'a>,
        ty: &Ty,
        sink: &mut impl Sink,
    ) -> Result<()> {
        self.constant_at(cursor, ty, 0, sink)
    }

    fn constant_at(
        &self,
        cursor: &mut Cursor<'a>,
        ty: &Ty,
        offset: u64,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let start = *cursor;
        if let Shape::Scalar(scalar) = ty.shape {
            return sink.scalar(offset, scalar, self.scalar(cursor, scalar, 0)?, &start);
        }
        match (cursor.word(), &ty.shape) {
            ("zeroinitializer", _) => sink.fill(ty, Constant::Bits(0), &start),
            ("undef" | "poison", _) => sink.fill(ty, Constant::Undefined, &start),
            (_, Shape::Unsupported(_)) => ty.leaves(&start).map(drop),
            ("c", Shape::Array(element, count))
                if matches!(element.shape, Shape::Scalar(Type::I8)) =>
            {
                let bytes = cursor.bytes()?;
                if bytes.len() as u64 != *count {
                    return Err(start.error(format!(
                        "this string has {} bytes, and its type {count}",
                        bytes.len()
                    )));
                }
                let mut bytes = (offset..).zip(bytes);
                bytes.try_for_each(|(at, byte)| {
                    sink.scalar(at, Type::I8, Constant::Bits(byte.into()), &start)
                })
            }
            ("splat", &Shape::Vector(element, lanes)) => {
                ty.leaves(&start)?;
                cursor.expect(b'(')?;
                let lane = self.operand_of(cursor, element, 0)?;
                let mut offsets =
                    (0..lanes).map(|index| offset + u64::from(index * element.bytes()));
                offsets.try_for_each(|at| sink.scalar(at, element, lane.clone(), &start))?;
                cursor.expect(b')')
            }
            ("", Shape::Array(..)) => self.members(cursor, *b"[]", ty, offset, sink),
            ("", Shape::Vector(..)) => self.members(cursor, *b"<>", ty, offset, sink),
            ("", Shape::Struct(_)) => {
                let is_packed = cursor.eat(b'<');
                self.members(cursor, *b"{}", ty, offset, sink)?;
                if is_packed {
                    cursor.expect(b'>')
                } else {
                    Ok(())
                }
            }
            _ => Err(start.expected("a constant of the type before it")),
        }
    }

    fn members(
        &self,
        cursor: &mut Cursor<'a>,
        brackets: [u8; 2],
        ty: &Ty,
        base: u64,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let (start, mut count) = (*cursor, 0);
        let miscounted = || {
            start.error(format!(
                "this constant should have {} members",
                ty.member_count()
            ))
        };
        cursor.list(brackets, |cursor| {
            let (offset, _, member) = ty
                .member(count)
                .filter(|_| count < ty.member_count())
                .ok_or_else(miscounted)?;
            count += 1;
            let (place, stated) = (*cursor, self.types.parse(cursor)?);
            let agrees = match (&stated.shape, &member.shape) {
                (Shape::Scalar(stated), Shape::Scalar(wanted)) => stated == wanted,
                _ => (stated.size, stated.scalar_count) == (member.size, member.scalar_count),
            };
            if !agrees {
                return Err(place.error("this member has the wrong type"));
            }
            self.constant_at(cursor, &member, base + offset, sink)
        })?;
        if count == ty.member_count() {
            Ok(())
        } else {
            Err(miscounted())
        }
    }

    pub(crate) fn scalar(&self, cursor: &mut Cursor<'a>, ty: Type, depth: u16) -> Result<Constant> {
        let start = *cursor;
        if depth > MAX_NESTING {
            return Err(start.error(format!("this constant nests more than {MAX_NESTING} deep")));
        }
        let address = |symbol| {
            let is_address = ty == self.types.address;
            is_address
                .then_some(Constant::Symbol(symbol, 0))
                .ok_or_else(|| start.error("a symbol must have type `ptr`"))
        };
        if cursor.peek() == b'@' {
            return address(self.symbols.parse(cursor)?);
        }
        let word = cursor.word();
        let number = if ty.bits() > 128 {
            words(word, ty).map(Constant::Words)
        } else {
            literal(word, ty).map(Constant::Bits)
        };
        if let Some(number) = number {
            return Ok(number);
        }
        match word {
            "null" | "false" | "zeroinitializer" => Ok(Constant::Bits(0)),
            "true" => Ok(Constant::Bits(1)),
            "undef" | "poison" => Ok(Constant::Undefined),
            "dso_local_equivalent" | "no_cfi" => address(self.symbols.parse(cursor)?),
            "blockaddress" => address(self.symbols.parse_label(cursor)?),
            "asm" => Err(start.unsupported("inline assembly")),
            _ if word.starts_with(char::is_alphabetic) => {
                let word = if word == "icmp" { cursor.word() } else { word };
                skip_flags(cursor)?;
                let is_call = cursor.eat(b'(');
                let constant = is_call
                    .then(|| self.expression(word, cursor, ty, depth + 1))
                    .transpose()?
                    .flatten();
                let constant = constant.ok_or_else(|| {
                    start.unsupported(format_args!("`{word}` as an {ty} constant"))
                })?;
                cursor.expect(b')')?;
                Ok(constant)
            }
            _ => Err(start.expected(format_args!("a value of type {ty}"))),
        }
    }

    /// The inside of a constant expression's parentheses, or `None` if we know no such operation.
    fn expression(
        &self,
        name: &str,
        cursor: &mut Cursor<'a>,
        ty: Type,
        depth: u16,
    ) -> Result<Option<Constant>> {
        Ok(Some(match name {
            "getelementptr" if ty == self.types.address => self.element_address(cursor, depth)?,
            "addrspacecast" if ty == self.types.address => {
                let from = self.types.parse(&mut { *cursor })?.space;
                let address = self.operand_of(cursor, ty, depth)?;
                cursor.expect_word("to")?;
                Constant::Moved(from, self.types.parse(cursor)?.space, Box::new(address))
            }
            "trunc" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" => {
                let (from, operand) = self.operand(cursor, depth)?;
                cursor.expect_word("to")?;
                self.expect_type(cursor, ty)?;
                match operand {
                    _ if from.bits() != ty.bits() && (from.is_float() || ty.is_float()) => {
                        return Ok(None);
                    }
                    _ if from == ty => operand,
                    Constant::Bits(bits) => Constant::Bits(bits & mask(ty)),
                    _ => Constant::Cast(from, Box::new(operand)),
                }
            }
            _ if let (Some(op @ (Op::Add | Op::Sub | Op::Mul | Op::Xor)), Type::Int(_)) =
                (Op::from_name(name), ty) =>
            {
                let left = self.operand_of(cursor, ty, depth)?;
                cursor.expect(b',')?;
                Constant::Binary(op, Box::new([left, self.operand_of(cursor, ty, depth)?]))
            }
            _ if let Some(op) = Op::from_name(name).filter(|&op| op != Op::Read) => {
                return self.computed(op, cursor, ty, depth);
            }
            _ => return Ok(None),
        }))
    }

    fn computed(
        &self,
        op: Op,
        cursor: &mut Cursor<'a>,
        ty: Type,
        depth: u16,
    ) -> Result<Option<Constant>> {
        let mut operands = vec![self.operand(cursor, depth)?];
        while cursor.eat(b',') {
            operands.push(self.operand(cursor, depth)?);
        }
        if cursor.eat_word("to") {
            self.expect_type(cursor, ty)?;
        }
        let types: Vec<Type> = operands.iter().map(|&(ty, _)| ty).collect();
        Ok(op
            .accepts(ty, &types)
            .then_some(Constant::Computed(op, operands)))
    }

    fn element_address(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Constant> {
        let (mut indexer, mut offset) = (Indexer::new(self.types.parse(cursor)?), 0i64);
        cursor.expect(b',')?;
        let base = self.operand_of(cursor, self.types.address, depth)?;
        while cursor.eat(b',') {
            cursor.eat_word("inrange");
            let place = *cursor;
            let (ty @ Type::Int(_), Constant::Bits(bits)) = self.operand(cursor, depth)? else {
                return Err(place.unsupported("an index that is not a number, in a constant,"));
            };
            offset = offset.wrapping_add(indexer.step(Some(ty.signed(bits as u64)), &place)?);
        }
        Ok(match base {
            Constant::Symbol(symbol, start) => Constant::Symbol(symbol, start.wrapping_add(offset)),
            Constant::Moved(from, to, inner) if let Constant::Symbol(symbol, start) = *inner => {
                Constant::Moved(
                    from,
                    to,
                    Box::new(Constant::Symbol(symbol, start.wrapping_add(offset))),
                )
            }
            _ => Constant::Binary(
                Op::Add,
                Box::new([
                    base,
                    Constant::Bits(offset as u128 & mask(self.types.address)),
                ]),
            ),
        })
    }

    fn operand(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<(Type, Constant)> {
        let start = *cursor;
        let Shape::Scalar(ty) = self.types.parse(cursor)?.shape else {
            return Err(start.unsupported("a constant expression on this type"));
        };
        Ok((ty, self.scalar(cursor, ty, depth)?))
    }

    fn operand_of(&self, cursor: &mut Cursor<'a>, ty: Type, depth: u16) -> Result<Constant> {
        self.expect_type(cursor, ty)?;
        self.scalar(cursor, ty, depth)
    }

    fn expect_type(&self, cursor: &mut Cursor<'a>, wanted: Type) -> Result<()> {
        let start = *cursor;
        match self.types.parse(cursor)?.shape {
            Shape::Scalar(ty) if ty == wanted => Ok(()),
            _ => Err(start.expected(format_args!("type {wanted}"))),
        }
    }
}

fn mask(ty: Type) -> u128 {
    u128::MAX >> 128u32.saturating_sub(ty.bits())
}

/// The words of a decimal number, in two's complement.
fn words(text: &str, ty: Type) -> Option<Vec<u64>> {
    let (digits, sign) = text
        .strip_prefix('-')
        .map_or((text, 1), |digits| (digits, -1));
    let mut words = vec![0u64; ty.bits().div_ceil(64) as usize];
    for digit in digits.chars() {
        let mut carry = sign * i128::from(digit.to_digit(10)?);
        for word in &mut words {
            carry += 10 * i128::from(*word);
            (*word, carry) = (carry as u64, carry >> 64);
        }
    }
    *words.last_mut()? &= u64::MAX >> (ty.bits().next_multiple_of(64) - ty.bits());
    (!digits.is_empty()).then_some(words)
}

/// The bits of a number.
fn literal(word: &str, ty: Type) -> Option<u128> {
    if !ty.is_float() {
        let bits = word
            .parse::<i64>()
            .map(|number| number as u128)
            .or_else(|_| word.parse::<u128>());
        return Some(
            bits.or_else(|_| word.parse::<i128>().map(|number| number as u128))
                .ok()?
                & mask(ty),
        );
    }
    let lettered = [
        (Type::F16, "0xH"),
        (Type::BF16, "0xR"),
        (Type::F80, "0xK"),
        (Type::F128, "0xL"),
    ];
    if let Some((_, prefix)) = lettered.iter().find(|known| known.0 == ty) {
        let digits = word
            .strip_prefix(prefix)
            .filter(|digits| digits.len() == ty.bits() as usize / 4)?;
        // An `fp128` has its low word written first.
        return Some(
            u128::from_str_radix(digits, 16)
                .ok()?
                .rotate_left(if ty == Type::F128 { 64 } else { 0 }),
        );
    }
    // A `float` is written as the `double` of the same value.
    let double = match word.strip_prefix("0x") {
        Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        None => word.parse().ok()?,
    };
    let bits = double.to_bits();
    Some(match ty {
        // A conversion might change the payload.
        Type::F32 if double.is_nan() => {
            (bits >> 63 << 31 | 0x7f80_0000 | bits >> 29 & 0x7f_ffff).into()
        }
        Type::F32 => (double as f32).to_bits().into(),
        _ => bits.into(),
    })
}

/// Reads a `double` that is written in decimal, or as its bits in hexadecimal.
pub(crate) fn parse_double(text: &str) -> Option<f64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits),
        None => text.parse().ok(),
    }
}
