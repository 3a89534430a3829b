//! Writes a function for Windows as a JIT would have it in memory, and the image that describes it.
//!
//! The arguments are the paths of the two files. `xtask/clients/windows/main.c` loads them.

use dwarfsmith::{CodeBuilder, Encoding, Linkage, Module, Options, Target};

const ADDRESS: u64 = 0x2000_0000;

/// push rsi; sub rsp, 32; mov rsi, rcx; mov [rsp + 8], r8
const BEFORE_CALL: &[u8] = b"\x56\x48\x83\xec\x20\x48\x89\xce\x4c\x89\x44\x24\x08";
/// call rdx
const CALL: &[u8] = b"\xff\xd2";
/// mov rax, [rsp + 8]; add rsp, 32; pop rsi; ret
const AFTER_CALL: &[u8] = b"\x48\x8b\x44\x24\x08\x48\x83\xc4\x20\x5e\xc3";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paths: Vec<String> = std::env::args().skip(1).collect();
    let target = Target::from_triple("x86_64-pc-windows-gnu")?;
    let rcx = target.register("rcx")?;
    let r8 = target.register("r8")?;
    let mut module = Module::new(target);
    let file = module.file("jitted.c", ".");
    let long = module.base_type("long long", Encoding::Signed, 8);
    let scope = module.function_scope("jitted", file, 1, Some(long));
    let symbol = module.declare_function("jitted", Linkage::External);

    let mut code = CodeBuilder::new(&module, symbol, Some(scope));
    code.set_decoding();
    // The second lies in the callee's home area, and so does not survive the call.
    for (name, register) in [("kept", rcx), ("lost", r8)] {
        let value = code.contents(register);
        code.bind(module.parameter(scope, name, long, 1), value);
    }
    let lines = [BEFORE_CALL, CALL, AFTER_CALL];
    for (line, bytes) in (1..).zip(lines) {
        code.at(scope.at(line, 1));
        code.instruction(bytes);
    }
    module.define(code)?;
    let image = module.write_image(&Options::default(), |_| Some(ADDRESS))?;
    std::fs::write(&paths[0], lines.concat())?;
    Ok(std::fs::write(&paths[1], image)?)
}
