//! The expressions of a [`RangeBuilder`], which only a debugger evaluates.
//!
//! The builder does not know its target, and so not the type of an address. It records each
//! expression as a [`Term`], and the terms are typed, checked and simplified when it is finished.
//!
//! Invariant: a term's operands come before it.

use dwarf_writer::Expressions;
use ir_core::target::RegSet;
use ir_core::{
    EntityRef, Error, Frame, Module, PrimaryMap, Recipe, Slot, SlotId, SlotRole, Storage, SymbolId,
    SymbolKind, ValueId, Values, verify_expression, verify_place,
};

use super::{RangeBuilder, USUAL_COUNT};
use crate::build::draft::result_type;
use crate::{Conversion, Op, Place, Symbol, Type, Value};

/// An expression as the client gave it.
#[derive(Clone, Debug)]
pub(super) enum Term {
    Contents(ir_core::Place),
    EntryValue(ir_core::Place),
    Constant(ir_core::Type, u64),
    Symbol(SymbolId),
    /// The address that lies this far from the CFA.
    Frame(i64),
    Operation {
        op: ir_core::Op,
        /// `None` if the operands decide it.
        result: Option<ir_core::Type>,
        operands: Box<[ValueId]>,
    },
}

impl Term {
    /// The place whose present contents the term stands for.
    pub(super) fn place(&self) -> Option<ir_core::Place> {
        match *self {
            Self::Contents(place) => Some(place),
            _ => None,
        }
    }
}

/// The terms of one function, by the numbers in the client's handles.
pub(super) type Terms = PrimaryMap<ValueId, Term>;

/// # Expressions
///
/// An expression is a [`Value`] that a debugger computes, from the registers and memory as they are
/// where it has stopped. Use one in [`Location::Value`](crate::Location::Value), in
/// [`Location::Address`](crate::Location::Address) or in a [call site](Self::call_site).
///
/// Integers may have up to 64 bits. Arithmetic on floats needs DWARF 5, and only gdb evaluates it.
///
/// ```
/// # use dwarfsmith::*;
/// # let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
/// # let rdi = target.register("rdi")?;
/// # let mut module = Module::new(target);
/// # let file = module.file("f.c", ".");
/// # let long = module.base_type("long", Encoding::Signed, 8);
/// # let scope = module.function_scope("f", file, 1, None);
/// # let symbol = module.declare_function("f", Linkage::External);
/// # let twice = module.variable(scope, "twice", long, 2);
/// # let boxed = module.variable(scope, "boxed", long, 3);
/// let mut ranges = RangeBuilder::new(symbol, Some(scope), &[0x90, 0xc3]);
/// // `twice` is stored nowhere, but follows from the argument.
/// let argument = ranges.entry_value(rdi);
/// let sum = ranges.compute(Op::Add, &[argument, argument]);
/// ranges.variable(twice, 0..2, Location::Value(sum));
/// // `boxed` is indirect: the frame holds a pointer to it.
/// let slot = ranges.frame_address(-16);
/// let pointer = ranges.load(Type::I64, slot);
/// ranges.variable(boxed, 0..2, Location::Address(pointer));
/// module.define(ranges)?;
/// # Ok::<(), Error>(())
/// ```
impl RangeBuilder {
    /// Returns the integer that a place holds. To read a float, [`convert`](Self::convert) that
    /// with [`Conversion::Bitcast`].
    pub fn contents(&mut self, place: impl Into<Place>) -> Value {
        self.add_term(Term::Contents(place.into().0))
    }

    /// Returns the integer that a register held on entry to the function. A debugger gets it from
    /// the caller's [call site](Self::call_site), and otherwise shows it as optimised out.
    ///
    /// A location that uses it is left out where a debugger would get it wrong: in a function that
    /// its own [tail calls](Self::tail_call) may lead back to, and for a variable of an inlined
    /// call unless [`Options::inlined_entry_values`](crate::Options::inlined_entry_values) is set.
    pub fn entry_value(&mut self, place: impl Into<Place>) -> Value {
        self.add_term(Term::EntryValue(place.into().0))
    }

