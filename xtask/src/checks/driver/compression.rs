//! Tests `-gz`. LLVM's tools decompress our sections, and share no code with the libraries that
//! compress them.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::process::CommandExt;
use crate::{Result, Suite};

/// Each format, and what readelf's `--section-details` calls it.
const FORMATS: [(&str, &str); 2] = [("zlib", "ZLIB"), ("zstd", "ZSTD")];

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "compression::flags", follows_clangs_flags),
        trial(suite, "compression::linked", is_compressed_in_a_program),
        trial(suite, "compression::shards", joins_its_shards),
    ]
}

fn follows_clangs_flags(project: &Project) -> Result {
    let compile = |flags: &str| format!(r#""$DS" cc --strict -g {flags} options.c"#);
    let details = "readelf --section-details options.o";
    project.succeeds(&format!("{} && {details}", compile("-gz -c")), "ZLIB")?;
    let plain = compile("-c -o plain.o");
    let undone = compile("-gz -gz=none -c");
    let comparison = format!("{plain} && {undone} && cmp plain.o options.o");
    project.shell(&comparison).run()?;

    // Assembly text is the same with and without it.
    let plain = compile("-S -o plain.s");
    let text = compile("-gz -S -o text.s");
    let saved = compile("-gz=zstd -save-temps -c");
    let comparisons = "cmp plain.s text.s && cmp plain.s options.s";
    let line = format!("{plain} && {text} && {saved} && {comparisons} && {details}");
    project.succeeds(&line, "ZSTD")
}

fn is_compressed_in_a_program(project: &Project) -> Result {
    let build = r#""$DS" c++ --strict -O2 -g -gz main.cc seven.S -xc answer.c -o greet"#;
    project.shell(build).run()?;
    project.succeeds("readelf --section-details greet", "ZLIB")?;
    project.check_program("./greet")
}

/// Long names make a table of strings that takes three shards.
fn joins_its_shards(project: &Project) -> Result {
    let declare = |number: u32| {
        let name = format!("type{number}_").repeat(1000);
        format!("typedef int {name}; {name} variable{number};\n")
    };
    let source: String = (0..300).map(declare).collect();
    std::fs::write(project.folder.path().join("long.c"), source)?;
    let front_end = "clang-22 -g -S -emit-llvm long.c";
    // Both objects go through llvm-objcopy, which lays them out in the same way.
    let decompress = "llvm-objcopy-22 --decompress-debug-sections";
    let plain = format!(r#"{front_end} && "$DS" long.ll -o plain.o && {decompress} plain.o"#);
    project.shell(&plain).run()?;

    for (format, shown) in FORMATS {
        let compile = format!(r#""$DS" long.ll --compress-debug-sections {format}"#);
        let twice = format!("{compile} -j1 && {compile} -j4 -o parallel.o");
        let details = "readelf --section-details long.o";
        let line = format!("{twice} && cmp long.o parallel.o && {details}");
        project.succeeds(&line, shown)?;
        let linked = "ld.bfd -r long.o -o linked.o";
        let restored = format!("{linked} && {decompress} long.o && cmp long.o plain.o");
        project.shell(&restored).run()?;
    }
    Ok(())
}
