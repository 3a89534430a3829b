//! Allocated functions. This syntax serves our own tests, and may change.

use ir_core::allocated::{Address, Base, Block, Function, Inst, Opcode, Operand, Simple};
use ir_core::ssa::{Atomic, Order};
use ir_core::target::ConventionId;
use ir_core::{Header, Op, Storage};

use super::body::{BlockHead, BodyPrinter, Line};
use super::values::Role;
use crate::lexer::Kind;
use crate::parser::{Parsed, Parser};
use crate::printer::{Printer, addend, commas, flag, wrap};

impl Parser<'_> {
    pub(super) fn allocated(&mut self, mut header: Header) -> Parsed<Function> {
        self.header_attributes(&mut header)?;
        let (mut blocks, mut operands) = (ir_core::PrimaryMap::new(), Vec::new());
        self.body("aligned", |parser, line| {
            if let Line::Head(BlockHead {
                params,
                label,
                premise,
                is_flagged,
            }) = line
            {
                blocks.push(Block {
                    label,
                    premise,
                    is_aligned: is_flagged,
                    params,
                    ..Block::default()
                });
                return Ok(());
            }
            let block =
                parser.current(blocks.last_mut().filter(|(_, last)| last.edges.is_empty()))?;
            if parser.input.eat("->") {
                block.edges = parser.separated(Self::edge)?.into();
            } else {
                block.insts.push(parser.machine_inst(&mut operands)?);
            }
            Ok(())
        })?;
        let (values, frame) = self.take_values_and_frame();
        Ok(Function {
            header,
            values,
            frame,
            blocks,
            operands,
        })
    }

    fn machine_inst(&mut self, operands: &mut Vec<Operand>) -> Parsed<Inst> {
        let (start, mut opcode) = (operands.len() as u32, self.machine_opcode()?);
        let mut ty = self.module.target.address_type();
        if !matches!(opcode, Opcode::Bind(_) | Opcode::Label(_)) {
            ty = self.ty()?;
            operands.extend(self.rest(Self::machine_operand)?);
        }
        if let Opcode::Call {
            convention,
            is_tail,
            returns_twice,
            handler,
        } = &mut opcode
        {
            *convention = if self.input.eat("convention") {
                self.convention()?
            } else {
                *convention
            };
            (*is_tail, *returns_twice) = (self.input.eat("tail"), self.input.eat("returns_twice"));
            *handler = self
                .input
                .eat("handler")
                .then(|| self.handler())
                .transpose()?;
        }
        Ok(Inst {
            opcode,
            ty,
            position: self.line_position()?,
            operands: start..operands.len() as u32,
        })
    }

    fn machine_opcode(&mut self) -> Parsed<Opcode> {
        let word = self.input.take(Kind::Word)?;
        let mut op = || self.input.require("an operation", Op::from_name);
        Ok(match word {
            "compute" => Opcode::Compute(op()?),
            "update" => Opcode::Update(op()?),
            "select" => Opcode::Select(op()?),
            "branch" => Opcode::Branch(op()?),
            "atomic" => Opcode::Atomic(
                self.input
                    .require("an atomic operation", Atomic::from_name)?,
                self.input.require("an order", Order::from_name)?,
            ),
            "load" => Opcode::Load,
            "store" => Opcode::Store,
            "call" => Opcode::Call {
                convention: ConventionId::DEFAULT,
                is_tail: false,
                returns_twice: false,
                handler: None,
            },
            "bind" => Opcode::Bind(self.binding()?),
            "label" => Opcode::Label(self.instance()?),
            _ => Opcode::Simple(
                Simple::from_name(word).ok_or_else(|| self.input.reject("is no instruction"))?,
            ),
        })
    }

    fn machine_operand(&mut self) -> Parsed<Operand> {
        Ok(match self.input.kind() {
            Kind::Storage => match self.storage()? {
                Storage::Register(id) if self.input.eat("=") => {
                    Operand::Result(id, Some(self.placed()?))
                }
                Storage::Register(id) if self.input.eat(":") => {
                    Operand::Argument(id, self.input.number()?)
                }
                Storage::Register(id) => Operand::Register(id),
                Storage::Slot(id) if self.input.eat("=") => Operand::Incoming(id, self.placed()?),
                Storage::Slot(id) => Operand::Slot(id),
                Storage::Local(_) | Storage::Operand(_) => {
                    return Err(self.input.reject("is no register or slot"));
                }
            },
            Kind::Symbol => Operand::Symbol(self.symbol()?),
            _ if self.input.eat("scratch") => Operand::Result(self.register()?, None),
            _ if self.input.eat("[") => Operand::Memory(self.address()?),
            _ => Operand::Immediate(self.input.number()?),
        })
    }

    /// What follows the `[` of `[base + $index*scale + offset]`.
    fn address(&mut self) -> Parsed<Address> {
        let base = match self.input.kind() {
            Kind::Storage => Base::Register(self.register()?),
            Kind::Symbol => Base::Symbol(self.symbol()?),
            _ if self.input.eat("0") => Base::None,
            _ => Base::Slot(self.slot()?),
        };
        let mut address = Address::new(base, 0);
        if self.input.text_at(self.input.next + 2) == "*" {
            address.index = Some(self.input.expect("+").and_then(|()| self.register())?);
            let scale: u8 = self.input.expect("*").and_then(|()| self.input.number())?;
            let shift = scale.is_power_of_two().then(|| scale.ilog2() as u8);
            address.shift = shift.ok_or_else(|| self.input.reject("is not a power of two"))?;
        }
        address.offset = self.input.addend()?;
        self.input.expect("]").map(|()| address)
    }
}

