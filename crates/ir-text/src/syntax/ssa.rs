//! Functions in SSA form.

use ir_core::ssa::{
    Access, Atomic, Block, Call, Function, Gpu, Inst, Intrinsic, Opcode, Order, Passing, Signature,
    Space, TailCall, Terminator, Threads,
};
use ir_core::{BlockId, Edge, Error, Header, Op, PrimaryMap, ValueId};

use super::body::{BlockHead, BodyPrinter, Line};
use super::exceptions::handler;
use super::values::Role;
use crate::lexer::Kind;
use crate::parser::{Parsed, Parser};
use crate::printer::{Printer, commas, flag, wrap};

const EXIT_WANTED: &str = "the block's exit, such as `jump` or `return`";

impl Parser<'_> {
    pub(super) fn ssa(&mut self, mut header: Header) -> Parsed<Function> {
        let (signature, params) = self.signature(Self::definition)?;
        let results = if self.input.eat("->") {
            self.separated(Self::ty)?
        } else {
            Vec::new()
        };
        self.header_attributes(&mut header)?;
        let mut blocks: PrimaryMap<BlockId, Block> = PrimaryMap::new();
        let mut is_open = false;
        self.body("cold", |parser, line| {
            match line {
                Line::Head(_) if is_open => return Err(parser.unended()),
                Line::Head(head) if blocks.is_empty() && !head.params.is_empty() => {
                    return Err(Error::at(
                        parser.input.offset(),
                        "the entry's parameters stand on the first line",
                    ));
                }
                Line::Head(BlockHead {
                    params: own,
                    label,
                    is_flagged,
                    ..
                }) => {
                    let params = if blocks.is_empty() {
                        params.clone()
                    } else {
                        own
                    };
                    blocks.push(Block {
                        label,
                        is_cold: is_flagged,
                        params,
                        ..Block::default()
                    });
                    is_open = true;
                }
                Line::Code => {
                    let block = parser.current(blocks.last_mut().filter(|_| is_open))?;
                    is_open = !parser.exit(block)?;
                    if is_open {
                        block.insts.push(parser.inst()?);
                    }
                }
            }
            Ok(())
        })?;
        if is_open {
            self.input.next -= 1;
            return Err(self.input.expected(EXIT_WANTED));
        }
        let (values, frame) = self.take_values_and_frame();
        Ok(Function {
            header,
            signature,
            results,
            values,
            frame,
            blocks,
        })
    }

    fn unended(&self) -> Error {
        Error::at(
            self.input.offset(),
            format!("expected {EXIT_WANTED}, before the next block"),
        )
    }
}

pub(super) fn print(printer: &mut Printer, function: &Function) {
    let mut body = BodyPrinter::new(printer, &function.header, &function.values, &function.frame);
    for block in function.blocks.values() {
        body.assign(Role::Defined, block.params.iter().copied());
        for inst in &block.insts {
            let role = if inst.opcode == Opcode::Compute {
                Role::Computed
            } else {
                Role::Defined
            };
            body.assign(role, inst.results().iter().copied());
        }
    }
    body.open("function", |body| {
        let params = &function.blocks[BlockId::ENTRY].params;
        let params = params.iter().map(|&param| body.definition(param)).collect();
        signature(&function.signature, params) + &wrap(" -> ", commas(&function.results), "")
    });
    for (id, block) in &function.blocks {
        let params = if id == BlockId::ENTRY {
            &[][..]
        } else {
            &block.params
        };
        body.block_head(id, params, block.label, flag("cold", block.is_cold));
        for inst in &block.insts {
            let text = body.inst(inst);
            body.code(text, inst.position);
        }
        let text = body.exit(block);
        body.code(text, block.terminator_position);
    }
    printer.line("}");
}

// Signatures.

impl Parser<'_> {
    /// Parameters or arguments, each with how it is passed.
    fn signature(
        &mut self,
        value: fn(&mut Self) -> Parsed<ValueId>,
    ) -> Parsed<(Signature, Vec<ValueId>)> {
        let (mut signature, mut values) = (Signature::default(), Vec::new());
        self.list("()", |parser| {
            let index = values.len() as u32;
            if signature.fixed_arguments.is_none() && parser.input.eat("...") {
                signature.fixed_arguments = Some(index);
            } else {
                values.push(value(parser)?);
                signature
                    .passing
                    .extend(parser.passing()?.map(|passing| (index, passing)));
            }
            Ok(())
        })?;
        Ok((signature, values))
    }

    fn passing(&mut self) -> Parsed<Option<Passing>> {
        let input = &mut self.input;
        Ok(Some(match input.attribute() {
            None => return Ok(None),
            Some("byval") => Passing::ByValue {
                size: input.field("size")?,
                align: input.field("align")?,
            },
            Some("sret") => Passing::StructReturn,
            Some("together") => Passing::Together {
                count: input.field("count")?,
                align: input.field("align")?,
            },
            Some(_) => return Err(input.unknown_attribute("an argument")),
        }))
    }
}

