//! Gives every function, constant pool and piece of data its place in a section.
//!
//! Invariant: nothing here reads debug information, so it cannot move a byte of the program.

use std::borrow::Cow;

use ir_core::target::Container;
use ir_core::{
    Data, Error, Exceptions, Linkage, Module, RelocationKind, RelocationTarget, SecondaryMap,
    SymbolId, SymbolKind, finished,
};
use rustc_hash::FxHashMap;

use crate::section::{Anchor, Field, Relocation, Section, Site};
use crate::{Function, exceptions};

/// The most bytes that code and data may take in the file, which keeps distances within 32 bits.
const MAX_STORED_SIZE: u64 = 1 << 31;
/// Read-only zeros past this size go with the writable ones, which take no room in the file.
const MAX_STORED_ZEROS: u64 = 1 << 24;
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

/// What gets a section of its own, for the linker to drop if nothing uses it.
#[derive(Clone, Copy, Debug, Default)]
pub struct SeparateSections {
    pub functions: bool,
    pub data: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub apart: SeparateSections,
    pub sections: Vec<Section>,
    pub symbols: SecondaryMap<SymbolId, Definition>,
    /// Where each function's code begins.
    pub functions: Vec<Site>,
    /// For each function whose frame is a variable with a name, where that begins.
    pub frames: SecondaryMap<SymbolId, Option<Site>>,
    /// For each function that has a pad.
    pub exceptions: SecondaryMap<SymbolId, Option<ExceptionSites>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ExceptionSites {
    /// A word that holds the personality's address.
    pub personality: Site,
    pub table: Site,
}

impl Layout {
    pub(crate) fn new(
        module: &Module,
        functions: &[Function],
        apart: SeparateSections,
    ) -> Result<Self, Error> {
        let is_wasm = module.target.container == Container::Wasm;
        // Its linker drops unused sections unless told not to.
        let apart = if is_wasm {
            SeparateSections {
                functions: true,
                data: true,
            }
        } else {
            apart
        };
        let (layout, (indices, address_words)) = (
            Self {
                apart,
                ..Self::default()
            },
            Default::default(),
        );
        let mut builder = Builder {
            module,
            is_wasm,
            layout,
            indices,
            address_words,
            stored_size: 0,
        };
        for function in functions {
            let header = &function.code.header;
            let name = &module.symbols[header.symbol].name;
            builder
                .add_function(function)
                .map_err(|error| error.in_function(name, header.text_offset))?;
        }
        for data in &module.data {
            let symbol = &module.symbols[data.symbol];
            builder
                .add_data(data)
                .map_err(|error| error.in_function(&symbol.name, symbol.text_offset))?;
        }
        let mut layout = builder.layout;
        for (id, symbol) in &module.symbols {
            if let Some(original) = symbol.alias_of {
                layout.symbols[id] = layout.symbols[original];
            }
        }
        for relocation in layout
            .sections
            .iter()
            .flat_map(|section| &section.relocations)
        {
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
    name.strip_prefix(family)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether a section is all zeros, and need take no room in the file.
pub(crate) fn is_zero_filled(section: &Section) -> bool {
    (is_named(&section.name, ".bss") || is_named(&section.name, ".tbss"))
        && section.bytes.is_empty()
}

struct Builder<'a> {
    module: &'a Module,
    is_wasm: bool,
    layout: Layout,
    indices: FxHashMap<Destination<'a>, usize>,
    address_words: FxHashMap<SymbolId, Site>,
    /// Of all sections together.
    stored_size: u64,
}

/// Which section something goes to.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Destination<'a> {
    name: Cow<'a, str>,
    comdat: Option<&'a str>,
    is_retained: bool,
}

impl Destination<'_> {
    fn shared(name: String) -> Self {
        Self {
            name: name.into(),
            comdat: None,
            is_retained: false,
        }
    }
}

impl<'a> Builder<'a> {
    /// The section for a symbol's definition, or for what goes with it: the one asked for, or one of a family.
    fn destination(
        &self,
        owner: SymbolId,
        asked: Option<&'a str>,
        family: &'a str,
    ) -> Destination<'a> {
        let symbol = &self.module.symbols[owner];
        let SeparateSections { functions, data } = self.layout.apart;
        let is_apart = if symbol.kind == SymbolKind::Function {
            functions
        } else {
            data
        };
        let name = match asked {
            Some(name) => name.into(),
            None if is_apart || symbol.comdat.is_some() || symbol.is_retained => {
                format!("{family}.{}", symbol.name).into()
            }
            None => family.into(),
        };
        Destination {
            name,
            comdat: symbol.comdat.as_deref(),
            is_retained: symbol.is_retained,
        }
    }

