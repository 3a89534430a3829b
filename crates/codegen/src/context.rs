//! The read-only inputs that all functions of a module share during code generation.

use ir_core::assembly::{Piece, PieceId};
use ir_core::source::{Position, PositionId};
use ir_core::target::Target;
use ir_core::{Module, PrimaryMap, Symbol, SymbolId};

use crate::legality::Legality;
use crate::runtime::Runtime;

/// What legalisation and the Wasm and PTX generators know about the module and its target.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) target: &'a Target,
    pub(crate) symbols: &'a PrimaryMap<SymbolId, Symbol>,
    pub(crate) positions: &'a PrimaryMap<PositionId, Position>,
    pub(crate) pieces: &'a PrimaryMap<PieceId, Piece>,
    pub(crate) runtime: &'a Runtime,
    pub(crate) machine: &'static dyn Legality,
}

impl<'a> Context<'a> {
    pub(crate) fn new(
        module: &'a Module,
        runtime: &'a Runtime,
        machine: &'static dyn Legality,
    ) -> Self {
        Self {
            target: &module.target,
            symbols: &module.symbols,
            positions: &module.source.positions,
            pieces: &module.assembly.pieces,
            runtime,
            machine,
        }
    }
}
