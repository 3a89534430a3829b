//! An LLVM type with its layout, and the ways to take one apart.
//!
//! A *leaf* is a scalar or a vector within a value. A value can be seen as the list of its
//! *scalars*, or of its *parts*. Those are the same, except that a vector is one part if SSA code
//! has a type for it.
//!
//! Invariant: a value's scalars are listed in the order of their members and lanes.

use std::sync::Arc;

use ir_core::ssa::Space;
use ir_core::{Type, ValueId};
use smallvec::SmallVec;

use crate::Result;
use crate::syntax::Cursor;

/// How many scalars one LLVM value may be split into.
const MAX_SCALARS: u32 = 4096;

/// The SSA values that one LLVM value is split into.
pub(crate) type Scalars = SmallVec<[ValueId; 4]>;

/// An LLVM type. [`Type`] is the type of one scalar in our own IR.
#[derive(Clone)]
pub(crate) struct Ty {
    /// The distance in bytes between two of them in an array.
    pub size: u64,
    pub align: u32,
    /// How many scalars it is split into. The count saturates at `u32::MAX`.
    pub scalar_count: u32,
    /// How many levels of arrays and structs it has.
    pub(super) nesting: u16,
    pub shape: Shape,
    /// For a pointer or a vector of them, the address space that it points into.
    pub space: Space,
}

#[derive(Clone)]
pub(crate) enum Shape {
    Void,
    /// An integer, a float or a pointer.
    Scalar(Type),
    /// The type of the lanes, and their number.
    Vector(Type, u32),
    /// The type of the elements, and their number.
    Array(Arc<Ty>, u64),
    Struct(Arc<[Member]>),
    /// A type that may take room in memory, but that no value may have. Errors use this name.
    Unsupported(&'static str),
}

/// A field of a struct, an element of an array or a lane of a vector.
#[derive(Clone)]
pub(crate) struct Member {
    pub offset: u64,
    /// How many scalars of the enclosing value come before this member's.
    pub first_scalar: u64,
    pub ty: Ty,
}

/// A scalar or a vector within a value.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    /// The offset in bytes from the value's start.
    pub offset: u64,
    pub element: Type,
    pub lanes: u32,
    /// Distinguishes a vector of one lane from a scalar.
    pub is_vector: bool,
}

impl Leaf {
    /// The type of the one part that this leaf is, unless its lanes are parts of their own.
    pub(crate) fn vector_type(self) -> Option<Type> {
        Type::vector(self.element, self.lanes)
    }

    /// The type of a single lane, or the integer that has the bits of several.
    pub(crate) fn joined_type(self) -> Type {
        if self.lanes == 1 {
            return self.element;
        }
        Type::Int((self.lanes * self.element.bits()) as u16)
    }
}

pub(crate) type Leaves = SmallVec<[Leaf; 2]>;

/// The type of each scalar of these leaves.
pub(crate) fn scalar_types(leaves: &[Leaf]) -> impl Iterator<Item = Type> {
    let lane_types = |leaf: &Leaf| std::iter::repeat_n(leaf.element, leaf.lanes as usize);
    leaves.iter().flat_map(lane_types)
}

/// The type of each part of these leaves.
pub(crate) fn part_types(leaves: &[Leaf]) -> impl Iterator<Item = Type> {
    leaves.iter().flat_map(|leaf| match leaf.vector_type() {
        Some(ty) => std::iter::repeat_n(ty, 1),
        None => std::iter::repeat_n(leaf.element, leaf.lanes as usize),
    })
}

impl Ty {
    /// A type of `bits` bits that counts as one scalar. Its size is rounded up to its alignment.
    pub(super) fn primitive(bits: u64, align: u32, shape: Shape) -> Self {
        // An alignment is a power of two, so this needs no division.
        let padding = u64::from(align) - 1;
        Self {
            size: (bits.div_ceil(8) + padding) & !padding,
            align,
            scalar_count: 1,
            nesting: 0,
            shape,
            space: Space::Generic,
        }
    }

    /// Whether this is the scalar type `ty`.
    pub(crate) fn is_scalar(&self, ty: Type) -> bool {
        matches!(self.shape, Shape::Scalar(scalar) if scalar == ty)
    }

