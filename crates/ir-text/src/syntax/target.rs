//! The `target` item: the triple of a built-in target, or the description of a client's own.

use ir_core::target::{
    Abi, Container, Elf, Features, FrameBaseKind, GuardBase, Reg, RegSet, Register, StackGuard,
    Target,
};
use ir_core::{Error, PrimaryMap};

use crate::lexer::{TokenKind, numbered, quote};
use crate::printer::{Printer, defaulted, flag, optional};
use crate::tokens::{Names, Parsed, Tokens};

/// Reads the `target` item. It comes first, because no module can be made without a target.
pub(super) fn parse_target(input: &mut Tokens) -> Parsed<Target> {
    input.expect("target")?;
    let name_offset = input.offset();
    let at_name = |error: Error| Error::at(name_offset, &error.message);
    let name = input.string()?;
    let mut frame_base = None;
    if input.eat("frame_base") {
        input.expect("=")?;
        frame_base = Some(input.require("`register` or `cfa`", selectable_frame_base)?);
    }
    let mut cpu = None;
    if input.eat("cpu") {
        cpu = Some(input.assigned_string()?);
    }
    let is_strictly_aligned = input.eat("strict_align");
    let avoids_jump_tables = input.eat("no_jump_tables");
    let avoids_plt = input.eat("no_plt");
    let guard = parse_stack_guard(input)?;

    let mut target = if input.peek() == "{" {
        parse_description(input, name)?
    } else {
        Target::from_triple(&name).map_err(at_name)?
    };
    // Version 1 calls every frame base but the CFA `register`, even Wasm's local.
    match (frame_base, target.frame_base) {
        (None, _) | (Some(FrameBaseKind::Register), FrameBaseKind::Wasm) => {}
        (Some(stated), _) => target.frame_base = stated,
    }
    if let Some(cpu) = cpu {
        target.set_cpu(&cpu).map_err(at_name)?;
    }
    target.features.needs_aligned_access |= is_strictly_aligned;
    target.features.avoids_jump_tables = avoids_jump_tables;
    target.features.avoids_plt = avoids_plt;
    if let Some(guard) = guard {
        if !guard.exists_on(target.isa) {
            let message = format!(
                "this target cannot have its stack guard at `{}`",
                guard.base
            );
            return Err(Error::at(name_offset, message));
        }
        target.abi.stack_guard = guard;
    }
    Ok(target)
}

fn parse_stack_guard(input: &mut Tokens) -> Parsed<Option<StackGuard>> {
    if !input.eat("stack_guard") {
        return Ok(None);
    }
    input.expect("=")?;
    let base = input.require("a place, such as `global`", GuardBase::from_name)?;
    let offset = input.field("offset")?;
    Ok(Some(StackGuard { base, offset }))
}

/// The kinds of frame base that a file may ask for. Wasm's is implied by its target.
fn selectable_frame_base(word: &str) -> Option<FrameBaseKind> {
    FrameBaseKind::from_name(word).filter(|&kind| kind != FrameBaseKind::Wasm)
}

/// Reads the braces that describe a client's own target. Their lines come in a fixed order.
fn parse_description(input: &mut Tokens, name: String) -> Parsed<Target> {
    input.expect("{")?;
    input.expect_newline()?;

    input.expect("address")?;
    let address_bits = input.field("bits")?;
    input.expect_newline()?;

    let elf = parse_elf(input)?;
    input.expect_newline()?;

    let mut registers = PrimaryMap::new();
    let mut register_names = Names::default();
    while input.eat("register") {
        let register = parse_register(input, address_bits, &mut register_names)?;
        registers.push(register);
        input.expect_newline()?;
    }

    input.expect("stack")?;
    input.expect("pointer")?;
    let stack_pointer = assigned_register(input, &register_names)?;
    let mut frame_pointer = None;
    if input.eat("frame_pointer") {
        frame_pointer = Some(assigned_register(input, &register_names)?);
    }
    let stack_align = input.field("align")?;
    input.expect_newline()?;

    input.expect("call")?;
    let call_pushes = input.field("pushes")?;
    let return_address = input.field("return_address")?;
    input.expect_newline()?;

    input.expect("}")?;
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

fn parse_elf(input: &mut Tokens) -> Parsed<Elf> {
    input.expect("elf")?;
    Ok(Elf {
        machine: input.field("machine")?,
        flags: input.field("flags")?,
        address: input.field("address")?,
        absolute32: input.field("absolute32")?,
        relative32: input.field("relative32")?,
        has_addends: input.eat("addends"),
        other_relocations: &[],
    })
}

/// Reads what follows the word `register`, and adds the register to `names`.
fn parse_register<'a>(
    input: &mut Tokens<'a>,
    address_bits: u16,
    names: &mut Names<'a, Reg>,
) -> Parsed<Register> {
    let name = input.name(TokenKind::Storage)?;
    if names.len() == RegSet::CAPACITY {
        let complaint = format!("is over the limit of {} registers", RegSet::CAPACITY);
        return Err(input.reject(&complaint));
    }
    if numbered(&name, "slot").is_some() || names.contains_key(&name) {
        return Err(input.reject("already names a register or slot"));
    }
    let id = Reg::number(names.len() as u32);
    names.insert(name.clone(), id);

    let dwarf = input.field("dwarf")?;
    let bits = if input.eat("bits") {
        input.assigned_number()?
    } else {
        address_bits
    };
    Ok(Register {
        name: name.into(),
        dwarf,
        bits,
    })
}

