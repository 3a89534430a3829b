//! How names and paths are spelled in PTX.
//!
//! Labels and parameters begin with `$`, which no symbol's name does.

const DEPOT: &str = "__local_depot";
/// Words that ptxas does not take as names.
const RESERVED: [&str; 4] = ["_", "WARP_SZ", "function_name", "inlined_at"];

/// A symbol's name. Each byte that cannot stand there becomes `_$` and two hexadecimal digits.
pub(super) fn identifier(name: &str) -> String {
    let is_reserved = RESERVED.contains(&name) || name.starts_with(DEPOT);
    let mut text = String::with_capacity(name.len());
    for byte in name.bytes() {
        let may_stand = match byte {
            _ if text.is_empty() => (byte.is_ascii_alphabetic() || byte == b'_') && !is_reserved,
            // Anywhere else it cannot be taken for an escape.
            b'$' => !text.ends_with('_'),
            _ => byte.is_ascii_alphanumeric() || byte == b'_',
        };
        if may_stand {
            text.push(byte.into())
        } else {
            text += &format!("_${byte:02X}")
        }
    }
    text
}

/// ptxas knows a frame by this name.
pub(super) fn depot(function: usize) -> String {
    format!("{DEPOT}{function}")
}

pub(super) fn label(function: usize, offset: u32) -> String {
    format!("$L{function}_{offset}")
}

/// A path as a string. ptxas takes only ASCII and knows no escapes, so any other byte is written as in a URL.
pub(super) fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    format!(
        "\"{}\"",
        text.replace('\\', "/")
            .bytes()
            .map(escape)
            .collect::<String>()
    )
}
