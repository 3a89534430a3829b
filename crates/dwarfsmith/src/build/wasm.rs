//! What the two builders that take a client's machine code do for Wasm: they find its locals, and
//! keep its frame base.

use ir_core::finished::{self, wasm_locals};
use ir_core::target::Container;
use ir_core::{Error, Frame, Module, Storage};

use crate::Place;

/// A client's statement that a place points `depth` bytes below the CFA.
#[derive(Clone, Copy, Debug)]
pub(super) struct GivenBase {
    pub(super) place: Place,
    pub(super) depth: u32,
}

/// Fills in a Wasm function's locals, the depth of its operand stack and its frame base.
pub(super) fn describe_frame(
    function: &mut finished::Function,
    base: Option<GivenBase>,
    module: &Module,
) -> Result<(), Error> {
    if module.target.container != Container::Wasm {
        let name = &module.target.name;
        let refusal = || format!("only Wasm takes a frame base, and the target is `{name}`");
        return base.map_or(Ok(()), |_| Err(Error::new(refusal())));
    }
    let Some(signature) = module.symbols[function.header.symbol].wasm.signature() else {
        return Err(Error::new(
            "it has no signature: call `Module::set_wasm_signature` before `define`",
        ));
    };
    function.frame.locals = wasm_locals(&signature.params, &function.code.bytes)?;
    function.frame.operand_depth = operand_depth(function.places());
    if let Some(base) = base {
        set_base(&mut function.frame, base, module)?;
    }
    Ok(())
}

/// How many entries the operand stack needs to have all of these places.
pub(super) fn operand_depth(places: impl Iterator<Item = ir_core::Place>) -> u32 {
    let depth = |place: ir_core::Place| match place.storage {
        Storage::Operand(index) => index.saturating_add(1),
        _ => 0,
    };
    places.map(depth).max().unwrap_or(0)
}

fn set_base(frame: &mut Frame, base: GivenBase, module: &Module) -> Result<(), Error> {
    let Place(place) = base.place;
    match (place.storage, place.offset, place.bits) {
        (Storage::Local(local), 0, 32) => frame.base_local = Some(local),
        (Storage::Global(global), 0, 32) => frame.base_global = Some(global),
        _ => {
            return Err(Error::new(
                "its frame base must be an i32 in a local or a global",
            ));
        }
    }
    frame.stack_depth = base.depth;
    ir_core::verify_place(place, frame, module)
}
