//! LLVM's types: how they lie in memory, and which scalars a value of each is split into.

mod layout;
mod typed_pointers;

use std::sync::{Arc, OnceLock};

use ir_core::ssa::Space;
use ir_core::target::Target;
use ir_core::{Type, ValueId};
use layout::Layout;
use smallvec::SmallVec;

use crate::Result;
use crate::syntax::{Cursor, NameMap, Outline};

/// How deep types and constants may nest.
pub(crate) const MAX_NESTING: u16 = 256;
/// How many scalars one SSA value may be split into.
const MAX_SCALARS: u32 = 4096;
const MAX_SIZE: u64 = 1 << 60;

#[derive(Clone)]
pub(crate) struct Ty {
    /// The distance between two of them in an array, in bytes.
    pub size: u64,
    pub align: u32,
    /// How many scalars it is split into, at most `u32::MAX`.
    pub scalar_count: u32,
    nesting: u16,
    pub shape: Shape,
    /// What a pointer points into.
    pub space: Space,
}

#[derive(Clone)]
pub(crate) enum Shape {
    Void,
    /// An integer, a float or a pointer.
    Scalar(Type),
    Vector(Type, u32),
    Array(Arc<Ty>, u64),
    Struct(Arc<[Field]>),
    /// A type that may take room in memory, but that no value may have.
    Unsupported(&'static str),
}

pub(crate) struct Field {
    pub offset: u64,
    /// How many of the struct's scalars come before this field's.
    pub first_scalar: u32,
    pub ty: Ty,
}

/// A scalar, or a vector of them, within a value.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub offset: u64,
    pub element: Type,
    pub lanes: u32,
    /// Tells a vector of one lane from a scalar.
    pub is_vector: bool,
}

impl Leaf {
    /// The type of a scalar, or the integer with the bits of all the lanes.
    pub(crate) fn joined_type(self) -> Type {
        if self.lanes == 1 {
            self.element
        } else {
            Type::Int((self.lanes * self.element.bits()) as u16)
        }
    }
}

pub(crate) type Leaves = SmallVec<[Leaf; 2]>;

/// The type of each scalar.
pub(crate) fn scalar_types(leaves: &[Leaf]) -> impl Iterator<Item = Type> {
    leaves
        .iter()
        .flat_map(|leaf| std::iter::repeat_n(leaf.element, leaf.lanes as usize))
}

pub(crate) type Scalars = SmallVec<[ValueId; 4]>;

pub(crate) struct Member {
    pub first_scalar: u64,
    pub ty: Ty,
}

impl Ty {
    pub(crate) fn is_scalar(&self, ty: Type) -> bool {
        matches!(self.shape, Shape::Scalar(scalar) if scalar == ty)
    }

    pub(crate) fn member_in_bounds(&self, index: u64) -> Option<Member> {
        let (_, first_scalar, ty) = self.member(index)?;
        (index < self.member_count()).then_some(Member { first_scalar, ty })
    }

    fn simple(bits: u64, align: u32, shape: Shape) -> Self {
        Self {
            size: bits.div_ceil(8).next_multiple_of(align.into()),
            align,
            scalar_count: 1,
            nesting: 0,
            shape,
            space: Space::Generic,
        }
    }

    /// What a value of this type consists of. `place` is blamed if there can be no such value.
    pub(crate) fn leaves(&self, place: &Cursor<'_>) -> Result<Leaves> {
        if self.scalar_count > MAX_SCALARS {
            return Err(
                place.unsupported(format_args!("a value of more than {MAX_SCALARS} scalars"))
            );
        }
        let mut leaves = Leaves::new();
        self.gather(0, &mut leaves)
            .map_err(|name| place.unsupported(format_args!("a value of type {name}")))?;
        Ok(leaves)
    }

