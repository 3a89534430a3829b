//! Finds the address or the constant value of each source variable with static storage duration.

use ir_core::source::{Global, GlobalValue, Source, Tag};
use ir_core::{Op, SymbolId};
use rustc_hash::FxHashSet;

use super::expression::{Expression, Operation};
use super::nodes::{Fields, Nodes};
use crate::Result;
use crate::data::DefinedVariable;
use crate::syntax::Cursor;

/// A reference to a `DIGlobalVariableExpression`, and the symbol that it is attached to, if any.
struct Description<'a> {
    node: Cursor<'a>,
    symbol: Option<SymbolId>,
}

/// Returns at most one [`Global`] for each variable or fragment. One with a symbol is preferred.
pub(super) fn read_all<'a>(
    nodes: &Nodes<'a>,
    source: &Source,
    variables: &[DefinedVariable<'a>],
) -> Result<Vec<Global>> {
    let mut descriptions = Vec::new();
    for variable in variables {
        let symbol = Some(variable.data.symbol);
        for &node in &variable.descriptions {
            descriptions.push(Description { node, symbol });
        }
    }
    // A variable that was optimised into a constant is listed only by its unit.
    for &unit in &source.units {
        let fields = Fields::parse(nodes.open_entity(unit))?;
        for node in nodes.list(&fields, "globals")? {
            descriptions.push(Description { node, symbol: None });
        }
    }

    let mut globals = Vec::new();
    let mut seen = FxHashSet::default();
    for description in descriptions {
        let Some(global) = read(nodes, source, description)? else {
            continue;
        };
        let is_new = seen.insert((global.variable, global.fragment));
        if is_new {
            globals.push(global);
        }
    }
    Ok(globals)
}

/// Returns `None` if a [`Global`] cannot express what the node says.
fn read<'a>(
    nodes: &Nodes<'a>,
    source: &Source,
    description: Description<'a>,
) -> Result<Option<Global>> {
    let fields = nodes.fields_at(description.node)?;
    let reference = fields.required("var")?;
    let variable = nodes.entity_at(reference)?;
    if source.entities[variable].tag != Tag::Variable {
        return Err(nodes.wrong_kind(reference));
    }
    let expression = Expression::parse(nodes, &mut fields.required("expr")?)?;
    let Ok(fragment) = expression.fragment(source.size_in_bits(variable)) else {
        return Ok(None);
    };
    let Some(value) = recognise(&expression.operations, description.symbol) else {
        return Ok(None);
    };
    Ok(Some(Global {
        variable,
        fragment,
        value,
    }))
}

/// Recognises the few expressions that LLVM writes for a global variable.
fn recognise(operations: &[Operation], symbol: Option<SymbolId>) -> Option<GlobalValue> {
    use Operation::*;
    // These three operations name an address space, which the symbol has anyway.
    let operations = match operations {
        [Push(_), Swap, DerefInSpace, rest @ ..] => rest,
        [rest @ .., Push(_), Swap, DerefInSpace] => rest,
        _ => operations,
    };
    let value = match *operations {
        [Push(constant), StackValue] => GlobalValue::Constant(constant.bits),
        [] => GlobalValue::At(symbol?, 0),
        [Push(offset), Binary(Op::Add)] => GlobalValue::At(symbol?, offset.bits as i64),
        // A variable that only ever has two values is shrunk to a flag.
        [
            Deref(Some(1)),
            Push(scale),
            Binary(Op::Mul),
            Push(base),
            Binary(Op::Add),
            StackValue,
        ] => GlobalValue::Flag {
            symbol: symbol?,
            scale: scale.bits,
            base: base.bits,
        },
        _ => return None,
    };
    Some(value)
}
