//! Fuzzes the `.dsir` parser, and all that follows it.

#![no_main]

use dwarfsmith_fuzz::{compile, mutate};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

// Text with another first word would go to the other parser.
fuzz_target!(|text: &str| if text.starts_with("dsir ") {
    compile(text)
});
fuzz_mutator!(|data: &mut [u8], size: usize, limit: usize, seed: u32| {
    mutate(data, size, limit, seed)
});
