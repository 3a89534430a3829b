//! Keeps the `api.txt` of each public crate equal to what rustdoc shows of that crate, so that a
//! change to the API shows in review.

use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;

use crate::expectation::{collapse_whitespace, expect_golden_file};
use crate::fixture::has_extension;
use crate::process::CommandExt;
use crate::{Result, Suite, root};

pub(crate) const PUBLIC_CRATES: [&str; 2] = ["dwarfsmith", "dwarfsmith-cranelift"];

/// The HTML with which rustdoc encloses one kind of signature.
struct SignatureMarkup {
    open: &'static str,
    close: &'static str,
    /// How `api.txt` indents signatures of this kind.
    indent: &'static str,
}

/// The markup of an item's declaration, of an `impl` header, and of a method.
const SIGNATURE_MARKUP: [SignatureMarkup; 3] = [
    SignatureMarkup {
        open: "<pre class=\"rust item-decl\">",
        close: "</pre>",
        indent: "",
    },
    SignatureMarkup {
        open: "<h3 class=\"code-header\">impl",
        close: "</h3>",
        indent: "",
    },
    SignatureMarkup {
        open: "<h4 class=\"code-header\">pub ",
        close: "</h4>",
        indent: "    ",
    },
];

/// These sections end a page. Their contents come from the standard library and change with it.
const FOREIGN_SECTIONS: [&str; 2] = [
    "id=\"synthetic-implementations\"",
    "id=\"blanket-implementations\"",
];

/// `derive` implements these unstable traits, which are no part of the API.
const UNSTABLE_TRAITS: [&str; 2] = ["StructuralPartialEq", "TrivialClone"];

/// These decode HTML's entities, and tidy a signature that rustdoc had wrapped.
const REPLACEMENTS: [(&str, &str); 6] = [
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&#39;", "'"),
    ("&amp;", "&"),
    ("( ", "("),
    (", )", ")"),
];

/// Only the command and the code generator need these crates.
const HEAVY_DEPENDENCIES: [&str; 6] = [
    "clap",
    "codegen",
    "llvm-import",
    "regalloc2",
    "zlib-rs",
    "zstd",
];

/// The path of a public crate's `api.txt`.
pub(crate) fn snapshot_path(crate_name: &str) -> PathBuf {
    root().join("crates").join(crate_name).join("api.txt")
}

/// One test for each public crate. They read the pages that `cargo doc` has already written.
pub(crate) fn snapshot_tests(suite: &Suite) -> [Trial; 2] {
    PUBLIC_CRATES.map(|name| {
        let suite = suite.clone();
        Trial::test(format!("api::{name}"), move || check_snapshot(&suite, name))
    })
}

fn check_snapshot(suite: &Suite, crate_name: &str) -> Result {
    let doc_folder = suite.compiler.with_file_name("../doc");
    let crate_folder = doc_folder.join(crate_name.replace('-', "_"));
    let mut api = String::new();
    for page in html_pages(&crate_folder)? {
        api += &signatures(&std::fs::read_to_string(page)?);
    }
    expect_golden_file(suite, &snapshot_path(crate_name), &api)
}

/// The HTML files directly in a folder, sorted by name.
fn html_pages(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut pages = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.is_file() && has_extension(&path, "html") {
            pages.push(path);
        }
    }
    pages.sort();
    Ok(pages)
}

/// The signatures on a page, one to a line and in the page's order. An empty line ends an item.
fn signatures(page: &str) -> String {
    let foreign_starts = FOREIGN_SECTIONS.iter().filter_map(|id| page.find(id));
    let html = &page[..foreign_starts.min().unwrap_or(page.len())];

    let mut lines_by_offset = Vec::new();
    for markup in SIGNATURE_MARKUP {
        for (start, _) in html.match_indices(markup.open) {
            let element = html[start..].split(markup.close).next();
            let text = plain_text(element.unwrap_or_default());
            if !UNSTABLE_TRAITS.iter().any(|name| text.contains(name)) {
                lines_by_offset.push((start, format!("{}{text}\n", markup.indent)));
            }
        }
    }
    lines_by_offset.sort();

    let mut text: String = lines_by_offset.into_iter().map(|(_, line)| line).collect();
    if html.contains("item-decl") {
        text.push('\n');
    }
    text
}

/// The text of some HTML, on one line.
fn plain_text(html: &str) -> String {
    let mut text = String::new();
    for part in html.split('<') {
        let Some((tag, contents)) = part.split_once('>') else {
            continue;
        };
        // rustdoc folds a long declaration behind a label such as "Show 42 variants".
        let may_be_label = tag == "span" || tag.starts_with("summary");
        let is_fold_label = may_be_label && contents.starts_with("Show ");
        if !is_fold_label {
            text += contents;
        }
    }
    let mut text = collapse_whitespace(&text);
    for (from, to) in REPLACEMENTS {
        text = text.replace(from, to);
    }
    text
}

/// Checks that a library user who turns the default features off compiles neither the command nor
/// the code generator.
pub(crate) fn small_build_test() -> Trial {
    Trial::test("api::small_build", || {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(root());
        cargo.args(["tree", "--package", "dwarfsmith"]);
        cargo.args(["--no-default-features", "--edges", "normal"]);
        let tree = cargo.run()?;

        let is_heavy = HEAVY_DEPENDENCIES.iter().any(|name| tree.contains(name));
        // Every build needs gimli, so a tree without it is not the one that we asked for.
        if is_heavy || !tree.contains("gimli") {
            return Err(format!("the library alone has these dependencies:\n{tree}").into());
        }
        Ok(())
    })
}
