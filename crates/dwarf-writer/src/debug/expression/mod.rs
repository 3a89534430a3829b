//! Turns values into DWARF expressions. No other module chooses DWARF operations.
//!
//! Invariant: an expression that a debugger can evaluate gives the right bits. Where debuggers disagree
//! about an operation we use others, and where none will do there is no expression.

mod classes;
mod float;
mod integer;
mod pieces;

use gimli::Register;
use gimli::write::{Expression, UnitEntryId};
use ir_core::target::{Reg, Target};
use ir_core::{Op, Place, SlotId, Storage, Type, ValueId, Values};

use self::integer::Upper;
use super::frame::{FrameView, SlotAddress};
use super::{Context, symbol_address};

/// How many operands one expression may visit. It bounds our recursion, and keeps the bytes within the
/// 16 bits that DWARF 4 has for their length.
const MAX_OPERANDS: u32 = 400;

/// Whether an operation can be put in DWARF. `operand` is the type of its first operand.
///
/// Floating-point arithmetic needs DWARF 5, and operands that are in registers or computed from integers.
pub fn can_encode(op: Op, result: Type, operand: Type) -> bool {
    let widest = result.bits().max(operand.bits());
    let is_plain_float = |ty| matches!(ty, Type::Int(_) | Type::F32 | Type::F64);
    match op {
        Op::Copy | Op::Bitcast | Op::Trunc | Op::ZExt | Op::Concat | Op::Read => true,
        Op::SExt => operand.bits() <= 64,
        Op::UMulHigh | Op::SMulHigh => widest <= 32,
        Op::FSqrt => false,
        // Debuggers convert by way of a signed integer.
        Op::FloatToUInt if result.bits() >= 64 => false,
        _ => widest <= 64 && is_plain_float(result) && is_plain_float(operand),
    }
}

/// The same with 32-bit addresses and no typed operations. Of a wider value we can compute only the low bits.
pub(super) fn can_encode_in_32_bits(op: Op, result: Type, operand: Type) -> bool {
    use Op::*;
    let keeps_low_bits = matches!(
        op,
        Copy | Bitcast | Trunc | ZExt | SExt | Concat | Read | Add | Sub | Mul | And | Or | Xor
    );
    can_encode(op, result, operand) && !op.is_floating() && (keeps_low_bits || operand.bits() <= 32)
}

/// The types that typed operations compute in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BaseType {
    Unsigned,
    Signed,
    Single,
    Double,
}

impl BaseType {
    pub(super) const ALL: [Self; 4] = [Self::Unsigned, Self::Signed, Self::Single, Self::Double];
}

pub(super) struct Encoder<'a> {
    context: &'a Context<'a>,
    target: &'a Target,
    values: &'a Values,
    frame: Option<&'a FrameView<'a>>,
    /// The unit's entry for each [`BaseType`], if typed operations are allowed.
    base_types: Option<[UnitEntryId; 4]>,
    /// The width of DWARF's generic type, which is that of an address.
    width: u32,
    output: Expression,
    operands_left: u32,
    /// Whether the frame base is right in the code that the next expression is for.
    pub base_holds: bool,
    /// Whether the last expression depended on `base_holds`.
    pub uses_frame: bool,
    /// Which base types any expression so far has named.
    pub used_types: [bool; 4],
}

impl<'a> Encoder<'a> {
    pub(super) fn new(
        context: &'a Context<'a>,
        values: &'a Values,
        frame: Option<&'a FrameView<'a>>,
        base_types: Option<[UnitEntryId; 4]>,
    ) -> Self {
        let target = &context.module.target;
        Self {
            context,
            target,
            values,
            frame,
            base_types,
            width: target.address_bits.into(),
            output: Expression::new(),
            operands_left: 0,
            base_holds: true,
            uses_frame: false,
            used_types: [false; 4],
        }
    }

    /// An expression that leaves a value's bits on the stack. Any bits above them are unknown.
    pub(super) fn value(&mut self, value: ValueId) -> Option<Expression> {
        self.begin();
        if self.values.ty(value).bits() > self.width {
            return None;
        }
        self.push(value, Upper::UNKNOWN)?;
        Some(std::mem::take(&mut self.output))
    }

    pub(super) fn register_location(&self, register: Reg) -> Expression {
        let mut expression = Expression::new();
        expression.op_reg(self.column(register));
        expression
    }

    fn begin(&mut self) {
        (self.output, self.operands_left, self.uses_frame) =
            (Expression::new(), MAX_OPERANDS, false);
    }

    fn visit(&mut self) -> Option<()> {
        self.operands_left = self.operands_left.checked_sub(1)?;
        Some(())
    }

