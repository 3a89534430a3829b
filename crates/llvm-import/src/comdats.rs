//! Puts each definition into the comdat that it names.
//!
//! The linker keeps one copy of a comdat of kind `any`. It keeps every copy of one of kind
//! `nodeduplicate`, but keeps or drops a copy's members together. Only ELF can say that.

use ir_core::Symbol;
use ir_core::target::{Container, Target};
use rustc_hash::FxHashMap;

use crate::Result;
use crate::data::DefinedVariable;
use crate::symbols::{Symbols, linker_name};
use crate::syntax::{Cursor, Item, Outline};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Any,
    NoDeduplicate,
}

type Comdats = FxHashMap<String, Kind>;

pub(crate) fn assign<'a>(
    outline: &Outline<'a>,
    variables: &[DefinedVariable<'a>],
    symbols: &mut Symbols<'a>,
    target: &Target,
) -> Result<()> {
    let comdats = read_all(outline)?;
    for function in &symbols.definitions {
        if let Some(at) = function.prototype.comdat {
            assign_one(&mut symbols.table[function.symbol], at, &comdats, target)?;
        }
    }
    for variable in variables {
        if let Some(at) = variable.comdat {
            assign_one(
                &mut symbols.table[variable.data.symbol],
                at,
                &comdats,
                target,
            )?;
        }
    }
    Ok(())
}

fn read_all(outline: &Outline<'_>) -> Result<Comdats> {
    let mut comdats = Comdats::default();
    for Item { name, text } in &outline.comdats {
        let mut cursor = *text;
        cursor.expect_word("comdat")?;
        let kind = match cursor.peek_word() {
            "any" => Kind::Any,
            "nodeduplicate" => Kind::NoDeduplicate,
            other => return Err(cursor.unsupported(format_args!("a comdat of kind `{other}`"))),
        };
        comdats.insert(name.to_string(), kind);
    }
    Ok(comdats)
}

/// `at` stands after the word `comdat` in the symbol's definition.
fn assign_one(
    symbol: &mut Symbol,
    at: Cursor<'_>,
    comdats: &Comdats,
    target: &Target,
) -> Result<()> {
    let (name, kind) = look_up(symbol, at, comdats)?;
    let has_plain_groups = matches!(target.container, Container::Elf(_));
    if kind == Kind::Any || has_plain_groups {
        symbol.comdat = Some(name);
        symbol.keeps_duplicates = kind == Kind::NoDeduplicate;
    }
    Ok(())
}

fn look_up(symbol: &Symbol, at: Cursor<'_>, comdats: &Comdats) -> Result<(String, Kind)> {
    let mut cursor = at;
    if !cursor.eat(b'(') {
        // A comdat that is not named has the name of the symbol.
        let kind = comdats.get(&symbol.name).copied().unwrap_or(Kind::Any);
        return Ok((symbol.name.clone(), kind));
    }
    let name = cursor.name(b'$')?.to_string();
    match comdats.get(&name) {
        Some(&kind) => Ok((linker_name(&name).to_owned(), kind)),
        None => Err(at.error(format!("comdat `${name}` is not defined"))),
    }
}
