//! What a debugger would learn from a linked program, read with gimli into plain tables.

mod dies;
mod evaluate;
mod rewrite;
mod unwind;

use std::ops::Range;

pub(crate) use evaluate::{FrameView, ImplicitPointer};
use gimli::{Dwarf, Encoding, EndianSlice, LittleEndian, Unit, UnitOffset, UnitRef, ValueType};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;

use crate::program::SOURCE_FILE;

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Failure = Box<dyn std::error::Error>;
/// The base types that expressions can name, by the offsets of their DIEs.
type BaseTypes = FxHashMap<UnitOffset, ValueType>;

/// The bytes of a DWARF expression, after [`rewrite`].
pub(crate) type Expression = Vec<u8>;

/// The symbols and debug information of a linked program.
pub(crate) struct Image {
    pub(crate) symbols: FxHashMap<String, u64>,
    /// The name of the function that starts at each address, also in the runtime library.
    pub(crate) function_names: FxHashMap<u64, String>,
    pub(crate) functions: Vec<Subprogram>,
    pub(crate) globals: Vec<Variable>,
    pub(crate) pointees: Vec<Pointee>,
    /// The rows of the line table, sorted by address.
    pub(crate) lines: Vec<LineRow>,
    unwind: unwind::Table,
    encoding: Encoding,
    base_types: BaseTypes,
}

pub(crate) struct LineRow {
    pub(crate) address: u64,
    pub(crate) line: u32,
    /// The line is in the program's own file, and a breakpoint on it stops here.
    pub(crate) is_statement: bool,
}

/// A function that has code, with the variables and calls of all its scopes.
pub(crate) struct Subprogram {
    pub(crate) name: String,
    pub(crate) code: Range<u64>,
    pub(crate) frame_base: Option<Expression>,
    /// The function promises a call site for every call.
    pub(crate) describes_all_calls: bool,
    pub(crate) variables: Vec<Variable>,
    pub(crate) calls: Vec<CallSite>,
    /// Each comes before those that were inlined into it.
    pub(crate) inlined_calls: Vec<InlinedCall>,
}

/// The DIE of a call that was inlined.
pub(crate) struct InlinedCall {
    pub(crate) callee: String,
    pub(crate) line: Option<u32>,
    pub(crate) code: Vec<Range<u64>>,
    /// The index of the inlined call that this one is in.
    pub(crate) parent: Option<usize>,
}

/// The DIE of a variable or parameter.
pub(crate) struct Variable {
    pub(crate) name: String,
    /// The size in bytes that its type states, if that states one itself.
    pub(crate) size: Option<u64>,
    /// The line of the innermost inlined call that the variable belongs to.
    pub(crate) call_line: Option<u32>,
    /// The index of that call in its function.
    pub(crate) inlined_call: Option<usize>,
    /// The code of the scope that the DIE is in.
    scope: Vec<Range<u64>>,
    pub(crate) locations: Vec<LocationEntry>,
    /// The value that the variable has wherever it has no location.
    constant: Option<u128>,
}

impl Variable {
    pub(crate) fn is_in_scope(&self, pc: u64) -> bool {
        self.scope.iter().any(|code| code.contains(&pc))
    }
}

/// The DIE that an implicit pointer leads to.
pub(crate) struct Pointee {
    offset: gimli::DebugInfoOffset,
    pub(crate) contents: Variable,
}

/// One entry of a location list.
pub(crate) struct LocationEntry {
    pub(crate) code: Range<u64>,
    pub(crate) expression: Expression,
}

pub(crate) struct CallSite {
    pub(crate) call_address: Option<u64>,
    pub(crate) return_address: Option<u64>,
    pub(crate) is_tail: bool,
    /// The name of the callee of a direct call.
    pub(crate) origin: Option<String>,
    /// The callee's address, which can be computed while the callee runs.
    pub(crate) target: Option<Expression>,
    /// The callee's address, which can be computed only until the call is made.
    pub(crate) clobbered_target: Option<Expression>,
    pub(crate) parameters: Vec<CallParameter>,
}

/// What a call site says that an argument register held.
pub(crate) struct CallParameter {
    pub(crate) register: u16,
    pub(crate) value: Expression,
}

impl Image {
    /// Reads an ELF executable or a Wasm module.
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, Failure> {
        Self::read_unit(bytes, Some(SOURCE_FILE))
    }

    /// Reads the unit with this name, or else the first.
    pub(crate) fn read_unit(bytes: &[u8], name: Option<&str>) -> Result<Self, Failure> {
        let file = object::File::parse(bytes)?;
        let mut symbols = FxHashMap::default();
        let mut function_names = FxHashMap::default();
        for symbol in file.symbols() {
            let name = symbol.name()?;
            symbols.insert(name.to_owned(), symbol.address());
            if symbol.kind() == SymbolKind::Text {
                function_names.insert(symbol.address(), name.to_owned());
            }
        }
        // Wasm has no `.eh_frame`, and gets an empty table.
        let eh_frame = file.section_by_name(".eh_frame");
        let eh_frame_address = eh_frame.map_or(0, |section| section.address());
        let unwind = unwind::Table::read(section(&file, ".eh_frame")?, eh_frame_address)?;

        let dwarf = Dwarf::load(|id| section(&file, id.name()))?;
        let unit = find_unit(&dwarf, name)?;
        let base_types = dies::read_base_types(unit.unit_ref(&dwarf))?;
        let dies::Declarations {
            functions,
            globals,
            pointees,
        } = dies::read_declarations(unit.unit_ref(&dwarf), &base_types)?;
        Ok(Self {
            symbols,
            function_names,
            functions,
            globals,
            pointees,
            lines: read_lines(unit.unit_ref(&dwarf))?,
            unwind,
            encoding: unit.encoding(),
            base_types,
        })
    }

    /// The line that the line table gives an address.
    pub(crate) fn line(&self, pc: u64) -> Option<u32> {
        let rows_so_far = self.lines.partition_point(|row| row.address <= pc);
        let row = self.lines[..rows_so_far].last()?;
        Some(row.line)
    }
}

/// The bytes of a section, which are none if it is missing.
fn section<'a>(file: &object::File<'a>, name: &str) -> Result<Reader<'a>, object::Error> {
    let bytes = match file.section_by_name(name) {
        Some(section) => section.data()?,
        None => &[],
    };
    Ok(Reader::new(bytes, LittleEndian))
}

/// Finds the program's unit, among any that the runtime library brings.
fn find_unit<'a>(
    dwarf: &Dwarf<Reader<'a>>,
    wanted: Option<&str>,
) -> Result<Unit<Reader<'a>>, Failure> {
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let name = unit.name.map(|name| name.slice());
        if wanted.is_none_or(|wanted| name == Some(wanted.as_bytes())) {
            return Ok(unit);
        }
    }
    Err("no unit describes the program".into())
}

fn read_lines(unit: UnitRef<Reader>) -> Result<Vec<LineRow>, Failure> {
    let program = unit.line_program.clone().ok_or("there is no line table")?;
    let mut rows = program.rows();
    let mut lines = Vec::new();
    while let Some((header, row)) = rows.next_row()? {
        if !row.end_sequence() {
            let file = row.file(header).ok_or("a row names no file")?;
            let name = unit.attr_string(file.path_name())?;
            let is_in_source = name.slice() == SOURCE_FILE.as_bytes();
            lines.push(LineRow {
                address: row.address(),
                line: row.line().map_or(0, |line| line.get() as u32),
                is_statement: is_in_source && row.is_stmt(),
            });
        }
    }
    lines.sort_by_key(|row| row.address);
    Ok(lines)
}
