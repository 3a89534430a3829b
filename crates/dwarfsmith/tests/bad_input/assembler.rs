//! `Options::set_assembler`: when the callback runs, and what comes of its failures.

use dwarfsmith::{Error, Module, Options};

use crate::assert_refused;

const TWO_STATEMENTS: &str = r#"
    define void @f() {
      call void asm sideeffect "cld", ""()
      →call void asm sideeffect "frobnicate", ""()
      ret void
    }"#;

type Assemble = fn(&str, &str) -> Result<Vec<u8>, String>;

fn compile_with(marked: &str, assemble: Assemble) -> Result<Vec<u8>, Error> {
    let mut options = Options::default();
    options.set_assembler(assemble);
    Module::parse(&marked.replace('→', ""))?.write_object(&options)
}

#[test]
fn assembly_needs_an_assembler() {
    assert_refused("module asm →\"ret\"", "`Options::set_assembler`");
}

#[test]
fn a_module_without_instructions_needs_none() {
    let barrier = TWO_STATEMENTS.replace("cld", "");
    let text = barrier.replace("frobnicate", "nop");
    compile_with(&text, |_, _| panic!("the assembler was run")).unwrap();
    let with_clobber = text.replace(r#""", """#, r#""", "~{rbx}""#);
    compile_with(&with_clobber, |_, _| panic!("the assembler was run")).unwrap();
}

#[test]
fn a_complaint_points_at_its_statement() {
    let error = compile_with(TWO_STATEMENTS, |triple, text| {
        let index = text.lines().position(|line| line == "frobnicate").unwrap();
        Err(format!("a.s:{}: Error: not on {triple}", index + 1))
    });
    let error = error.unwrap_err();
    let expected = "refuses `frobnicate`: not on x86_64";
    assert!(error.to_string().contains(expected), "{error}");
    assert_eq!(error.offset(), TWO_STATEMENTS.find('→'));
}

#[test]
fn bytes_that_are_no_object_are_refused() {
    let error = compile_with(TWO_STATEMENTS, |_, _| Ok(b"\x7fELF".to_vec())).unwrap_err();
    assert!(error.to_string().contains("cannot be read"), "{error}");
}
