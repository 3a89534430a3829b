//! Translates a function's body to SSA, one instruction at a time.
//!
//! An LLVM value becomes a list of parts. Branch targets, the inputs of phis and debug records
//! may all name something that is defined later, so they are only noted at first, and resolved
//! after the last block has been read.
//!
//! Invariant: the builder sees only well-typed operands.

mod aarch64;
mod abi;
mod aligned;
mod arithmetic;
mod asm_goto;
mod asm_statement;
mod assembly;
mod atomic;
mod call;
mod carriers;
mod constrained;
mod control;
mod dynamic;
mod edges;
mod exceptions;
mod expectations;
mod floats;
mod frames;
mod freezes;
mod gpu;
mod hints;
mod integers;
mod intrinsic;
mod lanes;
mod lanewise;
mod locals;
mod math;
mod memory;
mod naked;
mod named_registers;
mod operand;
mod overruns;
mod promises;
mod results;
mod simd128;
mod trap;
mod vector;
mod vector_registers;
mod whole_vectors;
mod x86;

pub(crate) use carriers::{Carriers, Returned};
use ir_core::source::PositionId;
use ir_core::ssa::{self, Builder, Promise, SizeLimit};
use ir_core::target::{ConventionId, Extension, Isa, VectorAbi, nvptx};
use ir_core::{
    BlockId, BodyKind, EntityRef, Error, Header, Inlining, Origin, Recipe, Type, ValueId, Values,
};
pub(crate) use trap::TrapFunctions;

use self::call::MustTailResults;
use self::edges::PendingEdges;
use self::exceptions::Unwinding;
use self::expectations::Expectations;
use self::locals::Locals;
use crate::attributes::FunctionAttributes;
use crate::debug::{self, AssignId, Notes, Point};
use crate::symbols::{Definition, Symbols};
use crate::syntax::{Cursor, Name, attachment, record};
use crate::types::{Scalars, Types};
use crate::{Context, Result, protection, section_pragmas};

/// The alignment of a function that states none and is not optimised for size.
const DEFAULT_FUNCTION_ALIGN: u32 = 16;

/// A translated function that does not have the addresses of its library calls yet. Functions are
/// translated in parallel, so they cannot add to the symbol table themselves.
pub(crate) struct UnlinkedFunction {
    function: ssa::Function,
    library_callees: Vec<LibraryCallee>,
}

/// A placeholder for the address of a function in the C library or the compiler's runtime.
struct LibraryCallee {
    address: ValueId,
    name: String,
}

impl UnlinkedFunction {
    /// Declares the library functions that the function calls, and fills in their addresses.
    pub(crate) fn link(mut self, symbols: &mut Symbols<'_>) -> ssa::Function {
        for callee in self.library_callees {
            let symbol = symbols.runtime_function(callee.name);
            let values = &mut self.function.values;
            values.set_recipe(callee.address, Recipe::Symbol(symbol, 0));
        }
        self.function
    }
}

/// Translates one function. An error names the function.
pub(crate) fn read<'a>(
    context: &'a Context<'a>,
    definition: &'a Definition<'a>,
) -> Result<UnlinkedFunction> {
    let name = &context.symbols.table[definition.symbol].name;
    translate(context, definition).map_err(|error| error.in_function(name, Some(definition.offset)))
}

fn translate<'a>(
    context: &'a Context<'a>,
    definition: &'a Definition<'a>,
) -> Result<UnlinkedFunction> {
    let mut function = ssa::Function::new(header(context, definition)?);
    let mut body = Body::new(context, definition, &mut function);
    body.receive_parameters()?;
    body.blocks()?;
    body.resolve_edges()?;
    body.resolve_landing_pads()?;
    body.locals.check_all_defined()?;
    body.expectations.resolve(&mut body.code.function.values);
    body.resolve_freezes();

    let Body {
        locals,
        notes,
        library_callees,
        ..
    } = body;
    let lookup = |name: &Name<'a>| locals.defined(name).cloned();
    debug::bind(context, &notes, &lookup, &mut function)?;
    let attributes = definition.prototype.attributes;
    if attributes.has(FunctionAttributes::NAKED) {
        naked::strip(&mut function, &context.target)?;
    }
    Ok(UnlinkedFunction {
        function,
        library_callees,
    })
}

