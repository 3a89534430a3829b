//! Finds the fixtures and reads their directives: comment lines whose text begins with `@`, `$`, `>`, `!` or `=`.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::Result;
use crate::expectation::Expectation;

#[derive(Clone, Default)]
pub(crate) struct Fixture {
    pub(crate) path: PathBuf,
    /// Its path below `fixtures/`.
    pub(crate) name: String,
    pub(crate) clang_flags: Vec<String>,
    pub(crate) linker_flags: Vec<String>,
    /// Flags for dwarfsmith, wherever it makes an object to run or to dump.
    pub(crate) options: Vec<String>,
    pub(crate) companions: Vec<(PathBuf, Role)>,
    /// The architecture to emulate, if the program is not for this machine.
    pub(crate) emulated: Option<String>,
    /// The architectures on which its `run` and `abi` checks are repeated.
    pub(crate) also_on: Vec<String>,
    /// The older clangs from whose IR its programs are built too.
    pub(crate) also_from: Vec<String>,
    /// The one that writes the IR, if it is not the usual.
    pub(crate) older_clang: Option<String>,
    /// It takes seconds to compile, so it is compiled as seldom as can be.
    pub(crate) is_large: bool,
    pub(crate) checks: Vec<Check>,
}

/// How another file becomes part of a fixture's program.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Unit,
    Library,
    CompiledBy(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Abi,
    Compare,
    Dwarfdump,
    Error,
    Explain,
    Gdb,
    Lldb,
    Objdump,
    Print,
    Ptx,
    Run,
    Wasm,
}

const KINDS: &[(&str, Kind)] = &[
    ("abi", Kind::Abi),
    ("compare", Kind::Compare),
    ("dwarfdump", Kind::Dwarfdump),
    ("error", Kind::Error),
    ("explain", Kind::Explain),
    ("gdb", Kind::Gdb),
    ("lldb", Kind::Lldb),
    ("objdump", Kind::Objdump),
    ("print", Kind::Print),
    ("ptx", Kind::Ptx),
    ("run", Kind::Run),
    ("wasm", Kind::Wasm),
];
const LEVELS: &[&str] = &["O0", "O1", "O2", "O3", "Os"];
const VERSIONS: &[(&str, u8)] = &[("dwarf4", 4), ("dwarf5", 5)];

/// A line such as `@ gdb lldb O2`, and what follows it.
#[derive(Clone, Default)]
pub(crate) struct Check {
    /// How many checks stand before it in the file.
    pub(crate) index: usize,
    pub(crate) kinds: Vec<(&'static str, Kind)>,
    pub(crate) levels: Vec<&'static str>,
    pub(crate) versions: Vec<u8>,
    pub(crate) arguments: Vec<String>,
    pub(crate) expectation: Expectation,
    /// A debugger's commands, and what each prints.
    pub(crate) commands: Vec<(String, Expectation)>,
}

pub(crate) fn read_all(folder: &Path) -> Result<Vec<Fixture>> {
    let mut paths = Vec::new();
    walk(folder, &mut paths)?;
    paths.sort();
    let mut fixtures = Vec::new();
    for path in paths {
        let name = path.strip_prefix(folder)?.to_string_lossy().into_owned();
        let mut fixture = Fixture {
            name,
            path,
            ..Fixture::default()
        };
        fixture
            .read()
            .map_err(|message| format!("{}: {message}", fixture.name))?;
        fixtures.push(fixture);
    }
    let (tested, parts): (Vec<_>, Vec<_>) = fixtures
        .into_iter()
        .partition(|fixture| !fixture.checks.is_empty());
    let companions = || tested.iter().flat_map(|fixture| &fixture.companions);
    match parts
        .iter()
        .find(|part| companions().all(|(path, _)| *path != part.path))
    {
        Some(unused) => Err(format!(
            "{} has no check, and no fixture is linked with it",
            unused.name
        )
        .into()),
        None => Ok(tested),
    }
}

fn walk(folder: &Path, paths: &mut Vec<PathBuf>) -> Result {
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.join("Makefile").exists() {
            // A whole project has a test of its own.
        } else if path.is_dir() {
            walk(&path, paths)?;
        } else if ["c", "cc", "cu", "rs", "ll", "dsir", "example"]
            .iter()
            .any(|extension| has_extension(&path, extension))
        {
            paths.push(path);
        }
    }
    Ok(())
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual == extension)
}

