//! Keeps `api.txt` beside each public crate equal to what rustdoc shows of it, so that a change shows in review.

use std::path::Path;

use libtest_mimic::Trial;

use crate::expectation::keep_current;
use crate::process::Tool;
use crate::{Result, Suite, root};

const PUBLIC_CRATES: &[&str] = &["dwarfsmith", "dwarfsmith-cranelift"];

/// How rustdoc opens and closes a declaration, an `impl` and a method.
const SIGNATURES: &[(&str, &str)] = &[
    ("<pre class=\"rust item-decl\">", "</pre>"),
    ("<h3 class=\"code-header\">impl", "</h3>"),
    ("<h4 class=\"code-header\">pub ", "</h4>"),
];

/// Reads what `cargo doc` has written.
pub(crate) fn snapshots(suite: &Suite) -> impl Iterator<Item = Trial> {
    PUBLIC_CRATES.iter().map(|name| {
        let suite = suite.clone();
        Trial::test(format!("api::{name}"), move || {
            let folder = suite
                .compiler
                .with_file_name("../doc")
                .join(name.replace('-', "_"));
            let mut pages: Vec<_> = folder
                .read_dir()?
                .map(|entry| Ok(entry?.path()))
                .collect::<Result<_>>()?;
            pages.retain(|page| {
                page.is_file()
                    && page
                        .extension()
                        .is_some_and(|extension| extension == "html")
            });
            pages.sort();
            let api = pages
                .iter()
                .map(|page| signatures(page))
                .collect::<Result<String>>()?;
            keep_current(
                &suite,
                &root().join("crates").join(name).join("api.txt"),
                &api,
            )
        })
    })
}

fn signatures(page: &Path) -> Result<String> {
    let html = std::fs::read_to_string(page)?;
    // What follows comes from the standard library, and changes with it.
    let own = [
        "id=\"synthetic-implementations\"",
        "id=\"blanket-implementations\"",
    ]
    .iter()
    .filter_map(|id| html.find(id))
    .min();
    let html = &html[..own.unwrap_or(html.len())];
    let mut found = Vec::new();
    for &(open, close) in SIGNATURES {
        let indent = if close == "</h4>" { "    " } else { "" };
        for (start, _) in html.match_indices(open) {
            let text = without_markup(html[start..].split(close).next().unwrap_or_default());
            // These are unstable traits that `derive` adds.
            found.extend(
                (!text.contains("StructuralPartialEq") && !text.contains("TrivialClone"))
                    .then(|| (start, format!("{indent}{text}\n"))),
            );
        }
    }
    found.sort();
    Ok(found
        .into_iter()
        .map(|(_, line)| line)
        .chain(html.contains("item-decl").then(|| "\n".into()))
        .collect())
}

fn without_markup(html: &str) -> String {
    let is_fold = |tag: &str| tag == "span" || tag.starts_with("summary");
    let parts = html
        .split('<')
        .filter_map(|part| part.split_once('>'))
        .filter(|(tag, text)| !(is_fold(tag) && text.starts_with("Show ")));
    let text = parts
        .map(|(_, text)| text)
        .collect::<String>()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&#39;", "'"),
        ("&amp;", "&"),
        ("( ", "("),
        (", )", ")"),
    ]
    .iter()
    .fold(text, |text, (from, to)| text.replace(from, to))
}

/// A library user who turns the default features off compiles neither the command nor the code generator.
pub(crate) fn small_build() -> Trial {
    Trial::test("api::small_build", || {
        let mut tree = std::process::Command::new(env!("CARGO"));
        tree.current_dir(root()).args([
            "tree",
            "--package",
            "dwarfsmith",
            "--no-default-features",
            "--edges",
            "normal",
        ]);
        let tree = tree.text()?;
        match ["clap", "codegen", "llvm-import", "regalloc2", "iced-x86"]
            .iter()
            .find(|&heavy| tree.contains(heavy))
        {
            None if tree.contains("gimli") => Ok(()),
            _ => Err(format!("the library alone has these dependencies:\n{tree}").into()),
        }
    })
}
