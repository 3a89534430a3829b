//! Checks the options that measure a program: its frames' sizes, its calls and its coverage.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::process::CommandExt;
use crate::{Result, Suite};

const CC: &str = r#""$DS" cc --strict"#;

/// A target's options, what runs its programs, and how many bytes its calls push.
const TARGETS: [(&str, &str, u32); 2] = [
    ("", "", 8),
    (
        "--target=aarch64-linux-gnu -fuse-ld=lld",
        "qemu-aarch64 -L /usr/aarch64-linux-gnu",
        0,
    ),
];

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "profiling::stack_usage", reports_stack_usage),
        trial(suite, "profiling::large_frames", warns_of_large_frames),
        trial(suite, "profiling::gprof", counts_calls),
        trial(suite, "profiling::llvm_cov", counts_regions),
        trial(suite, "profiling::discriminators", numbers_blocks),
    ]
}

fn reports_stack_usage(project: &Project) -> Result {
    for ((target, _, pushed), level) in TARGETS.into_iter().zip(["-Og", "-O2"]) {
        let options = "-fstack-usage -Wframe-larger-than=999 -fomit-frame-pointer";
        let compile = format!("{CC} {target} {level} {options} -c frames.c");
        let messages = project.shell(&compile).run()?;
        // The unwind table knows the size too.
        let offsets = "llvm-dwarfdump-22 --eh-frame frames.o | grep -o 'CFA=[A-Z]*SP+[0-9]*'";
        let deepest = format!("{offsets} | cut -d+ -f2 | sort -n | tail -1");
        let size = project.shell(&deepest).run()?.trim().parse::<u32>()? - pushed;
        let lines = format!("frames.c:4:large\t{size}\tstatic\nframes.c:10:growing\t");
        project.succeeds("cat frames.su", &lines)?;
        project.fails("llvm-readelf-22 -S frames.o | grep -c debug_", "0")?;
        project.succeeds("grep growing frames.su", "\tdynamic")?;
        if !messages.contains(&format!("frames.c:4: warning: stack frame size ({size})")) {
            return Err(format!("expected a warning of {size} bytes:\n{messages}").into());
        }
    }
    Ok(())
}

fn warns_of_large_frames(project: &Project) -> Result {
    for (options, expected) in [
        ("", "warning 0"),
        ("-Wframe-larger-than=2000", "0"),
        ("-Werror", "error 1"),
        ("-Werror -w", "0"),
        ("-Wno-frame-larger-than", "0"),
        ("-Wno-everything -Wframe-larger-than=999", "warning 0"),
        ("-Werror=frame-larger-than", "error 1"),
        ("-Wno-error=frame-larger-than -Werror", "warning 0"),
    ] {
        let compile = format!("{CC} -O2 -Wframe-larger-than=999 {options} -c frames.c 2> log");
        let summary = "status=$?; echo \"<\"$(cut -d: -f3 log) $status\">\"";
        let summary = format!("{summary} | sed 's/< /</'");
        let line = format!("touch frames.o; {compile}; {summary}");
        project.succeeds(&line, &format!("<{expected}>"))?;
        project.expect("ls frames.o", expected.ends_with('0'), "")?;
    }
    let mangled = format!("{CC} -Wframe-larger-than=999 -xc++ -c frames.c");
    project.succeeds(&mangled, "in 'large' [")
}

fn counts_calls(project: &Project) -> Result {
    for (target, runner, _) in TARGETS {
        for level in ["-O2", "-Og -g"] {
            let run = format!("{CC} {target} {level} -pg frames.c && {runner} ./a.out");
            let arcs = "gprof -b -q | awk '/^ .*[0-9]\\/[0-9]/ { printf \"%s %s, \", $3, $4 }'";
            // `growing` is called by `main` and calls `large`, which is called by `growing`.
            let expected = "7/7 main, 7/7 large, 7/7 growing, ";
            project.succeeds(&format!("{run} && {arcs}"), expected)?;
        }
    }
    Ok(())
}

fn counts_regions(project: &Project) -> Result {
    for level in ["-O2", "-Og"] {
        let options = "-fprofile-instr-generate -fcoverage-mapping";
        let run = format!("{CC} {level} {options} frames.c && ./a.out");
        let merge = "llvm-profdata-22 merge default.profraw -o counts";
        let show = "llvm-cov-22 show a.out -instr-profile=counts | tr -d ' '";
        let line = format!("{run} && {merge} && {show}");
        project.succeeds(&line, "19|7|total+=growing(i);\n20|1|")?;
    }
    Ok(())
}

fn numbers_blocks(project: &Project) -> Result {
    let source = "volatile int v; void f(int n) { for (int i = 0; i < n; i++) if (v) v = i; }";
    for level in ["-O0", "-Og", "-O2", "-O2 -gline-tables-only"] {
        let compile =
            format!("echo '{source}' | {CC} -g {level} -fdebug-info-for-profiling -xc -c - -o f.o");
        // The sixth column of a row is its discriminator.
        let rows =
            "llvm-dwarfdump-22 --debug-line f.o | awk '/^0x/ && $6 > 0 { print \"numbered\" }'";
        project.succeeds(&format!("{compile} && {rows}"), "numbered")?;
    }
    Ok(())
}
