//! Targets, their registers and their calling conventions.

use ir_core::target::{
    Abi, Container, Convention, ConventionId, Elf, Features, FrameBaseKind, Reg, RegSet, Register,
    Target,
};
use ir_core::{Error, Module, PrimaryMap};

use crate::lexer::{Kind, quote, spell};
use crate::parser::{Names, Parsed, Parser, Tokens, numbered};
use crate::printer::{Printer, commas, defaulted, flag, optional};

/// Reads the `target` item, without which no module can be made.
pub(super) fn parse_target(mut input: Tokens) -> Parsed<Parser> {
    input.expect("target")?;
    let offset = input.offset();
    let name = input.string()?;
    let frame_base = match input.eat("frame_base") {
        true => Some(
            input
                .expect("=")
                .and_then(|()| input.require("`register` or `cfa`", chosen_frame_base))?,
        ),
        false => None,
    };
    let cpu = input
        .eat("cpu")
        .then(|| input.assigned_string())
        .transpose()?;
    let mut registers = Names::default();
    let mut target = if input.peek() == "{" {
        parse_description(&mut input, name, &mut registers)?
    } else {
        Target::from_triple(&name).map_err(|error| Error::at(offset, error.message))?
    };
    target.frame_base = frame_base.unwrap_or(target.frame_base);
    cpu.map_or(Ok(()), |cpu| target.set_cpu(&cpu))
        .map_err(|error| Error::at(offset, error.message))?;
    registers.extend(
        target
            .registers
            .iter()
            .map(|(id, register)| (register.name.clone().into(), id)),
    );
    let (symbols, entities, sites, positions, body) = Default::default();
    Ok(Parser {
        input,
        module: Module::new(target),
        registers,
        symbols,
        entities,
        sites,
        positions,
        body,
    })
}

/// The kinds of frame base that a file may ask for. Wasm's is implied by its target.
fn chosen_frame_base(word: &str) -> Option<FrameBaseKind> {
    FrameBaseKind::from_name(word).filter(|&kind| kind != FrameBaseKind::Wasm)
}

fn parse_description<'a>(
    input: &mut Tokens<'a>,
    name: String,
    names: &mut Names<'a, Reg>,
) -> Parsed<Target> {
    let begin_line =
        |input: &mut Tokens, word| input.take(Kind::Newline).and_then(|_| input.expect(word));
    input.expect("{")?;
    begin_line(input, "address")?;
    let address_bits = input.field("bits")?;
    begin_line(input, "elf")?;
    let elf = Elf {
        machine: input.field("machine")?,
        flags: input.field("flags")?,
        address: input.field("address")?,
        absolute32: input.field("absolute32")?,
        relative32: input.field("relative32")?,
        has_addends: input.eat("addends"),
        other_relocations: &[],
    };
    input.take(Kind::Newline)?;
    let mut registers = PrimaryMap::new();
    while input.eat("register") {
        registers.push(parse_register(input, address_bits, names)?);
        input.take(Kind::Newline)?;
    }
    input.expect("stack")?;
    let pointer = |input: &mut Tokens| {
        input
            .expect("=")
            .and_then(|()| input.look_up(Kind::Storage, names))
    };
    let stack_pointer = input.expect("pointer").and_then(|()| pointer(input))?;
    let frame_pointer = input
        .eat("frame_pointer")
        .then(|| pointer(input))
        .transpose()?;
    let stack_align = input.field("align")?;
    begin_line(input, "call")?;
    let (call_pushes, return_address) = (input.field("pushes")?, input.field("return_address")?);
    begin_line(input, "}")?;
    Ok(Target {
        name,
        isa: None,
        address_bits,
        container: Container::Elf(elf),
        features: Features::HOSTED,
        abi: Abi::UNKNOWN,
        registers,
        stack_pointer,
        frame_pointer,
        frame_base: FrameBaseKind::Register,
        return_address,
        call_pushes,
        stack_align,
        conventions: PrimaryMap::new(),
    })
}

fn parse_register<'a>(
    input: &mut Tokens<'a>,
    address_bits: u16,
    names: &mut Names<'a, Reg>,
) -> Parsed<Register> {
    let name = input.name(Kind::Storage)?;
    if names.len() == RegSet::CAPACITY {
        return Err(input.reject(&format!(
            "is over the limit of {} registers",
            RegSet::CAPACITY
        )));
    } else if numbered(&name, "slot").is_some()
        || names
            .insert(name.clone(), Reg::number(names.len() as u32))
            .is_some()
    {
        return Err(input.reject("already names a register or slot"));
    }
    let dwarf = input.field("dwarf")?;
    let bits = if input.eat("bits") {
        input.assigned()?
    } else {
        address_bits
    };
    Ok(Register {
        name: name.into(),
        dwarf,
        bits,
    })
}

