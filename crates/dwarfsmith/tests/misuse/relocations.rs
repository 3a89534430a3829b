//! A relocation in the wrong place, which `Options::verify` finds by decoding the code.

use super::*;

#[test]
fn a_relocation_must_fit_its_instruction() {
    const R_X86_64_PLT32: u32 = 4;
    let call_relocated_at = |offset| {
        let (mut module, symbol) = bare_module();
        let mut code = CodeBuilder::new(&module, symbol, None);
        code.set_decoding();
        code.instruction(NOP);
        let call = code.instruction(&[0xe8, 0, 0, 0, 0]);
        call.relocate(offset, R_X86_64_PLT32, symbol, -4);
        code.instruction(RET);
        module.define(code)?;
        let mut options = Options::default();
        options.verify = true;
        module.write_object(&options)
    };
    call_relocated_at(1).unwrap();
    let words = "at offset 0x1: the relocation at 0x1 overwrites the instruction's opcode";
    assert_error(call_relocated_at(0), ErrorKind::Function, words);
    let words = "at offset 0x1: the relocation at 0x3 runs past the instruction's end";
    assert_error(call_relocated_at(2), ErrorKind::Function, words);
}
