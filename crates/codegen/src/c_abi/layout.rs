//! C's types, reduced to what an ABI looks at: sizes, alignments, and a summary of the fields.

use ir_core::{Error, Frame, Op, Type, check_align, check_width};

use super::summary::Summary;

/// No ABI looks inside a larger aggregate. AAPCS64 passes four `f128`s in registers.
const MAX_CLASSIFIED_SIZE: u64 = 64;

/// The size of the widest scalar that is aligned to its size. A wider one is an array of words.
const MAX_SCALAR_ALIGN: u32 = 16;
pub(super) const WORD_SIZE: u32 = 8;
/// The most bytes that x86-64 and AArch64 pass in two integer registers.
pub(super) const PAIR_SIZE: u32 = 2 * WORD_SIZE;

/// The type of an argument, a result or a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    /// An integer that is narrower than `int` travels as one, if it has an extension.
    Scalar(Type, Option<Op>),
    Aggregate(Aggregate),
    VaList,
}

/// A scalar at some offset in an aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub(super) offset: u32,
    pub(super) ty: Type,
}

/// How much memory something takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub(super) size: u32,
    pub(super) align: u32,
}

impl Extent {
    pub(super) fn of_scalar(ty: Type) -> Self {
        let size = ty.bytes().next_power_of_two();
        if size <= MAX_SCALAR_ALIGN {
            return Self { size, align: size };
        }
        Self {
            size: ty.bytes().next_multiple_of(WORD_SIZE),
            align: WORD_SIZE,
        }
    }
}

/// A struct or a union.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Aggregate {
    pub(super) extent: Extent,
    /// The largest alignment of a field, or `None` if there are no fields.
    field_align: Option<u32>,
    /// It stays empty if the aggregate is too large to matter.
    fields: Summary,
}

impl Aggregate {
    /// An aggregate without fields, which counts as an array of bytes.
    pub fn new(size: u64, align: u32) -> Result<Self, Error> {
        check_align(align)?;
        let limit = Frame::MAX_SIZE;
        if size > limit {
            let message = format!("a struct of {size} bytes is over the limit of {limit}");
            return Err(Error::new(message));
        }
        let size = size as u32;
        Ok(Self {
            extent: Extent { size, align },
            field_align: None,
            fields: Summary::EMPTY,
        })
    }

    /// A struct whose only field has this type. An integer is widened to all the bytes it takes.
    pub(super) fn wrapping(ty: Type) -> Self {
        let extent = Extent::of_scalar(ty);
        let ty = match ty {
            Type::Int(_) => Type::Int(8 * extent.size as u16),
            _ => ty,
        };
        Self {
            extent,
            field_align: Some(extent.align),
            fields: Summary::of_scalar(ty),
        }
    }

    /// Adds a field that is an array of `count` elements.
    pub fn add_field(&mut self, offset: u64, element: Layout, count: u64) -> Result<(), Error> {
        let element = match element {
            Layout::Scalar(ty, _) => {
                check_width(ty)?;
                Self::wrapping(ty)
            }
            Layout::Aggregate(aggregate) => aggregate,
            Layout::VaList => return Err(Error::new("a `va_list` cannot be a field")),
        };
        let stride = u64::from(element.extent.size);
        let field_size = stride.saturating_mul(count);
        let size = u64::from(self.extent.size);
        if offset.saturating_add(field_size) > size {
            return Err(Error::new(format!(
                "a field of {field_size} bytes at offset {offset} does not fit in a struct of {size}"
            )));
        }
        self.field_align = self.field_align.max(Some(element.extent.align));
        if size <= MAX_CLASSIFIED_SIZE {
            // Empty elements all lie at one offset, however many there are.
            let count = if stride == 0 { count.min(1) } else { count };
            let summary = element.summary();
            for index in 0..count {
                let start = (offset + index * stride) as u32;
                self.fields.add(start, &summary, element.extent);
            }
        }
        Ok(())
    }

    /// The summary of its fields, or of its bytes if it has none.
    pub(super) fn summary(&self) -> Summary {
        let mut summary = self.fields.clone();
        if self.field_align.is_none() && u64::from(self.extent.size) <= MAX_CLASSIFIED_SIZE {
            let byte = Self::wrapping(Type::I8);
            for offset in 0..self.extent.size {
                summary.add(offset, &byte.fields, byte.extent);
            }
        }
        summary
    }

    /// The alignment that its fields give it, which an attribute on the whole does not raise.
    pub(super) fn natural_align(&self) -> u32 {
        let align = self.extent.align;
        self.field_align.unwrap_or(align).min(align)
    }
}
