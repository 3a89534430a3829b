//! What the analyses found out about one function, as plain data for the DWARF writer.
//!
//! Every [`ValueId`] here is an expression in [`Locations::expressions`]. Its leaves are constants,
//! symbol and slot addresses, [`Recipe::Held`] and [`Recipe::Entry`].
//!
//! [`Recipe::Held`]: crate::Recipe::Held
//! [`Recipe::Entry`]: crate::Recipe::Entry

use std::ops::Range;

use smallvec::SmallVec;

use crate::source::PositionId;
use crate::target::Reg;
use crate::{Fragment, Instance, SymbolId, ValueId, Values};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// The expression gives the value, which is at least as wide as the piece or variable.
    Value(ValueId),
    /// The expression gives the address.
    Memory(ValueId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// `None` for the whole variable.
    pub fragment: Option<Fragment>,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariableRange {
    /// Offsets in the function's code. Never empty.
    pub code: Range<u32>,
    /// In order and disjoint. Bits that none covers are unknown.
    pub pieces: SmallVec<[Piece; 1]>,
}

#[derive(Clone, Debug)]
pub struct VariableRanges {
    pub variable: Instance,
    /// In order and disjoint. They may reach outside the variable's scope.
    pub ranges: Vec<VariableRange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallTarget {
    Symbol(SymbolId),
    /// An address that can be computed while the callee runs.
    Surviving(ValueId),
    /// An address that can be computed only before the call.
    Clobbered(ValueId),
    Unknown,
}

#[derive(Clone, Debug)]
pub struct CallSite {
    /// From the call instruction to the return address.
    pub code: Range<u32>,
    pub position: Option<PositionId>,
    pub target: CallTarget,
    pub is_tail: bool,
    /// What argument registers held on entry to the callee, in terms of what survives the call.
    pub arguments: SmallVec<[(Reg, ValueId); 4]>,
}

#[derive(Clone, Debug, Default)]
pub struct Locations {
    pub expressions: Values,
    /// Every variable that the function binds, in the order of their first bindings.
    pub variables: Vec<VariableRanges>,
    /// Source labels and their offsets.
    pub labels: Vec<(Instance, u32)>,
    /// Every call but those that set up the frame, in code order. `None` if they were not looked for.
    pub calls: Option<Vec<CallSite>>,
}
