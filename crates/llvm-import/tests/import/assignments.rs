//! Assignment tracking. Each test is a list of steps on one variable: `mark VALUE ID` for a
//! `#dbg_assign`, `store VALUE ID` for a store with a `DIAssignID`, or a line of LLVM IR.

/// Summarises the steps for the variable whose node has this number.
fn summary_of(variable: u32, steps: &[&str]) -> String {
    let mark = |value: &str, id: &str| {
        let storage = "ptr %x, !DIExpression()";
        format!("#dbg_assign(i32 {value}, !{variable}, !DIExpression(), !{id}, {storage}, !9)")
    };
    let mut lines = vec![
        "%x = alloca i64, !DIAssignID !90".to_string(),
        mark("poison", "90"),
    ];
    for step in steps {
        let words: Vec<_> = step.split(' ').collect();
        lines.push(match words[..] {
            ["mark", value, id] => mark(value, id),
            ["store", value, id] => format!("store i32 {value}, ptr %x, !DIAssignID !{id}"),
            _ => step.to_string(),
        });
    }
    crate::debug::summary(&lines.join("\n"))
}

fn summary(steps: &[&str]) -> String {
    summary_of(10, steps)
}

const CALL: &str = "call void @use(ptr %p)";
const PASS_ADDRESS: &str = "call void @use(ptr %x)";

#[test]
fn stores_with_their_markers_need_one_binding() {
    assert_eq!(
        summary(&[
            "store 1 91",
            "mark 1 91",
            PASS_ADDRESS,
            "store 2 92",
            "mark 2 92"
        ]),
        "at slot+0, store, call, store"
    );
}

#[test]
fn a_parameter_is_its_argument_until_stored() {
    assert_eq!(
        summary_of(12, &["store %a 91", "mark %a 91", PASS_ADDRESS]),
        "is %0, store, at slot+0, call"
    );
}

#[test]
fn a_marker_without_its_store_gives_a_value() {
    assert_eq!(
        summary(&["mark 1 91", CALL, "store 2 92", "mark 2 92"]),
        "at slot+0, is 1, call, store, at slot+0"
    );
}

#[test]
fn a_store_serves_only_one_of_the_markers_that_share_its_id() {
    assert_eq!(
        summary(&["store 1 91", "mark 1 91", CALL, "mark 2 91"]),
        "at slot+0, store, call, is 2"
    );
}

#[test]
fn a_sunk_store_puts_the_variable_back_in_memory() {
    let steps = [
        "br i1 %c, label %l, label %r",
        "l:",
        "mark 1 91",
        "br label %j",
        "r:",
        "mark 2 91",
        "br label %j",
        "j:",
        "store %a 91",
    ];
    assert_eq!(
        summary(&steps),
        "at slot+0 | is 1 | is 2 | store, at slot+0"
    );
}

#[test]
fn a_hoisted_store_does_not_show_early() {
    let steps = ["store 1 91", "mark 1 91", "store 2 92", CALL, "mark 2 92"];
    assert_eq!(
        summary(&steps),
        "at slot+0, store, store, is 1, call, at slot+0"
    );
}

#[test]
fn a_value_ends_when_its_storage_may_be_written() {
    assert_eq!(
        summary(&["mark 1 91", PASS_ADDRESS]),
        "at slot+0, is 1, call, at slot+0"
    );
    assert_eq!(
        summary(&["mark 1 91", "store i32 5, ptr %x"]),
        "at slot+0, is 1, store, at slot+0"
    );
    assert_eq!(
        summary(&[PASS_ADDRESS, "mark 1 91", CALL]),
        "at slot+0, call, is 1, call, stale"
    );
}

#[test]
fn an_argument_that_is_never_stored_ends_when_its_slot_may_be_written() {
    let argument = "#dbg_value(i32 %a, !12, !DIExpression(), !9)";
    assert_eq!(
        summary_of(12, &[argument, PASS_ADDRESS]),
        "is %0, call, stale"
    );
    assert_eq!(
        summary_of(12, &[argument, "store i32 5, ptr %x"]),
        "is %0, store, stale"
    );
}

#[test]
fn parts_are_followed_alone() {
    let upper = "#dbg_assign(i32 7, !13, !DIExpression(DW_OP_LLVM_fragment, 32, 32), !91,
        ptr poison, !DIExpression(), !9)";
    assert_eq!(
        summary_of(13, &[upper, PASS_ADDRESS]),
        "0..32 at slot+0, 32..64 at slot+4, 32..64 is 7, call, 32..64 at slot+4"
    );
}

#[test]
fn a_part_with_too_many_joins_is_not_taken_to_be_in_its_storage() {
    // Each case of a switch in a loop assigns its own variable, by a store that was deleted.
    let each = |text: fn(usize) -> String| (1000..1700).map(text).collect::<String>();
    let allocations = each(|n| {
        format!(
            "%x{n} = alloca i32, !DIAssignID !1{n}
            #dbg_assign(i32 poison, !{n}, !DIExpression(), !1{n}, ptr %x{n}, !DIExpression(), !9)\n"
        )
    });
    let labels = each(|n| format!("i32 {n}, label %case{n}\n"));
    let cases = each(|n| {
        format!(
            "case{n}:
            #dbg_assign(i32 1, !{n}, !DIExpression(), !2{n}, ptr %x{n}, !DIExpression(), !9)
            br label %again\n"
        )
    });
    let variables =
        each(|n| format!("\n!{n} = !DILocalVariable(name: \"v{n}\", scope: !2, type: !4)"));
    let body = format!(
        "{allocations} br label %again
        again:
        switch i32 %a, label %end [{labels}]
        {cases} end:
        store i32 1, ptr %x1000, !DIAssignID !21000
        #dbg_assign(i32 2, !1000, !DIExpression(), !90, ptr %x1000, !DIExpression(), !9)"
    );
    let summary =
        crate::debug::summary_of_module(&(crate::debug::with_metadata(&body) + &variables));
    assert_eq!(summary.rsplit(" | ").next(), Some("store, unknown, is 2"));
}
