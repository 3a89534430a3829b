//! The options that control compilation, and the names of the passes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

#[cfg(feature = "ssa")]
use crate::assembler::Assembler;
#[cfg(feature = "compression")]
use crate::compression::Compression;
#[cfg(feature = "ssa")]
use crate::marked_calls::MarkedCalls;
use crate::timings::Timings;

/// How to compile. Start from [`Options::default`], and set the fields that you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Writes the debug information that the input has. The code is the same either way.
    pub debug_info: bool,
    /// Overrides the DWARF version that the input asks for, which is 5 if it asks for none.
    pub dwarf_version: Option<DwarfVersion>,
    /// Compresses the debug sections of an ELF object. Other containers refuse it, and so do the
    /// ways of writing that give no object.
    #[cfg(feature = "compression")]
    pub compression: Option<Compression>,
    /// Writes 64-bit DWARF, whose linked sections may pass 4 GiB. Only 64-bit ELF has it.
    pub dwarf64: bool,
    /// Splits the DWARF, and has debuggers look for most of it in the file of this name. A relative
    /// name counts from the folder that the source was compiled in. It needs DWARF 5, and ELF or Wasm.
    ///
    /// [`Module::write_split_object`](crate::Module::write_split_object) returns that file. Each
    /// other writer gives its sections with the rest, so the name should then be the object's own.
    pub split_dwarf_file: Option<String>,
    /// With [`split_dwarf_file`](Self::split_dwarf_file), keeps functions and inlined calls in the
    /// object too, so that a backtrace is whole without the other file.
    pub split_dwarf_inlining: bool,
    /// Writes `.debug_names`, with which lldb finds a name without reading all units. It needs
    /// DWARF 5.
    pub name_index: bool,
    /// Writes only what `dwz` reads. The DWARF then has no checksums of source files, and that of a
    /// large module is larger until `dwz` has run.
    pub for_dwz: bool,
    /// Overrides the GPU that the input names, such as `sm_90`, when the output is PTX.
    pub cpu: Option<String>,
    /// Optimises SSA functions in a way that keeps their statements whole and in order. It is meant
    /// for code that no other optimiser has seen. With [`keep_values`](Self::keep_values), it makes
    /// what `dwarfsmith cc -Og` does.
    pub optimise: bool,
    /// More folders whose source files hold system code, besides the usual ones of C, C++ and Rust.
    /// [`optimise`](Self::optimise) keeps neither the statements nor the variables of such code.
    /// After LLVM's optimiser, its lines stop only at instructions of their own.
    /// A relative folder counts from the folder that the source was compiled in.
    pub system_folders: Vec<PathBuf>,
    /// Keeps the value of each variable that the input describes, for as long as it is in scope.
    /// This slows the code down, and cannot bring back what an earlier optimiser has lost.
    pub keep_values: bool,
    /// Uses entry values within inlined calls too. lldb reads those correctly, but gdb shows wrong
    /// numbers.
    pub inlined_entry_values: bool,
    /// Gives each function an ELF section of its own, for a linker's `--gc-sections`. Wasm objects
    /// always keep functions separate.
    pub function_sections: bool,
    /// Gives each piece of data an ELF section of its own. Wasm objects always keep data separate.
    pub data_sections: bool,
    /// Has [`Module::write_sections`](crate::Module::write_sections) give thread-local variables
    /// their locations. Set it only if your object writer heeds
    /// [`Relocation::is_thread_local`](crate::Relocation::is_thread_local). Only x86-64's linkers
    /// have such a relocation.
    pub thread_local_relocations: bool,
    /// Rewrites the paths of source files. Each pair is an old prefix and its replacement, and the
    /// last pair that matches is used.
    pub prefix_map: Vec<(String, String)>,
    /// Checks the compiler's own work after each pass, which is slow. The input is always checked
    /// for what would stop the compiler. This also refuses what would only mislead a debugger: a
    /// position or variable of another function or inlined call, a fragment past the end of its
    /// variable, a field outside its struct, and two variants with one value.
    ///
    /// On x86-64 and AArch64 this also decodes all machine code, and reports at its offset what
    /// its description leaves out: a write, a stack move, a save, a call or an edge of a
    /// [`CodeBuilder`](crate::CodeBuilder), and for a [`RangeBuilder`](crate::RangeBuilder) a line,
    /// range or row inside an instruction, an unlisted call, or a wrong CFA at a call. It also
    /// reports a `CodeBuilder`'s relocation that does not fit its instruction.
    pub verify: bool,
    /// The number of threads to compile with. If it is more than one, they are started for each
    /// module and have ended when it is written.
    ///
    /// By default the work is done on the calling thread or, if that belongs to a rayon pool, on all
    /// of that pool's threads. No thread is started then, unless entries nest more than 64 deep and
    /// so need a larger stack. The result is always the same.
    pub threads: NonZeroUsize,
    #[cfg(feature = "ssa")]
    pub(crate) assembler: Option<Assembler>,
    /// Collects the time of each stage. Only the command sets this.
    pub(crate) timings: Option<Timings>,
    /// Collects the calls that ask for a warning or an error. Only the command sets this.
    #[cfg(feature = "ssa")]
    pub(crate) marked_calls: Option<MarkedCalls>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            debug_info: true,
            dwarf_version: None,
            #[cfg(feature = "compression")]
            compression: None,
            dwarf64: false,
            split_dwarf_file: None,
            split_dwarf_inlining: false,
            name_index: false,
            for_dwz: false,
            cpu: None,
            optimise: false,
            system_folders: Vec::new(),
            keep_values: false,
            inlined_entry_values: false,
            function_sections: false,
            data_sections: false,
            thread_local_relocations: false,
            prefix_map: Vec::new(),
            verify: false,
            threads: NonZeroUsize::MIN,
            #[cfg(feature = "ssa")]
            assembler: None,
            timings: None,
            #[cfg(feature = "ssa")]
            marked_calls: None,
        }
    }
}

/// A version of the DWARF standard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DwarfVersion {
    /// DWARF 4, with GNU extensions for call sites and entry values.
    V4,
    /// DWARF 5.
    V5,
}

/// A step of the pipeline, after which the module can be printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pass {
    /// Reads the input.
    Import,
    /// Simplifies instructions.
    Combine,
    /// Keeps variables' values readable. It does nothing without [`Options::keep_values`].
    KeepValues,
    /// Removes the code that no side effect depends on.
    DeadCode,
    /// Expands the operations that the machine has no instruction for.
    Legalise,
    /// Selects instructions and allocates registers.
    Allocate,
    /// Lays out the frame, and adds the prologue and epilogues.
    Frame,
    /// Encodes the instructions as bytes, which gives finished code.
    Encode,
    /// Promotes slots, inlines calls and so on, straight after [`Import`](Self::Import). It does
    /// nothing without [`Options::optimise`].
    // It stands last so that the others keep their numbers.
    Optimise,
}

impl Pass {
    /// Every pass, in the order in which they run.
    pub const ALL: &[Self] = &[
        Self::Import,
        Self::Optimise,
        Self::Combine,
        Self::KeepValues,
        Self::DeadCode,
        Self::Legalise,
        Self::Allocate,
        Self::Frame,
        Self::Encode,
    ];

    /// Returns the pass's name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Import => "import",
            Self::Optimise => "optimise",
            Self::Combine => "combine",
            Self::KeepValues => "keep-values",
            Self::DeadCode => "dead-code",
            Self::Legalise => "legalise",
            Self::Allocate => "allocate",
            Self::Frame => "frame",
            Self::Encode => "encode",
        }
    }
}
