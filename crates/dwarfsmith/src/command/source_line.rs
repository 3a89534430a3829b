//! Finds the line of the source that a line of LLVM IR came from.
//!
//! This serves messages about IR that could not be imported, so it reads the text and not the
//! module. It expects the layout that LLVM prints, and finds nothing in any other.

use std::env;
use std::path::Path;

/// A scope's file is seldom more than a few nodes away, and bad input may have a cycle.
const MAX_HOPS: usize = 16;

/// The place, as in `a.c:3:5`, of the instruction, function or variable that holds `offset`.
pub(super) fn source_line(ir: &str, offset: usize) -> Option<String> {
    let attached = statement_from(ir, offset).find_map(|line| line.split_once(" !dbg "))?;
    let mut node = definition(ir, attached.1)?;
    if let Some(variable) = field(node, "var") {
        node = definition(ir, variable)?;
    }
    let line = number(node, "line")?;
    let file = file_name(ir, node)?;
    Some(match number(node, "column") {
        Some(column) => format!("{file}:{line}:{column}"),
        None => format!("{file}:{line}"),
    })
}

/// The line that holds `offset`, and those that continue it, as the cases of a `switch` do.
fn statement_from(ir: &str, offset: usize) -> impl Iterator<Item = &str> {
    let before = &ir[..ir.floor_char_boundary(offset)];
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let mut lines = ir[start..].lines();
    let first = lines.next();
    let continues = |line: &&str| line.starts_with("    ") || line.starts_with("  ]");
    let is_record = |line: &&str| line.trim_start().starts_with('#');
    let rest = lines.take_while(move |line| continues(line) && !is_record(line));
    first.into_iter().chain(rest)
}

/// The text of the node that `reference` begins by naming, as in `!7`.
fn definition<'a>(ir: &'a str, reference: &str) -> Option<&'a str> {
    let id = leading_number(reference.strip_prefix('!')?)?;
    let (_, rest) = ir.split_once(&format!("\n!{id} = "))?;
    rest.lines().next()
}

/// What follows a field's name, up to the end of its node.
fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let as_first = node.split_once(&format!("({name}: "));
    let (_, value) = as_first.or_else(|| node.split_once(&format!(", {name}: ")))?;
    Some(value)
}

fn string(node: &str, name: &str) -> Option<String> {
    let (text, _) = field(node, name)?.strip_prefix('"')?.split_once('"')?;
    unescape(text)
}

/// A line or a column. Zero stands for none.
fn number(node: &str, name: &str) -> Option<u32> {
    leading_number(field(node, name)?).filter(|&number| number != 0)
}

fn leading_number(text: &str) -> Option<u32> {
    let digits = text.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok()
}

fn file_name<'a>(ir: &'a str, mut node: &'a str) -> Option<String> {
    for _ in 0..MAX_HOPS {
        if let Some(name) = string(node, "filename") {
            let path = Path::new(&string(node, "directory").unwrap_or_default()).join(name);
            let current_folder = env::current_dir().unwrap_or_default();
            let shortest = path.strip_prefix(current_folder).unwrap_or(&path);
            return Some(shortest.display().to_string());
        }
        let next = field(node, "file").or_else(|| field(node, "scope"))?;
        node = definition(ir, next)?;
    }
    None
}

/// LLVM writes a backslash as two, and any other unusual byte as a backslash and two hex digits.
fn unescape(mut text: &str) -> Option<String> {
    let mut bytes = Vec::new();
    while let Some((plain, escape)) = text.split_once('\\') {
        bytes.extend(plain.bytes());
        if let Some(rest) = escape.strip_prefix('\\') {
            bytes.push(b'\\');
            text = rest;
        } else {
            let (digits, rest) = escape.split_at_checked(2)?;
            bytes.push(u8::from_str_radix(digits, 16).ok()?);
            text = rest;
        }
    }
    bytes.extend(text.bytes());
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
