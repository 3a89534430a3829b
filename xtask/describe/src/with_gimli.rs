//! Describes the program directly with `gimli::write`, as a backend without dwarfsmith would.
//!
//! It adds each function to one unit as soon as it knows the function, and checks nothing.

use gimli::write::{
    Address, AttributeValue, CallFrameInstruction, CieId, CommonInformationEntry, DwarfUnit,
    EndianVec, Expression, FileId, FrameDescriptionEntry, FrameTable, LineProgram, LineString,
    Location, LocationList, Range, RangeList, RelocateWriter, Relocation, RelocationTarget,
    Sections, UnitEntryId,
};
use gimli::{DwAt, Encoding, Format, LineEncoding, LittleEndian, Register, SectionId, X86_64};

use crate::program::{
    self, BLOCK, CALL, FRAME_DEPTH, Function, PROLOGUE, Place, RBX_SLOT, Role, Variable,
};
use crate::{Comparable, Field, FieldTarget, Result};

const ENCODING: Encoding = Encoding {
    address_size: 8,
    format: Format::Dwarf32,
    version: 5,
};

pub(crate) struct Output(Vec<(SectionId, Section)>);

#[derive(Clone)]
struct Section {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

pub(crate) fn describe(count: usize) -> Result<Output> {
    let mut describer = Describer::new();
    for number in 0..count {
        describer.add_function(number, &Function::new(number));
    }
    describer.finish()
}

struct Describer {
    dwarf: DwarfUnit,
    frames: FrameTable,
    cie: CieId,
    file: FileId,
    long: UnitEntryId,
    functions: Vec<UnitEntryId>,
    unit_ranges: Vec<Range>,
}

/// The address of an offset in the function with this number.
fn address(function: usize, offset: u32) -> Address {
    Address::Symbol {
        symbol: function,
        addend: offset.into(),
    }
}

impl Describer {
    fn new() -> Self {
        let mut dwarf = DwarfUnit::new(ENCODING);
        let directory = LineString::new(program::DIRECTORY, ENCODING, &mut dwarf.line_strings);
        let name = LineString::new(program::FILE, ENCODING, &mut dwarf.line_strings);
        let mut lines = LineProgram::new(
            ENCODING,
            LineEncoding::default(),
            directory,
            None,
            name.clone(),
            None,
        );
        let file = lines.add_file(name, lines.default_directory(), None);
        dwarf.unit.line_program = lines;
        let root = dwarf.unit.root();
        let long = dwarf.unit.add(root, gimli::DW_TAG_base_type);

        let mut frames = FrameTable::default();
        let mut describer = Self {
            dwarf,
            cie: frames.add_cie(common_entry()),
            frames,
            file,
            long,
            functions: Vec::new(),
            unit_ranges: Vec::new(),
        };
        describer.set_number(root, gimli::DW_AT_language, gimli::DW_LANG_C11.0);
        describer.set_text(root, gimli::DW_AT_name, program::FILE);
        describer.set_text(root, gimli::DW_AT_comp_dir, program::DIRECTORY);
        describer
    }

    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn set_number(&mut self, entry: UnitEntryId, name: DwAt, number: impl Into<u64>) {
        self.set(entry, name, AttributeValue::Udata(number.into()));
    }

    fn set_text(&mut self, entry: UnitEntryId, name: DwAt, text: &str) {
        let text = self.dwarf.strings.add(text);
        self.set(entry, name, AttributeValue::StringRef(text));
    }

    fn set_code(&mut self, entry: UnitEntryId, start: Address, size: u32) {
        self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(start));
        self.set_number(entry, gimli::DW_AT_high_pc, size);
    }

    fn add_declaration(
        &mut self,
        parent: UnitEntryId,
        tag: gimli::DwTag,
        name: &str,
        line: u32,
    ) -> UnitEntryId {
        let entry = self.dwarf.unit.add(parent, tag);
        self.set_text(entry, gimli::DW_AT_name, name);
        let file = AttributeValue::FileIndex(Some(self.file));
        self.set(entry, gimli::DW_AT_decl_file, file);
        self.set_number(entry, gimli::DW_AT_decl_line, line);
        entry
    }

    fn add_function(&mut self, number: usize, function: &Function) {
        let root = self.dwarf.unit.root();
        let entry = self.add_declaration(
            root,
            gimli::DW_TAG_subprogram,
            &function.name,
            function.line,
        );
        self.functions.push(entry);
        self.set(entry, gimli::DW_AT_external, AttributeValue::FlagPresent);
        self.set(entry, gimli::DW_AT_prototyped, AttributeValue::FlagPresent);
        self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(self.long));
        self.set_code(entry, address(number, 0), function.size);
        let mut base = Expression::new();
        base.op_reg(X86_64::RBP);
        self.set(
            entry,
            gimli::DW_AT_frame_base,
            AttributeValue::Exprloc(base),
        );
        self.set(
            entry,
            gimli::DW_AT_call_all_calls,
            AttributeValue::FlagPresent,
        );

        for variable in function.variables() {
            let mut parent = entry;
            if variable.role == Role::InBlock {
                parent = self.dwarf.unit.add(entry, gimli::DW_TAG_lexical_block);
                self.set_code(
                    parent,
                    address(number, BLOCK.start),
                    BLOCK.end - BLOCK.start,
                );
            }
            self.add_variable(number, parent, variable, function.line);
        }

