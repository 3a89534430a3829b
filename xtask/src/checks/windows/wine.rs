//! Runs programs for Windows under Wine, and debugs them through a gdbserver on the loopback.
//!
//! Invariant: all of Wine's processes belong to the test's own prefix, and end with it.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Result;
use crate::process::CommandExt;
use crate::sandbox::Sandbox;

const WINE: &str = "/usr/lib/wine/wine64";
const WINESERVER: &str = "/usr/lib/wine/wineserver64";
const GDBSERVER: &str = "/usr/share/win64/gdbserver.exe";

/// A Wine prefix, which is a folder that stands for an installation of Windows.
pub(super) struct Wine<'a> {
    sandbox: &'a Sandbox<'a>,
    prefix: PathBuf,
}

impl<'a> Wine<'a> {
    pub(super) fn new(sandbox: &'a Sandbox) -> Result<Self> {
        let prefix = sandbox.new_path("wine");
        std::fs::create_dir(&prefix)?;
        let wine = Self { sandbox, prefix };
        // The server stays for a minute, so that each program does not have to start it again.
        wine.command(WINESERVER).arg("-p60").run()?;
        wine.command(WINE).args(["wineboot", "--init"]).run()?;
        Ok(wine)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.sandbox.command(program);
        command.env("WINEPREFIX", &self.prefix);
        command.env("WINEDEBUG", "-all");
        // These would offer downloads, add menus to the desktop, and wait in a debugger at a crash.
        let disabled = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=";
        command.env("WINEDLLOVERRIDES", disabled);
        command.env_remove("DISPLAY");
        command
    }

    /// Runs a program, and returns what it printed.
    pub(super) fn run(&self, program: &Path) -> Result<String> {
        self.command(WINE).arg(program).run()
    }

    /// Starts a program under gdb, stopped, and returns all that the commands print.
    pub(super) fn debug(&self, command_line: &[&Path], commands: &[&str]) -> Result<String> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let mut server = self.command(WINE);
        server.args([GDBSERVER, "--once", &address.to_string()]);
        server.args(command_line);
        let _server = server.stdout(Stdio::null()).stderr(Stdio::null()).start()?;

        let mut gdb = self.sandbox.command("gdb-multiarch");
        gdb.args(["-batch", "-nx"]).arg(command_line[0]);
        // gdb tries again until the server listens. It has no need of Wine's own libraries.
        let connect = format!("target remote {address}");
        let setup = ["set tcp connect-timeout 120", "set sysroot", &connect];
        for command in setup.iter().chain(commands) {
            gdb.args(["-ex", command]);
        }
        Ok(gdb.outcome()?.output)
    }
}

impl Drop for Wine<'_> {
    fn drop(&mut self) {
        // These end the prefix's server and wait for that. They fail only if it has ended already.
        for flag in ["-k", "-w"] {
            let _ = self.command(WINESERVER).arg(flag).outcome();
        }
    }
}
