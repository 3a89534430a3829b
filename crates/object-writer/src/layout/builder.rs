//! Appends bytes and relocations to the sections of a layout.
//!
//! Invariant: every relocated field lies within its section's `bytes`, and all distances within
//! the stored part of the object fit in 32 bits.

use std::borrow::Cow;

use ir_core::{Data, Error, Module, RelocationTarget, Symbol, SymbolId, SymbolKind};
use rustc_hash::FxHashMap;

use super::{Definition, Function, Layout, SeparateSections};
use crate::section::{Anchor, Relocation, Section, SectionId, SectionKind, Site};

/// The most bytes that code and data may take in the file.
const MAX_STORED_SIZE: u64 = 1 << 31;

impl Layout {
    /// Copies the bytes of all functions, and then those of all data, into sections.
    pub(crate) fn packed(
        module: &Module,
        functions: &[Function],
        separate: SeparateSections,
    ) -> Result<Self, Error> {
        check_padding(module, functions)?;
        let mut builder = Builder::new(module, separate);
        for function in functions {
            let header = &function.code.header;
            let name = &module.symbols[header.symbol].name;
            let locate = |error: Error| error.in_function(name, header.text_offset);
            builder.add_function(function).map_err(locate)?;
        }
        for data in &module.data {
            let symbol = &module.symbols[data.symbol];
            let locate = |error: Error| error.in_function(&symbol.name, symbol.text_offset);
            builder.add_data(data).map_err(locate)?;
        }
        builder.layout.define_aliases(module);
        builder.add_assembly(functions)?;
        let mut layout = builder.layout;
        layout.resolve_distances(module)?;
        layout.mark_imports();
        Ok(layout)
    }

    /// Gives each alias the definition of its original.
    fn define_aliases(&mut self, module: &Module) {
        for (id, symbol) in &module.symbols {
            if let Some(original) = symbol.alias_of {
                self.symbols[id] = self.symbols[original];
            }
        }
    }

    /// Marks the symbols that code or data refers to, and that nothing here defines.
    fn mark_imports(&mut self) {
        let relocations = self.sections.values().flat_map(|it| &it.relocations);
        let personalities = self
            .functions
            .iter()
            .filter_map(|it| Some(it.exceptions?.personality));
        for anchor in relocations.map(|it| it.anchor).chain(personalities) {
            if let Anchor::Symbol(symbol) = anchor
                && self.symbols[symbol] == Definition::Unused
            {
                self.symbols[symbol] = Definition::Imported;
            }
        }
    }
}

/// Fails before anything is copied if alignment alone could fill an object.
fn check_padding(module: &Module, functions: &[Function]) -> Result<(), Error> {
    let headers = functions.iter().map(|function| &function.code.header);
    let of_code = headers.map(|header| (header.symbol, header.align));
    let stored_data = module.data.iter().filter(|data| !data.bytes.is_empty());
    let mut padding = 0;
    for (symbol, align) in of_code.chain(stored_data.map(|data| (data.symbol, data.align))) {
        padding += u64::from(align);
        if padding > MAX_STORED_SIZE {
            let complaint = "has an alignment that takes the object past 2 GiB";
            return Err(module.symbols[symbol].error(complaint));
        }
    }
    Ok(())
}

/// A layout that is being filled. Each section is created when something first goes into it.
pub(super) struct Builder<'a> {
    pub module: &'a Module,
    pub layout: Layout,
    /// The words that hold a symbol's address for the exception tables.
    pub address_words: FxHashMap<SymbolId, Site>,
    /// The first function of each section of code, with which its Windows unwind table is kept.
    pub first_functions: FxHashMap<SectionId, SymbolId>,
    /// The definition of each data symbol, once any has been looked for.
    pub data_of: Option<FxHashMap<SymbolId, &'a Data>>,
    section_ids: FxHashMap<SectionKey<'a>, SectionId>,
    /// How many bytes all sections together take in the file.
    stored_size: u64,
}

