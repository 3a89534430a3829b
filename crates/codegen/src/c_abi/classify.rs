//! Each ABI's rules for a struct or a union: which pieces of it travel as scalars, if any do.

use ir_core::target::AggregateAbi;
use ir_core::{Error, Type};

use super::layout::{Aggregate, Extent, Piece, WORD_SIZE};
use super::transport::Transport;

/// The most bytes that x86-64 and AArch64 pass in two integer registers.
const PAIR_SIZE: u32 = 2 * WORD_SIZE;
/// The most members of a homogeneous floating-point aggregate.
const MAX_HOMOGENEOUS_MEMBERS: u32 = 4;

/// How an argument travels, as long as there are registers left.
pub(super) fn argument(abi: AggregateAbi, aggregate: &Aggregate) -> Transport {
    let extent = aggregate.extent;
    let in_pieces = |pieces, group_align| Transport::Pieces {
        extent,
        pieces,
        group_align,
    };
    if extent.size == 0 {
        return in_pieces(Vec::new(), None);
    }
    match (abi, pieces(abi, aggregate)) {
        (AggregateAbi::Homogeneous, Some(pieces)) => {
            let align = aggregate.natural_align().clamp(WORD_SIZE, PAIR_SIZE);
            in_pieces(pieces, Some(align))
        }
        (AggregateAbi::Homogeneous, None) => Transport::Reference(extent),
        // The x87 takes results only.
        (AggregateAbi::Eightbytes, Some(pieces)) if pieces.iter().any(|it| it.ty == Type::F80) => {
            Transport::ByValue(extent)
        }
        (AggregateAbi::Eightbytes | AggregateAbi::SingleScalar | AggregateAbi::InMemory, found) => {
            match found {
                Some(pieces) => in_pieces(pieces, None),
                None => Transport::ByValue(extent),
            }
        }
    }
}

/// How a result travels, or `None` if the callee leaves it in the caller's memory.
pub(super) fn result(abi: AggregateAbi, aggregate: &Aggregate) -> Result<Option<Transport>, Error> {
    let extent = aggregate.extent;
    let pieces = if extent.size == 0 {
        Some(Vec::new())
    } else if abi == AggregateAbi::InMemory {
        let message = "a struct as a result is not supported on this target";
        return Err(Error::new(message));
    } else {
        pieces(abi, aggregate)
    };
    Ok(pieces.map(|pieces| Transport::Pieces {
        extent,
        pieces,
        group_align: None,
    }))
}

/// The scalars that stand for an aggregate, or `None` if it stays in memory.
fn pieces(abi: AggregateAbi, aggregate: &Aggregate) -> Option<Vec<Piece>> {
    let size = aggregate.extent.size;
    let scalars = aggregate.scalars();
    match abi {
        AggregateAbi::Eightbytes if aggregate.has_unaligned_field() => None,
        AggregateAbi::Eightbytes => eightbytes(size, &scalars),
        AggregateAbi::Homogeneous => homogeneous_floats(size, &scalars).or_else(|| words(size)),
        AggregateAbi::SingleScalar => {
            let is_single =
                matches!(scalars[..], [only] if Extent::of_scalar(only.ty).size == size);
            is_single.then_some(scalars)
        }
        AggregateAbi::InMemory => None,
    }
}

/// The classes of section 3.2.3 of the System V ABI for x86-64.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Padding,
    Integer,
    Sse,
    SseUp,
    X87,
    X87Up,
    Memory,
}

impl Class {
    /// The class of an eightbyte that holds two fields.
    fn merge(self, other: Self) -> Self {
        use Class::*;
        match (self, other) {
            _ if self == other => self,
            (Padding, class) | (class, Padding) => class,
            (Memory, _) | (_, Memory) => Memory,
            (Integer, _) | (_, Integer) => Integer,
            (X87 | X87Up, _) | (_, X87 | X87Up) => Memory,
            _ => Sse,
        }
    }
}

/// One piece for each eight bytes that are not all padding. The scalars have to be aligned.
fn eightbytes(size: u32, scalars: &[Piece]) -> Option<Vec<Piece>> {
    use Class::*;
    if size > PAIR_SIZE {
        return None;
    }
    let mut classes = [Padding; 2];
    for &Piece { offset, ty } in scalars {
        let own: &[Class] = match ty {
            Type::F80 => &[X87, X87Up],
            Type::F128 => &[Sse, SseUp],
            Type::I128 => &[Integer, Integer],
            Type::Int(_) => &[Integer],
            Type::Float(_) | Type::BF16 => &[Sse],
        };
        let covered = &mut classes[(offset / WORD_SIZE) as usize..];
        for (class, &other) in covered.iter_mut().zip(own) {
            *class = class.merge(other);
        }
    }

    let whole = |ty| Some(vec![Piece { offset: 0, ty }]);
    match classes {
        [Sse, SseUp] => return whole(Type::F128),
        [X87, X87Up] => return whole(Type::F80),
        _ => {}
    }
    let mut pieces = Vec::new();
    for (offset, class) in [0, WORD_SIZE].into_iter().zip(classes) {
        let bits = if size <= offset + 4 { 32 } else { 64 };
        let ty = match class {
            Padding => continue,
            Integer => Type::Int(bits),
            Sse | SseUp => Type::Float(bits),
            X87 | X87Up | Memory => return None,
        };
        pieces.push(Piece { offset, ty });
    }
    Some(pieces)
}

/// The members of a homogeneous floating-point aggregate, as AAPCS64 defines it. It has no
/// padding.
fn homogeneous_floats(size: u32, scalars: &[Piece]) -> Option<Vec<Piece>> {
    let ty = scalars.first()?.ty;
    let stride = Extent::of_scalar(ty).size;
    let count = size / stride;
    if !ty.is_float() || !size.is_multiple_of(stride) || count > MAX_HOMOGENEOUS_MEMBERS {
        return None;
    }
    let offsets = (0..count).map(|index| index * stride);
    let members: Vec<Piece> = offsets.map(|offset| Piece { offset, ty }).collect();
    let has_only_these = scalars.iter().all(|scalar| members.contains(scalar));
    let has_all_these = members.iter().all(|member| scalars.contains(member));
    (has_only_these && has_all_these).then_some(members)
}

/// The words of an aggregate that fits in two registers.
fn words(size: u32) -> Option<Vec<Piece>> {
    if size > PAIR_SIZE {
        return None;
    }
    let ty = Type::I64;
    let offsets = (0..size).step_by(WORD_SIZE as usize);
    Some(offsets.map(|offset| Piece { offset, ty }).collect())
}
