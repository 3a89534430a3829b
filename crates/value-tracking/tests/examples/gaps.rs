//! Each reason why a variable can be missing.

use crate::harness::gaps;

#[test]
fn unset_before_the_first_binding() {
    let body = "
        entry:
          <00>
          bind !x = i32 1
          <00>";
    let expected = ["x 0..1 Unset"];
    assert_eq!(gaps("", body), expected);
}

#[test]
fn lost_where_the_input_says_so() {
    let body = "
        entry:
          bind !x = %a, bind !y = %a
          <00>
          bind !x unknown, bind !y = i32 undef
          <00>";
    let expected = ["x 1..2 Lost", "y 1..2 Lost"];
    assert_eq!(gaps("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn withheld_where_the_binding_says_why_or_no_expression_fits() {
    let body = "
        entry:
          let %wide: i128 = sext %a
          let %square: i128 = mul %wide, %wide
          let %high: i128 = lshr %square, i128 40
          bind !x unknown stale, bind !y = i32 trunc(%high)
          <00>";
    let expected = ["x 0..1 Withheld(Stale)", "y 0..1 Withheld(Unsupported)"];
    assert_eq!(gaps("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn paths_when_a_loop_brings_another_value() {
    let body = "
        entry:
          bind !x = %a
          -> again
        again:
          <00>
          bind !x unknown
          -> again";
    assert_eq!(gaps("$rsi:32 = %a: i32", body), ["x 0..1 Paths"]);
}

#[test]
fn not_computed_until_the_code_produces_each_operand() {
    let body = "
        entry:
          let %never: i32
          bind !x = i32 add(%a, %loaded), bind !y = %never
          <00> $rax:32 = %loaded: i32
          <00>";
    let expected = ["x 0..1 NotComputed", "y 0..2 NotComputed"];
    assert_eq!(gaps("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn overwritten_by_the_instruction_that_took_the_last_place() {
    let body = "
        entry:
          bind !x = %a
          <00> $rax:32 <- $rsi:32
          <00> clobber $rsi
          <00> clobber $rax
          <00>
          -> end
        end:
          <00>";
    let expected = ["x 3..5 Overwritten(Some(2))"];
    assert_eq!(gaps("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn overwritten_before_it_was_bound() {
    let body = "
        entry:
          <00> clobber $rsi
          bind !x = %a
          <00>";
    let expected = ["x 0..1 Unset", "x 1..2 Overwritten(None)"];
    assert_eq!(gaps("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn paths_when_one_of_them_has_lost_it() {
    let body = "
        entry:
          bind !x = %a
          <00>
          -> then, end
        then:
          <00> clobber $rsi
          <00>
          -> end
        end:
          <00>";
    let expected = ["x 2..3 Overwritten(Some(1))", "x 3..4 Paths"];
    assert_eq!(gaps("$rsi:32 = %a: i32", body), expected);
}
