//! Reads aggregate constants, scalars and constant expressions.
//!
//! Invariant: a constant expression nests no deeper than [`MAX_NESTING`], and an aggregate no
//! deeper than its type, so the recursion is bounded.

use ir_core::{Op, SymbolId, Type};

use super::{Constant, Sink, literal};
use crate::syntax::Cursor;
use crate::types::{Indexer, MAX_NESTING, Shape, Ty};
use crate::{Context, Result};

/// Aggregates. Each `offset` is that of the member being read, within the whole constant.
impl<'a> Context<'a> {
    /// Reads a constant whose type has been read, and passes its scalars to `sink`.
    pub(crate) fn parse_constant(
        &self,
        cursor: &mut Cursor<'a>,
        ty: &Ty,
        sink: &mut impl Sink,
    ) -> Result<()> {
        self.member(cursor, ty, 0, sink)
    }

    fn member(
        &self,
        cursor: &mut Cursor<'a>,
        ty: &Ty,
        offset: u64,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let start = *cursor;
        if let Shape::Scalar(scalar_type) = ty.shape {
            let constant = self.parse_scalar(cursor, scalar_type)?;
            return sink.scalar(offset, scalar_type, constant, &start);
        }
        match (cursor.word(), &ty.shape) {
            ("zeroinitializer", _) => sink.fill(ty, Constant::Bits(0), &start),
            ("undef" | "poison", _) => sink.fill(ty, Constant::Undefined, &start),
            // Asking for the leaves gives the error that names the type.
            (_, Shape::Unsupported(_)) => ty.leaves(&start).map(drop),
            ("c", Shape::Array(element, count)) if element.is_scalar(Type::I8) => {
                let bytes = cursor.bytes()?;
                let length = bytes.len() as u64;
                if length != *count {
                    let message = format!("this string has {length} bytes, and its type {count}");
                    return Err(start.error(message));
                }
                for (offset, byte) in (offset..).zip(bytes) {
                    sink.scalar(offset, Type::I8, Constant::Bits(byte.into()), &start)?;
                }
                Ok(())
            }
            // A list needs no room of its own, however long it is.
            ("", Shape::Vector(element, _)) if element.bits() % 8 == 0 => {
                self.member_list(cursor, *b"<>", ty, offset, sink)
            }
            (_, &Shape::Vector(element, _)) => {
                *cursor = start;
                let lanes = self.vector(cursor, ty, 0)?;
                sink.vector(offset, element, lanes, &start)
            }
            ("", Shape::Array(..)) => self.member_list(cursor, *b"[]", ty, offset, sink),
            ("", Shape::Struct(_)) => {
                let is_packed = cursor.eat(b'<');
                self.member_list(cursor, *b"{}", ty, offset, sink)?;
                if is_packed {
                    cursor.expect(b'>')?;
                }
                Ok(())
            }
            _ => Err(start.expected("a constant of the type before it")),
        }
    }

    /// Reads the members of an aggregate or the lanes of a vector, each with its type before it.
    fn member_list(
        &self,
        cursor: &mut Cursor<'a>,
        brackets: [u8; 2],
        ty: &Ty,
        offset: u64,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let start = *cursor;
        let wanted = ty.member_count();
        let wrong_count = || start.error(format!("this constant should have {wanted} members"));
        let mut count = 0;
        cursor.list(brackets, |cursor| {
            let member = ty.member_in_bounds(count).ok_or_else(wrong_count)?;
            count += 1;
            let at = *cursor;
            let stated = self.types.parse(cursor)?;
            if !are_compatible(&stated, &member.ty) {
                return Err(at.error("this member has the wrong type"));
            }
            self.member(cursor, &member.ty, offset + member.offset, sink)
        })?;
        if count != wanted {
            return Err(wrong_count());
        }
        Ok(())
    }
}

pub(super) fn check_depth(depth: u16, at: &Cursor<'_>) -> Result<()> {
    if depth > MAX_NESTING {
        return Err(at.error(format!("this constant nests more than {MAX_NESTING} deep")));
    }
    Ok(())
}

