//! Takes from the target what the module says that its code must do without.
//!
//! LLVM states most restrictions for each function. To obey one is never wrong, so we apply it to
//! the whole module, and inlining cannot lose it.

use ir_core::Error;
use ir_core::target::{Container, Features, Target};

use crate::Result;
use crate::attributes::StringAttribute;
use crate::debug::Metadata;
use crate::symbols::Symbols;
use crate::syntax::Outline;

pub(crate) fn apply(
    outline: &Outline<'_>,
    symbols: &Symbols<'_>,
    metadata: &Metadata<'_>,
    target: &mut Target,
) -> Result<()> {
    let groups = outline.attribute_groups.iter().map(|group| group.text);
    let definitions = symbols.definitions.iter();
    let written_in_place = definitions.map(|definition| definition.prototype.attribute_text);
    for text in groups.chain(written_in_place) {
        for attribute in StringAttribute::all_in(text)? {
            apply_attribute(&attribute, &mut target.features);
        }
    }

    match target.container {
        // `-fno-plt` sets this flag, besides making each declaration `nonlazybind`.
        Container::Elf(_) => target.features.avoids_plt = metadata.is_flag_set("RtLibUseGOT")?,
        Container::Wasm if metadata.is_flag_set("PIC Level")? => {
            let message = "position-independent code (`-fPIC`) is not supported on wasm32";
            return Err(Error::new(message));
        }
        Container::Wasm | Container::Ptx(_) | Container::MachO(_) | Container::Coff(_) => {}
    }
    Ok(())
}

fn apply_attribute(attribute: &StringAttribute, features: &mut Features) {
    let is_listed = |wanted| attribute.value.split(',').any(|listed| listed == wanted);
    match attribute.key.as_str() {
        "no-jump-tables" => features.avoids_jump_tables |= attribute.value == "true",
        "target-features" => {
            features.needs_aligned_access |= is_listed("+strict-align");
            features.has_x87 &= !is_listed("-x87");
        }
        _ => {}
    }
}
