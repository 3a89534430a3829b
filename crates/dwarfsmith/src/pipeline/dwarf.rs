//! Chooses the form of the DWARF, from the options and from what the module asks for.

use dwarf_writer::{DwarfOptions, Split};
use ir_core::Module;
#[cfg(feature = "command")]
use ir_core::source::SplitRequest;

use super::analyse::has_debug_info;
use super::paths::replace_in_place;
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
        is_64_bit: options.dwarf64 || module.source.wants_dwarf64,
        split: split(module, options),
        name_index: options.name_index,
        for_dwz: options.for_dwz,
    })
}

fn split(module: &Module, options: &Options) -> Option<Split> {
    let mut file_name = options.split_dwarf_file.clone()?;
    replace_in_place(&mut file_name, &options.prefix_map);
    let wants_inlining = module.source.split.is_some_and(|it| it.has_inlining);
    Some(Split {
        file_name,
        has_inlining: options.split_dwarf_inlining || wants_inlining,
    })
}

/// The module's own request for split DWARF, if its container and the version can meet that.
#[cfg(feature = "command")]
pub(crate) fn split_request(module: &Module, options: &Options) -> Option<SplitRequest> {
    let is_possible = dwarf_writer::can_split(module, version(module, options));
    module
        .source
        .split
        .filter(|_| is_possible && options.debug_info)
}

/// The version in the options, or else the nearest that we write to the one the module asks for.
fn version(module: &Module, options: &Options) -> u16 {
    match (options.dwarf_version, module.source.dwarf_version) {
        (Some(DwarfVersion::V4), _) => 4,
        (Some(DwarfVersion::V5), _) | (None, None) => 5,
        (None, Some(asked)) => asked.clamp(4, 5),
    }
}
