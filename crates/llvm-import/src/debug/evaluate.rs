//! Runs a `DIExpression` symbolically, to get the recipe that it denotes.
//!
//! LLVM writes DWARF's operations, but each stands for an instruction that it deleted. So
//! arithmetic wraps at the width of its operands, not at the width of an address.
//!
//! LLVM drops a `bitcast` without trace. So where a vector is involved, an addition may have been
//! of any lanes, or of one integer, whatever the types of its operands are.
//!
//! Invariant: where the meaning is in doubt, there is no result.

use ir_core::{Bound, Op, Type, ValueId, Values};
use smallvec::SmallVec;

use super::expression::{BitField, Expression, Literal, Operation};
use super::operands::as_integer;

/// The widest integer that a conversion may produce.
const MAX_CONVERTED_BITS: u64 = 128;

/// What an expression is applied to, and what is wanted of it.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub arguments: &'a [ValueId],
    pub address_type: Type,
    /// The size of the variable or the fragment, or 0 if that is unknown.
    pub wanted_bits: u64,
    /// An argument or the result is a vector, with its lanes joined into one integer.
    pub has_lanes: bool,
}

/// Evaluates the expression of a `#dbg_value`.
pub(super) fn value(
    expression: &Expression,
    request: Request,
    values: &mut Values,
) -> Option<Bound> {
    use Operation::*;
    let mut machine = StackMachine::new(values, request);
    let value = match &expression.operations[..] {
        [] | [StackValue] => machine.argument(0)?,
        &[Argument(index)] | &[Argument(index), StackValue] => machine.argument(index)?,
        [operations @ .., StackValue] => machine.run_for_value(operations)?,
        operations @ ([ExtractBits(_)] | [Argument(_), ExtractBits(_)]) => {
            machine.run_for_value(operations)?
        }
        [address @ .., Deref(_), ExtractBits(field)] => machine.run_for_field(address, *field)?,
        // These compute a value, but do not say so.
        [.., Deref(Some(_)) | Convert { .. } | ExtractBits(_)] => return None,
        // Any other expression computes the variable's address, with or without a final load.
        [address @ .., Deref(None)] | address => {
            return machine.run_for_address(address).map(Bound::Memory);
        }
    };
    Some(Bound::Value(value))
}

/// Evaluates the expression of a `#dbg_value` that is an implicit pointer to its argument.
/// `pointee_bits` is the size of the type that the variable points to.
pub(super) fn implicit_pointer(
    expression: &Expression,
    request: Request,
    pointee_bits: u64,
    values: &mut Values,
) -> Option<Bound> {
    use Operation::*;
    let ([ImplicitPointer] | [Argument(0), ImplicitPointer] | [ImplicitPointer, Argument(0)]) =
        expression.operations[..]
    else {
        return None;
    };
    let &pointee = request.arguments.first()?;
    let pointee = as_integer(values, pointee);
    let is_whole = u64::from(8 * values.ty(pointee).bytes()) == pointee_bits;
    let is_pointer = request.wanted_bits == request.address_type.bits().into();
    if !is_whole || !is_pointer {
        return None;
    }
    let pointer = values.expression(Op::AddressOf, request.address_type, &[pointee]);
    Some(Bound::Value(pointer))
}

/// Evaluates the expression of a `#dbg_declare`, or the second expression of a `#dbg_assign`.
pub(super) fn storage(
    expression: &Expression,
    request: Request,
    values: &mut Values,
) -> Option<Bound> {
    let mut machine = StackMachine::new(values, request);
    match &expression.operations[..] {
        [address @ .., Operation::ExtractBits(field)] => {
            machine.run_for_field(address, *field).map(Bound::Value)
        }
        _ if expression.has_bit_field() => None,
        address => machine.run_for_address(address).map(Bound::Memory),
    }
}

#[derive(Clone, Copy)]
enum StackItem {
    Value(ValueId),
    Literal(Literal),
}

struct StackMachine<'a> {
    values: &'a mut Values,
    request: Request<'a>,
    stack: SmallVec<[StackItem; 4]>,
    /// Operands of different widths were combined, and only the bits that both have were kept.
    has_dropped_bits: bool,
}

impl<'a> StackMachine<'a> {
    fn new(values: &'a mut Values, request: Request<'a>) -> Self {
        Self {
            values,
            request,
            stack: SmallVec::new(),
            has_dropped_bits: false,
        }
    }

    fn argument(&self, index: u64) -> Option<ValueId> {
        let index = usize::try_from(index).ok()?;
        self.request.arguments.get(index).copied()
    }

    fn run_for_value(&mut self, operations: &[Operation]) -> Option<ValueId> {
        let result = self.run(operations)?;
        // A literal has no width of its own, so it takes the variable's.
        let result = self.integer(result, self.wide_type());
        let is_wide_enough = u64::from(self.values.ty(result).bits()) >= self.request.wanted_bits;
        (is_wide_enough || !self.has_dropped_bits).then_some(result)
    }