/// Compares two types only roughly if they are aggregates, whose members are checked in turn.
fn are_compatible(a: &Ty, b: &Ty) -> bool {
    match (&a.shape, &b.shape) {
        (Shape::Scalar(a), Shape::Scalar(b)) => a == b,
        _ => a.size == b.size && a.scalar_count == b.scalar_count,
    }
}

/// Scalars. Each `depth` counts the constant expressions that enclose the text being read.
impl<'a> Context<'a> {
    /// Reads a scalar constant whose type has been read.
    pub(crate) fn parse_scalar(&self, cursor: &mut Cursor<'a>, ty: Type) -> Result<Constant> {
        self.scalar(cursor, ty, 0)
    }

    pub(super) fn scalar(&self, cursor: &mut Cursor<'a>, ty: Type, depth: u16) -> Result<Constant> {
        let start = *cursor;
        check_depth(depth, &start)?;
        let address_of = |symbol: SymbolId| {
            if ty != self.types.address_type {
                return Err(start.error("a symbol must have type `ptr`"));
            }
            Ok(Constant::Symbol(symbol, 0))
        };
        if cursor.peek() == b'@' {
            return address_of(self.symbols.parse(cursor)?);
        }
        let word = cursor.word();
        if let Some(number) = literal::parse(word, ty) {
            return Ok(number);
        }
        match word {
            "null" | "false" | "zeroinitializer" => Ok(Constant::Bits(0)),
            "true" => Ok(Constant::Bits(1)),
            "undef" | "poison" => Ok(Constant::Undefined),
            "dso_local_equivalent" => {
                let function = self.symbols.parse(cursor)?;
                let address = address_of(function)?;
                let is_near = self.symbols.table[function].is_near;
                Ok(if is_near {
                    address
                } else {
                    Constant::Stub(function)
                })
            }
            "no_cfi" => address_of(self.symbols.parse(cursor)?),
            "blockaddress" => address_of(self.symbols.parse_block_address(cursor)?),
            "asm" => Err(start.unsupported("inline assembly")),
            _ if word.starts_with(char::is_alphabetic) => {
                // A comparison goes by the name of its predicate.
                let name = if word == "icmp" { cursor.word() } else { word };
                let unknown = || start.unsupported(format_args!("`{name}` as an {ty} constant"));
                cursor.skip_flags()?;
                if !cursor.eat(b'(') {
                    return Err(unknown());
                }
                let constant = self.expression(name, cursor, ty, depth + 1)?;
                let constant = constant.ok_or_else(unknown)?;
                cursor.expect(b')')?;
                Ok(constant)
            }
            _ => Err(start.expected(format_args!("a value of type {ty}"))),
        }
    }

