//! Resolves the symbols of the assembler's object against those of the module, by name.
//!
//! This comes last before the object is written, so no pass sees the symbols that it adds.

use ir_core::assembly::{Label, Linked, PieceId, Placement, Section, SectionHeader, Unplaced};
use ir_core::{
    Error, Linkage, Module, Relocation, RelocationTarget, Symbol, SymbolId, SymbolKind, Visibility,
};
use object::read::elf::{ElfSection64, ElfSymbol64, SectionHeader as _, Sym};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, SectionIndex, SymbolIndex,
    SymbolSection, elf,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::object::{File, malformed, number_after};
use super::source::{PROBE, STAND_IN, STATEMENT, STATEMENT_END};

type ElfSection<'a, 'f> = ElfSection64<'a, 'f, LittleEndian>;
type ElfSymbol<'a, 'f> = ElfSymbol64<'a, 'f, LittleEndian>;

/// Our own object has these, and says the same in them for all of its code.
const REPLACED_NOTES: [&str; 2] = [".note.GNU-stack", ".note.gnu.property"];

/// Fills in [`ir_core::assembly::Assembly::linked`], if the module has any assembly.
pub fn link(module: &mut Module) -> Result<(), Error> {
    let bytes = std::mem::take(&mut module.assembly.object);
    if bytes.is_empty() {
        return Ok(());
    }
    let file = File::parse(&bytes[..]).map_err(malformed)?;
    let names = module.symbols.iter().map(|(id, it)| (it.name.clone(), id));
    let mut linker = Linker {
        file: &file,
        ids: names.collect(),
        module,
        linked: Linked::default(),
        sections: FxHashMap::default(),
        symbols: FxHashMap::default(),
    };
    linker.add_sections()?;
    linker.add_groups()?;
    for symbol in file.symbols() {
        linker.add_symbol(&symbol)?;
    }
    linker.hide_removed_names();
    linker.add_relocations()?;
    linker.follow_probes()?;
    module.assembly.linked = linker.linked;
    Ok(())
}

struct Linker<'a, 'f> {
    file: &'f File<'a>,
    module: &'f mut Module,
    /// The symbols that the module had before, by name.
    ids: FxHashMap<String, SymbolId>,
    linked: Linked,
    /// The index in `linked` of each section that is kept.
    sections: FxHashMap<SectionIndex, usize>,
    symbols: FxHashMap<SymbolIndex, SymbolId>,
}

impl Linker<'_, '_> {
    fn add_sections(&mut self) -> Result<(), Error> {
        let with_symbols = self.file.symbols().filter_map(|it| it.section_index());
        let with_symbols: FxHashSet<_> = with_symbols.collect();
        for section in self.file.sections() {
            let name = section.name().map_err(malformed)?;
            let header = section.elf_section_header();
            let flags = header.sh_flags(LittleEndian);
            let kind = header.sh_type(LittleEndian);
            let is_table = matches!(
                kind,
                elf::SHT_SYMTAB
                    | elf::SHT_SYMTAB_SHNDX
                    | elf::SHT_STRTAB
                    | elf::SHT_RELA
                    | elf::SHT_GROUP
            );
            let asks_for_executable_stack = flags.0 & elf::SHF_EXECINSTR.0 != 0;
            let is_replaced = REPLACED_NOTES.contains(&name) && !asks_for_executable_stack;
            let is_unused = section.size() == 0
                && matches!(name, ".text" | ".data" | ".bss")
                && !with_symbols.contains(&section.index());
            if is_table || is_replaced || is_unused || name.starts_with(PROBE) {
                continue;
            }
            let placement = self.placement(name);
            let start = Symbol::new(name, SymbolKind::Label, Linkage::Private);
            self.sections
                .insert(section.index(), self.linked.sections.len());
            self.linked.sections.push(Section {
                placement,
                name: name.into(),
                header: SectionHeader {
                    kind: kind.0,
                    flags: flags.0,
                    entry_size: header.sh_entsize(LittleEndian),
                },
                align: section.align().max(1),
                size: section.size(),
                bytes: section.data().map_err(malformed)?.to_vec(),
                start: self.module.symbols.push(start),
                labels: Vec::new(),
                relocations: Vec::new(),
            });
        }
        Ok(())
    }

    fn placement(&self, name: &str) -> Placement {
        let piece = number_after(STATEMENT, name).map(PieceId::from_u32);
        let symbol = number_after(STAND_IN, name).map(SymbolId::from_u32);
        match (piece, symbol) {
            (Some(id), _) if self.module.assembly.pieces.is_valid(id) => Placement::Statement(id),
            (_, Some(id)) if self.module.symbols.is_valid(id) => Placement::StandIn(id),
            _ => Placement::Own,
        }
    }

