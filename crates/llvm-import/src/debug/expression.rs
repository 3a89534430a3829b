//! Reads a `DIExpression`, and works out the value that it denotes.
//!
//! LLVM writes DWARF's operations, but each stands for an instruction that it deleted. So arithmetic wraps
//! at the width of its operands, not at the width of an address.
//!
//! Invariant: where the meaning is in doubt, there is no result.

use ir_core::{Bound, Fragment, Op, Type, ValueId, Values};
use smallvec::SmallVec;

use super::nodes::Nodes;
use crate::Result;
use crate::syntax::Cursor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Argument(u64),
    /// A number, and whether it is signed if that was said.
    Number(u64, Option<bool>),
    /// A comparison of order is held as its signed form.
    Binary(Op),
    Convert {
        bits: u64,
        is_signed: bool,
    },
    /// So many bytes, or an address's worth.
    Read(Option<u64>),
    StackValue,
    Swap,
    /// Reads from the address space that is on the stack.
    ReadInSpace,
    Unknown,
}

use Operation::*;

pub(super) struct Expression {
    pub operations: SmallVec<[Operation; 8]>,
    /// An offset and a size, in bits.
    fragment: Option<(u64, u64)>,
}

impl Expression {
    pub(super) fn parse<'a>(nodes: &Nodes<'a>, cursor: &mut Cursor<'a>) -> Result<Self> {
        let mut referenced = cursor
            .is_numbered(b'!')
            .then(|| nodes.node(cursor))
            .transpose()?;
        let cursor = referenced.as_mut().unwrap_or(cursor);
        let mut words = SmallVec::<[&str; 16]>::new();
        cursor.expect(b'!')?;
        cursor.expect_word("DIExpression")?;
        cursor.list(*b"()", |cursor| {
            words.push(cursor.word());
            Ok(())
        })?;
        let mut expression = Self {
            operations: SmallVec::new(),
            fragment: None,
        };
        for words in words.chunk_by(|_, next| !next.starts_with("DW_OP_")) {
            if expression
                .add(words[0].trim_start_matches("DW_OP_"), &words[1..])
                .is_none()
            {
                expression.operations.push(Unknown);
            }
        }
        Ok(expression)
    }

    fn add(&mut self, name: &str, arguments: &[&str]) -> Option<()> {
        let number = |word: &str| {
            word.parse::<u64>()
                .ok()
                .or_else(|| Some(word.parse::<i64>().ok()? as u64))
        };
        let operations: &[Operation] = match (name, arguments) {
            ("LLVM_fragment", [offset, bits]) => {
                self.fragment = Some((number(offset)?, number(bits)?));
                &[]
            }
            ("stack_value", []) => &[StackValue],
            ("swap", []) => &[Swap],
            ("xderef", []) => &[ReadInSpace],
            ("LLVM_arg", [index]) => &[Argument(number(index)?)],
            ("LLVM_convert", [bits, encoding @ ("DW_ATE_signed" | "DW_ATE_unsigned")]) => {
                &[Convert {
                    bits: number(bits)?,
                    is_signed: *encoding == "DW_ATE_signed",
                }]
            }
            ("constu" | "consts", [value]) => &[Number(number(value)?, Some(name == "consts"))],
            ("plus_uconst", [value]) => &[Number(number(value)?, None), Binary(Op::Add)],
            ("not", []) => &[Number(u64::MAX, Some(true)), Binary(Op::Xor)],
            ("neg", []) => &[Number(u64::MAX, Some(true)), Binary(Op::Mul)],
            ("deref", []) => &[Read(None)],
            ("deref_size", [bytes]) => &[Read(Some(number(bytes)?))],
            (_, []) if let Some(value) = name.strip_prefix("lit") => {
                &[Number(number(value)?, None)]
            }
            (_, []) => &[Binary(binary_op(name)?)],
            _ => return None,
        };
        self.operations.extend_from_slice(operations);
        Some(())
    }

    /// The fragment, or `Some(None)` for all of a variable of this size. `None` if there is no such fragment.
    pub(super) fn fragment(&self, size: Option<u64>) -> Option<Option<Fragment>> {
        let Some((offset, bits)) = self.fragment else {
            return Some(None);
        };
        let end = offset
            .checked_add(bits)
            .filter(|&end| bits > 0 && end <= size.unwrap_or(end).min(u32::MAX.into()))?;
        Some((offset > 0 || Some(end) != size).then_some(Fragment {
            offset: offset as u32,
            bits: bits as u32,
        }))
    }

    /// What a `#dbg_value` says. `wanted_bits` is how much of the result the variable takes.
    pub(super) fn bound(
        &self,
        values: &mut Values,
        arguments: &[ValueId],
        address: Type,
        wanted_bits: u64,
    ) -> Option<Bound> {
        let (operations, is_memory) = match &self.operations[..] {
            [] | [Argument(0)] => return arguments.first().copied().map(Bound::Value),
            [operations @ .., StackValue] => (operations, false),
            [operations @ .., Read(None)] | operations => (operations, true),
        };
        let mut machine = Machine {
            values,
            address,
            stack: SmallVec::new(),
            was_narrowed: false,
        };
        let result = machine.run(operations, arguments)?;
        let ty = machine.values.ty(result);
        match is_memory {
            true => (ty == address).then_some(Bound::Memory(result)),
            false => (!machine.was_narrowed || u64::from(ty.bits()) >= wanted_bits)
                .then_some(Bound::Value(result)),
        }
    }

    /// The address that a `#dbg_declare` gives, or the second half of a `#dbg_assign`.
    pub(super) fn address(
        &self,
        values: &mut Values,
        arguments: &[ValueId],
        address: Type,
    ) -> Option<ValueId> {
        let mut machine = Machine {
            values,
            address,
            stack: SmallVec::new(),
            was_narrowed: false,
        };
        machine
            .run(&self.operations, arguments)
            .filter(|&result| values.ty(result) == address)
    }
}