/// The section that something is to go to, which may not exist yet.
pub(super) struct Destination<'a> {
    pub kind: SectionKind,
    key: SectionKey<'a>,
}

/// What tells two sections apart in an object file.
#[derive(PartialEq, Eq, Hash)]
struct SectionKey<'a> {
    name: Cow<'a, str>,
    comdat: Option<&'a str>,
    is_retained: bool,
    associated: Option<SymbolId>,
    /// The function whose body this is, if the container keeps code apart from data.
    body_of: Option<SymbolId>,
}

impl Destination<'_> {
    /// A section that belongs to no one symbol, and so is in no comdat.
    pub(super) fn shared(kind: SectionKind, name: String) -> Self {
        let key = SectionKey {
            name: name.into(),
            comdat: None,
            is_retained: false,
            associated: None,
            body_of: None,
        };
        Self { kind, key }
    }

    /// The section of that name which the linker keeps for as long as a symbol's definition.
    pub(super) fn kept_with(mut self, symbol: Option<SymbolId>) -> Self {
        self.key.associated = symbol;
        self
    }
}

/// Whether the linker has a rule of its own for keeping a symbol's definition. It keeps or drops
/// whole sections, so such a symbol needs its own.
pub(super) fn has_own_rule(symbol: &Symbol) -> bool {
    symbol.comdat.is_some() || symbol.is_retained || symbol.associated.is_some()
}

/// Where the parts of a function are, for the relocations that refer to them. Data has neither.
#[derive(Clone, Copy, Default)]
pub(super) struct FunctionParts {
    pub code: Option<Site>,
    pub pool: Option<Site>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(module: &'a Module, separate: SeparateSections) -> Self {
        let mut layout = Layout::empty(module);
        let must_separate = !layout.capabilities.has_shared_sections;
        layout.separate = SeparateSections {
            functions: separate.functions || must_separate,
            data: separate.data || must_separate,
        };
        Self {
            module,
            layout,
            address_words: FxHashMap::default(),
            first_functions: FxHashMap::default(),
            data_of: None,
            section_ids: FxHashMap::default(),
            stored_size: 0,
        }
    }

