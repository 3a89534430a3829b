//! Optimised code from Cranelift's JIT, made known to the debugger.
//!
//! ```sh
//! cargo build --example cranelift_jit
//! gdb -ex 'set breakpoint pending on' -ex 'break squares.c:2' -ex run target/debug/examples/cranelift_jit
//! ```

#![allow(unsafe_code, reason = "it runs code that it made")]

mod shared;

use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use dwarfsmith_cranelift::DebugInfo;

fn main() -> shared::Result {
    let mut module = JITModule::new(JITBuilder::with_isa(
        shared::optimising_isa(false)?,
        default_libcall_names(),
    ));
    let mut debug = DebugInfo::new(module.isa())?;
    let main = shared::compile(&mut module, &mut debug)?;
    module.finalize_definitions()?;
    let _registration = debug.register(&module, &Default::default())?;

    // SAFETY: `main` was compiled with this type, and the module keeps its code.
    let main: extern "C" fn(i32) -> i32 =
        unsafe { std::mem::transmute(module.get_finalized_function(main)) };
    println!("main returned {}", main(1));
    Ok(())
}
