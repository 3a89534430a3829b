//! Runs the example `jit_ssa` under perf, and with LLVM's unwinder in place of GCC's.

mod samples;

use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;

use crate::process::CommandExt;
use crate::{Result, Suite};

const LLVM_UNWINDER: &str = "/usr/lib/llvm-19/lib/libunwind.so.1";

/// What perf says if the system does not let it sample, as most containers do not.
const REFUSALS: [&str; 4] = [
    "perf_event_paranoid",
    "Permission",
    "Operation not permitted",
    "Function not implemented",
];

pub(crate) fn jit_tests(suite: &Suite) -> Vec<Trial> {
    let trial = |name: &str, test: fn(&Example) -> Result| {
        let program = suite.compiler.with_file_name("examples/jit_ssa");
        Trial::test(format!("jit::{name}"), move || {
            let folder = tempfile::tempdir()?;
            let folder = folder.path();
            test(&Example { program, folder })
        })
    };
    vec![
        trial("llvm_unwinder", unwinds_with_llvm),
        trial("perf", perf_knows_the_code),
    ]
}

struct Example<'a> {
    program: PathBuf,
    folder: &'a Path,
}

impl Example<'_> {
    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.folder);
        command.env("STEPS", "2").env("JITDUMPDIR", self.folder);
        // perf keeps a cache in the home folder.
        command.env("HOME", self.folder);
        command.env_remove("DEBUGINFOD_URLS");
        command
    }

    fn perf(&self, arguments: &str) -> Command {
        let mut perf = self.command("perf");
        perf.args(arguments.split(' '));
        perf
    }

    /// The function and line of each frame of each sample in `perf.data`, all in one line.
    fn frames(&self) -> Result<String> {
        self.perf("inject --jit -i perf.data -o jit.data").run()?;
        let script = "script -i jit.data -F ip,sym,srcline --no-inline --max-stack 3 -S spin";
        let output = self.perf(script).run()?;
        let is_address = |word: &&str| u64::from_str_radix(word, 16).is_ok();
        let words = output.split_whitespace().filter(|word| !is_address(word));
        Ok(Vec::from_iter(words).join(" "))
    }
}

fn expect(output: &str, text: &str) -> Result {
    if !output.contains(text) {
        return Err(format!("expected `{text}` in:\n{output}").into());
    }
    Ok(())
}

fn unwinds_with_llvm(example: &Example) -> Result {
    let mut command = example.command(&example.program);
    command.env("LD_PRELOAD", LLVM_UNWINDER);
    let output = command.env("LD_DEBUG", "bindings").run()?;
    for symbol in ["__register_frame", "_Unwind_RaiseException"] {
        let binding = format!("{LLVM_UNWINDER} [0]: normal symbol `{symbol}'");
        expect(&output, &binding)?;
    }
    expect(&output, "jit_ssa::main")?;
    expect(&output, "caught: nothing is left to do")
}

/// perf needs no permission to read a profile, so it is first given one that we make up. Only the
/// check of its unwinding needs real samples.
fn perf_knows_the_code(example: &Example) -> Result {
    let output = example.command(&example.program).run()?;
    let mut lines = output.lines();
    let spin = lines.find_map(|line| line.strip_prefix("spin is at 0x"));
    let spin = u64::from_str_radix(spin.ok_or("the example gave no address")?, 16)?;
    let jitdump = example.folder.read_dir()?.next();
    let jitdump = jitdump.ok_or("the example wrote no jitdump")??.path();
    let profile = samples::profile(&jitdump, spin..spin + 32)?;
    std::fs::write(example.folder.join("perf.data"), profile)?;
    let frames = example.frames()?;
    for line in 1..=4 {
        expect(&frames, &format!("spin steps.c:{line}"))?;
    }

    let mut record = example.perf("record -k 1 -e cpu-clock:u -F 200 --call-graph dwarf,1024");
    record.args(["-o", "perf.data"]).arg(&example.program);
    let recording = record.outcome()?;
    if !recording.status.success() {
        let output = recording.output;
        if !REFUSALS.iter().any(|refusal| output.contains(refusal)) {
            return Err(output.into());
        }
        eprintln!("warning: perf may not sample here, so its unwinding is not checked:\n{output}");
        return Ok(());
    }
    expect(&example.frames()?, "step1 steps.c:11 step2 steps.c:21")
}
