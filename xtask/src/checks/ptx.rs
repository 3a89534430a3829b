//! Checks on PTX, none of which needs a GPU: ptxas assembles it, and an interpreter runs it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::compare::{Entry, Tree, leading_offset};
use crate::Result;
use crate::expectation::same_text;
use crate::process::Tool;
use crate::workshop::Workshop;

pub(super) fn assemble(workshop: &Workshop, ptx: &Path) -> Result<PathBuf> {
    let text = std::fs::read_to_string(ptx)?;
    let target = text
        .lines()
        .find_map(|line| line.strip_prefix(".target "))
        .ok_or("the PTX names no target")?;
    let cpu = target.trim_end_matches(", debug");
    workshop.make(
        "code.cubin",
        workshop
            .tool(crate::ptxas())
            .args(["-g", "-arch", cpu])
            .arg(ptx),
    )
}

/// The text without what only debug information adds.
pub(super) fn instructions(ptx: &Path) -> Result<String> {
    let text = std::fs::read_to_string(ptx)?.replace(", debug\n", "\n");
    let is_debug = |line: &&str| {
        line.is_empty()
            || [".file ", "\t.loc ", "$L"]
                .iter()
                .any(|start| line.starts_with(start))
    };
    let code = text
        .lines()
        .take_while(|line| !line.starts_with(".section"))
        .filter(|line| !is_debug(line));
    Ok(code.collect::<Vec<_>>().join("\n"))
}

/// Interprets the kernel that is named like its fixture, and has `run.cpp` compare its results with the host's.
pub(super) fn simulate(workshop: &Workshop) -> Result {
    static IS_BUILT: Mutex<bool> = Mutex::new(false);
    let (simulator, mut is_built) = (crate::root().join("target/ptx-simulator"), IS_BUILT.lock()?);
    if !*is_built {
        let flags = [
            "-std=c++20",
            "-O1",
            "-ffp-contract=off",
            "-pthread",
            "-DSIMULATE",
            "run.cpp",
            "-o",
        ];
        workshop.tool("g++").args(flags).arg(&simulator).text()?;
        *is_built = true;
    }
    drop(is_built);
    let (kernel, input) = (
        workshop.fixture.path.file_stem().unwrap_or_default(),
        workshop.main_input()?,
    );
    for flags in [&[][..], &["--keep-values"]] {
        let ptx = workshop.make("ours.ptx", workshop.dwarfsmith(&input).args(flags))?;
        workshop.tool(&simulator).arg(kernel).arg(ptx).text()?;
    }
    Ok(())
}

/// Both cubins have the same functions and variables, and ours has a location wherever llc's has one.
pub(super) fn beside_llc(workshop: &Workshop) -> Result {
    let input = workshop.main_input()?;
    let theirs = workshop.make(
        "llc.ptx",
        workshop.tool("llc-22").arg("-mcpu=sm_80").arg(&input),
    )?;
    let theirs = Summary::of(workshop, &assemble(workshop, &theirs)?)?;
    let cubin = assemble(
        workshop,
        &workshop.make("ours.ptx", &mut workshop.dwarfsmith(&input))?,
    )?;
    let ours = Summary::of(workshop, &cubin)?;
    let text = |set: &BTreeSet<String>| {
        set.iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>()
    };
    same_text(
        "llc's functions and variables (<) and ours (>) differ",
        &text(&theirs.described),
        &text(&ours.described),
    )?;
    let lost: Vec<_> = theirs.located.difference(&ours.located).collect();
    let misplaced: Vec<_> = theirs.statics.difference(&ours.statics).collect();
    match () {
        _ if theirs.located.is_empty() => {
            Err("llc locates no variable, so there is little to compare".into())
        }
        _ if !lost.is_empty() => Err(format!("only llc has a location for {lost:?}").into()),
        _ if !misplaced.is_empty() => {
            Err(format!("only llc has the address classes {misplaced:?}").into())
        }
        _ if !ours.faults.is_empty() => Err(text(&ours.faults).into()),
        _ => check_lists(workshop, &cubin),
    }
}

