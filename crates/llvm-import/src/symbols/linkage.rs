//! The words of a global that tell the linker how to treat its symbol.

use ir_core::{BodyKind, Linkage, Symbol, SymbolKind, ThreadLocal, Visibility};

use crate::Result;
use crate::syntax::{Cursor, Global, Name};

pub(super) struct Declared {
    pub symbol: Symbol,
    /// The linkage says that another module has the definition, even if an initialiser or a body
    /// follows.
    pub is_defined_elsewhere: bool,
    /// What a function's body is, if one follows.
    pub body_kind: BodyKind,
}

/// The name that the linker sees. A leading byte 1 asks LLVM not to mangle a name, and none of our
/// containers mangles names anyway.
pub(crate) fn linker_name(name: &str) -> &str {
    name.trim_start_matches('\u{1}')
}

/// Reads a global's linkage, preemption and visibility, all of which are optional.
pub(super) fn parse(
    global: &Global<'_>,
    kind: SymbolKind,
    cursor: &mut Cursor<'_>,
) -> Result<Declared> {
    let keyword = cursor.peek_word();
    let linkage = match keyword {
        "private" => Some(Linkage::Private),
        "internal" => Some(Linkage::Internal),
        "external" | "available_externally" => Some(Linkage::External),
        "weak" | "weak_odr" | "linkonce" | "linkonce_odr" | "extern_weak" => Some(Linkage::Weak),
        "common" => Some(Linkage::Common),
        "appending" if global.name.reserved().is_some() => Some(Linkage::External),
        "appending" => return Err(cursor.unsupported("`appending` linkage")),
        _ => None,
    };
    if linkage.is_some() {
        cursor.word();
    }
    let name = match &global.name {
        Name::Number(number) => format!("__unnamed_{number}"),
        Name::Text(text) => linker_name(text).to_owned(),
    };
    let mut symbol = Symbol::new(name, kind, linkage.unwrap_or(Linkage::External));
    symbol.text_offset = Some(global.offset);

    let is_preemptable = cursor.eat_word("dso_preemptable");
    let is_dso_local = !is_preemptable && cursor.eat_word("dso_local");
    if let Some(visibility) = Visibility::from_name(cursor.peek_word()) {
        symbol.visibility = visibility;
        cursor.word();
    }
    // An unresolved weak symbol is at address 0, which is near nothing.
    let resolves_locally = is_dso_local || symbol.visibility != Visibility::Default;
    symbol.is_near |= resolves_locally && keyword != "extern_weak";

    let is_defined_elsewhere = match keyword {
        "extern_weak" | "available_externally" => true,
        "external" => kind == SymbolKind::Data,
        _ => false,
    };
    let body_kind = match keyword {
        "weak_odr" => BodyKind::Equivalent,
        "linkonce_odr" => BodyKind::Discardable,
        "available_externally" => BodyKind::InlineOnly,
        _ => BodyKind::Plain,
    };
    Ok(Declared {
        body_kind,
        symbol,
        is_defined_elsewhere,
    })
}

/// Reads `thread_local` and its model, if they come next.
pub(super) fn parse_thread_local(cursor: &mut Cursor<'_>) -> Result<Option<ThreadLocal>> {
    if !cursor.eat_word("thread_local") {
        return Ok(None);
    }
    if !cursor.eat(b'(') {
        return Ok(Some(ThreadLocal::GeneralDynamic));
    }
    let start = *cursor;
    let model = match cursor.word() {
        "localdynamic" => ThreadLocal::LocalDynamic,
        "initialexec" => ThreadLocal::InitialExec,
        "localexec" => ThreadLocal::LocalExec,
        _ => return Err(start.expected("`localdynamic`, `initialexec` or `localexec`")),
    };
    cursor.expect(b')')?;
    Ok(Some(model))
}

/// Skips the optional `($name)` after the word `comdat`, and returns a cursor at where it begins.
pub(crate) fn skip_comdat_name<'a>(cursor: &mut Cursor<'a>) -> Result<Cursor<'a>> {
    let start = *cursor;
    cursor.skip_optional_group(b'(')?;
    Ok(start)
}
