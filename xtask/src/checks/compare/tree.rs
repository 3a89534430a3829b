//! Compares the two trees of entries, apart from all that depends on the code.
//!
//! Each tree is reduced to an *outline*: sorted text without offsets, addresses, forms or the split
//! into abstract and concrete entries. The outlines must be equal, and each variable that llc gives
//! a location must have one from us.

use std::collections::BTreeSet;

use crate::Result;
use crate::dwarfdump::{Dump, Entry, EntryOffset, leading_hex};
use crate::expectation::expect_same_text;

/// The attributes that do not depend on the code.
const COMPARED_ATTRIBUTES: &str = "\
    name linkage_name type language decl_file decl_line call_file call_line call_column \
    external prototyped artificial noreturn declaration encoding byte_size bit_size \
    data_bit_offset data_member_location alignment count accessibility virtuality \
    vtable_elem_location containing_type explicit deleted enum_class export_symbols reference \
    rvalue_reference calling_convention GNU_template_name const_value";

/// The order of sibling entries matters only for these tags.
const ORDERED_TAGS: [&str; 4] = ["formal_parameter", "member", "enumerator", "subrange_type"];

/// The names of the base types that a compiler invents for its subranges and expressions begin so.
const INVENTED_TYPE_PREFIXES: [&str; 6] = [
    "__ARRAY_SIZE_TYPE__",
    "DW_ATE_",
    "__float32",
    "__float64",
    "__uint64",
    "__int64",
];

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
            let mut text = outline.describe(unit, "");
            let language = unit.get("language").unwrap_or_default();
            if language.contains("plus_plus") {
                // In C++ every function has a prototype, and llc does not say so.
                text = text.replace(" prototyped=true", "");
            }
            outline.text += &text;
        }
        outline
    }

    /// Returns the lines for an entry and all below it, and records the variables with locations.
    fn describe(&mut self, entry: &'a Entry, parent_path: &str) -> String {
        let dump = self.dump;
        let path = format!("{parent_path}/{}:{}", dump.name(entry), dump.line(entry));
        if entry.is_variable() && is_located(dump, entry) {
            self.located.insert(path.clone());
        }

        let mut ordered = Vec::new();
        let mut sorted = BTreeSet::new();
        for child in merged_children(dump, entry) {
            if !is_compared(child, entry) {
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

/// An entry's own line: its tag and its attributes.
fn heading(dump: &Dump, entry: &Entry) -> String {
    let mut text = entry.tag.clone();
    for name in COMPARED_ATTRIBUTES.split_whitespace() {
        if let Some(value) = dump.attribute(entry, name)
            && is_attribute_compared(dump, entry, name)
        {
            text += &format!(" {name}={}", normalise(dump, name, value));
        }
    }
    if let Some(imported) = dump.follow(entry, "import") {
        text += &format!(" import={} {:?}", imported.tag, imported.get("name"));
    }
    text
}

fn is_attribute_compared(dump: &Dump, entry: &Entry, name: &str) -> bool {
    match name {
        // Each compiler invents its own type for a subrange.
        "type" => entry.tag != "subrange_type",
        // llc gives a vector's size only if it has padding.
        "byte_size" => dump.attribute(entry, "GNU_vector").is_none(),
        // llc gives a static member's initial value as a constant, even if the member can change.
        "const_value" if is_declaration(dump, entry) => has_const_type(dump, entry),
        // Whether a variable is a constant or has a location depends on the code.
        "const_value" => !entry.is_variable(),
        _ => true,
    }
}

fn is_located(dump: &Dump, variable: &Entry) -> bool {
    let is_initial_value = is_declaration(dump, variable) && !has_const_type(dump, variable);
    let is_constant = dump.attribute(variable, "const_value").is_some() && !is_initial_value;
    is_constant || dump.attribute(variable, "location").is_some()
}

fn is_declaration(dump: &Dump, entry: &Entry) -> bool {
    dump.attribute(entry, "declaration").is_some()
}

fn has_const_type(dump: &Dump, entry: &Entry) -> bool {
    let ty = dump.attribute(entry, "type").unwrap_or_default();
    ty.contains("\"const ")
}

/// An entry's children, with the variables of its abstract entry whether or not it repeats them.
fn merged_children<'a>(dump: &'a Dump, entry: &'a Entry) -> Vec<&'a Entry> {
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

/// Spells an attribute's value in the same way whatever its form.
fn normalise(dump: &Dump, name: &str, value: &str) -> String {
    let Some(number) = leading_hex(value) else {
        return value.replace("./", "");
    };
    // llvm-dwarfdump follows a reference with the name of its target, if that has one.
    if let Some((_, target_name)) = value.split_once(' ') {
        return target_name.to_owned();
    }
    let is_reference = value.len() == REFERENCE_WIDTH && dump.entry(EntryOffset(number)).is_some();
    if name == "count" && is_reference {
        return "variable".into();
    }
    number.to_string()
}

/// Whether an entry is part of the outline. Call sites have a comparison of their own, and the
/// other entries that are left out exist only for something else to refer to.
fn is_compared(entry: &Entry, parent: &Entry) -> bool {
    match &entry.tag[..] {
        "call_site" | "GNU_call_site" => false,
        "subprogram" => entry.is_concrete_function() || parent.tag.ends_with("_type"),
        "base_type" => {
            let name = entry.get("name").unwrap_or_default().trim_matches('"');
            let mut prefixes = INVENTED_TYPE_PREFIXES.iter();
            !name.is_empty() && !prefixes.any(|prefix| name.starts_with(prefix))
        }
        _ => true,
    }
}
