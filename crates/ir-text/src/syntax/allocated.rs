//! Functions after register allocation. This syntax serves our own tests, and may change.

use std::mem;

use ir_core::allocated::{Address, Base, Block, Function, Inst, Opcode, Operand, Simple};
use ir_core::ssa::Order;
use ir_core::target::ConventionId;
use ir_core::{BlockId, Header, Op, PrimaryMap, Storage};

use super::blocks::Stage;
use super::body::Line;
use super::exceptions::format_handler;
use crate::lexer::TokenKind;
use crate::parser::Parser;
use crate::printer::{BodyPrinter, Printer, Role, addend, commas, flag, wrap};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads an allocated function from after its symbol.
    pub(super) fn allocated(&mut self, mut header: Header) -> Parsed<Function> {
        self.header_attributes(&mut header)?;
        let mut blocks = PrimaryMap::new();
        let mut operands = Vec::new();
        self.body(Stage::Allocated, |parser, line| match line {
            Line::Head(head) => {
                blocks.push(Block {
                    label: head.label,
                    premise: head.premise,
                    is_aligned: head.is_aligned,
                    params: head.params,
                    ..Block::default()
                });
                Ok(())
            }
            Line::Code => parser.allocated_code(&mut blocks, &mut operands),
        })?;
        Ok(Function {
            header,
            values: mem::take(&mut self.body.values),
            frame: mem::take(&mut self.body.frame),
            blocks,
            operands,
        })
    }

    /// Reads an instruction of the last block, or the edges that end it.
    fn allocated_code(
        &mut self,
        blocks: &mut PrimaryMap<BlockId, Block>,
        operands: &mut Vec<Operand>,
    ) -> Parsed {
        let block = match blocks.last_mut() {
            Some((_, block)) if block.edges.is_empty() => block,
            _ => return Err(self.code_outside_block()),
        };
        if self.input.eat("->") {
            block.edges = self.separated(Self::edge)?.into();
        } else {
            block.insts.push(self.machine_inst(operands)?);
        }
        Ok(())
    }

    /// Reads an instruction, and appends its operands to those of the function.
    fn machine_inst(&mut self, operands: &mut Vec<Operand>) -> Parsed<Inst> {
        let first_operand = operands.len() as u32;
        let mut opcode = self.machine_opcode()?;
        let mut ty = self.module.target.address_type();
        if !matches!(opcode, Opcode::Bind(_) | Opcode::Label(_)) {
            ty = self.ty()?;
            if self.input.peek() != "with" {
                operands.extend(self.rest_of_line(Self::machine_operand)?);
            }
        }
        // A call's attributes follow its operands, in a fixed order.
        if let Opcode::Call {
            convention,
            is_tail,
            returns_twice,
            is_untracked,
            handler,
        } = &mut opcode
        {
            if self.input.eat("convention") {
                *convention = self.assigned(Self::convention)?;
            }
            *is_tail = self.input.eat("tail");
            *returns_twice = self.input.eat("returns_twice");
            *is_untracked = self.input.eat("untracked");
            if self.input.eat("handler") {
                *handler = Some(self.assigned(Self::handler)?);
            }
        }
        let mut memory = None;
        if self.input.eat("with") {
            memory = self.memory_effect()?;
        }
        Ok(Inst {
            opcode,
            ty,
            memory,
            position: self.line_position()?,
            operands: first_operand..operands.len() as u32,
        })
    }

    fn machine_opcode(&mut self) -> Parsed<Opcode> {
        let opcode = match self.input.take(TokenKind::Word)? {
            "compute" => Opcode::Compute(self.op()?),
            "math" => Opcode::Math(self.math()?),
            "native" => Opcode::Native(self.native()?),
            "update" => Opcode::Update(self.op()?),
            "select" => Opcode::Select(self.op()?),
            "branch" => Opcode::Branch(self.op()?),
            "atomic" => {
                let atomic = self.atomic()?;
                let order = self.input.require("an order", Order::from_name)?;
                Opcode::Atomic(atomic, order)
            }
            "load" => Opcode::Load,
            "store" => Opcode::Store,
            "call" => Opcode::Call {
                convention: ConventionId::DEFAULT,
                is_tail: false,
                returns_twice: false,
                is_untracked: false,
                handler: None,
            },
            "bind" => Opcode::Bind(self.binding()?),
            "label" => Opcode::Label(self.instance()?),
            word if let Some(simple) = Simple::from_name(word) => Opcode::Simple(simple),
            _ => return Err(self.input.reject("is no instruction")),
        };
        Ok(opcode)
    }

    fn op(&mut self) -> Parsed<Op> {
        self.input.require("an operation", Op::from_name)
    }

    fn machine_operand(&mut self) -> Parsed<Operand> {
        if self.input.kind() == TokenKind::Storage {
            self.storage_operand()
        } else if self.input.kind() == TokenKind::Symbol {
            self.symbol().map(Operand::Symbol)
        } else if self.input.eat("scratch") {
            Ok(Operand::Result(self.register()?, None))
        } else if self.input.eat("(") {
            let low = self.input.number()?;
            self.input.expect(",")?;
            let high = self.input.number()?;
            self.input.expect(")")?;
            Ok(Operand::Vector([low, high]))
        } else if self.input.eat("[") {
            self.address().map(Operand::Memory)
        } else {
            self.input.number().map(Operand::Immediate)
        }
    }

    /// Reads an operand that begins with a register or a slot.
    fn storage_operand(&mut self) -> Parsed<Operand> {
        match self.storage()? {
            Storage::Register(register) => {
                if self.input.eat("=") {
                    Ok(Operand::Result(register, Some(self.placed_value()?)))
                } else if self.input.eat(":") {
                    Ok(Operand::Argument(register, self.input.number()?))
                } else {
                    Ok(Operand::Register(register))
                }
            }
            Storage::Slot(slot) => {
                if self.input.eat("=") {
                    Ok(Operand::Incoming(slot, self.placed_value()?))
                } else {
                    Ok(Operand::Slot(slot))
                }
            }
            Storage::Local(_) | Storage::Operand(_) | Storage::Global(_) => {
                Err(self.input.reject("is no register or slot"))
            }
        }
    }

    /// Reads what follows the `[` of `[base + $index*scale + offset]`.
    fn address(&mut self) -> Parsed<Address> {
        let mut address = Address::new(self.address_base()?, 0);
        // An index and an offset both begin with `+`, so only the `*` tells them apart.
        let has_index = self.input.peek_ahead(2) == "*";
        if has_index {
            self.input.expect("+")?;
            address.index = Some(self.register()?);
            self.input.expect("*")?;
            let scale: u8 = self.input.number()?;
            if !scale.is_power_of_two() {
                return Err(self.input.reject("is not a power of two"));
            }
            address.shift = scale.ilog2() as u8;
        }
        address.offset = self.input.addend()?;
        self.input.expect("]")?;
        Ok(address)
    }

    fn address_base(&mut self) -> Parsed<Base> {
        if self.input.eat("0") {
            return Ok(Base::None);
        }
        match self.input.kind() {
            TokenKind::Storage => self.register().map(Base::Register),
            TokenKind::Symbol => self.symbol().map(Base::Symbol),
            _ => self.slot().map(Base::Slot),
        }
    }
}

