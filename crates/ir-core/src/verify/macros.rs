//! Checks each unit's macros: their text can be written, and their includes nest.

use super::source::{check_tag, check_text};
use super::{Context, Verdict};
use crate::source::{Directive, FileId, Macros, Source, Tag};

pub(super) fn check_macros(source: &Source) -> Verdict {
    for (&unit, macros) in &source.macros {
        check_tag(unit, &[Tag::Unit], source)
            .and_then(|()| check_directives(macros, source))
            .context("the macros of a unit")
            .or_at(source.text_offset(unit))?;
    }
    Ok(())
}

fn check_directives(macros: &Macros, source: &Source) -> Verdict {
    if let Some(file) = macros.file {
        check_file(file, source)?;
    }
    let mut depth = 0;
    for directive in &macros.directives {
        match directive {
            Directive::Define { name, body, .. } => {
                check_name(name)?;
                require!(!body.contains(&0), "the body of `{name}` has a zero byte");
            }
            Directive::Undefine { name, .. } => check_name(name)?,
            &Directive::Include { file, .. } => {
                check_file(file, source)?;
                let limit = Macros::MAX_DEPTH;
                require!(depth < limit, "includes nest more than {limit} deep");
                depth += 1;
            }
            Directive::EndInclude => {
                require!(depth > 0, "an include ends that has not begun");
                depth -= 1;
            }
        }
    }
    require!(depth == 0, "an include does not end");
    Ok(())
}

fn check_name(name: &str) -> Verdict {
    require!(!name.is_empty(), "a macro has no name");
    check_text(name)
}

fn check_file(file: FileId, source: &Source) -> Verdict {
    require!(source.files.is_valid(file), "{file} does not exist");
    Ok(())
}
