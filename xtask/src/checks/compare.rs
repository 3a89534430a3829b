//! Gives the same IR to llc and to us, and compares the two DWARF trees by meaning.
//!
//! Each tree is reduced to sorted text without offsets, addresses, forms or the split into abstract and concrete
//! entries. The texts have to be equal, and each variable that llc locates has to have a location of ours.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::Result;
use crate::expectation::same_text;
use crate::process::Tool;
use crate::workshop::Workshop;

/// The attributes that do not depend on the code.
const MEANINGFUL: &str = "name linkage_name type language decl_file decl_line call_file call_line call_column \
    external prototyped artificial noreturn declaration encoding byte_size bit_size data_bit_offset \
    data_member_location alignment count accessibility virtuality vtable_elem_location containing_type explicit \
    deleted enum_class export_symbols reference rvalue_reference calling_convention GNU_template_name";

/// Just where a frame base is, each compiler chooses for itself.
const FRAME_BASES: &[(&str, &str)] = &[("DW_OP_reg", "register"), ("DW_OP_WASM_location", "wasm")];

pub(super) fn with_llc(workshop: &Workshop, version: u8) -> Result {
    let input = workshop.main_input()?;
    let mut llc = workshop.tool("llc-22");
    // Tuned for gdb, llc writes bit-fields in a form that DWARF 4 replaced.
    llc.args(["-filetype=obj", "-debugger-tune=lldb"]);
    llc.args((!workshop.fixture.is_wasm()).then_some("-relocation-model=pic"));
    let theirs = workshop.make(
        "llc.o",
        llc.arg(format!("-dwarf-version={version}")).arg(&input),
    )?;
    let (theirs, their_locations) = Tree::read(workshop, &theirs)?.meaning();
    let (ours, our_locations) =
        Tree::read(workshop, &workshop.our_object(&input, version)?)?.meaning();
    if their_locations.is_empty() {
        return Err("llc locates no variable, so there is little to compare".into());
    }
    same_text("llc's tree (<) and ours (>) differ", &theirs, &ours)?;
    match their_locations
        .difference(&our_locations)
        .collect::<Vec<_>>()[..]
    {
        [] => Ok(()),
        ref lost => Err(format!("only llc has a location for {lost:?}").into()),
    }
}

#[derive(Default)]
pub(super) struct Entry {
    pub(super) tag: String,
    pub(super) attributes: BTreeMap<String, String>,
    pub(super) children: Vec<u64>,
}

impl Entry {
    fn is_variable(&self) -> bool {
        matches!(&self.tag[..], "variable" | "formal_parameter")
    }
}

/// The entries by their offsets.
pub(super) struct Tree(pub(super) BTreeMap<u64, Entry>);

impl Tree {
    pub(super) fn read(workshop: &Workshop, object: &Path) -> Result<Self> {
        let mut entries = BTreeMap::<u64, Entry>::new();
        let mut open = Vec::new();
        for line in workshop
            .tool("llvm-dwarfdump-22")
            .arg("--debug-info")
            .arg(object)
            .text()?
            .lines()
        {
            if let Some((start, tag)) = line
                .split_once("DW_TAG_")
                .filter(|_| line.starts_with("0x"))
            {
                let offset = leading_offset(start).ok_or("an entry has no offset")?;
                open.truncate((start.len() - "0x00000000: ".len()) / 2);
                if let Some(parent) = open.last().and_then(|parent| entries.get_mut(parent)) {
                    parent.children.push(offset);
                }
                open.push(offset);
                entries.insert(
                    offset,
                    Entry {
                        tag: tag.to_owned(),
                        ..Entry::default()
                    },
                );
            } else if let Some((name, value)) = line
                .trim()
                .strip_prefix("DW_AT_")
                .and_then(|rest| rest.split_once("\t("))
            {
                let entry = entries
                    .values_mut()
                    .next_back()
                    .ok_or("an attribute has no entry")?;
                entry.attributes.insert(
                    name.to_owned(),
                    value.strip_suffix(')').unwrap_or(value).to_owned(),
                );
            }
        }
        Ok(Self(entries))
    }

    /// The tree as text, and the variables that have a location.
    fn meaning(&self) -> (String, BTreeSet<String>) {
        let mut located = BTreeSet::new();
        let units = self.0.values().filter(|entry| entry.tag == "compile_unit");
        let describe = |unit: &Entry| {
            let text = self.describe(unit, "", &mut located);
            // In C++ every function has a prototype, and llc does not say so.
            let is_cxx = unit
                .attributes
                .get("language")
                .is_some_and(|language| language.contains("plus_plus"));
            if is_cxx {
                text.replace(" prototyped=true", "")
            } else {
                text
            }
        };
        (units.map(describe).collect(), located)
    }

