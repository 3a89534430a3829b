//! The ELF container. The machine and its relocation types are numbers that the target supplies.

mod symbols;

use ir_core::target::Elf;
use ir_core::{Error, Module};
use object::write::elf::{FileHeader, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::{Endianness, elf};

use self::symbols::SymbolTable;
use crate::layout::{Layout, is_named, is_zero_filled};
use crate::section::Section;

/// The linker aligns sections in memory. In the file, this much is enough for any reader.
const MAX_FILE_ALIGN: u64 = 16;

/// Tells which objects of a program are ours.
const COMMENT: &str = concat!("dwarfsmith ", env!("CARGO_PKG_VERSION"), "\0");

pub(crate) fn write(module: &Module, numbers: &Elf, mut layout: Layout) -> Result<Vec<u8>, Error> {
    // Without this section, linkers make the stack executable.
    layout.sections.push(Section {
        name: ".note.GNU-stack".into(),
        align: 1,
        ..Section::default()
    });
    let (bytes, size) = (COMMENT.into(), COMMENT.len() as u64);
    layout.sections.push(Section {
        name: ".comment".into(),
        is_strings: true,
        align: 1,
        size,
        bytes,
        ..Section::default()
    });
    let table = SymbolTable::new(module, numbers, &mut layout)?;
    let symbol_names = table
        .locals
        .iter()
        .chain(&table.globals)
        .map(|symbol| &*symbol.name);
    let mut names = symbol_names.chain(layout.sections.iter().map(|section| &*section.name));
    if let Some(name) = names.find(|name| name.contains('\0')) {
        return Err(Error::new(format!(
            "the name {name:?} holds a zero byte, which ELF cannot store"
        )));
    }
    write_file(
        numbers,
        module.target.address_bits > 32,
        &layout.sections,
        &table,
    )
    .map_err(|error| Error::new(format!("cannot write the ELF object: {error}")))
}

/// `object` wants everything reserved first, and then written in the same order.
fn write_file(
    numbers: &Elf,
    is_64: bool,
    sections: &[Section],
    table: &SymbolTable,
) -> object::write::Result<Vec<u8>> {
    let is_rela = numbers.has_addends;
    let prefix = if is_rela { ".rela" } else { ".rel" };
    let relocation_names: Vec<_> = sections
        .iter()
        .map(|section| format!("{prefix}{}", section.name))
        .collect();
    let symbols = || table.locals.iter().chain(&table.globals);
    let stored_size = |section: &Section| {
        if is_zero_filled(section) {
            0
        } else {
            section.size
        }
    };
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, is_64, &mut file);

    writer.reserve_file_header();
    // A group's header has to come before those of its members, which include their relocations.
    let mut groups = Vec::new();
    for group in &table.groups {
        let count = group
            .sections
            .iter()
            .map(|&section| 1 + usize::from(!table.relocations[section].is_empty()))
            .sum();
        writer.reserve_section_index();
        groups.push((
            writer.add_section_name(b".group"),
            writer.reserve_comdat(count),
            count,
        ));
    }
    let mut reserved = Vec::new();
    for ((section, relocations), relocation_name) in sections
        .iter()
        .zip(&table.relocations)
        .zip(&relocation_names)
    {
        let index = writer.reserve_section_index();
        let name = writer.add_section_name(section.name.as_bytes());
        let offset = writer.reserve(stored_size(section), section.align.min(MAX_FILE_ALIGN));
        let relocation_table = (!relocations.is_empty()).then(|| {
            writer.reserve_section_index();
            let name = writer.add_section_name(relocation_name.as_bytes());
            (name, writer.reserve_relocations(relocations.len(), is_rela))
        });
        reserved.push((index, name, offset, relocation_table));
    }
    writer.reserve_null_symbol_index();
    let mut symbol_names = Vec::new();
    for symbol in symbols() {
        writer.reserve_symbol_index(symbol.section.ok().map(|section| reserved[section].0));
        symbol_names
            .push((!symbol.name.is_empty()).then(|| writer.add_string(symbol.name.as_bytes())));
    }
    let symbol_section = writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    if writer.symtab_shndx_needed() {
        writer.reserve_symtab_shndx_section_index();
    }
    writer.reserve_symtab_shndx();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab()?;
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    let has_extensions = sections.iter().any(|section| section.is_retained)
        || symbols().any(|symbol| symbol.info.st_type() == elf::STT_GNU_IFUNC);
    writer.write_file_header(&FileHeader {
        os_abi: if has_extensions {
            elf::ELFOSABI_GNU
        } else {
            elf::ELFOSABI_NONE
        },
        abi_version: 0,
        e_type: elf::ET_REL,
        e_machine: elf::Machine(numbers.machine),
        e_entry: 0,
        e_flags: elf::FileFlags(numbers.flags),
    })?;
    for group in &table.groups {
        writer.write_comdat_header();
        for (index, _, _, relocation_table) in
            group.sections.iter().map(|&section| reserved[section])
        {
            let members = index.0..=index.0 + u32::from(relocation_table.is_some());
            members.for_each(|member| writer.write_comdat_entry(SectionIndex(member)));
        }
    }
    for ((section, relocations), &(_, _, offset, _)) in
        sections.iter().zip(&table.relocations).zip(&reserved)
    {
        writer.pad_until(offset);
        writer.write(&section.bytes);
        writer.pad_until(offset + stored_size(section));
        if !relocations.is_empty() {
            writer.write_align_relocation();
            relocations
                .iter()
                .for_each(|relocation| writer.write_relocation(is_rela, relocation));
        }
    }
    writer.write_null_symbol();
    for (symbol, name) in symbols().zip(symbol_names) {
        writer.write_symbol(&Sym {
            st_name: writer.string_offset(name),
            section: symbol.section.ok().map(|section| reserved[section].0.0),
            st_shndx: symbol.section.err().unwrap_or(elf::SHN_UNDEF),
            st_info: symbol.info,
            st_other: symbol.other,
            st_value: symbol.value,
            st_size: symbol.size,
        });
    }
    writer.write_symtab_shndx();
    writer.write_strtab();
    writer.write_shstrtab();

    writer.write_null_section_header();
    for (group, (name, offset, count)) in table.groups.iter().zip(groups) {
        writer.write_comdat_section_header(
            name,
            symbol_section,
            SymbolIndex(group.signature),
            offset,
            count,
        );
    }
    for ((section, relocations), reserved) in sections.iter().zip(&table.relocations).zip(reserved)
    {
        let (index, name, offset, relocation_table) = reserved;
        writer.write_section_header(&header(
            section,
            writer.section_name_offset(Some(name)),
            offset,
        ));
        if let Some((name, offset)) = relocation_table {
            let word = if is_64 { 8 } else { 4 };
            let entry_size = word * (2 + u64::from(is_rela));
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type: if is_rela { elf::SHT_RELA } else { elf::SHT_REL },
                sh_flags: if section.comdat.is_some() {
                    elf::SHF_INFO_LINK | elf::SHF_GROUP
                } else {
                    elf::SHF_INFO_LINK
                },
                sh_addr: 0,
                sh_offset: offset,
                sh_size: relocations.len() as u64 * entry_size,
                sh_link: symbol_section.0,
                sh_info: index.0,
                sh_addralign: word,
                sh_entsize: entry_size,
            });
        }
    }
    writer.write_symtab_section_header(1 + table.locals.len() as u32);
    writer.write_symtab_shndx_section_header();
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(file)
}

