//! A client of `SsaBuilder`, for the tests to run: `ssa_builder OBJECT [PROGRAM TRIPLE SEED]`.
//!
//! It writes its half of a program to `OBJECT`, and beside that the half which clang compiles. An
//! odd seed turns the optimiser on. Without a program's name, it writes one to be debugged.

mod hosted;
mod portable;
mod structs;
mod variables;

use std::error::Error;
use std::fs;
use std::path::Path;

use dwarfsmith::{Linkage, Module, Options, Signature, SsaBuilder, Symbol, Target, Type, Value};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let mut options = Options::default();
    options.verify = true;
    let [object, program, triple, seed] = &arguments[..] else {
        let object = arguments.first().ok_or("name an object to write")?;
        return Ok(fs::write(
            object,
            variables::build().write_object(&options)?,
        )?);
    };
    let object = Path::new(object);
    let seed: u64 = seed.parse()?;
    options.optimise = seed % 2 == 1;
    let mut target = Target::from_triple(triple)?;
    let mut module = Module::new(target.clone());
    let (extension, source) = match program.as_str() {
        "structs" => ("c", structs::build(&mut module, seed)),
        "portable" => ("c", portable::build(&mut module).into()),
        "hosted" => {
            let swapped = hosted::add_swapped_convention(&mut target);
            module = Module::new(target.clone());
            let mut twin = Module::new(target);
            hosted::define_in_comdat(&mut twin, 2);
            fs::write(
                object.with_extension("twin.o"),
                twin.write_object(&options)?,
            )?;
            ("cc", hosted::build(&mut module, swapped).into())
        }
        _ => return Err(format!("there is no program `{program}`").into()),
    };
    fs::write(object.with_extension(extension), source)?;
    Ok(fs::write(object, module.write_object(&options)?)?)
}

/// The function with this name, which is declared as external unless it has been declared.
fn function(module: &mut Module, name: &str) -> Symbol {
    let known = module.symbol(name);
    known.unwrap_or_else(|| module.declare_function(name, Linkage::External))
}

/// A signature of plain scalars.
fn signature(parameters: &[Type], results: &[Type]) -> Signature {
    let parameters = parameters.iter().copied();
    let signature = parameters.fold(Signature::new(), Signature::parameter);
    results.iter().copied().fold(signature, Signature::result)
}

/// Defines a function without debug information. `body` gets its parameters.
fn define(
    module: &mut Module,
    name: &str,
    signature: &Signature,
    body: impl FnOnce(&mut SsaBuilder, &[Value]),
) -> Symbol {
    let symbol = function(module, name);
    let mut builder = SsaBuilder::with_signature(module, symbol, None, signature);
    let parameters = builder.parameters();
    body(&mut builder, &parameters);
    module.define(builder).unwrap();
    symbol
}
