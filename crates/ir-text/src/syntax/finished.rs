//! Finished functions, with a line for each step: its bytes, its effects and its relocations.

use std::mem;
use std::ops::Range;

use ir_core::finished::{Block, Call, Callee, Effect, FrameEffect, Function, Landing, Step};
use ir_core::target::{ConventionId, RegSet};
use ir_core::{Error, Header, Origin, Place, ValueId};

use super::blocks::Stage;
use super::body::Line;
use super::exceptions::format_handler;
use crate::lexer::{TokenKind, quote, to_hex};
use crate::parser::{Parser, ROUND, SQUARE};
use crate::printer::{BodyPrinter, INDENT, Printer, Role, commas, flag, wrap};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads a finished function from after its symbol.
    pub(super) fn finished(&mut self, header: Header) -> Parsed<Function> {
        let mut function = Function::new(header);
        function.arguments = self.list(ROUND, Self::argument)?;
        self.header_attributes(&mut function.header)?;
        self.body(Stage::Finished, |parser, line| match line {
            Line::Head(head) => {
                let next_step = function.steps.len();
                function.blocks.push(Block {
                    label: head.label,
                    premise: head.premise,
                    params: head.params,
                    steps: next_step..next_step,
                    ..Block::default()
                });
                Ok(())
            }
            Line::Code => parser.finished_code(&mut function),
        })?;
        function.values = mem::take(&mut self.body.values);
        function.frame = mem::take(&mut self.body.frame);
        Ok(function)
    }

    /// Reads where an argument arrives or what a name stands for, as in `$rdi = %x: i64`.
    fn argument(&mut self) -> Parsed<(Place, ValueId)> {
        let place = self.place()?;
        let value = self.assigned(Self::placed_value)?;
        Ok((place, value))
    }

    /// Reads the constant pool, a step of the last block, or the edges that end that block.
    fn finished_code(&mut self, function: &mut Function) -> Parsed {
        if self.input.eat("pool") {
            function.pool = self.chunk()?;
            return Ok(());
        }
        let block = match function.blocks.last_mut() {
            Some((_, block)) if block.edges.is_empty() => block,
            _ => return Err(self.code_outside_block()),
        };
        if self.input.eat("->") {
            block.edges = self.separated(Self::edge)?.into();
            return Ok(());
        }
        block.steps.end += 1;
        function.step_origins.push(Origin::at(self.input.offset()));
        self.step(function)
    }

    fn step(&mut self, function: &mut Function) -> Parsed {
        let first_byte = function.code.bytes.len();
        let first_effect = function.effects.len() as u32;
        if matches!(self.input.kind(), TokenKind::Bytes | TokenKind::String) {
            function.code.bytes.extend(self.input.bytes()?);
        }
        self.rest_of_line(|parser| parser.step_annotation(function, first_byte))?;

        let start = function.size();
        let extent = self
            .module
            .target
            .extent_of(&function.code.bytes[first_byte..]);
        function.steps.push(Step {
            code: start..start + extent as u32,
            position: self.line_position()?,
            effects: first_effect..function.effects.len() as u32,
        });
        Ok(())
    }

    /// Reads one of the relocations, landing pads and effects that follow a step's bytes.
    fn step_annotation(&mut self, function: &mut Function, first_byte: usize) -> Parsed {
        match self.input.peek() {
            "reloc" => function.code.relocations.push(self.relocation(first_byte)?),
            "unwind" => function.landings.push(self.landing(function.steps.len())?),
            _ => function.effects.push(self.effect()?),
        }
        Ok(())
    }

    /// Reads where an exception from `step` goes, as in `unwind pad handler=0`.
    fn landing(&mut self, step: usize) -> Parsed<Landing> {
        self.input.expect("unwind")?;
        let pad = self.edge()?.target;
        self.input.expect("handler")?;
        let handler = self.assigned(Self::handler)?;
        Ok(Landing { step, pad, handler })
    }

    fn effect(&mut self) -> Parsed<Effect> {
        if self.input.kind() == TokenKind::Storage {
            return self.assignment_effect();
        }
        if let Some(effect) = self.memory_effect()? {
            return Ok(Effect::Memory(effect));
        }
        let Some(keyword) = self.input.attribute() else {
            return Err(self.input.expected("an effect"));
        };
        let effect = match keyword {
            "clobber" => Effect::Clobber(self.place()?),
            "name" => {
                let (place, value) = self.argument()?;
                Effect::Name { place, value }
            }
            "store" => Effect::Store,
            "statement" => Effect::Statement,
            "harmless" => Effect::Harmless,
            "assembly" => Effect::Assembly(self.piece()?),
            "call" => Effect::Call(Box::new(self.call_effect()?)),
            "bind" => Effect::Bind(self.binding()?),
            "label" => Effect::Label(self.instance()?),
            _ => Effect::Frame(self.frame_effect(keyword)?),
        };
        Ok(effect)
    }

    /// Reads a copy, `$rax <- $rdi`, or a definition, `$rax = %x`.
    fn assignment_effect(&mut self) -> Parsed<Effect> {
        let place = self.place()?;
        if self.input.eat("<-") {
            let from = self.place()?;
            return Ok(Effect::Copy { to: place, from });
        }
        if !self.input.eat("=") {
            return Err(self.input.expected("`=` or `<-`"));
        }
        let value = self.placed_value()?;
        let is_zero_extended = self.input.eat("zext");
        Ok(Effect::Define {
            place,
            value,
            is_zero_extended,
        })
    }

    /// Reads the operands of the frame effect whose `keyword` was just read.
    fn frame_effect(&mut self, keyword: &str) -> Parsed<FrameEffect> {
        match keyword {
            "move_stack" => self.input.number().map(FrameEffect::MoveStack),
            "set_frame_pointer" => self.input.number().map(FrameEffect::SetFramePointer),
            "reset_stack" => self.input.number().map(FrameEffect::ResetStack),
            "save" => {
                let register = self.register()?;
                let offset = self.input.number()?;
                Ok(FrameEffect::Save(register, offset))
            }
            "restore" => self.register().map(FrameEffect::Restore),
            "sign" => Ok(FrameEffect::Sign),
            "authenticate" => Ok(FrameEffect::Authenticate),
            _ => Err(self.input.reject("is no effect")),
        }
    }

    /// Reads what follows the word `call`.
    fn call_effect(&mut self) -> Parsed<Call> {
        let start = self.input.offset();
        let callee = if self.input.eat("indirect") {
            Callee::Value(self.operand()?)
        } else {
            Callee::Symbol(self.symbol()?)
        };
        let mut call = Call {
            callee,
            arguments: self.list(ROUND, Self::place)?.into(),
            clobbers: RegSet::EMPTY,
            is_tail: false,
            has_delay_slot: false,
            returns_twice: false,
            is_frame_setup: false,
        };
        // A convention says what the call clobbers, unless an explicit list comes after it.
        let mut convention = Some(ConventionId::DEFAULT);
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "convention" => convention = Some(self.assigned(Self::convention)?),
                "clobbers" => {
                    self.input.expect("=")?;
                    let registers = self.list(SQUARE, Self::register)?;
                    call.clobbers = registers.into_iter().collect();
                    convention = None;
                }
                "tail" => call.is_tail = true,
                "delay_slot" => call.has_delay_slot = true,
                "returns_twice" => call.returns_twice = true,
                "frame_setup" => call.is_frame_setup = true,
                _ => return Err(self.input.unknown_attribute("a call")),
            }
        }
        if let Some(convention) = convention {
            if self.module.target.conventions.is_empty() {
                let message = "the target has no convention to say what a call clobbers";
                return Err(Error::at(start, message));
            }
            call.clobbers = self.module.target.clobbered_by(convention);
        }
        Ok(call)
    }
}

