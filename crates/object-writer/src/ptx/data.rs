//! Prints the variables of the global, constant and shared spaces.

use std::collections::BTreeMap;
use std::fmt::Write;

use ir_core::graph::Lists;
use ir_core::ssa::Space;
use ir_core::{
    Data, Error, Module, Relocation, RelocationKind, RelocationTarget, SecondaryMap, Symbol,
    SymbolId, SymbolKind,
};

use super::names::{identifier, linkage, with_addend};
use crate::layout::{Definition, Layout, without_trailing_zeros};

/// An address may lie at most this far into a variable, since all bytes before it are printed.
const MAX_ADDRESS_OFFSET: u64 = 1 << 26;
/// The variables of a module may print this many bytes in all. Each takes several characters.
const MAX_PRINTED_BYTES: u64 = 1 << 27;
/// Shared memory whose size is given at launch must be aligned for any type.
const DYNAMIC_SHARED_ALIGN: u32 = 16;
const ADDRESS_SIZE: usize = 8;
const BYTES_PER_LINE: usize = 32;

/// Declares the imported variables, and then defines the module's own.
pub(super) fn print(module: &Module, layout: &Layout, text: &mut String) -> Result<(), Error> {
    for (id, symbol) in layout.used_symbols(module) {
        if symbol.kind == SymbolKind::Data && layout.symbols[id] == Definition::Imported {
            *text += &declaration(symbol)?;
        }
    }
    check_printed_size(module)?;
    for data in in_dependency_order(module)? {
        *text += &definition(module, layout, data)?;
    }
    Ok(())
}

fn check_printed_size(module: &Module) -> Result<(), Error> {
    let mut total = 0;
    for data in &module.data {
        total += printed_size(data);
        if total > MAX_PRINTED_BYTES {
            let complaint = "takes the initialised data past the 128 MiB that PTX may have";
            return Err(module.symbols[data.symbol].error(complaint));
        }
    }
    Ok(())
}

/// How many bytes an initialiser lists, which is up to the last that may not be zero.
fn printed_size(data: &Data) -> u64 {
    let end_of = |relocation: &Relocation| relocation.offset + ADDRESS_SIZE as u64;
    let nonzero_size = without_trailing_zeros(&data.bytes).len() as u64;
    data.relocations
        .iter()
        .map(end_of)
        .fold(nonzero_size, u64::max)
}

fn declaration(symbol: &Symbol) -> Result<String, Error> {
    let space = space(symbol)?;
    let name = identifier(&symbol.name);
    let least_align = match symbol.space {
        Space::Shared => DYNAMIC_SHARED_ALIGN,
        _ => 1,
    };
    let align = symbol.declared_align.unwrap_or(1).max(least_align);
    Ok(format!(".extern {space} .align {align} .b8 {name}[];\n"))
}

fn definition(module: &Module, layout: &Layout, data: &Data) -> Result<String, Error> {
    let symbol = &module.symbols[data.symbol];
    let locate = |error: Error| error.in_function(&symbol.name, symbol.text_offset);
    let initialiser = initialiser(module, data).map_err(locate)?;
    let linkage = linkage(module, layout, data.symbol);
    let space = space(symbol)?;
    let align = data.align;
    let name = identifier(&symbol.name);
    let size = data.size.max(1);
    Ok(format!(
        "{linkage}{space} .align {align} .u8 {name}[{size}]{initialiser};\n"
    ))
}

fn space(symbol: &Symbol) -> Result<&'static str, Error> {
    match symbol.space {
        Space::Generic | Space::Global => Ok(".global"),
        Space::Constant => Ok(".const"),
        Space::Shared => Ok(".shared"),
        Space::Local => {
            Err(symbol.error("is in the local address space, which only frames can be"))
        }
    }
}

/// Sorts the variables topologically, since PTX wants each defined before another holds its
/// address.
fn in_dependency_order(module: &Module) -> Result<Vec<&Data>, Error> {
    let count = module.data.len();
    let mut index_of = SecondaryMap::<SymbolId, Option<usize>>::new();
    for (index, data) in module.data.iter().enumerate() {
        index_of[data.symbol] = Some(index);
    }
    let mut references = Vec::new();
    // For each variable, how many of the addresses in it are of variables not yet in the order.
    let mut waiting = vec![0; count];
    for (holder, data) in module.data.iter().enumerate() {
        for relocation in &data.relocations {
            if let Some(held) = index_of[symbol_of(relocation)] {
                references.push((held, holder));
                waiting[holder] += 1;
            }
        }
    }
    let holders = Lists::grouped(count, references.into_iter());

    let mut order: Vec<_> = (0..count).filter(|&index| waiting[index] == 0).collect();
    let mut next = 0;
    while let Some(&held) = order.get(next) {
        next += 1;
        for &holder in &holders[held] {
            waiting[holder] -= 1;
            if waiting[holder] == 0 {
                order.push(holder);
            }
        }
    }
    if let Some(index) = waiting.iter().position(|&count| count > 0) {
        let name = &module.symbols[module.data[index].symbol].name;
        return Err(Error::new(format!(
            "`{name}` leads to a cycle of addresses in data, which is not supported in PTX"
        )));
    }
    Ok(order.into_iter().map(|index| &module.data[index]).collect())
}

fn symbol_of(relocation: &Relocation) -> SymbolId {
    let RelocationTarget::Symbol(symbol) = relocation.target else {
        unreachable!("data refers only to symbols")
    };
    symbol
}

/// The text from `=` onwards, which is empty if the variable is all zeros.
fn initialiser(module: &Module, data: &Data) -> Result<String, Error> {
    let mut address_bytes = BTreeMap::new();
    for relocation in &data.relocations {
        let address = address(module, relocation)?;
        let start = relocation.offset as usize;
        // Each byte of the address is picked by a mask, so that it may lie at any offset.
        for byte in 0..ADDRESS_SIZE {
            let mask = 0xff_u64 << (8 * byte);
            address_bytes.insert(start + byte, format!("{mask:#X}({address})"));
        }
    }
    let size = printed_size(data) as usize;
    if size == 0 {
        return Ok(String::new());
    }
    if module.symbols[data.symbol].space == Space::Shared {
        return Err(Error::new("shared memory cannot be initialised"));
    }
    let mut text = String::new();
    for offset in 0..size {
        text += match offset {
            0 => " = {",
            _ if offset % BYTES_PER_LINE == 0 => ",\n\t",
            _ => ", ",
        };
        let written = match address_bytes.get(&offset) {
            Some(address_byte) => write!(text, "{address_byte}"),
            None => write!(text, "{}", data.bytes.get(offset).unwrap_or(&0)),
        };
        written.expect("a string takes any text");
    }
    Ok(text + "}")
}

/// The expression for the address that a relocation asks for.
fn address(module: &Module, relocation: &Relocation) -> Result<String, Error> {
    let symbol = &module.symbols[symbol_of(relocation)];
    if symbol.space == Space::Shared || relocation.offset > MAX_ADDRESS_OFFSET {
        let name = &symbol.name;
        return Err(Error::new(format!(
            "PTX cannot put the address of `{name}` there"
        )));
    }
    let wants_generic =
        relocation.kind == RelocationKind::GenericAddress || symbol.space == Space::Generic;
    let mut name = identifier(&symbol.name);
    if symbol.kind == SymbolKind::Data && wants_generic {
        name = format!("generic({name})");
    }
    Ok(with_addend(name, relocation.addend))
}
