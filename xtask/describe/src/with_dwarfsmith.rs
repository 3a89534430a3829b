//! Describes the program with a `RangeBuilder` for each function.

use dwarfsmith::{
    Encoding, File, Linkage, Location, Module, Options, RangeBuilder, Register, RelocationTarget,
    Section, SourceType, Symbol, Target,
};

use crate::program::{self, BLOCK, CALL, FRAME_DEPTH, Function, PROLOGUE, Place, RBX_SLOT, Role};
use crate::{Comparable, Field, FieldTarget, Result};

/// The program uses only the registers with DWARF numbers below this.
const REGISTER_COUNT: u16 = 8;
/// Enough `nop`s to stand for any function's code.
const CODE: [u8; 256] = [0x90; 256];

pub(crate) struct Output {
    sections: Vec<Section>,
    functions: Vec<Symbol>,
}

pub(crate) fn describe(count: usize) -> Result<Output> {
    let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
    let mut registers = Vec::new();
    for number in 0..REGISTER_COUNT {
        registers.push(target.dwarf_register(number)?);
    }
    let mut module = Module::new(target);
    let mut describer = Describer {
        file: module.file(program::FILE, program::DIRECTORY),
        long: module.base_type(
            program::TYPE_NAME,
            Encoding::Signed,
            program::TYPE_SIZE.into(),
        ),
        module,
        registers,
        functions: Vec::new(),
    };
    for number in 0..count {
        describer.add_function(&Function::new(number))?;
    }
    Ok(Output {
        sections: describer.module.write_sections(&Options::default())?,
        functions: describer.functions,
    })
}

struct Describer {
    module: Module,
    file: File,
    long: SourceType,
    registers: Vec<Register>,
    functions: Vec<Symbol>,
}

impl Describer {
    fn add_function(&mut self, function: &Function) -> Result {
        let module = &mut self.module;
        let register = |number: u16| self.registers[usize::from(number)];
        let symbol = module.declare_function(&function.name, Linkage::External);
        self.functions.push(symbol);
        let scope =
            module.function_scope(&function.name, self.file, function.line, Some(self.long));
        let block = module.block_scope(scope);
        let mut ranges = RangeBuilder::new(symbol, Some(scope), &CODE[..function.size as usize]);

        for line in function.lines() {
            let scope = if BLOCK.contains(&line.offset) {
                block
            } else {
                scope
            };
            ranges.line(line.offset, scope.at(line.number, line.column));
        }
        for variable in function.variables() {
            let name = variable.name;
            let declared = match variable.role {
                Role::Parameter => module.parameter(scope, name, self.long, function.line),
                Role::Local => module.variable(scope, name, self.long, function.line),
                Role::InBlock => module.variable(block, name, self.long, function.line),
            };
            for (code, place) in variable.ranges {
                let location = match place {
                    Place::Register(number) => Location::Register(register(number)),
                    Place::Frame(offset) => Location::Frame(offset),
                };
                ranges.variable(declared, code, location);
            }
        }
        ranges.call(CALL, Some(self.functions[function.callee]));

        let rsp = register(program::RSP);
        let rbp = register(program::RBP);
        let saved = [(rbp, -FRAME_DEPTH), (register(program::RBX), RBX_SLOT)];
        ranges.unwind(PROLOGUE[0], rsp, FRAME_DEPTH, &saved[..1]);
        ranges.unwind(PROLOGUE[1], rbp, FRAME_DEPTH, &saved[..1]);
        ranges.unwind(PROLOGUE[2], rbp, FRAME_DEPTH, &saved);
        ranges.unwind(function.exit(), rsp, 8, &[]);
        Ok(module.define(ranges)?)
    }
}

impl Output {
    pub(crate) fn size(&self) -> usize {
        self.sections
            .iter()
            .map(|section| section.bytes.len())
            .sum()
    }

    pub(crate) fn comparable(&self) -> Vec<Comparable> {
        let field = |relocation: &dwarfsmith::Relocation| Field {
            offset: relocation.offset,
            size: relocation.size,
            target: self.field_target(&relocation.target),
            addend: relocation.addend,
        };
        let section = |section: &Section| Comparable {
            name: section.name.clone(),
            bytes: section.bytes.clone(),
            fields: section.relocations.iter().map(field).collect(),
        };
        self.sections.iter().map(section).collect()
    }

    fn field_target(&self, target: &RelocationTarget) -> FieldTarget {
        match *target {
            RelocationTarget::Symbol(symbol) => {
                let number = self.functions.iter().position(|&other| other == symbol);
                FieldTarget::Function(number.expect("the module has only functions"))
            }
            RelocationTarget::Section(index) => {
                FieldTarget::Section(self.sections[index].name.clone())
            }
        }
    }
}
