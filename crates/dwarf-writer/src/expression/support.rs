//! Which operations we can encode, so that value tracking describes a value only with those.
//!
//! An operation that is allowed here may still fail to encode, as when an expression grows too
//! large. The variable then has no location in that range.

use ir_core::target::Container;
use ir_core::{Module, Op, SecondaryMap, SymbolId, Type};
use object_writer::Capabilities;

/// The kinds of expression that a container's debuggers can evaluate. The analyses look for no
/// others.
#[derive(Clone, Copy)]
pub struct Expressions {
    /// Whether debuggers evaluate entry values. Call sites are looked for only for their sake.
    pub has_entry_values: bool,
    /// Whether implicit pointers are written.
    pub has_implicit_pointers: bool,
    /// Tests an operation, given the types of its result and of its first operand.
    pub has_operation: fn(Op, Type, Type) -> bool,
}

impl Expressions {
    pub fn of(container: &Container) -> Self {
        let capabilities = &Capabilities::of(container).debug;
        let has_operation = if capabilities.computes_in_32_bits {
            can_encode_in_32_bits
        } else {
            can_encode
        };
        Self {
            has_entry_values: capabilities.has_call_sites,
            has_implicit_pointers: capabilities.has_implicit_pointers,
            has_operation,
        }
    }
}

/// Whether an expression in a function may name each symbol's address. The module must still have
/// its functions.
pub fn nameable_symbols(module: &Module) -> SecondaryMap<SymbolId, bool> {
    let mut can_name = SecondaryMap::new();
    if !Capabilities::of(&module.target.container).debug.is_linked {
        return can_name;
    }
    for (id, symbol) in &module.symbols {
        let is_alias = symbol.alias_of.is_some();
        can_name[id] = !symbol.is_indirect && (is_alias || symbol.is_in_this_library());
    }
    for data in &module.data {
        can_name[data.symbol] = true;
    }
    for function in &module.functions {
        can_name[function.header().symbol] = true;
    }
    can_name
}

/// Whether an operation can be put in DWARF. `operand` is the type of its first operand.
///
/// Floating-point arithmetic also needs DWARF 5, and operands that are in registers or are
/// computed from integers.
pub fn can_encode(op: Op, result: Type, operand: Type) -> bool {
    let widest = result.bits().max(operand.bits());
    let has_base_type = |ty| matches!(ty, Type::Int(_) | Type::F32 | Type::F64);
    match op {
        // A wide result of these can be cut into pieces.
        Op::Copy | Op::Bitcast | Op::Trunc | Op::ZExt | Op::Concat | Op::Read => true,
        Op::SExt => operand.bits() <= 64,
        // The whole product has to fit on the stack.
        Op::UMulHigh | Op::SMulHigh => widest <= 32,
        Op::FSqrt => false,
        // Debuggers convert by way of a signed integer.
        Op::FloatToUInt if result.bits() >= 64 => false,
        _ => widest <= 64 && has_base_type(result) && has_base_type(operand),
    }
}

/// Whether an operation can be put in DWARF with a 32-bit stack and no typed operations. Of a
/// wider value, such a stack can compute only the low bits.
fn can_encode_in_32_bits(op: Op, result: Type, operand: Type) -> bool {
    use Op::{Add, And, Bitcast, Concat, Copy, Mul, Or, Read, SExt, Sub, Trunc, Xor, ZExt};
    let needs_only_low_bits = matches!(
        op,
        Copy | Bitcast | Trunc | ZExt | SExt | Concat | Read | Add | Sub | Mul | And | Or | Xor
    );
    let fits = needs_only_low_bits || operand.bits() <= 32;
    fits && !op.is_floating() && can_encode(op, result, operand)
}
