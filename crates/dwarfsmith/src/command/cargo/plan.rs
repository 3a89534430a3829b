//! Decides who generates a crate's code, and which more flags rustc needs if we do.

use std::env;
use std::path::{Path, PathBuf};

use super::build_time::is_for_build;
use super::invocation::Invocation;

/// The options that only LLVM's own pipeline can obey, or that clash with ours.
const UNSUPPORTED_OPTIONS: &[&str] = &[
    "-Clinker-flavor",
    "-Cllvm-args",
    "-Cno-prepopulate-passes",
    "-Cpasses",
    "-Cprofile-generate",
    "-Cprofile-use",
    "-Z",
    "-o",
];

/// The kinds of output that come before any code is generated.
const EARLY_OUTPUTS: &[&str] = &["dep-info", "metadata", "mir"];

pub(super) enum Plan<'a> {
    /// The command generates no code.
    PassThrough,
    /// The code is no part of the user's program.
    ForBuild,
    /// The crate is left to rustc, for this reason.
    Refuse(String),
    Compile(Crate<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// `-Og` for a crate of the workspace.
    Debug,
    /// `-Og` for a dependency, all of which is system code.
    System,
    /// LLVM's optimiser.
    Optimised,
}

/// A crate whose code we generate.
pub(super) struct Crate<'a> {
    pub(super) invocation: &'a Invocation,
    pub(super) mode: Mode,
}

impl<'a> Plan<'a> {
    pub(super) fn new(invocation: &'a Invocation) -> Self {
        if !generates_code(invocation) {
            return Self::PassThrough;
        }
        if is_for_build(invocation) {
            return Self::ForBuild;
        }
        if let Some(feature) = find_unsupported(invocation) {
            return Self::Refuse(format!("{feature} is not supported"));
        }
        let mode = if invocation.is_on("-Copt-level") {
            Mode::Optimised
        } else if is_in_workspace(invocation) {
            Mode::Debug
        } else {
            Mode::System
        };
        Self::Compile(Crate { invocation, mode })
    }
}

fn generates_code(invocation: &Invocation) -> bool {
    let mut printed = invocation.items("--print");
    let is_query = printed.any(|it| !it.starts_with("native-static-libs") && it != "link-args");
    let mut outputs = invocation.items("--emit");
    let links = !invocation.has("--emit") || outputs.any(|it| it.starts_with("link"));
    // With `lto`, a library holds only bitcode, and the program's module takes all of it in.
    let is_bitcode = invocation.is_on("-Clinker-plugin-lto") && is_only_rlib(invocation);
    !invocation.inputs.is_empty() && !is_query && links && !is_bitcode
}

pub(super) fn is_rlib(crate_type: &str) -> bool {
    crate_type == "lib" || crate_type == "rlib"
}

pub(super) fn is_only_rlib(invocation: &Invocation) -> bool {
    invocation.has("--crate-type") && invocation.items("--crate-type").all(is_rlib)
}

/// Cargo names the workspace's sources from its root, and all others by their absolute paths. It
/// builds no program of a dependency's.
fn is_in_workspace(invocation: &Invocation) -> bool {
    let is_program = invocation.items("--crate-type").all(|it| it == "bin");
    is_program || Path::new(&invocation.inputs[0]).is_relative()
}

fn find_unsupported(invocation: &Invocation) -> Option<String> {
    let host = format!("{}-unknown-{}", env::consts::ARCH, env::consts::OS);
    let target = invocation.value("--target").unwrap_or(&host);
    let has_backend = target.starts_with("x86_64-") || target.starts_with("aarch64-");
    if !has_backend || !target.contains("-unknown-linux") {
        return Some(format!("the target `{target}`"));
    }
    if let Some(option) = UNSUPPORTED_OPTIONS.iter().find(|it| invocation.has(it)) {
        return Some(format!("`{option}`"));
    }
    if invocation.is_on("-Clinker-plugin-lto") {
        return Some("`-Clinker-plugin-lto`".into());
    }
    let is_supported = |output: &&str| *output == "link" || EARLY_OUTPUTS.contains(output);
    if let Some(output) = invocation.items("--emit").find(|it| !is_supported(it)) {
        return Some(format!("`--emit={output}`"));
    }
    // These say where rustc's files will be. Cargo always gives them.
    let mut needed = ["--crate-name", "--out-dir", "--emit"].into_iter();
    let missing = needed.find(|option| !invocation.has(option))?;
    Some(format!("a command without `{missing}`"))
}