    fn section(&self, index: SectionIndex) -> Option<&Section> {
        Some(&self.linked.sections[*self.sections.get(&index)?])
    }

    /// The symbol that a relocation against a section's start should name.
    fn start_of(&self, index: SectionIndex) -> Option<SymbolId> {
        let section = self.section(index)?;
        match section.placement {
            Placement::StandIn(symbol) => Some(symbol),
            Placement::Own | Placement::Statement(_) => Some(section.start),
        }
    }

    /// Records which group each section is in, and which other section it is associated with.
    fn add_groups(&mut self) -> Result<(), Error> {
        for section in self.file.sections() {
            let header = section.elf_section_header();
            if header.sh_flags(LittleEndian).0 & elf::SHF_LINK_ORDER.0 != 0
                && let Some(start) = self.section(section.index()).map(|it| it.start)
            {
                self.module.symbols[start].associated = self.start_of(header.link(LittleEndian));
            }
            let group = header.group(LittleEndian, self.file.data());
            let Some((flags, members)) = group.map_err(malformed)? else {
                continue;
            };
            let name = self.signature(&section).map_err(malformed)?;
            for member in members {
                let index = SectionIndex(member.get(LittleEndian) as usize);
                if let Some(start) = self.section(index).map(|it| it.start) {
                    let symbol = &mut self.module.symbols[start];
                    symbol.comdat = Some(name.clone());
                    symbol.keeps_duplicates = flags != elf::GRP_COMDAT;
                }
            }
        }
        Ok(())
    }

    /// The name of a group: that of a symbol, which may stand for a section.
    fn signature(&self, group: &ElfSection) -> object::Result<String> {
        let index = group.elf_section_header().sh_info(LittleEndian);
        let symbol = self.file.symbol_by_index(SymbolIndex(index as usize))?;
        match (symbol.name()?, symbol.section_index()) {
            ("", Some(section)) => Ok(self.file.section_by_index(section)?.name()?.into()),
            (name, _) => Ok(name.into()),
        }
    }

    fn add_symbol(&mut self, symbol: &ElfSymbol) -> Result<(), Error> {
        let name = symbol.name().map_err(malformed)?;
        let kind = symbol.elf_symbol().st_type();
        let unplaced = match symbol.section() {
            _ if kind == elf::STT_FILE => return Ok(()),
            SymbolSection::Section(index) if kind == elf::STT_SECTION => {
                let start = self.start_of(index);
                self.symbols.extend(start.map(|id| (symbol.index(), id)));
                return Ok(());
            }
            SymbolSection::Section(index) => {
                self.add_label(symbol, name, index);
                return Ok(());
            }
            SymbolSection::Absolute => Unplaced::Absolute(symbol.address()),
            SymbolSection::Common => Unplaced::Common {
                size: symbol.size(),
                align: symbol.elf_symbol().st_value(LittleEndian) as u32,
            },
            _ => {
                self.add_reference(symbol, name);
                return Ok(());
            }
        };
        let id = self.define(symbol, name);
        self.linked.unplaced.push((id, unplaced));
        Ok(())
    }

    fn add_label(&mut self, symbol: &ElfSymbol, name: &str, index: SectionIndex) {
        let Some(&position) = self.sections.get(&index) else {
            return;
        };
        let Section {
            placement, start, ..
        } = self.linked.sections[position];
        // A mapping symbol would also speak for the code or data that follows in our own section.
        let is_mapping = matches!(name.split('.').next(), Some("$x" | "$d"))
            && symbol.elf_symbol().st_type() == elf::STT_NOTYPE;
        if is_mapping && placement != Placement::Own {
            return;
        }
        if let Placement::StandIn(id) = placement
            && self.ids.get(name) == Some(&id)
        {
            self.symbols.insert(symbol.index(), id);
            apply_attributes(&mut self.module.symbols[id], symbol);
            if symbol.is_global() && self.module.symbols[id].linkage.is_local() {
                self.module.symbols[id].linkage = Linkage::External;
            }
            return;
        }
        let id = self.define(symbol, name);
        self.module.symbols[id].comdat = self.module.symbols[start].comdat.clone();
        self.linked.sections[position].labels.push(Label {
            symbol: id,
            offset: symbol.address(),
            size: symbol.size(),
        });
    }

