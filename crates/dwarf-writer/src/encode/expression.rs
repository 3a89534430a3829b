//! The bytes of a DWARF expression (DWARF 5, section 7.7.1). Each method appends one operation, in
//! its shortest form.

use gimli::write::Address;
use gimli::{DwOp, Register};

use super::EntryId;
use super::snippet::Snippet;

/// Literals and registers below this number have opcodes of their own.
const SHORT_FORMS: u8 = 32;
/// The size of the distance that a branch has as its operand.
const DISTANCE_SIZE: usize = 2;
/// The kinds of location that `DW_OP_WASM_location` has.
const WASM_LOCAL: u8 = 0;
const WASM_OPERAND: u8 = 2;
const WASM_RELOCATED_GLOBAL: u8 = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Expression(pub(super) Snippet);

/// A branch or skip whose target is yet to be set. It holds the offset of the next operation.
#[derive(Clone, Copy)]
#[must_use]
pub(crate) struct Jump(usize);

impl Expression {
    /// Within this many bytes any branch reaches its target, and any version can give the length.
    pub(crate) const MAX_SIZE: usize = i16::MAX as usize;

    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// The size in bytes, which is also the offset of the next operation.
    pub(crate) fn size(&self) -> usize {
        self.0.len()
    }

    /// Appends an operation that has no operands.
    pub(crate) fn op(&mut self, operation: DwOp) {
        self.0.push_byte(operation.0);
    }

    /// Appends an operation with one unsigned operand.
    pub(crate) fn op_with(&mut self, operation: DwOp, operand: u64) {
        self.op(operation);
        self.0.push_unsigned(operand);
    }

    /// Appends the opcode that lies `number` past `first` if there is one, and else `general`.
    fn op_numbered(&mut self, first: DwOp, general: DwOp, number: u64) {
        match u8::try_from(number) {
            Ok(small @ ..SHORT_FORMS) => self.op(DwOp(first.0 + small)),
            _ => self.op_with(general, number),
        }
    }

    pub(crate) fn op_addr(&mut self, address: Address, size: u8) {
        self.op(gimli::DW_OP_addr);
        self.0.push_address(address, size);
    }

    pub(crate) fn op_constu(&mut self, number: u64) {
        self.op_numbered(gimli::DW_OP_lit0, gimli::DW_OP_constu, number);
    }

    pub(crate) fn op_consts(&mut self, number: i64) {
        self.op(gimli::DW_OP_consts);
        self.0.push_signed(number);
    }

    pub(crate) fn op_plus_uconst(&mut self, number: u64) {
        self.op_with(gimli::DW_OP_plus_uconst, number);
    }

    pub(crate) fn op_reg(&mut self, register: Register) {
        self.op_numbered(gimli::DW_OP_reg0, gimli::DW_OP_regx, register.0.into());
    }

    pub(crate) fn op_breg(&mut self, register: Register, offset: i64) {
        self.op_numbered(gimli::DW_OP_breg0, gimli::DW_OP_bregx, register.0.into());
        self.0.push_signed(offset);
    }

    /// Like [`op_breg`](Self::op_breg), for a register whose number may be of any size.
    pub(crate) fn op_bregx(&mut self, register: u64, offset: i64) {
        self.op_with(gimli::DW_OP_bregx, register);
        self.0.push_signed(offset);
    }

    pub(crate) fn op_fbreg(&mut self, offset: i64) {
        self.op(gimli::DW_OP_fbreg);
        self.0.push_signed(offset);
    }

    pub(crate) fn op_regval_type(&mut self, register: Register, base_type: EntryId) {
        self.op_with(gimli::DW_OP_regval_type, register.0.into());
        self.0.push_base_type(base_type);
    }

    /// Converts to a base type, or with `None` to the generic type.
    pub(crate) fn op_convert(&mut self, base_type: Option<EntryId>) {
        self.op(gimli::DW_OP_convert);
        match base_type {
            Some(entry) => self.0.push_base_type(entry),
            None => self.0.push_byte(0),
        }
    }

    pub(crate) fn op_pick(&mut self, index: u8) {
        self.0.push_bytes(&[gimli::DW_OP_pick.0, index]);
    }

    pub(crate) fn op_deref_size(&mut self, size: u8) {
        self.0.push_bytes(&[gimli::DW_OP_deref_size.0, size]);
    }

    /// Before DWARF 5 this is a GNU extension.
    pub(crate) fn op_entry_value(&mut self, location: &Self, version: u16) {
        let operation = if version >= 5 {
            gimli::DW_OP_entry_value
        } else {
            gimli::DW_OP_GNU_entry_value
        };
        self.op_with(operation, location.size() as u64);
        self.0.append(&location.0);
    }

    pub(crate) fn op_implicit_value(&mut self, bytes: &[u8]) {
        self.op_with(gimli::DW_OP_implicit_value, bytes.len() as u64);
        self.0.push_bytes(bytes);
    }

    pub(crate) fn op_piece(&mut self, bytes: u64) {
        self.op_with(gimli::DW_OP_piece, bytes);
    }

    pub(crate) fn op_bit_piece(&mut self, bits: u64, offset: u64) {
        self.op_with(gimli::DW_OP_bit_piece, bits);
        self.0.push_unsigned(offset);
    }

    pub(crate) fn op_wasm_local(&mut self, index: u32) {
        self.op_with(gimli::DW_OP_WASM_location, WASM_LOCAL.into());
        self.0.push_unsigned(index.into());
    }

    pub(crate) fn op_wasm_stack(&mut self, index: u32) {
        self.op_with(gimli::DW_OP_WASM_location, WASM_OPERAND.into());
        self.0.push_unsigned(index.into());
    }

    /// The linker turns `global` into an index of 4 bytes.
    pub(crate) fn op_wasm_global(&mut self, global: Address) {
        self.op_with(gimli::DW_OP_WASM_location, WASM_RELOCATED_GLOBAL.into());
        self.0.push_address(global, 4);
    }

    pub(crate) fn op_bra(&mut self) -> Jump {
        self.op_jump(gimli::DW_OP_bra)
    }

    pub(crate) fn op_skip(&mut self) -> Jump {
        self.op_jump(gimli::DW_OP_skip)
    }

    fn op_jump(&mut self, operation: DwOp) -> Jump {
        self.op(operation);
        self.0.push_bytes(&[0; DISTANCE_SIZE]);
        Jump(self.size())
    }

    /// Makes a jump lead to the operation at `offset`.
    pub(crate) fn set_target(&mut self, Jump(next): Jump, offset: usize) {
        let distance = offset.wrapping_sub(next) as u16;
        let operand = &mut self.0.bytes_mut()[next - DISTANCE_SIZE..next];
        operand.copy_from_slice(&distance.to_le_bytes());
    }
}
