//! The limit on how far a function may grow when its operations are split into the machine's.
//!
//! One short line can stand for millions of instructions, as a product of vectors of wide integers
//! does. The limit keeps time and memory in proportion to the input.

use super::Function;
use crate::{Error, Origin};

/// Any function may have this many operations.
const BASE: usize = 250_000;
/// Each instruction of the input allows this many more.
const PER_INSTRUCTION: usize = 64;

/// How many operations a function may have.
#[derive(Clone, Copy)]
pub struct SizeLimit(usize);

impl Default for SizeLimit {
    fn default() -> Self {
        Self(BASE)
    }
}

impl SizeLimit {
    /// Neighbours with one origin count as one instruction, so splitting does not raise the limit.
    pub fn of(function: &Function) -> Self {
        let mut limit = Self::default();
        let mut previous = Origin::NONE;
        for origin in origins(function) {
            if origin != previous || origin == Origin::NONE {
                limit.add_instruction();
            }
            previous = origin;
        }
        limit
    }

    /// Allows for one more instruction of the input.
    pub fn add_instruction(&mut self) {
        self.0 += PER_INSTRUCTION;
    }

    /// Fails if the instruction at `origin` has brought its function to too large a `size`.
    #[inline]
    pub fn check(self, size: usize, origin: Origin) -> Result<(), Error> {
        if size <= self.0 {
            return Ok(());
        }
        Err(self.error(origin))
    }

    /// Fails at the first instruction of the function that is over the limit.
    pub fn check_function(self, function: &Function) -> Result<(), Error> {
        let lengths = function.blocks.values().map(|block| block.insts.len() + 1);
        if lengths.sum::<usize>() <= self.0 {
            return Ok(());
        }
        match origins(function).nth(self.0) {
            Some(origin) => Err(self.error(origin)),
            None => Ok(()),
        }
    }

    #[cold]
    fn error(self, origin: Origin) -> Error {
        origin.error(format!(
            "splitting vectors and wide numbers makes the function too large: \
             the limit is {BASE} operations, and {PER_INSTRUCTION} more for each instruction"
        ))
    }
}

/// The origins of the instructions and terminators that make code.
fn origins(function: &Function) -> impl Iterator<Item = Origin> {
    function.blocks.values().flat_map(|block| {
        let code = block.insts.iter().filter(|inst| !inst.is_debug());
        code.map(|inst| inst.origin)
            .chain([block.terminator_origin])
    })
}
