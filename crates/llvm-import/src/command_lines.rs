//! Records the compiler's command lines in the object, as `-frecord-command-line` asks.

use ir_core::target::{Container, Elf};
use ir_core::{Data, Linkage, Module, Symbol, SymbolKind};

pub(crate) fn record(module: &mut Module, lines: &[String]) {
    // Only ELF has a section for them.
    let is_elf = matches!(module.target.container, Container::Elf(_));
    if lines.is_empty() || !is_elf {
        return;
    }
    let bytes = format!("\0{}\0", lines.join("\0")).into_bytes();
    let size = bytes.len() as u64;
    let mut symbol = Symbol::new("llvm.commandline", SymbolKind::Data, Linkage::Private);
    symbol.is_used = true;
    let symbol = module.symbols.push(symbol);
    module.data.push(Data {
        section: Some(Elf::COMMAND_LINE_SECTION.into()),
        bytes,
        ..Data::new(symbol, size)
    });
}
