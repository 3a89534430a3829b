//! Symbols, their declarations and their attributes.
//!
//! Invariant: symbols are numbered in the order in which the text first declares or defines them.
//! An object lists them in that order, so the printer keeps it.

use std::collections::hash_map::Entry;

use ir_core::ssa::Space;
use ir_core::{
    Function, Linkage, Module, Prototype, SecondaryMap, Symbol, SymbolId, SymbolKind, ThreadLocal,
    Visibility,
};

use crate::lexer::{TokenKind, quote, spell};
use crate::parser::{Parser, ROUND};
use crate::printer::{Printer, flag, optional};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Adds the symbol that the next item declares or defines, if it has one that is new.
    pub(super) fn declare_symbol(&mut self) -> Parsed {
        if matches!(self.input.peek(), "declare" | "allocated" | "finished") {
            self.input.advance();
        }
        let Some(kind) = self.input.read(SymbolKind::from_name) else {
            return Ok(());
        };
        let text_offset = self.input.offset();
        let name = self.input.name(TokenKind::Symbol)?;
        match self.symbols.entry(name) {
            Entry::Vacant(new) => {
                let mut symbol = Symbol::new(new.key().as_ref(), kind, Linkage::External);
                symbol.text_offset = Some(text_offset);
                new.insert(self.module.symbols.push(symbol));
            }
            Entry::Occupied(known) => {
                let declared = self.module.symbols[*known.get()].kind;
                if declared != kind {
                    let complaint = format!("is already declared as {declared}");
                    return Err(self.input.reject(&complaint));
                }
            }
        }
        Ok(())
    }

    /// Reads what follows the word `declare`.
    pub(super) fn declaration(&mut self) -> Parsed {
        let wanted = "`function`, `data` or `label`";
        let has_no_item = |kind: &SymbolKind| *kind != SymbolKind::WasmGlobal;
        let kind_named = |word| SymbolKind::from_name(word).filter(has_no_item);
        self.input.require(wanted, kind_named)?;
        let symbol = self.symbol()?;
        while let Some(attribute) = self.input.attribute() {
            self.symbol_attribute(symbol, attribute, "a symbol")?;
        }
        Ok(())
    }

    /// Reads the rest of a symbol's attribute, whose name was just read, and applies it.
    ///
    /// Functions and data pass on the attributes that are not their own. `owner` names the item in
    /// the error for an unknown attribute.
    pub(super) fn symbol_attribute(
        &mut self,
        id: SymbolId,
        attribute: &str,
        owner: &str,
    ) -> Parsed {
        match attribute {
            "declaration" => {
                let entity = self.assigned(Self::entity)?;
                self.module.symbols[id].declaration = Some(entity);
            }
            "alias" => {
                let original = self.assigned(Self::symbol)?;
                self.module.symbols[id].alias_of = Some(original);
            }
            "associated" => {
                let other = self.assigned(Self::symbol)?;
                self.module.symbols[id].associated = Some(other);
            }
            "prototype" | "signature" => {
                let prototype = self.assigned(Self::prototype)?;
                let wasm = &mut self.module.symbols[id].wasm;
                wasm.prototype = Some(prototype);
                wasm.is_exact = attribute == "signature";
            }
            _ => return self.literal_symbol_attribute(id, attribute, owner),
        }
        Ok(())
    }

    /// Reads and applies an attribute that is a flag, or whose value is a single word or string.
    fn literal_symbol_attribute(&mut self, id: SymbolId, attribute: &str, owner: &str) -> Parsed {
        let symbol = &mut self.module.symbols[id];
        let input = &mut self.input;
        match attribute {
            "near" => symbol.is_near = true,
            "binds_locally" => symbol.binds_locally = true,
            "keep_duplicates" => symbol.keeps_duplicates = true,
            "single_threaded" => symbol.wasm.is_single_threaded = true,
            "align" => symbol.declared_align = Some(input.assigned_number()?),
            "used" => symbol.is_used = true,
            "retained" => symbol.is_retained = true,
            "indirect" => symbol.is_indirect = true,
            "comdat" => symbol.comdat = Some(input.assigned_string()?),
            "call_warning" => symbol.call_warning = Some(input.assigned_string()?),
            "call_error" => symbol.call_error = Some(input.assigned_string()?),
            "import_module" => symbol.wasm.import_module = Some(input.assigned_string()?),
            "import_name" => symbol.wasm.import_name = Some(input.assigned_string()?),
            "export_name" => symbol.wasm.export_name = Some(input.assigned_string()?),
            "thread_local" => {
                input.expect("=")?;
                let wanted = "a model, such as `initial_exec`";
                symbol.thread_local = Some(input.require(wanted, ThreadLocal::from_name)?);
            }
            _ if let Some(space) = Space::from_name(attribute) => symbol.space = space,
            _ if let Some(linkage) = Linkage::from_name(attribute) => {
                symbol.linkage = linkage;
                symbol.is_near |= linkage.is_local();
            }
            _ if let Some(visibility) = Visibility::from_name(attribute) => {
                symbol.visibility = visibility;
            }
            _ => return Err(input.unknown_attribute(owner)),
        }
        Ok(())
    }

    /// Reads the type of a Wasm function, as in `(i32, i32) -> (i64)`.
    fn prototype(&mut self) -> Parsed<Prototype> {
        let params = self.list(ROUND, Self::ty)?;
        self.input.expect("->")?;
        let results = self.list(ROUND, Self::ty)?;
        let is_variadic = self.input.eat("variadic");
        Ok(Prototype {
            params,
            results,
            is_variadic,
        })
    }

    pub(super) fn symbol(&mut self) -> Parsed<SymbolId> {
        self.input.look_up(TokenKind::Symbol, &self.symbols)
    }
}

