//! Files that are given by mistake: what each is, and what to run instead.

use std::path::Path;

#[derive(Clone, Copy)]
pub(super) struct Mistake {
    pub(super) what: &'static str,
    pub(super) advice: &'static str,
}

const fn mistake(what: &'static str, advice: &'static str) -> Mistake {
    Mistake { what, advice }
}

const BITCODE: Mistake = mistake(
    "LLVM bitcode",
    "run `llvm-dis FILE -o prog.ll`, or give clang `-S -emit-llvm` in place of `-c`",
);
const OBJECT: Mistake = mistake(
    "an object file or a program",
    "it is compiled already. Link it with `cc`, or run `clang -O2 -g -S -emit-llvm` on its source",
);
const ARCHIVE: Mistake = mistake(
    "an archive",
    "link it with `cc`. If its members are bitcode, run `ar x FILE` and then `llvm-dis` on each",
);
const WIDE_TEXT: Mistake = mistake(
    "UTF-16 text",
    "run `iconv -f UTF-16 -t UTF-8 FILE`. In PowerShell, have the compiler write it with `-o` and not `>`",
);
const C: Mistake = mistake(
    "C source",
    "run `clang -O2 -g -S -emit-llvm FILE`, and compile the `.ll` file",
);
const CPP: Mistake = mistake(
    "C++ source",
    "run `clang++ -O2 -g -S -emit-llvm FILE`, and compile the `.ll` file",
);
const CUDA: Mistake = mistake(
    "CUDA source",
    "run `clang++ --cuda-device-only --cuda-gpu-arch=sm_80 -O2 -g -S -emit-llvm FILE`, and compile the `.ll` file",
);
const RUST: Mistake = mistake(
    "Rust source",
    "run `rustc -O -g --emit=llvm-ir FILE`, and compile the `.ll` file",
);
const ASSEMBLY: Mistake = mistake(
    "assembly",
    "assemble it with `cc -c FILE`, or add `-emit-llvm` to the `clang -S` that made it",
);

/// Recognises a file that is not UTF-8 text by its first bytes.
pub(super) fn in_bytes(bytes: &[u8]) -> Option<Mistake> {
    Some(match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => BITCODE,
        [0x7f, b'E', b'L', b'F', ..] | [0, b'a', b's', b'm', ..] => OBJECT,
        // Mach-O, COFF for x86-64 and for AArch64, and PE.
        [0xcf, 0xfa, 0xed, 0xfe, ..] | [0x64, 0x86 | 0xaa, ..] | [b'M', b'Z', ..] => OBJECT,
        _ if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") => ARCHIVE,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, _, 0, ..] | [0, 1..=127, 0, _, ..] => {
            WIDE_TEXT
        }
        _ => return None,
    })
}

/// Recognises text that does not begin as IR does: by its name, or else by the first line that gives it away.
pub(super) fn in_text(path: &Path, text: &str) -> Option<Mistake> {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("c" | "h" | "i") => Some(C),
        Some("cc" | "cpp" | "cxx" | "C" | "hh" | "hpp" | "ii") => Some(CPP),
        Some("cu") => Some(CUDA),
        Some("rs") => Some(RUST),
        Some("s" | "S") => Some(ASSEMBLY),
        _ => text
            .lines()
            .find_map(|line| match line.split_whitespace().next()? {
                "#include" | "#define" | "typedef" | "int" | "void" => Some(C),
                "fn" | "use" | "pub" | "mod" => Some(RUST),
                ".text" | ".file" | ".globl" | ".section" => Some(ASSEMBLY),
                _ => None,
            }),
    }
}
