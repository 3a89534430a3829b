//! The vector registers that a function's `"target-cpu"` and `"target-features"` give it, which
//! change how it passes vectors.

use ir_core::Type;
use ir_core::ssa::LaneLayout;
use ir_core::target::{Extension, Isa, VectorAbi};

use super::Body;
use super::carriers::BASELINE_REGISTER_BITS;
use crate::types::Leaf;
use crate::{Result, extensions};

const AVX_BITS: u32 = 256;
const AVX_512_BITS: u32 = 512;

impl Body<'_, '_> {
    /// The width of the registers in which the function passes a value with these leaves.
    pub(super) fn vector_register_bits(&self, leaves: &[Leaf]) -> Result<u32> {
        match self.context.target.isa {
            Some(Isa::X86_64) if layouts_differ(leaves, BASELINE_REGISTER_BITS, AVX_512_BITS) => {
                self.avx_register_bits(leaves)
            }
            Some(Isa::X86_64 | Isa::Aarch64 | Isa::Wasm32 | Isa::Nvptx) | None => {
                Ok(BASELINE_REGISTER_BITS)
            }
        }
    }

    fn setting(&self, key: &str) -> Result<String> {
        let value = self
            .context
            .group_texts
            .get(&self.definition.prototype, key)?;
        Ok(value.unwrap_or_default())
    }

    /// Whether the function may have the vector registers of AVX.
    pub(super) fn has_wider_registers(&self) -> Result<bool> {
        Ok(match self.context.target.isa {
            Some(Isa::X86_64) => self.x86_register_bits()? != Some(BASELINE_REGISTER_BITS),
            Some(Isa::Aarch64 | Isa::Wasm32 | Isa::Nvptx) | None => false,
        })
    }

    /// The width of x86-64's vector registers, or `None` if the processor is unknown.
    fn x86_register_bits(&self) -> Result<Option<u32>> {
        if !extensions::is_known_x86_cpu(&self.setting("target-cpu")?) {
            return Ok(None);
        }
        // LLVM 18 to 21 can have the instructions of AVX-512 without its widest registers.
        let features = self.setting("target-features")?;
        let is_limited = features.split(',').any(|feature| feature == "-evex512");
        let extensions = self.code.function.header.extensions;
        let bits = if extensions.contains(Extension::Avx512) && !is_limited {
            AVX_512_BITS
        } else if extensions.contains(Extension::Avx) {
            AVX_BITS
        } else {
            BASELINE_REGISTER_BITS
        };
        Ok(Some(bits))
    }

    /// The width of x86-64's registers, if it is certain enough to pass these leaves.
    fn avx_register_bits(&self, leaves: &[Leaf]) -> Result<u32> {
        let Some(bits) = self.x86_register_bits()? else {
            let cpu = self.setting("target-cpu")?;
            let what = format_args!("passing a wide vector on the unknown processor `{cpu}`");
            return Err(self.start.unsupported(what));
        };
        if bits < AVX_512_BITS || !layouts_differ(leaves, AVX_BITS, AVX_512_BITS) {
            return Ok(bits);
        }
        // Whether this is a vector or scalars depends on yet more features.
        if leaves
            .iter()
            .any(|leaf| leaf.element == Type::BOOL && leaf.lanes == 64)
        {
            return Err(self
                .start
                .unsupported("passing a vector of 64 i1 under AVX-512"));
        }
        // Up to this width LLVM uses the 512-bit registers only if the processor's tuning says so.
        let key = "min-legal-vector-width";
        let stated = self
            .context
            .group_texts
            .number(&self.definition.prototype, key)?;
        if stated.is_some_and(|width| width <= AVX_BITS.into()) {
            let what = format_args!("passing a vector that is wider than `{key}` under AVX-512");
            return Err(self.start.unsupported(what));
        }
        Ok(bits)
    }
}

/// Whether any of the leaves travels differently in x86-64's registers of these two widths.
fn layouts_differ(leaves: &[Leaf], narrow_bits: u32, wide_bits: u32) -> bool {
    leaves.iter().filter(|leaf| leaf.is_vector).any(|leaf| {
        let layout = |bits| LaneLayout::of_vector(VectorAbi::Sse, bits, leaf.element, leaf.lanes);
        layout(narrow_bits) != layout(wide_bits)
    })
}
