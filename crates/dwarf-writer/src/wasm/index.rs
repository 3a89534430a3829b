//! Numbers what an object has: types, functions, segments and symbols.

use ir_core::target::wasm32::*;
use ir_core::{Error, Linkage, Module, Prototype, SecondaryMap, SymbolId, SymbolKind};
use rustc_hash::FxHashMap;

use crate::layout::{Definition, Layout, is_named};
use crate::section::{Anchor, Field, Site};

/// An entry of the symbol table.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Entry {
    StackPointer,
    Named(SymbolId),
    /// A local name for a weak function's body. Debug information must not follow its own name to a replacement.
    Body(SymbolId),
    DebugSection(usize),
}

#[derive(Default)]
pub(super) struct Index<'a> {
    pub(super) types: Vec<&'a Prototype>,
    type_numbers: FxHashMap<&'a Prototype, u32>,
    pub(super) imported_functions: Vec<SymbolId>,
    /// The section and the symbol of each function that is defined.
    pub(super) functions: Vec<(usize, SymbolId)>,
    /// The section and the provisional address of each segment.
    pub(super) segments: Vec<(usize, u64)>,
    pub(super) data_size: u64,
    /// The sections that list constructors, which the `linking` section takes over.
    pub(super) constructors: Vec<usize>,
    pub(super) debug_sections: Vec<usize>,
    debug_names: Vec<String>,
    /// For each section, its number among the functions, the segments or the debug sections.
    pub(super) numbers: Vec<u32>,
    /// For a section of code, where its body begins in the Code section.
    pub(super) code_offsets: Vec<u64>,
    /// A function's index, or the provisional address of data.
    pub(super) values: SecondaryMap<SymbolId, u64>,
    pub(super) entries: Vec<Entry>,
    entry_numbers: FxHashMap<Entry, u32>,
    pub(super) uses_table: bool,
}

impl<'a> Index<'a> {
    pub(super) fn new(module: &'a Module, layout: &Layout) -> Result<Self, Error> {
        let count = layout.sections.len();
        let mut index = Self {
            numbers: vec![0; count],
            code_offsets: vec![0; count],
            ..Self::default()
        };
        index.add_entry(Entry::StackPointer);
        index.number_imports(module, layout)?;
        index.number_sections(module, layout)?;
        for (id, symbol) in &module.symbols {
            let Definition::Placed { site, .. } = layout.symbols[id] else {
                continue;
            };
            index.values[id] = match (symbol.kind, index.constructors.contains(&site.section)) {
                (SymbolKind::Function, _) => index.numbers[site.section].into(),
                (SymbolKind::Data, false) => index.address_of(site),
                (SymbolKind::Data, true) => continue,
                (SymbolKind::Label, _) => {
                    return Err(symbol.error("is a label, which has no address in Wasm"));
                }
            };
            index.add_entry(Entry::Named(id));
            if symbol.kind == SymbolKind::Function
                && symbol.linkage == Linkage::Weak
                && symbol.alias_of.is_none()
            {
                index.add_entry(Entry::Body(id));
            }
        }
        (0..index.debug_sections.len())
            .for_each(|number| index.add_entry(Entry::DebugSection(number)));
        Ok(index)
    }

    /// They go in the order of their first uses, which does not depend on how the module was read.
    fn number_imports(&mut self, module: &'a Module, layout: &Layout) -> Result<(), Error> {
        for relocation in layout
            .sections
            .iter()
            .filter(|section| section.is_loaded)
            .flat_map(|section| &section.relocations)
        {
            let Anchor::Symbol(id) = relocation.anchor else {
                continue;
            };
            let is_function = module.symbols[id].kind == SymbolKind::Function;
            self.uses_table |=
                is_function && relocation.field != Field::Native(R_WASM_FUNCTION_INDEX_LEB);
            match relocation.field {
                Field::Native(R_WASM_TYPE_INDEX_LEB) => self.add_type(module, id)?,
                Field::Native(R_WASM_GLOBAL_INDEX_LEB) => {}
                _ if layout.symbols[id] != Definition::Imported
                    || self.entry(Entry::Named(id)).is_some() => {}
                _ => {
                    self.add_entry(Entry::Named(id));
                    if is_function {
                        self.add_type(module, id)?;
                        self.values[id] = self.imported_functions.len() as u64;
                        self.imported_functions.push(id);
                    }
                }
            }
        }
        Ok(())
    }

