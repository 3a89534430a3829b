//! The strings that DWARF can store.

/// The part of a text before its first zero byte, since that byte ends a string in DWARF.
pub(crate) fn before_nul(text: &str) -> &str {
    text.split_once('\0').map_or(text, |(before, _)| before)
}
