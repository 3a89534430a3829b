//! The checks on PTX. None needs a GPU: ptxas assembles the text, and a simulator runs it.

mod compare;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::Result;
use crate::fixture::Check;
use crate::process::CommandExt;
use crate::sandbox::Sandbox;

/// The lines that only debug information adds to the code begin with one of these.
const DEBUG_LINE_STARTS: [&str; 3] = [".file ", "\t.loc ", "$L"];

/// Assembles PTX into a cubin, for the GPU that it names.
pub(super) fn assemble(sandbox: &Sandbox, ptx: &Path) -> Result<PathBuf> {
    let text = std::fs::read_to_string(ptx)?;
    let Some(target) = text.lines().find_map(|line| line.strip_prefix(".target ")) else {
        return Err("the PTX names no target".into());
    };
    let gpu = target.trim_end_matches(", debug");
    let mut ptxas = sandbox.command(crate::ptxas());
    ptxas.args(["-g", "-arch", gpu]).arg(ptx);
    sandbox.produce("code.cubin", &mut ptxas)
}

/// The text of a PTX file without all that debug information adds to it.
pub(super) fn instructions(ptx: &Path) -> Result<String> {
    let text = std::fs::read_to_string(ptx)?.replace(", debug\n", "\n");
    let mut code = Vec::new();
    for line in text.lines() {
        // The debug sections come after all the code.
        if line.starts_with(".section") {
            break;
        }
        let is_debug = DEBUG_LINE_STARTS.iter().any(|it| line.starts_with(it));
        if !is_debug && !line.is_empty() {
            code.push(line);
        }
    }
    Ok(code.join("\n"))
}

/// The `compare` check for PTX.
pub(super) fn compare_with_llc(sandbox: &Sandbox, check: &Check) -> Result {
    if !check.exceptions.is_empty() {
        return Err("the comparison of PTX takes no exceptions".into());
    }
    let ir = sandbox.fixture_ir()?;
    let mut llc = sandbox.command("llc-22");
    let their_ptx = sandbox.produce("llc.ptx", llc.arg("-mcpu=sm_80").arg(&ir))?;
    let our_ptx = sandbox.produce("ours.ptx", &mut sandbox.dwarfsmith(&ir))?;
    let theirs = sandbox.dwarfdump(&[], &assemble(sandbox, &their_ptx)?)?;
    let ours = sandbox.dwarfdump(&[], &assemble(sandbox, &our_ptx)?)?;
    compare::cubin_dumps(&theirs, &ours)
}

/// The `run` check for PTX. The simulator runs the kernel that is named like the fixture, and
/// compares its results with those of the same source on the host.
pub(super) fn simulate(sandbox: &Sandbox) -> Result {
    let simulator = build_simulator(sandbox)?;
    let kernel = sandbox.fixture.path.file_stem().unwrap_or_default();
    let ir = sandbox.fixture_ir()?;
    let mut flag_sets: Vec<&[&str]> = vec![&[]];
    // At `Og` values are kept already.
    if !sandbox.uses_our_optimiser() {
        flag_sets.push(&["--keep-values"]);
    }
    for flags in flag_sets {
        let ptx = sandbox.produce("ours.ptx", sandbox.dwarfsmith(&ir).args(flags))?;
        sandbox.command(&simulator).arg(kernel).arg(ptx).run()?;
    }
    Ok(())
}

/// Builds `run.cpp` for the first test that needs it, and returns the program's path.
fn build_simulator(sandbox: &Sandbox) -> Result<PathBuf> {
    static IS_BUILT: Mutex<bool> = Mutex::new(false);
    let simulator = crate::root().join("target/ptx-simulator");
    let mut is_built = IS_BUILT.lock()?;
    if !*is_built {
        let mut compiler = sandbox.command("g++");
        compiler.args(["-std=c++20", "-O1", "-ffp-contract=off", "-pthread"]);
        compiler.args(["-DSIMULATE", "run.cpp", "-o"]);
        compiler.arg(&simulator).run()?;
        *is_built = true;
    }
    Ok(simulator)
}
