//! Runs a `DIExpression` symbolically, to get the recipe that it denotes.
//!
//! LLVM writes DWARF's operations, but each stands for an instruction that it deleted. So
//! arithmetic wraps at the width of its operands, not at the width of an address.
//!
//! Invariant: where the meaning is in doubt, there is no result.

use ir_core::{Bound, Op, Type, ValueId, Values};
use smallvec::SmallVec;

use super::expression::{Expression, Literal, Operation};
use super::operands::as_integer;

/// The widest integer that a conversion may produce.
const MAX_CONVERTED_BITS: u64 = 128;

/// Evaluates the expression of a `#dbg_value`. The variable takes `wanted_bits` of the result.
pub(super) fn value(
    expression: &Expression,
    arguments: &[ValueId],
    values: &mut Values,
    address_type: Type,
    wanted_bits: u64,
) -> Option<Bound> {
    let mut machine = StackMachine::new(values, address_type);
    match &expression.operations[..] {
        [] | [Operation::Argument(0)] => arguments.first().copied().map(Bound::Value),
        [operations @ .., Operation::StackValue] => {
            let result = machine.run(operations, arguments)?;
            let is_wide_enough = u64::from(machine.values.ty(result).bits()) >= wanted_bits;
            (is_wide_enough || !machine.has_dropped_bits).then_some(Bound::Value(result))
        }
        // Any other expression computes the variable's address, with or without a final load.
        [operations @ .., Operation::Deref(None)] | operations => {
            let address = machine.run_for_address(operations, arguments)?;
            Some(Bound::Memory(address))
        }
    }
}

/// Evaluates the expression of a `#dbg_declare`, or the second expression of a `#dbg_assign`.
pub(super) fn address(
    expression: &Expression,
    arguments: &[ValueId],
    values: &mut Values,
    address_type: Type,
) -> Option<ValueId> {
    let mut machine = StackMachine::new(values, address_type);
    machine.run_for_address(&expression.operations, arguments)
}

#[derive(Clone, Copy)]
enum StackItem {
    Value(ValueId),
    Literal(Literal),
}

struct StackMachine<'a> {
    values: &'a mut Values,
    address_type: Type,
    stack: SmallVec<[StackItem; 4]>,
    /// Operands of different widths were combined, and only the bits that both have were kept.
    has_dropped_bits: bool,
}

impl<'a> StackMachine<'a> {
    fn new(values: &'a mut Values, address_type: Type) -> Self {
        Self {
            values,
            address_type,
            stack: SmallVec::new(),
            has_dropped_bits: false,
        }
    }

    fn run_for_address(&mut self, operations: &[Operation], args: &[ValueId]) -> Option<ValueId> {
        let result = self.run(operations, args)?;
        (self.values.ty(result) == self.address_type).then_some(result)
    }

    /// Runs the operations, and returns the top of the stack.
    fn run(&mut self, operations: &[Operation], arguments: &[ValueId]) -> Option<ValueId> {
        use Operation::*;
        // An expression that names no argument starts with the first one on the stack.
        let names_arguments = operations.iter().any(|it| matches!(it, Argument(_)));
        if !names_arguments && let Some(&first) = arguments.first() {
            self.stack.push(StackItem::Value(first));
        }

        let mut operations = operations.iter();
        while let Some(&operation) = operations.next() {
            let value = match operation {
                Push(literal) => {
                    self.stack.push(StackItem::Literal(literal));
                    continue;
                }
                Argument(index) => *arguments.get(usize::try_from(index).ok()?)?,
                Binary(op) => self.binary(op)?,
                Convert { bits, is_signed } => {
                    let &Convert { bits: to_bits, .. } = operations.next()? else {
                        return None;
                    };
                    self.convert(bits, to_bits, is_signed)?
                }
                Deref(bytes) => self.load(bytes)?,
                StackValue | Swap | DerefInSpace | Unknown => return None,
            };
            self.stack.push(StackItem::Value(value));
        }
        self.pop_integer()
    }

    fn pop_integer(&mut self) -> Option<ValueId> {
        let item = self.stack.pop()?;
        Some(self.integer(item, Type::I64))
    }

