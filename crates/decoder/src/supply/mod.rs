//! Completes a function whose client gave its bytes, lines and bindings, and little else.
//!
//! `blocks` cuts the client's steps into instructions and its blocks into basic blocks. `effects`
//! says what each instruction does, with `slots` for those that use the frame, and `unwinding` how
//! it changes the frame.

mod blocks;
mod effects;
mod slots;
mod unwinding;

use ir_core::finished::Function;
use ir_core::{Error, Module, Place, Storage, Type};

use crate::frame::Frames;
use crate::instruction::{Destination, Flow, Signing};
use crate::listing::{Listing, require_known};
use crate::machine::Machine;
use crate::outline::Outline;

/// Returns the function with all the effects and edges that it lacks. It must pass the verifier,
/// and like any from a `CodeBuilder` have no pool, landings, premises or symbols for its blocks.
pub fn supply_effects(given: &Function, module: &Module) -> Result<Function, Error> {
    let target = &module.target;
    let Some(machine) = Machine::of(target) else {
        let name = &target.name;
        let message = format!("only x86-64 and AArch64 can be decoded, and the target is `{name}`");
        return Err(Error::new(message));
    };
    let outline = Outline::new(given);
    let mut listing = Listing::new(&outline, machine, target)?;
    check_control(&listing, &outline)?;
    let frames = unwinding::follow_frame(&mut listing, &outline, machine, target)?;

    let mut function = Function::new(given.header.clone());
    function.values = given.values.clone();
    function.frame = given.frame.clone();
    function.code = given.code.clone();
    function.arguments = given.arguments.clone();
    add_arguments(&mut function, &outline, module);
    for (_, instruction, _) in frames.reached(&listing) {
        if let Some(Signing::Sign(key)) = instruction.signing {
            function.header.protection.signing_key = Some(key);
        }
    }
    let code = Code {
        outline: &outline,
        listing: &listing,
        frames: &frames,
        module,
    };
    blocks::build(&code, &mut function);
    Ok(function)
}

/// The client's function, and what its bytes do.
struct Code<'a> {
    outline: &'a Outline<'a>,
    listing: &'a Listing,
    frames: &'a Frames<'a>,
    module: &'a Module,
}

/// Fails unless it is known where control goes after each instruction.
fn check_control(listing: &Listing, outline: &Outline) -> Result<(), Error> {
    let size = i64::from(outline.function.size());
    for (instruction, successors) in listing.instructions.iter().zip(&listing.successors) {
        require_known(instruction, outline)?;
        let message = match instruction.flow {
            flow if flow.is_indirect_jump() && successors.is_empty() => {
                "the instruction is an indirect jump. Give its block an edge to each of its \
                 targets, or say that it is a tail call"
            }
            Flow::Call(Destination::Offset(offset))
                if (1..size).contains(&offset)
                    && outline
                        .call(outline.step_at(instruction.code.start))
                        .is_none() =>
            {
                "the instruction calls into the middle of its function. If its target is filled \
                 in later, give it a relocation or say what it calls"
            }
            _ => continue,
        };
        return Err(outline.error(instruction.code.start, message));
    }
    Ok(())
}

/// Makes an argument of each register that could carry one and that the client reads, so that a
/// debugger can ask the caller for it.
fn add_arguments(function: &mut Function, outline: &Outline, module: &Module) {
    let convention = &module.target.conventions[function.header.convention];
    let places = outline.holding_places();
    for &register in &convention.integer_arguments {
        let storage = Storage::Register(register);
        let is_read = places.iter().any(|place| place.storage == storage);
        let mut given = function.arguments.iter();
        if is_read && !given.any(|(place, _)| place.storage == storage) {
            let value = function.values.opaque(Type::I64);
            function.arguments.push((Place::low(storage, 64), value));
        }
    }
}
