//! Compares the two trees of entries, apart from all that depends on the code.
//!
//! Each tree is reduced to an *outline*: sorted text without offsets, addresses, forms or the split
//! into abstract and concrete entries. It has every tag and attribute but the `exemptions`. The
//! outlines must be equal, and whatever llc gives a location must have one from us.

use std::collections::BTreeSet;

use super::exemptions::{is_attribute_exempt, is_entry_exempt};
use crate::Result;
use crate::dwarfdump::{Dump, Entry, EntryOffset, leading_hex};
use crate::expectation::expect_same_text;

/// The order of sibling entries matters only for these tags.
const ORDERED_TAGS: [&str; 4] = ["formal_parameter", "member", "enumerator", "subrange_type"];

/// A reference to an entry is printed with this many characters, as in `0x0000002a`.
const REFERENCE_WIDTH: usize = 10;

pub(super) fn compare(theirs: &Dump, ours: &Dump) -> Result {
    let theirs = Outline::of(theirs);
    let ours = Outline::of(ours);
    if theirs.located.is_empty() {
        return Err("llc locates no variable, so there is little to compare".into());
    }
    let message = "llc's tree (<) and ours (>) differ";
    expect_same_text(message, &theirs.text, &ours.text)?;

    let lost: Vec<_> = theirs.located.difference(&ours.located).collect();
    if !lost.is_empty() {
        return Err(format!("only llc has a location for {lost:?}").into());
    }
    Ok(())
}

struct Outline<'a> {
    dump: &'a Dump,
    /// A line for each entry, indented by its depth.
    text: String,
    /// The path of each variable that has a location or a constant value.
    located: BTreeSet<String>,
}

impl<'a> Outline<'a> {
    fn of(dump: &'a Dump) -> Self {
        let mut outline = Self {
            dump,
            text: String::new(),
            located: BTreeSet::new(),
        };
        for unit in dump.units() {
            let text = outline.describe(unit, "");
            outline.text += &text;
        }
        outline
    }

    /// Returns the lines for an entry and all below it, and records the variables with locations.
    fn describe(&mut self, entry: &'a Entry, parent_path: &str) -> String {
        let dump = self.dump;
        let path = format!("{parent_path}/{}:{}", dump.name(entry), dump.line(entry));
        if is_located(dump, entry) {
            self.located.insert(path.clone());
        }

        let mut ordered = Vec::new();
        let mut sorted = BTreeSet::new();
        for child in merged_children(dump, entry) {
            if is_entry_exempt(dump, child) {
                continue;
            }
            let description = self.describe(child, &path);
            if ORDERED_TAGS.contains(&&child.tag[..]) {
                ordered.push(description);
            } else {
                sorted.insert(description);
            }
        }

        let mut text = heading(dump, entry) + "\n";
        for description in ordered.iter().chain(&sorted) {
            for line in description.lines() {
                text.extend(["  ", line, "\n"]);
            }
        }
        text
    }
}

/// An entry's tag, spelled alike where we write another than llc for the sake of debuggers.
fn common_tag(entry: &Entry) -> &str {
    match &entry.tag[..] {
        "template_alias" => "typedef",
        tag => tag,
    }
}

/// An entry's own line: its tag and its attributes.
fn heading(dump: &Dump, entry: &Entry) -> String {
    let mut text = common_tag(entry).to_owned();
    for name in dump.attribute_names(entry) {
        if let Some(value) = dump.attribute(entry, name)
            && !is_attribute_exempt(dump, entry, name)
        {
            text += &format!(" {name}={}", normalise(dump, entry, name, value));
        }
    }
    text
}

fn is_located(dump: &Dump, entry: &Entry) -> bool {
    let location = dump.attribute(entry, "location");
    if !entry.is_variable() {
        return location.is_some();
    }
    let is_initial_value = dump.is_declaration(entry) && !dump.has_const_type(entry);
    let is_constant = dump.attribute(entry, "const_value").is_some() && !is_initial_value;
    is_constant || location.is_some()
}

/// An entry's children, with the variables of its abstract entry whether or not it repeats them.
fn merged_children<'a>(dump: &'a Dump, entry: &'a Entry) -> Vec<&'a Entry> {
    if entry.tag == "enumeration_type" {
        return enumerators(dump, entry);
    }
    let mut own: Vec<&Entry> = dump.children(entry).collect();
    let Some(origin) = dump.follow(entry, "abstract_origin") else {
        return own;
    };
    let mut merged = Vec::new();
    for (&offset, abstract_child) in origin.children.iter().zip(dump.children(origin)) {
        let repeats_it = |child: &&Entry| child.reference("abstract_origin") == Some(offset);
        if let Some(index) = own.iter().position(repeats_it) {
            merged.push(own.remove(index));
            continue;
        }
        // A static variable belongs to the function, and not to each inlined call.
        let is_static = abstract_child.has("location");
        if abstract_child.is_variable() && (entry.tag == "subprogram" || !is_static) {
            merged.push(abstract_child);
        }
    }
    merged.extend(own);
    merged
}

/// An enumeration's children, with each wide enumerator in place of the entry that we wrap it in.
fn enumerators<'a>(dump: &'a Dump, enumeration: &'a Entry) -> Vec<&'a Entry> {
    let mut children = Vec::new();
    for child in dump.children(enumeration) {
        if child.tag == "enumeration_type" && !child.has("name") {
            children.extend(dump.children(child));
        } else {
            children.push(child);
        }
    }
    children
}

/// Spells an attribute's value in the same way whatever its form.
fn normalise(dump: &Dump, entry: &Entry, name: &str, value: &str) -> String {
    if name == "producer"
        && let Some(options) = entry.get("APPLE_flags")
    {
        return format!("{value}{options}").replacen("\"\"", " ", 1);
    }
    if let Some((_, bytes)) = value.strip_prefix("<0x").and_then(|it| it.split_once("> ")) {
        // llc takes a wide enumerator's width from its digits, and drops the last byte if that is
        // not full. So only the first 8 are sure to be there.
        let count = if entry.tag == "enumerator" {
            8
        } else {
            usize::MAX
        };
        return normalise_block(bytes.split_whitespace().take(count));
    }
    // The names of the bits that are set may follow a number.
    if let Some((number, _)) = value
        .split_once(" (DW_")
        .filter(|(it, _)| it.parse::<u64>().is_ok())
    {
        return number.to_owned();
    }
    let Some(number) = leading_hex(value) else {
        return value.replace("./", "");
    };
    let (digits, remark) = value.split_once(' ').unwrap_or((value, ""));
    let target = dump.entry(EntryOffset(number));
    match target.filter(|_| digits.len() == REFERENCE_WIDTH) {
        // llvm-dwarfdump follows a reference to a type with all of that type's name.
        Some(_) if name == "type" => remark.to_owned(),
        Some(target) => format!("{}:{}", target.tag, dump.name(target)),
        None => number.to_string(),
    }
}

/// Spells a block of bytes as the number that it is, whatever zeros it is padded with.
fn normalise_block<'a>(bytes: impl Iterator<Item = &'a str>) -> String {
    let digits = bytes.fold(String::new(), |lower, byte| format!("{byte}{lower}"));
    match u128::from_str_radix(&digits, 16) {
        Ok(number) => number.to_string(),
        Err(_) => digits,
    }
}
