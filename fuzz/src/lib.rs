//! What the fuzz targets share. Any text may be refused, but none may panic, hang or exhaust memory.

mod mutate;

use std::sync::Once;

use dwarfsmith::{DwarfVersion, Module, Options};
pub use mutate::mutate;

/// The register allocator's checker takes far more than linear time, and on a larger object would seem to hang.
const MAX_VERIFIED: usize = 8_000;

/// Takes text through its parser, the verifiers and every pass. Its length chooses the options.
pub fn compile(text: &str) {
    static ONE_THREAD: Once = Once::new();
    ONE_THREAD.call_once(|| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .use_current_thread()
            .build_global()
            .unwrap()
    });

    let has = |bit: usize| text.len() >> bit & 1 == 1;
    let mut options = Options::default();
    options.keep_values = has(0);
    options.dwarf_version = has(1).then_some(DwarfVersion::V4);
    options.inlined_entry_values = has(2);
    let run = |options: &Options| Module::parse(text)?.write_object(options);
    match run(&options) {
        Ok(object) if has(3) && object.len() <= MAX_VERIFIED => {
            options.verify = true;
            assert!(
                run(&options).is_ok_and(|again| again == object),
                "checking each pass changes the object"
            );
        }
        Ok(_) => {}
        Err(error) => assert!(
            error.offset().is_none_or(|at| text.is_char_boundary(at)),
            "{error} points at nothing"
        ),
    }
}
