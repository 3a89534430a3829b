//! Links a module straight into memory, for a JIT. It stands in for both a linker and a loader.
//!
//! [`Program::new`] lays out the sections in three *segments*, one for each kind of [`Access`]. The
//! caller then finds memory for them, and [`Program::link`] fills it. `indirection` adds what leads
//! to symbols that lie far away, and `fields` encodes the relocated fields.
//!
//! Nothing here depends on the machine that it runs on.

mod fields;
mod indirection;

use std::ops::Range;

use ir_core::{Error, Linkage, Module, SymbolId};
use rustc_hash::FxHashMap;

use self::fields::Failure;
pub use self::fields::Machine;
use crate::layout::{Definition, Function, Layout, SeparateSections};
use crate::section::{Anchor, Relocation, Section, SectionKind, Site};

/// This many bytes stay free after each function. perf pretends that a function's unwind table
/// follows its code, and cannot unwind through one that has other code there.
const ROOM_AFTER_CODE: u64 = 256;

/// Code reaches all of its own program with distances of 32 bits.
const MAX_SIZE: u64 = 1 << 31;

/// What the running program may do with a segment, besides reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Execute,
    ReadOnly,
    Write,
}

/// Whole pages that hold all sections with one kind of access.
pub struct Segment {
    pub access: Access,
    /// The offsets from the start of the program.
    pub range: Range<u64>,
}

/// A module's code and data, laid out for one stretch of memory.
pub struct Program<'a> {
    module: &'a Module,
    machine: Machine,
    /// The `address` of each section counts from `base`.
    layout: Layout,
    segments: Vec<Segment>,
    size: u64,
    align: u64,
    base: u64,
    imports: FxHashMap<SymbolId, u64>,
    /// For each imported function that is called, a jump that reaches it at any distance.
    stubs: FxHashMap<SymbolId, Site>,
}

impl<'a> Program<'a> {
    /// Lays out the module's data and `functions`, and asks `resolve` for each symbol that they
    /// use but do not define.
    pub fn new(
        module: &'a Module,
        functions: &[Function],
        machine: Machine,
        page_size: u64,
        resolve: &mut dyn FnMut(&str) -> Option<u64>,
    ) -> Result<Self, Error> {
        let separate = SeparateSections {
            functions: true,
            data: false,
        };
        let mut layout = Layout::packed(module, functions, separate)?;
        check_support(module, &layout)?;
        allocate_common_symbols(&mut layout);
        let mut program = Self {
            module,
            machine,
            imports: resolve_imports(module, &layout, resolve)?,
            stubs: indirection::add(machine, &mut layout),
            layout,
            segments: Vec::new(),
            size: 0,
            align: page_size,
            base: 0,
        };
        for access in [Access::Execute, Access::ReadOnly, Access::Write] {
            program.add_segment(access, page_size)?;
        }
        Ok(program)
    }

