//! Checks what only Wasm has: signatures, globals, locals, frame bases and relocated indices.
//!
//! A finished function that has a signature is held to all of these rules. One with a prototype is
//! the code generator's, and may leave the types of its callees to be inferred.

use rustc_hash::FxHashSet;

use super::{Context, Recipes, Verdict};
use crate::finished::{self, Effect, FrameEffect, Step, wasm_locals};
use crate::source::GlobalValue;
use crate::target::Container;
use crate::target::wasm32::{PADDED_LEB_SIZE, STACK_POINTER};
use crate::{
    BlockId, Error, Frame, Function, Module, Place, Prototype, Recipe, Relocation, RelocationKind,
    RelocationTarget, Storage, Symbol, SymbolId, SymbolKind, Type, Values, WasmGlobal, ssa,
};

/// Checks a module in which all the symbols exist that anything names.
pub(super) fn check_module(module: &Module, is_defined: &[bool]) -> Verdict {
    for (symbol, &is_defined) in module.symbols.values().zip(is_defined) {
        check_symbol(symbol, is_defined, module).or_at(symbol.text_offset)?;
    }
    for global in &module.source.globals {
        match global.value {
            GlobalValue::At(_, 0) | GlobalValue::Constant(_) | GlobalValue::Flag { .. } => {}
            GlobalValue::At(id, _) | GlobalValue::Address(id, _) => {
                check_has_address(&module.symbols[id])?;
            }
        }
    }
    let mut generated = FxHashSet::default();
    for function in &module.functions {
        if let Function::Ssa(function) = function {
            generated.insert(function.header.symbol);
        }
    }
    for function in &module.functions {
        let header = function.header();
        let verdict = match function {
            Function::Ssa(function) => check_ssa(function, module),
            Function::Finished(function) => verify_wasm_code(function, module)
                .and_then(|()| check_callees(function, module, &generated)),
            Function::Allocated(_) => Ok(()),
        };
        let name = &module.symbols[header.symbol].name;
        verdict.map_err(|error| error.in_function(name, header.text_offset))?;
    }
    Ok(())
}

fn is_wasm(module: &Module) -> bool {
    module.target.container == Container::Wasm
}

fn check_symbol(symbol: &Symbol, is_defined: bool, module: &Module) -> Verdict {
    let Symbol {
        name, kind, wasm, ..
    } = symbol;
    let target = &module.target.name;
    if let Some(signature) = wasm.signature() {
        require!(
            is_wasm(module),
            "`{name}` has a Wasm signature, and the target is `{target}`"
        );
        require!(
            *kind == SymbolKind::Function,
            "{kind} `{name}` cannot have a signature"
        );
        check_signature(signature).with_context(|| format!("the signature of `{name}`"))?;
    }
    if *kind == SymbolKind::WasmGlobal {
        require!(
            is_wasm(module),
            "`{name}` is a Wasm global, and the target is `{target}`"
        );
        check_global(symbol).with_context(|| format!("global `{name}`"))?;
    }
    if wasm.is_exact || *kind == SymbolKind::WasmGlobal {
        require!(
            !is_defined || wasm.import_name.is_none(),
            "`{name}` is both defined and imported"
        );
        require!(
            is_defined || wasm.export_name.is_none(),
            "`{name}` is exported, and not defined"
        );
    }
    Ok(())
}

fn check_signature(signature: &Prototype) -> Verdict {
    require!(!signature.is_variadic, "Wasm has no variadic functions");
    let types = signature.params.iter().chain(&signature.results);
    let mut scalars = types.filter(|&&ty| ty != Type::V128);
    scalars.try_for_each(|&ty| check_value_type(ty))
}

fn check_value_type(ty: Type) -> Verdict {
    require!(
        matches!(ty, Type::I32 | Type::I64 | Type::F32 | Type::F64),
        "{ty} is none of Wasm's i32, i64, f32 and f64"
    );
    Ok(())
}

fn check_global(symbol: &Symbol) -> Verdict {
    let WasmGlobal {
        ty,
        is_mutable,
        initial,
    } = symbol.wasm.global;
    check_value_type(ty)?;
    if let Some(bits) = initial {
        require!(bits <= ty.mask(), "{bits} does not fit in {ty}");
    }
    let export_name = symbol.wasm.export_name.as_ref();
    require!(
        export_name.is_none_or(|name| *name == symbol.name),
        "wasm-ld can export it only under its own name"
    );
    require!(symbol.comdat.is_none(), "it cannot be in a comdat");
    require!(
        symbol.name != STACK_POINTER || (ty == Type::I32 && is_mutable),
        "it must be a mutable i32"
    );
    Ok(())
}

fn check_has_address(symbol: &Symbol) -> Verdict {
    require!(
        symbol.kind != SymbolKind::WasmGlobal,
        "`{}` is a Wasm global, which has no address",
        symbol.name
    );
    Ok(())
}

