//! A description that is not true of its bytes, which `Options::verify` finds by decoding them.

use super::*;

fn verify(mut module: Module, builder: impl Builder) -> Result<Vec<u8>, Error> {
    let mut options = Options::default();
    options.verify = true;
    module.define(builder)?;
    module.write_object(&options)
}

#[test]
fn a_missing_effect_is_found_only_by_verify() {
    let (module, symbol) = bare_module();
    let mut code = CodeBuilder::new(&module, symbol, None);
    code.instruction(NOP);
    code.instruction(&[0xbf, 99, 0, 0, 0]); // mov edi, 99
    code.instruction(RET);
    define_and_write(module.clone(), code.clone()).unwrap();
    let words = "at offset 0x1: the instruction writes `rdi`";
    assert_error(
        verify(module.clone(), code.clone()),
        ErrorKind::Function,
        words,
    );
    code.set_decoding();
    verify(module, code).unwrap();
}

/// Describes `push rax; call rax; add rsp, 8; call rcx; ret` correctly, and then as `change` says.
fn verify_ranges(change: impl FnOnce(&mut RangeBuilder, &Setup)) -> Result<Vec<u8>, Error> {
    let setup = Setup::new();
    let bytes = [0x50, 0xff, 0xd0, 0x48, 0x83, 0xc4, 8, 0xff, 0xd1, 0xc3];
    let mut ranges = RangeBuilder::new(setup.symbol, Some(setup.scope), &bytes);
    let rsp = x86_64().register("rsp").unwrap();
    ranges.unwind(1, rsp, 16, &[]);
    ranges.unwind(7, rsp, 8, &[]);
    ranges.line(1, setup.scope.at(2, 1));
    ranges.variable(setup.variable, 0..2, Location::Constant(1));
    change(&mut ranges, &setup);
    verify(setup.module, ranges)
}

#[test]
fn ranges_must_fit_their_instructions() {
    let assert_mistake = |result, words| assert_error(result, ErrorKind::Function, words);
    let rsp = x86_64().register("rsp").unwrap();
    verify_ranges(|_, _| {}).unwrap();

    let result = verify_ranges(|ranges, setup| ranges.line(4, setup.scope.at(3, 1)));
    assert_mistake(result, "at offset 0x3: a line begins at 0x4");
    let result = verify_ranges(|ranges, it| ranges.variable(it.variable, 3..5, Location::Frame(0)));
    assert_mistake(
        result,
        "at offset 0x3: a variable's range begins or ends at 0x5",
    );
    let result = verify_ranges(|ranges, _| ranges.unwind(6, rsp, 8, &[]));
    assert_mistake(result, "at offset 0x3: an unwind row begins at 0x6");
    let result = verify_ranges(|ranges, _| ranges.unwind(1, rsp, 24, &[]));
    assert_mistake(result, "at offset 0x1: at this call `rsp` lies 16 bytes");
    let result = verify_ranges(|ranges, _| ranges.call(1..3, None));
    assert_mistake(
        result,
        "at offset 0x7: the instruction is a call, and is not",
    );
    let result = verify_ranges(|ranges, _| ranges.call(3..7, None));
    assert_mistake(result, "at offset 0x3: a listed call ends at 0x7");
}

#[test]
fn a_tail_call_or_a_stack_probe_may_begin_a_run_of_instructions() {
    let (module, symbol) = bare_module();
    // call rax; again: jz again; jnz out; jmp rcx; out: jmp again
    let bytes = [0xff, 0xd0, 0x74, 0xfe, 0x75, 2, 0xff, 0xe1, 0xeb, 0xf8];
    let mut ranges = RangeBuilder::new(symbol, None, &bytes);
    ranges.call_site(0..2, Call::direct(symbol).frame_setup(), &[]);
    ranges.tail_call(6..8, None);
    verify(module, ranges).unwrap();
}

#[test]
fn an_outermost_frame_may_realign_its_stack_unless_it_has_slots() {
    let (module, symbol) = bare_module();
    let mut code = CodeBuilder::new(&module, symbol, None);
    code.set_decoding();
    code.set_outermost();
    // xor ebp, ebp; pop rsi; and rsp, -16; push rax; call rdx; hlt
    code.instruction(&[
        0x31, 0xed, 0x5e, 0x48, 0x83, 0xe4, 0xf0, 0x50, 0xff, 0xd2, 0xf4,
    ]);
    verify(module.clone(), code.clone()).unwrap();
    code.stack_memory(-16, 8);
    let words = "at offset 0x3: after the instruction the stack pointer lies at no fixed distance";
    assert_error(verify(module, code), ErrorKind::Function, words);
}

/// A module for a 64-bit architecture with this ELF machine number.
fn own_module(machine: u16) -> (Module, Symbol) {
    let mut architecture = Architecture::new("own", 64);
    let sp = architecture.register("sp", 2, 64);
    architecture.stack(sp, 16).return_address(1, 0);
    architecture.elf_header(machine, 0);
    architecture.elf_relocations(2, 1, 57, true);
    let mut module = Module::new(architecture.finish(Convention::new("c")).unwrap());
    let symbol = module.declare_function("f", Linkage::External);
    (module, symbol)
}

#[test]
fn linker_relaxation_is_refused_by_name() {
    for (machine, kind, name) in [
        (243, 51, "R_RISCV_RELAX"),
        (243, 43, "R_RISCV_ALIGN"),
        (258, 100, "R_LARCH_RELAX"),
        (258, 102, "R_LARCH_ALIGN"),
    ] {
        let (module, symbol) = own_module(machine);
        let mut code = CodeBuilder::new(&module, symbol, None);
        code.instruction(&[0; 8]).relocate(0, kind, symbol, 0);
        let result = define_and_write(module.clone(), code);
        assert_error(result, ErrorKind::Function, name);

        let mut ranges = RangeBuilder::new(symbol, None, &[0; 8]);
        ranges.relocate(0, kind, symbol, 0);
        let result = define_and_write(module, ranges.clone());
        assert_error(result, ErrorKind::Function, name);
        // The number means something else on MIPS.
        define_and_write(own_module(8).0, ranges).unwrap();
    }
}

#[test]
fn other_architectures_cannot_be_decoded() {
    let (module, symbol) = own_module(243);
    let mut code = CodeBuilder::new(&module, symbol, None);
    code.set_decoding();
    code.instruction(&[0x82, 0x80]);
    let result = define_and_write(module, code);
    assert_error(result, ErrorKind::Function, "only x86-64 and AArch64");
}

#[test]
fn a_snapshot_of_no_bits_is_refused() {
    let (module, symbol) = bare_module();
    let mut code = CodeBuilder::new(&module, symbol, None);
    code.snapshot(x86_64().register("rax").unwrap().low(0));
    code.instruction(RET);
    assert_error(
        define_and_write(module, code),
        ErrorKind::Function,
        "offset 0x0",
    );
}
