//! Debug information for code that someone else stores: in their own object, or in memory.
//!
//! Nothing is known of where one function lies from another, so each symbol is a section of its own.

use ir_core::source::GlobalValue;
use ir_core::target::{Container, Elf};
use ir_core::{EntityRef, Error, Module, SymbolId};

use crate::layout::{Definition, Layout};
use crate::section::{Anchor, Field, Relocation, Section, Site};
use crate::unwind::{self, Table};
use crate::{Function, debug_sections, elf};

pub struct PlainSection {
    pub name: String,
    pub is_loaded: bool,
    pub align: u64,
    pub bytes: Vec<u8>,
    pub relocations: Vec<PlainRelocation>,
}

pub struct PlainRelocation {
    pub offset: u64,
    pub size: u8,
    pub is_relative: bool,
    pub target: PlainTarget,
    pub addend: i64,
}

pub enum PlainTarget {
    Symbol(SymbolId),
    /// An index among the sections returned.
    Section(usize),
}

/// The unwind table and the DWARF.
pub fn write_sections(
    module: &Module,
    functions: &[Function],
    dwarf_version: Option<u16>,
) -> Result<Vec<PlainSection>, Error> {
    elf_numbers(module)?;
    describe(
        module,
        functions,
        &symbols_apart(module, functions),
        dwarf_version,
        Table::EhFrame,
    )
}

/// An ELF file with nothing left to relocate, whose code sections say where the functions are in memory.
pub fn write_image(
    module: &Module,
    functions: &[Function],
    dwarf_version: Option<u16>,
    address_of: &dyn Fn(SymbolId) -> Option<u64>,
) -> Result<Vec<u8>, Error> {
    let address_of = |symbol: SymbolId| {
        let address =
            address_of(symbol).filter(|&address| address <= module.target.address_type().mask());
        address.ok_or_else(|| {
            Error::new(format!(
                "`{}` has no address that the target can hold",
                module.symbols[symbol].name
            ))
        })
    };
    let mut image = Layout::default();
    for function in functions {
        let (symbol, bytes) = (
            function.code.header.symbol,
            function.code.code.bytes.clone(),
        );
        let (site, size) = (
            Site {
                section: image.sections.len(),
                offset: 0,
            },
            bytes.len() as u64,
        );
        image.symbols[symbol] = Definition::Placed { site, size };
        let (name, address) = (
            format!(".text.{}", module.symbols[symbol].name),
            address_of(symbol)?,
        );
        image.sections.push(Section {
            name,
            is_loaded: true,
            is_code: true,
            address,
            align: 1,
            size,
            bytes,
            ..Section::default()
        });
    }
    // `.eh_frame` would have to lie near the code, and this file may be anywhere.
    let described = describe(
        module,
        functions,
        &symbols_apart(module, functions),
        dwarf_version,
        Table::DebugFrame,
    )?;
    for PlainSection {
        name,
        align,
        mut bytes,
        relocations,
        ..
    } in described
    {
        for PlainRelocation {
            offset,
            size,
            target,
            addend,
            ..
        } in relocations
        {
            let base = if let PlainTarget::Symbol(symbol) = target {
                address_of(symbol)?
            } else {
                0
            };
            bytes[offset as usize..][..size.into()]
                .copy_from_slice(&base.wrapping_add_signed(addend).to_le_bytes()[..size.into()]);
        }
        image.sections.push(Section {
            name,
            align,
            size: bytes.len() as u64,
            bytes,
            ..Section::default()
        });
    }
    elf::write(module, elf_numbers(module)?, image)
}

fn elf_numbers(module: &Module) -> Result<&Elf, Error> {
    let Container::Elf(numbers) = &module.target.container else {
        return Err(Error::new(format!(
            "target `{}` has whole objects only",
            module.target.name
        )));
    };
    Ok(numbers)
}

/// The functions and the described data, each at the start of the section with its symbol's number.
fn symbols_apart(module: &Module, functions: &[Function]) -> Layout {
    let site = |symbol: SymbolId| Site {
        section: symbol.index(),
        offset: 0,
    };
    let code = functions.iter().map(|function| function.code.header.symbol);
    let data = module
        .source
        .globals
        .iter()
        .filter_map(|global| match global.value {
            GlobalValue::At(symbol, _) => Some(symbol),
            _ => None,
        });
    let mut layout = Layout {
        functions: code.clone().map(site).collect(),
        ..Layout::default()
    };
    layout
        .sections
        .resize(module.symbols.len(), Section::default());
    code.chain(data).for_each(|symbol| {
        layout.symbols[symbol] = Definition::Placed {
            site: site(symbol),
            size: 0,
        }
    });
    layout
}

fn describe(
    module: &Module,
    functions: &[Function],
    layout: &Layout,
    dwarf_version: Option<u16>,
    table: Table,
) -> Result<Vec<PlainSection>, Error> {
    let mut sections = Vec::from_iter(unwind::section(table, &module.target, functions, layout)?);
    sections.extend(debug_sections(module, functions, layout, dwarf_version)?);
    let names: Vec<_> = sections
        .iter()
        .map(|section| section.name.clone())
        .collect();
    let plain = |Relocation {
                     offset,
                     field,
                     anchor,
                     addend,
                 }| {
        let (target, addend) = match anchor {
            Anchor::Symbol(symbol) => (PlainTarget::Symbol(symbol), addend),
            Anchor::Site(site) => (
                PlainTarget::Symbol(SymbolId::new(site.section)),
                addend + site.offset as i64,
            ),
            Anchor::StackPointer => unreachable!("only Wasm has it in a global"),
            Anchor::Debug(id) => {
                let index = names.iter().position(|name| name == id.name());
                (
                    PlainTarget::Section(
                        index.expect("a debug section that is referred to has contents"),
                    ),
                    addend,
                )
            }
        };
        let size = if let Field::Absolute(size) = field {
            size
        } else {
            4
        };
        PlainRelocation {
            offset,
            size,
            is_relative: field == Field::Relative,
            target,
            addend,
        }
    };
    let convert = |Section {
                       name,
                       is_loaded,
                       align,
                       bytes,
                       relocations,
                       ..
                   }| PlainSection {
        name,
        is_loaded,
        align,
        bytes,
        relocations: relocations.into_iter().map(plain).collect(),
    };
    Ok(sections.into_iter().map(convert).collect())
}
