//! Compares the DWARF of llc's cubin with ours.
//!
//! Both must have the same functions and variables. Ours must have a location wherever llc's has
//! one, the same address class for each static variable, and the CFA as every frame base. There
//! are no call sites to compare, and each function of a cubin begins at address 0, so the line
//! table cannot be used to measure coverage.

use std::collections::BTreeSet;

use crate::Result;
use crate::dwarfdump::{Dump, Entry, leading_range};
use crate::expectation::expect_same_text;

/// CUDA's address classes for local memory and for generic addresses, as they are printed.
const LOCAL_CLASS: &str = "0x06";
const GENERIC_CLASS: &str = "0x0c";

/// Compares what llvm-dwarfdump prints of the two cubins.
pub(super) fn cubin_dumps(their_text: &str, our_text: &str) -> Result {
    let theirs = Summary::of(their_text)?;
    let ours = Summary::of(our_text)?;
    let message = "llc's functions and variables (<) and ours (>) differ";
    expect_same_text(message, &lines(&theirs.described), &lines(&ours.described))?;

    if theirs.located.is_empty() {
        return Err("llc locates no variable, so there is little to compare".into());
    }
    let lost: Vec<_> = theirs.located.difference(&ours.located).collect();
    if !lost.is_empty() {
        return Err(format!("only llc has a location for {lost:?}").into());
    }
    let misplaced: Vec<_> = theirs.statics.difference(&ours.statics).collect();
    if !misplaced.is_empty() {
        return Err(format!("only llc has the address classes {misplaced:?}").into());
    }
    if !ours.errors.is_empty() {
        return Err(lines(&ours.errors).into());
    }
    check_range_order(our_text)
}

fn lines(set: &BTreeSet<String>) -> String {
    set.iter().map(|line| format!("{line}\n")).collect()
}

/// Checks that the ranges of each list ascend. ptxas puts zero for a label that it has lost, which
/// would make them go backwards.
fn check_range_order(dump: &str) -> Result {
    let mut previous_end = 0;
    for line in dump.lines().map(str::trim) {
        let Some(range) = leading_range(line) else {
            // Any other line ends the list.
            previous_end = 0;
            continue;
        };
        if range.start < previous_end || range.end < range.start {
            return Err(format!("this range is out of order: {line}").into());
        }
        previous_end = range.end;
    }
    Ok(())
}

/// The functions and variables of a cubin, each as the path of names that leads to it.
#[derive(Default)]
struct Summary {
    described: BTreeSet<String>,
    /// The variables that have a location or a constant value.
    located: BTreeSet<String>,
    /// The variables with static storage, each followed by its address class.
    statics: BTreeSet<String>,
    /// What is wrong with the DWARF whatever the other compiler says.
    errors: BTreeSet<String>,
}

impl Summary {
    fn of(text: &str) -> Result<Self> {
        let dump = Dump::parse(text)?;
        let unit = dump.units().next().ok_or("the cubin has no DWARF")?;
        let mut summary = Self::default();
        summary.add(&dump, unit, "");
        Ok(summary)
    }

    /// Adds an entry and all below it.
    fn add(&mut self, dump: &Dump, entry: &Entry, parent_path: &str) {
        let linkage_name = dump.attribute(entry, "MIPS_linkage_name");
        let name = linkage_name.map_or(dump.name(entry), |name| name.trim_matches('"'));
        let path = format!("{parent_path}/{name}:{}", dump.line(entry));
        match &entry.tag[..] {
            "compile_unit" | "lexical_block" => self.add_children(dump, entry, parent_path),
            "namespace" | "inlined_subroutine" => self.add_children(dump, entry, &path),
            _ if entry.is_concrete_function() => self.add_function(dump, entry, path),
            _ if entry.is_variable() => self.add_variable(dump, entry, path),
            _ => {}
        }
    }

    fn add_children(&mut self, dump: &Dump, entry: &Entry, path: &str) {
        for child in dump.children(entry) {
            self.add(dump, child, path);
        }
        // In an inlined call, llc leaves a variable that has no location to the abstract entry.
        if let Some(origin) = dump.follow(entry, "abstract_origin") {
            for child in dump.children(origin) {
                self.add(dump, child, path);
            }
        }
    }

    fn add_function(&mut self, dump: &Dump, function: &Entry, path: String) {
        if dump.attribute(function, "frame_base") != Some("DW_OP_call_frame_cfa") {
            let error = format!("the frame base of {path} is not the CFA");
            self.errors.insert(error);
        }
        self.add_children(dump, function, &path);
        self.described.insert(path);
    }

    fn add_variable(&mut self, dump: &Dump, variable: &Entry, path: String) {
        let location = dump.attribute(variable, "location");
        if location.is_some() || dump.attribute(variable, "const_value").is_some() {
            self.located.insert(path.clone());
        }
        // llc calls the address of a variable generic if the IR does, although it puts the
        // variable in global memory. Such a class says nothing, so it is not compared.
        if location.is_some_and(|location| location.starts_with("DW_OP_addr"))
            && let Some(class) = dump.attribute(variable, "address_class")
            && class != GENERIC_CLASS
        {
            // The depot is the array that holds a PTX function's frame. ptxas turns an address
            // within it into an offset from the frame base.
            if class == LOCAL_CLASS {
                let error = format!("ptxas did not find the depot of {path}");
                self.errors.insert(error);
            }
            self.statics.insert(format!("{path} {class}"));
        }
        self.described.insert(path);
    }
}
