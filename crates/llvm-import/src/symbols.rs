//! Declares every symbol, in text order, by reading each global up to its initialiser or body.

use ir_core::target::Target;
use ir_core::{
    Linkage, PrimaryMap, SecondaryMap, Symbol, SymbolId, SymbolKind, ThreadLocal, Visibility,
};
use memchr::memmem::Finder;
use rustc_hash::FxHashMap;

use crate::attributes::{self, FunctionAttributes, Groups, ValueAttributes};
use crate::syntax::{Cursor, Global, GlobalKind, Name, Outline, attachment, record};
use crate::types::{Shape, Ty, Types};
use crate::{Result, comdats};

const MAX_ALIASES: usize = 100;

/// A global variable that this module defines.
pub(crate) struct Variable<'a> {
    pub symbol: SymbolId,
    pub is_constant: bool,
    pub is_unnamed: bool,
    /// Stands at its type.
    pub text: Cursor<'a>,
}

/// A parameter or a result.
#[derive(Clone)]
pub(crate) struct Parameter<'a> {
    pub ty: Ty,
    pub attributes: ValueAttributes,
    pub name: Option<Name<'a>>,
    pub at: Cursor<'a>,
}

/// All that precedes a function's body.
#[derive(Clone)]
pub(crate) struct Prototype<'a> {
    pub result: Parameter<'a>,
    pub parameters: Vec<Parameter<'a>>,
    pub is_variadic: bool,
    pub is_kernel: bool,
    pub attributes: FunctionAttributes,
    /// Stands after the parameters.
    pub attribute_text: Cursor<'a>,
    pub section: Option<String>,
    pub align: Option<u32>,
    /// Stands at the type of the constant.
    pub personality: Option<Cursor<'a>>,
    /// Stands after the word `comdat`.
    pub comdat: Option<Cursor<'a>>,
    /// Stands at the node of its `!dbg`.
    pub subprogram: Option<Cursor<'a>>,
}

/// A function that this module defines.
pub(crate) struct Definition<'a> {
    pub symbol: SymbolId,
    pub prototype: Prototype<'a>,
    pub offset: usize,
    /// Stands at the opening brace.
    pub body: Cursor<'a>,
}

/// A block whose address is taken.
#[derive(Clone)]
pub(crate) struct Label<'a> {
    pub block: Name<'a>,
    pub symbol: SymbolId,
    pub at: Cursor<'a>,
}

