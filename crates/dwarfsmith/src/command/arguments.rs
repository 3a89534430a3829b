//! The command line, as clap parses it.
//!
//! The doc comments on these types and their fields are the text of `--help`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, FromArgMatches};

use super::paths::STANDARD_STREAM;
use super::products::SplitMode;
use crate::timings::Timings;
use crate::{Compression, DwarfVersion, Options, Pass};

const EXAMPLES: &str = "\
Examples:
  make CC=\"dwarfsmith cc\" CXX=\"dwarfsmith c++\" CFLAGS=\"-Og -g\" CXXFLAGS=\"-Og -g\"
  DWARFSMITH_CLANG=clang-22 dwarfsmith cc --strict -Og -g prog.c -o prog
  dwarfsmith cargo test --strict
  RUSTC_WRAPPER=dwarfsmith cargo run
  dwarfsmith explain prog.c main -O2
  clang -O2 -g -S -emit-llvm prog.c && dwarfsmith prog.ll -o prog.o && cc prog.o -o prog
  dwarfsmith prog.ll --print-after encode

At -Og, and in cargo's debug builds, each of your statements stops and each variable shows.
At -O1 and above LLVM's optimiser runs first, and loses some of both.";

/// Compiles LLVM IR or .dsir text to an object file with DWARF, or stands in for cc or cargo
#[derive(clap::Parser)]
#[command(
    version,
    after_help = EXAMPLES,
    args_conflicts_with_subcommands = true,
    arg_required_else_help = true
)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub(super) subcommand: Option<Subcommand>,

    #[command(flatten)]
    pub(super) compile: Option<Compile>,
}

impl Arguments {
    /// Parses a command line, or else exits with a message or with the help.
    pub(super) fn from_words(words: Vec<OsString>) -> Self {
        let mut command = Self::command();
        // `dwarfsmith cargo` has been taken care of before, so this subcommand only shows in the
        // help. A first word that is still `cargo` names an input.
        if cfg!(unix) && words.get(1).is_none_or(|word| word != "cargo") {
            command = command.subcommand(cargo_help());
        }
        let matches = command.get_matches_from(words);
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

fn cargo_help() -> clap::Command {
    let arguments = clap::Arg::new("ARGUMENTS").num_args(0..);
    clap::Command::new("cargo")
        .about("Stand in for cargo: rustc makes the IR, dwarfsmith the objects, and rustc links")
        .disable_help_flag(true)
        .arg(arguments.help("Those of cargo, and --strict"))
}

#[derive(clap::Subcommand)]
pub(super) enum Subcommand {
    /// Stand in for the C compiler: clang makes the IR, dwarfsmith the object, and clang links
    #[command(disable_help_flag = true)]
    Cc {
        /// Those of clang, and --strict, --for-dwz, --keep-values and --inlined-entry-values
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Stand in for the C++ compiler: clang++ makes the IR, dwarfsmith the object, and clang++ links
    #[command(name = "c++", disable_help_flag = true)]
    Cxx {
        /// Those of clang++, and --strict, --for-dwz, --keep-values and --inlined-entry-values
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Show where each variable of a function is at each instruction, or why it is optimised out
    Explain(Explain),
}

#[derive(clap::Args)]
pub(super) struct Explain {
    /// LLVM IR text, .dsir text, - for standard input, or C or C++ source, whose flags for clang may
    /// stand anywhere on the line
    pub(super) input: PathBuf,

    /// The function's symbol, or its name in the source
    pub(super) function: String,

    /// Show only these variables
    pub(super) variables: Vec<String>,

    /// Write JSON, for tools
    #[arg(long)]
    pub(super) json: bool,

    /// Assemble inline and module-level assembly with this clang, llvm-mc or GNU as [default: clang,
    /// or else as]
    #[arg(long, value_name = "PROGRAM")]
    pub(super) assembler: Option<PathBuf>,

    /// Explain the code that --optimise makes
    #[arg(long)]
    optimise: bool,

    /// With --optimise, treat the source files in this folder as system code
    #[arg(long, value_name = "FOLDER", requires = "optimise")]
    system_folder: Vec<PathBuf>,

    /// Explain the code that --keep-values makes
    #[arg(long)]
    keep_values: bool,

    /// Use entry values within inlined calls too
    #[arg(long)]
    inlined_entry_values: bool,
}

#[derive(clap::Args)]
pub(super) struct Compile {
    /// LLVM IR text or .dsir text, or - for standard input
    pub(super) input: PathBuf,

    /// Where to write, or - for standard output [default: INPUT's name with .o, in the current
    /// folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Write this version of DWARF, whatever the input asks for
    #[arg(long, value_name = "VERSION", value_parser = dwarf_version_parser())]
    dwarf_version: Option<DwarfVersion>,

    /// Compress the debug sections of an ELF object
    #[arg(long, value_name = "FORMAT", value_parser = compression_parser())]
    compress_debug_sections: Option<Compression>,
    /// Write 64-bit DWARF, whose linked sections may pass 4 GiB
    #[arg(long)]
    dwarf64: bool,

    /// Keep most of the DWARF from the linker, in a .dwo file beside the output or in the output
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "split")]
    pub(super) split_dwarf: Option<SplitMode>,

    /// With --split-dwarf, also give the linker what a backtrace needs of inlined calls
    #[arg(long, requires = "split_dwarf")]
    split_dwarf_inlining: bool,

    /// Write .debug_names, with which lldb finds a name without reading all units
    #[arg(long)]
    name_index: bool,

    /// Write only the DWARF that dwz reads, without the checksums of source files
    #[arg(long)]
    for_dwz: bool,

    /// The GPU to write PTX for: sm_80 or later [default: the one that the input names]
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,

    /// Leave out the debug information. The code stays the same
    #[arg(long)]
    no_debug_info: bool,

    /// Optimise a front end's unoptimised code, keeping its statements whole and in order
    #[arg(long)]
    optimise: bool,

    /// With --optimise, treat the source files in this folder as system code, which is not debugged
    #[arg(long, value_name = "FOLDER", requires = "optimise")]
    system_folder: Vec<PathBuf>,

    /// Keep the value of each variable that the input still describes, at some cost in speed
    #[arg(long)]
    keep_values: bool,

    /// Use entry values within inlined calls too. For lldb only: gdb shows wrong numbers for them
    #[arg(long)]
    inlined_entry_values: bool,

    /// Give each function a section of its own, for the linker's --gc-sections
    #[arg(long)]
    function_sections: bool,

    /// Give each variable a section of its own
    #[arg(long)]
    data_sections: bool,

    /// Write NEW for OLD at the start of source paths. Of several that match, the last is used
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_prefix_pair)]
    prefix_map: Vec<(String, String)>,

