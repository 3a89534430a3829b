//! An LLVM attribute that the importer ignores changes no byte, and any other that it does not
//! implement is refused by name.

use crate::{assert_refused, object};

/// What to write in each place that takes attributes or metadata, in a module with one call.
#[derive(Default)]
struct Attributes<'a> {
    parameter: &'a str,
    function: &'a str,
    call: &'a str,
}

impl Attributes<'_> {
    fn module(&self) -> String {
        let Self {
            parameter,
            function,
            call,
        } = self;
        format!(
            "define void @f(ptr {parameter} %p) {function} {{
               call void %p() {call}
               ret void
             }}
             !0 = !{{}}"
        )
    }
}

fn on_parameter(parameter: &str) -> String {
    let attributes = Attributes {
        parameter,
        ..Attributes::default()
    };
    attributes.module()
}

fn on_function(function: &str) -> String {
    let attributes = Attributes {
        function,
        ..Attributes::default()
    };
    attributes.module()
}

fn on_call(call: &str) -> String {
    let attributes = Attributes {
        call,
        ..Attributes::default()
    };
    attributes.module()
}

#[test]
fn attributes_that_change_no_meaning_are_ignored() {
    let harmless = Attributes {
        parameter: r#"nocapture "our-own""#,
        function: r#"argmemonly memory(none) uwtable(sync) sanitize_address
                     "our-own"="1" "fentry-call"="false" !ours !0"#,
        call: r#"nobuiltin "our-own" , !ours !0"#,
    };
    let plain = Attributes::default();
    assert_eq!(object(&harmless.module()), object(&plain.module()));
}

#[test]
fn attributes_that_may_change_meaning_are_refused() {
    let unsupported = [
        "frobnicate",
        "safestack",
        "presplitcoroutine",
        r#""split-stack""#,
        r#""aarch64_pstate_sm_compatible""#,
        r#""ptrauth-not-invented-yet""#,
    ];
    for attribute in unsupported {
        let marked = format!("→{attribute}");
        let words = format!("attribute `{}`", attribute.trim_matches('"'));
        assert_refused(&on_function(&marked), &words);
        assert_refused(&on_call(&marked), &words);
        assert_refused(&format!("attributes #0 = {{ nounwind {marked} }}"), &words);
    }
    assert_refused(&on_parameter("→frobnicate"), "`frobnicate`");
    for feature in ["-sse2", "-cmov", "+seses", "+frobnicate"] {
        let list = format!(r#"→"target-features"="+cx8,-avx,{feature}""#);
        assert_refused(&on_function(&list), &format!("feature `{feature}`"));
    }
}

#[test]
fn metadata_that_may_change_meaning_is_refused() {
    let absolute = "@x = external global i8, →!absolute_symbol !0\n!0 = !{}";
    assert_refused(absolute, "`!absolute_symbol`");
    let flag = "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !→\"override-stack-alignment\", i32 8}";
    assert_refused(flag, "module flag");
    let library = "!llvm.dependent-libraries = !{→!0}\n!0 = !{!\"m\"}";
    assert_refused(library, "`!llvm.dependent-libraries`");
}

#[test]
fn module_flags_that_are_off_or_unknown_to_llvm_are_ignored() {
    let code = "define void @f() { ret void }";
    let flags = r#"!llvm.module.flags = !{!0, !1}
                   !llvm.linker.options = !{}
                   !0 = !{i32 1, !"ptrauth-elf-got", i32 0}
                   !1 = !{i32 1, !"our-own", i32 1}"#;
    assert_eq!(object(&format!("{code}\n{flags}")), object(code));
}
