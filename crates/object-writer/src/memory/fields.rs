//! Encodes relocated fields, as the ELF supplements for x86-64 and AArch64 define them.

use ir_core::RelocationKind;
use ir_core::target::{Isa, Target};

/// The machines whose code can be linked in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    Aarch64,
    X86_64,
}

impl Machine {
    /// Returns `None` for any other target, which includes a client's own architecture.
    pub fn of(target: &Target) -> Option<Self> {
        match target.isa? {
            Isa::Aarch64 => Some(Self::Aarch64),
            Isa::X86_64 => Some(Self::X86_64),
            Isa::Nvptx | Isa::Wasm32 => None,
        }
    }
}

/// Why a field cannot be relocated.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Failure {
    NoAddress,
    OutOfReach,
    PastEnd,
    Unsupported,
}

/// `adrp` counts in pages of 4 KiB, whatever size the system's pages have.
const PAGE_BITS: u32 = 12;

/// Makes the field that begins `bytes`, and will lie at `place`, refer to the address `value`.
pub(super) fn write(
    machine: Machine,
    kind: RelocationKind,
    bytes: &mut [u8],
    place: u64,
    value: u64,
) -> Result<(), Failure> {
    use RelocationKind::*;

    let distance = value.wrapping_sub(place) as i64;
    let page_offset = value as u32 % (1 << PAGE_BITS);
    match (machine, kind) {
        (_, Address) => store(bytes, value.to_le_bytes()),
        (_, Relative64) => store(bytes, distance.to_le_bytes()),
        (_, Absolute32) => {
            let value = u32::try_from(value).map_err(|_| Failure::OutOfReach)?;
            store(bytes, value.to_le_bytes())
        }
        (_, Relative32 | StubRelative32) | (Machine::X86_64, Call) => {
            store(bytes, signed(distance, 32)?.to_le_bytes())
        }
        (Machine::Aarch64, Call | Jump) => set_bits(bytes, 0, 26, signed(distance >> 2, 26)?),
        (Machine::Aarch64, Page) => {
            let pages = (value >> PAGE_BITS) as i64 - (place >> PAGE_BITS) as i64;
            let pages = signed(pages, 21)?;
            set_bits(bytes, 29, 2, pages)?;
            set_bits(bytes, 5, 19, pages >> 2)
        }
        (Machine::Aarch64, PageOffset) => set_bits(bytes, 10, 12, page_offset),
        // By now this refers to the GOT entry itself. The load's offset counts words.
        (Machine::Aarch64, GotPageOffset) => set_bits(bytes, 10, 12, page_offset / 8),
        _ => Err(Failure::Unsupported),
    }
}

/// The low bits of a number that has to fit in a signed field of this width.
fn signed(number: i64, width: u32) -> Result<u32, Failure> {
    match number >> (width - 1) {
        0 | -1 => Ok(number as u32),
        _ => Err(Failure::OutOfReach),
    }
}

fn store<const N: usize>(bytes: &mut [u8], value: [u8; N]) -> Result<(), Failure> {
    *bytes.first_chunk_mut().ok_or(Failure::PastEnd)? = value;
    Ok(())
}

/// Replaces `width` bits of an instruction, from bit `low` up, with the low bits of `value`.
fn set_bits(bytes: &mut [u8], low: u32, width: u32, value: u32) -> Result<(), Failure> {
    let word = u32::from_le_bytes(*bytes.first_chunk().ok_or(Failure::PastEnd)?);
    let mask = ((1 << width) - 1) << low;
    store(bytes, (word & !mask | value << low & mask).to_le_bytes())
}
