//! Declares every symbol, by reading each global up to its initialiser or its body.
//!
//! Invariant: symbols are numbered in text order. Block labels come after them, and last the
//! library functions that only the translation calls.

mod aliases;
mod labels;
mod linkage;
mod prototype;

use ir_core::target::{Container, Features, Target};
use ir_core::{
    BodyKind, Error, Linkage, PrimaryMap, SecondaryMap, Symbol, SymbolId, SymbolKind, ThreadLocal,
    Visibility,
};
use rustc_hash::FxHashMap;

use self::aliases::Alias;
use self::labels::Label;
pub(crate) use self::linkage::{linker_name, skip_comdat_name};
pub(crate) use self::prototype::{Parameter, Prototype};
use crate::Result;
use crate::attributes::{self, AttributeGroups};
use crate::syntax::{Cursor, Global, GlobalKind, Name, Outline, attachment};
use crate::types::Types;

/// A global variable that this module defines.
pub(crate) struct Variable<'a> {
    pub symbol: SymbolId,
    pub is_constant: bool,
    /// Its address is not significant, so it may be merged with an equal constant.
    pub has_unnamed_address: bool,
    /// Stands at its type.
    pub text: Cursor<'a>,
}

/// A function that this module defines.
pub(crate) struct Definition<'a> {
    pub symbol: SymbolId,
    pub kind: BodyKind,
    pub prototype: Prototype<'a>,
    /// The byte offset of the word `define`.
    pub offset: usize,
    /// Stands at the opening brace.
    pub body: Cursor<'a>,
}

/// A function that is defined elsewhere, and has a `!dbg`.
pub(crate) struct DescribedDeclaration<'a> {
    pub symbol: SymbolId,
    /// Stands at the node of the `!dbg`.
    pub node: Cursor<'a>,
}

#[derive(Default)]
pub(crate) struct Symbols<'a> {
    pub table: PrimaryMap<SymbolId, Symbol>,
    pub variables: Vec<Variable<'a>>,
    /// Whether a symbol is that of a constant, which may be defined elsewhere.
    pub is_constant: SecondaryMap<SymbolId, bool>,
    pub definitions: Vec<Definition<'a>>,
    /// The prototype of each function, whether it is defined or only declared.
    pub prototypes: SecondaryMap<SymbolId, Option<Prototype<'a>>>,
    pub described_declarations: Vec<DescribedDeclaration<'a>>,
    /// For each function, the blocks whose addresses are taken.
    pub labels: SecondaryMap<SymbolId, Vec<Label<'a>>>,
    /// The aliases whose originals have not been looked up yet.
    aliases: Vec<Alias<'a>>,
    by_name: FxHashMap<Name<'a>, SymbolId>,
    /// The symbol of each label, by its function and its block.
    by_block: FxHashMap<(SymbolId, Name<'a>), SymbolId>,
}

impl<'a> Symbols<'a> {
    pub(crate) fn new(
        outline: &Outline<'a>,
        types: &Types<'a>,
        groups: &AttributeGroups<'a>,
        target: &Target,
    ) -> Result<Self> {
        let features = &target.features;
        let mut symbols = Self::default();
        for global in &outline.globals {
            match (global.name.reserved(), global.kind) {
                (None, GlobalKind::Variable) => {
                    symbols.declare_variable(global, types, features)?
                }
                (None, _) => symbols.declare_function(global, types, groups, target)?,
                // These lists are read as data, which `reserved::apply_lists` then interprets.
                (Some("global_ctors" | "global_dtors" | "used"), GlobalKind::Variable)
                    if features.has_linker =>
                {
                    symbols.declare_variable(global, types, features)?;
                }
                // An intrinsic is recognised where it is called.
                (_, GlobalKind::Declaration) => {}
                // `mark_used` reads these, once all that they name is declared.
                (Some("used" | "compiler.used"), _) => {}
                // Only tools that read the IR look at annotations.
                (Some("global.annotations"), _) => {}
                _ => return Err(global.text.unsupported(format_args!("`@{}`", global.name))),
            }
        }
        symbols.resolve_aliases(types)?;
        symbols.declare_labels(outline)?;
        symbols.mark_used(outline)?;
        Ok(symbols)
    }

