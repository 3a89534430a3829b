//! Bad or unsupported input gives an error that says what is wrong, and where.

use dwarfsmith_llvm_import::import;

/// The error must hold `words`, and point at the `^` in the text.
fn refuses(marked: &str, words: &str) {
    let error = import(&marked.replace('^', "")).expect_err(marked);
    assert!(error.message.contains(words), "{}", error.message);
    assert_eq!(error.offset, marked.find('^'), "{}", error.message);
}

fn refuses_body(body: &str, words: &str) {
    refuses(
        &format!("define void @f(ptr %p, i32 %i) {{\n{body}\nret void\n}}"),
        words,
    );
}

#[test]
fn unsupported_constructs_are_named() {
    refuses(
        "@x = alias ^i32, ptr @y\n@y = alias i32, ptr @x",
        "leads to itself",
    );
    refuses("declare ^swiftcc void @g()", "`swiftcc`");
    refuses(
        "target triple = ^\"x86_64-apple-macosx\"",
        "Mach-O is for code of your own",
    );
    refuses("^int main(void) { return 0; }", "expected LLVM IR");
    refuses_body("%v = ^load i8193, ptr %p", "more than 8192 bits");
    refuses_body(
        "%v = ^atomicrmw add ptr %p, i32 1 seq_cst, align 2",
        "less aligned than its size",
    );
    refuses_body(
        "call void asm ^unwind \"call f\", \"\"()",
        "inline assembly that may unwind",
    );
    refuses_body(
        "^call i64 @llvm.read_register.i64(metadata !{!\"r12\"})",
        "reading the register `r12`",
    );
    refuses_body("^call void @llvm.x86.xend()", "`llvm.x86.xend`");
}

#[test]
fn bad_code_is_located() {
    refuses_body("store i32 ^%missing, ptr %p", "`%missing` is not defined");
    refuses_body("store i8 ^%i, ptr %p", "type");
    refuses_body("%v = ^fadd i32 %i, %i", "wrong types");
    refuses_body("^%i = add i32 1, 2", "defined twice");
    refuses_body("br label ^%nowhere", "`%nowhere` is not defined");
    refuses_body("br label %b\nb: %v = phi i32 ^[ 1, %b ]", "lacks a value");
    refuses("^define void @f() { ret void", "no closing");
}

#[test]
fn cycles_and_deep_nesting_are_refused() {
    let message = |text: &str| import(text).unwrap_err().to_string();
    assert!(message("%a = type { %b }\n%b = type { %a }").contains("contains itself"));
    assert!(
        message(&format!(
            "@x = global {}i8{} undef",
            "[1 x ".repeat(9999),
            "]".repeat(9999)
        ))
        .contains("deep")
    );
    assert!(
        message(&format!(
            "@x = global i8 {}0{}",
            "add (i8 1, i8 ".repeat(9999),
            ")".repeat(9999)
        ))
        .contains("deep")
    );
    refuses(
        "!0 = ^!DILexicalBlock(scope: !1)\n!1 = !DILexicalBlock(scope: !0)",
        "inside itself",
    );
    let function = "!0 = !DIFile(filename: \"a\")\n!1 = !DISubprogram(file: !0)";
    refuses(
        &format!("{function}\n!2 = distinct ^!DILocation(scope: !1, inlinedAt: !2)"),
        "inside itself",
    );
}

#[test]
fn the_first_of_many_errors_is_reported() {
    let body = |index| {
        if index < 300 {
            "ret void"
        } else {
            "fence never"
        }
    };
    let text: String = (0..600)
        .map(|index| format!("define void @f{index}() {{ {} }}\n", body(index)))
        .collect();
    assert_eq!(import(&text).unwrap_err().offset, text.find("never"));
}
