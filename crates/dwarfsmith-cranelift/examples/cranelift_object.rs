//! Optimised code from Cranelift, in an object with debug information.
//!
//! ```sh
//! cargo run --example cranelift_object -- squares.o && cc squares.o -o squares && gdb squares
//! ```

mod shared;

use cranelift_module::{Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use dwarfsmith_cranelift::DebugInfo;

fn main() -> shared::Result {
    let output = std::env::args().nth(1).ok_or("name the object to write")?;
    let mut module = ObjectModule::new(ObjectBuilder::new(
        shared::optimising_isa(true)?,
        "squares",
        default_libcall_names(),
    )?);
    let mut debug = DebugInfo::new(module.isa())?;
    shared::compile(&mut module, &mut debug)?;
    let mut product = module.finish();
    debug.add_to_object(&mut product, &Default::default())?;
    Ok(std::fs::write(output, product.emit()?)?)
}
