//! Compares the discriminators of the line tables, by which a profiler tells a line's blocks apart.

use std::collections::BTreeSet;

use super::Difference;
use crate::dwarfdump::Dump;

/// Each block that llc numbers must have a row of ours with the same line and number.
pub(super) fn differences(theirs: &Dump, ours: &Dump) -> Vec<Difference> {
    let ours = numbered_blocks(ours);
    let describe = |(file, line, number)| Difference {
        exception: Some(format!("discriminator:{line}/{number}")),
        message: format!("only llc has the discriminator {number} at {file}:{line}"),
    };
    let all = numbered_blocks(theirs).into_iter();
    all.filter(|block| !ours.contains(block))
        .map(describe)
        .collect()
}

/// The file, the line and the discriminator of each row that has one.
fn numbered_blocks(dump: &Dump) -> BTreeSet<(&str, u32, u32)> {
    let rows = dump
        .rows
        .iter()
        .filter(|row| row.discriminator != 0 && row.line != 0);
    rows.map(|row| (&row.file[..], row.line, row.discriminator))
        .collect()
}