    /// The module's symbol for a definition, which has the properties that the assembler gives it.
    fn define(&mut self, symbol: &ElfSymbol, name: &str) -> SymbolId {
        let id = self.find_or_add(symbol, name);
        let own = &mut self.module.symbols[id];
        let kind = symbol.elf_symbol().st_type();
        own.is_indirect = kind == elf::STT_GNU_IFUNC;
        own.kind = match kind {
            elf::STT_FUNC | elf::STT_GNU_IFUNC => SymbolKind::Function,
            elf::STT_OBJECT | elf::STT_TLS | elf::STT_COMMON => SymbolKind::Data,
            _ => SymbolKind::Label,
        };
        own.linkage = if symbol.is_global() {
            Linkage::External
        } else if name.starts_with(STATEMENT_END) {
            Linkage::Private
        } else {
            Linkage::Internal
        };
        apply_attributes(own, symbol);
        id
    }

    fn add_reference(&mut self, symbol: &ElfSymbol, name: &str) {
        let is_new = !self.ids.contains_key(name);
        let id = self.find_or_add(symbol, name);
        apply_attributes(&mut self.module.symbols[id], symbol);
        // A probe alone may be why the object has any other symbol.
        if is_new && !name.contains('@') {
            self.linked.unplaced.push((id, Unplaced::Imported));
        }
    }

    fn find_or_add(&mut self, symbol: &ElfSymbol, name: &str) -> SymbolId {
        let id = match self.ids.get(name) {
            Some(&id) => id,
            None => {
                let mut new = Symbol::new(name, SymbolKind::Label, Linkage::External);
                if symbol.elf_symbol().st_type() == elf::STT_TLS {
                    new.thread_local = Some(ir_core::ThreadLocal::GeneralDynamic);
                }
                self.module.symbols.push(new)
            }
        };
        self.symbols.insert(symbol.index(), id);
        id
    }

    /// Makes each definition local whose name the assembler has dropped, as it does for
    /// `.symver f, f@@@V2` and for `.symver f, f@V1, remove`.
    fn hide_removed_names(&mut self) {
        let kept: FxHashSet<&str> = self.file.symbols().flat_map(|it| it.name()).collect();
        for section in &self.linked.sections {
            if let Placement::StandIn(id) = section.placement
                && let symbol = &mut self.module.symbols[id]
                && !symbol.linkage.is_local()
                && !kept.contains(symbol.name.as_str())
            {
                symbol.linkage = Linkage::Internal;
            }
        }
    }

    fn add_relocations(&mut self) -> Result<(), Error> {
        for section in self.file.sections() {
            if let Some(&position) = self.sections.get(&section.index()) {
                self.linked.sections[position].relocations = self.relocations(&section)?;
            }
        }
        Ok(())
    }

    fn relocations(&self, section: &ElfSection) -> Result<Vec<Relocation>, Error> {
        let mut relocations = Vec::new();
        for (offset, relocation) in section.relocations() {
            let symbol = match relocation.target() {
                object::RelocationTarget::Symbol(index) => self.symbols.get(&index),
                _ => None,
            };
            let (Some(&symbol), RelocationFlags::Elf { r_type }) = (symbol, relocation.flags())
            else {
                let message = "a relocation without a symbol is not supported in assembly";
                return Err(Error::new(message));
            };
            relocations.push(Relocation {
                offset,
                kind: self.module.target.container.relocation_kind(r_type.0),
                target: RelocationTarget::Symbol(symbol),
                addend: relocation.addend(),
            });
        }
        Ok(relocations)
    }

    /// Redirects each declared symbol that the assembly has made a name for an undefined one, as
    /// `.symver memcpy, memcpy@GLIBC_2.2.5` does.
    fn follow_probes(&mut self) -> Result<(), Error> {
        for section in self.file.sections() {
            let name = section.name().map_err(malformed)?;
            let probed = number_after(PROBE, name).map(SymbolId::from_u32);
            let Some(id) = probed.filter(|&id| self.module.symbols.is_valid(id)) else {
                continue;
            };
            let Some((_, relocation)) = section.relocations().next() else {
                continue;
            };
            if let object::RelocationTarget::Symbol(index) = relocation.target()
                && let Ok(target) = self.file.symbol_by_index(index)
                && target.is_undefined()
            {
                let own = &mut self.module.symbols[id];
                own.name = target.name().map_err(malformed)?.into();
                apply_attributes(own, &target);
            }
        }
        Ok(())
    }
}

/// Applies what `.weak`, `.hidden` and `.protected` have said of a symbol.
fn apply_attributes(own: &mut Symbol, symbol: &ElfSymbol) {
    if symbol.is_weak() {
        own.linkage = Linkage::Weak;
    }
    match symbol.elf_symbol().st_visibility() {
        elf::STV_HIDDEN | elf::STV_INTERNAL => own.visibility = Visibility::Hidden,
        elf::STV_PROTECTED => own.visibility = Visibility::Protected,
        _ => {}
    }
}
