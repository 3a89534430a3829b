//! The attributes and metadata that can be ignored without changing what a program does.
//!
//! The lists cover LLVM 14 to 22.

/// The distance between our stack probes.
const PAGE_BYTES: u64 = 4096;

/// Whether a function or a call means the same without this keyword attribute. One that is not
/// listed might change its meaning, and so is refused.
pub(crate) fn is_keyword(word: &str) -> bool {
    is_promise(word) || is_hint(word) || is_for_earlier_pass(word)
}

/// The attributes that state a fact which only an optimiser can use.
fn is_promise(word: &str) -> bool {
    matches!(
        word,
        "allockind"
            | "allocsize"
            | "argmemonly"
            | "inaccessiblemem_or_argmemonly"
            | "inaccessiblememonly"
            | "local_unnamed_addr"
            | "memory"
            | "mustprogress"
            | "nocallback"
            | "nocreateundeforpoison"
            | "nodivergencesource"
            | "nofree"
            | "norecurse"
            | "noreturn"
            | "nosync"
            | "readnone"
            | "readonly"
            | "speculatable"
            | "unnamed_addr"
            | "vscale_range"
            | "willreturn"
            | "writeonly"
    )
}

/// Hints, requests for what we always do, and bans on what we never do.
fn is_hint(word: &str) -> bool {
    matches!(
        word,
        "builtin"
            | "convergent"
            | "hot"
            | "jumptable"
            | "nobuiltin"
            | "noduplicate"
            | "nomerge"
            | "nonlazybind"
            | "noredzone"
            | "null_pointer_is_valid"
            | "optdebug"
            | "optforfuzzing"
            | "strictfp"
            | "uwtable"
    )
}

/// The attributes that direct passes which have already run when the IR is written.
fn is_for_earlier_pass(word: &str) -> bool {
    matches!(
        word,
        "coro_elide_safe"
            | "coro_only_destroy_when_complete"
            | "disable_sanitizer_instrumentation"
            | "noprofile"
            | "nosanitize_bounds"
            | "nosanitize_coverage"
            | "sanitize_address"
            | "sanitize_alloc_token"
            | "sanitize_hwaddress"
            | "sanitize_memory"
            | "sanitize_numerical_stability"
            | "sanitize_realtime"
            | "sanitize_realtime_blocking"
            | "sanitize_thread"
            | "sanitize_type"
            | "skipprofile"
    )
}

/// Whether a string attribute is implemented or can be ignored.
///
/// Anyone may invent such an attribute, and LLVM ignores those that it does not know, so we do too.
/// But the families that LLVM has reserved keep growing, and an unknown member of one is refused.
pub(crate) fn is_string(key: &str, value: &str) -> bool {
    const FAMILIES: [&str; 8] = [
        "aarch64-",
        "aarch64_",
        "branch-protection-",
        "instrument-function-",
        "nvvm.",
        "patchable-function",
        "ptrauth-",
        "xray-",
    ];
    match key {
        "counting-function"
        | "coroutine.presplit"
        | "indirect-tls-seg-refs"
        | "interrupt"
        | "no_callee_saved_registers"
        | "no_caller_saved_registers"
        | "split-stack"
        | "stackrealign" => false,

        // These ask for nothing when they have their default value.
        "fentry-call" | "use-soft-float" => value != "true",
        "branch-protection-pauth-lr" => value == "false",
        "function-instrument" => value != "xray-always",
        "patchable-function-entry" | "patchable-function-prefix" => value == "0",
        "zero-call-used-regs" => value == "skip",
        // A first byte of 1 keeps LLVM from changing a symbol's name.
        "instrument-function-entry-inlined" => matches!(value, "mcount" | "\u{1}_mcount"),
        // To probe each page is enough for any larger guard.
        "stack-probe-size" => value.parse().is_ok_and(|bytes: u64| bytes >= PAGE_BYTES),

        // These only qualify an attribute that is refused.
        "patchable-function-entry-section"
        | "xray-ignore-loops"
        | "xray-log-args"
        | "xray-skip-entry"
        | "xray-skip-exit" => true,
        // Launch bounds guide ptxas's use of registers, and a `grid_constant` may still be copied.
        "nvvm.grid_constant"
        | "nvvm.maxclusterrank"
        | "nvvm.maxnreg"
        | "nvvm.maxntid"
        | "nvvm.minctasm" => true,
        _ => !FAMILIES.iter().any(|family| key.starts_with(family)),
    }
}

/// Whether metadata of this kind can be dropped from a function or a variable. Any kind can be
/// dropped from an instruction.
pub(crate) fn is_attachment(kind: &str) -> bool {
    !matches!(
        kind,
        "absolute_symbol" | "exclude" | "kcfi_type" | "pcsections"
    )
}

/// Whether a module flag is implemented or can be ignored, unless its value is zero. As with string
/// attributes, LLVM ignores the flags that it does not know.
pub(crate) fn is_module_flag(name: &str) -> bool {
    const FAMILIES: [&str; 5] = [
        "Objective-C Image Info",
        "aarch64-elf-pauthabi-",
        "branch-protection-",
        "kcfi",
        "ptrauth-",
    ];
    match name {
        "CodeView"
        | "function_return_thunk_extern"
        | "indirect_branch_cs_prefix"
        | "nvvm-reflect-ftz"
        | "override-stack-alignment" => false,
        _ => !FAMILIES.iter().any(|family| name.starts_with(family)),
    }
}

/// The named metadata from which LLVM makes sections that we do not write.
pub(crate) const UNSUPPORTED_NAMED_METADATA: [&str; 5] = [
    "llvm.dependent-libraries",
    "llvm.linker.options",
    "llvm.pseudo_probe_desc",
    "llvm.stats",
    "wasm.custom_sections",
];

/// Whether an entry of `!nvvm.annotations` is implemented or can be ignored. These are what the
/// `nvvm.` attributes were before LLVM 21.
pub(crate) fn is_nvvm_annotation(name: &str) -> bool {
    let is_launch_bound = name.starts_with("max") || name == "minctasm";
    is_launch_bound || matches!(name, "grid_constant" | "kernel")
}
