//! Drives gdb and lldb.

use std::path::Path;
use std::process::Stdio;

use crate::Result;
use crate::fixture::Check;
use crate::process::{Tool, wait_for};
use crate::workshop::Workshop;

/// Gives commands to a debugger, and returns what each printed.
type Debugger = fn(&Workshop, &Path, &[&str]) -> Result<Vec<String>>;

pub(super) fn session(
    workshop: &Workshop,
    check: &Check,
    version: u8,
    debugger: Debugger,
) -> Result {
    if !check
        .commands
        .iter()
        .any(|(_, expectation)| expectation.has_patterns())
    {
        return Err("the session expects nothing".into());
    }
    // A session runs under both versions, so this tries both linkers at no cost.
    let linkers = workshop.linkers();
    let program = workshop.our_program(linkers[usize::from(version) % linkers.len()], version)?;
    let commands: Vec<&str> = check
        .commands
        .iter()
        .map(|(command, _)| &command[..])
        .collect();
    let replies = debugger(workshop, &program, &commands)?;
    let mut transcript = String::new();
    for (index, (command, expectation)) in check.commands.iter().enumerate() {
        transcript += &format!("$ {command}\n");
        let reply = replies
            .get(index)
            .ok_or_else(|| format!("the debugger gave up:\n{transcript}"))?;
        let values: Vec<&str> = reply
            .lines()
            .map(|line| bare_value(command, line))
            .collect();
        expectation
            .check_patterns(&values.join("\n"))
            .map_err(|message| format!("\n{transcript}{message}"))?;
        transcript += reply;
    }
    Ok(())
}

/// Drops gdb's `$1 = ` and lldb's `(int) `, so that one pattern serves both.
fn bare_value<'a>(command: &str, line: &'a str) -> &'a str {
    let rest = match line.chars().next() {
        _ if !command.starts_with("p ") => None,
        Some('$') => line.split_once(" = "),
        Some('(') => line.split_once(") "),
        _ => None,
    };
    rest.map_or(line, |(_, value)| value)
}

pub(super) fn gdb(workshop: &Workshop, program: &Path, commands: &[&str]) -> Result<Vec<String>> {
    const PROMPT: &str = "(gdb) ";
    let emulated = workshop
        .fixture
        .emulated
        .as_ref()
        .filter(|_| !workshop.fixture.is_wasm());
    let native = if workshop.fixture.is_rust() {
        "rust-gdb"
    } else {
        "gdb"
    };
    let mut gdb = workshop.tool(if emulated.is_some() {
        "gdb-multiarch"
    } else {
        native
    });
    // The C library's own debug information, where it is installed, only slows gdb down.
    gdb.args(["-batch", "-nx", "-iex", "set debug-file-directory", "-x"]);
    gdb.arg(crate::root().join("xtask/src/checks/walk.py"));
    let mut _emulator = None;
    if emulated.is_some() {
        let socket = workshop.new_file("socket");
        _emulator = Some(
            workshop
                .launcher(program, &["-g".as_ref(), socket.as_ref()])
                .stderr(Stdio::null())
                .start()?,
        );
        wait_for("qemu's socket", || Ok(socket.exists().then_some(())))?;
        gdb.arg("-ex")
            .arg(format!("target remote {}", socket.display()));
    }
    for command in commands {
        gdb.args(["-ex", &format!("echo {PROMPT}\\n"), "-ex", command]);
    }
    if workshop.fixture.is_wasm() {
        // The program is wasmtime, which tells gdb of the Wasm code once it has compiled it.
        gdb.args(["-iex", "set breakpoint pending on", "--args"])
            .args(crate::wasm::launcher(program))
            .arg("--debug");
    } else {
        gdb.arg(program);
    }
    Ok(replies(&gdb.outcome()?.1, PROMPT))
}

pub(super) fn lldb(workshop: &Workshop, program: &Path, commands: &[&str]) -> Result<Vec<String>> {
    // Containers often forbid turning address randomisation off.
    const SETTINGS: &[&str] = &[
        "target.disable-aslr false",
        "symbols.enable-external-lookup false",
    ];
    let mut lldb = workshop.tool("lldb-22");
    lldb.args(["--batch", "--no-lldbinit", "--no-use-colors"])
        .arg(program);
    lldb.args(
        SETTINGS
            .iter()
            .flat_map(|setting| ["-O".to_owned(), format!("settings set {setting}")]),
    );
    lldb.args(commands.iter().flat_map(|command| ["-o", command]));
    // It also echoes the command that loads the program.
    Ok(replies(&lldb.outcome()?.1, "(lldb) ")
        .into_iter()
        .skip(SETTINGS.len() + 1)
        .collect())
}

fn replies(output: &str, prompt: &str) -> Vec<String> {
    output
        .split(prompt)
        .skip(1)
        .map(|part| {
            part.split_once('\n')
                .map_or("", |(_, reply)| reply)
                .to_owned()
        })
        .collect()
}
