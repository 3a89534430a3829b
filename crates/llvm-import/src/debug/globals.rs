//! Where each variable of static storage duration is.

use ir_core::Op::{Add, Mul};
use ir_core::source::{Global, GlobalValue, Source, Tag};
use ir_core::{EntityRef, SymbolId};
use rustc_hash::FxHashSet;

use super::expression::{Expression, Operation::*};
use super::nodes::{Fields, Nodes};
use crate::Result;
use crate::data::Defined;
use crate::syntax::Cursor;

pub(super) fn read_all<'a>(
    nodes: &Nodes<'a>,
    source: &Source,
    variables: &[Defined<'a>],
) -> Result<Vec<Global>> {
    let mut described = Vec::new();
    for variable in variables {
        described.extend(
            variable
                .descriptions
                .iter()
                .map(|&node| (node, Some(variable.data.symbol))),
        );
    }
    // A variable that was optimised into a constant is known to its unit alone.
    for unit in &source.units {
        let unit = Fields::parse(nodes.open(nodes.entities[unit.index()]))?;
        described.extend(
            nodes
                .list(&unit, "globals")?
                .into_iter()
                .map(|node| (node, None)),
        );
    }
    let (mut globals, mut seen) = (Vec::new(), FxHashSet::default());
    for (node, symbol) in described {
        let global = read(nodes, source, node, symbol)?;
        globals.extend(global.filter(|global| seen.insert((global.variable, global.fragment))));
    }
    Ok(globals)
}

/// Reads a `DIGlobalVariableExpression`, and gives nothing if we cannot say what it says.
fn read<'a>(
    nodes: &Nodes<'a>,
    source: &Source,
    mut node: Cursor<'a>,
    symbol: Option<SymbolId>,
) -> Result<Option<Global>> {
    let fields = nodes.fields(&mut node)?;
    let place = fields.required("var")?;
    let variable = nodes.entity(&mut { place })?;
    if source.entities[variable].tag != Tag::Variable {
        return Err(nodes.out_of_place(place));
    }
    let expression = Expression::parse(nodes, &mut fields.required("expr")?)?;
    let Some(fragment) = expression.fragment(source.size_in_bits(variable)) else {
        return Ok(None);
    };
    // This is how LLVM names an address space, which the symbol has anyway.
    let operations = match &expression.operations[..] {
        [Number(..), Swap, ReadInSpace, rest @ ..]
        | [rest @ .., Number(..), Swap, ReadInSpace]
        | rest => rest,
    };
    let value = match (operations, symbol) {
        (&[Number(bits, _), StackValue], _) => GlobalValue::Constant(bits),
        ([], Some(symbol)) => GlobalValue::At(symbol, 0),
        (&[Number(offset, _), Binary(Add)], Some(symbol)) => GlobalValue::At(symbol, offset as i64),
        (
            &[
                Read(Some(1)),
                Number(scale, _),
                Binary(Mul),
                Number(base, _),
                Binary(Add),
                StackValue,
            ],
            Some(symbol),
        ) => GlobalValue::Flag {
            symbol,
            scale,
            base,
        },
        _ => return Ok(None),
    };
    Ok(Some(Global {
        variable,
        fragment,
        value,
    }))
}