fn signature(signature: &Signature, mut values: Vec<String>) -> String {
    for &(index, passing) in &signature.passing {
        values[index as usize] += &match passing {
            Passing::ByValue { size, align } => format!(" byval size={size} align={align}"),
            Passing::StructReturn => " sret".into(),
            Passing::Together { count, align } => format!(" together count={count} align={align}"),
        };
    }
    if let Some(fixed) = signature.fixed_arguments {
        values.insert(fixed as usize, "...".into());
    }
    format!("({})", commas(values))
}

// Instructions.

impl Parser<'_> {
    fn inst(&mut self) -> Parsed<Inst> {
        let first_token = self.input.next;
        let mut results = Vec::new();
        if self.input.kind() == Kind::Value {
            results = self.separated(Self::definition)?;
            self.input.expect("=")?;
        }
        let (opcode, args) = match (Op::from_name(self.input.peek()), &results[..]) {
            (Some(_), &[result]) => self
                .recipe_of(first_token, result)
                .map(|()| (Opcode::Compute, Vec::new()))?,
            (Some(op), _) => {
                return Err(Error::at(
                    self.input.offset(),
                    format!("`{op}` must have one result"),
                ));
            }
            (None, _) => self.effectful()?,
        };
        Ok(Inst::new(opcode, &results, &args, self.line_position()?))
    }

    fn effectful(&mut self) -> Parsed<(Opcode, Vec<ValueId>)> {
        let word = self
            .input
            .attribute()
            .ok_or_else(|| self.input.expected("an instruction"))?;
        let opcode = match word {
            "call" => return self.call(),
            "bind" => return Ok((Opcode::Bind(self.binding()?), Vec::new())),
            "label" => return Ok((Opcode::Label(self.instance()?), Vec::new())),
            "load" => Opcode::Load(self.access()),
            "store" => Opcode::Store(self.access()),
            "atomic" => Opcode::Atomic(
                self.input
                    .require("an atomic operation", Atomic::from_name)?,
                self.access(),
            ),
            "cast" => Opcode::Cast(self.space()?, self.space()?),
            _ if let Some(gpu) = Gpu::from_name(word) => Opcode::Gpu(gpu),
            "keep" => Opcode::Keep,
            _ => Opcode::Intrinsic(
                Intrinsic::from_name(word).ok_or_else(|| self.input.reject("is no instruction"))?,
            ),
        };
        Ok((opcode, self.rest(Self::operand)?))
    }

    fn space(&mut self) -> Parsed<Space> {
        self.input.require("an address space", Space::from_name)
    }

    fn access(&mut self) -> Access {
        Access {
            space: self.input.read(Space::from_name).unwrap_or(Space::Generic),
            order: self.input.read(Order::from_name).unwrap_or(Order::Plain),
            among: self
                .input
                .read(Threads::from_name)
                .unwrap_or(Threads::System),
        }
    }

    fn call(&mut self) -> Parsed<(Opcode, Vec<ValueId>)> {
        let callee = self.operand()?;
        let (signature, mut args) = self.signature(Self::operand)?;
        args.insert(0, callee);
        let mut call = Call {
            signature,
            ..Call::default()
        };
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "convention" => call.convention = self.convention()?,
                "handler" => call.handler = Some(self.handler()?),
                "returns_twice" => call.returns_twice = true,
                _ => {
                    call.tail = TailCall::from_name(attribute)
                        .ok_or_else(|| self.input.unknown_attribute("a call"))?
                }
            }
        }
        Ok((Opcode::Call(Box::new(call)), args))
    }
}

impl BodyPrinter<'_, '_> {
    fn inst(&mut self, inst: &Inst) -> String {
        if inst.opcode == Opcode::Compute {
            return self.computation(inst.results()[0]);
        }
        // Operands first, so that their `let` lines get the lower numbers.
        inst.args().iter().for_each(|&arg| self.prepare(arg));
        let results = wrap("", self.definitions(inst.results()), " = ");
        let word = match &inst.opcode {
            Opcode::Call(call) => return results + &self.call(call, inst.args()),
            Opcode::Bind(binding) => return self.binding(binding),
            Opcode::Label(label) => return self.label(*label),
            Opcode::Compute => unreachable!("a computation is printed from its recipe"),
            Opcode::Load(access) => format!("load{}", access_words(*access)),
            Opcode::Store(access) => format!("store{}", access_words(*access)),
            Opcode::Atomic(atomic, access) => format!("atomic {atomic}{}", access_words(*access)),
            Opcode::Cast(from, to) => format!("cast {from} {to}"),
            Opcode::Gpu(gpu) => gpu.to_string(),
            Opcode::Keep => "keep".into(),
            Opcode::Intrinsic(intrinsic) => intrinsic.to_string(),
        };
        results + &word + &wrap(" ", self.operands(inst.args()), "")
    }

