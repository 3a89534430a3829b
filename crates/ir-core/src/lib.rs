//! Internal: use it through `dwarfsmith`. The data that every other crate reads and writes.
//!
//! A function passes through three stages: [`ssa`], [`allocated`] and [`finished`]. All three share
//! one table of [`Values`], so a variable is bound to the same value from the first to the last.

#[macro_use]
mod macros;

pub mod allocated;
pub mod assembly;
mod binding;
mod error;
mod exceptions;
pub mod finished;
mod frame;
pub mod graph;
mod hooks;
mod id_set;
mod location;
mod memory;
mod module;
pub mod native;
pub mod parallel;
mod place;
mod protection;
mod relocation;
pub mod source;
pub mod ssa;
pub mod target;
mod types;
mod value;
mod verify;
mod windows_unwind;

pub use binding::{Binding, Bound, Fragment, Instance, VariableAddress, Withheld};
pub use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, SparseMap, SparseMapValue};
pub use error::{Error, ErrorDetails, Origin};
pub use exceptions::{Clause, ExceptionTable, Exceptions, HandlerId};
pub use frame::{Frame, Risk, Slot, SlotId, SlotRole};
pub use graph::{BlockId, Edge};
pub use hooks::Hook;
pub use id_set::IdSet;
pub use location::{
    CallSite, CallTarget, Location, Locations, Piece, Pointee, PointeeId, VariableRange,
    VariableRanges,
};
pub use memory::{Contents, MemoryEffect, Region, RegionSet};
pub use module::{
    BodyKind, Data, Function, Header, Inlining, Linkage, Module, Protector, Prototype, Symbol,
    SymbolId, SymbolKind, ThreadLocal, Visibility, WasmGlobal, WasmSymbol,
};
pub use place::{Place, Storage};
pub use protection::{Protection, ProtectionClaims, SigningKey};
pub use relocation::{Distance, Relocation, RelocationKind, RelocationTarget, TlsRelocation};
pub use types::{Lane, Type};
pub use value::{LaneBits, LanesId, Op, Recipe, Simplified, ValueId, Values, evaluate};
pub use verify::{
    check_align, check_width, verify_expression, verify_module, verify_place, verify_wasm_code,
};
pub use windows_unwind::{UnwindTrailer, WindowsUnwindEntry};
