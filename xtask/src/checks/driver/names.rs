//! Tests that lldb answers from the index of names, in each form that DWARF can take.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::expectation::expect_same_text;
use crate::process::CommandExt;
use crate::{Result, Suite};

/// What lldb logs for each unit that it has to read because no index covers it.
const READS_UNIT: &str = "ManualDWARFIndex::IndexUnit";

/// One lookup of each kind, and a part of its answer.
const LOOKUPS: [(&str, &str); 9] = [
    ("image lookup -n grow", "Point::grow(int) at names.cc"),
    ("image lookup -n norm", "Point::norm() const"),
    ("target variable _ZN5chess4kingE", "_ZN5chess4kingE = (file"),
    ("image lookup -n elsewhere", "names_elsewhere.c"),
    ("type lookup chess::Point", "char file;"),
    ("type lookup Elsewhere", "int only_here;"),
    ("target variable chess::king", "chess::king = (file"),
    ("expression GRÖẞE * 100 + 𐲒", "= 207"),
    ("expression sizeof(geo::v1::Point) * 100 + σας", "= 804"),
];

const SOURCES: &str = "names.cc -xc names_elsewhere.c";
const COMPILE: &str = r#""$DS" c++ --strict -O2 -g"#;

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "names::unindexed", is_missed_when_absent),
        trial(suite, "names::objects", |it| is_used(it, "-fuse-ld=bfd")),
        trial(suite, "names::merged", is_merged_by_lld),
        trial(suite, "names::units", covers_several_units),
        trial(suite, "names::split", |it| {
            is_used(it, "-fuse-ld=lld -gsplit-dwarf")
        }),
        trial(suite, "names::combined", |it| {
            is_used(
                it,
                "-fuse-ld=lld -gsplit-dwarf -gdwarf64 -gz -fdebug-macro -gembed-source",
            )
        }),
        trial(suite, "names::assembly", survives_assembly_text),
    ]
}

fn copy_sources(project: &Project) -> Result {
    for name in ["names.cc", "names_elsewhere.c"] {
        let source = crate::root().join("fixtures/dwarf").join(name);
        std::fs::copy(source, project.folder.path().join(name))?;
    }
    Ok(())
}

/// Builds `a.out` from the sources with these flags.
fn build(project: &Project, flags: &str) -> Result {
    copy_sources(project)?;
    project
        .shell(&format!("{COMPILE} {flags} {SOURCES}"))
        .run()?;
    Ok(())
}

/// Checks the answers to all lookups in `a.out`, and returns them with lldb's log.
fn look_up(project: &Project) -> Result<String> {
    let mut lldb = "lldb-22 --batch --no-lldbinit a.out -O 'log enable dwarf lookups'".to_owned();
    // The C library's own debug information, where it is installed, has no index.
    lldb += " -O 'settings set symbols.enable-external-lookup false'";
    for (command, _) in LOOKUPS {
        lldb += &format!(" -o '{command}'");
    }
    let output = project.shell(&lldb).run()?;
    for (command, answer) in LOOKUPS {
        if !output.contains(answer) {
            return Err(format!("`{command}` does not give `{answer}`:\n{output}").into());
        }
    }
    Ok(output)
}

fn expect_answers_from_index(project: &Project) -> Result {
    project.succeeds("llvm-dwarfdump-22 --verify a.out", "Verifying .debug_names")?;
    let output = look_up(project)?;
    if output.contains(READS_UNIT) {
        return Err(format!("lldb does not use the index:\n{output}").into());
    }
    Ok(())
}

/// Shows that the log would tell if lldb ignored an index.
fn is_missed_when_absent(project: &Project) -> Result {
    build(project, "")?;
    let count = look_up(project)?.matches(READS_UNIT).count();
    expect_same_text("lldb should read both units", "2", &count.to_string())
}

fn is_used(project: &Project, flags: &str) -> Result {
    build(project, &format!("-gpubnames {flags}"))?;
    expect_answers_from_index(project)
}

fn expect_one_index_of_both_units(project: &Project) -> Result {
    project.succeeds("llvm-dwarfdump-22 --debug-names a.out", "CU count: 2")
}

fn is_merged_by_lld(project: &Project) -> Result {
    is_used(project, "-fuse-ld=lld -Wl,--debug-names")?;
    expect_one_index_of_both_units(project)
}

/// With split DWARF, one of the two units is split and the other stays in the object.
fn covers_several_units(project: &Project) -> Result {
    copy_sources(project)?;
    let front_end = format!("clang-22 -O2 -g -gpubnames -c -emit-llvm {SOURCES}");
    let join = "llvm-link-22 -S names_elsewhere.bc names.bc -o both.ll";
    project.shell(&format!("{front_end} && {join}")).run()?;
    for flags in ["", "--split-dwarf"] {
        let line = format!(r#""$DS" both.ll {flags} && clang-22 -fuse-ld=lld both.o"#);
        project.shell(&line).run()?;
        expect_one_index_of_both_units(project)?;
        expect_answers_from_index(project)?;
    }
    Ok(())
}

fn survives_assembly_text(project: &Project) -> Result {
    build(project, "-gpubnames -S")?;
    project
        .shell("clang-22 -fuse-ld=lld names.s names_elsewhere.s")
        .run()?;
    expect_answers_from_index(project)
}
