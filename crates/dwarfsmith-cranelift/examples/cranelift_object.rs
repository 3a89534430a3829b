//! Compiles optimised code with Cranelift, and writes an object that has debug information.
//!
//! ```sh
//! cargo run --example cranelift_object -- squares.o && cc squares.o -o squares && gdb squares
//! ```

mod shared;

use cranelift_module::{Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use dwarfsmith_cranelift::DebugInfo;
use dwarfsmith_cranelift::dwarfsmith::Options;

fn main() -> shared::Result {
    let output = std::env::args().nth(1).ok_or("name the object to write")?;
    let is_pic = true;
    let isa = shared::optimising_isa(is_pic)?;
    let builder = ObjectBuilder::new(isa, "squares", default_libcall_names())?;
    let mut module = ObjectModule::new(builder);
    let mut debug = DebugInfo::new(module.isa())?;
    shared::compile(&mut module, &mut debug)?;

    let mut product = module.finish();
    debug.add_to_object(&mut product, &Options::default())?;
    std::fs::write(output, product.emit()?)?;
    Ok(())
}
