//! Checks objects that do not run here, by what linkers and dumps make of them.

use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};

use super::{AARCH64, X86_64, cranelift_object, expect, our_object};
use crate::Result;
use crate::process::CommandExt;
use crate::sandbox::Sandbox;

/// More than the 16 bits of a section's header can count.
const RELOCATION_COUNT: u64 = 66_000;

fn link(sandbox: &Sandbox, linker: &str, emulation: &str, object: &Path) -> Result<PathBuf> {
    let mut command = sandbox.command(linker);
    command
        .args(["-m", emulation, "--entry", "start"])
        .arg(object);
    sandbox.produce("program.exe", &mut command)
}

fn unwind_table(sandbox: &Sandbox, file: &Path) -> Result<String> {
    let mut readobj = sandbox.command("llvm-readobj-22");
    readobj.arg("--unwind").arg(file).run()
}

pub(super) fn link_for_aarch64(sandbox: &Sandbox) -> Result {
    let object = our_object(sandbox, "aarch64.dsir", &[])?;
    let program = link(sandbox, "ld.lld-22", "arm64pe", &object)?;
    sandbox.verify_dwarf(&program)?;
    let mut objdump = sandbox.command("llvm-objdump-22");
    let code = objdump.arg("-d").arg(&program).run()?;
    // Each reaches 0x1018 bytes into data that begins a page.
    let relocated = [
        "[..] adrp x0, [..] <pages+0x1000>",
        "[..] add x0, x0, #0x18",
        "[..] ldr x1, [x1, #0x18]",
        "[..] bl [..] <wrapped>",
    ];
    expect(&code, &relocated)?;
    let entries = [
        // A save after `x29` is set counts from `sp`, so the next code sets that from `x29` again.
        "Function: start [..]",
        "[..]; add fp, sp, #16",
        "[..]; str x19, [sp, #-16]!",
        "[..]; mov fp, sp",
        "[..]; stp x29, x30, [sp, #-16]!",
        "[..]; pacibsp",
        "[..]; end",
        "StartOffset: 11",
        "[..]; autibsp",
        "[..]; end",
        "Routine: wrapped [..]",
        "Parameter: 0x12345678",
        // What comes before the frame is a `nop` of the prologue.
        "Function: wrapped [..]",
        "FunctionLength: 12",
        "[..]; str x30, [sp, #-32]!",
        "[..]; nop",
        "[..]; end",
        // The stack then shrinks in the body, which takes an entry of its own.
        "FunctionLength: 8",
        "[..]; end_c",
        "[..]; sub sp, #16",
        "[..]; end",
    ];
    expect(&unwind_table(sandbox, &program)?, &entries)
}

pub(super) fn entries_for_aarch64(sandbox: &Sandbox) -> Result {
    let mut compiler = sandbox.command(&sandbox.suite.compiler);
    let object = sandbox.produce("ours.o", compiler.arg("aarch64_entries.dsir"))?;
    let entries = [
        // The loop's entry reaches into the epilogue, and the next has only the return left.
        "Function: padded +0x8 [..]",
        "FunctionLength: 16",
        "Function: padded +0x18 [..]",
        "StartOffset: 0",
        "Opcodes [",
        "[..]; end",
        // The prologue ends before the save, since no later code could read the frame from `x29`.
        "Function: saves_late [..]",
        "FunctionLength: 12",
        "Function: saves_late +0xC [..]",
        "[..]; end_c",
        "[..]; mov fp, sp",
        "[..]; str x29, [sp, #0]",
        "[..]; str x30, [sp, #8]",
        "[..]; sub sp, #16",
        "[..]; end",
        // No instruction of its own has changed `x19`, and yet the caller's value is in the frame.
        "Function: split_off [..]",
        "FunctionLength: 8",
        "[..]; end_c",
        "[..]; str x19, [sp, #0]",
        "[..]; sub sp, #16",
        "[..]; end",
    ];
    expect(&unwind_table(sandbox, &object)?, &entries)
}

pub(super) fn cranelift_for_aarch64(sandbox: &Sandbox) -> Result {
    let table = unwind_table(sandbox, &cranelift_object(sandbox, AARCH64)?)?;
    // No code stands for a store of two registers that are not neighbours, so the body is stated
    // outright.
    let entries = [
        "[..]; mov fp, sp",
        "[..]; stp x29, x30, [sp, #-16]!",
        "[..]; end",
        "[..]; end_c",
        "[..]; add fp, sp, #16",
        "[..]; str x19, [sp, #0]",
        "[..]; str x27, [sp, #8]",
        "[..]; sub sp, #16",
        "[..]; str x29, [sp, #0]",
        "[..]; str x30, [sp, #8]",
        "[..]; sub sp, #16",
        "[..]; end",
    ];
    expect(&table, &entries)
}

pub(super) fn link_many_relocations(sandbox: &Sandbox) -> Result {
    let mut text = format!("dsir 1\ntarget \"{X86_64}\"\n");
    text += "finished function @start() {\nentry:\n  <c3>\n}\n";
    text += "data @table section=\"table\" align=8 {\n";
    for index in 0..RELOCATION_COUNT {
        text += &format!("  <00 00 00 00 00 00 00 00> reloc 0 @table+{index}\n");
    }
    let object = our_object(sandbox, sandbox.write("many.dsir", &(text + "}\n"))?, &[])?;
    for linker in ["ld.lld-22", "ld.bfd"] {
        let bytes = std::fs::read(link(sandbox, linker, "i386pep", &object)?)?;
        let program = object::File::parse(&bytes[..])?;
        let table = program.section_by_name("table").ok_or("it has no table")?;
        let addresses = (table.address()..).take(RELOCATION_COUNT as usize);
        let expected: Vec<u8> = addresses.flat_map(u64::to_le_bytes).collect();
        if table.data()? != expected {
            return Err(format!("{linker} did not apply each relocation").into());
        }
    }
    Ok(())
}
