//! Compares each function's kind of frame base: which register it is, or the CFA, or a Wasm local
//! or global.
//!
//! The kind decides where a debugger can use the base. For example, only a Wasm local is still
//! right in an outer frame. Which local it is, each compiler chooses for itself.

use std::collections::BTreeMap;

use super::Difference;
use super::scopes::ScopePath;
use crate::dwarfdump::Dump;

#[derive(Debug, PartialEq)]
enum FrameBase<'a> {
    /// The register with this name. The stack pointer and the frame pointer count as two kinds.
    Register(&'a str),
    /// The CFA, or an address at a fixed distance from it.
    Cfa,
    WasmLocal,
    WasmGlobal,
    /// Some other expression, which is empty if the function has no frame base.
    Other(&'a str),
}

impl<'a> FrameBase<'a> {
    fn classify(expression: &'a str) -> Self {
        let words: Vec<&str> = expression.split([' ', ',']).collect();
        match words[..] {
            [operation, name] if operation.starts_with("DW_OP_reg") => Self::Register(name),
            ["DW_OP_call_frame_cfa", ..] => Self::Cfa,
            ["DW_OP_WASM_location", "0x0", ..] => Self::WasmLocal,
            // The two forms of a global differ only in whether its index can be relocated.
            ["DW_OP_WASM_location", "0x1" | "0x3", ..] => Self::WasmGlobal,
            _ => Self::Other(expression),
        }
    }
}

/// The functions whose kinds differ. The exception for one is `frame_base:FUNCTION`.
pub(super) fn differences(theirs: &Dump, ours: &Dump) -> Vec<Difference> {
    let our_bases = frame_bases(ours);
    let mut differences = Vec::new();
    for (function, their_base) in frame_bases(theirs) {
        let our_base = our_bases.get(&function).unwrap_or(&FrameBase::Other(""));
        if *our_base == their_base {
            continue;
        }
        // A fixture may accept another kind of base, but never a missing or unknown one.
        let is_known = !matches!(our_base, FrameBase::Other(_));
        differences.push(Difference {
            exception: is_known.then(|| format!("frame_base:{}", function.names())),
            message: format!("{function}: llc's frame base is {their_base:?}, ours {our_base:?}"),
        });
    }
    differences
}

fn frame_bases(dump: &Dump) -> BTreeMap<ScopePath, FrameBase<'_>> {
    let mut bases = BTreeMap::new();
    for function in dump.functions() {
        let path = ScopePath::default().enter(dump, function);
        let expression = function.get("frame_base").unwrap_or_default();
        bases.insert(path, FrameBase::classify(expression));
    }
    bases
}