impl Crate<'_> {
    /// The flags that go after cargo's own, and so take precedence.
    pub(super) fn more_flags(&self) -> Vec<String> {
        let invocation = self.invocation;
        // One module lets us inline the generic functions of other crates.
        let mut flags = vec![
            "--emit=llvm-ir".to_string(),
            "-Clinker-plugin-lto".into(),
            "-Ccodegen-units=1".into(),
            "-Csplit-debuginfo=off".into(),
        ];
        let has_lto = invocation.is_on("-Clto");
        if has_lto {
            // rustc would leave thin LTO to the linker.
            flags.push("-Clto=fat".into());
        }
        match self.mode {
            Mode::Debug => flags.push("-Cno-prepopulate-passes".into()),
            Mode::System => {
                // Above level 1, rustc simplifies and inlines its MIR. It also stops sharing generic
                // instances with the crates that use this one, which could not inline them.
                flags.push("-Cno-prepopulate-passes".into());
                flags.push("-Copt-level=2".into());
                if !invocation.has("-Cdebug-assertions") {
                    flags.push("-Cdebug-assertions=on".into());
                }
            }
            Mode::Optimised if has_lto => {}
            Mode::Optimised => {
                // rustc's own pipeline would stop halfway, and leave the rest to the linker. For
                // `s` and `z`, each function has an attribute that asks for small code.
                let level = invocation.value("-Copt-level");
                let level = level.filter(|&it| it == "1" || it == "3").unwrap_or("2");
                flags.push("-Cno-prepopulate-passes".into());
                flags.push(format!("-Cpasses=default<O{level}>"));
            }
        }
        flags
    }

    /// Whether the crate's object has to carry its bitcode too, for a later LTO.
    pub(super) fn embeds_bitcode(&self) -> bool {
        let invocation = self.invocation;
        let is_wanted = !invocation.has("-Cembed-bitcode") || invocation.is_on("-Cembed-bitcode");
        is_wanted && invocation.items("--crate-type").any(is_rlib)
    }

    /// Whether rustc will run a linker.
    pub(super) fn is_linked(&self) -> bool {
        let mut types = self.invocation.items("--crate-type");
        !self.invocation.has("--crate-type") || types.any(|it| !is_rlib(it) && it != "staticlib")
    }

    /// The archives that rustc will write.
    pub(super) fn archives(&self) -> impl Iterator<Item = PathBuf> {
        let types = self.invocation.items("--crate-type");
        types.filter_map(|crate_type| match crate_type {
            "staticlib" => Some(output(self.invocation, "lib", "a")),
            rlib if is_rlib(rlib) => Some(output(self.invocation, "lib", "rlib")),
            _ => None,
        })
    }

    pub(super) fn ir_file(&self) -> PathBuf {
        output(self.invocation, "", "ll")
    }

    /// Whether a file or an archive's member is one of this crate's modules. rustc lists the
    /// crate's own code first, and then the allocator shim if there is one.
    pub(super) fn has_module(&self, name: &[u8]) -> bool {
        let rest = name.strip_prefix(file_stem(self.invocation).as_bytes());
        rest.is_some_and(|rest| rest.starts_with(b".") && rest.ends_with(b".rcgu.o"))
    }
}

/// What the names of the crate's files have in common.
pub(super) fn file_stem(invocation: &Invocation) -> String {
    let parts = ["--crate-name", "-Cextra-filename"];
    parts.iter().filter_map(|it| invocation.value(it)).collect()
}

/// The path of one of the crate's files.
pub(super) fn output(invocation: &Invocation, prefix: &str, extension: &str) -> PathBuf {
    let folder = Path::new(invocation.value("--out-dir").unwrap_or("."));
    folder.join(format!("{prefix}{}.{extension}", file_stem(invocation)))
}
