//! Parses what llvm-dwarfdump prints of `.debug_info` and `.debug_line`.
//!
//! The comparisons with llc read DWARF through this text, so they share no code with the compiler.
//! Tags and attributes are named without `DW_TAG_` and `DW_AT_`, and values stay as printed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::Result;

/// The text before the tag of an outermost entry. Each level of nesting adds [`INDENT`] to it.
const ENTRY_PREFIX: &str = "0x00000000: ";
const INDENT: usize = 2;

/// An entry's offset in `.debug_info`, by which other entries refer to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EntryOffset(pub(crate) u64);

/// A debugging information entry (DIE).
#[derive(Default)]
pub(crate) struct Entry {
    pub(crate) tag: String,
    /// Each attribute's value. That of a location list or range list has a line for each range.
    attributes: BTreeMap<String, String>,
    pub(crate) children: Vec<EntryOffset>,
    parent: Option<EntryOffset>,
}

impl Entry {
    /// The value of an attribute of this very entry. [`Dump::attribute`] also finds inherited ones.
    pub(crate) fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes.get(attribute).map(String::as_str)
    }

    pub(crate) fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        let attributes = self.attributes.iter();
        attributes.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn has(&self, attribute: &str) -> bool {
        self.attributes.contains_key(attribute)
    }

    /// The value of an attribute that is printed in hexadecimal, such as an address.
    pub(crate) fn address(&self, attribute: &str) -> Option<u64> {
        leading_hex(self.get(attribute)?)
    }

    /// The offset that a reference attribute holds.
    pub(crate) fn reference(&self, attribute: &str) -> Option<EntryOffset> {
        self.address(attribute).map(EntryOffset)
    }

    pub(crate) fn is_variable(&self) -> bool {
        matches!(&self.tag[..], "variable" | "formal_parameter")
    }

    /// Whether this is a function with code, as opposed to a declaration or an abstract entry.
    pub(crate) fn is_concrete_function(&self) -> bool {
        self.tag == "subprogram" && self.has("low_pc")
    }

    /// The addresses of a scope's code.
    pub(crate) fn code_ranges(&self) -> Vec<Range<u64>> {
        if let Some(list) = self.get("ranges") {
            return list.lines().filter_map(leading_range).collect();
        }
        let bounds = self.address("low_pc").zip(self.address("high_pc"));
        bounds.into_iter().map(|(low, high)| low..high).collect()
    }
}

/// A row of the line table.
pub(crate) struct LineRow {
    pub(crate) address: u64,
    /// The last component of the file's path. Its index would differ between compilers.
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) discriminator: u32,
    pub(crate) is_statement: bool,
    pub(crate) is_prologue_end: bool,
    pub(crate) is_epilogue_begin: bool,
}

/// The entries and the line table of one file.
#[derive(Default)]
pub(crate) struct Dump {
    entries: BTreeMap<EntryOffset, Entry>,
    /// The rows that describe an instruction, in the order of their addresses.
    pub(crate) rows: Vec<LineRow>,
}

impl Dump {
    /// Parses the output of `--debug-info`, which that of `--debug-line` may follow.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let sections = text.split_once(".debug_line contents:");
        let (info, line_table) = sections.unwrap_or((text, ""));
        let rows = parse_rows(line_table);
        let entries = parse_entries(info)?;
        Ok(Self { entries, rows })
    }

    pub(crate) fn entry(&self, offset: EntryOffset) -> Option<&Entry> {
        self.entries.get(&offset)
    }

    pub(crate) fn units(&self) -> impl Iterator<Item = &Entry> {
        let entries = self.entries.values();
        entries.filter(|entry| entry.tag == "compile_unit")
    }

    /// The functions that have code.
    pub(crate) fn functions(&self) -> impl Iterator<Item = &Entry> {
        let entries = self.entries.values();
        entries.filter(|entry| entry.is_concrete_function())
    }

    pub(crate) fn children<'a>(&'a self, parent: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        parent.children.iter().map(|offset| &self.entries[offset])
    }

    pub(crate) fn parent(&self, entry: &Entry) -> Option<&Entry> {
        self.entry(entry.parent?)
    }

    /// The entry that a reference attribute points to.
    pub(crate) fn follow(&self, entry: &Entry, attribute: &str) -> Option<&Entry> {
        self.entry(entry.reference(attribute)?)
    }

    /// An attribute of an entry, or else of its abstract entry or its declaration.
    pub(crate) fn attribute<'a>(&'a self, entry: &'a Entry, name: &str) -> Option<&'a str> {
        if let Some(value) = entry.get(name) {
            return Some(value);
        }
        self.attribute(self.origin(entry)?, name)
    }

    /// The names of all attributes that [`Self::attribute`] finds for an entry.
    pub(crate) fn attribute_names<'a>(&'a self, entry: &'a Entry) -> BTreeSet<&'a str> {
        let holders = std::iter::successors(Some(entry), |entry| self.origin(entry));
        let names = holders.flat_map(|holder| holder.attributes.keys());
        names.map(String::as_str).collect()
    }

    /// The entry from which another inherits attributes: its abstract entry or its declaration.
    fn origin(&self, entry: &Entry) -> Option<&Entry> {
        let origin = self.follow(entry, "abstract_origin");
        origin.or_else(|| self.follow(entry, "specification"))
    }

    /// Whether an entry is a declaration, or defines one.
    pub(crate) fn is_declaration(&self, entry: &Entry) -> bool {
        self.attribute(entry, "declaration").is_some()
    }

    pub(crate) fn has_const_type(&self, entry: &Entry) -> bool {
        let ty = self.attribute(entry, "type").unwrap_or_default();
        ty.contains("\"const ")
    }

    /// An entry's name without its quotes, or the empty string.
    pub(crate) fn name<'a>(&'a self, entry: &'a Entry) -> &'a str {
        let quoted = self.attribute(entry, "name").unwrap_or_default();
        quoted.trim_matches('"')
    }

    /// The line of the call for an inlined call, and otherwise the line of the declaration.
    pub(crate) fn line<'a>(&'a self, entry: &'a Entry) -> &'a str {
        let call_line = self.attribute(entry, "call_line");
        let line = call_line.or_else(|| self.attribute(entry, "decl_line"));
        line.unwrap_or_default()
    }

    /// The row that describes the instruction at an address.
    pub(crate) fn row_at(&self, address: u64) -> Option<&LineRow> {
        let count = self.rows.partition_point(|row| row.address <= address);
        self.rows[..count].last()
    }
}

