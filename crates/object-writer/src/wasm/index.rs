//! Numbers what a Wasm object has: its types, functions, globals, segments and symbols.
//!
//! Function indices and data addresses are *provisional*: they are what they would be if the
//! object were linked alone.

use ir_core::target::wasm32::STACK_POINTER;
use ir_core::{
    Error, Linkage, Module, Prototype, RelocationKind, SecondaryMap, Symbol, SymbolId, SymbolKind,
};
use rustc_hash::FxHashMap;
use wasm_encoder::Encode;

use crate::layout::{Definition, Layout};
use crate::section::{Anchor, DebugSection, SectionId, SectionKind, Site};

/// An entry of the symbol table in the `linking` section.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum WasmSymbol {
    StackPointer,
    Named(SymbolId),
    /// A local name for a weak function's body. Debug information uses it, because the function's
    /// own name may end up meaning another object's body.
    Body(SymbolId),
    DebugSection(SectionId),
}

/// A function that the object defines.
pub(super) struct Body {
    pub section: SectionId,
    pub symbol: SymbolId,
    /// Where its bytes begin in the Code section.
    pub code_offset: u64,
}

/// A data segment, with its provisional address.
pub(super) struct Segment {
    pub section: SectionId,
    pub address: u64,
}

/// A list of constructors. It gets no segment, because the `linking` section takes it over.
pub(super) struct ConstructorList {
    pub section: SectionId,
    pub priority: Option<u32>,
}

/// A section that is not loaded, and so becomes a custom section.
pub(super) struct Custom {
    pub section: SectionId,
    kind: SectionKind,
}

/// The lists of an object's items. An item's position in its list is its number, except that
/// imported functions are counted before the defined ones.
#[derive(Default)]
pub(super) struct Index<'a> {
    pub types: Vec<&'a Prototype>,
    type_numbers: FxHashMap<&'a Prototype, u32>,
    pub imported_functions: Vec<SymbolId>,
    /// These are in the order of their sections.
    pub functions: Vec<Body>,
    /// These are counted after the stack pointer, and before the defined ones.
    pub imported_globals: Vec<SymbolId>,
    pub defined_globals: Vec<SymbolId>,
    pub segments: Vec<Segment>,
    /// The end of the last segment.
    pub data_size: u64,
    pub constructor_lists: Vec<ConstructorList>,
    pub debug_sections: Vec<Custom>,
    /// For each section, its index among the functions, the segments or the debug sections.
    pub item_numbers: SecondaryMap<SectionId, u32>,
    /// For each symbol, the index of its function or global, or the address of its data.
    pub values: SecondaryMap<SymbolId, u64>,
    pub symbols: Vec<WasmSymbol>,
    symbol_numbers: FxHashMap<WasmSymbol, u32>,
    /// Whether the object takes a function's address or makes an indirect call.
    pub uses_table: bool,
}

impl<'a> Index<'a> {
    pub(super) fn new(module: &'a Module, layout: &Layout) -> Result<Self, Error> {
        let mut index = Self::default();
        index.add_symbol(WasmSymbol::StackPointer);
        index.number_globals(module)?;
        index.number_imports(module, layout)?;
        index.number_sections(module, layout)?;
        index.number_definitions(module, layout)?;
        for number in 0..index.debug_sections.len() {
            let section = index.debug_sections[number].section;
            index.add_symbol(WasmSymbol::DebugSection(section));
        }
        Ok(index)
    }

    /// Numbers all globals, used or not, so that debug information can name any of them.
    fn number_globals(&mut self, module: &Module) -> Result<(), Error> {
        for (id, symbol) in &module.symbols {
            if symbol.kind != SymbolKind::WasmGlobal {
                continue;
            }
            match (symbol.name == STACK_POINTER, symbol.wasm.global.initial) {
                (true, Some(_)) => return Err(symbol.error("is for the linker to define")),
                (true, None) => {}
                (false, Some(_)) => self.defined_globals.push(id),
                (false, None) => self.imported_globals.push(id),
            }
        }
        let globals = [&self.imported_globals[..], &self.defined_globals].concat();
        for (number, id) in (1..).zip(globals) {
            self.values[id] = number;
            self.add_symbol(WasmSymbol::Named(id));
        }
        Ok(())
    }

