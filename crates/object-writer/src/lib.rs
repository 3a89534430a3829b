//! Internal: use it through `dwarfsmith`. Puts finished code and data into an object file.
//!
//! A *container* is a format of object files: ELF, Mach-O, COFF, Wasm or PTX. An [`Object`] is
//! written in three steps, which are the same for each of them:
//!
//! 1. [`Object::new`] makes the [`Layout`]: a section and an offset for all code and data.
//! 2. The caller adds sections that describe that layout, such as unwind tables and debug
//!    information. Their contents are only bytes and relocations to this crate.
//! 3. [`Object::write`] hands everything to the container's folder, such as `elf`.
//!
//! Until the last step a section has a [`SectionKind`] and a relocation has a symbolic kind. Only
//! a container's folder knows that container's numbers. What the earlier steps must know about the
//! container is in one record, [`Capabilities`].
//!
//! So a new container is a folder with a `write` function and a `CAPABILITIES` record.
//!
//! A [`Program`] takes the same layout to memory instead of a file.

mod capabilities;
mod coff;
mod elf;
mod layout;
mod macho;
mod memory;
mod ptx;
mod section;
mod wasm;

use ir_core::target::Container;
use ir_core::{Error, Module, SymbolId, finished};

pub use crate::capabilities::{AddressClasses, Capabilities, DebugCapabilities, UnwindFormat};
pub use crate::elf::Compressor;
pub use crate::layout::{
    Definition, ExceptionSites, ExceptionTable, Function, Layout, PlacedFunction, SeparateSections,
    TableSite, TypeReference,
};
pub use crate::memory::{Access, Machine, Program, Segment};
pub use crate::ptx::{LineDirective, assembler_file_number};
pub use crate::section::{Anchor, DebugSection, Relocation, Section, SectionId, SectionKind, Site};
pub use crate::wasm::wasm_custom_sections;

impl Capabilities {
    /// The record that a container's own folder fills in.
    pub fn of(container: &Container) -> &'static Self {
        match container {
            Container::Elf(_) => &elf::CAPABILITIES,
            Container::MachO(_) => &macho::CAPABILITIES,
            Container::Coff(_) => &coff::CAPABILITIES,
            Container::Wasm => &wasm::CAPABILITIES,
            Container::Ptx(_) => &ptx::CAPABILITIES,
        }
    }
}

impl Section {
    /// The name of its segment in a container, which only Mach-O has, and its own name there.
    pub fn names_in(&self, container: &Container) -> Result<(Option<String>, String), Error> {
        Ok(match container {
            Container::MachO(_) => {
                let header = macho::Header::of(self)?;
                (Some(header.segment), header.name)
            }
            Container::Coff(_) => (None, coff::name_with(self, None)?),
            Container::Elf(_) | Container::Ptx(_) | Container::Wasm => (None, self.name.clone()),
        })
    }
}

/// An object file whose code and data are laid out, and to which sections can still be added.
pub struct Object<'a> {
    module: &'a Module,
    functions: Vec<&'a finished::Function>,
    layout: Layout,
    /// The directives of each function, if the container's assembler is to make a line table.
    line_directives: Option<Vec<Vec<LineDirective>>>,
    compressor: Option<Compressor>,
}

impl<'a> Object<'a> {
    /// Lays out the module's data and `functions`, which stand in for the module's own.
    pub fn new(
        module: &'a Module,
        functions: &[Function<'a>],
        separate: SeparateSections,
    ) -> Result<Self, Error> {
        let layout = match module.target.container {
            Container::Elf(_) | Container::MachO(_) | Container::Coff(_) | Container::Wasm => {
                Layout::packed(module, functions, separate)?
            }
            Container::Ptx(_) => ptx::lay_out(module, functions),
        };
        Ok(Self {
            module,
            functions: functions.iter().map(|function| function.code).collect(),
            layout,
            line_directives: None,
            compressor: None,
        })
    }

    /// An object for code that a JIT has already loaded, whose sections say where that code is.
    pub fn loaded(
        module: &'a Module,
        functions: Vec<&'a finished::Function>,
        address_of: impl Fn(SymbolId) -> Result<u64, Error>,
    ) -> Result<Self, Error> {
        Ok(Self {
            module,
            layout: Layout::loaded(module, &functions, address_of)?,
            functions,
            line_directives: None,
            compressor: None,
        })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Adds a section that describes the code. It changes no offset of the layout.
    pub fn add_section(&mut self, section: Section) {
        self.layout.add_section(section);
    }

    /// Gives the source lines of each function, in order, to the container's assembler. Only a
    /// container without [`DebugCapabilities::has_code_offsets`] has one.
    pub fn set_line_directives(&mut self, directives: Vec<Vec<LineDirective>>) {
        self.line_directives = Some(directives);
    }

    /// Has the debug sections compressed. The container must have
    /// [`DebugCapabilities::has_compression`].
    pub fn set_compressor(&mut self, compressor: Option<Compressor>) {
        self.compressor = compressor;
    }

    /// The bytes of a second file in the same container, which has only these sections. They must
    /// have no relocations.
    pub fn write_companion(&self, sections: Vec<Section>) -> Result<Vec<u8>, Error> {
        match &self.module.target.container {
            Container::Elf(numbers) => {
                elf::write_bare(self.module, numbers, sections, self.compressor)
            }
            Container::Wasm => Ok(wasm::write_bare(&sections)),
            Container::MachO(_) | Container::Coff(_) | Container::Ptx(_) => {
                Err(Error::new("only ELF and Wasm have `.dwo` files"))
            }
        }
    }

    /// The bytes of the file.
    pub fn write(self) -> Result<Vec<u8>, Error> {
        let module = self.module;
        match &module.target.container {
            Container::Elf(numbers) => elf::write(
                module,
                numbers,
                &self.functions,
                self.layout,
                self.compressor,
            ),
            Container::MachO(system) => macho::write(module, system, self.layout),
            Container::Coff(numbers) => coff::write(module, numbers, self.layout),
            Container::Wasm => wasm::write(module, &self.functions, self.layout),
            Container::Ptx(options) => {
                let lines = self.line_directives.as_deref();
                ptx::write(module, options, &self.functions, &self.layout, lines)
            }
        }
    }
}