/// ptxas puts zero for a label that it has lost, which would make a list's ranges go backwards.
fn check_lists(workshop: &Workshop, cubin: &Path) -> Result {
    let mut reached = 0;
    for line in workshop
        .tool("llvm-dwarfdump-22")
        .arg(cubin)
        .text()?
        .lines()
        .map(str::trim)
    {
        let mut ends = line
            .strip_prefix(['(', '['])
            .unwrap_or_default()
            .split([',', ')'])
            .map(|end| leading_offset(end.trim()));
        reached = match (ends.next().flatten(), ends.next().flatten()) {
            (Some(start), Some(end)) if reached <= start && start <= end => end,
            (Some(_), Some(_)) => return Err(format!("this range is out of order: {line}").into()),
            _ => 0,
        };
    }
    Ok(())
}

/// Functions and variables, each as the path of names that leads to it.
#[derive(Default)]
struct Summary {
    described: BTreeSet<String>,
    located: BTreeSet<String>,
    /// Those of static storage duration, with their address classes.
    statics: BTreeSet<String>,
    faults: BTreeSet<String>,
}

impl Summary {
    fn of(workshop: &Workshop, cubin: &Path) -> Result<Self> {
        let (tree, mut summary) = (Tree::read(workshop, cubin)?, Self::default());
        summary.add(
            &tree,
            tree.0.values().next().ok_or("the cubin has no DWARF")?,
            "",
        );
        Ok(summary)
    }

    fn add(&mut self, tree: &Tree, entry: &Entry, outer: &str) {
        let origin = |entry: &&Entry| {
            let reference = entry
                .attributes
                .get("abstract_origin")
                .or(entry.attributes.get("specification"));
            tree.0.get(&leading_offset(reference?)?)
        };
        let get = |name: &str| {
            std::iter::successors(Some(entry), origin).find_map(|entry| entry.attributes.get(name))
        };
        let name = get("MIPS_linkage_name")
            .or(get("name"))
            .map_or("", |name| name.trim_matches('"'));
        let path = format!(
            "{outer}/{name}:{}",
            get("call_line")
                .or(get("decl_line"))
                .map_or("", |line| line)
        );
        let (location, class) = (
            get("location").map_or("", |place| place),
            get("address_class"),
        );
        let inner = match &entry.tag[..] {
            "compile_unit" | "lexical_block" => outer,
            "namespace" | "inlined_subroutine" => &path,
            "subprogram" if entry.attributes.contains_key("low_pc") => {
                let has_base = get("frame_base").is_some_and(|base| base == "DW_OP_call_frame_cfa");
                self.faults.extend(
                    (!has_base).then(|| format!("the frame base of {path} is not the CFA")),
                );
                self.described.insert(path.clone());
                &path
            }
            "variable" | "formal_parameter" => {
                self.located
                    .extend(get("location").or(get("const_value")).map(|_| path.clone()));
                // llc calls the address of a variable generic if the IR does, although it puts the variable in global memory.
                if let Some(class) =
                    class.filter(|&class| class != "0x0c" && location.starts_with("DW_OP_addr"))
                {
                    self.faults.extend(
                        (class == "0x06")
                            .then(|| format!("ptxas did not find the depot of {path}")),
                    );
                    self.statics.insert(format!("{path} {class}"));
                }
                self.described.insert(path);
                return;
            }
            _ => return,
        };
        // In an inlined call, llc leaves a variable that has no location to the abstract entry.
        let inherited = origin(&entry).filter(|_| entry.attributes.contains_key("abstract_origin"));
        entry
            .children
            .iter()
            .chain(inherited.iter().flat_map(|origin| &origin.children))
            .for_each(|child| self.add(tree, &tree.0[child], inner));
    }
}
