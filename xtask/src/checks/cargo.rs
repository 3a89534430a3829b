//! Builds the workspace in `fixtures/cargo` with `dwarfsmith cargo`. In the shell commands here,
//! `$DS` is the compiler under test.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::expectation::Expectation;
use crate::process::CommandExt;
use crate::{Result, Suite};

/// Prints `FILE: ours` or `FILE: theirs` for each file, by whether any of its code is ours.
const WHOSE: &str = r#"whose() {
    for file; do
        llvm-readelf-22 -p .comment "$file" 2>&1 | grep -q '] dwarfsmith' && who=ours || who=theirs
        echo "$file: $who"
    done
}"#;

pub(crate) fn cargo_tests(suite: &Suite) -> Vec<Trial> {
    let trial = |name: &str, test: fn(&Workspace) -> Result| {
        let compiler = suite.compiler.clone();
        Trial::test(format!("cargo::{name}"), move || {
            test(&Workspace::copy(&compiler)?)
        })
    };
    vec![
        trial("debug", |workspace| {
            builds_every_kind_of_target(workspace)?;
            debugs(workspace)?;
            rebuilds_little(workspace)
        }),
        trial("optimised", optimises_with_llvm),
        trial("without_debug_information", builds_bare_libraries),
        trial("library_of_two_types", builds_cdylib_for_build_script),
        trial("another_binary", notices_another_binary),
        trial("refusals", falls_back),
        trial("surroundings", leaves_the_rest_alone),
    ]
}

/// A temporary copy of the workspace, and of its dependencies beside it.
struct Workspace {
    compiler: PathBuf,
    folder: TempDir,
}

impl Workspace {
    fn copy(compiler: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        let folder = builder.prefix("naïve, project").tempdir()?;
        let fixture = crate::root().join("fixtures/cargo/.");
        let mut copy = Command::new("cp");
        copy.arg("-r").arg(fixture).arg(folder.path()).run()?;
        let compiler = compiler.to_owned();
        Ok(Self { compiler, folder })
    }

    fn root(&self) -> PathBuf {
        self.folder.path().join("workspace")
    }

    /// Runs a line of shell that has to succeed. Lines of its output have to match the patterns in
    /// order, and none may match a pattern that begins with `!`.
    fn check(&self, line: &str, patterns: &[&str]) -> Result {
        let mut shell = Command::new("sh");
        shell.current_dir(self.root()).env("DS", &self.compiler);
        // The cargo that runs these tests must not configure the ones that they run.
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            let is_location = text == "CARGO_HOME" || text.starts_with("RUSTUP");
            if !is_location && (text.starts_with("CARGO") || text.starts_with("RUST")) {
                shell.env_remove(&name);
            }
        }
        shell.env("LC_ALL", "C.UTF-8");
        let output = shell.args(["-c", &format!("{WHOSE}\n{line}")]).run()?;

        let mut expectation = Expectation::default();
        for &pattern in patterns {
            match pattern.strip_prefix('!') {
                Some(absent) => expectation.absent.push(absent.into()),
                None => expectation.present.push(pattern.into()),
            }
        }
        let result = expectation.check_patterns(&output);
        Ok(result.map_err(|message| format!("from `{line}`, {message}"))?)
    }

    /// The place, as in `src/main.rs:7`, of the line that ends in `#mark`.
    fn place(&self, file: &str, mark: &str) -> Result<String> {
        let text = fs::read_to_string(self.root().join(file))?;
        let index = text.lines().position(|line| line.ends_with(mark));
        Ok(format!("{file}:{}", index.ok_or("a mark is missing")? + 1))
    }
}

