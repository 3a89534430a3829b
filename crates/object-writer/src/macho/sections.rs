//! Joins the layout's sections into the file's, and gives those their addresses.
//!
//! Unlike in ELF, the sections of an object lie one after another in one address space.

use ir_core::{Error, SecondaryMap};
use object::macho::SectionFlags;
use object::write::{self, Object};
use object::{Architecture, SectionKind as FileKind};
use rustc_hash::FxHashMap;

use super::MAX_ALIGN;
use super::headers::Header;
use crate::layout::Layout;
use crate::section::{Section, SectionId, Site};

/// Where the layout's sections are in the file.
pub(super) struct Sections {
    outputs: Vec<Output>,
    parts: SecondaryMap<SectionId, Part>,
}

/// A section of the file.
struct Output {
    id: write::SectionId,
    address: u64,
}

/// Where one of the layout's sections lies in an output.
#[derive(Clone, Copy, Default)]
struct Part {
    output: usize,
    offset: u64,
}

/// The layout's sections that go into one output, in order.
struct Group {
    header: Header,
    members: Vec<SectionId>,
}

impl Sections {
    /// Adds all sections to the file, with their bytes and without their relocations.
    pub(super) fn new(file: &mut Object, layout: &Layout) -> Result<Self, Error> {
        let mut outputs = Vec::new();
        let mut parts = SecondaryMap::new();
        let mut end = 0u64;
        for group in groups(layout)? {
            let id = add_section(file, &group.header);
            let mut size = 0;
            let mut greatest_align = 1;
            for member in group.members {
                let section = &layout.sections[member];
                let align = alignment(section, file.architecture())?;
                let offset = append(file.section_mut(id), section, align);
                let output = outputs.len();
                parts[member] = Part { output, offset };
                size = offset + section.size;
                greatest_align = greatest_align.max(align);
                if end.saturating_add(size) > MAX_SIZE {
                    return Err(Error::new("the object is too large for Mach-O"));
                }
            }
            // `object` assigns the same addresses, but only as it writes the file.
            let address = end.next_multiple_of(greatest_align);
            end = address + size;
            outputs.push(Output { id, address });
        }
        Ok(Self { outputs, parts })
    }

    /// The file's section that holds a site, and the site's offset there.
    pub(super) fn locate(&self, site: Site) -> (write::SectionId, u64) {
        let part = self.parts[site.section];
        (self.outputs[part.output].id, part.offset + site.offset)
    }

    /// A site's address in the object.
    pub(super) fn address(&self, site: Site) -> u64 {
        let part = self.parts[site.section];
        self.outputs[part.output].address + part.offset + site.offset
    }
}

/// No process has more addresses than this.
const MAX_SIZE: u64 = 1 << 47;

/// The groups in the order of their addresses, in which those that the file does not store are last.
fn groups(layout: &Layout) -> Result<Vec<Group>, Error> {
    let mut groups: Vec<Group> = Vec::new();
    let mut indices = FxHashMap::default();
    for (id, section) in &layout.sections {
        let header = Header::of(section)?;
        let names = (header.segment.clone(), header.name.clone());
        let index = *indices.entry(names).or_insert(groups.len());
        let Some(group) = groups.get_mut(index) else {
            let members = vec![id];
            groups.push(Group { header, members });
            continue;
        };
        if group.header.flags.typ() != header.flags.typ() {
            let Header { segment, name, .. } = header;
            return Err(Error::new(format!(
                "section `{segment},{name}` is given two types"
            )));
        }
        group.header.flags = SectionFlags(group.header.flags.0 | header.flags.0);
        group.members.push(id);
    }
    for group in &mut groups {
        // No linker will sort constructors and destructors, so their order holds in one object only.
        group
            .members
            .sort_by_key(|&id| layout.sections[id].priority());
    }
    groups.sort_by_key(|group| group.header.is_zero_filled());
    Ok(groups)
}

fn add_section(file: &mut Object, header: &Header) -> write::SectionId {
    // The flags are given, so the kind only says whether there are bytes.
    let kind = if header.is_zero_filled() {
        FileKind::UninitializedData
    } else {
        FileKind::Other
    };
    let id = file.add_section(
        header.segment.clone().into(),
        header.name.clone().into(),
        kind,
    );
    file.section_mut(id).flags = object::SectionFlags::MachO {
        flags: header.flags,
        reserved2: 0,
    };
    // Of several symbols at one address, lld gives the size to the last. So this one comes first.
    if !header.is_debug() {
        file.section_symbol(id);
    }
    id
}

fn alignment(section: &Section, architecture: Architecture) -> Result<u64, Error> {
    if section.align > MAX_ALIGN {
        let name = &section.name;
        return Err(Error::new(format!(
            "section `{name}` is aligned to more than {MAX_ALIGN} bytes, which is Mach-O's limit"
        )));
    }
    let has_word_instructions = section.is_code && architecture == Architecture::Aarch64;
    let least = if has_word_instructions { 4 } else { 1 };
    Ok(section.align.max(least))
}

/// Returns the offset at which the section begins in the output.
fn append(output: &mut write::Section, section: &Section, align: u64) -> u64 {
    if output.is_bss() {
        return output.append_bss(section.size, align);
    }
    let offset = output.append_data(&section.bytes, align);
    let zeros = section.size as usize - section.bytes.len();
    output.append_data(&vec![0; zeros], 1);
    offset
}
