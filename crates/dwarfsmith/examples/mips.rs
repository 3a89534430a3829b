//! Describes an architecture that dwarfsmith does not know: little-endian MIPS32, which has delay
//! slots.
//!
//! The callee destroys both its arguments, and the second is loaded only in the call's delay slot.
//! A debugger can still show both, from the description of the call site.
//!
//! ```sh
//! cargo run --example mips -- mips.o && ld.lld mips.o -o mips && qemu-mipsel -g 1234 mips
//! ```

use dwarfsmith::{
    Architecture, Call, CodeBuilder, Convention, Encoding, Linkage, Module, Options, Type,
};

const EM_MIPS: u16 = 8;
/// These flags stand for MIPS32 with the o32 ABI.
const ELF_FLAGS: u32 = 0x5000_1000;
const R_MIPS_32: u32 = 2;
const R_MIPS_26: u32 = 4;
const R_MIPS_PC32: u32 = 248;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let output = std::env::args().nth(1).ok_or("name the object to write")?;
    let mut mips = Architecture::new("mipsel", 32);
    let v0 = mips.register("v0", 2, 32);
    let a0 = mips.register("a0", 4, 32);
    let a1 = mips.register("a1", 5, 32);
    let sp = mips.register("sp", 29, 32);
    let ra = mips.register("ra", 31, 32);
    mips.stack(sp, 8);
    // A call leaves the return address in `ra`, and pushes nothing.
    mips.return_address(31, 0);
    mips.elf_header(EM_MIPS, ELF_FLAGS);
    mips.elf_relocations(R_MIPS_32, R_MIPS_32, R_MIPS_PC32, false);
    let o32 = Convention::new("o32")
        .integer_arguments(&[a0, a1])
        .integer_results(&[v0]);
    let target = mips.finish(o32)?;

    let mut module = Module::new(target);
    let file = module.file("source.c", ".");
    let int = module.base_type("int", Encoding::Signed, 4);
    let callee = module.declare_function("callee", Linkage::External);
    let main = module.declare_function("main", Linkage::External);
    let start = module.declare_function("__start", Linkage::External);
    let word = u32::to_le_bytes;

    let scope = module.function_scope("callee", file, 9, None);
    let mut code = CodeBuilder::new(&module, callee, Some(scope));
    for (name, register) in [("a", a0), ("b", a1)] {
        let argument = code.argument(register);
        code.bind(module.parameter(scope, name, int, 9), argument);
    }
    code.at(scope.at(10, 1));
    code.instruction(&word(0x0000_2025)).clobber(a0); // move $a0, $zero
    code.instruction(&word(0x0000_2825)).clobber(a1); // move $a1, $zero
    code.at(scope.at(11, 1));
    code.instruction(&word(0x03e0_0008)); // jr $ra
    code.instruction(&word(0)); // nop
    module.define(code)?;

    let scope = module.function_scope("main", file, 1, None);
    let mut code = CodeBuilder::new(&module, main, Some(scope));
    let seven = code.constant(Type::I32, 7);
    let answer = code.constant(Type::I32, 42);
    code.instruction(&word(0x27bd_ffe8)).move_stack(-24); // addiu $sp, $sp, -24
    code.instruction(&word(0xafbf_0014)).save(ra, -4); // sw $ra, 20($sp)
    code.at(scope.at(2, 1));
    code.instruction(&word(0x2404_0007)).define(a0, seven); // li $a0, 7
    let call = Call::direct(callee).argument(a0).argument(a1).delay_slot();
    code.instruction(&word(0x0c00_0000))
        .call(call)
        .relocate(0, R_MIPS_26, callee, 0); // jal callee
    code.instruction(&word(0x2405_002a)).define(a1, answer); // li $a1, 42
    code.at(scope.at(3, 1));
    code.instruction(&word(0x8fbf_0014)).restore(ra); // lw $ra, 20($sp)
    code.instruction(&word(0x03e0_0008)); // jr $ra
    code.instruction(&word(0x27bd_0018)).move_stack(24); // addiu $sp, $sp, 24
    module.define(code)?;

    // The entry point has no source, so it gets only unwind tables.
    let mut code = CodeBuilder::new(&module, start, None);
    code.instruction(&word(0x0c00_0000))
        .call(Call::direct(main).delay_slot())
        .relocate(0, R_MIPS_26, main, 0); // jal main
    code.instruction(&word(0)); // nop
    code.instruction(&word(0x2402_0fa1)).clobber(v0); // li $v0, 4001
    code.instruction(&word(0x0000_000c)); // syscall: exit, with the zero that the callee left
    module.define(code)?;

    let object = module.write_object(&Options::default())?;
    std::fs::write(output, object)?;
    Ok(())
}