    fn number_sections(&mut self, module: &'a Module, layout: &Layout) -> Result<(), Error> {
        let mut owners = vec![None; layout.sections.len()];
        for (id, symbol) in module
            .symbols
            .iter()
            .filter(|(_, symbol)| symbol.alias_of.is_none())
        {
            if let (SymbolKind::Function, Definition::Placed { site, .. }) =
                (symbol.kind, layout.symbols[id])
            {
                owners[site.section] = Some(id);
            }
        }
        let mut code_size = super::encoded_size(&layout.functions.len()) as u64;
        for (place, section) in layout.sections.iter().enumerate() {
            let number = if let Some(owner) = owners[place] {
                self.add_type(module, owner)?;
                self.functions.push((place, owner));
                self.code_offsets[place] = code_size + super::encoded_size(&section.size) as u64;
                code_size = self.code_offsets[place] + section.size;
                self.imported_functions.len() + self.functions.len()
            } else if is_named(&section.name, ".init_array") {
                self.constructors.push(place);
                self.constructors.len()
            } else if is_named(&section.name, ".custom_section") {
                return Err(Error::new(format!(
                    "`{}`: data in a custom section is not supported",
                    section.name
                )));
            } else if section.is_loaded {
                let address = self.data_size.next_multiple_of(section.align);
                self.segments.push((place, address));
                self.data_size = address + section.size;
                self.segments.len()
            } else {
                self.debug_sections.push(place);
                self.debug_names.push(section.name.clone());
                self.debug_sections.len()
            };
            self.numbers[place] = number as u32 - 1;
        }
        if self.data_size + code_size > i32::MAX as u64 {
            return Err(Error::new("a Wasm object cannot hold 2 GiB or more"));
        }
        Ok(())
    }

    fn add_type(&mut self, module: &'a Module, id: SymbolId) -> Result<(), Error> {
        let symbol = &module.symbols[id];
        let prototype = symbol
            .wasm
            .prototype
            .as_ref()
            .ok_or_else(|| symbol.error("has no prototype"))?;
        self.type_numbers.entry(prototype).or_insert_with(|| {
            self.types.push(prototype);
            self.types.len() as u32 - 1
        });
        Ok(())
    }

    fn add_entry(&mut self, entry: Entry) {
        self.entry_numbers.insert(entry, self.entries.len() as u32);
        self.entries.push(entry);
    }

    pub(super) fn type_of(&self, module: &Module, id: SymbolId) -> u32 {
        self.type_numbers[module.symbols[id]
            .wasm
            .prototype
            .as_ref()
            .expect("its type was numbered")]
    }

    pub(super) fn entry(&self, entry: Entry) -> Option<u32> {
        self.entry_numbers.get(&entry).copied()
    }

    /// The entry by which debug information names the function in a section.
    pub(super) fn body_entry(&self, section: usize) -> Option<u32> {
        let (_, id) = self.functions[self
            .functions
            .binary_search_by_key(&section, |function| function.0)
            .ok()?];
        self.entry(Entry::Body(id))
            .or_else(|| self.entry(Entry::Named(id)))
    }

    pub(super) fn debug_entry(&self, name: &str) -> Option<u32> {
        self.entry(Entry::DebugSection(
            self.debug_names.iter().position(|other| other == name)?,
        ))
    }

    fn address_of(&self, site: Site) -> u64 {
        self.segments[self.numbers[site.section] as usize].1 + site.offset
    }
}
