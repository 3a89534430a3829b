//! What a Wasm object records of each function: its type, and the names under which the host
//! imports or exports it.

use ir_core::WasmSymbol;
use ir_core::target::wasm32::EXTENSIONS;
use ir_core::target::{Container, Extension, Isa, Target, VectorAbi};

use crate::attributes::StringAttribute;
use crate::function::{Carriers, Returned};
use crate::string_attributes::GroupTexts;
use crate::symbols::{Parameter, Prototype, Symbols};
use crate::syntax::Cursor;
use crate::{Result, extensions};

/// Fills in the [`WasmSymbol`] of each function, if the target's container has use for it. That
/// depends on how the module passes vectors, so this also settles that.
pub(crate) fn describe_functions<'a>(
    groups: &GroupTexts<'a>,
    symbols: &mut Symbols<'a>,
    target: &mut Target,
) -> Result<()> {
    if target.container != Container::Wasm {
        return Ok(());
    }
    if has_simd128(groups, symbols)? {
        target.abi.vectors = VectorAbi::Simd128;
    }
    for (id, prototype) in symbols.prototypes.iter() {
        let Some(prototype) = prototype else { continue };
        let symbol = &mut symbols.table[id].wasm;
        symbol.prototype = function_type(prototype, target);
        groups.for_each_string(prototype.attribute_text, |attribute, at| {
            apply(attribute, at, symbol)
        })?;
    }
    Ok(())
}

/// An engine takes a module whole or not at all. So, as in LLVM, every function has `simd128` if one
/// that is defined does.
fn has_simd128<'a>(groups: &GroupTexts<'a>, symbols: &Symbols<'a>) -> Result<bool> {
    for definition in &symbols.definitions {
        let setting = |key| groups.get(&definition.prototype, key);
        let cpu = setting("target-cpu")?.unwrap_or_default();
        let features = setting("target-features")?.unwrap_or_default();
        if extensions::of(Some(Isa::Wasm32), &cpu, &features).contains(Extension::Simd128) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns `None` if the function has a type that we cannot pass. That is an error only where the
/// function is called or defined.
fn function_type(prototype: &Prototype<'_>, target: &Target) -> Option<ir_core::Prototype> {
    let carriers = |value: &Parameter<'_>| {
        Carriers::at_baseline(&value.ty, value.attributes, target, &value.at).ok()
    };
    let result = &prototype.result;
    let mut params = Vec::new();
    let mut results = Vec::new();
    match carriers(result)?
        .returned(&result.ty, target, &result.at)
        .ok()?
    {
        Returned::InMemory => params.push(target.address_type()),
        Returned::InRegisters { types, .. } => results = types,
    }
    for parameter in &prototype.parameters {
        params.extend(carriers(parameter)?.types());
    }
    Some(ir_core::Prototype {
        params,
        results,
        is_variadic: prototype.is_variadic,
    })
}

fn apply(attribute: &StringAttribute, start: Cursor<'_>, symbol: &mut WasmSymbol) -> Result<()> {
    let StringAttribute { key, value } = attribute;
    match key.as_str() {
        "wasm-import-module" => symbol.import_module = Some(value.clone()),
        "wasm-import-name" => symbol.import_name = Some(value.clone()),
        "wasm-export-name" => symbol.export_name = Some(value.clone()),
        "no-prototype" => symbol.prototype = None,
        "target-features" => check_features(value, &start)?,
        "target-cpu" if value == "mvp" => return Err(start.unsupported("Wasm 1.0 (`mvp`)")),
        _ => {}
    }
    Ok(())
}

/// Refuses a list of features that enables threads, or disables an extension that our code uses.
fn check_features(features: &str, at: &Cursor<'_>) -> Result<()> {
    let is_listed = |feature: &str| features.split(',').any(|listed| listed == feature);
    if is_listed("+atomics") {
        return Err(at.unsupported("threads (the `atomics` feature) on wasm32"));
    }
    for extension in EXTENSIONS {
        if is_listed(&format!("-{extension}")) {
            return Err(at.unsupported(format_args!("Wasm without `{extension}`")));
        }
    }
    Ok(())
}
