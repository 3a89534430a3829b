//! Finds the extent of each machine instruction, and whether it stands for anything in the source.
//!
//! A line table cannot say the latter, since a spill shares its neighbour's row there. So this
//! module reads the finished code that the compiler prints, and the line table is checked against
//! that.

use rustc_hash::FxHashMap;

use crate::debugger::Image;

/// One machine instruction.
#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    /// The address just past the instruction.
    pub(crate) end: u64,
    /// Code that stands for nothing in the source, such as a spill, has no line.
    pub(crate) line: Option<u32>,
    /// It is one of the stores that `--keep-values` adds, which have no line.
    pub(crate) is_mirror_store: bool,
}

/// A line of finished code that has bytes, in its three parts.
pub(crate) struct StepText<'a> {
    /// The bytes in hexadecimal, without their angle brackets.
    pub(crate) bytes: &'a str,
    pub(crate) effects: &'a str,
    /// The position from its ` at ` on, or nothing.
    pub(crate) position: &'a str,
}

impl<'a> StepText<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<Self> {
        const AT: &str = " at ";
        let (bytes, rest) = line.trim_start().strip_prefix('<')?.split_once('>')?;
        // A binding to memory also has an `at`, but no line number follows that one.
        let starts_number = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
        let position_start = match rest.rfind(AT) {
            Some(start) if starts_number(&rest[start + AT.len()..]) => start,
            _ => rest.len(),
        };
        let (effects, position) = rest.split_at(position_start);
        Some(Self {
            bytes,
            effects: effects.trim(),
            position,
        })
    }

    fn size(&self) -> u64 {
        self.bytes.split_whitespace().count() as u64
    }

    fn line(&self) -> Option<u32> {
        let mut words = self.position.split([' ', ':']);
        let line = words.find_map(|word| word.parse().ok())?;
        (line != 0).then_some(line)
    }
}

/// How many instructions of some SSA code load from a slot.
pub(crate) fn count_slot_loads(text: &str) -> u64 {
    text.matches(" = load slot").count() as u64
}

/// The name of the function that a line begins, if it begins one.
fn function_name(line: &str) -> Option<&str> {
    let (name, _) = line.strip_prefix("finished function @")?.split_once('(')?;
    Some(name)
}

/// Maps the address of each instruction in a listing to what is known of it.
pub(crate) fn instructions(listing: &str, image: &Image) -> FxHashMap<u64, Instruction> {
    let mut instructions = FxHashMap::default();
    // This is `None` between functions.
    let mut next_address = None;
    let mut is_in_pool = false;
    for line in listing.lines() {
        if let Some(name) = function_name(line) {
            next_address = image.symbols.get(name).copied();
        } else if is_in_pool {
            is_in_pool = line.trim() != "}";
        } else if line.trim() == "pool {" {
            is_in_pool = true;
        } else if line.trim() == "}" {
            next_address = None;
        } else if let Some(address) = next_address
            && let Some(step) = StepText::parse(line)
        {
            let end = address + step.size();
            let line = step.line();
            let is_mirror_store = line.is_none() && step.effects.starts_with("store");
            // A step without bytes is overwritten by the next, which has the same address.
            instructions.insert(
                address,
                Instruction {
                    end,
                    line,
                    is_mirror_store,
                },
            );
            next_address = Some(end);
        }
    }
    instructions
}
