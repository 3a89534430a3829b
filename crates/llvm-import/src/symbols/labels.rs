//! Gives a symbol to each block whose address is taken with `blockaddress`.
//!
//! Any initialiser or function may take such an address. They are read in parallel, when the symbol
//! table can no longer grow, so all uses are found by a search beforehand.
//!
//! Invariant: a use in a debug record does not count, since debug information must not change code.

use ir_core::{Linkage, Symbol, SymbolId, SymbolKind};
use memchr::memmem::Finder;

use super::Symbols;
use crate::Result;
use crate::syntax::{Cursor, Name, Outline, record};

/// A block whose address is taken.
#[derive(Clone)]
pub(crate) struct Label<'a> {
    pub block: Name<'a>,
    pub symbol: SymbolId,
    /// The first `blockaddress` that names the block.
    pub at: Cursor<'a>,
}

impl<'a> Symbols<'a> {
    /// The symbol of a block, if its address is taken.
    pub(crate) fn label(&self, function: SymbolId, block: Name<'a>) -> Option<SymbolId> {
        self.by_block.get(&(function, block)).copied()
    }

    /// Reads what follows the word `blockaddress`, and returns the block's symbol.
    pub(crate) fn parse_block_address(&self, cursor: &mut Cursor<'a>) -> Result<SymbolId> {
        let start = *cursor;
        let (function, block) = self.parse_function_and_block(cursor)?;
        let label = self.label(function, block);
        label.ok_or_else(|| start.error("this block has no address"))
    }

    /// Reads `(@function, %block)`.
    fn parse_function_and_block(&self, cursor: &mut Cursor<'a>) -> Result<(SymbolId, Name<'a>)> {
        cursor.expect(b'(')?;
        let function = self.parse(cursor)?;
        cursor.expect(b',')?;
        let block = cursor.name(b'%')?;
        cursor.expect(b')')?;
        Ok((function, block))
    }

    pub(super) fn declare_labels(&mut self, outline: &Outline<'a>) -> Result<()> {
        // Few globals have the word at all, and a byte search is much faster than reading tokens.
        let finder = Finder::new("blockaddress");
        for global in &outline.globals {
            if finder.find(global.text.rest()).is_some() {
                self.declare_labels_in(global.text)?;
            }
        }
        Ok(())
    }

    fn declare_labels_in(&mut self, mut cursor: Cursor<'a>) -> Result<()> {
        while !cursor.is_at_end() {
            let at = cursor;
            let skipped_record = record::skip(&mut cursor)?;
            if skipped_record.is_some() {
                continue;
            }
            if cursor.eat_word("blockaddress") {
                if cursor.peek() == b'(' {
                    let (function, block) = self.parse_function_and_block(&mut cursor)?;
                    self.declare_label(function, block, at);
                }
                continue;
            }
            // A name is skipped together with its sigil, in case it is `@blockaddress`.
            if matches!(cursor.peek(), b'@' | b'%') {
                cursor.skip_token()?;
            }
            cursor.skip_token()?;
        }
        Ok(())
    }

    fn declare_label(&mut self, function: SymbolId, block: Name<'a>, at: Cursor<'a>) {
        if self.label(function, block.clone()).is_some() {
            return;
        }
        let name = format!("{}.label.{block}", self.table[function].name);
        let label = Symbol::new(name, SymbolKind::Label, Linkage::Private);
        let symbol = self.table.push(label);
        self.by_block.insert((function, block.clone()), symbol);
        self.labels[function].push(Label { block, symbol, at });
    }
}
