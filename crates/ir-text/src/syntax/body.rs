//! What the functions of all stages share: headers, frames, blocks, edges, places and bindings.

use ir_core::source::{EntityId, PositionId};
use ir_core::{
    Binding, BlockId, Bound, Edge, EntityRef, Error, Fragment, Frame, Function, Header, Instance,
    Place, Protector, SecondaryMap, Slot, SlotId, SlotRole, Storage, SymbolId, ValueId, Values,
};
use rustc_hash::FxHashMap;

use super::source::fragment;
use super::values::{Declared, Printed};
use crate::lexer::{Kind, quote};
use crate::parser::{Names, Parsed, Parser, numbered};
use crate::printer::{Printer, commas, defaulted, flag, optional, wrap};

/// The function that is being read.
#[derive(Default)]
pub(crate) struct ParsedBody<'a> {
    pub(super) entity: Option<EntityId>,
    pub(super) values: Values,
    pub(super) frame: Frame,
    pub(super) names: Names<'a, Declared>,
    pub(super) expression_depth: usize,
    blocks: FxHashMap<&'a str, BlockId>,
}

/// Prints one function.
pub(super) struct BodyPrinter<'p, 'a> {
    pub printer: &'p mut Printer<'a>,
    pub header: &'p Header,
    pub values: &'p Values,
    pub frame: &'p Frame,
    pub printed: SecondaryMap<ValueId, Printed>,
    pub name_count: u32,
}

/// The line that begins a block.
pub(super) struct BlockHead {
    pub params: Vec<ValueId>,
    pub label: Option<SymbolId>,
    pub premise: Option<ValueId>,
    /// Whether it has the one flag that blocks of its stage can have.
    pub is_flagged: bool,
}

/// A line that each stage reads in its own way.
pub(super) enum Line {
    Head(BlockHead),
    /// The parser stands at its start.
    Code,
}

// Functions and frames.

