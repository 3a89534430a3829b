//! Compares the indexes of names: ours must have the same names as llc's, and be no larger.
//!
//! A name counts once for each tag and parent that it has. The parent of an inlined call or a label
//! is left out, because that depends on which blocks have code.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::Result;
use crate::expectation::expect_same_text;
use crate::sandbox::Sandbox;

/// The base types that a backend makes up for itself: llc's for arrays, and ours for expressions.
const OWN_TYPES: [&str; 5] = [
    "__ARRAY_SIZE_TYPE__",
    "__float32",
    "__float64",
    "__int64",
    "__uint64",
];

/// llc leaves these out of its index, although `llvm-dwarfdump --verify` asks for them.
const MISSING_FROM_LLC: [&str; 4] = [
    "DW_TAG_APPLE_property",
    "DW_TAG_common_block",
    "DW_TAG_LLVM_annotation",
    "DW_TAG_subrange_type",
];
const UNINDEXED_PARENT: &str = "<parent not indexed>";

/// One record of the index, in llvm-dwarfdump's words.
#[derive(Default)]
struct Record<'a> {
    name: &'a str,
    tag: &'a str,
    die_offset: &'a str,
    parent: Option<&'a str>,
}

/// What llvm-dwarfdump's `--debug-names` prints of one index.
#[derive(Default)]
struct Index<'a> {
    size: u64,
    /// The records by their places, such as `Entry @ 0x4c`.
    records: BTreeMap<&'a str, Record<'a>>,
}

/// Compares two objects, if llc's has an index.
pub(super) fn compare(sandbox: &Sandbox, theirs: &Path, ours: &Path) -> Result {
    let section = b".debug_names";
    if !std::fs::read(theirs)?
        .windows(section.len())
        .any(|bytes| bytes == section)
    {
        return Ok(());
    }
    let theirs = sandbox.dwarfdump(&["--debug-names"], theirs)?;
    let ours = sandbox.dwarfdump(&["--debug-names"], ours)?;
    let theirs = Index::parse(&theirs)?;
    let ours = Index::parse(&ours)?;
    let message = "our index of names (>) differs from llc's";
    expect_same_text(message, &theirs.describe(), &ours.describe())?;
    // The sizes can be compared only if both have the same things to say.
    let mut records = ours.records.values();
    let has_more = records.any(|record| MISSING_FROM_LLC.contains(&record.tag));
    if ours.size > theirs.size && !has_more {
        let sizes = format!("{} bytes, and llc's has {}", ours.size, theirs.size);
        return Err(format!("our index of names has {sizes}").into());
    }
    Ok(())
}

impl<'a> Index<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let mut index = Self::default();
        let mut name = "";
        let mut place = None;
        for line in text.lines().map(str::trim) {
            if line.starts_with("Entry @") {
                place = line.strip_suffix(" {");
            }
            let Some((key, value)) = line.split_once(": ") else {
                continue;
            };
            match (key, place) {
                ("Length", _) => index.size = u64::from_str_radix(&value[2..], 16)?,
                ("String", _) => name = value.split_once(' ').ok_or("a name has no text")?.1,
                ("Tag", Some(place)) => {
                    let record = index.records.entry(place).or_default();
                    record.name = name.trim_matches('"');
                    // We write a template alias as a typedef.
                    record.tag = match value {
                        "DW_TAG_template_alias" => "DW_TAG_typedef",
                        tag => tag,
                    };
                }
                ("DW_IDX_die_offset", Some(place)) => {
                    index.records.entry(place).or_default().die_offset = value;
                }
                ("DW_IDX_parent", Some(place)) => {
                    index.records.entry(place).or_default().parent = Some(value);
                }
                _ => {}
            }
        }
        Ok(index)
    }

    /// A sorted line for each name with its tag and parent.
    fn describe(&self) -> String {
        let mut lines = BTreeSet::new();
        for record in self.records.values() {
            if !OWN_TYPES.contains(&record.name) && !MISSING_FROM_LLC.contains(&record.tag) {
                let parent = self.parent_of(record);
                lines.insert(format!("{} {} in {parent}\n", record.name, record.tag));
            }
        }
        lines.into_iter().collect()
    }

    fn parent_of(&self, record: &Record<'a>) -> &'a str {
        if matches!(record.tag, "DW_TAG_inlined_subroutine" | "DW_TAG_label") {
            return "code";
        }
        let Some(place) = record.parent else {
            return "a declaration";
        };
        let Some(parent) = self.records.get(place) else {
            return place;
        };
        if MISSING_FROM_LLC.contains(&parent.tag) {
            return UNINDEXED_PARENT;
        }
        // A parent that has two names may be given by either.
        let records = self.records.values();
        let of_parent = records.filter(|it| it.die_offset == parent.die_offset);
        of_parent.map(|it| it.name).min().unwrap_or_default()
    }
}