    fn call(&mut self, call: &Call, args: &[ValueId]) -> String {
        let callee = self.operand(args[0]);
        let arguments = args[1..]
            .iter()
            .map(|&argument| self.operand(argument))
            .collect();
        format!("call {callee}{}", signature(&call.signature, arguments))
            + &self.printer.convention(call.convention)
            + &flag(call.tail, call.tail != TailCall::Never)
            + &flag("returns_twice", call.returns_twice)
            + &handler(call.handler)
    }
}

fn access_words(
    Access {
        order,
        space,
        among,
    }: Access,
) -> String {
    flag(space, space != Space::Generic)
        + &flag(order, order != Order::Plain)
        + &flag(among, among != Threads::System)
}

// Exits.

impl Parser<'_> {
    /// Reads the block's exit, if that is what the line is.
    fn exit(&mut self, block: &mut Block) -> Parsed<bool> {
        let offset = self.input.offset();
        let is_exit = |word| {
            matches!(
                word,
                "unreachable"
                    | "return"
                    | "jump"
                    | "branch"
                    | "switch"
                    | "table"
                    | "indirect"
                    | "invoke"
            )
        };
        let Some(word) = self.input.read(|word| is_exit(word).then_some(word)) else {
            return Ok(false);
        };
        block.terminator = match word {
            "unreachable" => Terminator::Unreachable,
            "return" => Terminator::Return(self.rest(Self::operand)?.into()),
            "invoke" => {
                block.edges = self.separated(Self::edge)?.into();
                Terminator::Invoke
            }
            "jump" => {
                block.edges.push(self.edge()?);
                Terminator::Jump
            }
            _ => {
                let (value, mut cases) = (self.operand()?, Vec::new());
                while self.input.eat(",") {
                    let index = block.edges.len() as u32;
                    block.edges.push(self.edge()?);
                    if matches!(word, "switch" | "table") {
                        cases.extend(
                            self.optional_list("[]", |parser| Ok((parser.input.number()?, index)))?,
                        );
                    }
                }
                choice(word, value, cases, offset)?
            }
        };
        block.terminator_position = self.line_position()?;
        Ok(true)
    }
}

fn choice(
    word: &str,
    value: ValueId,
    mut cases: Vec<(u64, u32)>,
    offset: usize,
) -> Parsed<Terminator> {
    cases.sort_unstable();
    Ok(match word {
        "branch" => Terminator::Branch(value),
        "indirect" => Terminator::Indirect(value),
        "switch" => Terminator::Switch(
            value,
            cases
                .into_iter()
                .map(|(number, edge)| ir_core::ssa::Case { number, edge })
                .collect(),
        ),
        _ if (0..).zip(&cases).all(|(index, case)| case.0 == index) => {
            Terminator::Table(value, cases.into_iter().map(|(_, edge)| edge).collect())
        }
        _ => {
            return Err(Error::at(
                offset,
                "a table must have each number from 0 to its highest, once",
            ));
        }
    })
}

impl BodyPrinter<'_, '_> {
    fn exit(&mut self, block: &Block) -> String {
        let (word, mut cases) = match &block.terminator {
            Terminator::Unreachable => ("unreachable", Vec::new()),
            Terminator::Return(_) => ("return", Vec::new()),
            Terminator::Jump => ("jump", Vec::new()),
            Terminator::Invoke => ("invoke", Vec::new()),
            Terminator::Branch(_) => ("branch", Vec::new()),
            Terminator::Switch(_, cases) => (
                "switch",
                cases.iter().map(|case| (case.number, case.edge)).collect(),
            ),
            Terminator::Table(_, entries) => {
                ("table", (0..).zip(entries.iter().copied()).collect())
            }
            Terminator::Indirect(_) => ("indirect", Vec::new()),
        };
        cases.sort_unstable();
        let mut numbers = vec![Vec::new(); block.edges.len()];
        cases
            .into_iter()
            .for_each(|(number, edge)| numbers[edge as usize].push(number));
        let mut parts: Vec<String> = block
            .terminator
            .args()
            .iter()
            .map(|&arg| self.operand(arg))
            .collect();
        let edge = |(edge, numbers): (&Edge, Vec<u64>)| {
            self.edge(edge) + &wrap(" [", commas(numbers), "]")
        };
        parts.extend(block.edges.iter().zip(numbers).map(edge));
        word.to_string() + &wrap(" ", commas(parts), "")
    }
}