    /// Returns the constant with these bits.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.add_term(Term::Constant(ty.0, bits))
    }

    /// Returns the address of a function or of data.
    ///
    /// [`write_object`](crate::Module::write_object) can give it only if the module defines the
    /// symbol. The other writers ask you for it, by a relocation or by `address_of`.
    pub fn address_of(&mut self, symbol: Symbol) -> Value {
        self.add_term(Term::Symbol(symbol.0))
    }

    /// Returns the address that lies `offset` bytes from the CFA, which is the stack pointer's
    /// value before the call.
    pub fn frame_address(&mut self, offset: i64) -> Value {
        self.add_term(Term::Frame(offset))
    }

    /// Returns the result of an operation.
    pub fn compute(&mut self, op: Op, operands: &[Value]) -> Value {
        self.add_operation(op.inner(), None, operands)
    }

    /// Returns the result of a conversion.
    pub fn convert(&mut self, conversion: Conversion, to: Type, value: Value) -> Value {
        self.add_operation(conversion.inner(), Some(to), &[value])
    }

    /// Returns the value of this type that is in memory at `address`.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.add_operation(ir_core::Op::Read, Some(ty), &[address])
    }

    fn add_term(&mut self, term: Term) -> Value {
        Value(self.terms.push(term))
    }

    fn add_operation(&mut self, op: ir_core::Op, ty: Option<Type>, operands: &[Value]) -> Value {
        for &operand in operands {
            self.check_value(operand);
        }
        self.add_term(Term::Operation {
            op,
            result: ty.map(|ty| ty.0),
            operands: operands.iter().map(|operand| operand.0).collect(),
        })
    }

    /// Records a misuse if a value cannot be one of this builder's.
    pub(super) fn check_value(&mut self, Value(value): Value) {
        if !self.terms.is_valid(value) {
            self.draft.fail("a value belongs to another function");
        }
    }
}

/// A term that has been checked.
#[derive(Clone, Copy)]
pub(super) struct Expression {
    pub(super) value: ValueId,
    /// The registers whose present contents it reads.
    pub(super) registers: RegSet,
    pub(super) uses_frame: bool,
    pub(super) reads_global: bool,
}

/// A function's table of expressions, with the one that each of the client's handles stands for.
pub(super) struct ExpressionTable {
    pub(super) values: Values,
    pub(super) address_type: ir_core::Type,
    by_handle: Vec<Expression>,
    /// The slot from which addresses in the frame count, once there is one.
    slot_at_cfa: Option<SlotId>,
}

impl ExpressionTable {
    /// Checks and simplifies each term.
    pub(super) fn new(
        terms: &Terms,
        frame: &mut Frame,
        module: &mut Module,
    ) -> Result<Self, Error> {
        let mut table = Self {
            values: Values::with_capacity(terms.len() + USUAL_COUNT / 2),
            address_type: module.target.address_type(),
            by_handle: Vec::with_capacity(terms.len()),
            slot_at_cfa: None,
        };
        for term in terms.values() {
            let expression = table.add(term, frame, module)?;
            table.by_handle.push(expression);
        }
        Ok(table)
    }

    pub(super) fn get(&self, Value(handle): Value) -> Expression {
        self.by_handle[handle.index()]
    }

    /// Fails unless a value has the type of an address.
    pub(super) fn check_address(&self, value: ValueId) -> Result<(), Error> {
        let wanted = self.address_type;
        match self.values.ty(value) {
            ty if ty == wanted => Ok(()),
            ty => Err(Error::new(format!("an address is {wanted}, not {ty}"))),
        }
    }