fn header<'a>(context: &Context<'a>, definition: &Definition<'a>) -> Result<Header> {
    let prototype = &definition.prototype;
    let attributes = prototype.attributes;
    let features = &context.target.features;
    if prototype.is_kernel && !features.has_kernels {
        let message = "calling convention `ptx_kernel` is not supported on this target";
        return Err(Error::new(message));
    }
    let align = match prototype.align {
        Some(stated) => stated,
        None if attributes.has(FunctionAttributes::SMALL) => 1,
        None => DEFAULT_FUNCTION_ALIGN,
    };
    let entity = match prototype.subprogram {
        Some(node) => context.metadata.definition(node)?,
        None => None,
    };
    let prefix = match prototype.type_signature {
        Some(node) => context.metadata.words(node)?,
        None => Vec::new(),
    };
    let convention = if prototype.is_kernel {
        nvptx::KERNEL
    } else {
        ConventionId::DEFAULT
    };
    let protector = attributes.protector();
    let is_interposable = context.metadata.has_interposition
        && definition.kind == BodyKind::Plain
        && !context.symbols.table[definition.symbol].is_near;
    let setting = |key| context.group_texts.get(prototype, key);
    let cpu = setting("target-cpu")?.unwrap_or_default();
    let enabled = setting("target-features")?.unwrap_or_default();
    let mut extensions = crate::extensions::of(context.target.isa, &cpu, &enabled);
    if context.target.abi.vectors == VectorAbi::Simd128 {
        extensions.insert(Extension::Simd128);
    }
    // PTX has no way to say which instructions are stops.
    let is_rearranged = entity.is_some_and(|it| context.metadata.has_been_optimised(it))
        && !attributes.has(FunctionAttributes::UNOPTIMISED)
        && context.target.isa != Some(Isa::Nvptx);
    Ok(Header {
        is_rearranged,
        is_reorderable: !attributes.has(FunctionAttributes::UNOPTIMISED),
        extensions,
        inlining: if is_interposable {
            Inlining::Never
        } else {
            attributes.inlining()
        },
        body: definition.kind,
        is_unoptimised: attributes.has(FunctionAttributes::UNOPTIMISED)
            && context.metadata.is_optimised,
        section: section_pragmas::of_function(context, prototype)?,
        protection: protection::of_function(context, prototype)?,
        align,
        prefix,
        entity,
        wants_frame_pointer: attributes.has(FunctionAttributes::FRAME_POINTER),
        wants_frame_pointer_unless_leaf: attributes.has(FunctionAttributes::NON_LEAF_FRAME_POINTER),
        reserves_frame_pointer: attributes.has(FunctionAttributes::RESERVED_FRAME_POINTER),
        convention,
        protector: protector.filter(|_| features.has_stack_protector),
        probes_stack: attributes.has(FunctionAttributes::PROBE_STACK),
        is_profiled: is_profiled(attributes, context.target.isa)?,
        text_offset: Some(definition.offset),
        ..Header::new(definition.symbol)
    })
}

/// Whether a function has `-pg`. We call the profiler only as the C libraries of Linux expect.
fn is_profiled(attributes: FunctionAttributes, isa: Option<Isa>) -> Result<bool> {
    let calls_mcount = attributes.has(FunctionAttributes::CALLS_MCOUNT);
    let calls_underscore_mcount = attributes.has(FunctionAttributes::CALLS_UNDERSCORE_MCOUNT);
    match (calls_mcount, calls_underscore_mcount, isa) {
        (false, false, _) => Ok(false),
        (true, false, Some(Isa::X86_64)) | (false, true, Some(Isa::Aarch64)) => Ok(true),
        _ => Err(Error::new("`-pg` is not supported on this target")),
    }
}

