//! What may be passed over without changing what a program does. The lists cover LLVM 14 to 22.

/// Whether a function or a call means the same without this keyword. One that is not listed may not.
pub(crate) fn is_keyword(word: &str) -> bool {
    // Promises, which only an optimiser can use.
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
            | "nounwind"
            | "readnone"
            | "readonly"
            | "speculatable"
            | "unnamed_addr"
            | "vscale_range"
            | "willreturn"
            | "writeonly"
    )
    // Hints, requests for what we always do, and bans on what we never do.
    || matches!(
        word,
        "alwaysinline"
            | "builtin"
            | "convergent"
            | "hot"
            | "inlinehint"
            | "jumptable"
            | "nobuiltin"
            | "nocf_check"
            | "noduplicate"
            | "noinline"
            | "nomerge"
            | "nonlazybind"
            | "noredzone"
            | "null_pointer_is_valid"
            | "optdebug"
            | "optforfuzzing"
            | "optnone"
            | "strictfp"
            | "uwtable"
    )
    // Instructions to passes that have run before the text is written.
    || matches!(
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

/// The same for an attribute in quotes. Anyone may invent those, and LLVM ignores the ones that it does not know,
/// so this lists the ones that it acts on.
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

/// Whether our code is right for a processor with this entry in its `"target-features"`.
pub(crate) fn is_feature(feature: &str) -> bool {
    let takes_register = feature.starts_with("+reserve-x") && feature != "+reserve-x18";
    let changes_calls = feature.starts_with("+call-saved-x") || feature.starts_with("+retpoline");
    !(takes_register
        || changes_calls
        || matches!(feature, "+soft-float" | "-sse" | "-sse2" | "-fp-armv8"))
}

/// Whether metadata of this kind can be dropped from a function or a variable. From an instruction, any can.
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
