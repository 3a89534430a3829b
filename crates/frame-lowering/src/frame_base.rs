//! A function's `DW_AT_frame_base`, and the parts of its code in which that base is right.
//!
//! DWARF gives a function one frame base, but a register or a Wasm local points at the frame only
//! between the prologue and an epilogue. Where it does, we say that the base *holds*.
//!
//! Invariant: wherever the base holds, it lies exactly `depth` bytes below the CFA.

use std::ops::Range;

use ir_core::SymbolId;
use ir_core::target::{FrameBaseKind, Reg, Target};
use smallvec::SmallVec;

use crate::UnwindRow;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameBase {
    pub location: BaseLocation,
    /// How far the base lies below the CFA.
    pub depth: u32,
    /// The code offsets at which the base starts and stops holding, alternately. It does not hold
    /// before the first.
    boundaries: SmallVec<[u32; 4]>,
}

/// Where a debugger finds the frame base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BaseLocation {
    Register(Reg),
    Cfa,
    /// The local that is a virtual register of PTX.
    VirtualRegister(u32),
    WasmLocal(u32),
    WasmGlobal(SymbolId),
    /// The Wasm global that holds the stack pointer. The linker chooses its index.
    WasmStackPointer,
}

impl FrameBase {
    /// The CFA, which the unwind rows make right at every instruction.
    pub(crate) fn cfa() -> Self {
        Self::from_offset(BaseLocation::Cfa, 0, Some(0))
    }

    /// A base that holds from `start` to the end of the function, or never if that is `None`.
    pub(crate) fn from_offset(location: BaseLocation, depth: u32, start: Option<u32>) -> Self {
        Self {
            location,
            depth,
            boundaries: start.into_iter().collect(),
        }
    }

    /// A base that holds in these ranges, which are in order and disjoint.
    pub(crate) fn in_ranges(
        location: BaseLocation,
        depth: u32,
        ranges: impl Iterator<Item = Range<u32>>,
    ) -> Self {
        let mut boundaries = SmallVec::<[u32; 4]>::new();
        for range in ranges.filter(|range| !range.is_empty()) {
            if boundaries.last() == Some(&range.start) {
                boundaries.pop();
            } else {
                boundaries.push(range.start);
            }
            boundaries.push(range.end);
        }
        Self {
            location,
            depth,
            boundaries,
        }
    }

    /// A register, which holds exactly where the unwind rows put it `depth` bytes below the CFA.
    pub(crate) fn register(register: Reg, depth: u32, rows: &[UnwindRow]) -> Self {
        let mut boundaries = SmallVec::<[u32; 4]>::new();
        let mut held = false;
        for row in rows {
            let is_at_depth = i64::from(row.cfa_offset) == i64::from(depth);
            let holds = row.cfa_register == register && is_at_depth;
            if holds != held {
                boundaries.push(row.offset);
                held = holds;
            }
        }
        Self {
            location: BaseLocation::Register(register),
            depth,
            boundaries,
        }
    }

    /// The base of a machine with registers: `register`, unless the target asks for the CFA.
    pub(crate) fn register_or_cfa(
        register: Reg,
        depth: u32,
        rows: &[UnwindRow],
        target: &Target,
    ) -> Self {
        match target.frame_base {
            FrameBaseKind::Register => Self::register(register, depth, rows),
            FrameBaseKind::Cfa => Self::cfa(),
            FrameBaseKind::Wasm => unreachable!("only Wasm has a Wasm frame base"),
        }
    }

    /// Cuts `code` into runs, and says whether the base holds in each.
    pub fn split(&self, mut code: Range<u32>) -> impl Iterator<Item = (Range<u32>, bool)> {
        std::iter::from_fn(move || {
            if code.is_empty() {
                return None;
            }
            let passed = self.boundaries.partition_point(|&at| at <= code.start);
            let holds = passed % 2 == 1;
            let next_boundary = self.boundaries.get(passed).copied();
            let run = code.start..next_boundary.unwrap_or(u32::MAX).min(code.end);
            code.start = run.end;
            Some((run, holds))
        })
    }

    pub fn holds_throughout(&self, code: Range<u32>) -> bool {
        self.split(code).all(|(_, holds)| holds)
    }
}