    fn describe(&self, entry: &Entry, outer_path: &str, located: &mut BTreeSet<String>) -> String {
        let origin = self.referent(entry, "abstract_origin");
        let declaration = self.referent(origin.unwrap_or(entry), "specification");
        let get = |name: &str| {
            [Some(entry), origin, declaration]
                .into_iter()
                .find_map(|it| it?.attributes.get(name))
        };
        let mut text = entry.tag.clone();
        // llc gives a static member's first value as a constant, even if the member changes.
        let is_declaration = get("declaration").is_some();
        let is_constant = match is_declaration {
            true => get("type").is_some_and(|ty| ty.contains("\"const ")),
            false => !entry.is_variable(),
        };
        for name in MEANINGFUL
            .split_whitespace()
            .chain(is_constant.then_some("const_value"))
        {
            // A subrange's type is each producer's own invention.
            let is_invented = (&entry.tag[..], name) == ("subrange_type", "type");
            // llc gives a vector's size only if it has padding.
            let is_implied = name == "byte_size" && get("GNU_vector").is_some();
            if let Some(value) = get(name).filter(|_| !is_invented && !is_implied) {
                text += &format!(" {name}={}", self.plain(name, value));
            }
        }
        if let Some(imported) = self.referent(entry, "import") {
            text += &format!(
                " import={} {:?}",
                imported.tag,
                imported.attributes.get("name")
            );
        }
        if let Some(base) = get("frame_base") {
            let kind = FRAME_BASES
                .iter()
                .find(|(start, _)| base.starts_with(start));
            text += &format!(" frame_base={}", kind.map_or(&base[..], |(_, kind)| kind));
        }
        let line = get("call_line").or(get("decl_line"));
        let path = format!(
            "{outer_path}/{}:{}",
            get("name").map_or("", |name| name),
            line.map_or("", |line| line)
        );
        if entry.is_variable()
            && get("location")
                .or(get("const_value").filter(|_| is_constant || !is_declaration))
                .is_some()
        {
            located.insert(path.clone());
        }
        // Only a local is still right in an outer frame. llc has none for an over-aligned frame, and we do.
        if get("frame_base").is_some_and(|base| base.starts_with("DW_OP_WASM_location 0x0 ")) {
            located.insert(format!("{path}/frame base"));
        }
        let children = self
            .children(entry, origin)
            .into_iter()
            .filter(|child| is_compared(child, entry));
        let (mut ordered, mut unordered) = (Vec::new(), BTreeSet::new());
        for child in children {
            let description = self.describe(child, &path, located);
            match &child.tag[..] {
                "formal_parameter" | "member" | "enumerator" | "subrange_type" => {
                    ordered.push(description)
                }
                _ => drop(unordered.insert(description)),
            }
        }
        let lines = ordered
            .iter()
            .chain(&unordered)
            .flat_map(|child| child.lines());
        lines.fold(text + "\n", |text, line| text + "  " + line + "\n")
    }

    fn referent(&self, entry: &Entry, attribute: &str) -> Option<&Entry> {
        self.0
            .get(&leading_offset(entry.attributes.get(attribute)?)?)
    }

    /// A concrete entry has the variables of its abstract one too, whether or not it repeats them.
    fn children<'a>(&'a self, entry: &'a Entry, origin: Option<&'a Entry>) -> Vec<&'a Entry> {
        let mut own: Vec<_> = entry.children.iter().map(|child| &self.0[child]).collect();
        let mut children = Vec::new();
        // A static variable belongs to the function, and not to each inlined call.
        let is_inherited = |child: &&Entry| {
            child.is_variable()
                && (entry.tag == "subprogram" || !child.attributes.contains_key("location"))
        };
        for offset in origin.iter().flat_map(|origin| &origin.children) {
            let repeats = |child: &&Entry| {
                child
                    .attributes
                    .get("abstract_origin")
                    .and_then(|value| leading_offset(value))
                    == Some(*offset)
            };
            match own.iter().position(repeats) {
                Some(index) => children.push(own.remove(index)),
                None => children.extend(Some(&self.0[offset]).filter(is_inherited)),
            }
        }
        [children, own].concat()
    }

    /// A value, whatever its form.
    fn plain(&self, name: &str, value: &str) -> String {
        let number = leading_offset(value);
        match (number, value.split_once(' ')) {
            (Some(_), Some((_, referent))) => referent.to_owned(),
            (Some(offset), None)
                if name == "count" && value.len() == 10 && self.0.contains_key(&offset) =>
            {
                "variable".into()
            }
            (Some(number), None) => number.to_string(),
            (None, _) => value.replace("./", ""),
        }
    }
}

/// Leaves out call sites, where we mean to say more than llc, and the entries that only serve others.
fn is_compared(entry: &Entry, parent: &Entry) -> bool {
    let name = entry
        .attributes
        .get("name")
        .map_or("", |name| name.trim_matches('"'));
    match &entry.tag[..] {
        "call_site" | "GNU_call_site" => false,
        "subprogram" => entry.attributes.contains_key("low_pc") || parent.tag.ends_with("_type"),
        "base_type" => {
            let helpers = [
                "__ARRAY_SIZE_TYPE__",
                "DW_ATE_",
                "__float32",
                "__float64",
                "__uint64",
                "__int64",
            ];
            !name.is_empty() && !helpers.iter().any(|helper| name.starts_with(helper))
        }
        _ => true,
    }
}

pub(super) fn leading_offset(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?.split([':', ' ']).next()?, 16).ok()
}
