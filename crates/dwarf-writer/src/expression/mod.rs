//! Turns values into DWARF expressions (DWARF 5, sections 2.5 and 2.6).
//!
//! An expression is a program for a stack machine. Its entries have the *generic type*, which is
//! an integer as wide as an address, unless a *typed operation* gives them a [`BaseType`]. An
//! [`Encoder`] walks a value's recipe and emits the operations that push it. A method that returns
//! `None` has found something that it cannot encode.
//!
//! | Module | Its part |
//! |---|---|
//! | `pieces` | A variable's location description, whole or piece by piece |
//! | `lanes` | The pieces that lie above the low bits of a vector register |
//! | `padding` | Which of the bits that are missing from a variable are only padding |
//! | `integer` | A value's bits, in the generic type |
//! | `float` | Floating-point arithmetic, with typed operations |
//! | `addresses` | The addresses of symbols, and of slots as `frame` finds them |
//! | `virtual_registers` | What only a machine with virtual registers and address classes has |
//! | `stack` | The small sequences of operations that all of these share |
//! | `support` | Which operations can be encoded, for value tracking to keep to |
//!
//! A debugger that rewrites expressions for its host may compute with more bits than an address
//! has. Where the capability `may_widen` says so, even a full word has unknown bits above it.
//!
//! Invariant: an expression that a debugger can evaluate gives the right bits. Where debuggers
//! disagree about an operation we use others, and where none will do there is no expression.

mod addresses;
mod base_type;
mod float;
mod frame;
mod integer;
mod lanes;
mod padding;
mod pieces;
mod stack;
mod support;
mod virtual_registers;

use gimli::Register;
use gimli::write::{Expression, UnitEntryId, UnitId};
use ir_core::target::{Reg, Target};
use ir_core::{Op, PointeeId, SecondaryMap, ValueId, Values};

pub(crate) use self::addresses::{THREAD_LOCAL_OFFSET, relocate_thread_locals};
pub(crate) use self::base_type::{BaseType, BaseTypes, PerBaseType};
pub(crate) use self::frame::{BaseValidity, FrameView, frame_base_expression};
use self::integer::UpperBits;
pub use self::support::{Expressions, can_encode, nameable_symbols};
use crate::context::Context;

/// One expression may visit this many operands. The limit bounds our recursion, and keeps the
/// expression's length within the 16 bits that DWARF 4 has for it.
const MAX_OPERANDS: u32 = 400;

/// The operands of a `DW_OP_implicit_pointer`.
#[derive(Clone, Copy)]
pub(crate) struct PointeeEntry {
    pub unit: UnitId,
    pub entry: UnitEntryId,
    /// The byte of the object that the pointer points to.
    pub offset: u32,
}

pub(crate) type PointeeEntries = SecondaryMap<PointeeId, Option<PointeeEntry>>;

