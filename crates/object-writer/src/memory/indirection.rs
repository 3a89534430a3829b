//! Adds the *global offset table* (GOT), whose entries hold addresses, and the *stubs*, which jump
//! through such entries. With them, code reaches a symbol at any distance.

use ir_core::{RelocationKind, SymbolId};
use rustc_hash::FxHashMap;

use super::Machine;
use crate::layout::{Definition, Layout};
use crate::section::{Anchor, Relocation, Section, SectionKind, Site};

const ENTRY_SIZE: u64 = 8;

/// The code of a stub, and the offset, kind and addend of each field that names the callee.
struct Stub {
    code: &'static [u8],
    fields: &'static [(u64, RelocationKind, i64)],
}

const AARCH64_STUB: Stub = Stub {
    code: &[
        0x10, 0x00, 0x00, 0x90, // adrp x16, entry
        0x10, 0x02, 0x40, 0xf9, // ldr x16, [x16, :lo12:entry]
        0x00, 0x02, 0x1f, 0xd6, // br x16
    ],
    fields: &[
        (0, RelocationKind::GotPage, 0),
        (4, RelocationKind::GotPageOffset, 0),
    ],
};

const X86_64_STUB: Stub = Stub {
    code: &[0xff, 0x25, 0, 0, 0, 0], // jmp [rip + entry]
    fields: &[(2, RelocationKind::GotCall32, -4)],
};

/// Adds both, and returns the stub of each imported function that is called.
pub(super) fn add(machine: Machine, layout: &mut Layout) -> FxHashMap<SymbolId, Site> {
    let stubs = add_stubs(machine, layout);
    add_offset_table(layout);
    stubs
}

/// The symbol that a relocation calls, if a stub may take its place.
pub(super) fn callee(relocation: &Relocation) -> Option<SymbolId> {
    use RelocationKind::{Call, Jump, StubRelative32};
    match (relocation.kind, relocation.anchor) {
        (Call | Jump | StubRelative32, Anchor::Symbol(symbol)) => Some(symbol),
        _ => None,
    }
}

fn add_stubs(machine: Machine, layout: &mut Layout) -> FxHashMap<SymbolId, Site> {
    let stub = match machine {
        Machine::Aarch64 => AARCH64_STUB,
        Machine::X86_64 => X86_64_STUB,
    };
    let start = Site::start_of(layout.sections.next_key());
    let mut section = Section::named(SectionKind::Text, ".plt".into(), Vec::new());
    section.is_code = true;
    section.align = 16;

    let mut stubs = FxHashMap::default();
    let relocations = layout.sections.values().flat_map(|it| &it.relocations);
    for symbol in relocations.filter_map(callee) {
        if layout.symbols[symbol] != Definition::Imported || stubs.contains_key(&symbol) {
            continue;
        }
        stubs.insert(symbol, start.plus(section.size));
        for &(offset, kind, addend) in stub.fields {
            section.relocations.push(Relocation {
                offset: section.size + offset,
                kind,
                anchor: Anchor::Symbol(symbol),
                addend,
            });
        }
        section.bytes.extend(stub.code);
        section.size += stub.code.len() as u64;
    }
    if !stubs.is_empty() {
        layout.sections.push(section);
    }
    stubs
}

/// Makes each relocation that asks for an entry refer to that entry itself.
fn add_offset_table(layout: &mut Layout) {
    use RelocationKind::*;

    let start = Site::start_of(layout.sections.next_key());
    let kind = SectionKind::RelocatedReadOnlyData;
    let mut table = Section::named(kind, ".got".into(), Vec::new());
    table.align = ENTRY_SIZE;

    let mut entries = FxHashMap::default();
    let sections = layout.sections.values_mut();
    for relocation in sections.flat_map(|section| &mut section.relocations) {
        // On x86-64 the addend applies to the entry's address, and on AArch64 to what it holds.
        let (kind, addend) = match relocation.kind {
            GotRelative32 | GotCall32 => (Relative32, 0),
            GotPage => (Page, relocation.addend),
            GotPageOffset => (GotPageOffset, relocation.addend),
            _ => continue,
        };
        let anchor = relocation.anchor;
        let entry = entries.entry((anchor, addend)).or_insert_with(|| {
            let offset = table.size;
            table.size += ENTRY_SIZE;
            table.relocations.push(Relocation {
                offset,
                kind: Address,
                anchor,
                addend,
            });
            start.plus(offset)
        });
        relocation.kind = kind;
        relocation.anchor = Anchor::Site(*entry);
        relocation.addend -= addend;
    }
    layout.sections.push(table);
}
