//! Reads the ELF object that the assembler has made, and gives each statement its bytes.

use ir_core::assembly::PieceId;
use ir_core::target::Container;
use ir_core::{Error, Module};
use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashMap;

use super::source::{STATEMENT, STATEMENT_END, piece_error};

pub(super) type File<'a> = ElfFile64<'a, LittleEndian>;

/// A function cannot ask for more alignment than this.
const MAX_ALIGN: u64 = 1 << 16;

pub(super) fn malformed(error: impl std::fmt::Display) -> Error {
    Error::new(format!("the assembler's object cannot be read: {error}"))
}

/// The number in the name of one of our own sections or labels.
pub(super) fn number_after(prefix: &str, name: &str) -> Option<u32> {
    name.strip_prefix(prefix)?.parse().ok()
}

/// Keeps the assembler's object in the module, and copies each statement's code to its piece.
pub fn read_object(module: &mut Module, bytes: Vec<u8>) -> Result<(), Error> {
    let file = File::parse(&bytes[..]).map_err(malformed)?;
    check_header(file.elf_header(), file.kind(), module)?;
    let mut ends = FxHashMap::default();
    for symbol in file.symbols() {
        if let Some(number) = number_after(STATEMENT_END, symbol.name().map_err(malformed)?) {
            ends.insert(number, symbol);
        }
    }

    for id in module.assembly.pieces.keys() {
        if module.assembly.pieces[id].function.is_none() {
            continue;
        }
        let Some(section) = own_section(&file, id, ends.get(&id.as_u32())) else {
            let message = "inline assembly must end in the section in which it begins";
            return Err(piece_error(id, message, module));
        };
        let is_whole = section.size() % decoder::instruction_align(&module.target) == 0;
        if !is_whole || section.align() > MAX_ALIGN {
            let message = "the size or the alignment of this inline assembly does not suit code";
            return Err(piece_error(id, message, module));
        }
        let piece = &mut module.assembly.pieces[id];
        piece.code = section.data().map_err(malformed)?.to_vec();
        piece.align = section.align().next_power_of_two() as u32;
    }
    module.assembly.object = bytes;
    Ok(())
}

/// A statement's section, if the label that follows the statement lies at its very end.
fn own_section<'a, 'f>(
    file: &'f File<'a>,
    id: PieceId,
    end: Option<&impl ObjectSymbol<'a>>,
) -> Option<impl ObjectSection<'a> + 'f> {
    let end = end?;
    let section = file.section_by_index(end.section_index()?).ok()?;
    let is_own = number_after(STATEMENT, section.name().ok()?) == Some(id.as_u32());
    (is_own && end.address() == section.size()).then_some(section)
}

fn check_header(
    header: &FileHeader64<LittleEndian>,
    kind: ObjectKind,
    module: &Module,
) -> Result<(), Error> {
    let machine = header.e_machine(LittleEndian).0;
    let is_ours = matches!(&module.target.container, Container::Elf(elf) if elf.machine == machine);
    if kind != ObjectKind::Relocatable || !is_ours {
        let name = &module.target.name;
        return Err(malformed(format_args!("it is no object for `{name}`")));
    }
    Ok(())
}
