//! The sections that declare what a Wasm object has and needs, and that take no relocations.

use ir_core::finished::{self, Effect};
use ir_core::target::Extension;
use ir_core::target::wasm32::{EXTENSIONS, STACK_POINTER};
use ir_core::{Error, Module, Symbol, Type, WasmGlobal};
use wasm_encoder::{
    ConstExpr, Encode, EntityType, ExportKind, ExportSection, FunctionSection, GlobalSection,
    GlobalType, Ieee32, Ieee64, ImportSection, MemoryType, ProducersField, ProducersSection,
    RefType, TableType, TypeSection, ValType,
};

use super::index::Index;

const PAGE_SIZE: u64 = 1 << 16;
/// An import comes from this module unless it names another.
const DEFAULT_MODULE: &str = "env";

/// These bytes precede a feature that the code uses, and one that it cannot be linked with.
const FEATURE_USED: u8 = b'+';
const FEATURE_DISALLOWED: u8 = b'-';

/// The Type section, with each distinct prototype once.
pub(super) fn types(index: &Index) -> Result<TypeSection, Error> {
    let mut section = TypeSection::new();
    for prototype in &index.types {
        let params = value_types(&prototype.params)?;
        let results = value_types(&prototype.results)?;
        section.ty().function(params, results);
    }
    Ok(section)
}

fn value_types(types: &[Type]) -> Result<Vec<ValType>, Error> {
    let refuse = |ty| Error::new(format!("a Wasm function cannot take or return {ty}"));
    let checked = |&ty: &Type| value_type(ty).ok_or_else(|| refuse(ty));
    types.iter().map(checked).collect()
}

fn value_type(ty: Type) -> Option<ValType> {
    match ty {
        Type::I32 => Some(ValType::I32),
        Type::I64 => Some(ValType::I64),
        Type::F32 => Some(ValType::F32),
        Type::F64 => Some(ValType::F64),
        Type::V128 => Some(ValType::V128),
        _ => None,
    }
}

fn global_type(global: WasmGlobal) -> GlobalType {
    GlobalType {
        val_type: value_type(global.ty).expect("a global's type was verified"),
        mutable: global.is_mutable,
        shared: false,
    }
}

/// Adds the import of a function or a global, under the names that the host knows it by.
fn import(section: &mut ImportSection, symbol: &Symbol, ty: EntityType) {
    let wasm = &symbol.wasm;
    let from = wasm.import_module.as_deref().unwrap_or(DEFAULT_MODULE);
    let name = wasm.import_name.as_deref().unwrap_or(&symbol.name);
    section.import(from, name, ty);
}

/// An object imports its memory, its stack pointer and its table, and the linker provides them.
pub(super) fn imports(module: &Module, index: &Index) -> ImportSection {
    let mut section = ImportSection::new();
    let memory = MemoryType {
        minimum: index.data_size.div_ceil(PAGE_SIZE),
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    };
    section.import(DEFAULT_MODULE, "__linear_memory", memory);

    let stack_pointer = GlobalType {
        val_type: ValType::I32,
        mutable: true,
        shared: false,
    };
    section.import(DEFAULT_MODULE, STACK_POINTER, stack_pointer);

    for &id in &index.imported_globals {
        let symbol = &module.symbols[id];
        import(&mut section, symbol, global_type(symbol.wasm.global).into());
    }
    for &id in &index.imported_functions {
        let symbol = &module.symbols[id];
        import(
            &mut section,
            symbol,
            EntityType::Function(index.type_of(symbol)),
        );
    }

    if index.uses_table {
        let table = TableType {
            element_type: RefType::FUNCREF,
            table64: false,
            minimum: 0,
            maximum: None,
            shared: false,
        };
        section.import(DEFAULT_MODULE, "__indirect_function_table", table);
    }
    section
}

/// The Function section, which gives the type of each body.
pub(super) fn functions(module: &Module, index: &Index) -> FunctionSection {
    let mut section = FunctionSection::new();
    for function in &index.functions {
        section.function(index.type_of(&module.symbols[function.symbol]));
    }
    section
}

/// The Global section, with the first value of each global that the object defines.
pub(super) fn globals(module: &Module, index: &Index) -> GlobalSection {
    let mut section = GlobalSection::new();
    for &id in &index.defined_globals {
        let global = module.symbols[id].wasm.global;
        let bits = global.initial.expect("the global is defined");
        let initial = match global.ty {
            Type::I32 => ConstExpr::i32_const(bits as i32),
            Type::I64 => ConstExpr::i64_const(bits as i64),
            Type::F32 => ConstExpr::f32_const(Ieee32::new(bits as u32)),
            _ => ConstExpr::f64_const(Ieee64::new(bits)),
        };
        section.global(global_type(global), &initial);
    }
    section
}

/// The Export section, with the functions and globals that the source exports by name.
pub(super) fn exports(module: &Module, index: &Index) -> ExportSection {
    let mut section = ExportSection::new();
    for function in &index.functions {
        if let Some(name) = &module.symbols[function.symbol].wasm.export_name {
            section.export(name, ExportKind::Func, index.item_numbers[function.section]);
        }
    }
    for &id in &index.defined_globals {
        if let Some(name) = &module.symbols[id].wasm.export_name {
            section.export(name, ExportKind::Global, index.values[id] as u32);
        }
    }
    section
}

/// The `producers` section, which tells which objects of a program are ours.
pub(super) fn producers() -> ProducersSection {
    let mut tools = ProducersField::new();
    tools.value("dwarfsmith", env!("CARGO_PKG_VERSION"));
    let mut section = ProducersSection::new();
    section.field("processed-by", &tools);
    section
}

/// Whether a function was generated for `simd128`, or is a client's and has a `v128` local.
fn uses_simd(function: &finished::Function) -> bool {
    let is_v128 = |ty: &Type| ty.bits() == Type::V128.bits();
    let has_local = function.frame.locals.iter().any(is_v128);
    has_local || function.header.extensions.contains(Extension::Simd128)
}

/// The contents of the `target_features` section.
pub(super) fn features(module: &Module, functions: &[&finished::Function]) -> Vec<u8> {
    let mut features = Vec::from(EXTENSIONS.map(|name| (FEATURE_USED, name)));
    let mut effects = functions.iter().flat_map(|function| &function.effects);
    if effects.any(|effect| matches!(effect, Effect::Call(call) if call.is_tail)) {
        features.push((FEATURE_USED, "tail-call"));
    }
    if functions.iter().any(|function| uses_simd(function)) {
        features.push((FEATURE_USED, Extension::Simd128.name()));
    }
    // wasm-ld lets a mutable global cross the module's boundary only with this feature.
    let is_mutable_global =
        |symbol: &Symbol| symbol.wasm.global.is_mutable && symbol.name != STACK_POINTER;
    if module.symbols.values().any(is_mutable_global) {
        features.push((FEATURE_USED, "mutable-globals"));
    }
    // Our code assumes that no other thread uses its memory. Plain data assumes nothing.
    let is_single_threaded =
        |symbol: &Symbol| symbol.wasm.is_single_threaded || symbol.thread_local.is_some();
    if !functions.is_empty() || module.symbols.values().any(is_single_threaded) {
        features.push((FEATURE_DISALLOWED, "shared-mem"));
    }

    let mut bytes = Vec::new();
    features.len().encode(&mut bytes);
    for (prefix, name) in features {
        bytes.push(prefix);
        name.encode(&mut bytes);
    }
    bytes
}
