//! Checks that each link in the README and in `docs/` leads to a file, and to a heading if it
//! names one.

use std::path::Path;

use libtest_mimic::Trial;

use crate::Result;

pub(crate) fn links_test() -> Trial {
    Trial::test("manual::links", check_links)
}

fn check_links() -> Result {
    let mut pages = vec![crate::root().join("README.md")];
    for entry in std::fs::read_dir(crate::root().join("docs"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }

    let mut broken = Vec::new();
    for page in &pages {
        for line in prose_lines(page)? {
            for rest in line.split("](").skip(1) {
                let (link, _) = rest.split_once(')').unwrap_or_default();
                if !link.starts_with("https://") && !resolves(page, link)? {
                    broken.push(format!("{}: {link}", page.display()));
                }
            }
        }
    }
    if broken.is_empty() {
        return Ok(());
    }
    Err(format!("these links lead nowhere:\n{}", broken.join("\n")).into())
}

fn resolves(page: &Path, link: &str) -> Result<bool> {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_path_buf(),
        _ => page.with_file_name(file),
    };
    if anchor.is_empty() || !target.exists() {
        return Ok(target.exists());
    }
    let lines = prose_lines(&target)?;
    let mut headings = lines.iter().filter(|line| line.starts_with('#'));
    Ok(headings.any(|heading| anchor_of(heading) == anchor))
}

/// The name by which GitHub links to a heading.
fn anchor_of(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim();
    let mut anchor = title.to_lowercase().replace(' ', "-");
    anchor.retain(|next| next.is_alphanumeric() || next == '-' || next == '_');
    anchor
}

/// The lines of a page that lie outside its fenced blocks.
fn prose_lines(page: &Path) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(page)?;
    let outside_fences = text.split("```").step_by(2);
    Ok(outside_fences
        .flat_map(str::lines)
        .map(str::to_owned)
        .collect())
}
