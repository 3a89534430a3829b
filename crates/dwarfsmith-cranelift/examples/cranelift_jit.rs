//! Compiles optimised code with Cranelift's JIT, and makes it known to the debugger.
//!
//! ```sh
//! cargo build --example cranelift_jit
//! gdb -ex 'set breakpoint pending on' -ex 'break squares.c:2' -ex run \
//!     target/debug/examples/cranelift_jit
//! ```

#![allow(unsafe_code, reason = "it runs code that it made")]

mod shared;

use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use dwarfsmith_cranelift::DebugInfo;
use dwarfsmith_cranelift::dwarfsmith::Options;

fn main() -> shared::Result {
    let is_pic = false;
    let isa = shared::optimising_isa(is_pic)?;
    let mut module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
    let mut debug = DebugInfo::new(module.isa())?;
    let main = shared::compile(&mut module, &mut debug)?;
    module.finalize_definitions()?;
    // Debuggers know the code for as long as this lives.
    let _registration = debug.register(&module, &Options::default())?;

    let address = module.get_finalized_function(main);
    // SAFETY: `main` was compiled with this type, and the module keeps its code.
    let main: extern "C" fn(i32) -> i32 = unsafe { std::mem::transmute(address) };
    println!("main returned {}", main(1));
    Ok(())
}
