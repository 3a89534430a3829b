//! Turns a function's body into SSA, one instruction at a time.
//!
//! An LLVM value becomes a list of scalars. Branch targets, the inputs of phis and debug records may all
//! name what comes later, so they are only noted at first, and read once the last block is known.
//!
//! Invariant: the builder sees only well-typed operands.

mod abi;
mod aligned;
mod arithmetic;
mod assembly;
mod atomic;
mod call;
mod control;
mod exceptions;
mod expand;
mod floats;
mod gpu;
mod intrinsic;
mod lanes;
mod memory;
mod operand;
mod simd;
mod varargs;
mod vector;

pub(crate) use abi::carriers;
use ir_core::ssa::{self, Builder};
use ir_core::target::{ConventionId, nvptx};
use ir_core::{BlockId, EntityRef, Error, Header, Recipe, Type, ValueId};
use smallvec::SmallVec;

use self::control::Links;
use self::operand::Locals;
use crate::attributes::FunctionAttributes;
use crate::debug::{self, Notes, Point};
use crate::symbols::{Definition, Symbols};
use crate::syntax::{Cursor, Name};
use crate::types::Types;
use crate::{Context, Result};

pub(crate) type Scalars = SmallVec<[ValueId; 4]>;

/// A function, and the values in it that are to be the addresses of library functions.
pub(crate) struct Lowered {
    function: ssa::Function,
    runtime: Vec<(ValueId, String)>,
}

impl Lowered {
    /// Declares the library functions that it needs.
    pub(crate) fn link(mut self, symbols: &mut Symbols<'_>) -> ssa::Function {
        for (address, name) in self.runtime {
            self.function
                .values
                .set_recipe(address, Recipe::Symbol(symbols.runtime_function(name), 0));
        }
        self.function
    }
}

pub(crate) fn read<'a>(
    context: &'a Context<'a>,
    definition: &'a Definition<'a>,
) -> Result<Lowered> {
    let name = &context.symbols.table[definition.symbol].name;
    lower(context, definition).map_err(|error| error.in_function(name, Some(definition.offset)))
}

fn lower<'a>(context: &'a Context<'a>, definition: &'a Definition<'a>) -> Result<Lowered> {
    let prototype = &definition.prototype;
    if prototype.is_kernel && !context.target.features.has_kernels {
        return Err(Error::new(
            "calling convention `ptx_kernel` is not supported on this target",
        ));
    }
    let mut function = ssa::Function::new(Header {
        section: prototype.section.clone(),
        align: prototype
            .align
            .unwrap_or(if prototype.attributes.has(FunctionAttributes::SMALL) {
                1
            } else {
                16
            }),
        entity: prototype
            .subprogram
            .map(|node| context.metadata.definition(node))
            .transpose()?
            .flatten(),
        wants_frame_pointer: prototype.attributes.has(FunctionAttributes::FRAME_POINTER),
        wants_frame_pointer_unless_leaf: prototype
            .attributes
            .has(FunctionAttributes::NON_LEAF_FRAME_POINTER),
        convention: if prototype.is_kernel {
            nvptx::KERNEL
        } else {
            ConventionId::DEFAULT
        },
        protector: prototype
            .attributes
            .protector()
            .filter(|_| context.target.features.has_stack_protector),
        probes_stack: prototype.attributes.has(FunctionAttributes::PROBE_STACK),
        text_offset: Some(definition.offset),
        ..Header::new(definition.symbol)
    });
    let text_size = definition.body.rest().len();
    let mut body = Body {
        context,
        types: &context.types,
        address: context.types.address,
        definition,
        cursor: definition.body,
        start: definition.body,
        code: Builder::new(&mut function, BlockId::ENTRY),
        locals: Locals::new(text_size),
        links: Links::new(text_size),
        unwinding: Default::default(),
        latest_call: None,
        passed_on: None,
        notes: Notes::default(),
        runtime: Vec::new(),
    };
    body.receive_parameters()?;
    body.blocks()?;
    body.link_blocks()?;
    body.link_pads()?;
    body.locals.check_defined()?;
    let Body {
        locals,
        notes,
        runtime,
        ..
    } = body;
    debug::bind(
        context,
        &notes,
        &|name| locals.defined(name).cloned(),
        &mut function,
    )?;
    Ok(Lowered { function, runtime })
}

struct Body<'a, 'f> {
    context: &'a Context<'a>,
    types: &'a Types<'a>,
    address: Type,
    definition: &'a Definition<'a>,
    cursor: Cursor<'a>,
    /// Where the current instruction begins.
    start: Cursor<'a>,
    code: Builder<'f>,
    locals: Locals<'a>,
    links: Links<'a>,
    unwinding: exceptions::Unwinding<'a>,
    /// Where the latest call that the text makes to a function stands.
    latest_call: Option<Point>,
    /// The block of the latest `musttail` call, and the carriers of its result.
    passed_on: Option<(BlockId, Scalars)>,
    notes: Notes<'a>,
    runtime: Vec<(ValueId, String)>,
}

