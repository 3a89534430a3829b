//! One translation unit: its symbols, data and functions.

use crate::assembly::Assembly;
use crate::source::{EntityId, Source};
use crate::target::{ConventionId, Extensions, Target};
use crate::types::comma_separated;
use crate::{
    Distance, Exceptions, PrimaryMap, Protection, ProtectionClaims, Relocation, Type, allocated,
    finished, ssa,
};

index!(SymbolId, "symbol");

keywords! {
    /// What a symbol is the address of.
    SymbolKind {
        Function = "function",
        Data = "data",
        /// The address of a block, for an indirect jump.
        Label = "label",
        /// One of Wasm's globals. It has an index and no address.
        WasmGlobal = "wasm_global",
    }
}

keywords! {
    /// Which modules see a symbol, and how the linker resolves it.
    Linkage {
        /// Known to this module only, and left out of the symbol table.
        Private = "private",
        Internal = "internal",
        External = "external",
        /// A definition that another may replace, or a reference that may stay unresolved.
        Weak = "weak",
        /// Zeroed data that the linker merges with others of its name.
        Common = "common",
    }
}

keywords! {
    /// An ELF symbol's visibility outside its executable or library.
    Visibility {
        Default = "default",
        Hidden = "hidden",
        Protected = "protected",
    }
}

keywords! {
    /// The TLS model, by which code finds a thread-local variable. Each model is faster than those
    /// before it, and applies in fewer cases.
    ThreadLocal {
        GeneralDynamic = "general_dynamic",
        /// The variable is defined in the executable or library being linked.
        LocalDynamic = "local_dynamic",
        /// The variable is defined in the executable, or in a library that is loaded with it.
        InitialExec = "initial_exec",
        /// The variable is defined in the executable, and so is the code.
        LocalExec = "local_exec",
    }
}

keywords! {
    /// What a function asks of the inliner.
    Inlining {
        Never = "never",
        Allowed = "allowed",
        /// It is worth inlining even if it is somewhat larger.
        Hinted = "hinted",
        Always = "always",
    }
}

keywords! {
    /// How a function's body relates to those that other modules have under its name.
    BodyKind {
        /// If the symbol is weak, the linker may choose one that does something else.
        Plain = "plain",
        /// They all do the same, as under C++'s one-definition rule.
        Equivalent = "equivalent",
        /// They all do the same, and each module that uses the function has its own.
        Discardable = "discardable",
        /// Another module defines the function. This body does the same, and is never written.
        InlineOnly = "inline_only",
    }
}

keywords! {
    /// Which functions get a stack protector, which checks before a return that no write has run
    /// past the end of the function's memory.
    Protector {
        /// Those that allocate as they run, or have a [buffer](crate::Risk::Buffer). A slot of
        /// unknown risk counts as one if it has 8 bytes or more, and its address is exposed.
        Buffers = "buffers",
        /// Those that allocate as they run, have an array, or expose the address of any slot.
        Strong = "strong",
        Always = "always",
    }
}

impl Linkage {
    /// Whether no other module can name the symbol.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }
}

/// A name. It is defined if some data, function or block of the module carries it.
#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// The COMDAT group of the definition. Of the groups with one name, the linker keeps the first.
    pub comdat: Option<String>,
    /// The linker keeps every group with that name. The group then only ties its members together.
    pub keeps_duplicates: bool,
    /// The linker keeps the definition for as long as it keeps that of this other symbol.
    pub associated: Option<SymbolId>,
    /// The symbol resolves within the executable or library being linked (LLVM's `dso_local`), so
    /// code may address it directly.
    pub is_near: bool,
    /// This module's code means its own definition, even if the loader gives the name to another.
    pub binds_locally: bool,
    /// The alignment that this module expects of data that it only declares.
    pub declared_align: Option<u32>,
    /// The address space of data. The symbol stands for its address in that space.
    pub space: ssa::Space,
    /// Each thread has its own copy of this data, and the symbol stands for that of the running
    /// thread.
    pub thread_local: Option<ThreadLocal>,
    /// The source entity that declares a function of another module, for call sites to refer to.
    pub declaration: Option<EntityId>,
    /// The function or data of this module that the symbol is another name for.
    pub alias_of: Option<SymbolId>,
    /// The symbol is an `ifunc`: an alias that stands for the function which its original returns
    /// when the program is loaded.
    pub is_indirect: bool,
    /// The compiler keeps the definition even if nothing uses it, as for C's `used` attribute.
    pub is_used: bool,
    /// The linker keeps the symbol even if nothing uses it.
    pub is_retained: bool,
    /// A call of the function that is left after optimisation gets a warning with this text.
    pub call_warning: Option<String>,
    /// Such a call is an error, with this text.
    pub call_error: Option<String>,
    pub wasm: WasmSymbol,
    /// Where the input text first names the symbol, for messages.
    pub text_offset: Option<usize>,
}