    /// The leaves of a value of this type, or an error at `at` if there can be no such value.
    pub(crate) fn leaves(&self, at: &Cursor<'_>) -> Result<Leaves> {
        if self.scalar_count > MAX_SCALARS {
            return Err(at.unsupported(format_args!("a value of more than {MAX_SCALARS} scalars")));
        }
        let mut leaves = Leaves::new();
        match self.collect_leaves(0, &mut leaves) {
            Ok(()) => Ok(leaves),
            Err(name) => Err(at.unsupported(format_args!("a value of type {name}"))),
        }
    }

    /// Appends the leaves of a value at `offset`. Fails with the name of an unsupported type.
    fn collect_leaves(
        &self,
        offset: u64,
        leaves: &mut Leaves,
    ) -> std::result::Result<(), &'static str> {
        let leaf = |element, lanes, is_vector| Leaf {
            offset,
            element,
            lanes,
            is_vector,
        };
        match &self.shape {
            &Shape::Scalar(element) => leaves.push(leaf(element, 1, false)),
            &Shape::Vector(element, lanes) => leaves.push(leaf(element, lanes, true)),
            Shape::Unsupported(name) => return Err(name),
            Shape::Void => {}
            // An aggregate without scalars may still have a huge number of empty members.
            Shape::Array(..) | Shape::Struct(_) if self.scalar_count == 0 => {}
            Shape::Array(element, count) => {
                for index in 0..*count {
                    element.collect_leaves(offset + index * element.size, leaves)?;
                }
            }
            Shape::Struct(fields) => {
                for field in fields.iter() {
                    field.ty.collect_leaves(offset + field.offset, leaves)?;
                }
            }
        }
        Ok(())
    }

    /// How many members or lanes it has.
    pub(crate) fn member_count(&self) -> u64 {
        match &self.shape {
            Shape::Struct(fields) => fields.len() as u64,
            Shape::Array(_, count) => *count,
            Shape::Vector(_, lanes) => (*lanes).into(),
            Shape::Void | Shape::Scalar(_) | Shape::Unsupported(_) => 0,
        }
    }

    pub(crate) fn member_in_bounds(&self, index: u64) -> Option<Member> {
        if index >= self.member_count() {
            return None;
        }
        self.member(index)
    }

    /// The index into an array or a vector may be out of bounds, as it may in an address.
    fn member(&self, index: u64) -> Option<Member> {
        let element = match &self.shape {
            Shape::Struct(fields) => return fields.get(usize::try_from(index).ok()?).cloned(),
            Shape::Array(element, _) => Ty::clone(element),
            &Shape::Vector(lane, _) => Ty::primitive(lane.bits().into(), 1, Shape::Scalar(lane)),
            Shape::Void | Shape::Scalar(_) | Shape::Unsupported(_) => return None,
        };
        Some(Member {
            offset: index.wrapping_mul(element.size),
            first_scalar: index.wrapping_mul(element.scalar_count.into()),
            ty: element,
        })
    }
}

/// Follows the indices of a `getelementptr` through a type.
pub(crate) struct Indexer {
    ty: Ty,
    is_at_first_index: bool,
}

impl Indexer {
    pub(crate) fn new(ty: Ty) -> Self {
        Self {
            ty,
            is_at_first_index: true,
        }
    }

    /// Applies the next index. For a constant one, returns the offset that it adds. For `None`,
    /// returns the stride that the index has to be multiplied by.
    pub(crate) fn step(&mut self, index: Option<i64>, at: &Cursor<'_>) -> Result<i64> {
        let factor = index.unwrap_or(1) as u64;
        // The first index steps over whole values, as if the pointer pointed into an array.
        if self.is_at_first_index {
            self.is_at_first_index = false;
            return Ok(self.ty.size.wrapping_mul(factor) as i64);
        }
        let is_variable_field = index.is_none() && matches!(self.ty.shape, Shape::Struct(_));
        match self.ty.member(factor) {
            Some(member) if !is_variable_field => {
                self.ty = member.ty;
                Ok(member.offset as i64)
            }
            _ => Err(at.error("this index does not name a member")),
        }
    }
}