fn assigned_register(input: &mut Tokens, names: &Names<Reg>) -> Parsed<Reg> {
    input.expect("=")?;
    input.look_up(TokenKind::Storage, names)
}

impl Printer<'_> {
    /// Prints the target, and those of its conventions that its triple does not imply.
    pub(super) fn target(&mut self) {
        let target = &self.module.target;
        let built_in = match target.isa {
            Some(_) => Target::from_triple(&target.name).ok(),
            None => None,
        };
        let built_in = built_in.as_ref();
        let default_base = built_in.map_or(FrameBaseKind::Register, |base| base.frame_base);
        let cpu = target.cpu().map(quote);
        let is_always_aligned = built_in.is_some_and(|base| base.features.needs_aligned_access);
        let is_strictly_aligned = target.features.needs_aligned_access && !is_always_aligned;

        let mut line = format!("target {}", quote(&target.name));
        line += &defaulted("frame_base", target.frame_base, default_base);
        line += &optional("cpu", cpu);
        line += &flag("strict_align", is_strictly_aligned);
        line += &flag("no_jump_tables", target.features.avoids_jump_tables);
        line += &flag("no_plt", target.features.avoids_plt);
        let guard = target.abi.stack_guard;
        if guard != built_in.map_or(StackGuard::GLOBAL, |base| base.abi.stack_guard) {
            line += &format!(" stack_guard={} offset={}", guard.base, guard.offset);
        }
        line += &flag('{', built_in.is_none());
        self.line(line);
        if built_in.is_none() {
            self.description(target);
        }
        for (id, convention) in &target.conventions {
            let implied = built_in.and_then(|built_in| built_in.conventions.get(id));
            if implied != Some(convention) {
                self.convention_definition(convention);
            }
        }
    }

    /// Prints the lines that describe a client's own target, and the closing brace.
    fn description(&mut self, target: &Target) {
        let Container::Elf(elf) = &target.container else {
            unreachable!("only a target for ELF can be described")
        };
        self.indented(format!("address bits={}", target.address_bits));
        self.indented(format_elf(elf));
        for (id, register) in &target.registers {
            let name = self.register(id);
            let bits = defaulted("bits", register.bits, target.address_bits);
            self.indented(format!("register {name} dwarf={}{bits}", register.dwarf));
        }

        let frame_pointer = target.frame_pointer.map(|id| self.register(id));
        let mut stack = format!("stack pointer={}", self.register(target.stack_pointer));
        stack += &optional("frame_pointer", frame_pointer);
        stack += &format!(" align={}", target.stack_align);
        self.indented(stack);

        let pushes = target.call_pushes;
        let return_address = target.return_address;
        self.indented(format!(
            "call pushes={pushes} return_address={return_address}"
        ));
        self.line("}");
    }
}

fn format_elf(elf: &Elf) -> String {
    let mut line = format!("elf machine={} flags={:#x}", elf.machine, elf.flags);
    line += &format!(" address={}", elf.address);
    line += &format!(" absolute32={}", elf.absolute32);
    line += &format!(" relative32={}", elf.relative32);
    line + &flag("addends", elf.has_addends)
}
