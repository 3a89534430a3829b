//! Writes the bytes of an ELF file, through the low-level writer of the `object` crate.
//!
//! `object::write::Object` would do this for us, but it cannot express all that we need:
//!
//! - It derives `e_machine`, and the choice of REL or RELA, from its own list of architectures. A
//!   client's target gives both as data, and may be on no list.
//! - It writes zero as each section's address, and a JIT's image must say where its code is.
//!
//! Using it for the remaining objects would leave two ELF writers to keep in agreement.
//!
//! Invariant: everything is reserved first, and then written in the same order.

use ir_core::target::Elf;
use ir_core::{PrimaryMap, SecondaryMap, SymbolId};
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::write::{Result, StringId};
use object::{Endianness, elf};

use super::groups::Group;
use super::relocations::ElfRelocations;
use super::symbols::{SymbolSection, SymbolTable};
use crate::layout::Definition;
use crate::section::{Section, SectionId, SectionKind};

/// The linker aligns sections in memory. In the file, this much is enough for any reader.
const MAX_FILE_ALIGN: u64 = 16;

/// The first word of a group that is no comdat.
const NO_GROUP_FLAGS: [u8; 4] = [0; 4];

/// All that goes into the file.
pub(super) struct Contents<'a> {
    pub numbers: &'a Elf,
    pub is_64: bool,
    pub sections: &'a PrimaryMap<SectionId, Section>,
    pub definitions: &'a SecondaryMap<SymbolId, Definition>,
    pub relocations: &'a ElfRelocations,
    pub groups: &'a [Group],
    pub symbols: &'a SymbolTable<'a>,
}

/// The header, name and room that were reserved for one section of the file.
#[derive(Clone, Copy)]
struct Reservation {
    index: SectionIndex,
    name: StringId,
    offset: u64,
}

/// The reservations for one of the layout's sections, and for its relocations if it has any.
#[derive(Clone, Copy)]
struct ReservedSection {
    data: Reservation,
    relocations: Option<Reservation>,
}

/// The writer, and what the reserving phase hands on to the writing phase.
struct FileWriter<'a> {
    contents: &'a Contents<'a>,
    writer: Writer<'a>,
    groups: Vec<Reservation>,
    sections: PrimaryMap<SectionId, ReservedSection>,
    symbol_names: Vec<Option<StringId>>,
}

/// Reserves and then writes each part of the file.
pub(super) fn write(contents: &Contents) -> Result<Vec<u8>> {
    let has_addends = contents.numbers.has_addends;
    let prefix = if has_addends { ".rela" } else { ".rel" };
    let prefixed = |section: &Section| format!("{prefix}{}", section.name);
    let relocation_names = contents.sections.values().map(prefixed).collect();

    let mut bytes = Vec::new();
    let mut file = FileWriter {
        contents,
        writer: Writer::new(Endianness::Little, contents.is_64, &mut bytes),
        groups: Vec::new(),
        sections: PrimaryMap::new(),
        symbol_names: Vec::new(),
    };
    file.writer.reserve_file_header();
    // A group's header has to come before those of its members.
    file.reserve_groups();
    file.reserve_sections(&relocation_names);
    let symbol_table = file.reserve_symbols_and_strings()?;
    file.writer.reserve_section_headers();

    file.write_file_header()?;
    file.write_groups();
    file.write_sections();
    file.write_symbols_and_strings();
    file.write_section_headers(symbol_table);
    Ok(bytes)
}

impl<'a> FileWriter<'a> {
    fn reserve_groups(&mut self) {
        for group in self.contents.groups {
            let member_count = self.member_count(group);
            self.groups.push(Reservation {
                index: self.writer.reserve_section_index(),
                name: self.writer.add_section_name(b".group"),
                offset: self.writer.reserve_comdat(member_count),
            });
        }
    }

    /// The members of a group are its sections and their tables of relocations.
    fn member_count(&self, group: &Group) -> usize {
        let has_relocations = |&&id: &&SectionId| !self.contents.relocations[id].is_empty();
        group.sections.len() + group.sections.iter().filter(has_relocations).count()
    }

    /// Each section is followed directly by the table of its relocations.
    fn reserve_sections(&mut self, relocation_names: &'a PrimaryMap<SectionId, String>) {
        let writer = &mut self.writer;
        let has_addends = self.contents.numbers.has_addends;
        for (id, section) in self.contents.sections {
            let data = Reservation {
                index: writer.reserve_section_index(),
                name: writer.add_section_name(section.name.as_bytes()),
                offset: writer.reserve(stored_size(section), section.align.min(MAX_FILE_ALIGN)),
            };
            let count = self.contents.relocations[id].len();
            let mut relocations = None;
            if count != 0 {
                relocations = Some(Reservation {
                    index: writer.reserve_section_index(),
                    name: writer.add_section_name(relocation_names[id].as_bytes()),
                    offset: writer.reserve_relocations(count, has_addends),
                });
            }
            self.sections.push(ReservedSection { data, relocations });
        }
    }

