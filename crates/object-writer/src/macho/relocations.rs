//! Translates relocations into Mach-O's terms.
//!
//! An addend goes into the field itself, except that an AArch64 instruction's has an entry of its
//! own. `object` sees to both, and takes addends as ELF counts them.

use ir_core::{Error, Module, RelocationKind as Kind, TlsRelocation as Tls};
use object::write::{self, Object};
use object::{Architecture, RelocationFlags, macho};

use super::sections::Sections;
use super::symbols::{DESCRIPTOR_IMAGE_OFFSET, SymbolTable};
use super::write_error;
use crate::layout::{Definition, Layout};
use crate::section::{Anchor, Relocation, Section, SectionKind, Site};

/// `ARM64_RELOC_ADDEND` holds a signed number of this many bits.
const ADDEND_BITS: u32 = 24;

/// The bits of an AArch64 instruction that a relocation fills in.
const BRANCH_BITS: u64 = 0x03ff_ffff;
const PAGE_BITS: u64 = 0x60ff_ffe0;
const PAGE_OFFSET_BITS: u64 = 0x003f_fc00;

/// How Mach-O states a kind of relocation.
#[derive(Clone, Copy)]
struct Form {
    r_type: macho::RelocationType,
    is_pc_relative: bool,
    size: u8,
    /// The bits that the linker fills in. It adds to them, so they have to be cleared.
    bits: u64,
    addend: Addend,
    /// The field's own address is subtracted, by a `SUBTRACTOR` entry before this one.
    has_subtractor: bool,
}

/// Where an addend goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Addend {
    InField,
    InEntry,
    Nowhere,
}

impl Form {
    /// `UNSIGNED` has the same number on both architectures.
    const ADDRESS: Self = Self {
        r_type: macho::X86_64_RELOC_UNSIGNED,
        is_pc_relative: false,
        size: 8,
        bits: u64::MAX,
        addend: Addend::InField,
        has_subtractor: false,
    };

    fn of(kind: Kind, architecture: Architecture, is_in_code: bool) -> Option<Self> {
        let is_x86_64 = architecture == Architecture::X86_64;
        match kind {
            Kind::Address => Some(Self::ADDRESS),
            Kind::Relative64 => Some(Self::difference(8)),
            Kind::Relative32 if !(is_x86_64 && is_in_code) => Some(Self::difference(4)),
            _ if is_x86_64 => Self::of_x86_64(kind, is_in_code),
            _ => Self::of_aarch64(kind),
        }
    }

    fn difference(size: u8) -> Self {
        Self {
            size,
            has_subtractor: true,
            ..Self::ADDRESS
        }
    }

    fn of_x86_64(kind: Kind, is_in_code: bool) -> Option<Self> {
        let r_type = match kind {
            Kind::Relative32 => macho::X86_64_RELOC_SIGNED,
            Kind::Call => macho::X86_64_RELOC_BRANCH,
            Kind::GotRelative32 if is_in_code => macho::X86_64_RELOC_GOT_LOAD,
            Kind::GotRelative32 | Kind::GotCall32 => macho::X86_64_RELOC_GOT,
            Kind::ThreadLocal(Tls::DescriptorRelative32) => macho::X86_64_RELOC_TLV,
            _ => return None,
        };
        Some(Self {
            r_type,
            is_pc_relative: true,
            size: 4,
            ..Self::ADDRESS
        })
    }

    fn of_aarch64(kind: Kind) -> Option<Self> {
        let (r_type, bits) = match kind {
            Kind::Call | Kind::Jump => (macho::ARM64_RELOC_BRANCH26, BRANCH_BITS),
            Kind::Page => (macho::ARM64_RELOC_PAGE21, PAGE_BITS),
            Kind::PageOffset => (macho::ARM64_RELOC_PAGEOFF12, PAGE_OFFSET_BITS),
            Kind::GotPage => (macho::ARM64_RELOC_GOT_LOAD_PAGE21, PAGE_BITS),
            Kind::GotPageOffset => (macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12, PAGE_OFFSET_BITS),
            Kind::GotRelative32 => (macho::ARM64_RELOC_POINTER_TO_GOT, u64::MAX),
            Kind::ThreadLocal(Tls::DescriptorPage) => {
                (macho::ARM64_RELOC_TLVP_LOAD_PAGE21, PAGE_BITS)
            }
            Kind::ThreadLocal(Tls::DescriptorLoad) => {
                (macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12, PAGE_OFFSET_BITS)
            }
            _ => return None,
        };
        Some(Self {
            r_type,
            is_pc_relative: bits != PAGE_OFFSET_BITS,
            size: 4,
            bits,
            addend: if is_through_table(kind) {
                Addend::Nowhere
            } else {
                Addend::InEntry
            },
            has_subtractor: false,
        })
    }

    /// An addend as `object` is to get it, if it fits.
    fn encode(self, addend: i64) -> Option<i64> {
        let fits = |bits: u32| matches!(addend >> (bits - 1), 0 | -1);
        match self.addend {
            // On x86-64, `object` adds the size of the field.
            Addend::InField if self.is_pc_relative => i32::try_from(addend.checked_add(4)?)
                .is_ok()
                .then_some(addend),
            Addend::InField => fits(8 * u32::from(self.size)).then_some(addend),
            Addend::InEntry => fits(ADDEND_BITS).then_some(addend & ((1 << ADDEND_BITS) - 1)),
            Addend::Nowhere => (addend == 0).then_some(0),
        }
    }
}

/// Whether a relocation means a word that holds the symbol's address, and not the symbol.
fn is_through_table(kind: Kind) -> bool {
    use Kind::{GotCall32, GotPage, GotPageOffset, GotRelative32, ThreadLocal};
    matches!(
        kind,
        GotRelative32 | GotCall32 | GotPage | GotPageOffset | ThreadLocal(_)
    )
}

