//! Gives every function, constant pool and piece of data its place in a section.
//!
//! Invariant: nothing here reads debug information, so it cannot move a byte of the program.

use std::borrow::Cow;

use ir_core::target::{Container, DataRelocations};
use ir_core::{Data, Error, Linkage, Module, RelocationTarget, SecondaryMap, SymbolId};
use rustc_hash::FxHashMap;

use crate::Function;
use crate::section::{Anchor, Field, Relocation, Section, Site};

/// The most bytes that a section may take in the file, which keeps distances within 32 bits.
const MAX_STORED_SIZE: u64 = 1 << 31;
const POOL_ALIGN: u32 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Definition {
    /// Neither defined here nor needed by code or data.
    #[default]
    Unused,
    Imported,
    Placed {
        site: Site,
        size: u64,
    },
    Common {
        size: u64,
        align: u32,
    },
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub sections: Vec<Section>,
    pub symbols: SecondaryMap<SymbolId, Definition>,
    /// Where each function's code begins.
    pub functions: Vec<Site>,
    /// For each function whose frame is a variable with a name, where that begins.
    pub frames: SecondaryMap<SymbolId, Option<Site>>,
}

impl Layout {
    pub(crate) fn new(module: &Module, functions: &[Function]) -> Result<Self, Error> {
        let (numbers, is_wasm) =
            (module.target.container.data_relocations(), module.target.container == Container::Wasm);
        let mut builder = Builder { module, numbers, is_wasm, layout: Self::default(), indices: FxHashMap::default() };
        for function in functions {
            let header = &function.code.header;
            let name = &module.symbols[header.symbol].name;
            builder.add_function(function).map_err(|error| error.in_function(name, header.text_offset))?;
        }
        for data in &module.data {
            let name = &module.symbols[data.symbol].name;
            builder.add_data(data).map_err(|error| Error::new(format!("in `{name}`: {error}")))?;
        }
        let mut layout = builder.layout;
        for (id, symbol) in &module.symbols {
            if let Some(original) = symbol.alias_of {
                layout.symbols[id] = layout.symbols[original];
            }
        }
        for relocation in layout.sections.iter().flat_map(|section| &section.relocations) {
            if let Anchor::Symbol(symbol) = relocation.anchor
                && layout.symbols[symbol] == Definition::Unused
            {
                layout.symbols[symbol] = Definition::Imported;
            }
        }
        Ok(layout)
    }
}

/// Whether `name` is `family`, or `family` followed by a dot and more.
pub(crate) fn is_named(name: &str, family: &str) -> bool {
    name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether a section is all zeros, and need take no room in the file.
pub(crate) fn is_zero_filled(section: &Section) -> bool {
    (is_named(&section.name, ".bss") || is_named(&section.name, ".tbss")) && section.bytes.is_empty()
}

struct Builder<'a> {
    module: &'a Module,
    numbers: DataRelocations,
    /// Its linker keeps or drops whole sections, so each function and each piece of data gets its own.
    is_wasm: bool,
    layout: Layout,
    indices: FxHashMap<String, usize>,
}

