//! `!associated`, which ties a definition to another: the linker keeps it if it keeps that other.

use ir_core::SymbolId;

use crate::data::DefinedVariable;
use crate::syntax::{Cursor, attachment};
use crate::{Context, Result};

/// Pairs each definition that has the attachment with the symbol that it names.
pub(crate) fn read_all<'a>(
    context: &Context<'a>,
    variables: &[DefinedVariable<'a>],
) -> Result<Vec<(SymbolId, SymbolId)>> {
    let definitions = context.symbols.definitions.iter();
    let functions = definitions.map(|it| (it.symbol, it.prototype.attribute_text));
    let variables = variables.iter().map(|it| (it.data.symbol, it.properties));
    let mut pairs = Vec::new();
    for (symbol, properties) in functions.chain(variables) {
        if let Some(other) = read(context, properties)? {
            pairs.push((symbol, other));
        }
    }
    Ok(pairs)
}

/// Searches from `cursor` up to a function's body or the end of the item.
fn read<'a>(context: &Context<'a>, mut cursor: Cursor<'a>) -> Result<Option<SymbolId>> {
    while !cursor.is_at_end() && cursor.peek() != b'{' {
        let mut node = cursor;
        if !node.eat(b'!') {
            cursor.skip_token()?;
        } else if node.eat_word("associated") {
            return named_symbol(context, node);
        } else {
            attachment::parse(&mut cursor)?;
        }
    }
    Ok(None)
}

/// The node holds `null` instead if the optimiser has removed the other definition.
fn named_symbol<'a>(context: &Context<'a>, node: Cursor<'a>) -> Result<Option<SymbolId>> {
    let [mut pointer] = context.metadata.tuple_at(node)?[..] else {
        return Err(node.expected("a node with one function or variable"));
    };
    if pointer.eat_word("null") {
        return Ok(None);
    }
    context.types.parse(&mut pointer)?;
    if pointer.eat_word("null") {
        return Ok(None);
    }
    context.symbols.parse(&mut pointer).map(Some)
}
