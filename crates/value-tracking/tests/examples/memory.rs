//! Values that are read from the program's memory.

use crate::harness::{gaps, ranges};

const POINTERS: &str = "$rbx = %p: i64, $r12 = %q: i64";

/// Where `x` is after it has been loaded in this way, has lost its register, and `step` has run.
fn after(load: &str, step: &str) -> Option<String> {
    let body = format!(
        "slot0 = local size=8 align=8 offset=-16
         slot1 = local size=8 align=8 offset=-24
         slot2 = spill size=8 align=8 offset=-32
        entry:
          <00> move_stack -24, $rax = %x: i32, load {load}, bind !x = %x
          <00> clobber $rax
          <00> {step}
          <00>"
    );
    let last = ranges(POINTERS, &body).pop().unwrap();
    last.strip_prefix("x 2..4 ").map(String::from)
}

#[test]
fn a_store_ends_only_what_it_may_overlap() {
    let load = "[i64 add(%p, i64 8)] = %x";
    let spared = Some("peek(add(rbx, 8))".into());
    assert_eq!(after(load, "store [%p] = %q"), spared);
    assert_eq!(after(load, "store [i64 add(%p, i64 12)] = %q"), spared);
    assert_eq!(after(load, "store [slot0] = %q"), spared);
    assert_eq!(after(load, "store [%q] = %q private 0"), spared);
    assert_eq!(after(load, "$slot2 <- $r12"), spared);
    assert_eq!(after(load, "store [i64 add(%p, i64 1)] = %q"), None);
    assert_eq!(after(load, "store [i64 add(%p, i64 11)] = i8 0"), None);
    assert_eq!(after(load, "store [%q] = i8 0"), None);
    assert_eq!(after(load, "store"), None);
}

#[test]
fn a_slot_that_has_escaped_may_be_written_through_any_pointer_but_an_argument() {
    let load = "[slot0] = %x";
    let spared = Some("peek(&slot0)".into());
    assert_eq!(after(load, "store [slot1] = %q"), spared);
    assert_eq!(after(load, "store [%p] = %q"), spared);
    assert_eq!(after(load, "store [i64 add(%p, %q)] = %q"), None);
    assert_eq!(after(load, "$slot0 <- $r12"), None);
    assert_eq!(after(load, "call @g()"), None);
}

#[test]
fn each_region_lasts_as_long_as_it_promises() {
    let steps = [
        "store [%q] = %q",
        "call @g(), changes []",
        "call @g(), changes [shared]",
        "call @g(), changes [private 3]",
        "call @g()",
        "call @g() returns_twice, changes []",
        "move_stack 24",
    ];
    let survives = |region| {
        let load = format!("[%p] = %x {region}");
        steps.map(|step| u8::from(after(&load, step).is_some()))
    };
    assert_eq!(survives("shared"), [0, 1, 0, 1, 0, 0, 0]);
    assert_eq!(survives("invariant"), [1, 1, 0, 1, 0, 0, 0]);
    assert_eq!(survives("private 3"), [1, 1, 1, 0, 0, 0, 0]);
    // After a second return, no register has the address.
    assert_eq!(survives("immutable")[..5], [1, 1, 1, 1, 1]);
}

#[test]
fn loads_make_chains_and_operands() {
    let body = "
        entry:
          <00> $rax = %a: i64, load [%p] = %a
          <00> $rax = %b: i32, load [i64 add(%a, i64 4)] = %b, bind !x = i32 add(%b, i32 1)
          <00> clobber $rax
          <00> clobber $rbx
          <00>";
    let expected = [
        "x 2..3 add(rax, 1)",
        "x 3..4 add(peek(add(peek(rbx), 4)), 1)",
    ];
    assert_eq!(ranges(POINTERS, body), expected);
}

#[test]
fn a_stored_value_gives_back_what_it_was_computed_from() {
    let body = "
        entry:
          bind !x = %a
          <00> store [%p] = i32 add(%a, i32 5), clobber $rsi
          <00>";
    let expected = ["x 0..1 rsi", "x 1..2 add(peek(rbx), -5)"];
    assert_eq!(ranges("$rbx = %p: i64, $rsi:32 = %a: i32", body), expected);
}

#[test]
fn different_values_join_in_the_same_memory() {
    let body = |second| {
        format!(
            "entry:
              <00>
              -> left, right
            left:
              <00> $rax = %a: i32, load [%p] = %a, bind !x = %a
              -> join
            right:
              <00> $rcx = %b: i32, store [{second}] = %b, bind !x = %b
              -> join
            join:
              <00>"
        )
    };
    assert_eq!(ranges(POINTERS, &body("%p")), ["x 3..4 peek(rbx)"]);
    assert!(ranges(POINTERS, &body("%q")).is_empty());
}

#[test]
fn a_store_later_in_a_loop_ends_a_load_before_it() {
    let body = "
        entry:
          <00> $rax = %a: i32, load [%p] = %a, bind !x = %a
          <00> clobber $rax
          <00>
          -> again
        again:
          <00>
          <00> store [%q] = i32 0
          -> again";
    assert_eq!(ranges(POINTERS, body), ["x 1..2 rax", "x 2..3 peek(rbx)"]);
}

#[test]
fn memory_at_the_previous_address_of_a_loop_is_not_used() {
    let body = "
        entry:
          bind !x = %a
          <00> clobber $rsi
          -> again(%p)
        again(%at: i64):
          <00>
          <00> store [%at] = %a
          <00> $rbx = i64 add(%at, i64 4)
          -> again(i64 add(%at, i64 4))";
    let expected = ["x 0..1 rsi", "x 3..4 peek(rbx)"];
    assert_eq!(ranges("$rbx = %p: i64, $rsi:32 = %a: i32", body), expected);
}

#[test]
fn a_gap_says_why_memory_does_not_serve() {
    let body = "
        entry:
          <00> $rax = %a: i32, load [%p] = %a, bind !x = %a
          <00> clobber $rax, clobber $rbx
          <00> store [%q] = i32 0
          <00>";
    let expected = [
        "x 0..1 Unset",
        "x 2..3 Overwritten(Some(1)) Unaddressed",
        "x 3..4 Overwritten(Some(1)) Changed(Some(2))",
    ];
    assert_eq!(gaps(POINTERS, body), expected);
}
