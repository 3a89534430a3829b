//! Extreme functions, in which the bounds on the work show less, but nothing wrong.

use crate::harness::{gaps, ranges};

const ARGUMENT: &str = "$rsi:32 = %a: i32";

/// The text for each number below `count`, a line for each.
fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| text(n) + "\n").collect()
}

fn spill_slots(count: usize) -> String {
    each(count, |n| {
        format!("slot{n} = spill size=4 align=4 offset=-{}", 16 + 4 * n)
    })
}

/// Puts a value of its own in each slot, and binds `x` to the last.
fn fill_slots(count: usize) -> String {
    let stores = each(count, |n| format!("<00> $slot{n} = %v{n}: i32"));
    format!("{stores} bind !x = %v{}\n", count - 1)
}

#[test]
fn a_spilled_value_is_followed_through_any_number_of_blocks() {
    let slots = spill_slots(1000);
    let stores = fill_slots(1000);
    let blocks = each(1000, |n| format!("-> b{n}, end\nb{n}:\n<00>"));
    let body = format!("{slots} entry:\n{stores}{blocks} -> end\nend:\n<00>");
    assert_eq!(ranges("", &body), ["x 1000..2001 slot999"]);
}

#[test]
fn slots_are_forgotten_when_many_epilogues_have_lost_them() {
    let slots = spill_slots(500);
    let stores = fill_slots(500);
    let exits = each(500, |n| {
        format!("-> exit{n}, b{n}\nexit{n}:\n<00> move_stack 8\nb{n}:\n<00>")
    });
    let body = format!("{slots} entry:\n<00> move_stack -8\nbind !y = %a\n{stores}{exits}");
    let ranges = ranges(ARGUMENT, &body);
    assert_eq!(ranges[0], "y 1..1501 rsi");
    assert!(ranges[1].starts_with("x 501..") && ranges[1].ends_with(" slot499"));
    let gaps = gaps(ARGUMENT, &body);
    assert!(gaps.last().unwrap().ends_with("..1501 Limit"), "{gaps:?}");
}

#[test]
fn a_value_is_known_in_a_limited_number_of_places() {
    let slots = spill_slots(100);
    let copies = each(100, |n| format!("<00> $slot{n} <- $rsi:32"));
    let losses = each(99, |n| format!("<00> clobber $slot{n}"));
    let body = format!("{slots} entry:\nbind !x = %a\n{copies}<00> clobber $rsi\n{losses}<00>");
    assert_eq!(gaps(ARGUMENT, &body), ["x 164..201 Limit"]);
}

#[test]
fn parts_of_a_restless_value_are_dropped_until_they_are_bound_again() {
    let bindings = each(64, |bit| format!("bind !pair[{bit}, 1] = i1 trunc(%a)"));
    let there = "<00> $rdx <- $rsi, clobber $rsi\n";
    let back = "<00> $rsi <- $rdx, clobber $rdx\n";
    let moves = [there, back].concat().repeat(1200);
    let body = format!("entry:\n{bindings}{moves}bind !pair = i64 7\n<00>");
    let gaps = gaps(ARGUMENT, &body);
    assert!(
        matches!(&gaps[..], [only] if only.ends_with("..2400 Limit")),
        "{gaps:?}"
    );
    let ranges = ranges(ARGUMENT, &body);
    assert!(
        ranges
            .last()
            .unwrap()
            .starts_with("pair 2400..2401 [0, 1] -1")
    );
}

#[test]
fn a_copy_that_no_location_uses_costs_no_search() {
    let bindings = each(64, |bit| format!("bind !pair[{bit}, 1] = i1 trunc(%a)"));
    let copies = "<00> $rdx <- $rsi\n<00> clobber $rdx\n".repeat(1200);
    let ranges = ranges(ARGUMENT, &format!("entry:\n{bindings}{copies}"));
    assert!(matches!(&ranges[..], [only] if only.starts_with("pair 0..2400 ")));
}

#[test]
fn a_batch_of_changes_leaves_out_the_parts_that_change_within_it() {
    // Instruction `n` follows a binding that flips bit `n % 64`.
    let flips = each(1024, |n| {
        format!("bind !pair[{}, 1] = i1 {}\n<00>", n % 64, n / 64 % 2)
    });
    let ranges = ranges("", &format!("entry:\n{flips}"));
    assert_eq!(ranges.len(), 1024 / 3 + 1);
    // In this range bit 0 has just been set, and bits 1 and 2 are about to be.
    let rest: Vec<_> = (3..64).map(|bit| format!("[{bit}, 1] 0")).collect();
    let expected = format!("pair 192..195 [0, 1] -1, {}", rest.join(", "));
    assert_eq!(ranges[64], expected);
}

#[test]
fn a_variable_that_is_often_bound_whole_keeps_its_first_parts() {
    let bits = each(128, |bit| format!("bind !wide[{bit}, 1] = i1 0"));
    let wholes = "bind !wide = i64 1\n".repeat(200);
    let body = format!("entry:\n{bits}{wholes}bind !wide[100, 1] = i1 1\n<00>");
    let zeros: Vec<_> = (1..64).map(|bit| format!("[{bit}, 1] 0")).collect();
    let expected = format!("wide 0..1 [0, 1] -1, {}", zeros.join(", "));
    assert_eq!(ranges("", &body), [expected]);
}

#[test]
fn a_loop_that_does_not_settle_shows_nothing_from_before_it() {
    // Each block overwrites a slot, and may go back to the block before it. So the first block
    // learns of one more lost slot in each pass.
    let body = |depth: usize| {
        let slots = spill_slots(depth);
        let stores = each(depth, |n| format!("<00> $slot{n} = %v{n}: i32"));
        let headers = each(depth, |n| {
            let outer = n.saturating_sub(1);
            format!("h{n}:\n<00> clobber $slot{n}\n-> h{outer}, h{}", n + 1)
        });
        format!("{slots} entry:\nbind !x = %a\n{stores} -> h0\n{headers} h{depth}:\n<00>")
    };
    assert_eq!(ranges(ARGUMENT, &body(30)), ["x 0..61 rsi"]);
    assert_eq!(ranges(ARGUMENT, &body(100)), ["x 0..100 rsi"]);
    assert_eq!(gaps(ARGUMENT, &body(100)), ["x 100..201 Limit"]);
}
