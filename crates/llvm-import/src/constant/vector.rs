//! Constant expressions that take or give vectors. Each becomes one scalar constant for each lane.

use ir_core::{Op, Type};

use super::Constant;
use super::parse::check_depth;
use crate::syntax::Cursor;
use crate::types::{Indexer, Shape, Ty};
use crate::{Context, Result};

/// The most operations in all lanes of an operand. Shuffles and bitcasts copy lanes, so without a
/// limit a short text could make a constant of any size.
const MAX_OPERATIONS: usize = 1024;

/// A vector or a scalar, with the type of its lanes.
struct Operand {
    element: Type,
    lanes: Vec<Constant>,
}

impl Operand {
    /// A scalar serves for every lane.
    fn lane(&self, index: usize) -> Constant {
        self.lanes[index % self.lanes.len()].clone()
    }
}

/// Each `depth` counts the constant expressions that enclose the text being read. A method returns
/// `None` if we know no such operation on these types.
impl<'a> Context<'a> {
    /// Reads the lanes of a constant whose type, a vector, has been read.
    pub(super) fn vector(
        &self,
        cursor: &mut Cursor<'a>,
        ty: &Ty,
        depth: u16,
    ) -> Result<Vec<Constant>> {
        let start = *cursor;
        check_depth(depth, &start)?;
        // This refuses a vector with too many lanes.
        let leaf = ty.leaves(&start)?[0];
        let count = leaf.lanes as usize;
        let mut lanes = Vec::new();
        match cursor.word() {
            "zeroinitializer" => lanes.resize(count, Constant::Bits(0)),
            "undef" | "poison" => lanes.resize(count, Constant::Undefined),
            "" => cursor.list(*b"<>", |cursor| {
                lanes.push(self.operand_of_type(cursor, leaf.element, depth)?);
                Ok(())
            })?,
            word => {
                // A comparison goes by the name of its predicate.
                let name = if word == "icmp" { cursor.word() } else { word };
                let unknown =
                    || start.unsupported(format_args!("`{name}` as this vector constant"));
                cursor.skip_flags()?;
                if !cursor.eat(b'(') {
                    return Err(unknown());
                }
                let computed =
                    self.vector_expression(name, cursor, leaf.element, count, depth + 1)?;
                lanes = computed.ok_or_else(unknown)?;
                cursor.expect(b')')?;
            }
        }
        if lanes.len() != count {
            return Err(start.error(format!("this constant should have {count} members")));
        }
        Ok(lanes)
    }

    /// Reads what is within an expression's parentheses.
    fn vector_expression(
        &self,
        name: &str,
        cursor: &mut Cursor<'a>,
        element: Type,
        count: usize,
        depth: u16,
    ) -> Result<Option<Vec<Constant>>> {
        match name {
            "bitcast" => return self.vector_bitcast(cursor, element, count, depth),
            "getelementptr" if element == self.types.address_type => {
                return self.vector_get_element_ptr(cursor, count, depth);
            }
            _ => {}
        }
        let operands = self.vector_operands(cursor, depth)?;
        if cursor.eat_word("to") {
            self.types.parse(cursor)?;
        }
        Ok(match (name, &operands[..]) {
            ("splat", [lane]) if lane.element == element && lane.lanes.len() == 1 => {
                Some(vec![lane.lane(0); count])
            }
            ("insertelement", [vector, lane, index])
                if [vector.element, lane.element] == [element; 2] =>
            {
                insert(vector, lane.lane(0), &index.lanes[0])
            }
            ("shufflevector", [a, b, mask]) if [a.element, b.element] == [element; 2] => {
                shuffle(a, b, mask)
            }
            _ => (0..count)
                .map(|index| one_lane(name, &operands, index, element))
                .collect(),
        })
    }

    pub(super) fn extract_element(
        &self,
        cursor: &mut Cursor<'a>,
        ty: Type,
        depth: u16,
    ) -> Result<Option<Constant>> {
        Ok(match &self.vector_operands(cursor, depth)?[..] {
            [vector, index] if vector.element == ty => lane_at(&vector.lanes, &index.lanes[0]),
            _ => None,
        })
    }

    /// Regroups the bits of a scalar or a vector into `count` lanes of type `to`.
    pub(super) fn vector_bitcast(
        &self,
        cursor: &mut Cursor<'a>,
        to: Type,
        count: usize,
        depth: u16,
    ) -> Result<Option<Vec<Constant>>> {
        let operand = self.vector_operand(cursor, depth)?;
        cursor.expect_word("to")?;
        self.types.parse(cursor)?;
        if operand.lanes.len() * operand.element.bits() as usize != count * to.bits() as usize {
            return Ok(None);
        }
        let lanes = (0..count as u32).map(|index| bits_at(&operand, index * to.bits(), to));
        Ok(Some(lanes.collect()))
    }

