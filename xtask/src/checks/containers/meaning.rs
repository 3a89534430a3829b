//! Restates a file's DWARF so that it does not depend on the container, or on where a linker put
//! things. An address becomes a symbol and an offset, and a reference the number of an entry.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use crate::Result;
use crate::dwarfdump::{Dump, Entry, EntryOffset, leading_hex, leading_range};
use crate::process::CommandExt;
use crate::sandbox::Sandbox;

/// The attributes that refer to another entry, unless they are printed in decimal.
const REFERENCES: [&str; 6] = [
    "abstract_origin",
    "call_origin",
    "count",
    "import",
    "specification",
    "type",
];

/// The operations that Mach-O does without, in a function's variables and calls.
const LACKED_BY_MACHO: [&str; 4] = ["DW_OP_addr", "DW_OP_convert", "_type ", "DW_OP_reinterpret"];

/// How the location of a thread-local ends.
const THREAD_LOCAL: &str = ", DW_OP_form_tls_address";

/// The program's own symbols, by their addresses.
pub(super) struct Symbols(BTreeMap<u64, String>);

impl Symbols {
    /// `prefix` is what the container puts before each name.
    pub(super) fn read(sandbox: &Sandbox, file: &Path, prefix: &str) -> Result<Self> {
        let mut nm = sandbox.command("llvm-nm-22");
        let listing = nm.arg("--defined-only").arg(file).run()?;
        let mut symbols = BTreeMap::new();
        for line in listing.lines() {
            if let [address, _, name] = line.split(' ').collect::<Vec<_>>()[..]
                && let Some(name) = name.strip_prefix(prefix)
                && name.starts_with(char::is_alphabetic)
            {
                symbols.insert(u64::from_str_radix(address, 16)?, name.to_owned());
            }
        }
        Ok(Self(symbols))
    }

    fn name(&self, address: u64) -> String {
        match self.0.range(..=address).next_back() {
            Some((start, name)) => format!("{name}+{}", address - start),
            None => format!("{address:#x}"),
        }
    }

    /// Names the byte before an address, which may itself belong to the next function.
    fn name_end(&self, address: u64) -> String {
        self.name(address.saturating_sub(1))
    }
}

/// The tree of each function and static variable, all that they refer to, and the line table.
pub(super) fn debug_information(
    sandbox: &Sandbox,
    file: &Path,
    symbols: &Symbols,
) -> Result<String> {
    sandbox.verify_dwarf(file)?;
    let dump = Dump::parse(&sandbox.dwarfdump(&["--debug-info", "--debug-line"], file)?)?;
    let mut printer = Printer {
        dump: &dump,
        symbols,
        listed: Vec::new(),
        text: String::new(),
    };
    for unit in dump.units() {
        printer.listed.extend(&unit.children);
    }
    // dsymutil drops what nothing uses, and only Mach-O has symbols for nameless strings.
    let entry = |offset| dump.entry(offset).expect("a child exists");
    printer.listed.retain(|&offset| {
        let root = entry(offset);
        root.is_concrete_function() || (root.has("location") && root.has("name"))
    });
    printer
        .listed
        .sort_by_key(|&offset| dump.name(entry(offset)));
    let mut next = 0;
    while let Some(&offset) = printer.listed.get(next) {
        writeln!(printer.text, "#{next}")?;
        printer.print(dump.entry(offset).ok_or("a reference leads nowhere")?, 0)?;
        next += 1;
    }

    let mut rows = Vec::new();
    for row in &dump.rows {
        let address = symbols.name(row.address);
        let position = (&row.file, row.line, row.column);
        let flags = (row.is_statement, row.is_prologue_end);
        rows.push(format!("{address} {position:?} {flags:?}\n"));
    }
    rows.sort();
    Ok(printer.text + &rows.concat())
}

/// The rows of `.eh_frame`, as llvm-dwarfdump works them out.
pub(super) fn unwind_rows(sandbox: &Sandbox, file: &Path, symbols: &Symbols) -> Result<String> {
    let mut rows = Vec::new();
    for line in sandbox.dwarfdump(&["--eh-frame"], file)?.lines() {
        if let Some((address, rules)) = line.trim().split_once(": CFA=")
            && let Some(address) = leading_hex(address)
        {
            rows.push(format!("{} CFA={rules}\n", symbols.name(address)));
        }
    }
    rows.sort();
    Ok(rows.concat())
}

struct Printer<'a> {
    dump: &'a Dump,
    symbols: &'a Symbols,
    /// The entries to print with their children. Each is known by its index here.
    listed: Vec<EntryOffset>,
    text: String,
}

impl Printer<'_> {
    fn print(&mut self, entry: &Entry, depth: usize) -> Result {
        let call_value = entry.get("call_value").or(entry.get("GNU_call_site_value"));
        if call_value.is_some_and(is_lacked_by_macho) {
            return Ok(());
        }
        let indent = "  ".repeat(depth);
        writeln!(self.text, "{indent}{}", entry.tag)?;
        for (name, value) in entry.attributes() {
            for value in self.restate(entry, name, value) {
                writeln!(self.text, "{indent} {name} {value}")?;
            }
        }
        let dump = self.dump;
        dump.children(entry)
            .try_for_each(|child| self.print(child, depth + 1))
    }

    /// An attribute's value, or each range of its list.
    fn restate(&mut self, entry: &Entry, name: &str, value: &str) -> Vec<String> {
        let symbols = self.symbols;
        let restated = match (name, entry.address(name)) {
            (_, Some(offset)) if REFERENCES.contains(&name) => self.refer(EntryOffset(offset)),
            ("low_pc" | "call_pc", Some(address)) => symbols.name(address),
            ("high_pc" | "call_return_pc", Some(address)) => symbols.name_end(address),
            _ if value.contains('\n') => {
                return value.lines().filter_map(|line| self.range(line)).collect();
            }
            ("location", _) if let Some(location) = self.static_location(value) => location,
            ("location", _) if is_lacked_by_macho(value) => return Vec::new(),
            _ => value.to_owned(),
        };
        vec![restated]
    }

    /// Restates the location of a static variable, or of a thread-local.
    fn static_location(&self, expression: &str) -> Option<String> {
        let operand = expression.strip_suffix(THREAD_LOCAL).unwrap_or(expression);
        let suffix = &expression[operand.len()..];
        let (opcode, address) = operand.split_once(' ')?;
        let is_address = matches!(opcode, "DW_OP_addr" | "DW_OP_const8u") && !address.contains(',');
        let address = leading_hex(address).filter(|_| is_address)?;
        Some(self.symbols.name(address) + suffix)
    }

    fn refer(&mut self, offset: EntryOffset) -> String {
        let known = self.listed.iter().position(|&it| it == offset);
        let index = known.unwrap_or_else(|| {
            self.listed.push(offset);
            self.listed.len() - 1
        });
        format!("#{index}")
    }

    fn range(&self, line: &str) -> Option<String> {
        let range = leading_range(line)?;
        let (_, rest) = line.split_once(')')?;
        // The last line of a list has one more parenthesis.
        let expression = rest.trim_end_matches(')');
        let start = self.symbols.name(range.start);
        let end = self.symbols.name_end(range.end);
        (!is_lacked_by_macho(expression)).then(|| format!("{start}..={end}{expression}"))
    }
}

fn is_lacked_by_macho(expression: &str) -> bool {
    LACKED_BY_MACHO.iter().any(|name| expression.contains(name))
}
