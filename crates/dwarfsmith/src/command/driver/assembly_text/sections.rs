//! The directives that open an object's sections.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use object::read::elf::SectionHeader;
use object::{SectionIndex, elf};

use super::symbols::Symbols;
use super::{LE, Object, Result, label, quoted};

const FLAG_LETTERS: [(elf::SectionFlags, char); 10] = [
    (elf::SHF_ALLOC, 'a'),
    (elf::SHF_WRITE, 'w'),
    (elf::SHF_EXECINSTR, 'x'),
    (elf::SHF_MERGE, 'M'),
    (elf::SHF_STRINGS, 'S'),
    (elf::SHF_TLS, 'T'),
    (elf::SHF_LINK_ORDER, 'o'),
    (elf::SHF_GROUP, 'G'),
    (elf::SHF_GNU_RETAIN, 'R'),
    (elf::SHF_EXCLUDE, 'e'),
];

/// Each section that the assembler does not make by itself, with its directives, in the order in
/// which to write them.
pub(super) fn directives(
    object: &Object,
    symbols: &Symbols,
) -> Result<Vec<(SectionIndex, String)>> {
    let groups = groups(object, symbols)?;
    let mut sections: Vec<_> = object.sections.enumerate().collect();
    // A section can be tied only to a label that is defined already.
    sections.sort_by_key(|(_, section)| section.sh_flags(LE).contains(elf::SHF_LINK_ORDER));
    let mut seen = HashSet::new();
    let mut directives = Vec::new();
    for (index, section) in sections {
        let kind = match section.sh_type(LE) {
            elf::SHT_NULL | elf::SHT_GROUP | elf::SHT_RELA | elf::SHT_STRTAB => continue,
            elf::SHT_SYMTAB | elf::SHT_SYMTAB_SHNDX => continue,
            elf::SHT_PROGBITS => "progbits".into(),
            elf::SHT_NOBITS => "nobits".into(),
            elf::SHT_NOTE => "note".into(),
            elf::SHT_INIT_ARRAY => "init_array".into(),
            elf::SHT_FINI_ARRAY => "fini_array".into(),
            elf::SHT_PREINIT_ARRAY => "preinit_array".into(),
            other => other.0.to_string(),
        };
        let name = quoted(object.sections.section_name(LE, section)?)?;
        let flags = section.sh_flags(LE);
        let letters = FLAG_LETTERS
            .iter()
            .filter(|(flag, _)| flags.contains(*flag));
        let letters: String = letters.map(|(_, letter)| letter).collect();
        if letters.len() != flags.0.count_ones() as usize {
            return Err(format!("the section {name} has unusual flags").into());
        }

        let mut text = format!("\n\t.section {name},\"{letters}\",@{kind}");
        if flags.contains(elf::SHF_MERGE) {
            write!(text, ",{}", section.sh_entsize(LE))?;
        }
        if flags.contains(elf::SHF_LINK_ORDER) {
            write!(text, ",{}", label(section.link(LE), 0))?;
        }
        let group = groups.get(&index);
        if let Some(group) = group {
            write!(text, ",{group}")?;
        }
        if !seen.insert((name, group)) {
            write!(text, ",unique,{}", index.0)?;
        }
        writeln!(text, "\n\t.balign {}", section.sh_addralign(LE).max(1))?;
        writeln!(text, "{}:", label(index, 0))?;
        directives.push((index, text));
    }
    Ok(directives)
}

/// For each member of a group, the words that name the group in its directive.
fn groups(object: &Object, symbols: &Symbols) -> Result<HashMap<SectionIndex, String>> {
    let mut groups = HashMap::new();
    for section in object.sections.iter() {
        let Some((flags, members)) = section.group(LE, object.bytes)? else {
            continue;
        };
        let mut words = symbols.names[section.sh_info(LE) as usize].clone();
        if words.is_empty() {
            return Err("a group is named after a section".into());
        }
        if flags.contains(elf::GRP_COMDAT) {
            words += ",comdat";
        }
        for member in members {
            groups.insert(SectionIndex(member.get(LE) as usize), words.clone());
        }
    }
    Ok(groups)
}
