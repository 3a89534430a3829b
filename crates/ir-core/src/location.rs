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
use crate::{Fragment, Instance, PrimaryMap, SymbolId, ValueId, Values, VariableAddress};

index!(PointeeId, "pointee");

/// How a debugger finds a variable, or a piece of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// The expression gives the value, which is at least as wide as the piece or variable.
    Value(ValueId),
    /// The expression gives the address.
    Memory(ValueId),
    /// An implicit pointer. It has no bits, but a debugger can follow it.
    Pointer(PointeeId),
}

impl Location {
    /// The expression for the value or the address.
    pub fn expression(self) -> Option<ValueId> {
        match self {
            Self::Value(expression) | Self::Memory(expression) => Some(expression),
            Self::Pointer(_) => None,
        }
    }
}

/// The location of some of a variable's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// The bits that the piece describes, or `None` for the whole variable.
    pub fragment: Option<Fragment>,
    pub location: Location,
}

/// One entry of a location list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariableRange {
    /// The offsets in the function's code that the entry covers. The range is never empty.
    pub code: Range<u32>,
    /// The pieces are sorted and disjoint. Bits that no piece covers are unknown.
    pub pieces: SmallVec<[Piece; 1]>,
}

/// The location list of one variable.
#[derive(Clone, Debug)]
pub struct VariableRanges {
    pub variable: Instance,
    /// The ranges are sorted and disjoint. They may reach outside the variable's scope.
    pub ranges: SmallVec<[VariableRange; 2]>,
}

/// An object without an address, which an implicit pointer leads to.
#[derive(Clone, Debug)]
pub struct Pointee {
    /// The variable from which a debugger reaches the object, perhaps through other pointees.
    pub pointer: Instance,
    /// Where the pointer points, if the object is a variable.
    pub address: Option<VariableAddress>,
    /// Where the object is. Its type stands in for the variable.
    pub contents: VariableRanges,
}

/// How a debugger can find out what a call calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallTarget {
    Symbol(SymbolId),
    /// An address that can be computed while the callee runs.
    Surviving(ValueId),
    /// An address that can be computed only before the call.
    Clobbered(ValueId),
    Unknown,
}

/// What a `DW_TAG_call_site` says about one call.
#[derive(Clone, Debug)]
pub struct CallSite {
    /// The offsets from the call instruction to the return address.
    pub code: Range<u32>,
    pub position: Option<PositionId>,
    pub target: CallTarget,
    pub is_tail: bool,
    /// The call is a tail call to code that may have no DWARF, and that cannot come back.
    pub is_dead_end: bool,
    /// What argument registers held on entry to the callee, in terms of what survives the call.
    pub arguments: SmallVec<[(Reg, ValueId); 4]>,
}

/// The locations of one function's variables, labels and calls.
#[derive(Clone, Debug, Default)]
pub struct Locations {
    pub expressions: Values,
    /// Every variable that the function binds, in the order of their first bindings.
    pub variables: Vec<VariableRanges>,
    /// One pointee may point to an earlier one, but not to a later one.
    pub pointees: PrimaryMap<PointeeId, Pointee>,
    /// Source labels and their offsets.
    pub labels: Vec<(Instance, u32)>,
    /// Every call except those that set up the frame, in code order. It is `None` if call sites
    /// were not analysed.
    pub calls: Option<Vec<CallSite>>,
    /// The function's tail calls may lead back to it, so its caller's call site may not be the
    /// call that entered it.
    pub may_reenter: bool,
}