fn binary_op(name: &str) -> Option<Op> {
    Some(match name {
        "plus" => Op::Add,
        "minus" => Op::Sub,
        "div" => Op::SDiv,
        "mod" => Op::SRem,
        "shr" => Op::LShr,
        "shra" => Op::AShr,
        "lt" => Op::SLt,
        "le" => Op::SLe,
        "gt" => Op::SGt,
        "ge" => Op::SGe,
        "mul" | "and" | "or" | "xor" | "shl" | "eq" | "ne" => Op::from_name(name)?,
        _ => return None,
    })
}

#[derive(Clone, Copy)]
enum Item {
    Value(ValueId),
    /// Takes the width of whatever it meets.
    Number(u64, Option<bool>),
}

struct Machine<'a> {
    values: &'a mut Values,
    address: Type,
    stack: SmallVec<[Item; 4]>,
    /// Operands of different widths met, and only the bits that both have were kept.
    was_narrowed: bool,
}

impl Machine<'_> {
    fn run(&mut self, mut operations: &[Operation], arguments: &[ValueId]) -> Option<ValueId> {
        if !operations
            .iter()
            .any(|operation| matches!(operation, Argument(_)))
        {
            self.stack
                .extend(arguments.first().copied().map(Item::Value));
        }
        while let Some(&operation) = operations.split_off_first() {
            let item = match operation {
                Argument(index) => Item::Value(*arguments.get(usize::try_from(index).ok()?)?),
                Number(bits, is_signed) => Item::Number(bits, is_signed),
                Binary(op) => Item::Value(self.binary(op)?),
                Convert {
                    bits: from,
                    is_signed,
                } => {
                    // The first of a pair says what the operand is, and the second what it becomes.
                    let &Convert { bits: to, .. } = operations.split_off_first()? else {
                        return None;
                    };
                    Item::Value(self.convert(from, to, is_signed)?)
                }
                Read(bytes) => {
                    Item::Value(self.read(bytes.unwrap_or(self.address.bytes().into()))?)
                }
                StackValue | Swap | ReadInSpace | Unknown => return None,
            };
            self.stack.push(item);
        }
        self.pop()
    }

    fn pop(&mut self) -> Option<ValueId> {
        let item = self.stack.pop()?;
        Some(self.integer(item, Type::I64))
    }

    /// An item as an integer. A number gets type `ty`.
    fn integer(&mut self, item: Item, ty: Type) -> ValueId {
        match item {
            Item::Value(value) => {
                self.values
                    .expression(Op::Bitcast, self.values.ty(value).as_int(), &[value])
            }
            Item::Number(bits, Some(true)) if ty.bits() > 64 => {
                let word = self.values.constant(Type::I64, bits);
                self.values.expression(Op::SExt, ty, &[word])
            }
            Item::Number(bits, _) => self.values.constant(ty, bits),
        }
    }

    fn binary(&mut self, op: Op) -> Option<ValueId> {
        use Op::*;
        let (right, left) = (self.stack.pop()?, self.stack.pop()?);
        // Only a constant tells a signed comparison from an unsigned one.
        let op = match (op, right) {
            (SLt | SLe | SGt | SGe, Item::Number(_, Some(true))) => op,
            (SLt, Item::Number(_, Some(false))) => ULt,
            (SLe, Item::Number(_, Some(false))) => ULe,
            (SGt, Item::Number(_, Some(false))) => UGt,
            (SGe, Item::Number(_, Some(false))) => UGe,
            (SLt | SLe | SGt | SGe, _) => return None,
            _ => op,
        };
        let width = |item| {
            if let Item::Value(value) = item {
                Some(self.values.ty(value).bits())
            } else {
                None
            }
        };
        let widths = [width(left), width(right)];
        let ty = Type::Int(widths.into_iter().flatten().min().unwrap_or(64) as u16);
        self.was_narrowed |= matches!(widths, [Some(left), Some(right)] if left != right);
        // The low bits of these results depend on nothing but the low bits of their operands.
        if self.was_narrowed && !matches!(op, Add | Sub | Mul | And | Or | Xor) {
            return None;
        }
        let operands = [left, right].map(|item| {
            let value = self.integer(item, ty);
            self.values.expression(Trunc, ty, &[value])
        });
        let is_undefined = match (op, self.values.as_constant(operands[1])) {
            (Shl | LShr | AShr, Some(count)) => count >= ty.bits().into(),
            (SDiv | SRem, Some(divisor)) => divisor == 0,
            _ => false,
        };
        (!is_undefined).then(|| {
            self.values.expression(
                op,
                if op.is_comparison() { Type::BOOL } else { ty },
                &operands,
            )
        })
    }

    fn convert(&mut self, from: u64, to: u64, is_signed: bool) -> Option<ValueId> {
        let (value, kept) = (self.pop()?, from.min(to));
        if kept == 0 || kept > self.values.ty(value).bits().into() || to > 128 {
            return None;
        }
        let kept = self
            .values
            .expression(Op::Trunc, Type::Int(kept as u16), &[value]);
        Some(self.values.expression(
            if is_signed { Op::SExt } else { Op::ZExt },
            Type::Int(to as u16),
            &[kept],
        ))
    }

    fn read(&mut self, bytes: u64) -> Option<ValueId> {
        let address = self
            .pop()
            .filter(|&address| self.values.ty(address) == self.address)?;
        let ty = (1..=self.address.bytes().into())
            .contains(&bytes)
            .then(|| Type::Int(8 * bytes as u16))?;
        let read = self.values.expression(Op::Read, ty, &[address]);
        Some(self.values.expression(Op::ZExt, self.address, &[read]))
    }
}