    /// Turns an item into an integer. A value keeps its width, and a literal gets `literal_type`.
    fn integer(&mut self, item: StackItem, literal_type: Type) -> ValueId {
        let literal = match item {
            StackItem::Value(value) => return as_integer(self.values, value),
            StackItem::Literal(literal) => literal,
        };
        if literal.is_signed == Some(true) && literal_type.bits() > 64 {
            let word = self.values.constant(Type::I64, literal.bits);
            return self.values.expression(Op::SExt, literal_type, &[word]);
        }
        self.values.constant(literal_type, literal.bits)
    }

    /// Pops two operands, and combines them at the width of the narrower one.
    fn binary(&mut self, op: Op) -> Option<ValueId> {
        use Op::*;
        let right = self.stack.pop()?;
        let left = self.stack.pop()?;
        let op = with_signedness(op, right)?;

        let bits = match (self.width(left), self.width(right)) {
            (Some(left_bits), Some(right_bits)) => {
                self.has_dropped_bits |= left_bits != right_bits;
                left_bits.min(right_bits)
            }
            (Some(bits), None) | (None, Some(bits)) => bits,
            (None, None) => 64,
        };
        // Only for these do the low bits of the result depend on just the low bits of the operands.
        if self.has_dropped_bits && !matches!(op, Add | Sub | Mul | And | Or | Xor) {
            return None;
        }
        let ty = Type::Int(bits as u16);
        let left = self.truncated(left, ty);
        let right = self.truncated(right, ty);

        let is_undefined = match (op, self.values.as_constant(right)) {
            (Shl | LShr | AShr, Some(count)) => count >= bits.into(),
            (SDiv | SRem, Some(divisor)) => divisor == 0,
            _ => false,
        };
        if is_undefined {
            return None;
        }
        let result_type = if op.is_comparison() { Type::BOOL } else { ty };
        Some(self.values.expression(op, result_type, &[left, right]))
    }

    fn width(&self, item: StackItem) -> Option<u32> {
        match item {
            StackItem::Value(value) => Some(self.values.ty(value).bits()),
            StackItem::Literal(_) => None,
        }
    }

    fn truncated(&mut self, item: StackItem, ty: Type) -> ValueId {
        let value = self.integer(item, ty);
        self.values.expression(Op::Trunc, ty, &[value])
    }

    /// Pops an integer, of which `from_bits` count, and truncates or extends it to `to_bits`.
    fn convert(&mut self, from_bits: u64, to_bits: u64, is_signed: bool) -> Option<ValueId> {
        let value = self.pop_integer()?;
        let value_bits = u64::from(self.values.ty(value).bits());
        let kept_bits = from_bits.min(to_bits);
        if kept_bits == 0 || kept_bits > value_bits || to_bits > MAX_CONVERTED_BITS {
            return None;
        }
        let kept_type = Type::Int(kept_bits as u16);
        let kept = self.values.expression(Op::Trunc, kept_type, &[value]);
        let extend = if is_signed { Op::SExt } else { Op::ZExt };
        let result_type = Type::Int(to_bits as u16);
        Some(self.values.expression(extend, result_type, &[kept]))
    }

    /// Pops an address, and returns the bytes there, zero-extended to the width of an address.
    fn load(&mut self, bytes: Option<u64>) -> Option<ValueId> {
        let address = self.pop_integer()?;
        let address_bytes = u64::from(self.address_type.bytes());
        let bytes = bytes.unwrap_or(address_bytes);
        if self.values.ty(address) != self.address_type || bytes == 0 || bytes > address_bytes {
            return None;
        }
        let ty = Type::Int(8 * bytes as u16);
        let loaded = self.values.expression(Op::Read, ty, &[address]);
        let address_type = self.address_type;
        Some(self.values.expression(Op::ZExt, address_type, &[loaded]))
    }
}

/// Decides whether an ordered comparison is signed. Only a constant as its right operand tells,
/// by being pushed with `DW_OP_consts` or `DW_OP_constu`. Other operations are returned unchanged.
fn with_signedness(op: Op, right: StackItem) -> Option<Op> {
    let unsigned = match op {
        Op::SLt => Op::ULt,
        Op::SLe => Op::ULe,
        Op::SGt => Op::UGt,
        Op::SGe => Op::UGe,
        _ => return Some(op),
    };
    let StackItem::Literal(literal) = right else {
        return None;
    };
    Some(if literal.is_signed? { op } else { unsigned })
}
