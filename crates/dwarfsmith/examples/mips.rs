//! An architecture that dwarfsmith does not know: little-endian MIPS32, with its delay slots.
//!
//! The callee destroys both its arguments, and the second is loaded only in the call's delay slot.
//!
//! ```sh
//! cargo run --example mips -- mips.o && ld.lld mips.o -o mips && qemu-mipsel -g 1234 mips
//! ```

use dwarfsmith::{
    Architecture, Call, CodeBuilder, Convention, Encoding, Linkage, Module, Options, Type,
};

const EM_MIPS: u16 = 8;
/// MIPS32 under the o32 ABI.
const ELF_FLAGS: u32 = 0x5000_1000;
const R_MIPS_32: u32 = 2;
const R_MIPS_26: u32 = 4;
const R_MIPS_PC32: u32 = 248;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let output = std::env::args().nth(1).ok_or("name the object to write")?;
    let mut mips = Architecture::new("mipsel", 32);
    let [v0, a0, a1, sp, ra] = [("v0", 2), ("a0", 4), ("a1", 5), ("sp", 29), ("ra", 31)]
        .map(|(name, number)| mips.register(name, number, 32));
    mips.stack(sp, 8).return_address(31, 0);
    mips.elf_header(EM_MIPS, ELF_FLAGS)
        .elf_relocations(R_MIPS_32, R_MIPS_32, R_MIPS_PC32, false);
    let mut module = Module::new(
        mips.finish(
            Convention::new("o32")
                .integer_arguments(&[a0, a1])
                .integer_results(&[v0]),
        )?,
    );
    let (file, int) = (
        module.file("source.c", "."),
        module.base_type("int", Encoding::Signed, 4),
    );
    let [callee, main, start] =
        ["callee", "main", "__start"].map(|name| module.declare_function(name, Linkage::External));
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
    let [seven, answer] = [7, 42].map(|number| code.constant(Type::I32, number));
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

    let mut code = CodeBuilder::new(&module, start, None);
    code.instruction(&word(0x0c00_0000))
        .call(Call::direct(main).delay_slot())
        .relocate(0, R_MIPS_26, main, 0); // jal main
    code.instruction(&word(0)); // nop
    code.instruction(&word(0x2402_0fa1)).clobber(v0); // li $v0, 4001
    code.instruction(&word(0x0000_000c)); // syscall: exit, with the zero that the callee left
    module.define(code)?;

    Ok(std::fs::write(
        output,
        module.write_object(&Options::default())?,
    )?)
}
