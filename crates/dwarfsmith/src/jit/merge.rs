//! Joins images into one for debuggers, as a linker joins objects: the debug sections of each name
//! are put end to end, and the offsets in them are adjusted.

use std::collections::BTreeSet;

use object::read::elf::FileHeader as _;
use object::write::Result;
use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use object::{Endianness, LittleEndian, elf};

use super::image::{Function, Image};

/// A debug section of the merged image.
struct Joined<'a> {
    name: &'a [u8],
    bytes: Vec<u8>,
}

/// Where one image's section lies in the merged image.
struct Part {
    /// The index of the joined section.
    section: usize,
    start: usize,
}

/// Merges at least one image.
pub(super) fn merge(images: &[Image]) -> Vec<u8> {
    let mut sections = Vec::new();
    for image in images {
        append(image, &mut sections);
    }
    let mut functions: Vec<_> = images.iter().flat_map(|it| &it.functions).collect();
    // ELF wants the local symbols first.
    functions.sort_by_key(|function| function.binding != elf::STB_LOCAL);

    let mut outputs = Vec::new();
    outputs.extend(functions.iter().map(|function| Output {
        name: function.code.name,
        contents: Contents::Code {
            address: function.address,
            bytes: function.code.bytes,
        },
    }));
    let data: BTreeSet<_> = images.iter().flat_map(|image| &image.data).collect();
    outputs.extend(data.into_iter().map(|&address| Output {
        name: b".bss",
        contents: Contents::Data { address },
    }));
    outputs.extend(sections.iter().map(|section| Output {
        name: section.name,
        contents: Contents::Debug(&section.bytes),
    }));
    write(&images[0], &functions, &outputs)
}

/// An image of no code at all, for the same machine as `model`.
pub(super) fn empty_image(model: &Image) -> Vec<u8> {
    write(model, &[], &[])
}

fn append<'a>(image: &Image<'a>, joined: &mut Vec<Joined<'a>>) {
    let mut parts = Vec::new();
    for section in image.sections.iter().take_while(|it| it.is_debug()) {
        let known = joined.iter().position(|it| it.name == section.name);
        let index = known.unwrap_or_else(|| {
            joined.push(Joined {
                name: section.name,
                bytes: Vec::new(),
            });
            joined.len() - 1
        });
        parts.push(Part {
            section: index,
            start: joined[index].bytes.len(),
        });
        joined[index].bytes.extend_from_slice(section.bytes);
    }
    for field in &image.offsets {
        let holder = &parts[field.holder];
        let bytes = &mut joined[holder.section].bytes[holder.start + field.position..];
        let bytes = bytes.first_chunk_mut().expect("the image was checked");
        let offset = u32::from_le_bytes(*bytes).wrapping_add(parts[field.target].start as u32);
        *bytes = offset.to_le_bytes();
    }
}

/// A section of the file that is written.
struct Output<'a> {
    name: &'a [u8],
    contents: Contents<'a>,
}

#[derive(Clone, Copy)]
enum Contents<'a> {
    Code { address: u64, bytes: &'a [u8] },
    Data { address: u64 },
    Debug(&'a [u8]),
}

impl<'a> Output<'a> {
    fn bytes(&self) -> &'a [u8] {
        match self.contents {
            Contents::Code { bytes, .. } | Contents::Debug(bytes) => bytes,
            Contents::Data { .. } => &[],
        }
    }

    fn header(&self, sh_name: u32, sh_offset: u64) -> SectionHeader {
        let mut header = SectionHeader {
            sh_name,
            sh_type: elf::SHT_PROGBITS,
            sh_flags: elf::SectionFlags(0),
            sh_addr: 0,
            sh_offset,
            sh_size: self.bytes().len() as u64,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: 1,
            sh_entsize: 0,
        };
        match self.contents {
            Contents::Code { address, .. } => {
                header.sh_flags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
                header.sh_addr = address;
            }
            Contents::Data { address } => {
                header.sh_type = elf::SHT_NOBITS;
                header.sh_flags = elf::SHF_ALLOC | elf::SHF_WRITE;
                header.sh_addr = address;
                header.sh_size = 1;
            }
            Contents::Debug(_) => {}
        }
        header
    }
}

/// Writes an ELF file for the machine of the image `model`. The first of the `outputs` are the code
/// of the `functions`. Everything is reserved first, and then written in the same order.
fn write(model: &Image, functions: &[&Function], outputs: &[Output]) -> Vec<u8> {
    let written = try_write(model, functions, outputs);
    written.expect("images that are merged are small, and their names came from ELF")
}

fn try_write(model: &Image, functions: &[&Function], outputs: &[Output]) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    writer.reserve_file_header();
    let mut sections = Vec::new();
    for output in outputs {
        let index = writer.reserve_section_index();
        let name = writer.add_section_name(output.name);
        let offset = writer.reserve(output.bytes().len() as u64, 1);
        sections.push((index, name, offset));
    }
    writer.reserve_null_symbol_index();
    let mut symbols = Vec::new();
    for (function, &(section, ..)) in functions.iter().zip(&sections) {
        writer.reserve_symbol_index(Some(section));
        symbols.push((function, writer.add_string(function.name), section));
    }
    writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab()?;
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    writer.write_file_header(&FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_REL,
        e_machine: model.header.e_machine(LittleEndian),
        e_entry: 0,
        e_flags: model.header.e_flags(LittleEndian),
    })?;
    for output in outputs {
        writer.write(output.bytes());
    }
    writer.write_null_symbol();
    for (function, name, section) in symbols {
        writer.write_symbol(&Sym {
            st_name: writer.string_offset(Some(name)),
            section: Some(section.0),
            st_shndx: elf::SHN_UNDEF,
            st_info: function.binding | elf::STT_FUNC,
            st_other: elf::STV_DEFAULT.into(),
            st_value: 0,
            st_size: function.code.bytes.len() as u64,
        });
    }
    writer.write_strtab();
    writer.write_shstrtab();

    writer.write_null_section_header();
    for (output, (_, name, offset)) in outputs.iter().zip(sections) {
        let name = writer.section_name_offset(Some(name));
        writer.write_section_header(&output.header(name, offset));
    }
    let local_count = functions.partition_point(|it| it.binding == elf::STB_LOCAL);
    writer.write_symtab_section_header(1 + local_count as u32);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(file)
}