/// The state of translating one body. Each submodule adds the methods for a family of
/// instructions. Such a method reads what follows the opcode, and returns the result's parts.
struct Body<'a, 'f> {
    context: &'a Context<'a>,
    types: &'a Types<'a>,
    address_type: Type,
    definition: &'a Definition<'a>,
    cursor: Cursor<'a>,
    /// The opcode of the current instruction, where most errors point.
    start: Cursor<'a>,
    code: Builder<'f>,
    locals: Locals<'a>,
    pending: PendingEdges<'a>,
    unwinding: Unwinding<'a>,
    expectations: Expectations,
    /// The operands of the `freeze` instructions.
    frozen: Vec<ValueId>,
    /// The latest call that the text itself makes. Intrinsics and library calls do not count.
    latest_call: Option<Point>,
    must_tail: Option<MustTailResults>,
    /// Where the function leaves its result, if that comes back in memory.
    result_address: Option<ValueId>,
    notes: Notes<'a>,
    has_lifetime_markers: bool,
    /// An address has been computed from a constant global's, and may lie in another object.
    leaves_constants: bool,
    /// The results of `ptrtoint`, if the function has unaliased parameters.
    addresses_as_numbers: Vec<ValueId>,
    library_callees: Vec<LibraryCallee>,
    size_limit: SizeLimit,
    /// How many scalars the vectors and aggregates among the operands so far have had.
    operand_count: usize,
}

/// What the attachments of an instruction need to know about it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InstructionKind {
    Terminator,
    Alloca,
    Phi,
    Other,
}

impl<'a, 'f> Body<'a, 'f> {
    fn new(
        context: &'a Context<'a>,
        definition: &'a Definition<'a>,
        function: &'f mut ssa::Function,
    ) -> Self {
        let text_size = definition.body.rest().len();
        let entity = function.header.entity;
        Self {
            context,
            types: &context.types,
            address_type: context.target.address_type(),
            definition,
            cursor: definition.body,
            start: definition.body,
            code: Builder::new(function, BlockId::ENTRY),
            locals: Locals::new(text_size),
            pending: PendingEdges::new(text_size),
            unwinding: Unwinding::default(),
            expectations: Expectations::default(),
            frozen: Vec::new(),
            latest_call: None,
            must_tail: None,
            result_address: None,
            notes: Notes::new(context, &definition.prototype, entity),
            has_lifetime_markers: false,
            leaves_constants: false,
            addresses_as_numbers: Vec::new(),
            library_callees: Vec::new(),
            size_limit: SizeLimit::default(),
            operand_count: 0,
        }
    }

    fn values(&self) -> &Values {
        &self.code.function.values
    }

    fn values_mut(&mut self) -> &mut Values {
        &mut self.code.function.values
    }

    /// Whether `values` have exactly these types, in order.
    fn have_types(&self, values: &[ValueId], types: &[Type]) -> bool {
        locals::have_types(self.values(), values, types)
    }

    /// Whether all of `values` have type `ty`.
    fn all_have_type(&self, values: &[ValueId], ty: Type) -> bool {
        values.iter().all(|&value| self.code.ty(value) == ty)
    }

    fn type_error(&self) -> Error {
        let message = "the operands of this instruction have the wrong types";
        self.start.error(message)
    }

    /// Fails with a type error at the current instruction, unless `is_well_typed`.
    fn require(&self, is_well_typed: bool) -> Result<()> {
        if !is_well_typed {
            return Err(self.type_error());
        }
        Ok(())
    }

    /// Fails if the current instruction has made the function too large.
    fn check_size(&self) -> Result<()> {
        // Stores, calls and phis take room without making values. An operation has three operands.
        let size = self.values().len().max(self.operand_count / 3);
        self.size_limit.check(size, self.code.origin)
    }

