//! Reads back an image that the writer has made for this machine.

use std::ops::Range;

use dwarf_writer::OFFSETS_SECTION;
use object::LittleEndian;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use rustc_hash::FxHashMap;

/// The ELF number of the machine that we run on, if its images can be read.
pub(super) const HOST: Option<elf::Machine> = if cfg!(target_arch = "x86_64") {
    Some(elf::EM_X86_64)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(elf::EM_AARCH64)
} else if cfg!(target_arch = "riscv64") {
    Some(elf::EM_RISCV)
} else {
    None
};

/// The name of a function's section is this, and then the function's name.
const CODE_PREFIX: &[u8] = b".text.";
const DEBUG_PREFIX: &[u8] = b".debug_";

pub(super) struct Image<'a> {
    pub header: &'a FileHeader64<LittleEndian>,
    pub functions: Vec<Function<'a>>,
    /// The addresses of the data that is described. Each has a section of one byte.
    pub data: Vec<u64>,
    /// The other sections. The debug sections come first.
    pub sections: Vec<Section<'a>>,
    pub offsets: Vec<OffsetField>,
}

pub(super) struct Function<'a> {
    pub name: &'a [u8],
    pub binding: elf::SymbolBind,
    pub address: u64,
    /// A copy of the code as it was before relocation, in a section of its own.
    pub code: Section<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct Section<'a> {
    pub name: &'a [u8],
    pub bytes: &'a [u8],
}

/// A 32-bit field of one debug section that holds an offset in another. Both are given by their
/// indices in [`Image::sections`].
pub(super) struct OffsetField {
    pub holder: usize,
    pub position: usize,
    pub target: usize,
}

impl<'a> Image<'a> {
    /// Returns `None` for any other bytes.
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header = FileHeader64::<LittleEndian>::parse(bytes).ok()?;
        let endian = header.endian().ok()?;
        if header.e_machine(endian) != HOST? {
            return None;
        }
        let table = header.sections(endian, bytes).ok()?;

        let mut bindings = FxHashMap::default();
        let symbols = table.symbols(endian, bytes, elf::SHT_SYMTAB).ok()?;
        for (index, symbol) in symbols.enumerate() {
            if symbol.st_type() == elf::STT_FUNC {
                let section = symbols.symbol_section(endian, symbol, index).ok()??;
                bindings.insert(section, symbol.st_bind());
            }
        }

        let mut functions = Vec::new();
        let mut data = Vec::new();
        let mut sections = Vec::new();
        for (index, header) in table.enumerate() {
            if header.sh_type(endian) == elf::SHT_NOBITS {
                data.push(header.sh_addr(endian));
                continue;
            }
            let section = Section {
                name: table.section_name(endian, header).ok()?,
                bytes: header.data(endian, bytes).ok()?,
            };
            let Some(name) = section.name.strip_prefix(CODE_PREFIX) else {
                sections.push(section);
                continue;
            };
            functions.push(Function {
                name,
                // A private function has no symbol.
                binding: bindings.get(&index).copied().unwrap_or(elf::STB_LOCAL),
                address: header.sh_addr(endian),
                code: section,
            });
        }
        sections.sort_by_key(|section| !section.is_debug());

        let mut image = Self {
            header,
            functions,
            data,
            sections,
            offsets: Vec::new(),
        };
        image.offsets = image.read_offsets()?;
        Some(image)
    }

    pub(super) fn section(&self, name: &str) -> Option<&'a [u8]> {
        let mut sections = self.sections.iter();
        let section = sections.find(|section| section.name == name.as_bytes())?;
        Some(section.bytes)
    }

    /// Only our images have this list.
    fn read_offsets(&self) -> Option<Vec<OffsetField>> {
        let (numbers, _) = self.section(OFFSETS_SECTION)?.as_chunks();
        let (entries, _) = numbers.as_chunks();
        let debug_section = |index: usize| self.sections.get(index).filter(|it| it.is_debug());
        let read_entry = |entry: &[[u8; 4]; 3]| {
            let [holder, position, target] = entry.map(|it| u32::from_le_bytes(it) as usize);
            debug_section(holder)?.bytes.get(position..position + 4)?;
            debug_section(target)?;
            Some(OffsetField {
                holder,
                position,
                target,
            })
        };
        entries.iter().map(read_entry).collect()
    }
}

impl Function<'_> {
    pub(super) fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.code.bytes.len() as u64)
    }
}

impl Section<'_> {
    pub(super) fn is_debug(&self) -> bool {
        self.name.starts_with(DEBUG_PREFIX)
    }
}