    fn vector_get_element_ptr(
        &self,
        cursor: &mut Cursor<'a>,
        count: usize,
        depth: u16,
    ) -> Result<Option<Vec<Constant>>> {
        let indexed = self.types.parse(cursor)?;
        cursor.expect(b',')?;
        let at = *cursor;
        let operands = self.vector_operands(cursor, depth)?;
        let base = &operands[0];
        if base.element != self.types.address_type {
            return Ok(None);
        }
        let mut addresses = Vec::new();
        for lane in 0..count {
            let mut indexer = Indexer::new(indexed.clone());
            let mut offset = 0i64;
            for index in &operands[1..] {
                let Constant::Bits(bits) = index.lane(lane) else {
                    return Ok(None);
                };
                let index = index.element.signed(bits as u64);
                offset = offset.wrapping_add(indexer.step(Some(index), &at)?);
            }
            addresses.push(self.add_offset(base.lane(lane), offset));
        }
        Ok(Some(addresses))
    }

    /// Reads one or more operands with commas between them.
    fn vector_operands(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Vec<Operand>> {
        let mut operands = vec![self.vector_operand(cursor, depth)?];
        while cursor.eat(b',') {
            operands.push(self.vector_operand(cursor, depth)?);
        }
        Ok(operands)
    }

    /// Reads a vector or a scalar, with its type.
    fn vector_operand(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Operand> {
        let start = *cursor;
        let ty = self.types.parse(cursor)?;
        let (element, lanes) = match ty.shape {
            Shape::Scalar(element) => (element, vec![self.scalar(cursor, element, depth)?]),
            Shape::Vector(element, 1..) => (element, self.vector(cursor, &ty, depth)?),
            _ => return Err(start.unsupported("a constant expression on this type")),
        };
        if lanes.iter().map(Constant::operation_count).sum::<usize>() > MAX_OPERATIONS {
            return Err(start.unsupported("so large a constant expression on vectors"));
        }
        Ok(Operand { element, lanes })
    }
}

/// Computes one lane of an operation that works on each lane alone.
fn one_lane(name: &str, operands: &[Operand], index: usize, result: Type) -> Option<Constant> {
    if let ("trunc" | "zext" | "ptrtoint" | "ptrtoaddr" | "inttoptr", [operand]) = (name, operands)
    {
        let is_integers = !operand.element.is_float() && !result.is_float();
        return is_integers.then(|| operand.lane(index).cast(operand.element, result));
    }
    let types: Vec<Type> = operands.iter().map(|operand| operand.element).collect();
    let is_for_code = |op| !matches!(op, Op::Read | Op::AddressOf);
    let op = Op::from_name(name).filter(|&op| is_for_code(op) && op.accepts(result, &types))?;
    if let [left, right] = operands
        && types == [result; 2]
        && !result.is_float()
    {
        return Some(Constant::binary(
            op,
            result,
            left.lane(index),
            right.lane(index),
        ));
    }
    let lanes = operands
        .iter()
        .map(|operand| (operand.element, operand.lane(index)));
    Some(Constant::Computed(op, lanes.collect()))
}

/// The lane that a number selects, which is undefined if it is out of range.
fn lane_at(lanes: &[Constant], index: &Constant) -> Option<Constant> {
    match *index {
        Constant::Bits(index) if index < lanes.len() as u128 => Some(lanes[index as usize].clone()),
        Constant::Bits(_) | Constant::Undefined => Some(Constant::Undefined),
        _ => None,
    }
}

fn insert(vector: &Operand, lane: Constant, index: &Constant) -> Option<Vec<Constant>> {
    let &Constant::Bits(index) = index else {
        return None;
    };
    let mut lanes = vector.lanes.clone();
    *lanes.get_mut(usize::try_from(index).ok()?)? = lane;
    Some(lanes)
}

fn shuffle(first: &Operand, second: &Operand, mask: &Operand) -> Option<Vec<Constant>> {
    let both = [&first.lanes[..], &second.lanes[..]].concat();
    mask.lanes
        .iter()
        .map(|index| lane_at(&both, index))
        .collect()
}

/// The value of type `to` whose bits begin at bit `start` of the operand.
fn bits_at(operand: &Operand, start: u32, to: Type) -> Constant {
    let from = operand.element;
    // Each lane is moved into place in an integer that can hold either type.
    let wide = Type::Int(from.bits().max(to.bits()) as u16);
    let first = start / from.bits();
    let last = (start + to.bits() - 1) / from.bits();
    let mut pieces = Vec::new();
    for index in first..=last {
        let lane = match operand.lane(index as usize) {
            Constant::Undefined => Constant::Bits(0),
            defined => defined,
        };
        let mut piece = lane.cast(from, from.as_int()).cast(from.as_int(), wide);
        let position = index * from.bits();
        if position != start {
            let op = if position > start { Op::Shl } else { Op::LShr };
            let distance = Constant::Bits(position.abs_diff(start).into());
            piece = Constant::binary(op, wide, piece, distance);
        }
        pieces.push(piece);
    }
    merge(&pieces, wide)
        .cast(wide, to.as_int())
        .cast(to.as_int(), to)
}

/// The union of the pieces' bits. Splitting in the middle keeps the tree shallow.
fn merge(pieces: &[Constant], ty: Type) -> Constant {
    if let [piece] = pieces {
        return piece.clone();
    }
    let (low, high) = pieces.split_at(pieces.len() / 2);
    Constant::binary(Op::Or, ty, merge(low, ty), merge(high, ty))
}
