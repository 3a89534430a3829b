//! The `gdb` and `lldb` checks: runs a session of commands in batch mode, and matches each reply.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::fixture::{Check, DwarfVersion, Emulated, Language};
use crate::process::{ChildGuard, CommandExt, wait_for};
use crate::sandbox::{Linker, Sandbox};
use crate::{Result, wasm};

pub(super) const GDB_PROMPT: &str = "(gdb) ";
const LLDB_PROMPT: &str = "(lldb) ";

const LLDB_SETTINGS: [&str; 2] = [
    // Containers often forbid turning address randomisation off.
    "target.disable-aslr false",
    "symbols.enable-external-lookup false",
];

/// A function that debugs a program with these commands, and returns what each of them printed.
type Debugger = fn(&Sandbox, &Path, &[&str]) -> Result<Vec<String>>;

/// Builds the program, runs the check's commands, and matches their replies.
pub(super) fn session(
    sandbox: &Sandbox,
    check: &Check,
    version: DwarfVersion,
    debugger: Debugger,
) -> Result {
    let mut expectations = check.commands.iter().map(|command| &command.expectation);
    if !expectations.any(|expectation| expectation.has_patterns()) {
        return Err("the session expects nothing".into());
    }
    let program = sandbox.our_program(linker_for(sandbox, version), version)?;
    let texts: Vec<&str> = check.commands.iter().map(|it| &it.text[..]).collect();
    let replies = debugger(sandbox, &program, &texts)?;

    // A failure shows the session up to the command at fault.
    let mut transcript = String::new();
    for (index, command) in check.commands.iter().enumerate() {
        transcript += &format!("$ {}\n", command.text);
        let Some(reply) = replies.get(index) else {
            return Err(format!("the debugger gave up:\n{transcript}").into());
        };
        let normalised = normalise_reply(&command.text, reply);
        if let Err(message) = command.expectation.check_patterns(&normalised) {
            return Err(format!("\n{transcript}{message}").into());
        }
        transcript += reply;
    }
    Ok(())
}

/// A session runs with both versions of DWARF, so giving each its own linker tries both for free.
fn linker_for(sandbox: &Sandbox, version: DwarfVersion) -> Linker {
    let linkers = sandbox.linkers();
    match version {
        DwarfVersion::V4 => linkers[0],
        DwarfVersion::V5 => linkers[linkers.len() - 1],
    }
}

/// Makes one pattern serve both debuggers. It reduces the reply to a `p` command to the value, and
/// ends a reply that shows the current source line with `line NUMBER`.
fn normalise_reply(command: &str, reply: &str) -> String {
    let mut lines: Vec<&str> = reply.lines().collect();
    if command.starts_with("p ") {
        for line in &mut lines {
            *line = printed_value(line);
        }
    }
    let mut normalised = lines.join("\n");
    if let Some(number) = reply.lines().rev().find_map(current_line_number) {
        normalised += &format!("\nline {number}");
    }
    normalised
}

/// The number in gdb's `12<tab>code` or lldb's `-> 12 <tab>code`.
fn current_line_number(line: &str) -> Option<u32> {
    let (margin, _code) = line.split_once('\t')?;
    // lldb indents the lines around the current one, which then do not parse.
    let number = margin.strip_prefix("->").map_or(margin, str::trim);
    number.parse().ok()
}

/// Drops gdb's `$1 = ` or lldb's `(int) ` from the start of a line.
fn printed_value(line: &str) -> &str {
    let separator = match line.chars().next() {
        Some('$') => " = ",
        Some('(') => ") ",
        _ => return line,
    };
    line.split_once(separator).map_or(line, |(_, value)| value)
}