    /// Numbers imports in the order of their first uses, which does not depend on how the module
    /// was read.
    fn number_imports(&mut self, module: &'a Module, layout: &Layout) -> Result<(), Error> {
        let sections = layout.sections.values();
        let loaded = sections.filter(|section| section.kind.is_loaded());
        for relocation in loaded.flat_map(|section| &section.relocations) {
            let Anchor::Symbol(id) = relocation.anchor else {
                continue;
            };
            let symbol = &module.symbols[id];
            let is_direct_call = relocation.kind == RelocationKind::FunctionIndex;
            self.uses_table |= symbol.kind == SymbolKind::Function && !is_direct_call;
            match relocation.kind {
                // The symbol only stands for its prototype.
                RelocationKind::TypeIndex => self.add_type(symbol)?,
                // Every global has its number already.
                RelocationKind::GlobalIndex => {}
                _ if layout.symbols[id] == Definition::Imported => self.add_import(id, symbol)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn add_import(&mut self, id: SymbolId, symbol: &'a Symbol) -> Result<(), Error> {
        if self.symbol_number(WasmSymbol::Named(id)).is_some() {
            return Ok(());
        }
        self.add_symbol(WasmSymbol::Named(id));
        if symbol.kind == SymbolKind::Function {
            self.add_type(symbol)?;
            self.values[id] = self.imported_functions.len() as u64;
            self.imported_functions.push(id);
        }
        Ok(())
    }

    /// Sorts the layout's sections into functions, constructors, segments and debug sections.
    fn number_sections(&mut self, module: &'a Module, layout: &Layout) -> Result<(), Error> {
        let owners = function_of_each_section(module, layout);
        let mut code_size = encoded_size(&layout.functions.len()) as u64;
        for (id, section) in &layout.sections {
            if let Some(symbol) = owners[id] {
                self.add_type(&module.symbols[symbol])?;
                let code_offset = code_size + encoded_size(&section.size) as u64;
                code_size = code_offset + section.size;
                let number = self.imported_functions.len() + self.functions.len();
                self.item_numbers[id] = number as u32;
                self.functions.push(Body {
                    section: id,
                    symbol,
                    code_offset,
                });
                continue;
            }
            match section.kind {
                SectionKind::InitArray { priority } => {
                    let section = id;
                    let list = ConstructorList { section, priority };
                    self.constructor_lists.push(list);
                }
                SectionKind::Custom => {
                    let name = &section.name;
                    return Err(Error::new(format!(
                        "`{name}`: data in a custom section is not supported"
                    )));
                }
                kind if kind.is_loaded() => self.add_segment(id, section.size, section.align),
                kind => {
                    self.item_numbers[id] = self.debug_sections.len() as u32;
                    self.debug_sections.push(Custom { section: id, kind });
                }
            }
        }
        if self.data_size + code_size > i32::MAX as u64 {
            return Err(Error::new("a Wasm object cannot hold 2 GiB or more"));
        }
        Ok(())
    }

    fn add_segment(&mut self, section: SectionId, size: u64, align: u64) {
        let address = self.data_size.next_multiple_of(align);
        self.data_size = address + size;
        self.item_numbers[section] = self.segments.len() as u32;
        self.segments.push(Segment { section, address });
    }

    /// Gives each defined symbol its value and its entry in the symbol table.
    fn number_definitions(&mut self, module: &Module, layout: &Layout) -> Result<(), Error> {
        for (id, symbol) in &module.symbols {
            let Definition::Placed { site, .. } = layout.symbols[id] else {
                continue;
            };
            self.values[id] = match symbol.kind {
                SymbolKind::Function => self.item_numbers[site.section].into(),
                SymbolKind::Data if layout.is_in_memory(site) => self.address_of(site),
                SymbolKind::Data | SymbolKind::WasmGlobal => continue,
                SymbolKind::Label => {
                    return Err(symbol.error("is a label, which has no address in Wasm"));
                }
            };
            self.add_symbol(WasmSymbol::Named(id));
            if owns_body(symbol) && symbol.linkage == Linkage::Weak {
                self.add_symbol(WasmSymbol::Body(id));
            }
        }
        Ok(())
    }

    /// Numbers a function's prototype, unless an equal one has a number already.
    fn add_type(&mut self, function: &'a Symbol) -> Result<(), Error> {
        let Some(prototype) = &function.wasm.prototype else {
            return Err(function.error("has no signature"));
        };
        let next = self.types.len() as u32;
        let number = *self.type_numbers.entry(prototype).or_insert(next);
        if number == next {
            self.types.push(prototype);
        }
        Ok(())
    }

    fn add_symbol(&mut self, symbol: WasmSymbol) {
        let number = self.symbols.len() as u32;
        self.symbol_numbers.insert(symbol, number);
        self.symbols.push(symbol);
    }

    fn address_of(&self, site: Site) -> u64 {
        let segment = &self.segments[self.item_numbers[site.section] as usize];
        segment.address + site.offset
    }

    pub(super) fn type_of(&self, function: &Symbol) -> u32 {
        let prototype = function.wasm.prototype.as_ref();
        self.type_numbers[prototype.expect("its type was numbered")]
    }

    pub(super) fn symbol_number(&self, symbol: WasmSymbol) -> Option<u32> {
        self.symbol_numbers.get(&symbol).copied()
    }

    /// The function that a section holds, if it holds one.
    pub(super) fn body_in(&self, section: SectionId) -> Option<&Body> {
        let functions = &self.functions;
        let found = functions.binary_search_by_key(&section, |body| body.section);
        Some(&functions[found.ok()?])
    }

    /// The number of the symbol by which debug information names a function.
    pub(super) fn body_symbol(&self, body: &Body) -> Option<u32> {
        let local = self.symbol_number(WasmSymbol::Body(body.symbol));
        local.or_else(|| self.symbol_number(WasmSymbol::Named(body.symbol)))
    }

    /// The number of the symbol for the start of a debug section.
    pub(super) fn debug_symbol(&self, section: DebugSection) -> Option<u32> {
        let mut sections = self.debug_sections.iter();
        let custom = sections.find(|custom| custom.kind == SectionKind::Debug(section))?;
        self.symbol_number(WasmSymbol::DebugSection(custom.section))
    }
}

/// Whether a defined symbol is a function, and not just another name for one.
fn owns_body(symbol: &Symbol) -> bool {
    symbol.kind == SymbolKind::Function && symbol.alias_of.is_none()
}

/// For each section of code, the function whose body it is.
fn function_of_each_section(
    module: &Module,
    layout: &Layout,
) -> SecondaryMap<SectionId, Option<SymbolId>> {
    let mut owners = SecondaryMap::new();
    for (id, symbol) in &module.symbols {
        if let Definition::Placed { site, .. } = layout.symbols[id]
            && owns_body(symbol)
        {
            owners[site.section] = Some(id);
        }
    }
    owners
}

/// How many bytes an item takes in Wasm's binary format.
pub(super) fn encoded_size(item: &impl Encode) -> usize {
    let mut bytes = Vec::new();
    item.encode(&mut bytes);
    bytes.len()
}