    /// The point at which the next instruction will be added.
    fn point(&self) -> Point {
        let block = self.code.block;
        let index = self.code.function.blocks[block].insts.len() as u32;
        Point { block, index }
    }

    /// Reads the body from its opening brace to its closing one.
    fn blocks(&mut self) -> Result<()> {
        self.cursor.expect(b'{')?;
        loop {
            self.block()?;
            if self.cursor.eat(b'}') {
                self.withdraw_promises();
                return self.cursor.expect_end();
            }
            self.code.block = self.code.add_block();
        }
    }

    /// Reads a block's label, if it has one, and everything up to and including its terminator.
    fn block(&mut self) -> Result<()> {
        let at = self.cursor;
        let mut label = None;
        if at.is_label() {
            label = Some(self.cursor.bare_name()?);
        }
        self.cursor.eat(b':');
        let label = self.locals.name_or_next_number(label);
        self.pending.define_label(label, self.code.block, &at)?;
        loop {
            if let Some(text) = record::skip(&mut self.cursor)? {
                self.notes.add_record(self.point(), text);
                continue;
            }
            let kind = self.instruction()?;
            if kind == InstructionKind::Terminator {
                return Ok(());
            }
        }
    }

    /// Reads one instruction, with the name of its result and its attachments.
    fn instruction(&mut self) -> Result<InstructionKind> {
        let at = self.cursor;
        let code_start = self.point();
        self.code.origin = Origin::at(at.offset());
        self.size_limit.add_instruction();
        let mut name = None;
        if self.cursor.peek() == b'%' {
            name = Some(self.cursor.name(b'%')?);
            self.cursor.expect(b'=')?;
        }

        self.start = self.cursor;
        let opcode = self.cursor.word();
        let kind = match opcode {
            "br" | "ret" | "switch" | "indirectbr" | "resume" | "unreachable" | "invoke"
            | "callbr" => InstructionKind::Terminator,
            "alloca" => InstructionKind::Alloca,
            "phi" => InstructionKind::Phi,
            _ => InstructionKind::Other,
        };
        let result = if kind == InstructionKind::Terminator {
            self.terminator(opcode)?
        } else {
            self.operation(opcode)?
        };
        self.attachments(code_start, kind)?;
        self.check_size()?;

        if let Some(scalars) = result {
            if let ("select", Some(name)) = (opcode, &name) {
                self.notes.add_select(name, &scalars);
            }
            self.define(name, scalars, &at)?;
        } else if let Some(name) = name {
            return Err(at.error(format!("`%{name}` names an instruction that has no result")));
        }
        Ok(kind)
    }

    fn define(&mut self, name: Option<Name<'a>>, scalars: Scalars, at: &Cursor<'a>) -> Result<()> {
        let name = self.locals.name_or_next_number(name);
        let values = &mut self.code.function.values;
        self.locals.define(name, scalars, values, at)
    }

    /// Translates an instruction that is not a terminator, and returns its result if it has one.
    fn operation(&mut self, opcode: &str) -> Result<Option<Scalars>> {
        let result = match opcode {
            "load" => self.load()?,
            "store" => return self.store().map(|()| None),
            "getelementptr" => self.get_element_ptr()?,
            "alloca" => self.alloca()?,
            "addrspacecast" => self.addr_space_cast()?,
            "atomicrmw" => self.read_modify_write()?,
            "cmpxchg" => self.compare_exchange()?,
            "fence" => return self.fence().map(|()| None),
            "call" | "tail" | "musttail" | "notail" => return self.call(opcode),
            "landingpad" => self.landing_pad()?,
            "phi" => self.phi()?,
            "icmp" => self.compare_integers()?,
            "fcmp" => self.compare_floats()?,
            "select" => self.select()?,
            "freeze" => self.freeze()?,
            "fneg" => self.negate_float()?,
            "frem" => self.float_remainder()?,
            "va_arg" => self.va_arg()?,
            "bitcast" => self.bitcast()?,
            "inttoptr" => self.int_to_ptr()?,
            "ptrtoint" | "ptrtoaddr" => self.ptr_to_int()?,
            "extractvalue" => self.extract_value()?,
            "insertvalue" => self.insert_value()?,
            "extractelement" => self.extract_element()?,
            "insertelement" => self.insert_element()?,
            "shufflevector" => self.shuffle_vector()?,
            _ if let Some(op) = arithmetic::binary_op(opcode) => self.binary(op)?,
            _ if let Some(op) = arithmetic::conversion_op(opcode) => self.convert(op)?,
            _ if is_opcode(opcode) => {
                return Err(self.start.unsupported(format_args!("`{opcode}`")));
            }
            _ => return Err(self.start.expected("an instruction")),
        };
        Ok(Some(result))
    }