impl Printer<'_> {
    pub(super) fn target(&mut self) {
        let target = &self.module.target;
        let built_in = target
            .isa
            .and_then(|_| Target::from_triple(&target.name).ok());
        let usual_base = built_in
            .as_ref()
            .map_or(FrameBaseKind::Register, |built_in| built_in.frame_base);
        let frame_base = defaulted("frame_base", target.frame_base, usual_base);
        let cpu = optional(
            "cpu",
            if let Container::Ptx(ptx) = &target.container {
                Some(quote(&ptx.cpu))
            } else {
                None
            },
        );
        self.line(format!(
            "target {}{frame_base}{cpu}{}",
            quote(&target.name),
            flag('{', built_in.is_none())
        ));
        if built_in.is_none() {
            self.description(target);
        }
        for (id, convention) in &target.conventions {
            if built_in
                .as_ref()
                .and_then(|built_in| built_in.conventions.get(id))
                != Some(convention)
            {
                self.convention_definition(convention);
            }
        }
    }

    fn description(&mut self, target: &Target) {
        let Container::Elf(Elf {
            machine,
            flags,
            has_addends,
            address,
            absolute32,
            relative32,
            ..
        }) = target.container
        else {
            unreachable!("only a target for ELF can be described")
        };
        self.indented(format!("address bits={}", target.address_bits));
        let relocations =
            format!("address={address} absolute32={absolute32} relative32={relative32}");
        self.indented(format!(
            "elf machine={machine} flags={flags:#x} {relocations}{}",
            flag("addends", has_addends)
        ));
        for (id, Register { dwarf, bits, .. }) in &target.registers {
            let bits = defaulted("bits", *bits, target.address_bits);
            self.indented(format!(
                "register {} dwarf={dwarf}{bits}",
                self.register(id)
            ));
        }
        let stack_pointer = self.register(target.stack_pointer);
        let frame_pointer = optional(
            "frame_pointer",
            target.frame_pointer.map(|id| self.register(id)),
        );
        self.indented(format!(
            "stack pointer={stack_pointer}{frame_pointer} align={}",
            target.stack_align
        ));
        self.indented(format!(
            "call pushes={} return_address={}",
            target.call_pushes, target.return_address
        ));
        self.line("}");
    }
}

impl Parser<'_> {
    /// One that has the name of an earlier one takes its place.
    pub(super) fn convention_definition(&mut self) -> Parsed {
        let mut convention = Convention {
            name: self.convention_name()?,
            ..Convention::default()
        };
        let mut preserved = Vec::new();
        self.braces(|parser| {
            let list = match parser.input.take(Kind::Word)? {
                "integer_arguments" => &mut convention.integer_arguments,
                "float_arguments" => &mut convention.float_arguments,
                "integer_results" => &mut convention.integer_results,
                "float_results" => &mut convention.float_results,
                "struct_return" => {
                    return parser
                        .register()
                        .map(|register| convention.struct_return = Some(register));
                }
                "strict_groups" => {
                    convention.has_strict_groups = true;
                    return Ok(());
                }
                "preserved" => &mut preserved,
                "spilled_on_entry" => &mut convention.spilled_on_entry,
                _ => return Err(parser.input.unknown_attribute("a convention")),
            };
            parser
                .rest(Self::register)
                .map(|registers| list.extend(registers))
        })?;
        convention.preserved = preserved.into_iter().collect();
        let conventions = &mut self.module.target.conventions;
        match conventions
            .values_mut()
            .find(|earlier| earlier.name == convention.name)
        {
            Some(earlier) => *earlier = convention,
            None => _ = conventions.push(convention),
        }
        Ok(())
    }

    fn convention_name(&mut self) -> Parsed<String> {
        if self.input.kind() == Kind::String {
            self.input.string()
        } else {
            self.input.take(Kind::Word).map(Into::into)
        }
    }

    /// What follows the attribute name `convention`.
    pub(super) fn convention(&mut self) -> Parsed<ConventionId> {
        let name = self
            .input
            .expect("=")
            .and_then(|()| self.convention_name())?;
        let found = self
            .module
            .target
            .conventions
            .iter()
            .find(|(_, convention)| convention.name == name);
        found
            .map(|(id, _)| id)
            .ok_or_else(|| self.input.reject("is not a convention of the target"))
    }

    pub(super) fn register(&mut self) -> Parsed<Reg> {
        let name = self.input.name(Kind::Storage)?;
        self.registers
            .get(&name)
            .copied()
            .ok_or_else(|| self.input.reject("is not a register of the target"))
    }
}

impl Printer<'_> {
    fn convention_definition(&mut self, convention: &Convention) {
        self.line(format!("convention {} {{", convention_name(convention)));
        let lists = [
            ("integer_arguments", &convention.integer_arguments),
            ("float_arguments", &convention.float_arguments),
            ("integer_results", &convention.integer_results),
            ("float_results", &convention.float_results),
            (
                "struct_return",
                &convention.struct_return.into_iter().collect(),
            ),
            ("preserved", &convention.preserved.iter().collect()),
            ("spilled_on_entry", &convention.spilled_on_entry),
        ];
        for (name, registers) in lists
            .into_iter()
            .filter(|(_, registers)| !registers.is_empty())
        {
            self.indented(format!(
                "{name} {}",
                commas(registers.iter().map(|&id| self.register(id)))
            ));
        }
        if convention.has_strict_groups {
            self.indented("strict_groups");
        }
        self.line("}");
    }

    /// The attribute that names a convention, unless it is the default.
    pub(super) fn convention(&self, id: ConventionId) -> String {
        let name = (id != ConventionId::DEFAULT)
            .then(|| convention_name(&self.module.target.conventions[id]));
        optional("convention", name)
    }

    pub(super) fn register(&self, id: Reg) -> String {
        spell('$', &self.module.target.registers[id].name)
    }
}

fn convention_name(Convention { name, .. }: &Convention) -> String {
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word { name.clone() } else { quote(name) }
}