pub(crate) fn is_c_family(path: &Path) -> bool {
    has_extension(path, "c") || has_extension(path, "cc")
}

impl Fixture {
    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().expect("a file is in a folder")
    }

    /// Whether a front end has to make IR of it.
    pub(crate) fn is_source(&self) -> bool {
        is_c_family(&self.path) || has_extension(&self.path, "cu") || self.is_rust()
    }

    pub(crate) fn is_rust(&self) -> bool {
        has_extension(&self.path, "rs")
    }

    /// The example of the library whose output it checks.
    pub(crate) fn example(&self) -> Option<&std::ffi::OsStr> {
        self.path
            .file_stem()
            .filter(|_| has_extension(&self.path, "example"))
    }

    /// Whether it is for a GPU, as all in its folder are.
    pub(crate) fn is_ptx(&self) -> bool {
        self.folder().ends_with("ptx")
    }

    /// The triple of an emulated architecture for which we have a C library.
    pub(crate) fn cross_triple(&self) -> Option<&'static str> {
        match self.emulated.as_deref()? {
            "aarch64" => Some("aarch64-linux-gnu"),
            "wasm32" => Some("wasm32-wasi"),
            _ => None,
        }
    }

    pub(crate) fn is_wasm(&self) -> bool {
        self.emulated.as_deref() == Some("wasm32")
    }

    fn comment(&self) -> &'static str {
        if self.is_source() { "//" } else { ";" }
    }

    /// The sign of a directive, and the text after it.
    fn directive<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let (sign, text) = line.strip_prefix(self.comment())?.split_at_checked(1)?;
        "@$>!="
            .contains(sign)
            .then(|| (sign, text.strip_prefix(' ').unwrap_or(text)))
    }

    fn read(&mut self) -> std::result::Result<(), String> {
        let source = std::fs::read_to_string(&self.path).map_err(|error| error.to_string())?;
        // A comment `#name` at the end of a line lets directives say `#name` for that line's number.
        let mark = format!("{} #", self.comment());
        let marks = source
            .lines()
            .zip(1..)
            .filter_map(|(line, number)| Some((line.rsplit_once(&mark)?.1, number)));
        let mut marks: Vec<(&str, u32)> = marks
            .filter(|(name, _)| name.starts_with(char::is_alphabetic))
            .collect();
        marks.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        for (line, number) in source.lines().zip(1..) {
            let Some((sign, text)) = self.directive(line) else {
                continue;
            };
            let numbered = |text: String, (name, line): &(&str, u32)| {
                text.replace(&format!("#{name}"), &line.to_string())
            };
            let text = if sign == "=" {
                text.to_owned()
            } else {
                marks.iter().fold(text.to_owned(), numbered)
            };
            self.add(sign, &text)
                .ok_or_else(|| format!("line {number}: cannot use the directive `{line}`"))?;
        }
        Ok(())
    }

    fn add(&mut self, sign: &str, text: &str) -> Option<()> {
        if sign == "@" {
            return self.add_setting_or_check(&text.split_whitespace().collect::<Vec<_>>());
        }
        let check = self.checks.last_mut()?;
        let is_session = check
            .kinds
            .iter()
            .all(|(_, kind)| matches!(kind, Kind::Gdb | Kind::Lldb));
        if sign == "$" {
            let (command, pattern) = text
                .split_once(" => ")
                .map_or((text, None), |(left, right)| (left, Some(right)));
            let present = pattern.into_iter().map(str::to_owned).collect();
            check.commands.push((
                command.trim().to_owned(),
                Expectation {
                    present,
                    ..Expectation::default()
                },
            ));
            return is_session.then_some(());
        }
        let expectation = if is_session {
            &mut check.commands.last_mut()?.1
        } else {
            &mut check.expectation
        };
        match sign {
            ">" => expectation.present.push(text.to_owned()),
            "!" => expectation.absent.push(text.to_owned()),
            _ if is_session => return None,
            _ => expectation.golden.push(text.to_owned()),
        }
        Some(())
    }

    fn add_setting_or_check(&mut self, words: &[&str]) -> Option<()> {
        match *words {
            ["flags", ref flags @ ..] => self
                .clang_flags
                .extend(flags.iter().map(|&flag| flag.to_owned())),
            ["link", ref flags @ ..] => self
                .linker_flags
                .extend(flags.iter().map(|&flag| flag.to_owned())),
            ["emulate", architecture] => self.emulated = Some(architecture.to_owned()),
            ["also", ref architectures @ ..] => self
                .also_on
                .extend(architectures.iter().map(|&name| name.to_owned())),
            ["from", ref clangs @ ..] => self
                .also_from
                .extend(clangs.iter().map(|&name| name.to_owned())),
            ["large"] => self.is_large = true,
            ["options", ref flags @ ..] => self
                .options
                .extend(flags.iter().map(|&flag| flag.to_owned())),
            ["with", file, ref role @ ..] => {
                let role = match role {
                    [] => Role::Unit,
                    ["as", "library"] => Role::Library,
                    ["by", "clang"] => Role::CompiledBy("clang-22"),
                    ["by", "gcc"] => Role::CompiledBy("gcc"),
                    _ => return None,
                };
                self.companions.push((self.folder().join(file), role));
            }
            _ => {
                let mut check = Check {
                    index: self.checks.len(),
                    ..Check::default()
                };
                for &word in words {
                    if let Some(&kind) = KINDS.iter().find(|(name, _)| *name == word) {
                        check.kinds.push(kind);
                    } else if let Some(level) = LEVELS.iter().find(|&&level| level == word) {
                        check.levels.push(level);
                    } else if let Some(&(_, version)) =
                        VERSIONS.iter().find(|(name, _)| *name == word)
                    {
                        check.versions.push(version);
                    } else {
                        check.arguments.push(word.to_owned());
                    }
                }
                let takes_arguments = !matches!(
                    check.kinds.first()?.1,
                    Kind::Compare | Kind::Gdb | Kind::Lldb | Kind::Run | Kind::Wasm
                );
                (takes_arguments || check.arguments.is_empty()).then(|| self.checks.push(check))?;
            }
        }
        Some(())
    }

    /// Replaces the `=` lines that follow a check.
    pub(crate) fn write_golden(&self, check: &Check, golden: &str) -> Result {
        // Two checks of one file may be blessed at once.
        static WRITING: Mutex<()> = Mutex::new(());
        let _turn = WRITING.lock()?;
        let (mut text, mut seen) = (
            String::new(),
            Fixture {
                path: self.path.clone(),
                ..Fixture::default()
            },
        );
        for line in std::fs::read_to_string(&self.path)?.lines() {
            let before = seen.checks.len();
            match self.directive(line) {
                Some(("=", _)) if before == check.index + 1 => continue,
                Some(("@", words)) => seen
                    .add("@", words)
                    .ok_or("the file changed while it was tested")?,
                _ => {}
            }
            text.extend([line, "\n"]);
            if before == check.index && seen.checks.len() > before {
                text.extend(golden.lines().map(|line| {
                    format!("{}= {line}", self.comment()).trim_end().to_owned() + "\n"
                }));
            }
        }
        Ok(std::fs::write(&self.path, text)?)
    }
}
