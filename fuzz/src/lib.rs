//! What the fuzz targets share. Any text may be refused, but none may panic, hang or exhaust memory.

mod mutate;

use std::sync::Once;

use dwarfsmith::{DwarfVersion, Module, Options};
pub use mutate::mutate;

/// Takes text through its parser, the verifiers and every pass. Its length chooses the options.
pub fn compile(text: &str) {
    static ONE_THREAD: Once = Once::new();
    ONE_THREAD
        .call_once(|| rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap());

    let has = |bit: usize| text.len() >> bit & 1 == 1;
    let mut options = Options::default();
    options.keep_values = has(0);
    options.dwarf_version = has(1).then_some(DwarfVersion::V4);
    options.inlined_entry_values = has(2);
    options.verify = has(3);
    if let Err(error) = Module::parse(text).and_then(|module| module.write_object(&options)) {
        assert!(error.offset().is_none_or(|offset| text.is_char_boundary(offset)), "{error} points at no character");
    }
}
