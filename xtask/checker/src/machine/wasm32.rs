//! WebAssembly with 32-bit addresses, run by Node.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::node::Node;
use super::{Convention, Machine, Memory, Process, Registers, ReturnPoint};
use crate::run;

const TRIPLE: &str = "wasm32-unknown-wasi";

pub(super) struct Wasm32 {
    library: PathBuf,
    builtins: PathBuf,
}

impl Wasm32 {
    pub(super) fn new(folder: &Path) -> Result<Self, String> {
        let (source, library) = (folder.join("library.c"), folder.join("library.o"));
        std::fs::write(&source, include_str!("wasm32.c")).map_err(|error| error.to_string())?;
        run(Command::new("clang-22")
            .args(["-target", TRIPLE, "-c"])
            .arg(source)
            .arg("-o")
            .arg(&library))?;
        let builtins =
            run(Command::new("clang-22").args(["-target", TRIPLE, "-print-libgcc-file-name"]))?;
        Ok(Self {
            library,
            builtins: builtins.trim_end().into(),
        })
    }
}

fn depth(registers: &Registers) -> u64 {
    std::iter::successors(registers.wasm.caller.as_ref(), |caller| {
        caller.wasm.caller.as_ref()
    })
    .count() as u64
}

impl Machine for Wasm32 {
    fn triple(&self) -> &'static str {
        TRIPLE
    }

    fn address_bits(&self) -> u32 {
        32
    }

    fn linker(&self, object: &Path, main: &str, executable: &Path) -> Command {
        let mut lld = Command::new("wasm-ld-22");
        // A module keeps its symbol table only along with its relocations.
        lld.args([
            "--threads=1",
            "--fatal-warnings",
            "--no-gc-sections",
            "--emit-relocs",
            "--entry",
            main,
            "-o",
        ]);
        lld.args([executable, object, &self.library, &self.builtins]);
        lld
    }

    fn start(&self, executable: &Path) -> Result<Box<dyn Process>, String> {
        Ok(Box::new(Node::start(executable)?))
    }

    fn return_point(&self, entry: &Registers, _: &Memory) -> Option<ReturnPoint> {
        let caller = entry.wasm.caller.as_ref()?;
        Some(ReturnPoint {
            address: caller.pc,
            cfa: depth(caller),
        })
    }

    fn has_returned(&self, point: ReturnPoint, now: &Registers) -> bool {
        depth(now) == point.cfa
    }

    fn result(&self, now: &Registers) -> Option<u128> {
        now.wasm
            .operands
            .last()?
            .to_u64(u64::MAX)
            .ok()
            .map(u128::from)
    }

    fn convention(&self) -> Option<&dyn Convention> {
        None
    }
}
