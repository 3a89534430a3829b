//! What each operation on vectors computes. A vector's first lane has its lowest bits.

use super::arithmetic;
use crate::program::Op::{self, *};
use crate::program::Type;

/// The bits of a value, with its type.
pub(super) type Typed = (Type, u128);

/// Computes a value of type `result`. Returns `None` if any lane of it is undefined.
pub(super) fn compute(op: Op, result: Type, operands: &[Typed]) -> Option<u128> {
    if matches!(op, Copy | Bitcast) {
        return Some(operands[0].1);
    }
    let mut bits = 0;
    for index in 0..result.lane_count() {
        let lane = compute_lane(op, result.lane(), operands, index)?;
        bits |= lane << (index * result.lane().bits());
    }
    Some(bits)
}

fn compute_lane(op: Op, result: Type, operands: &[Typed], index: u32) -> Option<u128> {
    let first = operands[0];
    let count = first.0.lane_count();
    let combine = |op| {
        let step = |total, next| arithmetic::compute(op, result, result, [total, next, 0]);
        let mut others = (1..count).map(|index| lane(first, index));
        others.try_fold(lane(first, 0), step)
    };
    match (op, operands) {
        (Splat, _) => Some(first.1),
        (Extract, &[_, (_, at)]) => (at < count.into()).then(|| lane(first, at as u32)),
        (Insert, &[_, _, (_, at)]) if at >= count.into() => None,
        (Insert, &[_, (_, inserted), (_, at)]) if at == index.into() => Some(inserted),
        (Insert, _) => Some(lane(first, index)),
        (Shuffle, &[_, _, indices]) => {
            let picked = lane(indices, index) as u32;
            Some(lane(operands[(picked / count) as usize], picked % count))
        }
        (ReduceAdd, _) => combine(Add),
        (ReduceXor, _) => combine(Xor),
        (ReduceUMax, _) => combine(UMax),
        _ => {
            let mut inputs = [0; 3];
            for (input, &operand) in inputs.iter_mut().zip(operands) {
                *input = lane(operand, index);
            }
            arithmetic::compute(op, result, first.0.lane(), inputs)
        }
    }
}

/// One lane of a vector. A scalar serves for every lane.
fn lane((ty, bits): Typed, index: u32) -> u128 {
    ty.lane_of(bits, index % ty.lane_count())
}
