//! Values that move between places in straight-line code.

use crate::harness::ranges;

#[test]
fn a_copy_takes_over_when_the_original_is_overwritten() {
    let body = "
        entry:
          bind !x = %a
          <00> $rax:32 <- $rsi:32
          <00> clobber $rsi
          <00> clobber $rax
          <00>";
    let expected = ["x 0..2 rsi", "x 2..3 rax"];
    assert_eq!(ranges("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn a_spill_slot_is_preferred_until_it_is_reused() {
    let body = "
          slot0 = spill size=4 align=4 offset=-16
        entry:
          bind !x = %a
          <00> $slot0 <- $rsi:32
          <00> clobber $rsi
          <00> $rcx:32 <- $slot0
          <00> $slot0 <- $rdx:32
          <00>";
    let expected = ["x 0..1 rsi", "x 1..4 slot0", "x 4..5 rcx"];
    assert_eq!(ranges("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn the_copies_of_one_step_happen_at_once() {
    let body = "
        entry:
          bind !x = %a, bind !y = %b
          <00> $rsi <- $rdx, $rdx <- $rsi
          <00>";
    let expected = ["x 0..1 rsi", "x 1..2 rdx", "y 0..1 rdx", "y 1..2 rsi"];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}

/// The call takes the bytes 1 to 6. A debugger looks up the caller's frame at byte 5, so `y` must
/// be gone by then.
#[test]
fn a_clobbered_register_is_lost_before_the_return_address() {
    let body = "
        entry:
          bind !x = %a, bind !y = %b
          <00> $rbx:32 <- $rsi:32
          <00 00 00 00 00> call @g()
          <00>";
    let expected = ["x 0..1 rsi", "x 1..7 rbx", "y 0..5 rdx"];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}

#[test]
fn a_store_may_change_a_local_slot_but_not_a_spill_slot() {
    let body = "
          slot0 = local size=4 align=4 offset=-16
          slot1 = spill size=4 align=4 offset=-20
        entry:
          <00> $slot0 <- $rsi:32, $slot1 <- $rdx:32, clobber $rsi, clobber $rdx
          bind !x = %a, bind !y = %b
          <00> store
          <00>";
    let expected = ["x 1..2 slot0", "y 1..3 slot1"];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}

#[test]
fn a_slot_is_lost_when_the_frame_is_popped() {
    let body = "
          slot0 = spill size=4 align=4 offset=-16
        entry:
          <00> move_stack -8
          <00> $slot0 <- $rsi:32, clobber $rsi
          bind !x = %a
          <00> move_stack 8
          <00>";
    let expected = ["x 2..3 slot0"];
    assert_eq!(ranges("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn a_pop_keeps_the_slots_above_it() {
    let body = "
          slot0 = spill size=8 align=8 offset=-16
          slot1 = spill size=8 align=8 offset=-24
        entry:
          bind !x = %a, bind !y = %b
          <00> move_stack -8, $slot0 <- $rsi, clobber $rsi
          <00> move_stack -8, $slot1 <- $rdx, clobber $rdx
          <00> move_stack 8
          <00>";
    let expected = ["x 0..1 rsi", "x 1..4 slot0", "y 0..2 rdx", "y 2..3 slot1"];
    let arguments = "$rsi:32 = %a: i32, $rdx:32 = %b: i32";
    assert_eq!(ranges(arguments, body), expected);
}

#[test]
fn slots_at_one_offset_are_one_place() {
    let body = "
          slot0 = spill size=8 align=4 offset=-16
          slot1 = spill size=4 align=4 offset=-16
        entry:
          bind !x = %a
          <00> $slot0 <- $rsi, clobber $rsi
          <00> $rcx:32 <- $slot1
          <00> $slot1 <- $rdx:32
          <00>";
    let expected = ["x 0..1 rsi", "x 1..3 slot0", "x 3..4 rcx"];
    assert_eq!(ranges("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn a_write_to_a_slot_clobbers_only_the_bytes_that_another_shares() {
    let body = "
          slot0 = spill size=8 align=4 offset=-24
          slot1 = local size=8 align=4 offset=-20
          slot2 = spill size=2 align=1 offset=-25
        entry:
          bind !pair = %a, bind !x = i32 trunc(%a)
          <00> $slot0 <- $rsi, clobber $rsi
          <00> clobber $slot1[32, 32], clobber $slot2:8
          <00> clobber $slot1
          <00> clobber $slot2
          <00>";
    let expected = [
        "pair 0..1 rsi",
        "pair 1..3 slot0",
        "x 0..1 rsi",
        "x 1..4 slot0",
    ];
    assert_eq!(ranges("$rsi = %a: i64", body), expected);
}

#[test]
fn an_address_on_the_stack_follows_the_stack_and_frame_pointers() {
    let body = "
        entry:
          <00> move_stack -8
          bind !x at $rsp
          <00> move_stack -8, save $rbp -24
          <00> set_frame_pointer 0
          <00> reset_stack 0
          <00> move_stack 8, restore $rbp
          <00>";
    let expected = [
        "x 1..2 at rsp",
        "x 2..3 at add(rsp, 8)",
        "x 3..5 at add(rbp, 8)",
    ];
    assert_eq!(ranges("", body), expected);
}

#[test]
fn setting_a_pointer_clobbers_what_it_held() {
    let body = "
        entry:
          bind !x = %a, bind !pair = %b
          <00> move_stack -8
          <00> set_frame_pointer 0
          <00>";
    let expected = ["x 0..2 rbp", "pair 0..1 rsp"];
    let arguments = "$rbp:32 = %a: i32, $rsp = %b: i64";
    assert_eq!(ranges(arguments, body), expected);
}

#[test]
fn a_name_keeps_what_its_place_held() {
    let body = "
        entry:
          name $rsi:32 = %old: i32
          <00> $rsi = i32 add(%old, i32 20)
          bind !x = i32 add(%old, i32 20), bind !y = %old
          <00>";
    let expected = ["x 1..2 rsi", "y 1..2 add(rsi, -20)"];
    assert_eq!(ranges("", body), expected);
}

#[test]
fn a_name_may_be_used_before_it_is_given() {
    let body = "
        entry:
          <00> $rsi = i32 add(%late, i32 1)
          name $rsi:32 = %late: i32
          bind !x = %late
          <00>";
    assert_eq!(ranges("", body), ["x 1..2 rsi"]);
}

#[test]
fn the_low_half_survives_a_write_to_the_high_half() {
    let body = "
        entry:
          bind !pair = %wide, bind !x = i32 trunc(%wide)
          <00> clobber $rsi[32, 32]
          <00>";
    let expected = ["pair 0..1 rsi", "x 0..2 rsi"];
    assert_eq!(ranges("$rsi = %wide: i64", body), expected);
}

#[test]
fn fragments_are_followed_separately() {
    let body = "
        entry:
          bind !pair[0, 32] = %a, bind !pair[32, 32] = %b
          <00> clobber $rsi
          <00>";
    let expected = [
        "pair 0..1 [0, 32] rsi, [32, 32] rdx",
        "pair 1..2 [32, 32] rdx",
    ];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}

#[test]
fn neighbours_in_memory_make_one_piece() {
    let body = "
          slot0 = local size=8 align=8 offset=-16
        entry:
          bind !pair at slot0
          <00>
          bind !pair[32, 32] = i32 7
          <00>";
    let expected = [
        "pair 0..1 at &slot0",
        "pair 1..2 [0, 32] at &slot0, [32, 32] 7",
    ];
    assert_eq!(ranges("", body), expected);
}

#[test]
fn a_binding_waits_for_its_value() {
    let body = "
        entry:
          bind !x = %loaded
          <00>
          <00> $rax:32 = %loaded: i32
          <00>";
    let expected = ["x 2..3 rax"];
    assert_eq!(ranges("", body), expected);
}

#[test]
fn a_binding_to_a_register_means_what_it_holds_now() {
    let body = "
        entry:
          bind !x = $rsi:32
          <00> $rax:32 <- $rsi:32
          <00> clobber $rsi
          <00>";
    let expected = ["x 0..2 rsi", "x 2..3 rax"];
    assert_eq!(ranges("", body), expected);
}
