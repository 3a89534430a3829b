//! Generates LLVM IR with every vector operation and lane type, and checks that our code for it
//! stores what llc's does.
//!
//! The functions mean the same on every target, so llc's code for the host is the reference for all.

mod across_lanes;
mod arithmetic;
mod conversions;
mod function;
mod inputs;
mod operations;
mod report;
mod transport;
mod types;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use checker::Random;
use libtest_mimic::Trial;
use tempfile::TempDir;

use self::function::Function;
use self::inputs::{ROUND_BYTES, ROUNDS};
use crate::process::{CommandExt, Outcome};
use crate::signatures::{Machine, in_folder};
use crate::{Result, Suite};

/// How many of the functions that differ are shown with their inputs.
const SHOWN: usize = 5;

/// A target, with the features that decide which vector instructions it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum VectorMode {
    Sse2,
    Ssse3,
    Sse41,
    Sse42,
    Avx2,
    Aarch64,
    Wasm32,
    Simd128,
}

impl VectorMode {
    /// The modes that are checked unless others are asked for.
    pub const DEFAULT: [Self; 5] = [
        Self::Sse2,
        Self::Sse42,
        Self::Aarch64,
        Self::Wasm32,
        Self::Simd128,
    ];

    fn machine(self) -> Machine {
        match self {
            Self::Sse2 | Self::Ssse3 | Self::Sse41 | Self::Sse42 | Self::Avx2 => Machine::X86_64,
            Self::Aarch64 => Machine::Aarch64,
            Self::Wasm32 | Self::Simd128 => Machine::Wasm32,
        }
    }

    fn triple(self) -> &'static str {
        match self {
            Self::Sse2 | Self::Ssse3 | Self::Sse41 | Self::Sse42 | Self::Avx2 => {
                "x86_64-pc-linux-gnu"
            }
            Self::Aarch64 => "aarch64-unknown-linux-gnu",
            Self::Wasm32 | Self::Simd128 => "wasm32-unknown-wasi",
        }
    }

    fn features(self) -> &'static str {
        match self {
            Self::Sse2 => "+sse,+sse2",
            Self::Ssse3 => "+ssse3",
            Self::Sse41 => "+sse4.1",
            Self::Sse42 => "+sse,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt",
            Self::Avx2 => "+avx2,+fma,+popcnt,+lzcnt,+bmi",
            Self::Aarch64 => "+fp-armv8,+neon",
            Self::Wasm32 => "+nontrapping-fptoint,+sign-ext",
            Self::Simd128 => "+nontrapping-fptoint,+sign-ext,+simd128",
        }
    }
}

pub(crate) fn vector_tests(suite: &Suite) -> Vec<Trial> {
    let shared = Arc::new(OnceLock::new());
    let trial = |mode| {
        let compiler = suite.compiler.clone();
        let shared = Arc::clone(&shared);
        Trial::test(format!("vectors::{mode:?}").to_lowercase(), move || {
            let program = shared.get_or_init(|| VectorProgram::new(0));
            program
                .as_ref()
                .map_err(Clone::clone)?
                .check(&compiler, mode)
        })
    };
    VectorMode::DEFAULT.map(trial).into()
}

/// The functions and the inputs of one seed, and what llc's code makes of them.
pub struct VectorProgram {
    seed: u64,
    functions: Vec<Function>,
    inputs: Vec<u8>,
    /// This holds llc's object.
    folder: TempDir,
    /// A line for each function, with the hash of what it stores.
    expected: String,
}

impl VectorProgram {
    /// Generates the program of a seed, and runs llc's code for it.
    pub fn new(seed: u64) -> Result<Self> {
        let mut random = Random::new(seed);
        let mut program = Self {
            seed,
            functions: operations::functions(&mut random),
            inputs: inputs::generate(&mut random),
            folder: tempfile::tempdir()?,
            expected: String::new(),
        };
        let folder = program.folder.path();
        program.write_files(folder, VectorMode::Sse2)?;
        let mut llc = Command::new("llc-22");
        llc.args(["-O0", "-fast-isel=false", "-relocation-model=pic"]);
        llc.args(["-filetype=obj", "vectors.ll", "-o", "vectors.o"]);
        llc.current_dir(folder).run()?;
        program.expected = program.link(folder, Machine::X86_64, &[])?.run()?;
        if program.expected.lines().count() != program.functions.len() {
            return Err(format!("llc's code printed:\n{}", program.expected).into());
        }
        Ok(program)
    }

