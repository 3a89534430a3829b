//! Chooses the form of the DWARF, from the options and from what the module asks for.

use dwarf_writer::DwarfOptions;
use ir_core::Module;

use super::analyse::has_debug_info;
use crate::{DwarfVersion, Options};

/// Returns `None` if no debug information is to be written.
pub(super) fn dwarf_options(module: &Module, options: &Options) -> Option<DwarfOptions> {
    if !has_debug_info(module, options) {
        return None;
    }
    Some(DwarfOptions {
        version: version(module, options),
        #[cfg(feature = "compression")]
        compressor: options.compression.map(crate::Compression::compressor),
        #[cfg(not(feature = "compression"))]
        compressor: None,
    })
}

/// The version in the options, or else the nearest that we write to the one the module asks for.
fn version(module: &Module, options: &Options) -> u16 {
    match (options.dwarf_version, module.source.dwarf_version) {
        (Some(DwarfVersion::V4), _) => 4,
        (Some(DwarfVersion::V5), _) | (None, None) => 5,
        (None, Some(asked)) => asked.clamp(4, 5),
    }
}
