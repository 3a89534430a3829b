//! What the fuzz targets share.
//!
//! Invariant under test: any text may be refused, but none may panic, hang or exhaust memory.

mod mutate;

use dwarfsmith::{DwarfVersion, Error, Module, Options};
pub use mutate::mutate;

/// The size in bytes of the largest object that is compiled again with verification. The register
/// allocator's checker takes far more than linear time, and on a larger one would seem to hang.
const MAX_VERIFIED_SIZE: usize = 8_000;

// The low bits of the text's length choose the options, so that a saved input replays exactly.
const KEEP_VALUES_BIT: usize = 1 << 0;
const DWARF_4_BIT: usize = 1 << 1;
const INLINED_ENTRY_VALUES_BIT: usize = 1 << 2;
const VERIFY_BIT: usize = 1 << 3;

/// Takes text through its parser, the verifiers and every pass.
pub fn compile(text: &str) {
    let is_set = |bit: usize| text.len() & bit != 0;
    let mut options = Options::default();
    options.keep_values = is_set(KEEP_VALUES_BIT);
    options.dwarf_version = is_set(DWARF_4_BIT).then_some(DwarfVersion::V4);
    options.inlined_entry_values = is_set(INLINED_ENTRY_VALUES_BIT);

    let object = match write_object(text, &options) {
        Ok(object) => object,
        Err(error) => {
            let is_in_text = error.offset().is_none_or(|at| text.is_char_boundary(at));
            assert!(is_in_text, "{error} points at nothing");
            return;
        }
    };
    if is_set(VERIFY_BIT) && object.len() <= MAX_VERIFIED_SIZE {
        options.verify = true;
        match write_object(text, &options) {
            Ok(verified) => assert!(verified == object, "checking each pass changes the object"),
            // Only verification holds the input's own machine code against its description.
            Err(error) => assert!(
                text.contains("finished"),
                "our code fails its check: {error}"
            ),
        }
    }
}

fn write_object(text: &str, options: &Options) -> Result<Vec<u8>, Error> {
    Module::parse(text)?.write_object(options)
}