/// Adds relocations to a file that has its sections and symbols.
pub(super) struct Relocator<'a, 'f> {
    pub file: &'a mut Object<'f>,
    pub module: &'a Module,
    pub layout: &'a Layout,
    pub sections: &'a Sections,
    pub symbols: &'a SymbolTable,
}

impl Relocator<'_, '_> {
    pub(super) fn relocate_all(&mut self) -> Result<(), Error> {
        let mut all = Vec::new();
        for (id, section) in &self.layout.sections {
            let field = |relocation: &Relocation| Site::start_of(id).plus(relocation.offset);
            all.extend(
                section
                    .relocations
                    .iter()
                    .map(|it| (field(it), section, it)),
            );
        }
        // Apple's linker needs each section's relocations in order.
        all.sort_by_key(|&(field, ..)| self.sections.address(field));
        for (field, section, relocation) in all {
            if section.kind.is_loaded() {
                self.relocate(field, section, relocation)?;
            } else {
                self.relocate_debug(field, relocation)?;
            }
        }
        self.fill_descriptors()
    }

    fn relocate(
        &mut self,
        field: Site,
        section: &Section,
        relocation: &Relocation,
    ) -> Result<(), Error> {
        let (module, layout) = (self.module, self.layout);
        let kind = relocation.kind;
        let refuse = |complaint: &str| layout.relocation_error(module, field, kind, complaint);
        let form = Form::of(kind, self.file.architecture(), section.is_code);
        let form = form.expect("the verifier has refused other relocations");
        if field.offset + u64::from(form.size) > section.size {
            return Err(refuse("lies past the end"));
        }
        let (anchor, addend) = match relocation.anchor {
            // gimli names a site by its section, and the linker has to know whose entry this is.
            Anchor::Site(start) if section.kind == SectionKind::EhFrame => {
                (Anchor::Site(start.plus(relocation.addend as u64)), 0)
            }
            anchor => (anchor, relocation.addend),
        };
        let (symbol, distance) = self.target(anchor);
        if distance != 0 && is_through_table(kind) {
            return Err(refuse("needs a symbol of its own, and a label has none"));
        }
        let mut addend = addend.wrapping_add(distance);
        let mut subtractor = None;
        if form.has_subtractor {
            let (start, distance) = self.symbols.nearest(field, layout);
            subtractor = Some(start);
            addend = addend.wrapping_sub(distance);
        }
        let Some(addend) = form.encode(addend) else {
            return Err(refuse(&format!(
                "cannot hold the addend {}",
                relocation.addend
            )));
        };
        self.add(field, form, symbol, addend, subtractor)
    }

    /// The symbol that stands for an anchor, and how far past it the anchor lies.
    fn target(&self, anchor: Anchor) -> (write::SymbolId, i64) {
        if let Anchor::Symbol(symbol) = anchor
            && let Some(entry) = self.symbols.named(symbol)
        {
            return (entry, 0);
        }
        let site = self.site_of(anchor);
        let site = site.expect("a symbol that is used has an entry or a place");
        self.symbols.nearest(site, self.layout)
    }

    fn site_of(&self, anchor: Anchor) -> Option<Site> {
        match anchor {
            Anchor::Site(site) => Some(site),
            Anchor::Symbol(symbol) => match self.layout.symbols[symbol] {
                Definition::Placed { site, .. } => Some(site),
                _ => None,
            },
            Anchor::Debug(_) | Anchor::StackPointer | Anchor::NamedFrame(_) => {
                unreachable!("Mach-O relocates only against symbols and sites")
            }
        }
    }

    /// Readers take a debug section's fields as they stand, so each holds its address in the object.
    /// The relocation names only the section, and tells dsymutil that the field is an address.
    fn relocate_debug(&mut self, field: Site, relocation: &Relocation) -> Result<(), Error> {
        let (symbol, base) = match self.site_of(relocation.anchor) {
            Some(site) => {
                let (section, _) = self.sections.locate(site);
                let address = self.sections.address(site) as i64;
                (self.file.section_symbol(section), address)
            }
            None => self.target(relocation.anchor),
        };
        let addend = base.wrapping_add(relocation.addend);
        self.add(field, Form::ADDRESS, symbol, addend, None)
    }

    fn fill_descriptors(&mut self) -> Result<(), Error> {
        let Some(bootstrap) = self.symbols.bootstrap else {
            return Ok(());
        };
        for descriptor in &self.symbols.descriptors {
            let (image, _) = self.symbols.nearest(descriptor.image, self.layout);
            let last_word = descriptor.site.plus(DESCRIPTOR_IMAGE_OFFSET);
            self.add(descriptor.site, Form::ADDRESS, bootstrap, 0, None)?;
            self.add(last_word, Form::ADDRESS, image, 0, None)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        field: Site,
        form: Form,
        symbol: write::SymbolId,
        addend: i64,
        subtractor: Option<write::SymbolId>,
    ) -> Result<(), Error> {
        let (section, offset) = self.sections.locate(field);
        let bytes = &mut self.file.section_mut(section).data_mut()[offset as usize..];
        for (byte, bits) in bytes[..form.size.into()]
            .iter_mut()
            .zip(form.bits.to_le_bytes())
        {
            *byte &= !bits;
        }
        let relocation = write::Relocation {
            offset,
            symbol,
            addend,
            flags: RelocationFlags::MachO {
                r_type: form.r_type,
                r_pcrel: form.is_pc_relative,
                r_length: form.size.ilog2() as u8,
            },
        };
        let added = self
            .file
            .add_relocation_with_subtractor(section, relocation, subtractor);
        added.map_err(write_error)
    }
}
