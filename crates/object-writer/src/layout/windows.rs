//! Lays out a function's entries in the unwind table of Windows: `.pdata`, and `.xdata`.
//!
//! Each section of code gets its own pair, so that the linker can drop the three together.

use std::ops::Range;

use ir_core::target::Isa;
use ir_core::{
    Error, ExceptionTable as TableSource, RelocationKind, SymbolId, UnwindTrailer,
    WindowsUnwindEntry,
};

use super::Function;
use super::builder::{Builder, Destination, FunctionParts};
use crate::section::{Anchor, Relocation, SectionKind, Site};

const FIELD_SIZE: u32 = 4;

impl Builder<'_> {
    /// Appends the entries of a function that begins at `start`.
    pub(super) fn add_windows_entries(
        &mut self,
        function: &Function,
        start: Anchor,
    ) -> Result<(), Error> {
        let symbol = function.code.header.symbol;
        let neighbour = match start {
            Anchor::Site(site) => Some(*self.first_functions.entry(site.section).or_insert(symbol)),
            _ => None,
        };
        let pdata = Place(SectionKind::FunctionTable, neighbour);
        let xdata = Place(SectionKind::UnwindInfo, neighbour);
        let mut first = None;
        for entry in function.windows_entries {
            let WindowsUnwindEntry { code, info, .. } = entry;
            let site = self.append(xdata.destination(), info, info.len() as u64, FIELD_SIZE)?;
            let (first_code, first_site) = *first.get_or_insert((code, site));
            match entry.trailer {
                UnwindTrailer::None => {}
                UnwindTrailer::Personality => self.add_personality(function, xdata)?,
                UnwindTrailer::Chain => self.add_record(xdata, start, first_code, first_site)?,
            }
            self.add_record(pdata, start, code, site)?;
        }
        Ok(())
    }

    /// Appends a `RUNTIME_FUNCTION`. AArch64's has no end, since its `info` gives the code's size.
    fn add_record(
        &mut self,
        place: Place,
        start: Anchor,
        code: &Range<u32>,
        info: Site,
    ) -> Result<(), Error> {
        self.add_image_offset(place, start, code.start)?;
        if self.module.target.isa == Some(Isa::X86_64) {
            self.add_image_offset(place, start, code.end)?;
        }
        self.add_image_offset(place, Anchor::Site(info), 0)
    }

    /// Appends the personality and its table. Windows tells a personality only where the bytes after
    /// its own address are, so a table of the client's is copied there.
    fn add_personality(&mut self, function: &Function, xdata: Place) -> Result<(), Error> {
        let exceptions = function.code.header.exceptions.as_ref();
        let exceptions = exceptions.expect("the function has a personality");
        self.add_image_offset(xdata, Anchor::Symbol(exceptions.personality), 0)?;
        match (exceptions.table, &function.exception_table) {
            (TableSource::Generated, Some(table)) => {
                self.append_exception_table(xdata.destination(), table)?;
            }
            (TableSource::At(symbol), _) => self.copy_table(symbol, xdata)?,
            (TableSource::Generated | TableSource::Absent, _) => {}
        }
        Ok(())
    }

    fn copy_table(&mut self, symbol: SymbolId, xdata: Place) -> Result<(), Error> {
        let module = self.module;
        let data_of = self.data_of.get_or_insert_with(|| {
            let all = module.data.iter();
            all.map(|data| (data.symbol, data)).collect()
        });
        let complaint = match data_of.get(&symbol).copied() {
            None => "this module has to define it",
            Some(data) if !data.distances.is_empty() => "it can hold no distances",
            Some(data) if data.is_writable => "it cannot be writable",
            Some(data) => {
                let site = self.append(xdata.destination(), &data.bytes, data.size, 1)?;
                return self.add_relocations(site, &data.relocations, FunctionParts::default());
            }
        };
        let name = &module.symbols[symbol].name;
        Err(Error::new(format!(
            "its exception table `{name}` is copied into Windows' unwind table, so {complaint}"
        )))
    }

    fn add_image_offset(&mut self, place: Place, anchor: Anchor, addend: u32) -> Result<(), Error> {
        let site = self.append(place.destination(), &[], FIELD_SIZE.into(), FIELD_SIZE)?;
        let relocation = Relocation {
            offset: site.offset,
            kind: RelocationKind::ImageOffset32,
            anchor,
            addend: addend.into(),
        };
        self.add_relocation(site.section, relocation)
    }
}

/// One of the two sections: its kind, and the function that it is kept with, if we store the code.
#[derive(Clone, Copy)]
struct Place(SectionKind, Option<SymbolId>);

impl Place {
    fn destination(self) -> Destination<'static> {
        let Self(kind, function) = self;
        Destination::shared(kind, kind.standard_name().into()).kept_with(function)
    }
}