pub(super) fn print(printer: &mut Printer, function: &Function) {
    let mut body = BodyPrinter::new(printer, &function.header, &function.values, &function.frame);
    assign_roles(&mut body, function);
    body.open("allocated function", "");
    for (id, block) in &function.blocks {
        let attributes = body.premise(block.premise) + &flag("aligned", block.is_aligned);
        body.block_head(id, &block.params, block.label, &attributes);
        for inst in &block.insts {
            let mut text = body.machine_inst(inst, function.operands(inst));
            if let Some(effect) = inst.memory {
                text += &format!(" with {}", body.memory_effect(effect));
            }
            body.code(text, inst.position);
        }
        body.successors(&block.edges);
    }
    printer.line("}");
}

fn assign_roles(body: &mut BodyPrinter, function: &Function) {
    for inst in function.blocks.values().flat_map(|block| &block.insts) {
        for &operand in function.operands(inst) {
            if let Operand::Result(_, Some(value)) | Operand::Incoming(_, value) = operand {
                body.set_role(Role::Placed, &[value]);
            }
        }
    }
    // Parameters come last, because a block defines its parameter even if code also places it.
    for block in function.blocks.values() {
        body.set_role(Role::Defined, &block.params);
    }
}

impl BodyPrinter<'_, '_> {
    fn machine_inst(&mut self, inst: &Inst, operands: &[Operand]) -> String {
        let mut attributes = String::new();
        let opcode = match inst.opcode {
            Opcode::Compute(op) => format!("compute {op}"),
            Opcode::Math(math) => format!("math {math}"),
            Opcode::Native(native) => format!("native {}", native.name),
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
                is_untracked,
                handler,
            } => {
                attributes += &self.printer.convention(convention);
                attributes += &flag("tail", is_tail);
                attributes += &flag("returns_twice", returns_twice);
                attributes += &flag("untracked", is_untracked);
                attributes += &format_handler(handler);
                "call".into()
            }
            Opcode::Simple(simple) => simple.to_string(),
            Opcode::Bind(binding) => return self.binding(&binding),
            Opcode::Label(label) => return self.label(label),
        };
        let operands = operands
            .iter()
            .map(|&operand| self.machine_operand(operand));
        let operands = wrap(" ", commas(operands), "");
        format!("{opcode} {}{operands}{attributes}", inst.ty)
    }

    fn machine_operand(&mut self, operand: Operand) -> String {
        match operand {
            Operand::Result(register, Some(value)) => {
                let register = self.printer.register(register);
                format!("{register} = {}", self.placed_value(value))
            }
            Operand::Result(register, None) => {
                format!("scratch {}", self.printer.register(register))
            }
            Operand::Incoming(slot, value) => format!("${slot} = {}", self.placed_value(value)),
            Operand::Register(register) => self.printer.register(register),
            Operand::Argument(register, bits) => {
                format!("{}:{bits}", self.printer.register(register))
            }
            Operand::Slot(slot) => format!("${slot}"),
            Operand::Immediate(number) => number.to_string(),
            Operand::Vector([low, high]) => format!("({low:#x}, {high:#x})"),
            Operand::Symbol(symbol) => self.printer.symbol(symbol),
            Operand::Memory(address) => self.address(address),
        }
    }

    fn address(&mut self, address: Address) -> String {
        let base = match address.base {
            Base::None => "0".into(),
            Base::Register(register) => self.printer.register(register),
            Base::Slot(slot) => slot.to_string(),
            Base::Symbol(symbol) => self.printer.symbol(symbol),
        };
        let index = match address.index {
            Some(index) => format!("+{}*{}", self.printer.register(index), 1 << address.shift),
            None => String::new(),
        };
        let offset = addend(address.offset.into());
        format!("[{base}{index}{offset}]")
    }
}