/// Encodes values of one table, one expression after another.
pub(crate) struct Encoder<'a> {
    context: &'a Context<'a>,
    target: &'a Target,
    values: &'a Values,
    /// The function's frame, or `None` for a variable of static storage duration.
    frame: Option<&'a FrameView<'a>>,
    /// The unit's entry for each base type, if typed operations are allowed.
    base_types: Option<PerBaseType<UnitEntryId>>,
    used_base_types: PerBaseType<bool>,
    /// The entries that implicit pointers may name.
    pub(crate) pointees: PointeeEntries,
    /// Whether even a location that is all in one place has to be written as a piece.
    pub(crate) needs_pieces: bool,
    /// The number of bits in the generic type.
    generic_bits: u32,

    // The remaining fields are reset for each expression.
    output: Expression,
    operands_left: u32,
    base_validity: BaseValidity,
    used_frame: bool,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(
        context: &'a Context<'a>,
        values: &'a Values,
        frame: Option<&'a FrameView<'a>>,
        base_types: Option<PerBaseType<UnitEntryId>>,
    ) -> Self {
        let target = &context.module.target;
        Self {
            context,
            target,
            values,
            frame,
            base_types,
            used_base_types: PerBaseType::from_fn(|_| false),
            pointees: PointeeEntries::new(),
            needs_pieces: false,
            generic_bits: target.address_bits.into(),
            output: Expression::new(),
            operands_left: 0,
            base_validity: BaseValidity::Unusable,
            used_frame: false,
        }
    }

    /// An expression that leaves a value's bits on the stack. Any bits above them are unknown.
    pub(crate) fn value(&mut self, value: ValueId, base: BaseValidity) -> Option<Expression> {
        self.begin(base);
        if self.values.ty(value).bits() > self.generic_bits {
            return None;
        }
        self.push(value, UpperBits::UNKNOWN)?;
        Some(self.finish())
    }

    /// An expression for what a register holds as a callee starts. That is its bits if possible.
    /// For a vector register it may also be a typed number, which is what gcc writes.
    pub(crate) fn argument(
        &mut self,
        register: Reg,
        value: ValueId,
        base: BaseValidity,
    ) -> Option<Expression> {
        if self.fits_on_stack(register) {
            return self.value(value, base);
        }
        self.begin(base);
        if self.push_whole_entry_value(value).is_some() {
            return Some(self.finish());
        }
        self.value(value, base).or_else(|| {
            let [number, ..] = self.values.made_by(Op::Bitcast, value)?;
            self.begin(base);
            self.push_float(number)?;
            Some(self.finish())
        })
    }

    /// The location description that names a register.
    pub(crate) fn register_location(&self, register: Reg) -> Expression {
        let mut expression = Expression::new();
        expression.op_reg(self.dwarf_register(register));
        expression
    }

    /// The same location, with an operation in front that does nothing.
    pub(crate) fn disguised_register_location(&self, register: Reg) -> Expression {
        let mut expression = Expression::new();
        expression.op(gimli::DW_OP_nop);
        expression.op_reg(self.dwarf_register(register));
        expression
    }

    /// Whether the last expression needed a slot, and so depends on its [`BaseValidity`].
    pub(crate) fn last_used_frame(&self) -> bool {
        self.used_frame
    }

    /// The base types that any expression so far may have named.
    pub(crate) fn used_base_types(&self) -> PerBaseType<bool> {
        self.used_base_types
    }

    fn begin(&mut self, base: BaseValidity) {
        self.output = Expression::new();
        self.operands_left = MAX_OPERANDS;
        self.base_validity = base;
        self.used_frame = false;
    }

    fn finish(&mut self) -> Expression {
        std::mem::take(&mut self.output)
    }

    /// Counts one operand against [`MAX_OPERANDS`], and fails if none are left.
    fn count_operand(&mut self) -> Option<()> {
        self.operands_left = self.operands_left.checked_sub(1)?;
        Some(())
    }

    /// Runs `encode`, and takes back the operations that it emitted if it fails.
    fn attempt(&mut self, encode: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let before = self.output.clone();
        let result = encode(self);
        if result.is_none() {
            self.output = before;
        }
        result
    }

    /// Like [`Self::attempt`], but tries `encode` on an empty expression first. That saves copying a
    /// long expression for each of its pieces.
    fn rehearse(&mut self, encode: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        let operands_left = self.operands_left;
        let so_far = self.finish();
        let result = encode(self);
        self.output = so_far;
        result?;
        self.operands_left = operands_left;
        encode(self)
    }

    fn dwarf_register(&self, register: Reg) -> Register {
        Register(self.target.registers[register].dwarf)
    }

    /// The entry by which a typed operation names a type, if typed operations are allowed.
    fn use_base_type(&mut self, ty: BaseType) -> Option<UnitEntryId> {
        let entry = self.base_types?[ty];
        self.used_base_types[ty] = true;
        Some(entry)
    }
}
