//! Recognises files that are given in place of IR by mistake, and says what to run instead.

use std::path::Path;

/// Stands for the input's name in a [`Mistake`]'s advice.
pub(super) const FILE_PLACEHOLDER: &str = "FILE";

/// A kind of file that is not IR text.
#[derive(Clone, Copy)]
pub(super) struct Mistake {
    /// What the file is, as it would follow "this file is".
    pub(super) what: &'static str,
    pub(super) advice: &'static str,
}

const BITCODE: Mistake = Mistake {
    what: "LLVM bitcode",
    advice: "run `llvm-dis FILE -o prog.ll`, or give clang `-S -emit-llvm` in place of `-c`",
};
const OBJECT: Mistake = Mistake {
    what: "an object file or a program",
    advice: "it is compiled already. Link it with `cc`, \
             or run `clang -O2 -g -S -emit-llvm` on its source",
};
const ARCHIVE: Mistake = Mistake {
    what: "an archive",
    advice: "link it with `cc`. If its members are bitcode, \
             run `ar x FILE` and then `llvm-dis` on each",
};
const UTF16: Mistake = Mistake {
    what: "UTF-16 text",
    advice: "run `iconv -f UTF-16 -t UTF-8 FILE`. \
             In PowerShell, have the compiler write it with `-o` and not `>`",
};
const C: Mistake = Mistake {
    what: "C source",
    advice: "run `clang -O2 -g -S -emit-llvm FILE`, and compile the `.ll` file",
};
const CPP: Mistake = Mistake {
    what: "C++ source",
    advice: "run `clang++ -O2 -g -S -emit-llvm FILE`, and compile the `.ll` file",
};
const CUDA: Mistake = Mistake {
    what: "CUDA source",
    advice: "run `clang++ --cuda-device-only --cuda-gpu-arch=sm_80 -O2 -g -S -emit-llvm FILE`, \
             and compile the `.ll` file",
};
const RUST: Mistake = Mistake {
    what: "Rust source",
    advice: "run `rustc -O -g --emit=llvm-ir FILE`, and compile the `.ll` file",
};
const ASSEMBLY: Mistake = Mistake {
    what: "assembly",
    advice: "assemble it with `cc -c FILE`, or add `-emit-llvm` to the `clang -S` that made it",
};

/// The bytes that each binary format begins with.
const MAGIC_NUMBERS: &[(&[u8], Mistake)] = &[
    (b"BC\xc0\xde", BITCODE),
    (b"\xde\xc0\x17\x0b", BITCODE), // Bitcode in a wrapper
    (b"\x7fELF", OBJECT),
    (b"\0asm", OBJECT),            // Wasm
    (b"\xcf\xfa\xed\xfe", OBJECT), // Mach-O
    (b"\x64\x86", OBJECT),         // COFF for x86-64
    (b"\x64\xaa", OBJECT),         // COFF for AArch64
    (b"MZ", OBJECT),               // PE
    (b"!<arch>\n", ARCHIVE),
    (b"!<thin>\n", ARCHIVE),
    (b"\xff\xfe", UTF16), // A little-endian byte order mark
    (b"\xfe\xff", UTF16), // A big-endian byte order mark
];

/// Recognises a file that is not UTF-8 text by its first bytes.
pub(super) fn in_bytes(bytes: &[u8]) -> Option<Mistake> {
    for &(magic, mistake) in MAGIC_NUMBERS {
        if bytes.starts_with(magic) {
            return Some(mistake);
        }
    }
    // Without a byte order mark, ASCII text in UTF-16 has a zero in every other byte.
    match bytes {
        [1..=127, 0, _, 0, ..] | [0, 1..=127, 0, _, ..] => Some(UTF16),
        _ => None,
    }
}

/// Recognises text that does not begin as IR does: by its file name, or else by the first line that
/// is typical of some language.
pub(super) fn in_text(path: &Path, text: &str) -> Option<Mistake> {
    by_extension(path).or_else(|| text.lines().find_map(by_first_word))
}

fn by_extension(path: &Path) -> Option<Mistake> {
    match path.extension()?.to_str()? {
        "c" | "h" | "i" => Some(C),
        "cc" | "cpp" | "cxx" | "C" | "hh" | "hpp" | "ii" => Some(CPP),
        "cu" => Some(CUDA),
        "rs" => Some(RUST),
        "s" | "S" => Some(ASSEMBLY),
        _ => None,
    }
}

fn by_first_word(line: &str) -> Option<Mistake> {
    match line.split_whitespace().next()? {
        "#include" | "#define" | "typedef" | "int" | "void" => Some(C),
        "fn" | "use" | "pub" | "mod" => Some(RUST),
        ".text" | ".file" | ".globl" | ".section" => Some(ASSEMBLY),
        _ => None,
    }
}
