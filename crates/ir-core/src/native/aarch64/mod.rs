//! The native instructions of AArch64.
//!
//! An entry's encoding is its word with zeros for the operands, and an operand's field is the
//! number of its lowest bit. An Advanced SIMD instruction has an entry for each arrangement, such
//! as `add.4s`. Where its operands differ in width, the name gives the narrower arrangement.
//!
//! No entry names an extension. Those past ARMv8.0 are used only for their own intrinsics.

mod advanced_simd;
mod arrangement;
mod general;
mod group;

use std::sync::LazyLock;

pub use arrangement::Arrangement;
pub use general::*;
use rustc_hash::FxHashMap;

use super::{Kind, Native, NativeOperand};

// The fields of registers, by their names in the Arm manual.
const RD: u8 = 0;
const RN: u8 = 5;
const RA: u8 = 10;
const RM: u8 = 16;

/// Added to the field of an immediate that is encoded as its distance from its maximum.
const COUNTS_DOWN: u8 = 0x80;

/// Every entry.
pub fn table() -> &'static [&'static Native] {
    static SIMD: LazyLock<Vec<Native>> = LazyLock::new(|| {
        let groups = advanced_simd::GROUPS.iter();
        groups.flat_map(group::Group::entries).collect()
    });
    static TABLE: LazyLock<Vec<&Native>> =
        LazyLock::new(|| general::ALL.iter().copied().chain(&*SIMD).collect());
    &TABLE
}

/// The entry of an Advanced SIMD instruction, if it has this arrangement.
pub fn find(mnemonic: &str, arrangement: Arrangement) -> Option<&'static Native> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Native>> = LazyLock::new(|| {
        let entries = table().iter();
        entries.map(|&native| (native.name, native)).collect()
    });
    let name = format!("{mnemonic}.{arrangement}");
    BY_NAME.get(name.as_str()).copied()
}

/// Whether an immediate is a count that starts from one, and so is given as that count less one.
pub fn counts_from_one(operand: &NativeOperand) -> bool {
    operand.field & COUNTS_DOWN != 0
}

/// The word of an instruction, given the number of each register and the value of each immediate.
pub fn encode(native: &Native, operands: impl IntoIterator<Item = u32>) -> u32 {
    let mut word = native.encoding;
    for (form, number) in native.operands().zip(operands) {
        let bits = match form.kind {
            Kind::Immediate(max) if counts_from_one(form) => max as u32 - number,
            _ => number,
        };
        word |= bits << (form.field & !COUNTS_DOWN);
    }
    word
}