    /// Reads what is within a constant expression's parentheses. Returns `None` if we know no
    /// operation with this name and these types.
    fn expression(
        &self,
        name: &str,
        cursor: &mut Cursor<'a>,
        ty: Type,
        depth: u16,
    ) -> Result<Option<Constant>> {
        let is_address = ty == self.types.address_type;
        match name {
            "getelementptr" if is_address => self.get_element_ptr(cursor, depth).map(Some),
            "addrspacecast" if is_address => self.addr_space_cast(cursor, depth).map(Some),
            "extractelement" => self.extract_element(cursor, ty, depth),
            "bitcast" if cursor.peek() == b'<' => {
                let lanes = self.vector_bitcast(cursor, ty, 1, depth)?;
                Ok(lanes.and_then(|mut lanes| lanes.pop()))
            }
            "trunc" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" => {
                self.cast(cursor, ty, depth)
            }
            _ => match Op::from_name(name) {
                Some(op @ (Op::Add | Op::Sub | Op::Mul | Op::Xor)) if !ty.is_float() => {
                    self.binary(op, cursor, ty, depth).map(Some)
                }
                // These exist only in recipes for debug information.
                None | Some(Op::Read | Op::Peek | Op::AddressOf) => Ok(None),
                Some(op) => self.computed(op, cursor, ty, depth),
            },
        }
    }

    fn addr_space_cast(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Constant> {
        let mut ahead = *cursor;
        let from = self.types.parse(&mut ahead)?.space;
        let address = self.operand_of_type(cursor, self.types.address_type, depth)?;
        cursor.expect_word("to")?;
        let to = self.types.parse(cursor)?.space;
        Ok(Constant::AddressSpaceCast(from, to, Box::new(address)))
    }

    fn cast(&self, cursor: &mut Cursor<'a>, to: Type, depth: u16) -> Result<Option<Constant>> {
        let (from, operand) = self.operand(cursor, depth)?;
        cursor.expect_word("to")?;
        self.expect_type(cursor, to)?;
        let resizes_float = from.bits() != to.bits() && (from.is_float() || to.is_float());
        if resizes_float {
            return Ok(None);
        }
        Ok(Some(operand.cast(from, to)))
    }

    fn binary(&self, op: Op, cursor: &mut Cursor<'a>, ty: Type, depth: u16) -> Result<Constant> {
        let left = self.operand_of_type(cursor, ty, depth)?;
        cursor.expect(b',')?;
        let right = self.operand_of_type(cursor, ty, depth)?;
        Ok(Constant::binary(op, ty, left, right))
    }

    /// Reads the operands of any other operation, and the result's type if it is a conversion.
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
        let operand_types: Vec<Type> = operands.iter().map(|&(ty, _)| ty).collect();
        let is_well_typed = op.accepts(ty, &operand_types);
        Ok(is_well_typed.then_some(Constant::Computed(op, operands)))
    }

    fn get_element_ptr(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Constant> {
        let mut indexer = Indexer::new(self.types.parse(cursor)?);
        cursor.expect(b',')?;
        let base = self.operand_of_type(cursor, self.types.address_type, depth)?;
        let mut offset = 0i64;
        while cursor.eat(b',') {
            cursor.eat_word("inrange");
            let at = *cursor;
            let (ty @ Type::Int(_), Constant::Bits(bits)) = self.operand(cursor, depth)? else {
                return Err(at.unsupported("an index that is not a number, in a constant,"));
            };
            let index = ty.signed(bits as u64);
            offset = offset.wrapping_add(indexer.step(Some(index), &at)?);
        }
        Ok(self.add_offset(base, offset))
    }

    /// Adds an offset to an address, and folds it into the symbol's own offset where it can.
    pub(super) fn add_offset(&self, base: Constant, offset: i64) -> Constant {
        match base {
            Constant::Symbol(symbol, start) => Constant::Symbol(symbol, start.wrapping_add(offset)),
            Constant::AddressSpaceCast(from, to, inner)
                if matches!(*inner, Constant::Symbol(..)) =>
            {
                let moved = self.add_offset(*inner, offset);
                Constant::AddressSpaceCast(from, to, Box::new(moved))
            }
            _ => {
                let bits = literal::truncate(offset as u128, self.types.address_type);
                Constant::Binary(Op::Add, Box::new([base, Constant::Bits(bits)]))
            }
        }
    }

    /// Reads a scalar type and a constant of that type.
    fn operand(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<(Type, Constant)> {
        let start = *cursor;
        let Shape::Scalar(ty) = self.types.parse(cursor)?.shape else {
            return Err(start.unsupported("a constant expression on this type"));
        };
        let constant = self.scalar(cursor, ty, depth)?;
        Ok((ty, constant))
    }

    /// Reads a type, which must be `ty`, and a constant of that type.
    pub(super) fn operand_of_type(
        &self,
        cursor: &mut Cursor<'a>,
        ty: Type,
        depth: u16,
    ) -> Result<Constant> {
        self.expect_type(cursor, ty)?;
        self.scalar(cursor, ty, depth)
    }

    fn expect_type(&self, cursor: &mut Cursor<'a>, wanted: Type) -> Result<()> {
        let start = *cursor;
        let stated = self.types.parse(cursor)?;
        if !stated.is_scalar(wanted) {
            return Err(start.expected(format_args!("type {wanted}")));
        }
        Ok(())
    }
}