pub(super) fn print(printer: &mut Printer, function: &Function) {
    let mut body = BodyPrinter::new(printer, &function.header, &function.values, &function.frame);
    let insts = function.blocks.values().flat_map(|block| &block.insts);
    let placed =
        insts
            .flat_map(|inst| function.operands(inst))
            .filter_map(|operand| match *operand {
                Operand::Result(_, value) => value,
                Operand::Incoming(_, value) => Some(value),
                _ => None,
            });
    body.assign(Role::Placed, placed);
    body.assign(
        Role::Defined,
        function
            .blocks
            .values()
            .flat_map(|block| &block.params)
            .copied(),
    );
    body.open("allocated function", |_| String::new());
    for (id, block) in &function.blocks {
        let attributes = body.premise(block.premise) + &flag("aligned", block.is_aligned);
        body.block_head(id, &block.params, block.label, attributes);
        for inst in &block.insts {
            let text = body.machine_inst(inst, function.operands(inst));
            body.code(text, inst.position);
        }
        body.successors(&block.edges);
    }
    printer.line("}");
}

impl BodyPrinter<'_, '_> {
    fn machine_inst(&mut self, inst: &Inst, operands: &[Operand]) -> String {
        let mut attributes = String::new();
        let opcode = match inst.opcode {
            Opcode::Compute(op) => format!("compute {op}"),
            Opcode::Update(op) => format!("update {op}"),
            Opcode::Select(op) => format!("select {op}"),
            Opcode::Branch(op) => format!("branch {op}"),
            Opcode::Atomic(atomic, order) => format!("atomic {atomic} {order}"),
            Opcode::Load => "load".into(),
            Opcode::Store => "store".into(),
            Opcode::Call {
                convention,
                is_tail,
                returns_twice,
                handler,
            } => {
                attributes = self.printer.convention(convention);
                attributes += &(flag("tail", is_tail) + &flag("returns_twice", returns_twice));
                attributes += &super::exceptions::handler(handler);
                "call".into()
            }
            Opcode::Simple(simple) => simple.to_string(),
            Opcode::Bind(binding) => return self.binding(&binding),
            Opcode::Label(label) => return self.label(label),
        };
        let operands = commas(
            operands
                .iter()
                .map(|&operand| self.machine_operand(operand)),
        );
        format!(
            "{opcode} {}{}{attributes}",
            inst.ty,
            wrap(" ", operands, "")
        )
    }

    fn machine_operand(&mut self, operand: Operand) -> String {
        match operand {
            Operand::Result(id, Some(value)) => {
                format!("{} = {}", self.printer.register(id), self.placed(value))
            }
            Operand::Result(id, None) => format!("scratch {}", self.printer.register(id)),
            Operand::Incoming(id, value) => format!("${id} = {}", self.placed(value)),
            Operand::Register(id) => self.printer.register(id),
            Operand::Argument(id, bits) => format!("{}:{bits}", self.printer.register(id)),
            Operand::Slot(id) => format!("${id}"),
            Operand::Immediate(number) => number.to_string(),
            Operand::Symbol(symbol) => self.printer.symbol(symbol),
            Operand::Memory(Address {
                base,
                index,
                shift,
                offset,
            }) => {
                let base = match base {
                    Base::None => "0".into(),
                    Base::Register(id) => self.printer.register(id),
                    Base::Slot(id) => id.to_string(),
                    Base::Symbol(symbol) => self.printer.symbol(symbol),
                };
                let index = index.map_or(String::new(), |id| {
                    format!("+{}*{}", self.printer.register(id), 1 << shift)
                });
                format!("[{base}{index}{}]", addend(offset.into()))
            }
        }
    }
}
