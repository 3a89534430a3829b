//! What a section is for.
//!
//! Invariant: a name is parsed only by [`SectionKind::from_name`], and only if the program chose
//! it. Our own sections start from a kind and get their names from that.

use ir_core::target::Elf;

/// The priority of constructors whose section names none. They run last.
const LAST_PRIORITY: u32 = 65_535;

/// The sections in which LLVM leaves data that only its tools read, from the file.
const FOR_TOOLS: [&str; 6] = [
    ".llvmbc",
    ".llvmcmd",
    "__llvm_covdata",
    "__llvm_covfun",
    "__llvm_covmap",
    "__llvm_covnames",
];

/// What a section holds, and so how a linker treats it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SectionKind {
    Text,
    ReadOnlyData,
    /// Zero-terminated strings that the linker may merge.
    Strings,
    /// Constants that hold addresses, which the dynamic linker has to write.
    RelocatedReadOnlyData,
    Data,
    /// Writable zeros.
    Bss,
    ThreadData,
    ThreadBss,
    /// The tables that personality functions read while an exception unwinds.
    ExceptionTables,
    /// The addresses of constructors. The priority is `None` if the name ends in a malformed one.
    InitArray {
        priority: Option<u32>,
    },
    FiniArray,
    PreinitArray,
    /// An ELF note that the program asks for.
    Note,
    /// A Wasm custom section that the program asks for.
    Custom,
    /// A section of the program's whose name means nothing to a linker.
    Other,
    EhFrame,
    /// The entries of Windows' unwind table.
    FunctionTable,
    /// What those entries point to.
    UnwindInfo,
    Debug(DebugSection),
    /// A section of a `.dwo` file. If it stays in the object, the linker leaves it out.
    SplitDebug,
    /// Information for the linker or for people, which is not loaded.
    Metadata,
}

/// The debug sections that an object may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DebugSection {
    Abbrev,
    Addr,
    Aranges,
    Frame,
    GnuPubNames,
    GnuPubTypes,
    Info,
    Line,
    LineStr,
    Loc,
    LocLists,
    Macro,
    Names,
    Ranges,
    RngLists,
    Str,
    StrOffsets,
}

impl SectionKind {
    /// The kinds that a program's own section name can select. A standard name that begins with
    /// another comes before it.
    const NAMEABLE: [Self; 12] = [
        Self::Text,
        Self::ReadOnlyData,
        Self::RelocatedReadOnlyData,
        Self::Data,
        Self::Bss,
        Self::ThreadData,
        Self::ThreadBss,
        Self::ExceptionTables,
        Self::InitArray { priority: None },
        Self::FiniArray,
        Self::PreinitArray,
        Self::Custom,
    ];

    /// The other ways in which the name of a kind's section may begin.
    const OTHER_PREFIXES: [(&str, Self); 6] = [
        (".note", Self::Note),
        (".sbss", Self::Bss),
        (".gnu.linkonce.b.", Self::Bss),
        (".gnu.linkonce.sb.", Self::Bss),
        (".gnu.linkonce.tb.", Self::ThreadBss),
        (".gnu.linkonce.td.", Self::ThreadData),
    ];

    /// Classifies a name that the program chose. As in a linker, a standard name selects its kind
    /// also if a dot and more follow it.
    pub(crate) fn from_name(name: &str) -> Self {
        if name == Elf::COMMAND_LINE_SECTION || FOR_TOOLS.contains(&name) {
            return Self::Metadata;
        }
        let mut prefixes = Self::OTHER_PREFIXES.into_iter();
        if let Some((_, kind)) = prefixes.find(|(prefix, _)| name.starts_with(prefix)) {
            return kind;
        }
        for kind in Self::NAMEABLE {
            let Some(suffix) = name.strip_prefix(kind.standard_name()) else {
                continue;
            };
            if !suffix.is_empty() && !suffix.starts_with('.') {
                continue;
            }
            return match kind {
                Self::InitArray { .. } => Self::InitArray {
                    priority: parse_priority(suffix),
                },
                _ => kind,
            };
        }
        Self::Other
    }

    /// The name that ELF gives this kind, which Wasm and PTX have adopted. It is empty if each
    /// section of the kind has a name of its own.
    pub(crate) fn standard_name(self) -> &'static str {
        match self {
            Self::Text => ".text",
            Self::ReadOnlyData => ".rodata",
            Self::Strings => ".rodata.str1.1",
            Self::RelocatedReadOnlyData => ".data.rel.ro",
            Self::Data => ".data",
            Self::Bss => ".bss",
            Self::ThreadData => ".tdata",
            Self::ThreadBss => ".tbss",
            Self::ExceptionTables => ".gcc_except_table",
            Self::InitArray { .. } => ".init_array",
            Self::FiniArray => ".fini_array",
            Self::PreinitArray => ".preinit_array",
            Self::Note => ".note",
            Self::Custom => ".custom_section",
            Self::EhFrame => ".eh_frame",
            Self::FunctionTable => ".pdata",
            Self::UnwindInfo => ".xdata",
            Self::Debug(section) => section.standard_name(),
            Self::Other | Self::SplitDebug | Self::Metadata => "",
        }
    }

    /// The priority in the name of a list of constructors or destructors of this kind.
    pub(super) fn priority(self, name: &str) -> Option<u32> {
        match self {
            Self::InitArray { priority } => priority,
            Self::FiniArray => parse_priority(name.strip_prefix(self.standard_name())?),
            _ => None,
        }
    }

    /// Whether the running program has such a section in memory.
    pub fn is_loaded(self) -> bool {
        !matches!(self, Self::Debug(_) | Self::SplitDebug | Self::Metadata)
    }

    /// Whether linkers expect such a section to be writable, whatever it holds.
    pub(super) fn is_always_writable(self) -> bool {
        matches!(
            self,
            Self::RelocatedReadOnlyData
                | Self::Data
                | Self::Bss
                | Self::InitArray { .. }
                | Self::FiniArray
                | Self::PreinitArray
        )
    }
}

/// Reads what follows `.init_array` or `.fini_array`: nothing, or a dot and a number.
fn parse_priority(suffix: &str) -> Option<u32> {
    match suffix.strip_prefix('.') {
        Some(number) => number.parse().ok(),
        None => Some(LAST_PRIORITY),
    }
}

impl DebugSection {
    pub(crate) fn standard_name(self) -> &'static str {
        match self {
            Self::Abbrev => ".debug_abbrev",
            Self::Addr => ".debug_addr",
            Self::Aranges => ".debug_aranges",
            Self::Frame => ".debug_frame",
            Self::GnuPubNames => ".debug_gnu_pubnames",
            Self::GnuPubTypes => ".debug_gnu_pubtypes",
            Self::Info => ".debug_info",
            Self::Line => ".debug_line",
            Self::LineStr => ".debug_line_str",
            Self::Loc => ".debug_loc",
            Self::LocLists => ".debug_loclists",
            Self::Macro => ".debug_macro",
            Self::Names => ".debug_names",
            Self::Ranges => ".debug_ranges",
            Self::RngLists => ".debug_rnglists",
            Self::Str => ".debug_str",
            Self::StrOffsets => ".debug_str_offsets",
        }
    }
}
