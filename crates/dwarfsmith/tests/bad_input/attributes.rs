//! What is passed over changes no byte, and the rest is refused by name.

use crate::{assert_refused, compile};

fn module([parameter, function, call, instruction]: [&str; 4]) -> String {
    format!(
        "define void @f(ptr {parameter} %p) {function} {{\ncall void %p() {call} {instruction}\nret void\n}}\n!0 = !{{}}"
    )
}

#[test]
fn what_changes_no_meaning_is_passed_over() {
    let function = r#"argmemonly memory(none) uwtable(sync) sanitize_address "our-own"="1" "fentry-call"="false" !ours !0"#;
    let marked = module([
        r#"nocapture "our-own""#,
        function,
        r#"nobuiltin "our-own""#,
        ", !ours !0",
    ]);
    assert_eq!(
        compile(&marked).unwrap(),
        compile(&module([""; 4])).unwrap()
    );
}

#[test]
fn what_may_change_meaning_is_refused() {
    for attribute in [
        "frobnicate",
        "naked",
        "safestack",
        "presplitcoroutine",
        r#""split-stack""#,
    ] {
        let (marked, name) = (
            format!("→{attribute}"),
            format!("attribute `{}`", attribute.trim_matches('"')),
        );
        assert_refused(&module(["", &marked, "", ""]), &name);
        assert_refused(&module(["", "", &marked, ""]), &name);
        assert_refused(&format!("attributes #0 = {{ nounwind {marked} }}"), &name);
    }
    assert_refused(&module(["→frobnicate", "", "", ""]), "`frobnicate`");
    assert_refused(
        &module(["", r#"→"target-features"="+cx8,-sse2""#, "", ""]),
        "feature `-sse2`",
    );
    assert_refused(
        "@x = external global i8, →!absolute_symbol !0\n!0 = !{}",
        "`!absolute_symbol`",
    );
    assert_refused(
        "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !→\"override-stack-alignment\", i32 8}",
        "module flag",
    );
}