/// What only a Wasm object says of a symbol.
#[derive(Clone, Debug, Default)]
pub struct WasmSymbol {
    /// A function's type. If it is missing, the definition or the first call gives it.
    pub prototype: Option<Prototype>,
    /// The prototype is a *signature*: the very type that Wasm sees, which the C ABI does not lower.
    pub is_exact: bool,
    /// What a symbol of the kind [`SymbolKind::WasmGlobal`] holds.
    pub global: WasmGlobal,
    /// Where the host provides a function, if not in `env` and under its own name.
    pub import_module: Option<String>,
    pub import_name: Option<String>,
    pub export_name: Option<String>,
    /// The data was declared thread-local, so it is wrong in a memory that threads share.
    pub is_single_threaded: bool,
}

impl WasmSymbol {
    /// The prototype, if it is exact.
    pub fn signature(&self) -> Option<&Prototype> {
        self.prototype.as_ref().filter(|_| self.is_exact)
    }
}

/// The type of a Wasm global, and its definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WasmGlobal {
    pub ty: Type,
    pub is_mutable: bool,
    /// The bits of its first value, or `None` if it is imported.
    pub initial: Option<u64>,
}

impl Default for WasmGlobal {
    fn default() -> Self {
        Self {
            ty: Type::I32,
            is_mutable: false,
            initial: None,
        }
    }
}

/// The type of a function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prototype {
    pub params: Vec<Type>,
    pub results: Vec<Type>,
    pub is_variadic: bool,
}

impl std::fmt::Display for Prototype {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let params = comma_separated(&self.params);
        let results = comma_separated(&self.results);
        let suffix = if self.is_variadic { " variadic" } else { "" };
        write!(f, "({params}) -> ({results}){suffix}")
    }
}

impl Symbol {
    /// Whether the executable or library being linked must define it, even if this module does not.
    pub fn is_in_this_library(&self) -> bool {
        match self.linkage {
            Linkage::Private | Linkage::Internal | Linkage::Common => true,
            Linkage::External => self.visibility != Visibility::Default,
            Linkage::Weak => false,
        }
    }

    /// Makes the symbol a mere declaration, once its definition has been dropped.
    pub fn undefine(&mut self) {
        self.linkage = Linkage::External;
        self.comdat = None;
        self.keeps_duplicates = false;
        self.associated = None;
        self.binds_locally = false;
    }

    /// An error whose message is the symbol's name followed by `complaint`.
    pub fn error(&self, complaint: &str) -> crate::Error {
        crate::Error::new(format!("`{}` {complaint}", self.name)).or_at(self.text_offset)
    }

    pub fn new(name: impl Into<String>, kind: SymbolKind, linkage: Linkage) -> Self {
        let is_near = linkage.is_local();
        Self {
            name: name.into(),
            kind,
            linkage,
            visibility: Visibility::Default,
            comdat: None,
            keeps_duplicates: false,
            associated: None,
            is_near,
            binds_locally: false,
            declared_align: None,
            space: ssa::Space::Generic,
            thread_local: None,
            declaration: None,
            alias_of: None,
            is_indirect: false,
            is_used: false,
            is_retained: false,
            call_warning: None,
            call_error: None,
            wasm: WasmSymbol::default(),
            text_offset: None,
        }
    }
}

/// The definition of a data symbol.
#[derive(Clone, Debug)]
pub struct Data {
    pub symbol: SymbolId,
    pub section: Option<String>,
    pub size: u64,
    pub align: u32,
    pub is_writable: bool,
    /// Nothing depends on its address being unique, so the linker may merge equal copies.
    pub is_mergeable: bool,
    /// The section that it names is meant for zeros, and takes no room in the file.
    pub is_zero_filled: bool,
    /// The first bytes. The rest, up to `size`, are zero.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    pub distances: Vec<Distance>,
}

