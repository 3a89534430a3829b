//! Lays out a piece of data, in the kind of section that suits its contents.

use ir_core::{Data, Error, Linkage, Symbol};

use super::Definition;
use super::builder::{Builder, Destination, FunctionParts, has_own_rule};
use crate::section::{SectionKind, Site};

/// Read-only zeros past this size go with the writable ones, which take no room in the file.
const MAX_STORED_ZEROS: u64 = 1 << 24;

impl<'a> Builder<'a> {
    /// Defines the data's symbol, either in a section or as a common symbol.
    pub(super) fn add_data(&mut self, data: &'a Data) -> Result<(), Error> {
        let symbol = &self.module.symbols[data.symbol];
        let capabilities = self.layout.capabilities;
        let bytes = without_trailing_zeros(&data.bytes);
        let size = data.size;
        let align = data.align.max(1);

        let is_common = symbol.linkage == Linkage::Common && is_plain(data) && bytes.is_empty();
        if is_common && capabilities.has_common_symbols {
            return self.define(data.symbol, Definition::Common { size, align });
        }

        let kind = section_kind(symbol, data, bytes);
        let mut destination = if kind == SectionKind::Strings && capabilities.has_shared_sections {
            // The linker merges these strings one by one, so they never need separate sections.
            Destination::shared(kind, format!(".rodata.str1.{align}"))
        } else {
            self.destination(data.symbol, data.section.as_deref(), kind)
        };
        if data.is_zero_filled && destination.kind == SectionKind::Other {
            destination.kind = SectionKind::Bss;
        }
        // Empty data still gets an address of its own, unless it is in a named section, which the
        // program may read as one array.
        let room = match data.section {
            Some(_) => size,
            None => size.max(1),
        };
        let site = self.append(destination, bytes, room, align)?;
        self.update_flags(site, data, kind)?;
        self.define(data.symbol, Definition::Placed { site, size })?;
        self.add_relocations(site, &data.relocations, FunctionParts::default())
    }

    /// Makes the section's flags suit the data that was just appended at `site`.
    fn update_flags(&mut self, site: Site, data: &Data, kind: SectionKind) -> Result<(), Error> {
        let section = &mut self.layout.sections[site.section];
        // A linker goes by the name, so all data in a section like `.tdata.x` is thread-local.
        let is_thread_local = self.module.symbols[data.symbol].thread_local.is_some()
            || matches!(
                section.kind,
                SectionKind::ThreadData | SectionKind::ThreadBss
            );
        let is_first = site.offset == 0;
        if !is_first && section.is_thread_local != is_thread_local {
            let name = &section.name;
            return Err(Error::new(format!(
                "section `{name}` cannot hold both thread-local data and other things"
            )));
        }
        section.is_thread_local = is_thread_local;
        section.is_strings = kind == SectionKind::Strings && (is_first || section.is_strings);
        // The dynamic linker writes the addresses that relocations ask for.
        section.is_writable |= data.is_writable || is_thread_local || !data.relocations.is_empty();
        Ok(())
    }
}

/// The kind of section for data that names none. `bytes` are its bytes without trailing zeros.
fn section_kind(symbol: &Symbol, data: &Data, bytes: &[u8]) -> SectionKind {
    let is_zeros = is_plain(data) && bytes.is_empty();
    if symbol.thread_local.is_some() {
        return if is_zeros {
            SectionKind::ThreadBss
        } else {
            SectionKind::ThreadData
        };
    }
    if is_zeros && (data.is_writable || data.size > MAX_STORED_ZEROS) {
        SectionKind::Bss
    } else if data.is_writable {
        SectionKind::Data
    } else if !is_plain(data) {
        SectionKind::RelocatedReadOnlyData
    } else if is_mergeable_string(symbol, data, bytes) {
        SectionKind::Strings
    } else {
        SectionKind::ReadOnlyData
    }
}

/// Whether data is only bytes, and leaves the choice of its section to us.
fn is_plain(data: &Data) -> bool {
    data.relocations.is_empty() && data.distances.is_empty() && data.section.is_none()
}

/// Whether constant data is one zero-terminated string that the linker may merge with its equals.
fn is_mergeable_string(symbol: &Symbol, data: &Data, bytes: &[u8]) -> bool {
    let is_local = matches!(symbol.linkage, Linkage::Private | Linkage::Internal);
    data.is_mergeable
        && is_local
        && !has_own_rule(symbol)
        && data.size == bytes.len() as u64 + 1
        && !bytes.contains(&0)
}

pub(crate) fn without_trailing_zeros(bytes: &[u8]) -> &[u8] {
    match bytes.iter().rposition(|&byte| byte != 0) {
        Some(last) => &bytes[..=last],
        None => &[],
    }
}