    fn add_function(&mut self, function: &'a Function) -> Result<(), Error> {
        let function = &function.code;
        let (header, size) = (&function.header, function.code.bytes.len() as u64);
        let destination = self.destination(
            header.symbol,
            header.section.as_deref().filter(|_| !self.is_wasm),
            ".text",
        );
        let code = self.place(destination, &function.code.bytes, size, header.align)?;
        self.layout.sections[code.section].is_code = true;
        self.layout.functions.push(code);
        self.define(header.symbol, Definition::Placed { site: code, size })?;
        for (id, block) in function.blocks.iter() {
            if let Some(label) = block.label {
                self.define(
                    label,
                    Definition::Placed {
                        site: code.plus(function.start_of(id)),
                        size: 0,
                    },
                )?;
            }
        }
        let mut pool = None;
        if !function.pool.bytes.is_empty() {
            let ir_core::finished::Chunk { bytes, relocations } = &function.pool;
            let holds_addresses = relocations
                .iter()
                .any(|relocation| relocation.kind == RelocationKind::Address);
            let name = if holds_addresses {
                ".data.rel.ro"
            } else {
                ".rodata"
            };
            let destination = self.destination(header.symbol, None, name);
            let site =
                *pool.insert(self.place(destination, bytes, bytes.len() as u64, POOL_ALIGN)?);
            self.relocate(site, relocations, Some(code), pool)?;
        }
        if let Some(exceptions) = header
            .exceptions
            .as_ref()
            .filter(|_| !function.landings.is_empty())
        {
            self.add_exception_table(function, exceptions)?;
        }
        self.relocate(code, &function.code.relocations, Some(code), pool)
    }

    fn add_exception_table(
        &mut self,
        function: &finished::Function,
        exceptions: &Exceptions,
    ) -> Result<(), Error> {
        let exceptions::Table { bytes, types } = exceptions::table(function, exceptions);
        let destination = self.destination(function.header.symbol, None, ".gcc_except_table");
        let table = self.place(destination, &bytes, bytes.len() as u64, 1)?;
        for (offset, ty) in types {
            let anchor = Anchor::Site(self.address_word(ty)?);
            let relocation = Relocation {
                offset: table.offset + offset,
                field: Field::Relative,
                anchor,
                addend: 0,
            };
            self.layout.sections[table.section]
                .relocations
                .push(relocation);
        }
        let personality = self.address_word(exceptions.personality)?;
        self.layout.exceptions[function.header.symbol] =
            Some(ExceptionSites { personality, table });
        Ok(())
    }

    /// A word that holds a symbol's address, for tables that the dynamic linker may not write to. It has a
    /// section to itself, since lld tells personalities apart by their symbol and ignores the addend.
    fn address_word(&mut self, symbol: SymbolId) -> Result<Site, Error> {
        if let Some(&site) = self.address_words.get(&symbol) {
            return Ok(site);
        }
        let name = format!(".data.rel.ro.DW.ref.{}", self.module.symbols[symbol].name);
        let size = self.module.target.address_type().bytes();
        let site = self.place(Destination::shared(name), &[], size.into(), size)?;
        self.layout.sections[site.section].is_writable = true;
        let (kind, target) = (RelocationKind::Address, RelocationTarget::Symbol(symbol));
        self.relocate(
            site,
            &[ir_core::Relocation {
                offset: 0,
                kind,
                target,
                addend: 0,
            }],
            None,
            None,
        )?;
        self.address_words.insert(symbol, site);
        Ok(site)
    }

    fn add_data(&mut self, data: &'a Data) -> Result<(), Error> {
        let linkage = self.module.symbols[data.symbol].linkage;
        let bytes = &data.bytes[..data
            .bytes
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |last| last + 1)];
        let is_plain = data.relocations.is_empty() && data.section.is_none();
        if linkage == Linkage::Common && !self.is_wasm && is_plain && bytes.is_empty() {
            return self.define(
                data.symbol,
                Definition::Common {
                    size: data.size,
                    align: data.align.max(1),
                },
            );
        }
        let is_string = is_plain
            && data.is_mergeable
            && self.module.symbols[data.symbol].comdat.is_none()
            && !self.module.symbols[data.symbol].is_retained
            && !data.is_writable
            && matches!(linkage, Linkage::Private | Linkage::Internal)
            && data.size == bytes.len() as u64 + 1
            && !bytes.contains(&0);
        let is_thread_local = self.module.symbols[data.symbol].thread_local.is_some();
        let is_string = is_string && !is_thread_local;
        let family = match (data.is_writable, is_plain) {
            (_, true) if is_thread_local && bytes.is_empty() => ".tbss",
            _ if is_thread_local => ".tdata",
            (true, true) if bytes.is_empty() => ".bss",
            (false, true) if bytes.is_empty() && data.size > MAX_STORED_ZEROS => ".bss",
            (true, _) => ".data",
            (false, true) if is_string => ".rodata.str1.1",
            (false, true) => ".rodata",
            (false, false) => ".data.rel.ro",
        };
        let destination = if is_string && !self.is_wasm {
            Destination::shared(format!(".rodata.str1.{}", data.align.max(1)))
        } else {
            self.destination(data.symbol, data.section.as_deref(), family)
        };