impl Parser<'_> {
    /// Reads a function from its symbol on. `stage` reads what follows the symbol.
    pub(super) fn function(
        &mut self,
        start: usize,
        stage: impl FnOnce(&mut Self, Header) -> Parsed<Function>,
    ) -> Parsed {
        let header = Header {
            text_offset: Some(start),
            ..Header::new(self.symbol()?)
        };
        self.body = ParsedBody::default();
        self.declare_slots_and_blocks()?;
        let function = stage(self, header)?;
        self.check_values_are_declared()?;
        if self.body.blocks.is_empty() {
            return Err(Error::at(start, "a function needs a block"));
        }
        self.module.functions.push(function);
        Ok(())
    }

    /// Looks ahead through the body, since slots and blocks may be named before their lines.
    fn declare_slots_and_blocks(&mut self) -> Parsed {
        let (resume, end) = (self.input.next, self.input.line_end());
        if self.input.text_at(end - 1) != "{" {
            self.input.next = end;
            return self.input.expect("{");
        }
        for line in self.input.lines(end + 1) {
            self.input.next = line.start;
            if self.input.text_at(line.end - 1) == ":" {
                let (name, id) = (
                    self.input.take(Kind::Word)?,
                    BlockId::new(self.body.blocks.len()),
                );
                self.body
                    .blocks
                    .insert(name, id)
                    .map_or(Ok(()), |_| Err(self.input.reject("is defined twice")))?;
            } else if numbered(self.input.peek(), "slot").is_some() {
                self.slot_definition()?;
                self.input.take(Kind::Newline)?;
            } else if numbered(self.input.peek(), "local").is_some() {
                self.local_definition()?;
                self.input.take(Kind::Newline)?;
            }
        }
        self.input.next = resume;
        Ok(())
    }

    fn slot_definition(&mut self) -> Parsed {
        self.input
            .expect(&self.body.frame.slots.next_key().to_string())?;
        self.input.expect("=")?;
        let mut slot = Slot::new(
            self.input
                .require("a role, such as `local`", SlotRole::from_name)?,
            0,
            1,
        );
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "size" => slot.size = self.input.assigned()?,
                "align" => slot.align = self.input.assigned()?,
                "offset" => slot.offset = self.input.assigned()?,
                _ => return Err(self.input.unknown_attribute("a slot")),
            }
        }
        self.body.frame.slots.push(slot);
        Ok(())
    }

    fn local_definition(&mut self) -> Parsed {
        self.input
            .expect(&format!("local{}", self.body.frame.locals.len()))?;
        self.input.expect("=")?;
        let ty = self.ty()?;
        self.body.frame.locals.push(ty);
        Ok(())
    }

    pub(super) fn header_attributes(&mut self, header: &mut Header) -> Parsed {
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "section" => header.section = Some(self.input.assigned_string()?),
                "align" => header.align = self.input.assigned()?,
                "convention" => header.convention = self.convention()?,
                "frame_pointer" => header.wants_frame_pointer = true,
                "frame_pointer_unless_leaf" => header.wants_frame_pointer_unless_leaf = true,
                "probe_stack" => header.probes_stack = true,
                "protector" => {
                    self.input.expect("=")?;
                    header.protector = Some(
                        self.input
                            .require("`buffers`, `strong` or `always`", Protector::from_name)?,
                    );
                }
                "personality" => header.exceptions = Some(Box::new(self.exceptions()?)),
                "entity" => {
                    header.entity = Some(self.input.expect("=").and_then(|()| self.entity())?)
                }
                _ => self.symbol_attribute(header.symbol, attribute, "a function")?,
            }
        }
        self.body.entity = header.entity;
        Ok(())
    }

    fn frame_attributes(&mut self) -> Parsed {
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "stack_depth" => self.body.frame.stack_depth = self.input.assigned()?,
                "pointer_depth" => self.body.frame.pointer_depth = Some(self.input.assigned()?),
                "base_local" => self.body.frame.base_local = Some(self.input.assigned()?),
                "operand_depth" => self.body.frame.operand_depth = self.input.assigned()?,
                _ => return Err(self.input.unknown_attribute("a frame")),
            }
        }
        Ok(())
    }

    /// Reads a body, and hands its stage the lines that are not the same in all. `block_flag` is the word, if
    /// any, that this stage's blocks may carry.
    pub(super) fn body(
        &mut self,
        block_flag: &str,
        mut stage: impl FnMut(&mut Self, Line) -> Parsed,
    ) -> Parsed {
        self.braces(|parser| {
            let end = parser.input.line_end();
            if parser.input.text_at(end - 1) == ":" {
                let head = parser.block_head(block_flag)?;
                stage(parser, Line::Head(head)).and_then(|()| parser.input.expect(":"))
            } else if ["slot", "local"]
                .iter()
                .any(|prefix| numbered(parser.input.peek(), prefix).is_some())
            {
                parser.input.next = end;
                Ok(())
            } else if parser.input.eat("frame") {
                parser.frame_attributes()
            } else if parser.input.eat("let") {
                parser.let_definition()
            } else {
                stage(parser, Line::Code)
            }
        })
    }

    pub(super) fn take_values_and_frame(&mut self) -> (Values, Frame) {
        (
            std::mem::take(&mut self.body.values),
            std::mem::take(&mut self.body.frame),
        )
    }
}

impl<'p, 'a> BodyPrinter<'p, 'a> {
    pub(super) fn new(
        printer: &'p mut Printer<'a>,
        header: &'p Header,
        values: &'p Values,
        frame: &'p Frame,
    ) -> Self {
        Self {
            printer,
            header,
            values,
            frame,
            printed: SecondaryMap::new(),
            name_count: 0,
        }
    }

