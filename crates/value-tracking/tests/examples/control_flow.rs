//! Joins, loops, and what branches imply.

use crate::harness::ranges;

#[test]
fn after_a_join_only_a_place_of_all_paths_counts() {
    let body = "
        entry:
          bind !x = %a
          <00> $rax:32 <- $rsi:32
          -> then, end
        then:
          <00> clobber $rsi
          -> end
        end:
          <00>";
    let expected = ["x 0..2 rsi", "x 2..3 rax"];
    assert_eq!(ranges("$rsi:32 = %a: i32", body), expected);
}

/// Both arms leave `x` in `rax`. They leave `y` in different registers.
#[test]
fn different_values_join_if_they_are_in_the_same_place() {
    let body = "
        entry:
          <00>
          -> left, right
        left:
          <00> $rax:32 = %x1: i32, $rcx:32 = %y1: i32
          bind !x = %x1, bind !y = %y1
          -> end
        right:
          <00> $rax:32 = %x2: i32, $rdx:32 = %y2: i32
          bind !x = %x2, bind !y = %y2
          -> end
        end:
          <00>";
    let expected = ["x 3..4 rax"];
    assert_eq!(ranges("", body), expected);
}

#[test]
fn a_clobber_late_in_a_loop_counts_from_its_head() {
    let body = "
        entry:
          bind !x = %a, bind !y = %b
          <00>
          -> loop
        loop:
          <00>
          <00> clobber $rsi
          -> loop, end
        end:
          <00>";
    let expected = ["x 0..1 rsi", "y 0..4 rdx"];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}

/// When the loop comes round, `rbx` has the previous counter. It would be preferred to `rsi` if it
/// were taken for the present one.
#[test]
fn a_copy_from_the_last_iteration_is_not_the_value() {
    let body = "
        entry:
          <00>
          -> loop(%a)
        loop(%i: i32):
          bind !x = %i
          <00> $rbx:32 <- $rsi:32
          <00> $rsi:32 = %next: i32
          <00>
          -> loop(%next), end
        end:
          <00>";
    let expected = ["x 1..2 rsi", "x 2..5 rbx"];
    assert_eq!(ranges("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn a_branch_gives_a_value_in_the_blocks_that_it_dominates() {
    let body = "
        entry:
          bind !x = %a
          <00> clobber $rsi
          -> zero, end
        zero given=i1 eq(%a, i32 0):
          <00>
          -> end
        end:
          <00>";
    let expected = ["x 0..1 rsi", "x 1..2 0"];
    assert_eq!(ranges("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn what_a_branch_says_of_an_extension_ends_with_its_arm() {
    let body = "
        entry:
          let %wide = i64 zext(%a)
          bind !pair = %wide
          <00> clobber $rsi
          -> equal, end
        equal given=i1 eq(%wide, %b):
          <00>
          -> end
        end:
          <00>";
    let expected = ["pair 0..1 zext(rsi)", "pair 1..2 rdx"];
    assert_eq!(ranges("$rsi:32 = %a: i32, $rdx = %b: i64", body), expected);
}

#[test]
fn a_join_of_two_arms_is_a_select_by_the_condition() {
    let body = "
        entry:
          let %less = i1 slt(%a, %b)
          <00>
          -> left, right
        left given=%less:
          bind !x = i32 7
          <00>
          -> end
        right given=i1 xor(%less, i1 1):
          bind !x = i32 9
          <00>
          -> end
        end:
          <00>";
    let expected = ["x 1..2 7", "x 2..3 9", "x 3..4 select(slt(rsi, rdx), 7, 9)"];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}

/// This is `a < b && a < 0 ? 7 : 9`. Neither branch alone leads to `neither`.
#[test]
fn a_join_after_several_branches_is_a_tree_of_selects() {
    let body = "
        entry:
          let %less = i1 slt(%a, %b)
          let %negative = i1 slt(%a, i32 0)
          <00>
          -> first, not_first
        first given=%less:
          <00>
          -> both, not_second
        not_first given=i1 xor(%less, i1 1):
          -> neither
        not_second given=i1 xor(%negative, i1 1):
          -> neither
        both given=%negative:
          bind !x = i32 7
          -> end
        neither:
          bind !x = i32 9
          -> end
        end:
          <00>";
    let expected = ["x 2..3 select(slt(rsi, rdx), select(slt(rsi, 0), 7, 9), 9)"];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}

/// The loop goes round only with a zero. `y` has the result of any iteration.
#[test]
fn a_join_is_the_number_that_branches_show_on_all_its_edges() {
    let body = "
        entry:
          bind !x = i32 0, bind !y = i32 0
          -> loop
        loop:
          <00> $rax:32 = %status: i32, $rcx:32 = %other: i32
          bind !x = %status, bind !y = %other
          <00>
          -> again, end
        again given=i1 eq(%status, i32 0):
          -> loop
        end:
          <00>";
    let expected = ["x 0..1 0", "x 1..3 rax", "y 1..3 rcx"];
    assert_eq!(ranges("", body), expected);
}