#[derive(Default)]
pub(crate) struct Symbols<'a> {
    pub table: PrimaryMap<SymbolId, Symbol>,
    pub variables: Vec<Variable<'a>>,
    pub definitions: Vec<Definition<'a>>,
    pub prototypes: SecondaryMap<SymbolId, Option<Prototype<'a>>>,
    /// The functions defined elsewhere that have a `!dbg`, and its node.
    pub described_declarations: Vec<(SymbolId, Cursor<'a>)>,
    /// Those of each function.
    pub labels: SecondaryMap<SymbolId, Vec<Label<'a>>>,
    /// Each stands after the word `alias` or `ifunc`.
    aliases: Vec<(SymbolId, Cursor<'a>)>,
    has_threads: bool,
    /// Aliases and constructors need one.
    has_linker: bool,
    has_indirect_functions: bool,
    by_name: FxHashMap<Name<'a>, SymbolId>,
    by_block: FxHashMap<(SymbolId, Name<'a>), SymbolId>,
}

impl<'a> Symbols<'a> {
    pub(crate) fn new(
        outline: &Outline<'a>,
        types: &Types<'a>,
        groups: &Groups<'a>,
        target: &Target,
    ) -> Result<Self> {
        let mut symbols = Self {
            has_threads: target.features.has_threads,
            has_linker: target.features.has_linker,
            has_indirect_functions: target.features.has_indirect_functions,
            ..Self::default()
        };
        for global in &outline.globals {
            match (global.name.reserved(), global.kind) {
                (None, GlobalKind::Variable) => symbols.declare_variable(global, types)?,
                (None, _) => symbols.declare_function(global, types, groups)?,
                (Some("global_ctors" | "global_dtors" | "used"), GlobalKind::Variable)
                    if symbols.has_linker =>
                {
                    symbols.declare_variable(global, types)?
                }
                // Calls say which intrinsics are used, and we keep all data, used or not.
                (_, GlobalKind::Declaration) | (Some("used" | "compiler.used"), _) => {}
                _ => return Err(global.text.unsupported(format_args!("`@{}`", global.name))),
            }
        }
        symbols.resolve_aliases(types)?;
        let finder = Finder::new("blockaddress");
        for global in outline
            .globals
            .iter()
            .filter(|global| finder.find(global.text.rest()).is_some())
        {
            symbols.declare_labels(global.text)?;
        }
        Ok(symbols)
    }

    /// Gives each thread-local variable the fastest model that is sure to work, as LLVM does.
    pub(crate) fn choose_thread_models(&mut self, is_executable: bool) {
        for symbol in self.table.values_mut() {
            let sure = match (is_executable, symbol.is_near) {
                (false, false) => ThreadLocal::GeneralDynamic,
                (false, true) => ThreadLocal::LocalDynamic,
                (true, false) => ThreadLocal::InitialExec,
                (true, true) => ThreadLocal::LocalExec,
            };
            symbol.thread_local = symbol.thread_local.map(|stated| stated.max(sure));
        }
    }

    pub(crate) fn mark_kernels(
        &mut self,
        functions: Vec<Cursor<'a>>,
        types: &Types<'a>,
    ) -> Result<()> {
        let mut is_marked = SecondaryMap::<SymbolId, bool>::new();
        for mut function in functions {
            types.parse(&mut function)?;
            is_marked[self.parse(&mut function)?] = true;
        }
        self.definitions
            .iter_mut()
            .filter(|it| is_marked[it.symbol])
            .try_for_each(|it| it.prototype.make_kernel())
    }

    /// Reads `@name`.
    pub(crate) fn parse(&self, cursor: &mut Cursor<'a>) -> Result<SymbolId> {
        let start = *cursor;
        let name = cursor.name(b'@')?;
        self.by_name
            .get(&name)
            .copied()
            .ok_or_else(|| start.error(format!("`@{name}` is not declared")))
    }

    /// Reads what follows `blockaddress`.
    pub(crate) fn parse_label(&self, cursor: &mut Cursor<'a>) -> Result<SymbolId> {
        let start = *cursor;
        let (function, block) = self.parse_block(cursor)?;
        self.label(function, block)
            .ok_or_else(|| start.error("this block has no address"))
    }

    pub(crate) fn label(&self, function: SymbolId, block: Name<'a>) -> Option<SymbolId> {
        self.by_block.get(&(function, block)).copied()
    }

    fn parse_block(&self, cursor: &mut Cursor<'a>) -> Result<(SymbolId, Name<'a>)> {
        cursor.expect(b'(')?;
        let function = self.parse(cursor)?;
        cursor.expect(b',')?;
        let block = cursor.name(b'%')?;
        cursor.expect(b')')?;
        Ok((function, block))
    }

    /// A function of the C library or the compiler's runtime, declared now unless the module names it.
    pub(crate) fn runtime_function(&mut self, name: String) -> SymbolId {
        let symbol = Symbol::new(&name, SymbolKind::Function, Linkage::External);
        *self
            .by_name
            .entry(Name::Text(name.into()))
            .or_insert_with(|| self.table.push(symbol))
    }

    /// Reads the linkage and visibility, and says whether the definition is in another module whatever follows.
    fn declare(
        &mut self,
        global: &Global<'a>,
        kind: SymbolKind,
        cursor: &mut Cursor<'a>,
    ) -> Result<(SymbolId, bool)> {
        let word = cursor.peek_word();
        let stated = match word {
            "private" => Some(Linkage::Private),
            "internal" => Some(Linkage::Internal),
            "external" | "available_externally" => Some(Linkage::External),
            "weak" | "weak_odr" | "linkonce" | "linkonce_odr" | "extern_weak" => {
                Some(Linkage::Weak)
            }
            "common" => Some(Linkage::Common),
            "appending" if global.name.reserved().is_some() => Some(Linkage::External),
            "appending" => return Err(cursor.unsupported("`appending` linkage")),
            _ => None,
        };
        if stated.is_some() {
            cursor.word();
        }
        let name = match &global.name {
            Name::Number(number) => format!("__unnamed_{number}"),
            // A leading 1 asks that the name not be mangled, and in ELF none is.
            Name::Text(text) => text.trim_start_matches('\u{1}').to_owned(),
        };
        let mut symbol = Symbol::new(name, kind, stated.unwrap_or(Linkage::External));
        symbol.text_offset = Some(global.offset);
        let is_local = !cursor.eat_word("dso_preemptable") && cursor.eat_word("dso_local");
        if let Some(visibility) = Visibility::from_name(cursor.peek_word()) {
            symbol.visibility = visibility;
            cursor.word();
        }
        // An unresolved weak symbol is at address 0, which is near nothing.
        symbol.is_near |=
            (is_local || symbol.visibility != Visibility::Default) && word != "extern_weak";
        let id = self.table.push(symbol);
        if self.by_name.insert(global.name.clone(), id).is_some() {
            return Err(ir_core::Error::at(
                global.offset,
                format!("`@{}` is declared twice", global.name),
            ));
        }
        let is_external_data = word == "external" && kind == SymbolKind::Data;
        Ok((
            id,
            is_external_data || matches!(word, "extern_weak" | "available_externally"),
        ))
    }

    fn declare_variable(&mut self, global: &Global<'a>, types: &Types<'a>) -> Result<()> {
        let mut text = global.text;
        let (symbol, is_elsewhere) = self.declare(global, SymbolKind::Data, &mut text)?;
        // Wasm has no threads, so there is one copy, like any other variable's.
        self.table[symbol].thread_local = thread_local(&mut text)?.filter(|_| self.has_threads);
        let is_unnamed = !text.eat_word("local_unnamed_addr") && text.eat_word("unnamed_addr");
        self.table[symbol].space = types.space(&mut text)?;
        text.eat_word("externally_initialized");
        let start = text;
        let is_constant = match text.word() {
            "global" => false,
            "constant" => true,
            word @ ("alias" | "ifunc")
                if self.has_linker && (self.has_indirect_functions || word == "alias") =>
            {
                self.table[symbol].is_indirect = word == "ifunc";
                self.aliases.push((symbol, text));
                return Ok(());
            }
            word @ ("alias" | "ifunc") => {
                return Err(start.unsupported(format_args!("`{word}`")));
            }
            _ => return Err(start.expected("`global` or `constant`")),
        };
        if is_elsewhere {
            while text.skip_to(b'!')? {
                attachment::parse(&mut text)?;
            }
        } else {
            self.variables.push(Variable {
                symbol,
                is_constant,
                is_unnamed,
                text,
            });
        }
        Ok(())
    }

    fn resolve_aliases(&mut self, types: &Types<'a>) -> Result<()> {
        let aliases = std::mem::take(&mut self.aliases);
        for &(alias, mut cursor) in &aliases {
            types.parse(&mut cursor)?;
            if cursor.peek() == b'(' {
                cursor.skip_group(b'(')?;
            }
            cursor.expect(b',')?;
            // With typed pointers, an alias may have another type than its original.
            let is_cast = cursor.eat_word("bitcast") && cursor.eat(b'(');
            if types.parse(&mut cursor).is_err() || cursor.peek() != b'@' {
                return Err(
                    cursor.unsupported("an alias of anything but a whole function or variable")
                );
            }
            self.table[alias].alias_of = Some(self.parse(&mut cursor)?);
            if is_cast {
                cursor.skip_item()?;
                cursor.expect(b')')?;
            }
            cursor.expect_end()?;
        }
        for (alias, at) in aliases {
            let chain =
                std::iter::successors(Some(alias), |&id| self.table[id].alias_of).take(MAX_ALIASES);
            let (original, is_indirect) = chain.fold((alias, false), |(_, any), id| {
                (id, any || self.table[id].is_indirect)
            });
            let Symbol {
                kind,
                alias_of: None,
                ..
            } = self.table[original]
            else {
                return Err(at.error(format!(
                    "this alias leads to itself, or through {MAX_ALIASES} others"
                )));
            };
            let alias = &mut self.table[alias];
            (alias.kind, alias.alias_of, alias.is_indirect) = (kind, Some(original), is_indirect);
        }
        Ok(())
    }

    fn declare_function(
        &mut self,
        global: &Global<'a>,
        types: &Types<'a>,
        groups: &Groups<'a>,
    ) -> Result<()> {
        let (mut cursor, mut subprogram) = (global.text, None);
        while cursor.peek() == b'!' {
            subprogram = attachment::parse(&mut cursor)?.or(subprogram);
        }
        let (symbol, is_elsewhere) = self.declare(global, SymbolKind::Function, &mut cursor)?;
        let prototype = Prototype::parse(&mut cursor, subprogram, types, groups)?;
        if global.kind == GlobalKind::Declaration {
            cursor.expect_end()?;
            self.described_declarations
                .extend(prototype.subprogram.map(|node| (symbol, node)));
        } else if !is_elsewhere {
            let (prototype, offset) = (prototype.clone(), global.offset);
            self.definitions.push(Definition {
                symbol,
                prototype,
                offset,
                body: cursor,
            });
        }
        self.prototypes[symbol] = Some(prototype);
        Ok(())
    }

    fn declare_labels(&mut self, mut cursor: Cursor<'a>) -> Result<()> {
        while !cursor.is_at_end() {
            let at = cursor;
            if record::skip(&mut cursor)?.is_some() {
                // Debug information must not give a block an address.
            } else if cursor.eat_word("blockaddress") && cursor.peek() == b'(' {
                let (function, block) = self.parse_block(&mut cursor)?;
                if self.label(function, block.clone()).is_none() {
                    let name = format!("{}.label.{block}", self.table[function].name);
                    let symbol =
                        self.table
                            .push(Symbol::new(name, SymbolKind::Label, Linkage::Private));
                    self.by_block.insert((function, block.clone()), symbol);
                    self.labels[function].push(Label { block, symbol, at });
                }
            } else if cursor.offset() == at.offset() {
                let is_name = matches!(cursor.peek(), b'@' | b'%');
                (0..=u8::from(is_name)).try_for_each(|_| cursor.skip_token())?;
            }
        }
        Ok(())
    }
}

/// Reads `thread_local` and its model, if they are there.
fn thread_local(cursor: &mut Cursor<'_>) -> Result<Option<ThreadLocal>> {
    if !cursor.eat_word("thread_local") {
        return Ok(None);
    } else if !cursor.eat(b'(') {
        return Ok(Some(ThreadLocal::GeneralDynamic));
    }
    let start = *cursor;
    let model = match cursor.word() {
        "localdynamic" => ThreadLocal::LocalDynamic,
        "initialexec" => ThreadLocal::InitialExec,
        "localexec" => ThreadLocal::LocalExec,
        _ => return Err(start.expected("`localdynamic`, `initialexec` or `localexec`")),
    };
    cursor.expect(b')').map(|()| Some(model))
}

impl<'a> Prototype<'a> {
    fn parse(
        cursor: &mut Cursor<'a>,
        subprogram: Option<Cursor<'a>>,
        types: &Types<'a>,
        groups: &Groups<'a>,
    ) -> Result<Self> {
        let is_kernel = cursor.eat_word("ptx_kernel");
        attributes::convention(cursor)?;
        let attributes = ValueAttributes::parse(cursor, types)?;
        let result = Parameter {
            at: *cursor,
            ty: types.parse(cursor)?,
            attributes,
            name: None,
        };
        cursor.name(b'@')?;
        let (mut parameters, mut is_variadic) = (Vec::new(), false);
        cursor.list(*b"()", |cursor| {
            if cursor.eat_word("...") {
                is_variadic = true;
                return Ok(());
            }
            let (at, ty, attributes) = (
                *cursor,
                types.parse(cursor)?,
                ValueAttributes::parse(cursor, types)?,
            );
            let name = (cursor.peek() == b'%')
                .then(|| cursor.name(b'%'))
                .transpose()?;
            parameters.push(Parameter {
                ty,
                attributes,
                name,
                at,
            });
            Ok(())
        })?;
        let attributes = FunctionAttributes::default();
        let mut prototype = Self {
            result,
            parameters,
            is_variadic,
            is_kernel,
            attributes,
            attribute_text: *cursor,
            section: None,
            align: None,
            personality: None,
            comdat: None,
            subprogram,
        };
        while !cursor.is_at_end() && cursor.peek() != b'{' {
            match cursor.peek_word() {
                word @ ("prefix" | "prologue" | "gc" | "addrspace") => {
                    return Err(cursor.unsupported(format_args!("`{word}` on a function")));
                }
                _ if cursor.eat_word("personality") => {
                    prototype.personality = Some(*cursor);
                    types.parse(cursor)?;
                    if cursor.peek() == b'@' {
                        cursor.name(b'@')?;
                    } else if !cursor.word().is_empty() && cursor.peek() == b'(' {
                        cursor.skip_group(b'(')?;
                    }
                }
                _ if cursor.eat_word("comdat") => prototype.comdat = Some(comdats::skip(cursor)?),
                _ if cursor.eat_word("section") => prototype.section = Some(cursor.text()?),
                _ if cursor.eat_word("align") => prototype.align = Some(cursor.alignment()?),
                _ if cursor.peek() == b'!' => {
                    prototype.subprogram = attachment::parse(cursor)?.or(prototype.subprogram)
                }
                _ => prototype.attributes.add(groups.attribute(cursor)?),
            }
        }
        if is_kernel {
            prototype.make_kernel()?;
        }
        Ok(prototype)
    }

    fn make_kernel(&mut self) -> Result<()> {
        self.is_kernel = true;
        for parameter in &mut self.parameters {
            // The host packs a kernel's arguments as they are.
            parameter.attributes.extension = None;
            if !matches!(parameter.ty.shape, Shape::Scalar(_)) {
                return Err(parameter
                    .at
                    .unsupported("a kernel's parameter that is no scalar, and not `byval`,"));
            }
        }
        Ok(())
    }
}
