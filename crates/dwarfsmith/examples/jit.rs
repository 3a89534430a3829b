//! Code in memory, registered through gdb's JIT interface. It stands for
//!
//! ```c
//! 1  long triple(long x) {
//! 2      return x * 3;
//! 3  }
//! ```
//!
//! ```sh
//! cargo build --features jit --example jit
//! gdb -ex 'set breakpoint pending on' -ex 'break triple' -ex run target/debug/examples/jit
//! ```

#![allow(unsafe_code, reason = "it runs code that it made")]

use dwarfsmith::{CodeBuilder, Encoding, Linkage, Module, Options, Registration, Target};

/// `lea rax, [rdi + rdi * 2]` and `ret`.
const CODE: [&[u8]; 2] = [&[0x48, 0x8d, 0x04, 0x7f], &[0xc3]];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut memory = memmap2::MmapMut::map_anon(CODE.concat().len())?;
    memory.copy_from_slice(&CODE.concat());
    let memory = memory.make_exec()?;

    let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
    let (rax, rdi) = (target.register("rax")?, target.register("rdi")?);
    let mut module = Module::new(target);
    let (file, long) = (
        module.file("triple.c", "."),
        module.base_type("long", Encoding::Signed, 8),
    );
    let (scope, symbol) = (
        module.function_scope("triple", file, 1, Some(long)),
        module.declare_function("triple", Linkage::External),
    );
    let mut code = CodeBuilder::new(&module, symbol, Some(scope));
    let x = code.argument(rdi);
    code.bind(module.parameter(scope, "x", long, 1), x);
    code.at(scope.at(2, 5));
    code.instruction(CODE[0]).clobber(rax);
    code.instruction(CODE[1]);
    module.define(code)?;
    let _registration = Registration::new(
        module.write_image(&Options::default(), |_| Some(memory.as_ptr() as u64))?,
    );

    // SAFETY: the bytes are a function of this type on x86-64, and stay mapped until `main` ends.
    let triple: extern "sysv64" fn(i64) -> i64 = unsafe { std::mem::transmute(memory.as_ptr()) };
    println!("{}", triple(14));
    Ok(())
}