    /// Marks the symbols that `llvm.used` and `llvm.compiler.used` list.
    fn mark_used(&mut self, outline: &Outline<'a>) -> Result<()> {
        for global in &outline.globals {
            if !matches!(global.name.reserved(), Some("used" | "compiler.used")) {
                continue;
            }
            let mut cursor = global.text;
            while cursor.skip_to(b'@')? {
                let symbol = self.parse(&mut cursor)?;
                self.table[symbol].is_used = true;
            }
        }
        Ok(())
    }

    /// Reads `@name`, and returns its symbol.
    pub(crate) fn parse(&self, cursor: &mut Cursor<'a>) -> Result<SymbolId> {
        let start = *cursor;
        let name = cursor.name(b'@')?;
        match self.by_name.get(&name) {
            Some(&symbol) => Ok(symbol),
            None => Err(start.error(format!("`@{name}` is not declared"))),
        }
    }

    /// The symbol for a function of the C library or the compiler's runtime. It is declared here,
    /// unless the module already names it.
    pub(crate) fn runtime_function(&mut self, name: String) -> SymbolId {
        let symbol = Symbol::new(&name, SymbolKind::Function, Linkage::External);
        let entry = self.by_name.entry(Name::Text(name.into()));
        *entry.or_insert_with(|| self.table.push(symbol))
    }

    /// Gives each thread-local variable the fastest model that is sure to work, as LLVM does.
    pub(crate) fn choose_thread_local_models(&mut self, is_executable: bool) {
        for symbol in self.table.values_mut() {
            let Some(stated) = symbol.thread_local else {
                continue;
            };
            let safe = match (is_executable, symbol.is_near) {
                (false, false) => ThreadLocal::GeneralDynamic,
                (false, true) => ThreadLocal::LocalDynamic,
                (true, false) => ThreadLocal::InitialExec,
                (true, true) => ThreadLocal::LocalExec,
            };
            // The models are ordered from the slowest to the fastest.
            symbol.thread_local = Some(stated.max(safe));
        }
    }

    /// Makes code refer to this module's own definition of each `dso_local` symbol that a loader
    /// could preempt, as LLVM does with a local alias. A library can address nothing else directly.
    pub(crate) fn bind_definitions_locally(&mut self, target: &Target) {
        if !matches!(target.container, Container::Elf(_)) {
            return;
        }
        let mut is_defined = SecondaryMap::<SymbolId, bool>::new();
        for definition in &self.definitions {
            is_defined[definition.symbol] = definition.kind != BodyKind::InlineOnly;
        }
        for variable in &self.variables {
            is_defined[variable.symbol] = true;
        }
        for id in self.table.keys() {
            let original = self.table[id].alias_of.unwrap_or(id);
            let group = &self.table[original];
            let may_be_dropped = group.comdat.is_some() && !group.keeps_duplicates;
            let symbol = &mut self.table[id];
            let is_preemptible =
                symbol.linkage == Linkage::External && symbol.visibility == Visibility::Default;
            let has_one_address = symbol.thread_local.is_none() && !symbol.is_indirect;
            let is_kept = is_defined[original] && !may_be_dropped;
            symbol.binds_locally = symbol.is_near && is_preemptible && has_one_address && is_kept;
        }
    }

    /// Makes kernels of the defined functions among `pointers`, each of which stands at the type
    /// of a pointer to a function.
    pub(crate) fn mark_kernels(
        &mut self,
        pointers: Vec<Cursor<'a>>,
        types: &Types<'a>,
    ) -> Result<()> {
        let mut is_kernel = SecondaryMap::<SymbolId, bool>::new();
        for mut cursor in pointers {
            types.parse(&mut cursor)?;
            let function = self.parse(&mut cursor)?;
            is_kernel[function] = true;
        }
        for definition in &mut self.definitions {
            if is_kernel[definition.symbol] {
                definition.prototype.make_kernel()?;
            }
        }
        Ok(())
    }