    /// Reads the alignment and metadata that trail an instruction, whose code begins at
    /// `code_start`.
    fn attachments(&mut self, code_start: Point, kind: InstructionKind) -> Result<()> {
        let metadata = &self.context.metadata;
        while self.cursor.eat(b',') {
            if self.cursor.eat_word("align") {
                self.cursor.alignment()?;
                continue;
            }
            self.cursor.expect(b'!')?;
            let key = self.cursor.word();
            match (key, self.code.function.header.entity) {
                ("dbg", Some(function)) => {
                    let position = metadata.position(&mut self.cursor, function)?;
                    self.set_position(code_start, kind, position);
                }
                ("DIAssignID", Some(_)) => {
                    let id = AssignId::parse(&mut self.cursor)?;
                    if kind == InstructionKind::Alloca {
                        self.notes.tag_allocation(id);
                    } else {
                        self.notes.tag_store(id, code_start, self.point());
                    }
                }
                ("llvm.loop", Some(_)) => {
                    if metadata.is_vectorised_loop(&mut self.cursor)? {
                        self.notes.add_vectorised_block(self.code.block);
                    }
                }
                ("invariant.load", _) => {
                    attachment::skip_node(&mut self.cursor)?;
                    self.promise_loads(code_start, Promise::Invariant);
                }
                ("prof", _) if kind == InstructionKind::Terminator => {
                    let weights = metadata.branch_weights(&mut self.cursor)?;
                    self.pending.apply_branch_weights(&weights);
                }
                _ => attachment::skip_node(&mut self.cursor)?,
            }
        }
        Ok(())
    }

    /// Gives a position to all code from `code_start` on, including any helper blocks.
    fn set_position(&mut self, code_start: Point, kind: InstructionKind, position: PositionId) {
        if kind == InstructionKind::Phi
            && let Some(&phi) = self.code.function.blocks[code_start.block].params.last()
        {
            self.notes.add_phi(phi, position);
        }
        let blocks = self.code.function.blocks.values_mut();
        let mut first = code_start.index as usize;
        for block in blocks.skip(code_start.block.index()) {
            for inst in &mut block.insts[first..] {
                inst.position = Some(position);
            }
            if kind == InstructionKind::Terminator {
                block.terminator_position = Some(position);
            }
            first = 0;
        }
    }
}

/// Whether a word begins an LLVM instruction, supported or not.
fn is_opcode(word: &str) -> bool {
    const OTHER_OPCODES: &str = "ret br switch indirectbr unreachable load store getelementptr \
        alloca call tail musttail notail phi icmp fcmp select freeze fneg frem bitcast \
        extractvalue insertvalue extractelement insertelement shufflevector invoke callbr resume \
        landingpad catchswitch catchret catchpad cleanupret cleanuppad fence cmpxchg atomicrmw \
        va_arg addrspacecast";
    arithmetic::binary_op(word).is_some()
        || arithmetic::conversion_op(word).is_some()
        || OTHER_OPCODES.split(' ').any(|opcode| opcode == word)
}