    /// Assemble inline and module-level assembly with this clang, llvm-mc or GNU as [default: clang,
    /// or else as]
    #[arg(long, value_name = "PROGRAM")]
    pub(super) assembler: Option<PathBuf>,

    /// Stop after a pass and write .dsir text, by default to standard output
    #[arg(long, value_name = "PASS", value_parser = pass_parser())]
    pub(super) print_after: Option<Pass>,

    /// Check the compiler's own work after each pass
    #[arg(long)]
    verify: bool,

    /// Show how long each stage took, on standard error
    #[arg(long)]
    timings: bool,

    /// Use at most this many threads [default: one for each core, or what make's jobserver allows]
    #[arg(short, long, value_name = "N")]
    pub(super) jobs: Option<NonZeroUsize>,
}

fn dwarf_version_parser() -> impl TypedValueParser<Value = DwarfVersion> {
    PossibleValuesParser::new(["4", "5"]).map(|version| match version.as_str() {
        "4" => DwarfVersion::V4,
        "5" => DwarfVersion::V5,
        _ => unreachable!("clap checked the version"),
    })
}

fn compression_parser() -> impl TypedValueParser<Value = Compression> {
    PossibleValuesParser::new(["zlib", "zstd"]).map(|format| match format.as_str() {
        "zlib" => Compression::Zlib,
        "zstd" => Compression::Zstd,
        _ => unreachable!("clap checked the format"),
    })
}

/// Splits `OLD=NEW` at its first `=`.
fn parse_prefix_pair(text: &str) -> Result<(String, String), &'static str> {
    let (old, new) = text.split_once('=').ok_or("it has no `=`")?;
    Ok((old.into(), new.into()))
}

fn pass_parser() -> impl TypedValueParser<Value = Pass> {
    let names = Pass::ALL.iter().map(|pass| pass.name());
    PossibleValuesParser::new(names).map(|name| {
        let pass = Pass::ALL.iter().find(|pass| pass.name() == name);
        *pass.expect("clap checked the name")
    })
}

impl Explain {
    pub(super) fn options(&self) -> Options {
        Options {
            optimise: self.optimise,
            keep_values: self.keep_values,
            inlined_entry_values: self.inlined_entry_values,
            system_folders: self.system_folder.clone(),
            ..Options::default()
        }
    }
}

impl Compile {
    pub(super) fn options(&self) -> Options {
        Options {
            debug_info: !self.no_debug_info,
            dwarf_version: self.dwarf_version,
            compression: self.compress_debug_sections,
            dwarf64: self.dwarf64,
            // The name depends on the output, and the input may ask for it too.
            split_dwarf_file: None,
            split_dwarf_inlining: self.split_dwarf_inlining,
            name_index: self.name_index,
            for_dwz: self.for_dwz,
            cpu: self.cpu.clone(),
            optimise: self.optimise,
            keep_values: self.keep_values,
            inlined_entry_values: self.inlined_entry_values,
            function_sections: self.function_sections,
            data_sections: self.data_sections,
            thread_local_relocations: false,
            prefix_map: self.prefix_map.clone(),
            system_folders: self.system_folder.clone(),
            verify: self.verify,
            // The command has started its own pool.
            threads: NonZeroUsize::MIN,
            assembler: None,
            timings: self.timings.then(Timings::default),
            marked_calls: None,
        }
    }

    /// Where to write: the path given with `-o`, or else the default for the kind of output.
    pub(super) fn output(&self) -> PathBuf {
        if let Some(path) = &self.output {
            return path.clone();
        }
        if self.print_after.is_some() {
            return STANDARD_STREAM.into();
        }
        match self.input.file_name() {
            Some(name) if name != STANDARD_STREAM => PathBuf::from(name).with_extension("o"),
            _ => "a.o".into(),
        }
    }
}