        let site = self.dwarf.unit.add(entry, gimli::DW_TAG_call_site);
        let callee = AttributeValue::UnitRef(self.functions[function.callee]);
        self.set(site, gimli::DW_AT_call_origin, callee);
        let return_address = AttributeValue::Address(address(number, CALL.end));
        self.set(site, gimli::DW_AT_call_return_pc, return_address);

        self.add_lines(number, function);
        self.frames.add_fde(self.cie, frame_entry(number, function));
        self.unit_ranges.push(Range::StartLength {
            begin: address(number, 0),
            length: function.size.into(),
        });
    }

    fn add_variable(
        &mut self,
        function: usize,
        parent: UnitEntryId,
        variable: Variable,
        line: u32,
    ) {
        let tag = match variable.role {
            Role::Parameter => gimli::DW_TAG_formal_parameter,
            Role::Local | Role::InBlock => gimli::DW_TAG_variable,
        };
        let entry = self.add_declaration(parent, tag, variable.name, line);
        self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(self.long));
        let mut list = Vec::with_capacity(variable.ranges.len() + 1);
        list.push(Location::BaseAddress {
            address: address(function, 0),
        });
        for (code, place) in variable.ranges {
            let mut data = Expression::new();
            match place {
                Place::Register(number) => data.op_reg(Register(number)),
                Place::Frame(offset) => data.op_fbreg(offset + i64::from(FRAME_DEPTH)),
            }
            list.push(Location::OffsetPair {
                begin: code.start.into(),
                end: code.end.into(),
                data,
            });
        }
        let list = self.dwarf.unit.locations.add(LocationList(list));
        self.set(
            entry,
            gimli::DW_AT_location,
            AttributeValue::LocationListRef(list),
        );
    }

    fn add_lines(&mut self, number: usize, function: &Function) {
        let program = &mut self.dwarf.unit.line_program;
        program.begin_sequence(Some(address(number, 0)));
        program.row().file = self.file;
        program.row().line = function.line.into();
        program.generate_row();
        for (index, line) in function.lines().enumerate() {
            let row = program.row();
            row.address_offset = line.offset.into();
            row.line = line.number.into();
            row.column = line.column.into();
            row.prologue_end = index == 0;
            program.generate_row();
        }
        program.end_sequence(function.size.into());
    }

    fn finish(mut self) -> Result<Output> {
        self.set_text(self.long, gimli::DW_AT_name, program::TYPE_NAME);
        self.set_number(self.long, gimli::DW_AT_encoding, gimli::DW_ATE_signed.0);
        self.set_number(self.long, gimli::DW_AT_byte_size, program::TYPE_SIZE);
        let root = self.dwarf.unit.root();
        let ranges = RangeList(std::mem::take(&mut self.unit_ranges));
        let ranges = self.dwarf.unit.ranges.add(ranges);
        self.set(
            root,
            gimli::DW_AT_low_pc,
            AttributeValue::Address(Address::Constant(0)),
        );
        self.set(
            root,
            gimli::DW_AT_ranges,
            AttributeValue::RangeListRef(ranges),
        );

        let mut sections = Sections::new(Section::new());
        self.dwarf.write(&mut sections)?;
        self.frames.write_eh_frame(&mut sections.eh_frame)?;
        let mut output = Vec::new();
        sections.for_each_mut(|id, section| {
            if !section.bytes.slice().is_empty() {
                output.push((id, std::mem::replace(section, Section::new())));
            }
            gimli::write::Result::Ok(())
        })?;
        Ok(Output(output))
    }
}

fn common_entry() -> CommonInformationEntry {
    let encoding = Encoding {
        version: 1,
        ..ENCODING
    };
    let mut cie = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
    cie.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    cie.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
    cie.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
    cie
}

fn frame_entry(number: usize, function: &Function) -> FrameDescriptionEntry {
    use CallFrameInstruction::{CfaOffset, CfaRegister, Offset, RememberState, RestoreState};
    let mut fde = FrameDescriptionEntry::new(address(number, 0), function.size);
    fde.add_instruction(PROLOGUE[0], RememberState);
    fde.add_instruction(PROLOGUE[0], CfaOffset(FRAME_DEPTH));
    fde.add_instruction(PROLOGUE[0], Offset(X86_64::RBP, -FRAME_DEPTH));
    fde.add_instruction(PROLOGUE[1], CfaRegister(X86_64::RBP));
    fde.add_instruction(PROLOGUE[2], Offset(X86_64::RBX, RBX_SLOT));
    fde.add_instruction(function.exit(), RestoreState);
    fde
}

impl Section {
    fn new() -> Self {
        Self {
            bytes: EndianVec::new(LittleEndian),
            relocations: Vec::new(),
        }
    }
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

impl Output {
    pub(crate) fn size(&self) -> usize {
        self.0
            .iter()
            .map(|(_, section)| section.bytes.slice().len())
            .sum()
    }

    pub(crate) fn comparable(&self) -> Vec<Comparable> {
        let mut sections = Vec::new();
        for (id, section) in &self.0 {
            let mut fields: Vec<_> = section.relocations.iter().map(field).collect();
            fields.sort_by_key(|field| field.offset);
            sections.push(Comparable {
                name: id.name().into(),
                bytes: section.bytes.slice().into(),
                fields,
            });
        }
        sections
    }
}

fn field(relocation: &Relocation) -> Field {
    Field {
        offset: relocation.offset as u64,
        size: relocation.size,
        target: match relocation.target {
            RelocationTarget::Symbol(number) => FieldTarget::Function(number),
            RelocationTarget::Section(id) => FieldTarget::Section(id.name().into()),
        },
        addend: relocation.addend,
    }
}
