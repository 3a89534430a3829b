//! Describes many functions in DWARF, with a `RangeBuilder` or directly with `gimli::write`.
//! `cargo xtask bench --only ranges` measures the two.
//!
//! `describe dwarfsmith COUNT` and `describe gimli COUNT` print how many bytes they made.
//! `describe compare COUNT` fails unless the two make the same bytes and relocations.

mod program;
mod with_dwarfsmith;
mod with_gimli;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// gimli cannot write this section, so only dwarfsmith spends time on it.
const ARANGES: &str = ".debug_aranges";

/// A section in the terms that both writers' results are compared in.
#[derive(PartialEq)]
struct Comparable {
    name: String,
    bytes: Vec<u8>,
    fields: Vec<Field>,
}

/// A field that is relocated.
#[derive(PartialEq)]
struct Field {
    offset: u64,
    size: u8,
    target: FieldTarget,
    addend: i64,
}

#[derive(PartialEq)]
enum FieldTarget {
    Function(usize),
    Section(String),
}

fn main() -> Result {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [task, count] = &arguments[..] else {
        return Err("usage: describe dwarfsmith|gimli|compare COUNT".into());
    };
    let count = count.parse()?;
    match task.as_str() {
        "dwarfsmith" => println!("{}", with_dwarfsmith::describe(count)?.size()),
        "gimli" => println!("{}", with_gimli::describe(count)?.size()),
        "compare" => compare(count)?,
        _ => return Err(format!("there is no task `{task}`").into()),
    }
    Ok(())
}

fn compare(count: usize) -> Result {
    let mut ours = with_dwarfsmith::describe(count)?.comparable();
    ours.retain(|section| section.name != ARANGES);
    let theirs = with_gimli::describe(count)?.comparable();
    if ours.len() != theirs.len() {
        return Err("the two write different sections".into());
    }
    match ours.iter().find(|section| !theirs.contains(section)) {
        Some(section) => Err(format!("the two differ in {}", section.name).into()),
        None => Ok(()),
    }
}