    fn add(&mut self, global: &Global<'a>, symbol: Symbol) -> Result<SymbolId> {
        let name = &global.name;
        let id = self.table.push(symbol);
        let earlier = self.by_name.insert(name.clone(), id);
        if earlier.is_some() {
            let message = format!("`@{name}` is declared twice");
            return Err(Error::at(global.offset, message));
        }
        Ok(id)
    }

    /// Declares a variable, an alias or an `ifunc`.
    fn declare_variable(
        &mut self,
        global: &Global<'a>,
        types: &Types<'a>,
        features: &Features,
    ) -> Result<()> {
        let mut text = global.text;
        let declared = linkage::parse(global, SymbolKind::Data, &mut text)?;
        let symbol = self.add(global, declared.symbol)?;
        let model = linkage::parse_thread_local(&mut text)?;
        // Without threads there is only one copy, as there is of any other variable.
        if features.has_threads {
            self.table[symbol].thread_local = model;
        } else {
            self.table[symbol].wasm.is_single_threaded = model.is_some();
        }
        let is_locally_unnamed = text.eat_word("local_unnamed_addr");
        let has_unnamed_address = !is_locally_unnamed && text.eat_word("unnamed_addr");
        self.table[symbol].space = types.parse_space(&mut text)?;
        let is_initialised_externally = text.eat_word("externally_initialized");

        let start = text;
        let is_constant = match text.word() {
            "global" => false,
            // Something else may write it before the program starts, so its value is not known.
            "constant" => !is_initialised_externally,
            word @ ("alias" | "ifunc") => {
                let is_indirect = word == "ifunc";
                if !features.has_linker || (is_indirect && !features.has_indirect_functions) {
                    return Err(start.unsupported(format_args!("`{word}`")));
                }
                self.table[symbol].is_indirect = is_indirect;
                self.aliases.push(Alias { symbol, text });
                return Ok(());
            }
            _ => return Err(start.expected("`global` or `constant`")),
        };
        self.is_constant[symbol] = is_constant;
        if declared.is_defined_elsewhere {
            // Only a GPU's shared memory is allocated for a declaration.
            if features.has_address_spaces {
                self.table[symbol].declared_align = stated_alignment(text)?;
            }
            // Nothing else of it is read, but an attachment may still have to be refused.
            while text.skip_to(b'!')? {
                attachment::parse(&mut text)?;
            }
            return Ok(());
        }
        self.variables.push(Variable {
            symbol,
            is_constant,
            has_unnamed_address,
            text,
        });
        Ok(())
    }

    fn declare_function(
        &mut self,
        global: &Global<'a>,
        types: &Types<'a>,
        groups: &AttributeGroups<'a>,
        target: &Target,
    ) -> Result<()> {
        // A declaration has its attachments in front, and a definition has them before its body.
        let mut cursor = global.text;
        let mut subprogram = None;
        while cursor.peek() == b'!' {
            subprogram = attachment::parse(&mut cursor)?.or(subprogram);
        }
        let declared = linkage::parse(global, SymbolKind::Function, &mut cursor)?;
        let symbol = self.add(global, declared.symbol)?;
        if global.kind == GlobalKind::Definition && !self.table[symbol].linkage.is_local() {
            attributes::check_exported_convention(&cursor, target)?;
        }
        let prototype = Prototype::parse(&mut cursor, subprogram, types, groups)?;

        if global.kind == GlobalKind::Declaration {
            cursor.expect_end()?;
            if let Some(node) = prototype.subprogram {
                let described = DescribedDeclaration { symbol, node };
                self.described_declarations.push(described);
            }
        } else if !declared.is_defined_elsewhere || declared.body_kind == BodyKind::InlineOnly {
            self.definitions.push(Definition {
                symbol,
                kind: declared.body_kind,
                prototype: prototype.clone(),
                offset: global.offset,
                body: cursor,
            });
        }
        self.prototypes[symbol] = Some(prototype);
        Ok(())
    }
}

/// The `align` among the items that follow a variable's type, at which `cursor` stands.
fn stated_alignment(mut cursor: Cursor<'_>) -> Result<Option<u32>> {
    while cursor.skip_to(b',')? {
        cursor.expect(b',')?;
        if cursor.eat_word("align") {
            return cursor.alignment().map(Some);
        }
    }
    Ok(None)
}