fn header(section: &Section, name: u32, offset: u64) -> SectionHeader {
    let kind = match &section.name {
        _ if is_zero_filled(section) => elf::SHT_NOBITS,
        name if is_named(name, ".init_array") => elf::SHT_INIT_ARRAY,
        name if is_named(name, ".fini_array") => elf::SHT_FINI_ARRAY,
        name if is_named(name, ".preinit_array") => elf::SHT_PREINIT_ARRAY,
        name if is_named(name, ".note") && section.is_loaded => elf::SHT_NOTE,
        _ => elf::SHT_PROGBITS,
    };
    let flags = [
        (section.is_loaded, elf::SHF_ALLOC),
        (section.is_writable, elf::SHF_WRITE),
        (section.comdat.is_some(), elf::SHF_GROUP),
        (section.is_retained, elf::SHF_GNU_RETAIN),
        (section.is_code, elf::SHF_EXECINSTR),
        (section.is_thread_local, elf::SHF_TLS),
        (section.is_strings, elf::SHF_MERGE | elf::SHF_STRINGS),
    ];
    SectionHeader {
        sh_name: name,
        sh_type: kind,
        sh_flags: flags
            .iter()
            .filter(|(is_set, _)| *is_set)
            .fold(elf::SectionFlags(0), |all, &(_, flag)| all | flag),
        sh_addr: section.address,
        sh_offset: offset,
        sh_size: section.size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: section.align,
        sh_entsize: section.is_strings.into(),
    }
}
