//! Examples of call sites and of the rules about calls: finished code in `.dsir`, and what a
//! debugger is told.
//!
//! Nothing looks at bytes, so each instruction here is the one byte `<00>`, and its offset is its
//! number in the function. `rbx` is preserved by calls, and the other registers used here are not.

mod harness;

use dwarfsmith_call_site::EntryValues::{Everywhere, Nowhere, OutsideInlinedCalls};
use harness::Example;

/// `rdx` is left out, since nothing else has its value.
#[test]
fn an_argument_is_described_by_what_survives_the_call() {
    let example = Example::new(
        "
        entry:
          <00> $rbx = %kept: i64
          <00> $rdi = i64 7
          <00> $rsi = i64 add(%kept, i64 8)
          <00> $rdx = %loaded: i64
          <00> call @g($rdi, $rsi, $rdx)",
    );
    assert_eq!(
        example.calls(Everywhere),
        ["4..5 g(rdi = 7, rsi = add(rbx, 8))"]
    );
}

#[test]
fn a_spill_slot_survives_but_memory_of_the_program_may_change() {
    let example = Example::new(
        "
          slot0 = spill size=8 align=8 offset=-16
          slot1 = local size=8 align=8 offset=-24
        entry:
          <00> $rdi = %a: i64, $rsi = %b: i64
          <00> $slot0 <- $rdi, $slot1 <- $rsi
          <00> call @g($rdi, $rsi)",
    );
    assert_eq!(example.calls(Everywhere), ["2..3 g(rdi = slot0)"]);
}

/// The callee returns to the instruction after the delay slot.
#[test]
fn a_delay_slot_runs_before_the_callee() {
    let example = Example::new(
        "
        entry:
          <00> $rdi = i64 100
          <00> call @g($rdi, $rsi) delay_slot
          <00> $rdi = i64 add($rdi, i64 5), $rsi = i64 42
          <00>",
    );
    assert_eq!(example.calls(Everywhere), ["1..3 g(rdi = 105, rsi = 42)"]);
}

#[test]
fn a_delay_slot_does_not_change_the_target() {
    let example = Example::new(
        "
        entry:
          <00> $rax = %first: i64
          <00> $rbx <- $rax
          <00> call indirect $rax() delay_slot
          <00> $rax = i64 0
          <00>",
    );
    assert_eq!(example.calls(Everywhere), ["2..4 *rbx()"]);
}

/// Constants and the caller's own entry values need no frame.
#[test]
fn no_place_survives_a_tail_call() {
    let example = Example::new(
        "
        entry:
          <00> $rbx = %kept: i64
          <00> $rdx <- $rbx, $rsi = i64 7
          <00> call @g($rdi, $rsi, $rdx) tail",
    );
    assert_eq!(
        example.calls(Everywhere),
        ["2..3 tail g(rdi = rdi@entry, rsi = 7)"]
    );
}

#[test]
fn an_indirect_target_survives_is_clobbered_or_is_unknown() {
    let example = Example::new(
        "
        entry:
          let %from_memory: i64
          <00> call indirect $rbx()
          <00> call indirect $rax()
          <00> call indirect %from_memory()",
    );
    assert_eq!(
        example.calls(Everywhere),
        ["0..1 *rbx()", "1..2 clobbered *rax()", "2..3 unknown()"]
    );
}

#[test]
fn a_call_that_sets_up_the_frame_has_no_site() {
    let example = Example::new(
        "
        entry:
          <00> call @g() frame_setup
          <00> call @g()",
    );
    assert_eq!(example.calls(Everywhere), ["1..2 g()"]);
}

#[test]
fn an_entry_value_in_an_inlined_call_is_only_for_lldb() {
    let example = Example::new(
        "
        entry:
          <00> call @g($rdi) at 1:1 in !inlined^site
          <00> $rdi = %argument at 2:1
          <00> call @g($rdi) at 2:1",
    );
    assert_eq!(
        example.calls(Everywhere),
        ["0..1 g(rdi = rdi@entry)", "2..3 g(rdi = rdi@entry)"]
    );
    assert_eq!(
        example.calls(OutsideInlinedCalls),
        ["0..1 g()", "2..3 g(rdi = rdi@entry)"]
    );
    assert!(example.calls(Nowhere).is_empty());
}

#[test]
fn an_inlined_variable_follows_the_same_rule() {
    let example = Example::new(
        "
        entry:
          bind !inner^site = %argument
          <00> clobber $rdi at 1:1 in !inlined^site
          <00> at 1:1 in !inlined^site",
    );
    assert_eq!(example.ranges(Everywhere), ["0..1 rdi", "1..2 rdi@entry"]);
    assert_eq!(example.ranges(OutsideInlinedCalls), ["0..1 rdi"]);
}

/// The value is in a preserved register, a spill slot and a reserved slot.
#[test]
fn only_a_reserved_slot_survives_a_call_that_returns_twice() {
    let example = Example::new(
        "
          slot0 = spill size=8 align=8 offset=-16
          slot1 = home size=8 align=8 offset=-24
        entry:
          <00> $rbx = %value: i64
          <00> $slot0 <- $rbx
          <00> $slot1 <- $rbx
          bind !x = %value
          <00 00> call @g() returns_twice
          <00> clobber $slot1
          <00>",
    );
    assert_eq!(example.ranges(Everywhere), ["3..4 slot0", "4..6 slot1"]);
}
