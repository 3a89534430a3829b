//! Reads types, and lays them out as it goes.
//!
//! Invariant: no type nests deeper than [`MAX_NESTING`], so recursion over one is bounded.

use std::sync::{Arc, OnceLock};

use ir_core::Type;
use ir_core::ssa::Space;
use ir_core::target::Target;

use super::layout::DataLayout;
use super::ty::{Leaves, Member, Shape, Ty};
use super::typed_pointers::may_begin_suffix;
use crate::Result;
use crate::syntax::{Cursor, Item, NameMap, Outline};

/// How deep types and constants may nest.
pub(crate) const MAX_NESTING: u16 = 256;

/// The size in bytes of the largest type. It leaves room to add sizes without overflow.
const MAX_SIZE: u64 = 1 << 60;

/// The definition of a `%name`. It may refer to later ones, so it is read on first use.
struct NamedType<'a> {
    text: Cursor<'a>,
    parsed: OnceLock<Ty>,
}

/// What is needed to read any type of a module.
pub(crate) struct Types<'a> {
    pub address_type: Type,
    has_address_spaces: bool,
    layout: DataLayout,
    /// The integers of 1 to 64 bits, which with `ptr` are nearly all the types of code.
    narrow_integers: Vec<Ty>,
    named: NameMap<'a, NamedType<'a>>,
}

impl<'a> Types<'a> {
    pub(crate) fn new(outline: &Outline<'a>, target: &Target) -> Result<Self> {
        let mut types = Self {
            address_type: target.address_type(),
            has_address_spaces: target.features.has_address_spaces,
            layout: DataLayout::new(outline.data_layout, target.address_bits)?,
            narrow_integers: Vec::new(),
            named: NameMap::new(0),
        };
        types.narrow_integers = (1..=64).map(|bits| types.integer(bits)).collect();
        for Item { name, text } in &outline.types {
            let definition = NamedType {
                text: *text,
                parsed: OnceLock::new(),
            };
            let earlier = types.named.insert(name.clone(), definition);
            if earlier.is_some() {
                return Err(text.error(format!("type `%{name}` is defined twice")));
            }
        }
        // Reading all definitions here reports their errors in text order.
        for item in &outline.types {
            let definition = types.named.get(&item.name).expect("it was just inserted");
            types.resolve(definition, 0)?;
        }
        Ok(types)
    }

    #[inline]
    pub(crate) fn parse(&self, cursor: &mut Cursor<'a>) -> Result<Ty> {
        match self.eat_common(cursor) {
            Some(ty) => Ok(ty),
            None => self.parse_nested(cursor, 0),
        }
    }

    /// Reads `ptr` or a narrow integer, if one comes next and has no suffix.
    #[inline]
    fn eat_common(&self, cursor: &mut Cursor<'a>) -> Option<Ty> {
        let mut ahead = *cursor;
        let bits = match *ahead.word().as_bytes() {
            [b'p', b't', b'r'] => None,
            [b'i', ones @ b'1'..=b'9'] => Some(ones - b'0'),
            [b'i', tens @ b'1'..=b'9', ones @ b'0'..=b'9'] => {
                Some(10 * (tens - b'0') + (ones - b'0'))
            }
            _ => return None,
        };
        if may_begin_suffix(ahead.peek()) {
            return None;
        }
        let ty = match bits {
            Some(bits) => self.narrow_integers.get(usize::from(bits) - 1)?.clone(),
            None => self.pointer(Space::Generic),
        };
        *cursor = ahead;
        Some(ty)
    }

    /// Reads the type of a value, and returns its leaves.
    pub(crate) fn parse_leaves(&self, cursor: &mut Cursor<'a>) -> Result<Leaves> {
        let start = *cursor;
        self.parse(cursor)?.leaves(&start)
    }

