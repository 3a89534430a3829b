//! Finished functions: a line for each step.

use ir_core::finished::{Block, Call, Callee, Effect, FrameEffect, Function, Landing, Step};
use ir_core::target::{Container, ConventionId, RegSet};
use ir_core::{Header, Place, ValueId};

use super::body::{BlockHead, BodyPrinter, Line};
use super::exceptions::handler;
use super::values::Role;
use crate::lexer::{Kind, quote, to_hex};
use crate::parser::{Parsed, Parser};
use crate::printer::{Printer, commas, flag, wrap};

impl Parser<'_> {
    pub(super) fn finished(&mut self, header: Header) -> Parsed<Function> {
        let mut function = Function::new(header);
        function.arguments = self.list("()", Self::argument)?;
        self.header_attributes(&mut function.header)?;
        self.body("", |parser, line| {
            let count = function.steps.len();
            match line {
                Line::Head(BlockHead {
                    params,
                    label,
                    premise,
                    ..
                }) => {
                    function.blocks.push(Block {
                        label,
                        premise,
                        params,
                        steps: count..count,
                        ..Block::default()
                    });
                }
                Line::Code if parser.input.eat("pool") => function.pool = parser.chunk()?,
                Line::Code => {
                    let block = parser.current(
                        function
                            .blocks
                            .last_mut()
                            .filter(|(_, last)| last.edges.is_empty()),
                    )?;
                    if parser.input.eat("->") {
                        block.edges = parser.separated(Self::edge)?.into();
                    } else {
                        block.steps.end += 1;
                        parser.step(&mut function)?;
                    }
                }
            }
            Ok(())
        })?;
        (function.values, function.frame) = self.take_values_and_frame();
        Ok(function)
    }

    fn argument(&mut self) -> Parsed<(Place, ValueId)> {
        Ok((
            self.place()?,
            self.input.expect("=").and_then(|()| self.placed())?,
        ))
    }

    fn step(&mut self, function: &mut Function) -> Parsed {
        let (start, first_effect) = (function.code.bytes.len(), function.effects.len());
        if matches!(self.input.kind(), Kind::Bytes | Kind::String) {
            function.code.bytes.extend(self.input.bytes()?);
        }
        self.rest(|parser| match parser.input.peek() {
            "reloc" => parser
                .relocation(start)
                .map(|relocation| function.code.relocations.push(relocation)),
            "unwind" => parser
                .landing(function.steps.len())
                .map(|landing| function.landings.push(landing)),
            _ => parser.effect().map(|effect| function.effects.push(effect)),
        })?;
        let code = function.size()
            ..function.size() + self.module.target.extent_of(&function.code.bytes[start..]) as u32;
        let effects = first_effect as u32..function.effects.len() as u32;
        function.steps.push(Step {
            code,
            position: self.line_position()?,
            effects,
        });
        Ok(())
    }

    fn landing(&mut self, step: usize) -> Parsed<Landing> {
        let pad = self
            .input
            .expect("unwind")
            .and_then(|()| self.edge())?
            .target;
        Ok(Landing {
            step,
            pad,
            handler: self.input.expect("handler").and_then(|()| self.handler())?,
        })
    }

    fn effect(&mut self) -> Parsed<Effect> {
        if self.input.kind() == Kind::Storage {
            let place = self.place()?;
            if self.input.eat("<-") {
                return Ok(Effect::Copy {
                    to: place,
                    from: self.place()?,
                });
            }
            self.input
                .require("`=` or `<-`", |text| (text == "=").then_some(()))?;
            return Ok(Effect::Define {
                place,
                value: self.placed()?,
                is_zero_extended: self.input.eat("zext"),
            });
        }
        Ok(
            match self
                .input
                .attribute()
                .ok_or_else(|| self.input.expected("an effect"))?
            {
                "clobber" => Effect::Clobber(self.place()?),
                "store" => Effect::Store,
                "call" => Effect::Call(Box::new(self.call_effect()?)),
                "move_stack" => Effect::Frame(FrameEffect::MoveStack(self.input.number()?)),
                "set_frame_pointer" => {
                    Effect::Frame(FrameEffect::SetFramePointer(self.input.number()?))
                }
                "reset_stack" => Effect::Frame(FrameEffect::ResetStack(self.input.number()?)),
                "save" => Effect::Frame(FrameEffect::Save(self.register()?, self.input.number()?)),
                "restore" => Effect::Frame(FrameEffect::Restore(self.register()?)),
                "bind" => Effect::Bind(self.binding()?),
                "label" => Effect::Label(self.instance()?),
                _ => return Err(self.input.reject("is no effect")),
            },
        )
    }

    fn call_effect(&mut self) -> Parsed<Call> {
        let offset = self.input.offset();
        let callee = if self.input.eat("indirect") {
            Callee::Value(self.operand()?)
        } else {
            Callee::Symbol(self.symbol()?)
        };
        let arguments = self.list("()", Self::place)?.into();
        let (is_tail, has_delay_slot, returns_twice, is_frame_setup) = Default::default();
        let clobbers = RegSet::EMPTY;
        let mut call = Call {
            callee,
            arguments,
            clobbers,
            is_tail,
            has_delay_slot,
            returns_twice,
            is_frame_setup,
        };
        let mut convention = Some(ConventionId::DEFAULT);
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "convention" => convention = Some(self.convention()?),
                "clobbers" => {
                    self.input.expect("=")?;
                    (call.clobbers, convention) =
                        (self.list("[]", Self::register)?.into_iter().collect(), None);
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
                return Err(ir_core::Error::at(
                    offset,
                    "the target has no convention to say what a call clobbers",
                ));
            }
            call.clobbers = self.module.target.clobbered_by(convention);
        }
        Ok(call)
    }
}

