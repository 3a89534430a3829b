//! Translates relocations into ELF's terms: a symbol of the table, a type number and an addend.

use ir_core::target::{Elf, Target};
use ir_core::{Error, Module, PrimaryMap, RelocationKind, SecondaryMap, Symbol, SymbolId};

use super::symbols::{SymbolRef, SymbolTable};
use crate::layout::{Definition, Layout};
use crate::section::{Anchor, Relocation, Section, SectionId};

/// A relocation that lacks only the final index of its symbol.
#[derive(Clone, Copy)]
pub(super) struct ElfRelocation {
    pub offset: u64,
    pub symbol: SymbolRef,
    /// The target's number for this type of relocation.
    pub number: u32,
    pub addend: i64,
}

/// The relocations of each section.
pub(super) type ElfRelocations = SecondaryMap<SectionId, Vec<ElfRelocation>>;

/// Takes the layout's relocations. If the target's have no addends, those go into the bytes.
pub(super) fn translate(
    module: &Module,
    numbers: &Elf,
    layout: &mut Layout,
    symbols: &mut SymbolTable,
) -> Result<ElfRelocations, Error> {
    let target = &module.target;
    let mut translator = Translator {
        declared: &module.symbols,
        target,
        numbers,
        symbols,
    };
    let mut all = ElfRelocations::new();
    for id in layout.sections.keys() {
        let relocations = std::mem::take(&mut layout.sections[id].relocations);
        let mut translated = Vec::with_capacity(relocations.len());
        for relocation in &relocations {
            let result = translator.translate(relocation, layout);
            if !numbers.has_addends {
                let size = relocation.plain_size(target);
                store_addend(&mut layout.sections[id], &result, size)?;
            }
            translated.push(result);
        }
        all[id] = translated;
    }
    Ok(all)
}

/// Translates one relocation after another, and adds the local symbols that they need.
struct Translator<'a, 'm> {
    declared: &'a PrimaryMap<SymbolId, Symbol>,
    target: &'a Target,
    numbers: &'a Elf,
    symbols: &'a mut SymbolTable<'m>,
}

impl Translator<'_, '_> {
    fn translate(&mut self, relocation: &Relocation, layout: &Layout) -> ElfRelocation {
        let (symbol, distance) = self.nearest_symbol(relocation, layout);
        ElfRelocation {
            offset: relocation.offset,
            symbol,
            number: self.number(relocation.kind),
            addend: relocation.addend.wrapping_add_unsigned(distance),
        }
    }

    /// The target's number for a kind of relocation. A client's own number is passed through.
    fn number(&self, kind: RelocationKind) -> u32 {
        // A client's 32-bit target names two numbers for fields of four bytes. We use one for all.
        let kind = match kind {
            RelocationKind::Address if self.target.address_bits == 32 => RelocationKind::Absolute32,
            _ => kind,
        };
        let number = self.target.container.relocation_number(kind);
        number.expect("the target has this relocation")
    }

    /// The symbol that stands for a relocation's anchor, and how far past it the anchor lies.
    fn nearest_symbol(&mut self, relocation: &Relocation, layout: &Layout) -> (SymbolRef, u64) {
        let site = match relocation.anchor {
            Anchor::Site(site) => site,
            Anchor::Symbol(id) => {
                let is_placed = matches!(layout.symbols[id], Definition::Placed { .. });
                let bypasses_name =
                    self.declared[id].binds_locally && is_placed && is_direct(relocation.kind);
                if !bypasses_name && let Some(symbol) = self.symbols.named(id) {
                    return (symbol, 0);
                }
                let Definition::Placed { site, .. } = layout.symbols[id] else {
                    unreachable!("debug information names only symbols that the object has anyway")
                };
                site
            }
            Anchor::Debug(section) => {
                let id = layout.debug_section(section);
                let id = id.expect("a debug section that is referred to has contents");
                return (self.symbols.section_symbol(id), 0);
            }
            Anchor::StackPointer | Anchor::NamedFrame(_) => {
                unreachable!("ELF has no stack pointer global and no named frames")
            }
        };
        // A field that is not plain may not be a sum: it may ask for a table entry, for example.
        let is_sum = relocation.plain_size(self.target).is_some();
        // Among merged strings, the addend of a section symbol picks the string. So it cannot also
        // hold a distance from that string.
        let is_exact = relocation.addend == 0 && self.numbers.has_addends;
        let may_pick_wrong_string = layout.sections[site.section].is_strings && !is_exact;
        if is_sum && !may_pick_wrong_string {
            (self.symbols.section_symbol(site.section), site.offset)
        } else {
            (self.symbols.temporary_label(site), 0)
        }
    }
}

/// Whether a field counts from the code or data that holds it, so that no loader can change it.
fn is_direct(kind: RelocationKind) -> bool {
    use RelocationKind::{Call, Jump, Page, PageOffset, Relative32, Relative64};
    matches!(
        kind,
        Relative32 | Relative64 | Call | Jump | Page | PageOffset
    )
}

/// Adds an addend to the relocated field itself, which we can do only if the field is plain.
fn store_addend(
    section: &mut Section,
    relocation: &ElfRelocation,
    plain_size: Option<u8>,
) -> Result<(), Error> {
    if relocation.addend == 0 {
        return Ok(());
    }
    let Some(size) = plain_size.map(usize::from) else {
        let number = relocation.number;
        let name = &section.name;
        let why = "this target wants it in the instruction's bytes";
        return Err(Error::new(format!(
            "a relocation of type {number} in `{name}` has an addend, but {why}"
        )));
    };
    let field = &mut section.bytes[relocation.offset as usize..][..size];
    let mut word = [0; 8];
    word[..size].copy_from_slice(field);
    let sum = i64::from_le_bytes(word).wrapping_add(relocation.addend);
    field.copy_from_slice(&sum.to_le_bytes()[..size]);
    Ok(())
}
