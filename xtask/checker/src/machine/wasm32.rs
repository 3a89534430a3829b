//! WebAssembly with 32-bit addresses, run by Node.

use std::path::Path;
use std::process::Command;

use super::node::Node;
use super::toolchain::{Runtime, clang};
use super::{Convention, Machine, Memory, Process, Registers, ReturnPoint};

const TRIPLE: &str = "wasm32-unknown-wasi";

pub(super) struct Wasm32 {
    runtime: Runtime,
}

impl Wasm32 {
    pub(super) fn new(folder: &Path) -> Result<Self, String> {
        let source = folder.join("library.c");
        let runtime = Runtime::build(|| clang(TRIPLE), &source, include_str!("wasm32.c"))?;
        Ok(Self { runtime })
    }
}

/// How many frames lie below this one. The host counts as a frame.
fn depth(frame: &Registers) -> u64 {
    let nearest = frame.wasm.caller.as_ref();
    let callers = std::iter::successors(nearest, |caller| caller.wasm.caller.as_ref());
    callers.count() as u64
}

impl Machine for Wasm32 {
    fn triple(&self) -> &'static str {
        TRIPLE
    }

    fn address_bits(&self) -> u32 {
        32
    }

    fn vector_extensions(&self, calls_pass_vectors: bool) -> &'static [&'static str] {
        if calls_pass_vectors {
            &["simd128"]
        } else {
            &["simd128", ""]
        }
    }

    fn linker(&self, object: &Path, main: &str, executable: &Path) -> Command {
        let mut lld = Command::new("wasm-ld-22");
        lld.args(["--threads=1", "--fatal-warnings", "--no-gc-sections"]);
        // A module keeps its symbol table only along with its relocations.
        lld.arg("--emit-relocs");
        lld.args(["--entry", main, "-o"]).arg(executable);
        lld.args([object, &self.runtime.object, &self.runtime.builtins]);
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
        Some(now.wasm.operands.last()?.bits)
    }

    fn convention(&self) -> Option<&dyn Convention> {
        None
    }
}
