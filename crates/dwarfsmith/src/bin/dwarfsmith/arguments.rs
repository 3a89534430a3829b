use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use dwarfsmith::{DwarfVersion, Options, Pass};

use crate::files::STANDARD_STREAM;

const EXAMPLES: &str = "\
Examples:
  clang -O2 -g -S -emit-llvm prog.c && dwarfsmith prog.ll -o prog.o && cc prog.o -o prog
  dwarfsmith prog.ll --print-after encode";

/// Compiles LLVM IR or .dsir text to an object file whose optimised code can be debugged
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// LLVM IR text or .dsir text, or - for standard input
    pub(crate) input: PathBuf,

    /// Where to write, or - for standard output [default: INPUT's name with .o, in the current folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Write this version of DWARF, whatever the input asks for
    #[arg(long, value_name = "VERSION", value_parser = dwarf_version())]
    dwarf_version: Option<DwarfVersion>,

    /// The GPU to write PTX for: sm_80 or later [default: the one that the input names]
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,

    /// Leave out the debug information. The code stays the same
    #[arg(long)]
    no_debug_info: bool,

    /// Keep every variable's value for as long as it is in scope, at some cost in speed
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
    #[arg(long, value_name = "OLD=NEW", value_parser = prefixes)]
    prefix_map: Vec<(String, String)>,

    /// Stop after a pass and write .dsir text, by default to standard output
    #[arg(long, value_name = "PASS", value_parser = pass())]
    pub(crate) print_after: Option<Pass>,

    /// Check the compiler's own work after each pass
    #[arg(long)]
    verify: bool,

    /// How many threads to use [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub(crate) jobs: Option<NonZeroUsize>,
}

fn dwarf_version() -> impl TypedValueParser<Value = DwarfVersion> {
    PossibleValuesParser::new(["4", "5"])
        .map(|version| if version == "4" { DwarfVersion::V4 } else { DwarfVersion::V5 })
}

fn prefixes(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(old, new)| (old.into(), new.into())).ok_or("it has no `=`")
}

fn pass() -> impl TypedValueParser<Value = Pass> {
    let names = PossibleValuesParser::new(Pass::ALL.iter().map(|pass| pass.name()));
    names.map(|name| *Pass::ALL.iter().find(|pass| pass.name() == name).expect("clap checked the name"))
}

impl Arguments {
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options.debug_info = !self.no_debug_info;
        options.dwarf_version = self.dwarf_version;
        options.cpu = self.cpu.clone();
        options.keep_values = self.keep_values;
        options.inlined_entry_values = self.inlined_entry_values;
        options.function_sections = self.function_sections;
        options.data_sections = self.data_sections;
        options.prefix_map = self.prefix_map.clone();
        options.verify = self.verify;
        options
    }

    pub(crate) fn output(&self) -> PathBuf {
        match (&self.output, self.input.file_name()) {
            (Some(path), _) => path.clone(),
            _ if self.print_after.is_some() => STANDARD_STREAM.into(),
            (None, Some(name)) if name != STANDARD_STREAM => PathBuf::from(name).with_extension("o"),
            _ => "a.o".into(),
        }
    }
}
