//! Lays out a function: its code, its labels, its constant pool and its exception table.

use ir_core::{Error, ExceptionTable as TableSource, Header, RelocationKind, SymbolId, finished};

use super::builder::{Builder, Destination, FunctionParts};
use super::{Definition, ExceptionSites, ExceptionTable, Function, PlacedFunction, TableSite};
use crate::capabilities::UnwindFormat;
use crate::section::{Anchor, Relocation, SectionKind, Site};

/// Finished code may rely on this alignment of its pool.
const POOL_ALIGN: u32 = 16;

/// How many bytes a function's prefix takes, with the padding in front of it.
pub(crate) fn padded_prefix_size(header: &Header) -> usize {
    let align = header.align.max(1) as usize;
    header.prefix.len().next_multiple_of(align)
}

impl<'a> Builder<'a> {
    /// Places all parts of a function before relocating its code, which may refer to its pool.
    pub(super) fn add_function(&mut self, function: &Function<'a>) -> Result<(), Error> {
        let code = function.code;
        let start = self.add_code(code)?;
        let pool = self.add_pool(code, start)?;

        let mut placed = PlacedFunction::at(start);
        placed.exceptions = self.add_unwinding(function, Anchor::Site(start))?;
        self.layout.functions.push(placed);

        let parts = FunctionParts {
            code: Some(start),
            pool,
        };
        self.add_relocations(start, &code.code.relocations, parts)
    }

    /// Appends the instructions, and defines the function's symbol and its labels.
    fn add_code(&mut self, function: &'a finished::Function) -> Result<Site, Error> {
        let header = &function.header;
        let bytes = &function.code.bytes;
        let size = bytes.len() as u64;
        let may_request = self.layout.capabilities.has_named_code_sections;
        let requested = header.section.as_deref().filter(|_| may_request);
        let destination = self.destination(header.symbol, requested, SectionKind::Text);
        if !header.prefix.is_empty() {
            self.add_prefix(header, requested)?;
        }
        let start = self.append(destination, bytes, size, header.align)?;
        let section = &mut self.layout.sections[start.section];
        section.is_code = true;
        // As in LLVM, a name like `.data.f` does not make code writable. Data that follows still may.
        section.is_writable = false;

        self.define(header.symbol, Definition::Placed { site: start, size })?;
        for (id, block) in function.blocks.iter() {
            if let Some(label) = block.label {
                let site = start.plus(function.start_of(id));
                self.define(label, Definition::Placed { site, size: 0 })?;
            }
        }
        Ok(start)
    }

    /// Appends a function's prefix, padded in front so that the function can follow with no gap.
    fn add_prefix(&mut self, header: &Header, section: Option<&'a str>) -> Result<Site, Error> {
        let length = header.prefix.len();
        let size = padded_prefix_size(header);
        let mut bytes = vec![0; size - length];
        bytes.extend(&header.prefix);
        let destination = self.destination(header.symbol, section, SectionKind::Text);
        self.append(destination, &bytes, size as u64, header.align)
    }

    /// Appends the constant pool, if the function has one.
    fn add_pool(
        &mut self,
        function: &finished::Function,
        code: Site,
    ) -> Result<Option<Site>, Error> {
        let finished::Chunk { bytes, relocations } = &function.pool;
        if bytes.is_empty() {
            return Ok(None);
        }
        let holds_addresses = relocations
            .iter()
            .any(|relocation| relocation.kind == RelocationKind::Address);
        let kind = if holds_addresses {
            SectionKind::RelocatedReadOnlyData
        } else {
            SectionKind::ReadOnlyData
        };
        let destination = self.destination(function.header.symbol, None, kind);
        let pool = self.append(destination, bytes, bytes.len() as u64, POOL_ALIGN)?;
        let parts = FunctionParts {
            code: Some(code),
            pool: Some(pool),
        };
        self.add_relocations(pool, relocations, parts)?;
        Ok(Some(pool))
    }

    /// Appends what unwinding needs of a function that begins at `start`. Only Windows has all of
    /// its table here: call frame information is added later, and refers to the result.
    pub(super) fn add_unwinding(
        &mut self,
        function: &Function,
        start: Anchor,
    ) -> Result<Option<ExceptionSites>, Error> {
        if self.layout.capabilities.unwind_format != UnwindFormat::Windows {
            return self.add_exceptions(function);
        }
        self.add_windows_entries(function, start)?;
        Ok(None)
    }

    /// Appends what a function's unwind table refers to, if it has a use for a personality.
    fn add_exceptions(&mut self, function: &Function) -> Result<Option<ExceptionSites>, Error> {
        let header = &function.code.header;
        let Some(exceptions) = &header.exceptions else {
            return Ok(None);
        };
        let table = match (exceptions.table, &function.exception_table) {
            (TableSource::Generated, None) => return Ok(None),
            (TableSource::Generated, Some(table)) => {
                let destination =
                    self.destination(header.symbol, None, SectionKind::ExceptionTables);
                let start = self.append_exception_table(destination, table)?;
                Some(TableSite::Generated(start))
            }
            (TableSource::At(symbol), _) => Some(TableSite::Data(symbol)),
            (TableSource::Absent, _) => None,
        };
        let personality = self.address_word(exceptions.personality)?;
        Ok(Some(ExceptionSites { personality, table }))
    }

    /// Appends a function's table, and the words through which it names symbols.
    pub(super) fn append_exception_table(
        &mut self,
        destination: Destination<'a>,
        table: &ExceptionTable,
    ) -> Result<Site, Error> {
        let start = self.append(destination, &table.bytes, table.bytes.len() as u64, 1)?;
        for reference in &table.types {
            let word = self.address_word(reference.symbol)?;
            let kind = match word {
                Anchor::Symbol(_) => RelocationKind::GotRelative32,
                _ => RelocationKind::Relative32,
            };
            let relocation = Relocation {
                offset: start.offset + reference.offset,
                kind,
                anchor: word,
                addend: 0,
            };
            self.add_relocation(start.section, relocation)?;
        }
        Ok(start)
    }

    /// A word that holds a symbol's address, for tables that the dynamic linker may not write to.
    /// Where that can be the symbol's GOT entry, the symbol itself stands for it.
    ///
    /// Each word has a section to itself, because lld tells personalities apart by a relocation's
    /// symbol and ignores its addend.
    fn address_word(&mut self, symbol: SymbolId) -> Result<Anchor, Error> {
        if self.layout.capabilities.has_got_references_in_data {
            return Ok(Anchor::Symbol(symbol));
        }
        if let Some(&site) = self.address_words.get(&symbol) {
            return Ok(Anchor::Site(site));
        }
        let kind = SectionKind::RelocatedReadOnlyData;
        let symbol_name = &self.module.symbols[symbol].name;
        let name = format!("{}.DW.ref.{symbol_name}", kind.standard_name());
        let size = self.module.target.address_type().bytes();
        let site = self.append(Destination::shared(kind, name), &[], size.into(), size)?;
        let relocation = Relocation {
            offset: site.offset,
            kind: RelocationKind::Address,
            anchor: Anchor::Symbol(symbol),
            addend: 0,
        };
        self.add_relocation(site.section, relocation)?;
        self.address_words.insert(symbol, site);
        Ok(Anchor::Site(site))
    }
}
