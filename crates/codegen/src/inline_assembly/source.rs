//! The one file that the assembler gets, and the way back from its messages to the input.
//!
//! Besides the pieces, the file has two kinds of helper section. A *stand-in* defines a symbol that
//! the module defines, so that `.set` and `.symver` can name it. A *probe* refers to one that the
//! module only declares, which shows whether such a directive has redirected it.

use std::fmt::Write;

use ir_core::assembly::{Piece, PieceId, symbols_in};
use ir_core::{Error, Function, Linkage, Module, SecondaryMap, SymbolId, SymbolKind};

use super::syntax::{Name, Syntax};
use super::syntax_of;

/// How the names of our own sections and labels begin. A number follows.
pub(super) const STATEMENT: &str = ".dwarfsmith.statement.";
pub(super) const STATEMENT_END: &str = ".dwarfsmith.end.";
pub(super) const STAND_IN: &str = ".dwarfsmith.stand_in.";
pub(super) const PROBE: &str = ".dwarfsmith.probe.";

/// The last subsection that both GNU's and LLVM's assemblers have.
const LAST_SUBSECTION: u32 = 8191;

pub struct Source {
    pub text: String,
    /// The offset in `text` at which each piece begins, in order.
    starts: Vec<(usize, PieceId)>,
}

impl Source {
    /// The file for a module whose statements have all been written out.
    pub fn of(module: &Module) -> Self {
        let syntax = syntax_of(&module.target);
        let pieces = &module.assembly.pieces;
        let mut source = Self {
            text: String::new(),
            starts: Vec::new(),
        };
        let is_defined = defined_symbols(module);
        let texts = pieces.values().map(|piece| piece.text.as_str());
        let (defined, declared): (Vec<_>, Vec<_>) = symbols_in(texts, module)
            .into_iter()
            .partition(|&id| is_defined[id]);
        for id in defined {
            source.add_stand_in(id, module);
        }

        source.line(format_args!(".text"));
        for (id, piece) in pieces.iter().filter(|(_, it)| it.function.is_none()) {
            source.starts.push((source.text.len(), id));
            source.line(format_args!("{}", piece.text));
        }
        source.line(format_args!("{}", syntax.dialect(false)));
        for (id, piece) in pieces {
            if let Some(function) = piece.function {
                source.add_statement(
                    id,
                    piece,
                    module.symbols[function].comdat.as_deref(),
                    syntax,
                );
            }
        }
        for id in declared {
            let symbol = &module.symbols[id];
            if symbol.thread_local.is_none() {
                source.line(format_args!(".section {PROBE}{},\"a\"", id.as_u32()));
                source.line(format_args!(".8byte {}", Name(&symbol.name)));
            }
        }
        source
    }

    fn line(&mut self, line: std::fmt::Arguments) {
        writeln!(self.text, "{line}").expect("a string takes any text");
    }

    fn add_stand_in(&mut self, id: SymbolId, module: &Module) {
        let symbol = &module.symbols[id];
        let name = Name(&symbol.name);
        let (flags, kind) = match symbol.kind {
            _ if symbol.thread_local.is_some() => ("awT", "tls_object"),
            SymbolKind::Function if symbol.is_indirect => ("ax", "gnu_indirect_function"),
            SymbolKind::Function => ("ax", "function"),
            SymbolKind::Label => ("ax", "notype"),
            SymbolKind::Data | SymbolKind::WasmGlobal => ("aw", "object"),
        };
        let number = id.as_u32();
        self.line(format_args!(
            ".section {STAND_IN}{number},\"{flags}\",@progbits"
        ));
        match symbol.linkage {
            Linkage::External | Linkage::Common => self.line(format_args!(".globl {name}")),
            Linkage::Weak => self.line(format_args!(".weak {name}")),
            Linkage::Private | Linkage::Internal => {}
        }
        self.line(format_args!(".type {name},@{kind}\n{name}:"));
    }

