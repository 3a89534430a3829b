//! Finds the address or the constant value of each source variable with static storage duration.

use ir_core::source::{Attr, Global, GlobalValue, Tag};
use ir_core::{Fragment, Op, SymbolId, Type};
use rustc_hash::FxHashSet;

use super::expression::{Expression, Operation};
use super::nodes::Fields;
use super::{Metadata, operands};
use crate::Result;
use crate::data::DefinedVariable;
use crate::symbols::Symbols;
use crate::syntax::Cursor;

/// A reference to a `DIGlobalVariableExpression`, and the symbol that it is attached to, if any.
struct Description<'a> {
    node: Cursor<'a>,
    symbol: Option<SymbolId>,
}

/// Returns at most one [`Global`] for each variable or fragment. One with a symbol is preferred.
pub(super) fn read_all<'a>(
    metadata: &Metadata<'a>,
    variables: &[DefinedVariable<'a>],
) -> Result<Vec<Global>> {
    let Metadata { nodes, source, .. } = metadata;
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
        let mut found = read(metadata, description)?;
        let block = found.first().and_then(|&it| common_block_of(metadata, it));
        found.extend(block);
        for global in found {
            let is_new = seen.insert((global.variable, global.fragment));
            if is_new {
                globals.push(global);
            }
        }
    }
    Ok(globals)
}

/// Where the common block around a variable is, which is at the start of the variable's symbol.
fn common_block_of(metadata: &Metadata<'_>, member: Global) -> Option<Global> {
    let entities = &metadata.source.entities;
    let block = entities[member.variable].parent?;
    let GlobalValue::At(symbol, _) = member.value else {
        return None;
    };
    (entities[block].tag == Tag::CommonBlock).then_some(Global {
        variable: block,
        fragment: None,
        value: GlobalValue::At(symbol, 0),
    })
}

/// Finds the template arguments whose values are the addresses of symbols.
pub(super) fn read_template_addresses<'a>(
    metadata: &Metadata<'a>,
    symbols: &Symbols<'a>,
) -> Result<Vec<Global>> {
    let mut globals = Vec::new();
    for (variable, entity) in &metadata.source.entities {
        if entity.tag != Tag::TemplateValue || entity.has(Attr::Value) {
            continue;
        }
        let fields = Fields::parse(metadata.nodes.open_entity(variable))?;
        if let Some(mut value) = fields.get("value")
            && value.eat_word("ptr")
            && value.peek() == b'@'
        {
            globals.push(Global {
                variable,
                fragment: None,
                value: GlobalValue::Address(symbols.parse(&mut value)?, 0),
            });
        }
    }
    Ok(globals)
}

/// Returns nothing if a [`Global`] cannot express what the node says.
fn read<'a>(metadata: &Metadata<'a>, description: Description<'a>) -> Result<Vec<Global>> {
    let Metadata { nodes, source, .. } = metadata;
    let fields = nodes.fields_at(description.node)?;
    fields.check_known()?;
    let reference = fields.required("var")?;
    let variable = nodes.entity_at(reference)?;
    if source.entities[variable].tag != Tag::Variable {
        return Err(nodes.wrong_kind(reference));
    }
    let expression = Expression::parse(nodes, &mut fields.required("expr")?)?;
    let size = source.size_in_bits(variable);
    let Ok(fragment) = expression.fragment(size) else {
        return Ok(Vec::new());
    };
    let Some(value) = recognise(&expression.operations, description.symbol) else {
        return Ok(Vec::new());
    };
    let global = Global {
        variable,
        fragment,
        value,
    };
    if let [Operation::Push(literal), Operation::StackValue] = expression.operations[..] {
        // LLVM's optimiser gives the low word of any wide integer that is the sign extension of
        // that word, even of an unsigned one. Front ends give no wide constants.
        let is_extended_by_sign = literal.is_signed == Some(true)
            || metadata.is_optimised
            || operands::is_signed(source, variable) == Some(true);
        if is_extended_by_sign && (literal.bits as i64) < 0 {
            return Ok(sign_extend(global, size));
        }
    }
    Ok(vec![global])
}

/// Cuts a negative constant into words, of which all but the first are ones. `size` is that of the
/// whole variable.
fn sign_extend(global: Global, size: Option<u64>) -> Vec<Global> {
    let bits = size.and_then(|bits| bits.try_into().ok()).unwrap_or(0);
    let whole = global.fragment.unwrap_or(Fragment { offset: 0, bits });
    if whole.bits <= 64 {
        return vec![global];
    }
    let word = |start: u32| Global {
        variable: global.variable,
        fragment: Some(Fragment {
            offset: whole.offset + start,
            bits: (whole.bits - start).min(64),
        }),
        value: match start {
            0 => global.value,
            _ => GlobalValue::Constant(u64::MAX),
        },
    };
    (0..whole.bits.min(Type::MAX_BITS))
        .step_by(64)
        .map(word)
        .collect()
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
