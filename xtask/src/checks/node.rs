//! The `node` check: what a debugger shows at each instruction of a Wasm module, which runs under
//! Node's inspector.

use std::path::{Path, PathBuf};

use super::output::match_output;
use crate::expectation::expect_same_text;
use crate::fixture::{Check, DwarfVersion};
use crate::process::CommandExt;
use crate::sandbox::Sandbox;
use crate::{Result, wasm};

/// Matches the trace of the fixture's object, once wasm-ld has linked it. An example also writes a
/// module that it has linked itself, which has to give the same trace.
pub(super) fn trace(sandbox: &Sandbox, check: &Check, version: DwarfVersion) -> Result {
    let Some(name) = sandbox.fixture.example() else {
        let object = sandbox.our_object(&sandbox.fixture_ir()?, version)?;
        let trace = trace_module(sandbox, &link(sandbox, &object)?)?;
        return match_output(sandbox, check, &trace);
    };
    let example = sandbox.suite.compiler.with_file_name("examples").join(name);
    let object = sandbox.new_path("example.o");
    let self_linked = sandbox.new_path("example.wasm");
    sandbox
        .command(example)
        .arg(&object)
        .arg(&self_linked)
        .run()?;
    wasm::validate(&object)?;
    let trace = trace_module(sandbox, &link(sandbox, &object)?)?;
    let message = "wasm-ld's module (<) and the example's own (>) differ";
    expect_same_text(message, &trace, &trace_module(sandbox, &self_linked)?)?;
    match_output(sandbox, check, &trace)
}

fn link(sandbox: &Sandbox, object: &Path) -> Result<PathBuf> {
    let mut lld = sandbox.command("wasm-ld-22");
    lld.args(["--no-entry", "--fatal-warnings"]).arg(object);
    let module = sandbox.produce("linked.wasm", &mut lld)?;
    Ok(module)
}

fn trace_module(sandbox: &Sandbox, module: &Path) -> Result<String> {
    sandbox.verify_dwarf(module)?;
    let folder = module.parent().expect("the module is in the sandbox");
    Ok(checker::trace_wasm(module, folder)?)
}