    fn gather(&self, offset: u64, leaves: &mut Leaves) -> std::result::Result<(), &'static str> {
        match &self.shape {
            &Shape::Scalar(element) => leaves.push(Leaf {
                offset,
                element,
                lanes: 1,
                is_vector: false,
            }),
            &Shape::Vector(element, lanes) => leaves.push(Leaf {
                offset,
                element,
                lanes,
                is_vector: true,
            }),
            Shape::Array(element, count) if self.scalar_count > 0 => {
                (0..*count)
                    .try_for_each(|index| element.gather(offset + index * element.size, leaves))?;
            }
            Shape::Struct(fields) if self.scalar_count > 0 => {
                fields
                    .iter()
                    .try_for_each(|field| field.ty.gather(offset + field.offset, leaves))?;
            }
            Shape::Unsupported(name) => return Err(name),
            _ => {}
        }
        Ok(())
    }

    /// A member of an aggregate or a lane of a vector: its offset, the index of its first scalar, and its type.
    /// The index of an array or a vector may be out of range, as in an address.
    pub(crate) fn member(&self, index: u64) -> Option<(u64, u64, Ty)> {
        let element = match &self.shape {
            Shape::Struct(fields) => {
                let field = fields.get(usize::try_from(index).ok()?)?;
                return Some((field.offset, field.first_scalar.into(), field.ty.clone()));
            }
            Shape::Array(element, _) => Ty::clone(element),
            &Shape::Vector(element, _) => {
                Ty::simple(element.bits().into(), 1, Shape::Scalar(element))
            }
            _ => return None,
        };
        Some((
            index.wrapping_mul(element.size),
            index.wrapping_mul(element.scalar_count.into()),
            element,
        ))
    }

    /// How many members or lanes it has.
    pub(crate) fn member_count(&self) -> u64 {
        match &self.shape {
            Shape::Struct(fields) => fields.len() as u64,
            Shape::Array(_, count) => *count,
            Shape::Vector(_, lanes) => (*lanes).into(),
            _ => 0,
        }
    }
}

pub(crate) struct Types<'a> {
    pub address: Type,
    has_spaces: bool,
    layout: Layout,
    named: NameMap<'a, (Cursor<'a>, OnceLock<Ty>)>,
}

impl<'a> Types<'a> {
    pub(crate) fn new(outline: &Outline<'a>, target: &Target) -> Result<Self> {
        let layout = Layout::new(outline.data_layout, target.address_bits)?;
        let mut types = Self {
            address: target.address_type(),
            has_spaces: target.features.has_address_spaces,
            layout,
            named: NameMap::new(0),
        };
        for (name, text) in &outline.types {
            if types
                .named
                .insert(name.clone(), (*text, OnceLock::new()))
                .is_some()
            {
                return Err(text.error(format!("type `%{name}` is defined twice")));
            }
        }
        for definition in outline
            .types
            .iter()
            .filter_map(|(name, _)| types.named.get(name))
        {
            types.define(definition, 0)?;
        }
        Ok(types)
    }

