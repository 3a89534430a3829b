//! How names, linkages and paths are spelled in PTX.
//!
//! Invariant: no two names are spelled alike. Labels and parameters begin with `$`, which no
//! symbol's spelling does.

use ir_core::{Linkage, Module, SymbolId};

use crate::layout::{Definition, Layout};

/// ptxas recognises a function's frame, or *depot*, by this prefix.
const DEPOT: &str = "__local_depot";
/// ptxas does not take these words as names.
const RESERVED: [&str; 4] = ["_", "WARP_SZ", "function_name", "inlined_at"];

/// Spells a symbol's name. Each byte that PTX does not allow becomes `_$` and two hex digits.
pub(super) fn identifier(name: &str) -> String {
    let is_reserved = RESERVED.contains(&name) || name.starts_with(DEPOT);
    let mut text = String::with_capacity(name.len());
    for byte in name.bytes() {
        let is_allowed = if text.is_empty() {
            (byte.is_ascii_alphabetic() || byte == b'_') && !is_reserved
        } else if byte == b'$' {
            // After an underscore it would look like an escape.
            !text.ends_with('_')
        } else {
            byte.is_ascii_alphanumeric() || byte == b'_'
        };
        if is_allowed {
            text.push(byte.into());
        } else {
            text += &format!("_${byte:02X}");
        }
    }
    text
}

/// The name of the frame of the function with this index.
pub(super) fn depot(function: usize) -> String {
    format!("{DEPOT}{function}")
}

/// The label of an instruction of the function with this index.
pub(super) fn label(function: usize, offset: u32) -> String {
    format!("$L{function}_{offset}")
}

pub(super) fn with_addend(name: String, addend: i64) -> String {
    if addend == 0 {
        name
    } else {
        format!("{name}+{addend}")
    }
}

/// The directive that precedes a symbol's declaration, with a space after it unless it is empty.
pub(super) fn linkage(module: &Module, layout: &Layout, symbol: SymbolId) -> &'static str {
    if layout.symbols[symbol] == Definition::Imported {
        return ".extern ";
    }
    match module.symbols[symbol].linkage {
        Linkage::Private | Linkage::Internal => "",
        Linkage::External => ".visible ",
        Linkage::Weak | Linkage::Common => ".weak ",
    }
}

/// Spells a path as a string. ptxas takes only ASCII and knows no escapes, so any other byte is
/// written as in a URL.
pub(super) fn quoted(path: &str) -> String {
    let mut text = String::from('"');
    for byte in path.bytes() {
        match byte {
            b'\\' => text.push('/'),
            b' '..=b'~' if byte != b'"' => text.push(byte.into()),
            _ => text += &format!("%{byte:02X}"),
        }
    }
    text.push('"');
    text
}
