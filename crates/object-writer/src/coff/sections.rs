//! Gives each section of the layout its name, its flags and its bytes in the file.
//!
//! A linker puts `.text$name` into `.text`, as an ELF linker does `.text.name`.

use ir_core::{Error, Hook};
use object::write;

use super::comdats::Comdats;
use super::{FileSections, MAX_ALIGN};
use crate::layout::Layout;
use crate::section::{Section, SectionId, SectionKind};

/// Section numbers have 16 bits, and the highest are reserved. Two are left for those that we add.
const MAX_SECTIONS: usize = 0xfeff - 2;
const POINTER_SIZE: u64 = 8;

/// Moves the bytes of all sections into the file.
pub(super) fn add_all(
    file: &mut write::Object,
    layout: &mut Layout,
    comdats: &Comdats,
) -> Result<FileSections, Error> {
    let count = layout.sections.len();
    if count > MAX_SECTIONS {
        return Err(Error::new(format!(
            "the object would have {count} sections, and COFF has room for {MAX_SECTIONS}: split \
             the module, or use fewer comdats and separate sections"
        )));
    }
    let mut ids = FileSections::with_capacity(count);
    for id in layout.sections.keys() {
        let name = name_of(id, layout, comdats)?.into_bytes();
        let section = &mut layout.sections[id];
        check_size(section)?;
        if let SectionKind::InitArray { .. } | SectionKind::FiniArray = section.kind {
            reverse_pointers(section)?;
        }
        let added = file.add_section(Vec::new(), name, file_kind(section));
        let in_file = file.section_mut(added);
        if in_file.is_bss() {
            in_file.append_bss(section.size, section.align);
        } else {
            let mut bytes = std::mem::take(&mut section.bytes);
            bytes.resize(section.size as usize, 0);
            in_file.set_data(bytes, section.align);
        }
        // A comdat needs this symbol to come before any other of its section.
        file.section_symbol(added);
        ids.push(added);
    }
    Ok(ids)
}

fn check_size(section: &Section) -> Result<(), Error> {
    let name = &section.name;
    let align = section.align;
    if align > MAX_ALIGN {
        return Err(Error::new(format!(
            "section `{name}` is aligned to {align} bytes, and COFF's limit is {MAX_ALIGN}"
        )));
    }
    if section.size > i32::MAX as u64 {
        return Err(Error::new(format!(
            "section `{name}` is larger than the 2 GiB that a Windows program may be"
        )));
    }
    Ok(())
}

fn file_kind(section: &Section) -> write::SectionKind {
    if section.is_code {
        write::SectionKind::Text
    } else if !section.kind.is_loaded() {
        write::SectionKind::Debug
    } else if section.is_zero_filled() && !section.is_thread_local {
        write::SectionKind::UninitializedData
    } else if section.is_writable && section.kind != SectionKind::RelocatedReadOnlyData {
        write::SectionKind::Data
    } else {
        // The loader can relocate what the program cannot write to.
        write::SectionKind::ReadOnlyData
    }
}

fn name_of(id: SectionId, layout: &Layout, comdats: &Comdats) -> Result<String, Error> {
    let section = &layout.sections[id];
    let Some(code) = comdats.namesake(id) else {
        return name_with(section, comdats.suffix(id));
    };
    let code_name = name_of(code, layout, comdats)?;
    name_with(section, code_name.split_once('$').map(|(_, suffix)| suffix))
}

/// A section's name, which ends in `suffix` if it is a comdat.
pub(crate) fn name_with(section: &Section, suffix: Option<&str>) -> Result<String, Error> {
    let name = &section.name;
    let prefix = match section.kind {
        _ if section.is_thread_local => return Ok(thread_local_name(name, suffix)),
        SectionKind::InitArray { .. } => return hook_name(".ctors", section),
        SectionKind::FiniArray => return hook_name(".dtors", section),
        SectionKind::PreinitArray => {
            return Err(Error::new(format!("Windows would never run `{name}`")));
        }
        SectionKind::Text => ".text",
        SectionKind::ReadOnlyData | SectionKind::Strings | SectionKind::RelocatedReadOnlyData => {
            ".rdata"
        }
        SectionKind::Data => ".data",
        SectionKind::Bss if name.starts_with(".bss") => ".bss",
        _ => name,
    };
    // GNU ld takes comdats of one name for copies of each other, so each needs its own.
    Ok(match suffix {
        Some(suffix) => format!("{prefix}${suffix}"),
        None => prefix.into(),
    })
}

/// The runtime marks the block's ends with the sections `.tls` and `.tls$ZZZ`. All the rest has to
/// sort between those, as a name does that goes on with a dot.
fn thread_local_name(name: &str, suffix: Option<&str>) -> String {
    match suffix {
        Some(suffix) => format!(".tls$.{suffix}"),
        None if name.starts_with(".tls$") => name.into(),
        None => ".tls$".into(),
    }
}

/// The runtime goes through its lists in the other direction than ELF's, so the number by which
/// the linker sorts them is the other way round too.
fn hook_name(list: &str, section: &Section) -> Result<String, Error> {
    let name = &section.name;
    let Some(number) = name[section.kind.standard_name().len()..].strip_prefix('.') else {
        return Ok(list.into());
    };
    let priority = number.parse::<u32>().ok();
    match priority.and_then(|priority| Hook::DEFAULT_PRIORITY.checked_sub(priority)) {
        Some(0) => Ok(list.into()),
        Some(rank) => Ok(format!("{list}.{rank:05}")),
        None => Err(Error::new(format!(
            "section `{name}` does not end in a priority from 0 to 65535"
        ))),
    }
}

/// Keeps the order in which the constructors or destructors of one priority run.
fn reverse_pointers(section: &mut Section) -> Result<(), Error> {
    if section.size != section.relocations.len() as u64 * POINTER_SIZE {
        let name = &section.name;
        return Err(Error::new(format!(
            "section `{name}` holds other things than the addresses of functions"
        )));
    }
    for relocation in &mut section.relocations {
        let end = relocation.offset + POINTER_SIZE;
        relocation.offset = section.size.saturating_sub(end);
    }
    section.relocations.reverse();
    Ok(())
}