/// For each symbol that has a definition, how many definitions the text has before it.
fn definition_order(module: &Module) -> SecondaryMap<SymbolId, Option<usize>> {
    let data = module.data.iter().map(|data| data.symbol);
    let functions = module
        .functions
        .iter()
        .map(|function| function.header().symbol);
    let mut order = SecondaryMap::new();
    for (rank, symbol) in data.chain(functions).enumerate() {
        order[symbol] = Some(rank);
    }
    order
}

impl Printer<'_> {
    /// Declares the symbols that have no definition, and those whose definitions alone would number
    /// them in the wrong order.
    pub(super) fn declarations(&mut self) {
        for symbol in self.module.symbols.values() {
            if let Some(associated) = symbol.associated {
                self.is_mentioned[associated] = true;
            }
        }
        let order = definition_order(self.module);
        let mut to_declare = self.needed_symbols();

        // The last symbols need no declaration, as far back as they are defined in order.
        let mut next_rank = usize::MAX;
        while let Some(&last) = to_declare.last()
            && let Some(rank) = order[last]
            && rank < next_rank
        {
            next_rank = rank;
            to_declare.pop();
        }

        for id in to_declare {
            let kind = self.module.symbols[id].kind;
            if kind == SymbolKind::WasmGlobal {
                self.wasm_global(id);
                continue;
            }
            let mut line = format!("declare {kind} {}", self.symbol(id));
            // A definition carries its symbol's attributes itself.
            if order[id].is_none() {
                line += &self.symbol_attributes(id);
            }
            self.line(line);
        }
    }

    /// The symbols that the text must have, in the order of their ids.
    fn needed_symbols(&self) -> Vec<SymbolId> {
        let is_ssa = |function: &Function| matches!(function, Function::Ssa(_));
        let has_ssa = self.module.functions.iter().any(is_ssa);
        let is_needed = |&id: &SymbolId| {
            let symbol = &self.module.symbols[id];
            let is_item = symbol.alias_of.is_some() || symbol.kind == SymbolKind::WasmGlobal;
            if self.is_mentioned[id] || is_item {
                return true;
            }
            // The code generator may yet add a call to a function that nothing mentions, and then
            // that function's attributes count.
            let may_be_called = has_ssa && symbol.kind == SymbolKind::Function;
            may_be_called && !self.symbol_attributes(id).is_empty()
        };
        self.module.symbols.keys().filter(is_needed).collect()
    }

    pub(super) fn symbol_attributes(&self, id: SymbolId) -> String {
        let symbol = &self.module.symbols[id];
        let wasm = &symbol.wasm;
        let declaration = symbol.declaration.map(|entity| self.entity(entity));
        let original = symbol.alias_of.map(|original| self.symbol_name(original));
        let associated = symbol.associated.map(|other| self.symbol_name(other));
        let type_keyword = if wasm.is_exact {
            "signature"
        } else {
            "prototype"
        };

        let mut text = flag(symbol.linkage, symbol.linkage != Linkage::External);
        text += &flag(symbol.visibility, symbol.visibility != Visibility::Default);
        text += &flag("near", symbol.is_near && !symbol.linkage.is_local());
        text += &flag("binds_locally", symbol.binds_locally);
        text += &optional("align", symbol.declared_align);
        text += &flag(symbol.space, symbol.space != Space::Generic);
        text += &optional("thread_local", symbol.thread_local);
        text += &optional("comdat", symbol.comdat.as_ref().map(quote));
        text += &flag("keep_duplicates", symbol.keeps_duplicates);
        text += &optional("associated", associated);
        text += &optional("declaration", declaration);
        text += &optional("alias", original);
        text += &optional(type_keyword, wasm.prototype.as_ref());
        text += &optional("import_module", wasm.import_module.as_ref().map(quote));
        text += &optional("import_name", wasm.import_name.as_ref().map(quote));
        text += &optional("export_name", wasm.export_name.as_ref().map(quote));
        text += &optional("call_warning", symbol.call_warning.as_ref().map(quote));
        text += &optional("call_error", symbol.call_error.as_ref().map(quote));
        text += &flag("single_threaded", wasm.is_single_threaded);
        text += &flag("indirect", symbol.is_indirect);
        text += &flag("used", symbol.is_used);
        text += &flag("retained", symbol.is_retained);
        text
    }

    /// Formats a reference to a symbol, and records that the symbol needs declaring.
    pub(super) fn symbol(&mut self, id: SymbolId) -> String {
        self.is_mentioned[id] = true;
        self.symbol_name(id)
    }

    pub(super) fn symbol_name(&self, id: SymbolId) -> String {
        spell('@', &self.module.symbols[id].name)
    }
}