    /// Returns the index of the symbol table's section.
    fn reserve_symbols_and_strings(&mut self) -> Result<SectionIndex> {
        self.writer.reserve_null_symbol_index();
        for symbol in self.contents.symbols.iter() {
            let section = self.index_of(symbol.section);
            self.writer.reserve_symbol_index(section);
            let name = match symbol.name.as_bytes() {
                [] => None,
                name => Some(self.writer.add_string(name)),
            };
            self.symbol_names.push(name);
        }
        let writer = &mut self.writer;
        let symbol_table = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        Ok(symbol_table)
    }

    fn index_of(&self, section: SymbolSection) -> Option<SectionIndex> {
        match section {
            SymbolSection::Section(id) => Some(self.sections[id].data.index),
            SymbolSection::Special(_) => None,
        }
    }

    fn write_file_header(&mut self) -> Result<()> {
        let mut sections = self.contents.sections.values();
        let mut symbols = self.contents.symbols.iter();
        let has_gnu_extensions = sections.any(|section| section.is_retained)
            || symbols.any(|symbol| symbol.info.st_type() == elf::STT_GNU_IFUNC);
        let os_abi = if has_gnu_extensions {
            elf::ELFOSABI_GNU
        } else {
            elf::ELFOSABI_NONE
        };
        self.writer.write_file_header(&FileHeader {
            os_abi,
            abi_version: 0,
            e_type: elf::ET_REL,
            e_machine: elf::Machine(self.contents.numbers.machine),
            e_entry: 0,
            e_flags: elf::FileFlags(self.contents.numbers.flags),
        })
    }

    /// The contents of a group are the indices of its members.
    fn write_groups(&mut self) {
        for (group, reserved) in self.contents.groups.iter().zip(&self.groups) {
            if group.keeps_duplicates {
                self.writer.pad_until(reserved.offset);
                self.writer.write(&NO_GROUP_FLAGS);
            } else {
                self.writer.write_comdat_header();
            }
            for &id in &group.sections {
                let ReservedSection { data, relocations } = self.sections[id];
                self.writer.write_comdat_entry(data.index);
                if let Some(relocations) = relocations {
                    self.writer.write_comdat_entry(relocations.index);
                }
            }
        }
    }

    fn write_sections(&mut self) {
        for (id, section) in self.contents.sections {
            let ReservedSection { data, relocations } = self.sections[id];
            self.writer.pad_until(data.offset);
            self.writer.write(&section.bytes);
            self.writer.pad_until(data.offset + stored_size(section));
            if relocations.is_some() {
                self.write_relocations(id);
            }
        }
    }

    fn write_relocations(&mut self, section: SectionId) {
        let has_addends = self.contents.numbers.has_addends;
        self.writer.write_align_relocation();
        for relocation in &self.contents.relocations[section] {
            let entry = Rel {
                r_offset: relocation.offset,
                r_sym: self.contents.symbols.index(relocation.symbol).0,
                r_type: elf::RelocationType(relocation.number),
                r_addend: relocation.addend,
            };
            self.writer.write_relocation(has_addends, &entry);
        }
    }

    fn write_symbols_and_strings(&mut self) {
        self.writer.write_null_symbol();
        for (symbol, &name) in self.contents.symbols.iter().zip(&self.symbol_names) {
            let special = match symbol.section {
                SymbolSection::Special(number) => number,
                SymbolSection::Section(_) => elf::SHN_UNDEF,
            };
            let entry = Sym {
                st_name: self.writer.string_offset(name),
                section: self.index_of(symbol.section).map(|index| index.0),
                st_shndx: special,
                st_info: symbol.info,
                st_other: symbol.other,
                st_value: symbol.value,
                st_size: symbol.size,
            };
            self.writer.write_symbol(&entry);
        }
        self.writer.write_symtab_shndx();
        self.writer.write_strtab();
        self.writer.write_shstrtab();
    }