    /// Prints the first line, with what `signature` gives after the symbol, and then the frame.
    pub(super) fn open(&mut self, keyword: &str, signature: impl FnOnce(&mut Self) -> String) {
        let (header, frame) = (self.header, self.frame);
        let signature = signature(self);
        // The signature may have needed `let` lines, which belong inside the body.
        let lets = std::mem::take(&mut self.printer.output);
        let printer = &mut *self.printer;
        let head = format!("{keyword} {}{signature}", printer.symbol(header.symbol))
            + &printer.symbol_attributes(header.symbol)
            + &optional("section", header.section.as_ref().map(quote))
            + &defaulted("align", header.align, 1)
            + &printer.convention(header.convention)
            + &flag("frame_pointer", header.wants_frame_pointer)
            + &flag(
                "frame_pointer_unless_leaf",
                header.wants_frame_pointer_unless_leaf,
            )
            + &flag("probe_stack", header.probes_stack)
            + &optional("protector", header.protector)
            + &header
                .exceptions
                .as_ref()
                .map_or(String::new(), |exceptions| printer.exceptions(exceptions))
            + &optional("entity", header.entity.map(|entity| printer.entity(entity)));
        printer.line(head + " {");
        let depths = defaulted("stack_depth", frame.stack_depth, 0)
            + &optional("pointer_depth", frame.pointer_depth)
            + &optional("base_local", frame.base_local)
            + &defaulted("operand_depth", frame.operand_depth, 0);
        if !depths.is_empty() {
            printer.indented(format!("frame{depths}"));
        }
        for (
            id,
            &Slot {
                role,
                size,
                align,
                offset,
            },
        ) in &frame.slots
        {
            let attributes = defaulted("align", align, 1) + &defaulted("offset", offset, 0);
            printer.indented(format!("{id} = {role} size={size}{attributes}"));
        }
        for (index, ty) in frame.locals.iter().enumerate() {
            printer.indented(format!("local{index} = {ty}"));
        }
        printer.output += &lets;
    }

    /// Prints a line of code.
    pub(super) fn code(&mut self, text: String, position: Option<PositionId>) {
        let position = position.map_or(String::new(), |id| {
            self.printer.position(id, self.header.entity)
        });
        self.printer.indented(text + &wrap(" at ", position, ""));
    }
}

// Blocks and edges.

impl Parser<'_> {
    fn block_head(&mut self, block_flag: &str) -> Parsed<BlockHead> {
        self.input.take(Kind::Word)?;
        let mut head = BlockHead {
            params: self.optional_list("()", Self::definition)?,
            label: None,
            premise: None,
            is_flagged: false,
        };
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "label" => head.label = Some(self.input.expect("=").and_then(|()| self.symbol())?),
                "given" if block_flag != "cold" => {
                    head.premise = Some(self.input.expect("=").and_then(|()| self.operand())?)
                }
                _ if attribute == block_flag => head.is_flagged = true,
                _ => return Err(self.input.unknown_attribute("a block")),
            }
        }
        Ok(head)
    }

    /// The block that a line of code belongs to.
    pub(super) fn current<'b, T>(&self, last: Option<(BlockId, &'b mut T)>) -> Parsed<&'b mut T> {
        last.map(|(_, block)| block)
            .ok_or_else(|| self.input.expected("the name of a block, as in `entry:`"))
    }

    pub(super) fn edge(&mut self) -> Parsed<Edge> {
        let name = self.input.take(Kind::Word)?;
        let target = *self
            .body
            .blocks
            .get(name)
            .ok_or_else(|| self.input.reject("is not a block of this function"))?;
        Ok(Edge {
            target,
            args: self.optional_list("()", Self::operand)?.into(),
        })
    }
}

impl BodyPrinter<'_, '_> {
    pub(super) fn block_head(
        &mut self,
        id: BlockId,
        params: &[ValueId],
        label: Option<SymbolId>,
        flag: String,
    ) {
        let params = wrap("(", self.definitions(params), ")");
        let label = optional("label", label.map(|label| self.printer.symbol(label)));
        self.printer.line(format!("{id}{params}{label}{flag}:"));
    }

    pub(super) fn premise(&mut self, premise: Option<ValueId>) -> String {
        optional("given", premise.map(|condition| self.operand(condition)))
    }

    pub(super) fn edge(&mut self, edge: &Edge) -> String {
        format!(
            "{}{}",
            edge.target,
            wrap("(", self.operands(&edge.args), ")")
        )
    }

    /// The line that gives the edges of allocated or finished code.
    pub(super) fn successors(&mut self, edges: &[Edge]) {
        if !edges.is_empty() {
            let edges = commas(edges.iter().map(|edge| self.edge(edge)));
            self.printer.indented(format!("-> {edges}"));
        }
    }
}

// Places.

