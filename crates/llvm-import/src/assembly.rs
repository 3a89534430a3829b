//! Module-level assembly, and the directives that let the assembler take what the functions' target
//! features allow. Only AArch64's assemblers refuse the instructions of an extension.

use ir_core::assembly::{Piece, isa_of};
use ir_core::ssa::Opcode;
use ir_core::target::Isa;
use ir_core::{Function, Module, Origin};

use crate::Result;
use crate::attributes::StringAttribute;
use crate::syntax::Outline;

/// The extensions for which `.arch_extension` has the name of LLVM's feature.
const SAME_NAMES: &str = "aes bf16 crc crypto cssc d128 dotprod f32mm f64mm flagm fp16fml gcs hbc
    i8mm ls64 lse lse128 mops pan pauth predres ras rcpc rcpc3 rdm sb sha2 sha3 sm4 sme sme2 ssbs sve
    sve2 sve2-aes sve2-bitperm sve2-sha3 sve2-sm4 tme wfxt";

/// The features that it calls by another name.
const OTHER_NAMES: [(&str, &str); 4] = [
    ("fullfp16", "fp16"),
    ("mte", "memtag"),
    ("rand", "rng"),
    ("spe", "profile"),
];

pub(crate) fn add_pieces(outline: &Outline<'_>, module: &mut Module) -> Result<()> {
    let isa = isa_of(&module.target);
    if isa == Some(Isa::Aarch64) && (!outline.assembly.is_empty() || has_instructions(module)) {
        let text = architecture_directives(outline)?;
        let piece = Piece {
            text,
            ..Piece::default()
        };
        module.assembly.pieces.push(piece);
    }
    for &(mut cursor) in &outline.assembly {
        if isa.is_none() {
            return Err(cursor.unsupported("module-level assembly on this target"));
        }
        let origin = Origin::at(cursor.offset());
        module.assembly.pieces.push(Piece {
            text: cursor.text()?,
            origin,
            ..Piece::default()
        });
    }
    Ok(())
}

fn has_instructions(module: &Module) -> bool {
    module.functions.iter().any(|function| {
        let Function::Ssa(function) = function else {
            return false;
        };
        let mut insts = function.blocks.values().flat_map(|block| &block.insts);
        insts.any(|inst| match &inst.opcode {
            Opcode::Assembly(statement) => statement.instruction_count() > 0,
            _ => false,
        })
    })
}

/// Allows every version and extension that any function has.
fn architecture_directives(outline: &Outline<'_>) -> Result<String> {
    let mut features = Vec::new();
    for group in &outline.attribute_groups {
        for attribute in StringAttribute::all_in(group.text)? {
            if attribute.key == "target-features" {
                let enabled = attribute
                    .value
                    .split(',')
                    .filter_map(|it| it.strip_prefix('+'));
                features.extend(enabled.map(str::to_owned));
            }
        }
    }
    features.sort();
    features.dedup();

    // `v8.2a` becomes `8.2`. Each part of a version is one digit, so they compare as text.
    let versions = features
        .iter()
        .filter_map(|it| it.strip_prefix('v')?.strip_suffix('a'));
    let mut text = format!(".arch armv{}-a", versions.max().unwrap_or("8"));
    for feature in &features {
        let same = SAME_NAMES.split_whitespace().map(|name| (name, name));
        if let Some((_, name)) = same.chain(OTHER_NAMES).find(|(it, _)| it == feature) {
            text += &format!("\n.arch_extension {name}");
        }
    }
    Ok(text)
}
