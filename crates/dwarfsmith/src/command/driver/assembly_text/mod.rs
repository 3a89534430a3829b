//! Writes an ELF object of ours as assembly text, for `-S` and `-save-temps`.
//!
//! An assembler may encode a mnemonic differently, which would move the code under its debug
//! information. So each instruction is written as its bytes, with the mnemonic in a comment, and
//! each relocation as a `.reloc`.
//!
//! Invariant: the text assembles to the same sections, bytes and relocations. What it cannot express
//! is an error.

mod contents;
mod sections;
mod symbols;

use std::fmt::Write;

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, SymbolTable};
use object::{LittleEndian, SectionIndex};

use crate::{Error, ErrorKind};

type Header = FileHeader64<LittleEndian>;
const LE: LittleEndian = LittleEndian;

/// The reason why an object cannot be written as text.
type Refusal = Box<dyn std::error::Error>;
type Result<T> = std::result::Result<T, Refusal>;

/// A parsed object.
struct Object<'a> {
    bytes: &'a [u8],
    machine: elf::Machine,
    sections: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
}

/// The assembly text of an object for x86-64 or AArch64.
pub(super) fn of(object: &[u8]) -> std::result::Result<Vec<u8>, Error> {
    write(object).map(String::into_bytes).map_err(|reason| {
        let message = format!("cannot write the code as assembly: {reason}");
        Error::new(ErrorKind::Output, message)
    })
}

fn write(bytes: &[u8]) -> Result<String> {
    let header = Header::parse(bytes)?;
    let sections = header.sections(LE, bytes)?;
    let object = Object {
        bytes,
        machine: header.e_machine(LE),
        symbols: sections.symbols(LE, bytes, elf::SHT_SYMTAB)?,
        sections,
    };
    let version = env!("CARGO_PKG_VERSION");
    let mut text = format!(
        "/* Written by dwarfsmith {version}. Offsets are fixed, so an edit must keep all sizes. */\n"
    );
    let mut symbols = symbols::declare(&object, &mut text)?;
    let relocations = contents::read_relocations(&object, &mut symbols)?;
    for (index, directive) in sections::directives(&object, &symbols)? {
        let section = object.sections.section(index)?;
        // GNU as fills this section only by a directive of its own.
        if object.sections.section_name(LE, section)? == b".comment" {
            for comment in section.data(LE, bytes)?.split(|&byte| byte == 0) {
                if !comment.is_empty() {
                    writeln!(text, "\n\t.ident {}", string(comment))?;
                }
            }
            continue;
        }
        text += &directive;
        contents::write(&object, index, &symbols, &relocations[index.0], &mut text)?;
    }
    Ok(text)
}

/// The temporary label at an offset in a section.
fn label(section: SectionIndex, offset: u64) -> String {
    format!(".Lsection{}_{offset}", section.0)
}

/// A name as the assembler reads it. Assemblers disagree on escapes in names, so none is used.
fn quoted(name: &[u8]) -> Result<String> {
    let name = str::from_utf8(name)?;
    if name.contains(|c: char| c == '"' || c == '\\' || c.is_control()) {
        return Err(format!("an assembler cannot read the name {name:?}").into());
    }
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
    if name.chars().all(is_plain) && name.starts_with(|c: char| !c.is_ascii_digit()) {
        return Ok(name.into());
    }
    Ok(format!("\"{name}\""))
}

/// Bytes as a string literal.
fn string(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}
