//! What a debugger would learn from a linked program, read with gimli into plain tables.

mod amend;
mod entries;
mod evaluate;
mod unwind;

use std::ops::Range;

pub(crate) use evaluate::View;
use gimli::{Encoding, EndianSlice, LittleEndian, UnitOffset, ValueType};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Failure = Box<dyn std::error::Error>;

/// The bytes of a DWARF expression, after [`amend`].
pub(crate) type Expression = Vec<u8>;

pub(crate) struct Image {
    pub(crate) symbols: FxHashMap<String, u64>,
    /// The name of the function that starts at each address.
    pub(crate) entries: FxHashMap<u64, String>,
    pub(crate) functions: Vec<Subprogram>,
    /// The address and line of each row, in order.
    lines: Vec<(u64, u32)>,
    unwind: unwind::Table,
    encoding: Encoding,
    base_types: FxHashMap<UnitOffset, ValueType>,
}

#[derive(Default)]
pub(crate) struct Subprogram {
    pub(crate) name: String,
    pub(crate) code: Range<u64>,
    pub(crate) frame_base: Option<Expression>,
    pub(crate) describes_all_calls: bool,
    pub(crate) variables: Vec<Variable>,
    pub(crate) calls: Vec<CallSite>,
}

pub(crate) struct Variable {
    pub(crate) name: String,
    /// The line of the innermost inlined call that it belongs to.
    pub(crate) call_line: Option<u32>,
    pub(crate) scope: Vec<Range<u64>>,
    pub(crate) locations: Vec<(Range<u64>, Expression)>,
    /// Extended by its sign if its form has one.
    constant: Option<u128>,
}

#[derive(Default)]
pub(crate) struct CallSite {
    pub(crate) call_address: Option<u64>,
    pub(crate) return_address: Option<u64>,
    pub(crate) is_tail: bool,
    pub(crate) origin: Option<String>,
    pub(crate) target: Option<Expression>,
    /// A target that holds only until the call is made.
    pub(crate) clobbered_target: Option<Expression>,
    pub(crate) values: Vec<(u16, Expression)>,
}

impl Image {
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, Failure> {
        let file = object::File::parse(bytes)?;
        let (mut symbols, mut entries) = (FxHashMap::default(), FxHashMap::default());
        for symbol in file.symbols() {
            symbols.insert(symbol.name()?.to_owned(), symbol.address());
            if symbol.kind() == SymbolKind::Text {
                entries.insert(symbol.address(), symbol.name()?.to_owned());
            }
        }
        let section = |name| {
            let data = file
                .section_by_name(name)
                .map_or(Ok(&[][..]), |section| section.data());
            data.map(|data| Reader::new(data, LittleEndian))
        };
        // Wasm has none.
        let address = file
            .section_by_name(".eh_frame")
            .map_or(0, |section| section.address());
        let unwind = unwind::Table::read(section(".eh_frame")?, address)?;
        let dwarf = gimli::Dwarf::load(|id| section(id.name()))?;
        let mut units = dwarf.units();
        // The compiler's runtime library may bring units of its own.
        let unit = loop {
            let unit = dwarf.unit(units.next()?.ok_or("no unit describes the program")?)?;
            if unit.name.is_some_and(|name| name.slice() == b"random.c") {
                break unit;
            }
        };
        let (functions, base_types) = entries::read(unit.unit_ref(&dwarf))?;
        let (mut rows, mut lines) = (
            unit.line_program
                .clone()
                .ok_or("there is no line table")?
                .rows(),
            Vec::new(),
        );
        while let Some((_, row)) = rows.next_row()? {
            lines.extend((!row.end_sequence()).then(|| {
                (
                    row.address(),
                    row.line().map_or(0, |line| line.get() as u32),
                )
            }));
        }
        lines.sort_by_key(|&(address, _)| address);
        Ok(Self {
            symbols,
            entries,
            functions,
            lines,
            unwind,
            encoding: unit.encoding(),
            base_types,
        })
    }

    pub(crate) fn line(&self, pc: u64) -> Option<u32> {
        self.lines[..self.lines.partition_point(|&(address, _)| address <= pc)]
            .last()
            .map(|&(_, line)| line)
    }
}
