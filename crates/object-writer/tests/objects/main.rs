//! Writes objects for hand-built modules, and reads them back with `object` and `wasmparser`.

mod elf;
mod memory;
mod program;
mod ptx;
mod wasm;
