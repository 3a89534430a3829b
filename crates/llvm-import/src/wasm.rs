//! What a Wasm object has to know of each function: its type, and its names for the host.

use ir_core::target::Target;
use ir_core::target::wasm32::EXTENSIONS;
use ir_core::{Prototype, WasmSymbol};
use rustc_hash::FxHashMap;

use crate::Result;
use crate::function::carrier_types;
use crate::symbols::{self, Symbols};
use crate::syntax::{Cursor, Outline};

pub(crate) fn describe_functions<'a>(
    outline: &Outline<'a>,
    symbols: &mut Symbols<'a>,
    target: &Target,
) -> Result<()> {
    let groups: FxHashMap<_, _> = outline.attribute_groups.iter().cloned().collect();
    for (id, prototype) in symbols.prototypes.iter() {
        let Some(prototype) = prototype else { continue };
        let (mut cursor, symbol) = (prototype.attribute_text, &mut symbols.table[id].wasm);
        symbol.prototype = types_of(prototype, target);
        while !cursor.is_at_end() && cursor.peek() != b'{' {
            if cursor.peek() != b'#' {
                attribute(&mut cursor, symbol)?;
            } else if let Some(mut group) = groups.get(&cursor.name(b'#')?).copied() {
                while !group.is_at_end() {
                    attribute(&mut group, symbol)?;
                }
            }
        }
    }
    Ok(())
}

/// `None` if it has a type that we cannot pass, which is a fault only where it is called.
fn types_of(prototype: &symbols::Prototype, target: &Target) -> Option<Prototype> {
    let types = |value: &symbols::Parameter| {
        carrier_types(&value.ty, value.attributes, target, &value.at).ok()
    };
    let params = prototype
        .parameters
        .iter()
        .map(types)
        .collect::<Option<Vec<_>>>()?
        .concat();
    Some(Prototype {
        params,
        results: types(&prototype.result)?,
        is_variadic: prototype.is_variadic,
    })
}

/// Reads an attribute that is a string, or passes over one token.
fn attribute(cursor: &mut Cursor, symbol: &mut WasmSymbol) -> Result<()> {
    let start = *cursor;
    if cursor.peek() != b'"' {
        return cursor.skip_token();
    }
    let key = cursor.text()?;
    let value = if cursor.eat(b'=') {
        cursor.text()?
    } else {
        String::new()
    };
    let has = |feature: &str| value.split(',').any(|listed| listed == feature);
    match &*key {
        "wasm-import-module" => symbol.import_module = Some(value),
        "wasm-import-name" => symbol.import_name = Some(value),
        "wasm-export-name" => symbol.export_name = Some(value),
        "no-prototype" => symbol.prototype = None,
        "target-features" if has("+atomics") => {
            return Err(start.unsupported("threads (the `atomics` feature) on wasm32"));
        }
        "target-features"
            if let Some(lacking) = EXTENSIONS
                .iter()
                .find(|feature| has(&format!("-{feature}"))) =>
        {
            return Err(start.unsupported(format_args!("Wasm without `{lacking}`")));
        }
        "target-cpu" if value == "mvp" => return Err(start.unsupported("Wasm 1.0 (`mvp`)")),
        _ => {}
    }
    Ok(())
}
