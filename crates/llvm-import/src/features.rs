//! The entries of `"target-features"`, as of LLVM 14 to 22.
//!
//! Our code needs only the baseline of each target, so an extension may be left unused and tuning
//! ignored. A feature that is not listed here may restrict or harden code, and so is refused.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use crate::Result;
use crate::syntax::Cursor;

const X86_EXTENSIONS: &str = "
    3dnow 3dnowa 64bit 64bit-mode adx aes amx-avx512 amx-bf16 amx-complex amx-fp16 amx-fp8
    amx-int8 amx-movrs amx-tf32 amx-tile amx-transpose avx avx10.1 avx10.1-256 avx10.1-512
    avx10.2 avx10.2-256 avx10.2-512 avx2 avx512bf16 avx512bitalg avx512bw avx512cd avx512dq
    avx512er avx512f avx512fp16 avx512ifma avx512pf avx512vbmi avx512vbmi2 avx512vl avx512vnni
    avx512vp2intersect avx512vpopcntdq avxifma avxneconvert avxvnni avxvnniint16 avxvnniint8 bmi
    bmi2 ccmp cf cldemote clflushopt clwb clzero cmov cmpccxadd crc32 cx16 cx8 egpr enqcmd ermsb
    evex512 f16c fma fma4 fsgsbase fsrm fxsr gfni hreset invpcid jmpabs kl lwp lzcnt mmx movbe
    movdir64b movdiri movrs mwaitx ndd nf nopl pclmul pconfig pku popcnt ppx prefetchi
    prefetchwt1 prfchw ptwrite push2pop2 raoint rdpid rdpru rdrnd rdseed rtm sahf serialize sgx
    sha sha512 shstk sm3 sm4 sse sse-unaligned-mem sse2 sse3 sse4.1 sse4.2 sse4a ssse3 tbm
    tsxldtrk uintr usermsr vaes vpclmulqdq waitpkg wbnoinvd widekl x87 xop xsave xsavec xsaveopt
    xsaves zu";

const X86_TUNING: &str = "
    allow-light-256-bit branch-hint branchfusion false-deps-getmant false-deps-lzcnt-tzcnt
    false-deps-mulc false-deps-mullq false-deps-perm false-deps-popcnt false-deps-range
    fast-11bytenop fast-15bytenop fast-7bytenop fast-bextr fast-dpwssd fast-gather fast-hops
    fast-imm16 fast-lzcnt fast-movbe fast-partial-ymm-or-zmm-write fast-scalar-fsqrt
    fast-scalar-shift-masks fast-shld-rotate fast-variable-crosslane-shuffle
    fast-variable-perlane-shuffle fast-vector-fsqrt fast-vector-shift-masks
    faster-shift-than-shuffle idivl-to-divb idivq-to-divl inline-asm-use-gpr32 lea-sp
    lea-uses-ag macrofusion no-bypass-delay no-bypass-delay-blend no-bypass-delay-mov
    no-bypass-delay-shuffle pad-short-functions prefer-128-bit prefer-256-bit prefer-fast-gather
    prefer-legacy-setcc prefer-mask-registers prefer-movmsk-over-vtest prefer-no-gather
    prefer-no-scatter sbb-dep-breaking slow-3ops-lea slow-incdec slow-lea slow-pmaddwd
    slow-pmulld slow-pmullq slow-shld slow-two-mem-ops slow-unaligned-mem-16
    slow-unaligned-mem-32 tuning-fast-imm-vector-shift use-aa use-glm-div-sqrt-costs
    use-slm-arith-costs vzeroupper";

const AARCH64_EXTENSIONS: &str = "
    aes all altnzcv am amvs b16b16 bf16 brbe bti btie ccdp ccidx ccpp chk clrbhb cmh cmpbr
    complxnum CONTEXTIDREL2 cpa crc crypto cssc d128 dit dotprod ecv el2vmsa el3 ete f16f32dot
    f16f32mm f16mm f32mm f64mm f8f16mm f8f32mm faminmax fgt flagm fmv fp-armv8 fp16fml fp8
    fp8dot2 fp8dot4 fp8fma fpac fprcvt fptoint fullfp16 gcie gcs hbc hcx i8mm ite jsconv lor
    ls64 lscp lse lse128 lse2 lsfe lsui lut mec mops mops-go mpam mpamv2 mte mtetc neon nmi nv
    occmo outline-atomics pan pan-rwv pauth pauth-lr pcdphint perfmon poe2 pops predres
    prfm-slc-target rand ras rasv2 rcpc rcpc-immo rcpc3 rdm rme sb sel2 sha2 sha3 sm4 sme
    sme-b16b16 sme-f16f16 sme-f64 sme-f64f64 sme-f8f16 sme-f8f32 sme-fa64 sme-i16i64 sme-i64
    sme-lutv2 sme-mop4 sme-tmop sme2 sme2p1 sme2p2 sme2p3 spe spe-eef specres2 specrestrict ssbs
    ssve-aes ssve-bitperm ssve-fexpa ssve-fp8dot2 ssve-fp8dot4 ssve-fp8fma streaming-sve sve
    sve-aes sve-aes2 sve-b16b16 sve-b16mm sve-bfscale sve-bitperm sve-f16f32mm sve-sha3 sve-sm4
    sve2 sve2-aes sve2-bitperm sve2-sha3 sve2-sm4 sve2p1 sve2p2 sve2p3 tev the tlb-rmi tlbid
    tlbiw tme tracev8.4 trbe uaops v8.1a v8.2a v8.3a v8.4a v8.5a v8.6a v8.7a v8.8a v8.9a v8a v8r
    v9.1a v9.2a v9.3a v9.4a v9.5a v9.6a v9.7a v9a vh wfxt xs";

