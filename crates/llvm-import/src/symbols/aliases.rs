//! Aliases and `ifunc`s, which may name symbols that are declared later, and other aliases.
//!
//! Invariant: once resolved, an alias names a symbol that is not an alias, and has its kind.

use ir_core::SymbolId;

use super::Symbols;
use crate::Result;
use crate::syntax::Cursor;
use crate::types::Types;

/// The limit on the length of a chain of aliases, which also stops a circular one.
const MAX_CHAIN: usize = 100;

pub(super) struct Alias<'a> {
    pub symbol: SymbolId,
    /// Stands after the word `alias` or `ifunc`.
    pub text: Cursor<'a>,
}

impl<'a> Symbols<'a> {
    pub(super) fn resolve_aliases(&mut self, types: &Types<'a>) -> Result<()> {
        let aliases = std::mem::take(&mut self.aliases);
        for alias in &aliases {
            let aliasee = self.parse_aliasee(alias.text, types)?;
            self.table[alias.symbol].alias_of = Some(aliasee);
        }
        for alias in &aliases {
            self.shorten_chain(alias)?;
        }
        Ok(())
    }

    /// Reads `type, ptr @name`.
    fn parse_aliasee(&self, mut cursor: Cursor<'a>, types: &Types<'a>) -> Result<SymbolId> {
        types.parse(&mut cursor)?;
        // The type of a function goes on with its parameters.
        cursor.skip_optional_group(b'(')?;
        cursor.expect(b',')?;
        // With typed pointers, an alias may have another type than the symbol that it names.
        let is_cast = cursor.eat_word("bitcast") && cursor.eat(b'(');
        let pointer_type = types.parse(&mut cursor);
        if pointer_type.is_err() || cursor.peek() != b'@' {
            let what = "an alias of anything but a whole function or variable";
            return Err(cursor.unsupported(what));
        }
        let aliasee = self.parse(&mut cursor)?;
        if is_cast {
            cursor.skip_item()?;
            cursor.expect(b')')?;
        }
        cursor.expect_end()?;
        Ok(aliasee)
    }

    /// Points an alias straight at the end of its chain. It is indirect if any link is.
    fn shorten_chain(&mut self, alias: &Alias<'a>) -> Result<()> {
        let mut original = alias.symbol;
        let mut is_indirect = false;
        for _ in 0..MAX_CHAIN {
            let link = &self.table[original];
            is_indirect |= link.is_indirect;
            if let Some(next) = link.alias_of {
                original = next;
                continue;
            }
            let kind = link.kind;
            let symbol = &mut self.table[alias.symbol];
            symbol.kind = kind;
            symbol.alias_of = Some(original);
            symbol.is_indirect = is_indirect;
            return Ok(());
        }
        let message = format!("this alias leads to itself, or through {MAX_CHAIN} others");
        Err(alias.text.error(message))
    }
}
