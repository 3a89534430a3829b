//! Fuzzes the LLVM IR importer, and all that follows it.

#![no_main]

use dwarfsmith_fuzz::{compile, mutate};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|text: &str| compile(text));
fuzz_mutator!(|data: &mut [u8], size: usize, limit: usize, seed: u32| {
    mutate(data, size, limit, seed)
});
