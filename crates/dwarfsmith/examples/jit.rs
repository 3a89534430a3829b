//! Registers code in memory through gdb's JIT interface. The code stands for this function:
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

/// The instruction `lea rax, [rdi + rdi * 2]`.
const LEA: &[u8] = &[0x48, 0x8d, 0x04, 0x7f];
const RET: &[u8] = &[0xc3];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bytes = [LEA, RET].concat();
    let mut memory = memmap2::MmapMut::map_anon(bytes.len())?;
    memory.copy_from_slice(&bytes);
    let memory = memory.make_exec()?;

    let address = memory.as_ptr() as u64;
    let image = describe()?.write_image(&Options::default(), |_| Some(address))?;
    // Debuggers know the code for as long as this lives.
    let _registration = Registration::new(image);

    // SAFETY: the bytes are a function of this type on x86-64, and stay mapped until `main` ends.
    let triple: extern "sysv64" fn(i64) -> i64 = unsafe { std::mem::transmute(memory.as_ptr()) };
    println!("{}", triple(14));
    Ok(())
}

/// Makes a module that describes the function and its two instructions.
fn describe() -> Result<Module, dwarfsmith::Error> {
    let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
    let rax = target.register("rax")?;
    let rdi = target.register("rdi")?;
    let mut module = Module::new(target);
    let file = module.file("triple.c", ".");
    let long = module.base_type("long", Encoding::Signed, 8);
    let scope = module.function_scope("triple", file, 1, Some(long));
    let symbol = module.declare_function("triple", Linkage::External);

    let mut code = CodeBuilder::new(&module, symbol, Some(scope));
    let x = code.argument(rdi);
    code.bind(module.parameter(scope, "x", long, 1), x);
    code.at(scope.at(2, 5));
    code.instruction(LEA).clobber(rax);
    code.instruction(RET);
    module.define(code)?;
    Ok(module)
}
