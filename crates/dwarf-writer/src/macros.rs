//! `.debug_macro`, which says what each macro stands for on each line (DWARF 5, section 6.3).
//!
//! gimli does not write this section, so its fields are spelled out here. DWARF 4 gets the GNU
//! extension that the section began as, because lldb does not read the standard `.debug_macinfo`.

use gimli::write::{AttributeValue, Result, StringTable, Unit, Writer};
use gimli::{DebugMacroOffset, DwMacro, Encoding, Format, SectionId};
use ir_core::source::{Directive, Macros};
use object_writer::{Anchor, DebugSection, Section};

use crate::context::Context;
use crate::lines::{FileNumbers, LineTable};
use crate::recorder::Recorder;

/// The flags of a table's header.
const HAS_64_BIT_OFFSETS: u8 = 1;
const HAS_LINE_OFFSET: u8 = 2;
const END_OF_TABLE: u8 = 0;

/// The section while it is being written. It has a table for each unit that has macros.
pub(crate) struct MacroSection {
    output: Recorder,
}

impl MacroSection {
    pub(crate) fn new() -> Self {
        Self {
            output: Recorder::new(),
        }
    }

    /// Adds the table of a unit, and has the unit refer to it. Without `strings`, the text of the
    /// macros is written in place.
    pub(crate) fn add(
        &mut self,
        context: &Context,
        macros: &Macros,
        unit: &mut Unit,
        lines: &mut LineTable,
        strings: Option<&mut StringTable>,
    ) {
        let encoding = unit.encoding();
        let attribute = if encoding.version >= 5 || !context.capabilities.has_gnu_macros {
            gimli::DW_AT_macros
        } else {
            gimli::DW_AT_GNU_macros
        };
        let offset = AttributeValue::DebugMacroRef(DebugMacroOffset(self.output.len()));
        unit.get_mut(unit.root()).set(attribute, offset);

        let included = macros
            .directives
            .iter()
            .filter_map(Directive::included_file);
        let mut table = TableWriter {
            output: &mut self.output,
            encoding,
            files: lines.number_files(macros.file.into_iter().chain(included)),
            strings,
        };
        table.write(macros).expect("recording cannot fail");
    }

    /// The section, unless no unit has macros. `info` is the finished `.debug_info`.
    ///
    /// Only now is it known where the line tables are. A unit's entry refers to its macros and then
    /// to its line table, so the relocations of `info` tell which offset each header needs.
    pub(crate) fn finish(mut self, info: &Section) -> Option<Section> {
        const LINES: Anchor = Anchor::Debug(DebugSection::Line);
        const MACROS: Anchor = Anchor::Debug(DebugSection::Macro);
        let mut section = self.output.take(SectionId::DebugMacro)?;
        let mut references = info.relocations.iter();
        let relocations = section.relocations.iter_mut();
        for header_field in relocations.filter(|it| it.anchor == LINES) {
            references.find(|it| it.anchor == MACROS);
            let line_table = references.find(|it| it.anchor == LINES);
            header_field.addend = line_table.expect("a unit with macros has lines").addend;
        }
        Some(section)
    }

    /// The section of a `.dwo` file, whose only line table is at the start of its own.
    pub(crate) fn finish_split(&mut self) -> Option<Section> {
        self.output.take(SectionId::DebugMacro)
    }
}

/// Writes the table of one unit.
struct TableWriter<'a> {
    output: &'a mut Recorder,
    encoding: Encoding,
    files: FileNumbers,
    /// The table for the text of macros, unless that is written in place. A linker merges its
    /// strings, so a program has the text of a header once, however many units include it.
    strings: Option<&'a mut StringTable>,
}

impl TableWriter<'_> {
    fn write(&mut self, macros: &Macros) -> Result<()> {
        self.header()?;
        // LLVM puts the predefined macros last, where gdb 13 has stopped reading.
        let (predefined, others) = split_off_predefined(&macros.directives);
        for directive in predefined {
            self.directive(directive)?;
        }
        let outermost = macros.file.map_or(self.files.main, |it| self.files.of(it));
        self.start_file(0, outermost)?;
        for directive in others {
            self.directive(directive)?;
        }
        self.directive(&Directive::EndInclude)?;
        self.output.write_u8(END_OF_TABLE)
    }

    fn header(&mut self) -> Result<()> {
        let flags = match self.encoding.format {
            Format::Dwarf32 => HAS_LINE_OFFSET,
            Format::Dwarf64 => HAS_LINE_OFFSET | HAS_64_BIT_OFFSETS,
        };
        self.output.write_u16(self.encoding.version)?;
        self.output.write_u8(flags)?;
        // `MacroSection::finish` corrects this offset.
        let size = self.encoding.format.word_size();
        self.output.write_offset(0, SectionId::DebugLine, size)
    }

    fn directive(&mut self, directive: &Directive) -> Result<()> {
        match *directive {
            Directive::Define {
                line,
                ref name,
                ref body,
            } => {
                let text = [name.as_bytes(), b" ", body].concat();
                self.entry_with_text(DEFINE, line, text)
            }
            Directive::Undefine { line, ref name } => {
                self.entry_with_text(UNDEFINE, line, name.clone().into())
            }
            Directive::Include { line, file } => self.start_file(line, self.files.of(file)),
            Directive::EndInclude => self.output.write_u8(gimli::DW_MACRO_end_file.0),
        }
    }

    fn start_file(&mut self, line: u32, file_number: u64) -> Result<()> {
        self.output.write_u8(gimli::DW_MACRO_start_file.0)?;
        self.output.write_uleb128(line.into())?;
        self.output.write_uleb128(file_number)
    }

    fn entry_with_text(&mut self, opcodes: Opcodes, line: u32, text: Vec<u8>) -> Result<()> {
        let offset_size = self.encoding.format.word_size();
        // With its zero byte, a short text is no longer than an offset, and needs no relocation.
        if text.len() >= offset_size.into()
            && let Some(strings) = &mut self.strings
        {
            let id = strings.add(text);
            let offset = strings.offset(id).0;
            self.output.write_u8(opcodes.in_string_table.0)?;
            self.output.write_uleb128(line.into())?;
            self.output
                .write_offset(offset, SectionId::DebugStr, offset_size)
        } else {
            self.output.write_u8(opcodes.in_place.0)?;
            self.output.write_uleb128(line.into())?;
            self.output.write(&text)?;
            self.output.write_u8(0)
        }
    }
}

/// The opcodes for one kind of entry, by where its text is.
struct Opcodes {
    in_place: DwMacro,
    in_string_table: DwMacro,
}

const DEFINE: Opcodes = Opcodes {
    in_place: gimli::DW_MACRO_define,
    in_string_table: gimli::DW_MACRO_define_strp,
};
const UNDEFINE: Opcodes = Opcodes {
    in_place: gimli::DW_MACRO_undef,
    in_string_table: gimli::DW_MACRO_undef_strp,
};

/// The macros at line 0 of the outermost file, and all other directives.
fn split_off_predefined(directives: &[Directive]) -> (Vec<&Directive>, Vec<&Directive>) {
    let mut depth = 0;
    directives.iter().partition(|directive| match directive {
        Directive::Define { line, .. } | Directive::Undefine { line, .. } => {
            depth == 0 && *line == 0
        }
        Directive::Include { .. } => {
            depth += 1;
            false
        }
        Directive::EndInclude => {
            depth -= 1;
            false
        }
    })
}
