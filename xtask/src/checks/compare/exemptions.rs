//! The entries and attributes that the comparison of trees leaves out, each with its reason.
//!
//! Everything else must be equal, including any tag or attribute that this file has never heard of.

use crate::dwarfdump::{Dump, Entry};

/// Something that may differ between llc's DWARF and ours.
struct Exemption {
    /// The names of attributes or, after `DW_TAG_`, of tags.
    names: &'static [&'static str],
    /// The entries for which that holds.
    applies_to: fn(&Dump, &Entry) -> bool,
}

const fn always(names: &'static [&'static str]) -> Exemption {
    only(names, |_, _| true)
}

const fn only(names: &'static [&'static str], applies_to: fn(&Dump, &Entry) -> bool) -> Exemption {
    Exemption { names, applies_to }
}

const EXEMPTIONS: &[Exemption] = &[
    // The two compilers make different code. Locations, frame bases and calls have comparisons of
    // their own.
    always(&["low_pc", "high_pc", "ranges", "location", "frame_base"]),
    always(&["DW_TAG_call_site", "DW_TAG_GNU_call_site"]),
    always(&["call_all_calls", "GNU_all_call_sites"]),
    // Whether a variable is a constant or has a location depends on the code too.
    only(&["const_value"], |dump, entry| {
        entry.is_variable() && !dump.is_declaration(entry)
    }),
    // These only connect entries and sections. What they lead to is compared.
    always(&[
        "abstract_origin",
        "inline",
        "stmt_list",
        "macros",
        "GNU_macros",
        "macro_info",
    ]),
    always(&[
        "str_offsets_base",
        "addr_base",
        "loclists_base",
        "rnglists_base",
    ]),
    only(&["specification"], |_, entry| !entry.tag.ends_with("_type")),
    // A function without code is compared where it is inlined, or else only serves a call site.
    only(&["DW_TAG_subprogram"], is_function_without_code),
    // Each compiler invents its own types for indices and for typed expressions.
    only(&["DW_TAG_base_type"], is_invented_type),
    only(&["type"], has_invented_type),
    // We put a block around each further copy of a line, so that a breakpoint stops there too.
    only(&["DW_TAG_lexical_block"], is_breakpoint_block),
    // llc writes these only when it tunes for lldb, which uses them for a warning at most. We put
    // the options in the producer, as it does for gdb.
    always(&["APPLE_optimized", "APPLE_omit_frame_ptr", "APPLE_flags"]),
    // Then it also marks a declaration's `this`, in a form that gdb cannot read. Debuggers know that
    // parameter by its being artificial.
    only(&["object_pointer"], |dump, entry| {
        entry.has("declaration") || !has_object(dump, entry)
    }),
    // llc gives a static member's initial value as a constant, even if the member can change.
    only(&["const_value"], |dump, entry| {
        dump.is_declaration(entry) && !dump.has_const_type(entry)
    }),
    // Debuggers assume this class, which rustc gives every pointer.
    only(&["address_class"], |_, entry| {
        entry.address("address_class") == Some(0)
    }),
    // llc writes this even if it is empty.
    only(&["producer"], |_, unit| {
        unit.get("producer") == Some("\"\"")
    }),
    // In the rest we say more than llc. It says that a function has a prototype only in C.
    only(&["prototyped"], |dump, entry| !is_in_c(dump, entry)),
    // It gives the size of a vector only if that has padding, and never that of a pointer.
    only(&["byte_size"], |_, entry| {
        entry.has("GNU_vector") || entry.tag == "pointer_type"
    }),
    // It gives the size of no class that is only declared.
    only(&["byte_size"], |_, entry| {
        entry.has("declaration") && entry.tag != "enumeration_type"
    }),
    // It gives no file without a line.
    only(&["decl_file"], |dump, entry| {
        dump.attribute(entry, "decl_line").is_none()
    }),
    // It drops what rustc says of the alignment of these types, and of its virtual tables.
    only(&["alignment"], |_, ty| {
        matches!(&ty.tag[..], "pointer_type" | "array_type")
    }),
    only(&["artificial"], |_, entry| entry.tag == "structure_type"),
    // It leaves a first index of 1 to the language, but debuggers do not know every language.
    only(&["lower_bound"], |_, entry| {
        entry.get("lower_bound") == Some("1")
    }),
    // It gives only DWARF 6's name of a language, which debuggers do not read yet.
    only(&["language"], |_, entry| entry.has("language_name")),
];

pub(super) fn is_attribute_exempt(dump: &Dump, entry: &Entry, name: &str) -> bool {
    let covers = |it: &Exemption| it.names.contains(&name) && (it.applies_to)(dump, entry);
    EXEMPTIONS.iter().any(covers)
}

pub(super) fn is_entry_exempt(dump: &Dump, entry: &Entry) -> bool {
    is_attribute_exempt(dump, entry, &format!("DW_TAG_{}", entry.tag))
}

/// A method's declaration is part of its class, so it does not count.
fn is_function_without_code(dump: &Dump, function: &Entry) -> bool {
    let is_method = dump
        .parent(function)
        .is_some_and(|it| it.tag.ends_with("_type"));
    !function.is_concrete_function() && !is_method
}

fn is_invented_type(dump: &Dump, ty: &Entry) -> bool {
    const PREFIXES: [&str; 6] = [
        "__ARRAY_SIZE_TYPE__",
        "DW_ATE_",
        "__float32",
        "__float64",
        "__uint64",
        "__int64",
    ];
    let name = dump.name(ty);
    name.is_empty() || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Such a block holds nothing but the import of a type that we invented.
fn is_breakpoint_block(dump: &Dump, block: &Entry) -> bool {
    let is_filler = |child: &Entry| {
        let imported = dump.follow(child, "import");
        imported.is_some_and(|ty| ty.tag == "base_type" && is_invented_type(dump, ty))
    };
    block.children.len() == 1 && dump.children(block).all(is_filler)
}

fn has_invented_type(dump: &Dump, entry: &Entry) -> bool {
    let ty = dump.follow(entry, "type");
    ty.is_some_and(|ty| dump.name(ty) == "__ARRAY_SIZE_TYPE__")
}

/// Whether a function names its object itself, and does not just inherit that from a declaration.
fn has_object(dump: &Dump, function: &Entry) -> bool {
    let origin = dump.follow(function, "abstract_origin");
    origin.unwrap_or(function).has("object_pointer")
}

/// Whether an entry's unit is in C or Objective-C.
fn is_in_c(dump: &Dump, entry: &Entry) -> bool {
    let unit = std::iter::successors(Some(entry), |it| dump.parent(it)).last();
    let language = unit.and_then(|it| it.get("language_name").or(it.get("language")));
    let name = language.and_then(|it| it.splitn(3, '_').nth(2));
    matches!(name, Some("C" | "C89" | "C99" | "C11" | "C17" | "ObjC"))
}