pub(super) fn print(printer: &mut Printer, function: &Function) {
    let mut body = BodyPrinter::new(printer, &function.header, &function.values, &function.frame);
    let defined = |effect: &Effect| {
        if let Effect::Define { value, .. } = effect {
            Some(*value)
        } else {
            None
        }
    };
    body.assign(Role::Placed, function.effects.iter().filter_map(defined));
    body.assign(
        Role::Placed,
        function.arguments.iter().map(|&(_, value)| value),
    );
    body.assign(
        Role::Defined,
        function
            .blocks
            .values()
            .flat_map(|block| &block.params)
            .copied(),
    );
    body.open("finished function", |body| {
        format!(
            "({})",
            commas(
                function
                    .arguments
                    .iter()
                    .map(|&(place, value)| body.placement(place, value))
            )
        )
    });
    let mut relocations = &function.code.relocations[..];
    let mut landings = function.landings.iter().peekable();
    let is_text = matches!(body.printer.module.target.container, Container::Ptx(_));
    let (mut lines, mut end) = (
        function.code.bytes.split_inclusive(|&byte| byte == b'\n'),
        0,
    );
    for (id, block) in &function.blocks {
        let premise = body.premise(block.premise);
        body.block_head(id, &block.params, block.label, premise);
        for index in block.steps.clone() {
            let step = &function.steps[index];
            let start = end;
            end += if is_text {
                lines.by_ref().take(step.code.len()).map(<[u8]>::len).sum()
            } else {
                step.code.len()
            };
            let code = start..end;
            let mut parts: Vec<String> = function
                .effects_of(step)
                .iter()
                .map(|effect| body.effect(effect))
                .collect();
            let landing = landings.next_if(|landing| landing.step == index);
            parts.extend(landing.map(|landing| {
                format!("unwind {}{}", landing.pad, handler(Some(landing.handler)))
            }));
            parts.extend(body.printer.relocations(
                &mut relocations,
                code.clone(),
                index + 1 == function.steps.len(),
            ));
            let text = match code.is_empty() && !parts.is_empty() {
                true => commas(parts),
                false if is_text => {
                    quote(&function.code.bytes[code]) + &wrap(" ", commas(parts), "")
                }
                false => to_hex(&function.code.bytes[code], " ") + &wrap(" ", commas(parts), ""),
            };
            body.code(text, step.position);
        }
        body.successors(&block.edges);
    }
    if !function.pool.bytes.is_empty() {
        printer.indented("pool {");
        printer.chunk(&function.pool.bytes, &function.pool.relocations, "  ");
    }
    printer.line("}");
}

impl BodyPrinter<'_, '_> {
    fn placement(&mut self, place: Place, value: ValueId) -> String {
        format!("{} = {}", self.place(place), self.placed(value))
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
            Effect::Store => "store".into(),
            Effect::Call(ref call) => self.call_effect(call),
            Effect::Frame(FrameEffect::MoveStack(bytes)) => format!("move_stack {bytes}"),
            Effect::Frame(FrameEffect::SetFramePointer(offset)) => {
                format!("set_frame_pointer {offset}")
            }
            Effect::Frame(FrameEffect::ResetStack(offset)) => format!("reset_stack {offset}"),
            Effect::Frame(FrameEffect::Save(id, offset)) => {
                format!("save {} {offset}", self.printer.register(id))
            }
            Effect::Frame(FrameEffect::Restore(id)) => {
                format!("restore {}", self.printer.register(id))
            }
            Effect::Bind(ref binding) => self.binding(binding),
            Effect::Label(label) => self.label(label),
        }
    }

    fn call_effect(&mut self, call: &Call) -> String {
        let callee = match call.callee {
            Callee::Symbol(symbol) => self.printer.symbol(symbol),
            Callee::Value(address) => format!("indirect {}", self.operand(address)),
        };
        let target = &self.printer.module.target;
        let clobbers = match target
            .conventions
            .keys()
            .find(|&id| target.clobbered_by(id) == call.clobbers)
        {
            Some(convention) => self.printer.convention(convention),
            None => format!(
                " clobbers=[{}]",
                commas(call.clobbers.iter().map(|id| self.printer.register(id)))
            ),
        };
        format!(
            "call {callee}({}){clobbers}",
            commas(call.arguments.iter().map(|&place| self.place(place)))
        ) + &flag("tail", call.is_tail)
            + &flag("delay_slot", call.has_delay_slot)
            + &flag("returns_twice", call.returns_twice)
            + &flag("frame_setup", call.is_frame_setup)
    }
}
