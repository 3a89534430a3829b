//! Checks what only finished code can tell an unwinder: that it is the outermost frame, or that
//! its personality reads a table of the client's own.

use super::Verdict;
use crate::{ExceptionTable, Function, Module, SymbolKind};

/// The function's personality must be known to exist.
pub(super) fn check_unwinding(function: &Function, module: &Module) -> Verdict {
    let header = function.header();
    let exceptions = header.exceptions.as_deref();
    let own = exceptions.filter(|exceptions| exceptions.table != ExceptionTable::Generated);
    if own.is_none() && !header.is_outermost {
        return Ok(());
    }
    require!(
        matches!(function, Function::Finished(_)),
        "only finished code can be outermost, or name its exception table"
    );
    require!(
        module.target.container.is_native(),
        "only native code has unwind tables, for a personality or an outermost frame"
    );
    let Some(exceptions) = own else {
        return Ok(());
    };
    require!(
        exceptions.types.is_empty() && exceptions.handlers.is_empty(),
        "a function that names its exception table has no types or handlers"
    );
    let personality = &module.symbols[exceptions.personality];
    require!(
        personality.kind == SymbolKind::Function,
        "its personality `{}` is no function",
        personality.name
    );
    if let Some(id) = exceptions.own_table() {
        let Some(table) = module.symbols.get(id) else {
            bail!("its exception table belongs to another module");
        };
        require!(
            table.kind == SymbolKind::Data && table.thread_local.is_none(),
            "its exception table `{}` must be data, and not thread-local",
            table.name
        );
    }
    Ok(())
}