pub(super) fn print(printer: &mut Printer, function: &Function) {
    let is_text = printer.module.target.has_textual_code();
    let mut body = BodyPrinter::new(printer, &function.header, &function.values, &function.frame);
    assign_roles(&mut body, function);
    let arguments = function.arguments.iter();
    let arguments = commas(arguments.map(|&(place, value)| body.placement(place, value)));
    body.open("finished function", &format!("({arguments})"));
    print_blocks(&mut body, function, is_text);
    if !function.pool.bytes.is_empty() {
        printer.indented("pool {");
        printer.chunk(&function.pool.bytes, &function.pool.relocations, INDENT);
    }
    printer.line("}");
}

fn assign_roles(body: &mut BodyPrinter, function: &Function) {
    for effect in &function.effects {
        if let Effect::Define { value, .. } | Effect::Name { value, .. } = *effect {
            body.set_role(Role::Placed, &[value]);
        }
    }
    for &(_, value) in &function.arguments {
        body.set_role(Role::Placed, &[value]);
    }
    // Parameters come last, because a block defines its parameter even if code also places it.
    for block in function.blocks.values() {
        body.set_role(Role::Defined, &block.params);
    }
}

/// Prints the blocks and their steps. `is_text` says that the code is assembly text, as PTX is.
fn print_blocks(body: &mut BodyPrinter, function: &Function, is_text: bool) {
    let mut relocations = &function.code.relocations[..];
    let mut landings = function.landings.iter().peekable();
    let mut next_byte = 0;
    for (id, block) in &function.blocks {
        let premise = body.premise(block.premise);
        body.block_head(id, &block.params, block.label, &premise);
        for index in block.steps.clone() {
            let step = &function.steps[index];
            let range = byte_range(function, step, next_byte, is_text);
            next_byte = range.end;

            let effects = function.effects_of(step).iter();
            let mut annotations: Vec<String> = effects.map(|effect| body.effect(effect)).collect();
            let landing = landings.next_if(|landing| landing.step == index);
            annotations.extend(landing.map(format_landing));
            let is_last = index + 1 == function.steps.len();
            let on_line = body
                .printer
                .take_relocations(&mut relocations, range.clone(), is_last);
            annotations.extend(on_line);

            let text = format_step(&function.code.bytes[range], annotations, is_text);
            body.code(text, step.position);
        }
        body.successors(&block.edges);
    }
}

