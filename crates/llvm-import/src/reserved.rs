//! The lists that LLVM IR keeps in variables with reserved names. They are read as data, and then taken apart.

use ir_core::{Data, Linkage, Module, Relocation, RelocationTarget, Symbol, SymbolKind};

/// The priority of a constructor that asks for none.
const LAST_PRIORITY: u32 = 65_535;

pub(crate) fn apply_lists(module: &mut Module) {
    if let Some(list) = take(module, "llvm.used") {
        for relocation in list.relocations {
            if let RelocationTarget::Symbol(symbol) = relocation.target {
                module.symbols[symbol].wasm.is_retained = true;
            }
        }
    }
    if let Some(list) = take(module, "llvm.global_ctors") {
        add_constructors(module, &list);
    }
}

fn take(module: &mut Module, name: &str) -> Option<Data> {
    let index = module.data.iter().position(|data| module.symbols[data.symbol].name == name)?;
    Some(module.data.remove(index))
}

/// An entry has three words: a priority, a function, and data that the function is for.
fn add_constructors(module: &mut Module, list: &Data) {
    let word = module.target.address_type().bytes();
    let is_function = |relocation: &&Relocation| relocation.offset % u64::from(3 * word) == word.into();
    for (number, relocation) in list.relocations.iter().filter(is_function).enumerate() {
        let priority = list.bytes[relocation.offset as usize - word as usize..].first_chunk();
        let section = match priority.map_or(0, |&bytes| u32::from_le_bytes(bytes)) {
            LAST_PRIORITY => ".init_array".into(),
            priority => format!(".init_array.{priority:05}"),
        };
        let symbol = Symbol::new(format!("llvm.global_ctors.{number}"), SymbolKind::Data, Linkage::Private);
        module.data.push(Data {
            symbol: module.symbols.push(symbol),
            section: Some(section),
            size: word.into(),
            align: word,
            is_writable: true,
            is_mergeable: false,
            bytes: Vec::new(),
            relocations: vec![Relocation { offset: 0, ..*relocation }],
        });
    }
}
