//! Locates a variable of static storage duration, which is in the same place for the whole run.

use ir_core::source::{EntityId, Global, GlobalValue};
use ir_core::{Location, Module, Op, Piece, Place, Recipe, Storage, SymbolKind, Type, Values};

use super::LocationAttribute;
use super::constants::const_value;
use crate::context::Context;
use crate::expression::{BaseValidity, Encoder};

/// The constant or the single location of a static variable. `fragments` say what the optimiser
/// left of it: all of it, some parts, or nothing.
pub(crate) fn locate_global(
    context: &Context,
    variable: EntityId,
    fragments: &[Global],
) -> Option<LocationAttribute> {
    let source = &context.module.source;
    let mut values = Values::default();
    let mut pieces = Vec::new();
    for global in fragments {
        pieces.push(Piece {
            fragment: global.fragment,
            location: location_of(global.value, context.module, &mut values),
        });
    }
    pieces.sort_by_key(|piece| piece.fragment);
    // A piece for the whole variable sorts first, and makes any others redundant.
    if pieces.first()?.fragment.is_none() {
        pieces.truncate(1);
    }

    if let Some(constant) = const_value(source, variable, &values, &pieces) {
        return Some(LocationAttribute::Constant(constant));
    }
    let mut encoder = Encoder::new(context, &values, None, None);
    let address_class = encoder.address_class(&pieces);
    // Without its class, a debugger would read the address in the wrong space.
    // A value that is an address has nowhere to say its class.
    let is_address = matches!(fragments[0].value, GlobalValue::Address(..));
    let lacks_class = address_class.is_none() || is_address;
    if lacks_class && context.capabilities.address_classes.is_some() {
        return None;
    }
    let mut expression = encoder.location(&pieces, variable, BaseValidity::Unusable)?;
    // gdb evaluates a template's argument while it reads the types, so the address stands bare,
    // without the probe of memory that `push_symbol` adds for lldb.
    if is_address {
        expression.op(gimli::DW_OP_stack_value);
    }
    Some(LocationAttribute::Single {
        expression,
        address_class,
    })
}

/// Restates a global's value as an expression in `values`, which is how locals are described.
fn location_of(value: GlobalValue, module: &Module, values: &mut Values) -> Location {
    let address_type = module.target.address_type();
    match value {
        GlobalValue::At(symbol, _) if module.symbols[symbol].kind == SymbolKind::WasmGlobal => {
            let ty = module.symbols[symbol].wasm.global.ty;
            let place = Place::low(Storage::Global(symbol), ty.bits());
            Location::Value(values.intern(ty, Recipe::Held(place)))
        }
        GlobalValue::At(symbol, offset) | GlobalValue::Address(symbol, offset) => {
            Location::Memory(values.intern(address_type, Recipe::Symbol(symbol, offset)))
        }
        GlobalValue::Constant(bits) => Location::Value(values.constant(Type::I64, bits)),
        // The variable has only two values, so it was shrunk to a flag: `flag * scale + base`.
        GlobalValue::Flag {
            symbol,
            scale,
            base,
        } => {
            let address = values.intern(address_type, Recipe::Symbol(symbol, 0));
            let flag = values.expression(Op::Read, Type::BOOL, &[address]);
            let flag = values.expression(Op::ZExt, Type::I64, &[flag]);
            let scale = values.constant(Type::I64, scale);
            let base = values.constant(Type::I64, base);
            let scaled = values.expression(Op::Mul, Type::I64, &[flag, scale]);
            Location::Value(values.expression(Op::Add, Type::I64, &[scaled, base]))
        }
    }
}
