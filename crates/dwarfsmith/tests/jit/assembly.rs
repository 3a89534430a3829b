//! Assembly that goes through `Options::set_assembler` and is loaded into memory.

use std::fs;
use std::path::Path;
use std::process::Command;

use dwarfsmith::Options;

use crate::{as_function, double, parse, take_turn};

fn run_gnu_as(_triple: &str, text: &str) -> Result<Vec<u8>, String> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let source = folder.join("loaded_assembly.s");
    let object = folder.join("loaded_assembly.o");
    fs::write(&source, text).unwrap();
    let mut command = Command::new("as");
    command.arg(&source).arg("-o").arg(&object);
    assert!(command.status().unwrap().success());
    Ok(fs::read(object).unwrap())
}

#[test]
fn assembly_reaches_its_own_sections_the_module_and_the_host() {
    let _turn = take_turn();
    let module = parse(
        r#"module asm ".globl relay; relay: jmp host@PLT"
           module asm ".data; count: .quad 100"
           @step = internal global i64 20
           declare i64 @relay(i64)
           define i64 @entry(i64 %x) {
             %y = call i64 asm "incq count(%rip); add count(%rip), $0; add step(%rip), $0",
                               "=r,0"(i64 %x)
             %z = call i64 @relay(i64 %y)
             ret i64 %z
           }"#,
    );
    let entry = module.symbol("entry").unwrap();
    let mut options = Options::default();
    options.set_assembler(run_gnu_as);
    let resolve = |name: &str| (name == "host").then_some(double as *const u8);
    let loaded = module.load(&options, resolve).unwrap();
    let entry = as_function(loaded.address_of(entry).unwrap());
    assert_eq!(entry(3), 2 * (3 + 101 + 20));
    assert_eq!(entry(3), 2 * (3 + 102 + 20));
}