    fn add_segment(&mut self, access: Access, page_size: u64) -> Result<(), Error> {
        let start = self.size;
        let sections = self.layout.sections.values_mut();
        for section in sections.filter(|section| access_of(section) == Some(access)) {
            section.address = self.size.next_multiple_of(section.align);
            self.align = self.align.max(section.align);
            self.size = section.address + section.size;
            if section.is_code {
                self.size += ROOM_AFTER_CODE;
            }
            if self.size > MAX_SIZE {
                return Err(Error::new("the code and data would take more than 2 GiB"));
            }
        }
        self.size = self.size.next_multiple_of(page_size);
        let range = start..self.size;
        if !range.is_empty() {
            self.segments.push(Segment { access, range });
        }
        Ok(())
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The alignment that the program's start needs, which is at least that of a page.
    pub fn align(&self) -> u64 {
        self.align
    }

    /// Writes the program into `memory`, which holds zeros, for it to run at the address `base`.
    pub fn link(&mut self, memory: &mut [u8], base: u64) -> Result<(), Error> {
        self.base = base;
        let sections = self.layout.sections.values();
        for section in sections.filter(|section| section.kind.is_loaded()) {
            let bytes = &mut memory[section.address as usize..][..section.size as usize];
            bytes[..section.bytes.len()].copy_from_slice(&section.bytes);
            for relocation in &section.relocations {
                let field = &mut bytes[relocation.offset as usize..];
                let place = base + section.address + relocation.offset;
                let result = self.relocate(relocation, field, place);
                result.map_err(|failure| self.report(failure, relocation, section))?;
            }
        }
        Ok(())
    }

    /// A call goes straight to its callee where that is in reach, since only then can a debugger
    /// step into it.
    fn relocate(
        &self,
        relocation: &Relocation,
        field: &mut [u8],
        place: u64,
    ) -> Result<(), Failure> {
        let mut aim_at = |anchor| {
            let address = self.address(anchor).ok_or(Failure::NoAddress)?;
            let value = address.wrapping_add_signed(relocation.addend);
            fields::write(self.machine, relocation.kind, field, place, value)
        };
        let direct = aim_at(relocation.anchor);
        if direct == Err(Failure::OutOfReach)
            && let Some(callee) = indirection::callee(relocation)
            && let Some(&stub) = self.stubs.get(&callee)
        {
            return aim_at(Anchor::Site(stub));
        }
        direct
    }

    fn report(&self, failure: Failure, relocation: &Relocation, section: &Section) -> Error {
        let target = match relocation.anchor {
            Anchor::Symbol(symbol) => format!("`{}`", self.module.symbols[symbol].name),
            _ => "its target".into(),
        };
        let complaint = match failure {
            Failure::NoAddress => format!("refers to {target}, which is not loaded"),
            Failure::OutOfReach => format!("cannot reach {target}: use a GOT entry"),
            Failure::PastEnd => "lies past the end".into(),
            Failure::Unsupported => "is not supported in memory".into(),
        };
        let container = &self.module.target.container;
        let number = container.relocation_number(relocation.kind);
        let number = number.expect("the target has this relocation");
        let offset = relocation.offset;
        let name = &section.name;
        Error::new(format!(
            "the relocation of type {number} at offset {offset} of `{name}` {complaint}"
        ))
    }

    /// Where something lies in the linked program, or outside it if it is imported.
    pub fn address(&self, anchor: Anchor) -> Option<u64> {
        match anchor {
            Anchor::Site(site) => {
                let section = &self.layout.sections[site.section];
                let address = self.base + section.address + site.offset;
                section.kind.is_loaded().then_some(address)
            }
            Anchor::Symbol(symbol) => {
                let import = self.imports.get(&symbol).copied();
                import.or_else(|| self.definition(symbol))
            }
            Anchor::Debug(_) | Anchor::StackPointer | Anchor::NamedFrame(_) => None,
        }
    }

    /// The address of a symbol that the linked program defines.
    pub fn definition(&self, symbol: SymbolId) -> Option<u64> {
        let Definition::Placed { site, .. } = self.layout.symbols[symbol] else {
            return None;
        };
        self.address(Anchor::Site(site))
    }
}

/// The segment that a section goes to, if it is loaded.
fn access_of(section: &Section) -> Option<Access> {
    if !section.kind.is_loaded() {
        None
    } else if section.is_code {
        Some(Access::Execute)
    } else if section.is_writable && section.kind != SectionKind::RelocatedReadOnlyData {
        Some(Access::Write)
    } else {
        Some(Access::ReadOnly)
    }
}

/// Refuses what only the system's loader can provide.
fn check_support(module: &Module, layout: &Layout) -> Result<(), Error> {
    for (_, symbol) in layout.used_symbols(module) {
        if symbol.thread_local.is_some() {
            return Err(symbol.error("is thread-local, which is not supported in memory"));
        }
        if symbol.is_indirect {
            return Err(symbol.error("is an ifunc, which is not supported in memory"));
        }
    }
    for section in layout.sections.values() {
        let contents = match section.kind {
            SectionKind::InitArray { .. } | SectionKind::PreinitArray => "constructors",
            SectionKind::FiniArray => "destructors",
            _ if section.is_thread_local => "thread-locals",
            _ if section.is_code && section.is_writable => "code and writable data together",
            _ => continue,
        };
        let name = &section.name;
        return Err(Error::new(format!(
            "section `{name}` holds {contents}, which are not supported in memory"
        )));
    }
    Ok(())
}

/// Gives each common symbol a section of zeros.
fn allocate_common_symbols(layout: &mut Layout) {
    for definition in layout.symbols.values_mut() {
        if let Definition::Common { size, align } = *definition {
            let site = Site::start_of(layout.sections.push(Section {
                size: size.max(1),
                align: align.into(),
                ..Section::new(SectionKind::Bss, Vec::new())
            }));
            *definition = Definition::Placed { site, size };
        }
    }
}

/// A weak symbol that nothing defines has the address zero.
fn resolve_imports(
    module: &Module,
    layout: &Layout,
    resolve: &mut dyn FnMut(&str) -> Option<u64>,
) -> Result<FxHashMap<SymbolId, u64>, Error> {
    let mut imports = FxHashMap::default();
    for (id, symbol) in layout.used_symbols(module) {
        if layout.symbols[id] != Definition::Imported {
            continue;
        }
        let address = match resolve(&symbol.name) {
            Some(address) => address,
            None if symbol.linkage == Linkage::Weak => 0,
            None => return Err(symbol.error("is not defined, and was given no address")),
        };
        imports.insert(id, address);
    }
    Ok(imports)
}
