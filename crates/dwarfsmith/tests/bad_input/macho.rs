//! What Mach-O cannot say is refused. The checks in `fixtures/macho` show what it can.

use dwarfsmith::{Module, Options, RelocationTarget, Target};

use super::{compile, object};

const X86_64: &str = "dsir 1\ntarget \"x86_64-apple-darwin\"\ndeclare data @x\n";
const ARM64: &str = "dsir 1\ntarget \"arm64-apple-darwin\"\ndeclare data @x\n";

#[track_caller]
fn assert_refused(text: &str, words: &str) {
    let error = compile(text).expect_err(text).to_string();
    assert!(error.contains(words), "{text}\ngave: {error}");
}

/// A function `f` that has this step, and then returns.
fn function(header: &str, step: &str) -> String {
    let ret = if header == ARM64 { "c0 03 5f d6" } else { "c3" };
    format!("{header}finished function @f() {{\nentry:\n{step}\n<{ret}>\n}}\n")
}

#[test]
fn a_triple_gives_the_platform_and_its_version() {
    const LC_BUILD_VERSION: u32 = 0x32;
    for (triple, platform, version) in [
        ("arm64-apple-macosx12.3.1", 1, 0x0c_03_01),
        ("arm64-apple-macos14", 1, 0x0e_00_00),
        ("aarch64-apple-darwin", 1, 0x0b_00_00),
        ("x86_64-apple-darwin19", 1, 0x0a_0f_00),
        ("arm64-apple-darwin23.1.0", 1, 0x0e_00_00),
        ("arm64-apple-ios17.2", 2, 0x11_02_00),
        ("arm64-apple-ios17.0-macabi", 6, 0x11_00_00),
        ("arm64-apple-ios17.0-simulator", 7, 0x11_00_00),
        ("x86_64-apple-tvos16", 8, 0x10_00_00),
    ] {
        let bytes = object(&format!("dsir 1\ntarget \"{triple}\"\n"));
        let command = [LC_BUILD_VERSION, 24, platform, version].map(u32::to_le_bytes);
        let mut windows = bytes.windows(16);
        assert!(windows.any(|it| it == command.as_flattened()), "{triple}");
    }
    assert!(Target::from_triple("arm64e-apple-ios").is_err());
    assert!(Target::from_triple("x86_64-unknown-linux-gnu-macho").is_err());
}

#[test]
fn ssa_code_is_refused_with_what_does_work() {
    let text = format!("{ARM64}function @f() {{\nentry:\nreturn\n}}\n");
    assert_refused(&text, "Mach-O is for code of your own, from `CodeBuilder`");
    assert_refused(&format!("{ARM64}assembly \"nop\"\n"), "assembly");
}

#[test]
fn relocations_that_do_not_suit() {
    let refused = |header, step: String, words| assert_refused(&function(header, &step), words);
    let adrp = |relocation| format!("<00 00 00 90> clobber $x0, reloc 0 {relocation}");
    let no_room = "cannot hold the addend";
    refused(ARM64, adrp("@x kind=275"), "type 275, which we do not know");
    refused(ARM64, adrp("@x+8388608 kind=3"), no_room);
    refused(ARM64, adrp("@x+8 kind=5"), no_room);
    refused(ARM64, adrp("@x kind=2"), "is for `b` or `bl`");
    refused(ARM64, adrp("@x kind=6"), "is for an `ldr` of 64 bits");
    let lea = |relocation| format!("<48 8d 05 00 00 00 00> clobber $rax, reloc 3 {relocation}");
    refused(X86_64, lea("@x-4 kind=3"), "is for a `mov`");
    refused(X86_64, lea("@x+2147483644 kind=1"), no_room);
    object(&function(ARM64, &adrp("@x+8388607 kind=3")));
}

#[test]
fn x18_is_the_systems() {
    let text = function(ARM64, "<f2 03 00 aa> $x18 <- $x0");
    assert_refused(&text, "writes `x18`, which the system reserves");
    object(&text.replace("apple-darwin", "unknown-linux-gnu"));
}

#[test]
fn sections_and_symbols_that_it_does_not_have() {
    for (item, words) in [
        (
            "data @d size=1 section=\"seventeen_letters\"",
            "1 to 16 bytes",
        ),
        ("data @d size=1 section=\"__DATA,d,odd\"", "type is unknown"),
        ("data @d size=1 writable section=\"__TEXT,d\"", "writable"),
        ("data @d size=1 section=\".note.d\"", "no such kind"),
        ("data @d size=1 align=65536", "Mach-O's limit"),
        ("data @d section=\"__DATA,__bss\" {\n<01>\n}", "for zeros"),
        ("declare function @g alias=@f indirect", "needs ELF"),
    ] {
        assert_refused(&format!("{}{item}\n", function(X86_64, "<90>")), words);
    }
}

#[test]
fn a_distance_between_other_subsections_is_no_constant() {
    let data =
        "data @a size=4\ndata @b size=4\ndata @d distance(0, 4, @b, @a) {\n<00 00 00 00>\n}\n";
    let text = format!("{X86_64}{data}");
    assert_refused(&text, "no relocation can express");
    object(&text.replace("apple-darwin", "unknown-linux-gnu"));
}

fn described_module() -> Module {
    let source = "file0 = \"f.c\"\n!unit = unit file=file0\n!f = function file=file0 unit=!unit\n";
    let code = "finished function @f() entity=!f personality=@p table=none {\nentry:\n<c3> at 1\n}";
    Module::parse(&format!("{X86_64}{source}declare function @p\n{code}\n")).unwrap()
}

#[test]
fn sections_have_segments_and_refer_only_to_symbols() {
    let module = described_module();
    let personality = RelocationTarget::Symbol(module.symbol("p").unwrap());
    let function = RelocationTarget::Symbol(module.symbol("f").unwrap());
    let sections = module.write_sections(&Options::default()).unwrap();
    let (frames, debug) = sections.split_first().unwrap();
    assert_eq!(frames.segment.as_deref(), Some("__TEXT"));
    assert_eq!(frames.name, "__eh_frame");
    let relocations = frames.relocations.iter();
    let targets: Vec<_> = relocations
        .map(|it| (&it.target, it.is_got_entry))
        .collect();
    assert_eq!(targets, [(&personality, true), (&function, false)]);

    assert!(debug.iter().any(|section| section.name == "__debug_info"));
    for section in debug {
        assert_eq!(section.segment.as_deref(), Some("__DWARF"));
        assert!(section.relocations.iter().all(|it| it.target == function));
    }
}

#[test]
fn an_image_is_elf() {
    let image = described_module().write_image(&Options::default(), |_| Some(0x1000));
    assert!(image.unwrap().starts_with(b"\x7fELF"));
}