impl<'a> Body<'a, '_> {
    fn ill_typed(&self) -> Error {
        self.start
            .error("the operands of this instruction have the wrong types")
    }

    fn require(&self, is_well_typed: bool) -> Result<()> {
        if is_well_typed {
            Ok(())
        } else {
            Err(self.ill_typed())
        }
    }

    /// After all the code so far.
    fn point(&self) -> Point {
        Point {
            block: self.code.block,
            index: self.code.function.blocks[self.code.block].insts.len() as u32,
        }
    }

    fn blocks(&mut self) -> Result<()> {
        self.cursor.expect(b'{')?;
        loop {
            let place = self.cursor;
            let label = place
                .is_label()
                .then(|| self.cursor.bare_name())
                .transpose()?;
            self.cursor.eat(b':');
            let label = self.locals.name_or_next(label);
            self.links.define(label, self.code.block, &place)?;
            while !self.statement()? {}
            if self.cursor.eat(b'}') {
                return self.cursor.expect_end();
            }
            self.code.block = self.code.add_block();
        }
    }

    /// Reads an instruction or a debug record, and says whether it ends its block.
    fn statement(&mut self) -> Result<bool> {
        if let Some(record) = debug::skip_record(&mut self.cursor)? {
            self.notes.records.push((self.point(), record));
            return Ok(false);
        }
        let (place, before) = (self.cursor, self.point());
        let mut name = None;
        if self.cursor.peek() == b'%' {
            name = Some(self.cursor.name(b'%')?);
            self.cursor.expect(b'=')?;
        }
        self.start = self.cursor;
        let opcode = self.cursor.word();
        let is_plain_exit = self.terminator(opcode)?;
        let result = if is_plain_exit {
            None
        } else {
            self.instruction(opcode)?
        };
        let is_exit = is_plain_exit || opcode == "invoke";
        self.attachments(before, is_exit, opcode == "alloca")?;
        match (result, name) {
            (Some(scalars), name) => self.define(name, scalars, &place)?,
            (None, Some(name)) => {
                return Err(
                    place.error(format!("`%{name}` names an instruction that has no result"))
                );
            }
            (None, None) => {}
        }
        Ok(is_exit)
    }

    fn define(
        &mut self,
        name: Option<Name<'a>>,
        scalars: Scalars,
        place: &Cursor<'a>,
    ) -> Result<()> {
        let name = self.locals.name_or_next(name);
        self.locals
            .define(name, scalars, &mut self.code.function.values, place)
    }

    /// Gives the result, if the instruction has one.
    fn instruction(&mut self, opcode: &str) -> Result<Option<Scalars>> {
        Ok(Some(match opcode {
            "load" => self.load()?,
            "store" => return self.store().map(|()| None),
            "getelementptr" => self.element_address()?,
            "alloca" => self.allocate()?,
            "addrspacecast" => self.change_space()?,
            "atomicrmw" => self.read_modify_write()?,
            "cmpxchg" => self.compare_exchange()?,
            "fence" => return self.fence().map(|()| None),
            "call" | "tail" | "musttail" | "notail" => return self.call(opcode),
            "invoke" => return self.invoke(),
            "landingpad" => self.landing_pad()?,
            "phi" => self.phi()?,
            "icmp" | "fcmp" => self.compare(opcode == "fcmp")?,
            "select" => self.select()?,
            "freeze" => self.freeze()?,
            "fneg" => self.negate()?,
            "frem" => self.float_remainder()?,
            "va_arg" => self.next_argument()?,
            "bitcast" => self.bitcast()?,
            "extractvalue" => self.extract_value()?,
            "insertvalue" => self.insert_value()?,
            "extractelement" => self.extract_element()?,
            "insertelement" => self.insert_element()?,
            "shufflevector" => self.shuffle()?,
            _ if let Some(op) = arithmetic::binary_op(opcode) => self.binary(op)?,
            _ if let Some(op) = arithmetic::conversion_op(opcode) => self.convert(op)?,
            _ if is_opcode(opcode) => {
                return Err(self.start.unsupported(format_args!("`{opcode}`")));
            }
            _ => return Err(self.start.expected("an instruction")),
        }))
    }

    /// Reads what trails an instruction, whose code begins at `before`.
    fn attachments(&mut self, before: Point, is_exit: bool, is_allocation: bool) -> Result<()> {
        let metadata = &self.context.metadata;
        while self.cursor.eat(b',') {
            if self.cursor.eat_word("align") {
                self.cursor.alignment()?;
                continue;
            }
            self.cursor.expect(b'!')?;
            match (self.cursor.word(), self.code.function.header.entity) {
                ("dbg", Some(function)) => {
                    let position = Some(metadata.position(&mut self.cursor, function)?);
                    let blocks = self
                        .code
                        .function
                        .blocks
                        .values_mut()
                        .skip(before.block.index());
                    for (block, first) in
                        blocks.zip(std::iter::once(before.index).chain(std::iter::repeat(0)))
                    {
                        block.insts[first as usize..]
                            .iter_mut()
                            .for_each(|inst| inst.position = position);
                        if is_exit {
                            block.terminator_position = position;
                        }
                    }
                }
                ("DIAssignID", Some(_)) => {
                    let id = debug::assignment_id(&mut self.cursor)?;
                    self.notes.tag(id, before, self.point(), is_allocation);
                }
                ("prof", _) if is_exit => self
                    .links
                    .weigh(&metadata.branch_weights(&mut self.cursor)?),
                _ => debug::skip_node(&mut self.cursor)?,
            }
        }
        Ok(())
    }
}

/// Whether a word begins an instruction of LLVM's, supported or not.
fn is_opcode(word: &str) -> bool {
    const OTHERS: &str = "ret br switch indirectbr unreachable load store getelementptr alloca call tail musttail \
        notail phi icmp fcmp select freeze fneg frem bitcast extractvalue insertvalue extractelement insertelement \
        shufflevector invoke callbr resume landingpad catchswitch catchret catchpad cleanupret cleanuppad fence \
        cmpxchg atomicrmw va_arg addrspacecast";
    arithmetic::binary_op(word)
        .or(arithmetic::conversion_op(word))
        .is_some()
        || OTHERS.split(' ').any(|it| it == word)
}
