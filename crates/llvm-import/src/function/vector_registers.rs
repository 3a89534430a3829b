//! The vector registers that a function's `"target-cpu"` and `"target-features"` give it, which
//! change how it passes vectors.

use ir_core::Type;
use ir_core::ssa::LaneLayout;
use ir_core::target::{Isa, VectorAbi};

use super::Body;
use super::carriers::BASELINE_REGISTER_BITS;
use crate::Result;
use crate::types::Leaf;

const AVX_BITS: u32 = 256;
const AVX_512_BITS: u32 = 512;

// The processors of LLVM 22, with `-` for `_`.
#[rustfmt::skip]
const SSE_CPUS: &[&str] = &[
    "amdfam10", "athlon-fx", "athlon64", "athlon64-sse3", "atom", "atom-sse4-2",
    "atom-sse4-2-movbe", "barcelona", "bonnell", "btver1", "core2", "core-2-duo-sse4-1",
    "core-2-duo-ssse3", "core-aes-pclmulqdq", "core-i7-sse4-2", "corei7", "generic", "goldmont",
    "goldmont-plus", "k8", "k8-sse3", "nehalem", "nocona", "opteron", "opteron-sse3", "penryn",
    "silvermont", "slm", "tremont", "westmere", "x86-64", "x86-64-v2",
];
#[rustfmt::skip]
const AVX_CPUS: &[&str] = &[
    "alderlake", "arrowlake", "arrowlake-s", "bdver1", "bdver2", "bdver3", "bdver4", "broadwell",
    "btver2", "clearwaterforest", "core-avx-i", "core-avx2", "core-2nd-gen-avx", "core-3rd-gen-avx",
    "core-4th-gen-avx", "core-4th-gen-avx-tsx", "core-5th-gen-avx", "core-5th-gen-avx-tsx",
    "corei7-avx", "gracemont", "grandridge", "haswell", "ivybridge", "lunarlake", "meteorlake",
    "pantherlake", "raptorlake", "sandybridge", "sierraforest", "skylake", "wildcatlake",
    "x86-64-v3", "znver1", "znver2", "znver3",
];
#[rustfmt::skip]
const AVX_512_CPUS: &[&str] = &[
    "cannonlake", "cascadelake", "cooperlake", "diamondrapids", "emeraldrapids", "graniterapids",
    "graniterapids-d", "icelake-client", "icelake-server", "knl", "knm", "mic-avx512", "novalake",
    "rocketlake", "sapphirerapids", "skx", "skylake-avx512", "tigerlake", "x86-64-v4", "znver4",
    "znver5",
];

/// The features that imply AVX, besides those whose names begin with `avx`.
const NEED_AVX: &[&str] = &[
    "f16c",
    "fma",
    "fma4",
    "sha512",
    "sm3",
    "sm4",
    "vaes",
    "vpclmulqdq",
    "xop",
];
const NEEDED_BY_AVX: &[&str] = &["avx", "sse3", "ssse3", "sse4.1", "sse4.2"];
const NEEDED_BY_AVX_512: &[&str] = &["avx2", "avx512f", "evex512", "f16c", "fma"];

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
        let cpu = self.setting("target-cpu")?.replace('_', "-");
        let features = self.setting("target-features")?;
        Ok(register_bits_of_cpu(&cpu).map(|bits| features.split(',').fold(bits, apply_feature)))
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

fn register_bits_of_cpu(cpu: &str) -> Option<u32> {
    if cpu.is_empty() || SSE_CPUS.contains(&cpu) {
        Some(BASELINE_REGISTER_BITS)
    } else if AVX_CPUS.contains(&cpu) {
        Some(AVX_BITS)
    } else {
        AVX_512_CPUS.contains(&cpu).then_some(AVX_512_BITS)
    }
}

/// The width of the registers once a feature is turned on or off, with all that this implies.
fn apply_feature(bits: u32, feature: &str) -> u32 {
    match feature.split_at_checked(1) {
        Some(("+", name)) if name.starts_with("avx512") || name.starts_with("avx10") => {
            AVX_512_BITS
        }
        Some(("+", name)) if name.starts_with("avx") || NEED_AVX.contains(&name) => {
            bits.max(AVX_BITS)
        }
        Some(("-", name)) if NEEDED_BY_AVX.contains(&name) => BASELINE_REGISTER_BITS,
        Some(("-", name)) if NEEDED_BY_AVX_512.contains(&name) => bits.min(AVX_BITS),
        _ => bits,
    }
}