fn parse_entries(text: &str) -> Result<BTreeMap<EntryOffset, Entry>> {
    let mut entries = BTreeMap::<EntryOffset, Entry>::new();
    // The entries that enclose the next line, from the unit inwards.
    let mut ancestors = Vec::new();
    let mut last_attribute = "";
    for line in text.lines() {
        if line.starts_with("0x")
            && let Some((prefix, tag)) = line.split_once("DW_TAG_")
        {
            let offset = EntryOffset(leading_hex(prefix).ok_or("an entry has no offset")?);
            let depth = (prefix.len() - ENTRY_PREFIX.len()) / INDENT;
            ancestors.truncate(depth);
            if let Some(&parent) = ancestors.last() {
                entries.entry(parent).or_default().children.push(offset);
                entries.entry(offset).or_default().parent = Some(parent);
            }
            ancestors.push(offset);
            entries.entry(offset).or_default().tag = tag.to_owned();
            continue;
        }

        let line = line.trim();
        let current = entries.values_mut().next_back();
        if let Some((name, value)) = parse_attribute(line) {
            let entry = current.ok_or("an attribute has no entry")?;
            entry.attributes.insert(name.to_owned(), value.to_owned());
            last_attribute = name;
        } else if leading_range(line).is_some()
            && let Some(list) = current.and_then(|entry| entry.attributes.get_mut(last_attribute))
        {
            list.extend(["\n", line]);
        }
    }
    Ok(entries)
}

/// Splits a line such as `DW_AT_name ("x")` into the attribute's name and value.
fn parse_attribute(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.strip_prefix("DW_AT_")?.split_once('(')?;
    // The parenthesis of a list closes on a later line.
    let value = value.strip_suffix(')').unwrap_or(value);
    Some((name.trim_end(), value))
}

/// Reads the rows of `.debug_line`, and sorts them by address.
fn parse_rows(text: &str) -> Vec<LineRow> {
    let mut rows = Vec::new();
    // A table's header lists each file as `file_names[ 1]:`, with `name: "a.c"` on the next line.
    let mut files_by_index = BTreeMap::new();
    let mut file_index = "";
    for line in text.lines().map(str::trim) {
        if let Some(rest) = line.strip_prefix("file_names[") {
            file_index = rest.trim_matches([' ', ']', ':']);
        } else if let Some(quoted) = line.strip_prefix("name: ") {
            let name = quoted.trim_matches('"').rsplit('/').next();
            files_by_index.insert(file_index, name.unwrap_or_default());
        } else {
            rows.extend(parse_row(line, &files_by_index));
        }
    }
    rows.sort_by_key(|row| row.address);
    rows
}

/// Reads a row of the line table, unless it only marks the end of a sequence.
fn parse_row(line: &str, files_by_index: &BTreeMap<&str, &str>) -> Option<LineRow> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    let [
        address,
        line_number,
        column,
        file_index,
        _isa,
        discriminator,
        ..,
    ] = fields[..]
    else {
        return None;
    };
    let file = files_by_index.get(file_index).copied().unwrap_or_default();
    let row = LineRow {
        address: leading_hex(address)?,
        file: file.to_owned(),
        line: line_number.parse().ok()?,
        column: column.parse().ok()?,
        discriminator: discriminator.parse().ok()?,
        is_statement: line.contains("is_stmt"),
        is_prologue_end: line.contains("prologue_end"),
        is_epilogue_begin: line.contains("epilogue_begin"),
    };
    (!line.contains("end_sequence")).then_some(row)
}

/// The hexadecimal number with which a text begins, as in `0x0000002a "int"`.
pub(crate) fn leading_hex(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x")?.split([':', ' ']).next()?;
    u64::from_str_radix(digits, 16).ok()
}

/// The addresses with which a line of a list begins: `[0x10, 0x20)`, or in a cubin `(0x10, 0x20)`.
pub(crate) fn leading_range(line: &str) -> Option<Range<u64>> {
    let (start, rest) = line.strip_prefix(['[', '('])?.split_once(',')?;
    let (end, _) = rest.split_once(')')?;
    Some(leading_hex(start.trim())?..leading_hex(end.trim())?)
}
