//! The inputs of the generated functions.
//!
//! Each function runs once for each *round*. A round's input has a few *rows* of each lane type,
//! and each operand is loaded from a row of its own type, so that it meets that type's edge cases.

use checker::Random;

use super::types::{F16, F32, F64, I8, I16, I32, I64, Lane};

pub(super) const ROUNDS: usize = 256;
pub(super) const ROWS: usize = 3;

/// The lane types that have rows.
pub(super) const STORED_LANES: &[Lane] = &[I8, I16, I32, I64, F16, F32, F64];

/// The size of the widest vector.
pub(super) const WIDEST_BYTES: usize = 128;

/// A row has room for a load that starts at its second lane, and keeps the next row aligned.
const ROW_BYTES: usize = WIDEST_BYTES + 16;
pub(super) const ROUND_BYTES: usize = STORED_LANES.len() * ROWS * ROW_BYTES;

/// Where a row starts in the input of a round.
pub(super) fn row_offset(lane: Lane, row: usize) -> usize {
    let index = STORED_LANES.iter().position(|&it| it == lane);
    (index.expect("this lane type has rows") * ROWS + row) * ROW_BYTES
}

/// The inputs of all rounds.
pub(super) fn generate(random: &mut Random) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..ROUNDS {
        for &lane in STORED_LANES {
            for bits in rows(random, lane) {
                bytes.extend(&bits.to_le_bytes()[..lane.bits() / 8]);
            }
        }
    }
    bytes
}

fn rows(random: &mut Random, lane: Lane) -> Vec<u64> {
    let count = ROW_BYTES * 8 / lane.bits();
    // Rows of equal lanes make a comparison true in all lanes, or in all but one.
    let repeat_chance = random.pick(&[0, 0, 0, 90, 100]);
    let mut lanes: Vec<u64> = Vec::new();
    for index in 0..ROWS * count {
        let bits = if index % count > 0 && random.chance(repeat_chance) {
            lanes[index - 1]
        } else if index >= count && random.chance(15) {
            // Operands that are equal, or differ in one bit, tell the comparisons apart.
            let flipped = random.below(2) << random.below(lane.bits());
            lanes[index - count] ^ flipped as u64
        } else {
            number(random, lane)
        };
        lanes.push(bits);
    }
    lanes
}

/// The bits of a lane, which are often an edge case. The bits above the lane have no meaning.
pub(super) fn number(random: &mut Random, lane: Lane) -> u64 {
    if random.chance(25) {
        return random.bits();
    }
    let step = random.pick(&[0, 0, 1, u64::MAX]);
    let edge = match lane {
        F16 => random.pick(&[0, 0x8000, 0x3c00, 0x0400, 0x7c00, 0xfc00, 0x7e00]),
        F32 => u64::from((float_edge(random) as f32).to_bits()),
        F64 => float_edge(random).to_bits(),
        _ => integer_edge(random, lane.bits()),
    };
    edge.wrapping_add(step)
}

fn integer_edge(random: &mut Random, bits: usize) -> u64 {
    let magnitude: u64 = match random.below(5) {
        0 => 0,
        1 => random.below(70) as u64,
        2 => 1 << (bits - 1).min(63),
        3 => 1 << random.pick(&[7, 8, 15, 16, 24, 31, 32, 53]),
        _ => random.bits() >> random.below(64),
    };
    if random.chance(40) {
        return magnitude.wrapping_neg();
    }
    magnitude
}

fn float_edge(random: &mut Random) -> f64 {
    let smallest = f64::from(f32::MIN_POSITIVE);
    let largest = f64::from(f32::MAX);
    let magnitude = match random.below(6) {
        0 => random.pick(&[0.0, 0.0, f64::INFINITY, f64::NAN]),
        1 => random.pick(&[0.5, 1.0, smallest, largest, f64::MIN_POSITIVE]),
        2 => 2f64.powi(random.pick(&[7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64])),
        3 => random.below(600) as f64 / 2.0,
        _ => (random.bits() >> random.below(64)) as f64 / random.pick(&[1.0, 7.0]),
    };
    magnitude * random.pick(&[1.0, -1.0])
}