impl Builder<'_> {
    fn add_function(&mut self, function: &Function) -> Result<(), Error> {
        let function = &function.code;
        let (header, size) = (&function.header, function.code.bytes.len() as u64);
        let name = header
            .section
            .as_deref()
            .filter(|_| !self.is_wasm)
            .map_or_else(|| self.usual(".text", header.symbol), Cow::from);
        let code = self.place(&name, &function.code.bytes, size, header.align)?;
        self.layout.sections[code.section].is_code = true;
        self.layout.functions.push(code);
        self.define(header.symbol, Definition::Placed { site: code, size })?;
        for (id, block) in function.blocks.iter() {
            if let Some(label) = block.label {
                self.define(label, Definition::Placed { site: code.plus(function.start_of(id)), size: 0 })?;
            }
        }
        let mut pool = None;
        if !function.pool.bytes.is_empty() {
            let ir_core::finished::Chunk { bytes, relocations } = &function.pool;
            let holds_addresses = relocations.iter().any(|relocation| relocation.kind == self.numbers.address);
            let name = if holds_addresses { ".data.rel.ro" } else { ".rodata" };
            let site = *pool.insert(self.place(name, bytes, bytes.len() as u64, POOL_ALIGN)?);
            self.relocate(site, relocations, Some(code), pool)?;
        }
        self.relocate(code, &function.code.relocations, Some(code), pool)
    }

    fn add_data(&mut self, data: &Data) -> Result<(), Error> {
        let linkage = self.module.symbols[data.symbol].linkage;
        let bytes = &data.bytes[..data.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        let is_plain = data.relocations.is_empty() && data.section.is_none();
        if linkage == Linkage::Common && !self.is_wasm && is_plain && bytes.is_empty() {
            return self.define(data.symbol, Definition::Common { size: data.size, align: data.align.max(1) });
        }
        let is_string = is_plain
            && data.is_mergeable
            && !data.is_writable
            && matches!(linkage, Linkage::Private | Linkage::Internal)
            && data.size == bytes.len() as u64 + 1
            && !bytes.contains(&0);
        let is_thread_local = self.module.symbols[data.symbol].thread_local.is_some();
        let family = match data.is_writable {
            _ if is_thread_local && is_plain && bytes.is_empty() => ".tbss",
            _ if is_thread_local => ".tdata",
            false if is_string => &format!(".rodata.str1.{}", data.align.max(1)),
            false if is_plain => ".rodata",
            false => ".data.rel.ro",
            true if is_plain && bytes.is_empty() => ".bss",
            true => ".data",
        };
        let name = data.section.as_deref().map_or_else(|| self.usual(family, data.symbol), Cow::from);
        // An empty object still gets an address of its own, unless a section is meant to be read as one array.
        let room = if data.section.is_some() { data.size } else { data.size.max(1) };
        let site = self.place(&name, bytes, room, data.align)?;
        let section = &mut self.layout.sections[site.section];
        if site.offset != 0 && section.is_thread_local != is_thread_local {
            return Err(Error::new(format!("section `{name}` cannot hold both thread-local data and other things")));
        }
        section.is_thread_local = is_thread_local;
        section.is_strings = is_string && !is_thread_local && (section.is_strings || site.offset == 0);
        // The dynamic linker writes addresses in.
        section.is_writable |= data.is_writable || is_thread_local || !data.relocations.is_empty();
        self.define(data.symbol, Definition::Placed { site, size: data.size })?;
        self.relocate(site, &data.relocations, None, None)
    }

    /// The section for a symbol that names none.
    fn usual<'f>(&self, family: &'f str, symbol: SymbolId) -> Cow<'f, str> {
        if self.is_wasm { format!("{family}.{}", self.module.symbols[symbol].name).into() } else { family.into() }
    }

    /// Appends `size` bytes, which begin with `bytes`, to the named section.
    fn place(&mut self, name: &str, bytes: &[u8], size: u64, align: u32) -> Result<Site, Error> {
        let index = self.section(name);
        let section = &mut self.layout.sections[index];
        let align = u64::from(align.max(1));
        let offset = section.size.next_multiple_of(align);
        let is_stored = self.is_wasm || !(is_zero_filled(section) && bytes.is_empty());
        let limit = if is_stored { MAX_STORED_SIZE } else { self.module.target.address_type().mask() >> 1 };
        section.size = offset.saturating_add(size.max(bytes.len() as u64));
        if section.size > limit {
            return Err(Error::new(format!("section `{name}` would be larger than {limit} bytes")));
        }
        section.align = section.align.max(align);
        if !bytes.is_empty() {
            section.bytes.resize(offset as usize, 0);
            section.bytes.extend_from_slice(bytes);
        }
        Ok(Site { section: index, offset })
    }

    fn section(&mut self, name: &str) -> usize {
        if let Some(&index) = self.indices.get(name) {
            return index;
        }
        let families = [".data", ".bss", ".init_array", ".fini_array", ".preinit_array"];
        let is_writable = families.iter().any(|family| is_named(name, family));
        let index = self.layout.sections.len();
        self.layout.sections.push(Section { name: name.into(), is_loaded: true, is_writable, ..Section::default() });
        self.indices.insert(name.into(), index);
        index
    }

    fn define(&mut self, symbol: SymbolId, definition: Definition) -> Result<(), Error> {
        match std::mem::replace(&mut self.layout.symbols[symbol], definition) {
            Definition::Unused => Ok(()),
            _ => Err(Error::new(format!("`{}` is defined twice", self.module.symbols[symbol].name))),
        }
    }

    fn relocate(
        &mut self,
        start: Site,
        relocations: &[ir_core::Relocation],
        code: Option<Site>,
        pool: Option<Site>,
    ) -> Result<(), Error> {
        let section = &mut self.layout.sections[start.section];
        for &ir_core::Relocation { offset, kind, target, addend } in relocations {
            let anchor = match target {
                RelocationTarget::Symbol(symbol) => Some(Anchor::Symbol(symbol)),
                RelocationTarget::Code => code.map(Anchor::Site),
                RelocationTarget::Pool => pool.map(Anchor::Site),
            };
            let anchor = anchor.ok_or_else(|| Error::new("a relocation refers to code or a pool that is not there"))?;
            let address_size = self.module.target.address_type().bytes() as u8;
            let (field, size) = match kind {
                _ if kind == self.numbers.address => (Field::Absolute(address_size), address_size),
                _ if kind == self.numbers.absolute32 => (Field::Absolute(4), 4),
                _ if kind == self.numbers.relative32 => (Field::Relative, 4),
                _ => (Field::Native(kind), 1),
            };
            let offset = start.offset.saturating_add(offset);
            let end = offset.saturating_add(size.into());
            if end > section.size.min(MAX_STORED_SIZE) {
                return Err(Error::new("a relocation lies past the end"));
            }
            section.bytes.resize(section.bytes.len().max(end as usize), 0);
            section.relocations.push(Relocation { offset, field, anchor, addend });
        }
        Ok(())
    }
}