    /// Checks our code in one mode. If that fails, the files are kept.
    pub fn check(&self, compiler: &Path, mode: VectorMode) -> Result {
        in_folder(mode, self.seed, |folder| {
            self.write_files(folder, mode)?;
            let mut ours = Command::new(compiler);
            ours.args(["--verify", "vectors.ll", "-o", "vectors.o"]);
            if self.seed % 3 == mode as u64 % 3 {
                ours.arg("--optimise");
            }
            ours.current_dir(folder).run()?;
            let outcome = self.link(folder, mode.machine(), &[])?.outcome()?;
            self.compare(folder, mode, &outcome)
        })
    }

    fn write_files(&self, folder: &Path, mode: VectorMode) -> Result {
        std::fs::write(folder.join("vectors.ll"), module(&self.functions, mode))?;
        std::fs::write(folder.join("inputs.bin"), &self.inputs)?;
        std::fs::write(folder.join("driver.c"), include_str!("driver.c"))?;
        Ok(())
    }

    /// Links the folder's object with the driver, and returns the command that runs the program.
    fn link(&self, folder: &Path, machine: Machine, flags: &[&str]) -> Result<Command> {
        let mut clang = machine.clang();
        clang.arg(format!("-DFUNCTIONS={}", self.functions.len()));
        clang.arg(format!("-DROUNDS={ROUNDS}"));
        clang.arg(format!("-DROUND_BYTES={ROUND_BYTES}"));
        clang.args(["-O1", "-fuse-ld=lld", "-Wl,--fatal-warnings"]);
        clang.args(["driver.c", "vectors.o", "-lm", "-o", "program"]);
        clang.args(flags).current_dir(folder).run()?;
        Ok(machine.runner(&folder.join("program")))
    }

    fn compare(&self, folder: &Path, mode: VectorMode, outcome: &Outcome) -> Result {
        let is_hash = |line: &&str| line.starts_with("= ");
        let (hashes, others): (Vec<&str>, Vec<&str>) = outcome.output.lines().partition(is_hash);
        let expected: Vec<&str> = self.expected.lines().collect();
        let differs = |&number: &usize| hashes[number] != expected[number];
        let wrong: Vec<usize> = (0..hashes.len()).filter(differs).collect();

        let mut report = String::new();
        if !wrong.is_empty() {
            report += &self.show(folder, mode, &wrong[..wrong.len().min(SHOWN)])?;
            let name = |&number: &usize| self.functions[number].name.as_str();
            let names: Vec<&str> = wrong.iter().map(name).collect();
            report += &format!("These differ from llc's: {}\n", names.join(" "));
        }
        if let Some(unfinished) = self.functions.get(hashes.len()) {
            report += &unfinished.definition();
            report += &format!("The program ended there, with {}\n", outcome.status);
            report += &others.join("\n");
        }
        if report.is_empty() {
            return Ok(());
        }
        Err(report.into())
    }

    /// Runs these functions again on both sides, to find the inputs on which they differ.
    fn show(&self, folder: &Path, mode: VectorMode, numbers: &[usize]) -> Result<String> {
        let list: Vec<String> = numbers.iter().map(usize::to_string).collect();
        let flag = format!("-DSHOWN={}", list.join(","));
        let ours = self.link(folder, mode.machine(), &[&flag])?.run()?;

        let reference = folder.join("llc");
        std::fs::create_dir(&reference)?;
        for file in ["vectors.o", "inputs.bin", "driver.c"] {
            std::fs::copy(self.folder.path().join(file), reference.join(file))?;
        }
        let theirs = self.link(&reference, Machine::X86_64, &[&flag])?.run()?;

        let ours: Vec<&str> = ours.lines().collect();
        let theirs: Vec<&str> = theirs.lines().collect();
        let rounds = ours.chunks(ROUNDS).zip(theirs.chunks(ROUNDS));
        let mut text = String::new();
        for (&number, (ours, theirs)) in numbers.iter().zip(rounds) {
            text += &report::difference(&self.functions[number], &self.inputs, ours, theirs);
        }
        Ok(text)
    }
}

fn module(functions: &[Function], mode: VectorMode) -> String {
    let mut parts = vec![format!("target triple = \"{}\"", mode.triple())];
    let pointer = |function: &Function| format!("ptr @{}", function.name);
    let pointers: Vec<String> = functions.iter().map(pointer).collect();
    parts.push(format!(
        "@functions = constant [{} x ptr] [{}]",
        pointers.len(),
        pointers.join(", ")
    ));
    parts.extend(functions.iter().map(Function::definition));
    let callees: BTreeSet<&String> = functions.iter().flat_map(|it| &it.callees).collect();
    parts.extend(callees.into_iter().cloned());
    parts.push(format!(
        "attributes #0 = {{ nounwind \"target-features\"=\"{}\" }}\n",
        mode.features()
    ));
    parts.join("\n")
}
