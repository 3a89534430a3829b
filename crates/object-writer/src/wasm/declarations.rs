//! The sections that declare what a Wasm object has and needs, and that take no relocations.

use ir_core::finished::{self, Effect};
use ir_core::target::wasm32::{EXTENSIONS, STACK_POINTER};
use ir_core::{Error, Module, Symbol, Type};
use wasm_encoder::{
    Encode, EntityType, ExportKind, ExportSection, FunctionSection, GlobalType, ImportSection,
    MemoryType, ProducersField, ProducersSection, RefType, TableType, TypeSection, ValType,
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
    let value_type = |&ty: &Type| match ty {
        Type::I32 => Ok(ValType::I32),
        Type::I64 => Ok(ValType::I64),
        Type::F32 => Ok(ValType::F32),
        Type::F64 => Ok(ValType::F64),
        _ => Err(Error::new(format!(
            "a Wasm function cannot take or return {ty}"
        ))),
    };
    types.iter().map(value_type).collect()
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

    for &id in &index.imported_functions {
        let symbol = &module.symbols[id];
        let wasm = &symbol.wasm;
        let from = wasm.import_module.as_deref().unwrap_or(DEFAULT_MODULE);
        let name = wasm.import_name.as_deref().unwrap_or(&symbol.name);
        section.import(from, name, EntityType::Function(index.type_of(symbol)));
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

/// The Export section, with the functions that the source exports by name.
pub(super) fn exports(module: &Module, index: &Index) -> ExportSection {
    let mut section = ExportSection::new();
    for function in &index.functions {
        if let Some(name) = &module.symbols[function.symbol].wasm.export_name {
            section.export(name, ExportKind::Func, index.item_numbers[function.section]);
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

/// The contents of the `target_features` section.
pub(super) fn features(module: &Module, functions: &[&finished::Function]) -> Vec<u8> {
    let mut features = Vec::from(EXTENSIONS.map(|name| (FEATURE_USED, name)));
    let mut effects = functions.iter().flat_map(|function| &function.effects);
    if effects.any(|effect| matches!(effect, Effect::Call(call) if call.is_tail)) {
        features.push((FEATURE_USED, "tail-call"));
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
