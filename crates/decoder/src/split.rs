//! Finds where instructions begin, in code of which nothing else is known.

use ir_core::target::Target;

use crate::machine::Machine;

/// The number that the size of every instruction is a multiple of.
pub fn instruction_align(target: &Target) -> u64 {
    match Machine::of(target) {
        Some(Machine::Aarch64) => 4,
        Some(Machine::X86_64) | None => 1,
    }
}

/// Splits code by a linear sweep. What does not decode is split as finely as it could be.
pub fn split_instructions<'a>(
    mut code: &'a [u8],
    target: &Target,
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let machine = Machine::of(target);
    let smallest = instruction_align(target) as usize;
    std::iter::from_fn(move || {
        let decoded = machine.and_then(|machine| machine.decode(code, 0));
        let size = decoded.map_or(smallest, |instruction| instruction.code.len());
        let (first, rest) = code.split_at_checked(size)?;
        code = rest;
        Some(first)
    })
}