impl Data {
    /// Read-only data that consists of `size` zeros.
    pub fn new(symbol: SymbolId, size: u64) -> Self {
        Self {
            symbol,
            section: None,
            size,
            align: 1,
            is_writable: false,
            is_mergeable: false,
            is_zero_filled: false,
            bytes: Vec::new(),
            relocations: Vec::new(),
            distances: Vec::new(),
        }
    }
}

/// What a function keeps through all stages.
#[derive(Clone, Debug)]
pub struct Header {
    pub symbol: SymbolId,
    pub section: Option<String>,
    pub align: u32,
    /// Data that lies just before the function's first instruction.
    pub prefix: Vec<u8>,
    pub convention: ConventionId,
    /// The source function that this code implements.
    pub entity: Option<EntityId>,
    /// The function sets up a frame pointer even if its code could do without.
    pub wants_frame_pointer: bool,
    /// The function sets up a frame pointer if it makes a call that returns to it.
    pub wants_frame_pointer_unless_leaf: bool,
    /// The frame pointer's register holds nothing else, even if the function does not set it up.
    pub reserves_frame_pointer: bool,
    pub protector: Option<Protector>,
    /// The function touches each page of the stack as its frame grows over it.
    pub probes_stack: bool,
    /// The function begins by calling the C library's `mcount`, for gprof. An inlined copy does not.
    pub is_profiled: bool,
    pub protection: Protection,
    /// The extensions of the instruction set that the code may use.
    pub extensions: Extensions,
    pub exceptions: Option<Box<Exceptions>>,
    /// The function has no caller, so unwinding ends with it.
    pub is_outermost: bool,
    pub inlining: Inlining,
    pub body: BodyKind,
    /// The optimiser leaves the function's variables and code as they are.
    pub is_unoptimised: bool,
    /// Another optimiser has moved, copied and deleted the function's statements, so its stops have
    /// to be worked out from what is left.
    pub is_rearranged: bool,
    /// The code generator may put the blocks in any order, and copy them. Unlike `is_rearranged`,
    /// this never depends on debug information.
    pub is_reorderable: bool,
    /// Where its definition begins in the input text, for messages.
    pub text_offset: Option<usize>,
}

impl Header {
    pub fn new(symbol: SymbolId) -> Self {
        Self {
            symbol,
            section: None,
            align: 1,
            prefix: Vec::new(),
            convention: ConventionId::DEFAULT,
            entity: None,
            wants_frame_pointer: false,
            wants_frame_pointer_unless_leaf: false,
            reserves_frame_pointer: false,
            protector: None,
            probes_stack: false,
            is_profiled: false,
            protection: Protection::default(),
            extensions: Extensions::default(),
            exceptions: None,
            is_outermost: false,
            inlining: Inlining::Allowed,
            body: BodyKind::Plain,
            is_unoptimised: false,
            is_rearranged: false,
            is_reorderable: false,
            text_offset: None,
        }
    }
}

/// A function at one of the three stages.
#[derive(Clone, Debug)]
pub enum Function {
    Ssa(ssa::Function),
    Allocated(allocated::Function),
    Finished(finished::Function),
}

impl Function {
    pub fn header(&self) -> &Header {
        match self {
            Self::Ssa(function) => &function.header,
            Self::Allocated(function) => &function.header,
            Self::Finished(function) => &function.header,
        }
    }

    /// The symbols that stand for the addresses of its blocks.
    pub fn labels(&self) -> Vec<SymbolId> {
        match self {
            Self::Ssa(function) => function.blocks.values().filter_map(|it| it.label).collect(),
            Self::Allocated(function) => {
                function.blocks.values().filter_map(|it| it.label).collect()
            }
            Self::Finished(function) => {
                function.blocks.values().filter_map(|it| it.label).collect()
            }
        }
    }
}

/// One translation unit, which becomes one object.
#[derive(Clone, Debug)]
pub struct Module {
    /// The name of the source file, for the symbol table. It may be empty.
    pub name: String,
    pub target: Target,
    pub claims: ProtectionClaims,
    pub symbols: PrimaryMap<SymbolId, Symbol>,
    pub data: Vec<Data>,
    pub functions: Vec<Function>,
    pub assembly: Assembly,
    pub source: Source,
}

impl Module {
    pub fn new(target: Target) -> Self {
        Self {
            name: String::new(),
            target,
            claims: ProtectionClaims::default(),
            symbols: PrimaryMap::new(),
            data: Vec::new(),
            functions: Vec::new(),
            assembly: Assembly::default(),
            source: Source::default(),
        }
    }
}
