//! Each of clang's options is obeyed or refused by name, and those of ordinary builds are obeyed.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::process::CommandExt;
use crate::{Result, Suite};

const X86_64: &str = "--target=x86_64-linux-gnu";
const AARCH64: &str = "--target=aarch64-linux-gnu";
const ANDROID: &str = "--target=aarch64-linux-android -fno-emulated-tls";
const BARE_AARCH64: &str = "--target=aarch64-none-elf";
const WASM: &str = "--target=wasm32-wasi";

/// A target, some options, and what the error calls the one that is refused.
const REFUSED: &[(&str, &str, &str)] = &[
    // Only clang's backend sees these.
    (X86_64, "-fno-use-init-array", "`-fno-use-init-array`"),
    (X86_64, "-fstack-size-section", "`-fstack-size-section`"),
    (X86_64, "-femulated-tls", "`-femulated-tls`"),
    (X86_64, "-falign-loops=64", "`-falign-loops=64`"),
    (X86_64, "-fsjlj-exceptions", "`-fsjlj-exceptions`"),
    (X86_64, "-fbasic-block-sections=all", "-block-sections"),
    (X86_64, "-mbranches-within-32B-boundaries", "within-32B"),
    (X86_64, "-mllvm -x86-slh-lfence", "`-mllvm -x86-slh-lfence`"),
    (X86_64, "-Wa,-mrelax-relocations=no", "-mrelax-relocations"),
    (AARCH64, "-mtls-size=48", "`-mtls-size=48`"),
    // These choose a format of debug information.
    (WASM, "-g -gz", "`-gz`"),
    (X86_64, "-gdwarf-4 -gpubnames", "`-gpubnames`"),
    (
        X86_64,
        "-g -fdebug-types-section",
        "`-fdebug-types-section`",
    ),
    (X86_64, "-gdwarf-3", "`-gdwarf-3`"),
    (X86_64, "-gdwarf-4 -gsplit-dwarf", "`-gsplit-dwarf`"),
    // The IR carries these.
    (X86_64, "-mharden-sls=all", "`-mharden-sls`"),
    (X86_64, "-mlvi-cfi", "`-mlvi-cfi`"),
    (X86_64, "-mlvi-hardening", "`-mlvi-hardening`"),
    (X86_64, "-mretpoline", "retpoline"),
    (X86_64, "-mno-tls-direct-seg-refs", "tls-seg-refs"),
    (X86_64, "-mindirect-branch-cs-prefix", "branch_cs_prefix"),
    (AARCH64, "-mharden-sls=all", "`-mharden-sls`"),
    (AARCH64, "-mexecute-only", "`-mexecute-only`"),
    (AARCH64, "-mtp=el1", "`-mtp`"),
    (AARCH64, "-ffixed-x20", "reserve-x20"),
    (AARCH64, "-march=armv8-a+nosimd", "`-neon`"),
    (X86_64, "-pg -mfentry", "`fentry-call`"),
    (
        "--target=x86_64-freebsd",
        "-pg",
        "instrument-function-entry",
    ),
    (WASM, "-fPIC", "`-fPIC`"),
];

/// A target, an option, and a word of the object's dump that the option adds or removes.
const OBEYED: &[(&str, &str, &str)] = &[
    (X86_64, "-fno-jump-tables", "jmpq\t*"),
    (X86_64, "-ftrap-function=give_up", "give_up"),
    (X86_64, "-fno-zero-initialized-in-bss", ".bss"),
    (X86_64, "-frecord-command-line", ".GCC.command.line"),
    (X86_64, "-fno-plt", "R_X86_64_PLT32"),
    (AARCH64, "-fno-plt", "R_AARCH64_CALL26"),
    (WASM, "-fno-jump-tables", "br_table"),
];

/// What distributions, CMake and Meson pass by default.
const DEBIAN: &str = "-g -O2 -ffile-prefix-map=/a=. -fstack-protector-strong -Wformat -Wdate-time \
    -Werror=format-security -D_FORTIFY_SOURCE=2 -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer";
const FEDORA: &str = "-O2 -fexceptions -g -grecord-gcc-switches -pipe -Wp,-D_GLIBCXX_ASSERTIONS -m64 \
    -mtune=generic -fasynchronous-unwind-tables -fstack-clash-protection -fcf-protection -fno-plt";
const BUILD_SYSTEMS: &str = "-Og -DNDEBUG -std=gnu11 -fPIC -fvisibility=hidden -pthread -Winvalid-pch \
    -fdiagnostics-color=always -isystem . -MD -MT a.o -MQ a.o -MF a.d -Wa,--noexecstack";

/// A target, and options that must not send a file to clang 14, 19 or 22.
const ORDINARY: &[(&str, &str)] = &[
    (X86_64, DEBIAN),
    (X86_64, FEDORA),
    (X86_64, BUILD_SYSTEMS),
    (X86_64, "-fcrash-diagnostics-dir=."),
    (
        X86_64,
        "-O3 -march=sapphirerapids -ffast-math -gz -gpubnames",
    ),
    (
        AARCH64,
        "-Os -mcpu=neoverse-n2 -mbranch-protection=standard",
    ),
    (ANDROID, DEBIAN),
    (BARE_AARCH64, "-ffreestanding -mstrict-align -ffixed-x18"),
    (WASM, "-Oz -g -msimd128"),
];

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "options::refused", are_refused),
        trial(suite, "options::obeyed", are_obeyed),
        trial(suite, "options::ordinary", are_accepted),
        trial(suite, "options::wasm_threads", share_only_plain_data),
    ]
}

fn compile(target: &str, options: &str) -> String {
    format!(r#""$DS" cc --strict {target} {options} -c options.c"#)
}

fn are_refused(project: &Project) -> Result {
    for (target, options, name) in REFUSED {
        project.fails(&compile(target, options), name)?;
    }
    Ok(())
}

fn are_obeyed(project: &Project) -> Result {
    for (target, option, word) in OBEYED {
        let has_word = |option: &str| -> Result<bool> {
            let compile = compile(target, &format!("-O1 {option}"));
            let dump = format!("{compile} && llvm-objdump-22 -h -d -r options.o");
            Ok(project.shell(&dump).run()?.contains(word))
        };
        if has_word(option)? == has_word("")? {
            return Err(format!("`{option}` makes no difference to `{word}`").into());
        }
    }
    let recorded = compile(X86_64, "-g -grecord-command-line -DRECORDED");
    let producer = format!("{recorded} && llvm-dwarfdump-22 options.o");
    project.succeeds(&producer, "-D RECORDED")
}

fn are_accepted(project: &Project) -> Result {
    for clang in ["clang-14", "clang-19", "clang-22"] {
        for (target, options) in ORDINARY {
            let line = format!("DWARFSMITH_CLANG={clang} {}", compile(target, options));
            project.shell(&line).run()?;
        }
    }
    Ok(())
}

fn share_only_plain_data(project: &Project) -> Result {
    let compile = |source: &str, options: &str| {
        format!(r#"echo '{source}' | "$DS" cc --strict {WASM} {options} -xc -c - -o data.o"#)
    };
    let thread_local = "_Thread_local int count = 1;";
    project.fails(&compile(thread_local, "-pthread"), "`count` needs threads")?;
    project.shell(&compile(thread_local, "")).run()?;
    project
        .shell(&compile("int count = 1;", "-pthread"))
        .run()?;
    Ok(())
}