/// The symbols whose addresses are among the values.
fn addressed<'a>(values: &'a Values, module: &'a Module) -> impl Iterator<Item = &'a Symbol> {
    values.ids().filter_map(|value| match values.recipe(value) {
        Recipe::Symbol(id, _) => module.symbols.get(id),
        _ => None,
    })
}

fn check_ssa(function: &ssa::Function, module: &Module) -> Verdict {
    if !is_wasm(module) {
        return Ok(());
    }
    require!(
        !module.symbols[function.header.symbol].wasm.is_exact,
        "SSA code takes no signature, since its parameters and results give its type"
    );
    for symbol in addressed(&function.values, module) {
        check_has_address(symbol)?;
        let signature = symbol.wasm.signature();
        require!(
            signature.is_none_or(|signature| signature.results.len() <= 1),
            "SSA code cannot use `{}`, whose signature has several results",
            symbol.name
        );
    }
    Ok(())
}

/// Checks that each function that relocations name has a type. `generated` are those in SSA.
fn check_callees(
    function: &finished::Function,
    module: &Module,
    generated: &FxHashSet<SymbolId>,
) -> Verdict {
    if !module.symbols[function.header.symbol].wasm.is_exact {
        return Ok(());
    }
    for relocation in &function.code.relocations {
        let RelocationTarget::Symbol(id) = relocation.target else {
            continue;
        };
        let id = module.symbols[id].alias_of.unwrap_or(id);
        let symbol = &module.symbols[id];
        let has_type = symbol.wasm.prototype.is_some() || generated.contains(&id);
        require!(
            has_type || symbol.kind != SymbolKind::Function,
            "the relocation at {} names `{}`, which has no signature",
            relocation.offset,
            symbol.name
        );
    }
    Ok(())
}

/// Checks a place that a function with this frame names outside of its effects.
pub fn verify_place(place: Place, frame: &Frame, module: &Module) -> Result<(), Error> {
    Recipes::for_finished_code(&Values::default(), frame, &module.target).check_place(place)?;
    check_if_global(place, module)
}

fn check_if_global(place: Place, module: &Module) -> Verdict {
    let Storage::Global(id) = place.storage else {
        return Ok(());
    };
    let symbol = global(id, module)?;
    let ty = symbol.wasm.global.ty;
    require!(
        place.end() <= ty.bits(),
        "{} bits from bit {} do not fit in `{}`, which is an {ty}",
        place.bits,
        place.offset,
        symbol.name
    );
    Ok(())
}

fn symbol(id: SymbolId, module: &Module) -> Result<&Symbol, Error> {
    let symbol = module.symbols.get(id);
    symbol.ok_or_else(|| Error::new(format!("{id} does not exist")))
}

fn global(id: SymbolId, module: &Module) -> Result<&Symbol, Error> {
    let symbol = symbol(id, module)?;
    require!(
        symbol.kind == SymbolKind::WasmGlobal,
        "{} `{}` is not a Wasm global",
        symbol.kind,
        symbol.name
    );
    Ok(symbol)
}

/// Checks a finished function against its signature and the module's globals.
pub fn verify_wasm_code(function: &finished::Function, module: &Module) -> Result<(), Error> {
    if let Some(base) = function.frame.base_global {
        global(base, module)?;
    }
    if !is_wasm(module) {
        return Ok(());
    }
    for place in function.places() {
        check_if_global(place, module)?;
    }
    addressed(&function.values, module).try_for_each(check_has_address)?;
    check_steps(function, |step| check_frame_effects(function, step))?;
    check_global_base(function, module)?;

    let wasm = &module.symbols[function.header.symbol].wasm;
    require!(
        wasm.prototype.is_some() || function.arguments.is_empty(),
        "it has arguments, and no signature"
    );
    let Some(signature) = wasm.signature() else {
        return Ok(());
    };
    check_body(function, signature)?;
    check_local_base(function, signature)?;
    let frame = &function.frame;
    require!(
        frame.slots.is_empty() || frame.base_local.is_some() || frame.base_global.is_some(),
        "it has memory in its frame, and no frame base"
    );
    for relocation in &function.code.relocations {
        check_relocation(relocation, &function.code.bytes, module)
            .with_context(|| format!("the relocation at {}", relocation.offset))?;
    }
    Ok(())
}

/// Checks each step, and says in an error which one is at fault.
fn check_steps(function: &finished::Function, mut check: impl FnMut(&Step) -> Verdict) -> Verdict {
    for (index, step) in function.steps.iter().enumerate() {
        check(step)
            .with_context(|| format!("offset {:#x}", step.code.start))
            .map_err(|error| function.step_origin(index).blame(error))?;
    }
    Ok(())
}

fn moves_stack(effect: &Effect) -> bool {
    matches!(effect, Effect::Frame(FrameEffect::MoveStack(_)))
}

