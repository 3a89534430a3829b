//! The little that we have to know about assembly text without assembling it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ssa::Opcode;
use crate::{Function, Module, SymbolId};

/// The words of x86 that a mnemonic may follow.
const PREFIXES: [&str; 7] = ["lock", "notrack", "rep", "repe", "repne", "repnz", "repz"];

/// The assembler's statements, each of which is an instruction or a directive, with its labels.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let all = text.split(['\n', ';']).map(str::trim);
    all.filter(|line| !line.is_empty())
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// Splits a line after the name that it begins with, which may be empty.
fn split_name(line: &str) -> (&str, &str) {
    line.split_at(line.find(|c| !is_in_name(c)).unwrap_or(line.len()))
}

/// Whether a line of a template defines a macro, or a label that is the same in every copy.
pub(super) fn defines_fixed_name(line: &str) -> bool {
    let (name, rest) = split_name(line);
    let Some(after_label) = rest.trim_start().strip_prefix(':') else {
        return name == ".macro";
    };
    let is_numbered = name.bytes().all(|byte| byte.is_ascii_digit());
    !is_numbered || defines_fixed_name(after_label.trim_start())
}

/// Visits each word of a line that may be a symbol. Mnemonics and AT&T's registers are not.
fn for_each_name<'a>(line: &'a str, visit: &mut impl FnMut(&'a str)) {
    let mut awaits_mnemonic = true;
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let after_first = &rest[first.len_utf8()..];
        if first == '"' {
            let (name, after) = after_first.split_once('"').unwrap_or((after_first, ""));
            visit(name);
            rest = after;
        } else if first == '%' {
            rest = split_name(after_first).1;
        } else if first == '$' || !is_in_name(first) {
            rest = after_first;
        } else {
            let (name, after) = split_name(rest);
            let is_being_defined = after.trim_start().starts_with([':', '=']);
            if is_being_defined || !awaits_mnemonic {
                visit(name);
            }
            awaits_mnemonic &= after.trim_start().starts_with(':') || PREFIXES.contains(&name);
            rest = after;
        }
    }
}

/// The module's symbols that some texts may name, sorted by name.
pub fn symbols_in<'a>(texts: impl Iterator<Item = &'a str>, module: &Module) -> Vec<SymbolId> {
    let mut names = FxHashSet::default();
    for line in texts.flat_map(lines) {
        for_each_name(line, &mut |name| {
            names.insert(name);
        });
    }
    if names.is_empty() {
        return Vec::new();
    }
    let symbols = module.symbols.iter();
    let ids: FxHashMap<_, _> = symbols.map(|(id, it)| (it.name.as_str(), id)).collect();
    let mut named: Vec<_> = names.iter().filter_map(|it| ids.get(it).copied()).collect();
    named.sort_by_key(|&id| &module.symbols[id].name);
    named
}

/// The symbols that any of the module's assembly may name in its text.
pub fn mentioned_symbols(module: &Module) -> Vec<SymbolId> {
    let pieces = module.assembly.pieces.values();
    let mut texts: Vec<&str> = pieces.map(|piece| piece.text.as_str()).collect();
    for function in &module.functions {
        let Function::Ssa(function) = function else {
            continue;
        };
        for inst in function.blocks.values().flat_map(|block| &block.insts) {
            if let Opcode::Assembly(statement) = &inst.opcode {
                texts.push(&statement.template);
            }
        }
    }
    symbols_in(texts.into_iter(), module)
}