pub(super) fn gdb(sandbox: &Sandbox, program: &Path, commands: &[&str]) -> Result<Vec<String>> {
    let fixture = sandbox.fixture;
    let under_qemu = fixture.emulated.filter(|_| !fixture.is_wasm());
    let name = if under_qemu.is_some() {
        "gdb-multiarch"
    } else if fixture.language() == Language::Rust {
        "rust-gdb"
    } else {
        "gdb"
    };
    let mut gdb = sandbox.command(name);
    gdb.args(["-batch", "-nx"]);
    // The C library's own debug information, where it is installed, only slows gdb down.
    gdb.args(["-iex", "set debug-file-directory"]);
    let extensions = crate::root().join("xtask/src/checks/walk.py");
    gdb.arg("-x").arg(extensions);

    // qemu is killed when this guard is dropped, after gdb has ended.
    let _qemu = match under_qemu {
        Some(architecture) => {
            let (qemu, socket) = start_under_qemu(sandbox, sandbox.qemu(architecture), program)?;
            gdb.arg("-ex");
            gdb.arg(format!("target remote {}", socket.display()));
            Some(qemu)
        }
        None => None,
    };
    for &command in commands {
        // qemu has already started the program.
        let is_started = under_qemu.is_some() && command == "run";
        let command = if is_started { "continue" } else { command };
        // Batch mode prints no prompt, so one is echoed to separate the replies.
        gdb.arg("-ex").arg(format!("echo {GDB_PROMPT}\\n"));
        gdb.arg("-ex").arg(command);
    }
    if fixture.is_wasm() {
        // gdb debugs wasmtime, which tells it of the Wasm code once it has compiled that.
        gdb.args(["-iex", "set breakpoint pending on", "--args"]);
        gdb.args(wasm::command_line(program)).arg("--debug");
    } else {
        gdb.arg(program);
    }
    Ok(split_replies(&gdb.outcome()?.output, GDB_PROMPT))
}

/// Starts a program under qemu, stopped, and returns the socket that a debugger connects to.
fn start_under_qemu(
    sandbox: &Sandbox,
    mut qemu: Command,
    program: &Path,
) -> Result<(ChildGuard, PathBuf)> {
    let socket = sandbox.new_path("socket");
    qemu.arg("-g").arg(&socket).arg(program);
    let guard = qemu.stderr(Stdio::null()).start()?;
    wait_for("qemu's socket", || Ok(socket.exists().then_some(())))?;
    Ok((guard, socket))
}

pub(super) fn lldb(sandbox: &Sandbox, program: &Path, commands: &[&str]) -> Result<Vec<String>> {
    let mut lldb = sandbox.command("lldb-22");
    // With `--batch`, lldb would skip the commands after a fault. It ends when its input does.
    lldb.args(["--no-lldbinit", "--no-use-colors"]);
    lldb.arg(program);
    for setting in LLDB_SETTINGS {
        lldb.arg("-O").arg(format!("settings set {setting}"));
    }
    // qemu is killed when this guard is dropped, after lldb has ended.
    let mut qemu = None;
    if let Some(architecture) = sandbox.fixture.emulated {
        let mut command = sandbox.qemu(architecture);
        if architecture == Emulated::Aarch64 {
            // lldb finds no vector registers in qemu's description of a processor that has SVE.
            command.args(["-cpu", "cortex-a53"]);
        }
        let (guard, socket) = start_under_qemu(sandbox, command, program)?;
        lldb.arg("-o");
        lldb.arg(format!(
            "process connect --plugin gdb-remote unix-connect://{}",
            socket.display()
        ));
        qemu = Some(guard);
    }
    for &command in commands {
        // qemu has already started the program.
        let is_started = qemu.is_some() && command == "run";
        let command = if is_started { "continue" } else { command };
        lldb.args(["-o", command]);
    }
    let replies = split_replies(&lldb.outcome()?.output, LLDB_PROMPT);
    // lldb also echoes each setting, and the commands that load the program and connect to it.
    let setup_count = LLDB_SETTINGS.len() + 1 + usize::from(qemu.is_some());
    Ok(replies.into_iter().skip(setup_count).collect())
}

/// The text between one prompt's line and the next prompt, for each prompt.
fn split_replies(output: &str, prompt: &str) -> Vec<String> {
    let mut replies = Vec::new();
    for exchange in output.split(prompt).skip(1) {
        let (_command, reply) = exchange.split_once('\n').unwrap_or_default();
        replies.push(reply.to_owned());
    }
    replies
}
