//! Finds the extent of each machine instruction, and whether it stands for anything in the source.
//!
//! A line table cannot say the latter, since a spill there shares its neighbour's row. So this reads the
//! finished code that the compiler prints, and the line table is checked against it.

use rustc_hash::FxHashMap;

use crate::debugger::Image;

#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    pub(crate) end: u64,
    pub(crate) line: Option<u32>,
}

/// A line of finished code that has bytes: those, its effects, and its position from the `at` on.
pub(crate) fn split_step(line: &str) -> Option<(&str, &str, &str)> {
    let (bytes, rest) = line.trim_start().strip_prefix('<')?.split_once('>')?;
    let position = rest
        .rfind(" at ")
        .filter(|at| rest[at + 4..].starts_with(|next: char| next.is_ascii_digit()));
    let (effects, position) = rest.split_at(position.unwrap_or(rest.len()));
    Some((bytes, effects.trim(), position))
}

/// By address.
pub(crate) fn instructions(finished: &str, image: &Image) -> FxHashMap<u64, Instruction> {
    let (mut instructions, mut next, mut is_in_pool) = (FxHashMap::default(), None, false);
    for line in finished.lines() {
        if let Some((name, _)) = line
            .strip_prefix("finished function @")
            .and_then(|rest| rest.split_once('('))
        {
            next = image.symbols.get(name).copied();
        } else if line.trim() == "pool {" {
            is_in_pool = true;
        } else if line.trim() == "}" && !std::mem::take(&mut is_in_pool) {
            next = None;
        } else if let (Some((bytes, _, position)), Some(address), false) =
            (split_step(line), next, is_in_pool)
        {
            let end = address + bytes.split_whitespace().count() as u64;
            let line = position
                .split([' ', ':'])
                .find_map(|word| word.parse().ok())
                .filter(|&line| line != 0);
            // A step without bytes gives way to the next.
            instructions.insert(address, Instruction { end, line });
            next = Some(end);
        }
    }
    instructions
}
