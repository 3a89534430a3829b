//! Parses a `DIExpression` into the operations of a stack machine, and a fragment.
//!
//! Invariant: an operation that is not understood becomes [`Operation::Unknown`], never an error.

use ir_core::{Fragment, Op};
use smallvec::SmallVec;

use super::nodes::Nodes;
use crate::Result;
use crate::syntax::Cursor;

/// A constant in an expression. It has no width until it is combined with a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Literal {
    pub bits: u64,
    /// `None` if the operation that pushed it does not say.
    pub is_signed: Option<bool>,
}

/// The operands of `DW_OP_LLVM_extract_bits_zext` or `DW_OP_LLVM_extract_bits_sext`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct BitField {
    pub offset: u32,
    pub bits: u16,
    pub is_signed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    /// Pushes the record's argument with this index.
    Argument(u64),
    Push(Literal),
    /// An ordered comparison is held in its signed form, since DWARF does not say which it is.
    Binary(Op),
    /// These come in pairs: the first gives the operand's type, and the second the result's.
    Convert {
        bits: u64,
        is_signed: bool,
    },
    /// Takes a bit-field out of a value or out of memory. Its result is always a value.
    ExtractBits(BitField),
    /// Loads this many bytes, or with `None` as many as an address has.
    Deref(Option<u64>),
    /// Says that the result is the variable's value, not its address.
    StackValue,
    /// Says that the variable points to the result, which has no address.
    ImplicitPointer,
    Swap,
    /// Loads from the address space whose number is on the stack.
    DerefInSpace,
    Unknown,
}

pub(super) struct Expression {
    pub operations: SmallVec<[Operation; 8]>,
    fragment: Option<StatedFragment>,
}

/// The operands of `DW_OP_LLVM_fragment`, which have not been checked against the variable.
#[derive(Clone, Copy)]
struct StatedFragment {
    offset: u64,
    bits: u64,
}

/// A fragment is empty, or does not lie within its variable.
pub(super) struct InvalidFragment;

impl Literal {
    /// Whether an integer of this width can hold the literal, with a sign or without.
    pub(super) fn fits(self, bits: u32) -> bool {
        let is_small = self.bits.unbounded_shr(bits) == 0;
        let is_small_negative = (self.bits as i64).unbounded_shr(bits - 1) == -1;
        is_small || is_small_negative
    }
}

impl Expression {
    /// Reads an expression, or a reference to one.
    pub(super) fn parse<'a>(nodes: &Nodes<'a>, cursor: &mut Cursor<'a>) -> Result<Self> {
        if !cursor.is_numbered(b'!') {
            return Self::parse_inline(cursor);
        }
        let mut node = nodes.parse_node(cursor)?;
        Self::parse_inline(&mut node)
    }

    fn parse_inline(cursor: &mut Cursor<'_>) -> Result<Self> {
        cursor.expect(b'!')?;
        cursor.expect_word("DIExpression")?;
        let mut words = SmallVec::<[&str; 16]>::new();
        cursor.list(*b"()", |cursor| {
            words.push(cursor.word());
            Ok(())
        })?;

        let mut expression = Self {
            operations: SmallVec::new(),
            fragment: None,
        };
        // The list is flat: the operands of an operation are the words up to the next one.
        for operation in words.chunk_by(|_, next| !next.starts_with("DW_OP_")) {
            let name = operation[0].trim_start_matches("DW_OP_");
            let understood = expression.append(name, &operation[1..]);
            if understood.is_none() {
                expression.operations.push(Operation::Unknown);
            }
        }
        Ok(expression)
    }

    /// Appends one DWARF operation. Returns `None` if it is not understood.
    fn append(&mut self, name: &str, operands: &[&str]) -> Option<()> {
        use Operation::*;
        let push = |bits, is_signed| Push(Literal { bits, is_signed });
        let minus_one = push(u64::MAX, Some(true));
        let operations: &[Operation] = match (name, operands) {
            ("LLVM_fragment", [offset, bits]) => {
                self.fragment = Some(StatedFragment {
                    offset: number(offset)?,
                    bits: number(bits)?,
                });
                &[]
            }
            // A memory tag is no part of the address that a debugger reads.
            ("LLVM_tag_offset", [_]) => &[],
            ("LLVM_extract_bits_zext" | "LLVM_extract_bits_sext", [offset, bits]) => {
                &[ExtractBits(BitField {
                    offset: offset.parse().ok()?,
                    bits: bits.parse().ok()?,
                    is_signed: name.ends_with("sext"),
                })]
            }
            ("stack_value", []) => &[StackValue],
            ("LLVM_implicit_pointer", []) => &[ImplicitPointer],
            ("swap", []) => &[Swap],
            ("xderef", []) => &[DerefInSpace],
            ("LLVM_arg", [index]) => &[Argument(number(index)?)],
            ("LLVM_convert", [bits, encoding @ ("DW_ATE_signed" | "DW_ATE_unsigned")]) => {
                let bits = number(bits)?;
                let is_signed = *encoding == "DW_ATE_signed";
                &[Convert { bits, is_signed }]
            }
            ("constu", [value]) => &[push(number(value)?, Some(false))],
            ("consts", [value]) => &[push(number(value)?, Some(true))],
            ("plus_uconst", [value]) => &[push(number(value)?, None), Binary(Op::Add)],
            ("not", []) => &[minus_one, Binary(Op::Xor)],
            ("neg", []) => &[minus_one, Binary(Op::Mul)],
            ("deref", []) => &[Deref(None)],
            ("deref_size", [bytes]) => &[Deref(Some(number(bytes)?))],
            (_, []) if let Some(value) = name.strip_prefix("lit") => &[push(number(value)?, None)],
            (_, []) => &[Binary(binary_op(name)?)],
            _ => return None,
        };
        self.operations.extend_from_slice(operations);
        Some(())
    }

    pub(super) fn has_bit_field(&self) -> bool {
        let mut operations = self.operations.iter();
        operations.any(|it| matches!(it, Operation::ExtractBits(_)))
    }

    /// The fragment that the expression describes of a variable with this many bits, or `None` if
    /// it describes all of the variable.
    pub(super) fn fragment(
        &self,
        variable_bits: Option<u64>,
    ) -> std::result::Result<Option<Fragment>, InvalidFragment> {
        let Some(StatedFragment { offset, bits }) = self.fragment else {
            return Ok(None);
        };
        let end = offset.checked_add(bits).ok_or(InvalidFragment)?;
        let limit = variable_bits.unwrap_or(u64::MAX).min(u32::MAX.into());
        if bits == 0 || end > limit {
            return Err(InvalidFragment);
        }
        if offset == 0 && Some(end) == variable_bits {
            return Ok(None);
        }
        Ok(Some(Fragment {
            offset: offset as u32,
            bits: bits as u32,
        }))
    }
}

/// The bits of a signed or an unsigned 64-bit number.
pub(super) fn number(word: &str) -> Option<u64> {
    if let Ok(unsigned) = word.parse::<u64>() {
        return Some(unsigned);
    }
    let signed = word.parse::<i64>().ok()?;
    Some(signed as u64)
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