    /// A statement's section is in its function's group, which a section with the flag `?` joins.
    fn add_statement(
        &mut self,
        id: PieceId,
        piece: &Piece,
        comdat: Option<&str>,
        syntax: &dyn Syntax,
    ) {
        let number = id.as_u32();
        let section = match comdat.map(Name) {
            Some(group) => format!(".section {STATEMENT}{number},\"axG\",@progbits,{group},comdat"),
            None => format!(".section {STATEMENT}{number},\"ax\",@progbits"),
        };
        self.starts.push((self.text.len(), id));
        self.line(format_args!("{section}"));
        for line in piece.text.lines() {
            // A statement that has left its section may take its function to be in `.text`.
            let line = if line.trim() == ".text" {
                &section
            } else {
                line
            };
            self.line(format_args!("{line}"));
        }
        let end = format!("{STATEMENT_END}{number}");
        if let Some(skip) = syntax.skip_trailer(&piece.text, &end) {
            self.line(format_args!("{skip}\n.subsection {LAST_SUBSECTION}"));
        }
        self.line(format_args!("{end}:"));
    }

    /// The error for what an assembler has printed. It points at the first piece that is blamed.
    pub fn error(&self, messages: &str, module: &Module) -> Error {
        let mut lines = messages
            .lines()
            .skip_while(|line| complaint(line).is_none());
        let Some(complaint) = lines.clone().find_map(complaint) else {
            let first_line = messages.lines().next().unwrap_or_default();
            return Error::new(format!("the assembler failed: {first_line}"));
        };
        let blamed = lines.find_map(line_number).and_then(|it| self.line_at(it));
        let Some((piece, line)) = blamed else {
            return Error::new(format!("the assembler says: {complaint}"));
        };
        let message = format!("the assembler refuses `{}`: {complaint}", line.trim());
        piece_error(piece, message, module)
    }

    /// A line of the file, and the piece that it belongs to.
    fn line_at(&self, number: usize) -> Option<(PieceId, &str)> {
        let mut lines = self.text.split_inclusive('\n');
        let before = lines.by_ref().take(number.checked_sub(1)?);
        let offset: usize = before.map(str::len).sum();
        let &(_, piece) = self.starts.iter().rfind(|&&(start, _)| start <= offset)?;
        Some((piece, lines.next()?))
    }
}

/// An error that points at a piece, and names its function.
pub(super) fn piece_error(id: PieceId, message: impl Into<String>, module: &Module) -> Error {
    let piece = &module.assembly.pieces[id];
    let error = piece.origin.error(message);
    match piece.function {
        Some(function) => error.in_function(&module.symbols[function].name, None),
        None => error,
    }
}

/// What follows `error:` in a message of LLVM's assembler, or `Error:` in one of GNU's.
fn complaint(message: &str) -> Option<&str> {
    let by_llvm = message.split_once("error: ");
    let (_, complaint) = by_llvm.or_else(|| message.split_once("Error: "))?;
    Some(complaint)
}

/// The number in `file:12: ...`, unless that is a line of a macro's expansion.
fn line_number(message: &str) -> Option<usize> {
    if message.starts_with("<instantiation>") {
        return None;
    }
    let (place, _) = message.split_once(": ")?;
    place.split(':').skip(1).find_map(|part| part.parse().ok())
}

/// Whether the module gives each symbol an address. The linker places common data.
pub(super) fn defined_symbols(module: &Module) -> SecondaryMap<SymbolId, bool> {
    let mut is_defined = SecondaryMap::new();
    for data in &module.data {
        is_defined[data.symbol] = module.symbols[data.symbol].linkage != Linkage::Common;
    }
    for header in module.functions.iter().map(Function::header) {
        is_defined[header.symbol] = true;
    }
    for (id, symbol) in &module.symbols {
        let is_own_label = symbol.kind == SymbolKind::Label && symbol.linkage.is_local();
        is_defined[id] |= symbol.alias_of.is_some() || is_own_label;
    }
    is_defined
}