/// This includes the features that name a processor.
const AARCH64_TUNING: &str = "
    a320 a35 a510 a520 a520ae a53 a55 a57 a64fx a65 a710 a715 a72 a720 a720ae a73 a75 a76 a77
    a78 a78ae a78c addr-lsl-slow-14 aggressive-fma aggressive-interleaving
    alternate-sextload-cvt-f32-pattern alu-lsl-fast ampere1 ampere1a ampere1b ampere1c apple-a10
    apple-a11 apple-a12 apple-a13 apple-a14 apple-a15 apple-a16 apple-a17 apple-a7
    apple-a7-sysreg apple-m4 apple-m5 arith-bcc-fusion arith-cbz-fusion ascend-store-address
    avoid-ldapur balance-fp-ops c1-nano c1-premium c1-pro c1-ultra carmel cmp-bcc-fusion
    cortex-a520 cortex-a725 cortex-r82 cortex-r82ae cortex-x1 cortex-x2 cortex-x3 cortex-x4
    cortex-x925 custom-cheap-as-move disable-fast-inc-vl disable-latency-sched-heuristic
    disable-ldp disable-maximize-scalable-bandwidth disable-stp disable-unpredicated-ld-st-lower
    enable-select-opt exynos-cheap-as-move exynosm3 exynosm4 falkor force-32bit-jump-tables
    fujitsu-monaka fuse-address fuse-addsub-2reg-const1 fuse-adrp-add fuse-aes fuse-arith-logic
    fuse-crypto-eor fuse-csel fuse-cset fuse-literals kryo ldp-aligned-only lsl-fast
    max-interleave-factor-4 neoverse512tvb neoversee1 neoversen1 neoversen2 neoversen3
    neoversev1 neoversev2 neoversev3 neoversev3AE no-bti-at-return-twice no-neg-immediates
    no-sve-fp-ld1r no-zcz-fp no-zcz-fpr64 olympus oryon-1 predictable-select-expensive saphira
    slow-misaligned-128store slow-paired-128 slow-strqro-store store-pair-suppress
    stp-aligned-only thunderx thunderx2t99 thunderx3t110 thunderxt81 thunderxt83 thunderxt88
    tsv110 use-experimental-zeroing-pseudos use-fixed-over-scalable-if-equal-cost
    use-postra-scheduler use-reciprocal-square-root use-scalar-inc-vl use-wzr-to-vec-move zcm
    zcm-fpr128 zcm-fpr32 zcm-fpr64 zcm-gpr32 zcm-gpr64 zcz zcz-fp-workaround zcz-fpr128 zcz-gp
    zcz-gpr32 zcz-gpr64";

/// [`crate::wasm`] checks those that concern threads, and that none which we use is turned off.
const WASM_EXTENSIONS: &str = "
    atomics bulk-memory bulk-memory-opt call-indirect-overlong exception-handling extended-const
    fp16 gc half-precision multimemory multivalue mutable-globals nontrapping-fptoint
    reference-types relaxed-simd sign-ext simd128 tail-call wide-arithmetic";

/// The restrictions that our code obeys. [`crate::restrictions`] acts on `strict-align`. No code of
/// ours uses x18. Erratum 835769 needs a multiply-accumulate straight after a memory access, and
/// ours always follow a division.
const OBEYED: &str = "fix-cortex-a53-835769 reserve-x18 strict-align";

/// The part of each baseline that a feature can turn off, and that our code cannot do without.
const NEEDED: [&str; 7] = ["64bit", "cmov", "fp-armv8", "neon", "nopl", "sse", "sse2"];

/// The options of clang that ask for features which we refuse, by the start of the feature's name.
const OPTIONS: [(&str, &str); 4] = [
    ("+execute-only", "`-mexecute-only`"),
    ("+harden-sls", "`-mharden-sls`"),
    ("+lvi-", "`-mlvi-cfi`, `-mlvi-hardening` or `-mseses`"),
    ("+tpidr", "`-mtp`"),
];

/// No name is harmless on one target and harmful on another, so one set serves them all.
static ACCEPTED: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
    let lists = [
        X86_EXTENSIONS,
        X86_TUNING,
        AARCH64_EXTENSIONS,
        AARCH64_TUNING,
        WASM_EXTENSIONS,
        OBEYED,
    ];
    lists.into_iter().flat_map(str::split_whitespace).collect()
});

/// Refuses a list of features, unless our code is correct for a function that has them all.
pub(crate) fn check(list: &str, at: &Cursor<'_>) -> Result<()> {
    let Some(feature) = list.split(',').find(|feature| !is_accepted(feature)) else {
        return Ok(());
    };
    let mut what = format!("target feature `{feature}`");
    if let Some((_, option)) = OPTIONS.iter().find(|(start, _)| feature.starts_with(start)) {
        what += &format!(" ({option})");
    }
    Err(at.unsupported(what))
}

fn is_accepted(feature: &str) -> bool {
    if let Some(disabled) = feature.strip_prefix('-') {
        return !NEEDED.contains(&disabled);
    }
    let name = feature.trim_start_matches('+');
    // The features of PTX are all versions, of the language or of the processor.
    let is_ptx_version = name.starts_with("ptx") || name.starts_with("sm_");
    name.is_empty() || is_ptx_version || ACCEPTED.contains(name)
}