    fn run_for_address(&mut self, operations: &[Operation]) -> Option<ValueId> {
        // An address is a scalar, even if it is that of a vector.
        self.request.has_lanes = false;
        let result = self.run(operations)?;
        let result = self.integer(result, Type::I64);
        (self.values.ty(result) == self.request.address_type).then_some(result)
    }

    /// Reads a bit-field at the address that the operations give. It reads no byte beyond the
    /// field, since the object may end there.
    fn run_for_field(&mut self, operations: &[Operation], field: BitField) -> Option<ValueId> {
        let base = self.run_for_address(operations)?;
        let ty = self.request.address_type;
        let skipped = self.values.constant(ty, (field.offset / 8).into());
        let address = self.values.expression(Op::Add, ty, &[base, skipped]);
        let offset = field.offset % 8;
        let bytes = (offset + u32::from(field.bits)).div_ceil(8);
        let loaded = self.load(address, Some(bytes.into()))?;
        self.extract(loaded, BitField { offset, ..field })
    }

    /// The type of a word, or of the variable if that is a wider integer.
    fn wide_type(&self) -> Type {
        Type::Int(self.request.wanted_bits.clamp(64, MAX_CONVERTED_BITS) as u16)
    }

    /// Runs the operations, and returns the top of the stack.
    fn run(&mut self, operations: &[Operation]) -> Option<StackItem> {
        use Operation::*;
        // An expression that names no argument starts with the first one on the stack.
        let names_arguments = operations.iter().any(|it| matches!(it, Argument(_)));
        if !names_arguments && let Some(first) = self.argument(0) {
            self.stack.push(StackItem::Value(first));
        }

        let mut operations = operations.iter();
        while let Some(&operation) = operations.next() {
            let value = match operation {
                Push(literal) => {
                    self.stack.push(StackItem::Literal(literal));
                    continue;
                }
                Argument(index) => self.argument(index)?,
                Binary(op) => self.binary(op)?,
                Convert { bits, is_signed } => {
                    let &Convert {
                        bits: to_bits,
                        is_signed: is_result_signed,
                    } = operations.next()?
                    else {
                        return None;
                    };
                    // DWARF extends by the sign of the first type, and LLVM by that of the second.
                    if to_bits > bits && is_signed != is_result_signed {
                        return None;
                    }
                    self.convert(bits, to_bits, is_signed)?
                }
                ExtractBits(field) => {
                    let whole = self.pop_integer()?;
                    self.extract(whole, field)?
                }
                Deref(bytes) => {
                    let address = self.pop_integer()?;
                    self.load(address, bytes)?
                }
                StackValue | ImplicitPointer | Swap | DerefInSpace | Unknown => return None,
            };
            self.stack.push(StackItem::Value(value));
        }
        self.stack.pop()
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

        let bits = match (left, right) {
            (StackItem::Value(left), StackItem::Value(right)) => {
                let left_bits = self.values.ty(left).bits();
                let right_bits = self.values.ty(right).bits();
                self.has_dropped_bits |= left_bits != right_bits;
                left_bits.min(right_bits)
            }
            // The literal may be meant for each lane.
            _ if self.request.has_lanes => return None,
            (StackItem::Value(value), StackItem::Literal(literal))
            | (StackItem::Literal(literal), StackItem::Value(value)) => {
                let bits = self.values.ty(value).bits();
                self.has_dropped_bits |= !literal.fits(bits);
                bits
            }
            (StackItem::Literal(_), StackItem::Literal(_)) => 64,
        };
        // Only these mean the same however their operands are divided into lanes.
        if self.request.has_lanes && (self.has_dropped_bits || !matches!(op, And | Or | Xor)) {
            return None;
        }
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
        // The conversion is of each lane.
        if self.request.has_lanes && from_bits != value_bits {
            return None;
        }
        let kept_type = Type::Int(kept_bits as u16);
        let kept = self.values.expression(Op::Trunc, kept_type, &[value]);
        let extend = if is_signed { Op::SExt } else { Op::ZExt };
        let result_type = Type::Int(to_bits as u16);
        Some(self.values.expression(extend, result_type, &[kept]))
    }

    /// Takes a bit-field out of an integer, and extends it to the width of any variable.
    fn extract(&mut self, whole: ValueId, field: BitField) -> Option<ValueId> {
        let ty = self.wide_type();
        let bits = u32::from(field.bits);
        let end = field.offset.checked_add(bits)?;
        if bits == 0 || bits > ty.bits() || end > self.values.ty(whole).bits() {
            return None;
        }
        let narrow = self.values.extract(whole, field.offset, field.bits);
        let extend = if field.is_signed { Op::SExt } else { Op::ZExt };
        Some(self.values.expression(extend, ty, &[narrow]))
    }

    /// The bytes at an address, zero-extended to the width of an address.
    fn load(&mut self, address: ValueId, bytes: Option<u64>) -> Option<ValueId> {
        let address_type = self.request.address_type;
        let address_bytes = u64::from(address_type.bytes());
        let bytes = bytes.unwrap_or(address_bytes);
        if self.values.ty(address) != address_type || bytes == 0 || bytes > address_bytes {
            return None;
        }
        let ty = Type::Int(8 * bytes as u16);
        let loaded = self.values.expression(Op::Read, ty, &[address]);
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