fn check_frame_effects(function: &finished::Function, step: &Step) -> Verdict {
    for effect in function.effects_of(step) {
        require!(
            moves_stack(effect) || !matches!(effect, Effect::Frame(_)),
            "Wasm has no registers to save, and no frame pointer"
        );
    }
    Ok(())
}

/// Checks the two ends of the body, and that the frame lists no other locals than it has.
fn check_body(function: &finished::Function, signature: &Prototype) -> Verdict {
    const END: u8 = 0x0b;
    let body = &function.code.bytes;
    let declared = wasm_locals(&signature.params, body)?;
    require!(body.ends_with(&[END]), "a Wasm body must finish with `end`");
    for (index, &listed) in function.frame.locals.iter().enumerate() {
        let Some(&ty) = declared.get(index) else {
            bail!("local{index} is neither a parameter nor declared by the code");
        };
        // Version 1 of `.dsir` also calls a `v128` an `i128`.
        require!(
            listed == ty || (listed == Type::I128 && ty == Type::V128),
            "local{index} is {ty} in the signature or the code, and not {listed}"
        );
    }
    Ok(())
}

/// Whether locations follow from the effects. If nothing is bound, the client gives any that there
/// are, and so says itself where the frame exists.
fn is_tracked(function: &finished::Function) -> bool {
    let mut effects = function.effects.iter();
    effects.any(|effect| matches!(effect, Effect::Bind(_)))
}

/// A base in a local holds from the instruction that sets it, so every path must pass that.
fn check_local_base(function: &finished::Function, signature: &Prototype) -> Verdict {
    let Some(local) = function.frame.base_local else {
        return Ok(());
    };
    require!(
        function.frame.locals.get(local as usize) == Some(&Type::I32),
        "its frame base must be an i32"
    );
    let entry = function.steps_of(BlockId::ENTRY);
    let entry_end = entry.last().map_or(0, |step| step.code.end);
    let mut is_set = false;
    check_steps(function, |step| {
        if function.writes(step, Storage::Local(local)) {
            require!(
                !is_set && step.code.end <= entry_end,
                "its frame base, local{local}, may be written only once, in the entry block"
            );
            is_set = true;
        }
        Ok(())
    })?;
    let is_passed = (local as usize) < signature.params.len() && function.frame.stack_depth == 0;
    require!(
        is_set || is_passed || !is_tracked(function),
        "no instruction sets its frame base, local{local}"
    );
    Ok(())
}

/// A base in a global holds where the stack has been moved, so each change must say by how much.
fn check_global_base(function: &finished::Function, module: &Module) -> Verdict {
    let Some(id) = function.frame.base_global else {
        return Ok(());
    };
    let Symbol { name, wasm, .. } = &module.symbols[id];
    require!(
        function.frame.base_local.is_none(),
        "its frame base is both a local and a global"
    );
    require!(wasm.global.ty == Type::I32, "its frame base must be an i32");
    check_steps(function, |step| {
        let is_moved = function.effects_of(step).iter().any(moves_stack);
        require!(
            is_moved || !function.writes(step, Storage::Global(id)),
            "its frame base, `{name}`, is written without a `move_stack`"
        );
        Ok(())
    })?;
    let needs_move = function.frame.stack_depth != 0 && is_tracked(function);
    require!(
        !needs_move || function.effects.iter().any(moves_stack),
        "no `move_stack` makes its frame base, `{name}`, point at the frame"
    );
    Ok(())
}

/// Checks that a relocation suits its symbol, and that its field has room for any value.
fn check_relocation(relocation: &Relocation, body: &[u8], module: &Module) -> Verdict {
    use RelocationKind::{
        FunctionIndex, GlobalIndex, MemoryAddress, MemoryOffset, TableIndex, TypeIndex,
    };
    let wanted = match relocation.kind {
        FunctionIndex | TableIndex | TypeIndex => SymbolKind::Function,
        MemoryAddress | MemoryOffset => SymbolKind::Data,
        GlobalIndex => SymbolKind::WasmGlobal,
        _ => bail!("Wasm code takes only the relocation types 0, 1, 3, 4, 6 and 7"),
    };
    if let RelocationTarget::Symbol(id) = relocation.target {
        let Symbol { name, kind, .. } = symbol(id, module)?;
        require!(
            *kind == wanted,
            "its type is for {wanted} symbols, and `{name}` is declared as {kind}"
        );
    }
    require!(
        relocation.addend == 0 || wanted == SymbolKind::Data,
        "an index takes no addend"
    );
    let field = body.get(relocation.offset as usize..).unwrap_or_default();
    let last_byte = field.iter().position(|byte| byte & 0x80 == 0);
    require!(
        last_byte == Some(PADDED_LEB_SIZE - 1),
        "its field must be a LEB128 number that is padded to {PADDED_LEB_SIZE} bytes"
    );
    Ok(())
}
