//! Merges what an assembler has made of the module's assembly into the layout.
//!
//! The code of a statement is already in its function. Its labels and relocations follow it there.

use ir_core::assembly::{self, PieceId, Placement, Unplaced};
use ir_core::finished::Effect;
use ir_core::{Error, RelocationTarget, SecondaryMap};
use object::elf;

use super::builder::Builder;
use super::{Definition, Function, Layout};
use crate::section::{Anchor, Relocation, Section, SectionKind, Site};

impl Builder<'_> {
    /// Adds the module's assembly, once all of its other definitions are placed.
    pub(super) fn add_assembly(&mut self, functions: &[Function]) -> Result<(), Error> {
        let linked = &self.module.assembly.linked;
        if self.module.assembly.pieces.is_empty() {
            return Ok(());
        }
        let statements = self.find_statements(functions)?;
        let mut starts = Vec::new();
        for section in &linked.sections {
            starts.push(self.place_section(section, &statements)?);
        }
        for &(symbol, unplaced) in &linked.unplaced {
            let definition = match unplaced {
                Unplaced::Imported => Definition::Imported,
                Unplaced::Absolute(value) => Definition::Absolute(value),
                Unplaced::Common { size, align } => Definition::Common { size, align },
            };
            self.define(symbol, definition)?;
        }
        for (section, start) in linked.sections.iter().zip(starts) {
            for relocation in &section.relocations {
                let relocation = self.relocation_at(start, relocation);
                self.layout.sections[start.section]
                    .relocations
                    .push(relocation);
            }
        }
        Ok(())
    }

    /// Where each statement begins, if it is in any function's code.
    fn find_statements(
        &self,
        functions: &[Function],
    ) -> Result<SecondaryMap<PieceId, Option<Site>>, Error> {
        let mut sites = SecondaryMap::<PieceId, Option<Site>>::new();
        for (Function { code, .. }, placed) in functions.iter().zip(&self.layout.functions) {
            for step in &code.steps {
                for effect in code.effects_of(step) {
                    let Effect::Assembly(id) = *effect else {
                        continue;
                    };
                    if sites[id].is_some() {
                        continue;
                    }
                    // Finished code may have been read from text, with another assembler's bytes.
                    let rest = &code.code.bytes[step.code.start as usize..];
                    if !rest.starts_with(&self.module.assembly.pieces[id].code) {
                        let name = &self.module.symbols[code.header.symbol].name;
                        let error = Error::new(format!("the assembler makes other code of {id}"));
                        return Err(error.in_function(name, code.header.text_offset));
                    }
                    sites[id] = Some(placed.start.plus(step.code.start));
                }
            }
        }
        Ok(sites)
    }

    /// Finds or makes the room for a section's bytes, and defines its labels there.
    fn place_section(
        &mut self,
        section: &assembly::Section,
        statements: &SecondaryMap<PieceId, Option<Site>>,
    ) -> Result<Site, Error> {
        // An alias has the size of its original, which the assembler did not know.
        let (start, default_size) = match section.placement {
            Placement::Statement(id) if let Some(site) = statements[id] => (site, 0),
            Placement::StandIn(symbol)
                if let Definition::Placed { site, size } = self.layout.symbols[symbol] =>
            {
                (site, size)
            }
            _ => (self.add_own_section(section), 0),
        };
        let site = start;
        self.define(section.start, Definition::Placed { site, size: 0 })?;
        for label in &section.labels {
            let is_plain_alias = label.offset == 0 && label.size == 0;
            let size = if is_plain_alias {
                default_size
            } else {
                label.size
            };
            let site = Site {
                offset: start.offset.wrapping_add(label.offset),
                ..start
            };
            self.define(label.symbol, Definition::Placed { site, size })?;
        }
        Ok(start)
    }

    fn add_own_section(&mut self, section: &assembly::Section) -> Site {
        let has = |flag: elf::SectionFlags| section.header.flags & flag.0 != 0;
        let kind = match section.name.as_str() {
            _ if section.header.kind == elf::SHT_NOBITS.0 => SectionKind::Bss,
            _ if !has(elf::SHF_ALLOC) => SectionKind::Metadata,
            ".eh_frame" => SectionKind::EhFrame,
            name => SectionKind::from_name(name),
        };
        let start = &self.module.symbols[section.start];
        let id = self.layout.sections.push(Section {
            comdat: start.comdat.clone(),
            associated: start.associated,
            is_retained: has(elf::SHF_GNU_RETAIN),
            is_writable: has(elf::SHF_WRITE),
            is_code: has(elf::SHF_EXECINSTR),
            is_thread_local: has(elf::SHF_TLS),
            assembled: Some(section.header),
            align: section.align,
            size: section.size,
            ..Section::named(kind, section.name.clone(), section.bytes.clone())
        });
        Site::start_of(id)
    }

    fn relocation_at(&self, start: Site, relocation: &ir_core::Relocation) -> Relocation {
        let RelocationTarget::Symbol(symbol) = relocation.target else {
            unreachable!("an assembler's relocation names a symbol")
        };
        let mut placed = Relocation {
            offset: start.offset.wrapping_add(relocation.offset),
            kind: relocation.kind,
            anchor: Anchor::Symbol(symbol),
            addend: relocation.addend,
        };
        // The addend from the start of a section that the linker merges picks one of its entries.
        if let Definition::Placed { site, .. } = self.layout.symbols[symbol]
            && self.module.symbols[symbol].linkage == ir_core::Linkage::Private
            && let Some(header) = self.layout.sections[site.section].assembled
            && header.flags & elf::SHF_MERGE.0 != 0
            && let Ok(offset) = u32::try_from(relocation.addend)
        {
            placed.anchor = Anchor::Site(site.plus(offset));
            placed.addend = 0;
        }
        placed
    }
}

impl Layout {
    /// Adds a section. Unwind tables go after any that the assembler has made, because GNU ld reads
    /// only one `.eh_frame` of an object when it looks for unused sections.
    pub(crate) fn add_section(&mut self, section: Section) {
        let is_tables = |section: &&mut Section| section.kind == SectionKind::EhFrame;
        let mut existing = None;
        if section.kind == SectionKind::EhFrame {
            existing = self.sections.values_mut().find(is_tables);
        }
        let Some(existing) = existing else {
            self.sections.push(section);
            return;
        };
        for mut relocation in section.relocations {
            relocation.offset += existing.size;
            existing.relocations.push(relocation);
        }
        existing.bytes.extend(section.bytes);
        existing.size += section.size;
    }
}