impl Parser<'_> {
    pub(super) fn slot(&mut self) -> Parsed<SlotId> {
        let number = self
            .input
            .require("a slot, as in `slot0`", |word| numbered(word, "slot"))?;
        self.slot_numbered(number)
    }

    fn slot_numbered(&self, number: usize) -> Parsed<SlotId> {
        let is_declared = number < self.body.frame.slots.len();
        is_declared
            .then(|| SlotId::new(number))
            .ok_or_else(|| self.input.reject("is not declared"))
    }

    pub(super) fn storage(&mut self) -> Parsed<Storage> {
        if let Some(number) = self.input.read(|name| numbered(name, "$local")) {
            let is_declared = number < self.body.frame.locals.len();
            return is_declared
                .then_some(Storage::Local(number as u32))
                .ok_or_else(|| self.input.reject("is not declared"));
        }
        if let Some(number) = self
            .input
            .read(|name| numbered(name, "$operand")?.try_into().ok())
        {
            return Ok(Storage::Operand(number));
        }
        match self.input.read(|name| numbered(name, "$slot")) {
            Some(number) => self.slot_numbered(number).map(Storage::Slot),
            None => self.register().map(Storage::Register),
        }
    }

    pub(super) fn place(&mut self) -> Parsed<Place> {
        self.place_of(None)
    }

    /// A place that has `usual_bits` if it does not say, or failing that is its whole storage.
    pub(super) fn place_of(&mut self, usual_bits: Option<u32>) -> Parsed<Place> {
        let storage = self.storage()?;
        let (offset, bits) = match self.bit_range()? {
            Some(range) => range,
            None if self.input.eat(":") => (0, self.input.number()?),
            None => {
                let bits = usual_bits.map_or(
                    storage_bits(storage, &self.body.frame, &self.module),
                    u64::from,
                );
                (
                    0,
                    bits.try_into().map_err(|_| {
                        self.input
                            .reject("is too large to be one place: give its bits")
                    })?,
                )
            }
        };
        Ok(Place {
            storage,
            offset,
            bits,
        })
    }
}

fn storage_bits(storage: Storage, frame: &Frame, module: &ir_core::Module) -> u64 {
    match storage {
        Storage::Register(register) => module.target.registers[register].bits.into(),
        Storage::Slot(slot) => frame.slots[slot].size.saturating_mul(8),
        Storage::Local(index) => frame.locals[index as usize].bits().into(),
        Storage::Operand(_) => Storage::OPERAND_BITS.into(),
    }
}

impl BodyPrinter<'_, '_> {
    pub(super) fn place(&self, place: Place) -> String {
        self.place_of(
            place,
            storage_bits(place.storage, self.frame, self.printer.module),
        )
    }

    pub(super) fn place_of(
        &self,
        Place {
            storage,
            offset,
            bits,
        }: Place,
        usual_bits: u64,
    ) -> String {
        let storage = match storage {
            Storage::Register(register) => self.printer.register(register),
            Storage::Slot(slot) => format!("${slot}"),
            Storage::Local(index) => format!("$local{index}"),
            Storage::Operand(index) => format!("$operand{index}"),
        };
        match offset {
            0 if u64::from(bits) == usual_bits => storage,
            0 => format!("{storage}:{bits}"),
            _ => format!("{storage}[{offset}, {bits}]"),
        }
    }
}

// Bindings and labels.

impl Parser<'_> {
    /// What follows `bind`.
    pub(super) fn binding(&mut self) -> Parsed<Binding> {
        let variable = self.instance()?;
        let fragment = self
            .bit_range()?
            .map(|(offset, bits)| Fragment { offset, bits });
        let wanted = "`=`, `at` or `unknown`";
        let to = match self.input.require(wanted, |word| {
            matches!(word, "=" | "at" | "unknown").then_some(word)
        })? {
            "=" => Bound::Value(self.operand()?),
            "at" => Bound::Memory(self.operand()?),
            _ => Bound::Unknown,
        };
        Ok(Binding {
            variable,
            fragment,
            to,
        })
    }
}

impl BodyPrinter<'_, '_> {
    pub(super) fn binding(&mut self, binding: &Binding) -> String {
        let to = match binding.to {
            Bound::Value(value) => format!("= {}", self.operand(value)),
            Bound::Memory(address) => format!("at {}", self.operand(address)),
            Bound::Unknown => "unknown".into(),
        };
        format!(
            "bind {}{} {to}",
            self.printer.instance(binding.variable),
            fragment(binding.fragment)
        )
    }

    pub(super) fn label(&mut self, label: Instance) -> String {
        format!("label {}", self.printer.instance(label))
    }
}