/// The bytes of a step whose first byte is at `start`. Code that is text is measured in lines.
fn byte_range(function: &Function, step: &Step, start: usize, is_text: bool) -> Range<usize> {
    let length = if is_text {
        let lines = function.code.bytes[start..].split_inclusive(|&byte| byte == b'\n');
        lines.take(step.code.len()).map(<[u8]>::len).sum()
    } else {
        step.code.len()
    };
    start..start + length
}

fn format_landing(landing: &Landing) -> String {
    let handler = format_handler(Some(landing.handler));
    format!("unwind {}{handler}", landing.pad)
}

fn format_step(code: &[u8], annotations: Vec<String>, is_text: bool) -> String {
    // A step with neither bytes nor annotations still needs a line, and so shows its empty bytes.
    if code.is_empty() && !annotations.is_empty() {
        return commas(annotations);
    }
    let code = if is_text {
        quote(code)
    } else {
        to_hex(code, " ")
    };
    code + &wrap(" ", commas(annotations), "")
}

impl BodyPrinter<'_, '_> {
    /// Formats the fact that `place` holds `value`.
    fn placement(&mut self, place: Place, value: ValueId) -> String {
        format!("{} = {}", self.place(place), self.placed_value(value))
    }

    fn effect(&mut self, effect: &Effect) -> String {
        match *effect {
            Effect::Define {
                place,
                value,
                is_zero_extended,
            } => self.placement(place, value) + &flag("zext", is_zero_extended),
            Effect::Copy { to, from } => format!("{} <- {}", self.place(to), self.place(from)),
            Effect::Clobber(place) => format!("clobber {}", self.place(place)),
            Effect::Name { place, value } => format!("name {}", self.placement(place, value)),
            Effect::Store => "store".into(),
            Effect::Memory(effect) => self.memory_effect(effect),
            Effect::Statement => "statement".into(),
            Effect::Harmless => "harmless".into(),
            Effect::Assembly(piece) => format!("assembly {piece}"),
            Effect::Call(ref call) => self.call_effect(call),
            Effect::Frame(effect) => self.frame_effect(effect),
            Effect::Bind(ref binding) => self.binding(binding),
            Effect::Label(label) => self.label(label),
        }
    }

    fn frame_effect(&self, effect: FrameEffect) -> String {
        match effect {
            FrameEffect::MoveStack(bytes) => format!("move_stack {bytes}"),
            FrameEffect::SetFramePointer(offset) => format!("set_frame_pointer {offset}"),
            FrameEffect::ResetStack(offset) => format!("reset_stack {offset}"),
            FrameEffect::Save(register, offset) => {
                format!("save {} {offset}", self.printer.register(register))
            }
            FrameEffect::Sign => "sign".into(),
            FrameEffect::Authenticate => "authenticate".into(),
            FrameEffect::Restore(register) => {
                format!("restore {}", self.printer.register(register))
            }
        }
    }

    fn call_effect(&mut self, call: &Call) -> String {
        let callee = match call.callee {
            Callee::Symbol(symbol) => self.printer.symbol(symbol),
            Callee::Value(address) => format!("indirect {}", self.operand(address)),
        };
        let arguments = commas(call.arguments.iter().map(|&place| self.place(place)));
        let mut text = format!("call {callee}({arguments})");
        text += &self.clobbers(call.clobbers);
        text += &flag("tail", call.is_tail);
        text += &flag("delay_slot", call.has_delay_slot);
        text += &flag("returns_twice", call.returns_twice);
        text += &flag("frame_setup", call.is_frame_setup);
        text
    }

    /// Names the first convention that clobbers exactly these registers, or else lists them.
    fn clobbers(&self, clobbers: RegSet) -> String {
        let target = &self.printer.module.target;
        for convention in target.conventions.keys() {
            if target.clobbered_by(convention) == clobbers {
                return self.printer.convention(convention);
            }
        }
        let registers = clobbers.iter().map(|id| self.printer.register(id));
        format!(" clobbers=[{}]", commas(registers))
    }
}
