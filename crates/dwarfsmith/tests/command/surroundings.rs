//! How the command copes with odd outputs, signals, limits and make's jobserver.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use crate::{ANSWER, BAD_INPUT, Folder, answer_object, assert_fails};

fn folder() -> Folder {
    Folder::with_file("a.ll", ANSWER)
}

impl Folder {
    /// A line of shell, in which `$DS` is the command. Temporary files go in this folder.
    fn shell_command(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command.current_dir(&self.0).args(["-c", line]);
        command.env("DS", env!("CARGO_BIN_EXE_dwarfsmith"));
        command.env("TMPDIR", self.0.path());
        command
    }

    fn shell(&self, line: &str) -> Output {
        self.shell_command(line).output().unwrap()
    }

    /// Asserts that a line of shell succeeds, and leaves the object in the file `out`.
    #[track_caller]
    fn assert_writes(&self, line: &str) {
        let output = self.shell(line);
        assert!(output.status.success(), "{line}: {output:?}");
        assert_eq!(self.read("out"), answer_object(), "{line}");
    }
}

#[test]
fn the_input_is_not_replaced_under_another_name() {
    for line in [
        "$DS - -o a.ll <a.ll",
        "$DS /dev/stdin -o a.ll <a.ll",
        "$DS a.ll -o - >>a.ll",
        "$DS a.ll -o /dev/fd/3 3<>a.ll",
        "ln a.ll link && $DS a.ll -o link",
        "ln -s a.ll link && $DS a.ll -o link",
    ] {
        let folder = folder();
        assert_fails(folder.shell(line), BAD_INPUT, "would replace the input");
        assert_eq!(folder.read("a.ll"), ANSWER.as_bytes());
    }
}

#[test]
fn the_output_reaches_what_its_name_leads_to() {
    for line in [
        "$DS a.ll -o /dev/fd/1 >out",
        "$DS a.ll -o /dev/fd/1 | cat >out",
        "$DS a.ll -o /dev/fd/3 3>out",
        "ln -s /proc/self/fd/1 link && $DS a.ll -o link >out && test -L link",
        "mkdir in && ln -s ../out in/link && $DS a.ll -o in/link && test -L in/link",
        "mkfifo pipe && { cat pipe >out & $DS a.ll -o pipe && wait && test -p pipe; }",
        "echo old >out && ln out other && $DS a.ll -o out && grep -q old other",
    ] {
        folder().assert_writes(line);
    }
    let cycle = folder().shell("ln -s link link && $DS a.ll -o link");
    assert_fails(cycle, BAD_INPUT, "cannot write link");
}

#[test]
fn a_full_stream_changes_only_what_is_written_to_it() {
    folder().assert_writes("$DS a.ll -o out --timings 2>/dev/full");
    assert_fails(folder().shell("$DS absent 2>/dev/full"), BAD_INPUT, "");
    let no_room = folder().shell("$DS a.ll -o - >/dev/full");
    assert_fails(no_room, BAD_INPUT, "cannot write");
}

#[test]
fn a_signal_while_writing_leaves_no_file() {
    let folder = folder();
    let output = folder.shell("ulimit -c 0; ulimit -f 0; exec $DS a.ll");
    assert_eq!(output.status.signal(), Some(libc::SIGXFSZ));
    assert_eq!(folder.file_count(), 1);
}

/// Runs `dwarfsmith cc` with a clang that sends it a signal, and then runs `ending`.
fn interrupt_cc(setup: &str, ending: &str) -> Output {
    let script = format!("touch $TMPDIR/litter; kill -TERM $PPID; {ending}");
    let folder = Folder::with_file("script", script);
    let line = format!("{setup}; DWARFSMITH_CLANG=sh exec $DS cc script");
    let output = folder.shell(&line);
    assert_eq!(folder.file_count(), 1);
    output
}

#[test]
fn a_signal_ends_clang_and_leaves_no_file() {
    let output = interrupt_cc("true", "exec sleep 1000");
    assert_eq!(output.status.signal(), Some(libc::SIGTERM));
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let output = interrupt_cc("trap '' TERM", "exit 7");
    assert_eq!(output.status.code(), Some(7));
}

#[test]
fn threads_that_cannot_be_had_are_done_without() {
    folder().assert_writes("$DS a.ll -o out -j100000");
    // No thread can have a stack of this size.
    folder().assert_writes("RUST_MIN_STACK=1000000000000000 $DS a.ll -o out");
}

#[test]
fn a_jobserver_gets_its_tokens_back_and_is_never_waited_for() {
    for count in [0, 3] {
        let jobserver = jobserver::Client::new(count).unwrap();
        for (input, succeeds) in [(ANSWER, true), ("nonsense", false)] {
            let folder = Folder::with_file("a.ll", input);
            let mut command = folder.command(&["a.ll"]);
            jobserver.configure_make(&mut command);
            assert_eq!(command.output().unwrap().status.success(), succeeds);
            assert_eq!(jobserver.available().unwrap(), count);
        }
    }
    folder().assert_writes("MAKEFLAGS=--jobserver-auth=97,98 $DS a.ll -o out");
}

#[test]
fn a_token_is_taken_from_a_named_pipe() {
    let folder = folder();
    let fill = "mkfifo tokens && exec 3<>tokens && printf ab >&3";
    let compile = "MAKEFLAGS=--jobserver-auth=fifo:tokens $DS a.ll -o out -j2";
    folder.assert_writes(&format!("{fill} && {compile} && head -c2 <&3 >left"));
    // A token that was used goes to the back of the queue.
    let has_second_core = std::thread::available_parallelism().unwrap().get() > 1;
    let expected = if has_second_core { "ba" } else { "ab" };
    assert_eq!(fs::read_to_string(folder.path("left")).unwrap(), expected);
}

#[test]
fn running_out_of_memory_is_an_error_that_returns_the_tokens() {
    let zeros = "[1500000000 x i8]";
    let data = format!("@x = global {{ {zeros}, i8 }} {{ {zeros} zeroinitializer, i8 1 }}");
    let folder = Folder::with_file("a.ll", data);
    let jobserver = jobserver::Client::new(3).unwrap();
    let mut command = folder.shell_command("ulimit -v 1000000; exec $DS a.ll");
    jobserver.configure_make(&mut command);
    assert_fails(command.output().unwrap(), BAD_INPUT, "out of memory");
    assert_eq!(jobserver.available().unwrap(), 3);
}
