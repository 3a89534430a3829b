//! Chooses the Mach-O section that one of the layout's sections goes into.

use ir_core::Error;
use object::macho::{self, SectionFlags, SectionType};

use crate::section::{Section, SectionKind};

/// The name of a segment or of a section has at most this many bytes.
const MAX_NAME_LENGTH: usize = 16;

const TEXT: &str = "__TEXT";
const DATA: &str = "__DATA";
const DWARF: &str = "__DWARF";

/// The section of the descriptors of thread-locals, spelled as a program would ask for it.
pub(super) const THREAD_DESCRIPTORS: &str = "__DATA,__thread_vars";

/// The sections whose names imply a type. All others are regular, unless the program says more.
const TYPES_BY_NAME: [(&str, SectionType); 9] = [
    ("__bss", macho::S_ZEROFILL),
    ("__common", macho::S_ZEROFILL),
    ("__cstring", macho::S_CSTRING_LITERALS),
    ("__eh_frame", macho::S_COALESCED),
    ("__mod_init_func", macho::S_MOD_INIT_FUNC_POINTERS),
    ("__mod_term_func", macho::S_MOD_TERM_FUNC_POINTERS),
    ("__thread_bss", macho::S_THREAD_LOCAL_ZEROFILL),
    ("__thread_data", macho::S_THREAD_LOCAL_REGULAR),
    ("__thread_vars", macho::S_THREAD_LOCAL_VARIABLES),
];

/// The words that may follow a section's name, as in an assembler's `.section` directive.
const TYPE_WORDS: [(&str, SectionType); 5] = [
    ("regular", macho::S_REGULAR),
    ("zerofill", macho::S_ZEROFILL),
    ("cstring_literals", macho::S_CSTRING_LITERALS),
    ("mod_init_funcs", macho::S_MOD_INIT_FUNC_POINTERS),
    ("mod_term_funcs", macho::S_MOD_TERM_FUNC_POINTERS),
];
const ATTRIBUTE_WORDS: [(&str, SectionFlags); 3] = [
    ("pure_instructions", macho::S_ATTR_PURE_INSTRUCTIONS),
    ("no_dead_strip", macho::S_ATTR_NO_DEAD_STRIP),
    ("live_support", macho::S_ATTR_LIVE_SUPPORT),
];

/// The names, type and attributes of a Mach-O section.
pub(crate) struct Header {
    pub segment: String,
    pub name: String,
    pub(super) flags: SectionFlags,
}

impl Header {
    pub(crate) fn of(section: &Section) -> Result<Self, Error> {
        let refuse = |why| {
            let name = section.name.escape_debug();
            Error::new(format!("section `{name}` does not suit Mach-O: {why}"))
        };
        let mut header = match section.kind {
            SectionKind::Debug(_) => Self::debug(&section.name),
            SectionKind::EhFrame => Self::eh_frame(),
            _ if has_own_name(section) => Self::requested(section).map_err(refuse)?,
            _ => Self::standard(section).map_err(refuse)?,
        };
        if section.is_code {
            header.flags |= macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS;
        }
        header.check(section).map_err(refuse)?;
        Ok(header)
    }

    /// Whether the file stores none of the section's bytes.
    pub(super) fn is_zero_filled(&self) -> bool {
        [macho::S_ZEROFILL, macho::S_THREAD_LOCAL_ZEROFILL].contains(&self.flags.typ())
    }

    pub(super) fn is_debug(&self) -> bool {
        self.segment == DWARF
    }

    fn new(segment: &str, name: &str) -> Self {
        let implied = look_up(&TYPES_BY_NAME, name);
        Self {
            segment: segment.into(),
            name: name.into(),
            flags: implied.unwrap_or(macho::S_REGULAR).into(),
        }
    }

    /// `.debug_info` becomes `__debug_info`, and a name that gets too long is cut short.
    fn debug(elf_name: &str) -> Self {
        let mut name = elf_name.replacen('.', "__", 1);
        name.truncate(MAX_NAME_LENGTH);
        let mut header = Self::new(DWARF, &name);
        header.flags |= macho::S_ATTR_DEBUG;
        header
    }

    fn eh_frame() -> Self {
        let mut header = Self::new(TEXT, "__eh_frame");
        header.flags |=
            macho::S_ATTR_NO_TOC | macho::S_ATTR_STRIP_STATIC_SYMS | macho::S_ATTR_LIVE_SUPPORT;
        header
    }

    /// The counterpart of a section whose name means something in ELF.
    fn standard(section: &Section) -> Result<Self, &'static str> {
        let is_zeros = section.is_zero_filled();
        let (segment, name) = match section.kind {
            _ if section.is_code => (TEXT, "__text"),
            _ if section.is_thread_local && is_zeros => (DATA, "__thread_bss"),
            _ if section.is_thread_local => (DATA, "__thread_data"),
            _ if is_zeros => (DATA, "__bss"),
            SectionKind::InitArray { .. } => (DATA, "__mod_init_func"),
            SectionKind::FiniArray => (DATA, "__mod_term_func"),
            SectionKind::PreinitArray | SectionKind::Note | SectionKind::Custom => {
                return Err("it has no such kind of section");
            }
            SectionKind::RelocatedReadOnlyData => (DATA, "__const"),
            _ if section.is_writable => (DATA, "__data"),
            SectionKind::Strings => (TEXT, "__cstring"),
            SectionKind::ExceptionTables => (TEXT, "__gcc_except_tab"),
            _ => (TEXT, "__const"),
        };
        Ok(Self::new(segment, name))
    }

    /// Reads `[SEGMENT,]SECTION[,TYPE[,ATTRIBUTE+…]]`.
    fn requested(section: &Section) -> Result<Self, &'static str> {
        if section.is_thread_local {
            return Err("a thread-local cannot choose its section");
        }
        let parts: Vec<&str> = section.name.splitn(4, ',').map(str::trim).collect();
        let mut header = match parts[..] {
            [segment, name, ..] => Self::new(segment, name),
            _ if section.is_code => Self::new(TEXT, parts[0]),
            _ => Self::new(DATA, parts[0]),
        };
        if let Some(word) = parts.get(2) {
            header.flags = look_up(&TYPE_WORDS, word)
                .ok_or("its type is unknown")?
                .into();
        }
        for word in parts.get(3).into_iter().flat_map(|words| words.split('+')) {
            header.flags |= look_up(&ATTRIBUTE_WORDS, word).ok_or("an attribute is unknown")?;
        }
        Ok(header)
    }

    fn check(&self, section: &Section) -> Result<(), &'static str> {
        let fits = |name: &str| (1..=MAX_NAME_LENGTH).contains(&name.len());
        if !fits(&self.segment) || !fits(&self.name) {
            return Err("the name of a segment or a section has 1 to 16 bytes");
        }
        if self.is_zero_filled() && !section.bytes.is_empty() {
            return Err("its type is for zeros, and it holds more");
        }
        if self.segment == TEXT && section.is_writable {
            return Err("`__TEXT` cannot hold writable data or addresses");
        }
        Ok(())
    }
}

/// Whether the program has given the section a name that means nothing in ELF.
fn has_own_name(section: &Section) -> bool {
    let kind = SectionKind::from_name(&section.name);
    matches!(kind, SectionKind::Other | SectionKind::Metadata)
}

fn look_up<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    let &(_, meaning) = table.iter().find(|&&(known, _)| known == word)?;
    Some(meaning)
}