    fn write_section_headers(&mut self, symbol_table: SectionIndex) {
        let symbols = self.contents.symbols;
        self.writer.write_null_section_header();
        for (group, reserved) in self.contents.groups.iter().zip(&self.groups) {
            let member_count = self.member_count(group);
            self.writer.write_comdat_section_header(
                reserved.name,
                symbol_table,
                symbols.index(group.signature),
                reserved.offset,
                member_count,
            );
        }
        for id in self.contents.sections.keys() {
            let header = self.data_header(id);
            self.writer.write_section_header(&header);
            if let Some(header) = self.relocation_header(id, symbol_table) {
                self.writer.write_section_header(&header);
            }
        }
        let writer = &mut self.writer;
        writer.write_symtab_section_header(symbols.first_global());
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }

    /// The header of one of the layout's sections.
    fn data_header(&self, id: SectionId) -> SectionHeader {
        let section = &self.contents.sections[id];
        let reserved = self.sections[id].data;
        SectionHeader {
            sh_name: self.writer.section_name_offset(Some(reserved.name)),
            sh_type: section_type(section),
            sh_flags: section_flags(section),
            sh_addr: section.address,
            sh_offset: reserved.offset,
            sh_size: section.size,
            sh_link: self.associated_section(section).map_or(0, |index| index.0),
            sh_info: 0,
            sh_addralign: section.align,
            // The characters of merged strings are single bytes.
            sh_entsize: section
                .assembled
                .map_or(section.is_strings.into(), |it| it.entry_size),
        }
    }

    /// The section whose fate this one shares, if that is in this object.
    fn associated_section(&self, section: &Section) -> Option<SectionIndex> {
        match self.contents.definitions[section.associated?] {
            Definition::Placed { site, .. } => Some(self.sections[site.section].data.index),
            Definition::Unused
            | Definition::Imported
            | Definition::Common { .. }
            | Definition::Absolute(_) => None,
        }
    }

    /// The header of the table with a section's relocations, if it has any.
    fn relocation_header(&self, id: SectionId, symbols: SectionIndex) -> Option<SectionHeader> {
        let reserved = self.sections[id].relocations?;
        let word_size = if self.contents.is_64 { 8 } else { 4 };
        let (sh_type, words_per_entry) = if self.contents.numbers.has_addends {
            (elf::SHT_RELA, 3)
        } else {
            (elf::SHT_REL, 2)
        };
        let entry_size = words_per_entry * word_size;
        let sh_flags = match self.contents.sections[id].comdat {
            Some(_) => elf::SHF_INFO_LINK | elf::SHF_GROUP,
            None => elf::SHF_INFO_LINK,
        };
        Some(SectionHeader {
            sh_name: self.writer.section_name_offset(Some(reserved.name)),
            sh_type,
            sh_flags,
            sh_addr: 0,
            sh_offset: reserved.offset,
            sh_size: self.contents.relocations[id].len() as u64 * entry_size,
            sh_link: symbols.0,
            sh_info: self.sections[id].data.index.0,
            sh_addralign: word_size,
            sh_entsize: entry_size,
        })
    }
}

/// How many bytes a section takes in the file.
fn stored_size(section: &Section) -> u64 {
    if section.is_zero_filled() {
        0
    } else {
        section.size
    }
}

fn section_type(section: &Section) -> elf::SectionType {
    match section.kind {
        _ if let Some(header) = section.assembled => elf::SectionType(header.kind),
        _ if section.is_zero_filled() => elf::SHT_NOBITS,
        SectionKind::InitArray { .. } => elf::SHT_INIT_ARRAY,
        SectionKind::FiniArray => elf::SHT_FINI_ARRAY,
        SectionKind::PreinitArray => elf::SHT_PREINIT_ARRAY,
        SectionKind::Note => elf::SHT_NOTE,
        _ => elf::SHT_PROGBITS,
    }
}

fn section_flags(section: &Section) -> elf::SectionFlags {
    if let Some(header) = section.assembled {
        return elf::SectionFlags(header.flags);
    }
    let conditions = [
        (section.kind.is_loaded(), elf::SHF_ALLOC),
        (section.is_writable, elf::SHF_WRITE),
        (section.comdat.is_some(), elf::SHF_GROUP),
        (section.is_retained, elf::SHF_GNU_RETAIN),
        (section.associated.is_some(), elf::SHF_LINK_ORDER),
        (section.is_code, elf::SHF_EXECINSTR),
        (section.is_thread_local, elf::SHF_TLS),
        (section.kind == SectionKind::SplitDebug, elf::SHF_EXCLUDE),
        (section.is_strings, elf::SHF_MERGE | elf::SHF_STRINGS),
        (section.is_compressed, elf::SHF_COMPRESSED),
    ];
    let mut flags = elf::SectionFlags(0);
    for (is_set, flag) in conditions {
        if is_set {
            flags |= flag;
        }
    }
    flags
}
