//! Wraps laid-out sections in a relocatable Wasm object, as the tool conventions' "Linking" describes it.
//!
//! Each section of code is one function's body, each other loaded section a data segment, and each debug section
//! a custom section. Relocated fields hold what they would if the object were linked alone, so that it validates.

mod index;
mod linking;
mod relocations;

use ir_core::finished::Effect;
use ir_core::target::wasm32::{EXTENSIONS, STACK_POINTER};
use ir_core::{Error, Module, Type};
use wasm_encoder::{
    CodeSection, ConstExpr, CustomSection, DataSection, Encode, EntityType, ExportKind,
    ExportSection, FunctionSection, GlobalType, ImportSection, MemoryType, ProducersField,
    ProducersSection, RefType, TableType, TypeSection, ValType,
};

use self::index::Index;
use self::relocations::Relocations;
use crate::layout::Layout;

const PAGE_SIZE: u64 = 1 << 16;
/// Where an import comes from unless it says otherwise.
const USUAL_MODULE: &str = "env";

pub(crate) fn write(
    module: &Module,
    written: &[crate::Function],
    mut layout: Layout,
) -> Result<Vec<u8>, Error> {
    let index = Index::new(module, &layout)?;
    let mut object = Object::default();
    object.add(&types(&index)?);
    object.add(&imports(module, &index));
    let mut functions = FunctionSection::new();
    index
        .functions
        .iter()
        .for_each(|&(_, symbol)| _ = functions.function(index.type_of(module, symbol)));
    object.add(&functions);
    object.add(&exports(module, &index));

    let mut relocated = Vec::new();
    let (mut code, mut relocations) = (
        CodeSection::new(),
        Relocations::new(module, &index, index.functions.len()),
    );
    for &(section, _) in &index.functions {
        let section = &mut layout.sections[section];
        relocations.apply(section)?;
        code.raw(&section.bytes);
        relocations.place(code.byte_len() - section.bytes.len());
    }
    relocated.push(("CODE".into(), object.add(&code), relocations));

    let (mut data, mut relocations) = (
        DataSection::new(),
        Relocations::new(module, &index, index.segments.len()),
    );
    let mut size = 0;
    for &(section, address) in &index.segments {
        let section = &mut layout.sections[section];
        section.bytes.resize(section.size as usize, 0);
        relocations.apply(section)?;
        let offset = ConstExpr::i32_const(address as i32);
        // A segment has a byte of flags, its address and its size, and then its contents.
        size += 1 + encoded_size(&offset) + encoded_size(&section.bytes.len());
        relocations.place(size);
        size += section.bytes.len();
        data.active(0, &offset, std::mem::take(&mut section.bytes));
    }
    relocated.push(("DATA".into(), object.add(&data), relocations));

    let first_debug = object.section_count;
    for &section in &index.debug_sections {
        let (section, mut relocations) = (
            &mut layout.sections[section],
            Relocations::in_custom_section(module, &index),
        );
        relocations.apply(section)?;
        relocations.place(0);
        relocated.push((
            section.name.clone(),
            object.add_custom(&section.name, &section.bytes),
            relocations,
        ));
    }
    object.add_custom(
        "linking",
        &linking::section(module, &layout, &index, first_debug)?,
    );
    for (name, number, relocations) in relocated {
        if let Some(bytes) = relocations.section(number) {
            object.add_custom(&format!("reloc.{name}"), &bytes);
        }
    }
    let mut tools = ProducersField::new();
    object.add(ProducersSection::new().field(
        "processed-by",
        tools.value("dwarfsmith", env!("CARGO_PKG_VERSION")),
    ));
    object.add_custom("target_features", &features(written));
    Ok(object.module.finish())
}

#[derive(Default)]
struct Object {
    module: wasm_encoder::Module,
    section_count: u32,
}

impl Object {
    /// Returns the section's number.
    fn add(&mut self, section: &impl wasm_encoder::Section) -> u32 {
        self.module.section(section);
        self.section_count += 1;
        self.section_count - 1
    }

    fn add_custom(&mut self, name: &str, bytes: &[u8]) -> u32 {
        self.add(&CustomSection {
            name: name.into(),
            data: bytes.into(),
        })
    }
}

fn encoded_size(item: &impl Encode) -> usize {
    let mut bytes = Vec::new();
    item.encode(&mut bytes);
    bytes.len()
}

fn types(index: &Index) -> Result<TypeSection, Error> {
    let value_type = |&ty: &Type| match ty {
        Type::I32 => Ok(ValType::I32),
        Type::I64 => Ok(ValType::I64),
        Type::F32 => Ok(ValType::F32),
        Type::F64 => Ok(ValType::F64),
        _ => Err(Error::new(format!(
            "a Wasm function cannot take or return {ty}"
        ))),
    };
    let mut section = TypeSection::new();
    for prototype in &index.types {
        let [params, results] = [&prototype.params, &prototype.results]
            .map(|list| list.iter().map(value_type).collect::<Result<Vec<_>, _>>());
        section.ty().function(params?, results?);
    }
    Ok(section)
}

fn imports(module: &Module, index: &Index) -> ImportSection {
    let mut section = ImportSection::new();
    let minimum = index.data_size.div_ceil(PAGE_SIZE);
    let memory = MemoryType {
        minimum,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    };
    section.import(USUAL_MODULE, "__linear_memory", memory);
    section.import(
        USUAL_MODULE,
        STACK_POINTER,
        GlobalType {
            val_type: ValType::I32,
            mutable: true,
            shared: false,
        },
    );
    for &id in &index.imported_functions {
        let symbol = &module.symbols[id];
        let (from, name) = (
            symbol.wasm.import_module.as_deref(),
            symbol.wasm.import_name.as_deref(),
        );
        let ty = EntityType::Function(index.type_of(module, id));
        section.import(
            from.unwrap_or(USUAL_MODULE),
            name.unwrap_or(&symbol.name),
            ty,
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
        section.import(USUAL_MODULE, "__indirect_function_table", table);
    }
    section
}

fn exports(module: &Module, index: &Index) -> ExportSection {
    let mut section = ExportSection::new();
    for &(place, symbol) in &index.functions {
        if let Some(name) = &module.symbols[symbol].wasm.export_name {
            section.export(name, ExportKind::Func, index.numbers[place]);
        }
    }
    section
}

/// Those that the code uses, and one that it cannot be linked with: it takes memory to be its own.
fn features(functions: &[crate::Function]) -> Vec<u8> {
    let mut effects = functions.iter().flat_map(|function| &function.code.effects);
    let has_tail_call = effects.any(|effect| matches!(effect, Effect::Call(call) if call.is_tail));
    let (used, mut bytes) = (
        Vec::from_iter(
            EXTENSIONS
                .into_iter()
                .chain(has_tail_call.then_some("tail-call")),
        ),
        Vec::new(),
    );
    (used.len() + 1).encode(&mut bytes);
    for (prefix, name) in used
        .into_iter()
        .map(|name| (b'+', name))
        .chain([(b'-', "shared-mem")])
    {
        bytes.push(prefix);
        name.encode(&mut bytes);
    }
    bytes
}
