//! The attributes, features and metadata that can be ignored without changing what a program does.
//!
//! The lists cover LLVM 14 to 22.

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
            | "nocf_check"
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

/// Whether a string attribute can be ignored. Anyone may invent such attributes, and LLVM ignores
/// those that it does not know. So this lists the ones that LLVM acts on and we do not.
pub(crate) fn is_string(key: &str, value: &str) -> bool {
    match key {
        "aarch64_in_za"
        | "aarch64_inout_za"
        | "aarch64_new_za"
        | "aarch64_new_zt0"
        | "aarch64_out_za"
        | "aarch64_pstate_sm_body"
        | "aarch64_pstate_sm_enabled"
        | "aarch64_pstate_za_new"
        | "aarch64_pstate_za_shared"
        | "coroutine.presplit"
        | "instrument-function-entry"
        | "instrument-function-entry-inlined"
        | "instrument-function-exit"
        | "instrument-function-exit-inlined"
        | "interrupt"
        | "no_caller_saved_registers"
        | "patchable-function"
        | "ptrauth-calls"
        | "ptrauth-indirect-gotos"
        | "ptrauth-returns"
        | "split-stack"
        | "stackrealign"
        | "xray-instruction-threshold" => false,
        "fentry-call" | "use-soft-float" => value != "true",
        "function-instrument" => value != "xray-always",
        "patchable-function-entry" | "patchable-function-prefix" => value == "0",
        "zero-call-used-regs" => value == "skip",
        _ => true,
    }
}

/// Whether our code is correct for a function with this entry in its `"target-features"`.
pub(crate) fn is_feature(feature: &str) -> bool {
    // Our code never uses x18 anyway.
    let reserves_register = feature.starts_with("+reserve-x") && feature != "+reserve-x18";
    let changes_calls = feature.starts_with("+call-saved-x") || feature.starts_with("+retpoline");
    let lacks_floats = matches!(feature, "+soft-float" | "-sse" | "-sse2" | "-fp-armv8");
    !(reserves_register || changes_calls || lacks_floats)
}

/// Whether metadata of this kind can be dropped from a function or a variable. Any kind can be
/// dropped from an instruction.
pub(crate) fn is_attachment(kind: &str) -> bool {
    !matches!(
        kind,
        "absolute_symbol" | "exclude" | "kcfi_type" | "pcsections"
    )
}

/// Whether a module flag with this name can be ignored.
pub(crate) fn is_module_flag(name: &str) -> bool {
    !matches!(
        name,
        "override-stack-alignment"
            | "stack-protector-guard-offset"
            | "stack-protector-guard-reg"
            | "stack-protector-guard-symbol"
    )
}
