//! Symbols. They are numbered in the order in which the text declares or defines them, and an object lists
//! them in that order, so the printer keeps it.

use std::borrow::Cow;

use ir_core::ssa::Space;
use ir_core::{
    Function, Linkage, Prototype, SecondaryMap, Symbol, SymbolId, SymbolKind, ThreadLocal,
    Visibility,
};

use crate::lexer::{Kind, quote, spell};
use crate::parser::{Parsed, Parser};
use crate::printer::{Printer, flag, optional};

fn is_local(linkage: Linkage) -> bool {
    matches!(linkage, Linkage::Private | Linkage::Internal)
}

impl Parser<'_> {
    /// Adds the symbol that an item declares or defines, if it is new.
    pub(super) fn declare_symbol(&mut self) -> Parsed {
        self.input
            .read(|word| matches!(word, "declare" | "allocated" | "finished").then_some(()));
        let Some(kind) = self.input.read(SymbolKind::from_name) else {
            return Ok(());
        };
        let text_offset = Some(self.input.offset());
        let (name, symbols) = (self.input.name(Kind::Symbol)?, &mut self.module.symbols);
        let add = |name: &Cow<str>| {
            symbols.push(Symbol {
                text_offset,
                ..Symbol::new(&**name, kind, Linkage::External)
            })
        };
        let id = *self.symbols.entry(name).or_insert_with_key(add);
        match self.module.symbols[id].kind {
            declared if declared == kind => Ok(()),
            declared => Err(self
                .input
                .reject(&format!("is already declared as {declared}"))),
        }
    }

    pub(super) fn declaration(&mut self) -> Parsed {
        self.input
            .require("`function`, `data` or `label`", SymbolKind::from_name)?;
        let symbol = self.symbol()?;
        while let Some(attribute) = self.input.attribute() {
            self.symbol_attribute(symbol, attribute, "a symbol")?;
        }
        Ok(())
    }

    /// Applies an attribute whose name has been read, and that `owner` does not have for itself.
    pub(super) fn symbol_attribute(
        &mut self,
        id: SymbolId,
        attribute: &str,
        owner: &str,
    ) -> Parsed {
        match attribute {
            "declaration" => {
                self.module.symbols[id].declaration =
                    Some(self.input.expect("=").and_then(|()| self.entity())?)
            }
            "alias" => {
                self.module.symbols[id].alias_of =
                    Some(self.input.expect("=").and_then(|()| self.symbol())?)
            }
            "comdat" => self.module.symbols[id].comdat = Some(self.input.assigned_string()?),
            "prototype" => self.module.symbols[id].wasm.prototype = Some(self.prototype()?),
            _ => return self.plain_symbol_attribute(id, attribute, owner),
        }
        Ok(())
    }

    fn prototype(&mut self) -> Parsed<Prototype> {
        let params = self
            .input
            .expect("=")
            .and_then(|()| self.list("()", Self::ty))?;
        let results = self
            .input
            .expect("->")
            .and_then(|()| self.list("()", Self::ty))?;
        Ok(Prototype {
            params,
            results,
            is_variadic: self.input.eat("variadic"),
        })
    }

    fn plain_symbol_attribute(&mut self, id: SymbolId, attribute: &str, owner: &str) -> Parsed {
        let symbol = &mut self.module.symbols[id];
        match (
            attribute,
            Linkage::from_name(attribute),
            Visibility::from_name(attribute),
        ) {
            ("near", ..) => symbol.is_near = true,
            ("thread_local", ..) => {
                self.input.expect("=")?;
                symbol.thread_local = Some(
                    self.input
                        .require("a model, such as `initial_exec`", ThreadLocal::from_name)?,
                );
            }
            _ if let Some(space) = Space::from_name(attribute) => symbol.space = space,
            ("retained", ..) => symbol.is_retained = true,
            ("indirect", ..) => symbol.is_indirect = true,
            ("import_module", ..) => {
                symbol.wasm.import_module = Some(self.input.assigned_string()?)
            }
            ("import_name", ..) => symbol.wasm.import_name = Some(self.input.assigned_string()?),
            ("export_name", ..) => symbol.wasm.export_name = Some(self.input.assigned_string()?),
            (_, Some(linkage), _) => {
                (symbol.linkage, symbol.is_near) = (linkage, symbol.is_near || is_local(linkage))
            }
            (.., Some(visibility)) => symbol.visibility = visibility,
            _ => return Err(self.input.unknown_attribute(owner)),
        }
        Ok(())
    }

    pub(super) fn symbol(&mut self) -> Parsed<SymbolId> {
        self.input.look_up(Kind::Symbol, &self.symbols)
    }
}

impl Printer<'_> {
    /// Declares the symbols that have no definition, and those whose definitions would come out of order.
    pub(super) fn declarations(&mut self) {
        let module = self.module;
        let definitions = module.data.iter().map(|data| data.symbol);
        let definitions = definitions.chain(
            module
                .functions
                .iter()
                .map(|function| function.header().symbol),
        );
        let mut rank: SecondaryMap<SymbolId, Option<usize>> = SecondaryMap::new();
        definitions
            .enumerate()
            .for_each(|(index, symbol)| rank[symbol] = Some(index));
        let has_ssa = module
            .functions
            .iter()
            .any(|function| matches!(function, Function::Ssa(_)));
        // The code generator may yet call a function that nothing mentions, and then its attributes count.
        let may_matter = |id: SymbolId| {
            has_ssa
                && module.symbols[id].kind == SymbolKind::Function
                && !self.symbol_attributes(id).is_empty()
        };
        let mut declared: Vec<_> = module
            .symbols
            .keys()
            .filter(|&id| {
                self.is_mentioned[id] || may_matter(id) || module.symbols[id].alias_of.is_some()
            })
            .collect();
        let mut next_rank = usize::MAX;
        while let Some(last) = declared
            .last()
            .and_then(|&id| rank[id])
            .filter(|&last| last < next_rank)
        {
            next_rank = last;
            declared.pop();
        }
        for id in declared {
            let attributes = if rank[id].is_some() {
                String::new()
            } else {
                self.symbol_attributes(id)
            };
            let name = self.symbol(id);
            self.line(format!(
                "declare {} {name}{attributes}",
                module.symbols[id].kind
            ));
        }
    }

    pub(super) fn symbol_attributes(&self, id: SymbolId) -> String {
        let Symbol {
            linkage,
            visibility,
            is_near,
            space,
            declaration,
            alias_of,
            ref wasm,
            ..
        } = self.module.symbols[id];
        flag(linkage, linkage != Linkage::External)
            + &flag(visibility, visibility != Visibility::Default)
            + &flag("near", is_near && !is_local(linkage))
            + &flag(space, space != Space::Generic)
            + &optional("thread_local", self.module.symbols[id].thread_local)
            + &optional("comdat", self.module.symbols[id].comdat.as_ref().map(quote))
            + &optional("declaration", declaration.map(|entity| self.entity(entity)))
            + &optional(
                "alias",
                alias_of.map(|original| spell('@', &self.module.symbols[original].name)),
            )
            + &optional("prototype", wasm.prototype.as_ref())
            + &optional("import_module", wasm.import_module.as_ref().map(quote))
            + &optional("import_name", wasm.import_name.as_ref().map(quote))
            + &optional("export_name", wasm.export_name.as_ref().map(quote))
            + &flag("indirect", self.module.symbols[id].is_indirect)
            + &flag("retained", self.module.symbols[id].is_retained)
    }

    pub(super) fn symbol(&mut self, id: SymbolId) -> String {
        self.is_mentioned[id] = true;
        spell('@', &self.module.symbols[id].name)
    }
}