    /// The address that lies `offset` bytes from the CFA.
    ///
    /// It counts from an empty slot that has the role of an argument's, and so is valid without a
    /// prologue. The client has already said where each location holds.
    pub(super) fn frame_address(&mut self, offset: i64, frame: &mut Frame) -> ValueId {
        let add_slot = || frame.slots.push(Slot::new(SlotRole::Incoming, 0, 1));
        let slot = *self.slot_at_cfa.get_or_insert_with(add_slot);
        let recipe = Recipe::Slot(slot, offset);
        self.values.intern(self.address_type, recipe)
    }

    fn add(
        &mut self,
        term: &Term,
        frame: &mut Frame,
        module: &mut Module,
    ) -> Result<Expression, Error> {
        let value = match *term {
            Term::Contents(place) => self.read_place(place, Recipe::Held(place))?,
            Term::EntryValue(place) => self.read_place(place, Recipe::Entry(place))?,
            Term::Constant(ty, bits) => self.values.constant(ty, bits),
            Term::Symbol(symbol) => self.symbol_address(symbol, module)?,
            Term::Frame(offset) => self.frame_address(offset, frame),
            Term::Operation {
                op,
                result,
                ref operands,
            } => return self.add_operation(op, result, operands, frame, module),
        };
        verify_expression(&self.values, value, frame, &module.target)?;
        let mut registers = RegSet::EMPTY;
        let mut reads_global = false;
        if let Some(place) = term.place() {
            match place.storage {
                Storage::Register(register) => registers.insert(register),
                Storage::Global(_) => {
                    verify_place(place, frame, module)?;
                    reads_global = true;
                }
                Storage::Slot(_) | Storage::Local(_) | Storage::Operand(_) => {}
            }
        }
        Ok(Expression {
            value,
            registers,
            uses_frame: matches!(term, Term::Frame(_)),
            reads_global,
        })
    }

    fn read_place(&mut self, place: ir_core::Place, recipe: Recipe) -> Result<ValueId, Error> {
        if let Storage::Slot(_) = place.storage {
            return Err(Error::new("a spill slot belongs to another function"));
        }
        Ok(self.values.intern(ir_core::Type::Int(place.bits), recipe))
    }

    fn symbol_address(&mut self, id: SymbolId, module: &mut Module) -> Result<ValueId, Error> {
        let Some(symbol) = module.symbols.get_mut(id) else {
            return Err(Error::new("a symbol belongs to another module"));
        };
        if symbol.kind == SymbolKind::WasmGlobal {
            return Err(symbol.error("is a Wasm global, which has no address"));
        }
        // The optimiser then keeps the symbol, and the writer knows that a client can supply it.
        symbol.is_used = true;
        Ok(self.values.intern(self.address_type, Recipe::Symbol(id, 0)))
    }

    fn add_operation(
        &mut self,
        op: ir_core::Op,
        result: Option<ir_core::Type>,
        handles: &[ValueId],
        frame: &Frame,
        module: &Module,
    ) -> Result<Expression, Error> {
        let mut operands = Vec::with_capacity(handles.len());
        let mut registers = RegSet::EMPTY;
        let mut uses_frame = false;
        let mut reads_global = false;
        for &handle in handles {
            let operand = self.get(Value(handle));
            operands.push(operand.value);
            registers = registers | operand.registers;
            uses_frame |= operand.uses_frame;
            reads_global |= operand.reads_global;
        }

        let types: Vec<_> = operands.iter().map(|&it| self.values.ty(it)).collect();
        let ty = result_type(op, result, &types).map_err(Error::new)?;
        // The simplifier may be given only what is well formed.
        let as_given = self.values.intern(ty, Recipe::op(op, &operands));
        verify_expression(&self.values, as_given, frame, &module.target)?;
        if op == ir_core::Op::Read {
            self.check_address(operands[0])?;
        }
        let has_operation = Expressions::of(&module.target.container).has_operation;
        if !has_operation(op, ty, types[0]) {
            let message = format!("a debugger cannot compute `{op}` of an {}", types[0]);
            return Err(Error::new(message));
        }
        Ok(Expression {
            value: self.values.expression(op, ty, &operands),
            registers,
            uses_frame,
            reads_global,
        })
    }
}
