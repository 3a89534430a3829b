//! Compresses debug sections in the form of `SHF_COMPRESSED`: a header, and then the data.
//!
//! Relocations keep their offsets, because a linker applies them to the decompressed bytes.

use ir_core::parallel;
use object::elf::{self, CompressionHeader32, CompressionHeader64};
use object::{LittleEndian, U32, U64, bytes_of};

use crate::section::{Section, SectionKind};

/// A format that ELF has a number for, with the function that writes it. The caller brings the
/// function, so that only those who compress have to build the libraries.
#[derive(Clone, Copy, Debug)]
pub enum Compressor {
    Zlib(fn(&[u8]) -> Vec<u8>),
    Zstd(fn(&[u8]) -> Vec<u8>),
}

/// Compresses each debug section that this makes smaller. Their bytes must be final.
pub(super) fn compress_debug_sections<'a>(
    sections: impl Iterator<Item = &'a mut Section>,
    compressor: Compressor,
    is_64: bool,
) {
    let is_debug = |section: &&mut Section| {
        matches!(
            section.kind,
            SectionKind::Debug(_) | SectionKind::SplitDebug
        )
    };
    let mut sections: Vec<_> = sections.filter(is_debug).collect();
    parallel::for_each(&mut sections, |section| {
        compress(section, compressor, is_64);
    });
}

fn compress(section: &mut Section, compressor: Compressor, is_64: bool) {
    let (format, data) = match compressor {
        Compressor::Zlib(compress) => (elf::ELFCOMPRESS_ZLIB, compress(&section.bytes)),
        Compressor::Zstd(compress) => (elf::ELFCOMPRESS_ZSTD, compress(&section.bytes)),
    };
    let mut bytes = header(format, section, is_64);
    bytes.extend(data);
    if bytes.len() >= section.bytes.len() {
        return;
    }
    section.is_compressed = true;
    // The header has the alignment of the contents, and the section now has that of the header.
    section.align = if is_64 { 8 } else { 4 };
    section.size = bytes.len() as u64;
    section.bytes = bytes;
}

fn header(format: elf::CompressionType, section: &Section, is_64: bool) -> Vec<u8> {
    let ch_type = U32::new(LittleEndian, format);
    if is_64 {
        let header = CompressionHeader64 {
            ch_type,
            ch_reserved: U32::default(),
            ch_size: U64::new(LittleEndian, section.size),
            ch_addralign: U64::new(LittleEndian, section.align),
        };
        bytes_of(&header).into()
    } else {
        let header = CompressionHeader32 {
            ch_type,
            ch_size: U32::new(LittleEndian, section.size as u32),
            ch_addralign: U32::new(LittleEndian, section.align as u32),
        };
        bytes_of(&header).into()
    }
}