    fn define(&self, (text, known): &(Cursor<'a>, OnceLock<Ty>), depth: u16) -> Result<Ty> {
        if let Some(ty) = known.get() {
            return Ok(ty.clone());
        }
        let mut cursor = *text;
        cursor.expect_word("type")?;
        // Brackets count towards the depth themselves, but a mere other name has none.
        let depth = depth + u16::from(cursor.peek() == b'%');
        let ty = self.nested(&mut cursor, depth)?;
        cursor.expect_end()?;
        Ok(known.get_or_init(|| ty).clone())
    }

    pub(crate) fn parse(&self, cursor: &mut Cursor<'a>) -> Result<Ty> {
        self.nested(cursor, 0)
    }

    /// Reads the type of a value.
    pub(crate) fn leaves(&self, cursor: &mut Cursor<'a>) -> Result<Leaves> {
        let start = *cursor;
        self.parse(cursor)?.leaves(&start)
    }

    fn nested(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Ty> {
        let start = *cursor;
        let too_deep = || {
            start.error(format!(
                "this type contains itself, or nests more than {MAX_NESTING} deep"
            ))
        };
        // This recurses, so its cases are functions, which keeps its frame small.
        let ty = match cursor.peek() {
            _ if depth > MAX_NESTING => Err(too_deep()),
            b'%' | b'[' | b'{' | b'<'
                if let Some(pointer) = self.pointer_to_aggregate(cursor)? =>
            {
                Ok(pointer)
            }
            b'%' => self.named(cursor, depth),
            b'[' => self.array(cursor, depth),
            b'{' => self.structure(cursor, false, depth),
            b'<' => self.vector_or_packed(cursor, depth),
            _ => self
                .keyword(cursor)
                .and_then(|ty| Ok(self.stars(cursor)?.unwrap_or(ty))),
        }?;
        match () {
            _ if ty.nesting > MAX_NESTING => Err(too_deep()),
            _ if ty.size > MAX_SIZE => Err(start.error("this type is too large")),
            _ => Ok(ty),
        }
    }

    fn named(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Ty> {
        let (start, name) = (*cursor, cursor.name(b'%')?);
        let definition = self.named.get(&name);
        self.define(
            definition.ok_or_else(|| start.error(format!("type `%{name}` is not defined")))?,
            depth,
        )
    }

    fn vector_or_packed(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Ty> {
        cursor.expect(b'<')?;
        let ty = if cursor.peek() == b'{' {
            self.structure(cursor, true, depth)
        } else {
            self.vector(cursor, depth)
        }?;
        cursor.expect(b'>').map(|()| ty)
    }

    /// Reads `addrspace(N)`, if that comes next.
    pub(crate) fn space(&self, cursor: &mut Cursor<'a>) -> Result<Space> {
        let start = *cursor;
        if !cursor.eat_word("addrspace") {
            return Ok(Space::Generic);
        }
        cursor.expect(b'(')?;
        let space = match (cursor.number::<u32>()?, self.has_spaces) {
            (0, _) => Space::Generic,
            (1, true) => Space::Global,
            (3, true) => Space::Shared,
            (4, true) => Space::Constant,
            (5, true) => Space::Local,
            (number, _) => {
                return Err(start.unsupported(format_args!("`addrspace` {number} on this target")));
            }
        };
        cursor.expect(b')').map(|()| space)
    }

    fn keyword(&self, cursor: &mut Cursor<'a>) -> Result<Ty> {
        let start = *cursor;
        let float = |bits, shape| Ty::simple(bits, self.layout.float(bits), shape);
        let unsized_type = |name| Ty::simple(0, 1, Shape::Unsupported(name));
        Ok(match cursor.word() {
            "ptr" => self.pointer(self.space(cursor)?),
            word if let Some(Ok(bits @ 1..)) = word.strip_prefix('i').map(str::parse::<u32>) => {
                let shape = match bits {
                    ..=Type::MAX_BITS => Shape::Scalar(Type::Int(bits as u16)),
                    _ => Shape::Unsupported("integer with more than 8192 bits"),
                };
                Ty::simple(bits.into(), self.layout.integer(bits.into()), shape)
            }
            "void" => Ty {
                scalar_count: 0,
                ..Ty::simple(0, 1, Shape::Void)
            },
            "float" => float(32, Shape::Scalar(Type::F32)),
            "double" => float(64, Shape::Scalar(Type::F64)),
            "half" => float(16, Shape::Scalar(Type::F16)),
            "bfloat" => float(16, Shape::Scalar(Type::BF16)),
            "x86_fp80" => float(80, Shape::Scalar(Type::F80)),
            "fp128" => float(128, Shape::Scalar(Type::F128)),
            "opaque" => unsized_type("`opaque`"),
            "metadata" => unsized_type("`metadata`"),
            "token" => unsized_type("`token`"),
            "" => return Err(start.expected("a type")),
            word => {
                return Err(start.error(format!(
                    "expected a type, but `{word}` is unknown or not supported"
                )));
            }
        })
    }

    fn array(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Ty> {
        cursor.expect(b'[')?;
        let count: u64 = cursor.number()?;
        cursor.expect_word("x")?;
        let element = self.nested(cursor, depth + 1)?;
        cursor.expect(b']')?;
        Ok(Ty {
            size: element.size.saturating_mul(count),
            align: element.align,
            scalar_count: element
                .scalar_count
                .saturating_mul(count.try_into().unwrap_or(u32::MAX)),
            nesting: element.nesting + 1,
            shape: Shape::Array(Arc::new(element), count),
            space: Space::Generic,
        })
    }

    fn vector(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Ty> {
        let start = *cursor;
        if cursor.eat_word("vscale") {
            return Err(start.unsupported("a scalable vector"));
        }
        let lanes: u32 = cursor.number()?;
        cursor.expect_word("x")?;
        let element = self.nested(cursor, depth + 1)?;
        let (element_bits, shape) = match element.shape {
            Shape::Scalar(scalar) if lanes > 0 => {
                (scalar.bits().into(), Shape::Vector(scalar, lanes))
            }
            Shape::Unsupported(_) => (element.size * 8, element.shape),
            _ => return Err(start.error("a vector must have one or more scalars")),
        };
        let bits = element_bits.saturating_mul(lanes.into());
        Ok(Ty {
            scalar_count: lanes,
            ..Ty::simple(bits, self.layout.vector(bits), shape)
        })
    }

    fn structure(&self, cursor: &mut Cursor<'a>, is_packed: bool, depth: u16) -> Result<Ty> {
        let (mut fields, mut size, mut align, mut scalars, mut nesting) =
            (Vec::new(), 0u64, 1, 0u32, 0);
        cursor.list(*b"{}", |cursor| {
            let ty = self.nested(cursor, depth + 1)?;
            let field_align = if is_packed { 1 } else { ty.align };
            let (offset, first_scalar) = (size.next_multiple_of(field_align.into()), scalars);
            size = (offset + ty.size).min(2 * MAX_SIZE);
            scalars = scalars.saturating_add(ty.scalar_count);
            (align, nesting) = (align.max(field_align), nesting.max(ty.nesting + 1));
            fields.push(Field {
                offset,
                first_scalar,
                ty,
            });
            Ok(())
        })?;
        Ok(Ty {
            size: size.next_multiple_of(align.into()),
            align,
            scalar_count: scalars,
            nesting,
            shape: Shape::Struct(fields.into()),
            space: Space::Generic,
        })
    }
}
