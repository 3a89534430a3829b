//! Each ABI's rules for a struct or a union: which pieces of it travel as scalars, if any do.

use ir_core::target::AggregateAbi;
use ir_core::{Error, Type};

use super::layout::{Aggregate, Extent, PAIR_SIZE, Piece, WORD_SIZE};
use super::summary::Class;
use super::transport::Transport;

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
    let summary = aggregate.summary();
    let is_small = size <= PAIR_SIZE;
    match abi {
        AggregateAbi::Eightbytes if is_small => eightbytes(size, summary.classes_at(0)),
        AggregateAbi::Homogeneous => match summary.homogeneous_floats(size) {
            Some((ty, count)) => Some(array(ty, count)),
            None => is_small.then(|| array(Type::I64, size.div_ceil(WORD_SIZE))),
        },
        AggregateAbi::SingleScalar => Some(array(summary.single_scalar(size)?, 1)),
        AggregateAbi::Eightbytes | AggregateAbi::InMemory => None,
    }
}

/// One piece for each eight bytes that are not all padding.
fn eightbytes(size: u32, classes: [Class; 2]) -> Option<Vec<Piece>> {
    use Class::*;
    match classes {
        [Sse, SseUp] => return Some(array(Type::F128, 1)),
        [X87, X87Up] => return Some(array(Type::F80, 1)),
        _ => {}
    }
    let mut pieces = Vec::new();
    for (offset, class) in [0, WORD_SIZE].into_iter().zip(classes) {
        let bits = if size <= offset + 4 { 32 } else { 64 };
        let ty = match class {
            Padding => continue,
            Integer => Type::Int(bits),
            Sse => Type::Float(bits),
            SseUp | X87 | X87Up | Memory => return None,
        };
        pieces.push(Piece { offset, ty });
    }
    Some(pieces)
}

/// Pieces of one type, side by side.
fn array(ty: Type, count: u32) -> Vec<Piece> {
    let stride = Extent::of_scalar(ty).size;
    let offsets = (0..count).map(|index| index * stride);
    offsets.map(|offset| Piece { offset, ty }).collect()
}