        // An empty object still gets an address of its own, unless a section is meant to be read as one array.
        let room = if data.section.is_some() {
            data.size
        } else {
            data.size.max(1)
        };
        let site = self.place(destination, bytes, room, data.align)?;
        let section = &mut self.layout.sections[site.section];
        if site.offset != 0 && section.is_thread_local != is_thread_local {
            let name = &section.name;
            return Err(Error::new(format!(
                "section `{name}` cannot hold both thread-local data and other things"
            )));
        }
        section.is_thread_local = is_thread_local;
        section.is_strings = is_string && (section.is_strings || site.offset == 0);
        // The dynamic linker writes addresses in.
        section.is_writable |= data.is_writable || is_thread_local || !data.relocations.is_empty();
        self.define(
            data.symbol,
            Definition::Placed {
                site,
                size: data.size,
            },
        )?;
        self.relocate(site, &data.relocations, None, None)
    }

    /// Appends `size` bytes, which begin with `bytes`, to a section.
    fn place(
        &mut self,
        destination: Destination<'a>,
        bytes: &[u8],
        size: u64,
        align: u32,
    ) -> Result<Site, Error> {
        let index = self.section(destination);
        let section = &mut self.layout.sections[index];
        let align = u64::from(align.max(1));
        let offset = section.size.next_multiple_of(align);
        let is_stored = self.is_wasm || !(is_zero_filled(section) && bytes.is_empty());
        let counted = if self.is_wasm || !is_zero_filled(section) {
            section.size
        } else {
            0
        };
        section.size = offset.saturating_add(size.max(bytes.len() as u64));
        self.stored_size += if is_stored { section.size - counted } else { 0 };
        if self.stored_size > MAX_STORED_SIZE {
            return Err(Error::new(format!(
                "the object's code and data would be larger than {MAX_STORED_SIZE} bytes"
            )));
        }
        let limit = self.module.target.address_type().mask() >> 1;
        if section.size > limit {
            return Err(Error::new(format!(
                "section `{}` would be larger than {limit} bytes",
                section.name
            )));
        }
        section.align = section.align.max(align);
        if !bytes.is_empty() {
            section.bytes.resize(offset as usize, 0);
            section.bytes.extend_from_slice(bytes);
        }
        Ok(Site {
            section: index,
            offset,
        })
    }

    fn section(&mut self, destination: Destination<'a>) -> usize {
        if let Some(&index) = self.indices.get(&destination) {
            return index;
        }
        let (name, comdat) = (&*destination.name, destination.comdat.map(str::to_owned));
        let families = [
            ".data",
            ".bss",
            ".init_array",
            ".fini_array",
            ".preinit_array",
        ];
        let is_writable = families.iter().any(|family| is_named(name, family));
        let index = self.layout.sections.len();
        self.layout.sections.push(Section {
            name: name.into(),
            comdat,
            is_retained: destination.is_retained,
            is_loaded: true,
            is_writable,
            ..Section::default()
        });
        self.indices.insert(destination, index);
        index
    }

    fn define(&mut self, symbol: SymbolId, definition: Definition) -> Result<(), Error> {
        match std::mem::replace(&mut self.layout.symbols[symbol], definition) {
            Definition::Unused => Ok(()),
            _ => Err(Error::new(format!(
                "`{}` is defined twice",
                self.module.symbols[symbol].name
            ))),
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
        for &ir_core::Relocation {
            offset,
            kind,
            target,
            addend,
        } in relocations
        {
            let anchor = match target {
                RelocationTarget::Symbol(symbol) => Some(Anchor::Symbol(symbol)),
                RelocationTarget::Code => code.map(Anchor::Site),
                RelocationTarget::Pool => pool.map(Anchor::Site),
            };
            let anchor = anchor.ok_or_else(|| {
                Error::new("a relocation refers to code or a pool that is not there")
            })?;
            let address_size = self.module.target.address_type().bytes() as u8;
            let (field, size) = match kind {
                RelocationKind::Address => (Field::Absolute(address_size), address_size),
                RelocationKind::Absolute32 => (Field::Absolute(4), 4),
                RelocationKind::Relative32 => (Field::Relative, 4),
                _ => {
                    let number = self.module.target.container.relocation_number(kind);
                    (
                        Field::Native(number.expect("the target has this relocation")),
                        1,
                    )
                }
            };
            let offset = start.offset.saturating_add(offset);
            let end = offset.saturating_add(size.into());
            if end > section.size.min(MAX_STORED_SIZE) {
                return Err(Error::new("a relocation lies past the end"));
            }
            section
                .bytes
                .resize(section.bytes.len().max(end as usize), 0);
            section.relocations.push(Relocation {
                offset,
                field,
                anchor,
                addend,
            });
        }
        Ok(())
    }
}
