//! Links one program for x86-64 Windows with each linker, runs it, and debugs it.

use std::path::{Path, PathBuf};

use super::wine::Wine;
use super::{X86_64, c_source, cranelift_object, expect, our_object};
use crate::Result;
use crate::process::CommandExt;
use crate::sandbox::Sandbox;

const RUNTIME: &str = "/usr/x86_64-w64-mingw32/lib";

/// Each linker, and the flags for the objects that it gets.
const BUILDS: [(&str, &[&str]); 2] = [
    ("ld.lld-22", &["--function-sections", "--data-sections"]),
    ("ld.bfd", &["--dwarf-version=4"]),
];

/// Each count is that of the instructions in three calls, and in their callees.
const OUTPUT: &[&str] = &[
    "hook 0",
    "hook 1",
    "hook 2",
    "hook 3",
    "pushes: 0 wrong of 84",
    "saves_early: 0 wrong of 69",
    "realigns: 0 wrong of 84",
    "stores_frame_pointer: 0 wrong of 60",
    "wrapped: 0 wrong of 51",
    "grows_later: 0 wrong of 120",
    "huge: 0 wrong of 69",
    "shared: 0 wrong of 57",
    "sum: 0 wrong of [..]",
    "caught: hello from a string",
    "catcher 77",
    "counter 42 44",
    "zeros 0, aligned 0 0",
    "pointers from a string, 0",
    "section 7, weak 9 2, shared 9",
    "thread-local 7 6",
    "hook 3",
    "hook 2",
    "hook 1",
];

/// Each command of the session in gdb, and the lines that it has to print.
const SESSION: &[(&str, &[&str])] = &[
    // There the callee has overwritten the registers that it saved.
    ("break frames.c:12", &[]),
    ("continue", &[]),
    (
        "up",
        &["#1 [..] in pushes (n=n@entry=21) at [..]frames.c:4"],
    ),
    ("info locals", &["real = 21", "twice = 42"]),
    ("print counter", &["$1 = 40"]),
    ("continue", &[]),
    ("up", &["#1 [..] in sum (count=4) at [..]cranelift.txt:6"]),
    ("print half", &["$2 = 4"]),
    ("print total", &["$3 = 100"]),
    ("up", &["#2 [..] in main ([..]"]),
    ("ignore 1 3", &[]),
    ("continue", &[]),
    (
        "backtrace",
        &[
            "#1 [..] in jitted (kept=kept@entry=33, lost=<optimized out>) at [..]jitted.c:2",
            "#2 [..] in run_jitted ([..]",
        ],
    ),
    ("kill", &[]),
];

pub(super) fn run_and_debug(sandbox: &Sandbox) -> Result {
    let mut clang = sandbox.command("clang-22");
    clang.arg(format!("--target={X86_64}"));
    clang.args(["-O1", "-g", "-c"]).arg(c_source("main.c"));
    let others = [
        sandbox.produce("main.o", &mut clang)?,
        cranelift_object(sandbox, X86_64)?,
    ];
    let [code, image] = ["code", "image"].map(|name| sandbox.new_path(name));
    let mut jit = sandbox.example("windows_image".as_ref(), &code);
    jit.arg(&image).run()?;

    let wine = Wine::new(sandbox)?;
    let (commands, replies): (Vec<_>, Vec<_>) = SESSION.iter().copied().unzip();
    for (linker, flags) in BUILDS {
        let mut objects = others.to_vec();
        for name in ["frames", "symbols", "comdats", "comdats"] {
            objects.push(our_object(sandbox, format!("{name}.dsir"), flags)?);
        }
        let program = link(sandbox, linker, &objects)?;
        let output = wine.run(&program)?;
        expect(&output, OUTPUT)?;
        if output.matches("hook 0").count() != 1 {
            return Err(format!("{linker} kept a comdat twice:\n{output}").into());
        }
        let session = wine.debug(&[&program, &code, &image], &commands)?;
        expect(&session, &replies.concat())?;
    }
    Ok(())
}

fn link(sandbox: &Sandbox, linker: &str, objects: &[PathBuf]) -> Result<PathBuf> {
    let mut command = sandbox.command(linker);
    command.args(["-m", "i386pep", "--gc-sections", "--stack", "4194304"]);
    command.arg(Path::new(RUNTIME).join("crt2.o")).args(objects);
    command.args(["-L", RUNTIME, "--start-group"]);
    command.args(["-lmingw32", "-lmingwex", "-lmsvcrt", "-lkernel32"]);
    sandbox.produce("program.exe", command.arg("--end-group"))
}