    /// Reads `addrspace(N)`, if that comes next. The numbers are NVPTX's.
    pub(crate) fn parse_space(&self, cursor: &mut Cursor<'a>) -> Result<Space> {
        let start = *cursor;
        if !cursor.eat_word("addrspace") {
            return Ok(Space::Generic);
        }
        cursor.expect(b'(')?;
        let number: u32 = cursor.number()?;
        let space = match number {
            0 => Space::Generic,
            1 if self.has_address_spaces => Space::Global,
            3 if self.has_address_spaces => Space::Shared,
            4 if self.has_address_spaces => Space::Constant,
            5 if self.has_address_spaces => Space::Local,
            _ => return Err(start.unsupported(format_args!("`addrspace` {number} on this target"))),
        };
        cursor.expect(b')')?;
        Ok(space)
    }

    /// Reads a type within `depth` others. This function recurses, so each case is a function of
    /// its own, which keeps this one's stack frame small.
    fn parse_nested(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Ty> {
        let start = *cursor;
        let too_deep = || {
            let message =
                format!("this type contains itself, or nests more than {MAX_NESTING} deep");
            start.error(message)
        };
        if depth > MAX_NESTING {
            return Err(too_deep());
        }
        let first = cursor.peek();
        if matches!(first, b'%' | b'[' | b'{' | b'<')
            && let Some(pointer) = self.pointer_to_aggregate(cursor)?
        {
            return Ok(pointer);
        }
        let ty = match first {
            b'%' => self.named(cursor, depth),
            b'[' => self.array(cursor, depth),
            b'{' => self.structure(cursor, false, depth),
            b'<' => self.vector_or_packed_struct(cursor, depth),
            _ => self.keyword_or_pointer(cursor),
        }?;
        // A named type that had already been read did not count towards `depth`.
        if ty.nesting > MAX_NESTING {
            return Err(too_deep());
        }
        if ty.size > MAX_SIZE {
            return Err(start.error("this type is too large"));
        }
        Ok(ty)
    }

    fn named(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Ty> {
        let start = *cursor;
        let name = cursor.name(b'%')?;
        match self.named.get(&name) {
            Some(definition) => self.resolve(definition, depth),
            None => Err(start.error(format!("type `%{name}` is not defined"))),
        }
    }

    /// Returns a named type, and reads its definition if this is the first use.
    fn resolve(&self, definition: &NamedType<'a>, depth: u16) -> Result<Ty> {
        if let Some(ty) = definition.parsed.get() {
            return Ok(ty.clone());
        }
        let mut cursor = definition.text;
        cursor.expect_word("type")?;
        // Brackets add to the depth themselves. An alias has none, but may still be circular.
        let is_alias = cursor.peek() == b'%';
        let ty = self.parse_nested(&mut cursor, depth + u16::from(is_alias))?;
        cursor.expect_end()?;
        Ok(definition.parsed.get_or_init(|| ty).clone())
    }

    fn keyword_or_pointer(&self, cursor: &mut Cursor<'a>) -> Result<Ty> {
        let ty = self.keyword(cursor)?;
        let pointer = self.pointer_suffix(cursor)?;
        Ok(pointer.unwrap_or(ty))
    }

    fn keyword(&self, cursor: &mut Cursor<'a>) -> Result<Ty> {
        let start = *cursor;
        let opaque = |name| Ty::primitive(0, 1, Shape::Unsupported(name));
        let ty = match cursor.word() {
            "ptr" => self.pointer(self.parse_space(cursor)?),
            word if let Some(Ok(bits @ 1..)) = word.strip_prefix('i').map(str::parse::<u32>) => {
                self.integer(bits)
            }
            "void" => Ty {
                scalar_count: 0,
                ..Ty::primitive(0, 1, Shape::Void)
            },
            "float" => self.float(Type::F32),
            "double" => self.float(Type::F64),
            "half" => self.float(Type::F16),
            "bfloat" => self.float(Type::BF16),
            "x86_fp80" => self.float(Type::F80),
            "fp128" => self.float(Type::F128),
            "opaque" => opaque("`opaque`"),
            "metadata" => opaque("`metadata`"),
            "token" => opaque("`token`"),
            "" => return Err(start.expected("a type")),
            word => {
                let message = format!("expected a type, but `{word}` is unknown or not supported");
                return Err(start.error(message));
            }
        };
        Ok(ty)
    }

    pub(super) fn pointer(&self, space: Space) -> Ty {
        let bits = self.address_type.bits().into();
        let shape = Shape::Scalar(self.address_type);
        Ty {
            space,
            ..Ty::primitive(bits, self.layout.pointer_align, shape)
        }
    }

    fn integer(&self, bits: u32) -> Ty {
        let shape = if bits <= Type::MAX_BITS {
            Shape::Scalar(Type::Int(bits as u16))
        } else {
            Shape::Unsupported("integer with more than 8192 bits")
        };
        Ty::primitive(bits.into(), self.layout.integer_align(bits.into()), shape)
    }

    fn float(&self, ty: Type) -> Ty {
        let bits = ty.bits().into();
        Ty::primitive(bits, self.layout.float_align(bits), Shape::Scalar(ty))
    }

    /// Reads `[N x T]`.
    fn array(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Ty> {
        cursor.expect(b'[')?;
        let count: u64 = cursor.number()?;
        cursor.expect_word("x")?;
        let element = self.parse_nested(cursor, depth + 1)?;
        cursor.expect(b']')?;
        let clamped_count = count.try_into().unwrap_or(u32::MAX);
        Ok(Ty {
            size: element.size.saturating_mul(count),
            align: element.align,
            scalar_count: element.scalar_count.saturating_mul(clamped_count),
            nesting: element.nesting + 1,
            shape: Shape::Array(Arc::new(element), count),
            space: Space::Generic,
        })
    }

    /// Reads `<N x T>` or `<{ T, U }>`.
    fn vector_or_packed_struct(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Ty> {
        cursor.expect(b'<')?;
        let ty = if cursor.peek() == b'{' {
            self.structure(cursor, true, depth)
        } else {
            self.vector(cursor, depth)
        }?;
        cursor.expect(b'>')?;
        Ok(ty)
    }

    /// Reads the `N x T` of a vector. Its lanes are packed bit by bit.
    fn vector(&self, cursor: &mut Cursor<'a>, depth: u16) -> Result<Ty> {
        let start = *cursor;
        if cursor.eat_word("vscale") {
            return Err(start.unsupported("a scalable vector"));
        }
        let lanes: u32 = cursor.number()?;
        cursor.expect_word("x")?;
        let element = self.parse_nested(cursor, depth + 1)?;
        let (lane_bits, shape) = match element.shape {
            Shape::Scalar(lane) if lanes > 0 => (lane.bits().into(), Shape::Vector(lane, lanes)),
            Shape::Unsupported(_) => (element.size * 8, element.shape),
            _ => return Err(start.error("a vector must have one or more scalars")),
        };
        let bits = lane_bits.saturating_mul(lanes.into());
        Ok(Ty {
            scalar_count: lanes,
            space: element.space,
            ..Ty::primitive(bits, self.layout.vector_align(bits), shape)
        })
    }

    /// Reads `{ T, U }`. A packed struct has no padding.
    fn structure(&self, cursor: &mut Cursor<'a>, is_packed: bool, depth: u16) -> Result<Ty> {
        let mut fields = Vec::new();
        let mut size = 0u64;
        let mut align = 1;
        let mut scalar_count = 0u32;
        let mut nesting = 0;
        cursor.list(*b"{}", |cursor| {
            let ty = self.parse_nested(cursor, depth + 1)?;
            let field_align = if is_packed { 1 } else { ty.align };
            let offset = size.next_multiple_of(field_align.into());
            let first_scalar = scalar_count.into();
            // The cap prevents overflow, and still leaves the struct too large to be accepted.
            size = (offset + ty.size).min(2 * MAX_SIZE);
            align = align.max(field_align);
            scalar_count = scalar_count.saturating_add(ty.scalar_count);
            nesting = nesting.max(ty.nesting + 1);
            fields.push(Member {
                offset,
                first_scalar,
                ty,
            });
            Ok(())
        })?;
        Ok(Ty {
            size: size.next_multiple_of(align.into()),
            align,
            scalar_count,
            nesting,
            shape: Shape::Struct(fields.into()),
            space: Space::Generic,
        })
    }
}