    /// Runs `encode`, and takes back what it wrote if it fails.
    fn attempt(&mut self, encode: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let before = self.output.clone();
        encode(self).or_else(|| {
            self.output = before;
            None
        })
    }

    fn column(&self, register: Reg) -> Register {
        Register(self.target.registers[register].dwarf)
    }

    fn base_type(&mut self, ty: BaseType) -> Option<UnitEntryId> {
        let entry = self.base_types?[ty as usize];
        self.used_types[ty as usize] = true;
        Some(entry)
    }

    fn ops<const N: usize>(&mut self, operations: [gimli::DwOp; N]) {
        operations
            .into_iter()
            .for_each(|operation| self.output.op(operation));
    }

    /// Pushes a number, in the shorter of its signed and unsigned forms.
    fn number(&mut self, bits: u64) {
        match self.target.address_type().signed(bits) {
            negative @ ..0 => self.output.op_consts(negative),
            positive => self.output.op_constu(positive as u64),
        }
    }

    /// Pushes a number with zeros above it, however wide the reader's stack is.
    fn unsigned(&mut self, bits: u64) {
        if self.context.dialect.may_widen {
            self.output.op_constu(bits)
        } else {
            self.number(bits)
        }
    }

    /// Pushes what a local or an entry of the operand stack holds.
    fn push_wasm(&mut self, storage: Storage) -> Option<()> {
        match storage {
            Storage::Local(index) => self.output.op_wasm_local(index),
            Storage::Operand(index) => self.output.op_wasm_stack(index),
            Storage::Register(_) | Storage::Slot(_) => return None,
        }
        Some(())
    }

    /// Applies a binary operation to the top of the stack and a number.
    fn with(&mut self, operation: gimli::DwOp, bits: impl Into<u64>) {
        self.unsigned(bits.into());
        self.output.op(operation);
    }

    fn add(&mut self, amount: i64) {
        match self.target.address_type().signed(amount as u64) {
            0 => {}
            negative @ ..0 => self.with(gimli::DW_OP_minus, negative.unsigned_abs()),
            positive => self.output.op_plus_uconst(positive as u64),
        }
    }

    /// Pops a condition, and runs one of two pieces of code.
    fn either(
        &mut self,
        if_set: impl FnOnce(&mut Self) -> Option<()>,
        if_zero: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let branch = self.output.op_bra();
        if_zero(self)?;
        let skip = self.output.op_skip();
        self.land(branch);
        if_set(self)?;
        self.land(skip);
        Some(())
    }

    /// Makes a branch or skip lead to the next operation.
    fn land(&mut self, jump: usize) {
        self.output.set_target(jump, self.output.next_index());
    }

    fn push_symbol(&mut self, symbol: ir_core::SymbolId, offset: i64) -> Option<()> {
        // Where addresses have classes, only a variable of static storage duration can give a symbol's.
        let has_class = self.frame.is_none() || self.context.dialect.address_classes.is_none();
        let may_be_gone = self.context.may_be_dropped(symbol)
            && self.frame.is_some_and(|frame| !frame.uses(symbol));
        (has_class && !may_be_gone && self.context.has_address(symbol))
            .then(|| self.output.op_addr(symbol_address(symbol, offset)))?;
        if self.context.module.symbols[symbol].thread_local.is_some() {
            self.target
                .container
                .relocation_number(ir_core::RelocationKind::ThreadLocal(
                    ir_core::TlsRelocation::ModuleOffset,
                ))?;
            self.output.op(gimli::DW_OP_form_tls_address);
        }
        Some(())
    }

    /// Pushes an address in a slot. `is_held` says that the slot is known to hold a value here.
    fn push_slot(&mut self, slot: SlotId, offset: i64, is_held: bool) -> Option<()> {
        self.uses_frame = true;
        match self.frame?.address(slot, self.base_holds, is_held)? {
            SlotAddress::Base(start) => self.output.op_fbreg(start.wrapping_add(offset)),
            SlotAddress::Local(base, start) => {
                self.push_local_register(base, start.wrapping_add(offset))?
            }
            SlotAddress::Cfa(start) => {
                self.output.op(gimli::DW_OP_call_frame_cfa);
                self.add(start.wrapping_add(offset));
            }
        }
        Some(())
    }

    /// Pushes the address of a place that begins at some byte of a slot.
    fn push_address_of(&mut self, place: Place) -> Option<()> {
        match place.storage {
            Storage::Slot(slot) if place.offset.is_multiple_of(8) => {
                self.push_slot(slot, (place.offset / 8).into(), true)
            }
            _ => None,
        }
    }
}