fn builds_every_kind_of_target(workspace: &Workspace) -> Result {
    workspace.check(
        r#""$DS" cargo --strict build 2> log && cargo_said=$(grep -c 'never used' log) &&
           echo "warnings: $cargo_said" && target/debug/app && cd target/debug &&
           whose app libfor_c.so deps/libshapes-*.rlib deps/liboutside-*.rlib &&
           whose deps/libgenerator-*.rlib deps/libmacros-*.so build/*/build-script-build && ls deps"#,
        &[
            "warnings: 1",
            "Grüße 42 true",
            "app: ours",
            "libfor_c.so: ours",
            "deps/libshapes-[..]: ours",
            "deps/liboutside-[..]: ours",
            "deps/libgenerator-[..]: theirs",
            "deps/libmacros-[..]: theirs",
            "build/[..]: theirs",
            "![..].ll",
        ],
    )?;
    // GNU ld takes no bitcode, and finds members only through the archive's symbol table.
    workspace.check(
        "gcc -fno-use-linker-plugin for_c/main.c target/debug/libfor_c.a -o static && ./static &&
         gcc for_c/main.c target/debug/libfor_c.so -o shared && ./shared",
        &[],
    )?;
    workspace.check(
        r#""$DS" cargo test --strict 2>&1 && "$DS" cargo run --strict -q --example allocator &&
           whose $(ls target/debug/deps/threads-* | grep -v '\.d$')"#,
        &[
            "test a_panic_stays_in_its_thread ... ok",
            "test a_dependency_checks_for_overflow [..] ok",
            "test shapes/src/lib.rs - total [..] ok",
            "[6, 6]",
            "[..]threads-[..]: ours",
        ],
    )?;
    let exit = r#""$DS" cargo run -q -- --strict; echo "status $?""#;
    workspace.check(exit, &["status 7"])
}

fn debugs(workspace: &Workspace) -> Result {
    let overflow = workspace.place("src/main.rs", "#overflow")?;
    workspace.check(
        r#"RUST_BACKTRACE=1 target/debug/app panic; echo "status $?""#,
        &[
            "attempt to multiply with overflow",
            "[..]shapes::total::{{closure}}",
            "[..]outside::fold_by",
            "[..]app::main",
            &format!("at ./{overflow}:[..]"),
            "dropped",
            "status 101",
        ],
    )?;

    let scaled = workspace.place("shapes/src/lib.rs", "#scaled")?;
    let call = workspace.place("src/main.rs", "#call")?;
    workspace.check(
        &format!(
            "rust-gdb -batch -nx -ex 'b {scaled}' -ex run -ex 'p unused' -ex c -ex 'p unused' \
             -ex 'p *shape' -ex bt -ex 'frame function app::main' -ex 'info locals' target/debug/app"
        ),
        &[
            "$1 = 109",
            "$2 = 112",
            "$3 = shapes::Shape::Strip{length: 12}",
            "#1 [..]outside::fold_by[..]",
            &format!("#3 [..]app::main () at {call}"),
            "shapes = Vec(size=2) = {shapes::Shape::Square(3), shapes::Shape::Strip{length: 12}}",
            "name = \"Grüße\"",
        ],
    )?;
    // rust-lldb knows only the plain name.
    workspace.check(
        &format!(
            r#"mkdir bin && ln -s "$(command -v lldb-22)" bin/lldb && PATH="$PWD/bin:$PATH" \
               rust-lldb -b -o 'b {scaled}' -o run -o 'v unused' -o 'f 3' -o 'v name' target/debug/app"#
        ),
        &["[..] unused = 109", "[..] name = \"Grüße\"[..]"],
    )
}

fn rebuilds_little(workspace: &Workspace) -> Result {
    let build_ours = r#"RUSTC_WRAPPER="$DS" cargo build -p app && whose target/debug/app"#;
    let build_theirs = "cargo build -p app && whose target/debug/app";
    let nothing = "![..]Compiling[..]";
    workspace.check(build_theirs, &["[..]: theirs"])?;
    workspace.check(build_ours, &[nothing, "[..]: ours"])?;
    workspace.check(build_theirs, &[nothing, "[..]: theirs"])?;
    workspace.check(
        &format!("sed -i 's/area \\* SCALE/area * 5/' shapes/src/lib.rs && {build_ours} && target/debug/app"),
        &[
            "Compiling shapes [..]",
            "Compiling app [..]",
            "!Compiling outside [..]",
            "!Compiling macros [..]",
            "Grüße 105 true",
        ],
    )
}

/// Only a binary's contents count. A package manager may install one with a time in the past.
fn notices_another_binary(workspace: &Workspace) -> Result {
    let build = |first: &str, pattern| {
        let line = format!("cd ../generator && {first} && ../copy cargo build");
        workspace.check(&line, &[pattern])
    };
    let copy = r#""$DS" cargo build -q && cp "$DS" ../copy"#;
    build(copy, "!Compiling [..]")?;
    let change = "echo >> ../copy && touch -d 2001-01-01 ../copy";
    build(change, "Compiling generator [..]")
}

fn optimises_with_llvm(workspace: &Workspace) -> Result {
    workspace.check(
        r#""$DS" cargo run --strict -q --release && cd target/release &&
           whose deps/liboutside-*.rlib deps/libgenerator-*.rlib && llvm-nm-22 --demangle app"#,
        &[
            "Grüße 42 false",
            "[..]: ours",
            "[..]: theirs",
            "![..]fold_by[..]",
        ],
    )?;
    // Unless cargo turns it off, an object carries its bitcode for a later LTO.
    workspace.check(
        r#"printf '#![no_std]\npub fn f() -> i32 { 7 }' > seven.rs &&
           "$DS" rustc seven.rs -g --crate-name seven --crate-type lib --emit link --out-dir . &&
           whose libseven.rlib && llvm-ar-22 x libseven.rlib &&
           llvm-objcopy-22 --dump-section .llvmbc=seven.bc seven.*.o && llvm-dis-22 < seven.bc"#,
        &["libseven.rlib: ours", "ret i32 7[..]"],
    )?;
    // LTO brings in the standard library, which detects features with inline assembly.
    workspace.check(
        r#""$DS" cargo run --strict -q --profile thin detect && whose target/thin/app"#,
        &["Grüße 42 false", "SSE4.2: true", "[..]: ours"],
    )
}

/// Such a library looks much like one that is only for a build script.
fn builds_bare_libraries(workspace: &Workspace) -> Result {
    let build = r#"cd ../outside && "$DS" cargo build --config profile.dev.debug=false"#;
    let whose = "whose target/debug/liboutside.rlib";
    for flags in ["", "--config profile.dev.debug-assertions=false"] {
        let line = format!("{build} --strict {flags} && {whose}");
        workspace.check(&line, &["[..]: ours"])?;
    }

    // Here nothing tells them apart, until a program uses the library.
    let unstripped = format!("{build} --config profile.dev.strip=false");
    let add_program = "echo 'fn main() {}' > ../outside/src/main.rs";
    let warning = "warning: `outside` is left to LLVM: without `--target`[..]";
    workspace.check(&format!("{add_program} && {unstripped}"), &[warning])?;
    let error = "error: dwarfsmith cannot compile `outside`: [..]";
    workspace.check(&format!("! ({unstripped} --strict)"), &[error])?;
    workspace.check(&format!("{unstripped} --strict --target host-tuple"), &[])?;

    workspace.check(
        r#"cd ../generator && sed -i 's/"generator"/"build_script_kit"/' Cargo.toml &&
           "$DS" cargo build && whose target/debug/libbuild_script_kit.rlib"#,
        &["[..]: ours"],
    )
}

/// A build script may use a library that is a `cdylib` too. That does not make it a program.
fn builds_cdylib_for_build_script(workspace: &Workspace) -> Result {
    workspace.check(
        r#"cd ../generator &&
           printf '[lib]\ncrate-type = ["cdylib", "rlib"]\n' >> Cargo.toml &&
           printf '[dependencies]\noutside.path = "../outside"\n' >> Cargo.toml &&
           "$DS" cargo new --vcs none --edition 2024 ../user && cd ../user &&
           printf '[build-dependencies]\ngenerator.path = "../generator"\n' >> Cargo.toml &&
           echo 'fn main() {}' > build.rs &&
           "$DS" cargo run --strict"#,
        &["Hello, world!"],
    )
}

fn falls_back(workspace: &Workspace) -> Result {
    let large = "--config 'build.rustflags=[\"-Ccode-model=large\"]'";
    let warning = |name| format!("warning: `{name}` is left to LLVM: [..]code model[..]");
    let run = format!(r#""$DS" cargo run {large}"#);
    let expected = [&warning("outside"), &warning("app"), "Grüße 42 true"];
    workspace.check(&run, &expected)?;
    // Crates that are fresh must not slip past `--strict`.
    let error = "error: dwarfsmith cannot compile `outside`: [..]code model[..]";
    workspace.check(&format!("! {run} --strict"), &[error])?;

    workspace.check(
        r#"cd ../generator && "$DS" cargo rustc -- --emit asm && ls target/debug/deps/*.s"#,
        &["warning: `generator` is left to LLVM: `--emit=asm` is not supported"],
    )
}

fn leaves_the_rest_alone(workspace: &Workspace) -> Result {
    let in_generator =
        |line: &str, patterns| workspace.check(&format!("cd ../generator && {line}"), patterns);
    in_generator(r#""$DS" cargo check --strict"#, &["Finished [..]"])?;
    in_generator(
        r#"echo 'const X: u8 = "";' >> src/lib.rs && ! cargo build -q 2> theirs &&
           ! "$DS" cargo build -q 2> ours && diff theirs ours && cat ours"#,
        &["error[E0308]: mismatched types"],
    )?;

    let compile = "main.rs --crate-name main --emit link --out-dir .";
    let write_source = "echo 'fn main() {}' > main.rs";
    let patterns = [
        "error: linking with [..] failed: exit status: 9",
        "[..]no way",
    ];
    let failing_linker = format!(
        r#"{write_source} && printf '#!/bin/sh\necho no way; exit 9' > linker && chmod +x linker &&
           ! "$DS" rustc {compile} -Clinker=./linker"#
    );
    workspace.check(&failing_linker, &patterns)?;
    let killed = format!(
        r#"printf '#!/bin/sh\nkill -TERM $$' > rustc-fake && chmod +x rustc-fake &&
           mkdir tmp && TMPDIR=tmp "$DS" ./rustc-fake {compile}; echo "status $?" && rmdir tmp"#
    );
    workspace.check(&killed, &["status 143"])?;

    workspace.check(
        r#""$DS" --help && "$DS" help cargo"#,
        &[
            "Commands:",
            "cargo Stand in [..]",
            "[..]Those of cargo, and --strict",
        ],
    )?;
    // An input may be named like a program.
    workspace.check(
        r#"echo 'define void @f() { ret void }' | tee rustc > cargo &&
           "$DS" rustc && "$DS" cargo -o other.o && whose rustc.o other.o"#,
        &["rustc.o: ours", "other.o: ours"],
    )
}
