//! The functions that are described, as an optimising backend for x86-64 might know them.
//!
//! Each has a frame pointer, eight lines, one block, one call, two parameters and three variables.

use std::ops::Range;

pub(crate) const FILE: &str = "generated.c";
pub(crate) const DIRECTORY: &str = "/source";
pub(crate) const TYPE_NAME: &str = "long";
pub(crate) const TYPE_SIZE: u8 = 8;

// Registers, by their numbers in DWARF.
const RAX: u16 = 0;
const RCX: u16 = 2;
pub(crate) const RBX: u16 = 3;
const RSI: u16 = 4;
const RDI: u16 = 5;
pub(crate) const RBP: u16 = 6;
pub(crate) const RSP: u16 = 7;

/// The offsets that follow `push rbp`, `mov rbp, rsp` and `push rbx`.
pub(crate) const PROLOGUE: [u32; 3] = [1, 4, 5];
/// How far the frame pointer lies below the CFA.
pub(crate) const FRAME_DEPTH: i32 = 16;
/// Where the caller's rbx is saved, from the CFA.
pub(crate) const RBX_SLOT: i32 = -24;
pub(crate) const CALL: Range<u32> = 40..45;
/// The code of the lexical block.
pub(crate) const BLOCK: Range<u32> = 48..78;

const LINE_COUNT: u32 = 8;
const FIRST_LINE_OFFSET: u32 = 8;
const BYTES_PER_LINE: u32 = 10;

pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) line: u32,
    pub(crate) size: u32,
    /// The number of the function that it calls, which is not a later one.
    pub(crate) callee: usize,
}

pub(crate) struct Line {
    pub(crate) offset: u32,
    pub(crate) number: u32,
    pub(crate) column: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Parameter,
    Local,
    InBlock,
}

#[derive(Clone, Copy)]
pub(crate) enum Place {
    Register(u16),
    /// Memory at this distance from the CFA.
    Frame(i64),
}

pub(crate) struct Variable {
    pub(crate) name: &'static str,
    pub(crate) role: Role,
    pub(crate) ranges: [(Range<u32>, Place); 2],
}

impl Function {
    pub(crate) fn new(number: usize) -> Self {
        Self {
            name: format!("function_{number}"),
            line: 1 + 10 * number as u32,
            size: 96 + 8 * (number % 8) as u32,
            callee: number / 2,
        }
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = Line> {
        (0..LINE_COUNT).map(|index| Line {
            offset: FIRST_LINE_OFFSET + BYTES_PER_LINE * index,
            number: self.line + 1 + index,
            column: 5 + index % 3,
        })
    }

    /// The offset of the final `ret`, before which the frame is gone.
    pub(crate) fn exit(&self) -> u32 {
        self.size - 1
    }

    pub(crate) fn variables(&self) -> [Variable; 5] {
        use Place::{Frame, Register};
        let end = self.size - 4;
        let variable = |name, role, ranges| Variable { name, role, ranges };
        [
            variable(
                "first",
                Role::Parameter,
                [(0..12, Register(RDI)), (12..end, Register(RBX))],
            ),
            variable(
                "second",
                Role::Parameter,
                [(0..20, Register(RSI)), (20..end, Frame(-32))],
            ),
            variable(
                "total",
                Role::Local,
                [(24..36, Register(RAX)), (36..end, Frame(-40))],
            ),
            variable(
                "result",
                Role::Local,
                [(45..52, Register(RAX)), (52..end, Frame(-48))],
            ),
            variable(
                "index",
                Role::InBlock,
                [(54..62, Register(RAX)), (62..78, Register(RCX))],
            ),
        ]
    }
}
