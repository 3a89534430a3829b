//! Variables in the global, constant and shared spaces.

use ir_core::RelocationKind;
use ir_core::graph::Lists;
use ir_core::ssa::Space;
use ir_core::{
    Data, Error, Module, Relocation, RelocationTarget, SecondaryMap, Symbol, SymbolId, SymbolKind,
};

use super::names::identifier;
use super::{imports_last, linkage};
use crate::layout::{Definition, Layout};

/// How far into a variable an address may lie, since all bytes before it are written out.
const MAX_WRITTEN: u64 = 1 << 26;

pub(super) fn definitions(module: &Module, layout: &Layout) -> Result<String, Error> {
    let mut text = String::new();
    for (id, symbol) in imports_last(module, layout) {
        if symbol.kind == SymbolKind::Data && layout.symbols[id] == Definition::Imported {
            // Shared memory whose size the launch gives must suit any type.
            let align = if symbol.space == Space::Shared { 16 } else { 1 };
            text += &format!(
                ".extern {} .align {align} .b8 {}[];\n",
                space(symbol)?,
                identifier(&symbol.name)
            );
        }
    }
    for data in in_order(module)? {
        let symbol = &module.symbols[data.symbol];
        let contents = initialiser(module, data)
            .map_err(|error| error.in_function(&symbol.name, symbol.text_offset))?;
        text += &format!(
            "{}{} .align {} ",
            linkage(module, layout, data.symbol),
            space(symbol)?,
            data.align
        );
        text += &format!(
            ".u8 {}[{}]{contents};\n",
            identifier(&symbol.name),
            data.size.max(1)
        );
    }
    Ok(text)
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

/// PTX wants a variable defined before another holds its address.
fn in_order(module: &Module) -> Result<Vec<&Data>, Error> {
    let mut indices = SecondaryMap::<SymbolId, Option<usize>>::new();
    module
        .data
        .iter()
        .enumerate()
        .for_each(|(index, data)| indices[data.symbol] = Some(index));
    let (mut pairs, mut waiting) = (Vec::new(), vec![0; module.data.len()]);
    for (holder, data) in module.data.iter().enumerate() {
        for held in data
            .relocations
            .iter()
            .filter_map(|relocation| indices[symbol_of(relocation)])
        {
            pairs.push((held, holder));
            waiting[holder] += 1;
        }
    }
    let holders = Lists::grouped(waiting.len(), pairs.into_iter());
    let (mut order, mut next): (Vec<_>, _) = (
        (0..waiting.len())
            .filter(|&index| waiting[index] == 0)
            .collect(),
        0,
    );
    while let Some(&held) = order.get(next) {
        next += 1;
        for &holder in &holders[held] {
            waiting[holder] -= 1;
            order.extend((waiting[holder] == 0).then_some(holder));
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

/// An address is written a byte at a time, each picked by a mask, so that it may lie at any offset.
fn initialiser(module: &Module, data: &Data) -> Result<String, Error> {
    let nonzero = data
        .bytes
        .iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |last| last + 1);
    let mut bytes: Vec<_> = data.bytes[..nonzero].iter().map(u8::to_string).collect();
    for relocation in &data.relocations {
        let symbol = &module.symbols[symbol_of(relocation)];
        if symbol.space == Space::Shared || relocation.offset > MAX_WRITTEN {
            return Err(Error::new(format!(
                "PTX cannot put the address of `{}` there",
                symbol.name
            )));
        }
        let is_generic = symbol.kind == SymbolKind::Data
            && (relocation.kind == RelocationKind::GenericAddress
                || symbol.space == Space::Generic);
        let name = if is_generic {
            format!("generic({})", identifier(&symbol.name))
        } else {
            identifier(&symbol.name)
        };
        let address = if relocation.addend == 0 {
            name
        } else {
            format!("{name}+{}", relocation.addend)
        };
        let start = relocation.offset as usize;
        bytes.resize(bytes.len().max(start + 8), "0".into());
        (0..8).for_each(|byte| {
            bytes[start + byte] = format!("{:#X}({address})", 0xffu64 << (8 * byte))
        });
    }
    match module.symbols[data.symbol].space {
        _ if bytes.is_empty() => Ok(String::new()),
        Space::Shared => Err(Error::new("shared memory cannot be initialised")),
        _ => Ok(format!(
            " = {{{}}}",
            bytes
                .chunks(32)
                .map(|line| line.join(", "))
                .collect::<Vec<_>>()
                .join(",\n\t")
        )),
    }
}
