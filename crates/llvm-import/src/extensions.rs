//! The extensions that a function's `"target-cpu"` and `"target-features"` let its code use.

use ir_core::target::Extension::{self, *};
use ir_core::target::{Extensions, Isa};

/// The names of processors, and their extensions.
type Cpus = [(&'static str, &'static [Extension])];

/// Processors of LLVM 22, with `-` for `_`, and the extensions that they have besides those implied.
/// A processor that is not listed is taken to have none.
#[rustfmt::skip]
const X86_CPUS: &Cpus = &[
    ("generic x86-64 athlon-fx athlon64 k8 opteron", &[]),
    ("athlon64-sse3 k8-sse3 nocona opteron-sse3", &[Sse3]),
    ("amdfam10 barcelona", &[Sse3, Popcnt, Lzcnt]),
    ("atom bonnell core2 core-2-duo-ssse3", &[Ssse3]),
    ("btver1", &[Ssse3, Popcnt, Lzcnt]),
    ("core-2-duo-sse4-1 penryn", &[Sse41]),
    ("core-i7-sse4-2 corei7 nehalem x86-64-v2", &[Sse42, Popcnt]),
    ("atom-sse4-2 core-aes-pclmulqdq silvermont slm westmere", &[Sse42, Popcnt, Pclmul]),
    ("atom-sse4-2-movbe goldmont goldmont-plus tremont", &[Sse42, Popcnt, Pclmul, Aes, Sha]),
    ("core-2nd-gen-avx corei7-avx sandybridge", &[Avx, Popcnt, Pclmul]),
    ("core-3rd-gen-avx core-avx-i ivybridge", &[F16c, Popcnt, Pclmul]),
    ("bdver1", &[Avx, Popcnt, Lzcnt, Pclmul, Aes]),
    ("btver2", &[F16c, Popcnt, Lzcnt, Bmi, Pclmul, Aes]),
    ("bdver2 bdver3", &[Fma, F16c, Popcnt, Lzcnt, Bmi, Pclmul, Aes]),
    ("x86-64-v3", &[Avx2, Fma, F16c, Popcnt, Lzcnt, Bmi, Bmi2]),
    (
        "broadwell core-4th-gen-avx core-4th-gen-avx-tsx core-5th-gen-avx core-5th-gen-avx-tsx
        core-avx2 haswell",
        &[Avx2, Fma, F16c, Popcnt, Lzcnt, Bmi, Bmi2, Pclmul],
    ),
    ("bdver4 skylake", &[Avx2, Fma, F16c, Popcnt, Lzcnt, Bmi, Bmi2, Pclmul, Aes]),
    (
        "alderlake arrowlake arrowlake-s clearwaterforest gracemont grandridge lunarlake meteorlake
        pantherlake raptorlake sierraforest wildcatlake znver1 znver2 znver3",
        &[Avx2, Fma, F16c, Popcnt, Lzcnt, Bmi, Bmi2, Pclmul, Aes, Sha],
    ),
    ("x86-64-v4", &[Avx512, Popcnt, Lzcnt, Bmi, Bmi2]),
    (
        "cascadelake cooperlake knl knm mic-avx512 skx skylake-avx512",
        &[Avx512, Popcnt, Lzcnt, Bmi, Bmi2, Pclmul, Aes],
    ),
    (
        "cannonlake diamondrapids emeraldrapids graniterapids graniterapids-d icelake-client
        icelake-server novalake rocketlake sapphirerapids tigerlake znver4 znver5",
        &[Avx512, Popcnt, Lzcnt, Bmi, Bmi2, Pclmul, Aes, Sha],
    ),
];

const WASM_CPUS: &Cpus = &[("bleeding-edge", &[Simd128])];

/// The extensions of a function with these two attributes.
pub(crate) fn of(isa: Option<Isa>, cpu: &str, features: &str) -> Extensions {
    let cpus = match isa {
        Some(Isa::X86_64) => X86_CPUS,
        Some(Isa::Wasm32) => WASM_CPUS,
        Some(Isa::Aarch64 | Isa::Nvptx) | None => return Extensions::default(),
    };
    let mut set = Extensions::default();
    enable(&mut set, of_cpu(cpus, cpu).unwrap_or_default());
    for feature in features.split(',') {
        match feature.split_at_checked(1) {
            Some(("+", name)) => match Extension::from_name(name) {
                Some(extension) => enable(&mut set, &[extension]),
                None => enable(&mut set, implied_by_other(name)),
            },
            Some(("-", name)) if let Some(extension) = Extension::from_name(name) => {
                disable(&mut set, extension);
            }
            _ => {}
        }
    }
    set
}

/// Whether all the extensions of a `"target-cpu"` are known. An empty one means the baseline.
pub(crate) fn is_known_x86_cpu(cpu: &str) -> bool {
    of_cpu(X86_CPUS, cpu).is_some()
}

fn of_cpu(cpus: &Cpus, cpu: &str) -> Option<&'static [Extension]> {
    if cpu.is_empty() {
        return Some(&[]);
    }
    let cpu = cpu.replace('_', "-");
    let is_listed = |names: &str| names.split_whitespace().any(|name| name == cpu);
    let (_, extensions) = cpus.iter().find(|(names, _)| is_listed(names))?;
    Some(extensions)
}

/// The extensions that one builds on directly.
fn implied_by(extension: Extension) -> &'static [Extension] {
    match extension {
        Ssse3 => &[Sse3],
        Sse41 => &[Ssse3],
        Sse42 => &[Sse41],
        Avx => &[Sse42],
        Avx2 | Fma | F16c => &[Avx],
        Avx512 => &[Avx2, Fma, F16c],
        _ => &[],
    }
}

/// The same, for a feature that we do not use ourselves.
fn implied_by_other(feature: &str) -> &'static [Extension] {
    match feature {
        "sse4a" => &[Sse3],
        "fma4" | "sm3" | "xop" => &[Avx],
        "sha512" | "sm4" => &[Avx2],
        "vaes" => &[Avx2, Aes],
        "vpclmulqdq" => &[Avx, Pclmul],
        "fp16" | "relaxed-simd" => &[Simd128],
        _ if feature.starts_with("avx512") || feature.starts_with("avx10") => &[Avx512],
        _ if feature.starts_with("avx") => &[Avx2],
        _ => &[],
    }
}

fn enable(set: &mut Extensions, extensions: &[Extension]) {
    for &extension in extensions {
        set.insert(extension);
        enable(set, implied_by(extension));
    }
}

/// Removes an extension, and all that build on it.
fn disable(set: &mut Extensions, extension: Extension) {
    set.remove(extension);
    for other in set.iter() {
        if implied_by(other).contains(&extension) {
            disable(set, other);
        }
    }
}