    /// The section for the definition of `owner`, or for something that goes with it. That is the
    /// one with the `requested` name, or else one of the given kind.
    pub(super) fn destination(
        &self,
        owner: SymbolId,
        requested: Option<&'a str>,
        kind: SectionKind,
    ) -> Destination<'a> {
        let symbol = &self.module.symbols[owner];
        let is_separate = match symbol.kind {
            SymbolKind::Function => self.layout.separate.functions,
            SymbolKind::Data | SymbolKind::Label | SymbolKind::WasmGlobal => {
                self.layout.separate.data
            }
        };
        let has_own_section = is_separate || has_own_rule(symbol);
        let is_body =
            kind == SectionKind::Text && !self.layout.capabilities.has_named_code_sections;
        let name = match requested {
            Some(name) => name.into(),
            None if has_own_section => format!("{}.{}", kind.standard_name(), symbol.name).into(),
            None => kind.standard_name().into(),
        };
        let kind = match requested.map_or(kind, SectionKind::from_name) {
            SectionKind::Metadata if !self.layout.capabilities.has_unloaded_data => {
                SectionKind::Other
            }
            kind => kind,
        };
        Destination {
            kind,
            key: SectionKey {
                name,
                comdat: symbol.comdat.as_deref(),
                is_retained: symbol.is_retained,
                associated: symbol.associated,
                body_of: is_body.then_some(owner),
            },
        }
    }

    /// Appends `size` bytes to a section. They begin with `bytes`, and the rest are zero.
    pub(super) fn append(
        &mut self,
        destination: Destination<'a>,
        bytes: &[u8],
        size: u64,
        align: u32,
    ) -> Result<Site, Error> {
        let id = self.find_or_add_section(destination);
        let section = &mut self.layout.sections[id];
        let align = u64::from(align.max(1));
        let offset = section.size.next_multiple_of(align);
        let end = offset.saturating_add(size.max(bytes.len() as u64));

        // A zero-filled section takes no room until it gets other bytes. Then all of it does.
        let may_omit_zeros = self.layout.capabilities.has_zero_filled_sections;
        if !(may_omit_zeros && section.is_zero_filled()) {
            self.stored_size += end - section.size;
        } else if !bytes.is_empty() {
            self.stored_size += end;
        }
        if self.stored_size > MAX_STORED_SIZE {
            return Err(Error::new(format!(
                "the object's code and data would be larger than {MAX_STORED_SIZE} bytes"
            )));
        }
        let limit = self.module.target.address_type().mask() >> 1;
        if end > limit {
            let name = &section.name;
            return Err(Error::new(format!(
                "section `{name}` would be larger than {limit} bytes"
            )));
        }

        if self.layout.capabilities.has_subsections {
            section.subsections.push(offset);
        }
        section.size = end;
        section.align = section.align.max(align);
        if !bytes.is_empty() {
            section.bytes.resize(offset as usize, 0);
            section.bytes.extend_from_slice(bytes);
        }
        Ok(Site::start_of(id).plus(offset))
    }

    fn find_or_add_section(&mut self, destination: Destination<'a>) -> SectionId {
        let Destination { kind, key } = destination;
        if let Some(&id) = self.section_ids.get(&key) {
            return id;
        }
        let id = self.layout.sections.push(Section {
            comdat: key.comdat.map(str::to_owned),
            is_retained: key.is_retained,
            associated: key.associated,
            ..Section::named(kind, key.name.to_string(), Vec::new())
        });
        self.section_ids.insert(key, id);
        id
    }

    pub(super) fn define(&mut self, symbol: SymbolId, definition: Definition) -> Result<(), Error> {
        if self.layout.symbols[symbol] != Definition::Unused {
            let name = &self.module.symbols[symbol].name;
            return Err(Error::new(format!("`{name}` is defined twice")));
        }
        self.layout.symbols[symbol] = definition;
        Ok(())
    }

    /// Adds the relocations of the bytes that were appended at `start`.
    pub(super) fn add_relocations(
        &mut self,
        start: Site,
        relocations: &[ir_core::Relocation],
        parts: FunctionParts,
    ) -> Result<(), Error> {
        for relocation in relocations {
            let anchor = match relocation.target {
                RelocationTarget::Symbol(symbol) => Some(Anchor::Symbol(symbol)),
                RelocationTarget::Code => parts.code.map(Anchor::Site),
                RelocationTarget::Pool => parts.pool.map(Anchor::Site),
            };
            let Some(anchor) = anchor else {
                return Err(Error::new(
                    "a relocation refers to code or a pool that is not there",
                ));
            };
            let placed = Relocation {
                offset: start.offset.saturating_add(relocation.offset),
                kind: relocation.kind,
                anchor,
                addend: relocation.addend,
            };
            self.add_relocation(start.section, placed)?;
        }
        Ok(())
    }

    /// Adds one relocation, and makes the section store the bytes of its field.
    pub(super) fn add_relocation(
        &mut self,
        section: SectionId,
        relocation: Relocation,
    ) -> Result<(), Error> {
        let section = &mut self.layout.sections[section];
        // Of a field that is not plain, we know only that it has a first byte.
        let size = relocation.plain_size(&self.module.target).unwrap_or(1);
        let end = relocation.offset.saturating_add(size.into());
        if end > section.size.min(MAX_STORED_SIZE) {
            return Err(Error::new("a relocation lies past the end"));
        }
        if section.bytes.len() < end as usize {
            section.bytes.resize(end as usize, 0);
        }
        section.relocations.push(relocation);
        Ok(())
    }
}
